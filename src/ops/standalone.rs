//! The operations for a program that brings its own world and store. A project is opened through
//! [`Workspace`](crate::Workspace), which adds the project's rules to these.

use super::{Approval, Intent, Plans, Target, carry_out_locked, propose};
use crate::changes::plan::{Plan, Report, RestoreOptions};
use crate::error::Result;
use crate::model::Snapshot;
use crate::model::filter::Filter;
use crate::model::registry::validate;
use crate::storage::store::Store;
use crate::worlds::World;

/// Reads a world, and validates what it took against the adapters' schemas.
pub fn take(world: &mut dyn World) -> Result<Snapshot> {
    let snapshot = world.read(&[])?;
    validate(&snapshot, &world.adapters()?)?;
    Ok(snapshot)
}

/// What [`restore`] would do. Nothing is written to the world.
pub fn plan(world: &mut dyn World, store: &mut Store, target: &Snapshot, options: &RestoreOptions) -> Result<Plan> {
    let intent = Intent::Restore(Target::of(target, store)?, options.clone());
    Ok(propose(world, store, intent)?.plan)
}

/// Makes a world match a snapshot, and verifies that it does. The store gets a safety Version for [`undo`].
///
/// An invalid snapshot or a refusal changes nothing. A snapshot that names another world is refused. In a
/// [`Workspace`](crate::Workspace), that holds only for another world of the same project.
pub fn restore(
    world: &mut dyn World,
    store: &mut Store,
    target: &Snapshot,
    options: &RestoreOptions,
) -> Result<Report> {
    let intent = Intent::Restore(Target::of(target, store)?, options.clone());
    run(world, store, intent, &Approval::given().skip_refused(options.skip_refused))
}

/// Carries out the steps of a plan, unless what they touch has changed since. What it refuses is left alone.
pub fn apply(world: &mut dyn World, store: &mut Store, plan: &Plan) -> Result<Report> {
    run(world, store, Intent::Apply(plan.clone()), &Approval::given().skip_refused(true))
}

/// Puts back what the last operation on a world touched. A second undo redoes it.
pub fn undo(world: &mut dyn World, store: &mut Store) -> Result<Report> {
    let place = world.read(&[])?.header.place();
    run(world, store, Intent::Undo(place, Filter::default()), &Approval::given())
}

fn run(world: &mut dyn World, store: &mut Store, intent: Intent, approval: &Approval) -> Result<Report> {
    let reports = world
        .begin()
        .and_then(|()| propose(world, store, intent))
        .and_then(|planned| carry_out_locked(world, store, Plans::of_one_map(planned), approval));
    world.end();
    Ok(reports?.remove(0))
}
