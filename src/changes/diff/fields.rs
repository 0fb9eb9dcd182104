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
    fn new(path: String, before: Packed<'_>, after: Packed<'_>) -> Self {
        Self { path, before: before.unpack(), after: after.unpack() }
    }

    pub(crate) fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }
}

/// The rules that hold between two snapshots.
#[derive(Clone, Copy)]
pub(crate) struct Comparer<'a> {
    headers: [&'a Header; 2],
    aliases: &'a Aliases,
}

impl<'a> Comparer<'a> {
    pub fn new(before: &'a Header, after: &'a Header, aliases: &'a Aliases) -> Self {
        Self { headers: [before, after], aliases }
    }

    /// The quick test that settles most objects: equal bytes.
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
        (!fields.is_empty()).then(|| Change {
            id: old.id.to_owned(),
            present: (old.id != new.id).then(|| new.id.to_owned()),
            label: new.label(),
            replacement: is_replacement(old, new),
            fields,
        })
    }

    pub fn fields(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> Vec<FieldChange> {
        let (before, after) = (old.fields(), new.fields());
        let one_orientation = || {
            let opted_in = |header: &&Header| header.adapters.get(old.adapter()).is_some_and(|stamp| stamp.orientation);
            let angles = before.ang.triple().zip(after.ang.triple());
            self.headers.iter().any(opted_in) && angles.is_some_and(|(a, b)| same_orientation(a, b))
        };
        let mut changes = Vec::with_capacity(2);
        for (path, same, before, after) in [
            ("type", before.kind == after.kind, before.kind, after.kind),
            ("parent", self.same_parent(old, new), before.parent, after.parent),
            ("transform.pos", same_leaf(before.pos, after.pos), before.pos, after.pos),
            ("transform.ang", same_leaf(before.ang, after.ang) || one_orientation(), before.ang, after.ang),
        ] {
            if !same {
                changes.push(FieldChange::new(path.to_owned(), before, after));
            }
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

    /// Whether a property is a recorded id on one side and what `ctx.resolve` made of it on the other.
    fn is_resolved_id(&self, referrer: &str, before: Packed<'_>, after: Packed<'_>) -> bool {
        let names = |value: Packed<'_>, id: &str| {
            value.text() == Some(id::local(id))
                || value.number().is_some_and(|number| id::local(id).parse() == Ok(number))
        };
        self.aliases.references_of(referrer).any(|(recorded, present)| names(before, recorded) && names(after, present))
    }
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
