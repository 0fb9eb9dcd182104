//! Storing snapshot files, and a game's own backups, as Versions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::backups::{Expect, FileContent};
use super::call::Call;
use super::{Answer, Selection, Workspace};
use crate::advice::{Hint, Warning};
use crate::error::{Error, Result};
use crate::model::{Snapshot, same_map};
use crate::project::{Backup, is_beside_database};
use crate::storage::store::{Details, ImportDate, NewImport, Origin, Version, check_tag, parse_time};

/// No game is backed up this often, so such files have the time of their copying.
const SAME_TIME: SignedDuration = SignedDuration::from_mins(1);

/// Snapshot files and backups to store.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImportRequest {
    /// A snapshot file, or a game's database, folder or zip. A folder or a zip may hold several backups.
    pub file: PathBuf,
    /// More of those.
    pub more: Vec<PathBuf>,
    /// When the one backup or snapshot file was made, as after the `@` of a Version's name.
    ///
    /// By default a backup has the time of its files, and a snapshot file no place among the captures.
    pub at: Option<String>,
    /// What these Versions are. The default names each one's file.
    pub message: Option<String>,
    /// A name for the newest of each map. An existing tag moves.
    pub tag: Option<String>,
}

/// What an import stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The last of `versions` that is of the selected map, or else the last of all.
    pub version: Version,
    /// One for each map of each file or backup, oldest first.
    pub versions: Vec<ImportedVersion>,
    /// Why each backup that a folder or a zip holds, and that could not be read, was passed over.
    pub passed_over: Vec<String>,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
}

/// What an import stored of one map.
#[derive(Debug)]
#[non_exhaustive]
pub struct ImportedVersion {
    /// The new Version, or the one that it was imported as before.
    pub version: Version,
    /// Whether anything was stored.
    pub is_new: bool,
    /// The file or backup. Within a zip, it goes on past the zip's name.
    pub source: PathBuf,
}

/// What an import has read, and would store unless the history has it already.
#[derive(Debug)]
#[non_exhaustive]
pub struct ImportPreview {
    /// One for each map of each file or backup, oldest first.
    pub versions: Vec<PreviewedVersion>,
    /// As in [`Imported`].
    pub passed_over: Vec<String>,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
}

/// What an import has read of one map.
#[derive(Debug)]
#[non_exhaustive]
pub struct PreviewedVersion {
    /// The file or backup.
    pub source: PathBuf,
    /// Its date. A snapshot file has none unless it is given one.
    pub time: Option<Timestamp>,
    /// The map.
    pub map: String,
    /// How many objects are on it.
    pub objects: usize,
    /// How many map blocks it has, if it has a whole map.
    pub map_blocks: Option<usize>,
    /// The adapters that it does not cover.
    pub skipped: Vec<String>,
}

impl ImportRequest {
    /// Stores what this file or folder holds, with no tag.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), more: Vec::new(), at: None, message: None, tag: None }
    }

    /// Less a database's `-wal` and the like, which a shell's `*` names too, and which are read with their database.
    fn paths(&self) -> Vec<&Path> {
        let all: Vec<&Path> = [&self.file].into_iter().chain(&self.more).map(PathBuf::as_path).collect();
        all.iter().copied().filter(|path| !all.iter().any(|other| is_beside_database(path, other))).collect()
    }
}

/// The snapshots of one import, which are yet to be stored.
struct Batch<'a> {
    request: &'a ImportRequest,
    at: Option<Timestamp>,
    /// What they all have in common.
    details: Details,
    imports: Vec<NewImport>,
}

/// Since when each map is known to have had objects.
#[derive(Default)]
struct MapsInUse(Vec<(String, Timestamp)>);

impl Workspace {
    /// Stores snapshot files and backups as Versions, all or none.
    ///
    /// A backup is read with the selected world's adapters, for each of its maps unless one is selected. A snapshot file
    /// that names no world is listed under the selected one.
    pub fn import(&self, selection: &Selection, request: &ImportRequest) -> Result<Answer<Imported>> {
        self.answer(selection, |call| {
            let batch = call.read_batch(request)?;
            let selected = call.place()?;

            let stored = call.store()?.import_all(&batch.imports)?;
            let versions: Vec<ImportedVersion> = std::iter::zip(stored, batch.imports)
                .map(|(stored, new)| ImportedVersion {
                    version: stored.version,
                    is_new: stored.is_new,
                    source: new.source,
                })
                .collect();
            let main = versions.iter().rfind(|imported| imported.version.place == selected).or(versions.last());
            let version = main.expect("each path gives a snapshot or fails").version.clone();
            let passed_over = call.warnings.iter().filter_map(passed_over).collect();
            Ok(Imported { version, versions, passed_over, zone: self.settings.clock.zone() })
        })
    }

    /// Reads what [`Workspace::import`] would store, so that its dates can be checked first.
    pub fn preview_import(&self, selection: &Selection, request: &ImportRequest) -> Result<Answer<ImportPreview>> {
        self.answer(selection, |call| {
            let batch = call.read_batch(request)?;
            let versions = batch.imports.into_iter().map(|import| PreviewedVersion {
                source: import.source,
                time: import.date.map(ImportDate::time),
                objects: import.snapshot.records.len(),
                map_blocks: import.snapshot.header.terrain().map(|map| map.blocks),
                map: import.snapshot.header.map,
                skipped: import.details.skipped,
            });
            let passed_over = call.warnings.iter().filter_map(passed_over).collect();
            Ok(ImportPreview { versions: versions.collect(), passed_over, zone: self.settings.clock.zone() })
        })
    }

    fn import_time(&self, text: &str) -> Result<Timestamp> {
        let clock = &self.settings.clock;
        parse_time(text.strip_prefix('@').unwrap_or(text), clock.now(), &clock.zone()).ok_or_else(|| {
            Error::usage(format!("`{text}` is no time"), "A time looks like 2021-07-22, 2021-07-22T18:00 or 3d.")
        })
    }
}

fn passed_over(warning: &Warning) -> Option<String> {
    if let Warning::BackupPassedOver(cause) = warning { Some(cause.clone()) } else { None }
}

/// The backups that differ from a neighbour in time which is hardly older or newer. They come oldest first.
fn of_one_time(backups: &[Backup]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (earlier, later) in std::iter::zip(backups, backups.iter().skip(1)) {
        if later.time.duration_since(earlier.time) < SAME_TIME && later.differs_from(earlier) {
            paths.extend([earlier.path.clone(), later.path.clone()]);
        }
    }
    paths.dedup();
    paths
}

/// The maps that a backup has objects on, and that were unknown when the next of the `stored` Versions was read.
fn maps_lost_from_view(backups: &[Backup], at: Option<Timestamp>, stored: &[Version]) -> Vec<String> {
    let mut maps = BTreeSet::new();
    for backup in backups {
        let time = at.unwrap_or(backup.time);
        let Some(next) = stored.iter().map(|version| version.time).filter(|&other| other > time).min() else {
            continue;
        };
        let was_known = |map: &String| {
            stored.iter().any(|version| same_map(version.map(), map) && version.time.duration_since(next) < SAME_TIME)
        };
        maps.extend(backup.maps_with_objects().into_iter().filter(|map| !was_known(map)));
    }
    maps.into_iter().collect()
}

impl Call<'_> {
    fn read_batch<'a>(&mut self, request: &'a ImportRequest) -> Result<Batch<'a>> {
        if let Some(tag) = &request.tag {
            check_tag(tag)?;
        }
        self.store()?;
        let details = Details {
            origin: Origin::Import,
            tag: request.tag.clone(),
            world: Some(self.world()?.name.clone()),
            ..Details::default()
        };
        let at = request.at.as_deref().map(|text| self.workspace.import_time(text)).transpose()?;
        let mut batch = Batch { request, at, details, imports: Vec::new() };
        self.fill(&mut batch)?;
        Ok(batch)
    }

    /// Reads everything before anything is stored. The backups come first, oldest first, and then the snapshot files.
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let paths = batch.request.paths();
        let expect = if batch.at.is_some() { Expect::One } else { Expect::Any };
        if expect == Expect::One && paths.len() > 1 {
            return Err(Error::usage("one time cannot date several backups", Hint::NameOneBackup));
        }
        let mut backups = Vec::new();
        let mut files = Vec::new();
        for path in paths {
            match self.read_path(path, expect)? {
                FileContent::Snapshot(snapshot) => files.push((path, snapshot)),
                FileContent::Backups(found) => backups.extend(found),
            }
        }
        backups.sort_by_key(|backup| backup.time);
        let misdated = of_one_time(&backups);
        if !misdated.is_empty() {
            self.warnings.push(Warning::BackupsOfOneTime(misdated));
        }
        if !backups.is_empty() {
            self.add_backups(batch, &backups)?;
        }
        for (path, snapshot) in files {
            // It is not validated here, so that even a broken world's export comes back whole. A restore validates.
            batch.add_file(path, snapshot);
        }
        if batch.imports.is_empty() { Err(self.no_map_named()) } else { Ok(()) }
    }

    fn add_backups(&mut self, batch: &mut Batch<'_>, backups: &[Backup]) -> Result<()> {
        let world = self.world()?;
        let named = self.named_maps()?;
        let mut in_use = MapsInUse::default();
        if self.reads_all_maps()? {
            let stored = self.store()?.log(usize::MAX, |version| version.world() == world.name)?.versions;
            for version in stored.iter().filter(|version| version.objects > 0) {
                in_use.note(version.map(), version.time);
            }
            let unfollowed = maps_lost_from_view(backups, batch.at, &stored);
            if !unfollowed.is_empty() {
                self.warnings.push(Warning::MapsNewToHistory(unfollowed));
            }
        }
        for backup in backups {
            let date = ImportDate { file: backup.time, given: batch.at };
            if date.time() > self.store()?.now() {
                self.warnings.push(Warning::BackupFromFuture(backup.path.clone()));
            }
            // The history is to be no more open than what goes into it.
            for file in &backup.files {
                (self.hooks.on_read)(file);
            }
            let own = backup.maps_with_objects();
            // A map that has lost its last object is in none of the backup's rows, and that loss is history too.
            let emptied = in_use.before(date.time());
            let mut maps: Vec<&String> = Vec::new();
            for map in named.iter().chain(&own).chain(&emptied) {
                if !maps.iter().any(|known| same_map(known, map)) {
                    maps.push(map);
                }
            }
            for snapshot in maps.into_iter().filter_map(|map| backup.snapshot_of(map)) {
                let details = Details {
                    skipped: backup.uncovered(&snapshot),
                    over_fixture: self.uses_fixture(world),
                    ..batch.details_of(&backup.path)
                };
                batch.imports.push(NewImport { source: backup.path.clone(), snapshot, details, date: Some(date) });
            }
            for map in &own {
                in_use.note(map, date.time());
            }
        }
        Ok(())
    }
}

impl Batch<'_> {
    fn add_file(&mut self, file: &Path, snapshot: Snapshot) {
        let date = self.at.map(|at| ImportDate { file: at, given: Some(at) });
        let details = self.details_of(file.file_name().unwrap_or_default().as_ref());
        self.imports.push(NewImport { source: file.to_owned(), snapshot, details, date });
    }

    fn details_of(&self, source: &Path) -> Details {
        let message = self.request.message.clone().unwrap_or_else(|| format!("from {}", source.display()));
        Details { message: Some(message), ..self.details.clone() }
    }
}

impl MapsInUse {
    fn note(&mut self, map: &str, time: Timestamp) {
        match self.0.iter_mut().find(|(known, _)| same_map(known, map)) {
            Some((_, since)) => *since = time.min(*since),
            None => self.0.push((map.to_owned(), time)),
        }
    }

    fn before(&self, time: Timestamp) -> Vec<String> {
        self.0.iter().filter(|(_, since)| *since < time).map(|(map, _)| map.clone()).collect()
    }
}
