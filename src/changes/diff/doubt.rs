//! When objects cannot be matched by id: an equal id may be another object, and a missing one may have gone unseen.

use serde::Serialize;

use super::pairs::Pair;
use crate::changes::Refused;
use crate::model::{Header, Scope, id, same_map};

/// Why an object's identity cannot be established.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UnmatchedReason {
    /// The adapter's ids last one session, and the sessions differ.
    CrossSession,
    /// The other side was captured without the adapter, or did not look where the object is.
    AdapterMissing,
    /// In a plan: the object is absent from the world, and the adapter cannot create it.
    NotPresent,
}

impl UnmatchedReason {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::CrossSession => "cross_session",
            Self::AdapterMissing => "adapter_missing",
            Self::NotPresent => "not_present",
        }
    }
}

pub(crate) fn require_same_map(a: &str, b: &str) -> Result<(), Refused> {
    if same_map(a, b) { Ok(()) } else { Err(Refused::CrossMap(a.to_owned(), b.to_owned())) }
}

/// Why none of an adapter's objects can be matched between two snapshots, if none can.
pub(crate) fn adapter_doubt(before: &Header, after: &Header, adapter: &str) -> Option<UnmatchedReason> {
    let (Some(old), Some(new)) = (before.adapters.get(adapter), after.adapters.get(adapter)) else {
        return Some(UnmatchedReason::AdapterMissing);
    };
    let by_session = old.scope == Scope::Session || new.scope == Scope::Session;
    if by_session && !before.same_session(after) { Some(UnmatchedReason::CrossSession) } else { None }
}

/// Why this object cannot be matched between two snapshots, if it cannot.
pub(super) fn doubt(before: &Header, after: &Header, pair: Pair<'_>) -> Option<UnmatchedReason> {
    let adapter = id::adapter(pair.id());
    if let Some(reason) = adapter_doubt(before, after, adapter) {
        return Some(reason);
    }
    let other_side_looked = match pair {
        Pair::Before(record) => after.adapters[adapter].covers(record.pos()),
        Pair::After(record) => before.adapters[adapter].covers(record.pos()),
        Pair::Both(..) => true,
    };
    if other_side_looked { None } else { Some(UnmatchedReason::AdapterMissing) }
}

impl Header {
    /// Whether every id that both snapshots have names one object, so that identical records can be passed over.
    pub(crate) fn matches_all_of(&self, other: &Self) -> bool {
        self.adapters.keys().chain(other.adapters.keys()).all(|adapter| adapter_doubt(self, other, adapter).is_none())
    }
}
