//! One map's part in an operation: its steps are written, then verified, then recorded.

use super::Planned;
use super::effects::Effects;
use super::nodes::verify_written;
use super::other_maps::Transition;
use crate::advice::Warning;
use crate::changes::plan::{NodeResult, Outcome, Plan, Reading, Step, StepResult, Verdict, verify};
use crate::error::{Issue, Result, WorldError};
use crate::model::VersionId;
use crate::storage::store::{NewOperation, OperationResult, OperationState, Store};
use crate::worlds::{Batch, World, Written};

/// A plan, and what has become of it so far.
pub(super) struct Part {
    pub planned: Planned,
    /// One for each step.
    pub results: Vec<StepResult>,
    pub nodes: NodeResult,
    /// Says so if a running game has changed written nodes again.
    pub moved_on: Option<Warning>,
    /// The map as verification read it.
    pub after: Option<Reading>,
    /// The objects and resources that changed although no step names them.
    pub side_effects: Vec<String>,
    /// The read-only fields in which created objects differ from their records.
    pub unwritten: Vec<Issue>,
    /// Set once the map may have changed.
    pub safety: Option<VersionId>,
}

impl Part {
    pub fn new(planned: Planned) -> Self {
        let results = vec![StepResult::default(); planned.plan.steps.len()];
        Self {
            planned,
            results,
            nodes: NodeResult::default(),
            moved_on: None,
            after: None,
            side_effects: Vec::new(),
            unwritten: Vec::new(),
            safety: None,
        }
    }

    /// Hands all the steps to the world.
    pub fn write(&mut self, world: &mut dyn World) -> Result<()> {
        let plan = &self.planned.plan;
        let Written { results, nodes, error } = world.write(&Batch::of(plan));
        self.results = results;
        self.nodes = nodes;
        error.map_or(Ok(()), Err)
    }

    /// Reads the map again, and checks it against each step.
    pub fn verify(&mut self, world: &mut dyn World) -> Result<()> {
        let mut after = self.planned.read_again(world)?;
        if relink(world, &self.planned.plan, &mut self.results, &after)? {
            after = self.planned.read_again(world)?;
        }
        let Verdict { issues, unwritten } =
            verify(&self.planned.plan, &mut self.results, &self.planned.world.snapshot, &after);
        self.unwritten = unwritten;
        let after = self.after.insert(after);
        if let (Some(edit), Outcome::Applied | Outcome::Failed) = (&self.planned.plan.map_edit, self.nodes.outcome) {
            let sides = [&self.planned.world.snapshot, &after.snapshot];
            self.moved_on = verify_written(&self.planned.terrain, edit, &mut self.nodes, sides, !world.is_atomic())?;
        }
        require_none(issues)
    }

    /// `None` until it is verified.
    pub fn transition(&self) -> Option<Transition<'_>> {
        Some(Transition { before: &self.planned.world.snapshot, after: &self.after.as_ref()?.snapshot })
    }

    /// Notes what has changed with no step to name it, and fails if anything was lost that way.
    pub fn check_side_effects(&mut self) -> Result<()> {
        let unplanned = self.effects().unplanned()?;
        self.side_effects = unplanned.ids().map(str::to_owned).collect();
        let lost = unplanned.removed.ids().map(|id| Issue::new(id, "", "would be lost, though no step removes it"));
        require_none(lost.collect())
    }

    /// Whether the operation changes this map, and so is logged for it.
    pub fn changes_map(&self) -> bool {
        self.planned.has_work() || !self.side_effects.is_empty()
    }

    pub fn new_operation(&self) -> NewOperation<'_> {
        NewOperation {
            kind: self.planned.kind(),
            description: &self.planned.description,
            steps: self.planned.plan.steps.len(),
            nodes: self.planned.plan.map_edit.as_ref().map(|_| self.planned.plan.changed_nodes()),
            before: &self.planned.world.snapshot,
        }
    }

    /// What the store keeps of it.
    pub fn record(&self, state: OperationState) -> OperationResult {
        let mut result = self.effects().to_store(state);
        result.trace.touched.extend(self.side_effects.iter().cloned());
        result
    }

    /// An empty plan is no operation, but a deploy or an undo that finds nothing to do has still seen the map.
    pub fn record_unchanged(&self, store: &mut Store) -> Result<()> {
        let planned = &self.planned;
        if planned.deployment().is_none() && planned.reversal().is_none() {
            return Ok(());
        }
        let effects = Effects { planned, results: &[], nodes: &self.nodes, after: Some(&planned.world.snapshot) };
        store.revise_tracking(planned.place(), planned.read_at, &effects.tracking())
    }

    /// After a commit that failed or was never tried, only a step's own failure still holds.
    pub fn void_results(&mut self) {
        let outcome = if self.safety.is_some() { Outcome::Unknown } else { Outcome::Skipped };
        for result in self.results.iter_mut().filter(|result| result.outcome != Outcome::Failed) {
            *result = StepResult { outcome, ..StepResult::default() };
        }
        if self.nodes.outcome == Outcome::Applied {
            self.nodes.outcome = outcome;
        }
    }

    fn effects(&self) -> Effects<'_> {
        let after = self.after.as_ref().map(|after| &after.snapshot);
        Effects { planned: &self.planned, results: &self.results, nodes: &self.nodes, after }
    }
}

/// Writes those objects again whose links do not yet hold their targets' ids. Gives whether there were any.
pub(super) fn relink(world: &mut dyn World, plan: &Plan, results: &mut [StepResult], after: &Reading) -> Result<bool> {
    let (indexes, steps): (Vec<usize>, Vec<Step>) = plan.relinks(results, after).into_iter().unzip();
    if steps.is_empty() {
        return Ok(false);
    }
    let written = world.write(&Batch::new(&steps, &plan.aliases_after(results)));
    for (index, relinked) in indexes.into_iter().zip(written.results) {
        let result = &mut results[index];
        result.resolved.extend(relinked.resolved);
        result.present = relinked.present.or(result.present.take());
        if relinked.outcome != Outcome::Applied {
            (result.outcome, result.error) = (Outcome::Failed, relinked.error);
        }
    }
    written.error.map_or(Ok(true), Err)
}

pub(super) fn require_none(issues: Vec<Issue>) -> Result<()> {
    if issues.is_empty() { Ok(()) } else { Err(WorldError::NotAsPlanned(issues).into()) }
}
