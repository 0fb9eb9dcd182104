//! For adapters' authors and users: listing, starting, adding and trying adapters.

use std::path::Path;

use serde::Serialize;

use super::call::{Call, OpenWorld};
use super::keep_going::culprit;
use super::{Answer, Selection, Workspace};
use crate::advice::Warning;
use crate::error::{Error, Issue, Result, SnapshotError};
use crate::model::registry::{Registry, validate};
use crate::model::spelling::{suggest, with_slashes};
use crate::model::terrain::NODES_ADAPTER;
use crate::model::{Secrets, Snapshot};
use crate::project::{Project, ShippedAdapter, WorldConfig, new_adapter};
use crate::worlds::map::LuantiMap;
use crate::worlds::script::{bundled_names, require_adapters};

/// A world's adapters.
#[derive(Debug)]
#[non_exhaustive]
pub struct AdapterList {
    /// Those that it has, whether or not they need the running game.
    pub adapters: Registry,
    /// The bundled ones that it does not have.
    pub unused: Vec<&'static str>,
    /// Those that came with its addons, and that it does not have. None of them has been run.
    pub shipped: Vec<ShippedAdapter>,
    /// The files of those that it has, whose addons have been removed.
    pub missing: Vec<String>,
}

/// An adapter that was just written.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NewAdapter {
    /// Its id.
    pub adapter: String,
    /// The files that were written or added to, relative to the project. The adapter's own is the first.
    pub files: Vec<String>,
    /// Whether its world is a live one, so that its fixture is reached only offline.
    #[serde(skip)]
    pub is_world_live: bool,
}

/// An adapter that was added to a world.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct AddedAdapter {
    /// Its id.
    pub adapter: String,
    /// How the project file names it.
    pub file: String,
    /// Whether its world is a live one, whose agent has yet to be given it.
    #[serde(skip)]
    pub is_world_live: bool,
}

/// What an adapter captures.
#[derive(Debug)]
#[non_exhaustive]
pub struct TriedAdapter {
    /// Its objects and resources.
    pub snapshot: Snapshot,
    /// How they break its schemas.
    pub issues: Vec<Issue>,
    /// The source that it says is not there, if it says that nothing is saved yet.
    pub unsaved: Option<String>,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
}

impl Workspace {
    /// What each of the selected world's adapters declares.
    pub fn adapters(&self, selection: &Selection) -> Result<Answer<AdapterList>> {
        self.answer(selection, |call| {
            let adapters = call.declared_adapters()?;
            let unused = bundled_names().filter(|name| !adapters.contains_key(*name)).collect();
            let project = call.project()?;
            let world = call.world()?;
            let shipped = project.shipped_adapters(world);
            Ok(AdapterList { adapters, unused, shipped, missing: project.removed_adapters(world) })
        })
    }

    /// Writes a working adapter and its fixture, and adds them to the project file.
    pub fn new_adapter(&self, selection: &Selection, id: &str) -> Result<Answer<NewAdapter>> {
        self.answer(selection, |call| {
            let world = call.world()?;
            // A broken adapter is no reason not to start another.
            let taken: Vec<String> = call.declared_adapters().unwrap_or_default().into_keys().collect();
            let files = new_adapter(call.project()?, world, id, &taken)?;
            Ok(NewAdapter { adapter: id.to_owned(), files, is_world_live: world.live })
        })
    }

    /// Adds an adapter to the project file, once it has loaded: a bundled one, one that came with an addon, or a file.
    ///
    /// `name` is its id, its addon's name or its file.
    pub fn add_adapter(&self, selection: &Selection, name: &str) -> Result<Answer<AddedAdapter>> {
        self.answer(selection, |call| {
            let project = call.project()?;
            let world = call.world()?;
            world.fetch(&[])?;
            let (id, file) = choose_adapter(project, world, name)?;
            let mut edit = project.edit(world)?;
            edit.add_adapter(&file);
            let edited = edit.outcome()?;
            let edited_world = edited.world(Some(&world.name))?;
            let mut saved = edited.saved_world(edited_world, "", &call.hooks)?.fixtures(project.fixtures(world)?);
            let adapter = match saved.scripts.declared() {
                Ok(declared) => {
                    declared.iter().find(|(_, adapter)| adapter.file == file).map_or(id, |(id, _)| id.clone())
                }
                // The options are still to be written, or the file may load in its game alone.
                Err(error) if matches!(error, Error::Project { .. }) || world.live && is_raised_on_loading(&error) => {
                    call.warnings.push(Warning::Text(error.to_string()));
                    id
                }
                Err(error) => return Err(error),
            };
            edited.whole_map(edited_world, call.terrain(), &call.hooks, true)?;
            if edited_world.idle_adapters() != world.idle_adapters() && world.lists_adapter(NODES_ADAPTER) {
                call.warnings.push(Warning::NodesNeedRegions);
            }
            edit.save()?;
            Ok(AddedAdapter { adapter, file, is_world_live: world.live })
        })
    }

    /// Captures with one adapter, and stores nothing.
    pub fn try_adapter(&self, selection: &Selection, id: &str) -> Result<Answer<TriedAdapter>> {
        self.answer(selection, |call| {
            call.is_trial = true;
            let mut opened = call.open_selected(None)?;
            let tried = capture_alone(&mut opened, id);
            call.warnings.extend(opened.world().take_warnings());
            tried
        })
    }
}

impl Call<'_> {
    /// Loads the adapters in this process, so that no server need run.
    pub fn adapters_in_host(&mut self) -> Result<Registry> {
        self.is_trial = true;
        let mut saved = self.saved_world(self.world()?, "")?;
        let mut adapters = saved.scripts.declared()?.clone();
        adapters.extend(saved.map.as_ref().map(LuantiMap::entry));
        Ok(adapters)
    }

    /// An adapter that loads only in its game is asked there.
    fn declared_adapters(&mut self) -> Result<Registry> {
        self.adapters_in_host().or_else(|error| match self.open_selected(None) {
            Ok(OpenWorld::Live(mut live)) => {
                let map = live.map.as_ref().map(LuantiMap::entry);
                Ok(live.scripts.declared()?.clone().into_iter().chain(map).collect())
            }
            _ => Err(error),
        })
    }
}

/// The id and the entry of the adapter that `name` stands for.
fn choose_adapter(project: &Project, world: &WorldConfig, name: &str) -> Result<(String, String)> {
    let shipped = project.shipped_adapters(world);
    let bundled = || bundled_names().filter(|id| !world.lists_adapter(id));
    let mut meant: Vec<(&str, &str)> = bundled().filter(|id| *id == name).map(|id| (id, id)).collect();
    meant.extend(shipped.iter().filter(|found| found.answers_to(name)).map(|found| (&*found.id, &*found.file)));
    let own_file = with_slashes(name.trim_start_matches("./").as_ref());
    if meant.is_empty()
        && name.ends_with(".lua")
        && project.root.join(name).is_file()
        && !world.lists_adapter(&own_file)
    {
        return Ok((Path::new(name).file_stem().unwrap_or_default().display().to_string(), own_file));
    }
    match meant.as_slice() {
        [(id, file)] => Ok(((*id).to_owned(), (*file).to_owned())),
        [] => {
            let known = shipped.iter().map(|found| found.id.as_str()).chain(bundled().map(|id| -> &str { id }));
            Err(Error::usage(
                format!("there is no adapter `{name}` that the world does not have yet"),
                suggest(name, known),
            ))
        }
        several => {
            let files: Vec<&str> = several.iter().map(|(_, file)| *file).collect();
            Err(Error::usage(
                format!("`{name}` may be any of several adapters"),
                format!("Name one: {}.", files.join(", ")),
            ))
        }
    }
}

fn is_raised_on_loading(error: &Error) -> bool {
    matches!(error, Error::Adapter(error) if !error.traceback.is_empty())
}

fn capture_alone(opened: &mut OpenWorld, id: &str) -> Result<TriedAdapter> {
    let only = [id.to_owned()];
    // Another adapter's broken file is no reason not to try this one, but this one's may be the broken one.
    let mut first_broken = None;
    while let Err(error) = opened.world().adapters() {
        if !culprit(&error).is_some_and(|file| opened.unload(&file)) {
            return Err(error);
        }
        first_broken.get_or_insert(error);
    }
    if opened.skipped_adapters()?.contains(&only[0]) && !opened.try_live_only_adapters()? {
        let hint = "Give the world a fixture to try it on, or run the game.";
        return Err(Error::usage(format!("{id} needs the running game"), hint));
    }
    let registry = opened.world().adapters()?;
    require_adapters(&only, registry.keys()).map_err(|unknown| first_broken.unwrap_or(unknown))?;
    let snapshot = opened.world().read(&only)?;
    let issues = match validate(&snapshot, &registry) {
        Err(SnapshotError::Invalid(issues)) => issues,
        _ => Vec::new(),
    };
    let unsaved = opened.unsaved().get(id).cloned();
    Ok(TriedAdapter { secrets: Secrets::of(&snapshot.header), snapshot, issues, unsaved })
}

impl OpenWorld {
    /// See [`SavedWorld::try_live_only_adapters`](crate::SavedWorld::try_live_only_adapters).
    fn try_live_only_adapters(&mut self) -> Result<bool> {
        match self {
            Self::Saved(saved) => saved.try_live_only_adapters(),
            Self::Live(_) => Ok(true),
        }
    }
}
