//! Removes, creates and updates with values that the adapter has itself captured, and so must be able to write.

use std::collections::BTreeSet;

use super::losses::Cause;
use super::rotation::{reparent_one, rotate_values};
use super::{Attempted, RoundTrip};
use crate::changes::plan::{Step, StepData};
use crate::error::Result;
use crate::model::{Record, RecordRef, Snapshot, UNREADABLE, whole_of};
use crate::ops::check::kinds::FindingKind;
use crate::ops::check::swaps::shifted_ids;

impl RoundTrip<'_> {
    /// Each trial takes those before it for granted, so the first that fails is the last.
    pub(super) fn try_writes(&mut self) -> Result<()> {
        if !self.adapter.can_remove {
            self.try_shortened_lists()?;
            if self.adapter.can_create {
                self.remark("with no `remove`, `create` cannot be tried");
            }
        } else if !self.try_removals()? {
            return Ok(());
        }
        if !self.adapter.can_update {
            return self.try_new_ids();
        }
        let records: Vec<Record> = self.original.records.iter().collect();
        let Some(rotated) = self.try_updates(&records)? else { return Ok(()) };
        self.try_made_up_values(&records, &rotated)?;
        self.try_new_ids()
    }

    /// Removing one object shows harm to the others, and removing all tries every type of object.
    fn try_removals(&mut self) -> Result<bool> {
        let original = self.original.clone();
        let parents: BTreeSet<&str> = original.records.packed().filter_map(RecordRef::parent).collect();
        let childless = original.records.packed().find(|record| !parents.contains(record.id));
        let goes = |record: RecordRef<'_>, one: RecordRef<'_>| {
            record.id == one.id || whole_of(one).is_some() && whole_of(record) == whole_of(one)
        };
        let without_one = original.keeping(|record| !childless.is_some_and(|one| goes(record, one)));
        Ok(self.remove_and_create(&without_one)? && self.remove_and_create(&self.state_of(&[]))?)
    }

    fn remove_and_create(&mut self, rest: &Snapshot) -> Result<bool> {
        self.restart()?;
        let removed = self.go_to(rest)?;
        let shifted = shifted_ids(&self.original, &self.now.snapshot);
        for id in &shifted {
            self.note_list_position(FindingKind::ListPositionId, id);
        }
        if !shifted.is_empty() || !self.judge("remove", removed)? {
            return Ok(false);
        }
        self.note_own_data()?;
        self.try_read_of_removed()?;
        if !self.adapter.can_create {
            return Ok(true);
        }
        let created = self.go_to(&self.original.clone())?;
        Ok(self.judge("create", created)? && self.judge_links() && self.judge_saved_data(Cause::Recreation)?)
    }

    /// Gives the records with the values that `update` has been seen to write. `None` if it is at fault.
    fn try_updates(&mut self, records: &[Record]) -> Result<Option<Vec<Record>>> {
        // One object first, so that the others can show harm.
        for count in [1, records.len()] {
            self.restart()?;
            let objects = self.now.snapshot.records.packed().filter(|record| record.kind() != UNREADABLE);
            let updated = self.run_steps(objects.take(count).map(update_to_itself).collect())?;
            if !self.judge("update", updated)? || !self.judge_saved_data(Cause::Update)? {
                return Ok(None);
            }
        }

        let mut rotated = rotate_values(records, &self.adapter);
        self.restart()?;
        let updated = self.go_to(&self.state_of(&rotated))?;
        if self.is_refused_duplicate(&updated) {
            // The probes give each field a value of its own instead.
            rotated = records.to_vec();
        } else if !self.judge("update", updated)? || !self.update_back()? {
            return Ok(None);
        }

        if let Some(reparented) = reparent_one(records).filter(|_| !self.adapter.is_readonly("parent")) {
            self.restart()?;
            let updated = self.go_to(&self.state_of(&reparented))?;
            if !self.is_refused_duplicate(&updated) && !self.judge("update", updated)? {
                return Ok(None);
            }
        }
        Ok(Some(rotated))
    }

    fn update_back(&mut self) -> Result<bool> {
        let updated = self.go_to(&self.original.clone())?;
        Ok(self.is_refused_duplicate(&updated)
            || self.judge("update", updated)? && self.judge_saved_data(Cause::Update)?)
    }

    /// A database that forbids two objects the same values is no fault of the adapter's.
    fn is_refused_duplicate(&self, attempted: &Attempted) -> bool {
        attempted.is_err() && self.world.database_refused_duplicate()
    }

    pub(super) fn note_list_position(&mut self, kind: FindingKind, id: &str) {
        let message = "the ids are list positions: with one object gone, the next has its id".to_owned();
        let hint = "Take the localId from a key that the addon saves, or else from the object's position.";
        self.note(kind, Some(id), None, message, hint.to_owned());
    }
}

fn update_to_itself(object: RecordRef<'_>) -> Step {
    Step::new(object.id, StepData::Update { expected: object.to_buf(), target: object.to_buf() })
}
