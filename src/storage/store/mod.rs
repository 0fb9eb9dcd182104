//! History, in one SQLite file. `docs/store.md` describes the format.
//!
//! From the bottom up:
//!
//! - **Rows.** `file` keeps numbered rows in five `table`s, each row sealed with a hash, and `salvage` finds them when
//!   SQLite cannot. The `catalog` says which rows there should be.
//! - **Blocks.** A `block` holds what one snapshot changes in another. Its `rows` and `patch`es are split into
//!   `columns` of `integers`, which compress well.
//! - **Snapshots.** A `chain` of blocks leads from a keyframe to a snapshot. `replay` reads one, and `encode` adds to it.
//! - **Versions.** A `version` is a small row that names the last block of its chain. `save`, `load`, `names`,
//!   `history`, `prune` and `verify` are what can be done with them. `order` lists them by when they were read,
//!   `repeats` leaves out those with no news, `borrow` fills in skipped adapters, and `counts` says how each differs.
//!   `declines` notices a wipe, and `losses` follows it up. `find` searches them all, in one `walk`.
//!   `maps` says which Versions of a world's maps belong together.
//!   `imports` lists backups by their dates, and `times` says what a time means if the clock has gone back.
//! - **Operations.** `operations` logs what was written to the worlds, and `tracking` keeps who is who and
//!   what deploys left. Both put their bulk in `attachments`. `sightings` adds each reading to the log of lives,
//!   and `backup_lives` fits a backup into it.
//! - **Whole maps** are in a file of their own. `terrain` counts, follows, checks and prunes them with the Versions.
//!
//! Below the level of Versions, damage is `None` rather than an error: it is the caller that knows which Version is
//! affected, and whether it can do without it.

mod attachments;
mod backup_lives;
mod block;
mod borrow;
mod bytes;
mod catalog;
mod chain;
mod columns;
mod counts;
mod declines;
mod encode;
mod file;
mod find;
mod handles;
mod history;
mod imports;
mod integers;
mod load;
mod losses;
mod maps;
mod names;
mod operations;
mod order;
mod patch;
mod prune;
mod repeats;
mod replay;
mod retention;
mod rows;
mod runs;
mod salvage;
mod save;
mod sightings;
mod table;
mod terrain;
#[cfg(test)]
mod tests;
mod times;
mod tracking;
mod verify;
mod version;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

pub(crate) use backup_lives::BackupTime;
pub(crate) use borrow::Lenders;
pub use history::{Event, EventKind};
pub(crate) use imports::{ImportDate, NewImport};
pub(crate) use names::{Name, check_tag, parse_time};
pub(crate) use operations::{NewOperation, OperationMark, OperationResult, Trace, UndoRecord};
pub use operations::{Operation, OperationKind, OperationState};
pub(crate) use order::Moment;
pub(crate) use prune::Pruning;
pub(crate) use retention::Retention;
pub(crate) use save::{Details, NewVersion, Saved};
pub(crate) use tracking::{Baselines, TrackingUpdate};
pub use verify::Verification;
pub use version::{Counts, Origin, Version};

use crate::advice::Warning;
use crate::error::{Error, Result, StoreError};
use crate::model::{Secrets, VersionId};
use crate::storage::clock::{Clock, SystemClock};
use crate::storage::terrain::Terrain;
use catalog::Catalog;
use chain::Chain;
use encode::SlottedSnapshot;
use file::StoreFile;
use table::StoreTable;

const UNCONFIRMED: &str = "the disk did not confirm a write to the store, which may not survive a power cut";

/// Versions, their tags, and the log of operations. Several processes may use one file at once.
///
/// ```
/// # use mapledger::*;
/// # let snapshot = Snapshot::new(Header::new("arena"), [])?;
/// let mut store = Store::in_memory()?;
/// store.save("auto", &snapshot)?;
/// assert_eq!(store.load("auto")?, snapshot);
/// assert!(matches!(store.load("other"), Err(Error::Store(StoreError::NotFound { .. }))));
/// # Ok::<(), Error>(())
/// ```
pub struct Store {
    file: StoreFile,
    /// The whole maps that its Versions name.
    terrain: Terrain,
    /// The chain that was last read, since the next one usually shares most of it.
    cached_chain: RefCell<Chain>,
    /// The snapshot that the next one will probably be stored on top of.
    cached_base: RefCell<Option<SlottedSnapshot>>,
    clock: Arc<dyn Clock>,
    /// Who is recorded on what is stored from now on.
    actor: Option<String>,
    /// Whether a write was committed that the disk did not confirm, and nobody has been told.
    is_unconfirmed: Cell<bool>,
    /// The number of each block that was read, as often as it was.
    #[cfg(test)]
    blocks_read: RefCell<Vec<u64>>,
}

/// The newest Versions, newest first.
#[derive(Default)]
pub(crate) struct NewestVersions {
    pub versions: Vec<Version>,
    /// Their numbers, in groups that were stored together.
    pub entries: Vec<Vec<VersionId>>,
    pub damaged: Vec<VersionId>,
    /// Whether there are older ones than these.
    pub has_more: bool,
    /// Whether Versions may have been lost without a trace.
    pub catalog_lost: bool,
}

impl Store {
    /// Opens the store in a file, which the first write creates.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::in_file(StoreFile::open(Some(path.as_ref()))?, Terrain::beside(path.as_ref())))
    }

    /// An empty store that lasts until it is dropped.
    pub fn in_memory() -> Result<Self> {
        Ok(Self::in_file(StoreFile::open(None)?, Terrain::temporary()))
    }

    fn in_file(file: StoreFile, terrain: Terrain) -> Self {
        Self {
            file,
            terrain,
            cached_chain: RefCell::default(),
            cached_base: RefCell::default(),
            clock: Arc::new(SystemClock),
            actor: None,
            is_unconfirmed: Cell::new(false),
            #[cfg(test)]
            blocks_read: RefCell::default(),
        }
    }

    /// Every Version, in the order in which they were read.
    pub fn versions(&self) -> Result<Vec<Version>> {
        self.read(|catalog| catalog.versions().map(|id| self.version_in(catalog, id)).collect())
    }

    pub(crate) fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    pub(crate) fn with_actor(self, actor: Option<String>) -> Self {
        Self { actor, ..self }
    }

    pub(crate) fn secrets(&self) -> Result<Secrets> {
        self.read(|catalog| Ok(catalog.secrets.clone()))
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// At most `limit` entries of the Versions that `wanted` accepts, and the damaged ones among them.
    pub(crate) fn log(&self, limit: usize, wanted: impl Fn(&Version) -> bool) -> Result<NewestVersions> {
        self.read(|catalog| {
            let mut log = NewestVersions { catalog_lost: catalog.lost_at.is_some(), ..NewestVersions::default() };
            let mut index_of_entry = BTreeMap::new();
            for id in catalog.versions().rev() {
                let version = self.intact_version(catalog, id)?;
                let entry = match &version {
                    Some(version) if !wanted(version) => continue,
                    Some(version) => self.entry_of(catalog, version)?,
                    None => id,
                };
                if log.entries.len() == limit && !index_of_entry.contains_key(&entry) {
                    log.has_more = true;
                    break;
                }
                let Some(version) = version else {
                    log.damaged.push(id);
                    continue;
                };
                let index = *index_of_entry.entry(entry).or_insert_with(|| {
                    log.entries.push(Vec::new());
                    log.entries.len() - 1
                });
                log.entries[index].insert(0, id);
                log.versions.push(version);
            }
            Ok(log)
        })
    }

    /// A Version that the catalog lists. `None` if its row is damaged.
    fn intact_version(&self, catalog: &Catalog, id: VersionId) -> Result<Option<Version>> {
        let stored = self.json_row(StoreTable::Versions, id.0)?;
        Ok(stored.map(|stored| Version { id, tags: catalog.tags_of(id), ..stored }))
    }

    /// A Version that the catalog lists. A damaged row is an error.
    fn version_in(&self, catalog: &Catalog, id: VersionId) -> Result<Version> {
        self.intact_version(catalog, id)?.ok_or_else(|| damaged(id).into())
    }

    /// The newest Version that `wanted` accepts, passing over damaged ones.
    fn newest_intact(&self, catalog: &Catalog, wanted: impl Fn(&Version) -> bool) -> Result<Option<Version>> {
        for id in catalog.versions().rev() {
            if let Some(version) = self.intact_version(catalog, id)?
                && wanted(&version)
            {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// `None` if the row is damaged.
    fn json_row<T: DeserializeOwned>(&self, table: StoreTable, number: u64) -> Result<Option<T>> {
        Ok(self.file.get(table, number)?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Runs `read` on one unchanging view of the store.
    fn read<T>(&self, read: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
        self.file.reading(|| read(&Catalog::read(&self.file)?))
    }

    /// Runs `work` in one durable transaction. If the file proves damaged, it is rebuilt and `work` runs again.
    fn write<T>(&mut self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        let _lock = self.file.lock(&Catalog::first_rows())?;
        let result = self.commit_or_roll_back(&work);
        if result.is_err() && self.file.is_broken() {
            self.file.rebuild()?;
            return self.commit_or_roll_back(&work);
        }
        result
    }

    /// As [`Store::write`], for what a change to a world relies on. It also fails if the disk does not confirm it.
    fn write_confirmed<T>(&mut self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        let value = self.write(work)?;
        if self.is_unconfirmed.take() {
            return Err(StoreError::Unavailable(UNCONFIRMED.to_owned()).into());
        }
        Ok(value)
    }

    /// What went wrong after a write was committed, since this was last called.
    pub(crate) fn take_warning(&self) -> Option<Warning> {
        self.is_unconfirmed.take().then(|| Warning::FailedAfterCommit(UNCONFIRMED.to_owned()))
    }

    fn commit_or_roll_back<T>(&self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        let result = self.try_to_commit(work);
        if result.is_err() {
            self.file.roll_back();
            // They may hold blocks that were never stored.
            self.clear_caches();
        }
        result
    }

    fn try_to_commit<T>(&self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        self.require_sound_file()?;
        self.file.begin_write()?;
        let mut catalog = Catalog::read(&self.file)?;
        let value = work(self, &mut catalog)?;
        catalog.write(&self.file)?;
        // A write that meets damage only marks the file, so it may not have stored its row.
        self.require_sound_file()?;
        if !self.file.commit()? {
            self.is_unconfirmed.set(true);
        }
        Ok(value)
    }

    fn require_sound_file(&self) -> Result<()> {
        if self.file.is_broken() {
            return Err(damaged_part("the file's structure").into());
        }
        Ok(())
    }

    fn clear_caches(&self) {
        self.cached_chain.take();
        self.cached_base.take();
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

fn damaged(id: VersionId) -> StoreError {
    StoreError::Damaged(format!("Version {id}"))
}

/// For a caller that can do without what is damaged.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Store(StoreError::Damaged(_))) => Ok(None),
        other => other.map(Some),
    }
}

/// The error for damage to something other than a Version.
fn damaged_part(what: &str) -> StoreError {
    StoreError::Damaged(what.to_owned())
}
