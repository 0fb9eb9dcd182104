//! What became of a plan.

use foldhash::HashSet;
use serde::Serialize;

use super::{Op, Plan, Reading, Step};
use crate::advice::Warning;
use crate::changes::diff::{Aliases, Comparer, FieldChange, value_changes};
use crate::model::Issue;
use crate::model::{Snapshot, Value, VersionId};

/// What became of one step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was carried out, and its adapter has finished.
    Applied,
    /// It was tried and did not work.
    Failed,
    /// It was not tried, or was rolled back.
    #[default]
    Skipped,
    /// The reply was lost.
    Unknown,
}

/// One step's outcome.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct StepResult {
    /// What became of it.
    pub outcome: Outcome,
    /// The id that a created or updated object has in the world.
    pub present: Option<String>,
    /// Why it failed.
    pub error: Option<String>,
    /// The bound ids that its callback asked `ctx.resolve` for.
    pub(crate) resolved: Vec<String>,
    /// Whether it failed before writing, because its object was no longer as planned.
    pub(crate) was_stale: bool,
}

/// A plan, and what became of it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// What was to be done.
    pub plan: Plan,
    /// One for each of its steps.
    pub results: Vec<StepResult>,
    /// The Version that holds the world as it was. `None` if the world is unchanged.
    pub safety: Option<VersionId>,
    /// What the admin should know.
    pub warnings: Vec<String>,
    /// The same warnings, as values.
    pub typed_warnings: Vec<Warning>,
}

impl Report {
    pub(crate) fn new(plan: Plan, results: Vec<StepResult>, safety: Option<VersionId>, warnings: Vec<Warning>) -> Self {
        let worded = warnings.iter().map(Warning::to_string).collect();
        Self { plan, results, safety, warnings: worded, typed_warnings: warnings }
    }
}

impl Plan {
    /// Where the recorded objects are once these results are in.
    pub(crate) fn aliases_after(&self, results: &[StepResult]) -> Aliases {
        let mut aliases = Aliases::default();
        for (step, result) in self.steps.iter().zip(results) {
            if let Some(present) = &result.present {
                aliases.bind(&step.id, present);
                result.resolved.iter().for_each(|recorded| aliases.refer(&step.id, recorded));
            }
        }
        self.aliases.iter().for_each(|(recorded, present)| aliases.bind(recorded, present));
        aliases
    }
}

/// Marks as failed each applied step that the world does not bear out, and says why.
pub(crate) fn verify(plan: &Plan, results: &mut [StepResult], before: &Snapshot, after: &Reading) -> Vec<Issue> {
    let mut issues = taken_ids(plan, results, before);
    let (header, records) = (&after.snapshot.header, &after.snapshot.records);
    let aliases = plan.aliases_after(results);
    let comparer = Comparer::new(header, header, &aliases);
    for (step, result) in plan.steps.iter().zip(results).filter(|(_, result)| result.outcome == Outcome::Applied) {
        let present = result.present.as_deref().unwrap_or(step.world_id());
        let whole = |message: &str| vec![(String::new(), message.to_owned())];
        let problems = match (step.op, step.recorded(), records.find(present)) {
            (Op::Set, ..) if after.is_kernel(&step.id) => Vec::new(),
            (Op::Set, ..) => {
                value_changes("", step.wanted_value(), header.resources.get(&step.id)).iter().map(mismatch).collect()
            }
            (_, None, Some(_)) if !aliases.is_claimed(present) => whole("is still there after its removal"),
            (_, None, _) => Vec::new(),
            (_, Some(_), None) => whole(&format!("is not there after its {}", step.op.name())),
            (_, Some(wanted), Some(found)) => comparer.fields(wanted, found).iter().map(mismatch).collect(),
        };
        for (path, message) in problems {
            fail(step, result, path, message, &mut issues);
        }
    }
    issues
}

fn mismatch(field: &FieldChange) -> (String, String) {
    let [wanted, found] =
        [&field.before, &field.after].map(|value| value.as_ref().map_or("nil".to_owned(), Value::to_string));
    (field.path.clone(), format!("reads back as {found}, not {wanted}"))
}

fn fail(step: &Step, result: &mut StepResult, path: String, message: String, issues: &mut Vec<Issue>) {
    result.outcome = Outcome::Failed;
    result.error.get_or_insert_with(|| format!("{path} {message}").trim_start().to_owned());
    issues.push(Issue { id: step.id.clone(), path, message });
}

/// Fails each step that claims the id of another object that is still there.
fn taken_ids(plan: &Plan, results: &mut [StepResult], before: &Snapshot) -> Vec<Issue> {
    let (mut freed, mut claimed, mut issues) = (HashSet::default(), HashSet::default(), Vec::new());
    for (step, result) in plan.steps.iter().zip(results).filter(|(_, result)| result.outcome == Outcome::Applied) {
        freed.extend(step.expected().map(|record| record.id));
        let Some(present) = result.present.clone() else { continue };
        if before.records.contains(&present) && !freed.contains(present.as_str()) || !claimed.insert(present.clone()) {
            let message = format!("was given the id {present}, which another object has");
            fail(step, result, String::new(), message, &mut issues);
            result.present = None;
        }
    }
    issues
}
