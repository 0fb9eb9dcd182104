//! Things that the game treats as one, but that are several objects: the halves of a door.
//!
//! An adapter gives each part the same text in `extra`, under [`KEY`]. A filter that selects one part selects them all.

use std::collections::{BTreeMap, BTreeSet};

use super::record::RecordRef;

const KEY: &str = "mapledger_whole";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Whole<'a> {
    adapter: &'a str,
    name: &'a str,
}

impl<'a> Whole<'a> {
    fn of(record: RecordRef<'a>) -> Option<Self> {
        let (_, extra) = record.fields().properties_and_extra();
        Some(Self { adapter: record.adapter(), name: extra.get(KEY).text()? })
    }
}

/// The name of the thing that a record is a part of.
pub(crate) fn whole_of(record: RecordRef<'_>) -> Option<&str> {
    Whole::of(record).map(|whole| whole.name)
}

/// The ids of all parts of each thing that has a selected part.
///
/// `records` may hold two states of one object, in which it is a part of two things. Then both go together, since
/// restoring the one would otherwise leave half of the other.
pub(super) fn parts_of_selected<'a>(
    records: impl IntoIterator<Item = RecordRef<'a>>,
    is_selected: impl Fn(RecordRef<'a>) -> bool,
) -> BTreeSet<String> {
    let mut parts_of: BTreeMap<Whole<'a>, Vec<&str>> = BTreeMap::new();
    let mut wholes_of: BTreeMap<&str, Vec<Whole<'a>>> = BTreeMap::new();
    let mut due = Vec::new();
    for record in records {
        let Some(whole) = Whole::of(record) else { continue };
        parts_of.entry(whole).or_default().push(record.id);
        wholes_of.entry(record.id).or_default().push(whole);
        if is_selected(record) {
            due.push(whole);
        }
    }

    let mut selected = BTreeSet::new();
    while let Some(whole) = due.pop() {
        for id in parts_of.remove(&whole).unwrap_or_default() {
            selected.insert(id.to_owned());
            due.extend(wholes_of.remove(id).unwrap_or_default());
        }
    }
    selected
}
