//! The files and folders that one reading of a world has seen, so that each of its maps need not read them again.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use foldhash::HashMap;

/// Past this, files are read from the disk each time.
const MOST_BYTES: usize = 64 << 20;

/// Size and time of writing. What has changed is read again, since an adapter may be waiting for just that.
type Stamp = (u64, SystemTime);

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

#[derive(Clone, Default)]
pub(super) struct ReadOnce(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    files: HashMap<PathBuf, (Stamp, Vec<u8>)>,
    folders: HashMap<PathBuf, (Stamp, BTreeSet<String>)>,
    bytes: usize,
}

impl ReadOnce {
    pub fn file(&self, path: &Path, read: impl FnOnce() -> io::Result<Option<Vec<u8>>>) -> io::Result<Option<Vec<u8>>> {
        let Some(now) = stamp(path) else { return read() };
        let mut seen = self.seen();
        if let Some((_, content)) = seen.files.get(path).filter(|(then, _)| *then == now) {
            return Ok(Some(content.clone()));
        }
        let content = read()?;
        if let Some(content) = content.as_ref().filter(|content| seen.bytes + content.len() <= MOST_BYTES) {
            seen.bytes += content.len();
            seen.files.insert(path.to_owned(), (now, content.clone()));
        }
        Ok(content)
    }

    pub fn folder(
        &self,
        path: &Path,
        list: impl FnOnce() -> io::Result<BTreeSet<String>>,
    ) -> io::Result<BTreeSet<String>> {
        let Some(now) = stamp(path) else { return list() };
        let mut seen = self.seen();
        if seen.folders.get(path).is_none_or(|(then, _)| *then != now) {
            seen.folders.insert(path.to_owned(), (now, list()?));
        }
        Ok(seen.folders[path].1.clone())
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
