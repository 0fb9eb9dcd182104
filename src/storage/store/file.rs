//! The SQLite file, as numbered rows of bytes whose seals are checked as they are read.
//!
//! Damage to the file is no error here. A row that SQLite cannot reach is looked for in the raw pages, the file is
//! marked as *broken*, and the next write rebuilds it. Only trouble with the machine, such as a full disk, is an error.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::handles::RawAccess;
use super::salvage::{self, PAGE_SIZE};
use super::table::{RowContents, SEAL_BYTES, StoreTable};
use crate::error::{Error, IoContext, Result, StoreError};
use crate::storage::durable;

/// The format that this release writes, kept in SQLite's `user_version`. It reads every earlier one too.
const FORMAT: i64 = 2;
/// "mldg" in ASCII.
const APPLICATION_ID: i64 = 0x6d6c_6467;
/// How long to wait for another process to finish with the store.
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct StoreFile {
    /// `None` for a store in memory.
    path: Option<PathBuf>,
    connection: Connection,
    /// Whether SQLite's own structure has been found damaged.
    is_broken: Cell<bool>,
    /// Whether all of that structure has been checked, which is slow and so done once.
    is_checked: Cell<bool>,
    /// The intact rows in the raw pages, once one has been looked for there.
    salvaged: OnceCell<RowContents>,
    /// The only way in which the file is opened beside SQLite. It comes last, so that it is dropped last.
    raw: RawAccess,
}

impl StoreFile {
    /// A file that is not there yet reads as empty, and is made by the first write.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let file = Self::around(path, connect(path).map_err(unavailable)?);
        let format = file.connection.pragma_query_value(None, "user_version", |row| row.get(0));
        match file.tolerate_damage(format)? {
            Some(1..=FORMAT) => {}
            Some(format) if format > FORMAT => return Err(StoreError::TooNew(format).into()),
            _ => file.is_broken.set(true),
        }
        // Deleted rows are wiped, or salvage could bring an old one back.
        let settings = "PRAGMA synchronous=EXTRA; PRAGMA secure_delete=ON; PRAGMA cell_size_check=ON";
        file.tolerate_damage(file.connection.execute_batch(settings))?;
        Ok(file)
    }

    /// An empty store to try something on. It is a temporary file of SQLite's, which only this user can read.
    pub fn scratch() -> Result<Self> {
        Ok(Self::around(None, Connection::open("").and_then(with_tables).map_err(unavailable)?))
    }

    fn around(path: Option<&Path>, connection: Connection) -> Self {
        Self {
            path: path.map(Path::to_owned),
            connection,
            is_broken: Cell::new(false),
            is_checked: Cell::new(false),
            salvaged: OnceCell::new(),
            raw: RawAccess::new(),
        }
    }

    /// Turns damage into `None`, and marks the file as broken. Any other failure is an error.
    fn tolerate_damage<T>(&self, result: rusqlite::Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if self.is_damage(&error) => {
                self.is_broken.set(true);
                Ok(None)
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    fn is_damage(&self, error: &rusqlite::Error) -> bool {
        match error.sqlite_error_code() {
            // Our statements are fixed, so a missing table or a value of the wrong type is the file's fault too.
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown | ErrorCode::TooBig) => {
                true
            }
            // One bad byte in the header makes SQLite call a file read-only that the system lets us write.
            Some(ErrorCode::ReadOnly) => {
                error.sqlite_extended_error_code() == Some(ffi::SQLITE_READONLY)
                    && self.path.as_ref().is_some_and(|path| self.may_write(path))
            }
            Some(_) => false,
        }
    }

    fn may_write(&self, path: &Path) -> bool {
        self.raw.with_file(path, File::options().write(true), |_| Ok(())).is_ok()
    }

    fn read_raw(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.raw.with_file(path, File::options().read(true), |file| file.read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.get()
    }

    /// Whether nothing has ever been written, not even a catalog. Only a database in memory can be in that state.
    pub fn is_new(&self) -> bool {
        self.connection.path().is_none_or(str::is_empty) && self.connection.total_changes() == 0
    }

    /// The file's size in bytes.
    pub fn size(&self) -> Result<u64> {
        let pages = self.connection.pragma_query_value(None, "page_count", |row| row.get::<_, u32>(0));
        Ok(u64::from(self.tolerate_damage(pages)?.unwrap_or(0)) * PAGE_SIZE as u64)
    }

    fn execute(&self, sql: &str) -> Result<()> {
        match self.tolerate_damage(self.connection.execute_batch(sql))? {
            Some(()) => Ok(()),
            None => Err(StoreError::Damaged("its structure".to_owned()).into()),
        }
    }

    /// Starts a transaction that also raises the file to this release's format.
    ///
    /// An earlier release would drop what it does not know of, so it must be locked out by the same commit.
    pub fn begin_write(&self) -> Result<()> {
        self.execute(&format!("BEGIN IMMEDIATE; PRAGMA user_version={FORMAT}"))
    }

    /// Ends the transaction. False if it is committed, but the disk did not confirm that.
    pub fn commit(&self) -> Result<bool> {
        match self.connection.execute_batch("COMMIT") {
            // SQLite syncs the folder after it has committed.
            Err(error) if error.sqlite_extended_error_code() == Some(ffi::SQLITE_IOERR_DIR_FSYNC) => Ok(false),
            committed => match self.tolerate_damage(committed)? {
                Some(()) => Ok(true),
                None => Err(StoreError::Damaged("its structure".to_owned()).into()),
            },
        }
    }

    pub fn roll_back(&self) {
        // If this fails, SQLite has rolled back already, or will when the file is next opened.
        let _ = self.connection.execute_batch("ROLLBACK");
    }

    /// Gives the room of deleted rows back to the disk.
    pub fn shrink(&self) -> Result<()> {
        self.execute("VACUUM")
    }

    /// Runs `read` on one unchanging view of the file.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        // Unmapped, each small page costs a system call.
        self.in_read_transaction(i32::MAX, read)
    }

    /// As [`Self::reading`], for work that goes through all of the file. Mapped, all of it would count as memory in use.
    pub fn reading_unmapped<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.in_read_transaction(0, read)
    }

    fn in_read_transaction<T>(&self, max_mapped_bytes: i32, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_in_transaction = !self.connection.is_autocommit();
        // A file too damaged to begin a transaction on may still have rows to salvage.
        if is_in_transaction || self.connection.execute_batch("BEGIN").is_err() {
            return read();
        }
        self.map_into_memory(max_mapped_bytes);
        let result = read();
        self.roll_back();
        // Left mapped, Windows could not shrink the file.
        self.map_into_memory(0);
        result
    }

    fn map_into_memory(&self, max_bytes: i32) {
        // Reading works without the map too, only more slowly.
        let _ = self.connection.pragma_update(None, "mmap_size", max_bytes);
    }

    /// The content of a row that should be there. `None` if it is lost.
    pub fn get(&self, table: StoreTable, number: u64) -> Result<Option<Vec<u8>>> {
        let sealed = match read_sealed(&self.connection, table, number) {
            // There is no such row, which says nothing against the structure.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => None,
            result => self.tolerate_damage(result)?,
        };
        if let Some(mut sealed) = sealed
            && table.unseal(number, &sealed).is_some()
        {
            sealed.truncate(sealed.len() - SEAL_BYTES);
            return Ok(Some(sealed));
        }
        // Salvage holds the whole file in memory, and can find more than SQLite only if the structure is damaged.
        if !self.is_broken() && !self.is_checked.get() {
            self.check_structure()?;
        }
        if !self.is_broken() {
            return Ok(None);
        }
        Ok(self.salvaged()?.get(&(table, number)).cloned())
    }

    /// Every intact row in the file, found without SQLite.
    pub fn salvaged(&self) -> Result<&RowContents> {
        if let Some(rows) = self.salvaged.get() {
            return Ok(rows);
        }
        let bytes = match &self.path {
            Some(path) => durable::absent_as_none(self.read_raw(path)).map_err(unavailable)?.unwrap_or_default(),
            None => Vec::new(),
        };
        Ok(self.salvaged.get_or_init(|| salvage::intact_rows(&bytes)))
    }

    /// Adds or replaces a row. If damage prevents that, the file is marked as broken, and must not be committed.
    pub fn put(&self, table: StoreTable, number: u64, content: &[u8]) -> Result<()> {
        self.tolerate_damage(insert(&self.connection, table, number, content))?;
        Ok(())
    }

    /// Deletes the rows whose numbers `keep` does not want.
    pub fn retain(&self, table: StoreTable, keep: impl Fn(u64) -> bool) -> Result<()> {
        self.tolerate_damage(delete_unless(&self.connection, table, keep))?;
        Ok(())
    }

    pub fn delete(&self, table: StoreTable, number: u64) -> Result<()> {
        let statement = format!("DELETE FROM {} WHERE number = ?", table.name());
        self.tolerate_damage(self.connection.execute(&statement, [number.cast_signed()]))?;
        Ok(())
    }

    /// Marks the file as broken if SQLite's structure is damaged anywhere.
    ///
    /// SQLite trusts a page's header when it writes, so one bad byte there could make it overwrite good rows.
    pub fn check_structure(&self) -> Result<()> {
        self.is_checked.set(true);
        let is_sound = self.reading_unmapped(|| self.tolerate_damage(has_sound_structure(&self.connection)))?;
        if is_sound != Some(true) {
            self.is_broken.set(true);
        }
        Ok(())
    }

    /// Waits until this process is the only writer, which it stays while the result lives.
    ///
    /// If there is no file yet, it is made with `first_rows`. A store in memory needs no lock.
    pub fn lock(&mut self, first_rows: &RowContents) -> Result<Option<File>> {
        let Some(path) = self.path.clone() else { return Ok(None) };
        let lock_path = path.with_added_extension("lock");
        let lock = take_lock(&lock_path).when("lock", &lock_path).map_err(io_as_unavailable)?;
        if !path.exists() {
            write_file(&path, first_rows)?;
        }
        let is_known_sound = self.is_checked.get() && !self.is_broken();
        // Opened again, since another writer may have rebuilt the file or raised its format.
        *self = Self::open(Some(&path))?;
        if is_known_sound {
            self.is_checked.set(true);
        } else {
            self.check_structure()?;
        }
        Ok(Some(lock))
    }

    /// Locks the file that counts the readings' turns. `None` for a store in memory, or if this user may not write it.
    pub fn lock_turn_counter(&self) -> Result<Option<File>> {
        let Some(path) = self.path.as_ref().map(|path| path.with_added_extension("turn")) else { return Ok(None) };
        match durable::open_lock_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            opened => opened.and_then(wait_for_lock).map(Some).when("lock", &path).map_err(io_as_unavailable),
        }
    }

    /// Replaces the file with one that holds its intact rows. The old one is kept beside it. Needs the lock.
    pub fn rebuild(&mut self) -> Result<()> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        // Closes the file, which Windows needs before it is replaced.
        *self = Self::open(None)?;
        let replaced = self.replace_with_intact_rows(&path).map_err(io_as_unavailable);
        *self = Self::open(Some(&path))?;
        replaced
    }

    fn replace_with_intact_rows(&self, path: &Path) -> Result<()> {
        let damaged = self.read_raw(path).when("read", path)?;
        let aside = path.with_added_extension(format!("damaged-{:.8}", blake3::hash(&damaged).to_hex().as_str()));
        durable::write(&aside, &damaged)?;
        write_file(path, &salvage::intact_rows(&damaged))
    }
}

pub(super) fn unavailable(cause: impl ToString) -> Error {
    StoreError::Unavailable(cause.to_string()).into()
}

/// To a caller, trouble with any of the store's files is trouble with the store.
fn io_as_unavailable(error: Error) -> Error {
    match error {
        Error::Io { .. } => unavailable(error),
        other => other,
    }
}

fn connect(path: Option<&Path>) -> rusqlite::Result<Connection> {
    let connection = match path {
        // A file that may or may not exist is opened, so that SQLite says what is wrong.
        Some(path) if path.try_exists().unwrap_or(true) => {
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?
        }
        _ => empty_database()?,
    };
    connection.busy_timeout(LOCK_TIMEOUT)?;
    Ok(connection)
}

fn empty_database() -> rusqlite::Result<Connection> {
    with_tables(Connection::open_in_memory()?)
}

fn with_tables(connection: Connection) -> rusqlite::Result<Connection> {
    connection.execute_batch(&format!(
        "PRAGMA page_size={PAGE_SIZE}; PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={FORMAT}"
    ))?;
    for table in StoreTable::ALL {
        connection.execute_batch(&table.definition())?;
    }
    Ok(connection)
}

fn read_sealed(connection: &Connection, table: StoreTable, number: u64) -> rusqlite::Result<Vec<u8>> {
    // A `SELECT` would copy a keyframe twice.
    let blob = connection.blob_open(rusqlite::MAIN_DB, table.name(), "sealed", number as i64, true)?;
    let mut sealed = vec![0; blob.len()];
    blob.read_at_exact(&mut sealed, 0)?;
    Ok(sealed)
}

fn insert(connection: &Connection, table: StoreTable, number: u64, content: &[u8]) -> rusqlite::Result<()> {
    let sealed = [content, &table.seal(number, content)].concat();
    let mut insert = connection.prepare_cached(&format!("INSERT OR REPLACE INTO {} VALUES (?, ?)", table.name()))?;
    insert.execute((number as i64, sealed))?;
    Ok(())
}

fn delete_unless(connection: &Connection, table: StoreTable, keep: impl Fn(u64) -> bool) -> rusqlite::Result<()> {
    let mut select = connection.prepare(&format!("SELECT number FROM {}", table.name()))?;
    let numbers: Vec<i64> = select.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    let mut delete = connection.prepare(&format!("DELETE FROM {} WHERE number = ?", table.name()))?;
    for number in numbers {
        if !keep(number as u64) {
            delete.execute([number])?;
        }
    }
    Ok(())
}

fn has_sound_structure(connection: &Connection) -> rusqlite::Result<bool> {
    let integrity: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    let mut is_sound = integrity == "ok";
    // A definition with a bad letter can still parse, and then new rows go under other numbers.
    let mut defined = connection.prepare("SELECT 1 FROM sqlite_schema WHERE sql = ?")?;
    for table in StoreTable::ALL {
        is_sound &= defined.exists([table.definition()])?;
    }
    Ok(is_sound)
}

fn take_lock(path: &Path) -> io::Result<File> {
    let file = match durable::open_lock_file(path) {
        // Another user made it. Except on NFS, reading is enough to lock a file.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && path.exists() => File::open(path)?,
        opened => opened?,
    };
    wait_for_lock(file)
}

fn wait_for_lock(file: File) -> io::Result<File> {
    if durable::wait_for_lock(LOCK_TIMEOUT, || file.try_lock())? {
        Ok(file)
    } else {
        Err(io::ErrorKind::TimedOut.into())
    }
}

/// Writes a whole store. It appears complete or not at all, so an empty file is known to be damaged rather than new.
fn write_file(path: &Path, rows: &RowContents) -> Result<()> {
    let mut connection = empty_database().map_err(unavailable)?;
    for (&(table, number), content) in rows {
        insert(&connection, table, number, content).map_err(unavailable)?;
    }
    let image = connection.serialize(rusqlite::MAIN_DB).map_err(unavailable)?;
    durable::replace(path, |file| file.write_all(&image)).map_err(io_as_unavailable)
}
