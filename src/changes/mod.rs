//! What differs between snapshots, and what would make a world match one. Nothing here reads or writes anything.
//!
//! `diff` compares with tolerance, for people. `delta` is exact, and travels as a file. `identity` knows which object
//! an id stands for, and `merge` joins two sides' changes. `plan` turns a difference into ordered steps and refusals,
//! and `refused` is why a whole comparison or plan can be turned down.
//! `search` follows a text from snapshot to snapshot, and `stored` compares an addon's own files and rows.
//! `nodes` compares and revises the blocks of a whole map.

pub(crate) mod delta;
pub(crate) mod diff;
pub(crate) mod identity;
pub(crate) mod merge;
pub(crate) mod nodes;
pub(crate) mod plan;
mod refused;
pub(crate) mod search;
pub(crate) mod stored;

pub use refused::Refused;
