//! The world's folder as adapters see it: its files and its database, with their staged writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::database::{Database, DatabaseMode, QueryFailure};
use super::files::{FileChanges, StagedFiles, names_in};
use super::journal::{Databases, JournalFolder};
use super::read_once::ReadOnce;
use super::suspicion::LastRead;
use super::{OnRead, STATE_FOLDER, Sources};
use crate::advice::Loss;
use crate::advice::Warning;
use crate::error::{Error, IoContext, Refused, Result};
use crate::storage::local::hash_file;
use crate::storage::location::Location;
use crate::worlds::confine;
use crate::worlds::host::{Disk, DiskError, Limits, SqlQuery, Stat};
use crate::worlds::map::LuantiMap;
use crate::worlds::mirror::Mirror;

pub(super) struct WorldFolder {
    pub root: PathBuf,
    /// Set if `root` only has copies of the world's files.
    pub mirror: Option<Arc<Mirror>>,
    /// The hash of the database's copy when this operation first asked it anything.
    database_as_read: Option<Option<String>>,
    /// Where the journal is kept. Adapters cannot reach it, even inside the world.
    pub state: PathBuf,
    pub database: Database,
    pub memory_limit: usize,
    /// Whether adapters have read a file or the database since this was last cleared.
    pub was_read: bool,
    /// Whether the fixture has, as it loaded. Its objects are then not in its memory alone.
    pub was_read_by_fixture: bool,
    pub on_read: Option<OnRead>,
    /// What adapters have asked for, if that is being noted.
    pub sources: Option<Sources>,
    last_read: LastRead,
    /// Whether the running adapter has failed by calling `error` or `assert`.
    has_raised_deliberately: bool,
    pub files: StagedFiles,
    /// Set for a reading that several maps share.
    pub read_once: Option<ReadOnce>,
    /// A failure that says nothing about the data, such as a locked database. No adapter may swallow it.
    system_error: Option<Error>,
}

impl WorldFolder {
    pub fn new(root: PathBuf) -> Self {
        Self {
            state: root.join(STATE_FOLDER),
            root,
            mirror: None,
            database_as_read: None,
            database: Database::new("sv.db".into()),
            memory_limit: Limits::default().memory,
            was_read: false,
            was_read_by_fixture: false,
            on_read: None,
            sources: None,
            last_read: LastRead::default(),
            has_raised_deliberately: false,
            files: StagedFiles::default(),
            read_once: None,
            system_error: None,
        }
    }

    pub fn is_writable(&self) -> bool {
        self.database.mode != DatabaseMode::Read
    }

    pub fn has_writes(&self) -> bool {
        !self.files.is_empty() || self.database.has_writes()
    }

    /// Whether a file or the database has been read since it was opened for writing.
    pub fn has_been_read(&self) -> bool {
        self.files.seen_files().next().is_some() || self.database.was_queried()
    }

    pub fn open_for_writing(&mut self) {
        self.close();
        self.database.mode = DatabaseMode::Write;
    }

    pub fn open_scratch(&mut self) {
        self.close();
        self.database.mode = DatabaseMode::Scratch;
    }

    /// Drops whatever is staged.
    pub fn close(&mut self) {
        self.files = StagedFiles::default();
        self.read_once = None;
        self.database_as_read = None;
        self.database = Database::new(self.database.name.clone());
        self.system_error = None;
    }

    /// Whether the adapter that ran last may have failed because its source is missing or damaged.
    pub fn is_source_suspect(&self) -> bool {
        self.last_read.is_suspect(self.has_raised_deliberately)
    }

    /// See [`Database::salvage`].
    pub fn salvage_database(&mut self) -> Result<Vec<Loss>> {
        self.database.salvage(&self.root, self.memory_limit)
    }

    pub fn take_system_error(&mut self) -> Option<Error> {
        self.system_error.take()
    }

    /// `reinstated` files take the place of anything staged for them.
    pub fn commit(
        &mut self,
        journal: &JournalFolder,
        operation: u64,
        keeps_files: bool,
        more_files: FileChanges,
        map: Option<&mut LuantiMap>,
    ) -> Result<Option<Warning>> {
        if let Some(mirror) = &self.mirror {
            let written: Vec<_> = self.files.staged().keys().chain(more_files.keys()).collect();
            mirror.fetch_all(&written)?;
        }
        let mut changes = std::mem::take(&mut self.files).into_changes(&self.root)?;
        let database_file = self.database.real_name(&self.root);
        if more_files.contains_key(&database_file) || more_files.contains_key(&self.database.name) {
            self.database = Database::new(self.database.name.clone());
        }
        changes.extend(self.database.replacement(&self.root)?);
        if let Some(as_read) = self.database_as_read.take() {
            changes.extend(self.database.take_written_file()?);
            if changes.contains_key(&database_file) && hash_file(&self.root.join(&database_file))? != as_read {
                return Err(Refused::rewritten(&database_file).into());
            }
        }
        changes.extend(more_files);
        if changes.contains_key(&database_file) {
            self.database.require_replaceable(&self.root)?;
        }
        journal.commit(operation, keeps_files, &changes, Databases { own: &mut self.database, map })
    }

    /// A path relative to the root, with its links followed.
    fn resolve(&mut self, path: &str) -> Result<PathBuf, DiskError> {
        self.was_read = true;
        self.last_read = LastRead::Unremarkable;
        self.announce(path.as_ref());
        let resolved = confine(&self.root, path.as_ref()).map_err(DiskError::Raise)?;
        if resolved.starts_with(STATE_FOLDER) || self.state_in_world().is_some_and(|state| resolved.starts_with(state))
        {
            return Err(DiskError::Raise(format!("{path} is mapledger's own, and outside the world")));
        }
        // Closing any handle to the database's file would release the lock that SQLite holds on it.
        if self.database.is_open()
            && confine(&self.root, &self.database.name).is_ok_and(|database| resolved.starts_with(database))
        {
            return Err(DiskError::Raise(format!("{path} is the open database; use ctx.sql")));
        }
        Ok(resolved)
    }

    /// Where the world's files really are.
    pub fn origin(&self) -> Location {
        self.mirror.as_ref().map_or_else(|| Location::from(&self.root), |mirror| mirror.origin.clone())
    }

    fn fetch_database(&mut self) -> Result<()> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        self.database.reading.fetch_once(mirror, &self.database.name)?;
        if self.database.mode == DatabaseMode::Write && self.database_as_read.is_none() {
            self.database_as_read = Some(hash_file(&self.root.join(&self.database.name))?);
        }
        Ok(())
    }

    /// What a folder really has. `None` if there is no such folder.
    fn real_names(&self, folder: &Path) -> Result<Option<BTreeSet<String>>> {
        if let Some(mirror) = &self.mirror {
            let entries = mirror.origin.join(folder).entries()?;
            return Ok(entries.map(|entries| entries.into_iter().map(|(name, _)| name).collect()));
        }
        let full = self.root.join(folder);
        let names = match &self.read_once {
            Some(once) => once.folder(&full, || names_in(&full)),
            None => names_in(&full),
        };
        Ok(Some(names.when("list", &full)?).filter(|names| !names.is_empty() || full.exists()))
    }

    /// Raises `problem` if what is really there does not do. Anything that keeps this from telling is left for later.
    fn require(&self, path: &Path, is_folder: bool, problem: String) -> Result<(), DiskError> {
        let is_wrong = match &self.mirror {
            Some(mirror) => mirror
                .origin
                .join(path)
                .entry()
                .is_ok_and(|found| found.is_some_and(|found| found.is_folder != is_folder)),
            None => self.root.join(path).metadata().is_ok_and(|found| found.is_file() == is_folder),
        };
        if is_wrong { Err(DiskError::Raise(problem)) } else { Ok(()) }
    }

    fn announce(&self, path: &Path) {
        if let Some(on_read) = &self.on_read {
            on_read(&self.root.join(path));
        }
    }

    fn note_source(&mut self, path: &Path, is_found: bool) {
        if let Some(sources) = &mut self.sources {
            sources.note(path, is_found);
        }
    }

    /// The state folder relative to the root, if the project lies inside the world.
    fn state_in_world(&self) -> Option<PathBuf> {
        let root = dunce::canonicalize(&self.root).ok()?;
        let state = dunce::canonicalize(&self.state).ok()?;
        Some(state.strip_prefix(root).ok()?.to_owned())
    }

    /// Keeps the first such error for the operation, and raises its text in the adapter.
    fn fail(&mut self, error: Error) -> DiskError {
        DiskError::Raise(self.system_error.get_or_insert(error).to_string())
    }
}

impl Disk for WorldFolder {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, DiskError> {
        let resolved = self.resolve(path)?;
        let full = self.root.join(&resolved);
        if let Some(mirror) = self.mirror.clone().filter(|_| !self.files.staged().contains_key(&resolved)) {
            mirror.fetch(&resolved).map_err(|error| self.fail(error))?;
        }
        if let Ok(found) = full.metadata() {
            if !found.is_file() {
                return Err(DiskError::Raise(format!("{path} is not a file")));
            }
            if found.len() > self.memory_limit as u64 {
                return Err(DiskError::Raise(format!("{path} is larger than the memory limit")));
            }
        }
        let remember = self.is_writable();
        let mut read = || self.files.read(&self.root, &resolved, remember);
        let content = match &self.read_once {
            Some(once) => once.file(&full, read),
            None => read(),
        };
        let content = content.when("read", &full).map_err(|error| self.fail(error))?;
        self.note_source(&resolved, content.is_some());
        self.last_read = if content.is_some() { LastRead::File(full) } else { LastRead::Unusable };
        Ok(content)
    }

    fn list(&mut self, path: &str) -> Result<Vec<String>, DiskError> {
        let resolved = self.resolve(path)?;
        let real = self.real_names(&resolved);
        if !real.as_ref().is_ok_and(|names| names.as_ref().is_some_and(|names| !names.is_empty())) {
            self.require(&resolved, true, format!("{path} is not a folder"))?;
        }
        let real = real.map_err(|error| self.fail(error))?;
        let exists = real.is_some();
        let names = self.files.list(real.unwrap_or_default(), &resolved);
        let is_missing = names.is_empty() && !exists;
        self.note_source(&resolved, !is_missing);
        if is_missing {
            self.last_read = LastRead::Unusable;
        }
        Ok(names.into_iter().filter(|name| name != STATE_FOLDER).collect())
    }

    fn stat(&mut self, path: &str) -> Result<Option<Stat>, DiskError> {
        let resolved = self.resolve(path)?;
        let found = self.origin().join(&resolved).entry().map_err(|error| self.fail(error))?;
        let stat = self.files.stat(found, &resolved);
        if stat.is_none() {
            self.note_source(&resolved, false);
            self.last_read = LastRead::Unusable;
        }
        Ok(stat)
    }

    fn write(&mut self, path: &str, content: Option<Vec<u8>>) -> Result<(), DiskError> {
        let resolved = self.resolve(path)?;
        self.require(&resolved, false, format!("{path} is not a file"))?;
        self.files.stage(resolved, content);
        if self.files.staged_bytes() > self.memory_limit {
            return Err(DiskError::OutOfMemory);
        }
        Ok(())
    }

    fn sql(&mut self, query: SqlQuery<'_>, stop: &Arc<AtomicBool>) -> Result<Vec<u8>, DiskError> {
        self.was_read = true;
        self.announce(&self.database.name);
        self.fetch_database().map_err(|error| self.fail(error))?;
        let rows = self.database.query(&self.root, query, stop, self.memory_limit);
        if let Some(sources) = &mut self.sources {
            sources.note(&self.database.name, !self.database.lacks_queried_tables());
            sources.has_failed_query |= rows.is_err();
        }
        self.last_read =
            if self.database.is_missing_or_damaged() { LastRead::Unusable } else { LastRead::Unremarkable };
        rows.map_err(|failure| match failure {
            QueryFailure::Adapter(error) => error,
            QueryFailure::System(error) => self.fail(error),
        })
    }

    fn database_name(&self) -> String {
        self.database.name.to_string_lossy().into_owned()
    }

    fn note_starting(&mut self) {
        self.was_read = false;
    }

    fn note_started(&mut self) {
        self.was_read_by_fixture = self.was_read;
    }

    fn note_adapter_entered(&mut self) {
        self.last_read = LastRead::Unremarkable;
        self.has_raised_deliberately = false;
    }

    fn note_adapter_raised(&mut self, is_deliberate: bool) {
        self.has_raised_deliberately = is_deliberate;
    }
}
