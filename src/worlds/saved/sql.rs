//! Runs an adapter's SQL, which may reach nothing but the open database, and may not end its transaction.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, Statement};

use crate::worlds::host::{DiskError, Parameter, SqlQuery};
use crate::worlds::script::wire::{self, Encode, List, WireTable};

const DESCRIBING_PRAGMAS: [&str; 7] =
    ["table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"];
/// A Lua number holds every integer up to this size. Larger ones reach Lua as text.
const EXACT_INTEGERS: u64 = 1 << 53;

/// Why a query gave no rows.
#[derive(Debug)]
pub(super) enum SqlError {
    Sqlite(rusqlite::Error),
    /// The adapter broke a rule of `ctx.sql`.
    Misuse(&'static str),
    /// The rows are larger than the memory limit.
    OutOfMemory,
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

/// What a statement does with a table of the real database.
enum TableUse {
    Read(String),
    Write(String),
}

fn table_use(context: &AuthContext<'_>) -> Option<TableUse> {
    match context.action {
        _ if context.database_name != Some("main") => None,
        AuthAction::Read { table_name, .. } if !table_name.starts_with("sqlite_") => {
            Some(TableUse::Read(table_name.to_owned()))
        }
        AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. }
        | AuthAction::Delete { table_name } => Some(TableUse::Write(table_name.to_owned())),
        _ => None,
    }
}

/// `lua/games/gmod.lua` has the same rules for a running game. `tests/rules/sql.toml` tests both.
fn is_allowed(action: AuthAction<'_>) -> bool {
    match action {
        AuthAction::Attach { .. } | AuthAction::Detach { .. } | AuthAction::Unknown { .. } => false,
        AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => false,
        AuthAction::Function { function_name } => !matches!(function_name, "load_extension" | "fts3_tokenizer"),
        AuthAction::Pragma { pragma_name, pragma_value } => {
            let name = pragma_name.to_lowercase();
            DESCRIBING_PRAGMAS.contains(&name.as_str()) || pragma_value.is_none() && name == "user_version"
        }
        _ => true,
    }
}

pub(super) fn explain(error: &rusqlite::Error) -> DiskError {
    match error {
        _ if error.sqlite_error_code() == Some(ErrorCode::AuthorizationForStatementDenied) => DiskError::Raise(
            "SQL not allowed: mapledger owns the transaction, and no other file, extension or setting is in reach"
                .to_owned(),
        ),
        rusqlite::Error::SqlInputError { msg, .. } => DiskError::Query(format!("SQL: {msg}")),
        error => DiskError::Query(format!("SQL: {error}")),
    }
}

/// Runs each statement of the query, and gives the rows of the last. `before_write` is told each table first.
pub(super) fn run(
    connection: &mut Connection,
    query: SqlQuery<'_>,
    stop: &Arc<AtomicBool>,
    memory: usize,
    read_tables: &mut BTreeSet<String>,
    before_write: impl FnMut(&Connection, &str) -> rusqlite::Result<()>,
) -> Result<Vec<u8>, SqlError> {
    let uses = install_guards(connection, stop.clone(), memory)?;
    let written_tables = || {
        let mut written = Vec::new();
        for used in uses.try_iter() {
            match used {
                TableUse::Read(table) => read_tables.extend([table]),
                TableUse::Write(table) => written.push(table),
            }
        }
        written
    };
    let rows = run_statements(connection, query, memory, written_tables, before_write);
    remove_guards(connection)?;
    rows
}

/// SQLite asks the authoriser while it prepares a statement, so the tables that it will write arrive before it runs.
fn install_guards(
    connection: &mut Connection,
    stop: Arc<AtomicBool>,
    memory: usize,
) -> rusqlite::Result<Receiver<TableUse>> {
    let (sender, uses) = mpsc::channel();
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, memory.try_into().unwrap_or(i32::MAX))?;
    connection.progress_handler(10_000, Some(move || stop.load(Ordering::Relaxed)))?;
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        if let Some(used) = table_use(&context) {
            drop(sender.send(used));
        }
        if is_allowed(context.action) { Authorization::Allow } else { Authorization::Deny }
    }))?;
    Ok(uses)
}

/// mapledger's own statements, such as `COMMIT`, use the same connection.
fn remove_guards(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    connection.progress_handler(0, None::<fn() -> bool>)
}

fn run_statements(
    connection: &Connection,
    query: SqlQuery<'_>,
    memory: usize,
    mut written_tables: impl FnMut() -> Vec<String>,
    mut before_write: impl FnMut(&Connection, &str) -> rusqlite::Result<()>,
) -> Result<Vec<u8>, SqlError> {
    let mut statements = Batch::new(connection, query.text);
    let mut parameters = query.parameters.iter();
    let mut last_rows = Err(SqlError::Misuse("ctx.sql was given no statement"));
    while let Some(mut statement) = statements.next()? {
        let tables = written_tables();
        if !statement.readonly() {
            if !query.may_write {
                return Err(SqlError::Misuse(
                    "ctx.sql cannot write here: only create, update, remove, set and finish may",
                ));
            }
            for table in &tables {
                before_write(connection, table)?;
            }
        }
        for index in 1..=statement.parameter_count() {
            let parameter = parameters.next().ok_or(SqlError::Misuse("ctx.sql has fewer values than `?`s"))?;
            statement.raw_bind_parameter(index, sql_value(parameter))?;
        }
        last_rows = encode_rows(&mut statement, query.as_text, memory)?.ok_or(SqlError::OutOfMemory);
    }
    if parameters.next().is_some() {
        return Err(SqlError::Misuse("ctx.sql has more values than `?`s"));
    }
    last_rows
}

fn sql_value(parameter: &Parameter) -> ValueRef<'_> {
    match *parameter {
        Parameter::Null => ValueRef::Null,
        Parameter::Number(number) if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS as f64 => {
            ValueRef::Integer(number as i64)
        }
        Parameter::Number(number) => ValueRef::Real(number),
        // Lua has one kind of string. As text it keeps every byte, and compares as the game's own writes do.
        Parameter::Text(ref bytes) => ValueRef::Text(bytes),
        Parameter::Blob(ref bytes) => ValueRef::Blob(bytes),
    }
}

struct SqlCell<'a>(ValueRef<'a>);

impl Encode for SqlCell<'_> {
    fn encode(self, out: &mut Vec<u8>) {
        match self.0 {
            ValueRef::Null => None::<f64>.encode(out),
            ValueRef::Integer(number) if number.unsigned_abs() > EXACT_INTEGERS => {
                number.to_string().as_str().encode(out)
            }
            ValueRef::Integer(number) => (number as f64).encode(out),
            ValueRef::Real(number) => number.encode(out),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.encode(out),
        }
    }
}

/// As the game's SQLite spells it, which keeps 15 digits of a real number.
fn cell_text(cell: ValueRef<'_>) -> Cow<'_, [u8]> {
    match cell {
        ValueRef::Null => b"NULL".into(),
        ValueRef::Integer(number) => number.to_string().into_bytes().into(),
        ValueRef::Real(number) => {
            format!("{:?}", format!("{number:.14e}").parse().unwrap_or(number)).into_bytes().into()
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    }
}

/// `None` if the rows take more than `memory`.
fn encode_rows(statement: &mut Statement<'_>, as_text: bool, memory: usize) -> rusqlite::Result<Option<Vec<u8>>> {
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    // Of two columns with one name, the later wins.
    let columns: Vec<usize> =
        (0..names.len()).filter(|&column| !names[column + 1..].contains(&names[column])).collect();
    let mut rows = statement.raw_query();
    let mut encoded = Vec::new();
    let mut size = 0;
    while let Some(row) = rows.next()? {
        let mut cells = WireTable::default();
        for &column in &columns {
            let cell = row.get_ref(column)?;
            if as_text {
                cells.put(&names[column], &*cell_text(cell));
            } else {
                cells.put(&names[column], SqlCell(cell));
            }
        }
        size += cells.size();
        if size > memory {
            return Ok(None);
        }
        encoded.push(cells);
    }
    Ok(Some(wire::encode(List(encoded.into_iter()))))
}
