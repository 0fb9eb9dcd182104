//! Fits the objects of a backup, which has a time but was never read from the world, into the log of lives.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::sightings::is_reading;
use super::{Store, Version, times, unless_damaged};
use crate::changes::identity::{Era, Later, Life, Lives, Trails};
use crate::error::Result;
use crate::model::{Place, RecordRef, Snapshot, id};

/// When and where a backup was made.
#[derive(Clone, Copy)]
pub(crate) struct BackupTime<'a> {
    pub place: &'a Place,
    pub time: Timestamp,
}

impl Version {
    pub(crate) fn backup_time(&self) -> Option<BackupTime<'_>> {
        self.dated.map(|_| BackupTime { place: &self.place, time: self.time })
    }
}

impl Store {
    /// The lives of some of a backup's records, where history tells them. `now` is the place as it is, if that is known.
    pub(crate) fn lives_in_backup<'a>(
        &self,
        backup: BackupTime<'_>,
        mut records: Vec<RecordRef<'a>>,
        lives: &Lives,
        now: Option<&Snapshot>,
    ) -> Result<BTreeMap<&'a str, Life>> {
        // A file's time may be wrong, so a record that the log has seen just so comes first.
        let mut found = BTreeMap::new();
        records.retain(|&record| {
            found.extend(lives.last_seen_as(record).map(|life| (record.id, life.to_owned())));
            !found.contains_key(record.id)
        });
        if records.is_empty() {
            return Ok(found);
        }

        self.read(|catalog| {
            let mut versions = Vec::new();
            for id in catalog.versions() {
                versions.extend(self.intact_version(catalog, id)?.filter(|version| version.place == *backup.place));
            }
            let (earlier, later) = versions.split_at(times::until(&versions, backup.time, self.now()).len());

            let last_reading = earlier.iter().rfind(|version| is_reading(version.origin));
            if let Some(last) = last_reading
                && let Some(snapshot) = unless_damaged(self.own_snapshot(catalog, last.id))?
            {
                let held = records.extract_if(.., |record| snapshot.records.contains(record.id));
                found.extend(held.map(|record| (record.id, lives.life_at(record.id, last.rank()).to_owned())));
            }

            let mut trails = Trails::new(Era::after(last_reading.map(Version::rank), backup.place), records, lives);
            for version in later.iter().filter(|version| is_reading(version.origin) || version.dated.is_some()) {
                if trails.can_learn(version.counts.added > 0)
                    && let Some(snapshot) = unless_damaged(self.own_snapshot(catalog, version.id))?
                {
                    let kind = if version.dated.is_some() { Later::Backup } else { Later::Reading(version.rank()) };
                    trails.follow(&snapshot, kind);
                }
            }
            if let Some(now) = now {
                trails.follow(now, Later::Now);
            }
            found.extend(trails.lives());
            Ok(found)
        })
    }

    /// The lives that a Version has under these ids, of which `snapshot` holds the records.
    pub(super) fn lives_under(
        &self,
        ids: &[&str],
        (version, snapshot): (&Version, &Snapshot),
        lives: &Lives,
    ) -> Result<Vec<Life>> {
        let reuses_ids = |record: &RecordRef<'_>| {
            snapshot.header.adapters.get(record.adapter()).is_some_and(|stamp| stamp.reuses_ids)
        };
        let mut in_backup = BTreeMap::new();
        if let Some(backup) = version.backup_time() {
            let records = ids.iter().filter_map(|id| snapshot.records.find(id)).filter(reuses_ids);
            in_backup = self.lives_in_backup(backup, records.collect(), lives, None)?;
        }
        let life_under = |id: &&str| {
            let lender = version.lenders.get(id::adapter(id)).map(|&lender| self.version(lender)).transpose()?;
            let logged = lives.life_at(id, lender.as_ref().unwrap_or(version).rank());
            Ok(in_backup.remove(*id).unwrap_or_else(|| logged.to_owned()))
        };
        ids.iter().map(life_under).collect()
    }
}
