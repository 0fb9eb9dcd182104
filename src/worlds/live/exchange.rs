//! The files of one exchange in the spool.
//!
//! On Windows, and on network drives, any read, rename or removal can fail for a moment while the game or a virus
//! scanner has the file open. So nothing here takes one failure for an answer.
//!
//! Over SFTP each request costs a round trip, and no rename replaces a file. The agent takes a lease that it cannot read
//! for its last, so that is written in place there.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use super::frame::{Frame, MAX_FILE_BYTES, parse_frame};
use crate::error::{AgentFault, Error, Result};
use crate::storage::location::Location;
use crate::worlds::saved::unique_name;

pub(super) const POLL: Duration = Duration::from_millis(2);
/// How long a file operation may keep failing. It is well within a lease.
const MOMENT: Duration = Duration::from_secs(2);
const PARTS_AT_ONCE: usize = 16;

/// The files with one id, which go when this does.
pub(super) struct Exchange {
    folder: Location,
    id: String,
    /// Parts that have been fetched whole, and not yet taken.
    arrived: BTreeMap<usize, Frame>,
    /// Parts that were read but could not be removed yet.
    unremoved: Vec<Location>,
    /// Whether the last part has been taken, so that only the lease is left.
    is_complete: bool,
}

impl Exchange {
    pub fn new(folder: &Location) -> Self {
        Self {
            folder: folder.clone(),
            id: unique_name(),
            arrived: BTreeMap::new(),
            unremoved: Vec::new(),
            is_complete: false,
        }
    }

    fn file(&self, part: impl Display) -> Location {
        self.folder.join(format!("{}-{part}.dat", self.id))
    }

    /// The files whose name, after the id, starts like this.
    pub fn files(&self, start: &str) -> Vec<Location> {
        let prefix = format!("{}-{start}", self.id);
        let own = self.folder.names().unwrap_or_default().into_iter().filter(|name| name.starts_with(&prefix));
        own.map(|name| self.folder.join(name)).collect()
    }

    /// The request appears whole, and only once its lease is there.
    pub fn send(&self, lease: impl Fn() -> Vec<u8> + Sync, request: &[u8]) -> Result<()> {
        let draft = self.file("unsent");
        let steps: [&(dyn Fn() -> Result<()> + Sync); 2] =
            [&|| draft.write(request), &|| self.try_put("lease", &lease())];
        let started = Instant::now();
        self.folder.for_all(&steps, |step| persist(step)).into_iter().collect::<Result<()>>()?;
        if started.elapsed() > MOMENT {
            self.put("lease", &lease())?;
        }
        // If the agent takes the request at once, rclone says that the rename has failed.
        let unless_gone = |error| if draft.entry()?.is_none() { Ok(()) } else { Err(error) };
        persist(|| draft.rename(&self.file("request")).or_else(unless_gone))
    }

    pub fn put(&self, part: &str, content: &[u8]) -> Result<()> {
        persist(|| self.try_put(part, content))
    }

    pub fn try_put(&self, part: &str, content: &[u8]) -> Result<()> {
        if self.folder.is_remote() {
            return self.file(part).write(content);
        }
        let draft = self.file("draft");
        draft.write(content)?;
        draft.rename(&self.file(part))
    }

    /// A part of the reply, once it is there in full. Its removal tells the agent that it has arrived.
    pub fn take(&mut self, part: usize) -> Result<Option<Frame>> {
        self.unremoved.retain(|file| file.remove().is_err());
        let file = self.file(part);
        if !self.arrived.contains_key(&part) {
            self.fetch_from(part)?;
        }
        let Some(frame) = self.arrived.remove(&part) else { return Ok(None) };
        self.is_complete = frame.kind == "last";
        if file.is_remote() {
            file.remove_soon();
        } else if file.remove().is_err() {
            self.unremoved.push(file);
        }
        Ok(Some(frame))
    }

    /// The agent writes a part in each step, so over SFTP many are there by the time that one has been fetched.
    fn fetch_from(&mut self, first: usize) -> Result<()> {
        let count = if self.folder.is_remote() && first > 1 { PARTS_AT_ONCE } else { 1 };
        let parts: Vec<usize> = (first..first + count).filter(|part| !self.arrived.contains_key(part)).collect();
        let contents = self.folder.for_all(&parts, |part| self.file(part).read_part(0, 2 * MAX_FILE_BYTES));
        for (part, content) in parts.into_iter().zip(contents) {
            match content {
                Ok(Some(content)) => self.arrived.extend(parse_frame(&content)?.map(|frame| (part, frame))),
                Ok(None) | Err(Error::Io { .. }) => {}
                Err(broken) => return Err(Error::agent(AgentFault::Lost, broken.to_string(), broken.hint())),
            }
        }
        Ok(())
    }

    /// Withdraws a request of which nothing was heard, and says whether it is sure never to run.
    ///
    /// The agent writes its first part and then checks the lease. This removes the lease and then checks for that
    /// part. So if there is none, the agent is sure to find the lease gone.
    pub fn withdraw(&self) -> bool {
        persist(|| self.file("lease").remove()).is_ok() && matches!(persist(|| self.file(1).entry()), Ok(None))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.is_complete && self.folder.is_remote() {
            return self.file("lease").remove_soon();
        }
        // The lease goes first, or the agent would take the removal of its reply for a receipt. If it will not go, the
        // reply stays for the agent to sweep up.
        if persist(|| self.file("lease").remove()).is_err() {
            return;
        }
        for file in self.files("") {
            file.remove_soon();
        }
    }
}

/// Tries until it works, or has failed for more than a moment.
fn persist<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(Error::Io { .. }) if started.elapsed() < MOMENT => std::thread::sleep(POLL),
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_write_waits_out_a_file_that_is_in_the_way() {
        let folder = tempfile::tempdir().unwrap();
        let exchange = Exchange::new(&folder.path().into());
        let request = exchange.file("request").name();
        // No file can be renamed onto a folder.
        fs::create_dir(&request).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !exchange.file("draft").name().exists() {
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
