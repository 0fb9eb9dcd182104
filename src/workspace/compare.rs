//! Comparing a Version with the world, or with another Version.

use std::collections::BTreeMap;

use super::attribution::Between;
use super::call::{Call, OpenWorld};
use super::losses::lost_sources;
use super::maps::{MapTurn, NewMaps, Spread};
use super::misses::filter_misses_across;
use super::names::Pairing;
use super::{Answer, Query, Resolved, Selection, VersionName, VersionRange, Workspace};
use crate::advice::Warning;
use crate::changes::diff::{Aliases, Diff, diff_selected};
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::{Header, Records, Secrets, Snapshot};
use crate::ops::{self, Target};
use crate::storage::terrain::Scope;
use crate::worlds::saved::DatabaseReading;
use crate::worlds::script::require_adapters;

/// Two Versions to compare.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DiffRequest {
    /// The Versions.
    pub range: VersionRange,
    /// The objects to compare.
    pub query: Query,
    /// Whether the result's snapshots must have the unchanged objects too, as a map needs. That is slower.
    pub whole_snapshots: bool,
}

impl DiffRequest {
    /// Compares all objects.
    pub fn new(earlier: impl Into<VersionName>, later: impl Into<VersionName>) -> Self {
        Self { range: VersionRange::new(earlier, later), query: Query::default(), whole_snapshots: false }
    }
}

/// What differs between two states of a map. It serializes as its diff.
#[derive(Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The earlier side.
    pub earlier: Resolved,
    /// The later side, or `None` for the world as it is now.
    pub later: Option<Resolved>,
    /// What differs.
    pub diff: Diff,
    /// Whether the diff is empty only because the query selects nothing.
    pub selects_nothing: bool,
    /// The earlier side's objects. See [`DiffRequest::whole_snapshots`].
    pub before: Snapshot,
    /// The later side's objects.
    pub after: Snapshot,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
    /// What was looked at.
    pub filter: Filter,
}

/// What differs on each map that a request covers.
#[derive(Debug)]
#[non_exhaustive]
pub struct Comparisons {
    /// In the world's order of maps. Never empty.
    pub maps: Vec<Comparison>,
    /// The world's maps that were not looked at, unless one was selected.
    pub left_out: Vec<String>,
    /// Whether all maps were asked for. The JSON then has `maps`, even for one.
    pub is_of_all_maps: bool,
}

impl Comparisons {
    /// Whether nothing differs on any map that was looked at.
    pub fn is_empty(&self) -> bool {
        self.maps.iter().all(|comparison| comparison.diff.is_empty())
    }
}

impl Workspace {
    /// Compares a Version with one map of the selected world as it is now.
    pub fn status(&self, selection: &Selection, version: &VersionName, query: &Query) -> Result<Answer<Comparison>> {
        self.answer(selection, |call| {
            let compared = call.status_of_one(version, query)?;
            Ok(call.warn_of_misses(vec![compared]).remove(0))
        })
    }

    /// As [`Workspace::status`], on every map that the selection's [scope](Selection::scope) covers.
    pub fn status_of_maps(
        &self,
        selection: &Selection,
        version: &VersionName,
        query: &Query,
    ) -> Result<Answer<Comparisons>> {
        self.answer(selection, |call| {
            let reading = call.shared_reading.insert(DatabaseReading::default()).clone();
            let is_of_all_maps = call.wants_all_maps(call.world()?);
            if call.reaches_all_maps()?
                && let Some(spread) = call.spread(&[version], query.names(), NewMaps::TakeAsEmpty)?
            {
                let mut opened = call.open_all_maps(&spread.turns[0].map)?;
                let compared = call.for_each_map(spread.turns, |call, map| {
                    opened.turn_to(map, Some(&reading));
                    call.status_in_turn(version, query, &mut opened)
                })?;
                return Ok(Comparisons {
                    maps: call.warn_of_misses(compared),
                    left_out: spread.left_out,
                    is_of_all_maps,
                });
            }
            let compared = call.status_of_one(version, query)?;
            let left_out = call.name_maps_left_out(&[&compared.after.header.map])?;
            Ok(Comparisons { maps: call.warn_of_misses(vec![compared]), left_out, is_of_all_maps })
        })
    }

    /// Compares two Versions of one map.
    pub fn diff(&self, selection: &Selection, request: &DiffRequest) -> Result<Answer<Comparison>> {
        self.answer(selection, |call| {
            let compared = call.diff(request)?;
            Ok(call.warn_of_misses(vec![compared]).remove(0))
        })
    }

    /// As [`Workspace::diff`], on every map that the selection's [scope](Selection::scope) covers.
    pub fn diff_of_maps(&self, selection: &Selection, request: &DiffRequest) -> Result<Answer<Comparisons>> {
        self.answer(selection, |call| {
            call.is_of_history = true;
            // Two files are compared with no project, and so with no other maps.
            let is_of_all_maps = call.world().is_ok_and(|world| call.wants_all_maps(world));
            let VersionRange { earlier, later } = &request.range;
            if is_of_all_maps
                && let Some(spread) = call.spread(&[earlier, later], request.query.names(), NewMaps::TakeAsEmpty)?
                && !names_two_maps_of_one_capture(&request.range, &spread)
            {
                let is_in_neither = |turn: &MapTurn| {
                    turn.names[..2].iter().all(|(_, resolved)| matches!(resolved, Resolved::Uncaptured))
                };
                let turns = spread.turns.into_iter().filter(|turn| !is_in_neither(turn)).collect();
                let compared = call.for_each_map(turns, |call, _| call.diff(request))?;
                return Ok(Comparisons {
                    maps: call.warn_of_misses(compared),
                    left_out: spread.left_out,
                    is_of_all_maps,
                });
            }
            let compared = call.diff(request)?;
            let left_out = match &compared.later {
                Some(Resolved::Stored(later)) => call.name_maps_left_out_of(&later.place)?,
                _ => Vec::new(),
            };
            Ok(Comparisons { maps: call.warn_of_misses(vec![compared]), left_out, is_of_all_maps })
        })
    }
}

/// On all maps each of the two would be compared with itself, and "No differences" would be false of them.
fn names_two_maps_of_one_capture(range: &VersionRange, spread: &Spread) -> bool {
    let numbers = range.earlier.number().zip(range.later.number());
    numbers.is_some_and(|(earlier, later)| earlier != later)
        && spread.turns.iter().all(|turn| turn.names[0].1.is_same_as(&turn.names[1].1))
}

impl Call<'_> {
    fn status_of_one(&mut self, version: &VersionName, query: &Query) -> Result<Comparison> {
        let Pairing { resolved, target, mut opened } = self.pair_with_world(version)?;
        if let (OpenWorld::Saved(saved), Some(reading)) = (&mut opened, &self.shared_reading) {
            saved.share_reading(reading);
        }
        self.status(resolved, target, query, &mut opened)
    }

    fn status_in_turn(&mut self, version: &VersionName, query: &Query, opened: &mut OpenWorld) -> Result<Comparison> {
        let resolved = self.resolve(version)?;
        if !matches!(resolved, Resolved::Uncaptured) {
            let target = self.target(&resolved)?;
            return self.status(resolved, target, query, opened);
        }
        let filter = self.filter(query)?;
        let now = self.with_world(opened, |world, _| world.read(filter.adapters()))?;
        self.compare((resolved, emptied(&now)), (None, now), filter)
    }

    fn status(
        &mut self,
        mut resolved: Resolved,
        mut target: Target,
        query: &Query,
        opened: &mut OpenWorld,
    ) -> Result<Comparison> {
        self.fit_to_world(&mut resolved, &mut target, opened)?;
        let filter = self.filter_between(query, &target.snapshot, Between::now_and(&resolved))?;
        self.warn_once(self.project()?.offer_of_whole_map(self.world()?));
        let mut status = self.with_world(opened, |world, store| ops::status(world, store, &target, &filter))?;
        let skipped = opened.skipped_adapters()?;
        status.diff.not_compared.extend(skipped.into_iter().filter(|adapter| filter.runs_adapter(adapter)));
        self.warnings.extend(status.recorded.warnings);
        let before = status.recorded.snapshot;
        self.warnings.extend(lost_sources(opened, &status.world, &before).into_iter().map(Warning::from));
        let secrets = self.secrets(&[&before.header, &status.world.header]);
        let mut comparison = Comparison {
            earlier: resolved,
            later: None,
            diff: status.diff,
            selects_nothing: false,
            before,
            after: status.world,
            secrets,
            filter,
        };
        self.attribute(&mut comparison);
        Ok(comparison)
    }

    fn diff(&mut self, request: &DiffRequest) -> Result<Comparison> {
        let earlier = self.resolve(&request.range.earlier)?;
        let later = self.resolve(&request.range.later)?;
        let [before, after] = match (&earlier, &later) {
            (Resolved::Uncaptured, _) => self.load(&later).map(|after| [emptied(&after), after])?,
            (_, Resolved::Uncaptured) => self.load(&earlier).map(|before| [before.clone(), emptied(&before)])?,
            // To tell an unchanged object from none at all takes the unchanged ones too.
            _ if request.whole_snapshots || request.query.is_partial() => [self.load(&earlier)?, self.load(&later)?],
            _ => self.differing_parts(&earlier, &later)?,
        };
        let filter =
            self.filter_between(&request.query, &before, Between { earlier: &earlier, later: Some(&later) })?;
        require_adapters(filter.adapters(), before.header.adapters.keys().chain(after.header.adapters.keys()))?;
        self.compare((earlier, before), (Some(later), after), filter)
    }

    /// Compares two snapshots as they are, each with what it came from.
    fn compare(
        &mut self,
        (earlier, before): (Resolved, Snapshot),
        (later, after): (Option<Resolved>, Snapshot),
        filter: Filter,
    ) -> Result<Comparison> {
        let filter = filter.whole(before.records.packed().chain(after.records.packed()));
        let mut diff = diff_selected(&before, &after, &filter, &Aliases::default())?;
        diff.nodes = self.terrain().changes_between(&before, &after, Scope::of(&filter))?;
        if let (Resolved::Stored(earlier), Some(Resolved::Stored(later))) = (&earlier, &later) {
            self.store()?.mark_reused(&mut diff, [(earlier, &before), (later, &after)])?;
        }
        let unread = later.iter().flat_map(|later| read_only_once(&earlier, later));
        diff.not_compared.extend(unread.filter(|adapter| filter.runs_adapter(adapter)));
        let secrets = self.secrets(&[&before.header, &after.header]);
        let mut comparison =
            Comparison { earlier, later, diff, selects_nothing: false, before, after, secrets, filter };
        self.attribute(&mut comparison);
        Ok(comparison)
    }

    fn warn_of_misses(&mut self, maps: Vec<Comparison>) -> Vec<Comparison> {
        let sides = maps.iter().map(|map| (&map.filter, vec![&map.before, &map.after]));
        let misses = filter_misses_across(self.terrain(), &sides.collect::<Vec<_>>());
        let selects_nothing = selects_nothing(&misses);
        self.warnings.extend(misses);
        maps.into_iter().map(|map| Comparison { selects_nothing, ..map }).collect()
    }
}

/// The same map and adapters, with no objects and no resources.
fn emptied(snapshot: &Snapshot) -> Snapshot {
    let mut header = Header { resources: BTreeMap::new(), ..snapshot.header.clone() };
    // There is no earlier map to compare with.
    header.adapters.retain(|_, stamp| stamp.terrain.is_none());
    Snapshot { header, records: Records::default() }
}

fn selects_nothing(misses: &[Warning]) -> bool {
    matches!(misses, [Warning::NothingSelected(_)])
}

/// The adapters that one side borrows from the very Version that the other has them from. They match for that reason.
fn read_only_once(earlier: &Resolved, later: &Resolved) -> Vec<String> {
    let (Resolved::Stored(earlier), Resolved::Stored(later)) = (earlier, later) else { return Vec::new() };
    let borrowed = earlier.lenders.keys().chain(later.lenders.keys());
    borrowed.filter(|adapter| earlier.source_of(adapter) == later.source_of(adapter)).cloned().collect()
}
