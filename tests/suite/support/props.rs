//! Servers with PermaProps, whose maps share one counter of ids. A prop's `Name` is its true identity.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::common::*;

pub const WORLDS: [&str; 2] = ["main", "other"];
pub const MAPS: [&str; 2] = ["town", "forest"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prop {
    pub id: i64,
    pub skin: i64,
}

/// One map of one world.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub project: &'a Project,
    pub world: &'a str,
    pub map: &'a str,
}

/// A project whose worlds have no props yet.
pub fn prop_servers() -> Project {
    let world =
        |name| format!("[worlds.{name}]\npath = '{name}'\nmap = ['town', 'forest']\nadapters = ['permaprops']\n");
    let project = Project::new(&WORLDS.map(world).concat());
    for world in WORLDS {
        project.write(&format!("{world}/sv.db"), "");
        let schema =
            "CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id))";
        project.database(&format!("{world}/sv.db")).execute_batch(schema).unwrap();
    }
    project
}

impl Project {
    pub fn site<'a>(&'a self, world: &'a str, map: &'a str) -> Site<'a> {
        Site { project: self, world, map }
    }
}

impl Site<'_> {
    fn database(&self) -> rusqlite::Connection {
        let database = self.project.database(&format!("{}/sv.db", self.world));
        database.execute_batch("PRAGMA synchronous = OFF").unwrap();
        database
    }

    /// Saves a prop as the addon does, under the highest id plus one.
    pub fn add(&self, name: &str) {
        self.insert(None, name, 0);
    }

    pub fn insert(&self, id: Option<i64>, name: &str, skin: i64) {
        let content = format!(r#"{{"Class":"prop_physics","Pos":"[0 0 0]","Name":"{name}","Skin":{skin}}}"#);
        self.database().execute("INSERT INTO permaprops VALUES (?, ?, ?)", params![id, self.map, content]).unwrap();
    }

    pub fn delete(&self, name: &str) {
        let query = "DELETE FROM permaprops WHERE map = ? AND content ->> 'Name' = ?";
        assert_eq!(self.database().execute(query, [self.map, name]), Ok(1));
    }

    pub fn paint(&self, name: &str, skin: i64) {
        let query =
            "UPDATE permaprops SET content = json_set(content, '$.Skin', ?) WHERE map = ? AND content ->> 'Name' = ?";
        assert_eq!(self.database().execute(query, params![skin, self.map, name]), Ok(1));
    }

    /// Fails if a prop is there twice.
    #[track_caller]
    pub fn props(&self) -> BTreeMap<String, Prop> {
        let database = self.database();
        let query = "SELECT content ->> 'Name', id, CAST(content ->> 'Skin' AS INTEGER) FROM permaprops WHERE map = ?";
        let mut statement = database.prepare(query).unwrap();
        let rows =
            statement.query_map([self.map], |row| Ok((row.get(0)?, Prop { id: row.get(1)?, skin: row.get(2)? })));
        let rows: Vec<(String, Prop)> = rows.unwrap().map(Result::unwrap).collect();
        let props = BTreeMap::from_iter(rows.clone());
        assert_eq!(props.len(), rows.len(), "a prop is doubled: {rows:?}");
        props
    }

    /// Each prop's id and name, by id.
    #[track_caller]
    pub fn listing(&self) -> Vec<String> {
        let by_id: BTreeMap<i64, String> = self.props().into_iter().map(|(name, prop)| (prop.id, name)).collect();
        by_id.iter().map(|(id, name)| format!("{id} {name}")).collect()
    }

    #[track_caller]
    pub fn json(&self, command: &str) -> serde_json::Value {
        self.project.json(&format!("{command} --world {} --map {}", self.world, self.map))
    }

    /// Gives the Version's number.
    #[track_caller]
    pub fn capture(&self) -> u64 {
        self.json("capture")["version"].as_u64().unwrap()
    }
}
