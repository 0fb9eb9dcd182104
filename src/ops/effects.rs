//! What is kept of an operation, so that it can be undone and so that the next plan knows where things are.

use std::collections::{BTreeMap, BTreeSet};

use super::Planned;
use crate::changes::diff::{Diff, diff, is_replacement};
use crate::changes::plan::{Op, Outcome, StepResult, next_baseline, renamed_baseline};
use crate::error::Result;
use crate::model::{Header, RecordRef, Records, Snapshot, VersionId};
use crate::storage::store::{OperationResult, OperationState, Trace, Tracking};

/// A plan and what is known of its steps.
#[derive(Clone, Copy)]
pub(super) struct Effects<'a> {
    pub planned: &'a Planned,
    pub results: &'a [StepResult],
    /// The world afterwards, if it could be read.
    pub after: Option<&'a Snapshot>,
}

impl Effects<'_> {
    /// The ids, from before and after, of what the steps touched or may have.
    fn touched(&self) -> BTreeSet<String> {
        let mut ids = BTreeSet::new();
        for (step, result) in self.planned.plan.steps.iter().zip(self.results) {
            if result.outcome == Outcome::Skipped || result.was_stale {
                continue;
            }
            // A creation that got another id never touched the one that it asked for.
            if step.op != Op::Create || result.present.is_none() {
                ids.insert(step.world_id().to_owned());
            }
            ids.extend(result.present.clone());
        }
        ids
    }

    pub fn to_store(self, safety: VersionId, state: OperationState) -> OperationResult {
        let before = &self.planned.world;
        let mut trace = Trace { touched: self.touched(), ..Trace::default() };
        let mut left: BTreeMap<&str, RecordRef<'_>> = BTreeMap::new();
        for (step, result) in self.planned.plan.steps.iter().zip(self.results) {
            if result.outcome == Outcome::Skipped {
                continue;
            }
            match (step.target(), &result.present, step.former_id()) {
                (Some(target), None, _) if step.op == Op::Create => {
                    trace.unconfirmed.insert(target.id.to_owned());
                    left.insert(target.id, target);
                }
                (_, Some(new), Some(old)) if new != old => {
                    trace.renamed.insert(old.to_owned(), new.clone());
                }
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
        OperationResult { state, left, tracking: self.tracking(safety), trace }
    }

    /// The place's bindings and baseline from now on.
    pub fn tracking(&self, safety: VersionId) -> Tracking {
        let planned = self.planned;
        let mut tracking = planned.tracking.clone();
        let is_undo = planned.reversal().is_some();
        let renames = tracking.bindings.learn(&planned.plan, self.results, &planned.world.snapshot, safety, is_undo);
        if !renames.is_empty() {
            tracking.baseline = tracking.baseline.map(|baseline| renamed_baseline(baseline, &renames));
        }
        let Some(after) = self.after else { return tracking };
        // Files that are put back whole bring back objects that this reading does not show.
        if planned.files_kept_by().is_none() {
            tracking.bindings.end_gone(after);
        }
        if let Some(drift) = planned.drift() {
            tracking.baseline = Some(next_baseline(tracking.baseline.as_ref(), drift, &self.touched(), after));
        }
        tracking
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
