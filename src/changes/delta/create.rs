//! Works out the delta between two snapshots.

use std::collections::BTreeMap;

use super::{Delta, FieldEdit, HeaderEdits, Modification, Pose, TableEdits};
use crate::changes::Refused;
use crate::changes::diff::{Aliases, Pair, pairs, require_same_map};
use crate::model::{Header, RecordRef, Snapshot, Value, parents_first};

impl Delta {
    /// The delta that turns `before` into `after`, to the bit.
    pub fn between(before: &Snapshot, after: &Snapshot) -> Result<Self, Refused> {
        let old = &before.header;
        let new = &after.header;
        require_same_map(&old.map, &new.map)?;
        let mut delta = Self {
            base: Some(before.content_hash()),
            unrooted: after.records.unrooted().iter().map(|record| record.id.to_owned()).collect(),
            resources: edits(&old.resources, &new.resources),
            kernel: edits(&old.kernel, &new.kernel),
            header: header_edits(old, new),
            ..Self::default()
        };
        for pair in pairs(&before.records, &after.records, &Aliases::default()) {
            match pair {
                Pair::Before(record) => delta.destroyed.push(record.id.to_owned()),
                Pair::Both(old, new) if old != new => delta.modified.push(modification(old, new)),
                Pair::Both(..) | Pair::After(_) => {}
            }
        }
        let in_file_order = parents_first(&after.records, (0..after.records.len()).collect());
        let records = in_file_order.into_iter().map(|index| after.records.at(index));
        delta.created = records.filter(|record| !before.records.contains(record.id)).map(RecordRef::to_buf).collect();
        Ok(delta)
    }
}

fn edits<'a, K: Ord + Clone + 'a>(
    before: impl IntoIterator<Item = (&'a K, &'a Value)>,
    after: impl IntoIterator<Item = (&'a K, &'a Value)>,
) -> TableEdits<K> {
    let mut gone: BTreeMap<&K, &Value> = before.into_iter().collect();
    let mut set = BTreeMap::new();
    for (key, value) in after {
        if gone.remove(key) != Some(value) {
            set.insert(key.clone(), value.clone());
        }
    }
    TableEdits { set, unset: gone.into_keys().cloned().collect() }
}

fn header_edits(old: &Header, new: &Header) -> HeaderEdits {
    fn changed<T: PartialEq + Clone>(old: &T, new: &T) -> Option<T> {
        if old == new { None } else { Some(new.clone()) }
    }
    HeaderEdits {
        map: changed(&old.map, &new.map),
        world: FieldEdit::to(new.world.clone(), old.world != new.world),
        session: FieldEdit::to(new.session.clone(), old.session != new.session),
        adapters: changed(&old.adapters, &new.adapters),
        partial: changed(&old.partial, &new.partial),
        sliced: changed(&old.sliced, &new.sliced),
    }
}

/// Compares the packed fields, in which 0 and -0 differ.
fn modification(before: RecordRef<'_>, after: RecordRef<'_>) -> Modification {
    let old = before.fields();
    let new = after.fields();
    let (old_properties, old_extra) = old.properties_and_extra();
    let (_, new_extra) = new.properties_and_extra();
    let record = after.unpack();
    Modification {
        properties: edits(old_properties.unpack_table().iter(), record.properties.iter()),
        transform: FieldEdit::to(Pose::of(&record), old.pos != new.pos || old.ang != new.ang),
        id: record.id,
        kind: if old.kind == new.kind { None } else { Some(record.kind) },
        label: FieldEdit::to(record.label, old.label != new.label),
        parent: FieldEdit::to(record.parent, old.parent != new.parent),
        bounds: FieldEdit::to(record.bounds, old.min != new.min || old.max != new.max),
        extra: FieldEdit::to(record.extra, old_extra != new_extra),
    }
}
