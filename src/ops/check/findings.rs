//! What a check found. One fault is one finding, however many objects show it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::kinds::{FindingKind, Severity};
use super::paths::reported_paths;
use super::{Waived, Waiver};
use crate::advice::{CommandLine, Hint, sentences};
use crate::error::{AdapterError, AdapterFault, Error, Result, SnapshotError};
use crate::model::{Snapshot, id};

const MAX_EXAMPLES: usize = 3;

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
    /// If the adapter raised, the calls that led there, the innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub traceback: Vec<String>,
    /// If it raised, the record that it was working on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// The next steps in words.
    pub hint: String,
    /// What to do about it.
    #[serde(skip)]
    pub next_steps: Vec<Hint>,
}

/// How much of an adapter a check has tried.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tried {
    /// Its id.
    pub adapter: String,
    /// How many objects and resources it captured.
    pub objects: usize,
    /// The callbacks that were called.
    pub callbacks: Vec<&'static str>,
    /// How many other maps were read after its writes.
    pub other_maps: usize,
}

/// What a finding tells the adapter's author.
pub(super) struct Explanation {
    pub message: String,
    pub next_steps: Vec<Hint>,
    pub traceback: Vec<String>,
    pub record: Option<String>,
}

impl Explanation {
    pub fn new(message: String, hint: impl Into<Hint>) -> Self {
        Self { message, next_steps: vec![hint.into()], traceback: Vec::new(), record: None }
    }

    pub fn of_error(error: &AdapterError) -> Self {
        let AdapterError { next_steps, traceback, record, .. } = error.clone();
        Self { message: error.to_string(), next_steps, traceback, record }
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
    pub tried: Vec<Tried>,
    /// The selected adapters that could not be checked at all.
    pub(super) unchecked: Vec<String>,
    waivers: Vec<Waiver>,
}

impl Findings {
    pub fn new(waivers: Vec<Waiver>) -> Self {
        Self { waivers, ..Self::default() }
    }

    /// Notes an adapter's first capture.
    pub(super) fn note_captured(&mut self, adapter: &str, snapshot: &Snapshot) {
        let kernel = snapshot.header.kernel.keys().filter(|id| !id::is_layout(id)).count();
        let objects = snapshot.records.len() + snapshot.header.resources.len() + kernel;
        self.tried.push(Tried { adapter: adapter.to_owned(), objects, callbacks: vec!["capture"], other_maps: 0 });
    }

    pub(super) fn add_tried(&mut self, adapter: &str, callbacks: BTreeSet<&'static str>, other_maps: usize) {
        if let Some(tried) = self.tried.iter_mut().find(|tried| tried.adapter == adapter) {
            tried.callbacks.extend(callbacks);
            tried.other_maps = other_maps;
        }
    }

    /// A check that had nothing to try has shown nothing.
    pub fn note_untried_adapters(&mut self) {
        let empty = self.tried.iter().filter(|tried| tried.objects == 0).map(|tried| tried.adapter.clone());
        for adapter in [empty.collect(), self.unchecked.clone()].concat() {
            self.note(&adapter, FindingKind::NoObjects, None, None, || {
                Explanation::new("there was no object to check it on".to_owned(), "Give it sample data, or a fixture.")
            });
        }
    }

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
                self.note(adapter, kind, error.id.as_deref(), error.path.as_deref(), || Explanation::of_error(&error));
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
        let mut errors = by_kind.iter().filter(|(kind, _)| kind.severity() == Severity::Error);
        errors.any(|(kind, by_path)| {
            by_path.keys().any(|path| self.waiver(adapter, kind.name(), path.as_deref()).is_none())
        })
    }

    fn waiver(&self, adapter: &str, kind: &str, path: Option<&str>) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.covers(adapter, kind, path))
    }

    /// By adapter, the gravest first: those that count, and those that are waived.
    pub fn take_list(&mut self) -> (Vec<Finding>, Vec<Waived>) {
        let mut counting = Vec::new();
        let mut waived = Vec::new();
        for (adapter, mut by_kind) in std::mem::take(&mut self.by_adapter) {
            drop_noise_of_volatile_values(&mut by_kind);
            for (kind, by_path) in by_kind {
                for (path, evidence) in merge_related_paths(by_path) {
                    let finding = evidence.into_finding(&adapter, kind, path);
                    match self.waiver(&adapter, finding.kind, finding.path.as_deref()) {
                        Some(waiver) => waived.push(Waived { finding, reason: waiver.reason.clone() }),
                        None => counting.push(finding),
                    }
                }
            }
        }
        (counting, waived)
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
            traceback: self.explanation.traceback,
            record: self.explanation.record,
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
