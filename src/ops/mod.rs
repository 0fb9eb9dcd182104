//! What is done with a world and a store together.
//!
//! `read` captures and compares. `propose` turns a restore, a deploy, a migration or a saved plan into a `proposal`,
//! and `undo` does so for an undo. `carry_out` is the one path by which any proposal reaches a world, given an
//! `approval`. It takes each map's `part` through the stages, and writes several `together`. `effects` is what is kept
//! of a part. `standalone` offers these to programs that have no project, and `check` tests adapters.

mod adapt;
mod approval;
mod carry_out;
pub(crate) mod check;
mod effects;
mod part;
mod proposal;
mod propose;
mod read;
mod standalone;
mod together;
mod undo;

pub use approval::Approval;
pub(crate) use carry_out::{carry_out, carry_out_locked};
pub(crate) use proposal::{Planned, Plans};
pub(crate) use propose::{Intent, Migration, Target, propose};
pub(crate) use read::{Taken, close_journal, status, store_capture, take_for_store};
pub use standalone::{apply, plan, restore, take, undo};
