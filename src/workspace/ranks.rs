//! Restores by someone who has only a rank, and so may do no more than the project's caps allow.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::call::Call;
use super::{
    Answer, Proposal, Query, Request, Resolved, RestoreRequest, Selection, UndoRequest, VersionName, Workspace,
};
use crate::advice::roughly;
use crate::changes::plan::Plan;
use crate::error::{Error, Refused, Result, StoreError};
use crate::model::Bounds;
use crate::model::filter::{Filter, Wanted};
use crate::model::terrain::MAP_ADAPTER;
use crate::model::tolerance::distance;
use crate::project::Rank;
use crate::storage::activity::Search;
use crate::storage::clock::before;
use crate::storage::store::{Origin, Store, Version};

/// What the server says of someone, at one moment.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Standing {
    /// The names of their ranks.
    pub ranks: Vec<String>,
    /// The protected areas that they own.
    pub areas: Vec<Bounds>,
}

/// A restore of what is around someone.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NearbyRequest {
    /// Where they stand.
    pub centre: [f64; 3],
    /// How far back to go.
    pub age: Duration,
    /// The default is about ten metres, or in their own area as much as they may.
    pub radius: Option<f64>,
    /// Only this player's changes.
    pub by: Option<String>,
}

/// What a proposal takes of a rank. It can be held against a later [`Standing`].
#[derive(Debug, Clone, Default)]
pub struct Demand {
    radius: f64,
    age: Duration,
    count: usize,
    /// The own area that it keeps to, if any.
    area: Option<Bounds>,
    /// Whether an own area's rank is enough for it, if the player has that area.
    spares_inventories: bool,
}

/// A proposal that someone's rank allows.
#[derive(Debug)]
#[non_exhaustive]
pub struct CappedProposal {
    /// What it would do.
    pub proposal: Proposal,
    /// What it takes.
    pub demand: Demand,
    /// Whether it is only of noted changes, since the Version is older than the rank may go back.
    pub is_of_noted_changes: bool,
}

impl NearbyRequest {
    /// Of everybody's changes, within the default radius.
    pub fn new(centre: [f64; 3], age: Duration) -> Self {
        Self { centre, age, radius: None, by: None }
    }
}

impl Demand {
    /// Why a rank does not allow it.
    fn excess(&self, rank: &Rank, standing: &Standing) -> Option<String> {
        let is_at_home = self.area.is_some_and(|area| standing.areas.contains(&area));
        let limit = if rank.own_area && !is_at_home {
            "only within a protected area of yours, while you stand in it".to_owned()
        } else if rank.own_area && !self.spares_inventories {
            "no inventories".to_owned()
        } else if self.radius > rank.radius {
            format!("within a radius of at most {}", rank.radius)
        } else if self.age > rank.age {
            format!("at most {} back", roughly(rank.age))
        } else if self.count > rank.count {
            format!("at most {} nodes and objects at once, and this is {}", rank.count, self.count)
        } else {
            return None;
        };
        Some(format!("the rank {} may restore {limit}", rank.name))
    }
}

impl Workspace {
    /// The selected world's ranks.
    pub fn ranks(&self, selection: &Selection) -> Result<Vec<Rank>> {
        Ok(self.project()?.world(selection.world.as_deref())?.ranks())
    }

    /// Those of them that someone has. It is refused if there is none.
    pub fn ranks_of(&self, selection: &Selection, standing: &Standing) -> Result<Vec<Rank>> {
        let mut ranks = self.ranks(selection)?;
        ranks.retain(|rank| standing.ranks.contains(&rank.name));
        // The one that allows most has the best reason for a refusal.
        ranks.sort_by_key(|rank| (rank.own_area, std::cmp::Reverse(rank.count)));
        if ranks.is_empty() {
            Err(Refused::NotAllowed("you have no rank in this world".to_owned()).into())
        } else {
            Ok(ranks)
        }
    }

    /// The first of someone's ranks that allows this. It is refused if none does.
    pub fn require_rank(&self, selection: &Selection, standing: &Standing, demand: &Demand) -> Result<Rank> {
        let ranks = self.ranks_of(selection, standing)?;
        let allowing = ranks.iter().find(|rank| demand.excess(rank, standing).is_none());
        allowing
            .cloned()
            .ok_or_else(|| Refused::NotAllowed(demand.excess(&ranks[0], standing).unwrap_or_default()).into())
    }

    /// Plans a restore around someone, within their caps.
    pub fn propose_nearby(
        &self,
        selection: &Selection,
        standing: &Standing,
        request: &NearbyRequest,
    ) -> Result<Answer<CappedProposal>> {
        self.answer(selection, |call| {
            let NearbyRequest { centre, age, radius, ref by } = *request;
            let best = self.ranks_of(selection, standing)?.remove(0);
            let usual = if best.own_area { best.radius } else { best.radius.min(10.0 * call.world()?.game.metre()) };
            let radius = radius.unwrap_or(usual);
            let area = standing.areas.iter().copied().find(|area| area.contains(centre.map(f64::round)));
            let mut demand = Demand { radius, age, area, spares_inventories: true, ..Demand::default() };
            let rank = self.require_rank(selection, standing, &demand)?;

            let mut filter = Filter::default().near(centre, radius);
            demand.area.take_if(|_| !rank.own_area);
            if let Some(area) = demand.area {
                filter = filter.inside(area.min, area.max).adapter(MAP_ADAPTER);
                filter.spares_inventories = true;
            }
            let now = self.settings.clock.now();
            let since = before(now, age);
            let mut query = Query { filter, by: Vec::from_iter(by.clone()), ..Query::default() };
            let version = call.version_before(since, &query)?;
            let is_of_noted_changes = version.time < before(now, rank.age);
            query.since = (is_of_noted_changes || by.is_some()).then(|| since.to_string());
            let proposal = call.propose(RestoreRequest::new(version.id).query(query).into(), false)?;
            let demand = self.measured(selection, standing, demand, &proposal)?;
            Ok(CappedProposal { proposal, demand, is_of_noted_changes })
        })
    }

    /// Plans a restore of a stored Version, if what it would write is within someone's caps.
    ///
    /// Its radius is half the diagonal of that, and its age the time since the next capture took over from the Version.
    pub fn propose_capped(
        &self,
        selection: &Selection,
        standing: &Standing,
        request: RestoreRequest,
    ) -> Result<Answer<CappedProposal>> {
        self.answer(selection, |call| {
            self.ranks_of(selection, standing)?;
            let proposal = call.propose(request.into(), false)?;
            let now = self.settings.clock.now();
            let mut demand = Demand::default();
            for map in proposal.maps().iter().filter(|map| map.has_work()) {
                let Some((Resolved::Stored(restored), _)) = map.source() else {
                    return Err(Refused::NotAllowed("only an admin may restore a file".to_owned()).into());
                };
                demand.age = demand.age.max(age(superseded(&proposal.store, restored)?.unwrap_or(now), now));
                let reach = bounds_of(map.plan()).map_or(0.0, |around| distance(around.min, around.max) / 2.0);
                demand.radius = demand.radius.max(reach);
            }
            let demand = self.measured(selection, standing, demand, &proposal)?;
            Ok(CappedProposal { proposal, demand, is_of_noted_changes: false })
        })
    }

    /// Plans an undo, if the last operation's actor `is_own`.
    pub fn propose_own_undo(
        &self,
        selection: &Selection,
        standing: &Standing,
        is_own: impl Fn(&str) -> bool,
    ) -> Result<Answer<CappedProposal>> {
        self.answer(selection, |call| {
            self.ranks_of(selection, standing)?;
            let proposal = call.propose(Request::Undo(UndoRequest::default()), false)?;
            // If another comes between, the proposal is stale.
            let last = proposal.store.last_operation(proposal.place())?;
            let Some(last) = last.filter(|operation| operation.actor.as_deref().is_some_and(&is_own)) else {
                let reason = "the last restore here is not yours, so only an admin can undo it";
                return Err(Refused::NotAllowed(reason.to_owned()).into());
            };
            let written = bounds_of(proposal.plan());
            let holds =
                |area: &Bounds| written.is_none_or(|written| area.contains(written.min) && area.contains(written.max));
            let area = standing.areas.iter().copied().find(holds);
            // It has no radius, since it writes only where they were allowed to.
            let demand = Demand { age: age(last.time, self.settings.clock.now()), area, ..Demand::default() };
            let demand = self.measured(selection, standing, demand, &proposal)?;
            Ok(CappedProposal { proposal, demand, is_of_noted_changes: false })
        })
    }

    /// Adds what only the plan can tell, and requires a rank for that too.
    fn measured(
        &self,
        selection: &Selection,
        standing: &Standing,
        demand: Demand,
        proposal: &Proposal,
    ) -> Result<Demand> {
        let plans = || proposal.maps().iter().map(|map| map.plan());
        let clusters = || plans().filter_map(|plan| plan.nodes.as_ref()).flat_map(|nodes| &nodes.clusters);
        let demand = Demand {
            count: plans().map(|plan| plan.steps.len() + plan.changed_nodes()).sum(),
            spares_inventories: plans().all(|plan| plan.steps.is_empty())
                && clusters().all(|cluster| cluster.items.is_empty()),
            ..demand
        };
        self.require_rank(selection, standing, &demand).map(|_| demand)
    }
}

/// The box around all that it writes, and where that is now.
fn bounds_of(plan: &Plan) -> Option<Bounds> {
    let objects = plan.steps.iter().flat_map(|step| [step.target(), step.expected()]).filter_map(|side| side?.pos());
    let corners = plan.nodes.iter().flat_map(|nodes| &nodes.clusters).flat_map(|cluster| [cluster.min, cluster.max]);
    Bounds::around(objects.chain(corners.map(|corner| corner.map(f64::from))))
}

fn age(time: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(time).max(SignedDuration::ZERO).unsigned_abs()
}

/// When a later capture took over from a Version. If a prune may have dropped that one, it is the Version's own time.
fn superseded(store: &Store, version: &Version) -> Result<Option<Timestamp>> {
    let later = store.log(usize::MAX, |other| other.id > version.id || other.time > version.time)?.versions;
    let is_successor =
        |other: &&Version| other.place == version.place && other.origin == Origin::Capture && other.time > version.time;
    let Some(successor) = later.iter().rfind(is_successor) else { return Ok(None) };
    let kept_between = later.iter().filter(|other| other.id > version.id && other.id < successor.id).count();
    let is_unbroken = version.id.0 + kept_between as u64 + 1 >= successor.id.0;
    Ok(Some(if is_unbroken { successor.time } else { version.time }))
}

impl Call<'_> {
    /// The newest Version that is sure to be from before what the query's players did since a time, or else the oldest.
    fn version_before(&mut self, since: Timestamp, query: &Query) -> Result<Version> {
        let mut time = since;
        let activity = if query.by.is_empty() { None } else { self.activity_of(self.world()?)? };
        if let Some(activity) = &activity {
            let wanted = &Wanted { since, ..self.wanted(Some(activity), query)?.0 };
            let map = self.selection.map.as_deref();
            let search = Search { wanted, until: Timestamp::MAX, map, spots: None, limit: usize::MAX };
            let first = activity.notes(&search, |note| query.filter.reaches_note(note))?.pop();
            time = first.map_or(since, |note| note.time);
        }
        let mut latest = time;
        loop {
            let version = match self.resolve(&VersionName::Stored(format!("@{latest}"))) {
                Ok(Resolved::Stored(version)) => *version,
                Ok(_) | Err(Error::Store(StoreError::NotFound { .. })) => return self.oldest_capture(),
                Err(error) => return Err(error),
            };
            let end = activity.as_ref().map(|activity| activity.end_of_reading(version.id)).transpose()?.flatten();
            if end.is_none_or(|end| end <= time) {
                return Ok(version);
            }
            latest = before(version.time.min(latest), Duration::from_millis(1));
        }
    }

    fn oldest_capture(&mut self) -> Result<Version> {
        let place = self.place()?;
        let is_capture = |version: &Version| version.place == place && version.origin == Origin::Capture;
        match self.store()?.log(usize::MAX, is_capture)?.versions.pop() {
            Some(oldest) => Ok(oldest),
            None => Err(Error::usage("this map has no Version yet", "Capture one first.")),
        }
    }
}
