//! Tries `read`, `place`, `upgrade` and the resources' `set`.

use std::collections::BTreeSet;

use super::field::{Field, near};
use super::losses::Cause;
use super::{RoundTrip, tolerating_adapter};
use crate::changes::diff::{Aliases, Comparer, same_value};
use crate::changes::plan::{Destination, Placement, Step, StepData};
use crate::error::{AdapterError, Result};
use crate::model::registry::Resource;
use crate::model::tolerance::same_position;
use crate::model::{Record, Records, Snapshot, UNREADABLE, Value, id};
use crate::ops::check::findings::Explanation;
use crate::ops::check::kinds::FindingKind;
use crate::worlds::World;

/// A `read` may load the whole source each time, so it is not tried on every object of a large world.
const MOST_READS: usize = 300;
/// Whole blocks in either game.
const OFFSET: [f64; 3] = [16.0; 3];

impl RoundTrip<'_> {
    pub(super) fn try_read(&mut self) -> Result<()> {
        if !self.adapter.can_read {
            return Ok(());
        }
        self.restart()?;
        let captured = self.now.snapshot.clone();
        let stride = captured.records.len().div_ceil(MOST_READS);
        let sample = Records::of(captured.records.packed().step_by(stride));
        let aliases = Aliases::default();
        let comparer = Comparer::new(&captured.header, &captured.header, &aliases);
        for (record, found) in sample.packed().zip(self.read_each(&sample)?) {
            let Some(found) = found.filter(|found| found.id == record.id) else {
                self.note_read(record.id, None, "`read` does not give this object".to_owned());
                continue;
            };
            for field in comparer.fields(record, found.pack().as_ref()) {
                let show = |value| captured.header.show(record.id, &field.path, Option::as_ref(value));
                let message = format!("`read` gives {}, and `capture` {}", show(&field.after), show(&field.before));
                self.note_read(record.id, Some(&field.path), message);
            }
        }
        Ok(())
    }

    /// Call it when objects have just been removed.
    pub(super) fn try_read_of_removed(&mut self) -> Result<()> {
        if !self.adapter.can_read {
            return Ok(());
        }
        let removed = self.original.records.packed().filter(|record| !self.now.snapshot.records.contains(record.id));
        let removed = Records::of(removed.take(1));
        for (id, _) in removed.ids().zip(self.read_each(&removed)?).filter(|(_, found)| found.is_some()) {
            self.note_read(id, None, "`read` still gives it after its removal".to_owned());
        }
        Ok(())
    }

    /// None at all if `read` fails, which is noted.
    fn read_each(&mut self, records: &Records) -> Result<Vec<Option<Record>>> {
        self.called.insert("read");
        let found = tolerating_adapter(self.world.scripts.read_each(self.id, records))?;
        Ok(found.inspect_err(|error| self.note_failure(FindingKind::ReadDiffers, error)).unwrap_or_default())
    }

    fn note_read(&mut self, id: &str, path: Option<&str>, message: String) {
        let hint =
            "A live restore would take such an object for changed. Have both build their record in one function.";
        self.note(FindingKind::ReadDiffers, Some(id), path, message, hint.to_owned());
    }

    fn note_failure(&mut self, kind: FindingKind, error: &AdapterError) {
        self.findings.note(self.id, kind, error.id.as_deref(), None, || Explanation::of_error(error));
    }

    /// Moves all objects as a migration does, and creates them in an emptied world.
    pub(super) fn try_place(&mut self) -> Result<()> {
        let placeable = self.original.keeping(|record| record.pos().is_some() && record.kind() != UNREADABLE).records;
        if !self.adapter.can_place || placeable.is_empty() {
            return Ok(());
        }
        self.called.insert("place");
        let placement = Placement::new(placeable.packed(), Destination::Offset(OFFSET), 0.0, self.world.up());
        let moved: Vec<Record> = placeable.iter().map(|record| placement.apply(record)).collect();
        self.restart()?;
        let placed = self.world.place_records(self.id, &self.state_of(&moved).records, &placement);
        let placed = match tolerating_adapter(placed)? {
            Ok(placed) => placed,
            Err(error) => {
                self.note_failure(FindingKind::RoundtripFailed, &error);
                return Ok(());
            }
        };
        if let Some(Err(reason)) = placed.first().filter(|_| placed.iter().all(Result::is_err)) {
            self.remark(format_args!("`place` refuses every object that is moved by 16 on each axis: {reason}"));
        }
        for (record, placed) in placeable.iter().zip(&placed) {
            if placed.as_ref().is_ok_and(|placed| placed.pos.zip(record.pos).is_none_or(|(a, b)| same_position(a, b))) {
                self.note_place(&record.id, "transform.pos", "`place` does not leave it moved".to_owned());
            }
        }
        self.create_placed(placed.into_iter().flatten().collect())
    }

    fn create_placed(&mut self, placed: Vec<Record>) -> Result<()> {
        let can_recreate = self.adapter.can_remove && self.adapter.can_create;
        if !can_recreate || self.findings.has_errors(self.id) || self.go_to(&self.state_of(&[]))?.is_err() {
            return Ok(());
        }
        let Ok(state) = Snapshot::new(self.original.header.clone(), placed) else {
            self.note_place(self.id, "localId", "`place` gives two objects one id, or breaks a record".to_owned());
            return Ok(());
        };
        match self.go_to(&state)? {
            Err(error) => self.note_error("place", &error),
            Ok(moved) => {
                for issue in moved.mismatches {
                    self.note_place(&issue.id, &issue.path, format!("after place and create, it {}", issue.message));
                }
            }
        }
        Ok(())
    }

    fn note_place(&mut self, id: &str, path: &str, message: String) {
        let hint = "The record's transform has been moved. Make `place` move all else that says where the object is.";
        self.note(FindingKind::RoundtripFailed, Some(id), Some(path), message, hint.to_owned());
    }

    /// Only records of an older version can show that `upgrade` is right, and only the history has those.
    pub(super) fn try_upgrade(&mut self, history: &[Snapshot]) -> Result<()> {
        let version = self.adapter.stamp.version_number();
        if !self.adapter.can_upgrade || version < 2 {
            return Ok(());
        }
        self.called.insert("upgrade");
        let mut has_old_records = false;
        for snapshot in history {
            let recorded = snapshot.header.adapters.get(self.id).map(|stamp| stamp.version_number());
            let old = Records::of(snapshot.records.of_adapter(self.id).filter(|record| record.kind() != UNREADABLE));
            if let Some(from) = recorded.filter(|&from| from < version && !old.is_empty()) {
                has_old_records = true;
                self.upgrade_old_records(&old, from)?;
            }
        }
        if has_old_records { Ok(()) } else { self.watch_upgrade(version) }
    }

    fn upgrade_old_records(&mut self, old: &Records, from: u32) -> Result<()> {
        let upgraded = match tolerating_adapter(self.world.upgrade_records(self.id, from, old))? {
            Ok(upgraded) => upgraded,
            Err(error) => {
                self.note_failure(FindingKind::RoundtripFailed, &error);
                return Ok(());
            }
        };
        let keys_of = |records: &mut dyn Iterator<Item = Record>| -> BTreeSet<String> {
            records
                .flat_map(|record| record.properties.into_entries())
                .filter_map(|(key, _)| Some(key.as_str()?.to_owned()))
                .collect()
        };
        let (old_keys, new_keys) = (keys_of(&mut old.iter()), keys_of(&mut self.original.records.iter()));
        let is_idle = old.iter().eq(upgraded.iter().cloned());
        if let Some(key) = old_keys.difference(&new_keys).next().filter(|_| is_idle && !new_keys.is_subset(&old_keys)) {
            let message = format!("`upgrade` does nothing to the records of version {from}, which have this key");
            self.note_upgrade(None, Some(&format!("properties.{key}")), message);
        }
        for issue in
            upgraded.iter().flat_map(|record| self.adapter.record_issues(record.pack().as_ref())).collect::<Vec<_>>()
        {
            let message = format!("after upgrade from version {from}, it {}", issue.message);
            self.note_upgrade(Some(&issue.id), Some(&issue.path), message);
        }
        Ok(())
    }

    fn watch_upgrade(&mut self, version: u32) -> Result<()> {
        let record = self.original.records.at(0).to_buf();
        let mut has_looked = false;
        for from in (1..version).rev().take(MOST_READS) {
            match tolerating_adapter(self.world.scripts.does_upgrade_look(record.as_ref(), from))? {
                Ok(looks) => has_looked |= looks,
                Err(error) => {
                    self.note_failure(FindingKind::RoundtripFailed, &error);
                    return Ok(());
                }
            }
        }
        if has_looked {
            self.remark("what `upgrade` gives was not tried, since no Version has records of an older version");
        } else {
            self.note_upgrade(None, None, "`upgrade` does nothing: it never looks at its record".to_owned());
        }
        Ok(())
    }

    fn note_upgrade(&mut self, id: Option<&str>, path: Option<&str>, message: String) {
        let hint = "Have `upgrade` edit or return the record as `capture` would now emit it.";
        self.note(FindingKind::RoundtripFailed, id, path, message, hint.to_owned());
    }

    pub(super) fn try_resources(&mut self) -> Result<()> {
        for (name, resource) in self.adapter.resources.clone() {
            self.called.insert("get");
            if !resource.read_only {
                self.try_set(&id::join(self.id, &name), &resource)?;
            }
        }
        Ok(())
    }

    fn value_of(&self, id: &str) -> Option<Value> {
        let header = &self.now.snapshot.header;
        header.resources.get(id).or(header.kernel.get(id)).cloned()
    }

    fn set(&mut self, id: &str, wanted: Option<Value>) -> Result<super::Attempted> {
        self.run_steps(vec![Step::new(id, StepData::Set { expected: self.value_of(id), wanted })])
    }

    /// Sets the resource to its own value, then to another, and back.
    fn try_set(&mut self, id: &str, resource: &Resource) -> Result<()> {
        self.restart()?;
        let own = self.value_of(id);
        let attempted = self.set(id, own.clone())?;
        if !self.judge("set", attempted)? || !self.judge_saved_data(Cause::Set)? {
            return Ok(());
        }
        let mut was_ignored = false;
        let mut others = other_values(own.as_ref(), resource);
        others.retain(|other| self.adapter.resource_issues(id, Some(other)).is_empty());
        for other in others.into_iter().filter(|other| !same_value(Some(other), own.as_ref())) {
            self.restart()?;
            if self.set(id, Some(other))?.is_err() {
                continue;
            }
            if !same_value(self.value_of(id).as_ref(), own.as_ref()) {
                let attempted = self.set(id, own)?;
                return self.judge("set", attempted).map(drop);
            }
            was_ignored = true;
        }
        if was_ignored {
            let hint = "Make `set` write what `get` reads, or take `set` out.".to_owned();
            self.note(FindingKind::RoundtripFailed, Some(id), None, "`set` does nothing".to_owned(), hint);
        } else {
            self.remark(format_args!("`set` of {id} was tried with its own value only"));
        }
        Ok(())
    }
}

/// The value with one part of it changed, for each of its first parts; and what its schema suggests.
fn other_values(own: Option<&Value>, resource: &Resource) -> Vec<Value> {
    const MOST_PARTS: usize = 8;
    let mut values = Vec::new();
    if let Some(own) = own {
        let holder = Record::default().with("value", own.clone());
        for field in Field::all_of(&holder).into_iter().take(MOST_PARTS) {
            for part in field.get(&holder).iter().flat_map(near) {
                let mut changed = holder.clone();
                field.set(&mut changed, Some(part));
                values.extend(changed.properties.remove("value"));
            }
        }
    }
    values.extend(resource.schema.iter().flat_map(|rule| rule.samples()));
    values
}
