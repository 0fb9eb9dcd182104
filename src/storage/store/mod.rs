//! History, in one SQLite file. `docs/store.md` describes the format.
//!
//! `shelves` keeps sealed rows, and `catalog` says which there should be. A Version is a small row that names
//! a `block`; `chain` and `replay` turn blocks into snapshots and back, and `rows`, `columns` and `patch` are a block's
//! encoding. The other files are what a store does: `save`, `load`, `names`, `operations`, `history`,
//! `prune` and `verify`.

mod block;
mod bytes;
mod catalog;
mod chain;
mod columns;
mod history;
mod load;
mod names;
mod operations;
mod patch;
mod prune;
mod replay;
mod retention;
mod rows;
mod salvage;
mod save;
mod shelves;
#[cfg(test)]
mod tests;
mod verify;
mod version;

use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

pub use history::{Event, EventKind};
pub(crate) use names::{Name, check_tag};
pub(crate) use operations::{NewOperation, OperationResult, Trace, Tracking, UndoRecord};
pub use operations::{Operation, OperationKind, OperationState};
pub(crate) use prune::Pruning;
pub(crate) use retention::Retention;
pub(crate) use save::{Details, Saved};
pub use verify::Verification;
pub use version::{Counts, Origin, Version};

use crate::error::{Result, StoreError};
use crate::model::VersionId;
use crate::storage::clock::{Clock, SystemClock};
use catalog::Catalog;
use chain::{Chain, Tip};
use shelves::{Shelf, Shelves};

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
    shelves: Shelves,
    /// The chain that was last read, since the next one usually shares most of it.
    recent: RefCell<Chain>,
    /// The snapshot that the next one will probably be stored on top of.
    tip: RefCell<Option<Tip>>,
    clock: Arc<dyn Clock>,
    /// Who is recorded on what is stored from now on.
    actor: Option<String>,
}

/// The newest Versions, newest first.
pub(crate) struct Log {
    pub versions: Vec<Version>,
    pub damaged: Vec<VersionId>,
    /// Whether there are older ones, or whether Versions may have been lost without a trace.
    pub has_more: bool,
    pub catalog_lost: bool,
}

impl Store {
    /// Opens the store in a file, which the first write creates.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Shelves::open(Some(path.as_ref())).map(Self::on)
    }

    /// An empty store that lasts until it is dropped.
    pub fn in_memory() -> Result<Self> {
        Shelves::open(None).map(Self::on)
    }

    fn on(shelves: Shelves) -> Self {
        Self {
            shelves,
            recent: RefCell::new(Chain(Vec::new())),
            tip: RefCell::new(None),
            clock: Arc::new(SystemClock),
            actor: None,
        }
    }

    /// Every Version, oldest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        self.read(|catalog| catalog.versions().map(|id| self.version_in(catalog, id)).collect())
    }

    pub(crate) fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    pub(crate) fn with_actor(self, actor: Option<String>) -> Self {
        Self { actor, ..self }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn log(&self, limit: usize, wanted: impl Fn(&Version) -> bool) -> Result<Log> {
        self.read(|catalog| {
            let mut log =
                Log { versions: vec![], damaged: vec![], has_more: false, catalog_lost: catalog.lost_at.is_some() };
            for id in catalog.versions().rev() {
                match self.intact_version(catalog, id)? {
                    Some(version) if !wanted(&version) => {}
                    _ if log.versions.len() == limit => return Ok(Log { has_more: true, ..log }),
                    Some(version) => log.versions.push(version),
                    None => log.damaged.push(id),
                }
            }
            Ok(log)
        })
    }

    fn intact_version(&self, catalog: &Catalog, id: VersionId) -> Result<Option<Version>> {
        let stored = self.shelves.get(Shelf::Versions, id.0)?.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(stored.map(|stored| Version { id, tags: catalog.tags_of(id), ..stored }))
    }

    fn version_in(&self, catalog: &Catalog, id: VersionId) -> Result<Version> {
        self.intact_version(catalog, id)?.ok_or_else(|| damaged(id).into())
    }

    /// The newest Version that `wanted` accepts, passing over damaged ones.
    fn newest_intact(&self, catalog: &Catalog, wanted: impl Fn(&Version) -> bool) -> Result<Option<Version>> {
        let mut versions = catalog.versions().rev().filter_map(|id| self.intact_version(catalog, id).transpose());
        versions.find(|version| version.as_ref().map_or(true, &wanted)).transpose()
    }

    fn read<T>(&self, read: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
        self.shelves.reading(|| read(&Catalog::read(&self.shelves)?))
    }

    /// Runs `work` in one durable transaction. If the file proves damaged, it is rebuilt and `work` runs again.
    fn write<T>(&mut self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        let _lock = self.shelves.lock(&Catalog::default().to_json())?;
        match self.transact(&work) {
            Err(_) if self.shelves.is_broken() => self.shelves.rebuild().and_then(|()| self.transact(&work)),
            result => result,
        }
    }

    fn transact<T>(&self, work: impl Fn(&Self, &mut Catalog) -> Result<T>) -> Result<T> {
        let sound =
            || (!self.shelves.is_broken()).then_some(()).ok_or(StoreError::Damaged("the file's structure".to_owned()));
        let attempt = || {
            sound()?;
            self.shelves.begin_write()?;
            let mut catalog = Catalog::read(&self.shelves)?;
            let value = work(self, &mut catalog)?;
            catalog.write(&self.shelves)?;
            sound()?;
            self.shelves.execute("COMMIT").map(|()| value)
        };
        attempt().inspect_err(|_| {
            self.shelves.roll_back();
            // They may hold blocks that were never stored.
            self.recent.borrow_mut().0.clear();
            self.tip.take();
        })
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
