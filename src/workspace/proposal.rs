//! Writing to a world, in two calls: one that proposes, and one that carries the proposal out.

use std::fmt;
use std::io::{self, Write};

use super::call::OpenWorld;
use super::{Answer, Request, Resolved, Selection, Workspace};
use crate::advice::Warning;
use crate::changes::diff::Diff;
use crate::changes::merge::Conflict;
use crate::changes::plan::{Plan, Report};
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::{Place, Secrets, Snapshot};
use crate::ops::{self, Approval, Planned, Plans};
use crate::storage::format::write_plans;
use crate::storage::store::Store;
use crate::worlds::live::{Order, Settlement, TakeBack};

/// What a request would do. Nothing is written until it is given to [`Workspace::carry_out`].
///
/// Unless the selection's [scope](Selection::scope) allows more, it is of one map. If it is of several, its methods
/// speak of the first, and [`Proposal::maps`] has them all.
pub struct Proposal {
    /// Never empty. Those with work come first.
    pub(super) maps: Vec<MapProposal>,
    pub(super) reach: Reach,
    /// All the maps of a world of saved data.
    pub(super) known_maps: Vec<String>,
    pub(super) secrets: Secrets,
    pub(super) opened: OpenWorld,
    pub(super) store: Store,
    /// Whether the world has been locked since before it was read.
    pub(super) is_locked: bool,
    /// What to say once it is carried out.
    pub(super) closing_warning: Option<Warning>,
    /// What is then to be done to a player's inventory.
    pub(super) order: Option<Order>,
}

/// What a request would do to one map.
pub struct MapProposal {
    /// What was looked at.
    pub filter: Filter,
    pub(super) planned: Planned,
    pub(super) source: Option<ProposalSource>,
}

/// The Version that a proposal's records come from.
pub(super) struct ProposalSource {
    pub resolved: Resolved,
    pub snapshot: Snapshot,
}

/// How much of its world an operation is about.
#[derive(Debug, Default)]
pub(super) struct Reach {
    pub is_of_all_maps: bool,
    /// The maps that were not looked at, unless one was selected.
    pub left_out: Vec<String>,
}

/// What became of a proposal.
#[derive(Debug)]
#[non_exhaustive]
pub struct OperationReport {
    /// Its plan, and each step's outcome. Of several maps, it is the first.
    pub report: Report,
    /// The same for the other maps.
    pub other_maps: Vec<Report>,
    /// Whether the steps reached no file, row or game, but only a fixture. Nothing of them lasts then.
    pub is_only_in_memory: bool,
    /// What was to be done to a player's inventory, and what became of that.
    pub take_back: Option<(TakeBack, Settlement)>,
    pub(super) reach: Reach,
    /// For each map.
    pub(super) overwritten: Vec<Overwritten>,
}

impl OperationReport {
    /// Each map's report.
    pub fn maps(&self) -> impl Iterator<Item = &Report> {
        std::iter::once(&self.report).chain(&self.other_maps)
    }
}

/// The changes in a world that a proposal knowingly writes over.
#[derive(Debug, Clone, Default)]
pub(super) struct Overwritten {
    pub drift: Option<Diff>,
    pub token: Option<String>,
    pub changed_since: Vec<String>,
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

    /// Fails if no approval would be enough, so that nobody is asked in vain.
    #[cfg(feature = "cli")]
    pub(crate) fn require_approvable(&self, proposal: &Proposal) -> Result<()> {
        match &proposal.opened {
            OpenWorld::Saved(saved) if proposal.has_work() => self.settings.access.require_word_for(&saved.origin()),
            _ => Ok(()),
        }
    }

    /// Locks the world, checks that the proposal still fits it, writes, and verifies.
    ///
    /// It is refused, with nothing changed, if the approval does not cover the proposal or the world has moved on.
    pub fn carry_out(&self, proposal: Proposal, approval: &Approval) -> Result<Answer<OperationReport>> {
        let overwritten = proposal.maps.iter().map(MapProposal::overwritten).collect();
        let Proposal { maps, reach, known_maps, mut opened, store, is_locked, closing_warning, order, .. } = proposal;
        let plans = Plans {
            maps: maps.into_iter().map(|map| map.planned).collect(),
            is_joint: reach.is_of_all_maps,
            known_maps,
        };
        // The one who approves is the one who writes.
        let mut store = store.with_actor(self.settings.actor.clone());
        self.answer(&Selection::default(), |call| {
            call.guard_state()?;
            let world = opened.world();
            let reports = if is_locked {
                ops::carry_out_locked(world, &mut store, plans, approval)
            } else {
                ops::carry_out(world, &mut store, plans, approval)
            };
            let written = reports.as_ref().ok().map(|reports| &reports[0]).filter(|report| report.safety.is_some());
            let take_back = order.zip(written).and_then(|(order, report)| {
                let settlement = call.place_order(&order, &report.plan.made_for.place, &store, &mut opened)?;
                Some((order.take_back, settlement))
            });
            let world = opened.world();
            world.end();
            call.warnings.extend(world.take_warnings());
            call.warnings.extend(store.take_warning());
            let mut other_maps = reports?;
            let report = other_maps.remove(0);
            call.warnings.extend(report.typed_warnings.iter().cloned().chain(closing_warning));
            let is_only_in_memory = call.warnings.contains(&Warning::OnlyInMemory);
            Ok(OperationReport { report, other_maps, is_only_in_memory, take_back, reach, overwritten })
        })
    }
}

impl Proposal {
    /// What it would do to each map. Those with something to write come first.
    pub fn maps(&self) -> &[MapProposal] {
        &self.maps
    }

    /// The world's maps that it did not look at, unless one was selected.
    pub fn maps_left_out(&self) -> &[String] {
        &self.reach.left_out
    }

    /// The steps, and what is refused.
    pub fn plan(&self) -> &Plan {
        self.maps[0].plan()
    }

    /// Such as "restore of Version 7".
    pub fn description(&self) -> &str {
        self.maps[0].description()
    }

    /// Where it would write.
    pub fn place(&self) -> &Place {
        self.maps[0].place()
    }

    /// Whether carrying it out would write anything, on any map.
    pub fn has_work(&self) -> bool {
        self.maps.iter().any(MapProposal::has_work)
    }

    /// The world as it was read.
    pub fn world(&self) -> &Snapshot {
        self.maps[0].world()
    }

    /// The Version that the request named, with its objects. An undo and a saved plan name none.
    pub fn source(&self) -> Option<(&Resolved, &Snapshot)> {
        self.maps[0].source()
    }

    /// For a deploy, the changes in the target world that no deploy made.
    pub fn drift(&self) -> Option<&Diff> {
        self.maps[0].drift()
    }

    /// What an [`Approval`] must name to overwrite the drift. `None` if there is none.
    pub fn drift_token(&self) -> Option<&str> {
        self.maps[0].drift_token()
    }

    /// What both sides of a merge have changed, unless the request prefers a side. No approval covers these.
    pub fn conflicts(&self) -> &[Conflict] {
        self.maps[0].conflicts()
    }

    /// For an undo, what has changed since the operation, and would be overwritten.
    pub fn changed_since(&self) -> Option<&Diff> {
        self.maps[0].changed_since()
    }

    /// What would be taken from a player, or returned to them.
    pub fn take_back(&self) -> Option<&TakeBack> {
        self.order.as_ref().map(|order| &order.take_back)
    }

    /// Where the first so many of its objects and nodes are, to show in the game.
    pub fn positions(&self, limit: usize) -> Result<Vec<[f64; 3]>> {
        let plan = self.plan();
        let mut positions: Vec<[f64; 3]> =
            plan.steps.iter().filter_map(|step| step.record()?.pos()).take(limit).collect();
        if let Some(edit) = &plan.map_edit {
            self.store.terrain().for_each_block(edit, |block| {
                let nodes = block.nodes.iter().take(limit - positions.len());
                positions.extend(nodes.map(|&index| block.pos.node(index).map(f64::from)));
                Ok(())
            })?;
        }
        Ok(positions)
    }

    /// What to mask when it is shown to people.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Writes every map's plan as one file, for [`ApplyRequest::read_file`](super::ApplyRequest::read_file).
    pub fn write_plans(&self, out: impl Write) -> io::Result<()> {
        let others = self.maps[1..].iter().filter(|map| !map.is_settled());
        write_plans(out, self.plan(), others.map(MapProposal::plan))
    }
}

impl MapProposal {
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
        self.planned.place()
    }

    /// Whether carrying it out would write anything to this map.
    pub fn has_work(&self) -> bool {
        self.planned.has_work()
    }

    /// Whether there is nothing to write and nothing to refuse.
    pub fn is_settled(&self) -> bool {
        !self.has_work() && self.plan().refused.is_empty()
    }

    /// The map as it was read.
    pub fn world(&self) -> &Snapshot {
        &self.planned.world.snapshot
    }

    /// The Version that the request means on this map, with its objects. An undo and a saved plan name none.
    pub fn source(&self) -> Option<(&Resolved, &Snapshot)> {
        self.source.as_ref().map(|source| (&source.resolved, &source.snapshot))
    }

    /// For a deploy, the changes on this map that no deploy made.
    pub fn drift(&self) -> Option<&Diff> {
        self.planned.drift().map(|drift| &drift.diff)
    }

    /// What an [`Approval`] must name to overwrite the drift. `None` if there is none.
    pub fn drift_token(&self) -> Option<&str> {
        self.planned.drift().filter(|drift| !drift.diff.is_empty()).map(|drift| drift.token.as_str())
    }

    /// What both sides of a merge have changed, unless the request prefers a side. No approval covers these.
    pub fn conflicts(&self) -> &[Conflict] {
        self.planned.conflicts()
    }

    /// For an undo, what has changed since the operation, and would be overwritten.
    pub fn changed_since(&self) -> Option<&Diff> {
        self.planned.changed_since()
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

impl fmt::Debug for MapProposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapProposal").field("place", self.place()).finish_non_exhaustive()
    }
}
