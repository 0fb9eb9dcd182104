//! Deals the objects' values out among them anew, which gives `update` work with no value that it could refuse.

use std::collections::BTreeMap;

use super::field::Field;
use crate::model::path::is_within;
use crate::model::registry::Adapter;
use crate::model::{Record, UNREADABLE, Value, id, whole_of};

/// One that could not be read has no values to write, and a part of a thing cannot change without the others.
fn takes_other_values(record: &Record) -> bool {
    record.kind != UNREADABLE && whole_of(record.pack().as_ref()).is_none()
}

/// The records of each type that can be given other values.
pub(super) fn by_type(records: &[Record]) -> BTreeMap<&str, Vec<&Record>> {
    let mut groups: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    for record in records.iter().filter(|record| takes_other_values(record)) {
        groups.entry(&record.kind).or_default().push(record);
    }
    groups
}

/// Gives each object the values of the next of its type. It keeps its links, and what cannot change.
pub(super) fn rotate_values(records: &[Record], adapter: &Adapter) -> Vec<Record> {
    let mut rotated: Vec<Record> = records.iter().filter(|record| !takes_other_values(record)).cloned().collect();
    for group in by_type(records).values() {
        let fixed = Fixed::of(group, adapter);
        for (index, own) in group.iter().enumerate() {
            let donor = group[(index + 1) % group.len()];
            let mut record = Record { id: own.id.clone(), parent: own.parent.clone(), ..donor.clone() };
            let is_kept = |path: &str| fixed.has(path) || is_link(adapter, path);
            for field in [Field::outermost(own, &is_kept), Field::outermost(donor, &is_kept)].concat() {
                field.set(&mut record, field.get(own));
            }
            if fixed.has("transform.pos") {
                record.bounds = own.bounds;
            }
            rotated.push(record);
        }
    }
    rotated.sort_by(|a, b| a.id.cmp(&b.id));
    rotated
}

pub(super) fn is_link(adapter: &Adapter, path: &str) -> bool {
    let key = path.strip_prefix("properties.");
    key.is_some_and(|key| adapter.stamp.links.iter().any(|link| is_within(key, link)))
}

/// The paths that no update can change in objects of one type. With other values there, each would be another object.
pub(super) struct Fixed(Vec<String>);

impl Fixed {
    pub fn of(group: &[&Record], adapter: &Adapter) -> Self {
        let mut paths: Vec<String> = adapter.readonly.iter().cloned().collect();
        paths.extend(adapter.stamp.identity.iter().map(|key| format!("properties.{key}")));
        if group.iter().all(|record| id_spells_position(record)) {
            paths.push("transform.pos".to_owned());
        }
        for key in group[0].properties.iter().filter_map(|(key, _)| key.as_str()) {
            if group.iter().all(|record| record.properties.get(key).is_some_and(|value| repeats_id(value, record))) {
                paths.push(format!("properties.{key}"));
            }
        }
        Self(paths)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.iter().any(|fixed| is_within(path, fixed))
    }
}

fn repeats_id(value: &Value, record: &Record) -> bool {
    let local_id = id::local(&record.id);
    // Any text may happen to have a short id in it.
    let is_in = |text: &str| text == local_id || local_id.len() > 2 && text.contains(local_id);
    let is_word_of = |text: &str| text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == local_id);
    value.as_str().is_some_and(|text| is_in(text) || is_word_of(text))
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
pub(super) fn reparent_one(records: &[Record]) -> Option<Vec<Record>> {
    let index = records.iter().position(|record| record.parent.is_some())?;
    let child = &records[index];
    let donor = records.iter().find(|other| {
        other.kind == child.kind && other.parent != child.parent && other.parent.as_ref() != Some(&child.id)
    })?;
    let mut reparented = records.to_vec();
    reparented[index].parent.clone_from(&donor.parent);
    Some(reparented)
}
