//! A zip, of which only what is asked for is unpacked. Most of a server's backup is maps and addons.
//!
//! Nothing is written outside the scratch folder: a name that leads out of it is refused, and no link is ever made.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tempfile::TempDir;
use zip::ZipArchive;
use zip::extra_fields::ExtraField;
use zip::read::ZipFile;

use super::kind::FileKind;
use super::scratch_folder;
use super::tree::{Listing, with_companions};
use crate::error::{BackupError, Error, Result};
use crate::storage::durable::folder_of;

/// Of one zip and all the zips in it.
const MAX_UNPACKED_GB: u64 = 4;
const MAX_ENTRIES: usize = 1_000_000;
const MAX_DEPTH: usize = 3;
/// From the start of 1601, where Windows counts from, to that of 1970.
const WINDOWS_EPOCH_SECONDS: i64 = 11_644_473_600;

pub(super) struct Archive {
    /// The path that people know it by.
    name: PathBuf,
    scratch: TempDir,
    /// The real path of `scratch`.
    folder: PathBuf,
    /// 1 for a zip that is in no other.
    depth: usize,
    /// How many bytes have been unpacked. The zips within this one add to it.
    unpacked: Arc<AtomicU64>,
    state: Mutex<State>,
}

struct State {
    zip: ZipArchive<BufReader<File>>,
    /// The index of each file and folder.
    entries: BTreeMap<PathBuf, usize>,
    is_unpacked: Vec<bool>,
}

impl Archive {
    /// `outer` is the zip that `file` came out of, if any.
    pub fn open(file: &Path, name: &Path, outer: Option<&Self>) -> Result<Self> {
        let depth = outer.map_or(1, |outer| outer.depth + 1);
        if depth > MAX_DEPTH {
            return Err(past_limit(name, format!("{MAX_DEPTH} zips within each other")));
        }
        let file = File::open(file).map_err(|error| BackupError::unreadable(name, error))?;
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| BackupError::unreadable(name, error))?;
        if zip.len() > MAX_ENTRIES {
            return Err(past_limit(name, format!("{MAX_ENTRIES} files in a zip")));
        }
        let entries = entries_of(&zip).map_err(|cause| BackupError::unreadable(name, cause))?;
        let scratch = scratch_folder()?;
        Ok(Self {
            name: name.to_owned(),
            folder: dunce::canonicalize(scratch.path()).unwrap_or_else(|_| scratch.path().to_owned()),
            scratch,
            depth,
            unpacked: outer.map(|outer| outer.unpacked.clone()).unwrap_or_default(),
            state: Mutex::new(State { is_unpacked: vec![false; zip.len()], zip, entries }),
        })
    }

    /// Where its files are unpacked to.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its files. None is newer than the zip itself, which was `written` after them.
    pub fn listings(&self, written: Timestamp, zone: &TimeZone) -> BTreeMap<PathBuf, Listing> {
        let State { zip, entries, .. } = &mut *self.state();
        let mut listings = BTreeMap::new();
        for (path, &index) in entries.iter() {
            let listing = match zip.by_index_raw(index) {
                Ok(entry) if entry.is_dir() => continue,
                Ok(entry) => {
                    let time = time_of(&entry, zone).map_or(written, |time| time.min(written));
                    Listing { time, is_empty: entry.size() == 0 }
                }
                // It stays listed, so that whoever needs it hears of the damage.
                Err(_) => Listing { time: written, is_empty: false },
            };
            listings.insert(path.clone(), listing);
        }
        listings
    }

    pub fn kind_of(&self, file: &Path) -> FileKind {
        let State { zip, entries, .. } = &mut *self.state();
        entries.get(file).and_then(|&index| zip.by_index(index).ok()).map_or(FileKind::Other, FileKind::of)
    }

    /// Unpacks a file with what SQLite keeps beside it, or all that is in a folder.
    pub fn unpack(&self, path: &Path) -> Result<()> {
        let State { zip, entries, is_unpacked } = &mut *self.state();
        for path in with_companions(path) {
            for (inner, &index) in entries.range(path.clone()..).take_while(|(inner, _)| inner.starts_with(&path)) {
                if !is_unpacked[index] {
                    let entry = zip.by_index(index).map_err(|error| self.unreadable(inner, error))?;
                    self.unpack_entry(inner, entry)?;
                    is_unpacked[index] = true;
                }
            }
        }
        Ok(())
    }

    fn unpack_entry(&self, path: &Path, entry: ZipFile<'_, BufReader<File>>) -> Result<()> {
        let target = self.scratch.path().join(path);
        if entry.is_dir() {
            return fs::create_dir_all(target).map_err(|error| self.unreadable(path, error));
        }
        let size = entry.size();
        let total = self.unpacked.load(Ordering::Relaxed).saturating_add(size);
        if total > MAX_UNPACKED_GB << 30 {
            return Err(past_limit(&self.name.join(path), format!("{MAX_UNPACKED_GB} GB unpacked from one zip")));
        }
        self.unpacked.store(total, Ordering::Relaxed);
        write_file(entry, size, &target).map_err(|error| self.unreadable(path, error))
    }

    fn unreadable(&self, path: &Path, cause: impl ToString) -> Error {
        BackupError::unreadable(self.name.join(path), cause).into()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn past_limit(path: &Path, limit: String) -> Error {
    BackupError::PastLimit { path: path.to_owned(), limit }.into()
}

fn entries_of(zip: &ZipArchive<BufReader<File>>) -> Result<BTreeMap<PathBuf, usize>, String> {
    let mut entries = BTreeMap::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(|error| error.to_string())?;
        let Some(path) = entry.enclosed_name() else {
            return Err(format!("its file {} leads out of it", String::from_utf8_lossy(entry.name_raw())));
        };
        if entry.encrypted() {
            return Err("it has a password, so unpack it first".to_owned());
        }
        if !entry.is_symlink() {
            entries.insert(path, index);
        }
    }
    Ok(entries)
}

/// It writes no more than the `size` that the zip gave, so a false one cannot get round the limit.
fn write_file(content: impl Read, size: u64, target: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(target))?;
    // The byte after the last is asked for too, since the checksum is only checked at the end.
    let written = io::copy(&mut content.take(size + 1), &mut File::create(target)?)?;
    if written == size { Ok(()) } else { Err(io::Error::other("it does not have the size that the zip gives")) }
}

/// Most tools add an exact time. The basic one is local, and stands at 1980 if it was not known.
fn time_of(entry: &ZipFile<'_, BufReader<File>>, zone: &TimeZone) -> Option<Timestamp> {
    let exact = entry.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time().map(i64::from),
        ExtraField::Ntfs(times) => Some(i64::try_from(times.mtime() / 10_000_000).ok()? - WINDOWS_EPOCH_SECONDS),
        _ => None,
    });
    if let Some(seconds) = exact.filter(|&seconds| seconds > 0) {
        return Timestamp::from_second(seconds).ok();
    }
    let basic = entry.last_modified().filter(|time| time.year() > 1980)?;
    let local = DateTime::try_from(basic).ok()?;
    Some(local.to_zoned_datetime(zone.clone()).ok()?.timestamp())
}
