//! Writing the map of a running server, through its agent. `lua/games/luanti/nodes.lua` is the other end.

use bstr::BString;

use super::LuantiMap;
use crate::advice::Progress;
use crate::changes::nodes::{CompiledRules, MapEdit};
use crate::changes::plan::{NodeResult, Outcome};
use crate::error::{AdapterError, AdapterFault, AgentFault, Result};
use crate::model::spelling::count;
use crate::model::terrain::names::{AIR, UNKNOWN};
use crate::model::terrain::{MAP_ADAPTER, Metadata, Node, NodeIndex, NodePos, position_text};
use crate::model::{Key, Table, Value, id};
use crate::storage::format::luanti::{Output, item_string};
use crate::storage::terrain::BlockEdit;
use crate::worlds::script::{Runtime, Scripts};

/// The request that an agent of the first release does not know.
pub(crate) const WRITE_NODES: &str = "write_nodes";
/// A piece is written in one server step, so it has no more nodes with metadata than this.
const MAX_HOLDERS_IN_PIECE: usize = 32;
/// A request is sent once it has this many nodes. One with metadata counts for a hundred.
const REQUEST_WEIGHT: usize = 100_000;
const HOLDER_WEIGHT: usize = 100;

/// The requests for one edit.
struct Sender<'a, R> {
    scripts: &'a mut Scripts<R>,
    result: &'a mut NodeResult,
    pieces: Vec<Value>,
    weight: usize,
    /// How many nodes have been put into pieces.
    sent: usize,
    /// Where the agent first left a node alone, and why. No reason means that the node has changed since the plan.
    first_left: Option<(NodePos, Option<String>)>,
}

impl LuantiMap {
    /// `result` says how far it got, whether that fails or not. `total` is how many nodes the edit has.
    pub fn send<R: Runtime>(
        &self,
        scripts: &mut Scripts<R>,
        edit: &MapEdit,
        total: usize,
        result: &mut NodeResult,
    ) -> Result<()> {
        let rules = self.terrain.rules([edit.to, edit.from])?;
        let mut sender = Sender { scripts, result, pieces: Vec::new(), weight: 0, sent: 0, first_left: None };
        self.terrain.for_each_block(edit, |block| {
            (self.progress)(Progress::Writing(sender.sent.min(total), total));
            sender.add(&block, edit, &rules)
        })?;
        sender.flush()?;
        sender.finish()
    }
}

impl<R: Runtime> Sender<'_, R> {
    fn add(&mut self, block: &BlockEdit, edit: &MapEdit, rules: &CompiledRules) -> Result<()> {
        let mut piece = Piece::default();
        for &index in &block.nodes {
            let expected = match &block.expected {
                Some(_) if edit.vacated.contains(&block.pos.node(index)) => Node::plain(AIR),
                Some(expected) => expected.node(index),
                None => Node::plain(UNKNOWN),
            };
            piece.add(index, [expected, block.wanted.node(index)], rules);
            if piece.holders.len() == MAX_HOLDERS_IN_PIECE || block.nodes.last() == Some(&index) {
                self.sent += piece.count;
                self.weight += piece.count + piece.holders.len() * HOLDER_WEIGHT;
                self.pieces.push(std::mem::take(&mut piece).into_value(block));
            }
        }
        if self.weight >= REQUEST_WEIGHT { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.pieces.is_empty() {
            return Ok(());
        }
        self.weight = 0;
        let pieces = Value::from(Table::list(std::mem::take(&mut self.pieces)));
        let outcome_so_far = std::mem::replace(&mut self.result.outcome, Outcome::Unknown);
        let answer = self.scripts.ask_game(WRITE_NODES, &pieces).inspect_err(|error| {
            if error.agent_fault() == Some(AgentFault::Unreachable) {
                self.result.outcome = outcome_so_far;
            }
        })?;
        for left in answer.iter().filter_map(Value::as_table).flat_map(Table::values) {
            let pos = ["x", "y", "z"].map(|axis| left.get(axis).and_then(Value::as_number).unwrap_or_default() as i32);
            self.first_left.get_or_insert_with(|| (pos, left.get("why").and_then(Value::as_str).map(str::to_owned)));
            self.result.left.insert(pos);
        }
        // It is not `Applied` until the last request is through.
        self.result.outcome = if self.result.left.len() < self.sent { Outcome::Failed } else { Outcome::Skipped };
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let Some((pos, why)) = self.first_left else {
            self.result.outcome = Outcome::Applied;
            return Ok(());
        };
        let (fault, why) = match why {
            Some(why) => (AdapterFault::Raised, why),
            None => (AdapterFault::Stale, "has changed since the plan was made".to_owned()),
        };
        let message = format!("{why}; left alone: {}", count(self.result.left.len(), "node"));
        let id = Some(id::join(MAP_ADAPTER, &position_text(pos)));
        Err(AdapterError { id, ..AdapterError::new(fault, MAP_ADAPTER, message) }.into())
    }
}

/// Some or all of the nodes to write to one block.
#[derive(Default)]
struct Piece {
    names: Vec<BString>,
    /// Nine bytes for each: its index, the name and `param2` that it should have now, and the name, `param2` and `param1`
    /// that it gets. A name is a number, counted from 1.
    nodes: Vec<u8>,
    count: usize,
    /// By index, the nodes that have metadata or a timer, or are to get one.
    holders: Table,
}

impl Piece {
    fn add(&mut self, index: NodeIndex, [expected, wanted]: [Node<'_>; 2], rules: &CompiledRules) {
        self.count += 1;
        self.nodes.u16(index);
        for node in [expected, wanted] {
            let number = self.names.iter().position(|name| name == node.name).unwrap_or_else(|| {
                self.names.push(node.name.to_owned());
                self.names.len() - 1
            });
            self.nodes.u16(number as u16 + 1);
            self.nodes.push(node.param2);
        }
        self.nodes.push(wanted.param1);
        if expected.metadata.is_some() || wanted.metadata.is_some() || wanted.timer.is_some() {
            let mut holder = Table::new();
            holder.insert("expected", contents(expected, rules));
            holder.insert("wanted", contents(wanted, rules));
            self.holders.insert(Key::Number(index.into()), holder);
        }
    }

    fn into_value(self, block: &BlockEdit) -> Value {
        let corner = ["x", "y", "z"].into_iter().zip(block.pos.node(0).map(f64::from));
        let mut piece = Table::new();
        piece.insert("corner", corner.collect::<Table>());
        piece.insert("is_lost", block.expected.is_none());
        piece.insert("names", Table::list(self.names.into_iter().map(Value::String)));
        piece.insert("nodes", Value::String(self.nodes.into()));
        piece.insert("holders", self.holders);
        piece.into()
    }
}

fn contents(node: Node<'_>, rules: &CompiledRules) -> Table {
    let nothing = Metadata::default();
    let Metadata { fields, lists } = node.metadata.unwrap_or(&nothing);
    let key = |name: &BString| Key::String(name.clone());
    let mut contents = Table::new();
    contents.insert(
        "fields",
        Table::from_iter(fields.iter().map(|(name, field)| (key(name), Value::String(field.value.clone())))),
    );
    let private = fields.iter().filter(|(_, field)| field.is_private);
    contents.insert("private_fields", Table::list(private.map(|(name, _)| Value::String(name.clone()))));
    contents
        .insert("volatile", Table::from_iter(rules.volatile_fields(node.name).into_iter().map(|name| (name, true))));
    let lists = lists.iter().map(|(name, list)| {
        let slots = list
            .slots
            .iter()
            .map(|(&slot, item)| (Key::Number(f64::from(slot) + 1.0), Value::String(item_string(item).into())));
        let mut described = Table::from_iter([("size", f64::from(list.size)), ("width", f64::from(list.width))]);
        described.insert("slots", slots.collect::<Table>());
        (key(name), described)
    });
    contents.insert("lists", lists.collect::<Table>());
    if let Some(timer) = node.timer {
        contents.insert("timeout", f64::from(timer.timeout) / 1000.0);
        contents.insert("elapsed", f64::from(timer.elapsed) / 1000.0);
    }
    contents
}
