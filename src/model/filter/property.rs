//! A condition on one property.

use globset::{Candidate, GlobSet};

use super::ids::glob;
use super::parse_numbers;
use crate::model::id::GLOB_SYNTAX;
use crate::model::packed::{Packed, View};
use crate::model::tolerance::{same_angle, same_number, same_position};
use crate::model::{RecordRef, Secrets};

#[derive(Debug, Clone)]
pub(super) struct PropertyCondition {
    pub key: String,
    /// The value as a person typed it.
    pub text: String,
    /// The text as a glob, if it is one.
    pub glob: Option<GlobSet>,
}

impl PropertyCondition {
    pub fn exact(key: String, text: String) -> Self {
        Self { key, text, glob: None }
    }

    /// A text that is no valid glob, such as `[VIP`, may still be a value.
    pub fn exact_or_glob(key: String, text: String) -> Self {
        let glob =
            if text.contains(GLOB_SYNTAX) { glob(&text).and_then(|glob| GlobSet::new([glob])).ok() } else { None };
        Self { key, text, glob }
    }

    /// A glob never matches a secret, or that could be guessed letter by letter.
    pub fn is_met(&self, record: RecordRef<'_>, secrets: &Secrets) -> bool {
        let value = self.lookup(record);
        reads_as(value, &self.text)
            || (self.glob.as_ref().is_some_and(|glob| fits(value, glob)) && !self.is_secret(record, secrets))
    }

    pub fn is_secret(&self, record: RecordRef<'_>, secrets: &Secrets) -> bool {
        secrets.hides(record.id, &format!("properties.{}", self.key))
    }

    /// The property under the key as it stands, or else under a path such as `properties.slots[1].name`.
    pub fn lookup<'a>(&self, record: RecordRef<'a>) -> Packed<'a> {
        let properties = record.fields().properties();
        let direct = properties.get(&self.key);
        if !direct.is_nil() {
            return direct;
        }
        let path = self.key.strip_prefix("properties.").unwrap_or(&self.key);
        path.split(['.', '[', ']']).filter(|part| !part.is_empty()).fold(properties, member)
    }
}

fn fits(value: Packed<'_>, glob: &GlobSet) -> bool {
    match value.view() {
        View::String(bytes) => glob.is_match_candidate(&Candidate::from_bytes(bytes)),
        View::Bool(truth) => glob.is_match(truth.to_string()),
        View::Number(number) => glob.is_match(number.to_string()),
        _ => false,
    }
}

/// The table's value under the string or the number that `name` spells, or nil.
fn member<'a>(table: Packed<'a>, name: &str) -> Packed<'a> {
    for (key, value) in table.entries() {
        if key.text() == Some(name) || key.number().is_some_and(|index| name.parse() == Ok(index)) {
            return value;
        }
    }
    Packed::NIL
}

/// Whether a person who typed `text` meant this value.
fn reads_as(value: Packed<'_>, text: &str) -> bool {
    match value.view() {
        View::String(bytes) => bytes == text.as_bytes(),
        View::Bool(truth) => text.parse() == Ok(truth),
        View::Number(number) => text.parse().is_ok_and(|wanted| same_number(number, wanted)),
        View::Vector(triple) => parse_numbers(text).is_some_and(|wanted| same_position(triple, wanted)),
        View::Angle(triple) => parse_numbers(text).is_some_and(|wanted| same_angle(triple, wanted)),
        View::Nil | View::Table(_) => false,
    }
}
