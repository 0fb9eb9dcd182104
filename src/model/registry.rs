//! What a world's adapters can do, and the validation of a snapshot against their schemas.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::model::packed::{Packed, pack};
use crate::model::path::is_within;
use crate::model::schema::{Rule, Types};
use crate::model::spelling::suggest;
use crate::model::{
    AdapterStamp, Issue, Key, KeyPath, RecordRef, Scope, Snapshot, SnapshotError, UNREADABLE, Value, id,
};

/// A world's adapters, by id.
pub type Registry = BTreeMap<String, Adapter>;

/// What an installed adapter declares.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Adapter {
    /// What each snapshot records of it.
    pub stamp: AdapterStamp,
    /// Whether it can create objects.
    pub can_create: bool,
    /// Whether it can update objects.
    pub can_update: bool,
    /// Whether it can remove objects.
    pub can_remove: bool,
    /// Its resources, by name.
    pub resources: BTreeMap<String, Resource>,
    /// Whether it can bring the records of its earlier versions up to date.
    pub can_upgrade: bool,
    /// Whether it adjusts the records that a migration has moved.
    pub can_place: bool,
    /// Whether it puts recorded objects in the terms of the world as it is now.
    pub can_adapt: bool,
    /// What it says that it captures.
    pub description: Option<String>,
    /// What no restore can write, each spelt as in a diff: `transform`, `properties.owner`.
    pub readonly: BTreeSet<String>,
    /// `None` if it declares none, and so takes any.
    pub(crate) options: Option<BTreeMap<String, AdapterOption>>,
    pub(crate) can_read: bool,
    pub(crate) can_finish: bool,
    pub(crate) can_rebuild: bool,
    pub(crate) can_list_maps: bool,
    /// Why no step of its can be run, in a running game.
    pub(crate) needs_stopped: Option<String>,
    /// Whether the world checks each object against the plan just before writing it, and fails that step if it differs.
    pub(crate) is_guarded: bool,
    pub(crate) live_only: bool,
    pub(crate) types: Option<Types>,
    pub(crate) file: String,
    /// Changes with its text and options, which makes a saved plan stale.
    pub(crate) fingerprint: String,
}

/// What an adapter declares of a resource.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Resource {
    /// Whether it is clock or random state.
    pub kernel: bool,
    /// Whether it cannot be set.
    pub read_only: bool,
    pub(crate) schema: Option<Rule>,
}

#[derive(Debug, Clone)]
pub(crate) struct AdapterOption {
    pub rule: Rule,
    pub default: Option<Value>,
}

impl Adapter {
    /// An adapter that can create, update and remove, with no schemas and no resources.
    pub fn new(scope: Scope) -> Self {
        Self {
            stamp: AdapterStamp::new(scope),
            can_create: true,
            can_update: true,
            can_remove: true,
            resources: BTreeMap::new(),
            can_upgrade: false,
            can_place: false,
            can_adapt: false,
            description: None,
            readonly: BTreeSet::new(),
            options: None,
            can_read: false,
            can_finish: false,
            can_rebuild: false,
            can_list_maps: false,
            needs_stopped: None,
            is_guarded: false,
            live_only: false,
            types: None,
            file: String::new(),
            fingerprint: String::new(),
        }
    }

    /// The names of the callbacks that it has.
    pub fn operations(&self) -> Vec<&'static str> {
        let callbacks = [
            ("capture", true),
            ("create", self.can_create),
            ("update", self.can_update),
            ("remove", self.can_remove),
            ("upgrade", self.can_upgrade),
            ("place", self.can_place),
            ("adapt", self.can_adapt),
        ];
        callbacks.into_iter().filter(|(_, has_it)| *has_it).map(|(name, _)| name).collect()
    }

    /// Whether the value at a diff's path is one that no restore can write, or a part of one.
    pub(crate) fn is_readonly(&self, path: &str) -> bool {
        self.readonly.iter().any(|declared| is_within(path, declared))
    }

    /// The rule for the property that `keys` lead to, in objects of one type.
    pub(crate) fn rule_for(&self, kind: &str, keys: &[Key]) -> Option<&Rule> {
        keys.iter().try_fold(self.types.as_ref()?.get(kind)?, |rule, key| rule.member(key))
    }

    pub(crate) fn record_issues(&self, record: RecordRef<'_>) -> Vec<Issue> {
        let mut issues = Vec::new();
        let Some(types) = &self.types else { return issues };
        let kind = record.kind();
        if kind == UNREADABLE {
            return issues;
        }
        match types.get(kind) {
            Some(rule) => {
                rule.check(&KeyPath::Root("properties"), record.fields().properties(), &mut |path, message| {
                    issues.push(self.broken_rule(record.id, path, message));
                })
            }
            None => {
                let hint = suggest(kind, types.keys().map(String::as_str));
                issues.push(Issue::new(record.id, "type", format!("`{kind}` is not in the adapter's types. {hint}")));
            }
        }
        issues
    }

    /// An absent resource breaks no rule.
    pub(crate) fn resource_issues(&self, id: &str, value: Option<&Value>) -> Vec<Issue> {
        let mut issues = Vec::new();
        if let Some(rule) = self.resources.get(id::local(id)).and_then(|resource| resource.schema.as_ref())
            && value.is_some()
        {
            rule.check(&KeyPath::Root(""), Packed(&pack(value)), &mut |path, message| {
                issues.push(self.broken_rule(id, path, message))
            });
        }
        issues
    }

    /// A rule's own message quotes the value that breaks it.
    fn broken_rule(&self, id: &str, path: &KeyPath<'_>, message: String) -> Issue {
        let path = path.to_string();
        if self.stamp.is_secret(id, &path) {
            return Issue::new(id, path, "is secret, and breaks its rule");
        }
        Issue::new(id, path, message)
    }
}

/// Checks the parents of a snapshot, and the schemas of those adapters that are installed.
pub(crate) fn validate(snapshot: &Snapshot, registry: &Registry) -> Result<(), SnapshotError> {
    let Snapshot { header, records } = snapshot;
    let mut issues = parent_issues(snapshot);
    if registry.values().any(|adapter| adapter.types.is_some()) {
        issues.par_extend((0..records.len()).into_par_iter().with_min_len(4096).flat_map_iter(|index| {
            let record = records.at(index);
            registry.get(record.adapter()).map(|adapter| adapter.record_issues(record)).unwrap_or_default()
        }));
    }
    for (id, value) in header.resources.iter().chain(&header.kernel) {
        if let Some(adapter) = registry.get(id::adapter(id)) {
            issues.extend(adapter.resource_issues(id, Some(value)));
        }
    }
    issues.sort_by(|a, b| a.id.cmp(&b.id));
    if issues.is_empty() { Ok(()) } else { Err(SnapshotError::Invalid(issues)) }
}

fn parent_issues(snapshot: &Snapshot) -> Vec<Issue> {
    let mut issues = Vec::new();
    for record in snapshot.records.unrooted() {
        let Some(parent) = record.parent() else { continue };
        if snapshot.records.contains(parent) {
            issues.push(Issue::new(record.id, "parent", format!("{parent} leads back to this object: a cycle")));
        } else if !snapshot.header.partial {
            // In a partial snapshot a filter may have left the parent out; the planner then looks for it in the world.
            issues.push(Issue::new(record.id, "parent", format!("{parent} does not exist")));
        }
    }
    issues
}
