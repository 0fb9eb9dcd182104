//! Applies a delta to a snapshot, skipping and listing whatever does not fit.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Delta, FieldEdit, Modification, Pose, TableEdits};
use crate::model::{
    Header, Issue, Key, KeyPath, Record, RecordRef, Records, Snapshot, SnapshotError, Value, parents_first,
};

const NOT_SET: &str = "cannot be unset: it is not there";

/// A packed record, whose bytes are copied only if it is modified.
struct RecordCow<'a> {
    id: &'a str,
    body: Cow<'a, [u8]>,
}

/// The result as it grows: records in their order, with a gap where one was destroyed.
struct EditedRecords<'a> {
    rows: Vec<Option<RecordCow<'a>>>,
    row_of: HashMap<&'a str, usize>,
    skipped: Vec<Issue>,
}

impl Delta {
    /// Applies the delta, and lists what could not be resolved and was skipped.
    pub fn apply(&self, base: &Snapshot) -> (Snapshot, Vec<Issue>) {
        let mut edited = EditedRecords { rows: Vec::new(), row_of: HashMap::default(), skipped: Vec::new() };
        for index in base.records.arrival_order() {
            edited.put(base.records.at(index));
        }
        if self.base.as_ref().is_some_and(|hash| *hash != base.content_hash()) {
            edited.skip("", "base", "the delta was made from another baseline");
        }
        let mut header = self.edited_header(&base.header);

        for id in &self.destroyed {
            match edited.row_of.remove(id.as_str()) {
                Some(row) => edited.rows[row] = None,
                None => edited.skip(id, "", "cannot be destroyed: it is not there"),
            }
        }
        for record in &self.created {
            edited.put(record.as_ref());
        }
        for modification in &self.modified {
            edited.modify(modification);
        }
        edited.edit_values(&mut header.resources, &self.resources);
        edited.edit_values(&mut header.kernel, &self.kernel);
        edited.drop_undeclared(&mut header);
        edited.free_orphans(|record, parent| {
            // In a filtered export, a parent that was never there is not gone.
            self.unrooted.contains(record) || header.partial && !base.records.contains(parent)
        });

        let records = edited.records();
        let order = parents_first(&records, records.arrival_order());
        (Snapshot { header, records: Records::of(order.into_iter().map(|index| records.at(index))) }, edited.skipped)
    }

    /// Applies the delta, and fails if anything would be skipped.
    pub fn apply_strictly(&self, base: &Snapshot) -> Result<Snapshot, SnapshotError> {
        let (snapshot, skipped) = self.apply(base);
        if skipped.is_empty() { Ok(snapshot) } else { Err(SnapshotError::DeltaConflict(skipped)) }
    }

    fn edited_header(&self, base: &Header) -> Header {
        let edits = self.header.clone();
        let base = base.clone();
        Header {
            map: edits.map.unwrap_or(base.map),
            world: edits.world.applied_to(base.world),
            session: edits.session.applied_to(base.session),
            adapters: edits.adapters.unwrap_or(base.adapters),
            partial: edits.partial.unwrap_or(base.partial),
            sliced: edits.sliced.unwrap_or(base.sliced),
            ..base
        }
    }
}

impl<'a> EditedRecords<'a> {
    fn skip(&mut self, id: &str, path: &str, message: &str) {
        self.skipped.push(Issue::new(id, path, message));
    }

    /// Appends a record, or replaces the one with its id in place.
    fn put(&mut self, record: RecordRef<'a>) {
        let row = *self.row_of.entry(record.id).or_insert(self.rows.len());
        if row == self.rows.len() {
            self.rows.push(None);
        }
        self.rows[row] = Some(RecordCow { id: record.id, body: Cow::Borrowed(record.body) });
    }

    fn record(&self, row: usize) -> Option<RecordRef<'_>> {
        self.rows[row].as_ref().map(|RecordCow { id, body }| RecordRef { id, body })
    }

    fn records(&self) -> Records {
        Records::of((0..self.rows.len()).filter_map(|row| self.record(row)))
    }

    fn replace(&mut self, row: usize, record: &Record) {
        if let Some(RecordCow { body, .. }) = &mut self.rows[row] {
            *body = Cow::Owned(record.pack().body);
        }
    }

    fn modify(&mut self, edits: &Modification) {
        let id = edits.id.as_str();
        let Some((row, old)) = self.row_of.get(id).and_then(|&row| Some((row, self.record(row)?))) else {
            return self.skip(id, "", "cannot be modified: it is not there");
        };
        let mut record = old.unpack();
        let mut transform = Pose::of(&record);
        record.kind = edits.kind.clone().unwrap_or(record.kind);
        self.edit(id, "label", &mut record.label, &edits.label);
        self.edit(id, "parent", &mut record.parent, &edits.parent);
        self.edit(id, "transform", &mut transform, &edits.transform);
        self.edit(id, "bounds", &mut record.bounds, &edits.bounds);
        self.edit(id, "extra", &mut record.extra, &edits.extra);
        let transform = transform.unwrap_or_default();
        record.pos = transform.pos;
        record.ang = transform.ang;
        for (key, value) in &edits.properties.set {
            record.properties.insert(key.clone(), value.clone());
        }
        for key in &edits.properties.unset {
            let was_set = record.properties.remove(key.clone()).is_some();
            if !was_set && let Key::String(name) = key {
                self.skip(id, &KeyPath::Name(&KeyPath::Root("properties"), name).to_string(), NOT_SET);
            }
        }
        match record.flaw() {
            Some(flaw) => self.skip(id, "", &format!("cannot be modified: the result {flaw}")),
            None => self.replace(row, &record),
        }
    }

    fn edit<T: Clone>(&mut self, id: &str, name: &str, field: &mut Option<T>, edit: &FieldEdit<T>) {
        match edit {
            FieldEdit::Keep => {}
            FieldEdit::Unset if field.is_none() => self.skip(id, name, NOT_SET),
            FieldEdit::Unset => *field = None,
            FieldEdit::Set(value) => *field = Some(value.clone()),
        }
    }

    fn edit_values(&mut self, values: &mut BTreeMap<String, Value>, edits: &TableEdits<String>) {
        values.extend(edits.set.clone());
        for id in &edits.unset {
            if values.remove(id).is_none() {
                self.skip(id, "", NOT_SET);
            }
        }
    }

    /// A snapshot can hold nothing of an adapter that its header lacks.
    fn drop_undeclared(&mut self, header: &mut Header) {
        let values = header.resources.keys().chain(header.kernel.keys()).map(String::as_str);
        let ids = self.rows.iter().flatten().map(|row| row.id).chain(values);
        let flawed: Vec<(String, &str)> =
            ids.filter_map(|id| header.flaw_in(id).map(|flaw| (id.to_owned(), flaw))).collect();
        for (id, flaw) in flawed {
            if let Some(row) = self.row_of.remove(id.as_str()) {
                self.rows[row] = None;
            }
            header.resources.remove(&id);
            header.kernel.remove(&id);
            self.skip(&id, "", flaw);
        }
    }

    /// Drops each parent that is gone and reports each cycle, unless `is_meant` says so of the record and its parent.
    fn free_orphans(&mut self, is_meant: impl Fn(&str, &str) -> bool) {
        let records = self.records();
        for orphan in records.unrooted() {
            let mut record = orphan.unpack();
            let Some(parent) = record.parent.take().filter(|parent| !is_meant(orphan.id, parent)) else { continue };
            if records.contains(&parent) {
                self.skip(orphan.id, "parent", "is now part of a cycle");
            } else {
                self.skip(orphan.id, "parent", &format!("was dropped: {parent} is gone"));
                self.replace(self.row_of[orphan.id], &record);
            }
        }
    }
}
