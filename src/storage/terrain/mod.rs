//! Whole maps, as trees of hashes in `terrain.db`. `docs/store.md` describes the format.
//!
//! - **Pieces.** The `file` keeps pieces under their hashes. A piece is never changed, so Versions share them.
//! - **Trees.** A `tree` has five levels of branches, and then a leaf for each *sector* of 4 by 4 by 4 blocks. A leaf
//!   names the `pack`s that hold its blocks. A block that changes goes into a new pack, and the others stay in theirs.
//! - **Reading.** A `reader` finds blocks, and walks two trees where they differ. `compare` says how, within a `scope`.
//! - **Writing.** An `editor` makes one tree from another. `intake` makes one from a game's own rows, and decodes only
//!   those that it has not `seen` before.
//! - **Upkeep.** `upkeep` checks what a tree needs, and sweeps away what none does.

mod compare;
mod editor;
mod file;
mod intake;
mod pack;
mod reader;
mod scope;
mod seen;
mod tree;
mod upkeep;

pub(crate) use compare::BlockEdit;
pub(crate) use editor::Editor;
pub(crate) use file::Terrain;
pub(crate) use intake::{BlockSource, Intake};
pub(crate) use reader::Reader;
pub(crate) use scope::Scope;
pub(crate) use tree::{Entry, Kind};
pub(crate) use upkeep::Checked;

use crate::error::{Error, StoreError};

fn damaged() -> Error {
    StoreError::Damaged("a part of the map".to_owned()).into()
}
