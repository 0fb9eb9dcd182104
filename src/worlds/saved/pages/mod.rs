//! Reads chosen tables of the game's SQLite file with no lock, and without SQLite.
//!
//! Any lock that SQLite takes to read can fail the write of a game that does not wait, and on a WAL database SQLite
//! also creates files. So this follows the [file format](https://www.sqlite.org/fileformat2.html) itself:
//!
//! 1. A `view` gives the pages as of the last commit: those of the `file`, or where they differ, those of its
//!    `rollback` journal or its `wal`.
//! 2. The `schema` says where each table starts. Its `tree` of pages is copied into an `image`.
//! 3. The game may have written meanwhile. So the pages are `held`, and read again until no write can have mixed two
//!    states. The image is then made anew from them.
//! 4. SQLite opens the image, and only SQLite ever interprets a row.

mod file;
mod held;
mod image;
mod rollback;
mod schema;
mod tree;
mod view;
mod wal;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) use file::close_database;
pub(super) use held::HeldPages;
pub(super) use image::{Image, PrivateDatabase};
pub(super) use schema::{Entry, Schema};
pub(super) use tree::TreeKind;

use super::database::{PATIENCE, is_damage, world_error};
use crate::error::{Error, WorldError};
use view::View;

/// How long a file may keep changing under every attempt to read it.
const PATIENCE_WITH_WRITES: Duration = Duration::from_secs(10);
/// These come with no pause, and before that time starts to count, since the first may wait for a slow disk.
const QUICK_ATTEMPTS: u32 = 10;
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
    fn cut_short() -> Self {
        Self::Damaged("the file is cut short".to_owned())
    }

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

/// Runs `read` until it has seen nothing but pages of one committed state of the database.
///
/// Its earlier runs find out which pages it needs. Their results are dropped, failures too, since what looks like
/// damage may be a write under way.
pub(super) fn read_one_state<T>(
    path: &Path,
    mut read: impl FnMut(&mut HeldPages) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    let mut pages = HeldPages::new(open_when_unlocked(path)?);
    let mut attempts = 0;
    let mut waiting_since = None;
    loop {
        let result = read(&mut pages);
        if pages.is_one_state() || matches!(result, Err(ReadError::Io(_))) {
            return result;
        }
        drop(result);
        while !pages.is_one_state() {
            if attempts >= QUICK_ATTEMPTS {
                if waiting_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE_WITH_WRITES {
                    return Err(ReadError::Other(WorldError::DatabaseNeverStill(path.to_owned()).into()));
                }
                std::thread::sleep(PAUSE);
            }
            pages.refresh(open_when_unlocked(path)?)?;
            attempts += 1;
        }
    }
}

fn open_when_unlocked(path: &Path) -> Result<View, ReadError> {
    let started = Instant::now();
    loop {
        let is_in_time = started.elapsed() < PATIENCE;
        match View::open(path) {
            Ok(Some(view)) => return Ok(view),
            Ok(None) if is_in_time => {}
            Ok(None) => return Err(ReadError::Other(WorldError::DatabaseLocked(path.to_owned()).into())),
            // On Windows a journal cannot be opened while the game removes it.
            Err(error) if cfg!(windows) && is_in_time && error.kind() != io::ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
        std::thread::sleep(PAUSE);
    }
}

/// The big-endian number at `offset`, which the caller knows to be in range.
fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(*bytes[offset..].first_chunk().expect("the offset is in range"))
}

fn is_page_size(size: usize) -> bool {
    size.is_power_of_two() && (512..=65_536).contains(&size)
}
