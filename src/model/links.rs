//! Properties that an adapter names by a dotted key, and among them *links*: those that hold another object's local id.
//!
//! A key passes through lists, so `ropes.target` names the `target` of every rope.

use std::collections::BTreeSet;

use super::packed::{Packed, View};
use super::{Key, RecordBuf, RecordRef, Table, Value, id};

/// Dotted keys within `properties`.
pub(crate) type Keys = BTreeSet<String>;

/// The values that a key names in a record. A list gives each of its members.
pub(crate) fn values<'a>(record: RecordRef<'a>, key: &str) -> Vec<Packed<'a>> {
    let mut found = vec![record.fields().properties()];
    for name in key.split('.') {
        found = found.into_iter().flat_map(|table| members(table.get(name))).collect();
    }
    found
}

fn members(value: Packed<'_>) -> Vec<Packed<'_>> {
    match value.view() {
        View::Nil => Vec::new(),
        View::Table(entries) if entries.into_iter().all(|(key, _)| key.number().is_some()) => {
            entries.flat_map(|(_, member)| members(member)).collect()
        }
        _ => vec![value],
    }
}

/// The full id that a link holds, as a string or as a number.
pub(crate) fn target(adapter: &str, link: Packed<'_>) -> Option<String> {
    match link.view() {
        View::Number(number) => Some(id::join(adapter, &number.to_string())),
        _ => Some(id::join(adapter, link.text()?)),
    }
}

/// The full ids that a record's links hold.
pub(crate) fn targets<'a>(record: RecordRef<'a>, links: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    links.into_iter().flat_map(|key| values(record, key)).filter_map(|link| target(record.adapter(), link)).collect()
}

/// The record with its own id, its parent and its links changed wherever `new_id` gives another.
pub(crate) fn with_new_ids<'a>(
    record: RecordRef<'_>,
    links: &Keys,
    new_id: impl Fn(&str) -> Option<&'a str>,
) -> RecordBuf {
    let id = new_id(record.id).unwrap_or(record.id).to_owned();
    let parent = record.parent().and_then(&new_id);
    if parent.is_none() && targets(record, links).iter().all(|target| new_id(target).is_none()) {
        return RecordBuf { id, body: record.body.to_vec() };
    }
    let mut changed = record.unpack();
    changed.id = id;
    changed.parent = parent.map(str::to_owned).or(changed.parent);
    let new_local = |local: &str| new_id(&id::join(record.adapter(), local)).map(id::local);
    changed.properties = relinked_table(&changed.properties, "", links, &new_local);
    changed.pack()
}

fn relinked_table<'a>(table: &Table, key: &str, links: &Keys, new_local: &dyn Fn(&str) -> Option<&'a str>) -> Table {
    let mut relinked = Table::new();
    for (name, value) in table.iter() {
        let key = match name {
            Key::Number(_) => key.to_owned(),
            Key::String(name) if key.is_empty() => name.to_string(),
            Key::String(name) => format!("{key}.{name}"),
        };
        let changed = match value {
            Value::Table(inner) => Some(relinked_table(inner, &key, links, new_local).into()),
            Value::Number(number) if links.contains(&key) => {
                new_local(&number.to_string()).map(|local| local.parse().map_or_else(|_| local.into(), Value::Number))
            }
            _ if links.contains(&key) => value.as_str().and_then(new_local).map(Value::from),
            _ => None,
        };
        relinked.insert(name.clone(), changed.unwrap_or_else(|| value.clone()));
    }
    relinked
}
