//! A file or a folder, on this machine or on a server.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::durable::{self, absent_as_none, folder_of};
use super::local::beside;
use super::sftp::{Address, Login, Sftp};
use crate::error::{IoContext, Result};
use crate::model::spelling::with_slashes;

/// How many requests a server is sent at once, so that its distance is paid for once.
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Location {
    /// `None` for this machine.
    server: Option<Arc<Sftp>>,
    path: PathBuf,
}

/// What is known of a file or a folder without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub is_folder: bool,
    /// Only a listing shows links. The rest is then the link's own.
    pub is_link: bool,
    pub size: u64,
    /// When it was last written, in Unix seconds by its machine's clock.
    pub time: u64,
    /// Its permissions, on a server.
    pub mode: Option<u32>,
}

impl From<fs::Metadata> for Entry {
    fn from(found: fs::Metadata) -> Self {
        let time = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Self {
            is_folder: found.is_dir(),
            is_link: found.is_symlink(),
            size: found.len(),
            time: time.as_secs(),
            mode: None,
        }
    }
}

impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        Self { server: None, path: path.as_ref().to_owned() }
    }
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name().fmt(f)
    }
}

impl Location {
    /// Nothing connects until it is used.
    pub fn on_server(login: Login) -> Self {
        Self { path: login.address.path.clone().into(), server: Some(Arc::new(Sftp::new(login))) }
    }

    pub fn is_remote(&self) -> bool {
        self.server.is_some()
    }

    /// Its path or its address, for messages.
    pub fn name(&self) -> PathBuf {
        match self.remote() {
            Some((server, path)) => Address { path, ..server.login.address.clone() }.to_string().into(),
            None => self.path.clone(),
        }
    }

    pub fn join(&self, inner: impl AsRef<Path>) -> Self {
        let is_itself = inner.as_ref().as_os_str().is_empty();
        Self { server: self.server.clone(), path: if is_itself { self.path.clone() } else { self.path.join(inner) } }
    }

    /// The one beside it whose name goes on like this.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self { server: self.server.clone(), path: beside(&self.path, suffix) }
    }

    pub fn folder(&self) -> Self {
        Self { server: self.server.clone(), path: folder_of(&self.path).to_owned() }
    }

    fn remote(&self) -> Option<(&Sftp, String)> {
        Some((self.server.as_ref()?, with_slashes(&self.path)))
    }

    /// Runs `work` on each item: for a server, on several at once.
    pub fn for_all<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        if !self.is_remote() || items.len() < 2 {
            return items.iter().map(work).collect();
        }
        let next = AtomicUsize::new(0);
        let share = || {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indexes.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
        };
        let mut done: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..items.len().min(REQUESTS_AT_ONCE)).map(|_| scope.spawn(share)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("the work does not panic")).collect()
        });
        done.sort_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// `None` if there is no such thing.
    pub fn entry(&self) -> Result<Option<Entry>> {
        let found = match self.remote() {
            Some((server, path)) => server.stat(&path),
            None => self.path.metadata().map(Entry::from),
        };
        absent_as_none(found).when("read", &self.name())
    }

    /// As exactly as its machine tells.
    pub fn time_of_writing(&self) -> Option<SystemTime> {
        match self.remote() {
            Some((server, path)) => Some(UNIX_EPOCH + Duration::from_secs(server.stat(&path).ok()?.time)),
            None => self.path.metadata().ok()?.modified().ok(),
        }
    }

    pub fn is_folder(&self) -> Result<bool> {
        Ok(self.entry()?.is_some_and(|entry| entry.is_folder))
    }

    /// What a folder holds, by name. `None` if there is no such folder.
    pub fn entries(&self) -> Result<Option<Vec<(String, Entry)>>> {
        // What has gone meanwhile, or has a name that is not Unicode, is none of mapledger's.
        let described =
            |entry: fs::DirEntry| Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.into()));
        let listed = match self.remote() {
            Some((server, path)) => server.list(&path),
            None => fs::read_dir(&self.path)
                .and_then(|entries| entries.filter_map(|entry| entry.map(described).transpose()).collect()),
        };
        let mut entries: Option<Vec<_>> = absent_as_none(listed).when("list", &self.name())?;
        entries.iter_mut().for_each(|entries| entries.sort_by(|(one, _), (other, _)| one.cmp(other)));
        Ok(entries)
    }

    /// Sorted. A missing folder has none.
    pub fn names(&self) -> Result<Vec<String>> {
        if self.is_remote() {
            return Ok(self.entries()?.into_iter().flatten().map(|(name, _)| name).collect());
        }
        // The spool is looked at hundreds of times a second, so its files are not asked for more than their names.
        let listed = absent_as_none(fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>));
        let entries = listed.when("list", &self.path)?.unwrap_or_default();
        let mut names: Vec<_> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    /// Up to `limit` bytes from `offset` on. False if there is no such file.
    pub fn read_into(&self, offset: u64, limit: u64, to: &mut dyn Write) -> Result<bool> {
        let read = match self.remote() {
            Some((server, path)) => server.download(&path, offset, limit, to),
            None => File::open(&self.path).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                io::copy(&mut file.take(limit), to).map(drop)
            }),
        };
        Ok(absent_as_none(read).when("read", &self.name())?.is_some())
    }

    /// The same, as bytes.
    pub fn read_part(&self, offset: u64, limit: u64) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.read_into(offset, limit, &mut bytes)?.then_some(bytes))
    }

    /// Creates or overwrites it. Others may see it half written. `mode` is for a server.
    pub fn write_from(&self, mode: Option<u32>, from: &mut dyn Read) -> Result<()> {
        let written = match self.remote() {
            Some((server, path)) => server.upload(&path, mode, from),
            None => File::create(&self.path).and_then(|mut file| io::copy(from, &mut file).map(drop)),
        };
        written.when("write", &self.name())
    }

    /// The same, of bytes.
    pub fn write(&self, mut content: &[u8]) -> Result<()> {
        self.write_from(None, &mut content)
    }

    /// Whether [`Self::overwrite`] works in this folder. Some servers empty any file that is opened for writing.
    pub fn can_overwrite(&self) -> Result<bool> {
        if !self.is_remote() {
            return Ok(true);
        }
        let probe = self.join(".mapledger-probe");
        probe.write(b"abc")?;
        let works =
            probe.overwrite(1, &mut &b"x"[..]).is_ok() && probe.read_part(0, 8)?.is_some_and(|found| found == b"axc");
        probe.remove().map(|()| works)
    }

    /// Writes over a part of it, if it is there.
    pub fn overwrite(&self, offset: u64, from: &mut dyn Read) -> Result<()> {
        let written = match self.remote() {
            Some((server, path)) => server.overwrite(&path, offset, from),
            None => File::options().write(true).open(&self.path).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                io::copy(from, &mut file)?;
                file.sync_data()
            }),
        };
        absent_as_none(written).map(drop).when("write", &self.name())
    }

    /// As [`durable::write`]. On a server it is never seen half written, but may be missing for a moment.
    pub fn replace(&self, content: &[u8]) -> Result<()> {
        if !self.is_remote() {
            return durable::write(&self.path, content);
        }
        let draft = self.with_suffix(".mapledger-new");
        self.folder().create_folders()?;
        draft.write(content).and_then(|()| draft.move_over(self)).inspect_err(|_| draft.remove_soon())
    }

    /// On a server, it may fail if `to` exists.
    pub fn rename(&self, to: &Self) -> Result<()> {
        let renamed = match self.remote() {
            Some((server, path)) => server.rename(&path, &with_slashes(&to.path)),
            None => fs::rename(&self.path, &to.path),
        };
        renamed.when("write", &to.name())
    }

    /// On a server, `to` may be missing for a moment.
    pub fn move_over(&self, to: &Self) -> Result<()> {
        match self.rename(to) {
            // If it has gone, the rename did happen, and only its answer was lost.
            Err(_) if self.is_remote() && self.entry()?.is_some() => to.remove().and_then(|()| self.rename(to)),
            renamed => renamed,
        }
    }

    /// A file that is not there is no error.
    pub fn remove(&self) -> Result<()> {
        absent_as_none(self.try_remove()).map(drop).when("remove", &self.name())
    }

    /// For a file that may never have been made. In a read-only folder, trying to remove it would fail too.
    pub fn remove_if_made(&self) -> Result<()> {
        if self.entry()?.is_some() { self.remove() } else { Ok(()) }
    }

    /// False if it was not there. Of several who try at once, it is true for one.
    pub fn take_away(&self) -> bool {
        self.try_remove().is_ok()
    }

    fn try_remove(&self) -> io::Result<()> {
        match self.remote() {
            Some((server, path)) => server.remove(&path),
            None => fs::remove_file(&self.path),
        }
    }

    /// For a file that does no harm if it stays. A server's answer is not waited for.
    pub fn remove_soon(&self) {
        match self.remote() {
            Some((server, path)) => server.remove_soon(path),
            None => drop(fs::remove_file(&self.path)),
        }
    }

    pub fn create_folders(&self) -> Result<()> {
        let Some((server, path)) = self.remote() else {
            return durable::create_folders(&self.path).when("create", &self.path);
        };
        if self.is_folder()? {
            return Ok(());
        }
        if self.folder().path != self.path {
            self.folder().create_folders()?;
        }
        // Another thread may have been quicker.
        server
            .create_folder(&path)
            .when("create", &self.name())
            .or_else(|error| self.is_folder()?.then_some(()).ok_or(error))
    }
}
