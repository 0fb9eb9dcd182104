//! Writing to a world, in two calls: one that proposes, and one that carries the proposal out.

use std::fmt;

use super::call::{Call, MapChoice, OpenWorld};
use super::misses::{filter_misses, misspelt_map};
use super::names::Pairing;
use super::{
    Answer, ApplyRequest, DeployRequest, MigrateRequest, Request, Resolved, RestoreRequest, Selection, UndoRequest,
    Workspace,
};
use crate::advice::Warning;
use crate::changes::diff::Diff;
use crate::changes::plan::{Plan, Report};
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::{Place, Secrets, Snapshot, VersionId};
use crate::ops::{self, Approval, Intent, Migration, Planned, Plans};
use crate::storage::store::{OperationState, Store};

/// What a request would do. Nothing is written until it is given to [`Workspace::carry_out`].
pub struct Proposal {
    planned: Planned,
    source: Option<ProposalSource>,
    secrets: Secrets,
    opened: OpenWorld,
    store: Store,
    /// Whether the world has been locked since before it was read.
    is_locked: bool,
    /// What to say once it is carried out.
    closing_warning: Option<Warning>,
}

/// The Version that a proposal's records come from.
struct ProposalSource {
    resolved: Resolved,
    snapshot: Snapshot,
}

/// What became of a proposal.
#[derive(Debug)]
#[non_exhaustive]
pub struct OperationReport {
    /// Its plan, and each step's outcome.
    pub report: Report,
    /// Whether the steps reached no file, row or game, but only a fixture. Nothing of them lasts then.
    pub is_only_in_memory: bool,
    pub(super) overwritten: Overwritten,
}

/// The changes in a world that a proposal knowingly writes over.
#[derive(Debug, Clone, Default)]
pub(super) struct Overwritten {
    pub drift: Option<Diff>,
    pub token: Option<String>,
    pub changed_since: Vec<String>,
}

/// A request with its names looked up and its world opened.
struct Prepared {
    intent: Intent,
    opened: OpenWorld,
    source: Option<ProposalSource>,
}

impl Workspace {
    /// Reads the world, and plans a request. The world stays unlocked, so a person may take their time over it.
    pub fn propose(&self, selection: &Selection, request: impl Into<Request>) -> Result<Answer<Proposal>> {
        self.answer(selection, |call| call.propose(request.into(), false))
    }

    /// As [`Workspace::propose`], but the world is locked until the proposal is carried out or dropped.
    ///
    /// That saves reading it again. It is for an approval that is already given.
    pub fn propose_locked(&self, selection: &Selection, request: impl Into<Request>) -> Result<Answer<Proposal>> {
        self.answer(selection, |call| call.propose(request.into(), true))
    }

    /// Locks the world, checks that the proposal still fits it, writes, and verifies.
    ///
    /// It is refused, with nothing changed, if the approval does not cover the proposal or the world has moved on.
    pub fn carry_out(&self, proposal: Proposal, approval: &Approval) -> Result<Answer<OperationReport>> {
        let overwritten = proposal.overwritten();
        let Proposal { planned, mut opened, store, is_locked, closing_warning, .. } = proposal;
        // The one who approves is the one who writes.
        let mut store = store.with_actor(self.settings.actor.clone());
        self.answer(&Selection::default(), |call| {
            call.guard_state()?;
            let world = opened.world();
            let plans = Plans::of_one_map(planned);
            let reports = if is_locked {
                ops::carry_out_locked(world, &mut store, plans, approval)
            } else {
                ops::carry_out(world, &mut store, plans, approval)
            };
            world.end();
            call.warnings.extend(world.take_warnings());
            call.warnings.extend(store.take_warning());
            let report = reports?.remove(0);
            call.warnings.extend(report.typed_warnings.iter().cloned().chain(closing_warning));
            let is_only_in_memory = call.warnings.contains(&Warning::OnlyInMemory);
            Ok(OperationReport { report, is_only_in_memory, overwritten })
        })
    }
}

impl Proposal {
    /// The steps, and what is refused.
    pub fn plan(&self) -> &Plan {
        &self.planned.plan
    }

    /// Such as "restore of Version 7".
    pub fn description(&self) -> &str {
        &self.planned.description
    }

    /// Where it would write.
    pub fn place(&self) -> &Place {
        &self.planned.plan.made_for.place
    }

    /// Whether carrying it out would write anything.
    pub fn has_work(&self) -> bool {
        self.planned.has_work()
    }

    /// The world as it was read.
    pub fn world(&self) -> &Snapshot {
        &self.planned.world.snapshot
    }

    /// The Version that the request named, with its objects. An undo and a saved plan name none.
    pub fn source(&self) -> Option<(&Resolved, &Snapshot)> {
        self.source.as_ref().map(|source| (&source.resolved, &source.snapshot))
    }

    /// For a deploy, the changes in the target world that no deploy made.
    pub fn drift(&self) -> Option<&Diff> {
        self.planned.drift().map(|drift| &drift.diff)
    }

    /// What an [`Approval`] must name to overwrite the drift. `None` if there is none.
    pub fn drift_token(&self) -> Option<&str> {
        self.planned.drift().filter(|drift| !drift.diff.is_empty()).map(|drift| drift.token.as_str())
    }

    /// For an undo, what has changed since the operation, and would be overwritten.
    pub fn changed_since(&self) -> Option<&Diff> {
        self.planned.changed_since()
    }

    /// What to mask when it is shown to people.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(super) fn overwritten(&self) -> Overwritten {
        let mut changed_since: Vec<String> =
            self.changed_since().into_iter().flat_map(Diff::ids).map(str::to_owned).collect();
        changed_since.sort();
        Overwritten { drift: self.drift().cloned(), token: self.drift_token().map(str::to_owned), changed_since }
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proposal").field("description", &self.description()).finish_non_exhaustive()
    }
}

impl Call<'_> {
    fn propose(&mut self, request: Request, is_locked: bool) -> Result<Proposal> {
        let recovers = matches!(&request, Request::Restore(restore) if restore.recover);
        let is_migration = matches!(&request, Request::Migrate(_));
        let Prepared { mut intent, mut opened, mut source } = match request {
            Request::Restore(request) => self.prepare_restore(&request)?,
            Request::Deploy(request) => self.prepare_deploy(&request)?,
            Request::Migrate(request) => self.prepare_migration(&request)?,
            Request::Apply(request) => self.prepare_apply(*request)?,
            Request::Undo(request) => self.prepare_undo(&request)?,
        };
        if is_locked {
            self.with_world(&mut opened, |world, _| world.begin())?;
        }
        // This loads the adapters, which may read the world, so it waits for the lock.
        if let (Intent::Restore(target, options), Some(source)) = (&mut intent, &mut source) {
            self.fit_to_world(&mut source.resolved, target, &mut opened)?;
            source.snapshot = target.snapshot.clone();
            let skipped = opened.skipped_adapters()?;
            if !skipped.is_empty() && options.filter.adapters().is_empty() {
                self.warnings.push(Warning::AdaptersSkipped(skipped));
            }
        }
        let filter = intent.filter().cloned();
        let mut planned = self.with_world(&mut opened, |world, store| ops::propose(world, store, intent))?;
        if recovers && let Some(source) = &source {
            self.warn_of_captured_losses(&source.resolved, &source.snapshot, &planned.plan)?;
        }
        if let Some(filter) = &filter {
            warn_of_misses(&mut planned, filter, source.as_ref(), is_migration);
        }
        if let Some(ProposalSource { resolved: Resolved::Stored(version), .. }) = &source
            && version.over_fixture
            && planned.has_work()
            && !self.uses_fixture(self.project()?.world(Some(&planned.plan.made_for.place.world))?)
        {
            planned.plan.warn(Warning::OverFixture(version.id));
        }
        let mut headers = vec![&planned.world.snapshot.header];
        headers.extend(source.iter().map(|source| &source.snapshot.header));
        let secrets = self.secrets(&headers);
        self.warnings.extend(planned.plan.typed_warnings.iter().cloned());
        let closing_warning =
            if recovers && self.world()?.maps().len() > 1 { Some(Warning::OnlyOneMapRecovered) } else { None };
        Ok(Proposal { planned, source, secrets, opened, store: self.take_store()?, is_locked, closing_warning })
    }

    fn prepare_restore(&mut self, request: &RestoreRequest) -> Result<Prepared> {
        let Pairing { resolved, target, opened } = self.pair_with_world(&request.version)?;
        let source = Some(ProposalSource { resolved, snapshot: target.snapshot.clone() });
        let options = request.options(self.filter(&request.query)?);
        Ok(Prepared { intent: Intent::Restore(target, options), opened, source })
    }

    fn prepare_deploy(&mut self, request: &DeployRequest) -> Result<Prepared> {
        let world = self.project()?.world(Some(&request.to))?;
        let resolved = self.resolve(&request.restore.version)?;
        let target = self.target(&resolved)?;
        let opened = self.open(world, self.map_or(Some(&target.snapshot.header.map)))?;
        let source = Some(ProposalSource { resolved, snapshot: target.snapshot.clone() });
        let options = request.restore.options(self.filter(&request.restore.query)?);
        Ok(Prepared { intent: Intent::Deploy(target, options), opened, source })
    }

    fn prepare_migration(&mut self, request: &MigrateRequest) -> Result<Prepared> {
        let world = match &request.to {
            Some(name) => self.project()?.world(Some(name))?,
            None => self.world()?,
        };
        let resolved = self.resolve(&request.version)?;
        let target = self.target(&resolved)?;
        if let Some(map) = &request.to_map {
            let warning = misspelt_map(self.project()?, self.store()?, map);
            self.warnings.extend(warning);
        }
        // The selected map is the one that the Version is of, so it says nothing about the destination's.
        let map = MapChoice { named: request.to_map.as_deref(), implied: Some(&target.snapshot.header.map) };
        let opened = self.open(world, map)?;
        let source = Some(ProposalSource { resolved, snapshot: target.snapshot.clone() });
        let filter = self.filter(&request.query)?;
        let migration = Migration { filter, destination: request.destination, yaw: request.yaw, up: world.game.up() };
        Ok(Prepared { intent: Intent::Migrate(target, migration), opened, source })
    }

    fn prepare_apply(&mut self, request: ApplyRequest) -> Result<Prepared> {
        let project = self.project()?;
        let mut plan = request.plan;
        let had_steps = !plan.steps.is_empty();
        plan.narrow(self.filter(&request.query)?);
        if had_steps && plan.steps.is_empty() {
            plan.warn(Warning::NothingSelected(vec!["it leaves out every step of the plan".to_owned()]));
        }
        let place = &plan.made_for.place;
        let world = match project.world(Some(&place.world)) {
            Ok(own) if self.selection.world.is_none() => own,
            _ => self.world()?,
        };
        // A running game that is on another map makes the plan stale, which says more than "different maps".
        let own_map = if self.selection.is_live(world) { None } else { Some(place.map.as_str()) };
        let opened = self.open(world, MapChoice { named: self.selection.map.as_deref().or(own_map), implied: None })?;
        Ok(Prepared { intent: Intent::Apply(plan), opened, source: None })
    }

    fn prepare_undo(&mut self, request: &UndoRequest) -> Result<Prepared> {
        let map = self.map_written_last()?;
        let opened = self.open_selected(map.as_deref())?;
        let intent = Intent::Undo(opened.place(), self.filter(&request.query)?);
        Ok(Prepared { intent, opened, source: None })
    }

    /// Among several maps, `restore 7` and then `undo` must meet.
    fn map_written_last(&mut self) -> Result<Option<String>> {
        let world = self.world()?;
        if world.maps().len() == 1 {
            return Ok(None);
        }
        for operation in self.store()?.operations_since(VersionId(0))? {
            let is_own_map = world.maps().is_empty() || world.own_map(&operation.place.map).is_some();
            if operation.place.world == world.name && is_own_map && operation.state != OperationState::Void {
                return Ok(Some(operation.place.map));
            }
        }
        Ok(None)
    }
}

fn warn_of_misses(planned: &mut Planned, filter: &Filter, source: Option<&ProposalSource>, is_migration: bool) {
    let world = &planned.world.snapshot;
    let plan = &mut planned.plan;
    let misses = match source {
        Some(source) if is_migration => filter_misses(filter, &[&source.snapshot]),
        Some(source) => filter_misses(filter, &[&source.snapshot, world]),
        // An undo also selects objects that are gone from the world, but each of those is a step or a refusal.
        None if plan.steps.is_empty() && plan.refused.is_empty() => filter_misses(filter, &[world]),
        None => Vec::new(),
    };
    for warning in misses {
        plan.warn(warning);
    }
}
