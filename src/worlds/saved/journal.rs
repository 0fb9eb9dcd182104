//! One atomic commit across files and a database.
//!
//! The old files are copied into the journal, then the new ones are put in place, and the database commits last.
//! After a crash, whether it did commit decides between completing and rolling back. A journal goes only once
//! its verdict is on disk, so whatever one command cannot finish is left for the next.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::OpenFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::database::{self, Database};
use super::files::{FileChanges, hash};
use super::fingerprints::{WrittenTables, fingerprints};
use super::remote_swap::RemoteSwap;
use super::swap::{JournalledFile, LocalSwap, Swap};
use crate::advice::Warning;
use crate::error::{Error, IoContext, Result, StoreError, WorldError};
use crate::storage::durable::{self, absent_as_none};
use crate::storage::local::hash_file;
use crate::storage::store::OperationState;
use crate::worlds::map::{CommitMark, LuantiMap};
use crate::worlds::mirror::Mirror;

/// Written before the world is touched.
const INTENT: &str = "intent.json";
/// Written when every file is in place, and removed before the first is put back.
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
    /// Set if it is the map's transaction that ends the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    map: Option<CommitMark>,
}

/// What commits last. At most one of the two has writes.
pub(super) struct Databases<'a> {
    pub own: &'a mut Database,
    pub map: Option<&'a mut LuantiMap>,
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

pub(super) struct JournalFolder {
    root: PathBuf,
    /// Set if `root` only has copies of the world's files.
    mirror: Option<Arc<Mirror>>,
    state: PathBuf,
    folder: PathBuf,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(json) = absent_as_none(fs::read(path)).when("read", path)? else { return Ok(None) };
    serde_json::from_slice(&json).map(Some).map_err(|_| StoreError::Damaged(path.display().to_string()).into())
}

impl JournalFolder {
    pub fn new(root: &Path, mirror: Option<Arc<Mirror>>, state: &Path, world: &str) -> Self {
        let folder = state.join(format!("journal-{:.16}", hash(world.as_bytes())));
        Self { root: root.to_owned(), mirror, state: state.to_owned(), folder }
    }

    pub fn exists(&self) -> bool {
        self.folder.exists()
    }

    /// Whether a commit has begun, and nobody has yet found out how it ended.
    pub fn is_undecided(&self) -> bool {
        self.folder.join(INTENT).exists() && !self.folder.join(VERDICT).exists()
    }

    fn write_json(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let path = self.folder.join(name);
        let json = serde_json::to_vec(content).map_err(io::Error::from).when("write", &path)?;
        durable::replace_confirmed(&path, |file| file.write_all(&json))
    }

    /// `None` on this machine, where the world's lock is enough.
    pub fn claim(&self) -> Option<Claim<'_>> {
        self.mirror.as_ref().map(|mirror| Claim::new(&mirror.origin, &self.folder))
    }

    fn swap<'a>(&'a self, intent: &'a CommitIntent) -> Box<dyn Swap + 'a> {
        match &self.mirror {
            Some(mirror) => Box::new(RemoteSwap { mirror, files: &intent.files }),
            None => Box::new(LocalSwap { root: &self.root, journal: &self.folder, files: &intent.files }),
        }
    }

    /// An error means that the world is as it was, unless it is [`WorldError::CommitInterrupted`]. Whatever fails once
    /// the commit has happened is only a warning.
    pub fn commit(
        &self,
        operation: u64,
        keeps_files: bool,
        changes: &FileChanges,
        mut databases: Databases<'_>,
    ) -> Result<Option<Warning>> {
        let mut intent = self.prepare(operation, keeps_files, changes, databases.own)?;
        // Before the intent, since a rollback would take another project's drafts and spares for its own.
        self.claim().iter().try_for_each(Claim::take)?;
        intent.map = databases.map.as_deref().and_then(LuantiMap::commit_mark);
        let written = self.write_world(&intent, changes, &mut databases);
        databases.own.roll_back();
        if let Some(map) = databases.map {
            map.staged = None;
        }
        let late_failure = match written {
            Ok(()) => None,
            Err(error) => Some(self.roll_back_unless_committed(&intent, error)?),
        };
        let concluded = self.conclude(&intent, OperationState::Done);
        Ok(late_failure.or(concluded.err()).map(|error| Warning::FailedAfterCommit(error.to_string())))
    }

    /// Works out the intent, and copies the old files into the journal. The world is not touched.
    fn prepare(
        &self,
        operation: u64,
        keeps_files: bool,
        changes: &FileChanges,
        database: &Database,
    ) -> Result<CommitIntent> {
        let database = database.written_tables()?.map(|tables| DatabaseWrite { name: database.name.clone(), tables });
        durable::create_folders(&self.folder).when("create", &self.folder)?;
        let mut files = Vec::new();
        let mut folders = BTreeSet::new();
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
                durable::copy(&self.root.join(path), &file.old_copy(&self.folder, files.len()))?;
            }
            folders.extend(path.ancestors().skip(1).filter(|folder| !self.root.join(folder).exists()));
            files.push(file);
        }
        let folders = folders.into_iter().rev().map(Path::to_owned).collect();
        Ok(CommitIntent { operation, keeps_files, files, folders, database, map: None })
    }

    fn write_world(&self, intent: &CommitIntent, changes: &FileChanges, databases: &mut Databases<'_>) -> Result<()> {
        self.write_json(INTENT, intent)?;
        let swap = self.swap(intent);
        swap.prepare(changes)?;
        swap.put_new_in_place()?;
        self.write_json(FILES_WRITTEN, &())?;
        databases.own.commit()?;
        databases.map.as_deref_mut().map_or(Ok(()), LuantiMap::commit)
    }

    /// Gives `error` back as `Ok` if it came too late to stop the commit.
    fn roll_back_unless_committed(&self, intent: &CommitIntent, error: Error) -> Result<Error> {
        // A commit that was refused, or found the database locked, wrote nothing. After any other failure, only the disk can tell.
        let state = match error {
            Error::World(WorldError::DatabaseLocked(_)) | Error::Refused(_) => Ok(OperationState::Void),
            _ => self.infer_state(intent),
        };
        let obstacle = match state {
            Ok(OperationState::Done) => return Ok(error),
            Ok(OperationState::Void) => match self.conclude(intent, OperationState::Void) {
                Err(obstacle) if !self.swap(intent).is_all_old() => obstacle.to_string(),
                // At worst the journal is left for the next command to tidy away.
                _ => return Err(error),
            },
            Ok(OperationState::Partial) => "another program has written to the database meanwhile".to_owned(),
            Err(obstacle) => obstacle.to_string(),
        };
        Err(WorldError::CommitInterrupted { cause: Box::new(error), obstacle }.into())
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
        if let Some(mark) = intent.map {
            return Ok(if mark.is_in_map_of(&self.root)? { OperationState::Done } else { OperationState::Void });
        }
        let Some(DatabaseWrite { name, tables }) = &intent.database else { return Ok(OperationState::Done) };
        let path = self.root.join(name);
        // Opened for writing, so that SQLite rolls its own journal back.
        let found = database::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
            .and_then(|connection| fingerprints(&connection, &tables.after));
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
        let swap = self.swap(intent);
        if state == OperationState::Void {
            // With the mark still there, the next command could take half a rollback for a whole commit.
            remove(&self.folder.join(FILES_WRITTEN))?;
            swap.put_old_back()?;
        }
        // This also frees the space that the verdict needs.
        swap.remove_drafts_and_spares()?;
        if state == OperationState::Void {
            for folder in &intent.folders {
                // This fails, as it should, if someone has put a file there since.
                drop(fs::remove_dir(self.root.join(folder)));
            }
        }
        let rewritten = swap.rewritten()?;
        if !rewritten.is_empty() {
            self.write_json(REWRITTEN, &rewritten)?;
        }
        self.write_json(VERDICT, &state)?;
        Ok(rewritten)
    }

    /// `None` if the commit never began, or is undecided.
    pub fn verdict(&self) -> Result<Option<CommitVerdict>> {
        let Some(intent) = self.read_intent()? else { return Ok(None) };
        let state = read_json(&self.folder.join(VERDICT))?;
        Ok(state.map(|state| CommitVerdict { operation: intent.operation, state }))
    }

    /// Removes the journal, or moves it to where its old files are kept for good.
    ///
    /// A commit that has yet to be completed or rolled back keeps its journal.
    pub fn close_if_decided(&self) -> Result<()> {
        if !self.exists() || self.is_undecided() {
            return Ok(());
        }
        self.claim().iter().try_for_each(Claim::release)?;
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

    fn move_to(&self, kept: &Path) -> io::Result<()> {
        let parent = durable::folder_of(kept);
        durable::create_folders(parent)?;
        // After the loss of a store, operations count from 1 again, so the name may be taken.
        if kept.exists() {
            durable::rename(kept, kept.with_extension(super::unique_name()))?;
        }
        durable::rename(&self.folder, kept)?;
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
                    let copy = fs::read(file.old_copy(&folder, index)).ok();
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
