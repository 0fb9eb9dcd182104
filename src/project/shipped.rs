//! The adapters that addons and mods carry in their own `mapledger/` folders. Finding one never runs it.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::Serialize;

use super::init::relative;
use super::{Project, WorldConfig, lua_files};
use crate::error::Result;
use crate::model::id;
use crate::storage::durable::folder_of;
use crate::storage::format::text;
use crate::storage::location::Location;
use crate::worlds::confine;
use crate::worlds::live::Game;
use crate::worlds::mirror::Mirror;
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
        let (base, mut found) = match &world.mirror {
            Some(mirror) => (&mirror.folder, find_on_server(mirror, world.game)),
            None => (&self.root, find(&self.root, &world.folder, world.game)),
        };
        let listed: Vec<PathBuf> =
            world.adapters.iter().flat_map(|entry| dunce::canonicalize(base.join(&entry.0))).collect();
        found.retain(|adapter| {
            let file = dunce::canonicalize(base.join(&adapter.file)).unwrap_or_default();
            !listed.iter().any(|entry| *entry == file || entry == folder_of(&file))
        });
        found
    }

    /// Where an entry of `adapters` leads. For a remote world, a shipped one is named from the world's folder.
    pub(super) fn adapter_path(&self, world: &WorldConfig, entry: &str) -> Result<PathBuf> {
        let own = self.root.join(entry);
        let Some(mirror) = world.mirror.as_ref().filter(|_| is_shipped(entry.as_ref()) && !own.exists()) else {
            return Ok(own);
        };
        mirror.open()?;
        let Ok(inside) = confine(&mirror.folder, entry.as_ref()) else { return Ok(own) };
        mirror.fetch_with_contents(&inside)?;
        if world.game == Game::Luanti {
            // These say which mod it belongs to, and so whose storage it reads.
            let own_mod = inside.ancestors().find(|above| above.ends_with(SHIPPING_FOLDER)).map_or(&*inside, folder_of);
            mirror.fetch_all(&["init.lua", "mod.conf"].map(|name| own_mod.join(name)))?;
        }
        Ok(mirror.folder.join(inside))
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
    let here = Location::default();
    let mut holders = Vec::from(holders_in_world(game).map(|holder| world.join(holder)));
    let user_folder = world.parent().filter(|worlds| worlds.ends_with("worlds")).and_then(Path::parent);
    if let Some(user_folder) = user_folder.filter(|_| game == Game::Luanti) {
        holders.push(user_folder.join("mods"));
        holders.extend(inside(&here, &[user_folder.join("games")]).iter().map(|game| game.join("mods")));
    }
    adapters_of(addons_in(&here, &holders, game), project)
}

pub(super) fn find_on_server(mirror: &Mirror, game: Game) -> Vec<ShippedAdapter> {
    let addons = addons_in(&mirror.origin, &holders_in_world(game).map(PathBuf::from), game);
    let fetched = mirror.origin.for_all(&addons, |addon| {
        mirror.fetch_with_contents(&addon.join(SHIPPING_FOLDER)).ok().map(|()| mirror.folder.join(addon))
    });
    adapters_of(fetched.into_iter().flatten(), &mirror.folder)
}

/// Their files are named from `base`.
fn adapters_of(addons: impl IntoIterator<Item = PathBuf>, base: &Path) -> Vec<ShippedAdapter> {
    let mut found = Vec::new();
    for addon in addons {
        let folder = addon.join(SHIPPING_FOLDER);
        for name in lua_files(&folder).unwrap_or_default().into_iter().filter(|name| !is_fixture(name)) {
            let file = folder.join(&name);
            found.push(ShippedAdapter {
                id: stated_id(&file).unwrap_or_else(|| name[..name.len() - ".lua".len()].to_owned()),
                addon: addon.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                file: relative(base, &file),
            });
        }
    }
    found
}

fn holders_in_world(game: Game) -> [&'static str; 2] {
    match game {
        Game::Gmod => ["addons", "gamemodes"],
        Game::Luanti => ["worldmods", "game/mods"],
    }
}

/// The folders of addons, or of mods and of those in mod packs.
fn addons_in(origin: &Location, holders: &[PathBuf], game: Game) -> Vec<PathBuf> {
    let mut addons = inside(origin, holders);
    if game == Game::Luanti {
        let is_mark = |file: &&PathBuf| file.ends_with("modpack.conf") || file.ends_with("modpack.txt");
        let mut packs: Vec<_> =
            inside(origin, &addons).iter().filter(is_mark).map(|mark| folder_of(mark).into()).collect();
        packs.dedup();
        addons.extend(inside(origin, &packs));
    }
    addons
}

fn inside(origin: &Location, folders: &[PathBuf]) -> Vec<PathBuf> {
    let list = |folder: &PathBuf| {
        origin.join(folder).names().unwrap_or_default().iter().map(|name| folder.join(name)).collect::<Vec<_>>()
    };
    origin.for_all(folders, list).concat()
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
