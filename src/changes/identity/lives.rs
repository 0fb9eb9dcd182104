//! The log of which life held each id, and in which Versions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Life, Roster, State};
use crate::model::{Header, RecordRef, VersionId, id};

/// One place's log. An id that it does not list has only ever held the life of its own name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lives {
    /// For each id, oldest first. Only the last may be open.
    pub(super) tenures: BTreeMap<String, Vec<Tenure>>,
    /// The adapters that reuse ids, once the log covers all their Versions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) followed: BTreeSet<String>,
    /// The adapters that reuse ids and have been deployed to. All their objects are listed, so that one which this
    /// place adds is never taken for what another place adds under the same id.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) shared: BTreeSet<String>,
}

/// A stretch of time for which one life held an id. It is counted in the ranks of the place's Versions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Tenure {
    pub life: Life,
    pub from: VersionId,
    /// The first Version that it does not reach. `None` while it is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<VersionId>,
    /// The object as it was last seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// Whether an operation put the object there.
    #[serde(default, rename = "placed", skip_serializing_if = "Not::not")]
    pub is_placed: bool,
    /// Set if the id means something in one session only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

/// Before the first Version.
pub(super) const ALWAYS: VersionId = VersionId(0);

impl Tenure {
    pub fn new(life: &str, from: VersionId, state: Option<State>) -> Self {
        Self { life: life.to_owned(), from, until: None, state, is_placed: false, session: None }
    }

    pub fn is_open(&self) -> bool {
        self.until.is_none()
    }

    fn reaches_any(&self, versions: &BTreeSet<VersionId>) -> bool {
        versions.range(self.from..).next().is_some_and(|&first| self.until.is_none_or(|until| first < until))
    }
}

/// Whether all that a list says is whether the life of the id's own name is there.
fn is_plain(id: &str, tenures: &[Tenure]) -> bool {
    matches!(tenures, [only] if only.life == id)
}

impl Lives {
    pub fn follows(&self, adapter: &str) -> bool {
        self.followed.contains(adapter)
    }

    pub fn lists(&self, id: &str) -> bool {
        self.tenures.contains_key(id)
    }

    /// Whether a reading of this adapter can tell the log anything.
    pub fn lists_any_of(&self, adapter: &str) -> bool {
        let first = self.tenures.range(id::join(adapter, "")..).next();
        first.is_some_and(|(id, _)| id::adapter(id) == adapter)
    }

    /// The life that a Version of this rank has under an id.
    pub fn life_at<'a>(&'a self, id: &'a str, rank: VersionId) -> &'a str {
        self.tenure_at(id, rank).map_or(id, |tenure| &tenure.life)
    }

    /// Who is who in a Version. `rank_of` gives its rank for an id, since it may borrow adapters from others.
    pub fn roster_at(&self, rank_of: impl Fn(&str) -> Option<VersionId>) -> Roster {
        self.roster(|id| self.tenure_at(id, rank_of(id)?))
    }

    /// Who is who in the reading that was last taken in.
    pub fn present(&self) -> Roster {
        self.roster(|id| self.holder(id))
    }

    fn roster<'a>(&'a self, tenure_of: impl Fn(&str) -> Option<&'a Tenure>) -> Roster {
        let mut roster = Roster::default();
        for id in self.tenures.keys() {
            if let Some(tenure) = tenure_of(id) {
                roster.set(id, &tenure.life, tenure.is_placed);
            }
        }
        roster
    }

    fn tenure_at(&self, id: &str, rank: VersionId) -> Option<&Tenure> {
        // Its end is not asked: a Version that was stored late may still show the object.
        self.tenures.get(id)?.iter().rfind(|tenure| tenure.from <= rank && tenure.until != Some(tenure.from))
    }

    pub(super) fn holder(&self, id: &str) -> Option<&Tenure> {
        self.tenures.get(id)?.last().filter(|tenure| tenure.is_open())
    }

    /// The ids that have held another life than that of their own name.
    pub fn contested(&self) -> impl Iterator<Item = &str> {
        self.tenures.iter().filter(|(id, tenures)| !is_plain(id, tenures)).map(|(id, _)| id.as_str())
    }

    /// The life that was last seen under the record's id in just the record's state.
    pub fn last_seen_as(&self, record: RecordRef<'_>) -> Option<&str> {
        let state = Some(State::of(record));
        self.tenures.get(record.id)?.iter().rfind(|tenure| tenure.state == state).map(|tenure| tenure.life.as_str())
    }

    /// Lists the object under its id, if it is not listed, with the life that it has had all along.
    pub(super) fn list(&mut self, object: RecordRef<'_>) {
        if !self.lists(object.id) {
            self.tenures.insert(object.id.to_owned(), vec![Tenure::new(object.id, ALWAYS, Some(State::of(object)))]);
        }
    }

    pub(super) fn close(&mut self, id: &str, at: VersionId) {
        if let Some(last) = self.tenures.get_mut(id).and_then(|tenures| tenures.last_mut()) {
            last.until.get_or_insert(at);
        }
    }

    /// Gives an id a new holder. A life that was also its last one goes on, so that repetition adds nothing.
    pub(super) fn open(&mut self, id: &str, tenure: Tenure) {
        self.close(id, tenure.from);
        let tenures = self.tenures.entry(id.to_owned()).or_default();
        tenures.retain(|old| old.life != tenure.life || old.until != Some(old.from));
        match tenures.last_mut() {
            Some(last) if last.life == tenure.life => *last = Tenure { from: last.from, ..tenure },
            _ => tenures.push(tenure),
        }
    }

    /// Unlists the objects of which a Version that was just stored says all that is known.
    pub(super) fn settle(&mut self, stored: &Header, translated: &BTreeSet<&str>) {
        self.tenures.retain(|id, tenures| {
            let adapter = id::adapter(id);
            let is_implied = is_plain(id, tenures) && tenures[0].is_open() && !translated.contains(id.as_str());
            !is_implied || self.shared.contains(adapter) || !stored.adapters.contains_key(adapter)
        });
    }

    /// Forgets the closed tenures that reach no kept Version.
    ///
    /// That of an id's own life stays while the life is mentioned anywhere, or a newcomer would be given its name. Where
    /// ids are reused, an export or a backup may mention it.
    pub(super) fn prune(&mut self, kept: &BTreeSet<VersionId>, is_mentioned: impl Fn(&str) -> bool) {
        let is_needed = |tenure: &Tenure| tenure.is_open() || tenure.reaches_any(kept);
        let needed = self.tenures.values().flatten().filter(|tenure| is_needed(tenure));
        let in_use: BTreeSet<Life> = needed.map(|tenure| tenure.life.clone()).collect();
        self.tenures.retain(|id, tenures| {
            let is_name_taken = in_use.contains(id) || is_mentioned(id) || self.followed.contains(id::adapter(id));
            tenures.retain(|tenure| is_needed(tenure) || tenure.life == *id && is_name_taken);
            tenures.dedup_by(|later, earlier| {
                let is_same = later.life == earlier.life;
                if is_same {
                    *earlier = Tenure { from: earlier.from, ..later.clone() };
                }
                is_same
            });
            !tenures.is_empty()
        });
    }

    /// Takes out the part that no Version's lives depend on. It may be large, and only a reading of the world needs it.
    pub fn split_off_plain(&mut self) -> Self {
        let tenures = self.tenures.extract_if(.., |id, tenures| is_plain(id, tenures)).collect();
        Self { tenures, ..Self::default() }
    }

    /// Adds what another log says of the ids that this one does not list.
    pub fn fill_from(&mut self, mut other: Self) {
        other.tenures.append(&mut self.tenures);
        self.tenures = other.tenures;
        self.followed.append(&mut other.followed);
    }
}
