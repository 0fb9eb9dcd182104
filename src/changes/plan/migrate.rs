//! The plan of a migration. It only ever creates: an equal id in the world is another object.

use foldhash::HashSet;

use super::placement::extent;
use super::{Plan, Reading, Refusal, RefusalReason, RestoreOptions, Step, StepData};
use crate::advice::Warning;
use crate::changes::diff::Aliases;
use crate::changes::identity::{FreeIds, Source};
use crate::model::{Bounds, Record, RecordBuf, RecordRef, Records, UNREADABLE};

/// A record in its new place, or why its adapter will not put it there.
pub type Placed = Result<Record, String>;

/// `placed` has an entry for each of `selected`.
pub(crate) fn plan_migration(
    selected: &Records,
    placed: Vec<Placed>,
    source: Source,
    world: &Reading,
    aliases: Aliases,
) -> Plan {
    let present = &world.snapshot.records;
    let mut free_ids = FreeIds::new(selected, present);
    let mut planned_ids = HashSet::default();
    let mut steps = Vec::new();
    let mut refused = Vec::new();
    for (record, placed) in selected.packed().zip(placed) {
        // An earlier run of this migration has placed it already.
        if aliases.bound(record.id).is_some() {
            continue;
        }
        let mut target = match creatable(record, placed, world) {
            Ok(target) => target,
            Err(refusal) => {
                refused.push(refusal);
                continue;
            }
        };
        if present.contains(&target.id) || !planned_ids.insert(target.id.clone()) {
            // An id that the adapter's `place` chose stands for the spot, so no other would do.
            if target.id != record.id {
                refused.push(unsupported(record, format!("its place is occupied by {}", target.id)));
                continue;
            }
            target.id = free_ids.like(record.id);
        }
        steps.push(Step::new(record.id, StepData::Create { target, replaces: None }));
    }
    let mut plan = Plan::assemble(steps, refused, world, aliases, source, &RestoreOptions::default());
    let overlaps = overlaps(&plan, present);
    if !overlaps.is_empty() {
        plan.warn(Warning::Overlaps(overlaps));
    }
    plan
}

fn unsupported(record: RecordRef<'_>, detail: impl Into<String>) -> Refusal {
    Refusal::of(record, RefusalReason::UnsupportedOperation, detail)
}

/// The record in its new place, if the world's adapter can create it there.
fn creatable(record: RecordRef<'_>, placed: Placed, world: &Reading) -> Result<RecordBuf, Refusal> {
    let missing = |detail: String| Refusal::of(record, RefusalReason::AdapterMissing, detail);
    let name = record.adapter();
    let (Some(adapter), Some(stamp)) = (world.registry.get(name), world.snapshot.header.adapters.get(name)) else {
        return Err(missing(format!("adapter {name} is not installed there")));
    };
    if record.pos().is_none() || record.kind() == UNREADABLE {
        return Err(unsupported(record, "it has no position"));
    }
    if !adapter.can_create {
        return Err(unsupported(record, "the adapter has no create"));
    }
    if adapter.is_readonly("transform.pos") {
        return Err(unsupported(record, "the adapter declares its position read-only"));
    }
    let target = placed.map_err(|reason| unsupported(record, reason))?.pack();
    if !stamp.covers(target.as_ref().pos()) {
        return Err(missing("the adapter does not look where it would land".to_owned()));
    }
    Ok(target)
}

/// Boxes that only touch do not overlap; a point overlaps where it lies.
fn overlap(a: &Bounds, b: &Bounds) -> bool {
    (0..3).all(|axis| {
        let depth = a.max[axis].min(b.max[axis]) - a.min[axis].max(b.min[axis]);
        depth > 0.0 || depth == 0.0 && (a.min[axis] == a.max[axis] || b.min[axis] == b.max[axis])
    })
}

/// For each new object that would overlap one of the world's, the two ids.
fn overlaps(plan: &Plan, world: &Records) -> Vec<String> {
    // Leave out what an earlier run of this migration placed: any overlap with that was in the source too.
    let others = world.packed().filter(|object| !plan.aliases.is_claimed(object.id));
    let mut boxes: Vec<(Bounds, &str)> = others.filter_map(|object| Some((extent(object)?, object.id))).collect();
    boxes.sort_by(|a, b| a.0.min[0].total_cmp(&b.0.min[0]));

    // `reach[n]` is how far along X the boxes up to the nth extend. It only grows, so a binary search can skip all
    // those that end before a new object begins.
    let mut reach = Vec::with_capacity(boxes.len());
    let mut furthest = f64::MIN;
    for (bounds, _) in &boxes {
        furthest = furthest.max(bounds.max[0]);
        reach.push(furthest);
    }

    let mut overlaps = Vec::new();
    for step in &plan.steps {
        let Some(placed) = step.record().and_then(extent) else { continue };
        let first = reach.partition_point(|&reach| reach < placed.min[0]);
        let mut nearby = boxes[first..].iter().take_while(|(bounds, _)| bounds.min[0] <= placed.max[0]);
        if let Some((_, id)) = nearby.find(|(bounds, _)| overlap(bounds, &placed)) {
            overlaps.push(format!("{} with {id}", step.id));
        }
    }
    overlaps
}
