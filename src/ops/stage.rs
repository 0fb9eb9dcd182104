//! Writes every map's steps to an atomic world and verifies them, short of the commit. A dry run stops there.

use std::collections::BTreeSet;

use super::Plans;
use super::other_maps::{OtherMaps, Transition, disturbances};
use super::part::{Part, require_none};
use super::together::write_together;
use crate::changes::stored::{SourceChange, WrittenSource};
use crate::error::Result;
use crate::model::Scope;
use crate::worlds::World;
use crate::worlds::saved::SavedWorld;

/// `known_maps` are all of the world's.
pub(super) fn stage(world: &mut dyn World, parts: &mut [Part], known_maps: &[String]) -> Result<()> {
    let other_maps = read_other_maps(world, parts, known_maps);
    write_all(world, parts)?;
    // No map is verified before all are written, since one map's steps may disturb another.
    for part in parts.iter_mut() {
        part.verify(world)?;
        part.check_side_effects()?;
    }

    let (written, idle): (Vec<&Part>, Vec<&Part>) = parts.iter().partition(|part| part.planned.has_work());
    let written: Vec<Transition<'_>> = written.into_iter().filter_map(Part::transition).collect();
    let mut issues = Vec::new();
    for other in idle.into_iter().filter_map(Part::transition) {
        issues.extend(disturbances(other, &written)?);
    }
    if let Some(journal) = world.journal() {
        issues.extend(other_maps.disturbances(journal, &written)?);
    }
    require_none(issues)
}

fn write_all(world: &mut dyn World, parts: &mut [Part]) -> Result<()> {
    match parts {
        [only] => only.write(world),
        several => write_together(world, several),
    }
}

/// With the adapters that have steps. Ids that last one session would not match from one reading to the next.
fn read_other_maps(world: &mut dyn World, parts: &[Part], known_maps: &[String]) -> OtherMaps {
    let mut adapters = BTreeSet::new();
    for planned in parts.iter().map(|part| &part.planned) {
        let is_lasting = |adapter: &&str| planned.world.registry[*adapter].stamp.scope == Scope::Persistent;
        adapters.extend(planned.plan.steps.iter().map(|step| step.adapter()).filter(is_lasting));
    }
    let adapters: Vec<String> = adapters.into_iter().map(str::to_owned).collect();
    let covered: Vec<&str> = parts.iter().map(|part| part.planned.place().map.as_str()).collect();
    match world.journal() {
        Some(journal) if !adapters.is_empty() => OtherMaps::read(journal, known_maps, &covered, &adapters),
        _ => OtherMaps::default(),
    }
}

/// What the plans' steps would do to files and rows, from running them on a scratch copy.
///
/// Steps that would not verify are what an adapter's author most wants to see, so that is given beside the changes.
pub(crate) fn rehearse(world: &mut SavedWorld, plans: Plans) -> Result<(Vec<SourceChange>, Result<()>)> {
    let mut parts: Vec<Part> = plans.maps.into_iter().map(Part::new).collect();
    // The map's file has no scratch copy, and the plan says all that would happen to it.
    for part in &mut parts {
        part.planned.plan.map_edit = None;
    }
    world.reset_scratch();
    let staged = parts
        .iter()
        .try_for_each(|part| part.planned.read_again(world).map(drop))
        .and_then(|()| stage(world, &mut parts, &plans.known_maps));
    let sources = world.written_sources();
    world.end();
    Ok((sources?.iter().map(WrittenSource::change).collect(), staged))
}
