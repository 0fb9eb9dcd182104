//! The determinism check. It knows adapters only by what they do, and writes to neither world nor store.
//!
//! `provoke` captures saved data under varied conditions and `sample` a live world over real time. `compare`
//! turns the differences into `findings`, and `roundtrip` tries the write side.

mod compare;
mod findings;
mod provoke;
mod roundtrip;
mod sample;

pub(crate) use findings::Findings;
pub use findings::{Finding, Severity};
pub(crate) use provoke::check_saved;
pub(crate) use sample::{across_restart, check_live};

use crate::error::{AdapterFault, Error, Result, SnapshotError};
use crate::model::Snapshot;
use crate::model::registry::validate;
use crate::worlds::World;
use findings::{Explanation, Kind};

/// One adapter's valid capture.
fn capture(world: &mut dyn World, adapter: &str) -> Result<Snapshot> {
    let snapshot = world.read(&[adapter.to_owned()])?;
    validate(&snapshot, &world.adapters()?)?;
    Ok(snapshot)
}

impl Findings {
    /// Turns an adapter's failure into a finding. Any other error stays one.
    fn note_failure(&mut self, adapter: &str, error: Error) -> Result<()> {
        match error {
            Error::Adapter(error) if error.fault != AdapterFault::Invalid => {
                let kind = match error.fault {
                    AdapterFault::DuplicateId => Kind::DuplicateId,
                    AdapterFault::InvalidRecord => Kind::InvalidRecord,
                    _ => Kind::CaptureFailed,
                };
                self.note(adapter, kind, error.id.as_deref(), error.path.as_deref(), || Explanation {
                    message: error.to_string(),
                    next_steps: error.next_steps.clone(),
                });
            }
            Error::Snapshot(SnapshotError::Invalid(issues)) => {
                for issue in issues {
                    let explain =
                        || Explanation::new(issue.message.clone(), "Mend the value, or the adapter's `types`.");
                    self.note(adapter, Kind::InvalidRecord, Some(&issue.id), Some(&issue.path), explain);
                }
            }
            other => return Err(other),
        }
        Ok(())
    }
}
