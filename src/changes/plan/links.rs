//! Links in a plan: none may land on a stranger, and each follows its target to the id that it is given.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Op, Outcome, Plan, Reading, Refusal, RefusalReason, Step, StepData, StepResult};
use crate::changes::diff::{Aliases, link_keys};
use crate::model::links::{self, Keys};
use crate::model::{Header, RecordBuf, RecordRef, Snapshot};

/// The full ids that a record holds in the links that its adapter declares.
pub(super) fn declared_targets(record: RecordRef<'_>, header: &Header) -> Vec<String> {
    links::targets(record, header.adapters.get(record.adapter()).into_iter().flat_map(|stamp| &stamp.links))
}

/// Takes out the steps that would write a link to an object which stays absent while another holds its id.
pub(super) fn refuse_strangers(steps: &mut Vec<Step>, world: &Snapshot, aliases: &Aliases) -> Vec<Refusal> {
    if aliases.is_empty() && aliases.taken_over().is_empty() {
        return Vec::new();
    }
    let created: HashSet<&str> = steps.iter().filter(|step| step.op == Op::Create).map(|step| &*step.id).collect();
    let removed: HashSet<&str> = steps.iter().filter(|step| step.op == Op::Remove).map(Step::world_id).collect();
    let mut refusals = Vec::new();
    let mut dropped = HashSet::default();
    for step in steps.iter() {
        let Some(record) = step.recorded() else { continue };
        // A link whose target was gone even then is the step's doing only if the object does not have it already.
        let is_revived = |id: &String| {
            let object = world.records.find(step.world_id()).filter(|_| step.op == Op::Update);
            aliases.taken_over().contains(id)
                && world.records.contains(id)
                && !removed.contains(id.as_str())
                && !object.is_some_and(|object| declared_targets(object, &world.header).contains(id))
        };
        let is_stranger = |id: &String| (aliases.is_estranged(id) || is_revived(id)) && !created.contains(id.as_str());
        if let Some(target) = declared_targets(record, &world.header).into_iter().find(is_stranger) {
            let detail = format!("it links to {target}, which is gone, and another object has that id");
            refusals.push(Refusal::of(record, RefusalReason::LinkConflict, detail));
            dropped.insert((step.op.name(), step.world_id().to_owned()));
            dropped.extend(step.replaces().map(|id| (Op::Remove.name(), id.to_owned())));
        }
    }
    steps.retain(|step| !dropped.contains(&(step.op.name(), step.world_id().to_owned())));
    refusals
}

impl Plan {
    /// Updates for the written objects whose links were set before their targets had their ids, or were not resolved.
    ///
    /// Each comes with the index of its step, and is to be written with [`Plan::aliases_after`].
    pub(crate) fn relinks(&self, results: &[StepResult], after: &Reading) -> Vec<(usize, Step)> {
        let aliases = self.aliases_after(results);
        // The index of each creation that did not get the id that `ctx.resolve` had promised for it.
        let mut surprises: HashMap<&str, usize> = HashMap::default();
        for (index, (step, result)) in self.steps.iter().zip(results).enumerate() {
            if result.present.as_deref().is_some_and(|present| present != step.world_id()) {
                surprises.insert(&step.id, index);
            }
        }

        let mut relinks = Vec::new();
        for (index, (step, result)) in self.steps.iter().zip(results).enumerate() {
            let Some((record, object)) = written(step, result, &after.snapshot) else { continue };
            let is_early = |id: &String| surprises.get(id.as_str()).is_some_and(|&creation| creation >= index);
            let stamp = after.snapshot.header.adapters.get(record.adapter());
            let unasked = |id: &str| {
                aliases.bound(id).filter(|present| *present != id && !result.resolved.iter().any(|asked| asked == id))
            };
            let is_unresolved = declared_targets(record, &after.snapshot.header).iter().any(|id| unasked(id).is_some());
            let can_update = after.registry.get(record.adapter()).is_some_and(|adapter| adapter.can_update);
            if let Some(stamp) = stamp
                && can_update
                && (is_unresolved || result.resolved.iter().any(is_early))
            {
                let mut relinked = links::with_new_ids(record, &stamp.links, unasked).as_ref().unpack();
                relinked.parent = record.parent().map(str::to_owned);
                let target = RecordBuf { id: object.id.to_owned(), ..relinked.pack() };
                relinks.push((index, Step::new(&step.id, StepData::Update { expected: object.to_buf(), target })));
            }
        }
        relinks
    }

    /// By adapter, the keys in which written objects hold what `ctx.resolve` gave.
    pub(crate) fn links_found(&self, results: &[StepResult], after: &Snapshot) -> BTreeMap<String, Keys> {
        let aliases = self.aliases_after(results);
        let mut found: BTreeMap<String, Keys> = BTreeMap::new();
        for (step, result) in self.steps.iter().zip(results).filter(|(_, result)| !result.resolved.is_empty()) {
            let Some((record, object)) = written(step, result, after) else { continue };
            for key in link_keys(record, object, &aliases) {
                found.entry(step.adapter().to_owned()).or_default().insert(key);
            }
        }
        found
    }
}

/// The record that a step wrote, and the object that came of it.
fn written<'a>(step: &'a Step, result: &StepResult, after: &'a Snapshot) -> Option<(RecordRef<'a>, RecordRef<'a>)> {
    let object = after.records.find(result.present.as_deref().filter(|_| result.outcome == Outcome::Applied)?)?;
    Some((step.recorded()?, object))
}
