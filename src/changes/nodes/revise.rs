//! A block as a restore is to leave it.

use std::collections::{BTreeMap, BTreeSet};

use super::CompiledRules;
use crate::changes::merge::Side;
use crate::model::terrain::names::{AIR, UNKNOWN, is_fleeting};
use crate::model::terrain::{Block, List, Metadata, Node, NodeIndex};

/// How to treat each node that differs from the Version's.
pub(crate) struct Reviser<'a> {
    pub rules: &'a CompiledRules,
    /// Whether what stands where the Version has air stays.
    pub keep_added: bool,
}

/// For a restore that brings only what differs between the Version and a third state, from which the world has gone on.
#[derive(Clone, Copy)]
pub(crate) struct ThreeWay<'a> {
    /// `None` if that state does not have the block.
    pub base: Option<&'a Block>,
    /// Who wins where both have changed one thing.
    pub winner: Side,
}

pub(crate) struct Revised {
    /// `None` if it stays as it is.
    pub block: Option<Block>,
    /// The nodes in which both sides have changed one thing.
    pub conflicts: Vec<NodeIndex>,
}

/// One node's three-way merge.
struct Merge<'a> {
    rules: &'a CompiledRules,
    winner: Side,
    has_conflict: bool,
}

impl Reviser<'_> {
    /// `selected` are the nodes to look at. Each differs between `now` and `wanted`.
    pub fn revise(&self, now: &Block, wanted: &Block, selected: &[NodeIndex], merge: Option<ThreeWay<'_>>) -> Revised {
        let mut block = now.clone();
        let mut conflicts = Vec::new();
        for &index in selected {
            let [found, recorded] = [now.node(index), wanted.node(index)];
            if self.keep_added && recorded.name == AIR && !is_fleeting(found.name) {
                continue;
            }
            let Some(ThreeWay { base, winner }) = merge else {
                block.set(index, recorded);
                continue;
            };
            let base = base.map_or(Node::plain(UNKNOWN), |base| base.node(index));
            let mut merge = Merge { rules: self.rules, winner, has_conflict: false };
            merge.node([base, recorded, found], |merged| block.set(index, merged));
            conflicts.extend(merge.has_conflict.then_some(index));
        }
        if self.rules.differing_nodes(&block, now).is_empty() {
            return Revised { block: None, conflicts };
        }
        // A roof that comes back also darkens the room, so all light is as recorded once all nodes are.
        if self.rules.differing_nodes(wanted, &block).is_empty() {
            for index in wanted.known_indexes().map(usize::from) {
                block.param1[index] = wanted.param1[index];
            }
        }
        Revised { block: Some(block), conflicts }
    }
}

/// Each takes the three states in one order: the base's, the Version's and the world's.
impl Merge<'_> {
    fn node(&mut self, [base, version, world]: [Node<'_>; 3], write: impl FnOnce(Node<'_>)) {
        let rules = self.rules;
        let is_one_node = rules.have_one_name(base, version) && rules.have_one_name(base, world);
        if !is_one_node || rules.are_same(base, world) {
            // A fire that has gone out, or water that has run on, is nobody's work.
            let has_only_flowed = is_fleeting(base.name) && is_fleeting(world.name);
            let chosen =
                self.choose([base, version, world], |one, other| rules.are_same(*one, *other), has_only_flowed);
            return write(chosen);
        }
        let nothing = Metadata::default();
        let held = [base, version, world].map(|node| node.metadata.unwrap_or(&nothing));
        let metadata = self.metadata(held, &rules.volatile_fields(world.name));
        let param2 = self.choose([base.param2, version.param2, world.param2], u8::eq, is_fleeting(world.name));
        write(Node { param2, metadata: Some(&metadata), ..world });
    }

    fn metadata(&mut self, sides: [&Metadata; 3], volatile: &[&str]) -> Metadata {
        let mut merged = Metadata::default();
        for key in all_keys(sides.map(|side| &side.fields)) {
            let values @ [.., world] = sides.map(|side| side.fields.get(key));
            let is_volatile = volatile.iter().any(|listed| key == listed);
            let field = if is_volatile { world } else { self.choose(values, Option::eq, false) };
            merged.fields.extend(field.map(|field| (key.clone(), field.clone())));
        }
        for name in all_keys(sides.map(|side| &side.lists)) {
            merged.lists.extend(self.list(sides.map(|side| side.lists.get(name))).map(|list| (name.clone(), list)));
        }
        merged
    }

    fn list(&mut self, sides: [Option<&List>; 3]) -> Option<List> {
        let rules = self.rules;
        match sides {
            [Some(base), Some(version), Some(world)] if base.size == version.size && base.size == world.size => {
                let lists = [base, version, world];
                let width = self.choose(lists.map(|list| list.width), u32::eq, false);
                let mut merged = List { size: world.size, width, slots: BTreeMap::new() };
                for &slot in all_keys(lists.map(|list| &list.slots)) {
                    let stacks = lists.map(|list| list.slots.get(&slot));
                    let stack = self.choose(stacks, |one, other| rules.are_same_stacks(*one, *other), false);
                    merged.slots.extend(stack.map(|stack| (slot, stack.clone())));
                }
                Some(merged)
            }
            _ => {
                let are_same = |one: &Option<&List>, other: &Option<&List>| match one.zip(*other) {
                    Some((one, other)) => rules.are_same_lists(one, other),
                    None => one == other,
                };
                self.choose(sides, are_same, false).cloned()
            }
        }
    }

    /// With `is_world_idle`, the world's change is no reason to hold back the Version's.
    fn choose<T>(&mut self, [base, version, world]: [T; 3], same: impl Fn(&T, &T) -> bool, is_world_idle: bool) -> T {
        if same(&base, &version) || same(&version, &world) {
            return world;
        }
        if is_world_idle || same(&base, &world) {
            return version;
        }
        self.has_conflict = true;
        if self.winner == Side::Version { version } else { world }
    }
}

fn all_keys<K: Ord, V>(maps: [&BTreeMap<K, V>; 3]) -> BTreeSet<&K> {
    maps.into_iter().flat_map(BTreeMap::keys).collect()
}
