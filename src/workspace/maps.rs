//! Which maps a world has, which of them a request covers, and what its names mean on each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::call::{Call, OpenWorld};
use super::{MapScope, Query, Resolved, VersionName};
use crate::advice::{Hint, Warning};
use crate::error::{Error, Result};
use crate::model::filter::Filter;
use crate::model::{Place, VersionId, same_map};
use crate::project::{Backup, Hooks, WorldConfig};
use crate::storage::store::{Name, Version};
use crate::worlds::World;
use crate::worlds::live::Game;
use crate::worlds::saved::DatabaseReading;

/// One map of a request on all maps.
pub(super) struct MapTurn {
    pub map: String,
    /// What each of the request's names means there.
    pub names: Vec<(VersionName, Resolved)>,
}

/// A request's names, looked up on every map.
pub(super) struct Spread {
    pub turns: Vec<MapTurn>,
    /// The maps on which some name means nothing.
    pub left_out: Vec<String>,
}

/// How a request takes a map that got its first Version only after the one that is named, or has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewMaps {
    /// Nothing says that it was empty then, so nothing may be removed from it.
    LeaveOut,
    /// All that it has is new to the history.
    TakeAsEmpty,
}

impl OpenWorld {
    /// Turns to another map. Those that share a `reading` copy the database's tables once.
    pub fn turn_to(&mut self, map: &str, reading: Option<&DatabaseReading>) {
        let Self::Saved(saved) = self else { return };
        saved.turn_to(map);
        if let Some(reading) = reading {
            saved.share_reading(reading);
        }
    }
}

impl Call<'_> {
    /// Whether the selection, or else the project file, asks for every map of a world.
    pub fn wants_all_maps(&self, world: &WorldConfig) -> bool {
        self.selection.map.is_none()
            && match self.selection.scope {
                MapScope::One => false,
                MapScope::AsConfigured => world.all_maps,
                MapScope::All => true,
            }
    }

    /// Whether every map is asked for and can be reached. A running game is on one, so it is an error to insist.
    pub fn reaches_all_maps(&mut self) -> Result<bool> {
        let world = self.world()?;
        if !self.selection.is_live(world) {
            return Ok(self.wants_all_maps(world));
        }
        if self.selection.scope == MapScope::All && self.wants_all_maps(world) && self.known_maps()?.len() > 1 {
            return Err(Error::usage("a running game can reach only the map that it is on", Hint::AllMapsOffline));
        }
        Ok(false)
    }

    /// The selected world's maps: those of the project file, of the history, and of the saved data.
    pub fn known_maps(&mut self) -> Result<Vec<String>> {
        self.maps_of_world(self.world()?)
    }

    /// The same for a world that is to be written to. A running game's other maps are out of reach.
    pub fn maps_of(&mut self, opened: &OpenWorld) -> Result<Vec<String>> {
        match opened {
            OpenWorld::Saved(_) => self.maps_of_world(self.project()?.world(Some(&opened.place().world))?),
            OpenWorld::Live(_) => Ok(Vec::new()),
        }
    }

    fn maps_of_world(&mut self, world: &WorldConfig) -> Result<Vec<String>> {
        let project = self.project()?;
        if world.game == Game::Luanti && world.maps().len() < 2 {
            return Ok(project.default_map(world).into_iter().collect());
        }
        let mut maps = world.maps().to_vec();
        let places = self.store()?.places()?.into_iter().map(|(place, _)| place);
        add_maps(&mut maps, places.filter(|place| place.world == world.name).map(|place| place.map));
        if self.is_of_history {
            return Ok(maps);
        }
        let reading = self.shared_reading.clone().unwrap_or_default();
        match project.maps_in_database(world, &reading) {
            Ok(found) => add_maps(&mut maps, found),
            // A recovery must get past a damaged database, and the adapters say better what is wrong with it.
            Err(error) if self.wants_all_maps(world) => self.warn_once([Warning::MapsUnknown(error.to_string())]),
            Err(_) => {}
        }
        // So do those that fail to load.
        add_maps(&mut maps, self.maps_of_adapters(world, &reading).unwrap_or_default());
        Ok(maps)
    }

    fn maps_of_adapters(&self, world: &WorldConfig, reading: &DatabaseReading) -> Result<Vec<String>> {
        if !world.has_own_adapters() {
            return Ok(Vec::new());
        }
        let hooks = Hooks { printer: Arc::new(|_| {}), ..self.hooks.clone() };
        let mut saved = self.project()?.saved_world(world, "", &hooks)?.fixtures(self.fixtures(world)?);
        saved.share_reading(reading);
        saved.maps_of_adapters()
    }

    /// Warns of the world's other maps, and gives them. Whoever selected a map knows that there may be others.
    pub fn name_maps_left_out(&mut self, covered: &[&str]) -> Result<Vec<String>> {
        if self.selection.map.is_some() {
            return Ok(Vec::new());
        }
        let mut maps = self.known_maps()?;
        maps.retain(|map| !covered.iter().any(|covered| same_map(covered, map)));
        self.warn_of_left_out(maps, self.selection.is_live(self.world()?))
    }

    /// The same for a diff, which reads no world.
    pub fn name_maps_left_out_of(&mut self, covered: &Place) -> Result<Vec<String>> {
        let others = self.other_maps_in_history(covered)?;
        self.warn_of_left_out(others, false)
    }

    /// The same for a command that is always of one map.
    pub fn name_other_maps(&mut self, covered: &Resolved) -> Result<()> {
        let Resolved::Stored(version) = covered else { return Ok(()) };
        let others = self.other_maps_in_history(&version.place)?;
        if !others.is_empty() {
            self.warnings.push(Warning::OtherMaps(others));
        }
        Ok(())
    }

    fn other_maps_in_history(&mut self, covered: &Place) -> Result<Vec<String>> {
        if self.selection.map.is_some() {
            return Ok(Vec::new());
        }
        let places = self.store()?.places()?.into_iter().map(|(place, _)| place);
        Ok(places.filter(|place| place.world == covered.world && place != covered).map(|place| place.map).collect())
    }

    fn warn_of_left_out(&mut self, maps: Vec<String>, is_live: bool) -> Result<Vec<String>> {
        if !maps.is_empty() {
            self.warnings.push(if self.wants_all_maps(self.world()?) && !is_live {
                Warning::MapsWithoutVersion(maps.clone())
            } else {
                Warning::MapsLeftOut { maps: maps.clone(), is_live }
            });
        }
        Ok(maps)
    }

    /// Opens the selected world's saved data, to be turned to each map. Suggested commands keep to all maps.
    pub fn open_all_maps(&self, first: &str) -> Result<OpenWorld> {
        let world = self.world()?;
        self.workspace.settings.observer.opening(&self.selection_of(world, None));
        self.saved_world(world, first).map(OpenWorld::Saved)
    }

    /// Looks names up on every map. `new_maps` applies to the `sides` that are compared, and never to the `others`.
    ///
    /// `None` if they make it a request on one map, as a snapshot file does.
    pub fn spread<'n>(
        &mut self,
        sides: &[&'n VersionName],
        others: impl Iterator<Item = &'n VersionName>,
        new_maps: NewMaps,
    ) -> Result<Option<Spread>> {
        let names = sides.iter().map(|&name| (name, new_maps)).chain(others.map(|name| (name, NewMaps::LeaveOut)));
        let names: Vec<(&VersionName, NewMaps)> = names.collect();
        let mut maps = self.known_maps()?;
        let mut backups = Vec::new();
        for &(name, _) in &names {
            if let Some(path) = self.file_named(name) {
                let Some(backup) = self.backup_at(&path)? else { return Ok(None) };
                // A map that has lost everything may be known from nowhere else.
                add_maps(&mut maps, backup.maps_with_objects());
                backups.push((name, path, backup));
            }
        }

        let mut turns: Vec<MapTurn> = maps.iter().map(|map| MapTurn { map: map.clone(), names: Vec::new() }).collect();
        for (name, new_maps) in names {
            let meanings = match backups.iter().find(|(of, ..)| *of == name) {
                Some((_, path, backup)) => maps.iter().map(|map| Some(meaning_of_backup(path, backup, map))).collect(),
                None => self.meanings_of_stored(name, &maps)?,
            };
            turns.retain_mut(|turn| {
                let position = maps.iter().position(|map| *map == turn.map).expect("each turn is of one of the maps");
                match &meanings[position] {
                    None => return false,
                    Some(Resolved::Uncaptured) if new_maps == NewMaps::LeaveOut => return false,
                    Some(resolved) => turn.names.push((name.clone(), resolved.clone())),
                }
                true
            });
        }
        // Names that meet on no map are for the request on one map to refuse.
        if turns.iter().all(|turn| turn.names.iter().any(|(_, resolved)| matches!(resolved, Resolved::Uncaptured))) {
            return Ok(None);
        }
        let mut left_out = maps;
        left_out.retain(|map| !turns.iter().any(|turn| turn.map == *map));
        if !left_out.is_empty() {
            self.warn_once([Warning::MapsWithoutVersion(left_out.clone())]);
        }
        Ok(Some(Spread { turns, left_out }))
    }

    /// A query's filter on one of several maps. Where its names mean nothing, it selects nothing.
    pub fn filter_on(&mut self, map: &str, query: &Query) -> Result<Filter> {
        if query.changed_in.is_empty() {
            return self.filter(query);
        }
        let Some(Spread { mut turns, .. }) = self.spread(&[], query.names(), NewMaps::LeaveOut)? else {
            return self.filter(query);
        };
        turns.retain(|turn| same_map(&turn.map, map));
        let filter = self.for_each_map(turns, |call, _| call.filter(query))?.pop();
        Ok(filter.unwrap_or_else(|| query.filter.clone().among([""; 0])))
    }

    /// The path that a name stands for, unless it is of stored Versions.
    fn file_named(&mut self, name: &VersionName) -> Option<PathBuf> {
        // What is to be said of a stored name on the selected map does not hold for all maps.
        let given = self.warnings.len();
        let resolved = self.resolve(name);
        self.warnings.truncate(given);
        if let Ok(Resolved::File(path)) = resolved { Some(path) } else { None }
    }

    /// What the name of stored Versions means on each of `maps`, if anything.
    fn meanings_of_stored(&mut self, name: &VersionName, maps: &[String]) -> Result<Vec<Option<Resolved>>> {
        let (VersionName::Stored(typed) | VersionName::StoredOrFile { name: typed, .. }) = name else {
            return Ok(vec![None; maps.len()]);
        };
        let world = &self.world()?.name;
        let places: Vec<Place> = maps.iter().map(|map| Place { world: world.clone(), map: map.clone() }).collect();
        let name = Name::parse(typed, &*self.workspace.settings.clock)?;
        let versions = self.store()?.resolve_across(&name, &places)?;
        self.warn_once(versions.iter().find_map(|version| version.time_in_doubt).map(Warning::TimeInDoubt));

        let firsts = self.store()?.places()?;
        let newest = versions.iter().map(Version::id).max().unwrap_or(VersionId(0));
        let meaning = |place: &Place| match versions.iter().find(|version| same_map(version.map(), &place.map)) {
            Some(version) => Some(Resolved::Stored(Box::new(version.clone()))),
            None if firsts.iter().any(|(known, first)| known == place && *first <= newest) => None,
            None => Some(Resolved::Uncaptured),
        };
        Ok(places.iter().map(meaning).collect())
    }

    /// Runs `work` for each map, with the request's names meaning what they mean there.
    pub fn for_each_map<T>(
        &mut self,
        turns: Vec<MapTurn>,
        mut work: impl FnMut(&mut Self, &str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let maps = turns.len();
        let mut results = Vec::new();
        for turn in turns {
            let map = self.turn.insert(turn).map.clone();
            let given = std::mem::take(&mut self.warnings);
            let result = work(self, &map);
            let new = std::mem::replace(&mut self.warnings, given);
            self.warn_once(new);
            results.push(result.map_err(|error| on_map(error, &map, maps))?);
        }
        self.turn = None;
        Ok(results)
    }
}

fn meaning_of_backup(path: &Path, backup: &Backup, map: &str) -> Resolved {
    if backup.snapshot_of(map).is_some() { Resolved::File(path.to_owned()) } else { Resolved::Uncaptured }
}

/// Says on which map an adapter failed, if there are several.
pub(super) fn on_map(error: Error, map: &str, maps: usize) -> Error {
    match error {
        Error::Adapter(error) if maps > 1 => error.with_further_hint(Hint::OnMap(map.to_owned())).into(),
        other => other,
    }
}

fn add_maps(maps: &mut Vec<String>, found: impl IntoIterator<Item = String>) {
    for map in found {
        if !maps.iter().any(|known| same_map(known, &map)) {
            maps.push(map);
        }
    }
}
