//! Questions about two snapshots that need no list of changes.

use serde::{Deserialize, Serialize};

use super::{Aliases, Comparer, Pair, adapter_doubt, pairs, resource_pairs, same_value};
use crate::model::{AdapterStamp, Snapshot};

/// Most of an adapter's objects are gone.
#[derive(Debug, Clone)]
pub(crate) struct Disappearance {
    pub adapter: String,
    pub gone: usize,
    pub of: usize,
}

/// How many of an adapter's objects went and came, going by their ids.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Turnover {
    /// How many there were at first.
    pub of: usize,
    pub gone: usize,
    pub added: usize,
}

impl Turnover {
    /// `None` if the adapter's objects cannot be matched between the two.
    pub fn between(before: &Snapshot, after: &Snapshot, adapter: &str) -> Option<Self> {
        if adapter_doubt(&before.header, &after.header, adapter).is_some() {
            return None;
        }
        let stamp = &after.header.adapters[adapter];
        let earlier = before.records.of_adapter(adapter);
        let mut later = after.records.of_adapter(adapter).peekable();
        let mut turnover = Self { of: earlier.len(), gone: 0, added: later.len() };
        for old in earlier {
            // Both sides are sorted by id, so one pass over each is enough.
            while later.next_if(|new| new.id < old.id).is_some() {}
            if later.next_if(|new| new.id == old.id).is_some() {
                turnover.added -= 1;
            } else if stamp.covers(old.pos()) {
                turnover.gone += 1;
            }
        }
        Some(turnover)
    }

    /// This one and the next together.
    pub fn then(self, next: Self) -> Self {
        Self { of: self.of, gone: self.gone + next.gone, added: self.added + next.added }
    }

    /// Whether objects went without being replaced, as most are in ordinary play.
    pub fn is_decline(self) -> bool {
        self.gone > self.added * 2
    }

    pub fn is_mass_disappearance(self) -> bool {
        self.gone * 2 > self.of
    }

    pub fn disappearance(self, adapter: &str) -> Option<Disappearance> {
        let Self { gone, of, .. } = self;
        self.is_mass_disappearance().then(|| Disappearance { adapter: adapter.to_owned(), gone, of })
    }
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
///
/// It does not look into whole maps.
pub(crate) fn has_changed(before: &Snapshot, after: &Snapshot) -> bool {
    let aliases = Aliases::default();
    let comparer = Comparer::new(&before.header, &after.header, &aliases);
    let [old_stamps, new_stamps] = [before, after].map(|side| {
        side.header.adapters.iter().map(|(id, stamp)| (id, AdapterStamp { terrain: None, ..stamp.clone() }))
    });
    old_stamps.ne(new_stamps)
        || resource_pairs(&before.header.resources, &after.header.resources).any(|(_, old, new)| !same_value(old, new))
        || pairs(&before.records, &after.records, &aliases).any(|pair| match pair {
            Pair::Both(old, new) => comparer.differs(old, new),
            Pair::Before(_) | Pair::After(_) => true,
        })
}
