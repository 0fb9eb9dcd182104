//! What each object and resource needs for a world to match a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::free_ids::FreeIds;
use super::{Plan, Reading, Refusal, RefusalReason, Source, Step, StepData};
use crate::changes::Refused;
use crate::changes::diff::{
    Aliases, Comparer, FieldChange, Pair, UnmatchedReason, adapter_doubt, is_replacement, pairs, require_same_map,
    value_changes,
};
use crate::model::filter::Filter;
use crate::model::registry::Adapter;
use crate::model::spelling::suggest;
use crate::model::{RecordBuf, RecordRef, Snapshot, Value, id};

/// What to restore, and how. The default restores every object and resource that differs, and no kernel state.
#[derive(Debug, Clone, Default)]
pub struct RestoreOptions {
    pub(crate) filter: Filter,
    pub(crate) keep_added: bool,
    pub(crate) rebuild: bool,
    pub(crate) kernel: Vec<String>,
    pub(crate) skip_refused: bool,
    /// Ids whose object is removed and created again although its type differs.
    pub(crate) replace: BTreeSet<String>,
    /// Why the world cannot hold a recorded object, by id.
    pub(crate) unfit: BTreeMap<String, String>,
    pub(crate) recover: bool,
    /// Whether the snapshot's own faults, such as dangling parents, are put back too, as in an undo.
    pub(crate) unvalidated: bool,
}

impl RestoreOptions {
    /// Restores only what the filter selects.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Leaves the objects that only the world has.
    pub fn keep_added(self, keep_added: bool) -> Self {
        Self { keep_added, ..self }
    }

    /// Removes and creates every selected object and sets every selected resource, changed or not.
    pub fn rebuild(self, rebuild: bool) -> Self {
        Self { rebuild, ..self }
    }

    /// Also restores this piece of kernel state, such as `sim:tick`.
    pub fn kernel(mut self, id: impl Into<String>) -> Self {
        self.kernel.push(id.into());
        self
    }

    /// On saved data, takes an adapter whose source is missing or damaged as empty.
    pub fn recover(self, recover: bool) -> Self {
        Self { recover, ..self }
    }

    /// Applies the rest of a plan that refuses some objects.
    pub fn skip_refused(self, skip_refused: bool) -> Self {
        Self { skip_refused, ..self }
    }
}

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
    free_ids: FreeIds<'a>,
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
        free_ids: FreeIds::new(&target.records, &now.records),
        steps: Vec::new(),
        refused: Vec::new(),
    };
    for pair in pairs(&target.records, &now.records, &aliases).filter(|pair| options.filter.selects(pair.sides())) {
        planner.plan_object(pair);
    }
    planner.plan_resources();
    planner.plan_kernel()?;
    let Planner { steps, refused, .. } = planner;
    Ok(Plan::assemble(steps, refused, world, aliases, source, options))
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
        let header = &self.target.header;
        // The snapshot shows that the object was not there only if it is whole, and looked where the object is.
        let was_absent = !header.partial && header.adapters[object.adapter()].covers(object.pos());
        if was_absent && !self.options.keep_added {
            require_callback(adapter.can_remove, "remove", object)?;
            self.remove(adapter, object.id, object);
        }
        Ok(())
    }

    /// For an object that both have: `record` is the snapshot's, and `object` the world's.
    fn plan_present(&mut self, adapter: &Adapter, record: RecordRef<'_>, object: RecordRef<'_>) -> Result<(), Refusal> {
        let replace = self.options.replace.contains(record.id);
        if !replace && record.body != object.body && is_replacement(record, object) {
            let detail = format!("it was a {} and is now a {}", record.kind(), object.kind());
            return Err(Refusal::of(record, RefusalReason::TypeReplacement, detail));
        }
        if replace || self.options.rebuild {
            require_callback(adapter.can_remove, "remove", record)?;
            require_callback(adapter.can_create, "create", record)?;
            self.remove(adapter, record.id, object);
            self.create(record, Some(object.id));
        } else if !self.comparer.is_identical(Pair::Both(record, object)) {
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
                let fields = fields.into_iter().map(FieldChange::reversed).collect();
                let target = RecordBuf { id: object.id.to_owned(), body: record.body.to_vec() };
                let data = StepData::Update { expected: object.to_buf(), target };
                self.steps.push(Step { fields, ..Step::new(record.id, data) });
            }
        }
        Ok(())
    }

    fn remove(&mut self, adapter: &Adapter, id: &str, object: RecordRef<'_>) {
        let data = StepData::Remove { expected: object.to_buf() };
        self.steps.push(Step { irreversible: !adapter.can_create, ..Step::new(id, data) });
    }

    fn create(&mut self, record: RecordRef<'_>, replaces: Option<&str>) {
        // With its own id, the adapter would write over the bound object that holds it now.
        let is_taken = replaces != Some(record.id) && self.world.snapshot.records.contains(record.id);
        let id = if is_taken { self.free_ids.like(record.id) } else { record.id.to_owned() };
        let target = RecordBuf { id, body: record.body.to_vec() };
        self.steps.push(Step::new(record.id, StepData::Create { target, replaces: replaces.map(str::to_owned) }));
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
