//! What a time means in a history whose clock may have gone back.
//!
//! The order of the Versions is sure, and their times are not. So whatever follows a Version is taken to be later than
//! that one's time, whatever its own says.

use jiff::Timestamp;

use super::{Origin, Store, Version};
use crate::advice::Warning;
use crate::error::Result;
use crate::model::VersionId;

impl Version {
    /// Whether it says what its place was like at its time, and so can be named by one.
    pub(super) fn is_on_timeline(&self) -> bool {
        self.origin == Origin::Capture || self.dated.is_some()
    }

    /// A time that the clock had reached when this was stored. A snapshot file may have been given any.
    fn clock_reached(&self) -> Option<Timestamp> {
        match &self.dated {
            Some(dated) => Some(self.time.min(dated.imported)),
            None => (self.origin != Origin::Import).then_some(self.time),
        }
    }
}

/// The first of one place's Versions, up to the last that is no later than `time`.
pub(super) fn until(versions: &[Version], time: Timestamp, now: Timestamp) -> &[Version] {
    // A time that is yet to come is from a clock that ran ahead, and must not hide all that follows it. But whoever
    // asks for such a time knows that it is the present clock that is behind.
    let is_credible = |reached| reached <= now || time > now;
    let is_later = |version: &Version| version.clock_reached().is_some_and(|at| at > time && is_credible(at));
    let possible = &versions[..versions.iter().position(is_later).unwrap_or(versions.len())];
    let count = possible.iter().rposition(|version| version.time <= time).map_or(0, |last| last + 1);
    &possible[..count]
}

/// The position of the Version that `time` names among those of one place.
pub(super) fn position_at(versions: &[Version], time: Timestamp, now: Timestamp) -> Option<usize> {
    let possible = until(versions, time, now);
    // One from a clock that was behind came after an exact match, and so after the time.
    let exact = possible.iter().rposition(|version| version.is_on_timeline() && version.time == time);
    exact.or_else(|| possible.iter().rposition(|version| version.is_on_timeline() && version.time <= time))
}

/// A Version from a clock that was behind, if `time` names it, or would name it if its own time were believed.
pub(super) fn in_doubt(versions: &[Version], named: usize, time: Timestamp, now: Timestamp) -> Option<VersionId> {
    let own = &versions[named];
    let mut reached = versions[..named].iter().filter_map(Version::clock_reached);
    if reached.any(|reached| own.time < reached && reached <= now) {
        return Some(own.id);
    }
    let is_nearer = |later: &&Version| later.is_on_timeline() && own.time < later.time && later.time <= time;
    versions[named..].iter().rfind(is_nearer).map(Version::id)
}

impl Store {
    /// A warning if the clock is behind the newest capture or backup.
    pub(crate) fn clock_warning(&self) -> Result<Option<Warning>> {
        let newest = self.read(|catalog| self.newest_intact(catalog, Version::is_on_timeline))?;
        let now = self.now();
        Ok(newest.and_then(|newest| {
            let by = newest.clock_reached()?.duration_since(now);
            by.is_positive().then(|| Warning::ClockWentBack { version: newest.id, by: by.unsigned_abs() })
        }))
    }
}
