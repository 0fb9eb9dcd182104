//! The steps that would make a world match a snapshot, and what is refused. All of it is pure.
//!
//! `restore` and `migrate` decide what each object needs, `tree` orders the steps by their parents, `freshness` checks
//! that a plan still fits the world, and `outcome` that it took effect. `links` keeps ids in properties on their
//! targets, and `drift` finds what has changed in a world since its last deploy.

mod drift;
mod freshness;
mod links;
mod migrate;
mod options;
mod outcome;
mod placement;
mod restore;
mod step;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use drift::{Drift, next_baseline, renamed_baseline};
pub use migrate::Placed;
pub(crate) use migrate::plan_migration;
pub use options::RestoreOptions;
pub use outcome::{NodeResult, Outcome, Report, StepResult};
pub(crate) use outcome::{Verdict, verify};
pub use placement::{Destination, Placement, UpAxis};
pub(crate) use restore::{PlanError, plan_restore};
pub(crate) use step::StepData;
pub use step::{Op, Refusal, RefusalReason, Step};

use self::tree::OrderedSteps;
use crate::advice::Warning;
use crate::changes::diff::Aliases;
use crate::changes::identity::Source;
use crate::changes::nodes::{MapEdit, NodeChanges};
use crate::model::filter::Filter;
use crate::model::registry::{Registry, Resource};
use crate::model::{Header, Place, RecordRef, Snapshot, Value, id};

/// What would make a world match a snapshot. The same inputs give the same plan.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// What to do, in order.
    pub steps: Vec<Step>,
    /// What will not be done, by id.
    pub refused: Vec<Refusal>,
    /// For a whole map, how its nodes are to change, from the world's to the recorded ones. They are written after the steps.
    pub nodes: Option<NodeChanges>,
    /// What the admin should know before going on.
    pub warnings: Vec<String>,
    /// The same warnings, as values.
    pub typed_warnings: Vec<Warning>,
    pub(crate) aliases: Aliases,
    pub(crate) source: Source,
    pub(crate) made_for: PlannedFor,
    pub(crate) layouts: Layouts,
    /// Set if any node is to change.
    pub(crate) map_edit: Option<MapEdit>,
}

/// The layout that the snapshot has of each adapter with a step.
pub(crate) type Layouts = BTreeMap<String, Value>;

/// The world that a plan was made for.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlannedFor {
    pub place: Place,
    pub session: Option<String>,
    /// The fingerprint of each adapter that has a step.
    pub adapters: BTreeMap<String, String>,
    /// Whether the target's own dangling parents and cycles are to be put back, as in an undo.
    pub unvalidated: bool,
    /// Whether a damaged source was taken as empty.
    pub recover: bool,
    /// The adapters that were read; none means all.
    pub read: Vec<String>,
}

/// A world as it was just read, with what its adapters can do.
#[derive(Debug, Clone)]
pub(crate) struct Reading {
    pub snapshot: Snapshot,
    pub registry: Registry,
}

impl Reading {
    /// What its adapter declares of the resource with this id.
    fn resource(&self, id: &str) -> Option<&Resource> {
        self.registry.get(id::adapter(id))?.resources.get(id::local(id))
    }

    pub fn is_kernel(&self, id: &str) -> bool {
        id::is_layout(id) || self.resource(id).is_some_and(|resource| resource.kernel)
    }
}

impl Plan {
    pub(crate) fn empty(source: Source, made_for: PlannedFor) -> Self {
        Self {
            steps: Vec::new(),
            refused: Vec::new(),
            nodes: None,
            warnings: Vec::new(),
            typed_warnings: Vec::new(),
            aliases: Aliases::default(),
            source,
            made_for,
            layouts: Layouts::new(),
            map_edit: None,
        }
    }

    /// How many nodes of a whole map it writes.
    pub fn changed_nodes(&self) -> usize {
        self.nodes.as_ref().map_or(0, |nodes| nodes.changed)
    }

    pub(crate) fn has_writes(&self) -> bool {
        !self.steps.is_empty() || self.map_edit.is_some()
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning.to_string());
        self.typed_warnings.push(warning);
    }

    pub(crate) fn refuse(&mut self, refusals: impl IntoIterator<Item = Refusal>) {
        self.refused.extend(refusals);
        self.refused.sort_by(|a, b| a.id.cmp(&b.id));
    }

    pub(crate) fn adopt_layouts(&mut self, recorded: &Header) {
        for adapter in self.steps.iter().map(Step::adapter).collect::<BTreeSet<_>>() {
            if let Some(layout) = recorded.kernel.get(&id::join(adapter, id::LAYOUT)) {
                self.layouts.insert(adapter.to_owned(), layout.clone());
            }
        }
    }

    /// Keeps only the steps that a filter selects.
    pub(crate) fn narrow(&mut self, filter: Filter) {
        let filter = filter.whole(self.steps.iter().flat_map(|step| [step.recorded(), step.expected()]).flatten());
        self.steps.retain(|step| match step.op {
            Op::Set => filter.selects_resource(&step.id),
            _ => filter.selects([step.recorded(), step.expected()]),
        });
        self.keep_replacements_whole();
    }

    /// A creation that was to take the id of an object which now stays is left to ask for that id, and so is stale.
    fn keep_replacements_whole(&mut self) {
        let removals = self.steps.iter().filter(|step| step.op == Op::Remove);
        let removed: BTreeSet<String> = removals.map(|step| step.world_id().to_owned()).collect();
        for step in &mut self.steps {
            if let StepData::Create { replaces, .. } = &mut step.data {
                replaces.take_if(|id| !removed.contains(id));
            }
        }
    }

    /// Refuses the steps that would misplace a link or a parent, and puts the rest in order.
    fn assemble(
        mut steps: Vec<Step>,
        mut refused: Vec<Refusal>,
        world: &Reading,
        aliases: Aliases,
        mut source: Source,
        options: &RestoreOptions,
    ) -> Self {
        let RestoreOptions { unvalidated, recover, .. } = *options;
        refused.extend(refuse_while_running(&mut steps, world));
        // An object that is refused for its parent may be another's link, and the other way round.
        loop {
            let known = refused.len();
            refused.extend(links::refuse_strangers(&mut steps, &world.snapshot, &aliases));
            let OrderedSteps { steps: ordered, conflicts } =
                tree::order_steps(steps, &world.snapshot.records, &aliases, unvalidated);
            steps = ordered;
            refused.extend(conflicts);
            if refused.len() == known {
                break;
            }
        }
        if let Some(roster) = &mut source.roster {
            let written: BTreeSet<&str> = steps.iter().map(|step| step.id.as_str()).collect();
            roster.retain(|id, _| written.contains(id));
        }
        refused.sort_by(|a, b| a.id.cmp(&b.id));
        refused.dedup_by(|a, b| a.id == b.id && a.reason == b.reason);
        let mut adapters = BTreeMap::new();
        for step in &steps {
            if let Some((id, adapter)) = world.registry.get_key_value(step.adapter())
                && !adapters.contains_key(id)
            {
                adapters.insert(id.clone(), adapter.fingerprint.clone());
            }
        }
        let header = &world.snapshot.header;
        let made_for = PlannedFor {
            place: header.place(),
            session: header.session.clone(),
            adapters,
            unvalidated,
            recover,
            read: options.filter.adapters().to_vec(),
        };
        Self { steps, refused, aliases, ..Self::empty(source, made_for) }
    }
}

/// Takes out the steps of adapters that cannot write under a running game.
fn refuse_while_running(steps: &mut Vec<Step>, world: &Reading) -> Vec<Refusal> {
    let reason_for = |step: &Step| world.registry.get(step.adapter())?.needs_stopped.as_deref();
    let refusal = |step: Step| {
        let detail = format!("the game is running: {}", reason_for(&step).unwrap_or_default());
        Refusal {
            label: step.record().and_then(RecordRef::label),
            ..Refusal::new(&step.id, RefusalReason::NeedsStopped, detail)
        }
    };
    steps.extract_if(.., |step| reason_for(step).is_some()).map(refusal).collect()
}
