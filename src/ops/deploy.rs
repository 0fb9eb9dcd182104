//! What a deploy adds to a restore: it minds the target's own changes, and keeps track of what it has brought there.

use std::collections::{BTreeMap, BTreeSet};

use super::adapt::adapt_differing;
use super::identify::Recorded;
use super::read::upgrade;
use crate::changes::diff::{Aliases, IdRules, diff_selected};
use crate::changes::identity::{Cast, Identities, Life, Sharing, State};
use crate::changes::merge::{Ancestry, Conflict, MergeBase};
use crate::changes::plan::{Drift, Outcome, Plan, StepResult, next_baseline};
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::terrain::TerrainStamp;
use crate::model::{Header, Records, Snapshot};
use crate::storage::store::{Baselines, Store};
use crate::storage::terrain::{Scope, Terrain};
use crate::worlds::World;

pub(super) struct Deployment {
    pub drift: Drift,
    /// The Version, and what earlier deploys brought.
    pub ancestry: Ancestry,
    pub filter: Filter,
    pub sharing: Sharing,
    /// Whether the target's own changes stay, so that its drift needs no acknowledgement.
    pub is_merge: bool,
    /// Those of a merge that nobody has decided.
    pub conflicts: Vec<Conflict>,
    /// The baseline of the whole map, once all nodes are written.
    pub next_map: Option<TerrainStamp>,
}

impl Deployment {
    /// The baselines once these results are in. `touched` are the world's ids that the steps wrote.
    pub fn next_baselines(
        &self,
        old: &Baselines,
        plan: &Plan,
        results: &[StepResult],
        touched: &BTreeSet<String>,
        [before, after]: [&Snapshot; 2],
    ) -> Baselines {
        let failed = plan.steps.iter().zip(results).filter(|(_, result)| result.outcome != Outcome::Applied);
        let refused = plan.refused.iter().map(|refusal| refusal.id.as_str());
        let pending: BTreeSet<&str> = failed.map(|(step, _)| step.id.as_str()).chain(refused).collect();
        let merge = self.ancestry.next_base(&self.filter, &pending, before);

        let mut renewed = self.drift.selected() | touched;
        if self.is_merge {
            // What the merge has left to the target is still drift to a deploy that would overwrite it.
            let own = diff_selected(&self.ancestry.version, after, &Filter::default(), &plan.aliases_after(results));
            let own = own.unwrap_or_default();
            for id in own.ids().chain(own.changed.iter().filter_map(|change| change.present.as_deref())) {
                renewed.remove(id);
            }
        }
        Baselines { drift: Some(next_baseline(old.drift.as_ref(), &renewed, after)), merge: Some(merge), map: old.map }
    }
}

/// What a plan would overwrite that no deploy has put there.
pub(super) fn measure_drift(
    world: &mut dyn World,
    terrain: &Terrain,
    baselines: &Baselines,
    [version, now]: [&Snapshot; 2],
    plan: &Plan,
    filter: &Filter,
) -> Result<Drift> {
    let baseline = adapted_baseline(world, baselines, now)?;
    let drift = Drift::measure(baseline.as_ref(), version, now, plan, filter)?;
    let (Some(edit), Some(present)) = (&plan.map_edit, now.header.terrain()) else { return Ok(drift) };
    // Where no deploy has been, a node is drift unless it already is as the Version has it.
    let expected = match baselines.map {
        Some(deployed) => terrain.overlay(Some(edit.to), deployed, &Scope::default())?,
        None => edit.to,
    };
    let overwritten = Scope { written: Some([edit.from, edit.to]), ..Scope::default() };
    Ok(drift.with_nodes(Some(terrain.changes([expected, present], &overwritten, false)?), &now.header))
}

/// What deploys will have brought of the whole map, once one of `version` is through.
pub(super) fn next_map_baseline(
    terrain: &Terrain,
    baselines: &Baselines,
    version: &Snapshot,
    filter: &Filter,
) -> Result<Option<TerrainStamp>> {
    match version.header.terrain().filter(|_| filter.may_select_nodes()) {
        Some(map) if filter.is_partial() || version.header.partial => {
            terrain.overlay(baselines.map, map, &Scope::of(filter)).map(Some)
        }
        map => Ok(map.or(baselines.map)),
    }
}

/// What earlier deploys left, as the world would now hold it. A change of the game's own terms is no drift.
fn adapted_baseline(world: &mut dyn World, baselines: &Baselines, now: &Snapshot) -> Result<Option<Snapshot>> {
    let Some(baseline) = baselines.drift.clone() else { return Ok(None) };
    // A baseline is stored with no adapters' stamps, without which nothing would be compared.
    let header = Header { resources: baseline.header.resources, ..now.header.clone() };
    Ok(Some(adapt_differing(world, Snapshot { header, ..baseline }, now, &Aliases::default())?.snapshot))
}

/// What earlier deploys brought, in the terms of the installed adapters.
pub(super) fn merge_base(
    world: &mut dyn World,
    baselines: &Baselines,
    identities: &Identities,
    now: &Snapshot,
) -> Result<MergeBase> {
    if let Some(MergeBase { snapshot, roster }) = &baselines.merge {
        let upgraded = upgrade(world, snapshot, &Filter::default())?.snapshot;
        let snapshot = adapt_differing(world, upgraded, now, &Aliases::default())?.snapshot;
        return Ok(MergeBase { snapshot, roster: roster.clone() });
    }
    // Format 1 kept only the drift baseline. Its objects have the lives of their ids.
    let nothing = Snapshot { header: Header::new(&now.header.map), records: Records::default() };
    let mut roster = identities.lives.present();
    roster.retain(|id, life| id == life);
    Ok(MergeBase { snapshot: adapted_baseline(world, baselines, now)?.unwrap_or(nothing), roster })
}

/// Works out how the objects of a Version and of the world belong together, where ids alone do not say so.
///
/// Lives that the world has under another name are given that name in `recorded` and `aliases`.
pub(super) fn share(
    recorded: &mut Recorded,
    aliases: &mut Aliases,
    base: &MergeBase,
    store: &Store,
    identities: &Identities,
    now: &Snapshot,
) -> Result<Sharing> {
    let mut sharing = Sharing::default();
    if recorded.source.place == now.header.place() {
        return Ok(sharing);
    }
    sharing.adopted = copied_by_hand(recorded, aliases, store, identities, now)?;
    if !sharing.adopted.is_empty() {
        let original = Cast { snapshot: &recorded.snapshot, roster: &recorded.original };
        recorded.roster = identities.translate_adopting(&recorded.source, original, &sharing.adopted);
        *aliases = recorded.aliases(identities, now);
    }

    let Recorded { snapshot, source, original, roster } = recorded;
    let rules = IdRules::new(&snapshot.header, &now.header);
    let present = identities.lives.present();
    for adapter in snapshot.header.adapters.keys().filter(|adapter| rules.reuses_ids(adapter)) {
        sharing.adapters.insert(adapter.clone());
        for id in snapshot.records.of_adapter(adapter).map(|record| record.id) {
            let is_here = aliases.present(id) == Some(id) && now.records.contains(id);
            if is_here && roster.life_of(id) != present.life_of(id) {
                sharing.adopted.insert(original.life_of(id).to_owned(), present.life_of(id).to_owned());
                roster.set(id, present.life_of(id), false);
            }
        }
        if !identities.lives.is_shared(adapter) && !snapshot.header.partial {
            let theirs = store.identities(&source.place)?.lives;
            let is_theirs =
                |id: &str| theirs.lists(id) || snapshot.records.contains(id) || base.snapshot.records.contains(id);
            sharing
                .own_ids
                .extend(identities.lives.ids_ever(adapter, now).filter(|id| !is_theirs(id)).map(str::to_owned));
        }
    }
    Ok(sharing)
}

/// The source's lives that the world holds though no deploy brought them, as after a database was copied between the two.
///
/// Each comes with its name here. It is known by a record that both places have had, just so and under the same id.
fn copied_by_hand(
    recorded: &Recorded,
    aliases: &Aliases,
    store: &Store,
    identities: &Identities,
    now: &Snapshot,
) -> Result<BTreeMap<Life, Life>> {
    let Recorded { snapshot, source, original, .. } = recorded;
    let rules = IdRules::new(&snapshot.header, &now.header);
    let state_in = |snapshot: &Snapshot, id: &str| snapshot.records.find(id).map(State::of);
    let present = identities.lives.present();
    let mut copied = Vec::new();
    let mut unclaimed = Vec::new();
    let elsewhere = aliases.iter().map(|(id, _)| id).chain(aliases.estranged());
    for id in elsewhere.filter(|id| rules.reuses_ids(id) && snapshot.records.contains(id)) {
        let Some(object) = now.records.find(id) else { continue };
        let state = state_in(snapshot, id);
        let is_matched = aliases.bound(id).is_some_and(|present| state_in(now, present) == state);
        if state == Some(State::of(object)) && !is_matched {
            copied.push(id);
        } else if aliases.is_estranged(id) && !aliases.is_claimed(id) && !present.is_placed(id) {
            unclaimed.push(object);
        }
    }
    if !unclaimed.is_empty() {
        let theirs = store.identities(&source.place)?.lives;
        let held = store.ranks_holding(&source.place, unclaimed)?.into_iter();
        copied.extend(held.filter(|&(id, rank)| theirs.life_at(id, rank) == original.life_of(id)).map(|(id, _)| id));
    }
    Ok(copied.into_iter().map(|id| (original.life_of(id).to_owned(), present.life_of(id).to_owned())).collect())
}
