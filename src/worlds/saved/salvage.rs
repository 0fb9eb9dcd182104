//! Builds a sound database out of a damaged one.
//!
//! A table that passes SQLite's integrity check is carried over page by page, so nothing about it changes. Any other
//! starts empty, with its indexes and triggers, and is given each of its rows that still reads.

use std::path::Path;

use bstr::{BString, ByteSlice};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Statement};

use super::database::is_damage;
use super::pages::{Entry, HeldPages, Image, PrivateDatabase, ReadError, Schema, TreeKind, read_one_state};
use crate::advice::Loss;

pub(super) struct Salvage {
    pub database: PrivateDatabase,
    pub losses: Vec<Loss>,
}

/// All of a database that its schema leads to, damage included.
struct Remains {
    image: Image,
    schema: Schema,
    is_schema_whole: bool,
}

/// `None` if there is no table to be found in the file.
pub(super) fn salvage(path: &Path, memory_limit: usize) -> Result<Option<Salvage>, ReadError> {
    let remains = read_one_state(path, |source| Remains::read(source, memory_limit));
    match remains.and_then(|remains| remains.rebuild(memory_limit)) {
        Err(ReadError::Damaged(_)) => Ok(None),
        rebuilt => rebuilt.map(Some),
    }
}

/// A database with no tables, with the page size and journal mode of the file if its header still gives them.
pub(super) fn blank_like(path: &Path) -> Result<PrivateDatabase, ReadError> {
    let like_file = read_one_state(path, |source| Image::like(source, usize::MAX));
    like_file.and_then(|image| image.open(&Schema::default())).or_else(|_| PrivateDatabase::empty())
}

impl Remains {
    fn read(source: &mut HeldPages, memory_limit: usize) -> Result<Self, ReadError> {
        let found = Schema::read_remains(source, memory_limit)?;
        let mut schema = usable_entries(&found)?;
        if schema.entries.is_empty() {
            return Err(ReadError::Damaged("it has no tables".to_owned()));
        }
        add_implied_entries(&mut schema)?;
        let is_schema_whole = Schema::read(source, memory_limit).is_ok_and(|whole| whole == schema);
        let mut image = Image::like(source, memory_limit)?;
        for entry in schema.entries.iter_mut().filter(|entry| entry.has_pages()) {
            entry.root = image.add_tree(source, entry.root)?;
        }
        Ok(Self { image, schema, is_schema_whole })
    }

    fn rebuild(mut self, memory_limit: usize) -> Result<Salvage, ReadError> {
        let old = self.image.open(&self.schema)?;
        let mut damaged = Vec::new();
        for table in self.schema.entries.iter().filter(|entry| entry.is_table() && entry.has_pages()) {
            if !is_sound(&old, table)? {
                damaged.push(table);
            }
        }
        // Filling another table adds its row here, which must not come before the old one.
        damaged.sort_by_key(|table| table.name != "sqlite_sequence");

        let mut image = Image::like(&self.image, memory_limit)?;
        let mut schema = self.schema.clone();
        for entry in schema.entries.iter_mut().filter(|entry| entry.has_pages()) {
            entry.root = if damaged.iter().any(|table| table.table == entry.table) {
                image.add_empty_tree(tree_kind(&old, entry)?)?
            } else {
                image.add_tree(&mut self.image, entry.root)?
            };
        }
        let database = image.open(&schema)?;

        let mut losses = if self.is_schema_whole { Vec::new() } else { vec![Loss::UnknownTables] };
        // These rows have had their triggers and their checks.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        database.execute_batch("PRAGMA ignore_check_constraints=ON; BEGIN")?;
        for table in damaged {
            losses.extend(refill(&old, &database, table, &self.image.rowids(table.root))?);
        }
        database.execute_batch("COMMIT; PRAGMA ignore_check_constraints=OFF")?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, true)?;
        Ok(Salvage { database, losses })
    }
}

/// The entries that SQLite can load together. One that is garbled, or whose table is lost, would fail every query.
fn usable_entries(found: &Schema) -> Result<Schema, ReadError> {
    if loads(found)? {
        return Ok(found.clone());
    }
    let mut usable = Schema::default();
    for entry in &found.entries {
        usable.entries.push(entry.clone());
        if !loads(&usable)? {
            usable.entries.pop();
        }
    }
    Ok(usable)
}

/// Adds what a table cannot do without, if its entry is lost: a constraint's index, or `sqlite_sequence`.
fn add_implied_entries(schema: &mut Schema) -> Result<(), ReadError> {
    let trial = PrivateDatabase::empty()?;
    for table in schema.entries.iter().filter(|entry| entry.is_table() && entry.has_pages()) {
        if let Some(Ok(create)) = table.sql.as_ref().map(|sql| sql.to_str()) {
            // This fails for SQLite's own tables, which imply nothing.
            drop(trial.execute(create, []));
        }
    }
    for mut implied in Schema::of(&trial)?.entries {
        if !schema.entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(&implied.name)) {
            implied.rowid = schema.entries.last().map_or(0, |last| last.rowid).saturating_add(1);
            // No file has this page, so the table counts as damaged, and is built anew.
            implied.root = u32::MAX;
            schema.entries.push(implied);
        }
    }
    Ok(())
}

fn loads(schema: &Schema) -> Result<bool, ReadError> {
    let mut empty = PrivateDatabase::empty()?;
    let mut image = Image::of_database(&mut empty, usize::MAX)?;
    let mut trial = schema.clone();
    for entry in trial.entries.iter_mut().filter(|entry| entry.has_pages()) {
        entry.root = image.add_blank_page()?;
    }
    Ok(image.open(&trial)?.execute_batch("SELECT count(*) FROM sqlite_master WHERE 0").is_ok())
}

/// Checks a table and its indexes.
pub(super) fn is_sound(database: &Connection, table: &Entry) -> rusqlite::Result<bool> {
    // A row that breaks a `CHECK` is not damaged.
    database.execute_batch("PRAGMA ignore_check_constraints=ON")?;
    match first_texts(database, "SELECT * FROM pragma_integrity_check(?)", table) {
        Ok(findings) => Ok(findings == ["ok"]),
        // Any other failure is for a collation or a function that only the game has.
        Err(error) => Ok(!is_damage(&error)),
    }
}

fn tree_kind(database: &Connection, entry: &Entry) -> rusqlite::Result<TreeKind> {
    // This describes a table too, if it is `WITHOUT ROWID`.
    let key = first_texts(database, "SELECT name FROM pragma_index_xinfo(?)", entry)?;
    Ok(if key.is_empty() { TreeKind::Table } else { TreeKind::Index })
}

/// The first cell of each row of a query about an entry.
fn first_texts(database: &Connection, query: &str, about: &Entry) -> rusqlite::Result<Vec<BString>> {
    let mut select = database.prepare(query)?;
    select.raw_bind_parameter(1, ValueRef::Text(&about.name))?;
    select.raw_query().mapped(|row| Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().into())).collect()
}

/// Copies the rows that still read. `None` if that is all of them, as when only an index is damaged.
fn refill(old: &Connection, new: &Connection, table: &Entry, rowids: &[i64]) -> rusqlite::Result<Option<Loss>> {
    let has_rowids = tree_kind(old, table)? == TreeKind::Table;
    let stored = first_texts(old, "SELECT name FROM pragma_table_xinfo(?) WHERE NOT hidden", table)?;
    let mut columns: Vec<String> = stored.iter().map(quote).collect();
    if has_rowids {
        columns.push("_rowid_".to_owned());
    }
    let name = quote(&table.name);
    let marks = vec!["?"; columns.len()].join(", ");
    let columns = columns.join(", ");
    let Ok(insert) = new.prepare(&format!("INSERT OR IGNORE INTO {name} ({columns}) VALUES ({marks})")) else {
        return Ok(Some(Loss::Rows { table: table.name.to_string(), kept: 0 }));
    };

    let mut copier = RowCopier { insert, kept: 0, is_whole: true };
    let select = format!("SELECT {columns} FROM {name} NOT INDEXED");
    copier.copy_all(&mut old.prepare(&select)?)?;
    if has_rowids && !copier.is_whole {
        // A scan ends at the first damage. Asking for each row by itself reaches those beyond it.
        let mut select_one = old.prepare(&format!("{select} WHERE _rowid_ = ?"))?;
        for rowid in rowids {
            select_one.raw_bind_parameter(1, rowid)?;
            copier.copy_all(&mut select_one)?;
        }
    }
    Ok(if copier.is_whole { None } else { Some(Loss::Rows { table: table.name.to_string(), kept: copier.kept }) })
}

fn quote(name: &BString) -> String {
    format!("\"{}\"", name.replace("\"", "\"\"").as_bstr())
}

struct RowCopier<'a> {
    /// It ignores a row that is there already, or that breaks a constraint.
    insert: Statement<'a>,
    kept: usize,
    /// Whether every row so far was read and taken.
    is_whole: bool,
}

impl RowCopier<'_> {
    fn copy_all(&mut self, select: &mut Statement<'_>) -> rusqlite::Result<()> {
        let mut rows = select.raw_query();
        loop {
            match rows.next() {
                Ok(Some(row)) => self.copy(row)?,
                Ok(None) => return Ok(()),
                Err(error) if is_damage(&error) || error.sqlite_error_code() == Some(rusqlite::ErrorCode::TooBig) => {
                    self.is_whole = false;
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn copy(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        for column in 0..self.insert.parameter_count() {
            self.insert.raw_bind_parameter(column + 1, row.get_ref(column)?)?;
        }
        match self.insert.raw_execute() {
            Ok(1) => self.kept += 1,
            // `OR IGNORE` does not cover a garbled cell in a `STRICT` table.
            Err(error) if error.sqlite_error_code() != Some(rusqlite::ErrorCode::ConstraintViolation) => {
                return Err(error);
            }
            _ => self.is_whole = false,
        }
        Ok(())
    }
}
