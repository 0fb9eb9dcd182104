//! `map.sqlite`, in both of its layouts.
//!
//! A reader that holds up the server's save for 3 s aborts the server. So no read lock here outlasts [`LOCK_TIME`] by
//! more than one row, and nothing is decoded under one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params_from_iter};

use super::failure;
use crate::advice::Hint;
use crate::error::{Error, IoContext, Result};
use crate::model::terrain::{BlockPos, MapLayout};
use crate::storage::durable::absent_as_none;
use crate::storage::terrain::BlockSource;
use crate::worlds::saved::{database_error, is_database_damage};

const LOCK_TIME: Duration = Duration::from_millis(1);
/// A server holds its own lock for as long as a save takes, which after much generation is many seconds.
const BUSY_RETRIES: i32 = 30_000;
const BUSY_PAUSE: Duration = Duration::from_millis(2);

pub(crate) struct MapFile {
    pub connection: Connection,
    pub layout: MapLayout,
    path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// SQLite may roll back what a crash has left half written. Nothing else is ever written.
    Read,
    /// Not even that.
    Backup,
    Write,
}

pub(super) enum Opened {
    Map(MapFile),
    Missing,
    /// A database with no blocks in either layout.
    NoMap,
}

impl Opened {
    /// `None` if there is no file.
    pub fn require_map(self, path: &Path) -> Result<Option<MapFile>> {
        match self {
            Self::Map(file) => Ok(Some(file)),
            Self::Missing => Ok(None),
            Self::NoMap => Err(failure(format!("{} has no table of blocks", path.display()), Hint::Recover)),
        }
    }
}

/// Damage is the adapter's failure, which a recovery can get past. Anything else is the machine's.
pub(super) fn error_in(path: &Path, error: &rusqlite::Error) -> Error {
    if is_database_damage(error) {
        return failure(format!("{} is damaged: {error}", path.display()), Hint::Recover);
    }
    database_error(path, error)
}

pub(super) fn connect(path: &Path, access: Access) -> rusqlite::Result<Connection> {
    let mode =
        if access == Access::Backup { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
    let mut connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // SQLite's own waits grow to a tenth of a second, and could miss every gap between a busy server's saves.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(BUSY_PAUSE);
        tries < BUSY_RETRIES
    }))?;
    connection.pragma_update(None, "query_only", access != Access::Write)?;
    Ok(connection)
}

impl MapLayout {
    fn key_columns(self) -> &'static str {
        match self {
            Self::Pos => "pos",
            Self::Xyz => "x, y, z",
        }
    }

    fn key_parameters(self) -> &'static str {
        match self {
            Self::Pos => "?",
            Self::Xyz => "?, ?, ?",
        }
    }

    fn key(self, pos: BlockPos) -> Vec<i64> {
        let [x, y, z] = pos.coordinates().map(i64::from);
        match self {
            Self::Pos => vec![(z << 24) + (y << 12) + x],
            Self::Xyz => vec![x, y, z],
        }
    }

    /// From the key in a row's columns from `first` on. `None` if the engine would never ask for it.
    fn position(self, row: &Row<'_>, first: usize) -> Option<BlockPos> {
        let number = |column: usize| row.get::<_, i64>(first + column).ok();
        BlockPos::new(match self {
            Self::Pos => {
                let unsigned = number(0)?.checked_add(0x8_0080_0800)?;
                [unsigned & 0xfff, unsigned >> 12 & 0xfff, unsigned >> 24].map(|coordinate| coordinate - 0x800)
            }
            Self::Xyz => [number(0)?, number(1)?, number(2)?],
        })
    }

    /// As the engine makes it.
    pub(super) fn table(self) -> &'static str {
        match self {
            Self::Pos => "CREATE TABLE blocks (pos INT PRIMARY KEY, data BLOB)",
            Self::Xyz => {
                "CREATE TABLE blocks (x INTEGER, y INTEGER, z INTEGER, data BLOB NOT NULL, PRIMARY KEY (x, z, y))"
            }
        }
    }
}

/// Anything but bytes is a block that cannot be decoded.
fn blob(value: ValueRef<'_>) -> &[u8] {
    value.as_bytes().unwrap_or_default()
}

impl MapFile {
    pub(super) fn open(path: &Path, access: Access) -> Result<Opened> {
        if absent_as_none(path.metadata()).when("read", path)?.is_none_or(|file| file.len() == 0) {
            return Ok(Opened::Missing);
        }
        let opened = connect(path, access).and_then(|connection| {
            let has = |column| connection.column_exists(None, "blocks", column);
            // `column_exists` alone would take a damaged file for one with no such column.
            connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
            Ok(match [has("z")?, has("pos")?, has("data")?] {
                [true, _, true] => Opened::Map(Self::around(connection, MapLayout::Xyz, path)),
                [_, true, true] => Opened::Map(Self::around(connection, MapLayout::Pos, path)),
                _ => Opened::NoMap,
            })
        });
        opened.map_err(|error| error_in(path, &error))
    }

    pub(super) fn around(connection: Connection, layout: MapLayout, path: &Path) -> Self {
        Self { connection, layout, path: path.to_owned() }
    }

    pub(super) fn error(&self, error: &rusqlite::Error) -> Error {
        error_in(&self.path, error)
    }

    pub(super) fn get(&self, pos: BlockPos) -> rusqlite::Result<Option<Vec<u8>>> {
        let (columns, parameters) = (self.layout.key_columns(), self.layout.key_parameters());
        let mut select =
            self.connection.prepare_cached(&format!("SELECT data FROM blocks WHERE ({columns}) = ({parameters})"))?;
        select.query_row(params_from_iter(self.layout.key(pos)), |row| Ok(blob(row.get_ref(0)?).to_vec())).optional()
    }

    pub(super) fn put(&self, pos: BlockPos, blob: &[u8]) -> rusqlite::Result<()> {
        let (columns, parameters) = (self.layout.key_columns(), self.layout.key_parameters());
        let mut replace = self
            .connection
            .prepare_cached(&format!("REPLACE INTO blocks (data, {columns}) VALUES (?, {parameters})"))?;
        replace.raw_bind_parameter(1, blob)?;
        for (number, column) in self.layout.key(pos).into_iter().zip(2..) {
            replace.raw_bind_parameter(column, number)?;
        }
        replace.raw_execute().map(drop)
    }

    /// Reads from row `first` on for a moment. Gives the row to go on from, or `None` at the end of the table.
    fn scan_some(&self, first: i64, visit: &mut dyn FnMut(BlockPos, &[u8])) -> rusqlite::Result<Option<i64>> {
        let query =
            format!("SELECT rowid, data, {} FROM blocks WHERE rowid >= ? ORDER BY rowid", self.layout.key_columns());
        let mut select = self.connection.prepare_cached(&query)?;
        let mut rows = select.query([first])?;
        let mut locked = None;
        while let Some(row) = rows.next()? {
            if let Some(pos) = self.layout.position(row, 2) {
                visit(pos, blob(row.get_ref(1)?));
            }
            if locked.get_or_insert_with(Instant::now).elapsed() > LOCK_TIME {
                return Ok(row.get::<_, i64>(0)?.checked_add(1));
            }
        }
        Ok(None)
    }

    /// Adds the next few of `blocks` to `blobs`, under one lock.
    fn fetch_some(&mut self, blocks: &[BlockPos], blobs: &mut Vec<Option<Vec<u8>>>) -> rusqlite::Result<()> {
        self.connection.execute_batch("SAVEPOINT fetch")?;
        let started = Instant::now();
        let first = blobs.len();
        let mut fetched = Ok(());
        while fetched.is_ok() && blobs.len() < blocks.len() && (blobs.len() == first || started.elapsed() < LOCK_TIME) {
            fetched = self.get(blocks[blobs.len()]).map(|blob| blobs.push(blob));
        }
        fetched.and(self.connection.execute_batch("RELEASE fetch"))
    }
}

impl BlockSource for MapFile {
    /// The engine gives each block that it saves a new highest row, so reading to the end misses none of them.
    fn scan(&mut self, visit: &mut dyn FnMut(BlockPos, &[u8])) -> Result<()> {
        let mut next = Some(i64::MIN);
        while let Some(first) = next {
            next = self.scan_some(first, visit).map_err(|error| self.error(&error))?;
            // Only rows out of order could lead back.
            if next.is_some_and(|next| next <= first) {
                return Err(failure(
                    format!("{} is damaged: its rows are out of order", self.path.display()),
                    Hint::Recover,
                ));
            }
        }
        Ok(())
    }

    fn fetch(&mut self, blocks: &[BlockPos]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut blobs = Vec::new();
        while blobs.len() < blocks.len() {
            self.fetch_some(blocks, &mut blobs).map_err(|error| self.error(&error))?;
        }
        Ok(blobs)
    }
}
