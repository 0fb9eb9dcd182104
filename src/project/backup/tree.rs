//! The files of a folder or a zip, with their times.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use walkdir::WalkDir;

use super::archive::Archive;
use super::kind::{COMPANIONS, FileKind};
use crate::error::{BackupError, Error, IoContext, Result};
use crate::storage::durable::folder_of;
use crate::storage::local::beside;
use crate::worlds::saved::STATE_FOLDER;

/// What these hold looks like a game's files, and is not: mapledger's journals, and macOS's notes on each file.
const IGNORED_FOLDERS: [&str; 3] = [STATE_FOLDER, "__MACOSX", ".git"];

/// Its paths are relative to its top.
pub(super) struct Tree {
    /// The path that people know it by.
    name: PathBuf,
    /// Where its files are, or for a zip where they are once unpacked.
    root: PathBuf,
    /// When it was itself last written.
    time: Timestamp,
    files: BTreeMap<PathBuf, Listing>,
    pub archive: Option<Arc<Archive>>,
}

#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub time: Timestamp,
    pub is_empty: bool,
}

impl Listing {
    fn of(path: &Path, metadata: &Metadata) -> Result<Self> {
        let time = metadata.modified().when("read", path)?;
        let time = Timestamp::try_from(time).map_err(|error| BackupError::unreadable(path, error))?;
        Ok(Self { time, is_empty: metadata.len() == 0 })
    }
}

impl Tree {
    fn empty(name: &Path, folder: &Path) -> Result<Self> {
        let root = dunce::canonicalize(folder).when("open", folder)?;
        let time = Listing::of(folder, &root.metadata().when("open", folder)?)?.time;
        Ok(Self { name: name.to_owned(), root, time, files: BTreeMap::new(), archive: None })
    }

    /// Links to files are followed, and links to folders are not. What cannot be listed goes into `failures`.
    pub fn of_folder(folder: &Path, failures: &mut Vec<Error>) -> Result<Self> {
        let mut tree = Self::empty(folder, folder)?;
        let walk = WalkDir::new(folder).min_depth(1).into_iter();
        for entry in walk.filter_entry(|entry| !is_ignored(entry.file_name().as_ref())) {
            match entry {
                Ok(entry) => tree.add(entry.path().strip_prefix(folder).expect("the walk stays in its folder"))?,
                Err(error) => {
                    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                    failures.push(BackupError::unreadable(error.path().unwrap_or(folder), cause).into());
                }
            }
        }
        Ok(tree)
    }

    /// A tree of one file and what SQLite keeps beside it, and the file's path there.
    pub fn around(file: &Path) -> Result<(Self, PathBuf)> {
        let mut tree = Self::empty(file.parent().unwrap_or(file), folder_of(file))?;
        let name = PathBuf::from(file.file_name().unwrap_or_default());
        for path in with_companions(&name) {
            tree.add(&path)?;
        }
        Ok((tree, name))
    }

    fn add(&mut self, file: &Path) -> Result<()> {
        if let Ok(metadata) = self.on_disk(file).metadata()
            && metadata.is_file()
        {
            self.files.insert(file.to_owned(), Listing::of(&self.shown(file), &metadata)?);
        }
        Ok(())
    }

    /// The tree within one of this one's files.
    pub fn open_zip(&self, file: &Path, zone: &TimeZone) -> Result<Self> {
        self.unpack(file)?;
        let name = self.shown(file);
        let time = self.time_of([file]);
        let archive = Archive::open(&self.on_disk(file), &name, self.archive.as_deref())?;
        let mut files = archive.listings(time, zone);
        files.retain(|file, _| !is_ignored(file));
        Ok(Self { name, root: archive.folder().to_owned(), time, files, archive: Some(Arc::new(archive)) })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// The files at or below a path.
    pub fn files_in<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        // Paths sort by component, so those inside a folder follow it directly.
        self.files
            .range(path.to_owned()..)
            .map(|(file, _)| file.as_path())
            .take_while(move |file| file.starts_with(path))
    }

    pub fn shown(&self, path: &Path) -> PathBuf {
        self.name.join(path).components().collect()
    }

    /// In a zip, nothing is there until it is unpacked.
    pub fn on_disk(&self, path: &Path) -> PathBuf {
        self.root.join(path)
    }

    /// The file on the user's disk that a path is, or is packed in.
    pub fn holder_of(&self, path: &Path) -> PathBuf {
        let shown = self.shown(path);
        shown.ancestors().find(|holder| holder.exists()).unwrap_or(&shown).to_owned()
    }

    pub fn unpack(&self, path: &Path) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), |archive| archive.unpack(path))
    }

    pub fn kind_of(&self, file: &Path) -> FileKind {
        match &self.archive {
            Some(archive) => archive.kind_of(file),
            None => FileKind::of_file(&self.on_disk(file)),
        }
    }

    /// When the newest file at or below these paths was written. Merely opening a database makes it an empty log.
    pub fn time_of(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Timestamp {
        let mut newest = None;
        for path in paths {
            let own = self.files_in(path.as_ref()).map(|file| &self.files[file]);
            let logs = self.files.get(&beside(path.as_ref(), "-wal")).filter(|log| !log.is_empty);
            newest = newest.max(own.chain(logs).map(|listing| listing.time).max());
        }
        newest.unwrap_or(self.time)
    }

    /// A message about its files, with the names that people know them by.
    pub fn reword(&self, message: &str) -> String {
        let folder = |path: &Path| path.join("").display().to_string();
        message.replace(&folder(&self.root), &folder(&self.name))
    }
}

pub(super) fn with_companions(file: &Path) -> impl Iterator<Item = PathBuf> {
    COMPANIONS.into_iter().map(|suffix| beside(file, suffix)).chain([file.to_owned()])
}

fn is_ignored(path: &Path) -> bool {
    path.iter()
        .any(|part| IGNORED_FOLDERS.iter().any(|name| part == *name) || part.as_encoded_bytes().starts_with(b"._"))
}
