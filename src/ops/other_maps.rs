//! The maps that an operation has no steps for, which it must leave as they are.

use std::collections::BTreeSet;

use crate::changes::diff::diff;
use crate::error::{Issue, Result};
use crate::model::{Header, Snapshot, same_map};
use crate::worlds::Journal;

/// One map as it was before some writes, and as it is after them.
#[derive(Clone, Copy)]
pub(super) struct Transition<'a> {
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

/// Other maps as they were before any write.
#[derive(Default)]
pub(super) struct OtherMaps(Vec<Snapshot>);

impl OtherMaps {
    /// Reads the `known` maps, and those that the adapters' sources name, less the `covered` ones.
    pub fn read(world: &mut dyn Journal, known: &[String], covered: &[&str], adapters: &[String]) -> Self {
        let mut maps: Vec<String> = Vec::new();
        for map in known.iter().cloned().chain(world.neighbouring_maps()) {
            if !covered.iter().copied().chain(maps.iter().map(String::as_str)).any(|seen| same_map(seen, &map)) {
                maps.push(map);
            }
        }
        Self(maps.iter().filter_map(|map| world.read_other_map(map, adapters)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Reads them again, and gives what has changed there with the maps that were `written`.
    pub fn disturbances(&self, world: &mut dyn Journal, written: &[Transition<'_>]) -> Result<Vec<Issue>> {
        let mut issues = Vec::new();
        for before in &self.0 {
            let Header { map, adapters, .. } = &before.header;
            let adapters: Vec<String> = adapters.keys().cloned().collect();
            let after = world.read_other_map(map, &adapters);
            let is_read =
                |adapter: &&String| after.as_ref().is_some_and(|now| now.header.adapters.contains_key(*adapter));
            for adapter in adapters.iter().filter(|adapter| !is_read(adapter)) {
                issues.push(Issue::new(adapter, "", format!("can no longer read the map {map}")));
            }
            if let Some(after) = &after {
                issues.extend(disturbances(Transition { before, after }, written)?);
            }
        }
        Ok(issues)
    }
}

/// What has changed on another map. An object that it shares with a written one is meant to change with that.
pub(super) fn disturbances(other: Transition<'_>, written: &[Transition<'_>]) -> Result<Vec<Issue>> {
    let changes = diff(other.before, other.after)?;
    let mut disturbed: BTreeSet<&str> = changes.ids().collect();
    for own in written {
        if disturbed.is_empty() {
            break;
        }
        let unlike_before = diff(other.before, &on_map_of(own.before, other.before))?;
        let unlike_after = diff(other.after, &on_map_of(own.after, other.after))?;
        let unlike: BTreeSet<&str> = unlike_before.ids().chain(unlike_after.ids()).collect();
        disturbed.retain(|id| unlike.contains(id));
    }
    let map = &other.before.header.map;
    let issue = |id: &str| {
        let fate = match (other.before.records.contains(id), other.after.records.contains(id)) {
            (true, false) => "lost",
            (false, true) => "added",
            _ => "changed",
        };
        Issue::new(id, "", format!("is {fate} on the map {map}, which no step is for"))
    };
    Ok(disturbed.into_iter().map(issue).collect())
}

fn on_map_of(snapshot: &Snapshot, other: &Snapshot) -> Snapshot {
    let header = Header { map: other.header.map.clone(), ..snapshot.header.clone() };
    Snapshot { header, records: snapshot.records.clone() }
}
