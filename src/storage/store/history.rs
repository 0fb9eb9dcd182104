//! One object's past. Each block is opened once, and only that object's row and the header are followed.

use std::rc::Rc;

use foldhash::HashMap;

use super::block::Block;
use super::{Store, Version, damaged};
use crate::changes::diff::{FieldChange, UnmatchedReason, diff, value_changes};
use crate::error::{Result, SnapshotError};
use crate::model::tolerance::distance;
use crate::model::{Header, Place, Record, RecordRef, Records, Snapshot};

/// What happened to an object in one Version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// It appeared.
    Added,
    /// It differs from the last state listed.
    Changed,
    /// It went.
    Removed,
}

/// One entry in an object's history.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// The Version in which it is first seen.
    pub version: Version,
    /// What happened.
    pub kind: EventKind,
    /// The object as it was then, or for a removal as it was last listed. `None` for a resource.
    pub record: Option<Record>,
    /// What differs from the last state listed.
    pub fields: Vec<FieldChange>,
    /// How far it moved, if it did.
    pub distance: Option<f64>,
}

/// The header and the object after some block.
#[derive(Clone, Default)]
struct Sighting {
    header: Rc<Vec<u8>>,
    object: Option<(u32, Rc<Vec<u8>>)>,
    next_slot: u32,
}

impl Sighting {
    fn after(&self, block: &Block, id: &str) -> Option<Self> {
        let created = |row| {
            let mut body = Vec::new();
            block.emit_created(row, &mut body).map(|()| Rc::new(body))
        };
        let patched = |slot: u32, row: &Rc<Vec<u8>>| {
            let Ok(index) = block.patched.binary_search(&slot) else { return Some(row.clone()) };
            let mut row = row.to_vec();
            block.patch(index, &mut row, &mut Default::default()).map(|()| Rc::new(row))
        };
        let header = if self.next_slot == 0 { created(block.row_of("")?)? } else { patched(0, &self.header)? };
        let object = match (block.row_of(id).filter(|_| !id.is_empty()), &self.object) {
            (Some(row), _) => Some((self.next_slot + row as u32, created(row)?)),
            (None, Some((slot, body))) if block.removed.binary_search(slot).is_err() => {
                Some((*slot, patched(*slot, body)?))
            }
            (None, _) => None,
        };
        Some(Self { header, object, next_slot: self.next_slot.checked_add(block.created() as u32)? })
    }

    /// A snapshot of nothing but the object or resource.
    fn snapshot(&self, id: &str) -> Option<Snapshot> {
        let mut header = Header::unpack(&self.header)?;
        header.resources.retain(|resource, _| resource == id);
        Some(Snapshot { header, records: Records::of(self.object.iter().map(|(_, body)| RecordRef { id, body })) })
    }
}

impl Store {
    /// The life of an object or a resource, oldest first, in the first world and map that has had it.
    pub fn history(&self, id: &str) -> Result<Vec<Event>> {
        self.history_in(id, None, |_| true)
    }

    /// The history in `preferred` if it has had the id, and otherwise in the first `allowed` place that has.
    pub(crate) fn history_in(
        &self,
        id: &str,
        preferred: Option<&Place>,
        allowed: impl Fn(&Place) -> bool,
    ) -> Result<Vec<Event>> {
        self.shelves.reading(|| {
            let versions = self.versions()?;
            let mut tried = Vec::new();
            for place in preferred.into_iter().chain(versions.iter().map(|version| &version.place)) {
                if allowed(place) && !tried.contains(&place) {
                    tried.push(place);
                    let events = self.trail(id, versions.iter().filter(|version| version.place == *place))?;
                    if !events.is_empty() {
                        return Ok(events);
                    }
                }
            }
            Err(SnapshotError::NotPresent(id.to_owned()).into())
        })
    }

    fn trail<'a>(&self, id: &str, versions: impl Iterator<Item = &'a Version>) -> Result<Vec<Event>> {
        let (mut events, mut listed, mut sightings) = (Vec::new(), None, HashMap::default());
        for version in versions {
            let sighting = self.sighting(version.block, id, &mut sightings)?;
            let now = version.dress(sighting.and_then(|sighting| sighting.snapshot(id)).ok_or(damaged(version.id))?);
            if let Some((kind, fields)) = what_happened(id, listed.as_ref(), &now)? {
                let [old, new] =
                    [listed.as_ref(), Some(&now)].map(|state| state.and_then(|state| state.records.get(id)));
                let moved = fields.iter().any(|field| field.path == "transform.pos");
                let ends = old.as_ref().and_then(|old| old.pos).zip(new.as_ref().and_then(|new| new.pos));
                let distance = ends.filter(|_| moved).map(|(from, to)| distance(from, to));
                events.push(Event { version: version.clone(), kind, record: new.or(old), fields, distance });
                listed = (kind != EventKind::Removed).then_some(now);
            }
        }
        Ok(events)
    }

    fn sighting(&self, last: u64, id: &str, known: &mut HashMap<u64, Sighting>) -> Result<Option<Sighting>> {
        let (mut unread, mut next) = (Vec::new(), Some(last));
        while let Some(number) = next.filter(|number| !known.contains_key(number)) {
            let Some(stored) = self.stored_block(number)? else { return Ok(None) };
            next = Block::base(&stored);
            unread.push((number, stored));
        }
        let start = next.map(|number| known[&number].clone()).unwrap_or_default();
        Ok(unread.into_iter().rev().try_fold(start, |before, (number, stored)| {
            let after = before.after(&Block::decode(&stored)?, id)?;
            known.insert(number, after.clone());
            Some(after)
        }))
    }
}

fn what_happened(id: &str, listed: Option<&Snapshot>, now: &Snapshot) -> Result<Option<(EventKind, Vec<FieldChange>)>> {
    let value = now.header.resources.get(id);
    let is_there = !now.records.is_empty() || value.is_some();
    let added = || is_there.then(|| (EventKind::Added, value_changes("value", None, value)));
    let Some(listed) = listed else { return Ok(added()) };
    let mut diff = diff(listed, now)?;
    Ok(match diff.unmatched.first() {
        // In a new session the id names a new object.
        Some(unmatched) if unmatched.reason == UnmatchedReason::CrossSession => added(),
        _ if diff.is_empty() || !is_there && now.header.partial => None,
        _ if !is_there => Some((EventKind::Removed, Vec::new())),
        _ => {
            let of_resource = || value_changes("value", listed.header.resources.get(id), value);
            Some((EventKind::Changed, diff.changed.pop().map_or_else(of_resource, |change| change.fields)))
        }
    })
}
