//! How much time and memory an adapter gets.

use std::time::Duration;

/// What one adapter's capture or apply may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub(crate) time: Duration,
    pub(crate) memory: usize,
}

/// Five minutes and 4096 MB.
impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(300), memory: 0 }.memory_mb(4096)
    }
}

impl Limits {
    /// Sets the time.
    pub fn time(self, time: Duration) -> Self {
        Self { time, ..self }
    }

    /// Sets the memory, in units of 2²⁰ bytes.
    pub fn memory_mb(self, megabytes: usize) -> Self {
        Self { memory: megabytes.saturating_mul(1 << 20).min(isize::MAX as usize / 2), ..self }
    }
}
