//! Backups of the project and its history. The game's own backups are in `backup`.
//!
//! The databases are copied to a staging folder, and verified there. Only then is the destination touched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{PROJECT_FILE, Project, Ssh, remote};
use crate::advice::Warning;
use crate::error::{Error, IoContext, Refused, Result, StoreError};
use crate::model::VersionId;
use crate::storage::location::Location;
use crate::storage::readers::Readers;
use crate::storage::sftp::Address;
use crate::storage::store::{Store, Version};
use crate::storage::terrain::Terrain;
use crate::storage::{durable, replica};
use crate::worlds::saved::STATE_FOLDER;

/// In a backup's state folder. It marks it as one, and has its [`Contents`].
const MARK: &str = "backup.json";
const STORE: &str = "store.db";
const TERRAIN: &str = "terrain.db";
const ACTIVITY: &str = "activity.db";

/// A backup that was made or brought up to date.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct HistoryBackup {
    /// Its folder or address.
    pub to: String,
    /// How many Versions it has. Each was checked against its hash.
    pub versions: usize,
    /// How many bytes were written there.
    pub sent: u64,
    #[serde(skip)]
    pub(crate) warnings: Vec<Warning>,
}

/// When each Version was taken, which tells one history from another.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Contents {
    versions: BTreeMap<u64, Timestamp>,
}

impl Contents {
    fn of(versions: &[Version]) -> Self {
        Self { versions: versions.iter().map(|version| (version.id.0, version.time)).collect() }
    }

    /// A Version of the `older` contents that no prune can have dropped from these.
    fn lacks(&self, older: &Self) -> Option<VersionId> {
        let newest = self.versions.keys().next_back();
        let is_lost =
            |(id, time): &(&u64, &Timestamp)| self.versions.get(id).map_or(Some(*id) > newest, |own| own != *time);
        older.versions.iter().find(is_lost).map(|(&id, _)| VersionId(id))
    }
}

impl Project {
    pub fn is_backup(&self) -> bool {
        self.state_folder().join(MARK).exists()
    }

    /// What `ssh` leaves open is taken from `[backup.ssh]`, or from a world on the same server.
    pub fn backup_destination(&self, to: &str, ssh: &Ssh) -> Result<Location> {
        if !Address::is_meant(to) {
            return Ok(std::path::absolute(to).when("open", to.as_ref())?.into());
        }
        let address = remote::parse_address(to)?;
        let is_same_server = |path: &str| Address::parse(path).is_ok_and(|other| other.server() == address.server());
        let of_worlds = self.worlds.iter().filter(|world| is_same_server(&world.path.0)).map(|world| &world.ssh);
        let own = self.backup.to.as_ref().is_none_or(|own| is_same_server(&own.0)).then_some(&self.backup.ssh);
        let known: Vec<&Ssh> = [ssh].into_iter().chain(own).chain(of_worlds).collect();
        let key = known.iter().find_map(|ssh| ssh.key.clone());
        let host_key = known.iter().find_map(|ssh| ssh.host_key.clone());
        Ok(Ssh { key, host_key }.reach(address, &self.root, &self.access))
    }

    /// `progress` is told how many Versions are verified, and of how many.
    pub fn back_up(&self, to: &Location, progress: impl Fn(usize, usize)) -> Result<HistoryBackup> {
        if !self.has_history() {
            return Err(Error::usage("there is no history to back up yet", "Capture first."));
        }
        let own = self.state_folder().join("backups");
        durable::create_folders(&own).when("create", &own)?;
        let lock = durable::open_lock_file(&own.join("lock")).when("lock", &own)?;
        lock.lock().when("lock", &own)?;
        let state = to.join(STATE_FOLDER);
        let earlier = self.claim(to)?;

        let staging = own.join("staging");
        let name = dunce::canonicalize(to.name()).unwrap_or_else(|_| to.name());
        let mut backup = HistoryBackup { to: name.display().to_string(), versions: 0, sent: 0, warnings: Vec::new() };
        let mut publish = || {
            let contents = self.stage(&staging, &mut backup.warnings, &progress)?;
            if let Some(version) = contents.lacks(&earlier) {
                return Err(Refused::OtherHistory(version).into());
            }
            backup.versions = contents.versions.len();
            backup.sent = self.copy_plain_files(to)?;
            // A Version must never be there before its map.
            for name in [TERRAIN, STORE, ACTIVITY].into_iter().filter(|name| staging.join(name).exists()) {
                let copy = state.join(name);
                let receipt = own.join(&blake3::hash(copy.name().as_os_str().as_encoded_bytes()).to_hex()[..16]);
                backup.sent += replica::publish(&staging.join(name), &copy, &receipt)?;
            }
            if contents == earlier { Ok(()) } else { write_mark(&state, &contents) }
        };
        let published = publish();
        drop(fs::remove_dir_all(&staging));
        published.map(|()| backup)
    }

    /// Fails unless the destination is new, empty or a backup. Gives what it has.
    fn claim(&self, to: &Location) -> Result<Contents> {
        let state = to.join(STATE_FOLDER);
        let marks = state.names()?;
        if !marks.iter().any(|name| name.starts_with(MARK)) {
            if !marks.is_empty() || to.names()?.iter().any(|name| name != STATE_FOLDER && name != "lost+found") {
                let message = format!("{} is neither empty nor a backup", to.name().display());
                return Err(Error::usage(message, "Name a folder of its own for the backup."));
            }
            state.create_folders()?;
            write_mark(&state, &Contents::default())?;
        }
        if !to.is_remote() {
            if dunce::canonicalize(to.name()).is_ok_and(|folder| folder == self.root) {
                return Err(Error::usage("that is this project itself", "Name another folder."));
            }
            let readers = self.store_readers();
            if readers != Readers::Everyone {
                readers.restrict(&state.name()).when("write", &state.name())?;
            }
            // Somebody may have captured into it.
            if let Ok(versions) = Store::open(state.join(STORE).name()).and_then(|store| store.versions()) {
                return Ok(Contents::of(&versions));
            }
        }
        let mark = state.join(MARK).read_part(0, u64::MAX)?.unwrap_or_default();
        Ok(serde_json::from_slice(&mark).unwrap_or_default())
    }

    fn stage(&self, staging: &Path, warnings: &mut Vec<Warning>, progress: impl Fn(usize, usize)) -> Result<Contents> {
        durable::absent_as_none(fs::remove_dir_all(staging)).when("remove", staging)?;
        durable::create_folders(staging).when("create", staging)?;
        let snapshot = |name: &str| {
            let database = self.state_folder().join(name);
            if database.exists() { replica::snapshot(&database, &staging.join(name)) } else { Ok(()) }
        };
        let terrain = self.terrain();
        terrain.hold()?;
        // The store comes first, so that the maps have all that it names.
        for name in [STORE, TERRAIN] {
            snapshot(name).map_err(|error| StoreError::Unavailable(format!("{name} cannot be copied: {error}")))?;
        }
        drop(terrain);
        let notes = staging.join(ACTIVITY);
        if snapshot(ACTIVITY).is_err() || (notes.exists() && !replica::is_well_formed(&notes)) {
            warnings.push(Warning::ActivityUnavailable(format!(
                "{ACTIVITY} cannot be copied, so the backup keeps its own"
            )));
            durable::remove_if_there(&notes).when("remove", &notes)?;
        }
        let store = Store::open(staging.join(STORE))?.with_terrain(Terrain::beside(&staging.join(STORE)));
        if !store.verify(progress)?.is_sound() {
            return Err(Refused::DamagedHistory.into());
        }
        Ok(Contents::of(&store.versions()?))
    }

    /// The project file, the adapters and fixtures inside the project, and the files that an undo needs.
    fn copy_plain_files(&self, to: &Location) -> Result<u64> {
        let sources = self.worlds.iter().flat_map(|world| world.adapters.iter().chain(world.fixtures()));
        let mut files = vec![PathBuf::from(PROJECT_FILE)];
        for entry in sources
            .map(|entry| Path::new(entry.trimmed()))
            .filter(|entry| entry.is_relative() && !entry.starts_with(".."))
        {
            let in_folder = super::lua_files(&self.root.join(entry)).unwrap_or_default();
            files.extend(in_folder.iter().map(|name| entry.join(name)).chain([entry.to_owned()]));
        }
        let kept = WalkDir::new(self.state_folder().join("kept")).into_iter().flatten();
        files.extend(kept.filter_map(|entry| Some(entry.path().strip_prefix(&self.root).ok()?.to_owned())));
        let mut sent = 0;
        for file in files.iter().filter(|file| self.root.join(file).is_file()) {
            let (original, copy) = (self.root.join(file), to.join(file));
            let size = original.metadata().when("read", &original)?.len();
            // What is kept never changes, and may be large.
            if file.starts_with(STATE_FOLDER) && copy.entry()?.is_some_and(|entry| entry.size == size) {
                continue;
            }
            let content = fs::read(&original).when("read", &original)?;
            if copy.read_part(0, u64::MAX)?.as_ref() != Some(&content) {
                copy.replace(&content)?;
                if !to.is_remote() {
                    Readers::of(&original).restrict(&copy.name()).when("write", &copy.name())?;
                }
                sent += size;
            }
        }
        Ok(sent)
    }
}

fn write_mark(state: &Location, contents: &Contents) -> Result<()> {
    state.join(MARK).replace(&serde_json::to_vec(contents).expect("contents always serialise"))
}
