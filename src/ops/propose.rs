//! From what the admin wants to a plan.

use super::aftermath::look_alikes;
use super::read::{read, remember, settle, upgraded};
use crate::changes::diff::{Aliases, Diff, diff_selected, require_same_map};
use crate::changes::plan::{
    Destination, Drift, Placed, Placement, Plan, Reading, RestoreOptions, Source, UpAxis, plan_migration, plan_restore,
};
use crate::error::{Refused, Result, StoreError};
use crate::model::filter::Filter;
use crate::model::registry::validate;
use crate::model::{Header, Place, Records, Snapshot, VersionId};
use crate::storage::store::{Memory, Operation, OperationKind, State, Store};
use crate::worlds::world::{World, journaled};

/// A snapshot to bring into a world.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub snapshot: Snapshot,
    /// The Version as which it was taken, which says what bindings apply to it.
    pub taken_as: Option<VersionId>,
    /// Its world, if that is one of this project's.
    pub own_world: Option<String>,
    /// Such as "Version 7".
    pub name: String,
}

impl Target {
    pub fn of(snapshot: &Snapshot, store: &Store) -> Result<Self> {
        let taken_as = store.identify(snapshot)?;
        let name = taken_as.map_or_else(|| "a snapshot".to_owned(), |id| format!("Version {id}"));
        Ok(Self { snapshot: snapshot.clone(), taken_as, own_world: snapshot.header.world.clone(), name })
    }

    /// A snapshot that names no world is taken to be of this one.
    pub(super) fn source(&self, world: &Snapshot) -> Source {
        let header = &self.snapshot.header;
        let place =
            Place { world: header.world.clone().unwrap_or(world.header.place().world), map: header.map.clone() };
        Source { place, version: self.taken_as, placement: None }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Migration {
    pub filter: Filter,
    pub destination: Destination,
    pub yaw: f64,
    pub up: UpAxis,
}

pub(crate) enum Intent {
    Restore(Target, RestoreOptions),
    Deploy(Target, RestoreOptions),
    Migrate(Target, Migration),
    Apply(Plan),
    Undo(Place, Filter),
}

/// A plan, with all that it was made from.
pub(crate) struct Proposal {
    pub plan: Plan,
    pub world: Reading,
    /// Such as "restore of Version 7".
    pub description: String,
    /// For a deploy.
    pub drift: Option<Drift>,
    /// For an undo: how the objects differ from what the operation left.
    pub changed_since: Diff,
    /// Whether it also puts back the files that an earlier operation kept.
    pub reinstates_files: bool,
    pub(super) kind: OperationKind,
    /// What the place is to remember, before this operation adds to it.
    pub(super) memory: Memory,
    pub(super) target: Option<Snapshot>,
    pub(super) undone: Option<Operation>,
    adapters: Vec<String>,
}

impl Proposal {
    fn new(
        kind: OperationKind,
        description: String,
        plan: Plan,
        world: Reading,
        memory: Memory,
        adapters: &[String],
    ) -> Self {
        let (adapters, changed_since) = (adapters.to_vec(), Diff::default());
        Self {
            plan,
            world,
            description,
            drift: None,
            changed_since,
            reinstates_files: false,
            kind,
            memory,
            target: None,
            undone: None,
            adapters,
        }
    }

    pub fn has_work(&self) -> bool {
        !self.plan.steps.is_empty() || self.reinstates_files
    }

    pub(super) fn read_again(&self, world: &mut dyn World) -> Result<Reading> {
        read(world, &self.adapters)
    }

    /// Makes sure that what the admin agreed to still holds, now that the world is locked.
    pub(super) fn refresh(&mut self, world: &mut dyn World, store: &mut Store, intent: &Intent) -> Result<()> {
        self.world = self.read_again(world)?;
        self.plan.refresh(&self.world)?;
        let now = &self.world.snapshot;
        if let Some(undone) = &self.undone {
            let is_last = store.last_operation(&undone.place)?.is_some_and(|last| last.number == undone.number);
            return Ok(is_last
                .then_some(())
                .ok_or(Refused::StalePlan("another operation has written to the world".to_owned()))?);
        }
        self.memory = remember(store, now, false)?;
        self.plan.require_unbound(&self.memory.bindings, now)?;
        if let (Some(seen), Some(target), Intent::Deploy(_, options)) = (&self.drift, &self.target, intent) {
            let drift = Drift::measure(self.memory.baseline.as_ref(), target, now, &self.plan, &options.filter)?;
            if drift.token != seen.token && !drift.diff.is_empty() {
                return Err(drift.refusal().into());
            }
            self.drift = Some(drift);
        }
        Ok(())
    }
}

pub(crate) fn propose(world: &mut dyn World, store: &mut Store, intent: &Intent) -> Result<Proposal> {
    settle(world, store)?;
    match intent {
        Intent::Restore(target, options) => restore(world, store, target, options, OperationKind::Restore),
        Intent::Deploy(target, options) => {
            let mut proposal = restore(world, store, target, options, OperationKind::Deploy)?;
            let (baseline, now) = (proposal.memory.baseline.as_ref(), &proposal.world.snapshot);
            let measure = |target| Drift::measure(baseline, target, now, &proposal.plan, &options.filter);
            proposal.drift = proposal.target.as_ref().map(measure).transpose()?;
            Ok(proposal)
        }
        Intent::Migrate(target, migration) => migrate(world, store, target, migration),
        Intent::Apply(plan) => {
            if plan.basis.recover {
                journaled(world).into_iter().for_each(|world| world.recover());
            }
            let (mut plan, now) = (plan.clone(), read(world, &plan.basis.read)?);
            plan.refresh(&now)?;
            let (memory, adapters) = (remember(store, &now.snapshot, !plan.basis.recover)?, plan.basis.read.clone());
            plan.require_unbound(&memory.bindings, &now.snapshot)?;
            Ok(Proposal::new(OperationKind::Apply, "apply of a saved plan".to_owned(), plan, now, memory, &adapters))
        }
        Intent::Undo(place, filter) => undo(world, store, place, filter),
    }
}

/// The target, upgraded and valid, with any warnings about it.
fn prepare(world: &mut dyn World, target: &Target, filter: &Filter) -> Result<(Snapshot, Vec<String>)> {
    let (snapshot, warnings) = upgraded(world, &target.snapshot, filter)?;
    validate(&snapshot, &world.adapters()?)?;
    Ok((snapshot, warnings))
}

fn restore(
    world: &mut dyn World,
    store: &mut Store,
    target: &Target,
    options: &RestoreOptions,
    kind: OperationKind,
) -> Result<Proposal> {
    let (snapshot, warnings) = prepare(world, target, &options.filter)?;
    if options.recover {
        journaled(world).into_iter().for_each(|world| world.recover());
    }
    let now = read(world, options.filter.adapters())?;
    let place = now.snapshot.header.place();
    require_same_map(&snapshot.header.map, &place.map)?;
    if let Some(other) = target.own_world.clone().filter(|own| *own != place.world && kind == OperationKind::Restore) {
        return Err(Refused::CrossWorld(other, place.world).into());
    }
    let (memory, source) = (remember(store, &now.snapshot, !options.recover)?, target.source(&now.snapshot));
    let aliases = memory.bindings.aliases(&source, &snapshot, &now.snapshot);
    let mut plan = plan_restore(&snapshot, source, &now, aliases, options)?;
    plan.warnings.extend(warnings);
    if snapshot.header.sliced && !plan.steps.is_empty() {
        plan.warnings.push(format!(
            "{} was taken over several server steps, so something that moved meanwhile may be in it twice",
            target.name
        ));
    }
    let description =
        format!("{} of {}", if kind == OperationKind::Deploy { "deploy" } else { "restore" }, target.name);
    Ok(Proposal {
        target: Some(snapshot),
        ..Proposal::new(kind, description, plan, now, memory, options.filter.adapters())
    })
}

fn migrate(world: &mut dyn World, store: &mut Store, target: &Target, migration: &Migration) -> Result<Proposal> {
    let Migration { filter, destination, yaw, up } = migration;
    let (snapshot, warnings) = prepare(world, target, filter)?;
    let selected = snapshot.keeping(|record| filter.selects_record(record));
    let placement = Placement::new(selected.records.packed(), *destination, *yaw, *up);
    let now = read(world, filter.adapters())?;

    let moved: Vec<_> = selected.records.iter().map(|record| placement.apply(record)).collect();
    let mut placed: Vec<Placed> = moved
        .iter()
        .map(|record| record.flaw().map_or(Ok(record.pack()), |flaw| Err(format!("placed, it {flaw}"))))
        .collect();
    for (name, _) in now.registry.iter().filter(|(_, adapter)| adapter.can_place) {
        let is_its = |placed: &&mut Placed| {
            placed.as_ref().is_ok_and(|record| record.as_ref().adapter() == name && record.as_ref().pos().is_some())
        };
        let own: Vec<&mut Placed> = placed.iter_mut().filter(is_its).collect();
        if let Some(scripts) = world.extras().0.filter(|_| !own.is_empty()) {
            let records = Records::of(own.iter().filter_map(|placed| Some(placed.as_ref().ok()?.as_ref())));
            own.into_iter()
                .zip(scripts.place(name, &records, &placement)?)
                .for_each(|(slot, adjusted)| *slot = adjusted);
        }
    }

    let source = Source { placement: Some(placement.key()), ..target.source(&now.snapshot) };
    let memory = remember(store, &now.snapshot, true)?;
    let aliases = memory.bindings.aliases(&source, &selected, &now.snapshot);
    let mut plan = plan_migration(&selected.records, placed, source, &now, aliases);
    plan.warnings.extend(warnings);
    Ok(Proposal::new(
        OperationKind::Migrate,
        format!("migration of {}", target.name),
        plan,
        now,
        memory,
        filter.adapters(),
    ))
}

fn undo(world: &mut dyn World, store: &mut Store, place: &Place, filter: &Filter) -> Result<Proposal> {
    let operation = store.last_operation(place)?.ok_or(StoreError::NothingToUndo)?;
    let (trace, left, memory_before) = store.recall(&operation)?;
    let (safety, warnings) = upgraded(world, &store.snapshot(&store.version(operation.safety)?)?, filter)?;
    let is_whole = !filter.is_partial() && filter.adapters().is_empty();
    let reinstates_files = trace.kept_files && is_whole;
    if let Some(world) = journaled(world).filter(|_| trace.kept_files) {
        world.recover();
    }
    let adapters: Vec<String> = safety.header.adapters.keys().cloned().collect();
    let now = read(world, &adapters)?;

    let mut touched = trace.touched;
    touched.extend(look_alikes(
        left.records.packed().filter(|record| trace.unconfirmed.contains(record.id)),
        &safety,
        &now.snapshot,
    ));
    let filter = filter.clone().within(touched);
    let mut aliases = Aliases::default();
    trace
        .renamed
        .iter()
        .filter(|(_, new)| now.snapshot.records.contains(new))
        .for_each(|(old, new)| aliases.bind(old, new));
    let mut changed_since = Diff::default();
    if operation.state == State::Done {
        let left =
            Snapshot { header: Header { resources: left.header.resources, ..now.snapshot.header.clone() }, ..left };
        changed_since = diff_selected(&left, &now.snapshot, &filter, &Aliases::default())?;
    }

    let kernel = if is_whole { trace.kernel } else { Vec::new() };
    let options =
        RestoreOptions { filter, kernel, replace: trace.replaced, unvalidated: true, ..RestoreOptions::default() };
    let source = Source { place: place.clone(), version: Some(operation.safety), placement: None };
    let mut plan = plan_restore(&safety, source, &now, aliases, &options)?;
    plan.warnings.extend(warnings);
    if reinstates_files {
        plan.warnings.push(
            "this puts whole files back as they were; what they hold now is kept, and a second undo returns it"
                .to_owned(),
        );
    }
    let memory = if is_whole { memory_before } else { store.memory(place)? };
    let description = match operation.kind {
        OperationKind::Undo => format!("undo of an undo, back to Version {}", operation.safety),
        _ => format!("undo of the {}", operation.description),
    };
    let proposal = Proposal::new(OperationKind::Undo, description, plan, now, memory, &adapters);
    Ok(Proposal { changed_since, reinstates_files, undone: Some(operation), ..proposal })
}
