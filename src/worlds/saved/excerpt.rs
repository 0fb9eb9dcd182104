//! A private copy of the game's database that has its whole schema, but only the tables that queries have named.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::BString;
use foldhash::HashSet;
use rusqlite::Connection;
use rusqlite::backup::Backup;

use super::mentions::tables_in_reach;
use super::pages::{HeldPages, Image, PrivateDatabase, ReadError, Schema, read_one_state};
use super::rows::quoted;
use super::salvage::is_sound;
use crate::error::Result;
use crate::worlds::host::Limits;

/// Each new table costs a reading of those before it. After this many readings, small tables come along unasked.
const READINGS_BEFORE_GUESSING: u32 = 8;
const SMALL_TABLE_BYTES: usize = 256 << 10;
/// A query with its values written into it is never seen again, so there is no use in remembering them all.
const MOST_REMEMBERED_QUERIES: usize = 1000;

#[derive(Default)]
pub(super) struct Excerpt {
    /// `None` until the first query.
    database: Option<PrivateDatabase>,
    /// As the game's file had it.
    schema: Schema,
    /// In the order of their pages.
    tables: Vec<BString>,
    /// Of the pages of those tables.
    digest: Option<Digest>,
    /// Queries whose tables are all here.
    served: HashSet<String>,
    readings: u32,
    renewals: u32,
}

struct Digest {
    length: usize,
    hash: blake3::Hash,
}

/// One state of some of the game's tables.
struct Tables {
    /// As the game's file has it.
    schema: Schema,
    names: Vec<BString>,
    image: Image,
    /// The schema with the roots that the tables have in the image, and 0 for all others.
    copied: Schema,
}

/// What an [`Excerpt`] is to get ready for.
#[derive(Clone, Copy)]
pub(super) struct Need<'a> {
    pub path: &'a Path,
    pub query: &'a str,
    /// Whether queries may write to the excerpt.
    pub is_writable: bool,
    pub memory_limit: usize,
}

impl Excerpt {
    /// Runs `read` on a copy of these tables, as far as the database has them.
    pub fn read_tables<T>(
        &mut self,
        path: &Path,
        tables: &[&str],
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        // A game that has never saved anything leaves an empty file.
        if path.metadata().is_ok_and(|found| found.len() == 0) {
            return PrivateDatabase::empty().and_then(|empty| Ok(read(&empty)?)).map_err(|error| error.about(path));
        }
        let need = Need { path, query: &tables.join(" "), is_writable: false, memory_limit: Limits::default().memory };
        self.ready_for(need).and_then(|copy| Ok(read(copy)?)).map_err(|error| error.about(path))
    }

    fn is_started(&self) -> bool {
        self.database.is_some()
    }

    /// `None` before the first query.
    pub fn connection(&self) -> Option<&Connection> {
        self.database.as_deref()
    }

    /// How often the excerpt has had to move on to a later state of the game's file, because a further table was
    /// needed after the game had written to those already here. Answers from before and after do not belong together.
    pub fn renewals(&self) -> u32 {
        self.renewals
    }

    /// The tables that are here, less SQLite's own.
    pub fn game_tables(&self) -> impl Iterator<Item = &BString> {
        self.tables.iter().filter(|table| !table.starts_with(b"sqlite_"))
    }

    pub fn maps(&self, limit: usize) -> Vec<String> {
        let Some(database) = &self.database else { return Vec::new() };
        let maps_in = |table: &BString| -> rusqlite::Result<Vec<String>> {
            let table = quoted(&table.to_string());
            let query = format!("SELECT DISTINCT map FROM {table} WHERE typeof(map) = 'text' LIMIT {limit}");
            Ok(database.prepare(&query)?.query_map([], |row| row.get(0))?.flatten().collect())
        };
        // A table may have no such column. If it is damaged, the adapter that reads it says so.
        self.game_tables().flat_map(maps_in).flatten().collect()
    }

    /// Whether a table that is here, or one of its indexes, fails SQLite's integrity check.
    pub fn has_damaged_table(&self) -> rusqlite::Result<bool> {
        let Some(database) = &self.database else { return Ok(false) };
        for entry in &self.schema.entries {
            if entry.is_table()
                && entry.has_pages()
                && self.tables.contains(&entry.table)
                && !is_sound(database, entry)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The copy, once it has every table that the query can reach.
    pub fn ready_for(&mut self, need: Need<'_>) -> Result<&mut Connection, ReadError> {
        if !self.served.contains(need.query) {
            if !self.is_started() || !self.missing(&self.schema, need).is_empty() {
                self.extend(need)?;
            }
            if self.served.len() < MOST_REMEMBERED_QUERIES {
                self.served.insert(need.query.to_owned());
            }
        }
        Ok(self.database.as_mut().expect("the first query has read it"))
    }

    fn missing(&self, schema: &Schema, need: Need<'_>) -> Vec<BString> {
        let mut tables = tables_in_reach(schema, need.query, need.is_writable);
        for table in &self.tables {
            tables.remove(table);
        }
        tables.into_iter().collect()
    }

    fn extend(&mut self, need: Need<'_>) -> Result<(), ReadError> {
        let keeps_own_tables = need.is_writable && self.is_started();
        let mut read = read_one_state(need.path, |source| {
            source.require_whole()?;
            let schema = Schema::read(source, need.memory_limit)?;
            let mut names = if keeps_own_tables { Vec::new() } else { self.tables.clone() };
            names.extend(self.missing(&schema, need));
            if self.readings >= READINGS_BEFORE_GUESSING {
                for table in small_tables(source, &schema) {
                    if !names.contains(&table) && !self.tables.contains(&table) {
                        names.push(table);
                    }
                }
            }
            Tables::copy(source, schema, names, need.memory_limit)
        })?;
        self.readings += 1;
        match &mut self.database {
            Some(database) if keeps_own_tables => {
                graft(database, &mut read, need.memory_limit)?;
                // The copy's schema stays as it was, so a table that the game has made since is only noted as asked for.
                self.tables.extend(self.missing(&self.schema, need));
                self.tables.extend(read.names);
                Ok(())
            }
            _ => self.replace_with(read),
        }
    }

    fn replace_with(&mut self, mut read: Tables) -> Result<(), ReadError> {
        let pages = read.image.as_bytes();
        if let Some(Digest { length, hash }) = self.digest
            && (read.schema != self.schema || pages.get(..length).map(blake3::hash) != Some(hash))
        {
            self.renewals += 1;
            self.served.clear();
        }
        let digest = Digest { length: pages.len(), hash: blake3::hash(pages) };
        for (entry, original) in read.copied.entries.iter_mut().zip(&read.schema.entries) {
            if original.has_pages() && !entry.has_pages() {
                entry.root = read.image.add_blank_page()?;
            }
        }
        self.database = Some(read.image.open(&read.copied)?);
        self.digest = Some(digest);
        self.schema = read.schema;
        self.tables = read.names;
        Ok(())
    }
}

impl Tables {
    /// Copies tables with their indexes. While they do not change, the same names give the same first pages.
    fn copy(
        source: &mut HeldPages,
        schema: Schema,
        names: Vec<BString>,
        memory_limit: usize,
    ) -> Result<Self, ReadError> {
        let mut image = Image::like(source, memory_limit)?;
        let mut copied = schema.clone();
        for entry in &mut copied.entries {
            entry.root = 0;
        }
        for name in &names {
            for (entry, original) in copied.entries.iter_mut().zip(&schema.entries) {
                if original.table == *name && original.has_pages() {
                    entry.root = image.add_tree(source, original.root)?;
                }
            }
        }
        Ok(Self { schema, names, image, copied })
    }
}

fn small_tables(source: &mut HeldPages, schema: &Schema) -> BTreeSet<BString> {
    let mut tables: BTreeSet<BString> = schema.entries.iter().map(|entry| entry.table.clone()).collect();
    for entry in &schema.entries {
        if Image::like(source, SMALL_TABLE_BYTES).and_then(|mut trial| trial.add_tree(source, entry.root)).is_err() {
            tables.remove(&entry.table);
        }
    }
    tables
}

/// Adds tables to a copy that may have been written to, and so cannot be replaced.
fn graft(database: &mut Connection, read: &mut Tables, memory_limit: usize) -> Result<(), ReadError> {
    let mut schema = Schema::of(database)?;
    let mut image = Image::of_database(database, memory_limit)?;
    for added in read.copied.entries.iter().filter(|entry| entry.has_pages()) {
        if let Some(entry) = schema.entries.iter_mut().find(|entry| entry.name == added.name && entry.has_pages()) {
            entry.root = image.add_tree(&mut read.image, added.root)?;
        }
    }
    // The connection stays, with its temporary tables and its `last_insert_rowid()`.
    let grafted = image.open(&schema)?;
    Backup::new(&grafted, database)?.step(-1)?;
    Ok(())
}
