//! Which of two readings of a world came first.
//!
//! Versions are numbered as they are stored, but a slow capture, or one that waits for the store, may be stored after
//! a newer one. So a capture notes its [`Moment`] before it reads, and is listed by that. The clock plays no part,
//! since it may stand still or go back.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::file::unavailable;
use super::save::short_hash;
use super::{OperationMark, Store, Version};
use crate::error::Result;
use crate::model::{Place, Snapshot, VersionId};

/// When a reading began.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Moment {
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub(super) time: Timestamp,
    /// Orders it among the readings that were under way together.
    pub(super) turn: u64,
    /// The last Version that had been stored.
    last_version: VersionId,
    pub operations: OperationMark,
}

/// A reading that was not stored, because it only repeated a Version.
///
/// An older reading may yet arrive and be listed after that Version. Without this note, it would pass for the newest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct UnstoredReading {
    pub place: Place,
    pub moment: Moment,
    pub repeats: VersionId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

impl Store {
    /// The present, for a reading that is about to begin. It does not wait for the writers' lock.
    pub(crate) fn moment(&self) -> Result<Moment> {
        // Held while the catalog is read, so that a later turn never goes with an earlier catalog.
        let counter = self.file.lock_turn_counter()?;
        let catalog = self.read(|catalog| Ok(catalog.clone()))?;
        // The counter's file is not synced and may be deleted, so it alone could go back.
        let at_least = catalog.unstored.iter().map(|reading| reading.moment.turn).max().unwrap_or(0) + 1;
        let turn = match counter {
            Some(counter) => take_turn(counter, at_least).map_err(unavailable)?,
            None => at_least,
        };
        Ok(Moment {
            time: self.now(),
            turn,
            last_version: catalog.last_version(),
            operations: catalog.operation_mark(),
        })
    }

    /// The Versions of a place that are already stored and were read after `moment`. Oldest first.
    pub(super) fn read_after(&self, catalog: &Catalog, place: &Place, moment: &Moment) -> Result<Vec<Version>> {
        let mut later = Vec::new();
        for id in catalog.versions().filter(|&id| id > moment.last_version) {
            // One with no turn, such as a safety Version, dates from when it was stored. A backup is from before.
            if let Some(version) = self.intact_version(catalog, id)?
                && version.place == *place
                && version.dated.is_none()
                && version.turn.is_none_or(|turn| turn > moment.turn)
            {
                later.push(version);
            }
        }
        Ok(later)
    }

    /// Moves a reading's moment past the next readings that found just the same, since it was still true then.
    ///
    /// So the numbers stay in order unless the world really changed between captures that overlap.
    pub(super) fn last_true_at(&self, catalog: &Catalog, snapshot: &Snapshot, mut moment: Moment) -> Result<Moment> {
        let header = &snapshot.header;
        for later in self.read_after(catalog, &header.place(), &moment)? {
            let ids_hold = later.session == header.session || !header.has_session_ids();
            match later.turn {
                Some(turn) if ids_hold && later.hash == short_hash(snapshot) => {
                    moment = Moment { turn, time: later.time, ..moment };
                }
                _ => break,
            }
        }
        Ok(moment)
    }
}

fn take_turn(mut counter: File, at_least: u64) -> io::Result<u64> {
    let mut stored = Vec::new();
    counter.read_to_end(&mut stored)?;
    let last = stored.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let turn = last.wrapping_add(1).max(at_least);
    counter.rewind()?;
    counter.write_all(&turn.to_le_bytes())?;
    Ok(turn)
}
