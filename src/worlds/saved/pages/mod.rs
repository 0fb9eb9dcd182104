//! Reads chosen tables of the game's SQLite file with no lock, and without SQLite.
//!
//! Any lock that SQLite takes to read can fail the write of a game that does not wait, and on a WAL database SQLite
//! also creates files. So this follows the [file format](https://www.sqlite.org/fileformat2.html) itself:
//!
//! 1. A `view` gives the pages as of the last commit: those of the `file`, or where they differ, those of its
//!    `rollback` journal or its `wal`.
//! 2. The `schema` says where each table starts. Its `tree` of pages is copied into an `image`.
//! 3. If the game wrote meanwhile, in a way that could have mixed two states, that is done again.
//! 4. SQLite opens the image, and only SQLite ever interprets a row.

mod file;
mod image;
mod rollback;
mod schema;
mod tree;
mod view;
mod wal;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

pub(super) use image::{Image, PrivateDatabase};
pub(super) use schema::{Entry, Schema, SchemaReader};
pub(super) use tree::{PageSource, TreeKind};
pub(super) use view::View;

use super::database::{PATIENCE, is_damage, world_error};
use crate::error::{Error, WorldError};

/// How long a file may keep changing under every attempt to read it.
const PATIENCE_WITH_WRITES: Duration = Duration::from_secs(10);
/// One attempt on a slow disk can outlast that patience.
const LEAST_ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(1);

/// Why the file gave no pages.
#[derive(Debug)]
pub(super) enum ReadError {
    /// With the cause in words.
    Damaged(String),
    /// The tables are larger than the memory limit.
    TooLarge,
    Io(io::Error),
    Sqlite(rusqlite::Error),
    /// A failure that already says what it is about.
    Other(Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// SQLite only ever sees a private copy here, so the one disk that can fail it is the temporary folder's.
impl From<rusqlite::Error> for ReadError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{CannotOpen, DiskFull, SystemIoFailure};
        match error.sqlite_error_code() {
            _ if is_damage(&error) => Self::Damaged(error.to_string()),
            Some(CannotOpen | DiskFull | SystemIoFailure) => Self::in_temporary_folder(&error),
            _ => Self::Sqlite(error),
        }
    }
}

impl ReadError {
    fn in_temporary_folder(cause: &dyn std::error::Error) -> Self {
        Self::Other(WorldError::TemporaryFolder(std::env::temp_dir(), cause.to_string()).into())
    }

    /// The error for the user, of the database at `path`.
    pub fn about(self, path: &Path) -> Error {
        match self {
            Self::Damaged(cause) => WorldError::Database(path.to_owned(), cause).into(),
            Self::TooLarge => WorldError::DatabaseTooLarge(path.to_owned()).into(),
            Self::Io(error) => WorldError::Database(path.to_owned(), error.to_string()).into(),
            Self::Sqlite(error) => world_error(path, &error),
            Self::Other(error) => error,
        }
    }
}

/// Runs `read` until its result is certain to be of one committed state of the database.
pub(super) fn read_one_state<T: PartialEq>(
    path: &Path,
    mut read: impl FnMut(&mut View) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    let started = Instant::now();
    let mut last_unlocked = started;
    let mut attempts = 0;
    let mut previous = None;
    while attempts < LEAST_ATTEMPTS || started.elapsed() < PATIENCE_WITH_WRITES {
        let Some(mut view) = View::open(path)? else {
            if last_unlocked.elapsed() > PATIENCE {
                return Err(ReadError::Other(WorldError::DatabaseLocked(path.to_owned()).into()));
            }
            std::thread::sleep(PAUSE);
            continue;
        };
        let result = read(&mut view);
        attempts += 1;
        last_unlocked = Instant::now();

        // What looks like damage may be a write under way, so a failure has to be confirmed as a result does.
        let is_undisturbed = view.is_undisturbed()?;
        let is_repeated = match (&previous, &result) {
            (Some(Ok(earlier)), Ok(now)) => earlier == now,
            (Some(Err(_)), Err(_)) => true,
            _ => false,
        };
        if is_undisturbed && (is_repeated || view.notices_every_write()) {
            return result;
        }
        previous = Some(result);
        if !is_undisturbed {
            std::thread::sleep(PAUSE);
        }
    }
    Err(ReadError::Other(WorldError::DatabaseNeverStill(path.to_owned()).into()))
}

/// The big-endian number at `offset`, which the caller knows to be in range.
fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(*bytes[offset..].first_chunk().expect("the offset is in range"))
}

fn is_page_size(size: usize) -> bool {
    size.is_power_of_two() && (512..=65_536).contains(&size)
}
