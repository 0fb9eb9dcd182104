//! Swaps the files of a server that may not rename onto a file, over a connection that may break at any point.
//!
//! Each new file is uploaded as a draft. Then the old one is renamed to its spare, and the draft into its place. So the
//! names alone show how far each file has got.

use std::path::{Path, PathBuf};

use super::files::FileChanges;
use super::swap::{DRAFT, JournalledFile, SPARE, Swap, hidden_name};
use crate::error::{IoContext, Refused, Result};
use crate::storage::local::hash_file;
use crate::storage::location::Location;
use crate::worlds::mirror::Mirror;

pub(super) struct RemoteSwap<'a> {
    pub mirror: &'a Mirror,
    pub files: &'a [JournalledFile],
}

impl RemoteSwap<'_> {
    fn at(&self, path: impl AsRef<Path>) -> Location {
        self.mirror.origin.join(path)
    }

    fn each<T: Send>(&self, work: impl Fn(&JournalledFile) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.mirror.origin.for_all(self.files, work).into_iter().collect()
    }

    fn hash_now(&self, file: &JournalledFile) -> Result<Option<String>> {
        self.mirror.fetch(&file.path)?;
        hash_file(&self.mirror.folder.join(&file.path))
    }

    fn rename_if_there(&self, from: &Path, to: &Path) -> Result<()> {
        if self.at(from).entry()?.is_some() { self.at(from).rename(&self.at(to)) } else { Ok(()) }
    }
}

impl Swap for RemoteSwap<'_> {
    fn prepare(&self, changes: &FileChanges) -> Result<()> {
        self.each(|file| {
            let Some(content) = &changes[&file.path] else { return Ok(()) };
            let draft = self.at(hidden_name(&file.path, DRAFT));
            draft.folder().create_folders()?;
            draft.write_from(self.at(&file.path).entry()?.and_then(|old| old.mode), &mut content.as_slice())?;
            if draft.entry()?.is_none_or(|written| written.size != content.len() as u64) {
                return Err(std::io::Error::from(std::io::ErrorKind::QuotaExceeded)).when("write", &draft.name());
            }
            Ok(())
        })?;
        Ok(())
    }

    fn put_new_in_place(&self) -> Result<()> {
        // The uploads may have taken minutes.
        self.each(
            |file| {
                if self.hash_now(file)? == file.old { Ok(()) } else { Err(Refused::rewritten(&file.path).into()) }
            },
        )?;
        self.each(|file| {
            // A database goes before its logs, so that it is never opened without them.
            for path in self.mirror.with_companions(&file.path) {
                self.rename_if_there(&path, &hidden_name(&path, SPARE))?;
            }
            if file.new.is_some() {
                self.at(hidden_name(&file.path, DRAFT)).rename(&self.at(&file.path))
            } else {
                Ok(())
            }
        })?;
        Ok(())
    }

    fn put_old_back(&self) -> Result<()> {
        self.each(|file| {
            if file.old.is_some() && self.at(hidden_name(&file.path, SPARE)).entry()?.is_none() {
                return Ok(());
            }
            match self.hash_now(file)? {
                None => {}
                now if now == file.new => self.at(&file.path).remove()?,
                Some(_) => return Ok(()),
            }
            let paths = self.mirror.with_companions(&file.path);
            paths.iter().rev().try_for_each(|path| self.rename_if_there(&hidden_name(path, SPARE), path))
        })?;
        Ok(())
    }

    fn is_all_old(&self) -> bool {
        self.each(|file| Ok(self.hash_now(file)? == file.old)).is_ok_and(|all| !all.contains(&false))
    }

    fn rewritten(&self) -> Result<Vec<PathBuf>> {
        let rewritten = self
            .each(|file| Ok((![&file.old, &file.new].contains(&&self.hash_now(file)?)).then(|| file.path.clone())))?;
        Ok(rewritten.into_iter().flatten().collect())
    }

    fn remove_drafts_and_spares(&self) -> Result<()> {
        self.each(|file| {
            let spares = self.mirror.with_companions(&file.path).into_iter().map(|path| hidden_name(&path, SPARE));
            spares.chain([hidden_name(&file.path, DRAFT)]).try_for_each(|path| self.at(path).remove_if_made())
        })?;
        Ok(())
    }
}
