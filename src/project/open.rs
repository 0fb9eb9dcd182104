//! From a world's entry in the project file to the world.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Project, WorldConfig, areas_setting, darkrp, shipped, stores};
use crate::advice::Warning;
use crate::error::{Error, IoContext, Result};
use crate::model::Header;
use crate::model::spelling::nearest;
use crate::model::terrain::MAP_ADAPTER;
use crate::worlds::host::Printer;
use crate::worlds::live::{Allowance, Game, LiveWorld, STORAGE_DATABASE, Spool, require_stopped};
use crate::worlds::saved::{OnRead, SavedWorld};
use crate::worlds::script::{BUNDLED, OnProgress, Script, bundled_names};

/// How an open world is tied to the program that uses it.
#[derive(Clone)]
pub(crate) struct Hooks {
    pub printer: Printer,
    pub progress: OnProgress,
    pub on_read: OnRead,
    /// Whether the process ends soon after an adapter overruns.
    pub is_short_lived: bool,
}

impl Project {
    /// The world's first map. A Luanti world has just one, named after its folder unless the file says otherwise.
    pub fn default_map(&self, world: &WorldConfig) -> Option<String> {
        if let Some(first) = world.maps().first() {
            return Some(first.clone());
        }
        if world.game != Game::Luanti {
            return None;
        }
        let folder =
            if world.mirror.is_some() { world.folder.clone() } else { dunce::canonicalize(&world.folder).ok()? };
        Some(folder.file_name()?.to_string_lossy().into_owned())
    }

    /// The map that the admin `named`, else the `implied` one if the world has it, else the world's default.
    pub fn choose_map(&self, world: &WorldConfig, named: Option<&str>, implied: Option<&str>) -> Option<String> {
        if let Some(named) = named {
            return Some(world.own_map(named).map_or(named, String::as_str).to_owned());
        }
        if let Some(implied) = implied {
            // A Garry's Mod world that names no map may be on any.
            if world.maps().is_empty() && world.game == Game::Gmod {
                return Some(implied.to_owned());
            }
            if let Some(own) = world.own_map(implied) {
                return Some(own.clone());
            }
        }
        self.default_map(world)
    }

    pub fn spool(&self, world: &WorldConfig) -> Spool {
        let budget_ms = world.budget_ms.map_or(world.game.budget_ms(), |budget| budget.0);
        Spool::new(&world.origin, world.game, Allowance { budget_ms, limits: self.limits })
    }

    /// A game that names its own map overrides `map`, unless it `must_be_on_map`.
    pub fn connect(&self, world: &WorldConfig, map: String, must_be_on_map: bool, hooks: &Hooks) -> Result<LiveWorld> {
        let header = Header { world: Some(world.name.clone()), ..Header::new(map) };
        let adapters = self.adapters(world)?;
        let removed = self.removed_adapters(world);
        world.fetch(&[])?;
        let folder = &world.folder;
        let settings = &world.agent_settings();
        let mut live =
            LiveWorld::connect(folder, self.spool(world), header, must_be_on_map, &adapters, &removed, settings)?;
        live.mirror.clone_from(&world.mirror);
        for entry in removed {
            live.scripts.warn(Warning::AddonRemoved(entry));
        }
        live.scripts.printer = Some(hooks.printer.clone());
        for (adapter, options) in &world.options {
            live.scripts.options.insert(adapter.clone(), options.0.clone().into());
        }
        live.scripts.idle = world.idle_adapters();
        live.scripts.secret.clone_from(&world.secret);
        live.scripts.caveats = darkrp::caveats(world);
        live.scripts.progress = Some(hooks.progress.clone());
        Ok(live)
    }

    /// The world with no adapters, which is enough to end an interrupted commit.
    pub fn bare_world(&self, world: &WorldConfig, map: &str) -> SavedWorld {
        let origin = world.origin.clone();
        let game = world.game;
        let access = self.access.clone();
        let precondition = move || access.require_word_for(&origin).and_then(|()| require_stopped(&origin, game));
        SavedWorld::new(&world.folder, map)
            .name(&world.name)
            .mirrored(world.mirror.clone())
            .in_project(self.state_folder(), precondition)
    }

    /// The world's saved data, with no fixture yet.
    pub fn saved_world(&self, world: &WorldConfig, map: &str, hooks: &Hooks) -> Result<SavedWorld> {
        world.fetch(&[])?;
        let mut saved = self.with_adapters(self.bare_world(world, map), world, hooks)?;
        if let Some(session) = &world.session {
            saved = saved.session(session);
        }
        for entry in self.removed_adapters(world) {
            saved.scripts.warn(Warning::AddonRemoved(entry));
        }
        saved.scripts.caveats = darkrp::caveats(world);
        if let Some(warning) = areas_setting::wrong_file(world, &world.folder) {
            saved.scripts.caveats.insert(areas_setting::ADAPTER.to_owned(), warning);
        }
        Ok(saved)
    }

    /// Has a folder read as the world's own would be.
    pub(super) fn with_adapters(&self, bare: SavedWorld, world: &WorldConfig, hooks: &Hooks) -> Result<SavedWorld> {
        let mut saved = bare.game(world.game).limits(self.limits).on_read(hooks.on_read.clone());
        for script in self.adapters(world)? {
            saved = saved.adapter(script);
        }
        for (adapter, options) in &world.options {
            saved = saved.options(adapter, options.0.clone());
        }
        if let Some(database) = &world.database {
            saved = saved.database(database);
        } else if world.game == Game::Luanti && !world.folder.join(world.database_name()).exists() {
            saved = saved.database(STORAGE_DATABASE);
        }
        saved.scripts.idle = world.idle_adapters();
        saved.scripts.secret.clone_from(&world.secret);
        saved.scripts.progress = Some(hooks.progress.clone());
        saved.scripts.runtime.setup.printer = Some(hooks.printer.clone());
        saved.scripts.runtime.setup.is_short_lived = hooks.is_short_lived;
        Ok(saved)
    }

    pub fn fixtures(&self, world: &WorldConfig) -> Result<Vec<Script>> {
        world.fixtures().iter().map(|file| Script::read(&self.root.join(&file.0), file.0.clone())).collect()
    }

    /// The entries for shipped adapters whose addons are no longer there.
    pub fn removed_adapters(&self, world: &WorldConfig) -> Vec<String> {
        let entries = world.adapters.iter().map(|entry| entry.trimmed());
        let is_removed = |entry: &&str| {
            shipped::is_shipped(entry.as_ref()) && self.adapter_path(world, entry).is_ok_and(|path| !path.exists())
        };
        entries.filter(is_removed).map(str::to_owned).collect()
    }

    pub fn adapters(&self, world: &WorldConfig) -> Result<Vec<Script>> {
        let fixtures: Vec<PathBuf> = world.fixtures().iter().map(|file| self.root.join(&file.0)).collect();
        let mut scripts: Vec<Script> = Vec::new();
        for entry in world.adapters.iter().map(|entry| entry.trimmed()).filter(|entry| *entry != MAP_ADAPTER) {
            let path = self.adapter_path(world, entry)?;
            if BUNDLED.iter().any(|(name, _)| *name == entry) {
                scripts.push(Script::bundled(entry)?);
            } else if path.is_dir() {
                for name in lua_files(&path)? {
                    let file = path.join(&name);
                    if !fixtures.contains(&file) {
                        scripts.push(Script::read(&file, format!("{entry}/{name}"))?);
                    }
                }
            } else if path.exists() {
                scripts.push(Script::read(&path, entry.to_owned())?);
            } else if !shipped::is_shipped(entry.as_ref()) {
                return Err(missing_adapter(world, entry));
            }
        }
        // A file may be named both by itself and through its folder.
        let mut seen = BTreeSet::new();
        scripts.retain(|script| seen.insert((script.name.clone(), script.hash())));
        scripts.extend(stores::scripts(world));
        Ok(scripts)
    }
}

fn missing_adapter(world: &WorldConfig, entry: &str) -> Error {
    let hint = match nearest(entry, bundled_names()) {
        Some(name) if !entry.contains('/') => format!("Did you mean `{name}`?"),
        _ => "An adapter is a bundled name, a .lua file or a folder of them, relative to mapledger.toml.".to_owned(),
    };
    Error::project(format!("world {} has the adapter `{entry}`, which does not exist", world.name), hint)
}

/// The sorted names of a folder's Lua files, less the hidden ones that editors leave.
pub(crate) fn lua_files(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir().when("list", folder)? {
        let name = entry.when("list", folder)?.file_name().to_string_lossy().into_owned();
        if name.to_lowercase().ends_with(".lua") && !name.starts_with('.') {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
