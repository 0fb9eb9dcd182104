//! `terrain.db`: pieces by their hashes, each checked as it is read.
//!
//! A tree is written before the Version that names it, so a crash leaves at worst pieces that nothing needs. Whoever
//! uses the file holds a shared lock, which keeps a sweep from taking those before their Version is stored.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::{Connection, ErrorCode, OptionalExtension};

use super::damaged;
use crate::error::{Error, IoContext, Result, StoreError};
use crate::model::terrain::TerrainHash;
use crate::storage::durable;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS pieces (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS seen (key INTEGER PRIMARY KEY, bytes BLOB NOT NULL);";
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);
/// So much is gathered in memory before it is written.
const BATCH_BYTES: usize = 16 << 20;

/// A handle on the file, which is opened when it is first needed. Clones share it, and so may threads.
#[derive(Clone)]
pub(crate) struct Terrain {
    /// `None` for a temporary file.
    path: Option<PathBuf>,
    state: Arc<Mutex<Option<OpenFile>>>,
}

pub(super) struct OpenFile {
    pub connection: Connection,
    /// `None` for a temporary file, and where this user may only read.
    pub lock: Option<File>,
    unwritten_pieces: HashMap<TerrainHash, Vec<u8>>,
    unwritten_seen: Vec<(i64, Vec<u8>)>,
    unwritten_bytes: usize,
}

impl Terrain {
    /// The one that goes with a store's file.
    pub fn beside(store: &Path) -> Self {
        Self { path: Some(store.with_file_name("terrain.db")), state: Arc::default() }
    }

    /// One that lasts until its last clone is dropped.
    pub fn temporary() -> Self {
        Self { path: None, state: Arc::default() }
    }

    /// Until its last clone is dropped, no piece is swept away.
    pub fn hold(&self) -> Result<()> {
        if self.is_unused() { Ok(()) } else { self.with_file(|_| Ok(())) }
    }

    /// Whether no map has ever been stored, so that there is no reason to create the file.
    pub(super) fn is_unused(&self) -> bool {
        self.path.as_ref().is_some_and(|path| !path.exists())
    }

    pub(super) fn with_file<T>(&self, work: impl FnOnce(&mut OpenFile) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *state {
            Some(file) => work(file),
            unopened => work(unopened.insert(OpenFile::open(self.path.as_deref())?)),
        }
    }

    /// `None` if it is missing or damaged.
    pub(super) fn find(&self, hash: TerrainHash) -> Result<Option<Vec<u8>>> {
        let bytes = self.with_file(|file| match file.unwritten_pieces.get(&hash) {
            Some(bytes) => Ok(Some(bytes.clone())),
            None => Ok(unless_damaged(stored_piece(&file.connection, hash))?.flatten()),
        })?;
        Ok(bytes.filter(|bytes| TerrainHash::of(bytes) == hash))
    }

    pub(super) fn get(&self, hash: TerrainHash) -> Result<Vec<u8>> {
        self.find(hash)?.ok_or_else(damaged)
    }

    /// It lasts only after a [`Self::flush`].
    pub fn put(&self, piece: Vec<u8>) -> Result<TerrainHash> {
        let hash = TerrainHash::of(&piece);
        let is_full = self.with_file(|file| {
            file.unwritten_bytes += piece.len();
            file.unwritten_pieces.insert(hash, piece);
            Ok(file.unwritten_bytes > BATCH_BYTES)
        })?;
        if is_full {
            self.flush()?;
        }
        Ok(hash)
    }

    pub(super) fn put_seen(&self, key: i64, row: Vec<u8>) -> Result<()> {
        self.with_file(|file| {
            file.unwritten_bytes += row.len();
            file.unwritten_seen.push((key, row));
            Ok(())
        })
    }

    /// Writes what has been put, durably. A file whose structure proves damaged is made anew from what is left of it.
    pub fn flush(&self) -> Result<()> {
        self.with_file(|file| {
            if unless_damaged(file.write())?.is_none() {
                file.rebuild(self.path.as_deref().ok_or_else(damaged)?)?;
                file.write().map_err(unavailable)?;
            }
            file.unwritten_pieces.clear();
            file.unwritten_seen.clear();
            file.unwritten_bytes = 0;
            Ok(())
        })
    }

    pub(super) fn rebuild(&self) -> Result<()> {
        self.with_file(|file| file.rebuild(self.path.as_deref().ok_or_else(damaged)?))
    }
}

impl fmt::Debug for Terrain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terrain").field("path", &self.path).finish_non_exhaustive()
    }
}

impl OpenFile {
    fn open(path: Option<&Path>) -> Result<Self> {
        let mut lock = None;
        if let Some(path) = path {
            let lock_path = path.with_extension("lock");
            lock = durable::open_lock_file(&lock_path).or_else(|_| File::open(&lock_path)).ok();
            if let Some(lock) = &lock {
                lock.lock_shared().when("lock", &lock_path)?;
            }
            // SQLite would give a new file to this user, and not to the owner of the history.
            if !path.exists() {
                durable::open_lock_file(path).when("create", path)?;
            }
        }
        Ok(Self {
            connection: connect(path.unwrap_or("".as_ref()))?,
            lock,
            unwritten_pieces: HashMap::default(),
            unwritten_seen: Vec::new(),
            unwritten_bytes: 0,
        })
    }

    /// With no news it does not write, so that the history need not be writable.
    fn write(&mut self) -> rusqlite::Result<()> {
        let mut new = Vec::new();
        for (&hash, bytes) in &self.unwritten_pieces {
            // One that is there may be damaged, and is then mended.
            if stored_piece(&self.connection, hash)?.as_ref() != Some(bytes) {
                new.push((hash, bytes));
            }
        }
        if new.is_empty() && self.unwritten_seen.is_empty() {
            return Ok(());
        }
        let transaction = self.connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        // Like sizes fill the pages better.
        new.sort_by_key(|(hash, bytes)| (bytes.len(), hash.0));
        for (hash, bytes) in new {
            transaction.prepare_cached("REPLACE INTO pieces VALUES (?, ?)")?.execute((hash.0, bytes))?;
        }
        self.unwritten_seen.sort();
        for (key, bytes) in &self.unwritten_seen {
            let upsert = "INSERT INTO seen VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2";
            transaction.prepare_cached(upsert)?.execute((key, bytes))?;
        }
        transaction.commit()
    }

    /// Copies each sound piece that can still be reached into a new file. The old one stays beside it.
    fn rebuild(&mut self, path: &Path) -> Result<()> {
        let draft = path.with_extension("db.new");
        durable::create(&draft, fs::metadata(path).ok(), |_| Ok(())).when("create", &draft)?;
        let mut rebuilt = connect(&draft)?;
        let transaction = rebuilt.transaction().map_err(unavailable)?;
        for row in readable_rows(&self.connection, fs::metadata(path).when("read", path)?.len()) {
            let select = "SELECT bytes FROM pieces WHERE rowid = ?";
            if let Ok(bytes) = self.connection.query_row(select, [row], |row| row.get::<_, Vec<u8>>(0)) {
                let copied =
                    transaction.execute("REPLACE INTO pieces VALUES (?, ?)", (TerrainHash::of(&bytes).0, bytes));
                copied.map_err(unavailable)?;
            }
        }
        transaction.commit().map_err(unavailable)?;
        self.connection = connect("".as_ref())?;
        drop(rebuilt);
        durable::copy(path, &path.with_extension("db.damaged"))?;
        durable::rename(&draft, path)
            .and_then(|()| durable::sync_folder(durable::folder_of(path)))
            .when("write", path)?;
        self.connection = connect(path)?;
        Ok(())
    }
}

/// The rows that are worth trying. A scan would end at the first damaged page, so each is asked for by its number.
fn readable_rows(connection: &Connection, file_size: u64) -> std::ops::RangeInclusive<i64> {
    const SMALLEST_ROW_BYTES: u64 = 32;
    let most = (file_size / SMALLEST_ROW_BYTES) as i64;
    let last = connection.query_row("SELECT max(rowid) FROM pieces", [], |row| row.get::<_, i64>(0));
    // A sweep leaves gaps, so the numbers may run past the count. A damaged one may run past all bounds.
    1..=last.map_or(most, |last| last.min(most * 16))
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path).map_err(unavailable)?;
    connection.busy_timeout(LOCK_TIMEOUT).map_err(unavailable)?;
    let set_up = connection.execute_batch("PRAGMA synchronous=EXTRA; PRAGMA cell_size_check=ON").and_then(|()| {
        if connection.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? > 0 {
            return Ok(());
        }
        connection.execute_batch(&format!("PRAGMA auto_vacuum=FULL; BEGIN IMMEDIATE; {SCHEMA} COMMIT"))
    });
    unless_damaged(set_up)?;
    Ok(connection)
}

fn stored_piece(connection: &Connection, hash: TerrainHash) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut select = connection.prepare_cached("SELECT bytes FROM pieces WHERE hash = ?")?;
    select.query_row([hash.0], |row| row.get(0)).optional()
}

/// Turns damage to the file into `None`. The statements are fixed, so a missing table or a wrong type is damage too.
pub(super) fn unless_damaged<T>(result: rusqlite::Result<T>) -> Result<Option<T>> {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, TooBig, Unknown};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) => match error.sqlite_error_code() {
            None | Some(ConstraintViolation | DatabaseCorrupt | NotADatabase | TooBig | Unknown) => Ok(None),
            Some(_) => Err(unavailable(error)),
        },
    }
}

pub(super) fn unavailable(error: rusqlite::Error) -> Error {
    StoreError::Unavailable(error.to_string()).into()
}
