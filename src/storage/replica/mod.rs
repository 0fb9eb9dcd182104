//! Copies of SQLite files: taken while others write, and brought up to date by the `pages` that differ.
//!
//! Before a page of a copy is overwritten, its old content goes into a rollback journal in SQLite's own format. So if
//! the work is cut short, whatever opens the copy next finds it as it was. A copy is `in_folder` or `on_server`.

mod in_folder;
mod on_server;
mod pages;

use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::location::Location;
use crate::error::{IoContext, Result};
use pages::Pages;

const LOCK_TIMEOUT: Duration = Duration::from_secs(600);
const JOURNAL: &str = "-journal";

fn open(database: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    Ok(connection)
}

/// Copies one state of a database, page for page. Writers wait meanwhile.
pub(crate) fn snapshot(database: &Path, copy: &Path) -> rusqlite::Result<()> {
    match Backup::new(&open(database)?, &mut Connection::open(copy)?)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY), None)),
    }
}

pub(crate) fn is_well_formed(database: &Path) -> bool {
    let check =
        |connection: Connection| connection.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    open(database).and_then(check).is_ok_and(|verdict| verdict == "ok")
}

/// Makes `copy` the same as `database`, which nothing else uses. Gives how many bytes that took.
///
/// `receipt` is where to note what a server has, so that it need not be fetched.
pub(crate) fn publish(database: &Path, copy: &Location, receipt: &Path) -> Result<u64> {
    let pages = Pages::of(database).when("read", database)?;
    if copy.is_remote() {
        on_server::update(database, pages, copy, receipt)
    } else {
        in_folder::update(database, &pages, &copy.name())
    }
}

fn differs() -> io::Error {
    io::Error::other("it does not read back as it was written")
}
