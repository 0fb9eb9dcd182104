//! Recorded objects that an addon gave another id when it created them.
//!
//! A restore may ask for `props:7` and get `props:31`. A *binding* remembers that, so that the next restore of the
//! same Version finds the object and does not create it again.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Plan, Step, StepResult};
use crate::changes::diff::Aliases;
use crate::model::{Place, Scope, Snapshot, VersionId, id};

/// Where a plan's records come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub place: Place,
    /// The Version that they are from. Records of unknown age count as older than every binding.
    pub version: Option<VersionId>,
    /// In a migration, how they are placed.
    pub placement: Option<String>,
    /// The adapters whose records are from another Version than `version`, with that Version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub borrowed: BTreeMap<String, VersionId>,
}

impl Source {
    pub fn new(place: Place, version: Option<VersionId>) -> Self {
        Self { place, version, placement: None, borrowed: BTreeMap::new() }
    }

    /// The Version that the record with this id is from.
    fn version_of(&self, record: &str) -> Option<VersionId> {
        self.borrowed.get(id::adapter(record)).copied().or(self.version)
    }
}

/// Says that the object which the snapshots of `source` call `recorded` has the id `present` in this world.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Binding {
    source: Place,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    placement: Option<String>,
    recorded: String,
    present: String,
    /// The safety Version of the operation that made it. Within one world, newer Versions have the new id.
    since: VersionId,
    /// Set if `present` means something in one session only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    /// Recorded objects that were written with `present` in their properties.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    referrers: BTreeSet<String>,
}

/// The bindings of one world and map, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bindings {
    all: Vec<Binding>,
    /// The other worlds whose records have been put here, mostly under their own ids and so with no binding.
    sources: Vec<Place>,
}

/// A step that created or updated an object, with the id that the object has now.
struct WrittenStep<'a> {
    step: &'a Step,
    result: &'a StepResult,
    present: &'a str,
}

impl Binding {
    fn applies_to(&self, source: &Source, here: &Place) -> bool {
        // A Version that this world took after the binding was made holds the new id already.
        let is_own_version = source.place == *here && source.placement.is_none();
        let has_new_id = is_own_version && source.version_of(&self.recorded) > Some(self.since);
        self.source == source.place && self.placement == source.placement && !has_new_id
    }

    /// Whether its id ended with an earlier server session.
    fn is_stale(&self, world: &Snapshot) -> bool {
        self.session.is_some() && self.session != world.header.session
    }
}

impl Bindings {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Drops the bindings whose object this reading shows to be gone.
    pub fn end_gone(&mut self, world: &Snapshot) {
        self.all.retain(|binding| match world.header.adapters.get(id::adapter(&binding.present)) {
            Some(_) if binding.is_stale(world) => false,
            // An adapter that looks only at some regions may have missed the object, so keep the binding.
            Some(stamp) => stamp.cover.is_some() || world.records.contains(&binding.present),
            None => true,
        });
    }

    /// Where the records of `target` are in the world. The oldest binding that applies to a record wins.
    pub fn aliases(&self, source: &Source, target: &Snapshot, world: &Snapshot) -> Aliases {
        let mut aliases = if source.placement.is_some() { Aliases::only_bound() } else { Aliases::default() };
        if self.is_empty() {
            return aliases;
        }
        let here = world.header.place();
        // A filtered export may name a parent that it does not hold.
        let parents: HashSet<&str> = target.records.packed().filter_map(|record| record.parent()).collect();
        for binding in self.all.iter().filter(|binding| binding.applies_to(source, &here) && !binding.is_stale(world)) {
            let is_recorded = target.records.contains(&binding.recorded) || parents.contains(binding.recorded.as_str());
            if is_recorded && world.records.contains(&binding.present) {
                aliases.bind(&binding.recorded, &binding.present);
                for referrer in &binding.referrers {
                    aliases.refer(referrer, &binding.recorded);
                }
            }
        }
        aliases
    }

    /// Takes in what an operation did. For an undo, `self` is the bindings from before what it undoes.
    ///
    /// Gives the old and the new id of each object that the world now has under another.
    pub fn learn(
        &mut self,
        plan: &Plan,
        results: &[StepResult],
        world: &Snapshot,
        since: VersionId,
        is_undo: bool,
    ) -> BTreeMap<String, String> {
        let mut written = Vec::new();
        for (step, result) in plan.steps.iter().zip(results) {
            if let Some(present) = &result.present {
                written.push(WrittenStep { step, result, present });
            }
        }
        let new_ids = new_ids(plan, &written, is_undo);
        self.follow(&new_ids, &written);

        let here = world.header.place();
        self.note_source(&plan.source, &here);
        self.bind(&plan.source, written.iter().map(|write| (write.step.id.as_str(), write.present)), world, since);
        for source in self.sources_with_old_ids(&plan.source, &here, since) {
            self.bind(&source, new_ids.iter().map(|(old, new)| (*old, *new)), world, since);
        }
        self.note_referrers(&plan.source, &written, &here);

        new_ids.into_iter().filter(|(old, new)| old != new).map(|(old, new)| (old.to_owned(), new.to_owned())).collect()
    }

    /// Points each binding at its object's new id, and drops those whose id has gone to another object.
    fn follow(&mut self, new_ids: &BTreeMap<&str, &str>, written: &[WrittenStep<'_>]) {
        let written_ids: HashSet<&str> = written.iter().map(|write| write.present).collect();
        self.all.retain_mut(|binding| match new_ids.get(binding.present.as_str()) {
            Some(&new) => {
                binding.present = new.to_owned();
                true
            }
            None => !written_ids.contains(binding.present.as_str()),
        });
    }

    fn note_source(&mut self, source: &Source, here: &Place) {
        if source.place != *here && source.placement.is_none() && !self.sources.contains(&source.place) {
            self.sources.push(source.place.clone());
        }
    }

    /// Whose records may name objects by their old ids: this world's earlier Versions, and the other worlds that
    /// were deployed here.
    fn sources_with_old_ids(&self, planned: &Source, here: &Place, since: VersionId) -> Vec<Source> {
        let mut sources = vec![Source::new(here.clone(), Some(since))];
        for place in self.sources.iter().filter(|place| **place != planned.place) {
            sources.push(Source::new(place.clone(), None));
        }
        sources
    }

    /// Adds a binding for each recorded and present id that needs one and has none yet.
    fn bind<'a>(
        &mut self,
        source: &Source,
        ids: impl Iterator<Item = (&'a str, &'a str)>,
        world: &Snapshot,
        since: VersionId,
    ) {
        let here = world.header.place();
        let applicable = self.all.iter().filter(|binding| binding.applies_to(source, &here));
        let known: HashSet<(&str, &str)> =
            applicable.map(|binding| (binding.recorded.as_str(), binding.present.as_str())).collect();
        let mut added = Vec::new();
        for (recorded, present) in ids {
            // An object is found under its own id with no binding, except in a migration, where ids prove nothing.
            let needs_binding = recorded != present || source.placement.is_some();
            if !needs_binding || known.contains(&(recorded, present)) {
                continue;
            }
            let stamp = world.header.adapters.get(id::adapter(present));
            let lasts_one_session = stamp.is_some_and(|stamp| stamp.scope == Scope::Session);
            added.push(Binding {
                source: source.place.clone(),
                placement: source.placement.clone(),
                recorded: recorded.to_owned(),
                present: present.to_owned(),
                since,
                session: if lasts_one_session { world.header.session.clone() } else { None },
                referrers: BTreeSet::new(),
            });
        }
        self.all.extend(added);
    }

    /// Notes on each binding the objects whose callbacks asked `ctx.resolve` for it.
    fn note_referrers(&mut self, source: &Source, written: &[WrittenStep<'_>], here: &Place) {
        let mut referrers: HashMap<&str, Vec<String>> = HashMap::default();
        for write in written {
            for recorded in &write.result.resolved {
                referrers.entry(recorded).or_default().push(write.step.id.clone());
            }
        }
        for binding in self.all.iter_mut().filter(|binding| binding.applies_to(source, here)) {
            if let Some(referrers) = referrers.get(binding.recorded.as_str()) {
                binding.referrers.extend(referrers.iter().cloned());
            }
        }
    }
}

/// For the id that each written object had before, the id that it has now, which may be the same.
fn new_ids<'a>(plan: &'a Plan, written: &[WrittenStep<'a>], is_undo: bool) -> BTreeMap<&'a str, &'a str> {
    let mut new_ids = BTreeMap::new();
    for write in written {
        // An undo starts from the bindings of before the undone operation, which hold the ids of its safety Version.
        let old = if is_undo { Some(write.step.id.as_str()) } else { write.step.former_id() };
        if let Some(old) = old {
            new_ids.insert(old, write.present);
        }
    }
    if is_undo {
        // Objects that the undo had no need to write keep the ids that the undone operation gave them.
        for (old, present) in plan.aliases.iter() {
            new_ids.entry(old).or_insert(present);
        }
    }
    new_ids
}
