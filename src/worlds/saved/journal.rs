//! One atomic commit across files and a database.
//!
//! The old files are copied into the journal, then the new ones are put in place, and the database commits last.
//! After a crash, whether it did commit decides between completing and rolling back.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::OpenFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::{self, Database, Fingerprints};
use super::files::{Changes, hash, hash_file};
use crate::advice::Warning;
use crate::error::{Error, IoContext, Result, StoreError, WorldError};
use crate::storage::durable::{self, absent_as_none};
use crate::storage::store::OperationState;

/// Written before the world is touched.
const INTENT: &str = "intent.json";
/// Written when every file is in place.
const FILES_WRITTEN: &str = "files-written";
/// Written when it is known how the commit ended.
const VERDICT: &str = "verdict.json";
/// Written if someone else has rewritten a file, so that the old copies are worth keeping.
const REWRITTEN: &str = "rewritten.json";

#[derive(Serialize, Deserialize)]
struct Intent {
    operation: u64,
    keeps_files: bool,
    files: Vec<Entry>,
    /// Folders that the commit creates, innermost first.
    folders: Vec<PathBuf>,
    database: Option<(PathBuf, [Fingerprints; 2])>,
}

/// A file and the hashes of its content; `None` is absent.
#[derive(Serialize, Deserialize)]
struct Entry {
    path: PathBuf,
    old: Option<String>,
    new: Option<String>,
}

pub(super) struct JournalFolder {
    root: PathBuf,
    state: PathBuf,
    folder: PathBuf,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |_| Error::from(StoreError::Damaged(path.display().to_string()));
    absent_as_none(fs::read(path))
        .when("read", path)?
        .map(|json| serde_json::from_slice(&json).map_err(damaged))
        .transpose()
}

/// Where a journal keeps the old content of its `index`th file.
fn old_copy(folder: &Path, index: usize, entry: &Entry) -> PathBuf {
    folder.join(format!("{index}-{}", entry.path.file_name().unwrap_or_default().display()))
}

impl JournalFolder {
    pub fn new(root: &Path, state: &Path, world: &str) -> Self {
        let folder = state.join(format!("journal-{:.16}", hash(world.as_bytes())));
        Self { root: root.to_owned(), state: state.to_owned(), folder }
    }

    pub fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub fn is_undecided(&self) -> bool {
        self.folder.join(INTENT).exists() && !self.folder.join(VERDICT).exists()
    }

    fn note(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(content).map_err(std::io::Error::from).when("write", &self.folder)?;
        durable::write(&self.folder.join(name), &json)
    }

    pub fn commit(&self, operation: u64, keeps_files: bool, changes: &Changes, database: &mut Database) -> Result<()> {
        let intent = self.prepare(operation, keeps_files, changes, database)?;
        let mut write = || {
            for entry in &intent.files {
                let path = self.root.join(&entry.path);
                match &changes[&entry.path] {
                    Some(content) => durable::write(&path, content)?,
                    None => remove(&path)?,
                }
            }
            self.note(FILES_WRITTEN, &())?;
            database.commit()
        };
        let Err(error) = write() else {
            // Without the note, the next look comes to the same verdict.
            drop(self.note(VERDICT, &OperationState::Done));
            return Ok(());
        };
        database.roll_back();
        // A commit that found the database locked wrote nothing. After any other failure, only the file can tell.
        let is_void = matches!(error, Error::World(WorldError::DatabaseLocked(_))) || intent.database.is_none();
        let state = if is_void { Ok(OperationState::Void) } else { self.fate(&intent) };
        match state.and_then(|state| self.conclude(&intent, state).map(|_| state)) {
            Ok(OperationState::Done) => Ok(()),
            // If even rolling back fails, the journal stays for the next command.
            _ => Err(error),
        }
    }

    fn prepare(&self, operation: u64, keeps_files: bool, changes: &Changes, database: &Database) -> Result<Intent> {
        let tables = database.fingerprints()?.map(|tables| (database.name.clone(), tables));
        let mut intent = Intent { operation, keeps_files, files: Vec::new(), folders: Vec::new(), database: tables };
        durable::create_folders(&self.folder).when("create", &self.folder)?;
        for (path, content) in changes {
            let entry =
                Entry { path: path.clone(), old: hash_file(&self.root.join(path))?, new: content.as_deref().map(hash) };
            if entry.old == entry.new {
                continue;
            }
            if entry.old.is_some() {
                durable::copy(&self.root.join(path), &old_copy(&self.folder, intent.files.len(), &entry))?;
            }
            intent
                .folders
                .extend(path.ancestors().skip(1).filter(|folder| !self.root.join(folder).exists()).map(Path::to_owned));
            intent.files.push(entry);
        }
        self.note(INTENT, &intent).map(|()| intent)
    }

    /// Completes or rolls back an interrupted commit, and says what it did. Needs the world's write lock.
    pub fn decide(&self) -> Result<Vec<Warning>> {
        let Some(intent) = read_json::<Intent>(&self.folder.join(INTENT))?.filter(|_| self.is_undecided()) else {
            return Ok(Vec::new());
        };
        let state = self.fate(&intent)?;
        let mut notices = vec![match state {
            OperationState::Done => Warning::InterruptedAndCompleted,
            OperationState::Void => Warning::InterruptedAndRolledBack,
            OperationState::Partial => Warning::InterruptedAndUncertain,
        }];
        for file in self.conclude(&intent, state)? {
            notices.push(Warning::RewrittenSinceInterrupted { file, kept: self.kept_folder(intent.operation) });
        }
        Ok(notices)
    }

    fn fate(&self, intent: &Intent) -> Result<OperationState> {
        if !self.folder.join(FILES_WRITTEN).exists() {
            return Ok(OperationState::Void);
        }
        let Some((name, [before, after])) = &intent.database else { return Ok(OperationState::Done) };
        let path = self.root.join(name);
        // Opened for writing, so that SQLite rolls its own journal back.
        match database::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
            .and_then(|connection| database::fingerprints(&connection, after))
        {
            Ok(now) if now == *after => Ok(OperationState::Done),
            Ok(now) if now == *before => Ok(OperationState::Void),
            Err(error) if path.exists() && !database::is_damage(&error) => Err(database::trouble(&path, &error)),
            _ => Ok(OperationState::Partial),
        }
    }

    /// Rolls back if need be, and notes the verdict. Gives the files that someone else has rewritten.
    fn conclude(&self, intent: &Intent, state: OperationState) -> Result<Vec<PathBuf>> {
        let mut rewritten = Vec::new();
        for (index, entry) in intent.files.iter().enumerate() {
            let path = self.root.join(&entry.path);
            drop(fs::remove_file(durable::draft_of(&path)));
            match hash_file(&path)? {
                now if now != entry.old && now != entry.new => rewritten.push(entry.path.clone()),
                now if now == entry.old || state != OperationState::Void => {}
                _ if entry.old.is_some() => durable::copy(&old_copy(&self.folder, index, entry), &path)?,
                _ => remove(&path)?,
            }
        }
        if state == OperationState::Void {
            intent.folders.iter().for_each(|folder| drop(fs::remove_dir(self.root.join(folder))));
        }
        if !rewritten.is_empty() {
            self.note(REWRITTEN, &rewritten)?;
        }
        self.note(VERDICT, &state).map(|()| rewritten)
    }

    /// Which operation the journal is of and how it ended, if it ever began.
    pub fn verdict(&self) -> Result<Option<(u64, OperationState)>> {
        let Some(intent) = read_json::<Intent>(&self.folder.join(INTENT))? else { return Ok(None) };
        let state = read_json(&self.folder.join(VERDICT))?.map_or_else(|| self.fate(&intent), Ok)?;
        Ok(Some((intent.operation, state)))
    }

    /// Removes the journal, or moves it to where its old files are kept for good.
    pub fn close(&self) -> Result<()> {
        let intent = read_json::<Intent>(&self.folder.join(INTENT))?;
        let was_written = !matches!(self.verdict()?, Some((_, OperationState::Void)));
        if let Some(intent) =
            intent.filter(|intent| intent.keeps_files && was_written || self.folder.join(REWRITTEN).exists())
        {
            let kept = self.kept_folder(intent.operation);
            let parent = durable::folder_of(&kept);
            // After the loss of a store, operations count from 1 again.
            let make_room =
                || if kept.exists() { fs::rename(&kept, kept.with_extension(super::unique_name())) } else { Ok(()) };
            let keep = || {
                durable::create_folders(parent)
                    .and_then(|()| make_room())
                    .and_then(|()| fs::rename(&self.folder, &kept))
            };
            return keep().and_then(|()| durable::sync_folder(parent)).when("write", &kept);
        }
        // The intent goes first, so that no later command acts on half a journal.
        remove(&self.folder.join(INTENT))?;
        absent_as_none(fs::remove_dir_all(&self.folder)).map(drop).when("remove", &self.folder)
    }

    pub fn kept_folder(&self, operation: u64) -> PathBuf {
        self.state.join("kept").join(operation.to_string())
    }

    /// The changes that put back what an operation replaced.
    pub fn kept_files(&self, operation: u64) -> Result<Changes> {
        let folder = self.kept_folder(operation);
        let lost = || Error::from(StoreError::Damaged(format!("what was kept in {}", folder.display())));
        let intent: Intent = read_json(&folder.join(INTENT))?.ok_or_else(lost)?;
        let content = |(index, entry): (usize, &Entry)| {
            let read = |old: &String| {
                fs::read(old_copy(&folder, index, entry)).ok().filter(|content| hash(content) == *old).ok_or_else(lost)
            };
            Ok((entry.path.clone(), entry.old.as_ref().map(read).transpose()?))
        };
        intent.files.iter().enumerate().map(content).collect()
    }
}

fn remove(path: &Path) -> Result<()> {
    durable::remove_if_there(path)
        .and_then(|()| absent_as_none(durable::sync_folder(durable::folder_of(path))).map(drop))
        .when("remove", path)
}
