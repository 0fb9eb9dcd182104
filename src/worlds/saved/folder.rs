//! The world's folder as adapters see it: its files and its database, with their staged writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::STATE_FOLDER;
use super::database::{Access, Database};
use super::files::{Changes, Files, confine};
use super::journal::JournalFolder;
use crate::error::{Error, IoContext, Result};
use crate::worlds::host::{Disk, Limits, Query};

pub(super) struct Folder {
    pub root: PathBuf,
    /// Where the journal is kept. Adapters cannot reach it, even inside the world.
    pub state: PathBuf,
    pub database: Database,
    pub memory_limit: usize,
    /// Whether adapters have read a file or the database since this was last cleared.
    pub was_read: bool,
    files: Files,
    /// A failure that says nothing about the data, such as a locked database. No adapter may swallow it.
    trouble: Option<Error>,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        let (state, memory_limit) = (root.join(STATE_FOLDER), Limits::default().memory);
        Self {
            root,
            state,
            database: Database::new("sv.db".into()),
            memory_limit,
            was_read: false,
            files: Files::default(),
            trouble: None,
        }
    }

    pub fn is_writable(&self) -> bool {
        self.database.access != Access::Read
    }

    pub fn open_for_writing(&mut self) {
        self.close();
        self.database.access = Access::Write;
    }

    pub fn open_scratch(&mut self) {
        self.close();
        self.database.access = Access::Scratch;
    }

    /// Drops whatever is staged.
    pub fn close(&mut self) {
        (self.files, self.database, self.trouble) = (Files::default(), Database::new(self.database.name.clone()), None);
    }

    pub fn take_trouble(&mut self) -> Option<Error> {
        self.trouble.take()
    }

    /// `reinstated` files take the place of anything staged for them.
    pub fn commit(
        &mut self,
        journal: &JournalFolder,
        operation: u64,
        keeps_files: bool,
        reinstated: Changes,
    ) -> Result<()> {
        let mut changes = std::mem::take(&mut self.files).into_changes(&self.root)?;
        if reinstated.contains_key(&self.database.name) {
            self.database = Database::new(self.database.name.clone());
        }
        changes.extend(self.database.replacement()?);
        changes.extend(reinstated);
        journal.commit(operation, keeps_files, &changes, &mut self.database)
    }

    /// A path relative to the root, with its links followed.
    fn resolve(&mut self, path: &str) -> Result<PathBuf, String> {
        self.was_read = true;
        let resolved = confine(&self.root, path.as_ref())?;
        let holds = |other: Option<PathBuf>| other.is_some_and(|other| resolved.starts_with(other));
        let state = dunce::canonicalize(&self.root).ok().zip(dunce::canonicalize(&self.state).ok());
        if resolved.starts_with(STATE_FOLDER)
            || holds(state.and_then(|(root, state)| Some(state.strip_prefix(root).ok()?.to_owned())))
        {
            return Err(format!("{path} is mapledger's own, and outside the world"));
        }
        // Even closing it would drop SQLite's lock.
        if self.database.is_open() && holds(confine(&self.root, &self.database.name).ok()) {
            return Err(format!("{path} is the open database; use ctx.sql"));
        }
        Ok(resolved)
    }

    fn report<T>(&mut self, result: Result<T>) -> Result<T, String> {
        result.map_err(|error| self.trouble.get_or_insert(error).to_string())
    }
}

impl Disk for Folder {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, String> {
        let resolved = self.resolve(path)?;
        match self.root.join(&resolved).metadata() {
            Ok(found) if !found.is_file() => return Err(format!("{path} is not a file")),
            Ok(found) if found.len() > self.memory_limit as u64 => {
                return Err(format!("{path} is larger than the memory limit"));
            }
            _ => {}
        }
        let remember = self.is_writable();
        let content = self.files.read(&self.root, &resolved, remember).when("read", &self.root.join(&resolved));
        self.report(content)
    }

    fn list(&mut self, path: &str) -> Result<Vec<String>, String> {
        let resolved = self.resolve(path)?;
        if self.root.join(&resolved).is_file() {
            return Err(format!("{path} is not a folder"));
        }
        let names = self.files.list(&self.root, &resolved).when("list", &self.root.join(&resolved));
        Ok(self.report(names)?.into_iter().filter(|name| name != STATE_FOLDER).collect())
    }

    fn write(&mut self, path: &str, content: Option<Vec<u8>>) -> Result<(), String> {
        let resolved = self.resolve(path)?;
        if self.root.join(&resolved).metadata().is_ok_and(|found| !found.is_file()) {
            return Err(format!("{path} is not a file"));
        }
        self.files.stage(resolved, content);
        if self.files.staged_bytes() > self.memory_limit { Err("not enough memory".to_owned()) } else { Ok(()) }
    }

    fn sql(&mut self, query: Query<'_>, stop: &Arc<AtomicBool>) -> Result<Vec<u8>, String> {
        self.was_read = true;
        let rows = self.database.query(&self.root, query, stop, self.memory_limit);
        self.report(rows)?
    }
}
