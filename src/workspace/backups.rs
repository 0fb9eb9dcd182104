//! What a path holds: a snapshot file, or a game's own backups.

use std::path::Path;

use super::call::Call;
use crate::advice::{Hint, Warning};
use crate::error::{Error, Result, SnapshotError};
use crate::model::spelling::some_of;
use crate::model::{Snapshot, same_map};
use crate::project::{Backup, BackupReader};
use crate::storage::format::read_snapshot_with_map;
use crate::worlds::live::Game;

pub(super) enum FileContent {
    Snapshot(Snapshot),
    /// There is at least one.
    Backups(Vec<Backup>),
}

/// How many backups a path is to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    One,
    /// Those that cannot be read are warned of, so that one damaged file does not hold up a year of others.
    Any,
}

impl<'w> Call<'w> {
    pub fn read_path(&mut self, path: &Path, expect: Expect) -> Result<FileContent> {
        if BackupReader::is_surely_backup(path) {
            let reader = self.backup_reader(expect)?;
            return self.read_backups(&reader, path, expect);
        }
        let error = match self.read_snapshot_file(path) {
            Ok(snapshot) => return Ok(FileContent::Snapshot(snapshot)),
            Err(error @ Error::Snapshot(SnapshotError::Malformed { .. })) => error,
            Err(error) => return Err(error),
        };
        // A snapshot file needs neither a project nor adapters, so their errors are beside the point.
        match self.backup_reader(expect) {
            Ok(reader) if reader.may_be_backup(path) => self.read_backups(&reader, path, expect),
            _ => Err(error),
        }
    }

    fn read_snapshot_file(&mut self, path: &Path) -> Result<Snapshot> {
        // Its map goes into the history's folder, which must be closed to others first.
        if self.project().is_ok() {
            self.guard_state()?;
        }
        read_snapshot_with_map(path, self.terrain())
    }

    /// The one backup that a path holds. `None` if it is a snapshot file.
    pub fn backup_at(&mut self, path: &Path) -> Result<Option<Backup>> {
        Ok(match self.read_one(path)? {
            FileContent::Snapshot(_) => None,
            FileContent::Backups(mut backups) => backups.pop(),
        })
    }

    /// A backup is read once, however often it is named.
    fn read_one(&mut self, path: &Path) -> Result<FileContent> {
        if let Some(backup) = self.backups.get(path) {
            return Ok(FileContent::Backups(vec![backup.clone()]));
        }
        let content = self.read_path(path, Expect::One)?;
        if let FileContent::Backups(backups) = &content {
            self.backups.insert(path.to_owned(), backups[0].clone());
        }
        Ok(content)
    }

    /// The snapshot that a path stands for in place of a Version. Of a backup, that is the selected map's.
    pub fn snapshot_at(&mut self, path: &Path) -> Result<Snapshot> {
        let backup = match self.read_one(path)? {
            FileContent::Snapshot(snapshot) => return Ok(snapshot),
            FileContent::Backups(mut backups) => backups.remove(0),
        };
        let map = self.map_to_take(&backup)?;
        let Some(snapshot) = backup.snapshot_of(&map) else {
            return Err(self.backup_reader(Expect::One)?.nothing_in(path));
        };
        let mut others = backup.maps_with_objects();
        others.retain(|other| !same_map(other, &map));
        if self.turn.is_none() && !others.is_empty() && !backup.has_objects_on(&snapshot) {
            self.warn_once([Warning::BackupOfOtherMaps { backup: backup.path, map, others }]);
        }
        Ok(snapshot)
    }

    /// The selected map, or for a world that has yet to name one, the only one that the backup has objects on.
    fn map_to_take(&mut self, backup: &Backup) -> Result<String> {
        if let Some(turn) = &self.turn {
            return Ok(turn.map.clone());
        }
        let selected = self.place()?.map;
        if !selected.is_empty() {
            return Ok(self.world()?.own_map(&selected).cloned().unwrap_or(selected));
        }
        match backup.maps_with_objects().as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(self.no_map_named()),
            maps => {
                let message = format!("{} has several maps: {}", backup.path.display(), some_of(maps));
                Err(Error::usage(message, Hint::NameMap))
            }
        }
    }

    pub fn no_map_named(&self) -> Error {
        Error::project("neither the world nor the backup names a map", Hint::NameMap)
    }

    fn read_backups(&mut self, reader: &BackupReader<'_>, path: &Path, expect: Expect) -> Result<FileContent> {
        let contents = reader.read(path)?;
        if expect == Expect::One && contents.backups.len() + contents.failures.len() > 1 {
            let read = contents.backups.iter().map(|backup| backup.path.display().to_string());
            let names: Vec<String> = read.chain(contents.failures.iter().map(Error::to_string)).collect();
            let message = format!("{} holds several backups, and one is needed: {}", path.display(), some_of(&names));
            return Err(Error::usage(message, Hint::NameOneBackup));
        }
        self.warnings.extend(contents.failures.iter().map(|failure| Warning::BackupPassedOver(failure.to_string())));
        self.warnings.extend(contents.backups.iter().flat_map(|backup| backup.warnings.clone()));
        Ok(FileContent::Backups(contents.backups))
    }

    fn backup_reader(&mut self, expect: Expect) -> Result<BackupReader<'w>> {
        let project = self.project()?;
        let world = self.world()?;
        let fixtures = self.fixtures(world)?;
        let mut reader = BackupReader::new(
            project,
            world,
            self.hooks.clone(),
            fixtures,
            self.terrain().clone(),
            self.workspace.settings.clock.zone(),
        )?;
        reader.expects_one = expect == Expect::One;
        reader.maps = self.named_maps()?;
        reader.finds_maps = self.reads_all_maps()?;
        if reader.finds_maps {
            let in_history = self.store()?.log(usize::MAX, |version| version.world() == world.name)?.versions;
            let live = self.live_place.iter().map(|place| place.map.as_str());
            for map in live.chain(in_history.iter().map(|version| version.map())) {
                if !reader.maps.iter().any(|known| same_map(known, map)) {
                    reader.maps.push(map.to_owned());
                }
            }
        }
        Ok(reader)
    }

    /// Whether a backup is read for more maps than the named ones. A Luanti world is one map.
    pub fn reads_all_maps(&self) -> Result<bool> {
        Ok(self.selection.map.is_none() && self.world()?.game == Game::Gmod)
    }

    /// The selected map, or else those of the project file.
    pub fn named_maps(&self) -> Result<Vec<String>> {
        let world = self.world()?;
        if self.selection.map.is_none() && !world.maps().is_empty() {
            return Ok(world.maps().to_vec());
        }
        Ok(self.project()?.choose_map(world, self.selection.map.as_deref(), None).into_iter().collect())
    }
}
