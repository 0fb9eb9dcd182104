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
    written: Option<WantedParent>,
    /// Why its steps are refused, if they are.
    conflict: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum WantedParent {
    None,
    Node(usize),
    /// The record names a parent that the world lacks and that no step creates.
    Missing,
}

impl Node {
    /// Whether it is there after the plan.
    fn exists(&self) -> bool {
        self.written.is_some() || self.survives()
    }

    /// Whether it is there all along, which an object that is rebuilt is not.
    fn survives(&self) -> bool {
        self.in_world && !self.removed
    }

    fn parent_after(&self) -> Option<usize> {
        match self.written {
            Some(WantedParent::Node(parent)) => Some(parent),
            Some(_) => None,
            None if self.exists() => self.parent_now,
            None => None,
        }
    }
}

struct Tree {
    nodes: Vec<Node>,
    /// `None` for a step that sets a resource.
    node_of_step: Vec<Option<usize>>,
}

/// Why the steps of one node cannot be carried out.
struct Conflict {
    node: usize,
    detail: &'static str,
}

/// The parts of a plan, in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Remove,
    Create,
    Update,
    /// The removal of a parent that has to wait until an update has moved its child away.
    LateRemove,
    Set,
}

/// Steps run by rising rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    phase: Phase,
    /// Negated for a removal, so that children go before their parents and come after them.
    depth: i64,
}

pub(super) struct OrderedSteps {
    pub steps: Vec<Step>,
    /// The steps that were left out, since they would leave a parent dangling or make a cycle.
    pub conflicts: Vec<Refusal>,
}

/// Puts steps in an order in which every parent is there when it is needed. With `unvalidated`, none is refused.
pub(super) fn order_steps(mut steps: Vec<Step>, world: &Records, aliases: &Aliases, unvalidated: bool) -> OrderedSteps {
    let wants_parent = |step: &Step| step.recorded().is_some_and(|record| record.parent().is_some());
    if !steps.iter().any(wants_parent) && world.packed().all(|record| record.parent().is_none()) {
        steps.sort_by_key(|step| step.op as u8);
        return OrderedSteps { steps, conflicts: Vec::new() };
    }
    let mut tree = Tree::new(&steps, world, aliases);
    if !unvalidated {
        tree.refuse_conflicts();
    }
    let ranks = tree.ranks(&steps);
    let mut ranked = Vec::new();
    let mut conflicts = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        if let Some(node) = tree.node_of_step[index]
            && let Some(detail) = tree.nodes[node].conflict
            && let Some(record) = step.record()
        {
            let refusal = Refusal::of(record, RefusalReason::ParentConflict, detail);
            conflicts.push(Refusal { id: step.id.clone(), ..refusal });
        } else {
            ranked.push((ranks[index], step));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    OrderedSteps { steps: ranked.into_iter().map(|(_, step)| step).collect(), conflicts }
}

impl Tree {
    fn new(steps: &[Step], world: &Records, aliases: &Aliases) -> Self {
        let in_world = |parent_now| Node { in_world: true, parent_now, ..Node::default() };
        let mut nodes: Vec<Node> = world.parent_indexes().into_iter().map(in_world).collect();
        let mut created = HashMap::default();
        let mut node_of_step = Vec::with_capacity(steps.len());
        for step in steps {
            let mut node = step.former_id().and_then(|id| world.index_of(id));
            if step.op == Op::Create {
                // A rebuilt object keeps its node, and any other gets a new one.
                let index = node.unwrap_or(nodes.len());
                if index == nodes.len() {
                    nodes.push(Node::default());
                }
                created.insert(step.id.as_str(), index);
                node = Some(index);
            }
            node_of_step.push(node);
        }
        let locate =
            |recorded: &str| created.get(recorded).copied().or_else(|| world.index_of(aliases.present(recorded)?));
        for (step, &node) in steps.iter().zip(&node_of_step) {
            let Some(node) = node else { continue };
            let Some(target) = step.target() else {
                nodes[node].removed = true;
                continue;
            };
            nodes[node].written = Some(match target.parent() {
                Some(parent) => locate(parent).map_or(WantedParent::Missing, WantedParent::Node),
                None => WantedParent::None,
            });
        }
        Self { nodes, node_of_step }
    }

    /// Refuses steps until no conflict is left. A refusal can cause more: a parent that is not created fails its
    /// children, and a child that is not removed keeps its parent. So a refused node and its children are checked again.
    fn refuse_conflicts(&mut self) {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(parent) = node.parent_after() {
                children[parent].push(index);
            }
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
            for Conflict { node: index, detail } in conflicts {
                let node = &mut self.nodes[index];
                node.removed = false;
                node.written = None;
                node.conflict = Some(detail);
                suspects.extend(&children[index]);
                suspects.push(index);
            }
        }
    }

    /// The conflicts between a node and its parent: the one that it wants, and the one that it has.
    fn conflicts_at(&self, index: usize) -> Vec<Conflict> {
        let node = &self.nodes[index];
        let mut conflicts = Vec::new();
        let lacks_parent = match node.written {
            Some(WantedParent::Node(parent)) => !self.nodes[parent].exists(),
            Some(WantedParent::Missing) => true,
            Some(WantedParent::None) | None => false,
        };
        if lacks_parent {
            conflicts.push(Conflict { node: index, detail: "its parent would not be there" });
        }
        if let Some(parent) = node.parent_now
            && node.survives()
            && self.nodes[parent].removed
        {
            // A plain removal can wait until an update has moved the child away. That of a rebuild has to come first.
            let can_wait = node.written.is_some() && self.nodes[parent].written.is_none();
            if !can_wait {
                conflicts.push(Conflict { node: parent, detail: "an object that stays hangs on it" });
            }
        }
        conflicts
    }

    /// The nodes whose new parent closes a cycle.
    fn cycles(&self) -> Vec<Conflict> {
        let in_cycle = self.lineage(Node::parent_after).in_cycle;
        let mut conflicts = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let has_new_parent = node.written.is_some() && (!node.in_world || node.parent_after() != node.parent_now);
            if in_cycle[index] && has_new_parent {
                conflicts.push(Conflict { node: index, detail: "it would become its own ancestor" });
            }
        }
        conflicts
    }

    fn lineage(&self, parent: impl Fn(&Node) -> Option<usize>) -> Lineage {
        Lineage::new(&self.nodes.iter().map(parent).collect::<Vec<_>>())
    }

    /// For each node, whether an object that is never removed hangs on it now, directly or not.
    fn ancestors_of_survivors(&self) -> Vec<bool> {
        let mut is_ancestor = vec![false; self.nodes.len()];
        for survivor in self.nodes.iter().filter(|node| node.survives()) {
            let mut next = survivor.parent_now;
            while let Some(index) = next
                && !is_ancestor[index]
            {
                is_ancestor[index] = true;
                next = self.nodes[index].parent_now;
            }
        }
        is_ancestor
    }

    fn ranks(&self, steps: &[Step]) -> Vec<Rank> {
        let depth_now = self.lineage(|node| node.parent_now).depth;
        let depth_after = self.lineage(Node::parent_after).depth;
        let holds_survivor = self.ancestors_of_survivors();
        let mut ranks = Vec::with_capacity(steps.len());
        for (step, &node) in steps.iter().zip(&self.node_of_step) {
            ranks.push(match (step.op, node) {
                (Op::Remove, Some(node)) => {
                    let waits = holds_survivor[node] && self.nodes[node].written.is_none();
                    let phase = if waits { Phase::LateRemove } else { Phase::Remove };
                    Rank { phase, depth: -i64::from(depth_now[node]) }
                }
                (Op::Create, Some(node)) => Rank { phase: Phase::Create, depth: depth_after[node].into() },
                (Op::Update, Some(node)) => Rank { phase: Phase::Update, depth: depth_after[node].into() },
                _ => Rank { phase: Phase::Set, depth: 0 },
            });
        }
        ranks
    }
}
