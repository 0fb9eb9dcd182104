//! Spots ids that have changed hands.
//!
//! An adapter that numbers its objects as `pairs` meets them gives the same ids in every capture, but to other objects.
//! That looks like many changed values. What gives it away is that each id now has what another id had before.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::changes::diff::FieldChange;
use crate::model::packed::Packed;
use crate::model::{RecordRef, Snapshot, id};

/// What one id stands for in two captures.
#[derive(Clone, Copy)]
pub(super) struct SameId<'a> {
    pub before: RecordRef<'a>,
    pub after: RecordRef<'a>,
}

/// Whether the ids have mostly taken over each other's positions.
pub(super) fn have_swapped_positions(changed: &[SameId<'_>]) -> bool {
    // A position tells objects apart only if no two share one.
    let positions: HashSet<Vec<u8>> = changed.iter().map(|pair| position(pair.before)).collect();
    positions.len() == changed.len() && have_mostly_swapped(changed, position)
}

/// Whether the ids have mostly taken over each other's labels or content. `fields` is all that differs in `changed`.
pub(super) fn have_swapped_values(changed: &[SameId<'_>], fields: &[FieldChange]) -> bool {
    have_mostly_swapped(changed, label) || (have_mostly_swapped(changed, content) && !is_counter(fields, changed.len()))
}

/// The ids that now have all that one other id had, while that one has it no longer.
pub(super) fn shifted_ids(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let holders: HashMap<Vec<u8>, &str> = before.records.packed().map(|record| (content(record), record.id)).collect();
    let has_taken_over = |record: &RecordRef<'_>| {
        let now = content(*record);
        let is_unlike = |other: Option<RecordRef<'_>>| other.is_none_or(|other| content(other) != now);
        is_unlike(before.records.find(record.id))
            && holders.get(&now).is_some_and(|id| is_unlike(after.records.find(id)))
    };
    after.records.packed().filter(has_taken_over).map(|record| record.id.to_owned()).collect()
}

/// Whether most of the ids, and at least two, now have a `feature` that another of them had before.
fn have_mostly_swapped(changed: &[SameId<'_>], feature: fn(RecordRef<'_>) -> Vec<u8>) -> bool {
    let earlier: HashSet<Vec<u8>> = changed.iter().map(|pair| feature(pair.before)).collect();
    let mut swapped = 0;
    for pair in changed {
        let now = feature(pair.after);
        if now != feature(pair.before) && earlier.contains(&now) {
            swapped += 1;
        }
    }
    swapped >= 2 && swapped * 2 > changed.len()
}

/// Whether all that changes is one key, which holds small whole numbers.
///
/// Then it is that value which counts the objects as `pairs` meets them, and the ids are sound.
fn is_counter(fields: &[FieldChange], objects: usize) -> bool {
    let paths: BTreeSet<&str> = fields.iter().map(|field| field.path.as_str()).collect();
    let counts = 0.0..=objects as f64 + 1.0;
    paths.len() == 1
        && fields.iter().all(|field| {
            let number = field.after.as_ref().and_then(|value| value.as_number());
            number.is_some_and(|number| number.fract() == 0.0 && counts.contains(&number))
        })
}

fn position(record: RecordRef<'_>) -> Vec<u8> {
    record.fields().pos.0.to_vec()
}

fn label(record: RecordRef<'_>) -> Vec<u8> {
    record.fields().label.0.to_vec()
}

/// An object's type, transform and properties.
fn content(record: RecordRef<'_>) -> Vec<u8> {
    let fields = record.fields();
    let mut content = [fields.kind.0, fields.pos.0, fields.ang.0].concat();
    for (key, value) in fields.properties().entries() {
        // A property that repeats the id travels with the id, and so says nothing about which object it is.
        if !is_local_id(value, id::local(record.id)) {
            content.extend_from_slice(key.0);
            content.extend_from_slice(value.0);
        }
    }
    content
}

fn is_local_id(value: Packed<'_>, local_id: &str) -> bool {
    value.text() == Some(local_id) || value.number().is_some_and(|number| local_id.parse() == Ok(number))
}
