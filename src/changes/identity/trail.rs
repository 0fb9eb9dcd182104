//! Who the objects of a backup are. No reading saw them, so each is followed forward until one does, or it is gone.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{Life, Lives, State, derived_life};
use crate::model::{Place, RecordRef, Snapshot, VersionId};

/// What a snapshot that came after the backup is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Later {
    Backup,
    /// A Version of this rank, which the log of lives covers.
    Reading(VersionId),
    /// The world as it is.
    Now,
}

/// The time between two readings of a place, or before its first, of which only backups tell.
pub(crate) struct Era(String);

impl Era {
    pub fn after(last_reading: Option<VersionId>, place: &Place) -> Self {
        Self(format!("{place} {}", last_reading.map_or(0, |rank| rank.0)).to_lowercase())
    }

    /// The name of a life that no reading saw. Every backup that has the object arrives at the same.
    ///
    /// `successors` counts the other objects that have its id in the era's later backups.
    pub fn life(&self, id: &str, successors: usize) -> Life {
        derived_life(&[&self.0, id, &successors.to_string()])
    }
}

/// The records of one backup, on their way through what came after it.
pub(crate) struct Trails<'a, 'l> {
    era: Era,
    is_era_over: bool,
    lives: &'l Lives,
    logged: HashSet<&'l str>,
    open: Vec<Trail<'a>>,
    ended: BTreeMap<&'a str, Life>,
}

/// One id, from the backup on.
struct Trail<'a> {
    record: RecordRef<'a>,
    last_seen: State,
    is_free: bool,
    /// How many other objects have had the id in the later backups of the era.
    successors: usize,
}

impl<'a, 'l> Trails<'a, 'l> {
    pub fn new(era: Era, records: Vec<RecordRef<'a>>, lives: &'l Lives) -> Self {
        let trail = |record| Trail { record, last_seen: State::of(record), is_free: false, successors: 0 };
        Self {
            era,
            is_era_over: false,
            lives,
            logged: lives.tenures.values().flatten().map(|tenure| tenure.life.as_str()).collect(),
            open: records.into_iter().map(trail).collect(),
            ended: BTreeMap::new(),
        }
    }

    /// Whether a later snapshot can tell anything. Once the era is over, only one that adds objects can.
    pub fn can_learn(&self, adds_objects: bool) -> bool {
        self.open.iter().any(|trail| adds_objects || !self.is_era_over || !trail.is_free)
    }

    /// Takes in the next snapshot.
    pub fn follow(&mut self, snapshot: &Snapshot, kind: Later) {
        self.is_era_over |= kind != Later::Backup;
        for mut trail in std::mem::take(&mut self.open) {
            match self.step(&mut trail, snapshot, kind) {
                Some(life) => drop(self.ended.insert(trail.record.id, life)),
                None => self.open.push(trail),
            }
        }
    }

    /// Gives the record's life once it is known.
    fn step(&self, trail: &mut Trail<'_>, snapshot: &Snapshot, kind: Later) -> Option<Life> {
        if self.is_era_over && trail.successors > 0 {
            return Some(self.unseen_life(trail));
        }
        let id = trail.record.id;
        let Some(state) = snapshot.records.find(id).map(State::of) else {
            trail.is_free |= would_hold(snapshot, trail.record);
            // If a restore has brought it back, it is known. Otherwise it may yet be put back by hand.
            let life = (self.is_era_over && trail.is_free).then(|| self.unseen_life(trail));
            return life.filter(|life| self.logged.contains(life.as_str()));
        };
        if trail.is_free && state != trail.last_seen {
            if self.is_era_over {
                return Some(self.unseen_life(trail));
            }
            trail.successors += 1;
        }
        (trail.last_seen, trail.is_free) = (state, false);
        if let Later::Reading(rank) = kind { Some(self.lives.life_at(id, rank).to_owned()) } else { None }
    }

    /// Each record's life, but for those that are still there as far as anybody saw.
    pub fn lives(mut self) -> BTreeMap<&'a str, Life> {
        for trail in self.open.iter().filter(|trail| trail.is_free || trail.successors > 0) {
            self.ended.insert(trail.record.id, self.unseen_life(trail));
        }
        self.ended
    }

    fn unseen_life(&self, trail: &Trail<'_>) -> Life {
        self.era.life(trail.record.id, trail.successors)
    }
}

/// Whether the snapshot would have the object if the world did.
fn would_hold(snapshot: &Snapshot, record: RecordRef<'_>) -> bool {
    let stamp = snapshot.header.adapters.get(record.adapter());
    !snapshot.header.partial && stamp.is_some_and(|stamp| stamp.covers(record.pos()))
}
