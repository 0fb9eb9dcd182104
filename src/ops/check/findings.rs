//! What a check found. One fault is one finding, however many objects show it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::advice::{CommandLine, Hint, sentences};

const EXAMPLES: usize = 3;
/// More paths than this under one key, or for one adapter, are taken for one fault.
const PATHS_PER_KEY: usize = 3;
const PATHS_PER_ADAPTER: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    CaptureFailed,
    DuplicateId,
    InvalidRecord,
    UnstableId,
    DishonestScope,
    LateValue,
    VolatileValue,
    RoundtripFailed,
    FloatNoise,
}

impl Kind {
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

struct Evidence {
    ids: BTreeSet<String>,
    /// The first object seen with it, and what was seen.
    first: Option<String>,
    explanation: Explanation,
}

type ByPath = BTreeMap<Option<String>, Evidence>;

#[derive(Default)]
pub(crate) struct Findings {
    found: BTreeMap<(String, Kind), ByPath>,
    /// The adapters that were checked.
    pub adapters: Vec<String>,
    /// What could not be tried.
    pub notes: Vec<String>,
}

impl Findings {
    /// `explain` gives the message and the hint. Only the first of a fault is kept, since that names its cause.
    pub(super) fn note(
        &mut self,
        adapter: &str,
        kind: Kind,
        id: Option<&str>,
        path: Option<&str>,
        explain: impl FnOnce() -> Explanation,
    ) {
        let evidence =
            self.found.entry((adapter.to_owned(), kind)).or_default().entry(path.map(str::to_owned)).or_insert_with(
                || Evidence { ids: BTreeSet::new(), first: id.map(str::to_owned), explanation: explain() },
            );
        evidence.ids.extend(id.map(str::to_owned));
    }

    pub(super) fn has(&self, adapter: &str, kind: Kind, path: Option<&str>) -> bool {
        self.found.get(&(adapter.to_owned(), kind)).is_some_and(|paths| paths.contains_key(&path.map(str::to_owned)))
    }

    /// Takes a finding back, for one that proves to be of another kind.
    pub(super) fn retract(&mut self, adapter: &str, kind: Kind, path: &str) {
        self.found.get_mut(&(adapter.to_owned(), kind)).and_then(|paths| paths.remove(&Some(path.to_owned())));
    }

    pub(super) fn has_errors(&self, adapter: &str) -> bool {
        self.found
            .iter()
            .any(|((found, kind), paths)| found == adapter && *kind != Kind::FloatNoise && !paths.is_empty())
    }

    /// By adapter, the gravest first.
    pub fn into_list(mut self) -> Vec<Finding> {
        // What sometimes lands beyond the tolerance is not noise as well.
        let volatile = self.found.iter().filter(|((_, kind), _)| *kind == Kind::VolatileValue);
        let volatile: Vec<(String, String)> = volatile
            .flat_map(|((adapter, _), paths)| paths.keys().flatten().map(|path| (adapter.clone(), path.clone())))
            .collect();
        volatile.iter().for_each(|(adapter, path)| self.retract(adapter, Kind::FloatNoise, path));

        let mut list = Vec::new();
        for ((adapter, kind), paths) in self.found {
            for (path, Evidence { ids, first, explanation }) in merge(paths) {
                let others = ids.iter().filter(|id| Some(*id) != first.as_ref());
                list.push(Finding {
                    kind: kind.name(),
                    severity: if kind == Kind::FloatNoise { Severity::Warning } else { Severity::Error },
                    adapter: adapter.clone(),
                    count: ids.len(),
                    examples: first.iter().chain(others).take(EXAMPLES).cloned().collect(),
                    id: first,
                    path,
                    message: explanation.message,
                    hint: sentences(&explanation.next_steps, &CommandLine::default()),
                    next_steps: explanation.next_steps,
                });
            }
        }
        list
    }
}

/// The first `keys` keys of a path.
fn prefix(path: &str, keys: usize) -> &str {
    path.match_indices(['.', '[']).nth(keys - 1).map_or(path, |(end, _)| &path[..end])
}

/// Joins the members of a list, or keys that differ from object to object, under what they have in common.
fn merge(paths: ByPath) -> ByPath {
    let mut siblings: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    paths.keys().flatten().for_each(|path| siblings.entry(prefix(path, 2).to_owned()).or_default().push(path));
    let common = |path: &String| {
        let group = &siblings[prefix(path, 2)];
        let shared = (2..).find(|&keys| {
            prefix(path, keys) == path || group.iter().any(|other| prefix(other, keys + 1) != prefix(path, keys + 1))
        });
        let shared = prefix(path, shared.unwrap_or(2));
        let is_one_fault = group.len() > PATHS_PER_KEY || path[shared.len()..].starts_with('[');
        if siblings.len() > PATHS_PER_ADAPTER {
            prefix(path, 1)
        } else if is_one_fault {
            shared
        } else {
            path
        }
        .to_owned()
    };
    // A group's paths share one prefix, so it is worked out once for each group that is large.
    let mut of_group: BTreeMap<String, String> = BTreeMap::new();
    let mut merged_path = |path: &String| match siblings[prefix(path, 2)].len() > PATHS_PER_KEY {
        true => of_group.entry(prefix(path, 2).to_owned()).or_insert_with(|| common(path)).clone(),
        false => common(path),
    };
    let keys: Vec<Option<String>> = paths.keys().map(|path| path.as_ref().map(&mut merged_path)).collect();
    let mut merged = ByPath::new();
    for (key, mut evidence) in keys.into_iter().zip(paths.into_values()) {
        let ids = std::mem::take(&mut evidence.ids);
        merged.entry(key).or_insert(evidence).ids.extend(ids);
    }
    merged
}
