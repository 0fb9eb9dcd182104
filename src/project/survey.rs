//! What a server's folder holds, as far as `init` can tell.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rusqlite::Connection;

use super::areas_setting::{self, AreasSetting};
use super::discovery::{Discovery, name_stores};
use super::{FoundStore, Project, ShippedAdapter, WorldConfig, darkrp, remote};
use crate::advice::Warning;
use crate::changes::stored::SourceKind;
use crate::error::{Result, WorldError};
use crate::model::same_map;
use crate::model::terrain::MAP_ADAPTER;
use crate::storage::location::Location;
use crate::worlds::live::Game;
use crate::worlds::map::other_backend;
use crate::worlds::saved::DatabaseReading;

/// Where a bundled adapter's objects are in `sv.db`.
struct AdapterTables {
    adapter: &'static str,
    /// What to call one of its objects.
    noun: &'static str,
    id_column: &'static str,
    tables: &'static [&'static str],
}

const GMOD_ADAPTERS: [AdapterTables; 3] = [
    AdapterTables { adapter: "permaprops", noun: "prop", id_column: "id", tables: &["permaprops"] },
    AdapterTables {
        adapter: "darkrp_doors",
        noun: "door",
        id_column: "idx",
        tables: &["darkrp_door", "darkrp_doorgroups", "darkrp_doorjobs", "darkrp_jobown"],
    },
    AdapterTables { adapter: "darkrp_spawns", noun: "spawn", id_column: "id", tables: &["darkrp_position"] },
];

/// What `init` found in a server's folder.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The folder.
    pub folder: PathBuf,
    /// `None` if it is no server that mapledger knows.
    pub game: Option<Game>,
    /// The bundled adapters that fit it.
    pub adapters: Vec<&'static str>,
    /// The adapters that came with its addons or mods. None runs until it is added.
    pub shipped: Vec<ShippedAdapter>,
    /// The other places where its addons keep placed things, each of which is now declared.
    pub stores: Vec<FoundStore>,
    /// The fullest first.
    pub maps: Vec<MapContents>,
    /// The file of the `areas` mod, where that is in the world's folder under another name than the usual one.
    pub(super) areas_file: Option<String>,
    pub(crate) warnings: Vec<Warning>,
}

/// What a server has saved for one map.
#[derive(Debug)]
#[non_exhaustive]
pub struct MapContents {
    /// The map.
    pub name: String,
    /// How many props, doors, spawns or other objects.
    pub counts: Vec<(usize, &'static str)>,
}

impl MapContents {
    /// How many objects there are in all.
    pub fn objects(&self) -> usize {
        self.counts.iter().map(|(objects, _)| objects).sum()
    }
}

impl Survey {
    /// Its `folder` is an address.
    pub(super) fn of_remote(mut origin: Location, project: &Path) -> Result<Self> {
        let has = |origin: &Location, name: &str| origin.join(name).entry().map(|entry| entry.is_some());
        if has(&origin, "garrysmod")? && !has(&origin, "sv.db")? && !has(&origin, "world.mt")? {
            origin = origin.join("garrysmod");
        }
        let mirror = remote::mirror(origin.clone(), project, "sv.db".as_ref());
        mirror.open()?;
        let survey = if has(&origin, "world.mt")? {
            mirror.fetch_all(&["world.mt", "areas.dat", "worldmods/areas", "mapledger.conf"])?;
            luanti(&mirror.folder, true)
        } else {
            mirror.fetch("sv.db".as_ref())?;
            gmod_or_nothing(&origin, &mirror.folder.join("sv.db"))?.unwrap_or_default()
        };
        let shipped = super::shipped::find_on_server(&mirror, survey.game.unwrap_or_default());
        Ok(Self { folder: origin.name(), shipped, ..survey })
    }

    pub(super) fn of(folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            return Err(WorldError::Missing(folder.to_owned()).into());
        }
        if folder.join("world.mt").is_file() {
            return Ok(luanti(folder, false));
        }
        let candidates = [folder.to_owned(), folder.join("garrysmod")];
        let with = |name: &str| candidates.iter().find(|folder| folder.join(name).exists());
        let Some(server) = with("sv.db").or(with("data")) else {
            return Ok(Self { folder: folder.to_owned(), ..Self::default() });
        };
        let survey = gmod_or_nothing(&server.into(), &server.join("sv.db"))?;
        Ok(survey.unwrap_or_else(|| Self { folder: folder.to_owned(), ..Self::default() }))
    }

    fn count(&mut self, map: String, objects: usize, noun: &'static str) {
        match self.maps.iter_mut().find(|known| same_map(&known.name, &map)) {
            Some(known) => match known.counts.iter_mut().find(|(_, counted)| *counted == noun) {
                Some((earlier, _)) => *earlier += objects,
                None => known.counts.push((objects, noun)),
            },
            None => self.maps.push(MapContents { name: map, counts: vec![(objects, noun)] }),
        }
    }
}

impl Project {
    /// The stores of a Garry's Mod world, whether or not it covers them.
    pub fn discover(&self, world: &WorldConfig) -> Result<Discovery> {
        world.fetch(&[world.database_name()])?;
        let folder = &world.folder;
        if !folder.is_dir() {
            return Err(WorldError::Missing(folder.clone()).into());
        }
        let mut discovery = discover(&world.origin, &folder.join(world.database_name()), world.maps())?;
        let is_idle_bundled = |store: &FoundStore| store.declaration.is_none() && store.maps.is_empty();
        discovery.stores.retain(|store| !is_idle_bundled(store) || world.lists_adapter(&store.id));
        Ok(discovery)
    }

    /// The maps on which the world's bundled adapters have objects in its database.
    pub fn maps_in_database(&self, world: &WorldConfig, reading: &DatabaseReading) -> Result<Vec<String>> {
        let name = world.database.as_deref().unwrap_or(Path::new("sv.db"));
        let file = world.folder.join(name);
        let is_darkrp_elsewhere = !darkrp::caveats(world).is_empty();
        let is_in_use = |adapter: &str| {
            world.adapters.iter().any(|entry| entry.0 == adapter)
                && !(darkrp::ADAPTERS.contains(&adapter) && is_darkrp_elsewhere)
        };
        let adapters = GMOD_ADAPTERS.iter().filter(|adapter| is_in_use(adapter.adapter));
        let tables: Vec<&str> = adapters.flat_map(|adapter| adapter.tables).copied().collect();
        if let Some(mirror) = world.mirror.as_ref().filter(|_| !tables.is_empty()) {
            mirror.open()?;
            reading.fetch_once(mirror, name)?;
        }
        if tables.is_empty() || !file.is_file() {
            return Ok(Vec::new());
        }
        reading.read_tables(&file, &tables, |database| {
            let mut maps = Vec::new();
            for table in tables_with_maps(database, &tables)? {
                let mut query = database.prepare(&format!("SELECT DISTINCT map FROM {table} WHERE map <> ''"))?;
                maps.extend(query.query_map([], map_name)?.collect::<rusqlite::Result<Vec<_>>>()?);
            }
            maps.sort();
            Ok(maps)
        })
    }
}

/// Whether a line of `world.mt` turns the `areas` mod on.
fn enables_areas(line: &[u8]) -> bool {
    line.split_once_str("=").is_some_and(|(key, value)| key.trim() == b"load_mod_areas" && value.trim() != b"false")
}

fn luanti(folder: &Path, is_remote: bool) -> Survey {
    let settings = fs::read(folder.join("world.mt")).unwrap_or_default();
    let moved = AreasSetting::find(folder);
    let has_areas = settings.lines().any(enables_areas)
        || folder.join("areas.dat").exists()
        || folder.join("worldmods/areas").exists()
        || moved.as_ref().and_then(|moved| moved.in_world.as_ref()).is_some_and(|file| folder.join(file).exists());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut survey = Survey {
        folder: folder.to_owned(),
        game: Some(Game::Luanti),
        adapters: vec!["luanti_nodes"],
        maps: vec![MapContents { name, counts: vec![] }],
        ..Survey::default()
    };
    match other_backend(folder, is_remote) {
        None => survey.adapters.insert(0, MAP_ADAPTER),
        backend => survey.warnings.push(Warning::MapNotCovered(backend)),
    }
    match moved {
        Some(moved) if moved.in_world.is_none() => survey.warnings.push(moved.into_warning()),
        moved if has_areas => {
            survey.adapters.push(areas_setting::ADAPTER);
            survey.areas_file = moved.and_then(|moved| moved.option());
        }
        _ => {}
    }
    survey
}

/// The stores that bundled adapters are for come first, and have their ids.
fn discover(folder: &Location, database: &Path, known_maps: &[String]) -> Result<Discovery> {
    let tables = GMOD_ADAPTERS.map(|adapter| adapter.tables).concat();
    let mysql_setting = darkrp::mysql_setting(folder);
    let mut stores = Vec::new();
    if database.is_file() {
        let read = |database: &Connection| bundled_stores(database, mysql_setting.is_some());
        stores = DatabaseReading::default().read_tables(database, &tables, read)?;
    }
    let maps: Vec<String> = stores.iter().flat_map(|store| store.maps.keys()).chain(known_maps).cloned().collect();
    let mut discovery = Discovery::of(folder, database, &maps, &[tables, darkrp::JOINED_TABLES.to_vec()].concat());
    // What a broken connection hid was taken for unreadable.
    folder.entry()?;
    discovery.stores.splice(..0, stores);
    discovery.warnings.extend(mysql_setting.map(Warning::DarkRpUsesMySql));
    Ok(discovery)
}

fn bundled_stores(database: &Connection, is_darkrp_elsewhere: bool) -> rusqlite::Result<Vec<FoundStore>> {
    let mut stores = Vec::new();
    for AdapterTables { adapter, id_column, tables, .. } in GMOD_ADAPTERS {
        if !(is_darkrp_elsewhere && darkrp::ADAPTERS.contains(&adapter))
            && let Some(counts) = objects_by_map(database, id_column, tables)?
        {
            let maps = counts.into_iter().map(|(map, objects)| (map, objects as usize)).collect();
            stores.push(FoundStore { id: adapter.to_owned(), maps, ..FoundStore::new(SourceKind::Table, tables[0]) });
        }
    }
    Ok(stores)
}

/// `database` is on this machine. Many things have a folder called `data`, so that alone makes no server.
fn gmod_or_nothing(server: &Location, database: &Path) -> Result<Option<Survey>> {
    let survey = gmod(&server.name(), discover(server, database, &[])?, database.is_file());
    let is_server = database.is_file() || !survey.stores.is_empty() || server.join("gameinfo.txt").entry()?.is_some();
    Ok(is_server.then_some(survey))
}

fn gmod(folder: &Path, discovery: Discovery, has_database: bool) -> Survey {
    let Discovery { stores, warnings, .. } = discovery;
    let mut survey = Survey { folder: folder.to_owned(), game: Some(Game::Gmod), warnings, ..Survey::default() };
    for store in stores {
        let bundled = GMOD_ADAPTERS.iter().find(|bundled| bundled.adapter == store.id);
        for (map, objects) in &store.maps {
            survey.count(map.clone(), *objects, bundled.map_or("object", |bundled| bundled.noun));
        }
        for map in &store.empty_maps {
            if !survey.maps.iter().any(|known| same_map(&known.name, map)) {
                survey.maps.push(MapContents { name: map.clone(), counts: Vec::new() });
            }
        }
        match bundled {
            Some(bundled) => survey.adapters.push(bundled.adapter),
            None => survey.stores.push(store),
        }
    }
    if survey.adapters.is_empty() && has_database {
        survey.adapters.push("permaprops");
    }
    name_stores(&mut survey.stores, []);
    survey.maps.sort_by_key(|map| std::cmp::Reverse(map.objects()));
    survey
}

/// `None` if the database has none of the tables.
fn objects_by_map(
    database: &Connection,
    id_column: &str,
    tables: &[&str],
) -> rusqlite::Result<Option<Vec<(String, u32)>>> {
    let tables = tables_with_maps(database, tables)?;
    let selects: Vec<String> = tables.iter().map(|table| format!("SELECT map, {id_column} FROM {table}")).collect();
    if selects.is_empty() {
        return Ok(None);
    }
    let query =
        format!("SELECT max(map), count(*) FROM ({}) WHERE map <> '' GROUP BY lower(map)", selects.join(" UNION "));
    let row = |row: &rusqlite::Row<'_>| Ok((map_name(row)?, row.get(1)?));
    database.prepare(&query)?.query_map([], row)?.collect::<rusqlite::Result<_>>().map(Some)
}

/// Those of `tables` that the database has, and that their adapter reads.
fn tables_with_maps<'a>(database: &Connection, tables: &[&'a str]) -> rusqlite::Result<Vec<&'a str>> {
    let mut found = Vec::new();
    for &table in tables {
        // The adapter reads the old table only where its successor is missing.
        let is_superseded = table == "darkrp_jobown" && database.table_exists(None, "darkrp_doorjobs")?;
        if !is_superseded && database.table_exists(None, table)? && database.column_exists(None, table, "map")? {
            found.push(table);
        }
    }
    Ok(found)
}

fn map_name(row: &rusqlite::Row<'_>) -> rusqlite::Result<String> {
    Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().to_str_lossy().into_owned())
}
