use std::path::PathBuf;

use super::{Error, Issue, RemoteError};
use crate::advice::Hint;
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
    /// Another project has left this file on a remote server, to say that it is writing there.
    #[error("another project is restoring this server, or was cut off while it did: there is {}", .0.display())]
    Claimed(PathBuf),
    /// The game's database stayed locked.
    #[error("{} is locked by another program", .0.display())]
    DatabaseLocked(PathBuf),
    /// The game's database could not be read or written.
    #[error("cannot use {}: {}", .0.display(), .1)]
    Database(PathBuf, String),
    /// A commit failed, and so did rolling it back. Its journal stays, and the next command ends it.
    #[error("{cause}; and then rolling back failed: {obstacle}")]
    #[non_exhaustive]
    CommitInterrupted {
        /// Why the commit failed.
        #[source]
        cause: Box<Error>,
        /// Why it could not be rolled back.
        obstacle: String,
    },
    /// The game's database changed under every attempt to read one state of it.
    #[error("{} is written without a pause, so no one state of it could be read", .0.display())]
    DatabaseNeverStill(PathBuf),
    /// What has to be read of the game's database does not fit the memory limit.
    #[error("the tables to be read from {} are larger than the memory limit", .0.display())]
    DatabaseTooLarge(PathBuf),
    /// The system's folder for temporary files could not be written.
    #[error("cannot write to the temporary folder {}: {}", .0.display(), .1)]
    TemporaryFolder(PathBuf, String),
    /// The steps ran, but the world does not read back as they should have left it.
    #[error("the world does not read back as planned: {}", count(.0.len(), "issue"))]
    NotAsPlanned(Vec<Issue>),
    /// An adapter has the same objects on several maps, and one operation has other steps for them on each.
    #[error("the steps for another map also change the objects that adapter {adapter} has on {map}")]
    #[non_exhaustive]
    SharedByMaps {
        /// The adapter.
        adapter: String,
        /// The map that was disturbed.
        map: String,
    },
    /// The agent in the game did not answer, or not as it should.
    #[error("{message}")]
    #[non_exhaustive]
    Agent {
        /// What sort of failure it is.
        fault: AgentFault,
        /// The fault's name for scripts, such as `agent_unreachable`.
        kind: &'static str,
        /// What happened.
        message: String,
        /// What to do about it.
        next_step: Hint,
        /// The next step in words.
        hint: String,
    },
    /// The PostgreSQL database of its map could not be read or written.
    #[error("cannot use the map's PostgreSQL database: {0}")]
    Postgres(String),
    /// Its server is somewhere else, and cannot be reached.
    #[error(transparent)]
    Remote(RemoteError),
    /// Any other failure, for worlds written in Rust.
    #[error("{0}")]
    Other(#[source] Box<dyn std::error::Error + Send + Sync>),
}

/// The ways in which talking to an agent fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentFault {
    /// The world has no agent.
    Missing,
    /// No agent took the request up, so none of it ran.
    Unreachable,
    /// The agent fell silent, so some of the request may have run.
    Lost,
    /// The agent answers, but cannot work in its game.
    Failed,
    /// The game has other adapters than the project.
    Outdated,
    /// The answer is not in this release's protocol.
    Protocol,
}

impl AgentFault {
    fn kind(self) -> &'static str {
        match self {
            Self::Missing => "agent_missing",
            Self::Unreachable => "agent_unreachable",
            Self::Lost => "agent_lost",
            Self::Failed => "agent_failed",
            Self::Outdated => "agent_outdated",
            Self::Protocol => "agent_protocol",
        }
    }
}

impl Error {
    pub(crate) fn agent(fault: AgentFault, message: impl Into<String>, next_step: impl Into<Hint>) -> Self {
        let next_step = next_step.into();
        let hint = next_step.to_string();
        WorldError::Agent { fault, kind: fault.kind(), message: message.into(), next_step, hint }.into()
    }

    /// Whether this is a failed commit that may have left some of its writes in the world.
    pub(crate) fn is_interrupted_commit(&self) -> bool {
        matches!(self, Self::World(WorldError::CommitInterrupted { .. }))
    }

    /// How talking to the agent failed, if that is what this is.
    pub(crate) fn agent_fault(&self) -> Option<AgentFault> {
        match self {
            Self::World(WorldError::Agent { fault, .. }) => Some(*fault),
            _ => None,
        }
    }
}

impl WorldError {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Missing(_) => "world_missing",
            Self::Busy | Self::Claimed(_) => "world_busy",
            Self::DatabaseLocked(_) => "database_locked",
            Self::CommitInterrupted { .. } => "commit_interrupted",
            Self::DatabaseNeverStill(_) => "database_busy",
            Self::DatabaseTooLarge(_) => "limit_exceeded",
            Self::TemporaryFolder(..) => "io",
            Self::NotAsPlanned(_) | Self::SharedByMaps { .. } => "verification_failed",
            Self::Agent { kind, .. } => kind,
            Self::Remote(error) => error.kind(),
            Self::Database(..) | Self::Postgres(_) | Self::Other(_) => "world_failed",
        }
    }

    pub(super) fn hints(&self) -> Vec<Hint> {
        vec![match self {
            Self::Missing(_) => "Check the world's `path` in mapledger.toml.".into(),
            Self::Busy => "Wait for it to end, and try again.".into(),
            Self::Claimed(_) => {
                "Wait for it, or have that project run any command. If it is gone, see \"A rented server\" in the docs."
                    .into()
            }
            Self::DatabaseLocked(_) => "Stop the server or close that program, and try again.".into(),
            Self::Database(..) => "Check that the disk has room and that this user may write there.".into(),
            Self::CommitInterrupted { .. } => Hint::EndInterruptedCommit,
            Self::DatabaseNeverStill(_) => "Try again when the server is less busy, or go through its agent.".into(),
            Self::DatabaseTooLarge(_) => "Raise [limits] in mapledger.toml.".into(),
            Self::TemporaryFolder(..) if cfg!(windows) => "Make room there, or name another folder in TMP.".into(),
            Self::TemporaryFolder(..) => "Make room there, or name another folder in TMPDIR.".into(),
            Self::NotAsPlanned(_) => Hint::CheckRoundTrip,
            Self::SharedByMaps { .. } => "Restore that adapter on one map alone, with --map and --adapter.".into(),
            Self::Agent { next_step, .. } => next_step.clone(),
            Self::Postgres(_) => {
                "Check that it runs, and that pgsql_connection in world.mt has its password and checks no certificate."
                    .into()
            }
            Self::Remote(error) => error.hint().into(),
            Self::Other(_) => "Mend the cause and try again.".into(),
        }]
    }
}
