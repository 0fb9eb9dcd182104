//! What a node holds beside its name: fields and inventories.

use std::collections::BTreeMap;

use bstr::BString;

use crate::model::{Key, Table, Value};

/// It is all sorted, since the engine writes it in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Metadata {
    pub fields: BTreeMap<BString, Field>,
    pub lists: BTreeMap<BString, List>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub value: BString,
    /// Whether it is kept from clients.
    pub is_private: bool,
}

/// One list of an inventory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct List {
    pub size: u32,
    pub width: u32,
    /// The slots that hold something, counted from 0.
    pub slots: BTreeMap<u32, Item>,
}

/// A stack of items.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub name: BString,
    pub count: u16,
    pub wear: u16,
    pub fields: BTreeMap<BString, BString>,
}

impl Metadata {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.lists.is_empty()
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.lists.values().flat_map(|list| list.slots.values())
    }

    /// The fields and inventories, as the properties of a `luanti_nodes` object have them.
    pub(super) fn add_to(&self, properties: &mut Table) {
        let fields = self.fields.iter().map(|(key, field)| (key, Value::String(field.value.clone())));
        properties.insert("fields", by_name(fields));
        properties.insert("inventory", by_name(self.lists.iter().map(|(name, list)| (name, list.to_value()))));
        let private =
            by_name(self.fields.iter().filter(|(_, field)| field.is_private).map(|(key, _)| (key, true.into())));
        if !private.is_empty() {
            properties.insert("private", private);
        }
    }
}

fn by_name<'a>(entries: impl Iterator<Item = (&'a BString, Value)>) -> Table {
    entries.map(|(name, value)| (Key::String(name.clone()), value)).collect()
}

impl List {
    fn to_value(&self) -> Value {
        let mut slots = Table::new();
        for (&slot, item) in &self.slots {
            slots.insert(Key::Number(f64::from(slot) + 1.0), item.to_value());
        }
        let mut list = Table::new();
        list.insert("size", f64::from(self.size));
        if self.width > 0 {
            list.insert("width", f64::from(self.width));
        }
        list.insert("slots", slots);
        list.into()
    }
}

impl Item {
    pub fn new(name: impl Into<BString>, count: u16) -> Self {
        Self { name: name.into(), count, wear: 0, fields: BTreeMap::new() }
    }

    fn to_value(&self) -> Value {
        let Self { name, count, wear, fields } = self;
        if fields.is_empty() {
            return match (count, wear) {
                (1, 0) => name.to_string(),
                (_, 0) => format!("{name} {count}"),
                _ => format!("{name} {count} {wear}"),
            }
            .into();
        }
        let mut item = Table::new();
        item.insert("name", Value::String(name.clone()));
        item.insert("count", f64::from(*count));
        item.insert("wear", f64::from(*wear));
        item.insert("meta", by_name(fields.iter().map(|(key, value)| (key, Value::String(value.clone())))));
        item.into()
    }
}
