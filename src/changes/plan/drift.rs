//! How a deploy's target differs from what earlier deploys left there.
//!
//! The *baseline* is the world as those deploys left it. *Drift* is what someone else has changed since, which the
//! next deploy would overwrite.

use std::collections::{BTreeMap, BTreeSet};

use super::{Plan, RefusalReason, Step};
use crate::changes::Refused;
use crate::changes::diff::{Aliases, Diff, Pair, adapter_doubt, diff_selected, pairs};
use crate::changes::nodes::NodeChanges;
use crate::model::filter::Filter;
use crate::model::packed::Pack;
use crate::model::{Header, RecordBuf, Records, Snapshot, id};

#[derive(Debug, Clone)]
pub(crate) struct Drift {
    /// From the baseline to the world.
    pub diff: Diff,
    /// A hash of this drift, which the admin quotes to say that it may be overwritten.
    pub token: String,
    /// The world's ids of the objects and resources that the deploy selects.
    selected: BTreeSet<String>,
}

impl Drift {
    pub fn measure(
        baseline: Option<&Snapshot>,
        target: &Snapshot,
        world: &Snapshot,
        plan: &Plan,
        filter: &Filter,
    ) -> Result<Self, Refused> {
        let mut baseline =
            baseline.cloned().unwrap_or(Snapshot { header: Header::new(""), records: Records::default() });
        // Give the baseline the world's adapters, so that an object that it lacks counts as added and not as unmatched.
        baseline.header = Header { resources: baseline.header.resources, ..world.header.clone() };
        let selected = selection(&baseline, target, world, &plan.aliases, filter);

        // An object that no deploy has seen is no drift if it already is as the Version has it.
        let mut unlike_version: BTreeSet<&str> = plan.steps.iter().map(Step::world_id).collect();
        let refused = plan.refused.iter().filter(|refusal| refusal.reason != RefusalReason::NotPresent);
        unlike_version.extend(refused.filter_map(|refusal| plan.aliases.present(&refusal.id)));
        let recorded: BTreeSet<&str> = target.records.ids().filter_map(|id| plan.aliases.present(id)).collect();
        let may_drift = selected.iter().filter(|&id| {
            let was_deployed = baseline.records.contains(id) || baseline.header.resources.contains_key(id);
            let is_recorded = recorded.contains(id.as_str()) || target.header.resources.contains_key(id);
            was_deployed || !is_recorded || unlike_version.contains(id.as_str())
        });
        let diff = diff_selected(&baseline, world, &Filter::default().among(may_drift), &Aliases::default())?;
        Ok(Self { token: token(&diff, &world.header), diff, selected })
    }

    /// Adds the nodes that have drifted.
    pub fn with_nodes(mut self, nodes: Option<NodeChanges>, world: &Header) -> Self {
        self.diff.nodes = nodes;
        Self { token: token(&self.diff, world), ..self }
    }

    pub fn selected(&self) -> &BTreeSet<String> {
        &self.selected
    }

    /// The error that stops a deploy until this drift is acknowledged.
    pub fn refusal(&self) -> Refused {
        let mut objects_by_path: BTreeMap<&str, usize> = BTreeMap::new();
        for field in self.diff.changed.iter().flat_map(|change| &change.fields) {
            *objects_by_path.entry(&field.path).or_default() += 1;
        }
        let commonest = objects_by_path.into_iter().max_by_key(|(_, objects)| *objects);
        let common_path = commonest.filter(|(_, objects)| *objects > 1 && objects * 2 > self.selected.len());
        Refused::Drift {
            objects: self.diff.len(),
            token: self.token.clone(),
            common_path: common_path.map(|(path, _)| path.to_owned()),
        }
    }
}

/// What the filter selects in the Version, the world or the baseline, wherever the Version looked.
fn selection(
    baseline: &Snapshot,
    target: &Snapshot,
    world: &Snapshot,
    aliases: &Aliases,
    filter: &Filter,
) -> BTreeSet<String> {
    let is_deployed = |id: &str| adapter_doubt(&target.header, &world.header, id::adapter(id)).is_none();
    let mut selected = BTreeSet::new();
    for record in target.records.packed().filter(|record| is_deployed(record.id) && filter.selects_record(*record)) {
        selected.extend(aliases.present(record.id).map(str::to_owned));
    }
    let recorded_as: BTreeMap<&str, &str> = aliases.iter().map(|(recorded, present)| (present, recorded)).collect();
    for pair in pairs(&baseline.records, &world.records, &Aliases::default()) {
        let (Pair::Before(object) | Pair::After(object) | Pair::Both(_, object)) = pair;
        let is_recorded = recorded_as.contains_key(object.id) || target.records.contains(object.id);
        if is_deployed(object.id) && (is_recorded || target.header.would_hold(object)) && filter.selects(pair.sides()) {
            selected.insert(object.id.to_owned());
        }
    }
    let mut resources: Vec<&String> = target.header.resources.keys().collect();
    // A filtered export says nothing about a resource that it lacks.
    if !target.header.partial {
        resources.extend(baseline.header.resources.keys());
        resources.extend(world.header.resources.keys());
    }
    selected.extend(resources.into_iter().filter(|id| is_deployed(id) && filter.selects_resource(id)).cloned());
    selected
}

/// Hashes the drift. Labels, bounds and `extra` are left out, since a change to them is no drift.
fn token(diff: &Diff, header: &Header) -> String {
    let mut bytes = Vec::new();
    bytes.string(header.place().to_string().as_bytes());
    for (records, sign) in [(&diff.added, b'+'), (&diff.removed, b'-')] {
        for record in records.packed() {
            let fields = record.fields();
            bytes.push(sign);
            bytes.string(record.id.as_bytes());
            for value in [fields.kind, fields.parent, fields.pos, fields.ang, fields.properties()] {
                bytes.extend_from_slice(value.0);
            }
        }
    }
    for change in &diff.changed {
        for field in &change.fields {
            bytes.string(change.id.as_bytes());
            bytes.string(field.path.as_bytes());
            bytes.value(field.after.as_ref());
        }
    }
    for change in &diff.resources {
        bytes.string(change.id.as_bytes());
        bytes.string(b"");
        bytes.value(change.after.as_ref());
    }
    if let Some(nodes) = diff.nodes.as_ref().filter(|nodes| nodes.changed > 0) {
        bytes.extend(nodes.digest.to_be_bytes());
    }
    // The letter keeps a shell or a script from taking it for a number.
    format!("d{:.11}", blake3::hash(&bytes).to_hex().as_str())
}

/// The baseline after a deploy: what is `renewed` as the world has it now, and the rest as before.
pub(crate) fn next_baseline(old: Option<&Snapshot>, renewed: &BTreeSet<String>, world: &Snapshot) -> Snapshot {
    let is_renewed = |id: &str| renewed.contains(id);
    let kept = old.into_iter().flat_map(|old| old.records.packed()).filter(|record| !is_renewed(record.id));
    let records = Records::of(kept.chain(world.records.packed().filter(|record| is_renewed(record.id))));
    let kept = old.into_iter().flat_map(|old| &old.header.resources).filter(|(id, _)| !is_renewed(id));
    let resources = kept.chain(world.header.resources.iter().filter(|(id, _)| is_renewed(id)));
    let resources = resources.map(|(id, value)| (id.clone(), value.clone())).collect();
    Snapshot { header: Header { resources, ..Header::new(&world.header.map) }, records }
}

/// The baseline with objects under the new ids that an operation gave them. A new id is no drift.
pub(crate) fn renamed_baseline(baseline: Snapshot, renames: &BTreeMap<String, String>) -> Snapshot {
    let new_id = |id: String| renames.get(&id).cloned().unwrap_or(id);
    // Those that were renamed come last, and so win over an older holder of their id.
    let (moved, unmoved): (Vec<_>, Vec<_>) =
        baseline.records.iter().partition(|record| renames.contains_key(&record.id));
    let mut records: BTreeMap<String, RecordBuf> = BTreeMap::new();
    for mut record in unmoved.into_iter().chain(moved) {
        record.id = new_id(record.id);
        record.parent = record.parent.map(new_id);
        records.insert(record.id.clone(), record.pack());
    }
    Snapshot { records: Records::of(records.values().map(RecordBuf::as_ref)), ..baseline }
}
