//! Which tables a query can reach, judged by its words alone.
//!
//! A table too many only costs time. This has to be known before SQLite prepares the query, and for each of its
//! statements at once.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use foldhash::HashSet;

use super::pages::{Entry, Schema};

/// These reach every table without naming one.
const WORDS_FOR_ALL_TABLES: [&str; 4] = ["analyze", "dbstat", "reindex", "vacuum"];

/// The tables and views that `query` names, and those that they lead to. Their names are in lower case.
pub(super) fn tables_in_reach(schema: &Schema, query: &str, may_write: bool) -> BTreeSet<BString> {
    let mut words: HashSet<BString> = words_of(query.as_bytes()).collect();
    if WORDS_FOR_ALL_TABLES.iter().any(|word| words.contains(word.as_bytes().as_bstr())) {
        return schema.entries.iter().map(|entry| entry.table.clone()).collect();
    }
    // SQLite uses these by itself.
    words.extend(["sqlite_stat1", "sqlite_stat4"].map(BString::from));
    if may_write {
        words.insert("sqlite_sequence".into());
    }

    let mut tables = BTreeSet::new();
    loop {
        let known = tables.len();
        for entry in &schema.entries {
            if words_of(&entry.name).all(|word| words.contains(&word)) {
                tables.insert(entry.table.clone());
            }
        }
        if tables.len() == known {
            return tables;
        }
        for entry in schema.entries.iter().filter(|entry| tables.contains(&entry.table)) {
            words.extend(words_behind(entry, schema, may_write));
        }
    }
}

/// The words that using a view, a trigger or a virtual table brings into play.
fn words_behind(entry: &Entry, schema: &Schema, may_write: bool) -> Vec<BString> {
    if entry.has_pages() || (entry.kind == "trigger" && !may_write) {
        return Vec::new();
    }
    let mut words: Vec<BString> = entry.sql.iter().flat_map(|sql| words_of(sql)).collect();
    if entry.is_table() {
        // A virtual table keeps its rows in tables whose names start with its own.
        for other in schema.entries.iter().filter(|other| other.table.starts_with(&entry.table)) {
            words.extend(words_of(&other.table));
        }
    }
    words
}

/// However a name is quoted, its words are the same.
fn words_of(text: &[u8]) -> impl Iterator<Item = BString> {
    text.split(|&byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'_')
        .filter(|word| !word.is_empty())
        .map(|word| word.to_ascii_lowercase().into())
}
