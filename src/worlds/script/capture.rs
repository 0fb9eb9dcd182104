//! Asks adapters for their objects, and builds a snapshot of what they send.

use std::collections::BTreeMap;

use super::reply::{ReplyEvent, garbled};
use super::{OnProgress, Progress, Runtime, Scripts};
use crate::advice::Warning;
use crate::error::{AdapterError, AdapterFault, Error, Result};
use crate::model::registry::Registry;
use crate::model::{Bounds, Header, RecordRef, RecordsBuilder, Snapshot, UNREADABLE, Value, id};

const RECORDS_PER_REPORT: usize = 512;

impl<R: Runtime> Scripts<R> {
    /// Captures exactly these adapters. With `atomic`, a game does so within one server step.
    pub fn capture(&mut self, adapters: &[String], atomic: bool) -> Result<Snapshot> {
        let registry = self.registry()?;
        let mut header = self.header.clone();
        header.adapters = adapters.iter().map(|id| (id.clone(), registry[id].stamp.clone())).collect();
        let mut collector = SnapshotCollector {
            registry,
            header,
            records: RecordsBuilder::default(),
            unreadable: BTreeMap::new(),
            progress: self.progress.clone(),
        };
        for adapter in adapters {
            if let Some(caveat) = self.caveats.get(adapter) {
                self.warn(caveat.clone());
            }
        }
        self.unsaved.clear();
        let request = self.request("capture").with("adapters", adapters).with("atomic", atomic);
        self.converse(request, |event| collector.add(event))?;

        let SnapshotCollector { header, records, unreadable, .. } = collector;
        if !unreadable.is_empty() {
            self.warn(Warning::Unreadable(unreadable));
        }
        Ok(Snapshot { header, records: records.finish().map_err(duplicate_id)? })
    }
}

/// What has arrived of a capture.
struct SnapshotCollector {
    registry: Registry,
    header: Header,
    records: RecordsBuilder,
    /// The objects that their adapters found damaged, with the cause, by id.
    unreadable: BTreeMap<String, Option<String>>,
    progress: Option<OnProgress>,
}

impl SnapshotCollector {
    fn add(&mut self, event: ReplyEvent<'_>) -> Result<()> {
        match event {
            ReplyEvent::Record(record) => self.add_record(record)?,
            ReplyEvent::Cover(adapter, boxes) => self.set_cover(adapter, boxes)?,
            ReplyEvent::Resource(id, value) => self.add_resource(id, value)?,
            ReplyEvent::Sliced => self.header.sliced = true,
            _ => {}
        }
        Ok(())
    }

    fn add_record(&mut self, record: RecordRef<'_>) -> Result<()> {
        if self.header.flaw_in(record.id).is_some() {
            return Err(not_asked(record.adapter()));
        }
        if record.kind() == UNREADABLE {
            self.unreadable.insert(record.id.to_owned(), record.label().map(|cause| cause.to_string()));
        }
        if let Some(report) = &self.progress
            && self.records.len().is_multiple_of(RECORDS_PER_REPORT)
        {
            report(Progress::Reading(self.records.len()));
        }
        self.records.push(record);
        Ok(())
    }

    fn set_cover(&mut self, adapter: &str, mut boxes: Vec<Bounds>) -> Result<()> {
        let stamp = self.header.adapters.get_mut(adapter).ok_or_else(|| not_asked(adapter))?;
        // The cover is part of the content hash, which must not depend on the order in which boxes were named.
        boxes.sort_by(|a, b| (a.min, a.max).partial_cmp(&(b.min, b.max)).expect("corners are finite"));
        boxes.dedup();
        stamp.cover = Some(boxes);
        Ok(())
    }

    fn add_resource(&mut self, id: String, value: Value) -> Result<()> {
        if id::is_layout(&id) && self.header.flaw_in(&id).is_none() {
            self.header.kernel.insert(id, value);
            return Ok(());
        }
        let adapter = id::adapter(&id);
        let declared = self.registry.get(adapter).and_then(|adapter| adapter.resources.get(id::local(&id)));
        let resource = match declared {
            Some(resource) if self.header.flaw_in(&id).is_none() => resource,
            _ => return Err(not_asked(adapter)),
        };
        if resource.kernel {
            self.header.kernel.insert(id, value);
        } else {
            self.header.resources.insert(id, value);
        }
        Ok(())
    }
}

fn not_asked(adapter: &str) -> Error {
    garbled(&format!("data of adapter {adapter}, which was not asked"))
}

fn duplicate_id(id: String) -> AdapterError {
    let error = AdapterError::new(AdapterFault::DuplicateId, id::adapter(&id), "two records have this id");
    AdapterError { callback: Some("capture".to_owned()), id: Some(id), ..error }
}
