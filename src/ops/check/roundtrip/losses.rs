//! Compares the scratch copy itself with the real files and rows, after a trial that should have left all as it was.

use std::collections::{BTreeMap, BTreeSet};

use super::RoundTrip;
use super::field::Field;
use crate::changes::diff::{FieldChange, same_value, value_changes};
use crate::changes::stored::{SourceChange, SourceKind, WrittenSource, for_each_leaf, numbers_in};
use crate::error::Result;
use crate::model::{Secrets, Value, id};
use crate::ops::check::kinds::FindingKind;

/// What the trial did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Recreation,
    Update,
    Set,
}

/// The saved data that went when objects were removed, and so is theirs.
#[derive(Default)]
pub(super) struct OwnData {
    /// By source. `None` until a removal has been seen.
    paths: Option<BTreeMap<String, BTreeSet<String>>>,
    /// Each plain value in that, as text, with the names that it has had.
    values: BTreeMap<String, BTreeSet<String>>,
}

impl OwnData {
    /// Whether a path leads into an object. `None` if that is not known.
    fn encloses(&self, source: &str, path: &str) -> Option<bool> {
        let paths = self.paths.as_ref()?.get(source);
        let mut outer = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]).chain([""]);
        Some(paths.is_some_and(|paths| outer.any(|outer| paths.contains(outer))))
    }

    /// Whether a record's value is among them. `None` if no object was seen in a file or a row.
    pub fn holds(&self, name: Option<&str>, value: &Value) -> Option<bool> {
        let names = self.values.get(&comparable(value));
        // Values that are everywhere count only under a like name.
        let is_common = ["0", "1", ""].contains(&comparable(value).as_str());
        let is_alike = |stored: &String| name.is_some_and(|name| stored.contains(&name.to_lowercase()));
        (!self.values.is_empty()).then(|| names.is_some_and(|names| !is_common || names.iter().any(is_alike)))
    }

    fn add_values(&mut self, stored: &Value) {
        for_each_leaf(stored, "", &mut |name, leaf| {
            for value in numbers_in(leaf).into_iter().flatten().map(Value::from).chain([leaf.clone()]) {
                self.values.entry(comparable(&value)).or_default().insert(name.to_lowercase());
            }
        });
    }
}

/// The same for the ways in which addons store one value: `true`, `1` and `"1"`.
fn comparable(value: &Value) -> String {
    match value {
        Value::Bool(truth) => u8::from(*truth).to_string(),
        Value::String(text) => text.to_string(),
        other => other.to_string(),
    }
}

/// The last name in a path. A whole row or member has none.
fn key_of(path: &str) -> Option<&str> {
    path.rsplit('.').next().filter(|key| !key.is_empty() && !key.ends_with(']'))
}

impl RoundTrip<'_> {
    fn source_changes(&mut self) -> Result<Vec<SourceChange>> {
        Ok(self.world.written_sources()?.iter().map(WrittenSource::change).collect())
    }

    /// Call it when objects have just been removed.
    pub(super) fn note_own_data(&mut self) -> Result<()> {
        let mut paths: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for SourceChange { name, exists, fields, .. } in self.source_changes()? {
            let paths = paths.entry(name).or_default();
            for FieldChange { path, before, after } in fields {
                if let (Some(gone), None) = (&before, &after) {
                    self.own_data.add_values(gone);
                    paths.insert(path);
                }
            }
            // A file that goes with its object, and has plain keys of its own.
            if !exists && self.original.records.len() > 1 {
                paths.insert(String::new());
            }
        }
        self.own_data.paths = Some(paths);
        Ok(())
    }

    /// Notes what is lost or changed. Gives whether that is at most what no Version could have held.
    pub(super) fn judge_saved_data(&mut self, cause: Cause) -> Result<bool> {
        let sources = self.world.written_sources()?;
        if self.own_data.paths.is_none() {
            sources.iter().flat_map(|source| &source.before).for_each(|stored| self.own_data.add_values(stored));
        }
        let may_differ = self.values_that_may_differ();
        let mut is_sound = true;
        let mut uncaptured = Vec::new();
        for change in sources.iter().map(WrittenSource::change) {
            for field in &change.fields {
                if self.is_harmless(&change, field, &may_differ) {
                    continue;
                }
                if cause == Cause::Recreation && self.own_data.encloses(&change.name, &field.path) == Some(true) {
                    uncaptured.push((change.name.clone(), field.clone()));
                } else {
                    self.note_loss(FindingKind::SavedDataLost, cause, &change.name, field);
                    is_sound = false;
                }
            }
        }
        // Where the saved data is whole, what differs in `extra` is only worked out from it.
        let is_extra_at_stake = sources.is_empty() || !uncaptured.is_empty();
        if is_extra_at_stake && cause != Cause::Set && !self.judge_extra(cause, &uncaptured) {
            return Ok(false);
        }
        for (source, field) in &uncaptured {
            self.note_loss(FindingKind::UncapturedKey, cause, source, field);
        }
        Ok(is_sound)
    }

    /// The ids that objects no longer have, and the values of read-only fields.
    fn values_that_may_differ(&self) -> BTreeSet<String> {
        let renamed = self.aliases.iter().filter(|(recorded, present)| recorded != present);
        let mut values: BTreeSet<String> = renamed.map(|(recorded, _)| id::local(recorded).to_owned()).collect();
        if !self.adapter.readonly.is_empty() {
            for record in self.original.records.iter() {
                let fields = Field::outermost(&record, &|path| self.adapter.is_readonly(path));
                for value in fields.iter().filter_map(|field| field.get(&record)) {
                    for_each_leaf(&value, "", &mut |_, leaf| values.extend([comparable(leaf)]));
                }
            }
        }
        values
    }

    fn is_harmless(&self, change: &SourceChange, field: &FieldChange, may_differ: &BTreeSet<String>) -> bool {
        match (&field.before, &field.after) {
            (None, _) => true,
            // Luanti writes an empty table as nothing.
            (Some(Value::Table(gone)), None) => gone.is_empty(),
            (Some(before), Some(_)) if may_differ.contains(&comparable(before)) => true,
            // A counter of ids or of saves has gone up, or a row that was written anew has the next id.
            (Some(Value::Number(before)), Some(Value::Number(after))) if after > before => {
                let is_row_id = change.kind == SourceKind::Table && key_of(&field.path) == Some("id");
                let is_setting = self
                    .own_data
                    .encloses(&change.name, &field.path)
                    .map_or(!field.path.contains('.'), |inside| !inside);
                is_row_id || is_setting && !field.path.contains('[')
            }
            _ => false,
        }
    }

    fn note_loss(&mut self, kind: FindingKind, cause: Cause, source: &str, field: &FieldChange) {
        let FieldChange { path, before, after } = field;
        let secrets = Secrets::of(&self.original.header);
        let show = |value: &Value| format!("{:.100}", secrets.mask_saved(path, value).to_string());
        let old = before.as_ref().map(show).unwrap_or_default();
        let place = if path.is_empty() { source.to_owned() } else { format!("{path} in {source}") };
        let fate = match after {
            Some(new) => format!("{place} has changed: {old} -> {}", show(new)),
            None => format!("{place} is gone: {old}"),
        };
        let (writes, hint) = match (kind, cause) {
            (FindingKind::UncapturedKey, _) => (
                "remove and create",
                "No Version holds it. Capture it in `properties` or `extra`, and write it in `create`.",
            ),
            (_, Cause::Recreation) => {
                ("remove and create", "Write back all that the source held, other than the object itself.")
            }
            (_, Cause::Update) => {
                ("update", "Edit the saved object in place, so that what the adapter does not know stays.")
            }
            (_, Cause::Set) => ("set", "Edit the saved data in place, so that what the adapter does not know stays."),
        };
        let reported = key_of(path).map_or_else(|| source.to_owned(), |key| format!("{source}: {key}"));
        self.note(kind, None, Some(&reported), format!("after {writes}, {fate}"), hint.to_owned());
    }

    /// Notes each value of `extra` that did not come back. If saved data was `lost`, only those that are part of it.
    fn judge_extra(&mut self, cause: Cause, lost: &[(String, FieldChange)]) -> bool {
        let mut lost_values = BTreeSet::new();
        for value in lost.iter().filter_map(|(_, field)| field.before.as_ref()) {
            for_each_leaf(value, "", &mut |_, leaf| lost_values.extend([comparable(leaf)]));
        }
        let callback = if cause == Cause::Update { "update" } else { "create" };
        let mut is_sound = true;
        for record in self.original.clone().records.iter() {
            let object = self.aliases.present(&record.id).and_then(|id| self.now.snapshot.records.get(id));
            let [wanted, found] = [record.extra, object.and_then(|object| object.extra)]
                .map(|extra| Value::from(extra.unwrap_or_default()));
            for FieldChange { path, before, after } in value_changes("extra", Some(&wanted), Some(&found)) {
                let Some(before) = before else { continue };
                let mut is_lost = false;
                for_each_leaf(&before, "", &mut |_, leaf| is_lost |= lost_values.contains(&comparable(leaf)));
                // With nothing but memory to go by, a number may be an index, and an address is new each time.
                let is_telling =
                    after.is_none() || before.as_number().is_none() && !comparable(&before).contains(": 0x");
                if is_lost || lost.is_empty() && is_telling && !same_value(Some(&before), after.as_ref()) {
                    let message = format!("after {callback}, it does not read back as it was");
                    let hint = format!("Make `{callback}` keep or write what `capture` puts in `extra`.");
                    self.note(FindingKind::RoundtripFailed, Some(&record.id), Some(&path), message, hint);
                    is_sound = false;
                }
            }
        }
        is_sound
    }
}
