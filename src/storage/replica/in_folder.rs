//! A copy on this machine. All of it is read each time, so what has decayed is mended too.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use super::pages::{Pages, Run, read_run};
use super::{JOURNAL, differs, open};
use crate::error::{IoContext, Result};
use crate::storage::durable::{self, folder_of};
use crate::storage::local::beside;

pub(super) fn update(database: &Path, pages: &Pages, copy: &Path) -> Result<u64> {
    let mut source = File::open(database).when("read", database)?;
    if let Some(sent) = patch(&source, pages, copy).when("write", copy)? {
        return Ok(sent);
    }
    // An old journal must never meet the new file.
    durable::remove_if_there(&beside(copy, JOURNAL)).when("write", copy)?;
    durable::replace_confirmed(copy, |draft| {
        source.rewind()?;
        io::copy(&mut source, draft)?;
        if Pages::read(draft)? == *pages { Ok(()) } else { Err(differs()) }
    })?;
    Ok(pages.bytes())
}

/// `None`, with nothing written, if the copy is better replaced.
fn patch(source: &File, pages: &Pages, copy: &Path) -> io::Result<Option<u64>> {
    // A reader would take the journal for that of a crash. Taking the lock also rolls back one that is.
    let Ok(_lock) = open(copy).and_then(|lock| lock.execute_batch("BEGIN EXCLUSIVE").map(|()| lock)) else {
        return Ok(None);
    };
    // Closing any handle to it would end the lock, so there is just this one.
    let file = File::options().read(true).write(true).open(copy)?;
    let Ok(old) = Pages::read(&file) else { return Ok(None) };
    let Some(runs) = pages.differing_from(&old) else { return Ok(None) };
    if runs.is_empty() {
        return Ok(Some(0));
    }
    let found = runs.iter().map(|run| read_run(&file, run)).collect::<io::Result<Vec<_>>>()?;
    let Some(journal) = old.journal(&runs, &found) else { return Ok(None) };

    let journal_file = beside(copy, JOURNAL);
    durable::create(&journal_file, file.metadata().ok(), |new| new.write_all(&journal))?;
    durable::sync_folder(folder_of(copy))?;
    let written = runs.iter().map(|run| copy_run(source, &file, run)).sum::<io::Result<u64>>()?;
    file.sync_all()?;
    fs::remove_file(&journal_file)?;
    durable::sync_folder(folder_of(copy))?;
    Ok(Some(written + journal.len() as u64))
}

fn copy_run(source: &File, mut copy: &File, run: &Run) -> io::Result<u64> {
    let bytes = read_run(source, run)?;
    copy.seek(SeekFrom::Start(run.start))?;
    copy.write_all(&bytes)?;
    if read_run(copy, run)? == bytes { Ok(bytes.len() as u64) } else { Err(differs()) }
}
