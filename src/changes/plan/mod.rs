//! The steps that would make a world match a snapshot, and what is refused. All of it is pure.
//!
//! `restore` and `migrate` decide what each object needs, `tree` orders the steps by their parents, `freshness` checks
//! that a plan still fits the world, and `outcome` that it took effect. `bindings` keeps the ids that addons gave
//! restored objects, and `drift` finds what has changed in a world since its last deploy.

mod bindings;
mod drift;
mod free_ids;
mod freshness;
mod migrate;
mod outcome;
mod placement;
mod restore;
mod step;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;

pub(crate) use bindings::{Bindings, Source};
pub(crate) use drift::{Drift, next_baseline, renamed_baseline};
pub use migrate::Placed;
pub(crate) use migrate::plan_migration;
pub(crate) use outcome::verify;
pub use outcome::{Outcome, Report, StepResult};
pub use placement::{Destination, Placement, UpAxis};
pub use restore::RestoreOptions;
pub(crate) use restore::{PlanError, plan_restore};
pub(crate) use step::StepData;
pub use step::{Op, Refusal, RefusalReason, Step};

use self::tree::OrderedSteps;
use crate::advice::Warning;
use crate::changes::diff::Aliases;
use crate::model::filter::Filter;
use crate::model::registry::{Registry, Resource};
use crate::model::{Place, Snapshot, id};

/// What would make a world match a snapshot. The same inputs give the same plan.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// What to do, in order.
    pub steps: Vec<Step>,
    /// What will not be done, by id.
    pub refused: Vec<Refusal>,
    /// What the admin should know before going on.
    pub warnings: Vec<String>,
    /// The same warnings, as values.
    pub typed_warnings: Vec<Warning>,
    pub(crate) aliases: Aliases,
    pub(crate) source: Source,
    pub(crate) made_for: PlannedFor,
}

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
        self.resource(id).is_some_and(|resource| resource.kernel)
    }
}

impl Plan {
    pub(crate) fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning.to_string());
        self.typed_warnings.push(warning);
    }

    /// Keeps only the steps that a filter selects.
    pub(crate) fn narrow(&mut self, filter: Filter) {
        let filter = filter.whole(self.steps.iter().flat_map(|step| [step.recorded(), step.expected()]).flatten());
        self.steps.retain(|step| match step.op {
            Op::Set => filter.selects_resource(&step.id),
            _ => filter.selects([step.recorded(), step.expected()]),
        });
    }

    /// Refuses the steps that would leave a parent dangling or make a cycle, and puts the rest in order.
    fn assemble(
        steps: Vec<Step>,
        mut refused: Vec<Refusal>,
        world: &Reading,
        aliases: Aliases,
        source: Source,
        options: &RestoreOptions,
    ) -> Self {
        let RestoreOptions { unvalidated, recover, .. } = *options;
        let OrderedSteps { steps, conflicts } =
            tree::order_steps(steps, &world.snapshot.records, &aliases, unvalidated);
        refused.extend(conflicts);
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
        Self { steps, refused, warnings: Vec::new(), typed_warnings: Vec::new(), aliases, source, made_for }
    }
}
