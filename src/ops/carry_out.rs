//! The one path by which a plan reaches a world: approval, lock, safety Version, write, verify, commit.

use super::Planned;
use super::effects::Effects;
use super::read::close_journal;
use crate::advice::Warning;
use crate::changes::plan::{Outcome, Reading, Report, StepResult, verify};
use crate::error::{AdapterFault, Error, Issue, Refused, Result, WorldError};
use crate::model::{Snapshot, VersionId};
use crate::storage::store::{NewOperation, Operation, OperationState, Store};
use crate::worlds::{Batch, Commit, World, Written};

/// What the admin has agreed to. The default is nothing, which is enough only for a plan with no steps.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Approval {
    /// Whether the steps may be carried out.
    pub confirmed: bool,
    /// Whether they may be although the plan refuses some objects.
    pub skip_refused: bool,
    /// The token of the drift that a deploy may overwrite.
    pub drift: Option<String>,
}

impl Approval {
    /// A yes to a plan that refuses nothing and overwrites no drift.
    pub fn given() -> Self {
        Self { confirmed: true, ..Self::default() }
    }

    /// Applies the rest of a plan that refuses some objects.
    pub fn skip_refused(self, skip_refused: bool) -> Self {
        Self { skip_refused, ..self }
    }

    /// Overwrites exactly the drift that this token stands for.
    pub fn drift(self, token: impl Into<String>) -> Self {
        Self { drift: Some(token.into()), ..self }
    }

    fn require_covers(&self, planned: &Planned) -> Result<(), Refused> {
        if let Some(drift) = planned.drift()
            && !drift.diff.is_empty()
            && self.drift.as_ref() != Some(&drift.token)
        {
            return Err(drift.refusal());
        }
        if !planned.plan.refused.is_empty() && !self.skip_refused {
            return Err(Refused::Objects(planned.plan.refused.clone()));
        }
        if planned.has_work() && !self.confirmed {
            return Err(Refused::NotConfirmed);
        }
        Ok(())
    }
}

/// Carries out a plan that was made with the world unlocked, if it still holds. The caller ends the world.
pub(crate) fn carry_out(
    world: &mut dyn World,
    store: &mut Store,
    mut planned: Planned,
    approval: &Approval,
) -> Result<Report> {
    approval.require_covers(&planned)?;
    if planned.has_work() {
        world.begin()?;
        close_journal(world, store)?;
        planned.refresh(world, store)?;
    }
    run(world, store, planned)
}

/// Carries out a plan that was made since the world's `begin`. The caller ends the world.
pub(crate) fn carry_out_locked(
    world: &mut dyn World,
    store: &mut Store,
    planned: Planned,
    approval: &Approval,
) -> Result<Report> {
    approval.require_covers(&planned)?;
    run(world, store, planned)
}

fn run(world: &mut dyn World, store: &mut Store, planned: Planned) -> Result<Report> {
    if !planned.has_work() {
        return leave_as_it_is(store, planned);
    }
    let attempt =
        Attempt { world, store, planned, results: Vec::new(), after: None, error: None, warnings: Vec::new() };
    if attempt.world.is_atomic() { attempt.all_or_nothing() } else { attempt.step_by_step() }
}

/// An empty plan is no operation, but a deploy or an undo that finds nothing to do has still seen the world.
fn leave_as_it_is(store: &mut Store, planned: Planned) -> Result<Report> {
    if planned.drift().is_some() || planned.reversal().is_some() {
        let place = &planned.plan.made_for.place;
        let since = planned.reversal().map_or(VersionId(0), |reversal| reversal.undone.safety);
        let effects = Effects { planned: &planned, results: &[], after: Some(&planned.world.snapshot) };
        store.revise_tracking(place, planned.read_at, &store.tracking(place)?, &effects.tracking(since))?;
    }
    Ok(Report::new(planned.plan, Vec::new(), None, Vec::new()))
}

/// An operation under way.
struct Attempt<'a> {
    world: &'a mut dyn World,
    store: &'a mut Store,
    planned: Planned,
    results: Vec<StepResult>,
    /// The world as verification read it.
    after: Option<Reading>,
    /// The first thing that went wrong.
    error: Option<Error>,
    warnings: Vec<Warning>,
}

impl Attempt<'_> {
    /// Nothing is visible until the commit, so a failure before it needs no safety Version and leaves no trace.
    fn all_or_nothing(mut self) -> Result<Report> {
        self.write();
        if !self.has_failed() {
            self.verify();
        }
        let unplanned = self.effects().unplanned()?;
        self.fail_on_issues(unplanned.removed.ids().map(lost_unplanned).collect());
        let side_effects: Vec<String> = unplanned.ids().map(str::to_owned).collect();
        let hidden_flaws = self.hidden_flaws();

        let mut safety = None;
        if !self.has_failed() {
            match self.log_as_void(&side_effects) {
                Ok(operation) => safety = self.commit(&operation),
                Err(error) => self.fail(error),
            }
        }
        if self.has_failed() {
            let outcome = if safety.is_some() { Outcome::Unknown } else { Outcome::Skipped };
            for result in self.results.iter_mut().filter(|result| result.outcome != Outcome::Failed) {
                *result = StepResult { outcome, ..StepResult::default() };
            }
        } else {
            if !side_effects.is_empty() {
                self.warnings.push(Warning::SideEffects(side_effects));
            }
            self.warnings.extend(hidden_flaws);
        }
        // A journal that cannot be closed now is closed by the next command.
        if let Err(error) = close_journal(self.world, self.store)
            && !self.has_failed()
        {
            self.warnings.push(Warning::FailedAfterCommit(error.to_string()));
        }
        self.conclude(safety)
    }

    fn hidden_flaws(&mut self) -> Vec<Warning> {
        let Some(journal) = self.world.journal() else { return Vec::new() };
        journal.hidden_flaws().unwrap_or_else(|error| {
            self.fail(error);
            Vec::new()
        })
    }

    /// Stores the safety Version, and the operation as yet to be committed.
    fn log_as_void(&mut self, side_effects: &[String]) -> Result<Operation> {
        let puts_files_back = self.planned.files_kept_by().is_some();
        let keeps_files = self.world.journal().is_some_and(|journal| puts_files_back || journal.has_rebuilt_source());
        let effects = Effects { planned: &self.planned, results: &self.results, after: snapshot_of(&self.after) };
        self.store.open_operation(&new_operation(&self.planned), |safety| {
            let mut result = effects.to_store(safety, OperationState::Void);
            result.trace.touched.extend(side_effects.iter().cloned());
            result.trace.kept_files = keeps_files;
            result
        })
    }

    /// Commits the world, and logs the operation as done. Gives the safety Version, unless the world is as it was.
    fn commit(&mut self, operation: &Operation) -> Option<VersionId> {
        let commit = Commit { operation: operation.number, files_kept_by: self.planned.files_kept_by() };
        let committed = match self.world.journal() {
            Some(journal) => journal.commit_operation(commit),
            None => self.world.commit(),
        };
        if let Err(error) = committed {
            let safety = if error.is_interrupted_commit() { Some(operation.safety) } else { None };
            self.fail(error);
            return safety;
        }
        if let Err(error) = self.store.set_operation_state(operation.number, OperationState::Done) {
            self.warnings.push(Warning::NotLogged(error.to_string()));
        }
        Some(operation.safety)
    }

    /// Each step is visible at once, so what an undo needs is stored before the first.
    fn step_by_step(mut self) -> Result<Report> {
        let unknown = StepResult { outcome: Outcome::Unknown, ..StepResult::default() };
        let all_unknown = vec![unknown; self.planned.plan.steps.len()];
        let at_worst = Effects { planned: &self.planned, results: &all_unknown, after: None };
        let operation = self.store.open_operation(&new_operation(&self.planned), |safety| {
            at_worst.to_store(safety, OperationState::Partial)
        })?;

        self.write();
        // Verifying fails more steps, so this is judged from what the world itself reported.
        let reported: Vec<Outcome> = self.results.iter().map(|result| result.outcome).collect();
        let is_agent_gone = self.error.as_ref().is_some_and(|error| error.agent_fault().is_some());
        if !is_agent_gone {
            self.verify();
        }
        if let Err(error) = self.world.commit() {
            self.fail(error);
        }

        let state = if !self.has_failed() {
            OperationState::Done
        } else if self.wrote_nothing(&reported) {
            OperationState::Void
        } else {
            OperationState::Partial
        };
        let result = self.effects().to_store(operation.safety, state);
        if let Err(error) = self.store.close_operation(&operation, &result) {
            self.fail(error);
        }
        let safety = if state == OperationState::Void { None } else { Some(operation.safety) };
        self.conclude(safety)
    }

    /// Whether it is certain that no step reached the world.
    fn wrote_nothing(&self, reported: &[Outcome]) -> bool {
        if reported.contains(&Outcome::Applied) || reported.contains(&Outcome::Unknown) {
            return false;
        }
        if !reported.contains(&Outcome::Failed) {
            return true;
        }
        // A step may have written before it failed, unless it was stale or the plan still fits the world.
        let was_stale = matches!(&self.error, Some(Error::Adapter(error)) if error.fault == AdapterFault::Stale)
            && self.results.iter().all(|result| result.outcome == Outcome::Skipped || result.was_stale);
        was_stale || self.after.as_ref().is_some_and(|after| self.planned.plan.clone().refresh(after).is_ok())
    }

    fn write(&mut self) {
        let plan = &self.planned.plan;
        let Written { results, error } = self.world.write(&Batch { steps: &plan.steps, aliases: &plan.aliases });
        self.results = results;
        self.error = error;
    }

    /// Reads the world again, and checks it against each step.
    fn verify(&mut self) {
        match self.planned.read_again(self.world) {
            Ok(after) => {
                let issues = verify(&self.planned.plan, &mut self.results, &self.planned.world.snapshot, &after);
                self.fail_on_issues(issues);
                self.after = Some(after);
            }
            Err(error) => self.fail(error),
        }
    }

    fn effects(&self) -> Effects<'_> {
        Effects { planned: &self.planned, results: &self.results, after: snapshot_of(&self.after) }
    }

    fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    fn fail_on_issues(&mut self, issues: Vec<Issue>) {
        if !issues.is_empty() {
            self.fail(WorldError::NotAsPlanned(issues).into());
        }
    }

    fn conclude(self, safety: Option<VersionId>) -> Result<Report> {
        let report = Report::new(self.planned.plan, self.results, safety, self.warnings);
        match self.error {
            None => Ok(report),
            Some(Error::Adapter(error)) if error.fault == AdapterFault::Stale && safety.is_none() => {
                Err(Refused::StalePlan(format!("{} {}", error.id.unwrap_or_default(), error.message)).into())
            }
            Some(cause) => Err(Error::Incomplete { report: Box::new(report), cause: Box::new(cause) }),
        }
    }
}

fn snapshot_of(reading: &Option<Reading>) -> Option<&Snapshot> {
    reading.as_ref().map(|reading| &reading.snapshot)
}

fn new_operation(planned: &Planned) -> NewOperation<'_> {
    NewOperation {
        kind: planned.kind(),
        description: &planned.description,
        steps: planned.plan.steps.len(),
        before: &planned.world.snapshot,
    }
}

fn lost_unplanned(id: &str) -> Issue {
    Issue { id: id.to_owned(), path: String::new(), message: "would be lost, though no step removes it".to_owned() }
}
