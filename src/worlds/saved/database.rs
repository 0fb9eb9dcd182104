//! The game's SQLite file. Reading uses a quick copy, so the game is never locked out while Lua runs.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};
use serde::{Deserialize, Serialize};

use super::cell_types::{CellTypes, RetypedColumn};
use super::files::FileChanges;
use super::sql::{self, SqlError};
use crate::error::{Error, Result, WorldError};
use crate::storage::durable::absent_as_none;
use crate::worlds::host::{DiskError, SqlQuery};

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DatabaseMode {
    /// Read-only, on a copy.
    Read,
    /// In a transaction on the real file.
    Write,
    /// Writable, but on a copy.
    Scratch,
}

/// A hash of each table's rows, by name.
pub(super) type Fingerprints = BTreeMap<String, String>;

/// The tables that a transaction writes. From these a later command can tell whether it committed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "[Fingerprints; 2]", into = "[Fingerprints; 2]")]
pub(super) struct WrittenTables {
    pub before: Fingerprints,
    pub after: Fingerprints,
}

impl From<[Fingerprints; 2]> for WrittenTables {
    fn from([before, after]: [Fingerprints; 2]) -> Self {
        Self { before, after }
    }
}

impl From<WrittenTables> for [Fingerprints; 2] {
    fn from(tables: WrittenTables) -> Self {
        [tables.before, tables.after]
    }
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

pub(super) struct Database {
    /// Relative to the world's folder.
    pub name: PathBuf,
    pub mode: DatabaseMode,
    /// Whether a missing or damaged file gives way to a new one.
    pub may_replace: bool,
    /// Whether the last query failed because it would have given two rows the same unique key.
    pub refused_duplicate: bool,
    path: PathBuf,
    connection: Option<Connection>,
    /// Why the file is no use, once that is known.
    defect: Option<String>,
    is_replaced: bool,
    /// The tables that the transaction writes, as they were before it.
    before: Fingerprints,
    cell_types: CellTypes,
}

pub(super) fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

/// A private copy, which is on disk only if it outgrows its cache.
pub(crate) fn copy(path: &Path) -> rusqlite::Result<Connection> {
    match back_up(path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
        // A crash left a journal to roll back, or the folder is read-only. SQLite has to write in either case, so it
        // gets a copy of the files.
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {
            let Ok(folder) = copy_files(path) else { return Err(error) };
            back_up(&folder.path().join("copy"), OpenFlags::SQLITE_OPEN_READ_WRITE)
        }
        copied => copied,
    }
}

fn back_up(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let source = open(path, flags)?;
    let mut copy = Connection::open("")?;
    let step = Backup::new(&source, &mut copy)?.step(-1)?;
    match step {
        StepResult::Done => Ok(copy),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None)),
    }
}

/// A temporary folder with the database as `copy`, and its journals beside it.
fn copy_files(path: &Path) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    for suffix in ["", "-journal", "-wal"] {
        if let Some(content) = absent_as_none(fs::read(beside(path, suffix)))? {
            fs::write(folder.path().join(format!("copy{suffix}")), content)?;
        }
    }
    Ok(folder)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Database {
    pub fn new(name: PathBuf) -> Self {
        Self {
            name,
            mode: DatabaseMode::Read,
            may_replace: false,
            refused_duplicate: false,
            path: PathBuf::new(),
            connection: None,
            defect: None,
            is_replaced: false,
            before: Fingerprints::new(),
            cell_types: CellTypes::default(),
        }
    }

    /// Whether a statement has written to the real file, or to one that takes its place.
    pub fn has_writes(&self) -> bool {
        self.is_replaced || !self.before.is_empty()
    }

    pub fn is_open(&self) -> bool {
        self.connection.is_some()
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
        let rows = self.run(query, stop, memory);
        self.refused_duplicate = matches!(&rows, Err(SqlError::Sqlite(error)) if is_duplicate_key(error));
        rows.map_err(|error| match error {
            SqlError::Sqlite(error) => self.classify(&error),
            SqlError::Misuse(message) => QueryFailure::raise(message.to_owned()),
            SqlError::OutOfMemory => QueryFailure::Adapter(DiskError::OutOfMemory),
        })
    }

    /// Fails if the file is missing or damaged, unless a new database may take its place.
    fn require_usable_file(&mut self) -> Result<(), QueryFailure> {
        if self.connection.is_none() {
            if self.defect.is_none() && matches!(self.path.try_exists(), Ok(false)) {
                self.defect = Some("does not exist".to_owned());
            }
            // SQLite would take a file that a crash cut to nothing for an empty database.
            if self.path.metadata().is_ok_and(|found| found.len() == 0) {
                self.defect = Some("is an empty file".to_owned());
            }
        }
        let Some(defect) = &self.defect else { return Ok(()) };
        if !self.may_replace {
            return Err(QueryFailure::raise(format!("the database {} {defect}", self.path.display())));
        }
        self.defect = None;
        self.connection = Some(Connection::open_in_memory().map_err(|error| QueryFailure::System(self.error(&error)))?);
        self.is_replaced = true;
        Ok(())
    }

    /// Decides whose problem an error is, and remembers if it leaves the database unusable.
    fn classify(&mut self, error: &rusqlite::Error) -> QueryFailure {
        if is_damage(error) {
            self.defect = Some(format!("is damaged: {error}"));
            self.connection = None;
            return QueryFailure::raise(format!("the database {} is damaged: {error}", self.path.display()));
        }
        if is_system_failure(error) {
            return QueryFailure::System(self.error(error));
        }
        // A conflict clause can end the transaction, after which each statement would commit by itself.
        if self.is_in_place() && self.connection.as_ref().is_some_and(Connection::is_autocommit) {
            self.defect = Some("had its transaction rolled back".to_owned());
            return QueryFailure::System(self.error(error));
        }
        QueryFailure::raise(sql::explain(error))
    }

    /// Whether statements run on the real file.
    fn is_in_place(&self) -> bool {
        self.mode == DatabaseMode::Write && !self.is_replaced
    }

    fn run(&mut self, query: SqlQuery<'_>, stop: &Arc<AtomicBool>, memory: usize) -> Result<Vec<u8>, SqlError> {
        let is_in_place = self.is_in_place();
        let connection = match &mut self.connection {
            Some(connection) => connection,
            unopened => unopened.insert(connect(&self.path, is_in_place)?),
        };
        let before = &mut self.before;
        let cell_types = &mut self.cell_types;
        sql::run(connection, query, stop, memory, |connection, table| {
            if is_in_place && !before.contains_key(table) {
                before.insert(table.to_owned(), fingerprint(connection, table)?);
            }
            cell_types.note_before_write(connection, table)
        })
    }

    /// The columns in which the writes so far have changed the type of cells.
    pub fn retyped_columns(&self) -> Result<Vec<RetypedColumn>> {
        let Some(connection) = &self.connection else { return Ok(Vec::new()) };
        self.cell_types.retyped_columns(connection).map_err(|error| self.error(&error))
    }

    fn error(&self, error: &rusqlite::Error) -> Error {
        world_error(&self.path, error)
    }

    /// The new file that takes the place of a missing or damaged one, and the removal of the old one's journals.
    pub fn replacement(&mut self) -> Result<FileChanges> {
        let mut changes = FileChanges::new();
        if self.is_replaced
            && let Some(connection) = self.connection.take()
        {
            let image = file_image(connection).map_err(|error| self.error(&error))?;
            changes.insert(self.name.clone(), Some(image));
            for suffix in ["-journal", "-wal", "-shm"] {
                changes.insert(beside(&self.name, suffix), None);
            }
        }
        Ok(changes)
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

/// Opens the real file in a transaction, or else a copy.
fn connect(path: &Path, is_in_place: bool) -> rusqlite::Result<Connection> {
    let connection = if is_in_place { open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)? } else { copy(path)? };
    // Foreign keys are off in the game too.
    connection.execute_batch("PRAGMA foreign_keys=OFF; PRAGMA synchronous=EXTRA")?;
    if is_in_place {
        // With no spilling, the file is untouched until the commit.
        connection.execute_batch("PRAGMA cache_spill=OFF; BEGIN IMMEDIATE")?;
    }
    Ok(connection)
}

fn file_image(mut connection: Connection) -> rusqlite::Result<Vec<u8>> {
    // An empty database has no pages until something is written.
    connection.execute_batch("VACUUM")?;
    Ok(connection.serialize(rusqlite::MAIN_DB)?.to_vec())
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

pub(super) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub(crate) fn world_error(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => WorldError::DatabaseLocked(path.to_owned()).into(),
        _ => WorldError::Database(path.to_owned(), error.to_string()).into(),
    }
}

/// The present fingerprints of the tables that `like` names.
pub(super) fn fingerprints(connection: &Connection, like: &Fingerprints) -> rusqlite::Result<Fingerprints> {
    like.keys().map(|table| Ok((table.clone(), fingerprint(connection, table)?))).collect()
}

fn fingerprint(connection: &Connection, table: &str) -> rusqlite::Result<String> {
    if table != "sqlite_master" && !connection.table_exists(Some("main"), table)? {
        return Ok(String::new());
    }
    let mut select = connection.prepare(&format!(r#"SELECT * FROM main."{}""#, table.replace('"', r#""""#)))?;
    let columns = select.column_count();
    let mut hasher = BufWriter::with_capacity(1 << 16, blake3::Hasher::new());
    let mut rows = select.raw_query();
    while let Some(row) = rows.next()? {
        for column in 0..columns {
            let (tag, number, bytes): (u8, u64, &[u8]) = match row.get_ref(column)? {
                ValueRef::Null => (0, 0, &[]),
                ValueRef::Integer(number) => (1, number as u64, &[]),
                ValueRef::Real(number) => (2, number.to_bits(), &[]),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (3, bytes.len() as u64, bytes),
            };
            for part in [&[tag], &number.to_le_bytes()[..], bytes] {
                hasher.write_all(part).expect("hashing cannot fail");
            }
        }
    }
    hasher.flush().expect("hashing cannot fail");
    Ok(hasher.get_ref().finalize().to_hex().to_string())
}
