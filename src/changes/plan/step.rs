//! One write of a plan, and the refusal that stands in for a write that cannot be made.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::changes::diff::{FieldChange, UnmatchedReason};
use crate::model::{RecordBuf, RecordRef, Value, id};

/// What a step does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Removes an object.
    Remove,
    /// Creates one.
    Create,
    /// Changes one.
    Update,
    /// Sets a resource.
    Set,
}

impl Op {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Create => "create",
            Self::Update => "update",
            Self::Set => "set",
        }
    }
}

/// One write, with the state that it expects to find.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What it does.
    pub op: Op,
    /// The id in the snapshot, or in the world if only the world has the object.
    pub id: String,
    /// For an update or a set, what changes: from the world's value to the snapshot's.
    pub fields: Vec<FieldChange>,
    /// Whether it is a removal that an undo could not put back.
    pub irreversible: bool,
    pub(crate) data: StepData,
}

/// What each kind of step works with.
///
/// `expected` is the state that the world had when the plan was made. `target` is the state to reach, under the id
/// that the adapter is given; its parent is still an id of the snapshot.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum StepData {
    Remove {
        expected: RecordBuf,
    },
    Create {
        target: RecordBuf,
        /// The world's id of an object that must be removed first: the one that is rebuilt, or one that has its id.
        replaces: Option<String>,
    },
    Update {
        expected: RecordBuf,
        target: RecordBuf,
    },
    /// `None` is a resource with no value.
    Set {
        expected: Option<Value>,
        wanted: Option<Value>,
    },
}

impl Step {
    pub(crate) fn new(id: &str, data: StepData) -> Self {
        let op = match data {
            StepData::Remove { .. } => Op::Remove,
            StepData::Create { .. } => Op::Create,
            StepData::Update { .. } => Op::Update,
            StepData::Set { .. } => Op::Set,
        };
        Self { op, id: id.to_owned(), fields: Vec::new(), irreversible: false, data }
    }

    pub(crate) fn adapter(&self) -> &str {
        id::adapter(&self.id)
    }

    /// The id that the world has the object under, or is asked to give it.
    pub(crate) fn world_id(&self) -> &str {
        self.expected().or(self.target()).map_or(&self.id, |record| record.id)
    }

    /// The object as it is to be, or for a removal as it is.
    pub(crate) fn record(&self) -> Option<RecordRef<'_>> {
        self.target().or(self.expected())
    }

    /// The state to reach, under the id that the adapter is given.
    pub(crate) fn target(&self) -> Option<RecordRef<'_>> {
        match &self.data {
            StepData::Create { target, .. } | StepData::Update { target, .. } => Some(target.as_ref()),
            StepData::Remove { .. } | StepData::Set { .. } => None,
        }
    }

    /// The object as the world has it.
    pub(crate) fn expected(&self) -> Option<RecordRef<'_>> {
        match &self.data {
            StepData::Remove { expected } | StepData::Update { expected, .. } => Some(expected.as_ref()),
            StepData::Create { .. } | StepData::Set { .. } => None,
        }
    }

    /// For a creation, the world's id of the object that must be removed first.
    pub(crate) fn replaces(&self) -> Option<&str> {
        match &self.data {
            StepData::Create { replaces, .. } => replaces.as_deref(),
            _ => None,
        }
    }

    /// For a set, the value to reach.
    pub(crate) fn wanted_value(&self) -> Option<&Value> {
        match &self.data {
            StepData::Set { wanted, .. } => wanted.as_ref(),
            _ => None,
        }
    }

    /// The id that the world had the object under before this plan.
    pub(crate) fn former_id(&self) -> Option<&str> {
        self.expected().map(|record| record.id).or(self.replaces())
    }

    /// The state to reach, under its recorded id.
    pub(crate) fn recorded(&self) -> Option<RecordRef<'_>> {
        self.target().map(|target| RecordRef { id: &self.id, body: target.body })
    }
}

/// Why a plan leaves an object alone. No option overrides a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RefusalReason {
    /// The adapter's ids last one session, and the snapshot is of another.
    CrossSession,
    /// The world lacks the adapter, or the adapter does not look where the object is.
    AdapterMissing,
    /// The object is absent, and the adapter cannot create it.
    NotPresent,
    /// The id has another type in the world.
    TypeReplacement,
    /// The snapshot was taken under another scope than the adapter now declares.
    UnsupportedScope,
    /// The adapter cannot do what the step needs.
    UnsupportedOperation,
    /// The step would leave a dangling parent or a cycle.
    ParentConflict,
    /// The step would write a link to an object that is gone, and whose id another object has.
    LinkConflict,
    /// What is to be taken back has changed again since.
    ChangedSince,
    /// What is to be taken back is gone, and another object has its id.
    AnotherObject,
    /// The adapter cannot write while the game runs.
    NeedsStopped,
}

impl RefusalReason {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::CrossSession => UnmatchedReason::CrossSession.name(),
            Self::AdapterMissing => UnmatchedReason::AdapterMissing.name(),
            Self::NotPresent => UnmatchedReason::NotPresent.name(),
            Self::TypeReplacement => "type_replacement",
            Self::UnsupportedScope => "unsupported_scope",
            Self::UnsupportedOperation => "unsupported_operation",
            Self::ParentConflict => "parent_conflict",
            Self::LinkConflict => "link_conflict",
            Self::ChangedSince => "changed_since",
            Self::AnotherObject => "another_object",
            Self::NeedsStopped => "needs_stopped",
        }
    }

    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::CrossSession => "These ids ended with their server session; `migrate` can place copies.",
            Self::AdapterMissing => "Install the adapter in this world, or widen what it covers.",
            Self::NotPresent => "Give the adapter a `create`.",
            Self::TypeReplacement => {
                "Remove the object that now has the id, or `migrate` a copy. \
                 If its addon reuses ids, --keep-both restores beside it."
            }
            Self::UnsupportedScope => "Use the adapter that took this Version, or `migrate` copies.",
            Self::UnsupportedOperation => "Give the adapter what it lacks, or leave the object out with a filter.",
            Self::NeedsStopped => "Stop the server, and restore with --offline.",
            Self::ParentConflict => "Select the parent and its children together.",
            Self::LinkConflict => "Select the object and what it links to together.",
            Self::ChangedSince | Self::AnotherObject => {
                "To overwrite the later work too, restore the object by its id alone."
            }
        }
    }
}

impl From<UnmatchedReason> for RefusalReason {
    fn from(reason: UnmatchedReason) -> Self {
        match reason {
            UnmatchedReason::CrossSession => Self::CrossSession,
            UnmatchedReason::AdapterMissing => Self::AdapterMissing,
            UnmatchedReason::NotPresent => Self::NotPresent,
        }
    }
}

/// An object or resource that a plan leaves alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// Its id.
    pub id: String,
    /// Why.
    pub reason: RefusalReason,
    /// The particulars, for people.
    pub detail: String,
    #[serde(skip)]
    pub(crate) label: Option<BString>,
}

impl Refusal {
    pub(crate) fn new(id: &str, reason: RefusalReason, detail: impl Into<String>) -> Self {
        Self { id: id.to_owned(), reason, detail: detail.into(), label: None }
    }

    pub(super) fn of(record: RecordRef<'_>, reason: RefusalReason, detail: impl Into<String>) -> Self {
        Self { label: record.label(), ..Self::new(record.id, reason, detail) }
    }
}
