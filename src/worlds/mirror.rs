//! Copies of a remote world's files, each brought up to date just before it is read.
//!
//! A server tells a file's size, and its time to the second. So those prove that a file is unchanged only once that
//! second is over, and a copy is *settled* if it was read after that.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result, WorldError};
use crate::model::spelling::with_slashes;
use crate::storage::durable::{self, absent_as_none, folder_of};
use crate::storage::local::{beside, hash_file};
use crate::storage::location::Location;
use crate::storage::readers::Readers;

/// What SQLite keeps beside a database, and is part of its state.
const LOGS: [&str; 2] = ["-journal", "-wal"];
/// How long after a stamp was first seen its second is surely over.
const SETTLING: Duration = Duration::from_millis(1100);
/// The two machines' clocks are taken to differ by less.
const CLOCK_DIFFERENCE: Duration = Duration::from_hours(1);
/// Up to this size, reading twice is quicker than waiting for a file to settle.
const SMALL_BYTES: u64 = 256 << 10;
const ATTEMPTS: usize = 12;

#[derive(Debug)]
pub(crate) struct Mirror {
    pub origin: Location,
    /// Stands for the world's folder.
    pub folder: PathBuf,
    /// Has a [`Receipt`] for each copy, and the downloads under way.
    receipts: PathBuf,
    /// The files that are SQLite's.
    databases: Vec<PathBuf>,
    is_found: AtomicBool,
}

/// The size and time of a file, and of each of its logs.
type Stamps = Vec<Option<(u64, u64)>>;

#[derive(Serialize, Deserialize)]
struct Receipt {
    stamps: Stamps,
    first_seen: SystemTime,
    is_settled: bool,
    /// The copy's own size and time, so that one that has been touched is fetched again.
    copy: Option<(u64, SystemTime)>,
}

fn own_stamp(copy: &Path) -> Option<(u64, SystemTime)> {
    copy.metadata().and_then(|found| Ok((found.len(), found.modified()?))).ok()
}

impl Mirror {
    /// `name` is that of the world's folder.
    pub fn new(origin: Location, state: &Path, name: &str, databases: Vec<PathBuf>) -> Self {
        let key = blake3::hash(origin.name().as_os_str().as_encoded_bytes()).to_hex();
        let own = state.join("mirror").join(&key[..16]);
        Self {
            origin,
            folder: own.join("files").join(name),
            receipts: own.join("receipts"),
            databases,
            is_found: AtomicBool::new(false),
        }
    }

    /// Connects, and fails if the server has no such folder.
    pub fn open(&self) -> Result<()> {
        if !self.is_found.load(Ordering::Relaxed) && !self.origin.is_folder()? {
            return Err(WorldError::Missing(self.origin.name()).into());
        }
        self.is_found.store(true, Ordering::Relaxed);
        if !self.receipts.is_dir() || !self.folder.is_dir() {
            let create = || {
                durable::create_folders(&self.receipts)?;
                Readers::Nobody.restrict(folder_of(&self.receipts))?;
                durable::create_folders(&self.folder)
            };
            create().when("create", &self.folder)?;
        }
        Ok(())
    }

    /// The file, and for a database also what must never come to lie beside another.
    pub fn with_companions(&self, path: &Path) -> Vec<PathBuf> {
        let mut files = self.with_logs(path);
        files.extend((files.len() > 1).then(|| beside(path, "-shm")));
        files
    }

    fn with_logs(&self, path: &Path) -> Vec<PathBuf> {
        let logs = LOGS.iter().filter(|_| self.databases.iter().any(|database| database == path));
        [path.to_owned()].into_iter().chain(logs.map(|suffix| beside(path, suffix))).collect()
    }

    /// Makes the copy of a file as the file is now. That of a database has its logs worked in.
    pub fn fetch(&self, path: &Path) -> Result<()> {
        let copy = self.folder.join(path);
        let files = self.with_logs(path);
        let receipt_file = self.receipts.join(&blake3::hash(with_slashes(path).as_bytes()).to_hex()[..32]);
        let receipt = fs::read(&receipt_file).ok().and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
        for _ in 0..ATTEMPTS {
            let entries = self.origin.for_all(&files, |file| self.origin.join(file).entry());
            let entries = entries.into_iter().collect::<Result<Vec<_>>>()?;
            match entries[0] {
                None => return remove(&copy),
                Some(entry) if entry.is_folder => return self.make_folder(&copy),
                Some(_) => {}
            }
            let stamps: Stamps = entries.iter().map(|entry| entry.map(|entry| (entry.size, entry.time))).collect();
            let earlier = receipt.as_ref().filter(|receipt| receipt.stamps == stamps);
            if earlier.is_some_and(|earlier| earlier.is_settled && earlier.copy == own_stamp(&copy)) {
                return Ok(());
            }
            let first_seen = earlier.map_or_else(SystemTime::now, |earlier| earlier.first_seen);
            let unsettled_time = time_to_settle(&stamps, first_seen);
            let is_small = stamps.iter().flatten().map(|(size, _)| size).sum::<u64>() <= SMALL_BYTES;
            let is_settled = unsettled_time.is_zero() || !is_small;
            if is_settled {
                std::thread::sleep(unsettled_time);
            }
            if self.download(&files, &stamps, is_settled, &copy)? {
                let receipt = Receipt { stamps, first_seen, is_settled, copy: own_stamp(&copy) };
                let json = serde_json::to_vec(&receipt).expect("a receipt always serialises");
                return fs::write(&receipt_file, json).when("write", &receipt_file);
            }
        }
        Err(WorldError::DatabaseNeverStill(self.origin.join(path).name()).into())
    }

    pub fn fetch_all(&self, paths: &[impl AsRef<Path> + Sync]) -> Result<()> {
        self.origin.for_all(paths, |path| self.fetch(path.as_ref())).into_iter().collect()
    }

    /// Fetches a file, or all that is directly in a folder.
    pub fn fetch_with_contents(&self, path: &Path) -> Result<()> {
        self.fetch(path)?;
        if !self.folder.join(path).is_dir() {
            return Ok(());
        }
        // Fetching what the server no longer has removes its copy.
        let mut names = BTreeSet::from_iter(Location::from(self.folder.join(path)).names()?);
        names.extend(self.origin.join(path).names()?);
        self.fetch_all(&names.iter().map(|name| path.join(name)).collect::<Vec<_>>())
    }

    /// False, with the copy left as it was, if any of the files changed meanwhile.
    fn download(&self, files: &[PathBuf], stamps: &Stamps, is_settled: bool, copy: &Path) -> Result<bool> {
        let folder = tempfile::tempdir_in(&self.receipts).when("write", &self.receipts)?;
        let draft = folder.path().join("draft");
        let drafts = [draft.clone()].into_iter().chain(LOGS.map(|suffix| beside(&draft, suffix)));
        let present =
            files.iter().zip(drafts).zip(stamps).filter_map(|(names, stamp)| Some((names, stamp.as_ref()?.0)));
        let present: Vec<_> = present.map(|((file, draft), size)| (self.origin.join(file), draft, size)).collect();
        for (file, draft, size) in &present {
            let mut writer = BufWriter::new(File::create(draft).when("write", draft)?);
            file.read_into(0, *size, &mut writer)?;
            writer.flush().when("write", draft)?;
            if own_stamp(draft).is_none_or(|(length, _)| length != *size) {
                return Ok(false);
            }
        }
        for (file, draft, size) in present.iter().filter(|_| !is_settled) {
            if file.read_part(0, *size)? != Some(fs::read(draft).when("read", draft)?) {
                return Ok(false);
            }
        }
        for (entry, stamp) in self.origin.for_all(files, |file| self.origin.join(file).entry()).into_iter().zip(stamps)
        {
            if entry?.map(|entry| (entry.size, entry.time)) != *stamp {
                return Ok(false);
            }
        }
        if present[1..].iter().any(|&(_, _, size)| size > 0) {
            work_logs_in(&draft).map_err(|error| WorldError::Database(present[0].0.name(), error.to_string()))?;
        }
        // A copy that is the same stays, since a reading may have it open.
        if !copy.is_file() || hash_file(&draft)? != hash_file(copy)? {
            self.make_folder(folder_of(copy))?;
            if copy.is_dir() {
                remove(copy)?;
            }
            File::options().write(true).open(&draft).and_then(|file| file.sync_data()).when("write", copy)?;
            for suffix in LOGS.iter().filter(|_| files.len() > 1) {
                remove(&beside(copy, suffix))?;
            }
            durable::rename(&draft, copy).when("write", copy)?;
        }
        Ok(true)
    }

    fn make_folder(&self, folder: &Path) -> Result<()> {
        if let Some(in_the_way) = folder.ancestors().take_while(|own| *own != self.folder).find(|own| own.is_file()) {
            remove(in_the_way)?;
        }
        fs::create_dir_all(folder).when("create", folder)
    }
}

fn time_to_settle(stamps: &Stamps, first_seen: SystemTime) -> Duration {
    let written = UNIX_EPOCH + Duration::from_secs(stamps.iter().flatten().map(|&(_, time)| time).max().unwrap_or(0));
    if written.elapsed().is_ok_and(|age| age > CLOCK_DIFFERENCE) {
        return Duration::ZERO;
    }
    SETTLING.saturating_sub(first_seen.elapsed().unwrap_or_default())
}

/// Reading rolls an unfinished transaction back. A damaged file stays as it is, for its reader to judge.
fn work_logs_in(database: &Path) -> rusqlite::Result<()> {
    let checkpoint = "SELECT count(*) FROM sqlite_schema; PRAGMA wal_checkpoint(TRUNCATE)";
    match Connection::open(database)?.execute_batch(checkpoint) {
        Err(error) if super::saved::is_database_damage(&error) => Ok(()),
        done => done,
    }
}

fn remove(copy: &Path) -> Result<()> {
    let removed = if copy.is_dir() {
        fs::remove_dir_all(copy)
    } else if copy.exists() {
        fs::remove_file(copy)
    } else {
        Ok(())
    };
    absent_as_none(removed).map(drop).when("remove", copy)
}
