//! The determinism check. It knows adapters only by what they do, and writes to neither world nor store.
//!
//! `provoke` captures saved data under varied conditions and `sample` a live world over real time. `compare`
//! turns the differences into `findings`, with `swaps` to spot ids that change hands and `paths` to report many keys
//! as one. `roundtrip` tries the write side, and a `waiver` sets a finding aside.

mod compare;
mod findings;
mod kinds;
mod paths;
mod provoke;
mod roundtrip;
mod sample;
mod swaps;
mod waiver;

pub(crate) use findings::Findings;
pub use findings::{Finding, Tried};
pub use kinds::Severity;
pub(crate) use provoke::{SavedCheck, check_saved};
pub(crate) use sample::{across_restart, check_live};
pub use waiver::Waived;
pub(crate) use waiver::Waiver;

use crate::error::Result;
use crate::model::Snapshot;
use crate::model::registry::validate;
use crate::worlds::World;

/// One adapter's capture, checked against its declared types.
fn capture(world: &mut dyn World, adapter: &str) -> Result<Snapshot> {
    let snapshot = world.read(&[adapter.to_owned()])?;
    validate(&snapshot, &world.adapters()?)?;
    Ok(snapshot)
}

/// An empty selection means every adapter.
fn is_selected(selection: &[String], adapter: &String) -> bool {
    selection.is_empty() || selection.contains(adapter)
}
