//! Which Versions a prune is asked to keep.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Origin, Version};
use crate::model::VersionId;

/// Each rule applies to each world and map by itself.
#[derive(Debug, Clone)]
pub(crate) struct Retention {
    pub last: usize,
    /// The newest Version of each of the last so many days that have one.
    pub daily: usize,
    pub weekly: usize,
    pub zone: TimeZone,
}

impl Retention {
    /// `versions` are those of one place, oldest first. The newest always stays.
    pub(super) fn kept(&self, versions: &[&Version]) -> BTreeSet<VersionId> {
        // Applied to the captures alone as well, so that safety Versions never crowd them out.
        let captures: Vec<&Version> =
            versions.iter().copied().filter(|version| version.origin == Origin::Capture).collect();
        let week = |date: Date| (date.iso_week_date().year(), date.iso_week_date().week());
        let mut kept = BTreeSet::new();
        for versions in [versions, &captures] {
            kept.extend(versions.iter().rev().take(self.last.max(1)).map(|version| version.id));
            kept.extend(self.newest_of_each(versions, |date| date).take(self.daily));
            kept.extend(self.newest_of_each(versions, week).take(self.weekly));
        }
        kept
    }

    fn newest_of_each<T: Ord>(
        &self,
        versions: &[&Version],
        period: impl Fn(Date) -> T,
    ) -> impl Iterator<Item = VersionId> {
        let mut seen = BTreeSet::new();
        let is_first = move |version: &&&Version| seen.insert(period(self.zone.to_datetime(version.time).date()));
        versions.iter().rev().filter(is_first).map(|version| version.id)
    }
}
