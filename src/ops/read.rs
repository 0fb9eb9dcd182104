//! Reading a world: to store it, to compare it, or to plan.

use super::Target;
use crate::changes::diff::{Diff, diff_selected};
use crate::changes::plan::Reading;
use crate::error::{AdapterError, AdapterFault, Result};
use crate::model::filter::Filter;
use crate::model::registry::{Registry, validate};
use crate::model::{Place, Records, RecordsBuilder, Snapshot, UNREADABLE, id};
use crate::storage::store::{Details, Memory, Origin, Saved, Store};
use crate::worlds::script::require_adapters;
use crate::worlds::world::{World, journaled};

/// Ends a commit that a crash interrupted, and logs how it ended.
pub(crate) fn settle(world: &mut dyn World, store: &mut Store) -> Result<()> {
    journaled(world)
        .map_or(Ok(()), |world| world.mend(&mut |operation, state| store.settle_operation(operation, state)))
}

pub(super) fn read(world: &mut dyn World, adapters: &[String]) -> Result<Reading> {
    Ok(Reading { snapshot: world.read(adapters)?, registry: world.adapters()? })
}

/// The place's memory, less the bindings whose objects are gone from `world`.
pub(super) fn remember(store: &mut Store, world: &Snapshot, is_trusted: bool) -> Result<Memory> {
    let place = world.header.place();
    let stored = store.memory(&place)?;
    let mut memory = stored.clone();
    memory.bindings.end_gone(world);
    if is_trusted {
        // Looking at a world must work with a store that cannot be written. The next look ends them instead.
        drop(store.revise_memory(&place, &stored, &memory));
    }
    Ok(memory)
}

/// A valid snapshot of `place`, and whether it is of all its adapters. The store gets ready for it meanwhile.
pub(crate) fn take_for_store(
    world: &mut dyn World,
    store: &mut Store,
    place: &Place,
    adapters: &[String],
) -> Result<(Snapshot, Origin)> {
    settle(world, store)?;
    std::thread::scope(|scope| {
        scope.spawn(|| store.prepare_for(place));
        let registry = world.adapters()?;
        require_adapters(adapters, registry.keys())?;
        let snapshot = world.read(adapters)?;
        validate(&snapshot, &registry)?;
        let origin = if snapshot.header.adapters.len() < registry.len() { Origin::Subset } else { Origin::Capture };
        Ok((snapshot, origin))
    })
}

pub(crate) fn store_capture(store: &mut Store, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
    let saved = store.add(snapshot, details)?;
    // Damaged bindings are no reason to fail a capture that is already stored.
    drop(remember(store, snapshot, true));
    Ok(saved)
}

/// A world against a Version.
pub(crate) struct Status {
    /// The Version, upgraded.
    pub before: Snapshot,
    pub world: Snapshot,
    pub diff: Diff,
    pub warnings: Vec<String>,
}

pub(crate) fn status(world: &mut dyn World, store: &mut Store, target: &Target, filter: &Filter) -> Result<Status> {
    settle(world, store)?;
    let (before, warnings) = upgraded(world, &target.snapshot, filter)?;
    let now = read(world, filter.adapters())?.snapshot;
    let aliases = remember(store, &now, true)?.bindings.aliases(&target.source(&now), &before, &now);
    Ok(Status { diff: diff_selected(&before, &now, filter, &aliases)?, before, world: now, warnings })
}

/// The filter's adapters of a snapshot, as the installed adapters would have recorded them.
pub(super) fn upgraded(world: &mut dyn World, snapshot: &Snapshot, filter: &Filter) -> Result<(Snapshot, Vec<String>)> {
    let registry: Registry = world.adapters()?;
    require_adapters(filter.adapters(), registry.keys().chain(snapshot.header.adapters.keys()))?;
    let (mut snapshot, mut warnings) = (snapshot.of_adapters(filter.adapters()), Vec::new());
    for (name, adapter) in &registry {
        let Some(stamp) = snapshot.header.adapters.get_mut(name) else { continue };
        let (from, to) = (stamp.version_number(), adapter.stamp.version_number());
        match world.extras().0.filter(|_| from < to && adapter.can_upgrade) {
            Some(scripts) => {
                stamp.version = adapter.stamp.version;
                let (old, others) = snapshot
                    .records
                    .packed()
                    .partition::<Vec<_>, _>(|record| id::adapter(record.id) == name && record.kind() != UNREADABLE);
                let mut builder = RecordsBuilder::default();
                scripts.upgrade(name, from, &Records::of(old))?.iter().for_each(|record| builder.push(record.as_ref()));
                others.into_iter().for_each(|record| builder.push(record));
                let twice = |id| {
                    AdapterError::new(AdapterFault::DuplicateId, name, format!("upgrade gave two records the id {id}"))
                };
                snapshot.records = builder.finish().map_err(twice)?;
            }
            None if from != to => {
                let cause = if from < to { "has no `upgrade`" } else { "cannot read newer records" };
                warnings.push(format!(
                    "the versions of adapter {name} differ: {from} was recorded, and {to} is installed and {cause}"
                ));
            }
            None => {}
        }
    }
    Ok((snapshot, warnings))
}
