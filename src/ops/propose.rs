//! From what the admin wants to a plan.

use jiff::Timestamp;

use super::adapt::{Adapted, adapt_unplaced};
use super::identify::Recorded;
use super::nodes::describe;
use super::proposal::{Planned, Purpose};
use super::read::{Coverage, Upgraded, close_journal, identities_for, read, upgrade};
use super::restore::{propose_deploy, propose_restore};
use super::undo::propose_undo;
use crate::advice::Warning;
use crate::changes::identity::Source;
use crate::changes::plan::{
    Destination, Placed, Placement, Plan, Refusal, RefusalReason, RestoreOptions, UpAxis, plan_migration,
};
use crate::error::Result;
use crate::model::filter::Filter;
use crate::model::registry::{Registry, validate};
use crate::model::terrain::MAP_ADAPTER;
use crate::model::{Place, Record, RecordBuf, Records, Snapshot, VersionId, id};
use crate::storage::store::{Lenders, Store, Version};
use crate::worlds::World;

/// A snapshot to bring into a world.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub snapshot: Snapshot,
    /// The rank of the Version as which it was taken, which says who its objects are.
    pub taken_as: Option<VersionId>,
    /// The same for each adapter that it borrows from an earlier Version.
    pub borrowed: Lenders,
    /// When the world was like this, if it is from a backup.
    pub backup_time: Option<Timestamp>,
    /// Its world, if that is one of this project's.
    pub own_world: Option<String>,
    /// Such as "Version 7".
    pub name: String,
    /// Set if only what changed between it and this other snapshot is to be taken back.
    pub reverting: Option<Box<Target>>,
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
            backup_time: None,
            own_world: snapshot.header.world.clone(),
            name,
            reverting: None,
        })
    }

    /// A snapshot that names no world is taken to be of this one.
    pub(super) fn source(&self, world: &Snapshot) -> Source {
        let header = &self.snapshot.header;
        let world = header.world.clone().unwrap_or(world.header.place().world);
        Source {
            borrowed: self.borrowed.clone(),
            backup_time: self.backup_time,
            ..Source::new(Place { world, map: header.map.clone() }, self.taken_as)
        }
    }

    /// The filter's adapters of it, upgraded and valid.
    pub(super) fn prepare(&self, world: &mut dyn World, filter: &Filter) -> Result<Upgraded> {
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
        Intent::Restore(target, options) => propose_restore(world, store, &target, options),
        Intent::Deploy(target, options) => propose_deploy(world, store, &target, options),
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

fn propose_saved_plan(world: &mut dyn World, store: &mut Store, mut plan: Plan) -> Result<Planned> {
    let coverage = Coverage { adapters: plan.made_for.read.clone(), recover: plan.made_for.recover };
    let read_at = store.operation_mark()?;
    let now = read(world, &coverage)?;
    plan.refresh(&now)?;
    plan.require_still_absent(&identities_for(store, &now.snapshot, read_at, &coverage)?, &now.snapshot)?;
    let baselines = store.baselines(&plan.made_for.place)?;
    describe(store.terrain(), &mut plan)?;
    let planned = Planned {
        plan,
        world: now,
        read_at,
        description: "apply of a saved plan".to_owned(),
        purpose: Purpose::Apply,
        baselines,
        coverage,
        mends_source: false,
        terrain: store.terrain().clone(),
    };
    planned.require_nodes_as_planned(world)?;
    Ok(planned)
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
    let identities = identities_for(store, &now.snapshot, read_at, &coverage)?;
    let baselines = store.baselines(&now.snapshot.header.place())?;
    let recorded = Recorded::new(selected, source, store, &identities, &now.snapshot)?;
    let aliases = recorded.aliases(&identities, &now.snapshot);
    let source = recorded.planned_source();
    let adapted = adapt_unplaced(world, recorded.snapshot, &aliases)?;
    let placed = place_all(world, &now.registry, &adapted, &placement)?;
    let mut plan = plan_migration(&adapted.snapshot.records, placed, source, &now, aliases);
    plan.adopt_layouts(&snapshot.header);
    if snapshot.header.terrain().is_some() && filter.may_select_nodes() {
        let detail = "a whole map's nodes cannot be moved; --adapter chooses the objects alone";
        plan.refuse([Refusal::new(&id::join(MAP_ADAPTER, "*"), RefusalReason::UnsupportedOperation, detail)]);
    }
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
        baselines,
        coverage,
        mends_source: false,
        terrain: store.terrain().clone(),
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
