//! What can be wrong with a snapshot.

use serde::Serialize;

use crate::model::spelling::count;

/// One way in which an object or resource breaks its rules.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Issue {
    /// The object or resource.
    pub id: String,
    /// The key, spelt as in a diff.
    pub path: String,
    /// What is wrong with it.
    pub message: String,
}

impl Issue {
    /// An empty `path` stands for the object as a whole.
    pub(crate) fn new(id: &str, path: impl ToString, message: impl Into<String>) -> Self {
        Self { id: id.to_owned(), path: path.to_string(), message: message.into() }
    }
}

impl std::fmt::Display for Issue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let site: Vec<&str> = [self.id.as_str(), &self.path].into_iter().filter(|part| !part.is_empty()).collect();
        write!(f, "{}: {}", site.join(" "), self.message)
    }
}

/// A fault in a snapshot, a delta, or the file that holds one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// Objects break their schemas, or their parents dangle or form a cycle.
    #[error("the snapshot is not valid: {}", count(.0.len(), "issue"))]
    Invalid(Vec<Issue>),
    /// A file cannot be understood.
    #[error("{file}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    #[non_exhaustive]
    Malformed {
        /// The file's name.
        file: String,
        /// The line, counted from 1.
        line: Option<usize>,
        /// The cause.
        problem: String,
    },
    /// A record cannot be part of the snapshot.
    #[error("{id} {problem}")]
    #[non_exhaustive]
    BadRecord {
        /// The record.
        id: String,
        /// The cause.
        problem: String,
    },
    /// A delta that had to apply cleanly did not.
    #[error("the delta does not fit its baseline: {}", count(.0.len(), "issue"))]
    DeltaConflict(Vec<Issue>),
    /// No Version has the object.
    #[error("no Version has {0}")]
    NotPresent(String),
}
