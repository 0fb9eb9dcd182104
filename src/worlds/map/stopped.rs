//! Writing the map of a stopped server: one transaction, or for a lost file a new one that is renamed into place.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::LuantiMap;
use super::database::{MapDatabase, is_postgres, world_settings};
use super::postgres::PostgresMap;
use super::sqlite::{Access, MapFile, connect, error_in};
use crate::advice::{Progress, Warning};
use crate::changes::nodes::MapEdit;
use crate::error::{Error, IoContext, Refused, Result};
use crate::model::terrain::{BlockPos, MAP_FILE, NodePos};
use crate::storage::durable::{self, absent_as_none};
use crate::storage::format::luanti::{NEWEST_FORMAT, SavedBlock};
use crate::storage::local::beside;
use crate::storage::terrain::BlockEdit;
use crate::worlds::live::Game;
use crate::worlds::saved::{file_content, unique_name};

/// Light and hooks need the game. This tells its agent where they are owed, and `lua/games/luanti/catch_up.lua` reads it.
const OWED_FILE: &str = "mapledger_restored.txt";
/// What SQLite keeps beside a database. It must never come to lie beside another.
const COMPANIONS: [&str; 3] = ["-journal", "-wal", "-shm"];

/// Writes that only this process sees so far. Dropping it rolls them back.
pub(crate) struct StagedMap {
    pub(super) database: MapDatabase,
    /// Declared after the database, so that it is removed only once that is closed.
    draft: Option<Draft>,
    mark: CommitMark,
    /// A line for each block whose light to mend, and one for each node that hooks are to hear of.
    owed: Vec<u8>,
}

/// A new map's file, until it is in place.
struct Draft(PathBuf);

/// After a crash it shows whether the commit happened, even if a server has saved every block again since.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum CommitMark {
    /// A number that the commit puts into the file's `user_version`, which the engine does not use.
    Sqlite(i32),
    Postgres {
        transaction: i64,
    },
}

impl Drop for Draft {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.0));
    }
}

impl CommitMark {
    pub fn is_in_map_of(self, root: &Path) -> Result<bool> {
        if let Self::Postgres { transaction } = self {
            return PostgresMap::has_committed(&world_settings(root), transaction);
        }
        let path = root.join(MAP_FILE);
        if !path.exists() {
            return Ok(false);
        }
        let found = connect(&path, Access::Read)
            .and_then(|connection| connection.pragma_query_value(None, "user_version", |row| row.get(0)));
        match found.map_err(|error| error_in(&path, &error)) {
            // A damaged file is the one that a recovery has not replaced.
            Err(Error::Adapter(_)) => Ok(false),
            found => Ok(Self::Sqlite(found?) == self),
        }
    }
}

impl LuantiMap {
    /// Stages an edit, if no server runs. `total` is how many nodes it has.
    pub fn stage(&mut self, edit: &MapEdit, total: usize) -> Result<()> {
        self.server.require_stopped()?;
        let mut staged = StagedMap::begin(&self.root, edit)?;
        let newest_format = edit.to.format.unwrap_or(NEWEST_FORMAT);
        let mut done = 0;
        self.terrain.for_each_block(edit, |block| {
            done += block.nodes.len();
            (self.progress)(Progress::Writing(done.min(total), total));
            staged.note_owed(&block);
            staged.write(block, newest_format)
        })?;
        self.staged = Some(staged);
        Ok(())
    }

    /// The list for the agent, with what is staged added: its path in the world, and its content.
    pub fn owed_to_agent(&self) -> Result<Option<(PathBuf, Vec<u8>)>> {
        let Some(staged) = &self.staged else { return Ok(None) };
        self.fetch(&[OWED_FILE])?;
        let path = self.root.join(OWED_FILE);
        let earlier = absent_as_none(fs::read(&path)).when("read", &path)?.unwrap_or_default();
        Ok(Some((OWED_FILE.into(), [earlier.as_slice(), &staged.owed].concat())))
    }

    pub fn commit_mark(&self) -> Option<CommitMark> {
        self.staged.as_ref().map(|staged| staged.mark)
    }

    /// Makes what is staged last. Whether it works or not, nothing is staged afterwards.
    pub fn commit(&mut self) -> Result<()> {
        let Some(StagedMap { database, draft, .. }) = self.staged.take() else { return Ok(()) };
        // One may have started meanwhile.
        self.server.require_stopped()?;
        database.commit()?;
        self.warn_of_light();
        match draft {
            Some(draft) => self.put_in_place(&draft.0),
            None => Ok(()),
        }
    }

    pub fn is_rebuilding(&self) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.draft.is_some())
    }

    /// In place of a commit, for a map that is somewhere else: its path in the world, and what it is to hold.
    pub fn take_staged_file(&mut self) -> Result<Option<(PathBuf, Option<Vec<u8>>)>> {
        let mut staged = self.staged.take();
        let Some(StagedMap { database: MapDatabase::Sqlite(file), .. }) = &mut staged else { return Ok(None) };
        let content = file_content(&mut file.connection).map_err(|error| file.error(&error))?;
        self.server.require_stopped()?;
        self.warn_of_light();
        Ok(Some((MAP_FILE.into(), Some(content))))
    }

    fn warn_of_light(&mut self) {
        if !Game::Luanti.agent_folder(&self.server.world).is_folder().unwrap_or(false) {
            self.warnings.push(Warning::LightNotMended);
        }
    }

    /// What there was of the old file stays beside the new one.
    fn put_in_place(&mut self, draft: &Path) -> Result<()> {
        let path = real_path(&self.file());
        let kept = beside(&path, &format!(".damaged-{:.8}", unique_name()));
        for suffix in [""].into_iter().chain(COMPANIONS) {
            let moved =
                absent_as_none(durable::rename(beside(&path, suffix), beside(&kept, suffix))).when("move", &path)?;
            if moved.is_some() && suffix.is_empty() {
                self.warnings.push(Warning::DamagedMapKept(kept.clone()));
            }
        }
        durable::rename(draft, &path)
            .and_then(|()| durable::sync_folder(durable::folder_of(&path)))
            .when("write", &path)
    }
}

/// A large map is often a link to another disk, and must stay there.
fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

impl StagedMap {
    fn begin(root: &Path, edit: &MapEdit) -> Result<Self> {
        let settings = world_settings(root);
        if is_postgres(&settings) {
            let (map, transaction) = PostgresMap::write(&settings)?;
            let database = MapDatabase::Postgres(Box::new(map));
            return Ok(Self { database, draft: None, mark: CommitMark::Postgres { transaction }, owed: Vec::new() });
        }
        let path = &root.join(MAP_FILE);
        let (file, draft) = if edit.rebuilds {
            let draft = Draft(beside(&real_path(path), ".mapledger-new"));
            (Self::create(&draft.0, path, edit)?, Some(draft))
        } else {
            let file = MapFile::open(path, Access::Write)?.require_map(path)?;
            (file.ok_or_else(|| Refused::StalePlan(format!("{MAP_FILE} is gone")))?, None)
        };
        let mark = (xxhash_rust::xxh3::xxh3_64(unique_name().as_bytes()) >> 33).max(1) as i32;
        let begin = format!("PRAGMA synchronous=EXTRA; BEGIN IMMEDIATE; PRAGMA user_version={mark}");
        file.connection.execute_batch(&begin).map_err(|error| file.error(&error))?;
        Ok(Self { database: MapDatabase::Sqlite(file), draft, mark: CommitMark::Sqlite(mark), owed: Vec::new() })
    }

    fn create(draft: &Path, replaced: &Path, edit: &MapEdit) -> Result<MapFile> {
        durable::remove_if_there(&beside(draft, COMPANIONS[0])).when("remove", draft)?;
        durable::create(draft, fs::metadata(replaced).ok(), |_| Ok(())).when("create", draft)?;
        let layout = edit.to.layout.unwrap_or_default();
        let created = connect(draft, Access::Write)
            .and_then(|connection| connection.execute_batch(layout.table()).map(|()| connection));
        Ok(MapFile::around(created.map_err(|error| error_in(draft, &error))?, layout, draft))
    }

    /// A block that is there keeps its format, its entities, its timestamp and its other nodes.
    fn write(&mut self, BlockEdit { pos, expected, wanted, nodes }: BlockEdit, newest_format: u8) -> Result<()> {
        let saved = match expected {
            None => SavedBlock::new(wanted, newest_format),
            Some(_) => {
                let mut saved = self.read(pos)?;
                for index in nodes {
                    saved.block.set(index, wanted.node(index));
                }
                saved.block.param1 = wanted.param1;
                saved.make_room_for_private_fields(newest_format);
                saved
            }
        };
        self.database.put(pos, &saved.encode())
    }

    fn read(&mut self, pos: BlockPos) -> Result<SavedBlock> {
        let blob = self.database.source().fetch(&[pos])?.pop().flatten();
        let saved = blob.and_then(|blob| SavedBlock::decode(&blob).ok());
        Ok(saved.ok_or_else(|| Refused::StalePlan(format!("the map block {pos} is lost")))?)
    }

    fn note_owed(&mut self, edit: &BlockEdit) {
        let mut line =
            |[x, y, z]: NodePos, rest: &str| writeln!(self.owed, "{x} {y} {z}{rest}").expect("a Vec takes any bytes");
        if !edit.wanted.is_generated {
            return;
        }
        line(edit.pos.node(0), "");
        for &index in &edit.nodes {
            match &edit.expected {
                Some(expected) => {
                    let old = expected.node(index);
                    line(edit.pos.node(index), &format!(" {} {}", old.param2, old.name.escape_bytes()));
                }
                // Of a whole block, only the nodes that hold something can matter to a mod.
                None if edit.wanted.metadata.contains_key(&index) => line(edit.pos.node(index), " 0 ignore"),
                None => {}
            }
        }
    }
}
