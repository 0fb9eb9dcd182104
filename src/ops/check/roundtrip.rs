//! Tries an adapter's write side on a scratch copy, through the same planning and verifying as a restore.

use std::collections::BTreeSet;

use super::findings::{Explanation, FindingKind, Findings};
use crate::changes::diff::{Aliases, diff};
use crate::changes::identity::Source;
use crate::changes::plan::{Op, Outcome, Plan, Reading, RestoreOptions, StepResult, plan_restore, verify};
use crate::error::{AdapterError, Error, Issue, Result};
use crate::model::Snapshot;
use crate::worlds::saved::SavedWorld;
use crate::worlds::{Batch, World, Written};

/// One run of [`Trials`](super::trials::Trials).
pub(super) struct RoundTrip<'a> {
    pub world: &'a mut SavedWorld,
    pub findings: &'a mut Findings,
    pub adapter: &'a str,
}

impl RoundTrip<'_> {
    /// Brings the world from `start` to each of `states` in turn, for as long as that works.
    pub fn run(&mut self, start: Snapshot, states: &[Snapshot]) -> Result<()> {
        let mut now = Reading { snapshot: start, registry: self.world.adapters()? };
        for state in states {
            let Some(after) = self.restore(state, &now)? else { break };
            now = after;
        }
        Ok(())
    }

    /// Gives the world as it is afterwards, or `None` if it did not get to `state`.
    fn restore(&mut self, state: &Snapshot, before: &Reading) -> Result<Option<Reading>> {
        let source = Source::new(state.header.place(), None);
        let plan = plan_restore(state, source, before, Aliases::default(), &RestoreOptions::default())?;
        // A trial's plan has steps of one sort only, so the first names the callback that is tried.
        let op = plan.steps.first().map_or(Op::Update, |step| step.op);

        let Written { mut results, error } = self.world.write(&Batch::new(&plan.steps, &plan.aliases));
        let read_back = match error {
            Some(error) => Err(error),
            None => self.world.read(&[self.adapter.to_owned()]),
        };
        let after = match read_back {
            Ok(snapshot) => Reading { snapshot, registry: before.registry.clone() },
            Err(Error::Adapter(error)) => {
                self.note_adapter_error(op, &error);
                return Ok(None);
            }
            Err(other) => return Err(other),
        };

        for issue in verify(&plan, &mut results, &before.snapshot, &after) {
            self.note_mismatch(op, &issue);
        }
        for id in changed_bystanders(&plan, &results, &before.snapshot, &after.snapshot)? {
            self.note(op, Some(&id), None, format!("{} of another object changed this one", op.name()));
        }
        self.note_retyped_columns(op)?;
        let all_applied = results.iter().all(|result| result.outcome == Outcome::Applied);
        Ok(all_applied.then_some(after))
    }

    fn note_adapter_error(&mut self, op: Op, error: &AdapterError) {
        // The trial gives one object the values of another. A database that forbids that is no fault of the adapter's.
        if op == Op::Update && self.world.database_refused_duplicate() {
            let note = format!("{}: `update` was not tried, since no two objects may share their values", self.adapter);
            self.findings.notes.push(note);
        } else {
            self.note(op, error.id.as_deref(), error.path.as_deref(), format!("after {}: {error}", op.name()));
        }
    }

    /// The trials only move values about, so a column should end with as many cells of each type as it began with.
    fn note_retyped_columns(&mut self, op: Op) -> Result<()> {
        for column in self.world.retyped_columns()? {
            let from = column.from.to_uppercase();
            let to = column.to.to_uppercase();
            let message = format!("{} changed cells of {} from {from} to {to}", op.name(), column.name);
            let hint = if column.is_blob_to_text() {
                "Bind the value as ctx.blob(value).".to_owned()
            } else {
                format!("Bind the value as CAST(? AS {from}).")
            };
            let kind = FindingKind::RoundtripFailed;
            self.findings.note(self.adapter, kind, None, Some(&column.name), || Explanation::new(message, hint));
        }
        Ok(())
    }

    fn note_mismatch(&mut self, op: Op, issue: &Issue) {
        if issue.path.is_empty() {
            self.note(op, Some(&issue.id), None, format!("it {}", issue.message));
        } else {
            self.note(op, Some(&issue.id), Some(&issue.path), format!("after {}, it {}", op.name(), issue.message));
        }
    }

    fn note(&mut self, op: Op, id: Option<&str>, path: Option<&str>, message: String) {
        let hint =
            format!("Make `{}`, or `finish` after it, write all that `capture` reads, and nothing else.", op.name());
        self.findings.note(self.adapter, FindingKind::RoundtripFailed, id, path, || Explanation::new(message, hint));
    }
}

/// The objects that changed although no step was for them.
fn changed_bystanders(plan: &Plan, results: &[StepResult], before: &Snapshot, after: &Snapshot) -> Result<Vec<String>> {
    let changes = diff(before, after)?;
    let mut expected: BTreeSet<&str> = plan.steps.iter().map(|step| step.world_id()).collect();
    expected.extend(results.iter().filter_map(|result| result.present.as_deref()));
    // A resource may well count the objects.
    expected.extend(changes.resources.iter().map(|resource| resource.id.as_str()));
    Ok(changes.ids().filter(|id| !expected.contains(id)).map(str::to_owned).collect())
}
