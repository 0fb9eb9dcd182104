//! What is done with a world and a store together.
//!
//! `read` captures and compares. `propose` turns a restore, an undo, a deploy or a migration into a plan, and
//! `carry_out` is the one path by which any plan reaches a world; `aftermath` is what is kept of it.

mod aftermath;
mod carry_out;
pub(crate) mod check;
mod propose;
mod read;

pub(crate) use carry_out::{Approval, Review, carry_out};
pub(crate) use propose::{Intent, Migration, Proposal, Target, propose};
pub(crate) use read::{settle, status, store_capture, take_for_store};

use crate::changes::plan::{Plan, Report, RestoreOptions};
use crate::error::Result;
use crate::model::Snapshot;
use crate::model::filter::Filter;
use crate::model::registry::validate;
use crate::storage::store::Store;
use crate::worlds::world::World;

/// Reads a world, and validates what it took against the adapters' schemas.
pub fn take(world: &mut dyn World) -> Result<Snapshot> {
    let snapshot = world.read(&[])?;
    validate(&snapshot, &world.adapters()?)?;
    Ok(snapshot)
}

/// What [`restore`] would do. Nothing is written to the world.
pub fn plan(world: &mut dyn World, store: &mut Store, target: &Snapshot, options: &RestoreOptions) -> Result<Plan> {
    let intent = Intent::Restore(Target::of(target, store)?, options.clone());
    Ok(propose(world, store, &intent)?.plan)
}

/// Makes a world match a snapshot, and verifies that it does. The store gets a safety Version for [`undo`].
///
/// An invalid snapshot or a refusal changes nothing.
pub fn restore(
    world: &mut dyn World,
    store: &mut Store,
    target: &Snapshot,
    options: &RestoreOptions,
) -> Result<Report> {
    let intent = Intent::Restore(Target::of(target, store)?, options.clone());
    carry_out(world, store, &intent, &mut Approval::given(options.skip_refused))
}

/// Carries out the steps of a plan, unless what they touch has changed since. What it refuses is left alone.
pub fn apply(world: &mut dyn World, store: &mut Store, plan: &Plan) -> Result<Report> {
    carry_out(world, store, &Intent::Apply(plan.clone()), &mut Approval::given(true))
}

/// Puts back what the last operation on a world touched. A second undo redoes it.
pub fn undo(world: &mut dyn World, store: &mut Store) -> Result<Report> {
    let place = world.read(&[])?.header.place();
    carry_out(world, store, &Intent::Undo(place, Filter::default()), &mut Approval::given(false))
}
