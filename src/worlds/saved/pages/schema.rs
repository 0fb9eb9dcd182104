//! The rows of `sqlite_master`, which say what tables a database has and where each starts.

use bstr::BString;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::tree::PageSource;
use super::{Image, ReadError};
use crate::worlds::saved::database::is_damage;

const SELECT: &str = "SELECT rowid, type, name, tbl_name, rootpage, sql FROM sqlite_master";

#[derive(Clone, Default, PartialEq)]
pub(in crate::worlds::saved) struct Schema {
    pub entries: Vec<Entry>,
}

/// A table, an index, a view or a trigger. Names are bytes, since a game does not keep to UTF-8.
#[derive(Clone, PartialEq)]
pub(in crate::worlds::saved) struct Entry {
    pub rowid: i64,
    pub kind: BString,
    pub name: BString,
    /// The table or view that it is, or belongs to. In lower case, as SQLite compares it.
    pub table: BString,
    /// The same, as it is stored.
    table_as_spelt: BString,
    /// 0 for what has no pages, such as a view.
    pub root: u32,
    /// `None` for an index that a table's constraint implies.
    pub sql: Option<BString>,
}

impl Entry {
    fn of(row: &Row<'_>) -> rusqlite::Result<Self> {
        let table_as_spelt = text(row, 3)?.unwrap_or_default();
        Ok(Self {
            rowid: row.get(0)?,
            kind: text(row, 1)?.unwrap_or_default(),
            name: text(row, 2)?.unwrap_or_default(),
            table: table_as_spelt.to_ascii_lowercase().into(),
            table_as_spelt,
            root: row.get(4).unwrap_or(0),
            sql: text(row, 5)?,
        })
    }

    pub fn is_table(&self) -> bool {
        self.kind == "table"
    }

    pub fn has_pages(&self) -> bool {
        self.root != 0
    }
}

fn text(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<BString>> {
    Ok(row.get_ref(column)?.as_bytes().ok().map(BString::from))
}

impl Schema {
    pub fn of(database: &Connection) -> rusqlite::Result<Self> {
        let entries = database.prepare(SELECT)?.query_map([], Entry::of)?.collect::<rusqlite::Result<_>>()?;
        Ok(Self { entries })
    }

    pub fn read(source: &mut impl PageSource, memory_limit: usize) -> Result<Self, ReadError> {
        let database = Image::of_schema(source, memory_limit)?.open_unchecked()?;
        Ok(Self::of(&database)?)
    }

    /// The entries that damage has spared.
    pub fn read_remains(source: &mut impl PageSource, memory_limit: usize) -> Result<Self, ReadError> {
        let image = Image::of_schema(source, memory_limit)?;
        let database = image.open_unchecked()?;
        let mut select = database.prepare(&format!("{SELECT} WHERE rowid = ?"))?;
        let mut entries = Vec::new();
        for rowid in image.rowids(1) {
            match select.query_row([rowid], Entry::of) {
                Ok(entry) => entries.push(entry),
                Err(error) if is_damage(&error) || error == rusqlite::Error::QueryReturnedNoRows => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { entries })
    }

    pub(super) fn write_to(&self, database: &Connection) -> rusqlite::Result<()> {
        let transaction = database.unchecked_transaction()?;
        let mut insert = database.prepare(
            "INSERT OR REPLACE INTO sqlite_master (rowid, type, name, tbl_name, rootpage, sql) VALUES (?, ?, ?, ?, ?, ?)",
        )?;
        for entry in &self.entries {
            let cells = [
                ValueRef::Integer(entry.rowid),
                ValueRef::Text(&entry.kind),
                ValueRef::Text(&entry.name),
                ValueRef::Text(&entry.table_as_spelt),
                ValueRef::Integer(entry.root.into()),
                entry.sql.as_ref().map_or(ValueRef::Null, |sql| ValueRef::Text(sql)),
            ];
            for (index, cell) in cells.into_iter().enumerate() {
                insert.raw_bind_parameter(index + 1, cell)?;
            }
            insert.raw_execute()?;
        }
        transaction.commit()
    }
}
