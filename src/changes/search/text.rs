//! Finding a text in a record, whatever its letter case.

use bstr::{BString, ByteSlice};
use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use crate::model::filter::Filter;
use crate::model::packed::{Packed, View};
use crate::model::{KeyPath, RecordRef, Secrets};

/// One place in an object that has the text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextMatch {
    /// `id`, `label`, or a property's path as in a diff.
    pub path: String,
    /// All that stands there.
    pub text: BString,
    /// How many characters come before the match. Folding the case may have shifted it a little.
    pub(crate) offset: usize,
}

/// What to look for, and where not to.
pub(crate) struct TextSearch {
    folded: String,
    filter: Filter,
    secrets: Secrets,
}

impl TextSearch {
    pub fn new(text: &str, filter: Filter, secrets: Secrets) -> Self {
        let mut folded = String::new();
        fold(text.as_bytes(), &mut folded);
        Self { folded, filter, secrets }
    }

    /// Where the record has the text. `buffer` is kept from record to record, so that a miss allocates nothing.
    pub(super) fn matches(&self, record: RecordRef<'_>, buffer: &mut String) -> Vec<TextMatch> {
        let mut matches = Vec::new();
        if !self.filter.selects_record(record) {
            return matches;
        }
        let fields = record.fields();
        matches.extend(self.find(record.id.as_bytes(), &KeyPath::Root("id"), buffer));
        let in_label = fields.label.bytes().and_then(|label| self.find(label, &KeyPath::Root("label"), buffer));
        matches.extend(in_label.filter(|_| self.label(record).is_some()));
        each_text(fields.properties(), &KeyPath::Root("properties"), &mut |path, text| {
            let in_property = self.find(text, path, buffer);
            matches.extend(in_property.filter(|found| !self.secrets.hides(record.id, &found.path)));
        });
        matches
    }

    /// The record's label, unless it spells out one of its secrets.
    pub fn label(&self, record: RecordRef<'_>) -> Option<BString> {
        let label = record.label()?;
        let mut is_secret = false;
        each_text(record.fields().properties(), &KeyPath::Root("properties"), &mut |path, text| {
            is_secret |=
                !text.is_empty() && label.contains_str(text) && self.secrets.hides(record.id, &path.to_string());
        });
        if is_secret { None } else { Some(label) }
    }

    fn find(&self, text: &[u8], path: &KeyPath<'_>, buffer: &mut String) -> Option<TextMatch> {
        fold(text, buffer);
        // Most texts are short and miss, and `contains` is quicker at those than `find`.
        if !buffer.contains(&self.folded) {
            return None;
        }
        let offset = buffer[..buffer.find(&self.folded)?].chars().count();
        Some(TextMatch { path: path.to_string(), text: text.into(), offset })
    }
}

/// Visits every string in a value, at any depth.
fn each_text(value: Packed<'_>, path: &KeyPath<'_>, visit: &mut impl FnMut(&KeyPath<'_>, &[u8])) {
    match value.view() {
        View::String(text) => visit(path, text),
        View::Table(entries) => {
            for (key, member) in entries {
                each_text(member, &path.child(key), visit);
            }
        }
        _ => {}
    }
}

/// Replaces `out` with the form in which texts are equal that differ only in case, or in how accents are encoded.
fn fold(text: &[u8], out: &mut String) {
    out.clear();
    match str::from_utf8(text) {
        Ok(ascii) if ascii.is_ascii() => {
            out.push_str(ascii);
            out.make_ascii_lowercase();
        }
        _ => out.extend(text.chars().nfd().default_case_fold().nfc()),
    }
}
