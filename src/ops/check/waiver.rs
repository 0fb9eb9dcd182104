//! A finding that the project has looked at and accepts.

use serde::{Deserialize, Deserializer, Serialize, de};

use super::Finding;
use super::kinds::FindingKind;
use crate::model::spelling::suggest;

/// One `[[worlds.NAME.waive]]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Waiver {
    pub adapter: String,
    #[serde(deserialize_with = "kind_of_finding")]
    pub kind: String,
    /// Without one, it is for all of the adapter's findings of that kind.
    pub path: Option<String>,
    #[serde(deserialize_with = "stated_reason")]
    pub reason: String,
}

/// A finding that does not count.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Waived {
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
    /// Why the project file accepts it.
    pub reason: String,
}

impl Waiver {
    pub(super) fn covers(&self, adapter: &str, kind: &str, path: Option<&str>) -> bool {
        let is_within = |waived: &str| {
            let below = path.and_then(|path| path.strip_prefix(waived));
            below.is_some_and(|below| below.is_empty() || below.starts_with(['.', '[', ':']))
        };
        self.adapter == adapter && self.kind == kind && self.path.as_deref().is_none_or(is_within)
    }
}

fn kind_of_finding<'de, D: Deserializer<'de>>(parser: D) -> Result<String, D::Error> {
    let kind = String::deserialize(parser)?;
    let known = FindingKind::ALL.map(FindingKind::name);
    if !known.contains(&kind.as_str()) {
        return Err(de::Error::custom(format!("`{kind}` is no kind of finding. {}", suggest(&kind, known))));
    }
    Ok(kind)
}

fn stated_reason<'de, D: Deserializer<'de>>(parser: D) -> Result<String, D::Error> {
    let reason = String::deserialize(parser)?;
    if reason.trim().is_empty() { Err(de::Error::custom("a waiver needs a reason")) } else { Ok(reason) }
}
