//! One atomic commit across files and a database.
//!
//! The old files are copied into the journal, then the new ones are put in place, and the database commits last.
//! After a crash, whether it did commit decides between completing and rolling back.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::OpenFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::{self, Database, WrittenTables};
use super::files::{FileChanges, hash, hash_file};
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

/// What a commit is about to do.
#[derive(Serialize, Deserialize)]
struct CommitIntent {
    operation: u64,
    /// Whether the old files are kept for good, for an undo.
    keeps_files: bool,
    files: Vec<JournalledFile>,
    /// Folders that the commit creates, innermost first.
    folders: Vec<PathBuf>,
    database: Option<DatabaseWrite>,
}

/// The transaction that ends a commit. In the journal's JSON it is a list of its two fields.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(PathBuf, WrittenTables)", into = "(PathBuf, WrittenTables)")]
struct DatabaseWrite {
    name: PathBuf,
    tables: WrittenTables,
}

impl From<(PathBuf, WrittenTables)> for DatabaseWrite {
    fn from((name, tables): (PathBuf, WrittenTables)) -> Self {
        Self { name, tables }
    }
}

impl From<DatabaseWrite> for (PathBuf, WrittenTables) {
    fn from(write: DatabaseWrite) -> Self {
        (write.name, write.tables)
    }
}

/// How an operation's commit ended.
pub(super) struct CommitVerdict {
    pub operation: u64,
    pub state: OperationState,
}

/// A file and the hashes of its content; `None` is absent.
#[derive(Serialize, Deserialize)]
struct JournalledFile {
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
    let Some(json) = absent_as_none(fs::read(path)).when("read", path)? else { return Ok(None) };
    serde_json::from_slice(&json).map(Some).map_err(|_| StoreError::Damaged(path.display().to_string()).into())
}

/// Where a journal keeps the old content of its `index`th file.
fn old_copy(folder: &Path, index: usize, file: &JournalledFile) -> PathBuf {
    folder.join(format!("{index}-{}", file.path.file_name().unwrap_or_default().display()))
}

impl JournalFolder {
    pub fn new(root: &Path, state: &Path, world: &str) -> Self {
        let folder = state.join(format!("journal-{:.16}", hash(world.as_bytes())));
        Self { root: root.to_owned(), state: state.to_owned(), folder }
    }

    pub fn exists(&self) -> bool {
        self.folder.exists()
    }

    /// Whether a commit has begun, and nobody has yet found out how it ended.
    pub fn is_undecided(&self) -> bool {
        self.folder.join(INTENT).exists() && !self.folder.join(VERDICT).exists()
    }

    fn write_json(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(content).map_err(std::io::Error::from).when("write", &self.folder)?;
        durable::write(&self.folder.join(name), &json)
    }

    pub fn commit(
        &self,
        operation: u64,
        keeps_files: bool,
        changes: &FileChanges,
        database: &mut Database,
    ) -> Result<()> {
        let intent = self.prepare(operation, keeps_files, changes, database)?;
        let Err(error) = self.write_world(&intent, changes, database) else {
            // The commit has happened. If the verdict cannot be written, the next command works it out again.
            drop(self.write_json(VERDICT, &OperationState::Done));
            return Ok(());
        };
        database.roll_back();
        match self.conclude_after_failure(&intent, &error) {
            Ok(OperationState::Done) => Ok(()),
            // If even rolling back fails, the journal stays for the next command.
            _ => Err(error),
        }
    }

    /// Copies the old files into the journal, and writes the intent. The world is not touched.
    fn prepare(
        &self,
        operation: u64,
        keeps_files: bool,
        changes: &FileChanges,
        database: &Database,
    ) -> Result<CommitIntent> {
        let database = database.written_tables()?.map(|tables| DatabaseWrite { name: database.name.clone(), tables });
        let mut intent = CommitIntent { operation, keeps_files, files: Vec::new(), folders: Vec::new(), database };
        durable::create_folders(&self.folder).when("create", &self.folder)?;
        for (path, content) in changes {
            let file = JournalledFile {
                path: path.clone(),
                old: hash_file(&self.root.join(path))?,
                new: content.as_deref().map(hash),
            };
            if file.old == file.new {
                continue;
            }
            if file.old.is_some() {
                durable::copy(&self.root.join(path), &old_copy(&self.folder, intent.files.len(), &file))?;
            }
            for folder in path.ancestors().skip(1) {
                if !self.root.join(folder).exists() {
                    intent.folders.push(folder.to_owned());
                }
            }
            intent.files.push(file);
        }
        self.write_json(INTENT, &intent)?;
        Ok(intent)
    }

    fn write_world(&self, intent: &CommitIntent, changes: &FileChanges, database: &mut Database) -> Result<()> {
        for file in &intent.files {
            let path = self.root.join(&file.path);
            match &changes[&file.path] {
                Some(content) => durable::write(&path, content)?,
                None => remove(&path)?,
            }
        }
        self.write_json(FILES_WRITTEN, &())?;
        database.commit()
    }

    fn conclude_after_failure(&self, intent: &CommitIntent, error: &Error) -> Result<OperationState> {
        // A commit that found the database locked wrote nothing. After any other failure, only the file can tell.
        let is_void = matches!(error, Error::World(WorldError::DatabaseLocked(_))) || intent.database.is_none();
        let state = if is_void { OperationState::Void } else { self.infer_state(intent)? };
        self.conclude(intent, state)?;
        Ok(state)
    }

    fn read_intent(&self) -> Result<Option<CommitIntent>> {
        read_json(&self.folder.join(INTENT))
    }

    /// Completes or rolls back an interrupted commit, and says what it did. Needs the world's write lock.
    pub fn decide(&self) -> Result<Vec<Warning>> {
        let intent = match self.read_intent()? {
            Some(intent) if self.is_undecided() => intent,
            _ => return Ok(Vec::new()),
        };
        let state = self.infer_state(&intent)?;
        let mut warnings = vec![match state {
            OperationState::Done => Warning::InterruptedAndCompleted,
            OperationState::Void => Warning::InterruptedAndRolledBack,
            OperationState::Partial => Warning::InterruptedAndUncertain,
        }];
        for file in self.conclude(&intent, state)? {
            warnings.push(Warning::RewrittenSinceInterrupted { file, kept: self.kept_folder(intent.operation) });
        }
        Ok(warnings)
    }

    /// Works out how far a commit got, from the journal's marks and from what the database holds now.
    fn infer_state(&self, intent: &CommitIntent) -> Result<OperationState> {
        if !self.folder.join(FILES_WRITTEN).exists() {
            return Ok(OperationState::Void);
        }
        let Some(DatabaseWrite { name, tables }) = &intent.database else { return Ok(OperationState::Done) };
        let path = self.root.join(name);
        // Opened for writing, so that SQLite rolls its own journal back.
        let found = database::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
            .and_then(|connection| database::fingerprints(&connection, &tables.after));
        match found {
            Ok(now) if now == tables.after => Ok(OperationState::Done),
            Ok(now) if now == tables.before => Ok(OperationState::Void),
            Err(error) if path.exists() && !database::is_damage(&error) => Err(database::world_error(&path, &error)),
            // The tables have been written since, or the file is lost.
            _ => Ok(OperationState::Partial),
        }
    }

    /// Rolls back if need be, and writes the verdict. Gives the files that someone else has rewritten.
    fn conclude(&self, intent: &CommitIntent, state: OperationState) -> Result<Vec<PathBuf>> {
        let mut rewritten = Vec::new();
        for (index, file) in intent.files.iter().enumerate() {
            let path = self.root.join(&file.path);
            durable::remove_leftover_drafts(&path);
            let now = hash_file(&path)?;
            if now == file.old {
                continue;
            }
            if now != file.new {
                rewritten.push(file.path.clone());
            } else if state == OperationState::Void {
                match file.old {
                    Some(_) => durable::copy(&old_copy(&self.folder, index, file), &path)?,
                    None => remove(&path)?,
                }
            }
        }
        if state == OperationState::Void {
            for folder in &intent.folders {
                // This fails, as it should, if someone has put a file there since.
                drop(fs::remove_dir(self.root.join(folder)));
            }
        }
        if !rewritten.is_empty() {
            self.write_json(REWRITTEN, &rewritten)?;
        }
        self.write_json(VERDICT, &state)?;
        Ok(rewritten)
    }

    /// `None` if the commit never began.
    pub fn verdict(&self) -> Result<Option<CommitVerdict>> {
        let Some(intent) = self.read_intent()? else { return Ok(None) };
        let state = match read_json(&self.folder.join(VERDICT))? {
            Some(state) => state,
            None => self.infer_state(&intent)?,
        };
        Ok(Some(CommitVerdict { operation: intent.operation, state }))
    }

    /// Removes the journal, or moves it to where its old files are kept for good.
    pub fn close(&self) -> Result<()> {
        if let Some(intent) = self.read_intent()? {
            let was_written = self.verdict()?.is_some_and(|verdict| verdict.state != OperationState::Void);
            if (intent.keeps_files && was_written) || self.folder.join(REWRITTEN).exists() {
                let kept = self.kept_folder(intent.operation);
                return self.move_to(&kept).when("write", &kept);
            }
        }
        // The intent goes first, so that no later command acts on half a journal.
        remove(&self.folder.join(INTENT))?;
        absent_as_none(fs::remove_dir_all(&self.folder)).when("remove", &self.folder)?;
        Ok(())
    }

    /// As [`Self::close`], but a commit that has yet to be completed or rolled back keeps its journal.
    pub fn close_if_decided(&self) -> Result<()> {
        if self.exists() && !self.is_undecided() {
            self.close()?;
        }
        Ok(())
    }

    fn move_to(&self, kept: &Path) -> std::io::Result<()> {
        let parent = durable::folder_of(kept);
        durable::create_folders(parent)?;
        // After the loss of a store, operations count from 1 again, so the name may be taken.
        if kept.exists() {
            fs::rename(kept, kept.with_extension(super::unique_name()))?;
        }
        fs::rename(&self.folder, kept)?;
        durable::sync_folder(parent)
    }

    pub fn kept_folder(&self, operation: u64) -> PathBuf {
        self.state.join("kept").join(operation.to_string())
    }

    /// The changes that put back what an operation replaced.
    pub fn kept_files(&self, operation: u64) -> Result<FileChanges> {
        let folder = self.kept_folder(operation);
        let lost = || Error::from(StoreError::Damaged(format!("what was kept in {}", folder.display())));
        let intent: CommitIntent = read_json(&folder.join(INTENT))?.ok_or_else(lost)?;
        let mut changes = FileChanges::new();
        for (index, file) in intent.files.iter().enumerate() {
            let content = match &file.old {
                Some(old) => {
                    let copy = fs::read(old_copy(&folder, index, file)).ok();
                    Some(copy.filter(|content| hash(content) == *old).ok_or_else(lost)?)
                }
                None => None,
            };
            changes.insert(file.path.clone(), content);
        }
        Ok(changes)
    }
}

/// Removes a file so that it stays removed after a power cut.
fn remove(path: &Path) -> Result<()> {
    durable::remove_if_there(path).when("remove", path)?;
    absent_as_none(durable::sync_folder(durable::folder_of(path))).when("remove", path)?;
    Ok(())
}
