//! What a reading of the world says about lives: which have ended, come back or begun.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::lives::Tenure;
use super::{Life, Lives, State, derived_life};
use crate::changes::diff::IdRules;
use crate::model::{AdapterStamp, Header, RecordRef, Records, Scope, Snapshot, VersionId, id};

impl Lives {
    /// Takes in a reading, which has or will have the rank `at`. Gives whether any life began or ended.
    ///
    /// `last` is the reading before it. With none, the ends of unlisted objects are missed, which matters only if
    /// the log is to be stored.
    pub fn observe(&mut self, last: Option<&Records>, now: &Snapshot, at: VersionId) -> bool {
        self.observe_only(|_| true, last, now, at)
    }

    /// As [`Self::observe`], for some of the adapters.
    pub fn observe_only(
        &mut self,
        wanted: impl Fn(&AdapterStamp) -> bool,
        last: Option<&Records>,
        now: &Snapshot,
        at: VersionId,
    ) -> bool {
        let mut has_news = false;
        for (adapter, stamp) in now.header.adapters.iter().filter(|(_, stamp)| wanted(stamp)) {
            if stamp.reuses_ids {
                let missing = last.iter().flat_map(|last| last.missing_from(&now.records, adapter));
                for object in missing.filter(|object| stamp.covers(object.pos())) {
                    self.list(object);
                }
            }
            let sighting = Sighting { adapter, stamp, last, now, at };
            has_news |= self.close_departed(&sighting);
            has_news |= self.close_replaced(&sighting);
            has_news |= self.admit(&sighting);
        }
        has_news
    }

    /// Says that the log now covers all Versions of an adapter that reuses ids.
    pub fn follow(&mut self, adapter: &str) {
        self.followed.insert(adapter.to_owned());
    }

    /// Takes each object under a free id for the id's last holder, as when an operation that kept no log put it back.
    pub fn take_as_restored(&mut self, now: &Snapshot) {
        for (_, tenures) in self.tenures.iter_mut().filter(|(id, _)| now.records.contains(id)) {
            if let Some(last) = tenures.last_mut() {
                last.until = None;
            }
        }
    }

    fn listed_of<'a>(&'a self, adapter: &'a str) -> impl Iterator<Item = (&'a String, &'a Vec<Tenure>)> {
        self.tenures.range(id::join(adapter, "")..).take_while(move |(id, _)| id::adapter(id) == adapter)
    }

    fn close_departed(&mut self, sighting: &Sighting<'_>) -> bool {
        let holders = self.listed_of(sighting.adapter).filter_map(|(id, _)| Some((id, self.holder(id)?)));
        let departed: Vec<String> =
            holders.filter(|(id, tenure)| sighting.shows_gone(id, tenure)).map(|(id, _)| id.clone()).collect();
        for id in &departed {
            self.close(id, sighting.at);
        }
        !departed.is_empty()
    }

    /// Ends the lives whose ids hold, with no gap seen, what `identity` tells from them.
    fn close_replaced(&mut self, sighting: &Sighting<'_>) -> bool {
        let Sighting { adapter, stamp, last, now, at } = *sighting;
        let Some(last) = last.filter(|_| stamp.reuses_ids && !stamp.identity.is_empty()) else { return false };
        let rules = IdRules::new(&now.header, &now.header);
        let mut has_news = false;
        for old in last.of_adapter(adapter) {
            if now.records.find(old.id).is_some_and(|new| old.body != new.body && rules.tells_apart(old, new)) {
                self.list(old);
                // An operation may since have given the id to the object that has it now.
                if self.holder(old.id).is_some_and(|holder| holder.state == Some(State::of(old))) {
                    self.close(old.id, at);
                    has_news = true;
                }
            }
        }
        has_news
    }

    /// Gives each object that needs it a life, and notes the state of all that are listed.
    fn admit(&mut self, sighting: &Sighting<'_>) -> bool {
        let Sighting { adapter, now, at, .. } = *sighting;
        let objects: Vec<RecordRef<'_>> = if self.shared.contains(adapter) {
            now.records.of_adapter(adapter).collect()
        } else {
            self.listed_of(adapter).filter_map(|(id, _)| now.records.find(id)).collect()
        };
        let objects: Vec<(&str, State)> = objects.into_iter().map(|object| (object.id, State::of(object))).collect();
        let (mut returning, alive) = self.returning(sighting, &objects);

        let mut has_news = false;
        for (id, state) in objects {
            let arrival = match (returning.remove(id), self.holder(id)) {
                (Some(earlier), _) => Tenure { from: at, until: None, ..earlier },
                (None, None) => Tenure::new(&self.newcomer(sighting, id, state, &alive), at, Some(state)),
                (None, Some(_)) => {
                    self.note_state(id, state);
                    continue;
                }
            };
            self.open(id, Tenure { session: session_of(&now.header, id), ..arrival });
            has_news = true;
        }
        has_news
    }

    fn note_state(&mut self, id: &str, state: State) {
        if let Some(holder) = self.tenures.get_mut(id).and_then(|tenures| tenures.last_mut()) {
            holder.state = Some(state);
        }
    }

    /// The objects that are back just as they were last seen, each with its earlier tenure, and all lives that go on.
    fn returning<'a>(
        &self,
        sighting: &Sighting<'_>,
        objects: &[(&'a str, State)],
    ) -> (BTreeMap<&'a str, Tenure>, HashSet<Life>) {
        let mut returning = BTreeMap::new();
        let mut has_newcomers = false;
        for &(id, state) in objects {
            let holder = self.holder(id);
            has_newcomers |= holder.is_none();
            // Only where ids are reused can a change to an object be the return of an earlier one.
            let may_return = holder.is_none_or(|holder| sighting.stamp.reuses_ids && holder.state != Some(state));
            let mut tenures = self.tenures.get(id).into_iter().flatten();
            if may_return && let Some(earlier) = tenures.rfind(|tenure| tenure.state == Some(state)) {
                returning.insert(id, earlier.clone());
            }
        }
        if returning.is_empty() && !has_newcomers {
            return (returning, HashSet::default());
        }

        let staying = self.listed_of(sighting.adapter).filter(|(id, _)| !returning.contains_key(id.as_str()));
        let mut alive: HashSet<Life> = staying.filter_map(|(id, _)| Some(self.holder(id)?.life.clone())).collect();
        // A life is in one place at a time. Where it cannot return, the id's holder stays, and may keep another out.
        loop {
            let barred: Vec<_> = returning.extract_if(.., |_, earlier| alive.contains(&earlier.life)).collect();
            if barred.is_empty() {
                break;
            }
            alive.extend(barred.iter().filter_map(|(id, _)| Some(self.holder(id)?.life.clone())));
        }
        returning.retain(|_, earlier| alive.insert(earlier.life.clone()));
        (returning, alive)
    }

    /// The life of an object that was not there before.
    fn newcomer(&self, sighting: &Sighting<'_>, id: &str, state: State, alive: &HashSet<Life>) -> Life {
        let earlier = self.tenures.get(id).map_or(&[][..], Vec::as_slice);
        // Translations may still point to a life that was placed under its own name.
        let was_placed = earlier.last().is_some_and(|last| last.is_placed && last.life == id);
        if !sighting.stamp.reuses_ids && !was_placed && !alive.contains(id) {
            return id.to_owned();
        }
        let place = sighting.now.header.place().to_string().to_lowercase();
        derived_life(&[&place, id, &state.0.to_string(), &earlier.len().to_string()])
    }
}

/// A reading of one adapter.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    adapter: &'a str,
    stamp: &'a AdapterStamp,
    last: Option<&'a Records>,
    now: &'a Snapshot,
    at: VersionId,
}

impl Sighting<'_> {
    fn shows_gone(&self, id: &str, holder: &Tenure) -> bool {
        if holder.session.is_some() && holder.session != self.now.header.session {
            return true;
        }
        // An adapter that looks only at some regions may have missed the object.
        let last_position = || self.last.and_then(|last| last.find(id)?.pos());
        !self.now.records.contains(id) && (self.stamp.cover.is_none() || self.stamp.covers(last_position()))
    }
}

/// The session that an id belongs to, if it lasts no longer.
pub(super) fn session_of(header: &Header, id: &str) -> Option<String> {
    let stamp = header.adapters.get(id::adapter(id))?;
    if stamp.scope == Scope::Session { header.session.clone() } else { None }
}
