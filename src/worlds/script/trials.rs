//! The requests that only the check makes. `lua/host/trials.lua` answers them.

use super::wire::{List, WireTable};
use super::{Runtime, Scripts, request};
use crate::error::Result;
use crate::model::{Record, RecordRef, Records, Value};

impl<R: Runtime> Scripts<R> {
    /// Sets how the clock, the generator and `pairs` behave from now on, and perhaps runs the fixture's timers.
    pub fn provoke(&mut self, conditions: WireTable, timers: bool) -> Result<()> {
        self.converse(self.request("provoke").with("conditions", conditions).with("timers", timers), |_| Ok(()))
    }

    /// What the adapter's `read` gives for each record's id.
    pub fn read_each(&mut self, adapter: &str, records: &Records) -> Result<Vec<Option<Record>>> {
        let found = self.rewrite(self.request_to(adapter, "read"), adapter, records)?;
        Ok(found.into_iter().map(|record| record.ok()).collect())
    }

    /// Whether `upgrade` looks at a record at all. It fails for an error that no record could have avoided.
    pub fn does_upgrade_look(&mut self, record: RecordRef<'_>, from: u32) -> Result<bool> {
        let request = self
            .request_to(record.adapter(), "watch_upgrade")
            .with("adapter", record.adapter())
            .with("from", f64::from(from))
            .with("records", List([request::record(record)].into_iter()));
        Ok(self.ask(request)? == Some(true.into()))
    }

    /// The value in what Luanti's `core.serialize` writes. `None` for any other text.
    pub fn deserialize(&mut self, text: &[u8]) -> Option<Value> {
        self.ask(self.request_to("", "deserialize").with("text", text)).ok()?
    }
}
