use std::fmt;

use super::Error;
use crate::advice::{CommandLine, Hint, sentences};

/// An adapter's failure, with where it happened.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct AdapterError {
    /// What sort of failure it is.
    pub fault: AdapterFault,
    /// The adapter's id, or its file if it did not load.
    pub adapter: String,
    /// The callback that was running.
    pub callback: Option<String>,
    /// The object or resource that it was working on.
    pub id: Option<String>,
    /// The key at fault, spelt as in a diff.
    pub path: Option<String>,
    /// The cause. A Lua error starts with its file and line.
    pub message: String,
    /// The calls in adapters' and fixtures' files that led to it, the innermost first: `a.lua:7: in load`.
    pub traceback: Vec<String>,
    /// The record that was being written or emitted, as Lua would spell it, without its `extra` and its secrets.
    pub record: Option<String>,
    /// What to do about it.
    pub next_steps: Vec<Hint>,
    /// The next steps in words.
    pub hint: String,
}

/// The ways in which an adapter fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AdapterFault {
    /// The file does not load, or its table is no adapter.
    Invalid,
    /// A callback raised.
    Raised,
    /// `ready` returned false.
    NotReady,
    /// It handed over something that is no record, or a value that cannot be stored.
    InvalidRecord,
    /// It gave two objects one id.
    DuplicateId,
    /// It ran out of time or memory.
    Limit,
    /// An object was no longer as planned when its step came.
    Stale,
}

impl AdapterFault {
    pub(crate) fn kind(self) -> &'static str {
        match self {
            Self::Invalid => "invalid_adapter",
            Self::Raised => "adapter_failed",
            Self::NotReady => "not_ready",
            Self::InvalidRecord => "invalid_record",
            Self::DuplicateId => "duplicate_id",
            Self::Limit => "limit_exceeded",
            Self::Stale => "stale_object",
        }
    }

    fn next_step(self) -> Hint {
        match self {
            Self::Invalid => Hint::MendAdapter,
            Self::Raised => "Mend the cause in the adapter or its data, and try again.".into(),
            Self::NotReady => Hint::WaitOrLeaveOut,
            Self::InvalidRecord => "A record holds booleans, numbers, strings, Vectors, Angles, and tables of these. \
                 Emit an id in place of an entity."
                .into(),
            Self::DuplicateId => "Give each object a localId of its own.".into(),
            Self::Limit => "Look for an endless loop. If the work is real, raise [limits] in mapledger.toml.".into(),
            Self::Stale => "Run the command again to plan from the object's present state.".into(),
        }
    }
}

impl AdapterError {
    pub(crate) fn new(fault: AdapterFault, adapter: &str, message: impl Into<String>) -> Self {
        let next_step = fault.next_step();
        Self {
            fault,
            adapter: adapter.to_owned(),
            callback: None,
            id: None,
            path: None,
            message: message.into(),
            traceback: Vec::new(),
            record: None,
            hint: next_step.to_string(),
            next_steps: vec![next_step],
        }
    }

    /// Puts this hint in the place of the fault's usual one.
    pub(crate) fn with_hint(mut self, hint: impl Into<Hint>) -> Self {
        self.next_steps.clear();
        self.with_further_hint(hint.into())
    }

    pub(crate) fn with_further_hint(mut self, hint: Hint) -> Self {
        self.next_steps.push(hint);
        self.hint = sentences(&self.next_steps, &CommandLine::default());
        self
    }
}

impl fmt::Display for AdapterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.fault {
            AdapterFault::Invalid => "does not load",
            AdapterFault::NotReady => "is not ready",
            AdapterFault::Limit => "was stopped",
            _ => "failed",
        };
        write!(f, "adapter {} {what}", self.adapter)?;
        if let Some(callback) = &self.callback
            && !matches!(self.fault, AdapterFault::Invalid | AdapterFault::NotReady)
        {
            write!(f, " in {callback}")?;
        }
        if let Some(id) = &self.id {
            write!(f, " on {id}")?;
        }
        match &self.path {
            Some(path) => write!(f, ": {path} {}", self.message),
            None => write!(f, ": {}", self.message),
        }
    }
}

impl From<AdapterError> for Error {
    fn from(error: AdapterError) -> Self {
        Self::Adapter(Box::new(error))
    }
}
