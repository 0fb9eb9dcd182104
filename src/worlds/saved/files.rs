//! The world's files, with staged writes laid over them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::error::{IoContext, Refused, Result};
use crate::storage::durable::absent_as_none;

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

/// `None` if there is no such file.
pub(super) fn hash_file(path: &Path) -> Result<Option<String>> {
    let Some(file) = absent_as_none(fs::File::open(path)).when("read", path)? else { return Ok(None) };
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file).when("read", path)?;
    Ok(Some(hasher.finalize().to_hex().to_string()))
}

/// Where `path` really leads, relative to `root`. It need not exist yet, but it must not lead out of `root`.
pub(super) fn confine(root: &Path, path: &Path) -> Result<PathBuf, String> {
    let outside = || format!("{} leads outside the world's folder", path.display());
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let root = dunce::canonicalize(root).map_err(|error| format!("cannot open the world's folder: {error}"))?;
    let full = root.join(path);
    let existing = full.ancestors().find(|part| part.symlink_metadata().is_ok()).ok_or_else(outside)?;
    let real = dunce::canonicalize(existing)
        .map_err(|_| format!("{} goes through a link that leads nowhere", path.display()))?;
    let inside = real.strip_prefix(&root).map_err(|_| outside())?;
    let rest = full.strip_prefix(existing).map_err(|_| outside())?;
    Ok(inside.components().chain(rest.components()).collect())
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

    pub fn list(&self, root: &Path, folder: &Path) -> io::Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for entry in absent_as_none(fs::read_dir(root.join(folder)))?.into_iter().flatten() {
            let unnamable = |name| io::Error::other(format!("the name {name:?} is not Unicode"));
            names.insert(entry?.file_name().into_string().map_err(unnamable)?);
        }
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
        Ok(names)
    }

    pub fn stage(&mut self, path: PathBuf, content: Option<Vec<u8>>) {
        self.staged_bytes += content.as_ref().map_or(0, Vec::len);
        if let Some(Some(replaced)) = self.staged.insert(path, content) {
            self.staged_bytes -= replaced.len();
        }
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
                return Err(Refused::StalePlan(format!("another program has just rewritten {}", path.display())).into());
            }
        }
        Ok(self.staged)
    }
}
