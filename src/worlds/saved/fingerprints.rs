//! Hashes of the tables that a transaction writes, which the journal keeps.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::rows::quoted;

/// A hash of each table's rows, by name.
pub(super) type Fingerprints = BTreeMap<String, String>;

/// The tables that a transaction writes. From these a later command can tell whether it committed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "[Fingerprints; 2]", into = "[Fingerprints; 2]")]
pub(super) struct WrittenTables {
    pub before: Fingerprints,
    pub after: Fingerprints,
}

impl From<[Fingerprints; 2]> for WrittenTables {
    fn from([before, after]: [Fingerprints; 2]) -> Self {
        Self { before, after }
    }
}

impl From<WrittenTables> for [Fingerprints; 2] {
    fn from(tables: WrittenTables) -> Self {
        [tables.before, tables.after]
    }
}

/// The present fingerprints of the tables that `like` names.
pub(super) fn fingerprints(connection: &Connection, like: &Fingerprints) -> rusqlite::Result<Fingerprints> {
    like.keys().map(|table| Ok((table.clone(), fingerprint(connection, table)?))).collect()
}

pub(super) fn fingerprint(connection: &Connection, table: &str) -> rusqlite::Result<String> {
    if table != "sqlite_master" && !connection.table_exists(Some("main"), table)? {
        return Ok(String::new());
    }
    let mut select = connection.prepare(&format!("SELECT * FROM main.{}", quoted(table)))?;
    let columns = select.column_count();
    let mut hasher = BufWriter::with_capacity(1 << 16, blake3::Hasher::new());
    let mut rows = select.raw_query();
    while let Some(row) = rows.next()? {
        for column in 0..columns {
            let (tag, number, bytes): (u8, u64, &[u8]) = match row.get_ref(column)? {
                ValueRef::Null => (0, 0, &[]),
                ValueRef::Integer(number) => (1, number as u64, &[]),
                ValueRef::Real(number) => (2, number.to_bits(), &[]),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (3, bytes.len() as u64, bytes),
            };
            for part in [&[tag], &number.to_le_bytes()[..], bytes] {
                hasher.write_all(part).expect("hashing cannot fail");
            }
        }
    }
    hasher.flush().expect("hashing cannot fail");
    Ok(hasher.get_ref().finalize().to_hex().to_string())
}
