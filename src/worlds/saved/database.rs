//! The game's SQLite file. Reading uses a quick copy, so the game is never locked out while Lua runs.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::files::Changes;
use super::sql;
use crate::error::{Error, Result, WorldError};
use crate::worlds::host::Query;

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    /// In a transaction on the real file.
    Write,
    /// Writable, but on a copy.
    Scratch,
}

/// A hash of each table's rows, by name.
pub(super) type Fingerprints = BTreeMap<String, String>;

pub(super) struct Database {
    /// Relative to the world's folder.
    pub name: PathBuf,
    pub access: Access,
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
}

pub(super) fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE).map(|()| connection)
}

/// A private copy, which is on disk only if it outgrows its cache.
pub(crate) fn copy(path: &Path) -> rusqlite::Result<Connection> {
    let copy_of = |source: Connection| {
        let mut copy = Connection::open("")?;
        match Backup::new(&source, &mut copy)?.step(-1)? {
            StepResult::Done => Ok(()),
            _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None)),
        }?;
        Ok(copy)
    };
    match open(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(copy_of) {
        // A crash left a journal to roll back, or the folder is read-only. Either way the files are copied first.
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {
            let copied = tempfile::tempdir().and_then(|folder| {
                for suffix in ["", "-journal", "-wal"] {
                    let content = crate::storage::durable::absent_as_none(std::fs::read(beside(path, suffix)))?;
                    content
                        .map(|content| std::fs::write(folder.path().join(format!("copy{suffix}")), content))
                        .transpose()?;
                }
                Ok(folder)
            });
            let folder = copied.map_err(|_| error)?;
            open(&folder.path().join("copy"), OpenFlags::SQLITE_OPEN_READ_WRITE).and_then(copy_of)
        }
        copied => copied,
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Database {
    pub fn new(name: PathBuf) -> Self {
        let (path, before) = Default::default();
        Self {
            name,
            access: Access::Read,
            may_replace: false,
            refused_duplicate: false,
            path,
            connection: None,
            defect: None,
            is_replaced: false,
            before,
        }
    }

    pub fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    /// The outer error is trouble with the machine. The inner one is the adapter's to handle.
    pub fn query(
        &mut self,
        root: &Path,
        query: Query<'_>,
        stop: &Arc<AtomicBool>,
        memory: usize,
    ) -> Result<Result<Vec<u8>, String>> {
        self.path = root.join(&self.name);
        if self.defect.is_none() && self.connection.is_none() && matches!(self.path.try_exists(), Ok(false)) {
            self.defect = Some("does not exist".to_owned());
        }
        // SQLite would take a file that a crash cut to nothing for an empty database.
        if self.connection.is_none() && self.path.metadata().is_ok_and(|found| found.len() == 0) {
            self.defect = Some("is an empty file".to_owned());
        }
        if self.may_replace && self.defect.take().is_some() {
            self.connection = Some(Connection::open_in_memory().map_err(|error| self.trouble(&error))?);
            self.is_replaced = true;
        }
        if let Some(defect) = &self.defect {
            return Ok(Err(format!("the database {} {defect}", self.path.display())));
        }
        let outcome = self.run(query, stop, memory);
        self.refused_duplicate = outcome.as_ref().is_err_and(is_duplicate_key);
        let error = match outcome {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        match error.sqlite_error_code() {
            _ if is_damage(&error) => {
                (self.defect, self.connection) = (Some(format!("is damaged: {error}")), None);
                Ok(Err(format!("the database {} is damaged: {error}", self.path.display())))
            }
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::CannotOpen
                | ErrorCode::ReadOnly
                | ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::PermissionDenied,
            ) => Err(self.trouble(&error)),
            // A conflict clause can end the transaction, after which each statement would commit by itself.
            _ if self.is_in_place() && self.connection.as_ref().is_some_and(Connection::is_autocommit) => {
                self.defect = Some("had its transaction rolled back".to_owned());
                Err(self.trouble(&error))
            }
            _ => Ok(Err(sql::explain(&error))),
        }
    }

    /// Whether statements run on the real file.
    fn is_in_place(&self) -> bool {
        self.access == Access::Write && !self.is_replaced
    }

    fn run(
        &mut self,
        query: Query<'_>,
        stop: &Arc<AtomicBool>,
        memory: usize,
    ) -> rusqlite::Result<Result<Vec<u8>, String>> {
        let is_in_place = self.is_in_place();
        let connection = match &mut self.connection {
            Some(connection) => connection,
            unopened => {
                let connection =
                    if is_in_place { open(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE)? } else { copy(&self.path)? };
                // Foreign keys are off in the game too. With no spilling, the file is untouched until the commit.
                connection.execute_batch("PRAGMA foreign_keys=OFF; PRAGMA synchronous=EXTRA")?;
                if is_in_place {
                    connection.execute_batch("PRAGMA cache_spill=OFF; BEGIN IMMEDIATE")?;
                }
                unopened.insert(connection)
            }
        };
        let before = &mut self.before;
        sql::run(connection, query, stop, memory, |connection, table| {
            if is_in_place && !before.contains_key(table) {
                before.insert(table.to_owned(), fingerprint(connection, table)?);
            }
            Ok(())
        })
    }

    fn trouble(&self, error: &rusqlite::Error) -> Error {
        trouble(&self.path, error)
    }

    /// The new file that takes the place of a missing or damaged one, and the end of the old one's journals.
    pub fn replacement(&mut self) -> Result<Changes> {
        let Some(mut connection) = self.connection.take_if(|_| self.is_replaced) else { return Ok(Changes::new()) };
        // An empty database has no pages until something is written.
        let image =
            connection.execute_batch("VACUUM").and_then(|()| Ok(connection.serialize(rusqlite::MAIN_DB)?.to_vec()));
        let leftovers = ["-journal", "-wal", "-shm"].map(|suffix| (beside(&self.name, suffix), None));
        Ok(leftovers
            .into_iter()
            .chain([(self.name.clone(), Some(image.map_err(|error| self.trouble(&error))?))])
            .collect())
    }

    /// The written tables before and after the transaction, from which a later command can tell whether it committed.
    pub fn fingerprints(&self) -> Result<Option<[Fingerprints; 2]>> {
        let Some(connection) = self.connection.as_ref().filter(|_| !self.before.is_empty()) else { return Ok(None) };
        let after = fingerprints(connection, &self.before).map_err(|error| self.trouble(&error))?;
        Ok(Some([self.before.clone(), after]))
    }

    pub fn commit(&mut self) -> Result<()> {
        let connection = self.connection.take().filter(|_| !self.before.is_empty());
        connection.map_or(Ok(()), |connection| connection.execute_batch("COMMIT").map_err(|error| self.trouble(&error)))
    }

    pub fn roll_back(&mut self) {
        self.connection = None;
    }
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

pub(crate) fn trouble(path: &Path, error: &rusqlite::Error) -> Error {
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
    let (columns, mut hasher) =
        (select.column_count(), std::io::BufWriter::with_capacity(1 << 16, blake3::Hasher::new()));
    let mut rows = select.raw_query();
    while let Some(row) = rows.next()? {
        for column in 0..columns {
            let (tag, number, bytes): (u8, u64, &[u8]) = match row.get_ref(column)? {
                ValueRef::Null => (0, 0, &[]),
                ValueRef::Integer(number) => (1, number as u64, &[]),
                ValueRef::Real(number) => (2, number.to_bits(), &[]),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (3, bytes.len() as u64, bytes),
            };
            [&[tag], &number.to_le_bytes()[..], bytes]
                .into_iter()
                .try_for_each(|part| hasher.write_all(part))
                .expect("hashing cannot fail");
        }
    }
    hasher.flush().expect("hashing cannot fail");
    Ok(hasher.get_ref().finalize().to_hex().to_string())
}
