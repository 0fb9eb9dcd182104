//! What became of a plan.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::Serialize;

use super::{Op, Plan, Reading, Step};
use crate::advice::Warning;
use crate::changes::diff::{Aliases, Comparer, FieldChange, value_changes};
use crate::model::{Header, Issue, Snapshot, VersionId};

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
    /// The ids that its callback asked `ctx.resolve` for, of objects that had another by then or were yet to be created.
    pub(crate) resolved: Vec<String>,
    /// Whether it failed before writing, because its object was no longer as planned.
    pub(crate) was_stale: bool,
}

/// What became of a plan's nodes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeResult {
    /// Of all of them together. If it is `Failed`, some were written and some were not, or did not read back.
    pub outcome: Outcome,
    /// Those that a running game left alone.
    pub left: BTreeSet<[i32; 3]>,
}

/// A plan, and what became of it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// What was to be done.
    pub plan: Plan,
    /// One for each of its steps.
    pub results: Vec<StepResult>,
    /// What became of its nodes, if it has any.
    pub nodes: NodeResult,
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
        Self { plan, results, nodes: NodeResult::default(), safety, warnings: worded, typed_warnings: warnings }
    }

    pub(crate) fn has_failed_step(&self) -> bool {
        self.results.iter().any(|result| result.outcome == Outcome::Failed)
    }

    /// Whether the steps that read back as planned are known to be right. If not, a warning says why.
    pub fn is_verified(&self) -> bool {
        !self.typed_warnings.iter().any(|warning| {
            matches!(warning, Warning::TextInPlaceOfBlobs(_) | Warning::ReadOnlyDiffers(_) | Warning::NodesMovedOn(_))
        })
    }
}

/// How a world differs from what a plan's steps should have left.
pub(crate) struct Verdict {
    pub issues: Vec<Issue>,
    /// The same in read-only fields. An object that is otherwise back is better than none, so these fail no step.
    pub unwritten: Vec<Issue>,
}

impl Plan {
    /// Where the recorded objects are once these results are in.
    pub(crate) fn aliases_after(&self, results: &[StepResult]) -> Aliases {
        let mut aliases = Aliases::default();
        for (step, result) in self.steps.iter().zip(results) {
            if let Some(present) = &result.present {
                aliases.bind(&step.id, present);
                for recorded in &result.resolved {
                    aliases.refer(&step.id, recorded);
                }
            }
        }
        for (recorded, present) in self.aliases.iter() {
            aliases.bind(recorded, present);
        }
        for recorded in self.aliases.estranged() {
            aliases.estrange(recorded);
        }
        for (adapter, keys) in self.aliases.links() {
            aliases.add_links(adapter, keys.iter().cloned());
        }
        aliases
    }
}

/// Reads each applied step back from the world. Those that did not take effect are marked as failed, and listed.
pub(crate) fn verify(plan: &Plan, results: &mut [StepResult], before: &Snapshot, after: &Reading) -> Verdict {
    let mut unwritten = Vec::new();
    let mut issues = fail_taken_ids(plan, results, before);
    let aliases = plan.aliases_after(results);
    for (step, result) in plan.steps.iter().zip(results).filter(|(_, result)| result.outcome == Outcome::Applied) {
        let present = result.present.as_deref().unwrap_or(step.world_id());
        for issue in read_back(step, present, after, &aliases) {
            if after.registry.get(step.adapter()).is_some_and(|adapter| adapter.is_readonly(&issue.path)) {
                unwritten.push(issue);
            } else {
                result.fail_with(&issue);
                issues.push(issue);
            }
        }
    }
    Verdict { issues, unwritten }
}

/// How the world differs from what the step should have left under the id `present`.
fn read_back(step: &Step, present: &str, after: &Reading, aliases: &Aliases) -> Vec<Issue> {
    let header = &after.snapshot.header;
    let mismatches = match (step.op, step.recorded(), after.snapshot.records.find(present)) {
        // A clock has moved on by the time that it is read back.
        (Op::Set, ..) if after.is_kernel(&step.id) => Vec::new(),
        (Op::Set, ..) => value_changes("", step.wanted_value(), header.resources.get(&step.id)),
        // A removed object's id may be in use again, if the plan created an object that was given it.
        (_, None, Some(_)) if !aliases.is_claimed(present) => {
            return vec![Issue::new(&step.id, "", "is still there after its removal")];
        }
        (_, None, _) => Vec::new(),
        (_, Some(_), None) => {
            return vec![Issue::new(&step.id, "", format!("is not there after its {}", step.op.name()))];
        }
        (_, Some(wanted), Some(found)) => Comparer::new(header, header, aliases).fields(wanted, found),
    };
    mismatches.iter().map(|field| mismatch(step, field, header)).collect()
}

fn mismatch(step: &Step, field: &FieldChange, header: &Header) -> Issue {
    let wanted = header.show(&step.id, &field.path, field.before.as_ref());
    let found = header.show(&step.id, &field.path, field.after.as_ref());
    Issue::new(&step.id, &field.path, format!("reads back as {found}, not {wanted}"))
}

impl StepResult {
    /// A step with several issues keeps the first as its error.
    fn fail_with(&mut self, issue: &Issue) {
        self.outcome = Outcome::Failed;
        self.error.get_or_insert_with(|| format!("{} {}", issue.path, issue.message).trim_start().to_owned());
    }
}

/// Fails each step that claims the id of another object that is still there.
fn fail_taken_ids(plan: &Plan, results: &mut [StepResult], before: &Snapshot) -> Vec<Issue> {
    let mut freed = HashSet::default();
    let mut claimed = HashSet::default();
    let mut issues = Vec::new();
    for (step, result) in plan.steps.iter().zip(results).filter(|(_, result)| result.outcome == Outcome::Applied) {
        if let Some(expected) = step.expected() {
            freed.insert(expected.id);
        }
        let Some(present) = result.present.clone() else { continue };
        let is_still_held = before.records.contains(&present) && !freed.contains(present.as_str());
        if is_still_held || !claimed.insert(present.clone()) {
            let issue = Issue::new(&step.id, "", format!("was given the id {present}, which another object has"));
            result.fail_with(&issue);
            result.present = None;
            issues.push(issue);
        }
    }
    issues
}
