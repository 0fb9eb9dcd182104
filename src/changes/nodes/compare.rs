//! Whether two nodes differ: in name, `param2` or metadata.

use bstr::{BStr, BString};
use foldhash::HashMap;

use super::CompiledRules;
use super::rules::Likeness;
use crate::model::terrain::names::UNKNOWN;
use crate::model::terrain::{Block, Field, Item, List, Metadata, Node, NodeIndex};

impl CompiledRules {
    /// The nodes that have changed, in order. One that was unknown before has not.
    pub fn differing_nodes(&self, before: &Block, after: &Block) -> Vec<NodeIndex> {
        let mut likenesses = HashMap::default();
        let mut differing = Vec::new();
        for index in Block::indexes() {
            let [old, new] = [before.node(index), after.node(index)];
            if is_identical(old, new) || old.name == UNKNOWN {
                continue;
            }
            let ids = [before.ids[usize::from(index)], after.ids[usize::from(index)]];
            let likeness = *likenesses.entry(ids).or_insert_with(|| self.likeness(old.name, new.name));
            if !self.are_same_given(likeness, old, new) {
                differing.push(index);
            }
        }
        differing
    }

    pub fn are_same(&self, one: Node<'_>, other: Node<'_>) -> bool {
        is_identical(one, other) || self.are_same_given(self.likeness(one.name, other.name), one, other)
    }

    pub(super) fn have_one_name(&self, one: Node<'_>, other: Node<'_>) -> bool {
        self.likeness(one.name, other.name) == Likeness::Same
    }

    fn are_same_given(&self, likeness: Likeness, one: Node<'_>, other: Node<'_>) -> bool {
        match likeness {
            Likeness::Same => one.param2 == other.param2 && self.hold_the_same(one.name, one.metadata, other.metadata),
            Likeness::Nature => true,
            Likeness::Other => false,
        }
    }

    fn hold_the_same(&self, name: &BStr, one: Option<&Metadata>, other: Option<&Metadata>) -> bool {
        if one == other {
            return true;
        }
        let nothing = Metadata::default();
        let [one, other] = [one.unwrap_or(&nothing), other.unwrap_or(&nothing)];
        self.lasting_fields(name, one) == self.lasting_fields(name, other)
            && one.lists.keys().eq(other.lists.keys())
            && one.lists.values().zip(other.lists.values()).all(|(one, other)| self.are_same_lists(one, other))
    }

    /// A node's fields, less the volatile ones.
    pub(super) fn lasting_fields<'a>(&self, name: &BStr, metadata: &'a Metadata) -> Vec<(&'a BString, &'a Field)> {
        let volatile = self.volatile_fields(name);
        metadata.fields.iter().filter(|(key, _)| !volatile.iter().any(|listed| *key == listed)).collect()
    }

    pub(super) fn are_same_lists(&self, one: &List, other: &List) -> bool {
        one.size == other.size
            && one.width == other.width
            && one.slots.len() == other.slots.len()
            && one.slots.iter().all(|(slot, item)| self.are_same_stacks(Some(item), other.slots.get(slot)))
    }

    pub(super) fn are_same_stacks(&self, one: Option<&Item>, other: Option<&Item>) -> bool {
        let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
        one.count == other.count
            && one.wear == other.wear
            && one.fields == other.fields
            && self.present_name(one.name.as_ref()) == self.present_name(other.name.as_ref())
    }
}

fn is_identical(one: Node<'_>, other: Node<'_>) -> bool {
    one.param2 == other.param2 && one.name == other.name && one.metadata == other.metadata
}
