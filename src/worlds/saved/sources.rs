//! What an adapter asked a folder for. It tells "there are no objects" from "their file is not here".

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::SavedWorld;

/// Files and folders, relative to the world's folder. A database with none of the tables that were named is missing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sources {
    pub found: BTreeSet<PathBuf>,
    pub missing: BTreeSet<PathBuf>,
    pub has_failed_query: bool,
}

impl Sources {
    pub(super) fn note(&mut self, path: &Path, is_found: bool) {
        if is_found {
            self.missing.remove(path);
            self.found.insert(path.to_owned());
        } else if !self.found.contains(path) {
            self.missing.insert(path.to_owned());
        }
    }
}

impl SavedWorld {
    /// Runs `work`, and gives what the adapters asked for meanwhile.
    pub(crate) fn noting_sources<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Sources) {
        self.folder().sources = Some(Sources::default());
        let result = work(self);
        (result, self.folder().sources.take().unwrap_or_default())
    }
}
