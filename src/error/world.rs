use std::path::PathBuf;

use super::Issue;
use crate::model::spelling::count;

/// A world that cannot be reached, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorldError {
    /// The world's folder is not there.
    #[error("the world's folder {} does not exist", .0.display())]
    Missing(PathBuf),
    /// Another mapledger command is using the world.
    #[error("another mapledger command is still using this world")]
    Busy,
    /// The game's database stayed locked.
    #[error("{} is locked by another program", .0.display())]
    DatabaseLocked(PathBuf),
    /// The game's database could not be read or written.
    #[error("cannot use {}: {}", .0.display(), .1)]
    Database(PathBuf, String),
    /// The steps ran, but the world does not read back as they should have left it.
    #[error("the world does not read back as planned: {}", count(.0.len(), "issue"))]
    NotAsPlanned(Vec<Issue>),
    /// The agent in the game did not answer, or not as it should.
    #[error("{message}")]
    #[non_exhaustive]
    Agent {
        /// A name for scripts, such as `agent_unreachable`.
        kind: &'static str,
        /// What happened.
        message: String,
        /// What to do about it.
        hint: String,
    },
    /// Any other failure, for worlds written in Rust.
    #[error("{0}")]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl WorldError {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Missing(_) => "world_missing",
            Self::Busy => "world_busy",
            Self::DatabaseLocked(_) => "database_locked",
            Self::NotAsPlanned(_) => "verification_failed",
            Self::Agent { kind, .. } => kind,
            Self::Database(..) | Self::Other(_) => "world_failed",
        }
    }

    pub(super) fn hint(&self) -> String {
        match self {
            Self::Missing(_) => "Check the world's `path` in mapledger.toml.",
            Self::Busy => "Wait for it to end, and try again.",
            Self::DatabaseLocked(_) => "Stop the server or close that program, and try again.",
            Self::Database(..) => "Check that the disk has room and that this user may write there.",
            Self::NotAsPlanned(_) => "`mapledger check --roundtrip` shows what an adapter fails to write.",
            Self::Agent { hint, .. } => hint,
            Self::Other(_) => "Mend the cause and try again.",
        }
        .to_owned()
    }
}
