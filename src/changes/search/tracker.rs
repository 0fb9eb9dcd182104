//! Following every object of a place through its Versions, which are named here by their position in that history.
//!
//! All objects are followed, since one may get the text long after it came. The work for each Version is only that of
//! the records which it changes.

use foldhash::{HashMap, HashSet};

use super::object::{MatchingState, Object, Stay};
use super::{TextMatch, TextSearch};
use crate::changes::diff::{Aliases, IdRules, Pair, pairs};
use crate::changes::identity::{Era, Lives, State};
use crate::model::{Header, Place, RecordBuf, RecordRef, Scope, Snapshot, VersionId, id};

/// From one Version to the next. The records that are the same in both may be left out, unless the session changed.
pub(crate) struct Step {
    pub before: Snapshot,
    pub after: Snapshot,
    /// The rank of `after` in the log of lives. `None` if no reading saw it, as with a backup.
    pub rank: Option<VersionId>,
    /// Whether an object that `after` lacks is taken to be gone.
    pub proves_absence: bool,
    /// Whether it is a state that an operation then overwrote, and so one to restore only for want of another.
    pub is_overwritten: bool,
}

/// An object that has had the text.
pub(crate) struct Hit {
    pub stays: Vec<Stay>,
    /// The last Version in which it had the text.
    pub position: usize,
    /// The object as that Version has it.
    pub record: RecordBuf,
    pub matches: Vec<TextMatch>,
    /// The Version since which it is there without the text.
    pub lost_text: Option<usize>,
    /// As that Version has them, the nearest first.
    pub ancestors: Vec<Ancestor>,
    pub scope: Scope,
}

pub(crate) struct Ancestor {
    pub id: String,
    pub is_gone: bool,
}

pub(crate) struct Tracker<'a> {
    search: &'a TextSearch,
    place: &'a Place,
    lives: &'a Lives,
    last_reading: Option<VersionId>,
    /// The objects from this index on were first seen in a backup since that reading.
    era_start: usize,
    objects: Vec<Object>,
    /// By id, the index of the object that last had it.
    holders: HashMap<Box<str>, usize>,
    /// By id, the objects that had it before that, oldest first.
    former_holders: HashMap<Box<str>, Vec<FormerHolder>>,
    /// The index of each object that the log of lives lists. It lists none that has only ever had an id to itself.
    by_life: HashMap<Box<str>, usize>,
    /// The objects that the last Version lacks without proving that they are gone.
    unseen: HashSet<usize>,
    versions: Vec<TrackedVersion>,
    buffer: String,
}

struct FormerHolder {
    index: usize,
    /// The Version in which another object has the id.
    until: usize,
}

struct TrackedVersion {
    session: Option<String>,
    proves_absence: bool,
    /// The last Version up to this one that was not overwritten.
    last_lasting: Option<usize>,
}

impl<'a> Tracker<'a> {
    pub fn new(search: &'a TextSearch, place: &'a Place, lives: &'a Lives) -> Self {
        Self {
            search,
            place,
            lives,
            last_reading: None,
            era_start: 0,
            former_holders: HashMap::default(),
            by_life: HashMap::default(),
            objects: Vec::new(),
            holders: HashMap::default(),
            unseen: HashSet::default(),
            versions: Vec::new(),
            buffer: String::new(),
        }
    }

    pub fn take(&mut self, step: &Step) {
        let Step { before, after, .. } = step;
        let position = self.versions.len();
        let previous = self.versions.last();
        let looks_elsewhere = previous.is_some_and(|previous| previous.proves_absence != step.proves_absence)
            || before.header.adapters != after.header.adapters
            || before.header.partial != after.header.partial;
        let earlier_lasting = previous.and_then(|previous| previous.last_lasting);
        self.versions.push(TrackedVersion {
            session: after.header.session.clone(),
            proves_absence: step.proves_absence,
            last_lasting: if step.is_overwritten { earlier_lasting } else { Some(position) },
        });

        let is_new_session = after.header.has_session_ids() && !before.header.same_session(&after.header);
        let era_end = self.objects.len();
        let rules = IdRules::new(&before.header, &after.header);
        let mut missing = Vec::new();
        for pair in pairs(&before.records, &after.records, &Aliases::default()) {
            match pair {
                Pair::Both(old, new) if old.body == new.body && !is_new_session => {}
                Pair::Both(old, new) => self.see(new, rules.tells_apart(old, new), step, position),
                Pair::After(new) => self.see(new, false, step, position),
                Pair::Before(old) => {
                    let index = self.holders[old.id];
                    self.objects[index].last_state = Some(State::of(old));
                    missing.push(index);
                }
            }
        }
        // Those that have only moved to another id are still there.
        missing.retain(|&index| self.objects[index].changed_in != position);
        if looks_elsewhere {
            missing.extend(self.unseen.drain());
        }
        for index in missing {
            self.miss(index, step, position);
        }
        if let Some(rank) = step.rank {
            self.end_era(era_end, rank);
        }
    }

    /// Names the objects that only backups have had, so that each is recognised if a restore brings it back.
    fn end_era(&mut self, end: usize, reading: VersionId) {
        let era = Era::after(self.last_reading.replace(reading), self.place);
        let mut successors: HashMap<&str, usize> = HashMap::default();
        for index in (self.era_start..end).rev() {
            let object = &self.objects[index];
            let later = successors.entry(&object.id).or_default();
            if !object.is_logged {
                self.by_life.insert(era.life(&object.id, *later).into(), index);
            }
            *later += 1;
        }
        self.era_start = self.objects.len();
    }

    /// In order of id.
    pub fn finish(mut self) -> Vec<Hit> {
        let end = self.versions.len();
        let mut hits = Vec::new();
        for index in 0..self.objects.len() {
            self.end_state(index, end);
            let Some(text) = self.objects[index].text.take() else { continue };
            let Some(MatchingState { position, record, matches }) = text.best else { continue };
            let Object { stays, scope, .. } = &self.objects[index];
            hits.push(Hit {
                stays: stays.clone(),
                position,
                record,
                matches,
                lost_text: text.lost_in,
                ancestors: self.ancestors(index, position),
                scope: *scope,
            });
        }
        hits.sort_by(|a, b| a.record.id.cmp(&b.record.id));
        hits
    }

    /// The record is new in this Version, or differs from the last. `is_another` if its `identity` does.
    fn see(&mut self, record: RecordRef<'_>, is_another: bool, step: &Step, position: usize) {
        let known = if is_another { None } else { self.recognise(record, step) };
        let index = known.unwrap_or_else(|| self.add_object(record, &step.after.header, position));
        self.end_state(index, position);
        self.give_id(record.id, index, position);
        if let Some(life) = step.rank.map(|rank| self.lives.life_at(record.id, rank)) {
            self.objects[index].is_logged = true;
            if self.lives.lists(record.id) {
                self.by_life.insert(life.into(), index);
            }
        }
        self.unseen.remove(&index);
        let object = &mut self.objects[index];
        object.arrive(position);
        object.pos = record.pos();
        if object.parent_at(position) != record.parent() {
            object.parents.push((position, record.parent().map(str::to_owned)));
        }

        let matches = self.search.matches(record, &mut self.buffer);
        if !matches.is_empty() {
            let text = object.text.get_or_insert_default();
            text.current = Some(MatchingState { position, record: record.to_buf(), matches });
            text.lost_in = None;
        } else if let Some(text) = &mut object.text {
            text.lost_in.get_or_insert(position);
        }
    }

    /// The object that a record is a state of, if that has been seen before.
    fn recognise(&self, record: RecordRef<'_>, step: &Step) -> Option<usize> {
        let header = &step.after.header;
        let life = step.rank.map(|rank| self.lives.life_at(record.id, rank));
        if let Some(&index) = life.and_then(|life| self.by_life.get(life)) {
            return Some(index);
        }
        // A life that has left its first id is named after it.
        let moved = life.filter(|&life| life != record.id).and_then(|life| self.holders.get(life));
        let index = *moved.or_else(|| self.holders.get(record.id))?;
        let holder = &self.objects[index];
        let stamp = header.adapters.get(record.adapter());
        let is_same = if holder.scope == Scope::Session && moved.is_none() {
            self.versions[holder.stays[0].came].session == header.session
        } else if !stamp.is_some_and(|stamp| stamp.reuses_ids) && !self.lives.follows(record.adapter()) {
            true
        } else if holder.is_logged && life.is_some() {
            moved.is_some() || !self.lives.lists(record.id)
        } else {
            !holder.is_gone() || holder.last_state == Some(State::of(record))
        };
        is_same.then_some(index)
    }

    fn add_object(&mut self, record: RecordRef<'_>, header: &Header, position: usize) -> usize {
        self.objects.push(Object {
            id: record.id.into(),
            is_logged: false,
            changed_in: position,
            last_state: None,
            scope: header.adapters.get(record.adapter()).map_or(Scope::Persistent, |stamp| stamp.scope),
            stays: vec![Stay { came: position, went: None }],
            pos: None,
            parents: Vec::new(),
            text: None,
        });
        self.objects.len() - 1
    }

    /// Any other object that still has the id is gone.
    fn give_id(&mut self, id: &str, index: usize, position: usize) {
        if *self.objects[index].id != *id {
            self.objects[index].id = id.into();
        }
        let former = match self.holders.get_mut(id) {
            Some(holder) => std::mem::replace(holder, index),
            None => *self.holders.entry(id.into()).or_insert(index),
        };
        if former == index {
            return;
        }
        self.former_holders.entry(id.into()).or_default().push(FormerHolder { index: former, until: position });
        if *self.objects[former].id == *id {
            self.end_state(former, position);
            self.objects[former].leave(position);
            self.unseen.remove(&former);
        }
    }

    /// The object is not in this Version, which may not have looked for it.
    fn miss(&mut self, index: usize, step: &Step, position: usize) {
        self.end_state(index, position);
        let object = &mut self.objects[index];
        let header = &step.after.header;
        let stamp = header.adapters.get(id::adapter(&object.id));
        if step.proves_absence && !header.partial && stamp.is_some_and(|stamp| stamp.covers(object.pos)) {
            object.leave(position);
        } else {
            self.unseen.insert(index);
        }
    }

    /// The object's state lasted until just before the Version at `end`.
    fn end_state(&mut self, index: usize, end: usize) {
        let Some(text) = &mut self.objects[index].text else { return };
        let Some(state) = text.current.take() else { return };
        let lasting = self.versions[end - 1].last_lasting.filter(|&lasting| lasting >= state.position);
        if lasting.is_some() || text.best.is_none() || text.is_best_overwritten {
            text.best = Some(MatchingState { position: lasting.unwrap_or(end - 1), ..state });
            text.is_best_overwritten = lasting.is_none();
        }
    }

    fn ancestors(&self, index: usize, position: usize) -> Vec<Ancestor> {
        let mut ancestors = Vec::new();
        let mut visited = HashSet::default();
        let mut child = &self.objects[index];
        while let Some(id) = child.parent_at(position)
            && let Some(parent) = self.holder_at(id, position)
            && visited.insert(id)
        {
            ancestors.push(Ancestor { id: id.to_owned(), is_gone: parent.is_gone() });
            child = parent;
        }
        ancestors
    }

    fn holder_at(&self, id: &str, position: usize) -> Option<&Object> {
        let former = self.former_holders.get(id).into_iter().flatten().find(|former| position < former.until);
        let object = &self.objects[former.map(|former| former.index).or_else(|| self.holders.get(id).copied())?];
        (object.stays[0].came <= position).then_some(object)
    }
}
