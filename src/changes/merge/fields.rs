//! Merges the three states of one object or resource, field by field and down through tables.

use std::collections::BTreeSet;

use super::{Conflict, Side};
use crate::changes::diff::{Comparer, same_value};
use crate::model::{Key, KeyPath, Record, RecordBuf, RecordRef, Table, Value};

/// A value in the base, in the Version and in the world.
type Values<'a> = [Option<&'a Value>; 3];

pub(super) struct FieldMerger<'a> {
    pub id: &'a str,
    pub winner: Side,
    pub conflicts: &'a mut Vec<Conflict>,
}

impl FieldMerger<'_> {
    pub fn note(&mut self, path: &str, values: Values<'_>) {
        let [base, version, world] = values.map(Option::<&Value>::cloned);
        self.conflicts.push(Conflict { id: self.id.to_owned(), path: path.to_owned(), base, version, world });
    }

    pub fn pick<T>(&self, version: T, world: T) -> T {
        if self.winner == Side::Version { version } else { world }
    }

    /// What is no field, such as the label and `extra`, stays as the world has it.
    pub fn merge_record(
        &mut self,
        base: Option<RecordRef<'_>>,
        version: RecordRef<'_>,
        world: RecordRef<'_>,
        comparer: Comparer<'_>,
    ) -> RecordBuf {
        let blank = Record::new(version.id, version.kind()).pack();
        let sides = [base.unwrap_or(blank.as_ref()), version, world];
        let [base, wanted, mut merged] = sides.map(RecordRef::unpack);
        let mut takes = |path: &str, value: fn(&Record) -> Option<Value>| {
            let values = [&base, &wanted, &merged].map(value);
            let differ =
                |a: usize, b: usize| comparer.fields(sides[a], sides[b]).iter().any(|field| field.path == path);
            self.takes_version(path, values.each_ref().map(Option::as_ref), differ)
        };
        let takes_parent = takes("parent", |record| record.parent.clone().map(Value::from));
        let takes_pos = takes("transform.pos", |record| record.pos.map(Value::Vector));
        let takes_ang = takes("transform.ang", |record| record.ang.map(Value::Angle));

        let properties = [&base, &wanted, &merged].map(|record| Some(&record.properties));
        merged.properties = self.merge_tables(&KeyPath::Root("properties"), properties);
        if takes_parent {
            merged.parent = wanted.parent;
        }
        if takes_pos {
            merged.pos = wanted.pos;
            merged.bounds = wanted.bounds;
        }
        if takes_ang {
            merged.ang = wanted.ang;
        }
        merged.pack()
    }

    pub fn merge_resource(&mut self, values: Values<'_>) -> Option<Value> {
        self.merge_value(&KeyPath::Root("value"), values)
    }

    /// Decides a field as a whole. `differ` compares two of the values, by their indexes.
    fn takes_version(&mut self, path: &str, values: Values<'_>, differ: impl Fn(usize, usize) -> bool) -> bool {
        const BASE: usize = 0;
        const VERSION: usize = 1;
        const WORLD: usize = 2;
        if !differ(BASE, VERSION) || !differ(VERSION, WORLD) {
            return false;
        }
        if !differ(BASE, WORLD) {
            return true;
        }
        self.note(path, values);
        self.winner == Side::Version
    }

    fn merge_value(&mut self, path: &KeyPath<'_>, values: Values<'_>) -> Option<Value> {
        let [base, version, world] = values;
        let differ = |a: usize, b: usize| !same_value(values[a], values[b]);
        let have_both_changed = !same_value(base, version) && !same_value(base, world);
        if have_both_changed && merges_by_key(path, values) {
            let tables = values.map(|value| value?.as_table());
            let mut merged = self.merge_tables(path, tables);
            // A member that one side took out must not leave a hole before those that the other added.
            if tables.into_iter().flatten().all(is_sequence) {
                merged = Table::list(merged.iter().map(|(_, member)| member.clone()));
            }
            let is_left_out = merged.is_empty() && (version.is_none() || world.is_none());
            return if is_left_out { None } else { Some(merged.into()) };
        }
        if self.takes_version(&path.to_string(), values, differ) { version.cloned() } else { world.cloned() }
    }

    fn merge_tables(&mut self, path: &KeyPath<'_>, tables: [Option<&Table>; 3]) -> Table {
        let keys: BTreeSet<&Key> = tables.into_iter().flatten().flat_map(Table::iter).map(|(key, _)| key).collect();
        let mut merged = Table::new();
        for key in keys {
            let path = match key {
                Key::Number(index) => KeyPath::Index(path, *index),
                Key::String(name) => KeyPath::Name(path, name),
            };
            if let Some(value) = self.merge_value(&path, tables.map(|table| table?.get(key.clone()))) {
                merged.insert(key.clone(), value);
            }
        }
        merged
    }
}

/// Whether its keys are 1, 2, 3 and so on.
fn is_sequence(table: &Table) -> bool {
    table.iter().zip(1..).all(|((key, _), index)| *key == Key::Number(f64::from(index)))
}

/// Whether the values are tables whose members stand for themselves.
///
/// A list's member is one thing, so the count of one stack never joins the name of another. An absent list is an
/// empty one, while any other table that a side has added or dropped is that side's as a whole.
fn merges_by_key(path: &KeyPath<'_>, values: Values<'_>) -> bool {
    let is_list = |value: &Value| {
        value.as_table().is_some_and(|table| table.iter().all(|(key, _)| matches!(key, Key::Number(_))))
    };
    let are_all_tables = values.iter().all(|value| value.is_some_and(|value| value.as_table().is_some()));
    !matches!(path, KeyPath::Index(..)) && (are_all_tables || values.into_iter().flatten().all(is_list))
}
