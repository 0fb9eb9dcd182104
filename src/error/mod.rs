//! What can go wrong, grouped by who is at fault. Every error has a stable `kind` and a next step.

mod adapter;
mod backup;
mod filter;
mod remote;
mod snapshot;
mod store;
mod world;

use std::io;
use std::path::{Path, PathBuf};

pub use adapter::{AdapterError, AdapterFault};
pub use backup::BackupError;
pub use remote::RemoteError;
pub use store::StoreError;
pub use world::{AgentFault, WorldError};

use crate::advice::{CommandLine, Hint, sentences};
pub use crate::changes::Refused;
use crate::changes::plan::{PlanError, Report};
pub use crate::model::{Issue, SnapshotError};

/// A result whose error is, by default, this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A snapshot, or a file that should hold one, is at fault.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    /// The store is at fault.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// An adapter failed.
    #[error(transparent)]
    Adapter(#[from] Box<AdapterError>),
    /// The world could not be reached, read or written.
    #[error(transparent)]
    World(#[from] WorldError),
    /// A game's own backup cannot be read.
    #[error(transparent)]
    Backup(#[from] BackupError),
    /// Going on would have meant guessing. Nothing was changed.
    #[error(transparent)]
    Refused(#[from] Refused),
    /// A plan was tried and did not all work. Its report has a safety Version if the world was changed.
    #[error("{cause}")]
    #[non_exhaustive]
    Incomplete {
        /// What became of each step. Of several maps, it is the first that changed or failed.
        report: Box<Report>,
        /// For an operation on all maps, the same for each. Otherwise it is empty.
        maps: Vec<Report>,
        /// The first thing that went wrong.
        #[source]
        cause: Box<Error>,
    },
    /// The project file is missing or wrong.
    #[error("{message}")]
    #[non_exhaustive]
    Project {
        /// What is wrong.
        message: String,
        /// What to do about it.
        next_step: Hint,
        /// The next step in words.
        hint: String,
    },
    /// What was asked for makes no sense.
    #[error("{message}")]
    #[non_exhaustive]
    Usage {
        /// What is wrong.
        message: String,
        /// What to do about it.
        next_step: Hint,
        /// The next step in words.
        hint: String,
    },
    /// A file could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as "read".
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        #[source]
        cause: io::Error,
    },
}

impl Error {
    /// A name for scripts, such as `cross_map`. It never changes.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Snapshot(error) => error.kind(),
            Self::Store(error) => error.kind(),
            Self::Adapter(error) => error.fault.kind(),
            Self::World(error) => error.kind(),
            Self::Backup(error) => error.kind(),
            Self::Refused(error) => error.kind(),
            Self::Incomplete { cause, .. } => cause.kind(),
            Self::Project { .. } => "invalid_project",
            Self::Usage { .. } => "usage",
            Self::Io { .. } => "io",
        }
    }

    /// What to do next, as a terminal shows it.
    pub fn hint(&self) -> String {
        sentences(&self.hints(), &CommandLine::default())
    }

    /// What to do next, for a front end to put in its own way.
    pub fn hints(&self) -> Vec<Hint> {
        match self {
            Self::Snapshot(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::Adapter(error) => error.next_steps.clone(),
            Self::World(error) => error.hints(),
            Self::Backup(error) => error.hints(),
            Self::Refused(error) => error.hints(),
            // The next command rolls this operation back, so an undo would take back the one before it.
            Self::Incomplete { cause, .. } if cause.is_interrupted_commit() => {
                [vec![Hint::ChangedInPart], cause.hints()].concat()
            }
            Self::Incomplete { report, cause, .. } if report.safety.is_some() => {
                [vec![Hint::ChangedInPart], cause.hints(), vec![Hint::FinishOrUndo]].concat()
            }
            // A refusal's own hints say that nothing was changed.
            Self::Incomplete { cause, .. } if matches!(**cause, Self::Refused(_)) => cause.hints(),
            Self::Incomplete { report, maps, cause } if maps.len() > 1 && report.has_failed_step() => {
                [vec![Hint::NothingChanged, Hint::OnMap(report.plan.made_for.place.map.clone())], cause.hints()]
                    .concat()
            }
            Self::Incomplete { cause, .. } => [vec![Hint::NothingChanged], cause.hints()].concat(),
            Self::Project { next_step, .. } | Self::Usage { next_step, .. } => vec![next_step.clone()],
            Self::Io { cause, .. } => vec![io_hint(cause).into()],
        }
    }

    /// Each way in which a snapshot is invalid, a delta does not fit, or a world does not read back as planned.
    pub fn issues(&self) -> &[Issue] {
        match self.first_failure() {
            Self::Snapshot(SnapshotError::Invalid(issues) | SnapshotError::DeltaConflict(issues))
            | Self::World(WorldError::NotAsPlanned(issues)) => issues,
            _ => &[],
        }
    }

    /// The first thing that went wrong: this error, or the one inside an [`Error::Incomplete`].
    pub(crate) fn first_failure(&self) -> &Self {
        if let Self::Incomplete { cause, .. } = self { cause } else { self }
    }

    pub(crate) fn project(message: impl Into<String>, next_step: impl Into<Hint>) -> Self {
        let next_step = next_step.into();
        Self::Project { message: message.into(), hint: next_step.to_string(), next_step }
    }

    pub(crate) fn usage(message: impl Into<String>, next_step: impl Into<Hint>) -> Self {
        let next_step = next_step.into();
        Self::Usage { message: message.into(), hint: next_step.to_string(), next_step }
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Refused(refused) => refused.into(),
            PlanError::UnknownKernel { id, hint } => {
                Self::usage(format!("that Version has no kernel state named {id}"), hint)
            }
        }
    }
}

fn io_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::NotFound => "Check the path.",
        io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable => {
            "Name another address with --listen, or end the program that has this one."
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "Free some disk space and try again."
        }
        _ => "Check the path, and that this user may read and write there.",
    }
}

/// Names the file in an I/O error.
pub(crate) trait IoContext<T> {
    fn when(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn when(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| match cause.downcast::<RemoteError>() {
            Ok(remote) => WorldError::Remote(remote).into(),
            Err(cause) => Error::Io { action, path: path.to_owned(), cause },
        })
    }
}
