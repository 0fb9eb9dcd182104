//! A block's content, whatever format it came in.

use std::collections::BTreeMap;

use bstr::{BStr, BString};

use super::names::UNKNOWN;
use super::{BLOCK_NODES, MAP_ADAPTER, Metadata, NodeIndex, NodePos, position_text};
use crate::model::{Record, Value, id};

/// The three lists each have an entry for every node.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    /// If not, it is the edge of a neighbour's generation, and the game will still fill it in.
    pub is_generated: bool,
    pub is_underground: bool,
    /// No name is listed twice.
    pub names: Vec<BString>,
    /// Indexes into `names`.
    pub ids: Vec<u16>,
    /// Light, for most nodes. It is restored, but never compared.
    pub param1: Vec<u8>,
    pub param2: Vec<u8>,
    /// None of it is empty.
    pub metadata: BTreeMap<NodeIndex, Metadata>,
    /// Restored, but never compared.
    pub timers: BTreeMap<NodeIndex, Timer>,
}

/// In milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Timer {
    pub timeout: i32,
    pub elapsed: i32,
}

/// All that a block has at one position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Node<'a> {
    pub name: &'a BStr,
    pub param1: u8,
    pub param2: u8,
    pub metadata: Option<&'a Metadata>,
    pub timer: Option<Timer>,
}

impl Block {
    /// A generated block of one node, in the dark.
    pub fn filled(name: &[u8]) -> Self {
        Self {
            is_generated: true,
            is_underground: false,
            names: vec![name.into()],
            ids: vec![0; BLOCK_NODES],
            param1: vec![0; BLOCK_NODES],
            param2: vec![0; BLOCK_NODES],
            metadata: BTreeMap::new(),
            timers: BTreeMap::new(),
        }
    }

    pub fn indexes() -> impl Iterator<Item = NodeIndex> {
        0..BLOCK_NODES as NodeIndex
    }

    /// Those of the nodes that it knows. A part of a map, or its unfinished rim, has others too.
    pub fn known_indexes(&self) -> impl Iterator<Item = NodeIndex> {
        Self::indexes().filter(|&index| self.name(index) != UNKNOWN)
    }

    pub fn name(&self, index: NodeIndex) -> &BStr {
        self.names[usize::from(self.ids[usize::from(index)])].as_ref()
    }

    pub fn node(&self, index: NodeIndex) -> Node<'_> {
        Node {
            name: self.name(index),
            param1: self.param1[usize::from(index)],
            param2: self.param2[usize::from(index)],
            metadata: self.metadata.get(&index),
            timer: self.timers.get(&index).copied(),
        }
    }

    pub fn set(&mut self, index: NodeIndex, node: Node<'_>) {
        let id = self.names.iter().position(|name| name == node.name).unwrap_or_else(|| {
            self.names.push(node.name.to_owned());
            self.names.len() - 1
        });
        self.ids[usize::from(index)] = id as u16;
        self.param1[usize::from(index)] = node.param1;
        self.param2[usize::from(index)] = node.param2;
        self.metadata.remove(&index);
        self.metadata.extend(node.metadata.filter(|held| !held.is_empty()).map(|held| (index, held.clone())));
        self.timers.remove(&index);
        self.timers.extend(node.timer.map(|timer| (index, timer)));
    }
}

impl<'a> Node<'a> {
    /// A node with nothing but its name.
    pub fn plain(name: &'a [u8]) -> Self {
        Self { name: name.into(), param1: 0, param2: 0, metadata: None, timer: None }
    }

    /// The node as an object, for filters and for its history.
    pub fn to_record(self, pos: NodePos) -> Record {
        let mut record = Record::new(id::join(MAP_ADAPTER, &position_text(pos)), self.name.to_string())
            .at(pos.map(f64::from))
            .with("node", Value::String(self.name.to_owned()))
            .with("param2", f64::from(self.param2));
        self.metadata.unwrap_or(&Metadata::default()).add_to(&mut record.properties);
        record
    }
}
