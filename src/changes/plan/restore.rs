//! What each object and resource needs for a world to match a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::links::declared_targets;
use super::{Op, Plan, Reading, Refusal, RefusalReason, RestoreOptions, Step, StepData};
use crate::changes::Refused;
use crate::changes::diff::{
    Aliases, Comparer, FieldChange, Pair, UnmatchedReason, adapter_doubt, is_replacement, pairs, require_same_map,
    value_changes,
};
use crate::changes::identity::{FreeIds, Source};
use crate::model::registry::Adapter;
use crate::model::spelling::suggest;
use crate::model::{Key, RecordBuf, RecordRef, Snapshot, Value, id};

/// Why there is no plan at all.
#[derive(Debug)]
pub(crate) enum PlanError {
    Refused(Refused),
    /// The options name kernel state that the snapshot does not have.
    UnknownKernel {
        id: String,
        hint: String,
    },
}

/// Why none of an adapter's objects and resources can be restored.
struct RefusedAdapter {
    reason: RefusalReason,
    detail: String,
}

struct Planner<'a> {
    target: &'a Snapshot,
    world: &'a Reading,
    options: &'a RestoreOptions,
    comparer: Comparer<'a>,
    /// For each adapter of the target: the installed one, or why it is refused as a whole.
    adapters: BTreeMap<&'a str, Result<&'a Adapter, RefusedAdapter>>,
    /// The selected objects that need no step of their own, as recorded and as they are.
    in_place: Vec<(RecordRef<'a>, RecordRef<'a>)>,
    steps: Vec<Step>,
    refused: Vec<Refusal>,
}

pub(crate) fn plan_restore(
    target: &Snapshot,
    source: Source,
    world: &Reading,
    aliases: Aliases,
    options: &RestoreOptions,
) -> Result<Plan, PlanError> {
    let now = &world.snapshot;
    require_same_map(&target.header.map, &now.header.map).map_err(PlanError::Refused)?;
    let mut planner = Planner {
        target,
        world,
        options,
        comparer: Comparer::new(&target.header, &now.header, &aliases),
        adapters: target.header.adapters.keys().map(|id| (id.as_str(), installed(target, world, id))).collect(),
        in_place: Vec::new(),
        steps: Vec::new(),
        refused: Vec::new(),
    };
    for pair in pairs(&target.records, &now.records, &aliases).filter(|pair| options.filter.selects(pair.sides())) {
        planner.plan_object(pair);
    }
    planner.choose_ids();
    planner.plan_referrers();
    planner.plan_resources();
    planner.plan_kernel()?;
    planner.plan_rebuilds();
    let Planner { steps, refused, .. } = planner;
    let mut plan = Plan::assemble(steps, refused, world, aliases, source, options);
    plan.adopt_layouts(&target.header);
    Ok(plan)
}

fn installed<'a>(target: &Snapshot, world: &'a Reading, id: &str) -> Result<&'a Adapter, RefusedAdapter> {
    let recorded_scope = target.header.adapters[id].scope;
    let refuse = |reason, detail| Err(RefusedAdapter { reason, detail });
    match (world.registry.get(id), adapter_doubt(&target.header, &world.snapshot.header, id)) {
        (Some(_), Some(UnmatchedReason::CrossSession)) => {
            refuse(RefusalReason::CrossSession, "its id is from another server session".to_owned())
        }
        (None, _) | (_, Some(_)) => {
            refuse(RefusalReason::AdapterMissing, format!("adapter {id} is not installed here"))
        }
        (Some(adapter), None) if adapter.stamp.scope != recorded_scope => {
            refuse(RefusalReason::UnsupportedScope, format!("it was recorded in {} scope", recorded_scope.name()))
        }
        (Some(adapter), None) => Ok(adapter),
    }
}

impl<'a> Planner<'a> {
    fn plan_object(&mut self, pair: Pair<'a>) {
        let adapter = match (self.adapters.get(id::adapter(pair.id())), pair) {
            (Some(Ok(adapter)), _) => *adapter,
            (Some(Err(RefusedAdapter { reason, detail })), Pair::Before(record) | Pair::Both(record, _)) => {
                self.refused.push(Refusal::of(record, *reason, detail));
                return;
            }
            _ => return,
        };
        if let Pair::Before(record) | Pair::Both(record, _) = pair
            && let Some(reason) = self.options.unfit.get(record.id)
        {
            self.refused.push(Refusal::of(record, RefusalReason::UnsupportedOperation, reason));
            return;
        }
        let planned = match pair {
            Pair::Before(record) => self.plan_absent(adapter, record),
            Pair::After(object) => self.plan_added(adapter, object),
            Pair::Both(record, object) => self.plan_present(adapter, record, object),
        };
        if let Err(refusal) = planned {
            self.refused.push(refusal);
        }
    }

    /// For an object that only the snapshot has.
    fn plan_absent(&mut self, adapter: &Adapter, record: RecordRef<'_>) -> Result<(), Refusal> {
        if !self.world.snapshot.header.adapters[record.adapter()].covers(record.pos()) {
            return Err(Refusal::of(record, RefusalReason::AdapterMissing, "the adapter does not look there now"));
        }
        if !adapter.can_create {
            return Err(Refusal::of(record, RefusalReason::NotPresent, "it is gone, and the adapter has no create"));
        }
        self.create(record, None);
        Ok(())
    }

    /// For an object that only the world has.
    fn plan_added(&mut self, adapter: &Adapter, object: RecordRef<'_>) -> Result<(), Refusal> {
        let stays = self.options.keep_added || self.options.spared.contains(object.id);
        if self.target.header.would_hold(object) && !stays {
            require_callback(adapter.can_remove, "remove", object)?;
            self.remove(adapter, object.id, object);
        }
        Ok(())
    }

    /// For an object that both have: `record` is the snapshot's, and `object` the world's.
    fn plan_present(&mut self, adapter: &Adapter, record: RecordRef<'a>, object: RecordRef<'a>) -> Result<(), Refusal> {
        let replace = self.options.replace.contains(record.id);
        if !replace && record.body != object.body && is_replacement(record, object) {
            let detail = format!("it was a {} and is now a {}", record.kind(), object.kind());
            return Err(Refusal::of(record, RefusalReason::TypeReplacement, detail));
        }
        if !replace && !adapter.readonly.is_empty() {
            let fields = self.comparer.fields(record, object);
            if let Some(field) = fields.iter().find(|field| adapter.is_readonly(&field.path)) {
                let detail = format!("{} differs, and the adapter declares it read-only", field.path);
                return Err(Refusal::of(record, RefusalReason::UnsupportedOperation, detail));
            }
        }
        if replace || self.options.rebuild {
            require_callback(adapter.can_remove, "remove", record)?;
            require_callback(adapter.can_create, "create", record)?;
            self.remove(adapter, record.id, object);
            self.create(record, Some(object.id));
            return Ok(());
        }
        if !self.comparer.is_identical(Pair::Both(record, object)) {
            let fields = self.comparer.fields(record, object);
            let needs_exact = if self.options.unvalidated {
                // An undo also puts back what counts as no change, such as `extra`, since the operation wrote over that too.
                adapter.can_update && record.parent() == object.parent()
            } else {
                // A value may be within tolerance of the recorded one and still break its schema.
                !adapter.record_issues(object).is_empty()
            };
            if !fields.is_empty() || needs_exact {
                require_callback(adapter.can_update, "update", record)?;
                self.update(record, object, fields);
                return Ok(());
            }
        }
        if adapter.can_update && !adapter.stamp.links.is_empty() {
            self.in_place.push((record, object));
        }
        Ok(())
    }

    fn update(&mut self, record: RecordRef<'_>, object: RecordRef<'_>, fields: Vec<FieldChange>) {
        let fields = fields.into_iter().map(FieldChange::reversed).collect();
        let target = RecordBuf { id: object.id.to_owned(), body: record.body.to_vec() };
        let data = StepData::Update { expected: object.to_buf(), target };
        self.steps.push(Step { fields, ..Step::new(record.id, data) });
    }

    fn remove(&mut self, adapter: &Adapter, id: &str, object: RecordRef<'_>) {
        let data = StepData::Remove { expected: object.to_buf() };
        self.steps.push(Step { irreversible: !adapter.can_create, ..Step::new(id, data) });
    }

    fn create(&mut self, record: RecordRef<'_>, replaces: Option<&str>) {
        let data = StepData::Create { target: record.to_buf(), replaces: replaces.map(str::to_owned) };
        self.steps.push(Step::new(record.id, data));
    }

    /// A creation whose own id is taken waits for it if the holder is being removed, and else gets a free one.
    fn choose_ids(&mut self) {
        let objects = &self.world.snapshot.records;
        let vacated = self.vacated_ids();
        let mut free_ids = FreeIds::new(&self.target.records, objects);
        for step in &mut self.steps {
            let StepData::Create { target, replaces } = &mut step.data else { continue };
            if replaces.as_ref() == Some(&target.id) || !objects.contains(&target.id) {
                continue;
            }
            if replaces.is_none() && vacated.contains(&target.id) {
                *replaces = Some(target.id.clone());
            } else {
                target.id = free_ids.like(&target.id);
            }
        }
    }

    /// The ids that the plan frees before it creates anything, and that no rebuilt object needs again.
    fn vacated_ids(&self) -> BTreeSet<String> {
        let objects = &self.world.snapshot.records;
        let removed: BTreeSet<&str> =
            self.steps.iter().filter(|step| step.op == Op::Remove).map(Step::world_id).collect();
        if removed.is_empty() {
            return BTreeSet::new();
        }
        let mut held: BTreeSet<&str> = BTreeSet::new();
        // A parent stays until an update has moved its child away.
        for survivor in objects.packed().filter(|object| !removed.contains(object.id)) {
            let mut next = survivor.parent();
            while let Some(parent) = next.filter(|parent| held.insert(parent)) {
                next = objects.find(parent).and_then(RecordRef::parent);
            }
        }
        held.extend(self.steps.iter().filter_map(Step::replaces));
        let mut vacated: BTreeSet<String> = removed.difference(&held).map(|&id| id.to_owned()).collect();

        // A link that stays would lead to whatever got its target's id.
        let written: BTreeSet<&str> = self.steps.iter().map(Step::world_id).collect();
        for survivor in objects.packed().filter(|object| !written.contains(object.id)) {
            for target in declared_targets(survivor, &self.world.snapshot.header) {
                vacated.remove(&target);
            }
        }
        vacated
    }

    /// A created object may be given any id, so those that link to it are written too.
    fn plan_referrers(&mut self) {
        let creations = self.steps.iter().filter(|step| step.op == Op::Create);
        let created: BTreeSet<String> = creations.map(|step| step.id.clone()).collect();
        for (record, object) in std::mem::take(&mut self.in_place) {
            if declared_targets(record, &self.world.snapshot.header).iter().any(|target| created.contains(target)) {
                self.update(record, object, Vec::new());
            }
        }
    }

    fn plan_resources(&mut self) {
        let recorded = &self.target.header;
        let now = &self.world.snapshot.header;
        let mut declared = Vec::new();
        if self.options.rebuild {
            for (adapter_id, adapter) in &self.world.registry {
                declared.extend(adapter.resources.keys().map(|name| id::join(adapter_id, name)));
            }
        }
        let ids: BTreeSet<&String> = recorded.resources.keys().chain(now.resources.keys()).chain(&declared).collect();
        for id in ids {
            let wanted = recorded.resources.get(id);
            let found = now.resources.get(id);
            let is_kernel = recorded.kernel.contains_key(id) || self.world.is_kernel(id);
            // A filtered export says nothing about a resource that it lacks.
            if is_kernel || !self.options.filter.selects_resource(id) || recorded.partial && wanted.is_none() {
                continue;
            }
            self.plan_set(id, found, wanted);
        }
    }

    fn plan_kernel(&mut self) -> Result<(), PlanError> {
        let recorded = &self.target.header;
        let now = &self.world.snapshot.header;
        for id in self.options.kernel.iter().collect::<BTreeSet<_>>() {
            // A whole snapshot that the adapter took part in, and that lacks the state, records that it had no value.
            let was_unset =
                self.world.is_kernel(id) && !recorded.partial && self.adapters.contains_key(id::adapter(id));
            if !recorded.kernel.contains_key(id) && !was_unset {
                let hint = suggest(id, recorded.kernel.keys().map(String::as_str));
                return Err(PlanError::UnknownKernel { id: id.clone(), hint });
            }
            self.plan_set(id, now.kernel.get(id), recorded.kernel.get(id));
        }
        Ok(())
    }

    /// A recovery also brings back the files and tables that had no object in them.
    fn plan_rebuilds(&mut self) {
        let layouts = self.target.header.kernel.iter().filter(|(id, _)| self.options.recover && id::is_layout(id));
        for (id, recorded) in layouts.filter(|(id, _)| self.options.filter.selects_resource(id)) {
            let present = self.world.snapshot.header.kernel.get(id);
            let is_lost = |source: &Key| present.and_then(|layout| layout.get(source.clone())).is_none();
            let has_lost_source =
                recorded.as_table().is_some_and(|layout| layout.iter().any(|(source, _)| is_lost(source)));
            if has_lost_source && matches!(self.adapters.get(id::adapter(id)), Some(Ok(adapter)) if adapter.can_rebuild)
            {
                self.steps.push(Step::new(id, StepData::Set { expected: None, wanted: None }));
            }
        }
    }

    fn plan_set(&mut self, id: &str, found: Option<&Value>, wanted: Option<&Value>) {
        let adapter = match self.adapters.get(id::adapter(id)) {
            Some(Ok(adapter)) => adapter,
            Some(Err(RefusedAdapter { reason, detail })) if wanted.is_some() => {
                self.refused.push(Refusal::new(id, *reason, detail));
                return;
            }
            _ => return,
        };
        let resource = adapter.resources.get(id::local(id));
        let fields = value_changes("value", found, wanted);
        // Tolerance does not do for kernel state, such as a random seed, nor for a value that breaks its schema.
        let needs_exact =
            resource.is_some_and(|resource| resource.kernel) || !adapter.resource_issues(id, found).is_empty();
        let differs = !fields.is_empty() || needs_exact && found != wanted;
        if !differs && !self.options.rebuild {
            return;
        }
        if resource.is_none_or(|resource| resource.read_only) {
            self.refused.push(Refusal::new(id, RefusalReason::UnsupportedOperation, "the adapter has no set for it"));
            return;
        }
        let data = StepData::Set { expected: found.cloned(), wanted: wanted.cloned() };
        self.steps.push(Step { fields, ..Step::new(id, data) });
    }
}

fn require_callback(has_it: bool, callback: &str, record: RecordRef<'_>) -> Result<(), Refusal> {
    if has_it {
        return Ok(());
    }
    Err(Refusal::of(record, RefusalReason::UnsupportedOperation, format!("the adapter has no {callback}")))
}
