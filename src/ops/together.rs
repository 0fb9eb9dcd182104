//! Writing several maps of one world, which may share an id counter or an adapter's very objects.
//!
//! Every map's opening removals run before any other step, so an id that passed from one map to another is free again
//! when its first owner comes back. An adapter that must pick a new id is told those that other maps' steps will need.

use std::collections::{BTreeMap, BTreeSet};

use super::part::Part;
use crate::changes::diff::diff;
use crate::changes::plan::{Op, Step, StepResult};
use crate::error::{Result, WorldError};
use crate::model::{Snapshot, id};
use crate::worlds::{Batch, World, Written};

#[derive(Clone, Copy)]
enum Pass {
    OpeningRemovals,
    TheRest,
}

/// Where an adapter's steps on one map take effect.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writer {
    ThisMap,
    /// The adapter has the same objects on every map, and the part with this index has the same steps.
    Earlier(usize),
}

/// Stages every part's steps, and stops at the first failure.
pub(super) fn write_together(world: &mut dyn World, parts: &mut [Part]) -> Result<()> {
    let mut writers = vec![BTreeMap::new(); parts.len()];
    for pass in [Pass::OpeningRemovals, Pass::TheRest] {
        for (index, writers) in writers.iter_mut().enumerate() {
            let steps = pass.steps_of(&parts[index]);
            choose_writers(world, parts, index, &steps, writers)?;
            let (own, shared): (Vec<usize>, Vec<usize>) = steps
                .into_iter()
                .partition(|&step| writers[parts[index].planned.plan.steps[step].adapter()] == Writer::ThisMap);
            write_steps(world, parts, index, &own)?;
            if !shared.is_empty() {
                copy_shared_results(parts, index, writers);
            }
        }
    }
    Ok(())
}

impl Pass {
    /// The indexes of its steps in a part's plan.
    fn steps_of(self, part: &Part) -> Vec<usize> {
        let steps = &part.planned.plan.steps;
        let opening = steps.iter().take_while(|step| step.op == Op::Remove).count();
        match self {
            Self::OpeningRemovals => (0..opening).collect(),
            Self::TheRest => (opening..steps.len()).collect(),
        }
    }
}

/// Before an adapter's first step on a map, looks whether another map's steps have already changed its objects.
fn choose_writers(
    world: &mut dyn World,
    parts: &[Part],
    index: usize,
    steps: &[usize],
    writers: &mut BTreeMap<String, Writer>,
) -> Result<()> {
    let planned = &parts[index].planned;
    let adapters = steps.iter().map(|&step| planned.plan.steps[step].adapter());
    let undecided: BTreeSet<&str> = adapters.filter(|adapter| !writers.contains_key(*adapter)).collect();
    if undecided.is_empty() {
        return Ok(());
    }
    let changes = diff(&planned.world.snapshot, &planned.read_again(world)?.snapshot)?;
    let disturbed: BTreeSet<&str> = changes.ids().map(id::adapter).collect();
    for adapter in undecided {
        let writer = if disturbed.contains(adapter) {
            let twin = parts[..index].iter().position(|earlier| has_same_work(earlier, &parts[index], adapter));
            Writer::Earlier(twin.ok_or_else(|| WorldError::SharedByMaps {
                adapter: adapter.to_owned(),
                map: planned.place().map.clone(),
            })?)
        } else {
            Writer::ThisMap
        };
        writers.insert(adapter.to_owned(), writer);
    }
    Ok(())
}

/// Whether an adapter had the same objects on two maps, and has the same steps there.
fn has_same_work(one: &Part, other: &Part, adapter: &str) -> bool {
    let same_objects = |one: &Snapshot, other: &Snapshot| {
        one.records
            .of_adapter(adapter)
            .map(|record| record.id)
            .eq(other.records.of_adapter(adapter).map(|record| record.id))
    };
    steps_of(one, adapter).eq(steps_of(other, adapter))
        && same_objects(&one.planned.world.snapshot, &other.planned.world.snapshot)
}

fn steps_of<'a>(part: &'a Part, adapter: &'a str) -> impl Iterator<Item = &'a Step> {
    part.planned.plan.steps.iter().filter(move |step| step.adapter() == adapter)
}

fn write_steps(world: &mut dyn World, parts: &mut [Part], index: usize, indexes: &[usize]) -> Result<()> {
    if indexes.is_empty() {
        return Ok(());
    }
    let planned = &parts[index].planned;
    let steps: Vec<Step> = indexes.iter().map(|&step| planned.plan.steps[step].clone()).collect();
    let creates = steps.iter().any(|step| step.op == Op::Create);
    let reserved = if creates { reserved_ids(&parts[index..]) } else { Vec::new() };
    world.turn_to(&planned.place().map);
    let Written { results, error, .. } =
        world.write(&Batch { steps: &steps, reserved: &reserved, map_edit: None, ..Batch::of(&planned.plan) });
    for (&step, result) in indexes.iter().zip(results) {
        parts[index].results[step] = result;
    }
    error.map_or(Ok(()), Err)
}

/// The ids that the first of these parts must not hand out: those that it has freed, and those that the others create.
fn reserved_ids(parts: &[Part]) -> Vec<&str> {
    let freed = parts[0].planned.plan.steps.iter().filter(|step| step.op == Op::Remove);
    let created = parts[1..].iter().flat_map(|part| &part.planned.plan.steps).filter(|step| step.op == Op::Create);
    freed.chain(created).map(Step::world_id).collect()
}

/// Gives each step of a shared adapter the result of its twin.
fn copy_shared_results(parts: &mut [Part], index: usize, writers: &BTreeMap<String, Writer>) {
    for (adapter, &writer) in writers {
        let Writer::Earlier(twin) = writer else { continue };
        let results: Vec<StepResult> = results_of(&mut parts[twin], adapter).map(|result| result.clone()).collect();
        for (result, twin) in results_of(&mut parts[index], adapter).zip(results) {
            *result = twin;
        }
    }
}

fn results_of<'a>(part: &'a mut Part, adapter: &'a str) -> impl Iterator<Item = &'a mut StepResult> {
    let steps = part.planned.plan.steps.iter().zip(&mut part.results);
    steps.filter(move |(step, _)| step.adapter() == adapter).map(|(_, result)| result)
}
