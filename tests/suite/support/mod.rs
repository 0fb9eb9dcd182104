//! Worlds to test on.

pub mod backups;
pub mod map;
pub mod props;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mapledger::{AdapterStamp, Header, Record, Scope, Snapshot};
use serde_json::Value;

use crate::common::*;

pub const THINGS: &str = include_str!("things.lua");

/// A project whose worlds `main` and `other` each have a `things.json` on the map `arena`.
pub fn things(content: Value) -> Project {
    let world = |name| {
        format!(
            "[worlds.{name}]\npath = '{name}'\nmap = 'arena'\nadapters = ['things.lua']\noptions.things = {{}} # {name}\n"
        )
    };
    let project = Project::new(&(world("main") + &world("other")));
    project.write("things.lua", THINGS);
    project.write("other/things.json", "{}");
    project.set(content);
    project
}

/// [`things`], captured as Version 1.
pub fn captured(content: Value) -> Project {
    let project = things(content);
    project.ok("capture");
    project
}

/// A project with one adapter `a`, whose table ends with `fields`.
pub fn adapter(fields: &str) -> Project {
    let project = Project::new("[worlds.main]\npath = 'world'\nmap = 'arena'\nadapters = ['a.lua']\n");
    project.write("a.lua", format!("return {{ id = 'a', scope = 'persistent',\n{fields} }}"));
    project.write("world/note.txt", "hello");
    project
}

/// A project whose adapter's capture runs `body`, which starts on line 2.
pub fn capturing(body: &str) -> Project {
    adapter(&format!("capture = function(ctx) {body} end"))
}

impl Project {
    pub fn set(&self, content: Value) {
        self.write("main/things.json", content.to_string());
    }

    pub fn things_of(&self, world: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{world}/things.json"))).unwrap()
    }

    pub fn things(&self) -> Value {
        self.things_of("main")
    }

    /// Sets the options of `things` in a world.
    pub fn options(&self, world: &str, options: &str) {
        let line = |line: &str| {
            if line.ends_with(&format!("# {world}")) {
                format!("options.things = {{ {options} }} # {world}")
            } else {
                line.to_owned()
            }
        };
        self.write(
            "mapledger.toml",
            self.read("mapledger.toml").lines().map(line).collect::<Vec<_>>().join("\n") + "\n",
        );
    }

    pub fn version_numbers(&self) -> Vec<u64> {
        pluck(&self.json("log --all")["versions"], &["version"])
            .iter()
            .rev()
            .map(|number| number.parse().unwrap())
            .collect()
    }

    /// A project of its own with the same files.
    pub fn copy_of(folder: &Path) -> Self {
        let copy = Self::empty();
        files_in(folder).into_iter().for_each(|(name, content)| copy.write(name.to_str().unwrap(), content));
        copy
    }
}

/// The content of every file under a folder, by relative path.
/// It takes half a megabyte in a store.
pub fn incompressible_thing() -> serde_json::Value {
    let noise = |index: u32| blake3::hash(&index.to_le_bytes()).to_hex().to_string();
    serde_json::json!({ "large": { "text": (0..15_000).map(noise).collect::<String>() } })
}

/// A server in `g/` with these files under `data/`, and with a database unless `sql` is empty.
pub fn server_with(files: &[(&str, &str)], sql: &str) -> Project {
    let project = Project::empty();
    for (path, content) in files {
        project.write(&format!("g/data/{path}"), content);
    }
    if !sql.is_empty() {
        project.database("g/sv.db").execute_batch(sql).unwrap();
    }
    project
}

/// Every table's definition, and each cell with its type.
pub fn dump(project: &Project, database: &str) -> Vec<String> {
    let database = project.database(database);
    let mut tables = database.prepare("SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY 1").unwrap();
    let mut lines = Vec::new();
    for table in tables.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get(1)?))).unwrap() {
        let (name, definition) = table.unwrap();
        let mut select = database.prepare(&format!("SELECT * FROM \"{name}\"")).unwrap();
        let columns = 0..select.column_count();
        let cells = |row: &rusqlite::Row| {
            columns.clone().map(|at| row.get(at)).collect::<Result<Vec<rusqlite::types::Value>, _>>()
        };
        lines.push(definition);
        lines.extend(select.query_map([], cells).unwrap().map(|row| format!("{:?}", row.unwrap())));
    }
    lines
}

pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = PathBuf::from(path.file_name().unwrap());
        if path.is_dir() {
            files.extend(files_in(&path).into_iter().map(|(inner, content)| (name.join(inner), content)));
        } else {
            files.insert(name, std::fs::read(path).unwrap());
        }
    }
    files
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn steps(plan: &Value) -> Vec<String> {
    pluck(&plan["steps"], &["op", "id"])
}

pub fn refusals(plan: &Value) -> Vec<String> {
    pluck(&plan["refused"], &["id", "reason"])
}

/// The header of a snapshot of `arena` by the persistent adapter `a`.
pub fn header() -> Header {
    let mut header = Header::new("arena");
    header.adapters.insert("a".into(), AdapterStamp::new(Scope::Persistent));
    header
}

pub fn snapshot(records: impl IntoIterator<Item = Record>) -> Snapshot {
    Snapshot::new(header(), records).unwrap()
}

/// How many times longer the randomised tests run. `MAPLEDGER_THOROUGH=20` is the long run.
pub fn thoroughness() -> usize {
    std::env::var("MAPLEDGER_THOROUGH").map_or(1, |factor| factor.parse().unwrap())
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2026);
    proptest::test_runner::Config {
        cases: cases * thoroughness() as u32,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
