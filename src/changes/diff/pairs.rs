//! Lines two sorted sets of records up by id, in one pass over both.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::aliases::Aliases;
use crate::model::{RecordRef, Records, Value};

/// One object, on the sides that have it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Pair<'a> {
    Before(RecordRef<'a>),
    After(RecordRef<'a>),
    Both(RecordRef<'a>, RecordRef<'a>),
}

impl<'a> Pair<'a> {
    pub fn id(self) -> &'a str {
        let (Self::Before(record) | Self::After(record) | Self::Both(record, _)) = self;
        record.id
    }

    pub fn sides(self) -> [Option<RecordRef<'a>>; 2] {
        match self {
            Self::Before(before) => [Some(before), None],
            Self::After(after) => [None, Some(after)],
            Self::Both(before, after) => [Some(before), Some(after)],
        }
    }
}

/// Every object of either side, by id. An alias pairs an earlier record with a later one of another id.
pub(crate) fn pairs<'a>(
    before: &'a Records,
    after: &'a Records,
    aliases: &'a Aliases,
) -> impl Iterator<Item = Pair<'a>> {
    let mut earlier = before.packed().peekable();
    let mut later = after.packed().filter(|record| !aliases.is_claimed(record.id)).peekable();
    std::iter::from_fn(move || {
        let order = match (earlier.peek(), later.peek()) {
            (Some(old), Some(new)) => old.id.cmp(new.id),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        if order.is_gt() {
            return later.next().map(Pair::After);
        }
        let old = earlier.next()?;
        let new = match aliases.bound(old.id) {
            Some(present) => after.find(present),
            None if order.is_eq() && !aliases.is_estranged(old.id) => later.next(),
            None => None,
        };
        Some(new.map_or(Pair::Before(old), |new| Pair::Both(old, new)))
    })
}

/// Every resource of either side, by id.
pub(crate) fn resource_pairs<'a>(
    before: &'a BTreeMap<String, Value>,
    after: &'a BTreeMap<String, Value>,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let ids: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    ids.into_iter().map(|id| (id.as_str(), before.get(id), after.get(id)))
}
