//! The game's SQLite file, as adapters' queries reach it: an excerpt to read, the file itself to write, or what
//! replaces it in a recovery.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::cell_types::{CellTypes, RetypedColumn};
use super::excerpt::{Excerpt, Need};
use super::files::FileChanges;
use super::fingerprints::{Fingerprints, WrittenTables, fingerprint, fingerprints};
use super::holders::holder_of;
use super::pages::{PrivateDatabase, ReadError};
use super::read_once::ReadOnce;
use super::salvage::{Salvage, blank_like, salvage};
use super::scratch::OriginalRows;
use super::sql::{self, SqlError};
use crate::advice::Loss;
use crate::error::{Error, Refused, Result, WorldError};
use crate::storage::durable::folder_of;
use crate::storage::local::beside;
use crate::worlds::host::{DiskError, SqlQuery};
use crate::worlds::mirror::Mirror;

/// How long another program may keep the file locked.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DatabaseMode {
    /// Read-only, on a copy.
    Read,
    /// In a transaction on the real file.
    Write,
    /// Writable, but on a copy.
    Scratch,
}

/// Whose problem a failed query is.
pub(super) enum QueryFailure {
    /// The query or the data is at fault.
    Adapter(DiskError),
    /// The machine is, as with a lock or a full disk.
    System(Error),
}

impl QueryFailure {
    fn raise(message: String) -> Self {
        Self::Adapter(DiskError::Raise(message))
    }
}

/// One reading of a database. Worlds that share it see the same state, and read the file once between them.
#[derive(Clone, Default)]
pub(crate) struct DatabaseReading {
    excerpt: Arc<Mutex<Excerpt>>,
    /// The other files that those worlds have read.
    pub(super) files: ReadOnce,
    is_fetched: Arc<Mutex<bool>>,
}

impl DatabaseReading {
    /// Brings the copy of a remote database up to date, unless this reading has done so.
    pub fn fetch_once(&self, mirror: &Mirror, name: &Path) -> Result<()> {
        let mut is_fetched = self.is_fetched.lock().unwrap_or_else(PoisonError::into_inner);
        if !*is_fetched {
            mirror.fetch(name)?;
            *is_fetched = true;
        }
        Ok(())
    }

    /// If this changes, what was read before does not belong with what is read after, and has to be read again.
    ///
    /// It can change only when a query needs a further table, so reading again comes to an end.
    pub fn renewals(&self) -> u32 {
        self.excerpt().renewals()
    }

    /// The names in the `map` column of each table that has been read, up to `limit` from each.
    pub fn maps(&self, limit: usize) -> Vec<String> {
        self.excerpt().maps(limit)
    }

    /// Runs `read` on these tables of the file, as far as it has them.
    pub fn read_tables<T>(
        &self,
        path: &Path,
        tables: &[&str],
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.excerpt().read_tables(path, tables, read)
    }

    fn excerpt(&self) -> MutexGuard<'_, Excerpt> {
        self.excerpt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why the file is no use.
#[derive(Debug, thiserror::Error)]
enum Defect {
    #[error("does not exist")]
    Missing,
    #[error("is an empty file")]
    Empty,
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("had its transaction rolled back")]
    RolledBack,
}

pub(super) struct Database {
    /// Relative to the world's folder.
    pub name: PathBuf,
    pub mode: DatabaseMode,
    /// Whether a missing or damaged file gives way to an empty one.
    pub may_replace: bool,
    /// Whether the last query failed because it would have given two rows the same unique key.
    pub refused_duplicate: bool,
    /// What queries run on, unless they may write to the real file.
    pub reading: DatabaseReading,
    /// The queries so far, if they are being noted for [`Self::check_queried_tables`].
    pub noted_queries: Option<BTreeSet<String>>,
    /// The game's own tables that queries have read.
    pub read_tables: BTreeSet<String>,
    /// Kept for a scratch copy only.
    pub original_rows: OriginalRows,
    path: PathBuf,
    /// To the real file, in a transaction.
    connection: Option<Connection>,
    /// What queries run on once the file has been given up.
    replacement: Option<PrivateDatabase>,
    defect: Option<Defect>,
    was_queried: bool,
    /// The tables that the transaction writes, as they were before it.
    before: Fingerprints,
    cell_types: CellTypes,
}

pub(super) fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

/// The file that a path leads to, even if a link's target is lost.
fn follow_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder_of(&path).join(target);
    }
    match (dunce::canonicalize(folder_of(&path)), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}

impl Database {
    pub fn new(name: PathBuf) -> Self {
        Self {
            name,
            mode: DatabaseMode::Read,
            may_replace: false,
            refused_duplicate: false,
            reading: DatabaseReading::default(),
            noted_queries: None,
            read_tables: BTreeSet::new(),
            original_rows: OriginalRows::default(),
            path: PathBuf::new(),
            connection: None,
            replacement: None,
            defect: None,
            was_queried: false,
            before: Fingerprints::new(),
            cell_types: CellTypes::default(),
        }
    }

    /// Whether a statement has written to the real file, to one that takes its place, or to a scratch copy.
    pub fn has_writes(&self) -> bool {
        self.replacement.is_some() || !self.before.is_empty() || !self.original_rows.is_empty()
    }

    pub fn was_queried(&self) -> bool {
        self.was_queried
    }

    pub fn is_open(&self) -> bool {
        self.was_queried && self.defect.is_none()
    }

    pub fn is_missing_or_damaged(&self) -> bool {
        matches!(self.defect, Some(Defect::Missing | Defect::Empty | Defect::Damaged(_)))
    }

    /// Whether the file is missing, or is sound and has none of the tables that queries have named.
    pub fn lacks_queried_tables(&self) -> bool {
        match self.defect {
            Some(Defect::Missing) => true,
            Some(_) => false,
            None => self.reading.excerpt().game_tables().next().is_none(),
        }
    }

    pub fn is_damaged(&self) -> bool {
        matches!(self.defect, Some(Defect::Damaged(_)))
    }

    /// Runs an adapter's query, and gives its rows encoded for Lua.
    pub fn query(
        &mut self,
        root: &Path,
        query: SqlQuery<'_>,
        stop: &Arc<AtomicBool>,
        memory: usize,
    ) -> Result<Vec<u8>, QueryFailure> {
        self.path = root.join(&self.name);
        self.require_usable_file()?;
        if let Some(queries) = &mut self.noted_queries {
            queries.insert(query.text.to_owned());
        }
        let rows = self.run(query, stop, memory).map_err(|error| self.classify_read(error))?;
        self.refused_duplicate = matches!(&rows, Err(SqlError::Sqlite(error)) if is_duplicate_key(error));
        rows.map_err(|error| match error {
            SqlError::Sqlite(error) => self.classify(error),
            SqlError::Misuse(message) => QueryFailure::raise(message.to_owned()),
            SqlError::OutOfMemory => QueryFailure::Adapter(DiskError::OutOfMemory),
        })
    }

    /// Fails if the file is missing or damaged, unless a new database may take its place.
    fn require_usable_file(&mut self) -> Result<(), QueryFailure> {
        if !std::mem::replace(&mut self.was_queried, true) {
            if matches!(self.path.try_exists(), Ok(false)) {
                self.defect = Some(Defect::Missing);
            }
            // SQLite would take a file that a crash cut to nothing for an empty database.
            if self.path.metadata().is_ok_and(|found| found.len() == 0) {
                self.defect = Some(Defect::Empty);
            }
        }
        let Some(defect) = &self.defect else { return Ok(()) };
        if !self.may_replace || matches!(defect, Defect::RolledBack) {
            return Err(self.raise(defect));
        }
        let blank = blank_like(&self.path).map_err(|error| QueryFailure::System(error.about(&self.path)))?;
        self.replacement = Some(blank);
        self.defect = None;
        Ok(())
    }

    fn raise(&self, defect: &Defect) -> QueryFailure {
        QueryFailure::raise(format!("the database {} {defect}", self.path.display()))
    }

    /// Decides whose problem an error is, and remembers if it leaves the database unusable.
    fn classify(&mut self, error: rusqlite::Error) -> QueryFailure {
        if is_damage(&error) || (is_system_failure(&error) && !self.is_in_place()) {
            return self.classify_read(error.into());
        }
        if is_system_failure(&error) {
            return QueryFailure::System(self.error(&error));
        }
        // A conflict clause can end the transaction, after which each statement would commit by itself.
        if self.connection.as_ref().is_some_and(Connection::is_autocommit) {
            self.defect = Some(Defect::RolledBack);
            return QueryFailure::System(self.error(&error));
        }
        QueryFailure::Adapter(sql::explain(&error))
    }

    fn classify_read(&mut self, error: ReadError) -> QueryFailure {
        let ReadError::Damaged(cause) = error else { return QueryFailure::System(error.about(&self.path)) };
        let defect = Defect::Damaged(cause);
        let failure = self.raise(&defect);
        self.defect = Some(defect);
        self.connection = None;
        // An empty replacement now would drop, unannounced, all that still reads.
        self.may_replace = false;
        failure
    }

    /// Whether statements run on the real file.
    fn is_in_place(&self) -> bool {
        self.mode == DatabaseMode::Write && self.replacement.is_none()
    }

    /// The outer error is for a file that could not be read at all.
    fn run(
        &mut self,
        query: SqlQuery<'_>,
        stop: &Arc<AtomicBool>,
        memory: usize,
    ) -> Result<Result<Vec<u8>, SqlError>, ReadError> {
        if self.is_in_place() {
            return Ok(self.run_in_place(query, stop, memory));
        }
        let is_writable = self.mode == DatabaseMode::Scratch;
        let mut excerpt = self.reading.excerpt();
        let copy = match &mut self.replacement {
            Some(replacement) => &mut **replacement,
            None => {
                excerpt.ready_for(Need { path: &self.path, query: query.text, is_writable, memory_limit: memory })?
            }
        };
        Ok(sql::run(copy, query, stop, memory, &mut self.read_tables, |connection, table| {
            if is_writable {
                self.original_rows.note_before_write(connection, table)?;
            }
            self.cell_types.note_before_write(connection, table)
        }))
    }

    fn run_in_place(
        &mut self,
        query: SqlQuery<'_>,
        stop: &Arc<AtomicBool>,
        memory: usize,
    ) -> Result<Vec<u8>, SqlError> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            unopened => unopened.insert(begin_transaction(&self.path)?),
        };
        let before = &mut self.before;
        let cell_types = &mut self.cell_types;
        sql::run(connection, query, stop, memory, &mut self.read_tables, |connection, table| {
            if !before.contains_key(table) {
                before.insert(table.to_owned(), fingerprint(connection, table)?);
            }
            cell_types.note_before_write(connection, table)
        })
    }

    /// The columns in which the writes so far have changed the type of cells.
    pub fn retyped_columns(&self) -> Result<Vec<RetypedColumn>> {
        self.look(|connection| self.cell_types.retyped_columns(connection))
    }

    /// Runs `read` on the database as queries see it. Before the first query there is nothing to see.
    pub fn look<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<Vec<T>>) -> Result<Vec<T>> {
        let excerpt = self.reading.excerpt();
        let queried = self.replacement.as_deref().or(self.connection.as_ref()).or(excerpt.connection());
        let Some(connection) = queried else { return Ok(Vec::new()) };
        read(connection).map_err(|error| self.error(&error))
    }

    fn error(&self, error: &rusqlite::Error) -> Error {
        world_error(&self.path, error)
    }

    /// Looks for damage that the noted queries went past, but that a write could meet, as in an index.
    pub fn check_queried_tables(&mut self, memory_limit: usize) -> Result<()> {
        let queries = self.noted_queries.take().unwrap_or_default();
        if queries.is_empty() || self.defect.is_some() || self.replacement.is_some() {
            return Ok(());
        }
        let query = Vec::from_iter(queries).join(" ");
        let mut excerpt = Excerpt::default();
        let need = Need { path: &self.path, query: &query, is_writable: true, memory_limit };
        let found = excerpt.ready_for(need).map(drop).and_then(|()| Ok(excerpt.has_damaged_table()?));
        match found {
            Ok(false) => {}
            Ok(true) | Err(ReadError::Damaged(_)) => {
                self.classify_read(ReadError::Damaged("it fails SQLite's integrity check".to_owned()));
            }
            Err(error) => return Err(error.about(&self.path)),
        }
        Ok(())
    }

    /// Goes on with what can be saved of the damaged file, and gives what cannot. If that is everything, the file
    /// stays as it is until a write replaces it.
    pub fn salvage(&mut self, root: &Path, memory_limit: usize) -> Result<Vec<Loss>> {
        self.path = root.join(&self.name);
        let salvaged = salvage(&self.path, memory_limit).map_err(|error| error.about(&self.path))?;
        let Some(Salvage { database, losses }) = salvaged else { return Ok(vec![Loss::Everything]) };
        self.replacement = Some(database);
        self.defect = None;
        Ok(losses)
    }

    /// Another process that has the file open.
    pub fn holder(&self, root: &Path) -> Option<String> {
        holder_of(&follow_links(&root.join(&self.name)))
    }

    /// A process that has the old file open would go on writing to that, and its writes would vanish.
    pub fn require_replaceable(&self, root: &Path) -> Result<()> {
        match self.holder(root) {
            Some(holder) => Err(Refused::DatabaseOpen { file: root.join(&self.name), holder }.into()),
            None => Ok(()),
        }
    }

    /// The file itself, not a link to it. It is relative to the world's folder if it is inside that.
    pub fn real_name(&self, root: &Path) -> PathBuf {
        let file = follow_links(&root.join(&self.name));
        match dunce::canonicalize(root) {
            Ok(root) => file.strip_prefix(root).unwrap_or(&file).to_owned(),
            Err(_) => file,
        }
    }

    /// The new file that takes the place of a missing or damaged one, and the removal of the old one's journals.
    pub fn replacement(&mut self, root: &Path) -> Result<FileChanges> {
        let mut changes = FileChanges::new();
        if let Some(replacement) = self.replacement.take() {
            let content = replacement.into_file_content().map_err(|error| error.about(&self.path))?;
            let name = self.real_name(root);
            for suffix in ["-journal", "-wal", "-shm"] {
                changes.insert(beside(&name, suffix), None);
            }
            changes.insert(name, Some(content));
        }
        Ok(changes)
    }

    /// The file as a commit would leave it, if anything was written. The transaction itself is rolled back.
    pub fn take_written_file(&mut self) -> Result<FileChanges> {
        let Some(mut connection) = self.connection.take().filter(|_| !self.before.is_empty()) else {
            return Ok(FileChanges::new());
        };
        let content = file_content(&mut connection).map_err(|error| self.error(&error))?;
        Ok([(self.name.clone(), Some(content))].into())
    }

    /// `None` if no transaction has written to the real file.
    pub fn written_tables(&self) -> Result<Option<WrittenTables>> {
        match &self.connection {
            Some(connection) if !self.before.is_empty() => {
                let after = fingerprints(connection, &self.before).map_err(|error| self.error(&error))?;
                Ok(Some(WrittenTables { before: self.before.clone(), after }))
            }
            _ => Ok(None),
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        if let Some(connection) = self.connection.take()
            && !self.before.is_empty()
        {
            connection.execute_batch("COMMIT").map_err(|error| self.error(&error))?;
        }
        Ok(())
    }

    pub fn roll_back(&mut self) {
        self.connection = None;
    }
}

/// As the connection sees it, in the midst of a transaction.
pub(crate) fn file_content(connection: &mut Connection) -> rusqlite::Result<Vec<u8>> {
    const CHANGE_COUNTERS: [usize; 2] = [24, 92];
    let mut content = connection.serialize(rusqlite::MAIN_DB)?.to_vec();
    // A commit would count these up, and readers go by them.
    if let Some(&counter) = content.get(CHANGE_COUNTERS[0]..).and_then(<[u8]>::first_chunk) {
        for at in CHANGE_COUNTERS {
            content[at..at + 4].copy_from_slice(&u32::from_be_bytes(counter).wrapping_add(1).to_be_bytes());
        }
    }
    Ok(content)
}

fn begin_transaction(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Foreign keys are off in the game too.
    connection.execute_batch("PRAGMA foreign_keys=OFF; PRAGMA synchronous=EXTRA")?;
    // SQLite does not say which disk is full, so it gets to use no other than the database's.
    connection.execute_batch("PRAGMA temp_store=MEMORY")?;
    // With no spilling, the file is untouched until the commit.
    connection.execute_batch("PRAGMA cache_spill=OFF; BEGIN IMMEDIATE")?;
    Ok(connection)
}

fn is_system_failure(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(
            ErrorCode::DatabaseBusy
                | ErrorCode::CannotOpen
                | ErrorCode::ReadOnly
                | ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::PermissionDenied
        )
    )
}

fn is_duplicate_key(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_extended_error_code(),
        Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_ROWID)
    )
}

pub(crate) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub(crate) fn world_error(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => WorldError::DatabaseLocked(path.to_owned()).into(),
        _ => WorldError::Database(path.to_owned(), error.to_string()).into(),
    }
}
