//! Makes up states of the world that put each of an adapter's write callbacks to use.
//!
//! Nothing is known of what values the adapter accepts, so every value is one that it has itself captured.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::registry::Adapter;
use crate::model::{Key, Record, RecordBuf, Records, Snapshot, UNREADABLE, Value, id};

#[derive(Default)]
pub(super) struct Trials {
    /// Each is the states to bring the world to in turn, starting from the original.
    pub runs: Vec<Vec<Snapshot>>,
    /// What cannot be tried, and why.
    pub untried: Vec<&'static str>,
}

impl Trials {
    pub fn of(original: &Snapshot, adapter: &Adapter) -> Self {
        let mut trials = Self::default();
        if !adapter.resources.is_empty() {
            trials.untried.push("the round trip does not try a resource's `set`");
        }
        if original.records.is_empty() {
            trials.untried.push("there is no object to try the round trip on");
            return trials;
        }
        if adapter.can_remove {
            trials.add_removals(original, adapter.can_create);
        } else if adapter.can_create {
            trials.untried.push("with no `remove`, `create` cannot be tried");
        }
        if adapter.can_update {
            trials.add_updates(original);
        }
        trials
    }

    /// Removing one object shows harm to the others, and removing all tries every type of object.
    fn add_removals(&mut self, original: &Snapshot, then_create: bool) {
        let parents: BTreeSet<&str> = original.records.packed().filter_map(|record| record.parent()).collect();
        let childless = original.records.ids().find(|id| !parents.contains(id));
        let without_one = original.keeping(|record| Some(record.id) != childless);
        for removed in [without_one, with_records(original, &[])] {
            let mut states = vec![removed];
            if then_create {
                states.push(original.clone());
            }
            self.runs.push(states);
        }
    }

    fn add_updates(&mut self, original: &Snapshot) {
        let records: Vec<Record> = original.records.iter().collect();
        let rotated = with_records(original, &rotate_values(&records));
        if rotated == *original {
            self.untried.push("`update` needs two different objects of one type to be tried");
        }
        self.runs.push(vec![rotated]);
        if let Some(reparented) = reparent_one(records) {
            self.runs.push(vec![with_records(original, &reparented)]);
        }
    }
}

fn with_records(original: &Snapshot, records: &[Record]) -> Snapshot {
    let packed: Vec<RecordBuf> = records.iter().map(Record::pack).collect();
    Snapshot { header: original.header.clone(), records: Records::of(packed.iter().map(RecordBuf::as_ref)) }
}

/// Gives each object the values of the next of its type.
///
/// It keeps those that its id is made of, since with other ones it would read back as another object.
fn rotate_values(records: &[Record]) -> Vec<Record> {
    let mut by_type: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    for record in records {
        by_type.entry(&record.kind).or_default().push(record);
    }
    let mut rotated = Vec::new();
    for (kind, group) in by_type {
        let is_keyed_by_position = group.iter().all(|record| id_spells_position(record));
        let id_keys = keys_that_repeat_the_id(&group);
        // Records that the adapter could not read are no values to write, so each stays as it is.
        let shift = if kind == UNREADABLE { 0 } else { 1 };
        for (index, own) in group.iter().enumerate() {
            let donor = group[(index + shift) % group.len()];
            let mut record = Record { id: own.id.clone(), parent: own.parent.clone(), ..donor.clone() };
            if is_keyed_by_position {
                record.pos = own.pos;
                record.bounds = own.bounds;
            }
            for key in &id_keys {
                if let Some(value) = own.properties.get(key.clone()) {
                    record.properties.insert(key.clone(), value.clone());
                }
            }
            rotated.push(record);
        }
    }
    rotated
}

/// The properties in which every one of these records has its own id.
fn keys_that_repeat_the_id(records: &[&Record]) -> Vec<Key> {
    let mut keys: Vec<Key> = records[0].properties.iter().map(|(key, _)| key.clone()).collect();
    for record in records {
        keys.retain(|key| record.properties.get(key.clone()).is_some_and(|value| repeats_id(value, record)));
    }
    keys
}

fn repeats_id(value: &Value, record: &Record) -> bool {
    let local_id = id::local(&record.id);
    value.as_str().is_some_and(|text| text.contains(local_id))
        || value.as_number().is_some_and(|number| local_id.parse() == Ok(number))
}

/// Whether the id has at least two of the object's coordinates in it, as `chest@10,4,-3` does.
fn id_spells_position(record: &Record) -> bool {
    let Some(pos) = record.pos else { return false };
    let parts = id::local(&record.id).split(|letter: char| !letter.is_ascii_digit() && !"-.".contains(letter));
    let numbers = parts.filter_map(|part| part.parse::<f64>().ok());
    numbers.filter(|number| pos.iter().any(|axis| (axis - number).abs() < 1.0)).count() >= 2
}

/// Gives one object the parent of another of its type. `None` if no two have different ones.
fn reparent_one(mut records: Vec<Record>) -> Option<Vec<Record>> {
    let index = records.iter().position(|record| record.parent.is_some())?;
    let child = &records[index];
    let donor = records.iter().find(|other| {
        other.kind == child.kind && other.parent != child.parent && other.parent.as_ref() != Some(&child.id)
    })?;
    records[index].parent = donor.parent.clone();
    Some(records)
}
