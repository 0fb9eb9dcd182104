//! `luanti_map`: the one adapter that is not Lua. A saved and a live world both carry it beside their scripts.
//!
//! Both read the map from its `database`. They differ in how they write: that of a `stopped` server is written in one
//! transaction, and a running one is written through its `agent`. `server` tells the two apart, and knows when a
//! running one has saved.

mod agent;
mod database;
mod postgres;
mod server;
mod sqlite;
mod stopped;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;

pub(crate) use agent::WRITE_NODES;
pub(crate) use database::other_backend;
pub(crate) use server::ServerWatch;
pub(crate) use stopped::{CommitMark, StagedMap};

use self::database::MapDatabase;
use self::sqlite::{Access, MapFile, Opened};
use crate::advice::{Hint, Progress, Warning};
use crate::changes::nodes::NodeRules;
use crate::error::{AdapterError, AdapterFault, Error, IoContext, Result, WorldError};
use crate::model::registry::Adapter;
use crate::model::terrain::{MAP_ADAPTER, MAP_FILE, TerrainStamp};
use crate::model::{AdapterStamp, Scope, Snapshot};
use crate::storage::durable::absent_as_none;
use crate::storage::terrain::{Intake, Terrain};
use crate::worlds::mirror::Mirror;
use crate::worlds::saved::OnRead;
use crate::worlds::script::OnProgress;

/// Where the agent lists the game's aliases whenever the server starts.
const ALIASES_FILE: &str = "mapledger_aliases.txt";

pub(crate) struct LuantiMap {
    /// The world's folder.
    pub root: PathBuf,
    /// Set if that only has copies of the world's files.
    pub mirror: Option<Arc<Mirror>>,
    /// The world's name in the project.
    pub world: String,
    pub terrain: Terrain,
    /// The project's, with no aliases yet.
    pub rules: NodeRules,
    pub secret: BTreeSet<String>,
    pub server: ServerWatch,
    pub progress: OnProgress,
    pub on_read: OnRead,
    /// The writes to a stopped server's file that are yet to be committed.
    pub staged: Option<StagedMap>,
    pub warnings: Vec<Warning>,
}

/// What `luanti_map` declares.
pub(crate) fn declaration() -> Adapter {
    Adapter {
        description: Some("Every node of the map".to_owned()),
        can_create: false,
        can_remove: false,
        file: "(built in)".to_owned(),
        ..Adapter::new(Scope::Persistent)
    }
}

/// Whether a reading of these adapters takes the map in.
pub(crate) fn is_read_with(adapters: &[String]) -> bool {
    adapters.is_empty() || adapters.iter().any(|adapter| adapter == MAP_ADAPTER)
}

fn failure(message: impl Into<String>, hint: impl Into<Hint>) -> Error {
    AdapterError::new(AdapterFault::Raised, MAP_ADAPTER, message).with_hint(hint).into()
}

impl LuantiMap {
    pub fn file(&self) -> PathBuf {
        self.root.join(MAP_FILE)
    }

    fn fetch(&self, files: &[&str]) -> Result<()> {
        self.mirror.iter().try_for_each(|mirror| mirror.fetch_all(files))
    }

    /// What it adds to a world's adapters.
    pub fn entry(&self) -> (String, Adapter) {
        (MAP_ADAPTER.to_owned(), declaration())
    }

    /// Adds the map to a snapshot, as the file has it now. With `may_recover`, a damaged file is taken as missing.
    pub fn read_into(&mut self, snapshot: &mut Snapshot, may_recover: bool) -> Result<()> {
        if !self.root.is_dir() {
            return Err(WorldError::Missing(self.root.clone()).into());
        }
        if self.staged.is_none() {
            self.fetch(&["world.mt", ALIASES_FILE, MAP_FILE])?;
        }
        if let Some(backend) = other_backend(&self.root, self.mirror.is_some()) {
            let message =
                format!("world.mt says that the map is kept in {backend}; only sqlite3 and postgresql can be read");
            return Err(failure(message, "Migrate the map to sqlite3, or take luanti_map out of `adapters`."));
        }
        (self.on_read)(&self.file());
        let read = match self.staged.take() {
            Some(mut staged) => {
                let read = self.take_in(Some(&mut staged.database));
                self.staged = Some(staged);
                read
            }
            None => MapDatabase::read(&self.root).and_then(|mut database| self.take_in(database.as_mut())),
        };
        let stamp = match read {
            Err(Error::Adapter(damage)) if may_recover && self.staged.is_none() => {
                self.warnings.push(Warning::TakenAsEmpty(damage.to_string()));
                self.take_in(None)?
            }
            read => read?,
        };
        snapshot.header.adapters.insert(MAP_ADAPTER.to_owned(), stamp);
        Ok(())
    }

    /// Reads a copy of the map's file, and does not write to it. `None` if it is some other database.
    pub fn read_backup(&mut self, file: &Path) -> Result<Option<AdapterStamp>> {
        match MapFile::open(file, Access::Backup)? {
            Opened::Map(file) => self.take_in(Some(&mut MapDatabase::Sqlite(file))).map(Some),
            Opened::Missing | Opened::NoMap => Ok(None),
        }
    }

    fn take_in(&mut self, database: Option<&mut MapDatabase>) -> Result<AdapterStamp> {
        let rules = self.terrain.put_rules(&NodeRules { aliases: self.aliases()?, ..self.rules.clone() })?;
        let layout = database.as_deref().map(MapDatabase::layout);
        let done = AtomicUsize::new(0);
        let progress = &*self.progress;
        let report = |blocks| progress(Progress::ReadingMap(done.fetch_add(blocks, Ordering::Relaxed) + blocks));
        let Intake { root, generated, undecodable, newest_format } = match database {
            Some(database) => self.terrain.take_in(&self.world, database.source(), &report)?,
            None => Intake::empty(self.terrain.edit(None).finish()?),
        };
        if !undecodable.is_empty() {
            self.warnings.push(Warning::UndecodableBlocks(undecodable.iter().map(ToString::to_string).collect()));
        }
        let terrain = TerrainStamp { root, rules, blocks: generated, format: newest_format, layout };
        Ok(AdapterStamp { terrain: Some(terrain), secret: self.secret.clone(), ..declaration().stamp })
    }

    /// None until the server has run with the agent.
    fn aliases(&self) -> Result<BTreeMap<String, String>> {
        let path = self.root.join(ALIASES_FILE);
        let content = absent_as_none(fs::read(&path)).when("read", &path)?.unwrap_or_default();
        let pairs = content.lines().filter_map(|line| line.to_str().ok()?.split_once('\t'));
        Ok(pairs.map(|(old, new)| (old.to_owned(), new.to_owned())).collect())
    }
}
