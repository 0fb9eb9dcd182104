//! Parents in a plan: which steps would leave one dangling or make a cycle, and the order of the rest.

use foldhash::HashMap;

use super::{Op, Refusal, RefusalReason, Step};
use crate::changes::diff::Aliases;
use crate::model::{Lineage, Records};

/// An object that the world has or that a step creates. The world's come first, in its order.
#[derive(Clone, Default)]
struct Node {
    in_world: bool,
    parent_now: Option<usize>,
    removed: bool,
    /// Set if a step creates or updates it.
    written: Option<Wanted>,
    conflict: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    NoParent,
    Parent(usize),
    MissingParent,
}

impl Node {
    fn exists(&self) -> bool {
        self.written.is_some() || self.in_world && !self.removed
    }

    fn survives(&self) -> bool {
        self.in_world && !self.removed
    }

    fn parent_after(&self) -> Option<usize> {
        match self.written {
            Some(Wanted::Parent(parent)) => Some(parent),
            Some(_) => None,
            None => self.parent_now.filter(|_| self.exists()),
        }
    }
}

struct Tree {
    nodes: Vec<Node>,
    node_of_step: Vec<Option<usize>>,
}

/// The steps that can stand, in order, and refusals for the others.
pub(super) fn settle(
    mut steps: Vec<Step>,
    world: &Records,
    aliases: &Aliases,
    unvalidated: bool,
) -> (Vec<Step>, Vec<Refusal>) {
    let wants_parent = |step: &Step| step.recorded().is_some_and(|record| record.parent().is_some());
    if !steps.iter().any(wants_parent) && world.packed().all(|record| record.parent().is_none()) {
        steps.sort_by_key(|step| step.op as u8);
        return (steps, Vec::new());
    }
    let mut tree = Tree::new(&steps, world, aliases);
    if !unvalidated {
        tree.refuse_conflicts();
    }
    let rank = tree.ranks();
    let (mut ranked, mut refused) = (Vec::new(), Vec::new());
    for (step, node) in steps.into_iter().zip(&tree.node_of_step) {
        match (node.and_then(|node| tree.nodes[node].conflict), step.record()) {
            (Some(detail), Some(record)) => {
                refused.push(Refusal {
                    id: step.id.clone(),
                    ..Refusal::of(record, RefusalReason::ParentConflict, detail)
                });
            }
            _ => ranked.push((rank(step.op, *node), step)),
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    (ranked.into_iter().map(|(_, step)| step).collect(), refused)
}

impl Tree {
    fn new(steps: &[Step], world: &Records, aliases: &Aliases) -> Self {
        let in_world = |parent_now| Node { in_world: true, parent_now, ..Node::default() };
        let mut nodes: Vec<Node> = world.parent_indexes().into_iter().map(in_world).collect();
        let mut created = HashMap::default();
        let mut node_of_step = Vec::with_capacity(steps.len());
        for step in steps {
            let existing = step.former_id();
            let mut node = existing.and_then(|id| world.index_of(id));
            if step.op == Op::Create {
                let index = *node.get_or_insert(nodes.len());
                nodes.resize(nodes.len().max(index + 1), Node::default());
                created.insert(step.id.as_str(), index);
            }
            node_of_step.push(node);
        }
        let locate =
            |recorded: &str| created.get(recorded).copied().or_else(|| world.index_of(aliases.present(recorded)?));
        for (step, node) in steps.iter().zip(&node_of_step).filter_map(|(step, node)| Some((step, (*node)?))) {
            match step.recorded().map(|record| record.parent().map(locate)) {
                None => nodes[node].removed = true,
                Some(None) => nodes[node].written = Some(Wanted::NoParent),
                Some(Some(parent)) => nodes[node].written = Some(parent.map_or(Wanted::MissingParent, Wanted::Parent)),
            }
        }
        Self { nodes, node_of_step }
    }

    /// One refusal can cause others, above it and below, so each puts its neighbours up for another look.
    fn refuse_conflicts(&mut self) {
        let mut dependants = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.parent_after().into_iter().for_each(|parent| dependants[parent].push(index));
        }
        let mut suspects: Vec<usize> = (0..self.nodes.len()).collect();
        loop {
            let conflicts = match suspects.pop() {
                Some(index) => self.conflicts_at(index),
                None => self.cycles(),
            };
            if conflicts.is_empty() && suspects.is_empty() && self.cycles().is_empty() {
                return;
            }
            for (index, detail) in conflicts {
                let node = &mut self.nodes[index];
                (node.removed, node.written, node.conflict) = (false, None, Some(detail));
                suspects.extend(dependants[index].iter().copied().chain([index]));
            }
        }
    }

    fn conflicts_at(&self, index: usize) -> Vec<(usize, &'static str)> {
        let node = &self.nodes[index];
        let mut conflicts = Vec::new();
        match node.written {
            Some(Wanted::Parent(parent)) if self.nodes[parent].exists() => {}
            Some(Wanted::Parent(_) | Wanted::MissingParent) => conflicts.push((index, "its parent would not be there")),
            _ => {}
        }
        if let Some(parent) = node.parent_now.filter(|&parent| node.survives() && self.nodes[parent].removed) {
            // A plain removal can wait until the child has moved away; that of a rebuild cannot.
            if node.written.is_none() || self.nodes[parent].written.is_some() {
                conflicts.push((parent, "an object that stays hangs on it"));
            }
        }
        conflicts
    }

    /// The written nodes that close a cycle.
    fn cycles(&self) -> Vec<(usize, &'static str)> {
        let in_cycle = self.lineage(Node::parent_after).in_cycle;
        let closes = |&index: &usize| {
            let node = &self.nodes[index];
            in_cycle[index] && node.written.is_some() && (!node.in_world || node.parent_after() != node.parent_now)
        };
        (0..self.nodes.len()).filter(closes).map(|index| (index, "it would become its own ancestor")).collect()
    }

    fn lineage(&self, parent: impl Fn(&Node) -> Option<usize>) -> Lineage {
        Lineage::new(&self.nodes.iter().map(parent).collect::<Vec<_>>())
    }

    /// Gives each step's phase, and its place within the phase.
    fn ranks(&self) -> impl Fn(Op, Option<usize>) -> (u8, i64) {
        let (now, after) = (self.lineage(|node| node.parent_now).depth, self.lineage(Node::parent_after).depth);
        let mut bears_survivor = vec![false; self.nodes.len()];
        for survivor in self.nodes.iter().filter(|node| node.survives()) {
            let mut next = survivor.parent_now;
            while let Some(index) = next.filter(|&index| !bears_survivor[index]) {
                bears_survivor[index] = true;
                next = self.nodes[index].parent_now;
            }
        }
        move |op, node| match (op, node) {
            (Op::Remove, Some(node)) => {
                let waits = bears_survivor[node] && self.nodes[node].written.is_none();
                (if waits { 3 } else { 0 }, -i64::from(now[node]))
            }
            (Op::Create, Some(node)) => (1, after[node].into()),
            (Op::Update, Some(node)) => (2, after[node].into()),
            _ => (4, 0),
        }
    }
}
