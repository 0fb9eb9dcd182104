//! Warnings for a request that names something which is not there, so that an empty result never reads as a match.

use std::collections::BTreeSet;

use super::call::Call;
use crate::advice::Warning;
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::spelling::nearest;
use crate::model::{Snapshot, same_map};
use crate::project::Project;
use crate::storage::store::Store;
use crate::storage::terrain::Terrain;

/// What to say of a filter, given the whole snapshots that it was held against.
pub(super) fn filter_misses(terrain: &Terrain, filter: &Filter, sides: &[&Snapshot]) -> Vec<Warning> {
    filter_misses_across(terrain, &[(filter, sides.to_vec())])
}

/// The same for a request on several maps, each with its own filter. What one map has is not missed on another.
pub(super) fn filter_misses_across(terrain: &Terrain, maps: &[(&Filter, Vec<&Snapshot>)]) -> Vec<Warning> {
    let Some((first, _)) = maps.first().filter(|(filter, _)| filter.is_partial()) else { return Vec::new() };
    if maps.iter().any(|(filter, sides)| sides.iter().any(|side| reaches_nodes(terrain, filter, side))) {
        return Vec::new();
    }
    let all_sides: Vec<&Snapshot> = maps.iter().flat_map(|(_, sides)| sides).copied().collect();
    match maps.iter().find(|(filter, sides)| filter.selects_any(sides)) {
        Some((filter, _)) => filter.misses(&all_sides).into_iter().map(Warning::PartlySelected).collect(),
        None => vec![Warning::NothingSelected(first.misses(&all_sides))],
    }
}

/// Whether the filter may select a node of a whole map. Damage is for the command itself to report.
fn reaches_nodes(terrain: &Terrain, filter: &Filter, side: &Snapshot) -> bool {
    let map = side.header.terrain().filter(|_| filter.may_select_nodes());
    map.is_some_and(|map| terrain.has_nodes_for(map.root, filter).unwrap_or(true))
}

/// A warning if the map is unknown and resembles a known one. Any other unknown map may well be a new one.
pub(super) fn misspelt_map(project: &Project, store: &Store, map: &str) -> Option<Warning> {
    // A store that cannot be read is for the command itself to report.
    let warning = unknown_map(project, store, map).ok()??;
    matches!(warning, Warning::UnknownMap { nearest: Some(_), .. }).then_some(warning)
}

fn unknown_map(project: &Project, store: &Store, map: &str) -> Result<Option<Warning>> {
    let mut known = BTreeSet::new();
    for world in &project.worlds {
        known.extend(world.maps().iter().cloned().chain(project.default_map(world)));
    }
    if known.iter().any(|known| same_map(known, map))
        || !store.log(1, |version| version.objects > 0 && same_map(version.map(), map))?.versions.is_empty()
    {
        return Ok(None);
    }
    for version in store.log(usize::MAX, |version| version.objects > 0)?.versions {
        known.insert(version.place.map);
    }
    let nearest = nearest(map, known.iter().map(String::as_str)).map(str::to_owned);
    Ok(Some(Warning::UnknownMap { map: map.to_owned(), nearest }))
}

impl Call<'_> {
    /// For a capture that found nothing: the selected map is then worth a warning even with no near match.
    pub fn warn_of_unknown_map(&mut self) -> Result<()> {
        let Some(map) = &self.selection.map else { return Ok(()) };
        if let Some(warning) = unknown_map(self.project()?, self.store()?, map)?
            && !self.warnings.contains(&warning)
        {
            self.warnings.push(warning);
        }
        Ok(())
    }
}
