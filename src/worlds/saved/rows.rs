//! Naming a table or a column in a query, and taking a query's rows by their columns' names.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

pub(super) fn quoted(name: &str) -> String {
    format!(r#""{}""#, name.replace('"', r#""""#))
}

/// Each row's cells, less those that `convert` gives nothing for.
pub(super) fn named_rows<Cell, Row: FromIterator<(String, Cell)>>(
    connection: &Connection,
    query: &str,
    convert: impl Fn(ValueRef<'_>) -> Option<Cell>,
) -> rusqlite::Result<Vec<Row>> {
    let mut select = connection.prepare(query)?;
    let columns: Vec<String> = select.column_names().map(str::to_owned).collect();
    let rows = select.query_map([], |row| {
        let mut cells = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            cells.extend(convert(row.get_ref(index)?).map(|cell| (column.clone(), cell)));
        }
        Ok(cells.into_iter().collect())
    })?;
    rows.collect()
}
