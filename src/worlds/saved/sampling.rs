//! A few rows of every table in the game's database, from a few of its pages and with no lock.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use super::DatabaseReading;
use super::pages::{Image, ReadError, Schema, read_one_state};
use super::rows::{named_rows, quoted};
use crate::error::Result;
use crate::storage::format::foreign::parse_json;
use crate::worlds::host::Limits;

/// How far along each table its pages are taken.
const PARTS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];

#[derive(Default)]
pub(crate) struct TableSample {
    pub name: String,
    /// Its `CREATE TABLE`.
    pub definition: String,
    /// The columns of its primary key.
    pub key: Vec<String>,
    /// Each is an object of the cells that are not NULL. Those that hold JSON are parsed.
    pub rows: Vec<Json>,
}

pub(crate) fn sample_tables(path: &Path) -> Result<Vec<TableSample>> {
    let mut tables: BTreeMap<String, TableSample> = BTreeMap::new();
    if path.metadata().is_ok_and(|found| found.len() > 0) {
        for part in PARTS {
            add_leaves(path, part, &mut tables).map_err(|error| error.about(path))?;
        }
    }
    Ok(tables.into_values().collect())
}

/// All the rows of one table.
pub(crate) fn whole_table(path: &Path, name: &str) -> Result<Vec<Json>> {
    DatabaseReading::default().read_tables(path, &[&quoted(name)], |database| rows_of(database, name))
}

fn add_leaves(path: &Path, part: f64, tables: &mut BTreeMap<String, TableSample>) -> Result<(), ReadError> {
    let memory_limit = Limits::default().memory;
    let (image, schema) = read_one_state(path, |source| {
        source.require_whole()?;
        let mut schema = Schema::read(source, memory_limit)?;
        let mut image = Image::like(source, memory_limit)?;
        for entry in schema.entries.iter_mut().filter(|entry| entry.has_pages()) {
            entry.root =
                if entry.is_table() { image.add_leaf(source, entry.root, part)? } else { image.add_blank_page()? };
        }
        Ok((image, schema))
    })?;
    let database = image.open(&schema)?;
    for entry in schema.entries.iter().filter(|entry| entry.is_table() && entry.has_pages()) {
        let Some(name) = entry.name.to_str().ok().filter(|name| !name.starts_with("sqlite_")) else { continue };
        let table = tables.entry(name.to_owned()).or_insert_with(|| TableSample {
            name: name.to_owned(),
            definition: entry.sql.as_ref().map(ToString::to_string).unwrap_or_default(),
            key: primary_key(&database, name).unwrap_or_default(),
            rows: Vec::new(),
        });
        // A damaged page hides its own rows, and no other table's.
        for row in rows_of(&database, name).unwrap_or_default() {
            if !table.rows.contains(&row) {
                table.rows.push(row);
            }
        }
    }
    Ok(())
}

fn primary_key(database: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let mut select = database.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk")?;
    select.query_map([table], |row| row.get(0))?.collect()
}

fn rows_of(database: &Connection, table: &str) -> rusqlite::Result<Vec<Json>> {
    let to_json = |cell: ValueRef<'_>| match cell {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.into()),
        ValueRef::Real(number) => Some(number.into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            parse_json(bytes).or_else(|| Some(bytes.to_str_lossy().into()))
        }
    };
    named_rows(database, &format!("SELECT * FROM {} NOT INDEXED", quoted(table)), to_json)
}
