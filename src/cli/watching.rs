//! Waits for files to change and settle, for a time to come, or for a signal to end.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::error::{IoContext, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wakeup {
    Changed,
    Due,
    Signal,
}

pub(super) struct Watcher {
    files: notify::Result<RecommendedWatcher>,
    wakeups: Receiver<Wakeup>,
}

impl Watcher {
    /// Only changes to paths that `matters` accepts count. From now on a signal is a [`Wakeup`], not the end.
    pub fn new(matters: impl Fn(&Path) -> bool + Send + 'static) -> Result<Self> {
        let (on_change, wakeups) = mpsc::channel();
        let on_signal = on_change.clone();
        ctrlc::set_handler(move || on_signal.send(Wakeup::Signal).unwrap_or_default())
            .map_err(std::io::Error::other)
            .when("catch", Path::new("signals"))?;
        let files = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            // Reading a file is an event too, and would wake the reader for ever.
            let is_read = matches!(event.kind, EventKind::Access(_));
            if !is_read && event.paths.iter().any(|path| matters(path)) {
                on_change.send(Wakeup::Changed).unwrap_or_default();
            }
        });
        Ok(Self { files, wakeups })
    }

    pub fn watch(&mut self, folder: &Path, recursive: bool) -> Result<(), String> {
        let mode = if recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        self.files.as_mut().map_err(|error| error.to_string())?.watch(folder, mode).map_err(|error| error.to_string())
    }

    /// Returns once `due` has come, or files have changed and then been left alone for `quiet`.
    pub fn wait(&self, due: Option<Instant>, quiet: Duration) -> Wakeup {
        let mut settled: Option<Instant> = None;
        loop {
            let next = due.into_iter().chain(settled).min();
            let timeout = next.map_or(Duration::MAX, |next| next.saturating_duration_since(Instant::now()));
            match self.wakeups.recv_timeout(timeout) {
                Ok(Wakeup::Signal) => return Wakeup::Signal,
                _ if due.is_some_and(|due| Instant::now() >= due) => return Wakeup::Due,
                Ok(_) => settled = Some(Instant::now() + quiet),
                Err(_) => return Wakeup::Changed,
            }
        }
    }
}
