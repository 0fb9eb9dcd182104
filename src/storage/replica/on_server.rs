//! A copy on a server. Only what is written there is read back.

use std::fs::{self, File};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::pages::{Pages, Run};
use super::{JOURNAL, differs};
use crate::error::{Error, IoContext, Result};
use crate::storage::durable;
use crate::storage::location::Location;

const PRIVATE: Option<u32> = Some(0o600);

/// What the copy held when it was last written.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// Its size and time. If they differ now, somebody else has written it.
    stamp: (u64, u64),
    pages: Pages,
}

pub(super) fn update(database: &Path, pages: Pages, copy: &Location, receipt: &Path) -> Result<u64> {
    let stamp = || Ok::<_, Error>(copy.entry()?.map(|entry| (entry.size, entry.time)));
    let stamp_before = stamp()?;
    let known = fs::read(receipt).ok().and_then(|bytes| postcard::from_bytes::<Receipt>(&bytes).ok());
    let known = known.filter(|known| Some(known.stamp) == stamp_before).map(|known| known.pages);
    if known.as_ref() == Some(&pages) {
        return Ok(0);
    }
    durable::remove_if_there(receipt).when("remove", receipt)?;
    let patched = match known.and_then(|old| Some((pages.differing_from(&old)?, old))) {
        Some((runs, old)) if copy.folder().can_overwrite()? => patch(database, copy, &old, &runs)?,
        _ => None,
    };
    if patched.is_none() {
        send_whole(database, copy)?;
    }
    let sent = patched.unwrap_or(pages.bytes());
    let noted = Receipt { stamp: stamp()?.unwrap_or_default(), pages };
    durable::write(receipt, &postcard::to_stdvec(&noted).expect("a receipt always serialises"))?;
    Ok(sent)
}

fn send_whole(database: &Path, copy: &Location) -> Result<()> {
    let draft = copy.with_suffix(".mapledger-new");
    let send = || {
        draft.write_from(PRIVATE, &mut File::open(database).when("read", database)?)?;
        let [mut sent, mut arrived] = [(); 2].map(|()| blake3::Hasher::new());
        Location::from(database).read_into(0, u64::MAX, &mut sent)?;
        draft.read_into(0, u64::MAX, &mut arrived)?;
        if sent.finalize() == arrived.finalize() { Ok(()) } else { Err(differs()).when("write", &copy.name()) }
    };
    send().inspect_err(|_| draft.remove_soon())?;
    // An old journal must never meet the new file.
    let journal = copy.with_suffix(JOURNAL);
    if journal.entry()?.is_some() {
        copy.remove()?;
        journal.remove()?;
    }
    draft.move_over(copy)
}

/// `None` if somebody else has had a hand in the copy, which then has to be replaced.
fn patch(database: &Path, copy: &Location, old: &Pages, runs: &[Run]) -> Result<Option<u64>> {
    let read =
        |file: &Location, run: &Run| file.read_part(run.start, run.end - run.start).map(Option::unwrap_or_default);
    let found = copy.for_all(runs, |run| read(copy, run)).into_iter().collect::<Result<Vec<_>>>()?;
    let Some(journal) = old.journal(runs, &found) else { return Ok(None) };
    let journal_file = copy.with_suffix(JOURNAL);
    journal_file.write_from(PRIVATE, &mut journal.as_slice())?;
    let written = copy.for_all(runs, |run| {
        let new = read(&database.into(), run)?;
        copy.overwrite(run.start, &mut new.as_slice())?;
        if read(copy, run)? == new { Ok(new.len() as u64) } else { Err(differs()).when("write", &copy.name()) }
    });
    let sent = written.into_iter().sum::<Result<u64>>()?;
    // SFTP has no locks. A reader on the server would have rolled the journal back halfway, and removed it.
    Ok(journal_file.take_away().then_some(sent + journal.len() as u64))
}
