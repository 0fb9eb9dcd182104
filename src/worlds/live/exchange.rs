//! The files of one exchange in the spool.
//!
//! On Windows, and on network drives, any read, rename or removal can fail for a moment while the game or a virus
//! scanner has the file open. So nothing here takes one failure for an answer.

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::frame::{Frame, MAX_FILE_BYTES, parse_frame};
use crate::error::{Error, IoContext, Result};
use crate::storage::durable::absent_as_none;
use crate::storage::format::text::read_limited;
use crate::worlds::saved::unique_name;

pub(super) const POLL: Duration = Duration::from_millis(2);
/// How long a file operation may keep failing. It is well within a lease.
const MOMENT: Duration = Duration::from_secs(2);

/// The files with one id, which go when this does.
pub(super) struct Exchange {
    folder: PathBuf,
    id: String,
    /// Parts that were read but could not be removed yet.
    unremoved: Vec<PathBuf>,
}

impl Exchange {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), id: unique_name(), unremoved: Vec::new() }
    }

    fn path(&self, part: impl Display) -> PathBuf {
        self.folder.join(format!("{}-{part}.dat", self.id))
    }

    /// The files whose name, after the id, starts like this.
    pub fn files(&self, start: &str) -> Vec<PathBuf> {
        let prefix = format!("{}-{start}", self.id);
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let own = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        own.map(|entry| entry.path()).collect()
    }

    pub fn put(&self, part: &str, content: &[u8]) -> Result<()> {
        persist(|| self.try_put(part, content)).when("write", &self.path(part))
    }

    pub fn try_put(&self, part: &str, content: &[u8]) -> io::Result<()> {
        let draft = self.path("draft");
        fs::write(&draft, content)?;
        fs::rename(&draft, self.path(part))
    }

    /// A part of the reply, once it is there in full. Its removal tells the agent that it has arrived.
    pub fn take(&mut self, part: usize) -> Result<Option<Frame>> {
        self.unremoved.retain(|path| remove(path).is_err());
        let path = self.path(part);
        if !path.exists() {
            return Ok(None);
        }
        let content = match read_limited(&path, MAX_FILE_BYTES) {
            Err(Error::Io { .. }) => return Ok(None),
            content => content?,
        };
        let frame = parse_frame(&content)?;
        if frame.is_some() && remove(&path).is_err() {
            self.unremoved.push(path);
        }
        Ok(frame)
    }

    /// Withdraws a request of which nothing was heard, and says whether it is sure never to run.
    ///
    /// The agent writes its first part and then checks the lease. This removes the lease and then checks for that
    /// part. So if there is none, the agent is sure to find the lease gone.
    pub fn withdraw(&self) -> bool {
        persist(|| remove(&self.path("lease"))).is_ok() && matches!(persist(|| self.path(1).try_exists()), Ok(false))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        // The lease goes first, or the agent would take the removal of its reply for a receipt. If it will not go, the
        // reply stays for the agent to sweep up.
        if persist(|| remove(&self.path("lease"))).is_err() {
            return;
        }
        for path in self.files("") {
            drop(fs::remove_file(path));
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    absent_as_none(fs::remove_file(path)).map(drop)
}

/// Tries until it works, or has failed for more than a moment.
fn persist<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < MOMENT => std::thread::sleep(POLL),
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_waits_out_a_file_that_is_in_the_way() {
        let folder = tempfile::tempdir().unwrap();
        let exchange = Exchange::new(folder.path());
        let request = exchange.path("request");
        // No file can be renamed onto a folder.
        fs::create_dir(&request).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !exchange.path("draft").exists() {
                    std::thread::sleep(POLL);
                }
                std::thread::sleep(POLL * 10);
                fs::remove_dir(&request).unwrap();
            });
            exchange.put("request", b"whole").unwrap();
        });
        assert_eq!(fs::read(request).unwrap(), b"whole");
    }
}
