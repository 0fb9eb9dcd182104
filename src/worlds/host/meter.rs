//! Holds each adapter to its limits during one request.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::{Limits, LuaMessage};
use crate::error::{AdapterError, AdapterFault, Error, Result};

/// What one adapter has used.
#[derive(Default)]
struct Consumption {
    time: Duration,
    reply_bytes: usize,
}

pub(super) struct Meter {
    limits: Limits,
    /// The adapter whose code is running.
    adapter: String,
    used: Consumption,
    /// What the other adapters have used. An apply may come back to one of them.
    used_by_others: BTreeMap<String, Consumption>,
    charged_until: Instant,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            adapter: "host".to_owned(),
            used: Consumption::default(),
            used_by_others: BTreeMap::new(),
            charged_until: Instant::now(),
        }
    }

    /// Waits for Lua for as long as the running adapter has time left.
    pub fn next_message(&mut self, messages: &Receiver<LuaMessage>) -> Result<LuaMessage> {
        self.charge_time();
        let time_left = self.limits.time.checked_sub(self.used.time).ok_or_else(|| self.out_of_time())?;
        messages.recv_timeout(time_left).map_err(|error| match error {
            RecvTimeoutError::Timeout => self.out_of_time(),
            RecvTimeoutError::Disconnected => self.blame(AdapterFault::Raised, "Lua ended".to_owned()),
        })
    }

    pub fn switch_to(&mut self, adapter: String) {
        self.charge_time();
        self.used_by_others.insert(std::mem::take(&mut self.adapter), std::mem::take(&mut self.used));
        self.used = self.used_by_others.remove(&adapter).unwrap_or_default();
        self.adapter = adapter;
    }

    /// Records and printed lines leave Lua's memory at once, so an endless stream of them has to be stopped here.
    pub fn charge_bytes(&mut self, bytes: usize) -> Result<()> {
        self.used.reply_bytes += bytes;
        if self.used.reply_bytes > self.limits.memory {
            return Err(self.out_of_memory());
        }
        Ok(())
    }

    fn charge_time(&mut self) {
        let now = Instant::now();
        self.used.time += now - self.charged_until;
        self.charged_until = now;
    }

    pub fn out_of_memory(&self) -> Error {
        let megabytes = self.limits.memory >> 20;
        self.blame(AdapterFault::Limit, format!("it used more than its limit of {megabytes} MB of memory"))
    }

    fn out_of_time(&self) -> Error {
        let seconds = self.limits.time.as_secs_f64();
        self.blame(AdapterFault::Limit, format!("it ran for longer than its limit of {seconds} s"))
    }

    /// An error of the running adapter.
    pub fn blame(&self, fault: AdapterFault, message: String) -> Error {
        AdapterError::new(fault, &self.adapter, message).into()
    }
}
