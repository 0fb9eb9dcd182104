//! Opening a store's file beside SQLite, without undoing SQLite's locks.
//!
//! Those are POSIX locks, and a process loses all of them on a file when it closes any descriptor of that file. So a
//! descriptor of ours stays open until no store in this process is, in any thread.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

static HANDLES: Mutex<Handles> = Mutex::new(Handles { open_stores: 0, waiting_to_close: Vec::new() });

struct Handles {
    open_stores: usize,
    waiting_to_close: Vec<File>,
}

fn handles() -> MutexGuard<'static, Handles> {
    HANDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts as one open store. It must outlive that store's connection.
pub(super) struct RawAccess(());

impl RawAccess {
    pub fn new() -> Self {
        handles().open_stores += 1;
        Self(())
    }

    /// Opens the file for `work`.
    pub fn with_file<T>(
        &self,
        path: &Path,
        options: &OpenOptions,
        work: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut file = options.open(path)?;
        let result = work(&mut file);
        // Elsewhere a lock belongs to its handle, and an open file may not be replaceable.
        if cfg!(unix) {
            handles().waiting_to_close.push(file);
        }
        result
    }
}

impl Drop for RawAccess {
    fn drop(&mut self) {
        let mut handles = handles();
        handles.open_stores -= 1;
        if handles.open_stores == 0 {
            handles.waiting_to_close.clear();
        }
    }
}
