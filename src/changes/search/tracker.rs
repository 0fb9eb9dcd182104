//! Following every object of a place through its Versions, which are named here by their position in that history.
//!
//! All objects are followed, since one may get the text long after it came. The work for each Version is only that of
//! the records which it changes.

use foldhash::{HashMap, HashSet};

use super::{TextMatch, TextSearch};
use crate::changes::diff::{Aliases, Pair, pairs};
use crate::model::{Header, RecordBuf, RecordRef, Scope, Snapshot, id};

/// From one Version to the next. The records that are the same in both may be left out, unless the session changed.
pub(crate) struct Step {
    pub before: Snapshot,
    pub after: Snapshot,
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

/// An unbroken time for which an object was there.
#[derive(Clone, Copy)]
pub(crate) struct Stay {
    pub came: usize,
    pub went: Option<usize>,
}

pub(crate) struct Tracker<'a> {
    search: &'a TextSearch,
    objects: Vec<Object>,
    /// By id, the index of the object that last had it.
    holders: HashMap<Box<str>, usize>,
    /// The objects that the last Version lacks without proving that they are gone.
    unseen: HashSet<usize>,
    versions: Vec<TrackedVersion>,
    buffer: String,
}

struct TrackedVersion {
    session: Option<String>,
    proves_absence: bool,
    /// The last Version up to this one that was not overwritten.
    last_lasting: Option<usize>,
}

struct Object {
    id: Box<str>,
    scope: Scope,
    /// Never empty.
    stays: Vec<Stay>,
    pos: Option<[f64; 3]>,
    /// Each change of its parent, with the Version that made it.
    parents: Vec<(usize, Option<String>)>,
    /// The object that had its id before it.
    predecessor: Option<usize>,
    text: Option<Box<TextHistory>>,
}

/// What is known of an object once it has had the text.
#[derive(Default)]
struct TextHistory {
    /// Its state in the last Version, if that has the text. The position is where that state began.
    current: Option<MatchingState>,
    /// The best earlier state to bring back. The position is that of a Version which has it.
    best: Option<MatchingState>,
    is_best_overwritten: bool,
    lost_in: Option<usize>,
}

struct MatchingState {
    position: usize,
    record: RecordBuf,
    matches: Vec<TextMatch>,
}

impl<'a> Tracker<'a> {
    pub fn new(search: &'a TextSearch) -> Self {
        Self {
            search,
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
        let mut missing = Vec::new();
        for pair in pairs(&before.records, &after.records, &Aliases::default()) {
            match pair {
                Pair::Both(old, new) if old.body == new.body && !is_new_session => {}
                Pair::Both(_, new) | Pair::After(new) => self.see(new, &after.header, position),
                Pair::Before(old) => missing.push(self.holders[old.id]),
            }
        }
        if looks_elsewhere {
            missing.extend(self.unseen.drain());
        }
        for index in missing {
            self.miss(index, step, position);
        }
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

    /// The record is new in this Version, or differs from the last.
    fn see(&mut self, record: RecordRef<'_>, header: &Header, position: usize) {
        let index = self.holder_of(record, header, position);
        self.unseen.remove(&index);
        let object = &mut self.objects[index];
        if object.is_gone() {
            object.stays.push(Stay { came: position, went: None });
        }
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

    /// The object that a record is a state of. If that is a new one, the id's last holder is gone.
    fn holder_of(&mut self, record: RecordRef<'_>, header: &Header, position: usize) -> usize {
        let scope = header.adapters.get(id::adapter(record.id)).map_or(Scope::Persistent, |stamp| stamp.scope);
        let predecessor = self.holders.get(record.id).copied();
        if let Some(index) = predecessor {
            self.end_state(index, position);
            let object = &mut self.objects[index];
            if scope == Scope::Persistent || self.versions[object.stays[0].came].session == header.session {
                return index;
            }
            object.leave(position);
            self.unseen.remove(&index);
        }
        self.holders.insert(record.id.into(), self.objects.len());
        self.objects.push(Object {
            id: record.id.into(),
            scope,
            stays: vec![Stay { came: position, went: None }],
            pos: None,
            parents: Vec::new(),
            predecessor,
            text: None,
        });
        self.objects.len() - 1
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
        while let Some(parent) = child.parent_at(position).and_then(|id| self.holder_at(id, position))
            && visited.insert(&parent.id)
        {
            ancestors.push(Ancestor { id: parent.id.to_string(), is_gone: parent.is_gone() });
            child = parent;
        }
        ancestors
    }

    fn holder_at(&self, id: &str, position: usize) -> Option<&Object> {
        let newest = &self.objects[*self.holders.get(id)?];
        std::iter::successors(Some(newest), |object| Some(&self.objects[object.predecessor?]))
            .find(|object| object.stays[0].came <= position)
    }
}

impl Object {
    fn is_gone(&self) -> bool {
        self.stays.last().is_some_and(|stay| stay.went.is_some())
    }

    fn leave(&mut self, position: usize) {
        if let Some(stay) = self.stays.last_mut() {
            stay.went.get_or_insert(position);
        }
    }

    fn parent_at(&self, position: usize) -> Option<&str> {
        self.parents.iter().rfind(|(since, _)| *since <= position)?.1.as_deref()
    }
}
