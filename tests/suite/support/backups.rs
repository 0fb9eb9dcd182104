//! A PermaProps server, and backups of it.

use std::fs::File;
use std::io::{Cursor, Write};
use std::time::SystemTime;

use mapledger::jiff::Timestamp;
use zip::write::SimpleFileOptions;

use crate::common::*;

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS permaprops(id INTEGER PRIMARY KEY, map TEXT, content TEXT)";

/// A project whose server is on the map `town`, and has lost all of its props.
pub fn wiped(adapters: &str) -> Project {
    let project = Project::new(&format!("[worlds.main]\npath = 'server'\nmap = 'town'\nadapters = [{adapters}]\n"));
    project.write("things.lua", super::THINGS);
    project.props("server/sv.db", &[]);
    project
}

/// The statement that adds a prop.
pub fn insert(id: u32, map: &str) -> String {
    let map = map.replace('\'', "''");
    format!(r#"INSERT INTO permaprops VALUES ({id}, '{map}', '{{"Class":"prop_physics","Pos":"[{id} 0 0]"}}')"#)
}

/// A zip whose files have no times of their own.
pub fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    zip_with(files, SimpleFileOptions::DEFAULT)
}

pub fn zip_with(files: &[(&str, &[u8])], options: SimpleFileOptions) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, options).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

impl Project {
    /// Makes these the only props of a database, each with its id and its map.
    pub fn props(&self, file: &str, props: &[(u32, &str)]) {
        let rows: Vec<String> = props.iter().map(|(id, map)| insert(*id, map)).collect();
        self.database(file).execute_batch(&format!("{SCHEMA}; DELETE FROM permaprops; {}", rows.join(";"))).unwrap();
    }

    /// A database with these props on `town`, written at noon on that day.
    pub fn backup(&self, file: &str, day: &str, ids: &[u32]) {
        self.props(file, &ids.iter().map(|&id| (id, "town")).collect::<Vec<_>>());
        self.date(file, day);
    }

    /// Sets a file's time to noon on that day.
    pub fn date(&self, file: &str, day: &str) {
        let time: Timestamp = format!("{day}T12:00:00Z").parse().unwrap();
        let time = SystemTime::try_from(time).unwrap();
        File::options().write(true).open(self.path(file)).unwrap().set_modified(time).unwrap();
    }

    pub fn bytes(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.path(file)).unwrap()
    }

    /// The ids of a Version's objects.
    #[track_caller]
    pub fn ids_in(&self, version: &str) -> String {
        ids(&self.json(&format!("show {version}"))["objects"]).join(" ").replace("permaprops:", "")
    }

    /// Each Version's day, map and number of objects, oldest first.
    pub fn timeline(&self) -> Vec<String> {
        let lines = pluck(&self.json("log --all")["versions"], &["time", "map", "objects"]);
        lines.iter().rev().map(|line| format!("{} {}", &line[..10], line.split_once(' ').unwrap().1)).collect()
    }

    /// Runs a command that must work, with the clock at this time in UTC.
    #[track_caller]
    pub fn at(&self, time: &str, arguments: &str) -> Run {
        let run = Run::of(self.command(arguments).env("MAPLEDGER_NOW", format!("{time}Z")));
        assert_eq!(run.code, 0, "mapledger {arguments}: {run:#?}");
        run
    }
}
