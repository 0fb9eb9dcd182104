//! The log of operations that wrote to a world, with what it takes to undo them.
//!
//! An operation is logged before it writes, with the result that it expects, so that a crash leaves enough to undo.
//! It is logged again with its real result afterwards.
//!
//! An operation on all of a world's maps has a row for each map that it changes. They are logged in one transaction,
//! and change their state in one.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::table::StoreTable;
use super::{Baselines, Details, Origin, Store, TrackingUpdate, damaged_part, unless_damaged};
use crate::changes::identity::Identities;
use crate::changes::nodes::MapEdit;
use crate::error::Result;
use crate::model::terrain::NodePos;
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
    /// How many nodes of a whole map its plan had, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<usize>,
    /// How much of it reached the world.
    pub state: OperationState,
    /// For an operation on all maps, the number of its first row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) joint: Option<u64>,
    /// The attachment with its [`Trace`].
    pub(super) trace: u64,
    /// The attachment with the touched objects as it left them.
    left: u64,
    /// The attachment with the place's tracking before it, and below after it.
    #[serde(rename = "memory_before")]
    pub(super) tracking_before: Option<u64>,
    #[serde(rename = "memory_after")]
    pub(super) tracking_after: Option<u64>,
}

/// A point in the log. A reading that began there may be from before any operation that was logged later.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct OperationMark(pub(super) u64);

/// An operation that is about to be logged.
pub(crate) struct NewOperation<'a> {
    pub kind: OperationKind,
    pub description: &'a str,
    pub steps: usize,
    pub nodes: Option<usize>,
    /// What becomes its safety Version.
    pub before: &'a Snapshot,
}

/// What undoing an operation needs.
pub(crate) struct UndoRecord {
    pub trace: Trace,
    /// The touched objects as it left them.
    pub left: Snapshot,
    pub baselines_before: Baselines,
    pub identities_before: Identities,
    pub identities_after: Identities,
}

/// What an operation touched, or may have touched.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Trace {
    /// Objects and resources, under the ids that they had before it and after it.
    pub touched: BTreeSet<String>,
    /// The ids of the kernel state that it set.
    pub kernel: Vec<String>,
    /// Ids that it freed and an object of another type then took.
    pub replaced: BTreeSet<String>,
    /// Creations whose reply was lost, so that their id is not known.
    pub unconfirmed: BTreeSet<String>,
    /// Whether it ran with `--recover`, and so kept the files that it replaced.
    pub kept_files: bool,
    /// What it wrote to a whole map, or may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub map_edit: Option<MapEdit>,
    /// The nodes of that which it is known to have left alone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unwritten_nodes: BTreeSet<NodePos>,
}

/// What an operation leaves behind.
pub(crate) struct OperationResult {
    pub state: OperationState,
    pub trace: Trace,
    /// The touched objects as it left them, or as it meant to.
    pub left: Snapshot,
    pub tracking: TrackingUpdate,
}

impl Store {
    /// Stores each map's safety Version and logs the operation for it, all or none.
    ///
    /// `result` is told the map's index.
    pub(crate) fn open_operation(
        &mut self,
        maps: &[NewOperation<'_>],
        is_joint: bool,
        result: impl Fn(usize) -> OperationResult,
    ) -> Result<Vec<Operation>> {
        self.write_confirmed(|store, catalog| {
            let joint = is_joint.then_some(catalog.last_operation + 1);
            let last_before = catalog.last_version();
            let mut operations = Vec::new();
            for (index, new) in maps.iter().enumerate() {
                let operation = Operation { joint, ..store.begin_row(catalog, new)? };
                operations.push(store.put_result(catalog, operation, &result(index))?);
            }
            let safeties: Vec<VersionId> = operations.iter().map(|operation| operation.safety).collect();
            store.join(catalog, &safeties, last_before)?;
            Ok(operations)
        })
    }

    /// Stores a map's safety Version, and numbers its row.
    fn begin_row(&self, catalog: &mut Catalog, new: &NewOperation<'_>) -> Result<Operation> {
        let NewOperation { kind, description, steps, nodes, before } = *new;
        let details = Details {
            origin: Origin::Safety,
            message: Some(format!("before the {description}")),
            ..Details::default()
        };
        let safety = self.add_version(catalog, before, &details)?.version;
        catalog.last_operation += 1;
        let tracking = catalog.tracking_of(&safety.place);
        Ok(Operation {
            number: catalog.last_operation,
            kind,
            description: description.to_owned(),
            time: safety.time,
            actor: safety.actor,
            safety: safety.id,
            place: safety.place,
            steps,
            nodes,
            state: OperationState::Void,
            joint: None,
            // `put_result` attaches these two.
            trace: 0,
            left: 0,
            tracking_before: tracking,
            tracking_after: tracking,
        })
    }

    /// Replaces the result that an operation was opened with.
    pub(crate) fn close_operation(&mut self, operation: &Operation, result: &OperationResult) -> Result<Operation> {
        self.write(|store, catalog| store.put_result(catalog, operation.clone(), result))
    }

    /// Says how much of a commit reached the world, on every map that it wrote to.
    pub(crate) fn set_operation_state(&mut self, commit: u64, state: OperationState) -> Result<()> {
        self.write_confirmed(|store, catalog| {
            for operation in store.rows_of(catalog, commit)? {
                if operation.state != state {
                    store.put_operation(catalog, &Operation { state, ..operation })?;
                }
            }
            Ok(())
        })
    }

    /// The intact rows that have this [`Operation::commit_number`].
    fn rows_of(&self, catalog: &Catalog, commit: u64) -> Result<Vec<Operation>> {
        let mut rows = Vec::new();
        for number in commit..=catalog.last_operation.max(commit) {
            match self.operation(number)? {
                Some(operation) if operation.commit_number() == commit => rows.push(operation),
                Some(_) => break,
                None => {}
            }
        }
        Ok(rows)
    }

    fn put_result(&self, catalog: &mut Catalog, operation: Operation, result: &OperationResult) -> Result<Operation> {
        let operation = Operation {
            state: result.state,
            trace: self.attach_json(catalog, &result.trace)?,
            left: self.attach_snapshot(catalog, &result.left)?,
            tracking_after: self.attach_update(
                catalog,
                operation.tracking_before,
                &result.tracking,
                operation.safety,
            )?,
            ..operation
        };
        self.put_operation(catalog, &operation)?;
        Ok(operation)
    }

    /// The place's tracking changes in the same transaction, so that it is all or nothing too.
    fn put_operation(&self, catalog: &mut Catalog, operation: &Operation) -> Result<()> {
        let tracking =
            if operation.state == OperationState::Void { operation.tracking_before } else { operation.tracking_after };
        catalog.set_tracking(&operation.place, tracking);
        self.put_row(operation)
    }

    /// Gives an operation other attachments for its trackings.
    pub(super) fn replace_trackings_of(
        &self,
        operation: Operation,
        mut new: impl FnMut(Option<u64>, &Place) -> Result<Option<u64>>,
    ) -> Result<()> {
        let tracking_before = new(operation.tracking_before, &operation.place)?;
        let tracking_after = new(operation.tracking_after, &operation.place)?;
        self.put_row(&Operation { tracking_before, tracking_after, ..operation })
    }

    fn put_row(&self, operation: &Operation) -> Result<()> {
        let json = serde_json::to_vec(operation).expect("an operation always serialises");
        self.file.put(StoreTable::Operations, operation.number, &json)
    }

    /// `None` if its row is damaged.
    pub(super) fn operation(&self, number: u64) -> Result<Option<Operation>> {
        let stored = self.json_row(StoreTable::Operations, number)?;
        Ok(stored.map(|stored| Operation { number, ..stored }))
    }

    /// The operations that wrote since `oldest` was stored, newest first. Damaged ones are left out.
    pub(crate) fn operations_since(&self, oldest: VersionId) -> Result<Vec<Operation>> {
        self.read(|catalog| {
            let mut operations = Vec::new();
            for number in catalog.operations().rev() {
                let Some(operation) = self.operation(number)? else { continue };
                if operation.safety < oldest {
                    break;
                }
                operations.push(operation);
            }
            Ok(operations)
        })
    }

    /// The end of the log as it is now.
    pub(crate) fn operation_mark(&self) -> Result<OperationMark> {
        self.read(|catalog| Ok(catalog.operation_mark()))
    }

    /// Whether an operation on a place has been logged since `mark`, or for all that is known may have been.
    pub(crate) fn has_operation_since(&self, mark: OperationMark, place: &Place) -> Result<bool> {
        self.read(|catalog| {
            for number in catalog.operations().rev().take_while(|&number| number > mark.0) {
                if self.operation(number)?.is_none_or(|operation| operation.place == *place) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// The last operation that wrote to a place. A damaged row on the way is an error, since it may be that one.
    pub(crate) fn last_operation(&self, place: &Place) -> Result<Option<Operation>> {
        self.read(|catalog| {
            for number in catalog.operations().rev() {
                let operation = self.operation(number)?.ok_or_else(|| damaged_part("the log of operations"))?;
                if operation.wrote_to(place) {
                    return Ok(Some(operation));
                }
            }
            Ok(None)
        })
    }

    /// The operations that `undo` may be asked for: each place's last one that wrote, and any void ones after it,
    /// since recovery from a crash may yet find that those wrote too.
    pub(super) fn undoable(&self, catalog: &Catalog) -> Result<Vec<Operation>> {
        let mut undoable: Vec<Operation> = Vec::new();
        for number in catalog.operations().rev() {
            let Some(operation) = self.operation(number)? else { continue };
            if !undoable.iter().any(|later| later.wrote_to(&operation.place)) {
                undoable.push(operation);
            }
        }
        Ok(undoable)
    }

    pub(crate) fn undo_record(&self, operation: &Operation) -> Result<UndoRecord> {
        self.file.reading(|| {
            let damage = || damaged_part("the last operation");
            Ok(UndoRecord {
                trace: self.attached_json(operation.trace)?.ok_or_else(damage)?,
                left: self.attached_snapshot(operation.left)?.ok_or_else(damage)?,
                baselines_before: self.baselines_in(operation.tracking_before)?,
                identities_before: self.identities_in(operation.tracking_before, &operation.place)?,
                identities_after: self.identities_in(operation.tracking_after, &operation.place)?,
            })
        })
    }

    /// The attachments that the places' trackings and the undoing of these operations need.
    pub(super) fn needed_attachments(&self, catalog: &Catalog, undoable: &[Operation]) -> Result<BTreeSet<u64>> {
        let mut needed = BTreeSet::new();
        let mut trackings: Vec<u64> = catalog.trackings.iter().map(|(_, tracking)| *tracking).collect();
        for operation in undoable {
            needed.extend([operation.trace, operation.left]);
            trackings.extend(operation.tracking_before);
            trackings.extend(operation.tracking_after);
        }
        for tracking in trackings {
            needed.insert(tracking);
            needed.extend(unless_damaged(self.rows_of_tracking(Some(tracking)))?.into_iter().flatten());
        }
        Ok(needed)
    }
}

impl Operation {
    /// The number under which its journal and its kept files go. The rows of an operation on all maps share it.
    pub(crate) fn commit_number(&self) -> u64 {
        self.joint.unwrap_or(self.number)
    }

    fn wrote_to(&self, place: &Place) -> bool {
        self.place == *place && self.state != OperationState::Void
    }
}
