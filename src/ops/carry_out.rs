//! The one path by which a plan reaches a world: review, lock, safety Version, write, verify, commit.

use super::aftermath::{aftermath, memory_after, side_effects};
use super::propose::{Intent, Proposal, propose};
use super::read::settle;
use crate::changes::plan::{Outcome, Reading, Report, StepResult, verify};
use crate::error::{AdapterFault, Error, Issue, Refused, Result, WorldError};
use crate::model::VersionId;
use crate::model::spelling::{count, some_of};
use crate::storage::store::{State, Store};
use crate::worlds::world::{Batch, World, Written, journaled};

/// What the admin has agreed to.
#[derive(Debug, Clone, Default)]
pub(crate) struct Approval {
    pub confirmed: bool,
    pub skip_refused: bool,
    /// The token of the drift that may be overwritten.
    pub drift: Option<String>,
}

/// Whoever looks at a plan before it is carried out.
pub(crate) trait Review {
    /// Whether the answer takes a person's time, during which the world must not be locked.
    fn waits(&self) -> bool;
    fn review(&mut self, proposal: &Proposal) -> Result<Approval>;
}

impl Approval {
    pub fn given(skip_refused: bool) -> Self {
        Self { confirmed: true, skip_refused, drift: None }
    }

    fn covers(&self, proposal: &Proposal) -> Result<(), Refused> {
        match proposal.drift.as_ref().filter(|drift| !drift.diff.is_empty()) {
            Some(drift) if self.drift.as_ref() != Some(&drift.token) => Err(drift.refusal()),
            _ if !proposal.plan.refused.is_empty() && !self.skip_refused => {
                Err(Refused::Objects(proposal.plan.refused.clone()))
            }
            _ if proposal.has_work() && !self.confirmed => Err(Refused::NotConfirmed),
            _ => Ok(()),
        }
    }
}

impl Review for Approval {
    fn waits(&self) -> bool {
        false
    }

    fn review(&mut self, _: &Proposal) -> Result<Approval> {
        Ok(self.clone())
    }
}

pub(crate) fn carry_out(
    world: &mut dyn World,
    store: &mut Store,
    intent: &Intent,
    review: &mut dyn Review,
) -> Result<Report> {
    let mut run = || {
        if !review.waits() {
            world.begin()?;
        }
        let mut proposal = propose(world, store, intent)?;
        review.review(&proposal)?.covers(&proposal)?;
        if !proposal.has_work() {
            return leave_as_it_is(store, proposal);
        }
        if review.waits() {
            world.begin()?;
            settle(world, store)?;
            proposal.refresh(world, store, intent)?;
        }
        let run = if world.is_atomic() { all_or_nothing } else { step_by_step };
        run(Attempt { world, proposal, results: Vec::new(), error: None, warnings: Vec::new() }, store)
    };
    let report = run();
    world.end();
    report
}

/// An empty plan is no operation, but a deploy that finds nothing to do has still seen the world.
fn leave_as_it_is(store: &mut Store, proposal: Proposal) -> Result<Report> {
    if proposal.drift.is_some() || proposal.undone.is_some() {
        let place = &proposal.plan.basis.place;
        let since = proposal.undone.as_ref().map_or(VersionId(0), |undone| undone.safety);
        let memory = memory_after(&proposal, &[], Some(&proposal.world), since);
        store.revise_memory(place, &store.memory(place)?, &memory)?;
    }
    Ok(Report { plan: proposal.plan, results: Vec::new(), safety: None, warnings: Vec::new() })
}

struct Attempt<'a> {
    world: &'a mut dyn World,
    proposal: Proposal,
    results: Vec<StepResult>,
    /// The first thing that went wrong.
    error: Option<Error>,
    warnings: Vec<String>,
}

impl Attempt<'_> {
    fn write(&mut self) {
        let plan = &self.proposal.plan;
        Written { results: self.results, error: self.error } =
            self.world.write(&Batch { steps: &plan.steps, aliases: &plan.aliases });
    }

    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error = self.error.take().or(Some(error))).ok()
    }

    /// Reads the world again, and checks it against each step.
    fn verify(&mut self) -> Option<Reading> {
        let read = self.proposal.read_again(self.world);
        let after = self.note(read)?;
        let issues = verify(&self.proposal.plan, &mut self.results, &self.proposal.world.snapshot, &after);
        self.note_issues(issues);
        Some(after)
    }

    fn note_issues(&mut self, issues: Vec<Issue>) {
        if !issues.is_empty() {
            self.note::<()>(Err(WorldError::NotAsPlanned(issues).into()));
        }
    }

    fn conclude(self, safety: Option<VersionId>) -> Result<Report> {
        let report = Report { plan: self.proposal.plan, results: self.results, safety, warnings: self.warnings };
        match self.error {
            None => Ok(report),
            Some(Error::Adapter(error)) if error.fault == AdapterFault::Stale && safety.is_none() => {
                Err(Refused::StalePlan(format!("{} {}", error.id.unwrap_or_default(), error.message)).into())
            }
            Some(cause) => Err(Error::Incomplete { report: Box::new(report), cause: Box::new(cause) }),
        }
    }
}

/// Nothing is visible until the commit, so a failure before it needs no safety Version and leaves no trace.
fn all_or_nothing(mut attempt: Attempt<'_>, store: &mut Store) -> Result<Report> {
    attempt.write();
    let after = attempt.error.is_none().then(|| attempt.verify()).flatten();
    let mut others = Vec::new();
    if let Some(after) = &after {
        let effects = side_effects(&attempt.proposal, &attempt.results, &after.snapshot)?;
        let vanished = |id: &str| Issue {
            id: id.to_owned(),
            path: String::new(),
            message: "would be lost, though no step removes it".to_owned(),
        };
        attempt.note_issues(effects.removed.ids().map(vanished).collect());
        others.extend(effects.ids().map(str::to_owned));
    }
    let committed = attempt.error.is_none().then(|| commit(&mut attempt, store, after.as_ref(), &others));
    let safety = committed.and_then(|committed| attempt.note(committed));
    if safety.is_none() {
        let undone = attempt.results.iter_mut().filter(|result| result.outcome != Outcome::Failed);
        undone.for_each(|result| *result = StepResult::default());
    } else if !others.is_empty() {
        attempt.warnings.push(format!(
            "{} that no step names changed too: {}",
            count(others.len(), "object"),
            some_of(&others)
        ));
    }
    // A journal that cannot be closed now is closed by the next command.
    drop(settle(attempt.world, store));
    attempt.conclude(safety)
}

fn commit(
    attempt: &mut Attempt<'_>,
    store: &mut Store,
    after: Option<&Reading>,
    others: &[String],
) -> Result<VersionId> {
    let Attempt { world, proposal, results, .. } = attempt;
    if let Some((world, undone)) = journaled(*world).zip(proposal.undone.as_ref()).filter(|_| proposal.reinstates_files)
    {
        world.reinstate(undone.number);
    }
    let kept_files = journaled(*world).is_some_and(|world| world.keeps_files());
    let logged = (proposal.kind, proposal.description.as_str(), results.len());
    let operation = store.open_operation(logged, &proposal.world.snapshot, |safety| {
        let mut aftermath = aftermath(proposal, results, after, safety, State::Void);
        aftermath.trace.touched.extend(others.iter().cloned());
        aftermath.trace.kept_files = kept_files;
        aftermath
    })?;
    journaled(*world).into_iter().for_each(|world| world.name_commit(operation.number));
    world.commit()?;
    if let Err(error) = store.settle_operation(operation.number, State::Done) {
        attempt.warnings.push(format!("the world is written, but the next command will have to log it: {error}"));
    }
    Ok(operation.safety)
}

/// Each step is visible at once, so what an undo needs is stored before the first.
fn step_by_step(mut attempt: Attempt<'_>, store: &mut Store) -> Result<Report> {
    let proposal = &attempt.proposal;
    let unknown = vec![StepResult { outcome: Outcome::Unknown, ..StepResult::default() }; proposal.plan.steps.len()];
    let logged = (proposal.kind, proposal.description.as_str(), unknown.len());
    let operation = store.open_operation(logged, &proposal.world.snapshot, |safety| {
        aftermath(proposal, &unknown, None, safety, State::Partial)
    })?;

    attempt.write();
    let outcomes: Vec<Outcome> = attempt.results.iter().map(|result| result.outcome).collect();
    let none_is = |outcome| !outcomes.contains(&outcome);
    let after =
        (!matches!(attempt.error, Some(Error::World(WorldError::Agent { .. })))).then(|| attempt.verify()).flatten();
    let committed = attempt.world.commit();
    attempt.note(committed);

    // A step that failed may have written before it did.
    let is_as_it_was = || after.as_ref().is_some_and(|after| attempt.proposal.plan.clone().refresh(after).is_ok());
    let was_stale = matches!(&attempt.error, Some(Error::Adapter(error)) if error.fault == AdapterFault::Stale)
        && attempt.results.iter().all(|result| result.outcome == Outcome::Skipped || result.was_stale);
    let state = match &attempt.error {
        None => State::Done,
        Some(_)
            if none_is(Outcome::Applied)
                && none_is(Outcome::Unknown)
                && (none_is(Outcome::Failed) || was_stale || is_as_it_was()) =>
        {
            State::Void
        }
        Some(_) => State::Partial,
    };
    let closed = store.close_operation(
        &operation,
        &aftermath(&attempt.proposal, &attempt.results, after.as_ref(), operation.safety, state),
    );
    attempt.note(closed);
    attempt.conclude((state != State::Void).then_some(operation.safety))
}
