//! Where objects really are.
//!
//! `world` is the trait that every kind of world shares, and `batch` what it is given to write. `script` is the
//! conversation with Lua adapters, which run either in this process (`host`) over a folder of `saved` data, or in a
//! `live` game. Either may carry a whole `map`.
//! The saved data of a server that is somewhere else is read through a `mirror`.
//! `lock` keeps mapledger's own commands from writing to one world at once.

mod batch;
mod confinement;
pub(crate) mod host;
pub(crate) mod live;
mod lock;
pub(crate) mod map;
pub(crate) mod mirror;
pub(crate) mod saved;
pub(crate) mod script;
#[cfg(test)]
mod tests;
mod world;

pub use batch::{Action, Batch, Written};
pub(crate) use confinement::confine;
pub use world::{Commit, Journal, World};
