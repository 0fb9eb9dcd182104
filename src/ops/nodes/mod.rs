//! A whole map's part in an operation.
//!
//! `plan` builds the map as it is to be, as one more stored tree. So a plan of any size is two hashes, and what is to be
//! written is their difference. `check` holds a world against that, before the write and after it. `hazards` looks
//! around it.

mod check;
mod hazards;
mod plan;

pub(super) use check::{require_as_planned, verify_written};
pub(crate) use plan::narrow_nodes;
pub(super) use plan::{Base, Conflicts, NodeRequest, describe, plan_nodes};
