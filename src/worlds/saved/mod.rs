//! A world of saved data: a folder, read and written by Lua adapters in the host.
//!
//! The database is read through an `excerpt`, which `pages` copies with no lock. `salvage` mends a damaged one.
//!
//! Writes are staged, in `files` and in the `database`'s transaction, so verification sees them and nothing
//! else does. `journal` then makes them one atomic commit, under the world's lock. A remote world has a `claim` too.

mod cell_types;
mod claim;
mod database;
mod excerpt;
mod files;
mod fingerprints;
mod folder;
mod holders;
mod journal;
mod maps;
mod mentions;
mod neighbours;
mod pages;
mod read_once;
mod remote_swap;
mod rows;
mod salvage;
mod sampling;
mod scratch;
mod sources;
mod sql;
mod suspicion;
mod swap;
mod world;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use database::{
    DatabaseReading, file_content, is_damage as is_database_damage, world_error as database_error,
};
pub(crate) use pages::close_database;
pub(crate) use sampling::{TableSample, sample_tables, whole_table};
pub(crate) use sources::Sources;

use crate::advice::Loss;
use crate::error::Result;
use crate::model::{DEFAULT_WORLD, Header, Table};
use crate::worlds::host::{Host, Limits, Printer, Setup};
use crate::worlds::live::Game;
use crate::worlds::lock::WorldLock;
use crate::worlds::map::LuantiMap;
use crate::worlds::mirror::Mirror;
use crate::worlds::script::{Script, Scripts};
use cell_types::RetypedColumn;
use folder::WorldFolder;

/// The folder, in a project or else in the world, that holds mapledger's own files.
pub(crate) const STATE_FOLDER: &str = ".mapledger";

/// Is told of each file and folder just before an adapter reads it.
pub(crate) type OnRead = Arc<dyn Fn(&Path) + Send + Sync>;

/// A folder of saved data with its Lua adapters. A restore is all or nothing, across its files and its database.
///
/// ```
/// use mapledger::{SavedWorld, Script};
///
/// let adapter = r#"return { id = "lamps", scope = "persistent", capture = function(ctx)
///     ctx.emit({ localId = "porch", type = "lamp" })
/// end }"#;
/// let mut world = SavedWorld::new(".", "village").adapter(Script::from_source("lamps.lua", adapter));
/// assert!(mapledger::take(&mut world)?.records().get("lamps:porch").is_some());
/// # Ok::<(), mapledger::Error>(())
/// ```
pub struct SavedWorld {
    pub(crate) scripts: Scripts<Host>,
    pub(crate) map: Option<LuantiMap>,
    folder: Arc<Mutex<WorldFolder>>,
    /// Held from `begin` to `end`.
    lock: Option<WorldLock>,
    /// Fails if the world must not be written now.
    precondition: Option<Box<dyn Fn() -> Result<()> + Send>>,
    /// Whether an adapter whose source is missing or damaged is taken as empty.
    may_recover: bool,
    /// The adapters that were taken as empty.
    recovered: BTreeSet<String>,
    /// The adapters that have had steps, and so must read back properly.
    written: BTreeSet<String>,
    /// The other maps that the operation has written to.
    set_aside: Vec<maps::WrittenMap>,
    /// What a recovery cannot save of the database, if the last reading found that damaged.
    database_losses: Option<Vec<Loss>>,
    /// Whether the last reading asked the database anything.
    uses_database: bool,
    /// Whether it has been seen that no other project is writing to it.
    was_unclaimed: bool,
    is_committed: bool,
}

/// A name that no other run has.
pub(crate) fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now())))
}

impl SavedWorld {
    /// One map of the world in a folder, with no adapters yet. Nothing is opened until it is used.
    ///
    /// It does not check whether a server is running on the folder, and it keeps its journal in the world, under
    /// `.mapledger`. Open a project through `Workspace`, which makes that check and keeps the journal in the project.
    pub fn new(folder: impl Into<PathBuf>, map: impl Into<String>) -> Self {
        let root = folder.into();
        let folder = Arc::new(Mutex::new(WorldFolder::new(root.clone())));
        let map = map.into();
        let setup = Setup {
            map: map.clone(),
            adapters: vec![],
            fixtures: vec![],
            game: Game::default(),
            folder: root,
            mirror: None,
            disk: folder.clone(),
            limits: Limits::default(),
            printer: None,
            conditions: None,
            is_short_lived: false,
        };
        let header = Header { world: Some(DEFAULT_WORLD.to_owned()), session: Some(unique_name()), ..Header::new(map) };
        Self {
            scripts: Scripts::new(Host::new(setup), header, false),
            map: None,
            folder,
            lock: None,
            precondition: None,
            may_recover: false,
            recovered: BTreeSet::new(),
            written: BTreeSet::new(),
            set_aside: Vec::new(),
            database_losses: None,
            uses_database: false,
            was_unclaimed: false,
            is_committed: false,
        }
    }

    /// Adds an adapter.
    pub fn adapter(mut self, script: Script) -> Self {
        self.scripts.hashes.insert(script.name.clone(), script.hash());
        self.scripts.runtime.setup.adapters.push(script);
        self
    }

    /// Sets an adapter's `ctx.options`.
    pub fn options(mut self, adapter: &str, options: Table) -> Self {
        self.scripts.options.insert(adapter.to_owned(), options.into());
        self
    }

    /// Sets Lua that runs before the adapters, to stand in for an addon's globals.
    pub fn fixture(self, script: Script) -> Self {
        self.fixtures([script])
    }

    /// Sets a fixture of several files, which run in this order.
    pub fn fixtures(mut self, scripts: impl IntoIterator<Item = Script>) -> Self {
        self.scripts.runtime.setup.fixtures = scripts.into_iter().collect();
        self
    }

    /// Says whose functions adapters have. By default they have those of both games.
    pub fn game(mut self, game: Game) -> Self {
        self.scripts.runtime.setup.game = game;
        self
    }

    /// Names the world. The default is `main`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.scripts.header.world = Some(name.into());
        self
    }

    /// Names the session. By default each `SavedWorld` is a new one.
    pub fn session(mut self, session: impl Into<String>) -> Self {
        self.scripts.header.session = Some(session.into());
        self
    }

    /// Sets what `ctx.sql` opens, relative to the folder. The default is `sv.db`.
    pub fn database(self, path: impl Into<PathBuf>) -> Self {
        self.folder().database.name = path.into();
        self
    }

    /// Sets what each adapter may use.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.folder().memory_limit = limits.memory;
        self.scripts.runtime.setup.limits = limits;
        self
    }

    /// Sets where the adapters' `print` goes. By default it goes nowhere.
    pub fn on_print(mut self, print: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.scripts.runtime.setup.printer = Some(Arc::new(print) as Printer);
        self
    }

    pub(crate) fn on_read(self, on_read: OnRead) -> Self {
        self.folder().on_read = Some(on_read);
        self
    }

    /// Keeps the journal in `state_folder`, and lets an operation begin only if `precondition` passes.
    pub(crate) fn in_project(
        self,
        state_folder: PathBuf,
        precondition: impl Fn() -> Result<()> + Send + 'static,
    ) -> Self {
        self.folder().state = state_folder;
        Self { precondition: Some(Box::new(precondition)), ..self }
    }

    /// Says that the folder only has copies, of a world that is somewhere else.
    pub(crate) fn mirrored(mut self, mirror: Option<Arc<Mirror>>) -> Self {
        self.folder().mirror.clone_from(&mirror);
        self.scripts.runtime.setup.mirror = mirror;
        self
    }

    /// Where its files really are.
    #[cfg(feature = "cli")]
    pub(crate) fn origin(&self) -> crate::storage::location::Location {
        self.folder().origin()
    }

    /// Makes the next read take the database and the files from this reading, which other maps may have begun.
    pub(crate) fn share_reading(&mut self, reading: &DatabaseReading) {
        let mut folder = self.folder();
        folder.database.reading = reading.clone();
        folder.read_once = Some(reading.files.clone());
    }

    /// The maps that the adapters find in their saved data.
    pub(crate) fn maps_of_adapters(&mut self) -> Result<Vec<String>> {
        let maps = self.scripts.maps();
        self.folder().close();
        maps
    }

    /// Takes an adapter's file out before it has loaded. Gives whether there was such a file.
    pub(crate) fn unload(&mut self, file: &str) -> bool {
        let host = &mut self.scripts.runtime;
        host.reset();
        let index = host.setup.adapters.iter().position(|script| script.name == file);
        index.map(|index| host.setup.adapters.remove(index)).is_some()
    }

    /// Whether the adapters' last query failed because it would have given two rows the same unique key.
    pub(crate) fn database_refused_duplicate(&self) -> bool {
        self.folder().database.refused_duplicate
    }

    /// The columns in which the adapters' writes so far have changed the type of cells.
    pub(crate) fn retyped_columns(&self) -> Result<Vec<RetypedColumn>> {
        self.folder().database.retyped_columns()
    }

    fn folder(&self) -> MutexGuard<'_, WorldFolder> {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for SavedWorld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedWorld").field("folder", &self.folder().root).finish_non_exhaustive()
    }
}
