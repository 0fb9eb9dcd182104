//! What a check found. One fault is one finding, however many objects show it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::paths::reported_paths;
use crate::advice::{CommandLine, Hint, sentences};
use crate::error::{AdapterFault, Error, Result, SnapshotError};

const MAX_EXAMPLES: usize = 3;

/// The gravest first, which is the order that they are listed in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FindingKind {
    CaptureFailed,
    DuplicateId,
    InvalidRecord,
    /// The ids differ within one session.
    UnstableId,
    /// The ids differ in a new session, although the adapter says that they last.
    DishonestScope,
    /// An object or a value is missing from the first capture only.
    LateValue,
    /// A value changes although the world does not.
    VolatileValue,
    /// What was written does not read back.
    RoundtripFailed,
    /// A number changes, but within the tolerance.
    FloatNoise,
}

impl FindingKind {
    fn severity(self) -> Severity {
        if self == Self::FloatNoise { Severity::Warning } else { Severity::Error }
    }

    fn name(self) -> &'static str {
        match self {
            Self::CaptureFailed => "capture_failed",
            Self::DuplicateId => "duplicate_id",
            Self::InvalidRecord => "invalid_record",
            Self::UnstableId => "unstable_id",
            Self::DishonestScope => "dishonest_scope",
            Self::LateValue => "late_value",
            Self::VolatileValue => "volatile_value",
            Self::RoundtripFailed => "roundtrip_failed",
            Self::FloatNoise => "float_noise",
        }
    }
}

/// How much a [`Finding`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The adapter's captures or writes cannot be trusted until it is mended.
    Error,
    /// Diffs and restores are right all the same.
    Warning,
}

/// One fault of an adapter, however many objects show it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The sort of fault, such as `unstable_id` or `volatile_value`.
    pub kind: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The adapter's id.
    pub adapter: String,
    /// The first object that was seen with it, which is the one that `message` describes.
    pub id: Option<String>,
    /// The key at fault, spelt as in a diff.
    pub path: Option<String>,
    /// How many objects show it.
    pub count: usize,
    /// The ids of a few of them.
    pub examples: Vec<String>,
    /// What was seen.
    pub message: String,
    /// The next steps in words.
    pub hint: String,
    /// What to do about it.
    #[serde(skip)]
    pub next_steps: Vec<Hint>,
}

/// What a finding tells the adapter's author.
pub(super) struct Explanation {
    pub message: String,
    pub next_steps: Vec<Hint>,
}

impl Explanation {
    pub fn new(message: String, hint: impl Into<Hint>) -> Self {
        Self { message, next_steps: vec![hint.into()] }
    }
}

/// What has been seen of one fault.
struct Evidence {
    /// Every object that shows it.
    ids: BTreeSet<String>,
    /// The first of them, which `explanation` is about.
    first: Option<String>,
    explanation: Explanation,
}

/// A fault of a whole object has no path.
type EvidenceByPath = BTreeMap<Option<String>, Evidence>;

/// What a check has found so far.
#[derive(Default)]
pub(crate) struct Findings {
    by_adapter: BTreeMap<String, BTreeMap<FindingKind, EvidenceByPath>>,
    /// The adapters that were checked.
    pub adapters: Vec<String>,
    /// What could not be tried.
    pub notes: Vec<String>,
}

impl Findings {
    /// Notes that an object shows a fault.
    ///
    /// `explain` is called only the first time. Conditions are varied one after another, so the first names the cause.
    pub(super) fn note(
        &mut self,
        adapter: &str,
        kind: FindingKind,
        id: Option<&str>,
        path: Option<&str>,
        explain: impl FnOnce() -> Explanation,
    ) {
        let by_path = self.by_adapter.entry(adapter.to_owned()).or_default().entry(kind).or_default();
        let evidence = by_path.entry(path.map(str::to_owned)).or_insert_with(|| Evidence {
            ids: BTreeSet::new(),
            first: id.map(str::to_owned),
            explanation: explain(),
        });
        if let Some(id) = id {
            evidence.ids.insert(id.to_owned());
        }
    }

    /// Turns an adapter's failure into a finding. Any other error stays one.
    pub(super) fn note_failure(&mut self, adapter: &str, error: Error) -> Result<()> {
        match error {
            Error::Adapter(error) if error.fault != AdapterFault::Invalid => {
                let kind = match error.fault {
                    AdapterFault::DuplicateId => FindingKind::DuplicateId,
                    AdapterFault::InvalidRecord => FindingKind::InvalidRecord,
                    _ => FindingKind::CaptureFailed,
                };
                self.note(adapter, kind, error.id.as_deref(), error.path.as_deref(), || Explanation {
                    message: error.to_string(),
                    next_steps: error.next_steps.clone(),
                });
            }
            Error::Snapshot(SnapshotError::Invalid(issues)) => {
                for issue in issues {
                    self.note(adapter, FindingKind::InvalidRecord, Some(&issue.id), Some(&issue.path), || {
                        Explanation::new(issue.message.clone(), "Mend the value, or the adapter's `types`.")
                    });
                }
            }
            other => return Err(other),
        }
        Ok(())
    }

    pub(super) fn has(&self, adapter: &str, kind: FindingKind, path: Option<&str>) -> bool {
        let by_path = self.by_adapter.get(adapter).and_then(|by_kind| by_kind.get(&kind));
        by_path.is_some_and(|by_path| by_path.contains_key(&path.map(str::to_owned)))
    }

    /// Takes a finding back, for one that proves to be of another kind.
    pub(super) fn retract(&mut self, adapter: &str, kind: FindingKind, path: &str) {
        if let Some(by_kind) = self.by_adapter.get_mut(adapter)
            && let Some(by_path) = by_kind.get_mut(&kind)
        {
            by_path.remove(&Some(path.to_owned()));
        }
    }

    pub(super) fn has_errors(&self, adapter: &str) -> bool {
        let Some(by_kind) = self.by_adapter.get(adapter) else { return false };
        by_kind.iter().any(|(kind, by_path)| kind.severity() == Severity::Error && !by_path.is_empty())
    }

    /// By adapter, the gravest first.
    pub fn into_list(self) -> Vec<Finding> {
        let mut list = Vec::new();
        for (adapter, mut by_kind) in self.by_adapter {
            drop_noise_of_volatile_values(&mut by_kind);
            for (kind, by_path) in by_kind {
                for (path, evidence) in merge_related_paths(by_path) {
                    list.push(evidence.into_finding(&adapter, kind, path));
                }
            }
        }
        list
    }
}

impl Evidence {
    fn into_finding(self, adapter: &str, kind: FindingKind, path: Option<String>) -> Finding {
        let others = self.ids.iter().filter(|&id| Some(id) != self.first.as_ref());
        let examples = self.first.iter().chain(others).take(MAX_EXAMPLES).cloned().collect();
        Finding {
            kind: kind.name(),
            severity: kind.severity(),
            adapter: adapter.to_owned(),
            id: self.first,
            path,
            count: self.ids.len(),
            examples,
            message: self.explanation.message,
            hint: sentences(&self.explanation.next_steps, &CommandLine::default()),
            next_steps: self.explanation.next_steps,
        }
    }
}

/// Every number that differs at all was noted as noise. One that ever went beyond the tolerance is an error instead.
fn drop_noise_of_volatile_values(by_kind: &mut BTreeMap<FindingKind, EvidenceByPath>) {
    let Some(mut noise) = by_kind.remove(&FindingKind::FloatNoise) else { return };
    if let Some(volatile) = by_kind.get(&FindingKind::VolatileValue) {
        noise.retain(|path, _| !volatile.contains_key(path));
    }
    by_kind.insert(FindingKind::FloatNoise, noise);
}

/// Joins the evidence of paths that are reported as one. The first path's explanation stands for them all.
fn merge_related_paths(by_path: EvidenceByPath) -> EvidenceByPath {
    let reported = reported_paths(by_path.keys().flatten().map(String::as_str));
    let mut merged = EvidenceByPath::new();
    for (path, evidence) in by_path {
        let path = path.map(|path| reported[&path].clone());
        if let Some(earlier) = merged.get_mut(&path) {
            earlier.ids.extend(evidence.ids);
        } else {
            merged.insert(path, evidence);
        }
    }
    merged
}
