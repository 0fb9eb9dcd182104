//! Runs an adapter's SQL, which may reach nothing but the open database, and may not end its transaction.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, Statement};

use crate::worlds::host::{Parameter, Query};
use crate::worlds::script::wire::{self, Encode, Fields, List};

const DESCRIBING_PRAGMAS: [&str; 7] =
    ["table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"];
const EXACT_INTEGERS: u64 = 1 << 53;

/// The table that an action writes to.
fn written_table<'a>(context: &AuthContext<'a>) -> Option<&'a str> {
    match context.action {
        AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. }
        | AuthAction::Delete { table_name } => Some(table_name).filter(|_| context.database_name == Some("main")),
        _ => None,
    }
}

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

pub(super) fn explain(error: &rusqlite::Error) -> String {
    match error {
        _ if error.sqlite_error_code() == Some(ErrorCode::AuthorizationForStatementDenied) => {
            "SQL not allowed: mapledger owns the transaction, and no other file, extension or setting is in reach"
                .to_owned()
        }
        rusqlite::Error::SqlInputError { msg, .. } => format!("SQL: {msg}"),
        error => format!("SQL: {error}"),
    }
}

/// Runs each statement of the query, and gives the rows of the last. `before_write` is told each table first.
pub(super) fn run(
    connection: &mut Connection,
    query: Query<'_>,
    stop: &Arc<AtomicBool>,
    memory: usize,
    mut before_write: impl FnMut(&Connection, &str) -> rusqlite::Result<()>,
) -> rusqlite::Result<Result<Vec<u8>, String>> {
    let (sender, written) = mpsc::channel();
    let (stop, may_write) = (stop.clone(), query.may_write);
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, memory.try_into().unwrap_or(i32::MAX))?;
    connection.progress_handler(10_000, Some(move || stop.load(Ordering::Relaxed)))?;
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        written_table(&context).into_iter().for_each(|table| drop(sender.send(table.to_owned())));
        if is_allowed(context.action) { Authorization::Allow } else { Authorization::Deny }
    }))?;
    let mut run = || {
        let (mut statements, mut parameters, mut rows) =
            (Batch::new(connection, query.text), query.parameters.iter(), None);
        while let Some(mut statement) = statements.next()? {
            if !may_write && !statement.readonly() {
                return Ok(
                    Err("ctx.sql cannot write here: only create, update, remove, set and finish may".to_owned()),
                );
            }
            let tables: Vec<String> = written.try_iter().filter(|_| !statement.readonly()).collect();
            tables.iter().try_for_each(|table| before_write(connection, table))?;
            for index in 1..=statement.parameter_count() {
                let Some(parameter) = parameters.next() else {
                    return Ok(Err("ctx.sql has fewer values than `?`s".to_owned()));
                };
                statement.raw_bind_parameter(index, bound(parameter))?;
            }
            rows = Some(encode_rows(&mut statement, memory)?);
        }
        let unused = parameters.next().map(|_| Err("ctx.sql has more values than `?`s".to_owned()));
        Ok(unused.or(rows).unwrap_or_else(|| Err("ctx.sql was given no statement".to_owned())))
    };
    let rows = run();
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    connection.progress_handler(0, None::<fn() -> bool>)?;
    rows
}

fn bound(parameter: &Parameter) -> ValueRef<'_> {
    match *parameter {
        Parameter::Null => ValueRef::Null,
        Parameter::Number(number) if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS as f64 => {
            ValueRef::Integer(number as i64)
        }
        Parameter::Number(number) => ValueRef::Real(number),
        // Lua has one kind of string. As text it keeps every byte, and compares as the game's own writes do.
        Parameter::Bytes(ref bytes) => ValueRef::Text(bytes),
    }
}

struct Cell<'a>(ValueRef<'a>);

impl Encode for Cell<'_> {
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

fn encode_rows(statement: &mut Statement<'_>, memory: usize) -> rusqlite::Result<Result<Vec<u8>, String>> {
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    // Of two columns with one name, the later wins.
    let columns: Vec<usize> =
        (0..names.len()).filter(|&column| !names[column + 1..].contains(&names[column])).collect();
    let (mut rows, mut encoded, mut size) = (statement.raw_query(), Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let cells = columns.iter().map(|&column| Ok((&names[column], Cell(row.get_ref(column)?))));
        let fields = cells.collect::<rusqlite::Result<Fields>>()?;
        size += fields.size();
        if size > memory {
            return Ok(Err("not enough memory".to_owned()));
        }
        encoded.push(fields);
    }
    Ok(Ok(wire::encode(List(encoded.into_iter()))))
}
