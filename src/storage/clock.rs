//! Where the time comes from.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The time that Versions are stamped with, and the zone in which people name times and days.
pub trait Clock: Send + Sync {
    /// The present. By default it is the system's.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// The local zone. It is asked for only when it is needed, since finding the system's takes a while.
    fn zone(&self) -> TimeZone;
}

pub(crate) struct UtcClock;

impl Clock for UtcClock {
    fn zone(&self) -> TimeZone {
        TimeZone::UTC
    }
}

/// The clock of a [`Store`](crate::Store) that is opened by itself.
pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn zone(&self) -> TimeZone {
        TimeZone::system()
    }
}
