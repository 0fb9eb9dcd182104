//! A game's own backups, read with a world's adapters and never written to.
//!
//! Nothing here knows an addon. Run on an empty folder, the adapters show which files are `wanted`. A `search` looks
//! for those in a `tree`, which is a folder or a zip `archive`. Each find is then `read`, one adapter at a time, so
//! that an adapter whose data is not there can be left out.

mod archive;
mod kind;
mod read;
mod search;
mod tree;
mod wanted;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tempfile::TempDir;

pub(crate) use kind::{is_beside_database, is_database_or_zip};

use super::{Hooks, Project, WorldConfig};
use crate::advice::Warning;
use crate::error::{BackupError, Error, IoContext, Result, WorldError};
use crate::model::{Header, Snapshot, same_map};
use crate::storage::terrain::Terrain;
use crate::worlds::script::Script;
use kind::FileKind;
use search::{Find, Layout};
use tree::Tree;
use wanted::Wanted;

/// One state of a world, as a backup has it.
#[derive(Clone)]
pub(crate) struct Backup {
    /// Within a zip, it goes on past the zip's name.
    pub path: PathBuf,
    /// The files that it was read from, or its zip.
    pub files: Vec<PathBuf>,
    /// When the newest of the files that were read was written.
    pub time: Timestamp,
    /// One for each map that some adapter could read.
    pub snapshots: Vec<Snapshot>,
    /// What the adapters see on a map that the backup does not mention.
    blank: Option<Snapshot>,
    /// All of the world's adapters, whether they found their data or not.
    adapters: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Backup {
    /// Whether a map has objects of its own, beyond any that an adapter shows on every map.
    pub fn has_objects_on(&self, snapshot: &Snapshot) -> bool {
        snapshot.records.len() > self.blank.as_ref().map_or(0, |blank| blank.records.len())
    }

    pub fn maps_with_objects(&self) -> Vec<String> {
        let with_objects = self.snapshots.iter().filter(|snapshot| self.has_objects_on(snapshot));
        with_objects.map(|snapshot| snapshot.header.map.clone()).collect()
    }

    /// `None` if no adapter can tell what was on that map.
    pub fn snapshot_of(&self, map: &str) -> Option<Snapshot> {
        if let Some(read) = self.snapshots.iter().find(|snapshot| same_map(&snapshot.header.map, map)) {
            return Some(read.clone());
        }
        let blank = self.blank.clone()?;
        Some(Snapshot { header: Header { map: map.to_owned(), ..blank.header }, ..blank })
    }

    /// Whether the same adapters find other objects on some map of `other`.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.snapshots.iter().any(|own| {
            other.snapshot_of(&own.header.map).is_some_and(|theirs| {
                own.header.adapters == theirs.header.adapters && own.content_hash() != theirs.content_hash()
            })
        })
    }

    /// The adapters that one of its snapshots does not cover.
    pub fn uncovered(&self, snapshot: &Snapshot) -> Vec<String> {
        self.adapters.iter().filter(|id| !snapshot.header.adapters.contains_key(*id)).cloned().collect()
    }
}

/// What a file or folder holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub backups: Vec<Backup>,
    /// Why each of the others could not be read.
    pub failures: Vec<Error>,
}

/// Reads backups of one world.
pub(crate) struct BackupReader<'a> {
    project: &'a Project,
    world: &'a WorldConfig,
    hooks: Hooks,
    fixtures: Vec<Script>,
    /// Where a backup's whole map goes.
    terrain: Terrain,
    /// What the times in a zip mean, where it does not say.
    zone: TimeZone,
    wanted: Wanted,
    /// The maps to read whether a backup mentions them or not.
    pub maps: Vec<String>,
    /// Whether to read the other maps that it mentions too.
    pub finds_maps: bool,
    /// Whether a world's folder stands for itself alone, and not also for the older copies that lie in it.
    pub expects_one: bool,
}

impl<'a> BackupReader<'a> {
    pub fn new(
        project: &'a Project,
        world: &'a WorldConfig,
        hooks: Hooks,
        fixtures: Vec<Script>,
        terrain: Terrain,
        zone: TimeZone,
    ) -> Result<Self> {
        let mut reader = Self {
            project,
            world,
            hooks,
            fixtures,
            terrain,
            zone,
            wanted: Wanted::default(),
            maps: Vec::new(),
            finds_maps: false,
            expects_one: false,
        };
        reader.wanted = reader.ask_adapters()?;
        Ok(reader)
    }

    /// Whether a path can only be a backup, with no need to try it as a snapshot file.
    pub fn is_surely_backup(path: &Path) -> bool {
        path.is_dir() || FileKind::of_file(path) != FileKind::Other
    }

    /// Whether a file that is no snapshot file may be a copy of one that the adapters read.
    pub fn may_be_backup(&self, file: &Path) -> bool {
        file.is_file() && self.layout_of_named(file).is_some()
    }

    /// Reads every backup in a file or folder. There is at least one.
    pub fn read(&self, path: &Path) -> Result<Contents> {
        let mut contents = Contents::default();
        if path.metadata().when("read", path)?.is_dir() {
            let tree = Tree::of_folder(path, &mut contents.failures)?;
            self.read_tree(&tree, &mut contents);
        } else if let Some(layout) = self.layout_of_named(path) {
            let (tree, file) = Tree::around(path)?;
            self.read_find(&tree, &Find { path: file, layout }, &mut contents)?;
        }
        if !contents.backups.is_empty() {
            return Ok(contents);
        }
        Err(contents.failures.into_iter().next().unwrap_or_else(|| self.nothing_in(path)))
    }

    pub fn nothing_in(&self, path: &Path) -> Error {
        BackupError::NothingToRead {
            path: path.to_owned(),
            world: self.world.name.clone(),
            wanted: self.wanted.names(),
        }
        .into()
    }

    fn layout_of_named(&self, file: &Path) -> Option<Layout> {
        Layout::of_kind(FileKind::of_file(file)).or_else(|| self.wanted.layout_of_named(file))
    }

    fn read_tree(&self, tree: &Tree, contents: &mut Contents) {
        for find in search::search(tree, &self.wanted, self.expects_one) {
            if let Err(failure) = self.read_find(tree, &find, contents) {
                contents.failures.push(failure);
            }
        }
    }

    fn read_find(&self, tree: &Tree, find: &Find, contents: &mut Contents) -> Result<()> {
        match &find.layout {
            Layout::Zip => self.read_tree(&tree.open_zip(&find.path, &self.zone)?, contents),
            Layout::OtherArchive => return Err(BackupError::OtherArchive(tree.shown(&find.path)).into()),
            Layout::Data(data) => contents.backups.extend(self.read_backup(tree, &find.path, data)?),
        }
        Ok(())
    }
}

/// A temporary folder that only this user can enter, since a backup may hold anything.
fn scratch_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("mapledger-backup-");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir().map_err(|error| WorldError::TemporaryFolder(std::env::temp_dir(), error.to_string()).into())
}
