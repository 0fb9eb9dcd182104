use std::collections::BTreeMap;

use super::{Delta, Edits, HeaderEdits, Modification};
use crate::changes::Refused;
use crate::changes::diff::{Aliases, Pair, pairs, require_same_map};
use crate::model::{Header, RecordRef, Snapshot, Value, parents_first};

impl Delta {
    /// The delta that turns `before` into `after`, to the bit.
    pub fn between(before: &Snapshot, after: &Snapshot) -> Result<Self, Refused> {
        let (old, new) = (&before.header, &after.header);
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
) -> Edits<K> {
    let mut gone: BTreeMap<&K, &Value> = before.into_iter().collect();
    let changed = after.into_iter().filter(|(key, value)| gone.remove(key) != Some(value));
    let set = changed.map(|(key, value)| (key.clone(), value.clone())).collect();
    Edits { set, unset: gone.into_keys().cloned().collect() }
}

fn header_edits(old: &Header, new: &Header) -> HeaderEdits {
    fn changed<T: PartialEq + Clone>(old: &T, new: &T) -> Option<T> {
        (old != new).then(|| new.clone())
    }
    HeaderEdits {
        map: changed(&old.map, &new.map),
        world: changed(&old.world, &new.world),
        session: changed(&old.session, &new.session),
        adapters: changed(&old.adapters, &new.adapters),
        partial: changed(&old.partial, &new.partial),
        sliced: changed(&old.sliced, &new.sliced),
    }
}

/// Compares the packed fields, in which 0 and -0 differ.
fn modification(before: RecordRef<'_>, after: RecordRef<'_>) -> Modification {
    let (old, new, record) = (before.fields(), after.fields(), after.unpack());
    let transform = (record.pos.is_some() || record.ang.is_some()).then_some([record.pos, record.ang]);
    Modification {
        properties: edits(old.properties().unpack_table().iter(), record.properties.iter()),
        id: record.id,
        kind: (old.kind != new.kind).then_some(record.kind),
        label: (old.label != new.label).then_some(record.label),
        parent: (old.parent != new.parent).then_some(record.parent),
        transform: ((old.pos, old.ang) != (new.pos, new.ang)).then_some(transform),
        bounds: ((old.min, old.max) != (new.min, new.max)).then_some(record.bounds),
        extra: (old.properties_and_extra().1 != new.properties_and_extra().1).then_some(record.extra),
    }
}
