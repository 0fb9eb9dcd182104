//! What a write has done to the files and tables themselves, whatever an adapter makes of them.
//!
//! Both sides are parsed, so spelling and the order of keys mean nothing. Rows and the members of a list have no ids
//! to go by, so `pairing` goes by likeness. That only explains a difference to a person, and no restore depends on it.

mod pairing;

pub(crate) use pairing::numbers_in;
use pairing::{Pairs, fingerprint, pair_members, same_leaf};

use crate::changes::diff::FieldChange;
use crate::model::{Key, Table, Value};

/// Where an addon keeps things.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SourceKind {
    /// A file in the world's folder.
    File,
    /// A table of its database.
    Table,
}

/// A file or a table that was written to. A side on which it does not exist is `None`.
#[derive(Debug, Clone)]
pub(crate) struct WrittenSource {
    pub kind: SourceKind,
    pub name: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// What writing has done to one file or table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SourceChange {
    /// Which of the two it is.
    pub kind: SourceKind,
    /// The file's path in the world's folder, or the table's name.
    pub name: String,
    /// Whether it was there before.
    pub existed: bool,
    /// Whether it is there afterwards.
    pub exists: bool,
    /// The keys, members and rows that differ. Paths are as the source was before, and empty for all of it.
    pub fields: Vec<FieldChange>,
}

impl WrittenSource {
    pub fn change(&self) -> SourceChange {
        let nothing = Value::from(Table::new());
        let mut fields = Vec::new();
        match (&self.before, &self.after) {
            // A source that comes or goes is listed by its members too.
            (Some(before @ Value::Table(_)), None) => compare("", Some(before), Some(&nothing), &mut fields),
            (None, Some(after @ Value::Table(_))) => compare("", Some(&nothing), Some(after), &mut fields),
            (before, after) => compare("", before.as_ref(), after.as_ref(), &mut fields),
        }
        let (existed, exists) = (self.before.is_some(), self.after.is_some());
        SourceChange { kind: self.kind, name: self.name.clone(), existed, exists, fields }
    }
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<FieldChange>) {
    match (before, after) {
        (Some(Value::Table(before)), Some(Value::Table(after))) => {
            let Pairs { both, only_before, only_after } = pair_members(before, after);
            for (key, before, after) in both {
                if fingerprint(before) != fingerprint(after) {
                    compare(&member_path(path, key, before), Some(before), Some(after), changes);
                }
            }
            for (key, gone) in only_before {
                compare(&member_path(path, key, gone), Some(gone), None, changes);
            }
            for (key, new) in only_after {
                compare(&member_path(path, key, new), None, Some(new), changes);
            }
        }
        (Some(before), Some(after)) if same_leaf(before, after) => {}
        (None, None) => {}
        _ => changes.push(FieldChange { path: path.to_owned(), before: before.cloned(), after: after.cloned() }),
    }
}

/// A row or a member of a list is named by its id if it has one, since its position says little.
fn member_path(path: &str, key: &Key, member: &Value) -> String {
    match key {
        Key::String(name) if path.is_empty() => name.to_string(),
        Key::String(name) => format!("{path}.{name}"),
        Key::Number(index) => match member.get("id").filter(|id| id.as_table().is_none()) {
            Some(id) => format!("{path}[{index}, id {id}]"),
            None => format!("{path}[{index}]"),
        },
    }
}

/// Calls `visit` with each value that is no table, and the last name on the way to it.
pub(crate) fn for_each_leaf<'a>(value: &'a Value, name: &'a str, visit: &mut dyn FnMut(&'a str, &'a Value)) {
    let Value::Table(table) = value else { return visit(name, value) };
    for (key, member) in table.iter() {
        for_each_leaf(member, key.as_str().unwrap_or(name), visit);
    }
}
