//! The adapters that addons and mods carry in their own `mapledger/` folders. Finding one never runs it.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::Serialize;

use super::init::relative;
use super::{Project, WorldConfig, lua_files};
use crate::model::id;
use crate::storage::durable::folder_of;
use crate::storage::format::text;
use crate::worlds::live::Game;
use crate::worlds::script::SHIPPING_FOLDER;

/// An adapter that came with an addon or a mod.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ShippedAdapter {
    /// The id that its text states, or else its file's name.
    pub id: String,
    /// The name of the addon's folder.
    pub addon: String,
    /// Its file, as the project file would name it.
    pub file: String,
}

impl ShippedAdapter {
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let stem = Path::new(&self.file).file_stem().unwrap_or_default();
        name == self.id || name == self.addon || stem == name || Path::new(&self.file).ends_with(name)
    }
}

impl Project {
    /// Those that the world does not have yet.
    pub fn shipped_adapters(&self, world: &WorldConfig) -> Vec<ShippedAdapter> {
        let listed: Vec<PathBuf> =
            world.adapters.iter().flat_map(|entry| dunce::canonicalize(self.root.join(&entry.0))).collect();
        let mut found = find(&self.root, &world.folder, world.game);
        found.retain(|adapter| {
            let file = dunce::canonicalize(self.root.join(&adapter.file)).unwrap_or_default();
            !listed.iter().any(|entry| *entry == file || entry == folder_of(&file))
        });
        found
    }
}

/// Whether an entry of the project file names a shipped adapter, or a folder of them.
pub(super) fn is_shipped(entry: &Path) -> bool {
    entry.ends_with(SHIPPING_FOLDER) || entry.parent().is_some_and(|folder| folder.ends_with(SHIPPING_FOLDER))
}

/// An addon's CI needs a fixture, which may lie beside its adapter.
fn is_fixture(name: &str) -> bool {
    name.to_lowercase().contains("fixture")
}

pub(super) fn find(project: &Path, world: &Path, game: Game) -> Vec<ShippedAdapter> {
    let world = dunce::canonicalize(world).unwrap_or_else(|_| world.to_owned());
    let mut found = Vec::new();
    for addon in addon_folders(&world, game) {
        let folder = addon.join(SHIPPING_FOLDER);
        for name in lua_files(&folder).unwrap_or_default().into_iter().filter(|name| !is_fixture(name)) {
            let file = folder.join(&name);
            found.push(ShippedAdapter {
                id: stated_id(&file).unwrap_or_else(|| name[..name.len() - ".lua".len()].to_owned()),
                addon: addon.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                file: relative(project, &file),
            });
        }
    }
    found
}

fn addon_folders(world: &Path, game: Game) -> Vec<PathBuf> {
    let mut holders = match game {
        Game::Gmod => {
            return [world.join("addons"), world.join("gamemodes")].iter().flat_map(|at| inside(at)).collect();
        }
        Game::Luanti => vec![world.join("worldmods"), world.join("game/mods")],
    };
    if let Some(user_folder) = world.parent().filter(|worlds| worlds.ends_with("worlds")).and_then(Path::parent) {
        holders.push(user_folder.join("mods"));
        holders.extend(inside(&user_folder.join("games")).iter().map(|game| game.join("mods")));
    }
    let mut mods: Vec<PathBuf> = holders.iter().flat_map(|holder| inside(holder)).collect();
    let is_pack = |folder: &&PathBuf| folder.join("modpack.conf").exists() || folder.join("modpack.txt").exists();
    let in_packs: Vec<PathBuf> = mods.iter().filter(is_pack).flat_map(|pack| inside(pack)).collect();
    mods.extend(in_packs);
    mods
}

fn inside(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// The last `id = "..."` in the text, since the adapter's table usually ends the file.
fn stated_id(file: &Path) -> Option<String> {
    let source = text::tidy("", text::read_limited(file, text::MAX_SOURCE_BYTES).ok()?).ok()?;
    source.rfind_iter("id").find_map(|at| {
        if source[..at].last().is_some_and(|before| before.is_ascii_alphanumeric() || *before == b'_') {
            return None;
        }
        let value = source[at + 2..].trim_start().strip_prefix(b"=")?.trim_start();
        let (quote, rest) = value.split_first().filter(|(quote, _)| b"\"'".contains(quote))?;
        let name = rest.split_once_str(&[*quote])?.0.to_str().ok()?;
        id::is_adapter_name(name).then(|| name.to_owned())
    })
}
