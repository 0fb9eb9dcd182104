//! Notices cells that change their type. Lua cannot: a BLOB and a TEXT read as one string, and 1.0 and 1 as one number.
//!
//! Rows need have no key to follow them by, so each written column's cells are counted by type, before and after.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::rows::quoted;

/// The types of cell other than NULL, as SQLite's `typeof` spells them.
const TYPES: [&str; 4] = [BLOB, TEXT, "real", "integer"];
const BLOB: &str = "blob";
const TEXT: &str = "text";

/// A column that has gained cells of one type in place of another.
#[derive(Debug, PartialEq)]
pub(crate) struct RetypedColumn {
    /// Such as `signs.picture`.
    pub name: String,
    pub from: &'static str,
    pub to: &'static str,
}

impl RetypedColumn {
    pub fn is_blob_to_text(&self) -> bool {
        self.from == BLOB && self.to == TEXT
    }
}

/// How many cells of each type a column has. A type with none is left out.
type Counts = BTreeMap<&'static str, i64>;

struct ColumnCensus {
    is_declared_blob: bool,
    counts: Counts,
}

/// A table's columns, by name.
type TableCensus = BTreeMap<String, ColumnCensus>;

/// The written tables as they were before their first write.
#[derive(Default)]
pub(super) struct CellTypes(BTreeMap<String, TableCensus>);

impl CellTypes {
    pub fn note_before_write(&mut self, connection: &Connection, table: &str) -> rusqlite::Result<()> {
        if !table.starts_with("sqlite_") && !self.0.contains_key(table) {
            self.0.insert(table.to_owned(), census(connection, table)?);
        }
        Ok(())
    }

    pub fn retyped_columns(&self, connection: &Connection) -> rusqlite::Result<Vec<RetypedColumn>> {
        let no_cells = Counts::new();
        let mut retyped = Vec::new();
        for (table, columns_before) in &self.0 {
            for (column, after) in census(connection, table)? {
                let before = columns_before.get(&column).map_or(&no_cells, |before| &before.counts);
                retyped.extend(retyping(format!("{table}.{column}"), before, &after));
            }
        }
        Ok(retyped)
    }
}

fn retyping(name: String, before: &Counts, after: &ColumnCensus) -> Option<RetypedColumn> {
    let gain = |kind: &str| after.counts.get(kind).unwrap_or(&0) - before.get(kind).unwrap_or(&0);
    // A row that is created again replaces no cell, so its neighbours or the declaration must tell what it held.
    let is_for_blobs = before.contains_key(BLOB) || before.is_empty() && after.is_declared_blob;
    if is_for_blobs && !before.contains_key(TEXT) && gain(TEXT) > 0 {
        return Some(RetypedColumn { name, from: BLOB, to: TEXT });
    }
    let from = TYPES.into_iter().find(|kind| gain(kind) < 0)?;
    let to = TYPES.into_iter().find(|kind| gain(kind) > 0)?;
    Some(RetypedColumn { name, from, to })
}

/// A table that does not exist has no columns.
fn census(connection: &Connection, table: &str) -> rusqlite::Result<TableCensus> {
    let table = quoted(table);
    let mut describe = connection.prepare(&format!("PRAGMA main.table_info({table})"))?;
    let mut descriptions = describe.raw_query();
    let mut columns = TableCensus::new();
    while let Some(description) = descriptions.next()? {
        let name: String = description.get("name")?;
        let is_declared_blob = description.get::<_, String>("type")?.to_lowercase().contains(BLOB);
        let counts = count_cells(connection, &table, &quoted(&name))?;
        columns.insert(name, ColumnCensus { is_declared_blob, counts });
    }
    Ok(columns)
}

fn count_cells(connection: &Connection, table: &str, column: &str) -> rusqlite::Result<Counts> {
    let mut select = connection.prepare(&format!("SELECT typeof({column}) FROM main.{table}"))?;
    let mut cells = select.raw_query();
    let mut counts = Counts::new();
    while let Some(cell) = cells.next()? {
        let found = cell.get_ref(0)?.as_str()?;
        if let Some(kind) = TYPES.into_iter().find(|kind| *kind == found) {
            *counts.entry(kind).or_default() += 1;
        }
    }
    Ok(counts)
}
