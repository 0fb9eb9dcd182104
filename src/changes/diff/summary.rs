//! Questions about two snapshots that need no list of changes.

use super::{Aliases, Comparer, Pair, adapter_doubt, pairs, resource_pairs, same_value};
use crate::model::Snapshot;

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
        let earlier = before.records.of_adapter(adapter);
        let of = earlier.len();
        let mut gone = 0;
        for old in earlier {
            // Both sides are sorted by id, so one pass over each is enough.
            while later.next_if(|new| new.id < old.id).is_some() {}
            let is_still_there = later.next_if(|new| new.id == old.id).is_some();
            if !is_still_there && stamp.covers(old.pos()) {
                gone += 1;
            }
        }
        if gone * 2 > of {
            found.push(Disappearance { adapter: adapter.clone(), gone, of });
        }
    }
    found
}

/// The adapters of which `after` has fewer than half of the objects as they were.
///
/// An object that differs counts as gone, since a source that was made anew may give its id to another.
pub(crate) fn mostly_lost(before: &Snapshot, after: &Snapshot) -> Vec<Disappearance> {
    let aliases = Aliases::default();
    let comparer = Comparer::new(&before.header, &after.header, &aliases);
    let mut found = Vec::new();
    for adapter in before.header.adapters.keys() {
        let earlier = before.records.of_adapter(adapter);
        let of = earlier.len();
        let gone =
            earlier.filter(|&old| after.records.find(old.id).is_none_or(|new| comparer.differs(old, new))).count();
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
