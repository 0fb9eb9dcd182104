//! The SQLite file: numbered rows of bytes, each sealed with a hash that is checked as it is read.
//!
//! Where SQLite cannot reach a row, it is looked for in the raw pages, and the next write rebuilds the file.

use std::cell::{Cell, OnceCell};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::salvage::{self, PAGE_SIZE, Salvaged};
use crate::error::{Error, IoContext, Result, StoreError};
use crate::storage::durable;

/// The format that this release writes, kept in SQLite's `user_version`. It reads every earlier one too.
const FORMAT: i64 = 2;
/// "mldg".
const APPLICATION_ID: i64 = 0x6d6c_6467;
const SEAL_BYTES: usize = 16;
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shelf {
    Catalog,
    Versions,
    Blocks,
    Operations,
    Attachments,
}

impl Shelf {
    pub const ALL: [Self; 5] = [Self::Catalog, Self::Versions, Self::Blocks, Self::Operations, Self::Attachments];

    fn table(self) -> &'static str {
        ["catalog", "versions", "blocks", "operations", "attachments"][self as usize]
    }

    fn definition(self) -> String {
        format!("CREATE TABLE {}(number INTEGER PRIMARY KEY, sealed BLOB)", self.table())
    }

    fn seal(self, number: u64, content: &[u8]) -> [u8; SEAL_BYTES] {
        let mut hasher = blake3::Hasher::new();
        hasher.update(content).update(self.table().as_bytes()).update(&number.to_le_bytes());
        *hasher.finalize().as_bytes().first_chunk().expect("a hash is longer than a seal")
    }

    /// The content of a sealed row, if it is intact and belongs here.
    pub fn unseal(self, number: u64, sealed: &[u8]) -> Option<&[u8]> {
        let (content, seal) = sealed.split_last_chunk()?;
        (self.seal(number, content) == *seal).then_some(content)
    }
}

pub(super) struct Shelves {
    /// `None` for a store in memory.
    path: Option<PathBuf>,
    db: Connection,
    /// Whether SQLite has tripped over the file's structure.
    broken: Cell<bool>,
    /// Whether the structure has been checked.
    checked: Cell<bool>,
    salvaged: OnceCell<Salvaged>,
}

fn unavailable(error: impl ToString) -> Error {
    StoreError::Unavailable(error.to_string()).into()
}

/// A file's trouble is the store's, as far as a caller is concerned.
fn of_store(error: Error) -> Error {
    if let Error::Io { .. } = error { unavailable(error) } else { error }
}

fn empty_database() -> rusqlite::Result<Connection> {
    let db = Connection::open_in_memory()?;
    let pragmas =
        format!("PRAGMA page_size={PAGE_SIZE}; PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={FORMAT};");
    db.execute_batch(&(pragmas + &Shelf::ALL.map(Shelf::definition).join(";"))).map(|()| db)
}

impl Shelves {
    /// A file that is not there yet reads as empty, and is made by the first write.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let existing = path.filter(|path| !matches!(path.try_exists(), Ok(false)));
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = existing
            .map_or_else(empty_database, |path| Connection::open_with_flags(path, flags))
            .map_err(unavailable)?;
        db.busy_timeout(PATIENCE).map_err(unavailable)?;
        let this = Self {
            path: path.map(Path::to_owned),
            db,
            broken: Cell::new(false),
            checked: Cell::new(false),
            salvaged: OnceCell::new(),
        };
        match this.survive(this.db.pragma_query_value(None, "user_version", |row| row.get(0)))? {
            Some(1..=FORMAT) => {}
            Some(format) if format > FORMAT => return Err(StoreError::TooNew(format).into()),
            _ => this.broken.set(true),
        }
        // Deleted rows are wiped, or salvage could bring an old one back.
        this.survive(
            this.db.execute_batch("PRAGMA synchronous=EXTRA; PRAGMA secure_delete=ON; PRAGMA cell_size_check=ON"),
        )?;
        Ok(this)
    }

    /// Turns damage into `None` and remembers it. Other trouble, such as a full disk, is an error.
    fn survive<T>(&self, result: rusqlite::Result<T>) -> Result<Option<T>> {
        let Err(error) = result else { return Ok(result.ok()) };
        let is_writable = |path: &PathBuf| File::options().write(true).open(path).is_ok();
        match error.sqlite_error_code() {
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown | ErrorCode::TooBig) => {}
            // One byte of the header can say "read only" too.
            Some(ErrorCode::ReadOnly)
                if error.sqlite_extended_error_code() == Some(ffi::SQLITE_READONLY)
                    && self.path.as_ref().is_some_and(is_writable) => {}
            // SQLite syncs the folder after it commits.
            Some(_) if error.sqlite_extended_error_code() == Some(ffi::SQLITE_IOERR_DIR_FSYNC) => {
                return Err(unavailable("the change is made, but the disk did not confirm it, so it may not last"));
            }
            Some(_) => return Err(unavailable(error)),
        }
        self.broken.set(true);
        Ok(None)
    }

    pub fn is_broken(&self) -> bool {
        self.broken.get()
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.survive(self.db.execute_batch(sql))?.ok_or_else(|| StoreError::Damaged("its structure".to_owned()).into())
    }

    /// Starts a transaction that also raises the file to this release's format.
    ///
    /// An earlier release would drop what it does not know of, so it must be locked out by the same commit.
    pub fn begin_write(&self) -> Result<()> {
        self.execute(&format!("BEGIN IMMEDIATE; PRAGMA user_version={FORMAT}"))
    }

    /// Runs `read` on one unchanging view of the file.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() || self.db.execute_batch("BEGIN").is_err() {
            return read();
        }
        // Unmapped, each small page costs a system call. Left mapped, Windows could not shrink the file.
        let map_up_to = |bytes: i32| drop(self.db.pragma_update(None, "mmap_size", bytes));
        map_up_to(i32::MAX);
        let result = read();
        self.roll_back();
        map_up_to(0);
        result
    }

    pub fn roll_back(&self) {
        // SQLite may have done so already, and otherwise will when the file is next opened.
        drop(self.db.execute_batch("ROLLBACK"));
    }

    /// Whether this is a new store, with not even a catalog.
    pub fn is_new(&self) -> bool {
        self.db.path().is_none_or(str::is_empty) && self.db.total_changes() == 0
    }

    /// A row that should be there; `None` if it is lost.
    pub fn get(&self, shelf: Shelf, number: u64) -> Result<Option<Vec<u8>>> {
        // A `SELECT` would copy a keyframe twice.
        let read = || {
            let blob = self.db.blob_open(rusqlite::MAIN_DB, shelf.table(), "sealed", number as i64, true)?;
            let mut sealed = vec![0; blob.len()];
            blob.read_at_exact(&mut sealed, 0).map(|()| sealed)
        };
        let sealed = match read() {
            // There is no such row, which says nothing against the structure.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => None,
            sealed => self.survive(sealed)?,
        };
        if let Some(mut content) = sealed.filter(|sealed| shelf.unseal(number, sealed).is_some()) {
            content.truncate(content.len() - SEAL_BYTES);
            return Ok(Some(content));
        }
        let found = self.salvaged()?.get(&(shelf, number)).cloned();
        self.broken.set(self.is_broken() || found.is_some());
        Ok(found)
    }

    /// Every intact row in the file.
    pub fn salvaged(&self) -> Result<&Salvaged> {
        if self.salvaged.get().is_none() {
            let file = self
                .path
                .as_ref()
                .map(|path| durable::absent_as_none(fs::read(path)))
                .transpose()
                .map_err(unavailable)?;
            self.salvaged.get_or_init(|| salvage::rows(&file.flatten().unwrap_or_default()));
        }
        Ok(self.salvaged.get().expect("it was just set"))
    }

    pub fn put(&self, shelf: Shelf, number: u64, content: &[u8]) -> Result<()> {
        self.survive(insert(&self.db, shelf, number, content)).map(drop)
    }

    /// Deletes the rows that `keep` does not want.
    pub fn retain(&self, shelf: Shelf, keep: impl Fn(u64) -> bool) -> Result<()> {
        let sweep = || {
            let mut select = self.db.prepare(&format!("SELECT number FROM {}", shelf.table()))?;
            let numbers = select.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()?;
            let mut delete = self.db.prepare(&format!("DELETE FROM {} WHERE number = ?", shelf.table()))?;
            numbers
                .into_iter()
                .filter(|&number| !keep(number as u64))
                .try_for_each(|number| delete.execute([number]).map(drop))
        };
        self.survive(sweep()).map(drop)
    }

    /// SQLite trusts a page's header when it writes, so one bad byte there could make it overwrite good rows.
    pub fn check_structure(&self) -> Result<()> {
        self.checked.set(true);
        let check = || {
            let verdict: String = self.db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            let mut is_sound = verdict == "ok";
            // A definition with a bad letter can still parse, and then new rows go under other numbers.
            let mut defined = self.db.prepare("SELECT 1 FROM sqlite_schema WHERE sql = ?")?;
            for shelf in Shelf::ALL {
                is_sound &= defined.exists([shelf.definition()])?;
            }
            Ok(is_sound)
        };
        let is_sound = self.reading(|| self.survive(check()))? == Some(true);
        self.broken.set(self.is_broken() || !is_sound);
        Ok(())
    }

    pub fn size(&self) -> Result<u64> {
        let pages = self.survive(self.db.pragma_query_value(None, "page_count", |row| row.get::<_, u32>(0)))?;
        Ok(u64::from(pages.unwrap_or(0)) * PAGE_SIZE as u64)
    }

    /// Waits until this process is the only writer, which it stays while the result lives.
    pub fn lock(&mut self, first_catalog: &[u8]) -> Result<Option<File>> {
        let Some(path) = self.path.clone() else { return Ok(None) };
        let lock_path = path.with_added_extension("lock");
        let lock = || {
            durable::create_folders(durable::folder_of(&path))?;
            let file = File::open(&lock_path).or_else(|_| File::create(&lock_path))?;
            durable::wait_for_lock(PATIENCE, || file.try_lock())?
                .then_some(file)
                .ok_or(std::io::ErrorKind::TimedOut.into())
        };
        let lock = lock().when("lock", &lock_path).map_err(of_store)?;
        if !path.exists() {
            write_file(&path, &(0..2).map(|copy| ((Shelf::Catalog, copy), first_catalog.to_vec())).collect())?;
        }
        // Another writer may have put a new file in its place.
        let is_known_sound = self.checked.get() && !self.is_broken();
        *self = Self::open(Some(&path))?;
        if is_known_sound {
            self.checked.set(true)
        } else {
            self.check_structure()?
        }
        Ok(Some(lock))
    }

    /// Replaces the file with one that holds its intact rows. The old one is kept beside it. Needs the lock.
    pub fn rebuild(&mut self) -> Result<()> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        // Closes the file, which Windows needs before it is replaced.
        *self = Self::open(None)?;
        let replace = || {
            let damaged = fs::read(&path).when("read", &path)?;
            let aside = path.with_added_extension(format!("damaged-{:.8}", blake3::hash(&damaged).to_hex().as_str()));
            durable::write(&aside, &damaged)?;
            write_file(&path, &salvage::rows(&damaged))
        };
        let replaced = replace().map_err(of_store);
        *self = Self::open(Some(&path))?;
        replaced
    }

    /// A copy in memory, to try a change on.
    pub fn scratch_copy(&self) -> Result<Self> {
        let mut copy = Self::open(None)?;
        if self.path.is_none() {
            let backup = rusqlite::backup::Backup::new(&self.db, &mut copy.db).map_err(unavailable)?;
            backup.step(-1).map_err(unavailable)?;
        }
        for (&(shelf, number), content) in self.salvaged()? {
            copy.put(shelf, number, content)?;
        }
        Ok(copy)
    }
}

fn insert(db: &Connection, shelf: Shelf, number: u64, content: &[u8]) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached(&format!("INSERT OR REPLACE INTO {} VALUES (?, ?)", shelf.table()))?;
    insert.execute((number as i64, [content, &shelf.seal(number, content)].concat())).map(drop)
}

/// A store's file appears whole or not at all, so an empty one is known to be damaged.
fn write_file(path: &Path, rows: &Salvaged) -> Result<()> {
    let mut db = empty_database().map_err(unavailable)?;
    rows.iter().try_for_each(|(&(shelf, number), content)| insert(&db, shelf, number, content)).map_err(unavailable)?;
    let image = db.serialize(rusqlite::MAIN_DB).map_err(unavailable)?;
    durable::replace(path, |file| file.write_all(&image)).map_err(of_store)
}
