use std::path::PathBuf;

use crate::advice::Hint;
use crate::model::spelling::some_of;

/// A game's own backup that cannot be read. Within a zip, a path goes on past the zip's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// It is damaged, or an adapter fails on it.
    #[error("cannot read the backup {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The backup.
        path: PathBuf,
        /// Why not.
        cause: String,
    },
    /// It has none of the files and tables that the world's adapters read.
    #[error("{} holds nothing that the adapters of world {world} read", path.display())]
    #[non_exhaustive]
    NothingToRead {
        /// The file or folder.
        path: PathBuf,
        /// The world's name.
        world: String,
        /// The files and folders that they ask for.
        wanted: Vec<String>,
    },
    /// It is an archive, but no zip.
    #[error("{} is an archive of another kind than zip", .0.display())]
    OtherArchive(PathBuf),
    /// It goes past a limit.
    #[error("{} is past the limit of {limit}", path.display())]
    #[non_exhaustive]
    PastLimit {
        /// The backup.
        path: PathBuf,
        /// The limit, in words.
        limit: String,
    },
}

impl BackupError {
    pub(crate) fn unreadable(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::PastLimit { .. } => "limit_exceeded",
            _ => "invalid_file",
        }
    }

    pub(super) fn hints(&self) -> Vec<Hint> {
        vec![match self {
            Self::Unreadable { .. } => "Use another copy of it, or another backup.".into(),
            Self::NothingToRead { wanted, .. } if wanted.is_empty() => {
                "No adapter of that world reads saved data. If a wipe left `init` nothing to find, \
                 name them in mapledger.toml, as in `adapters = [\"permaprops\"]`."
                    .into()
            }
            Self::NothingToRead { wanted, .. } => {
                format!("They look for their data in {}. Is it a backup of another world?", some_of(wanted)).into()
            }
            Self::OtherArchive(_) => "Unpack it, keeping the files' times, and name the folder.".into(),
            Self::PastLimit { .. } => "Unpack what you need of it and name that, or name one map.".into(),
        }]
    }
}
