//! What is kept of an operation, so that it can be undone and so that the next plan knows who is who.

use std::collections::{BTreeMap, BTreeSet};

use super::Planned;
use crate::changes::diff::{Diff, diff, is_replacement};
use crate::changes::identity::{Birth, Deed, State};
use crate::changes::plan::{NodeResult, Op, Outcome, Step, StepResult, renamed_baseline};
use crate::error::Result;
use crate::model::{Header, RecordRef, Records, Snapshot, id};
use crate::storage::store::{Baselines, OperationResult, OperationState, Trace, TrackingUpdate};

/// A plan and what is known of its steps.
#[derive(Clone, Copy)]
pub(super) struct Effects<'a> {
    pub planned: &'a Planned,
    pub results: &'a [StepResult],
    pub nodes: &'a NodeResult,
    /// The world afterwards, if it could be read.
    pub after: Option<&'a Snapshot>,
}

impl<'a> Effects<'a> {
    /// The steps that reached the world, or may have.
    fn tried(&self) -> impl Iterator<Item = (&'a Step, &'a StepResult)> {
        let steps = self.planned.plan.steps.iter().zip(self.results);
        steps.filter(|(_, result)| result.outcome != Outcome::Skipped && !result.was_stale)
    }

    /// The ids, from before and after, of what the steps touched or may have.
    fn touched(&self) -> BTreeSet<String> {
        let mut ids = BTreeSet::new();
        for (step, result) in self.tried() {
            // A creation that got another id never touched the one that it asked for.
            if step.op != Op::Create || result.present.is_none() {
                ids.insert(step.world_id().to_owned());
            }
            ids.extend(result.present.clone());
        }
        ids
    }

    pub fn to_store(self, state: OperationState) -> OperationResult {
        let before = &self.planned.world;
        let mut trace = Trace { touched: self.touched(), ..Trace::default() };
        if self.nodes.outcome != Outcome::Skipped {
            trace.map_edit.clone_from(&self.planned.plan.map_edit);
            trace.unwritten_nodes.clone_from(&self.nodes.left);
        }
        let mut left: BTreeMap<&str, RecordRef<'_>> = BTreeMap::new();
        for (step, result) in self.tried() {
            match (step.target(), &result.present) {
                (Some(target), None) if step.op == Op::Create => {
                    trace.unconfirmed.insert(target.id.to_owned());
                    left.insert(target.id, target);
                }
                // A rebuilt file that is empty again after an undo does no harm.
                _ if step.op == Op::Set && id::is_layout(&step.id) => {}
                _ if step.op == Op::Set && before.is_kernel(&step.id) => trace.kernel.push(step.id.clone()),
                _ => {}
            }
        }

        let mut header = Header::new(&before.snapshot.header.map);
        if let Some(after) = self.after {
            for new in trace.touched.iter().filter_map(|id| after.records.find(id)) {
                if before.snapshot.records.find(new.id).is_some_and(|old| is_replacement(old, new)) {
                    trace.replaced.insert(new.id.to_owned());
                }
                left.insert(new.id, new);
            }
            header.resources = after.header.resources.clone();
        }
        let left = Snapshot { header, records: Records::of(left.into_values()) };
        OperationResult { state, left, tracking: self.tracking(), trace }
    }

    pub fn tracking(&self) -> TrackingUpdate {
        TrackingUpdate { deed: self.deed(), baselines: self.baselines() }
    }

    fn deed(&self) -> Deed {
        let Self { planned, results, after, .. } = *self;
        let mut deed = Deed {
            source: planned.plan.source.clone(),
            before: planned.world.snapshot.clone(),
            // Files that are put back whole bring back objects that this reading does not show.
            after: after.filter(|_| planned.files_kept_by().is_none()).cloned(),
            freed: BTreeSet::new(),
            updated: Vec::new(),
            births: Vec::new(),
            links: after.map(|after| planned.plan.links_found(results, after)).unwrap_or_default(),
            sharing: planned.deployment().map(|deployment| deployment.sharing.clone()),
            undoes_to: planned.reversal().and_then(|reversal| reversal.identities_before.clone()),
        };
        for (step, result) in self.tried() {
            let id = step.world_id().to_owned();
            let has_new_id = result.present.as_ref().is_some_and(|present| *present != id);
            match step.op {
                Op::Create => deed.births.extend(self.birth(step, result)),
                Op::Update if has_new_id => {
                    deed.freed.insert(id);
                    deed.births.extend(self.birth(step, result));
                }
                Op::Remove if result.outcome == Outcome::Applied => {
                    deed.freed.insert(id);
                }
                Op::Update | Op::Remove => deed.updated.push(id),
                Op::Set => {}
            }
        }
        deed
    }

    fn birth(&self, step: &Step, result: &StepResult) -> Option<Birth> {
        let written = result.present.as_deref().zip(self.after).and_then(|(id, after)| after.records.find(id));
        Some(Birth {
            id: result.present.as_deref().unwrap_or(step.world_id()).to_owned(),
            life: self.planned.plan.source.life_of(&step.id).to_owned(),
            state: State::of(written.or(step.recorded())?),
            is_confirmed: result.present.is_some(),
        })
    }

    /// What deploys have left in the place from now on.
    fn baselines(&self) -> Baselines {
        let Self { planned, results, nodes, after } = *self;
        let mut baselines = planned.baselines.clone();
        let renames = self.renames();
        if !renames.is_empty() {
            baselines.drift = baselines.drift.map(|baseline| renamed_baseline(baseline, &renames));
        }
        let Some((deployment, after)) = planned.deployment().zip(after) else { return baselines };
        if planned.plan.map_edit.is_none() || nodes.outcome == Outcome::Applied {
            baselines.map = deployment.next_map;
        }
        deployment.next_baselines(&baselines, &planned.plan, results, &self.touched(), [&planned.world.snapshot, after])
    }

    /// From the id that the drift baseline has an object under to the other one that it has now.
    fn renames(&self) -> BTreeMap<String, String> {
        // An undo starts from the baseline of before the undone operation, which has the ids of its safety Version.
        let is_undo = self.planned.reversal().is_some();
        let unwritten = self.planned.plan.aliases.iter().filter(|_| is_undo);
        let written = self.tried().filter_map(|(step, result)| {
            let old = if is_undo { step.id.as_str() } else { step.former_id()? };
            Some((old, result.present.as_deref()?))
        });
        let ids: BTreeMap<&str, &str> = unwritten.chain(written).collect();
        ids.into_iter().filter(|(old, new)| old != new).map(|(old, new)| (old.to_owned(), new.to_owned())).collect()
    }

    /// How the objects and resources that no step names have changed.
    pub fn unplanned(&self) -> Result<Diff> {
        let Some(after) = self.after else { return Ok(Diff::default()) };
        let touched = self.touched();
        let mut changes = diff(&self.planned.world.snapshot, after)?;
        for records in [&mut changes.added, &mut changes.removed] {
            *records = Records::of(records.packed().filter(|record| !touched.contains(record.id)));
        }
        changes.changed.retain(|change| !touched.contains(&change.id));
        changes.resources.retain(|change| !touched.contains(&change.id));
        Ok(changes)
    }
}
