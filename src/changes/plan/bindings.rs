//! Recorded objects that an addon gave another id when it created them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Plan, StepResult};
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
}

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

impl Binding {
    fn applies_to(&self, source: &Source, here: &Place) -> bool {
        let ages = source.place == *here && source.placement.is_none();
        self.source == source.place
            && self.placement == source.placement
            && !(ages && source.version > Some(self.since))
    }

    fn is_stale(&self, world: &Snapshot) -> bool {
        self.session.is_some() && self.session != world.header.session
    }
}

impl Bindings {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Ends those whose object is seen to be gone.
    pub fn end_gone(&mut self, world: &Snapshot) {
        self.all.retain(|binding| match world.header.adapters.get(id::adapter(&binding.present)) {
            Some(_) if binding.is_stale(world) => false,
            // Outside of a cover it may be there unseen.
            Some(stamp) => stamp.cover.is_some() || world.records.contains(&binding.present),
            None => true,
        });
    }

    /// Where the records of `target` are in the world. The oldest binding that applies to a record wins.
    pub fn aliases(&self, source: &Source, target: &Snapshot, world: &Snapshot) -> Aliases {
        let mut aliases = if source.placement.is_some() { Aliases::only_bound() } else { Aliases::default() };
        let here = world.header.place();
        // A filtered export may name a parent that it does not hold.
        let parents: HashSet<&str> =
            target.records.packed().take_while(|_| !self.is_empty()).filter_map(|record| record.parent()).collect();
        for binding in self.all.iter().filter(|binding| binding.applies_to(source, &here) && !binding.is_stale(world)) {
            let is_recorded = target.records.contains(&binding.recorded) || parents.contains(binding.recorded.as_str());
            if is_recorded && world.records.contains(&binding.present) {
                aliases.bind(&binding.recorded, &binding.present);
                binding.referrers.iter().for_each(|referrer| aliases.refer(referrer, &binding.recorded));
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
        let written = || {
            plan.steps.iter().zip(results).filter_map(|(step, result)| Some((step, result.present.as_deref()?, result)))
        };
        let mut moved: HashMap<&str, &str> = HashMap::default();
        for (step, present, _) in written() {
            let old = if is_undo { Some(step.id.as_str()) } else { step.former_id() };
            moved.extend(old.map(|old| (old, present)));
        }
        if is_undo {
            plan.aliases.iter().for_each(|(old, present)| {
                moved.entry(old).or_insert(present);
            });
        }
        let reused: HashSet<&str> = written().map(|(_, present, _)| present).collect();
        self.all.retain(|binding| {
            moved.contains_key(binding.present.as_str()) || !reused.contains(binding.present.as_str())
        });
        for binding in &mut self.all {
            moved.get(binding.present.as_str()).into_iter().for_each(|&new| binding.present = new.to_owned());
        }

        let here = world.header.place();
        let own_past = Source { place: here.clone(), version: Some(since), placement: None };
        let mut renames: Vec<(&str, &str)> = moved.into_iter().collect();
        renames.sort_unstable();
        let records: Vec<(&str, &str)> = written().map(|(step, present, _)| (step.id.as_str(), present)).collect();
        if plan.source.place != here && plan.source.placement.is_none() && !self.sources.contains(&plan.source.place) {
            self.sources.push(plan.source.place.clone());
        }
        let others = self.sources.iter().filter(|place| **place != plan.source.place);
        let others: Vec<Source> =
            others.map(|place| Source { place: place.clone(), version: None, placement: None }).collect();
        let renamed = std::iter::once(&own_past).chain(&others).map(|source| (source, &renames));
        for (source, pairs) in std::iter::once((&plan.source, &records)).chain(renamed) {
            let applicable = self.all.iter().filter(|binding| binding.applies_to(source, &here));
            let known: HashSet<(String, String)> =
                applicable.map(|binding| (binding.recorded.clone(), binding.present.clone())).collect();
            for &(recorded, present) in pairs {
                if (recorded != present || source.placement.is_some())
                    && !known.contains(&(recorded.to_owned(), present.to_owned()))
                {
                    let by_session = world
                        .header
                        .adapters
                        .get(id::adapter(present))
                        .is_some_and(|stamp| stamp.scope == Scope::Session);
                    self.all.push(Binding {
                        source: source.place.clone(),
                        placement: source.placement.clone(),
                        recorded: recorded.to_owned(),
                        present: present.to_owned(),
                        since,
                        session: world.header.session.clone().filter(|_| by_session),
                        referrers: BTreeSet::new(),
                    });
                }
            }
        }

        let mut referrers: HashMap<&str, Vec<String>> = HashMap::default();
        for (step, _, result) in written() {
            result.resolved.iter().for_each(|recorded| referrers.entry(recorded).or_default().push(step.id.clone()));
        }
        for binding in self.all.iter_mut().filter(|binding| binding.applies_to(&plan.source, &here)) {
            binding.referrers.extend(referrers.get(binding.recorded.as_str()).into_iter().flatten().cloned());
        }
        renames.into_iter().filter(|(old, new)| old != new).map(|(old, new)| (old.to_owned(), new.to_owned())).collect()
    }
}
