//! Questions about two snapshots that need no list of changes.

use super::{Aliases, Comparer, Pair, adapter_doubt, pairs, resource_pairs, same_value};
use crate::model::{RecordRef, Snapshot};

/// Most of an adapter's objects are gone.
#[derive(Debug, Clone)]
pub(crate) struct Disappearance {
    pub adapter: String,
    pub gone: usize,
    pub of: usize,
}

pub(crate) fn disappearances(before: &Snapshot, after: &Snapshot) -> Vec<Disappearance> {
    let mut found = Vec::new();
    for (adapter, stamp) in &after.header.adapters {
        if adapter_doubt(&before.header, &after.header, adapter).is_some() {
            continue;
        }
        let mut later = after.records.of_adapter(adapter).peekable();
        let is_gone = |old: &RecordRef<'_>| {
            while later.next_if(|new| new.id < old.id).is_some() {}
            later.next_if(|new| new.id == old.id).is_none() && stamp.covers(old.pos())
        };
        let earlier = before.records.of_adapter(adapter);
        let (of, gone) = (earlier.len(), earlier.filter(is_gone).count());
        if gone * 2 > of {
            found.push(Disappearance { adapter: adapter.clone(), gone, of });
        }
    }
    found
}

/// Whether `after` says anything new: with tolerance, and with unmatched objects compared by their content.
pub(crate) fn has_changed(before: &Snapshot, after: &Snapshot) -> bool {
    let aliases = Aliases::default();
    let comparer = Comparer::new(&before.header, &after.header, &aliases);
    before.header.adapters != after.header.adapters
        || resource_pairs(&before.header.resources, &after.header.resources).any(|(_, old, new)| !same_value(old, new))
        || pairs(&before.records, &after.records, &aliases).any(|pair| match pair {
            Pair::Both(old, new) => comparer.differs(old, new),
            Pair::Before(_) | Pair::After(_) => true,
        })
}
