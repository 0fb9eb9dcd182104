//! Compares two states of one object, field by field and down through tables.

use super::Change;
use super::aliases::Aliases;
use super::pairs::Pair;
use crate::model::packed::{Packed, View, pack};
use crate::model::tolerance::{same_angle, same_number, same_orientation, same_position};
use crate::model::{Header, KeyPath, RecordRef, UNREADABLE, Value, id};

/// One field that differs. `None` is absent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FieldChange {
    /// `type`, `parent`, `transform.pos`, `transform.ang`, or a key such as `properties.slots[1].name`.
    pub path: String,
    /// Its earlier value.
    pub before: Option<Value>,
    /// Its later value.
    pub after: Option<Value>,
}

impl FieldChange {
    fn new(path: impl Into<String>, before: Packed<'_>, after: Packed<'_>) -> Self {
        Self { path: path.into(), before: before.unpack(), after: after.unpack() }
    }

    pub(crate) fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }
}

/// Compares the objects of two snapshots, under their adapters' rules and the aliases between them.
#[derive(Clone, Copy)]
pub(crate) struct Comparer<'a> {
    before: &'a Header,
    after: &'a Header,
    aliases: &'a Aliases,
}

impl<'a> Comparer<'a> {
    pub fn new(before: &'a Header, after: &'a Header, aliases: &'a Aliases) -> Self {
        Self { before, after, aliases }
    }

    /// The quick test that decides most objects: equal bytes.
    #[inline]
    pub fn is_identical(&self, pair: Pair<'_>) -> bool {
        matches!(pair, Pair::Both(old, new) if old.body == new.body && self.same_parent(old, new))
    }

    #[inline]
    fn same_parent(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> bool {
        old.parent().map(|parent| self.aliases.present(parent)) == new.parent().map(Some)
    }

    pub fn differs(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> bool {
        !self.is_identical(Pair::Both(old, new)) && !self.fields(old, new).is_empty()
    }

    pub fn change(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> Option<Change> {
        let fields = self.fields(old, new);
        if fields.is_empty() {
            return None;
        }
        Some(Change {
            id: old.id.to_owned(),
            present: if old.id == new.id { None } else { Some(new.id.to_owned()) },
            label: new.label(),
            replacement: is_replacement(old, new),
            fields,
        })
    }

    pub fn fields(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> Vec<FieldChange> {
        let before = old.fields();
        let after = new.fields();
        let mut changes = Vec::with_capacity(2);
        if before.kind != after.kind {
            changes.push(FieldChange::new("type", before.kind, after.kind));
        }
        if !self.same_parent(old, new) {
            changes.push(FieldChange::new("parent", before.parent, after.parent));
        }
        if !same_leaf(before.pos, after.pos) {
            changes.push(FieldChange::new("transform.pos", before.pos, after.pos));
        }
        if !same_leaf(before.ang, after.ang) && !self.is_one_orientation(old.adapter(), before.ang, after.ang) {
            changes.push(FieldChange::new("transform.ang", before.ang, after.ang));
        }
        if before.tables != after.tables {
            walk(&KeyPath::Root("properties"), before.properties(), after.properties(), &mut |path, before, after| {
                if !self.is_resolved_id(old.id, before, after) {
                    changes.push(FieldChange::new(path.to_string(), before, after));
                }
            });
        }
        changes
    }

    /// Whether two angles turn an object the same way, and its adapter has said that this makes them equal.
    fn is_one_orientation(&self, adapter: &str, before: Packed<'_>, after: Packed<'_>) -> bool {
        let opted_in = |header: &Header| header.adapters.get(adapter).is_some_and(|stamp| stamp.orientation);
        (opted_in(self.before) || opted_in(self.after))
            && before.triple().zip(after.triple()).is_some_and(|(a, b)| same_orientation(a, b))
    }

    /// Whether a property is a recorded id on one side and what `ctx.resolve` made of it on the other.
    fn is_resolved_id(&self, referrer: &str, before: Packed<'_>, after: Packed<'_>) -> bool {
        self.aliases
            .references_of(referrer)
            .any(|(recorded, present)| holds_id(before, recorded) && holds_id(after, present))
    }
}

/// Whether the value is the local part of `id`, as a string or as a number.
fn holds_id(value: Packed<'_>, id: &str) -> bool {
    let local = id::local(id);
    value.text() == Some(local) || value.number().is_some_and(|number| local.parse() == Ok(number))
}

/// A change of type means another object, except from or to a damaged one.
pub(crate) fn is_replacement(old: RecordRef<'_>, new: RecordRef<'_>) -> bool {
    old.kind() != new.kind() && old.kind() != UNREADABLE && new.kind() != UNREADABLE
}

pub(crate) fn same_value(before: Option<&Value>, after: Option<&Value>) -> bool {
    value_changes("", before, after).is_empty()
}

/// The leaves that differ between two values, with paths that start at `root`.
pub(crate) fn value_changes(root: &str, before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk(&KeyPath::Root(root), Packed(&pack(before)), Packed(&pack(after)), &mut |path, before, after| {
        changes.push(FieldChange::new(path.to_string(), before, after));
    });
    changes
}

fn same_leaf(before: Packed<'_>, after: Packed<'_>) -> bool {
    match (before.view(), after.view()) {
        (View::Number(a), View::Number(b)) => same_number(a, b),
        (View::Vector(a), View::Vector(b)) => same_position(a, b),
        (View::Angle(a), View::Angle(b)) => same_angle(a, b),
        _ => before == after,
    }
}

/// Goes down through two values, and calls `found` for each leaf that differs by more than the tolerance.
fn walk(
    path: &KeyPath<'_>,
    before: Packed<'_>,
    after: Packed<'_>,
    found: &mut dyn FnMut(&KeyPath<'_>, Packed<'_>, Packed<'_>),
) {
    if let (View::Table(old), View::Table(new)) = (before.view(), after.view()) {
        for (key, before, after) in old.join(new).filter(|(_, before, after)| before != after) {
            walk(&path.child(key), before, after, found);
        }
    } else if !same_leaf(before, after) {
        found(path, before, after);
    }
}
