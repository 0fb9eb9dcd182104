//! From a world's entry in the project file to the world.

use std::path::{Path, PathBuf};

use super::{Project, WorldConfig};
use crate::advice::Hint;
use crate::error::{Error, IoContext, Result};
use crate::model::spelling::nearest;
use crate::model::{Header, Place};
use crate::worlds::World;
use crate::worlds::host::Printer;
use crate::worlds::live::{Allowance, Game, LiveWorld, Spool, require_stopped};
use crate::worlds::saved::SavedWorld;
use crate::worlds::script::{BUNDLED, OnProgress, Script};

/// How a command wants a world opened.
#[derive(Clone, Default)]
pub(crate) struct Access {
    /// A map that the admin named, as against one that was inferred.
    pub named_map: Option<String>,
    pub offline: bool,
    pub printer: Option<Printer>,
    pub progress: Option<OnProgress>,
    /// Whether the process ends soon after an adapter overruns.
    pub is_short_lived: bool,
}

pub(crate) enum Opened {
    Saved(SavedWorld),
    Live(LiveWorld),
}

impl Opened {
    pub fn world(&mut self) -> &mut dyn World {
        match self {
            Self::Saved(world) => world,
            Self::Live(world) => world,
        }
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Saved(world) => world.scripts.header.place(),
            Self::Live(world) => world.scripts.header.place(),
        }
    }
}

impl Project {
    pub fn world_folder(&self, world: &WorldConfig) -> PathBuf {
        self.root.join(&world.path.0).components().collect()
    }

    /// The world's first map. A Luanti world has just one, named after its folder unless the file says otherwise.
    pub fn default_map(&self, world: &WorldConfig) -> Option<String> {
        let folder_name =
            || Some(dunce::canonicalize(self.world_folder(world)).ok()?.file_name()?.to_string_lossy().into_owned());
        world.maps().first().cloned().or_else(|| folder_name().filter(|_| world.game == Game::Luanti))
    }

    /// `implied_map` is that of the Version in hand, which selects it if it is one of the world's.
    pub fn open(&self, world: &WorldConfig, implied_map: Option<&str>, access: &Access) -> Result<Opened> {
        let implied = implied_map.and_then(|map| {
            if world.maps().is_empty() && world.game == Game::Gmod {
                Some(map)
            } else {
                world.own_map(map).map(String::as_str)
            }
        });
        let named = access.named_map.as_ref().map(|map| world.own_map(map).unwrap_or(map).clone());
        let map = named.or(implied.map(str::to_owned)).or_else(|| self.default_map(world));
        if world.live && !access.offline {
            return self.connect(world, map.unwrap_or_default(), access).map(Opened::Live);
        }
        let no_map = || Error::project(format!("world {} names no map", world.name), Hint::NameMap);
        self.saved_world(world, &map.ok_or_else(no_map)?, access).map(Opened::Saved)
    }

    pub fn spool(&self, world: &WorldConfig) -> Spool {
        let budget_ms = world.budget_ms.map_or(world.game.budget_ms(), |budget| budget.0);
        Spool::new(&self.world_folder(world), world.game, Allowance { budget_ms, limits: self.limits })
    }

    fn connect(&self, world: &WorldConfig, map: String, access: &Access) -> Result<LiveWorld> {
        let header = Header { world: Some(world.name.clone()), ..Header::new(map) };
        let mut live = LiveWorld::connect(
            &self.world_folder(world),
            self.spool(world),
            header,
            access.named_map.is_some(),
            &self.adapters(world)?,
        )?;
        live.scripts.options =
            world.options.iter().map(|(adapter, options)| (adapter.clone(), options.0.clone().into())).collect();
        live.scripts.progress.clone_from(&access.progress);
        Ok(live)
    }

    /// The world with no adapters, which is enough to end an interrupted commit.
    pub fn bare_world(&self, world: &WorldConfig, map: &str) -> SavedWorld {
        let (folder, game) = (self.world_folder(world), world.game);
        SavedWorld::new(&folder, map)
            .name(&world.name)
            .in_project(self.state_folder(), move || require_stopped(&folder, game))
    }

    pub fn saved_world(&self, world: &WorldConfig, map: &str, access: &Access) -> Result<SavedWorld> {
        let mut saved = self
            .adapters(world)?
            .into_iter()
            .fold(self.bare_world(world, map).limits(self.limits), SavedWorld::adapter);
        for (adapter, options) in &world.options {
            saved = saved.options(adapter, options.0.clone());
        }
        if let Some(fixture) = &world.fixture {
            saved = saved.fixture(Script::read(&self.root.join(&fixture.0), fixture.0.clone())?);
        }
        if let Some(database) = &world.database {
            saved = saved.database(database);
        }
        if let Some(session) = &world.session {
            saved = saved.session(session);
        }
        saved.scripts.progress.clone_from(&access.progress);
        let setup = &mut saved.scripts.runtime.setup;
        (setup.printer, setup.is_short_lived) = (access.printer.clone(), access.is_short_lived);
        Ok(saved)
    }

    pub fn adapters(&self, world: &WorldConfig) -> Result<Vec<Script>> {
        let mut scripts: Vec<Script> = Vec::new();
        for entry in world.adapters.iter().map(|entry| entry.0.trim_start_matches("./").trim_end_matches('/')) {
            let path = self.root.join(entry);
            if BUNDLED.iter().any(|(name, _)| *name == entry) {
                scripts.push(Script::bundled(entry)?);
            } else if path.is_dir() {
                let fixture = world.fixture.as_ref().map(|fixture| self.root.join(&fixture.0));
                for name in lua_files(&path)?.into_iter().filter(|name| Some(path.join(name)) != fixture) {
                    scripts.push(Script::read(&path.join(&name), format!("{entry}/{name}"))?);
                }
            } else if path.exists() {
                scripts.push(Script::read(&path, entry.to_owned())?);
            } else {
                let hint = match nearest(entry, BUNDLED.iter().map(|(name, _)| *name)).filter(|_| !entry.contains('/'))
                {
                    Some(name) => format!("Did you mean `{name}`?"),
                    None => {
                        "An adapter is a bundled name, a .lua file or a folder of them, relative to mapledger.toml."
                            .to_owned()
                    }
                };
                return Err(Error::project(
                    format!("world {} has the adapter `{entry}`, which does not exist", world.name),
                    hint,
                ));
            }
        }
        // A file may be named both by itself and through its folder.
        let mut seen = std::collections::BTreeSet::new();
        scripts.retain(|script| seen.insert((script.name.clone(), script.hash())));
        Ok(scripts)
    }
}

/// The sorted names of a folder's Lua files, less the hidden ones that editors leave.
fn lua_files(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir().when("list", folder)? {
        let name = entry.when("list", folder)?.file_name().to_string_lossy().into_owned();
        names.extend((name.to_lowercase().ends_with(".lua") && !name.starts_with('.')).then_some(name));
    }
    names.sort();
    Ok(names)
}
