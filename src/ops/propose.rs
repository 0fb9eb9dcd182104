//! From what the admin wants to a plan.

use super::adapt::{Adapted, adapt_differing, adapt_unplaced};
use super::proposal::{Deployment, Planned, Purpose};
use super::read::{Coverage, Upgraded, close_journal, read, tracking_for, upgrade};
use super::undo::propose_undo;
use crate::advice::Warning;
use crate::changes::diff::{Aliases, require_same_map};
use crate::changes::plan::{
    Destination, Drift, Placed, Placement, Plan, RestoreOptions, Source, UpAxis, plan_migration, plan_restore,
};
use crate::error::{Refused, Result};
use crate::model::filter::Filter;
use crate::model::registry::{Registry, validate};
use crate::model::{Header, Place, Record, RecordBuf, Records, Snapshot, VersionId, id};
use crate::storage::store::{Lenders, Store, Tracking, Version};
use crate::worlds::World;

/// A snapshot to bring into a world.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub snapshot: Snapshot,
    /// The rank of the Version as which it was taken, which says what bindings apply to it.
    pub taken_as: Option<VersionId>,
    /// The same for each adapter that it borrows from an earlier Version.
    pub borrowed: Lenders,
    /// Its world, if that is one of this project's.
    pub own_world: Option<String>,
    /// Such as "Version 7".
    pub name: String,
}

impl Target {
    pub fn of(snapshot: &Snapshot, store: &Store) -> Result<Self> {
        let version = store.identify(snapshot)?;
        let name =
            version.as_ref().map_or_else(|| "a snapshot".to_owned(), |version| format!("Version {}", version.id));
        let taken_as = version.as_ref().map(Version::rank);
        Ok(Self {
            snapshot: snapshot.clone(),
            taken_as,
            borrowed: Lenders::new(),
            own_world: snapshot.header.world.clone(),
            name,
        })
    }

    /// A snapshot that names no world is taken to be of this one.
    pub(super) fn source(&self, world: &Snapshot) -> Source {
        let header = &self.snapshot.header;
        let world = header.world.clone().unwrap_or(world.header.place().world);
        Source {
            borrowed: self.borrowed.clone(),
            ..Source::new(Place { world, map: header.map.clone() }, self.taken_as)
        }
    }

    /// The filter's adapters of it, upgraded and valid.
    fn prepare(&self, world: &mut dyn World, filter: &Filter) -> Result<Upgraded> {
        let upgraded = upgrade(world, &self.snapshot, filter)?;
        validate(&upgraded.snapshot, &world.adapters()?)?;
        Ok(upgraded)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Migration {
    pub filter: Filter,
    pub destination: Destination,
    pub yaw: f64,
    pub up: UpAxis,
}

/// What the admin wants, with every name looked up.
pub(crate) enum Intent {
    Restore(Target, RestoreOptions),
    Deploy(Target, RestoreOptions),
    Migrate(Target, Migration),
    Apply(Plan),
    Undo(Place, Filter),
}

impl Intent {
    /// A saved plan has none: its steps are what it selects.
    pub fn filter(&self) -> Option<&Filter> {
        match self {
            Self::Restore(_, options) | Self::Deploy(_, options) => Some(&options.filter),
            Self::Migrate(_, migration) => Some(&migration.filter),
            Self::Undo(_, filter) => Some(filter),
            Self::Apply(_) => None,
        }
    }
}

pub(crate) fn propose(world: &mut dyn World, store: &mut Store, intent: Intent) -> Result<Planned> {
    close_journal(world, store)?;
    let mut planned = match intent {
        Intent::Restore(target, options) => propose_match(world, store, &target, options, Match::Restore),
        Intent::Deploy(target, options) => propose_match(world, store, &target, options, Match::Deploy),
        Intent::Migrate(target, migration) => propose_migration(world, store, &target, &migration),
        Intent::Apply(plan) => propose_saved_plan(world, store, plan),
        Intent::Undo(place, filter) => propose_undo(world, store, &place, filter),
    }?;
    if let Some(journal) = world.journal() {
        planned.mends_source = journal.has_rebuilt_source();
        if planned.has_work() {
            for caution in journal.cautions() {
                planned.plan.warn(caution);
            }
        } else {
            for adapter in journal.unmended_adapters() {
                planned.plan.warn(Warning::NotRebuilt(adapter));
            }
        }
    }
    Ok(planned)
}

/// The two ways to make a world match a snapshot of its map.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Match {
    /// With its own past.
    Restore,
    /// With another world's, which must not overwrite its own changes unseen.
    Deploy,
}

fn propose_match(
    world: &mut dyn World,
    store: &mut Store,
    target: &Target,
    options: RestoreOptions,
    way: Match,
) -> Result<Planned> {
    let Upgraded { snapshot, warnings } = target.prepare(world, &options.filter)?;
    let coverage = Coverage { recover: options.recover, ..Coverage::of(&options.filter) };
    let read_at = store.operation_mark()?;
    let now = read(world, &coverage)?;
    let place = now.snapshot.header.place();
    require_same_map(&snapshot.header.map, &place.map)?;
    if way == Match::Restore
        && let Some(own_world) = &target.own_world
        && *own_world != place.world
    {
        return Err(Refused::CrossWorld(own_world.clone(), place.world).into());
    }

    let tracking = tracking_for(store, &now.snapshot, read_at, &coverage)?;
    let source = target.source(&now.snapshot);
    let aliases = tracking.bindings.aliases(&source, &snapshot, &now.snapshot);
    let Adapted { snapshot, unfit } = adapt_differing(world, snapshot, &now.snapshot, &aliases)?;
    let filter = options.filter.whole(snapshot.records.packed().chain(now.snapshot.records.packed()));
    let options = RestoreOptions { filter, unfit, ..options };
    let mut plan = plan_restore(&snapshot, source, &now, aliases, &options)?;
    for warning in warnings {
        plan.warn(warning);
    }
    if snapshot.header.sliced && !plan.steps.is_empty() {
        plan.warn(Warning::Sliced(target.name.clone()));
    }

    let (purpose, verb) = match way {
        Match::Restore => (Purpose::Restore, "restore"),
        Match::Deploy => {
            let baseline = adapted_baseline(world, &tracking, &now.snapshot)?;
            let drift = Drift::measure(baseline.as_ref(), &snapshot, &now.snapshot, &plan, &options.filter)?;
            (Purpose::Deploy(Box::new(Deployment { drift, target: snapshot, filter: options.filter })), "deploy")
        }
    };
    Ok(Planned {
        plan,
        world: now,
        read_at,
        description: format!("{verb} of {}", target.name),
        purpose,
        tracking,
        coverage,
        mends_source: false,
    })
}

/// What earlier deploys left, as the world would now hold it. A change of the game's own terms is no drift.
pub(super) fn adapted_baseline(world: &mut dyn World, tracking: &Tracking, now: &Snapshot) -> Result<Option<Snapshot>> {
    let Some(baseline) = tracking.baseline.clone() else { return Ok(None) };
    // A baseline is stored with no adapters' stamps, without which nothing would be compared.
    let header = Header { resources: baseline.header.resources, ..now.header.clone() };
    Ok(Some(adapt_differing(world, Snapshot { header, ..baseline }, now, &Aliases::default())?.snapshot))
}

fn propose_saved_plan(world: &mut dyn World, store: &mut Store, mut plan: Plan) -> Result<Planned> {
    let coverage = Coverage { adapters: plan.made_for.read.clone(), recover: plan.made_for.recover };
    let read_at = store.operation_mark()?;
    let now = read(world, &coverage)?;
    plan.refresh(&now)?;
    let tracking = tracking_for(store, &now.snapshot, read_at, &coverage)?;
    plan.require_unbound(&tracking.bindings, &now.snapshot)?;
    let description = "apply of a saved plan".to_owned();
    Ok(Planned {
        plan,
        world: now,
        read_at,
        description,
        purpose: Purpose::Apply,
        tracking,
        coverage,
        mends_source: false,
    })
}

fn propose_migration(
    world: &mut dyn World,
    store: &mut Store,
    target: &Target,
    migration: &Migration,
) -> Result<Planned> {
    let Upgraded { snapshot, warnings } = target.prepare(world, &migration.filter)?;
    let filter = &migration.filter.clone().whole(snapshot.records.packed());
    let selected = snapshot.keeping(|record| filter.selects_record(record));
    let placement = Placement::new(selected.records.packed(), migration.destination, migration.yaw, migration.up);
    let coverage = Coverage::of(filter);
    let read_at = store.operation_mark()?;
    let now = read(world, &coverage)?;

    let source = Source { placement: Some(placement.key()), ..target.source(&now.snapshot) };
    let tracking = tracking_for(store, &now.snapshot, read_at, &coverage)?;
    let aliases = tracking.bindings.aliases(&source, &selected, &now.snapshot);
    let adapted = adapt_unplaced(world, selected, &aliases)?;
    let placed = place_all(world, &now.registry, &adapted, &placement)?;
    let mut plan = plan_migration(&adapted.snapshot.records, placed, source, &now, aliases);
    for warning in warnings {
        plan.warn(warning);
    }
    let description = format!("migration of {}", target.name);
    Ok(Planned {
        plan,
        world: now,
        read_at,
        description,
        purpose: Purpose::Migrate,
        tracking,
        coverage,
        mends_source: false,
    })
}

/// Moves each record, and then lets its adapter adjust or refuse it.
fn place_all(
    world: &mut dyn World,
    registry: &Registry,
    adapted: &Adapted,
    placement: &Placement,
) -> Result<Vec<Placed>> {
    let mut placed: Vec<Placed> = Vec::new();
    for record in adapted.snapshot.records.iter() {
        if let Some(reason) = adapted.unfit.get(&record.id) {
            placed.push(Err(reason.clone()));
            continue;
        }
        let moved = placement.apply(record);
        placed.push(match moved.flaw() {
            Some(flaw) => Err(format!("placed, it {flaw}")),
            None => Ok(moved),
        });
    }

    for (name, _) in registry.iter().filter(|(_, adapter)| adapter.can_place) {
        let is_own = |record: &Record| id::adapter(&record.id) == name && record.pos.is_some();
        let own: Vec<&mut Placed> = placed.iter_mut().filter(|slot| slot.as_ref().is_ok_and(is_own)).collect();
        if own.is_empty() {
            continue;
        }
        let packed: Vec<RecordBuf> = own.iter().filter_map(|slot| slot.as_ref().ok()).map(Record::pack).collect();
        let adjusted = world.place_records(name, &Records::of(packed.iter().map(RecordBuf::as_ref)), placement)?;
        for (slot, adjusted) in own.into_iter().zip(adjusted) {
            *slot = adjusted;
        }
    }
    Ok(placed)
}
