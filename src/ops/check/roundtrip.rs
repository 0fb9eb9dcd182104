//! Tries an adapter's write side on a scratch copy, through the same planning and verifying as a restore.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{Explanation, Findings, Kind};
use crate::changes::diff::{Aliases, diff};
use crate::changes::plan::{Op, Outcome, Reading, RestoreOptions, Source, plan_restore, verify};
use crate::error::{Error, Result};
use crate::model::registry::Adapter;
use crate::model::{Record, RecordBuf, Records, Snapshot, UNREADABLE, Value, id};
use crate::worlds::saved::SavedWorld;
use crate::worlds::{Batch, World, Written};

/// Each trial is the states to bring the world to, in turn.
pub(super) fn trials(original: &Snapshot, adapter: &Adapter, findings: &mut Findings) -> Vec<Vec<Snapshot>> {
    let name = original.header.adapters.keys().next().map_or("", String::as_str);
    let records: Vec<Record> = original.records.iter().collect();
    let with = |records: Vec<Record>| {
        let packed: Vec<RecordBuf> = records.iter().map(Record::pack).collect();
        Snapshot { header: original.header.clone(), records: Records::of(packed.iter().map(RecordBuf::as_ref)) }
    };
    let mut trials = Vec::new();
    let mut untried = |what: &str| findings.notes.push(format!("{name}: {what}"));
    if !adapter.resources.is_empty() {
        untried("the round trip does not try a resource's `set`");
    }
    if records.is_empty() {
        untried("there is no object to try the round trip on");
        return trials;
    }
    if adapter.can_remove {
        let parents: BTreeSet<&str> = original.records.packed().filter_map(|record| record.parent()).collect();
        let leaf = original.records.ids().find(|id| !parents.contains(id));
        // Removing one shows harm to the others, and removing all tries every kind of object.
        for emptied in [original.keeping(|record| Some(record.id) != leaf), with(Vec::new())] {
            trials.push(std::iter::once(emptied).chain(adapter.can_create.then(|| original.clone())).collect());
        }
    } else if adapter.can_create {
        untried("with no `remove`, `create` cannot be tried");
    }
    if adapter.can_update {
        let rotated = with(rotate(&records));
        if rotated == *original {
            untried("`update` needs two different objects of one type to be tried");
        }
        trials.push(vec![rotated]);
        trials.extend(reparent(records).map(|records| vec![with(records)]));
    }
    trials
}

/// Gives each object the values of the next of its type, except those that its id is made of.
fn rotate(records: &[Record]) -> Vec<Record> {
    let mut by_kind: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    records.iter().for_each(|record| by_kind.entry(&record.kind).or_default().push(record));
    let mut rotated = Vec::new();
    for (kind, group) in by_kind {
        let is_keyed_by_position = group.iter().all(|record| spells_position(record));
        let keys = group[0].properties.iter().map(|(key, _)| key.clone());
        let mirrors: Vec<_> = keys
            .filter(|key| {
                group.iter().all(|record| record.properties.get(key.clone()).is_some_and(|value| spells(record, value)))
            })
            .collect();
        for (own, &next) in group.iter().zip(group.iter().cycle().skip(usize::from(kind != UNREADABLE))) {
            let mut record = Record { id: own.id.clone(), parent: own.parent.clone(), ..next.clone() };
            if is_keyed_by_position {
                (record.pos, record.bounds) = (own.pos, own.bounds);
            }
            for (key, value) in mirrors.iter().filter_map(|key| Some((key, own.properties.get(key.clone())?))) {
                record.properties.insert(key.clone(), value.clone());
            }
            rotated.push(record);
        }
    }
    rotated
}

fn spells(record: &Record, value: &Value) -> bool {
    let local = id::local(&record.id);
    value.as_str().is_some_and(|text| text.contains(local))
        || value.as_number().is_some_and(|number| local.parse() == Ok(number))
}

fn spells_position(record: &Record) -> bool {
    let parts = id::local(&record.id).split(|letter: char| !letter.is_ascii_digit() && !"-.".contains(letter));
    let in_position = |number: &f64| record.pos.is_some_and(|pos| pos.iter().any(|axis| (axis - number).abs() < 1.0));
    parts.filter_map(|part| part.parse().ok()).filter(in_position).count() >= 2
}

/// Gives one object the parent of another of its type, where two have different ones.
fn reparent(mut records: Vec<Record>) -> Option<Vec<Record>> {
    let child = records.iter().position(|record| record.parent.is_some())?;
    let own = &records[child];
    let other = records
        .iter()
        .find(|other| other.kind == own.kind && other.parent != own.parent && other.parent.as_ref() != Some(&own.id))?;
    records[child].parent = other.parent.clone();
    Some(records)
}

pub(super) fn run(
    world: &mut SavedWorld,
    adapter: &str,
    start: Snapshot,
    states: &[Snapshot],
    findings: &mut Findings,
) -> Result<()> {
    let mut now = Reading { snapshot: start, registry: world.adapters()? };
    for state in states {
        let source = Source { place: state.header.place(), version: None, placement: None };
        let plan = plan_restore(state, source, &now, Aliases::default(), &RestoreOptions::default())?;
        let callback = plan.steps.first().map_or(Op::Update, |step| step.op).name();
        let mut failed = |id: Option<&str>, path: Option<&str>, message: String| {
            let hint =
                format!("Make `{callback}`, or `finish` after it, write all that `capture` reads, and nothing else.");
            findings.note(adapter, Kind::RoundtripFailed, id, path, || Explanation::new(message, hint));
        };

        let Written { mut results, error } = world.write(&Batch { steps: &plan.steps, aliases: &plan.aliases });
        let after = match error.map_or_else(|| world.read(&[adapter.to_owned()]), Err) {
            Ok(snapshot) => Reading { snapshot, registry: now.registry.clone() },
            Err(Error::Adapter(_)) if callback == "update" && world.database_refused_duplicate() => {
                findings
                    .notes
                    .push(format!("{adapter}: `update` was not tried, since no two objects may share their values"));
                break;
            }
            Err(Error::Adapter(error)) => {
                failed(error.id.as_deref(), error.path.as_deref(), format!("after {callback}: {error}"));
                break;
            }
            Err(other) => return Err(other),
        };
        for issue in verify(&plan, &mut results, &now.snapshot, &after) {
            let message = if issue.path.is_empty() {
                format!("it {}", issue.message)
            } else {
                format!("after {callback}, it {}", issue.message)
            };
            failed(Some(&issue.id), Some(issue.path.as_str()).filter(|path| !path.is_empty()), message);
        }
        let mut named: BTreeSet<&str> = plan.steps.iter().map(|step| step.world_id()).collect();
        named.extend(results.iter().filter_map(|result| result.present.as_deref()));
        let effects = diff(&now.snapshot, &after.snapshot)?;
        // A resource may well count the objects.
        for id in effects
            .ids()
            .filter(|id| !named.contains(id) && effects.resources.iter().all(|resource| resource.id != *id))
        {
            failed(Some(id), None, format!("{callback} of another object changed this one"));
        }
        if results.iter().any(|result| result.outcome != Outcome::Applied) {
            break;
        }
        now = after;
    }
    Ok(())
}
