//! The log of operations that wrote to a world, and what each place remembers between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::block::Block;
use super::catalog::Catalog;
use super::chain::{Chain, Tip};
use super::shelves::Shelf;
use super::{Details, Origin, Store};
use crate::changes::plan::Bindings;
use crate::error::{Error, Result, StoreError};
use crate::model::{Place, Snapshot, VersionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OperationKind {
    Restore,
    Apply,
    Undo,
    Deploy,
    Migrate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// Nothing of it is in the world: it was rolled back, or is yet to be committed.
    Void,
    /// Some of it may be in the world.
    Partial,
    Done,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    #[serde(skip)]
    pub number: u64,
    pub kind: OperationKind,
    /// Such as "restore of Version 7".
    pub description: String,
    #[serde(flatten)]
    pub place: Place,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub time: Timestamp,
    pub safety: VersionId,
    pub steps: usize,
    pub state: State,
    trace: u64,
    left: u64,
    memory_before: Option<u64>,
    memory_after: Option<u64>,
}

/// What an operation touched, or may have touched.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Trace {
    /// Objects and resources, under the ids that they had before it and after it.
    pub touched: BTreeSet<String>,
    pub kernel: Vec<String>,
    /// Objects that it gave a new id.
    pub renamed: BTreeMap<String, String>,
    /// Ids that it freed and an object of another type then took.
    pub replaced: BTreeSet<String>,
    /// Creations whose reply was lost, so that their id is not known.
    pub unconfirmed: BTreeSet<String>,
    /// Whether it ran with `--recover`, and so kept the files that it replaced.
    pub kept_files: bool,
}

/// What a place remembers from one operation to the next.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Memory {
    pub bindings: Bindings,
    /// Each object as the last deploy that selected it left it.
    pub baseline: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
struct StoredMemory {
    bindings: Bindings,
    baseline: Option<u64>,
}

/// What an operation leaves behind.
pub(crate) struct Aftermath {
    pub state: State,
    pub trace: Trace,
    /// The touched objects as it left them, or as it meant to.
    pub left: Snapshot,
    pub memory: Memory,
}

fn lost(what: &str) -> Error {
    StoreError::Damaged(what.to_owned()).into()
}

impl Store {
    /// Stores the safety Version and logs the operation. `aftermath` is told the safety Version's number.
    pub(crate) fn open_operation(
        &mut self,
        (kind, description, steps): (OperationKind, &str, usize),
        before: &Snapshot,
        aftermath: impl Fn(VersionId) -> Aftermath,
    ) -> Result<Operation> {
        self.write(|store, catalog| {
            let details = Details {
                origin: Origin::Safety,
                message: Some(format!("before the {description}")),
                ..Details::default()
            };
            let safety = store.add_to(catalog, before, &details)?.version;
            catalog.last_operation += 1;
            let memory = catalog.memory_of(&safety.place);
            let operation = Operation {
                number: catalog.last_operation,
                kind,
                description: description.to_owned(),
                time: safety.time,
                safety: safety.id,
                place: safety.place,
                steps,
                state: State::Void,
                trace: 0,
                left: 0,
                memory_before: memory,
                memory_after: memory,
            };
            store.put_aftermath(catalog, operation, &aftermath(safety.id))
        })
    }

    pub(crate) fn close_operation(&mut self, operation: &Operation, aftermath: &Aftermath) -> Result<Operation> {
        self.write(|store, catalog| store.put_aftermath(catalog, operation.clone(), aftermath))
    }

    /// Says how much of a logged operation reached the world.
    pub(crate) fn settle_operation(&mut self, number: u64, state: State) -> Result<()> {
        self.write(|store, catalog| match store.operation(number)? {
            Some(operation) if operation.state != state => {
                store.put_operation(catalog, &Operation { state, ..operation })
            }
            _ => Ok(()),
        })
    }

    fn put_aftermath(&self, catalog: &mut Catalog, operation: Operation, aftermath: &Aftermath) -> Result<Operation> {
        let operation = Operation {
            state: aftermath.state,
            trace: self.attach(catalog, &aftermath.trace)?,
            left: self.attach_snapshot(catalog, &aftermath.left)?,
            memory_after: self.attach_memory(catalog, &operation.place, &aftermath.memory)?,
            ..operation
        };
        self.put_operation(catalog, &operation).map(|()| operation)
    }

    /// The place's memory changes in the same transaction, so that bindings are all or nothing too.
    fn put_operation(&self, catalog: &mut Catalog, operation: &Operation) -> Result<()> {
        let memory = if operation.state == State::Void { operation.memory_before } else { operation.memory_after };
        catalog.set_memory(&operation.place, memory);
        let json = serde_json::to_vec(operation).expect("an operation always serialises");
        self.shelves.put(Shelf::Operations, operation.number, &json)
    }

    pub(super) fn operation(&self, number: u64) -> Result<Option<Operation>> {
        let stored = self.shelves.get(Shelf::Operations, number)?.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(stored.map(|stored| Operation { number, ..stored }))
    }

    /// The operations that wrote since `oldest` was stored, newest first.
    pub(crate) fn operations_since(&self, oldest: VersionId) -> Result<Vec<Operation>> {
        self.read(|catalog| {
            let intact = catalog.operations().rev().filter_map(|number| self.operation(number).transpose());
            intact.take_while(|found| found.as_ref().map_or(true, |operation| operation.safety >= oldest)).collect()
        })
    }

    /// The last operation that wrote to a place.
    pub(crate) fn last_operation(&self, place: &Place) -> Result<Option<Operation>> {
        self.read(|catalog| {
            for number in catalog.operations().rev() {
                let operation = self.operation(number)?.ok_or_else(|| lost("the log of operations"))?;
                if operation.place == *place && operation.state != State::Void {
                    return Ok(Some(operation));
                }
            }
            Ok(None)
        })
    }

    /// What undoing an operation needs: its trace, what it left, and the memory before it.
    pub(crate) fn recall(&self, operation: &Operation) -> Result<(Trace, Snapshot, Memory)> {
        self.shelves.reading(|| {
            let trace = self.attachment(operation.trace)?.ok_or_else(|| lost("the last operation"))?;
            let left = self.attached_snapshot(operation.left)?.ok_or_else(|| lost("the last operation"))?;
            Ok((trace, left, self.attached_memory(operation.memory_before)?))
        })
    }

    pub(crate) fn memory(&self, place: &Place) -> Result<Memory> {
        self.read(|catalog| self.attached_memory(catalog.memory_of(place)))
    }

    /// Replaces a place's memory, unless an operation has changed it since it was `old`.
    pub(crate) fn revise_memory(&mut self, place: &Place, old: &Memory, new: &Memory) -> Result<()> {
        if old == new {
            return Ok(());
        }
        self.write(|store, catalog| {
            if store.attached_memory(catalog.memory_of(place))? == *old {
                let attachment = store.attach_memory(catalog, place, new)?;
                catalog.set_memory(place, attachment);
            }
            Ok(())
        })
    }

    /// Shares what has not changed with the place's present memory.
    fn attach_memory(&self, catalog: &mut Catalog, place: &Place, memory: &Memory) -> Result<Option<u64>> {
        let present = catalog.memory_of(place);
        let old = self.attached_memory(present)?;
        if old == *memory {
            return Ok(present);
        }
        let baseline = match (&memory.baseline, present) {
            (None, _) => None,
            (_, Some(present)) if old.baseline == memory.baseline => self.baseline_of(present)?,
            (Some(baseline), _) => Some(self.attach_snapshot(catalog, baseline)?),
        };
        self.attach(catalog, &StoredMemory { bindings: memory.bindings.clone(), baseline }).map(Some)
    }

    pub(super) fn attached_memory(&self, number: Option<u64>) -> Result<Memory> {
        let Some(number) = number else { return Ok(Memory::default()) };
        let stored: StoredMemory = self.attachment(number)?.ok_or_else(|| lost("the list of bindings"))?;
        let baseline =
            stored.baseline.map(|number| self.attached_snapshot(number)?.ok_or_else(|| lost("the drift baseline")));
        Ok(Memory { bindings: stored.bindings, baseline: baseline.transpose()? })
    }

    fn baseline_of(&self, memory: u64) -> Result<Option<u64>> {
        Ok(self.attachment::<StoredMemory>(memory)?.and_then(|stored| stored.baseline))
    }

    /// The attachments that the places' memories and the undoing of these operations need.
    pub(super) fn needed_attachments(&self, catalog: &Catalog, undoable: &[Operation]) -> Result<BTreeSet<u64>> {
        let mut needed: BTreeSet<u64> =
            undoable.iter().flat_map(|operation| [operation.trace, operation.left]).collect();
        let around = undoable.iter().flat_map(|operation| [operation.memory_before, operation.memory_after]).flatten();
        for memory in around.chain(catalog.memories.iter().map(|(_, memory)| *memory)) {
            needed.extend(self.baseline_of(memory)?.into_iter().chain([memory]));
        }
        Ok(needed)
    }

    fn attach_bytes(&self, catalog: &mut Catalog, bytes: &[u8]) -> Result<u64> {
        let number = catalog.new_attachment();
        self.shelves.put(Shelf::Attachments, number, bytes).map(|()| number)
    }

    fn attach(&self, catalog: &mut Catalog, value: &impl Serialize) -> Result<u64> {
        let json = serde_json::to_vec(value).expect("an attachment always serialises");
        self.attach_bytes(catalog, &zstd::encode_all(json.as_slice(), 3).expect("compressing into memory cannot fail"))
    }

    fn attachment<T: DeserializeOwned>(&self, number: u64) -> Result<Option<T>> {
        let decode = |stored: Vec<u8>| serde_json::from_slice(&zstd::decode_all(stored.as_slice()).ok()?).ok();
        Ok(self.shelves.get(Shelf::Attachments, number)?.and_then(decode))
    }

    fn attach_snapshot(&self, catalog: &mut Catalog, snapshot: &Snapshot) -> Result<u64> {
        self.attach_bytes(catalog, &Tip::advance(None, snapshot, 0).1.expect("a keyframe has bytes"))
    }

    fn attached_snapshot(&self, number: u64) -> Result<Option<Snapshot>> {
        let decode = |stored: Vec<u8>| Some(Chain(vec![(0, Arc::new(Block::decode(&stored)?))]).tip()?.snapshot);
        Ok(self.shelves.get(Shelf::Attachments, number)?.and_then(decode))
    }
}
