//! What one request has open: the store, its worlds, and the warnings so far.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::maps::MapTurn;
use super::misses::misspelt_map;
use super::{Selection, Workspace};
use crate::advice::{Hint, Warning};
use crate::error::{Error, Result};
use crate::model::{Header, Place, Secrets, same_map};
use crate::ops::close_journal;
use crate::project::{Backup, Hooks, Project, StateGuard, WorldConfig};
use crate::storage::store::{Store, Version};
use crate::storage::terrain::Terrain;
use crate::worlds::World;
use crate::worlds::live::LiveWorld;
use crate::worlds::saved::{DatabaseReading, SavedWorld};
use crate::worlds::script::Script;

pub(super) struct Call<'w> {
    pub workspace: &'w Workspace,
    pub selection: &'w Selection,
    pub warnings: Vec<Warning>,
    pub hooks: Hooks,
    /// The place that a running game has named, which is then what `latest` means.
    pub live_place: Option<Place>,
    /// In a request on all maps, the map in hand and what the request's names mean there.
    pub turn: Option<MapTurn>,
    /// Set if one reading of the game's database is to serve both the adapters and the search for maps.
    pub shared_reading: Option<DatabaseReading>,
    /// Whether it only tries adapters out, and stores and writes nothing.
    pub is_trial: bool,
    /// Whether it reads no world, and so needs none to be within reach.
    pub is_of_history: bool,
    /// The backups that have been read in place of a Version, by their paths.
    pub backups: BTreeMap<PathBuf, Backup>,
    store: Option<Store>,
    /// The store and the worlds share it.
    terrain: OnceCell<Terrain>,
    guard: SharedGuard,
}

/// Empty until the history is used. Adapters report what they read from their own thread.
#[derive(Clone, Default)]
struct SharedGuard(Arc<Mutex<Option<StateGuard>>>);

impl SharedGuard {
    fn lock(&self) -> MutexGuard<'_, Option<StateGuard>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One map of a project's world.
pub(super) enum OpenWorld {
    Saved(SavedWorld),
    Live(LiveWorld),
}

/// What is known of the map to open.
#[derive(Clone, Copy, Default)]
pub(super) struct MapChoice<'a> {
    /// One that the admin named. A running game must be on it.
    pub named: Option<&'a str>,
    /// That of the Version in hand, which selects it if it is one of the world's.
    pub implied: Option<&'a str>,
}

impl Selection {
    /// Whether a world is reached through its agent.
    pub(super) fn is_live(&self, world: &WorldConfig) -> bool {
        world.live && !self.offline && !world.awaits_agent()
    }
}

impl OpenWorld {
    pub fn world(&mut self) -> &mut dyn World {
        match self {
            Self::Saved(world) => world,
            Self::Live(world) => world,
        }
    }

    /// The adapters that cannot run, since they need the running game.
    pub fn skipped_adapters(&mut self) -> Result<Vec<String>> {
        match self {
            Self::Saved(world) => world.scripts.skipped(),
            Self::Live(_) => Ok(Vec::new()),
        }
    }

    /// By adapter, the source that it has said is not there, in the last reading.
    pub fn unsaved(&self) -> &BTreeMap<String, String> {
        match self {
            Self::Saved(world) => &world.scripts.unsaved,
            Self::Live(world) => &world.scripts.unsaved,
        }
    }

    /// Leaves its whole map out from now on, and says whether it had one.
    pub fn drop_whole_map(&mut self) -> bool {
        match self {
            Self::Saved(world) => world.map.take().is_some(),
            Self::Live(world) => world.map.take().is_some(),
        }
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Saved(world) => world.scripts.header.place(),
            Self::Live(world) => world.scripts.header.place(),
        }
    }
}

impl<'w> Call<'w> {
    pub fn new(workspace: &'w Workspace, selection: &'w Selection) -> Self {
        let printing = workspace.settings.observer.clone();
        let progressing = workspace.settings.observer.clone();
        let reading = workspace.settings.observer.clone();
        let guard = SharedGuard::default();
        let guarding = guard.clone();
        let hooks = Hooks {
            on_read: Arc::new(move |path: &Path| {
                reading.reading(path);
                if let Some(guard) = &mut *guarding.lock() {
                    guard.protect(path);
                }
            }),
            printer: Arc::new(move |text: &str| printing.print(text)),
            progress: Arc::new(move |progress| progressing.progress(progress)),
            is_short_lived: workspace.settings.is_short_lived,
        };
        Self {
            workspace,
            selection,
            warnings: Vec::new(),
            hooks,
            live_place: None,
            turn: None,
            shared_reading: None,
            is_trial: false,
            is_of_history: false,
            backups: BTreeMap::new(),
            store: None,
            terrain: OnceCell::new(),
            guard,
        }
    }

    pub fn project(&self) -> Result<&'w Project> {
        self.workspace.project()
    }

    /// The selected world.
    pub fn world(&self) -> Result<&'w WorldConfig> {
        self.project()?.world(self.selection.world.as_deref())
    }

    pub fn store(&mut self) -> Result<&mut Store> {
        let store = self.take_store()?;
        Ok(self.store.insert(store))
    }

    /// Files are compared with no project too, and their maps then last only for this request.
    pub fn terrain(&self) -> &Terrain {
        self.terrain.get_or_init(|| self.project().map_or_else(|_| Terrain::temporary(), Project::terrain))
    }

    /// From now on, keeps the history as private as the worlds and whatever is read of them.
    pub fn guard_state(&self) -> Result<()> {
        let project = self.project()?;
        self.guard.lock().get_or_insert_with(|| project.guard_state());
        Ok(())
    }

    pub fn warn_of_clock(&mut self) -> Result<()> {
        let warning = self.store()?.clock_warning()?;
        self.warnings.extend(warning);
        Ok(())
    }

    /// Ends the request, whether it worked or not.
    pub fn finish(&mut self) {
        self.warnings.extend(self.guard.lock().take().and_then(|guard| guard.finish()));
    }

    /// All that the request has to warn of.
    pub fn into_warnings(mut self) -> Vec<Warning> {
        self.warnings.extend(self.store.and_then(|store| store.take_warning()));
        self.warnings
    }

    /// The store, for a result that outlives this call.
    pub fn take_store(&mut self) -> Result<Store> {
        match self.store.take() {
            Some(store) => Ok(store),
            None => self.open_store(),
        }
    }

    /// Opens the store, and deals with any restore that a crash interrupted.
    fn open_store(&mut self) -> Result<Store> {
        let project = self.project()?;
        self.guard_state()?;
        let settings = &self.workspace.settings;
        let mut store = project
            .store()?
            .with_terrain(self.terrain().clone())
            .with_clock(settings.clock.clone())
            .with_actor(settings.actor.clone());
        for config in &project.worlds {
            let mut world = project.bare_world(config, "");
            // History stays readable even so. Whatever needs that world meets the error again.
            if let Err(error) = close_journal(&mut world, &mut store) {
                self.warnings.push(Warning::StillInterrupted { world: config.name.clone(), cause: error.to_string() });
            }
            self.warnings.extend(world.take_warnings());
        }
        if let Some(map) = &self.selection.map {
            self.warnings.extend(misspelt_map(project, &store, map));
        }
        Ok(store)
    }

    /// The place that `latest` means.
    pub fn place(&mut self) -> Result<Place> {
        if let Some(place) = &self.live_place {
            return Ok(place.clone());
        }
        let world = self.world()?;
        let configured = self.project()?.default_map(world);
        let map = if let Some(map) = &self.selection.map {
            Some(map.clone())
        } else if configured.is_some() && !self.selection.is_live(world) {
            configured
        } else {
            // A running game names its own map, so the newest Version is the best guide. A backup is of all maps.
            match self.newest_map(world, |version| version.dated.is_none())?.or(configured) {
                None => self.newest_map(world, |version| version.objects > 0)?,
                map => map,
            }
        };
        Ok(Place { world: world.name.clone(), map: map.unwrap_or_default() })
    }

    fn newest_map(&mut self, world: &WorldConfig, wanted: impl Fn(&Version) -> bool) -> Result<Option<String>> {
        let newest = self.store()?.log(1, |version| version.place.world == world.name && wanted(version))?.versions;
        Ok(newest.into_iter().next().map(|version| version.place.map))
    }

    /// The selected map, or else this one if the world has it.
    pub fn map_or<'a>(&self, implied: Option<&'a str>) -> MapChoice<'a>
    where
        'w: 'a,
    {
        MapChoice { named: self.selection.map.as_deref(), implied }
    }

    pub fn open_selected(&self, implied_map: Option<&str>) -> Result<OpenWorld> {
        self.open(self.world()?, self.map_or(implied_map))
    }

    pub fn open(&self, world: &WorldConfig, choice: MapChoice<'_>) -> Result<OpenWorld> {
        let project = self.project()?;
        let map = project.choose_map(world, choice.named, choice.implied);
        // A running game names its own map, unless the admin has.
        let flagged_map = if self.selection.is_live(world) { choice.named } else { map.as_deref() };
        self.workspace.settings.observer.opening(&self.selection_of(world, flagged_map));
        if self.selection.is_live(world) {
            let must_be_on_map = choice.named.is_some();
            let mut live = project.connect(world, map.unwrap_or_default(), must_be_on_map, &self.hooks)?;
            live.map = project.whole_map(world, self.terrain(), &self.hooks, false)?;
            return Ok(OpenWorld::Live(live));
        }
        let Some(map) = map else {
            return Err(Error::project(format!("world {} names no map", world.name), Hint::NameMap));
        };
        self.saved_world(world, &map).map(OpenWorld::Saved)
    }

    pub fn saved_world(&self, world: &WorldConfig, map: &str) -> Result<SavedWorld> {
        let project = self.project()?;
        let mut saved = project.saved_world(world, map, &self.hooks)?.fixtures(self.fixtures(world)?);
        let is_said_to_be_stopped = self.selection.offline || !world.live;
        saved.map = project.whole_map(world, self.terrain(), &self.hooks, is_said_to_be_stopped)?;
        if !is_said_to_be_stopped && world.awaits_agent() {
            saved.scripts.warn(Warning::NoAgentYet);
        }
        Ok(saved)
    }

    pub fn fixtures(&self, world: &WorldConfig) -> Result<Vec<Script>> {
        if self.uses_fixture(world) { self.project()?.fixtures(world) } else { Ok(Vec::new()) }
    }

    /// A live world's fixture only tries its adapters out. Its made-up objects must never pass for the game's.
    pub fn uses_fixture(&self, world: &WorldConfig) -> bool {
        !world.fixtures().is_empty() && (!world.live || self.is_trial)
    }

    /// What to mask in objects of these snapshots.
    pub fn secrets(&mut self, headers: &[&Header]) -> Secrets {
        let mut secrets = self.all_secrets();
        for header in headers {
            secrets.add(&Secrets::of(header));
        }
        secrets
    }

    /// The keys that the project file or any stored Version has marked as secret.
    pub fn all_secrets(&mut self) -> Secrets {
        let mut secrets = Secrets::default();
        // Files are shown with no project too, and with a store that cannot be read.
        let Ok(project) = self.project() else { return secrets };
        secrets.mark_everywhere(project.worlds.iter().flat_map(|world| &world.secret));
        if let Ok(stored) = self.store().and_then(|store| store.secrets()) {
            secrets.add(&stored);
        }
        secrets
    }

    /// The least that must be selected to reach a world and map again.
    pub fn selection_of(&self, world: &WorldConfig, map: Option<&str>) -> Selection {
        let mut selection = Selection::default().offline(self.selection.offline).scope(self.selection.scope);
        let Ok(project) = self.project() else { return selection };
        if world.name != project.worlds[0].name {
            selection.world = Some(world.name.clone());
        }
        let default_map = if self.selection.is_live(world) { None } else { project.default_map(world) };
        if let Some(map) = map
            && (self.selection.map.is_some() || default_map.is_none_or(|default| !same_map(&default, map)))
        {
            selection.map = Some(map.to_owned());
        }
        selection
    }

    /// As [`Call::selection_of`], for a command that must keep to this map even where all maps are the default.
    pub fn selection_of_one(&self, world: &WorldConfig, map: &str) -> Selection {
        self.selection_of(world, None).map(map)
    }

    /// Adds the warnings that have not been given yet. Each of many maps may have the same to say.
    pub fn warn_once(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        let given = self.warnings.len();
        for warning in warnings {
            if !self.warnings[..given].contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Runs `work` on a world and the store, and takes the world's warnings whether that failed or not.
    pub fn with_world<T>(
        &mut self,
        opened: &mut OpenWorld,
        work: impl FnOnce(&mut dyn World, &mut Store) -> Result<T>,
    ) -> Result<T> {
        let result = work(opened.world(), self.store()?);
        self.warnings.extend(opened.world().take_warnings());
        result
    }
}
