//! A Luanti map: nodes, in blocks of 16 by 16 by 16.
//!
//! A map is far too large for a snapshot. The snapshot has only a [`TerrainStamp`], which names a tree of blocks in
//! `storage/terrain`.

mod block;
mod metadata;
pub(crate) mod names;
mod position;
mod stamp;

pub(crate) use block::{Block, Node, Timer};
pub(crate) use metadata::{Field, Item, List, Metadata};
pub(crate) use position::{BLOCK_NODES, BlockPos, NodeIndex, NodePos, parse_position, position_text};
pub(crate) use stamp::{MapLayout, TerrainHash, TerrainStamp};

/// The adapter that a whole map goes by.
pub(crate) const MAP_ADAPTER: &str = "luanti_map";
/// The file in a world's folder that has its map.
pub(crate) const MAP_FILE: &str = "map.sqlite";
/// The adapter that captures some nodes as objects. It owns those.
pub(crate) const NODES_ADAPTER: &str = "luanti_nodes";
