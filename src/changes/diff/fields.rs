//! Compares two states of one object, field by field and down through tables.

use super::Change;
use super::aliases::Aliases;
use super::pairs::Pair;
use super::rules::IdRules;
use crate::model::packed::{Packed, View, pack};
use crate::model::tolerance::{same_angle, same_number, same_orientation, same_position};
use crate::model::{Header, KeyPath, RecordRef, UNREADABLE, Value, links};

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

impl Change {
    fn new(old: RecordRef<'_>, new: RecordRef<'_>, fields: Vec<FieldChange>) -> Self {
        Self {
            id: old.id.to_owned(),
            present: if old.id == new.id { None } else { Some(new.id.to_owned()) },
            label: new.label(),
            replacement: is_replacement(old, new),
            reused: false,
            fields,
        }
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
        matches!(pair, Pair::Both(old, new) if old.body == new.body && self.same_parent(old, new) && !self.has_moved_link(old))
    }

    fn rules(&self) -> IdRules<'a> {
        IdRules::new(self.before, self.after)
    }

    /// Whether a declared link holds an id that no longer stands for its target.
    #[inline]
    fn has_moved_link(&self, old: RecordRef<'_>) -> bool {
        !self.aliases.is_empty()
            && links::targets(old, self.rules().links(old.id)).iter().any(|target| self.has_moved(target))
    }

    fn has_moved(&self, recorded: &str) -> bool {
        self.aliases.is_estranged(recorded) || self.aliases.bound(recorded).is_some_and(|present| present != recorded)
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
        let mut change = Change::new(old, new, fields);
        if self.rules().tells_apart(old, new) {
            change.mark_reused();
        }
        Some(change)
    }

    /// The change of an id that has gone from one object to another.
    pub fn reuse(&self, old: RecordRef<'_>, new: RecordRef<'_>) -> Change {
        let mut change = Change::new(old, new, self.fields(old, new));
        change.mark_reused();
        change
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
        let reach = if self.has_moved_link(old) { Reach::All } else { Reach::Unequal };
        if before.tables != after.tables || reach == Reach::All {
            walk(&PROPERTIES, before.properties(), after.properties(), reach, &mut |path, before, after| {
                if !self.same_property(old, path, before, after) {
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

    /// A link is the same if it points to the same object. Any other value is compared as a value.
    fn same_property(&self, old: RecordRef<'_>, path: &KeyPath<'_>, before: Packed<'_>, after: Packed<'_>) -> bool {
        let target = if self.aliases.is_empty() { None } else { links::target(old.adapter(), before) };
        let Some(target) = target.filter(|target| self.has_moved(target)) else { return same_leaf(before, after) };
        let is_followed = is_resolved(old, before, after, self.aliases);
        let key = path.key();
        if self.rules().links(old.id).any(|declared| *declared == key) {
            return is_followed;
        }
        // A key that was only seen to hold an id may hold a plain value in another object.
        let may_be_link = self.aliases.links_of(old.id).contains(&key) || self.aliases.is_referred(old.id, &target);
        may_be_link && is_followed || same_leaf(before, after)
    }
}

const PROPERTIES: KeyPath<'static> = KeyPath::Root("properties");

/// Whether a property of `old` is a bound id on one side, and what `ctx.resolve` makes of it on the other.
fn is_resolved(old: RecordRef<'_>, before: Packed<'_>, after: Packed<'_>, aliases: &Aliases) -> bool {
    let present = links::target(old.adapter(), before).and_then(|target| aliases.bound(&target));
    present.is_some() && present == links::target(old.adapter(), after).as_deref()
}

/// The keys in which an object that was written from a record holds other ids than the record, for the same objects.
pub(crate) fn link_keys(record: RecordRef<'_>, object: RecordRef<'_>, aliases: &Aliases) -> Vec<String> {
    let mut keys = Vec::new();
    let [recorded, written] = [record, object].map(|side| side.fields().properties());
    walk(&PROPERTIES, recorded, written, Reach::Unequal, &mut |path, before, after| {
        if is_resolved(record, before, after, aliases) {
            keys.push(path.key());
        }
    });
    keys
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
    let [before, after] = [before, after].map(pack);
    walk(&KeyPath::Root(root), Packed(&before), Packed(&after), Reach::Unequal, &mut |path, before, after| {
        if !same_leaf(before, after) {
            changes.push(FieldChange::new(path.to_string(), before, after));
        }
    });
    changes
}

pub(super) fn same_packed(before: Packed<'_>, after: Packed<'_>) -> bool {
    let mut is_same = true;
    walk(&PROPERTIES, before, after, Reach::Unequal, &mut |_, before, after| is_same &= same_leaf(before, after));
    is_same
}

fn same_leaf(before: Packed<'_>, after: Packed<'_>) -> bool {
    match (before.view(), after.view()) {
        (View::Number(a), View::Number(b)) => same_number(a, b),
        (View::Vector(a), View::Vector(b)) => same_position(a, b),
        (View::Angle(a), View::Angle(b)) => same_angle(a, b),
        _ => before == after,
    }
}

/// Which members of two tables a walk visits.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Those whose bytes differ.
    Unequal,
    All,
}

/// Goes down through two values, and calls `visit` for their leaves.
fn walk(
    path: &KeyPath<'_>,
    before: Packed<'_>,
    after: Packed<'_>,
    reach: Reach,
    visit: &mut dyn FnMut(&KeyPath<'_>, Packed<'_>, Packed<'_>),
) {
    if let (View::Table(old), View::Table(new)) = (before.view(), after.view()) {
        for (key, before, after) in old.join(new).filter(|(_, before, after)| reach == Reach::All || before != after) {
            walk(&path.child(key), before, after, reach, visit);
        }
    } else {
        visit(path, before, after);
    }
}
