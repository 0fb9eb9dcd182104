//! What is done with a world and a store together.
//!
//! `read` captures and compares, and `identify` finds a snapshot's objects in a world. `propose` turns what the admin
//! wants into a `proposal`, with `restore`, `deploy` and `undo` for those. `carry_out` is the one path by which any
//! proposal reaches a world, given an `approval`. `stage` writes each map's `part`, several `together`, and sees that
//! `other_maps` are unchanged. `effects` is what is kept of a part. `standalone` offers these to programs that have no project, and
//! `check` tests adapters. `nodes` is what each of these stages does to a whole Luanti map.

mod adapt;
mod approval;
mod carry_out;
pub(crate) mod check;
mod deploy;
mod effects;
mod identify;
mod nodes;
mod other_maps;
mod part;
mod proposal;
mod propose;
mod read;
mod restore;
mod stage;
mod standalone;
mod together;
mod undo;

pub use approval::Approval;
pub(crate) use carry_out::{carry_out, carry_out_locked};
pub(crate) use nodes::narrow_nodes;
pub(crate) use proposal::{Planned, Plans};
pub(crate) use propose::{Intent, Migration, Target, propose};
pub(crate) use read::{Taken, close_journal, status, store_capture, take_for_store};
pub(crate) use stage::rehearse;
pub use standalone::{apply, plan, restore, take, undo};
