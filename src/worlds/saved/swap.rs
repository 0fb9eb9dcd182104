//! Swaps a world's files for new ones, and back.
//!
//! All that takes space is done before the first file is replaced: its new content waits beside it as a *draft*, and
//! its old content as a *spare*. Both directions are then renames, which work on a full disk.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::FileChanges;
use crate::error::{IoContext, Result};
use crate::storage::durable::{self, absent_as_none, folder_of};
use crate::storage::local::hash_file;

// The names need no random part, since only the holder of the world's lock writes them.
pub(super) const DRAFT: &str = "mapledger-new";
pub(super) const SPARE: &str = "mapledger-old";

/// A file and the hashes of its content; `None` is absent.
#[derive(Serialize, Deserialize)]
pub(super) struct JournalledFile {
    pub path: PathBuf,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl JournalledFile {
    /// Where a journal keeps the old content of its `index`th file.
    pub fn old_copy(&self, journal: &Path, index: usize) -> PathBuf {
        journal.join(format!("{index}-{}", self.path.file_name().unwrap_or_default().display()))
    }
}

/// The files of one commit, wherever they are.
pub(super) trait Swap {
    /// Does all that takes space. No file of the world changes.
    fn prepare(&self, changes: &FileChanges) -> Result<()>;

    fn put_new_in_place(&self) -> Result<()>;

    /// Puts back each file that has its new content. One that someone else has rewritten since is left alone.
    fn put_old_back(&self) -> Result<()>;

    /// Whether it is certain that the commit has left no file changed.
    fn is_all_old(&self) -> bool;

    /// The files that have neither their old content nor their new.
    fn rewritten(&self) -> Result<Vec<PathBuf>>;

    fn remove_drafts_and_spares(&self) -> Result<()>;
}

pub(super) struct LocalSwap<'a> {
    pub root: &'a Path,
    pub journal: &'a Path,
    pub files: &'a [JournalledFile],
}

impl Swap for LocalSwap<'_> {
    fn prepare(&self, changes: &FileChanges) -> Result<()> {
        for file in self.files {
            let path = self.root.join(&file.path);
            if file.old.is_some() {
                make_spare(&path)?;
            }
            if let Some(content) = &changes[&file.path] {
                durable::create_folders(folder_of(&path)).when("create", folder_of(&path))?;
                let like = fs::metadata(&path).ok();
                durable::create(&hidden_name(&path, DRAFT), like, |draft| draft.write_all(content))
                    .when("write", &path)?;
            }
        }
        Ok(())
    }

    fn put_new_in_place(&self) -> Result<()> {
        for file in self.files {
            let path = self.root.join(&file.path);
            match file.new {
                Some(_) => durable::rename(hidden_name(&path, DRAFT), &path).when("write", &path)?,
                None => durable::remove_if_there(&path).when("remove", &path)?,
            }
        }
        self.sync_folders()
    }

    fn put_old_back(&self) -> Result<()> {
        for (index, file) in self.files.iter().enumerate() {
            let path = self.root.join(&file.path);
            if hash_file(&path)? != file.new {
                continue;
            }
            if file.old.is_none() {
                durable::remove_if_there(&path).when("remove", &path)?;
                continue;
            }
            let spare = hidden_name(&path, SPARE);
            // A power cut can take the spare, and the first release made none.
            if hash_file(&spare)? != file.old {
                durable::copy(&file.old_copy(self.journal, index), &spare)?;
            }
            durable::rename(&spare, &path).when("put back", &path)?;
        }
        self.sync_folders()
    }

    fn is_all_old(&self) -> bool {
        self.files.iter().all(|file| hash_file(&self.root.join(&file.path)).is_ok_and(|now| now != file.new))
    }

    fn rewritten(&self) -> Result<Vec<PathBuf>> {
        let mut rewritten = Vec::new();
        for file in self.files {
            let now = hash_file(&self.root.join(&file.path))?;
            if now != file.old && now != file.new {
                rewritten.push(file.path.clone());
            }
        }
        Ok(rewritten)
    }

    fn remove_drafts_and_spares(&self) -> Result<()> {
        for file in self.files {
            for ending in [DRAFT, SPARE] {
                let leftover = hidden_name(&self.root.join(&file.path), ending);
                // Where a draft could not be made, as in a read-only folder, trying to remove it would fail too.
                if leftover.exists() {
                    fs::remove_file(&leftover).when("remove", &leftover)?;
                }
            }
        }
        Ok(())
    }
}

impl LocalSwap<'_> {
    fn sync_folders(&self) -> Result<()> {
        let folders: BTreeSet<&Path> = self.files.iter().map(|file| folder_of(&file.path)).collect();
        for folder in folders {
            let folder = self.root.join(folder);
            absent_as_none(durable::sync_folder(&folder)).when("write", &folder)?;
        }
        Ok(())
    }
}

/// A second name for the file takes no space, but not every file system has those.
fn make_spare(path: &Path) -> Result<()> {
    let spare = hidden_name(path, SPARE);
    fs::hard_link(path, &spare).or_else(|_| durable::copy(path, &spare))
}

/// `.<file>.<ending>`, beside the file.
pub(super) fn hidden_name(path: &Path, ending: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    path.with_file_name(name).with_added_extension(ending)
}
