//! `activity.db`: who did what. It is apart from the history, which never depends on it.
//!
//! Notes are kept in compressed `chunks`, each of one player, with an index of the places and objects that each is
//! about. `segments` reads the agent's files, `intake` stores them, `search` finds notes, and `erase` drops them.

mod chunks;
mod erase;
mod intake;
mod search;
mod segments;

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

pub(crate) use search::{Search, Spot};

use crate::error::{Error, IoContext, Result, StoreError};
use crate::model::VersionId;
use crate::storage::durable;
use crate::storage::location::Location;

const FORMAT: i64 = 2;
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
const SCHEMA: &str = "
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS players (
        id INTEGER PRIMARY KEY, world TEXT NOT NULL, key TEXT NOT NULL, name TEXT, UNIQUE (world, key));
    CREATE TABLE IF NOT EXISTS chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, player INTEGER NOT NULL, map TEXT NOT NULL, count INTEGER NOT NULL,
        earliest INTEGER NOT NULL, latest INTEGER NOT NULL, last_number INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS chunks_by_player ON chunks (player);
    CREATE TABLE IF NOT EXISTS notes (chunk INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS spots (key INTEGER PRIMARY KEY, chunks BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS gaps (world TEXT NOT NULL, start INTEGER, end INTEGER, cause TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS cursors (world TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS readings (version INTEGER PRIMARY KEY, ended INTEGER NOT NULL);
    PRAGMA user_version = 2;
    COMMIT;";

/// One world's part of the file.
pub(crate) struct Activity {
    connection: Connection,
    world: String,
    /// Where the world's agent leaves its notes.
    folder: Location,
    /// The agent's files in it, as they were when this was opened.
    segments: Vec<(String, u64)>,
    /// Notes from before this are not found, even if they are yet to be dropped.
    expiry: Timestamp,
}

/// What can go wrong inside this module. Outside, each is an [`Error`].
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error("some of its notes are damaged")]
    Damaged,
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Other(error) => error,
            fault => StoreError::Activity(fault.to_string()).into(),
        }
    }
}

impl Activity {
    /// `None` if no agent has ever listened in this world, so that there is no reason to create the file.
    pub fn open(file: &Path, world: &str, folder: Location) -> Result<Option<Self>> {
        let segments = segments::list(&folder)?;
        let has_segments = !segments.is_empty();
        if !has_segments && !file.exists() {
            return Ok(None);
        }
        durable::create_folders(durable::folder_of(file)).when("create", file)?;
        let activity =
            Self { connection: connect(file)?, world: world.to_owned(), folder, segments, expiry: Timestamp::MIN };
        Ok((has_segments || activity.cursor()?.is_some()).then_some(activity))
    }

    fn write<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let done = work()?;
        transaction.commit()?;
        Ok(done)
    }

    /// Records when the reading for a Version ended. What was done later is surely not in it.
    pub fn note_reading(&self, version: VersionId, ended: Timestamp) -> Result<()> {
        let values = (version.0 as i64, ended.as_millisecond());
        self.connection.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", values).map_err(Fault::from)?;
        Ok(())
    }

    pub fn end_of_reading(&self, version: VersionId) -> Result<Option<Timestamp>> {
        let query = "SELECT ended FROM readings WHERE version = ?";
        let ended = self.connection.query_one(query, [version.0 as i64], |row| row.get(0)).optional();
        Ok(ended.map_err(Fault::from)?.map(time_of))
    }
}

fn connect(file: &Path) -> Result<Connection, Fault> {
    let connection = Connection::open(file)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    // A player who is forgotten must not linger in free pages.
    connection.pragma_update(None, "secure_delete", true)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => connection.execute_batch(SCHEMA)?,
        FORMAT => {}
        later => return Err(Error::from(StoreError::TooNew(later)).into()),
    }
    Ok(connection)
}

fn time_of(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::UNIX_EPOCH)
}
