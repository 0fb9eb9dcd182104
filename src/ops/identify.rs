//! Finds out who the objects of a snapshot are, and where the world has them.

use std::collections::BTreeMap;

use crate::changes::diff::{Aliases, Comparer, IdRules, Pair, pairs};
use crate::changes::identity::{Apart, Cast, Identities, Lives, Roster, Source, life_apart};
use crate::error::Result;
use crate::model::Snapshot;
use crate::model::filter::Filter;
use crate::storage::store::{BackupTime, Store};

/// A snapshot that is held against a world.
#[derive(Debug, Clone)]
pub(super) struct Recorded {
    pub snapshot: Snapshot,
    pub source: Source,
    /// Its lives, as its own place names them.
    pub original: Roster,
    /// Its lives, as the world names them.
    pub roster: Roster,
}

impl Recorded {
    /// `identities` are those of the world, of which `now` is a reading.
    pub fn new(
        snapshot: Snapshot,
        source: Source,
        store: &Store,
        identities: &Identities,
        now: &Snapshot,
    ) -> Result<Self> {
        let foreign = if source.place == now.header.place() { None } else { Some(store.identities(&source.place)?) };
        let lives = &foreign.as_ref().unwrap_or(identities).lives;
        let original = match source.version {
            Some(_) => lives.roster_at(|id| source.version_of(id)),
            None => roster_of_file(&snapshot, &source, store, lives, now)?,
        };
        let roster = identities.translate(&source, Cast { snapshot: &snapshot, roster: &original });
        Ok(Self { snapshot, source, original, roster })
    }

    pub fn cast(&self) -> Cast<'_> {
        Cast { snapshot: &self.snapshot, roster: &self.roster }
    }

    pub fn aliases(&self, identities: &Identities, now: &Snapshot) -> Aliases {
        identities.aliases(&self.source, self.cast(), now)
    }

    /// Its source as a plan keeps it.
    pub fn planned_source(&self) -> Source {
        Source { roster: Some(self.roster.clone()), ..self.source.clone() }
    }

    /// Takes each selected object that differs from its counterpart in the world for another than that.
    ///
    /// Gives those for which this cannot be, each with the reason.
    pub fn set_apart(
        &mut self,
        store: &Store,
        now: &Snapshot,
        aliases: &Aliases,
        filter: &Filter,
    ) -> Result<BTreeMap<String, String>> {
        let comparer = Comparer::new(&self.snapshot.header, &now.header, aliases);
        let rules = IdRules::new(&self.snapshot.header, &now.header);
        let mut inseparable = BTreeMap::new();
        let mut others = Vec::new();
        for pair in pairs(&self.snapshot.records, &now.records, aliases).filter(|pair| filter.selects(pair.sides())) {
            let Pair::Both(record, object) = pair else { continue };
            if !comparer.differs(record, object) {
                continue;
            }
            if !rules.reuses_ids(record.id) {
                let reason = "its adapter does not say that it reuses ids, so this is the same object";
                inseparable.insert(record.id.to_owned(), reason.to_owned());
                continue;
            }
            others.push(record);
        }

        let last_seen = store.ranks_holding(&self.source.place, others.clone())?;
        for record in others {
            let life = life_apart(self.roster.life_of(record.id), record);
            self.roster.set(record.id, &life, false);
            let apart = Apart { life, last_seen: last_seen.get(record.id).copied() };
            self.source.set_apart.insert(self.original.life_of(record.id).to_owned(), apart);
        }
        Ok(inseparable)
    }
}

/// No reading saw a file. Where an id has held several lives, a backup's time tells which, or else the record itself.
fn roster_of_file(
    snapshot: &Snapshot,
    source: &Source,
    store: &Store,
    lives: &Lives,
    now: &Snapshot,
) -> Result<Roster> {
    let mut by_time = BTreeMap::new();
    if let Some(time) = source.backup_time {
        let rules = IdRules::new(&snapshot.header, &now.header);
        let records = snapshot.records.packed().filter(|record| rules.reuses_ids(record.id)).collect();
        let now = Some(now).filter(|now| now.header.place() == source.place);
        by_time = store.lives_in_backup(BackupTime { place: &source.place, time }, records, lives, now)?;
    }
    let mut roster = Roster::default();
    for (id, life) in &by_time {
        roster.set(id, life, false);
    }

    let mut unknown = Vec::new();
    for record in lives.contested().filter(|id| !by_time.contains_key(id)).filter_map(|id| snapshot.records.find(id)) {
        match lives.last_seen_as(record) {
            Some(life) => roster.set(record.id, life, false),
            None => unknown.push(record),
        }
    }

    let ranks = store.ranks_holding(&source.place, unknown.clone())?;
    let present = lives.present();
    let moved: BTreeMap<&str, &str> = present.listed().map(|(id, life)| (life, id)).collect();
    for id in unknown.iter().map(|record| record.id) {
        let life = match ranks.get(id) {
            Some(&rank) => lives.life_at(id, rank),
            // The file is taken to be older than the operation that gave the id's first object another id.
            None if moved.contains_key(id) => id,
            None => present.life_of(id),
        };
        roster.set(id, life, false);
    }
    Ok(roster)
}
