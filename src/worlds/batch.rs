//! A plan's steps on their way into a world, and what became of them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::changes::diff::Aliases;
use crate::changes::nodes::MapEdit;
use crate::changes::plan::{Layouts, NodeResult, Op, Outcome, Plan, Step, StepResult};
use crate::error::{Error, Result};
use crate::model::{Record, Value};

/// A plan's steps, ready to be carried out.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(crate) steps: &'a [Step],
    pub(crate) aliases: &'a Aliases,
    /// Ids that the same operation uses outside this batch, and that no new object should be given.
    pub(crate) reserved: &'a [&'a str],
    pub(crate) layouts: Option<&'a Layouts>,
    /// What to write to the whole map after the steps, and how many nodes that is.
    pub(crate) map_edit: Option<(&'a MapEdit, usize)>,
}

/// One write. Ids and parents are those that the world has now.
#[derive(Debug, Clone)]
pub enum Action {
    /// Remove this object.
    Remove(Record),
    /// Create this object.
    Create(Record),
    /// Give the object with this id this state.
    Update(Record),
    /// Set the resource with this id, or with `None` make it absent.
    Set(String, Option<Value>),
}

/// What became of a [`Batch`].
#[derive(Debug)]
pub struct Written {
    pub(crate) results: Vec<StepResult>,
    pub(crate) nodes: NodeResult,
    /// The first thing that went wrong.
    pub(crate) error: Option<Error>,
}

impl Written {
    pub(crate) fn new(results: Vec<StepResult>) -> Self {
        Self { results, nodes: NodeResult::default(), error: None }
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn new(steps: &'a [Step], aliases: &'a Aliases) -> Self {
        Self { steps, aliases, reserved: &[], layouts: None, map_edit: None }
    }

    pub(crate) fn of(plan: &'a Plan) -> Self {
        let map_edit = plan.map_edit.as_ref().map(|edit| (edit, plan.changed_nodes()));
        Self { layouts: Some(&plan.layouts), map_edit, ..Self::new(&plan.steps, &plan.aliases) }
    }

    /// Hands each step to `perform`, which returns the object's full id if it gave it another one.
    ///
    /// After a failure, the steps that depend on the failed one are skipped and the others go on.
    pub fn run(&self, mut perform: impl FnMut(Action) -> Result<Option<String>>) -> Written {
        let mut present: BTreeMap<&str, String> =
            self.present_ids().map(|(recorded, id)| (recorded, id.to_owned())).collect();
        // From the id that an object had when the plan was made to the one that an update gave it.
        let mut renamed = BTreeMap::new();
        let mut written = Written::new(vec![StepResult::default(); self.steps.len()]);
        for (index, (step, needs)) in self.steps.iter().zip(self.needs()).enumerate() {
            if needs.iter().any(|&needed| written.results[needed].outcome != Outcome::Applied) {
                continue;
            }
            let result = &mut written.results[index];
            match perform(action(step, &present, &renamed)) {
                Ok(id) => {
                    result.outcome = Outcome::Applied;
                    if let Some(target) = step.target() {
                        let id = id.unwrap_or_else(|| target.id.to_owned());
                        present.insert(&step.id, id.clone());
                        if let Some(expected) = step.expected() {
                            renamed.insert(expected.id, id.clone());
                        }
                        result.present = Some(id);
                    }
                }
                Err(error) => {
                    result.outcome = Outcome::Failed;
                    result.error = Some(error.to_string());
                    written.error.get_or_insert(error);
                }
            }
        }
        written
    }

    /// Recorded ids with the ids that they have, or are about to be given. A later entry overrides an earlier.
    pub(crate) fn present_ids(&self) -> impl Iterator<Item = (&str, &str)> {
        let creations =
            self.steps.iter().filter(|step| step.op == Op::Create).map(|step| (step.id.as_str(), step.world_id()));
        // A creation under the recorded id needs an entry only to override an alias.
        let new_ids = creations.filter(|(recorded, id)| recorded != id || self.aliases.present(recorded) != Some(id));
        self.aliases.iter().chain(new_ids)
    }

    /// For each step, the indexes of the earlier steps that must have worked before it may run.
    pub(crate) fn needs(&self) -> Vec<Vec<usize>> {
        let mut creation_of = HashMap::default();
        let mut removal_of = HashMap::default();
        let mut steps_on_children_of: HashMap<&str, Vec<usize>> = HashMap::default();
        let mut all = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            let mut needs = Vec::new();
            // A child cannot be attached to a parent that was not created.
            if let Some(&creation) = step.recorded().and_then(|record| creation_of.get(record.parent()?)) {
                needs.push(creation);
            }
            // Rebuilding an object that was not removed would double it.
            if let Some(&removal) = step.replaces().and_then(|id| removal_of.get(id)) {
                needs.push(removal);
            }
            if step.op == Op::Create {
                creation_of.insert(step.id.as_str(), index);
            } else if step.op == Op::Remove {
                removal_of.insert(step.world_id(), index);
                // A parent goes only after its children have been removed or moved away.
                needs.extend(steps_on_children_of.remove(step.world_id()).unwrap_or_default());
            }
            if let Some(parent) = step.expected().and_then(|object| object.parent()) {
                steps_on_children_of.entry(parent).or_default().push(index);
            }
            all.push(needs);
        }
        all
    }
}

/// A state to reach names its parent by a recorded id, which `present` translates. An object to remove names it by
/// the id that it had in the world, which `renamed` translates.
fn action(step: &Step, present: &BTreeMap<&str, String>, renamed: &BTreeMap<&str, String>) -> Action {
    match (step.op, step.record().map(|record| record.unpack())) {
        (Op::Remove, Some(record)) => Action::Remove(with_present_parent(record, renamed)),
        (Op::Create, Some(record)) => Action::Create(with_present_parent(record, present)),
        (Op::Update, Some(record)) => Action::Update(with_present_parent(record, present)),
        _ => Action::Set(step.id.clone(), step.wanted_value().cloned()),
    }
}

fn with_present_parent(mut record: Record, ids: &BTreeMap<&str, String>) -> Record {
    if let Some(parent) = &mut record.parent
        && let Some(id) = ids.get(parent.as_str())
    {
        parent.clone_from(id);
    }
    record
}
