//! Which Versions a prune is asked to keep.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Origin;
use crate::model::VersionId;

/// Each rule applies to each world and map by itself.
#[derive(Debug, Clone)]
pub(crate) struct Retention {
    /// The newest so many Versions.
    pub last: usize,
    /// The newest Version of each of the last so many days that have one.
    pub daily: usize,
    /// The same for ISO weeks.
    pub weekly: usize,
    /// Where days begin.
    pub zone: TimeZone,
}

/// All that the rules need to know of a Version. A long history's whole rows would take too much memory.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub id: VersionId,
    pub time: Timestamp,
    pub origin: Origin,
}

impl Retention {
    /// `versions` are those of one place, oldest first. The newest always stays.
    pub(super) fn kept(&self, versions: &[Candidate]) -> BTreeSet<VersionId> {
        // Applied to the captures alone as well, so that safety Versions never crowd them out.
        let captures: Vec<Candidate> =
            versions.iter().copied().filter(|version| version.origin == Origin::Capture).collect();
        let week = |date: Date| (date.iso_week_date().year(), date.iso_week_date().week());
        let mut kept = BTreeSet::new();
        for versions in [versions, &captures] {
            kept.extend(versions.iter().rev().take(self.last.max(1)).map(|version| version.id));
            // Either side of a clock's step back may be the wrong one, so neither uses up the days of the other.
            for versions in [versions, &without_steps_back(versions)] {
                kept.extend(self.newest_of_each(versions, self.daily, |date| date));
                kept.extend(self.newest_of_each(versions, self.weekly, week));
            }
        }
        kept
    }

    /// The newest Version of each of the last `count` periods that have one.
    fn newest_of_each<T: Ord>(
        &self,
        versions: &[Candidate],
        count: usize,
        period: impl Fn(Date) -> T,
    ) -> Vec<VersionId> {
        let mut seen = BTreeSet::new();
        let mut newest = Vec::new();
        for version in versions.iter().rev() {
            if newest.len() == count {
                break;
            }
            if seen.insert(period(self.zone.to_datetime(version.time).date())) {
                newest.push(version.id);
            }
        }
        newest
    }
}

/// Leaves out each Version whose time is earlier than that of one before it.
fn without_steps_back(versions: &[Candidate]) -> Vec<Candidate> {
    let mut ascending: Vec<Candidate> = Vec::new();
    for version in versions {
        if ascending.last().is_none_or(|last| last.time <= version.time) {
            ascending.push(*version);
        }
    }
    ascending
}
