//! `luanti_map`: the one adapter that is not Lua. A saved and a live world both carry it beside their scripts.
//!
//! Both read the map from the `sqlite` file. They differ in how they write: a `stopped` server's file is written in one
//! transaction, and a running one is written through its `agent`. `server` tells the two apart, and knows when a
//! running one has saved.

mod agent;
mod server;
mod sqlite;
mod stopped;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;

pub(crate) use agent::WRITE_NODES;
pub(crate) use server::ServerWatch;
pub(crate) use stopped::{CommitMark, StagedMap};

use self::sqlite::{Access, MapFile, Opened};
use crate::advice::{Hint, Progress, Warning};
use crate::changes::nodes::NodeRules;
use crate::error::{AdapterError, AdapterFault, Error, IoContext, Result, WorldError};
use crate::model::registry::Adapter;
use crate::model::terrain::{MAP_ADAPTER, MAP_FILE, TerrainStamp};
use crate::model::{AdapterStamp, Scope, Snapshot};
use crate::storage::durable::absent_as_none;
use crate::storage::format::luanti::setting;
use crate::storage::terrain::{Intake, Terrain};
use crate::worlds::saved::OnRead;
use crate::worlds::script::OnProgress;

/// Where the agent lists the game's aliases whenever the server starts.
const ALIASES_FILE: &str = "mapledger_aliases.txt";

pub(crate) struct LuantiMap {
    /// The world's folder.
    pub root: PathBuf,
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

/// The backend that a world keeps its map in, or a part of it, if that is not its own `map.sqlite`.
pub(crate) fn other_backend(root: &Path) -> Option<String> {
    let settings = fs::read(root.join("world.mt")).unwrap_or_default();
    let read_only = setting(&settings, "readonly_backend").filter(|name| !name.is_empty());
    match setting(&settings, "backend").filter(|name| *name != b"sqlite3") {
        Some(name) => Some(name.to_str_lossy().into_owned()),
        None => read_only.map(|name| format!("a read-only {} beside {MAP_FILE}", name.as_bstr())),
    }
}

fn failure(message: impl Into<String>, hint: impl Into<Hint>) -> Error {
    AdapterError::new(AdapterFault::Raised, MAP_ADAPTER, message).with_hint(hint).into()
}

impl LuantiMap {
    pub fn file(&self) -> PathBuf {
        self.root.join(MAP_FILE)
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
        if let Some(backend) = other_backend(&self.root) {
            let message = format!("world.mt says that the map is kept in {backend}, and only sqlite3 can be read");
            return Err(failure(message, "Migrate the map to sqlite3, or take luanti_map out of `adapters`."));
        }
        (self.on_read)(&self.file());
        let read = match self.staged.take() {
            Some(mut staged) => {
                let read = self.take_in(Some(&mut staged.file));
                self.staged = Some(staged);
                read
            }
            None => self.read_file(&self.file()),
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
            Opened::Map(mut file) => self.take_in(Some(&mut file)).map(Some),
            Opened::Missing | Opened::NoMap => Ok(None),
        }
    }

    fn read_file(&mut self, path: &Path) -> Result<AdapterStamp> {
        self.take_in(MapFile::open(path, Access::Read)?.require_map(path)?.as_mut())
    }

    fn take_in(&mut self, file: Option<&mut MapFile>) -> Result<AdapterStamp> {
        let rules = self.terrain.put_rules(&NodeRules { aliases: self.aliases()?, ..self.rules.clone() })?;
        let layout = file.as_ref().map(|file| file.layout);
        let done = AtomicUsize::new(0);
        let progress = &*self.progress;
        let report = |blocks| progress(Progress::ReadingMap(done.fetch_add(blocks, Ordering::Relaxed) + blocks));
        let Intake { root, generated, undecodable, newest_format } = match file {
            Some(file) => self.terrain.take_in(&self.world, file, &report)?,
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
