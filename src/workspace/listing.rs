//! Looking into the history.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use super::call::Call;
use super::misses::filter_misses;
use super::{Answer, Query, Resolved, Selection, VersionName, Workspace};
use crate::advice::Warning;
use crate::error::{Error, Result, SnapshotError};
use crate::model::activity::{Authorship, Note};
use crate::model::terrain::{MAP_ADAPTER, NODES_ADAPTER, parse_position, position_text};
use crate::model::{Secrets, Snapshot, VersionId, id};
use crate::storage::store::{Event, Operation, Origin, Version};
use crate::worlds::live::Game;
use crate::worlds::script::require_adapters;

/// The newest Versions, and the operations that they were stored for.
#[derive(Debug)]
#[non_exhaustive]
pub struct VersionLog {
    /// Newest first.
    pub versions: Vec<Version>,
    /// Those whose safety Version is listed, newest first.
    pub operations: Vec<Operation>,
    /// Whether the limit left older Versions out.
    pub has_more: bool,
    /// Whether damage to the store may have left any out.
    pub is_damaged: bool,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
    entries: Vec<Vec<VersionId>>,
}

impl VersionLog {
    /// The Versions in groups: one for each capture or operation, with a Version for each map that it stored.
    ///
    /// The newest group is first.
    pub fn entries(&self) -> Vec<Vec<&Version>> {
        let by_id: BTreeMap<VersionId, &Version> = self.versions.iter().map(|version| (version.id, version)).collect();
        self.entries.iter().map(|ids| ids.iter().filter_map(|id| by_id.get(id).copied()).collect()).collect()
    }
}

/// The selected objects of one Version.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shown {
    /// The Version.
    pub source: Resolved,
    /// Its objects. It is marked as partial if the query may have left some out.
    pub snapshot: Snapshot,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
}

/// The life of one object or resource.
#[derive(Debug)]
#[non_exhaustive]
pub struct History {
    /// Its full id.
    pub id: String,
    /// On the selected map if that has had it, or else on the first that has. Oldest first.
    pub events: Vec<Event>,
    /// The same for each other world and map that has had the id.
    pub elsewhere: Vec<Vec<Event>>,
    /// Who is behind each of `events`. It is empty unless the world's activity is noted.
    pub authors: Vec<Option<Authorship>>,
    /// The newest thousand notes on it, oldest first.
    pub notes: Vec<Note>,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
}

impl Workspace {
    /// The newest `limit` [entries](VersionLog::entries) of every world and map, unless the selection names one.
    pub fn log(&self, selection: &Selection, limit: usize) -> Result<Answer<VersionLog>> {
        self.log_before(selection, VersionId(u64::MAX), limit)
    }

    /// As [`Workspace::log`], of the Versions with lower numbers than `before`.
    pub fn log_before(&self, selection: &Selection, before: VersionId, limit: usize) -> Result<Answer<VersionLog>> {
        self.answer(selection, |call| {
            call.store()?;
            call.world()?;
            let store = call.store()?;
            let log = store.log(limit, |version| version.id < before && selection.covers(&version.place))?;
            let mut operations = match log.versions.iter().map(Version::id).min() {
                Some(oldest) => store.operations_since(oldest)?,
                None => Vec::new(),
            };
            operations.retain(|operation| log.versions.iter().any(|version| version.id == operation.safety));
            let is_damaged = !log.damaged.is_empty() || log.catalog_lost;
            if is_damaged {
                call.warnings.push(Warning::LogIncomplete(log.damaged));
            }
            let zone = self.settings.clock.zone();
            Ok(VersionLog {
                versions: log.versions,
                operations,
                has_more: log.has_more,
                is_damaged,
                zone,
                entries: log.entries,
            })
        })
    }

    /// The objects of a Version that a query selects.
    pub fn show(&self, selection: &Selection, version: &VersionName, query: &Query) -> Result<Answer<Shown>> {
        self.answer(selection, |call| {
            let source = call.resolve(version)?;
            call.name_other_maps(&source)?;
            let snapshot = call.extract(&source, query)?;
            let secrets = call.secrets(&[&snapshot.header]);
            Ok(Shown { source, snapshot, secrets })
        })
    }

    /// An object's or a resource's changes in every world and map that has had the id, unless the selection names one.
    ///
    /// A position, such as `4,1,4`, stands for the node there.
    pub fn history(&self, selection: &Selection, id: &str) -> Result<Answer<History>> {
        self.answer(selection, |call| {
            call.store()?;
            let preferred = call.place()?;
            let world = call.world()?;
            let owner = if world.has_whole_map() { MAP_ADAPTER } else { NODES_ADAPTER };
            let node = parse_position(id).filter(|_| world.game == Game::Luanti);
            let id = &node.map_or_else(|| id.to_owned(), |pos| id::join(owner, &position_text(pos)));
            let mut found = call.store()?.histories(id, Some(&preferred), |place| selection.covers(place));
            let events = found.as_mut().map_or(Vec::new(), |histories| histories.remove(0));
            let (notes, authors) = call.attribute_history(id, &events);
            let elsewhere = match found {
                // It may have come since the last capture.
                Err(Error::Snapshot(SnapshotError::NotPresent(_))) if !notes.is_empty() => Vec::new(),
                found => found?,
            };
            if let Some(last) = events.last().filter(|last| last.version.origin == Origin::Safety) {
                call.warn_of_uncaptured_operation(&last.version.place, None)?;
            }
            let secrets = call.all_secrets();
            Ok(History {
                id: id.to_owned(),
                events,
                elsewhere,
                authors,
                notes,
                secrets,
                zone: self.settings.clock.zone(),
            })
        })
    }
}

impl Call<'_> {
    /// What a query selects of a Version.
    pub fn extract(&mut self, source: &Resolved, query: &Query) -> Result<Snapshot> {
        let snapshot = self.load(source)?;
        let filter = self.filter_for(query, Some(&snapshot))?;
        require_adapters(filter.adapters(), snapshot.header.adapters.keys())?;
        let misses = filter_misses(self.terrain(), &filter, &[&snapshot]);
        self.warnings.extend(misses);
        let mut part = filter.extract(&snapshot);
        if let Some(map) = part.header.terrain().filter(|_| filter.is_partial()) {
            part.header.set_terrain(self.terrain().extract(map, &filter)?);
        }
        Ok(part)
    }
}
