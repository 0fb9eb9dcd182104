//! The world's files, with staged writes laid over them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Refused, Result};
use crate::storage::durable::absent_as_none;
use crate::storage::local::hash_file;
use crate::storage::location::Entry;
use crate::worlds::host::Stat;

/// New content by path, relative to the world's folder. `None` removes the file.
pub(super) type FileChanges = BTreeMap<PathBuf, Option<Vec<u8>>>;

#[derive(Default)]
pub(super) struct StagedFiles {
    staged: FileChanges,
    staged_bytes: usize,
    /// What each file held when this operation first read it.
    seen: BTreeMap<PathBuf, Option<String>>,
}

pub(super) fn hash(content: &[u8]) -> String {
    blake3::hash(content).to_hex().to_string()
}

pub(super) fn names_in(folder: &Path) -> io::Result<BTreeSet<String>> {
    let unnamable = |name| io::Error::other(format!("the name {name:?} is not Unicode"));
    let entries = absent_as_none(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| entry?.file_name().into_string().map_err(unnamable)).collect()
}

impl StagedFiles {
    /// With `remember`, the commit checks that no other program has rewritten the file since.
    pub fn read(&mut self, root: &Path, path: &Path, remember: bool) -> io::Result<Option<Vec<u8>>> {
        if let Some(content) = self.staged.get(path) {
            return Ok(content.clone());
        }
        let content = absent_as_none(fs::read(root.join(path)))?;
        if remember {
            self.seen.entry(path.to_owned()).or_insert_with(|| content.as_deref().map(hash));
        }
        Ok(content)
    }

    /// `names` are those that the folder really has.
    pub fn list(&self, mut names: BTreeSet<String>, folder: &Path) -> BTreeSet<String> {
        // Paths sort by component, so those inside a folder follow it directly.
        for (path, content) in self.staged.range(folder.to_owned()..) {
            let Ok(inner) = path.strip_prefix(folder) else { break };
            let Some(name) = inner.iter().next().and_then(|name| name.to_str()) else { continue };
            if content.is_some() {
                names.insert(name.to_owned());
            } else if path.parent() == Some(folder) {
                names.remove(name);
            }
        }
        names
    }

    /// `found` is what is really there.
    pub fn stat(&self, found: Option<Entry>, path: &Path) -> Option<Stat> {
        if let Some(content) = self.staged.get(path) {
            return content.as_ref().map(|content| Stat { is_folder: false, size: content.len() as u64, time: 0 });
        }
        let Some(Entry { is_folder, size, time, .. }) = found else {
            return (!self.list(BTreeSet::new(), path).is_empty()).then_some(Stat {
                is_folder: true,
                size: 0,
                time: 0,
            });
        };
        Some(Stat { is_folder, size, time })
    }

    pub fn stage(&mut self, path: PathBuf, content: Option<Vec<u8>>) {
        self.staged_bytes += content.as_ref().map_or(0, Vec::len);
        if let Some(Some(replaced)) = self.staged.insert(path, content) {
            self.staged_bytes -= replaced.len();
        }
    }

    pub fn staged(&self) -> &FileChanges {
        &self.staged
    }

    /// The files that this operation has asked for.
    pub fn seen_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.seen.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.staged.is_empty()
    }

    pub fn staged_bytes(&self) -> usize {
        self.staged_bytes
    }

    /// Fails if another program has rewritten one of the files since it was read.
    pub fn into_changes(self, root: &Path) -> Result<FileChanges> {
        for (path, seen) in self.seen.iter().filter(|(path, _)| self.staged.contains_key(*path)) {
            if hash_file(&root.join(path))? != *seen {
                return Err(Refused::rewritten(path).into());
            }
        }
        Ok(self.staged)
    }
}
