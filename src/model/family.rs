//! Parents and children. Nothing here recurses, so a chain may be as long as the world is large.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashMapExt};

use super::record::RecordRef;
use super::records::Records;

/// The depth of each node in a forest, and the nodes that are their own ancestors.
pub(crate) struct Lineage {
    pub depth: Vec<u32>,
    pub in_cycle: Vec<bool>,
}

impl Lineage {
    /// Climbs from each node until it meets a root, a node of known depth, or its own path, which is a cycle.
    /// The nodes of a cycle count as roots.
    pub fn new(parents: &[Option<usize>]) -> Self {
        const UNSEEN: u32 = u32::MAX;
        const CLIMBING: u32 = u32::MAX - 1;
        let mut depth = vec![UNSEEN; parents.len()];
        let mut in_cycle = vec![false; parents.len()];
        let mut climb = Vec::new();
        for start in 0..parents.len() {
            let mut next = Some(start);
            while let Some(node) = next
                && depth[node] == UNSEEN
            {
                depth[node] = CLIMBING;
                climb.push(node);
                next = parents[node];
            }
            if let Some(met) = next
                && depth[met] == CLIMBING
            {
                while let Some(node) = climb.pop() {
                    depth[node] = 0;
                    in_cycle[node] = true;
                    if node == met {
                        break;
                    }
                }
            }
            let top_depth = next.map_or(0, |node| depth[node] + 1);
            for (node, level) in climb.drain(..).rev().zip(top_depth..) {
                depth[node] = level;
            }
        }
        Self { depth, in_cycle }
    }
}

impl Records {
    /// The index of each record's parent, where it has one that is there.
    pub(crate) fn parent_indexes(&self) -> Vec<Option<usize>> {
        self.packed().map(|record| self.index_of(record.parent()?)).collect()
    }

    /// The records whose parent is missing, or that are their own ancestors.
    pub(crate) fn unrooted(&self) -> Vec<RecordRef<'_>> {
        if self.packed().all(|record| record.parent().is_none()) {
            return Vec::new();
        }
        let parents = self.parent_indexes();
        let in_cycle = Lineage::new(&parents).in_cycle;
        let is_unrooted =
            |index: usize| in_cycle[index] || parents[index].is_none() && self.at(index).parent().is_some();
        (0..self.len()).filter(|&index| is_unrooted(index)).map(|index| self.at(index)).collect()
    }
}

/// `order`, except that a child moves behind its parent where it must. A cycle comes last.
pub(crate) fn parents_first(records: &Records, order: Vec<usize>) -> Vec<usize> {
    let parents = records.parent_indexes();
    if parents.iter().all(Option::is_none) {
        return order;
    }
    let mut placed = vec![false; records.len()];
    // Both hold ranks in `order`: of the children that wait for each parent, and of those whose turn has come.
    let mut waiting: HashMap<usize, Vec<Reverse<usize>>> = HashMap::new();
    let mut due = BinaryHeap::new();
    let mut result = Vec::with_capacity(order.len());
    for (rank, &index) in order.iter().enumerate() {
        match parents[index].filter(|&parent| !placed[parent]) {
            Some(parent) => waiting.entry(parent).or_default().push(Reverse(rank)),
            None => due.push(Reverse(rank)),
        }
        while let Some(Reverse(rank)) = due.pop() {
            placed[order[rank]] = true;
            result.push(order[rank]);
            due.extend(waiting.remove(&order[rank]).unwrap_or_default());
        }
    }
    result.extend(order.into_iter().filter(|&index| !placed[index]));
    result
}
