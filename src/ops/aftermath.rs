//! What is kept of an operation, so that it can be undone and so that the next plan knows where things are.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Proposal;
use crate::changes::diff::{Aliases, Comparer, Diff, diff, is_replacement};
use crate::changes::plan::{Op, Outcome, Reading, StepResult, next_baseline, renamed_baseline};
use crate::error::Result;
use crate::model::{Header, RecordRef, Records, Snapshot, VersionId};
use crate::storage::store::{Aftermath, Memory, State, Trace};

/// The ids, from before and after, of what the steps touched or may have.
fn touched(proposal: &Proposal, results: &[StepResult]) -> BTreeSet<String> {
    let tried = proposal
        .plan
        .steps
        .iter()
        .zip(results)
        .filter(|(_, result)| result.outcome != Outcome::Skipped && !result.was_stale);
    let ids = tried.flat_map(|(step, result)| {
        let asked_for = (step.op != Op::Create || result.present.is_none()).then(|| step.world_id());
        asked_for.into_iter().chain(result.present.as_deref())
    });
    ids.map(str::to_owned).collect()
}

/// `after` is the world afterwards, if it could be read.
pub(super) fn aftermath(
    proposal: &Proposal,
    results: &[StepResult],
    after: Option<&Reading>,
    safety: VersionId,
    state: State,
) -> Aftermath {
    let before = &proposal.world;
    let mut trace = Trace { touched: touched(proposal, results), ..Trace::default() };
    let mut left: BTreeMap<&str, RecordRef<'_>> = BTreeMap::new();
    for (step, result) in
        proposal.plan.steps.iter().zip(results).filter(|(_, result)| result.outcome != Outcome::Skipped)
    {
        let old = step.expected.as_ref().map(|record| &record.id).or(step.replaces.as_ref());
        match (&step.target, &result.present, old) {
            (Some(target), None, _) if step.op == Op::Create => {
                trace.unconfirmed.insert(target.id.clone());
                left.insert(&target.id, target.as_ref());
            }
            (_, Some(new), Some(old)) if new != old => {
                trace.renamed.insert(old.clone(), new.clone());
            }
            _ if before.is_kernel(&step.id) && step.op == Op::Set => trace.kernel.push(step.id.clone()),
            _ => {}
        }
    }
    let mut header = Header::new(&before.snapshot.header.map);
    if let Some(Reading { snapshot, .. }) = after {
        for new in trace.touched.iter().filter_map(|id| snapshot.records.find(id)) {
            let is_other = before.snapshot.records.find(new.id).is_some_and(|old| is_replacement(old, new));
            trace.replaced.extend(is_other.then(|| new.id.to_owned()));
            left.insert(new.id, new);
        }
        header.resources = snapshot.header.resources.clone();
    }
    let left = Snapshot { header, records: Records::of(left.into_values()) };
    Aftermath { state, left, memory: memory_after(proposal, results, after, safety), trace }
}

pub(super) fn memory_after(
    proposal: &Proposal,
    results: &[StepResult],
    after: Option<&Reading>,
    safety: VersionId,
) -> Memory {
    let mut memory = proposal.memory.clone();
    let renames =
        memory.bindings.learn(&proposal.plan, results, &proposal.world.snapshot, safety, proposal.undone.is_some());
    if !renames.is_empty() {
        memory.baseline = memory.baseline.map(|baseline| renamed_baseline(baseline, &renames));
    }
    if let Some(Reading { snapshot, .. }) = after {
        // Files that are put back whole bring back objects that this reading does not show.
        if !proposal.reinstates_files {
            memory.bindings.end_gone(snapshot);
        }
        if let Some(drift) = &proposal.drift {
            memory.baseline =
                Some(next_baseline(memory.baseline.as_ref(), drift, &touched(proposal, results), snapshot));
        }
    }
    memory
}

/// How the objects and resources that no step names have changed.
pub(super) fn side_effects(proposal: &Proposal, results: &[StepResult], after: &Snapshot) -> Result<Diff> {
    let (mut effects, touched) = (diff(&proposal.world.snapshot, after)?, touched(proposal, results));
    for records in [&mut effects.added, &mut effects.removed] {
        *records = Records::of(records.packed().filter(|record| !touched.contains(record.id)));
    }
    effects.changed.retain(|change| !touched.contains(&change.id));
    effects.resources.retain(|change| !touched.contains(&change.id));
    Ok(effects)
}

/// New objects that equal a creation whose reply was lost. With no id to go by, these are what it may have made.
pub(super) fn look_alikes<'a>(
    planned: impl Iterator<Item = RecordRef<'a>>,
    before: &Snapshot,
    now: &Snapshot,
) -> Vec<String> {
    let column = |record: RecordRef<'_>| record.pos().map_or(0, |pos| pos[0].floor() as i64);
    let mut by_column: HashMap<i64, Vec<RecordRef<'_>>> = HashMap::default();
    planned.for_each(|record| by_column.entry(column(record)).or_default().push(record));
    let aliases = Aliases::default();
    let comparer = Comparer::new(&before.header, &now.header, &aliases);
    let is_alike = |object: &RecordRef<'_>| {
        let mut nearby = (-1..=1).filter_map(|shift| by_column.get(&column(*object).saturating_add(shift))).flatten();
        // Its parent may have got a new id too.
        nearby.any(|record| {
            record.adapter() == object.adapter()
                && comparer.fields(*record, *object).iter().all(|field| field.path == "parent")
        })
    };
    let new = now.records.packed().filter(|object| !by_column.is_empty() && !before.records.contains(object.id));
    new.filter(is_alike).map(|object| object.id.to_owned()).collect()
}
