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

/// The command that wrote to a world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperationKind {
    /// It made the world match one of its Versions.
    Restore,
    /// It carried out a saved plan.
    Apply,
    /// It put back what the operation before it wrote.
    Undo,
    /// It made the world match another world's Version.
    Deploy,
    /// It placed copies of a Version's objects.
    Migrate,
}

/// How much of an operation reached the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperationState {
    /// Nothing of it is in the world: it was rolled back, or is yet to be committed.
    Void,
    /// Some of it may be in the world.
    Partial,
    /// All of it is in the world.
    Done,
}

/// An entry in the log of what has been written to the worlds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    #[serde(skip)]
    pub(crate) number: u64,
    /// The command.
    pub kind: OperationKind,
    /// Such as "restore of Version 7".
    pub description: String,
    /// Where it wrote.
    #[serde(flatten)]
    pub place: Place,
    /// When it began.
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub time: Timestamp,
    /// Who asked for it, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// The Version that holds the world as it was before.
    pub safety: VersionId,
    /// How many steps its plan had.
    pub steps: usize,
    /// How much of it reached the world.
    pub state: OperationState,
    trace: u64,
    left: u64,
    #[serde(rename = "memory_before")]
    tracking_before: Option<u64>,
    #[serde(rename = "memory_after")]
    tracking_after: Option<u64>,
}

/// An operation that is about to be logged.
pub(crate) struct NewOperation<'a> {
    pub kind: OperationKind,
    pub description: &'a str,
    pub steps: usize,
    /// What becomes its safety Version.
    pub before: &'a Snapshot,
}

/// What undoing an operation needs.
pub(crate) struct UndoRecord {
    pub trace: Trace,
    /// The touched objects as it left them.
    pub left: Snapshot,
    pub tracking_before: Tracking,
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

/// What a place keeps track of from one operation to the next.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Tracking {
    pub bindings: Bindings,
    /// Each object as the last deploy that selected it left it.
    pub baseline: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
struct StoredTracking {
    bindings: Bindings,
    baseline: Option<u64>,
}

/// What an operation leaves behind.
pub(crate) struct OperationResult {
    pub state: OperationState,
    pub trace: Trace,
    /// The touched objects as it left them, or as it meant to.
    pub left: Snapshot,
    pub tracking: Tracking,
}

fn lost(what: &str) -> Error {
    StoreError::Damaged(what.to_owned()).into()
}

impl Store {
    /// Stores the safety Version and logs the operation. `result` is told the safety Version's number.
    pub(crate) fn open_operation(
        &mut self,
        new: &NewOperation<'_>,
        result: impl Fn(VersionId) -> OperationResult,
    ) -> Result<Operation> {
        let NewOperation { kind, description, steps, before } = *new;
        self.write(|store, catalog| {
            let details = Details {
                origin: Origin::Safety,
                message: Some(format!("before the {description}")),
                ..Details::default()
            };
            let safety = store.add_to(catalog, before, &details)?.version;
            catalog.last_operation += 1;
            let tracking = catalog.tracking_of(&safety.place);
            let operation = Operation {
                number: catalog.last_operation,
                kind,
                description: description.to_owned(),
                time: safety.time,
                actor: safety.actor,
                safety: safety.id,
                place: safety.place,
                steps,
                state: OperationState::Void,
                trace: 0,
                left: 0,
                tracking_before: tracking,
                tracking_after: tracking,
            };
            store.put_result(catalog, operation, &result(safety.id))
        })
    }

    pub(crate) fn close_operation(&mut self, operation: &Operation, result: &OperationResult) -> Result<Operation> {
        self.write(|store, catalog| store.put_result(catalog, operation.clone(), result))
    }

    /// Says how much of a logged operation reached the world.
    pub(crate) fn set_operation_state(&mut self, number: u64, state: OperationState) -> Result<()> {
        self.write(|store, catalog| match store.operation(number)? {
            Some(operation) if operation.state != state => {
                store.put_operation(catalog, &Operation { state, ..operation })
            }
            _ => Ok(()),
        })
    }

    fn put_result(&self, catalog: &mut Catalog, operation: Operation, result: &OperationResult) -> Result<Operation> {
        let operation = Operation {
            state: result.state,
            trace: self.attach(catalog, &result.trace)?,
            left: self.attach_snapshot(catalog, &result.left)?,
            tracking_after: self.attach_tracking(catalog, &operation.place, &result.tracking)?,
            ..operation
        };
        self.put_operation(catalog, &operation).map(|()| operation)
    }

    /// The place's tracking changes in the same transaction, so that bindings are all or nothing too.
    fn put_operation(&self, catalog: &mut Catalog, operation: &Operation) -> Result<()> {
        let tracking =
            if operation.state == OperationState::Void { operation.tracking_before } else { operation.tracking_after };
        catalog.set_tracking(&operation.place, tracking);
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
                if operation.place == *place && operation.state != OperationState::Void {
                    return Ok(Some(operation));
                }
            }
            Ok(None)
        })
    }

    pub(crate) fn undo_record(&self, operation: &Operation) -> Result<UndoRecord> {
        self.shelves.reading(|| {
            let trace = self.attachment(operation.trace)?.ok_or_else(|| lost("the last operation"))?;
            let left = self.attached_snapshot(operation.left)?.ok_or_else(|| lost("the last operation"))?;
            Ok(UndoRecord { trace, left, tracking_before: self.attached_tracking(operation.tracking_before)? })
        })
    }

    pub(crate) fn tracking(&self, place: &Place) -> Result<Tracking> {
        self.read(|catalog| self.attached_tracking(catalog.tracking_of(place)))
    }

    /// Replaces a place's tracking, unless an operation has changed it since it was `old`.
    pub(crate) fn revise_tracking(&mut self, place: &Place, old: &Tracking, new: &Tracking) -> Result<()> {
        if old == new {
            return Ok(());
        }
        self.write(|store, catalog| {
            if store.attached_tracking(catalog.tracking_of(place))? == *old {
                let attachment = store.attach_tracking(catalog, place, new)?;
                catalog.set_tracking(place, attachment);
            }
            Ok(())
        })
    }

    /// Shares what has not changed with the place's present tracking.
    fn attach_tracking(&self, catalog: &mut Catalog, place: &Place, tracking: &Tracking) -> Result<Option<u64>> {
        let present = catalog.tracking_of(place);
        let old = self.attached_tracking(present)?;
        if old == *tracking {
            return Ok(present);
        }
        let baseline = match (&tracking.baseline, present) {
            (None, _) => None,
            (_, Some(present)) if old.baseline == tracking.baseline => self.baseline_of(present)?,
            (Some(baseline), _) => Some(self.attach_snapshot(catalog, baseline)?),
        };
        self.attach(catalog, &StoredTracking { bindings: tracking.bindings.clone(), baseline }).map(Some)
    }

    pub(super) fn attached_tracking(&self, number: Option<u64>) -> Result<Tracking> {
        let Some(number) = number else { return Ok(Tracking::default()) };
        let stored: StoredTracking = self.attachment(number)?.ok_or_else(|| lost("the list of bindings"))?;
        let baseline =
            stored.baseline.map(|number| self.attached_snapshot(number)?.ok_or_else(|| lost("the drift baseline")));
        Ok(Tracking { bindings: stored.bindings, baseline: baseline.transpose()? })
    }

    fn baseline_of(&self, tracking: u64) -> Result<Option<u64>> {
        Ok(self.attachment::<StoredTracking>(tracking)?.and_then(|stored| stored.baseline))
    }

    /// The attachments that the places' trackings and the undoing of these operations need.
    pub(super) fn needed_attachments(&self, catalog: &Catalog, undoable: &[Operation]) -> Result<BTreeSet<u64>> {
        let mut needed: BTreeSet<u64> =
            undoable.iter().flat_map(|operation| [operation.trace, operation.left]).collect();
        let around =
            undoable.iter().flat_map(|operation| [operation.tracking_before, operation.tracking_after]).flatten();
        for tracking in around.chain(catalog.trackings.iter().map(|(_, tracking)| *tracking)) {
            needed.extend(self.baseline_of(tracking)?.into_iter().chain([tracking]));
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
