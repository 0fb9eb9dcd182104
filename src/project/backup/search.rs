//! Finding the backups among the files of a folder or a zip.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::kind::FileKind;
use super::tree::Tree;
use super::wanted::Wanted;
use crate::model::terrain::MAP_FILE;

/// The games' other databases. They hold no addon's tables, and some are far too large to unpack for a look.
const OTHER_DATABASES: [&str; 7] =
    ["cl.db", "mn.db", "map.sqlite", "players.sqlite", "auth.sqlite", "mod_storage.sqlite", "rollback.sqlite"];

/// A file or folder of a tree that may be a backup, or hold some.
pub(super) struct Find {
    pub path: PathBuf,
    pub layout: Layout,
}

pub(super) enum Layout {
    Data(Data),
    Zip,
    OtherArchive,
}

/// How much of a world a backup has.
pub(super) enum Data {
    /// Its folder.
    World,
    /// Its database alone.
    Database,
    /// One file, which the world has under this path.
    File(PathBuf),
}

impl Layout {
    pub fn of_kind(kind: FileKind) -> Option<Self> {
        match kind {
            FileKind::Database => Some(Self::Data(Data::Database)),
            FileKind::Zip => Some(Self::Zip),
            FileKind::OtherArchive => Some(Self::OtherArchive),
            FileKind::Other => None,
        }
    }
}

/// With `expects_one`, a lone world's folder is not searched for the copies that its owner left in it.
pub(super) fn search(tree: &Tree, wanted: &Wanted, expects_one: bool) -> Vec<Find> {
    let worlds = world_folders(tree, wanted);
    let mut finds: Vec<Find> =
        worlds.iter().map(|folder| Find { path: folder.clone(), layout: Layout::Data(Data::World) }).collect();
    for file in tree.files() {
        let is_in_world = file.ancestors().any(|folder| worlds.contains(folder));
        let is_worlds_own = wanted.markers(file).iter().any(|marker| worlds.contains(&marker.world));
        if is_worlds_own || (is_in_world && expects_one && worlds.len() == 1) {
            continue;
        }
        match layout_of(tree, file, wanted) {
            // Addons and their downloads come in all kinds of archives.
            Some(Layout::OtherArchive) if is_in_world && wanted.copied_as(file).is_none() => {}
            Some(layout) => finds.push(Find { path: file.to_owned(), layout }),
            None => {}
        }
    }
    finds
}

/// The folders that are laid out as the world's is.
fn world_folders(tree: &Tree, wanted: &Wanted) -> BTreeSet<PathBuf> {
    let mut worlds = BTreeSet::new();
    let mut likely = BTreeSet::new();
    for marker in tree.files().flat_map(|file| wanted.markers(file)) {
        if marker.is_exact { &mut worlds } else { &mut likely }.insert(marker.world);
    }
    // An addon within a world has a `data` folder too, and so may the server's home above it.
    for folder in likely {
        if !worlds.iter().any(|world| folder.starts_with(world) || world.starts_with(&folder)) {
            worlds.insert(folder);
        }
    }
    worlds
}

fn layout_of(tree: &Tree, file: &Path, wanted: &Wanted) -> Option<Layout> {
    let kind = tree.kind_of(file);
    let is_map = matches!(wanted.copied_as(file), Some(Data::File(original)) if original == Path::new(MAP_FILE));
    if kind == FileKind::Database
        && !is_map
        && (wanted.database.is_none() || OTHER_DATABASES.iter().any(|name| file.ends_with(name)))
    {
        return None;
    }
    Layout::of_kind(kind).or_else(|| wanted.copied_as(file).map(Layout::Data))
}
