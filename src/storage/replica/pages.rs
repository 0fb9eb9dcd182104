//! A database as the hashes of its pages.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::storage::format::rollback::{self, LOCK_BYTES};

/// Beyond this, the whole file is sent.
const MAX_PATCH_BYTES: usize = 256 << 20;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Pages {
    size: usize,
    hashes: Vec<u64>,
}

/// Whole pages that follow one another, as a range of bytes.
pub(super) type Run = Range<u64>;

/// It is shorter where the file ends.
pub(super) fn read_run(mut file: &File, run: &Run) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((run.end - run.start) as usize);
    file.seek(SeekFrom::Start(run.start))?;
    file.take(run.end - run.start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Pages {
    pub fn of(database: &Path) -> io::Result<Self> {
        Self::read(&File::open(database)?)
    }

    pub fn read(file: &File) -> io::Result<Self> {
        let size = match read_run(file, &(16..18))?[..] {
            [0, 0 | 1] => 1 << 16,
            [high, low] => u16::from_be_bytes([high, low]).into(),
            _ => return Err(io::ErrorKind::UnexpectedEof.into()),
        };
        let hash_at = |start: u64| match start == LOCK_BYTES as u64 {
            // Windows lets nobody read what is locked.
            true => Ok(0),
            false => read_run(file, &(start..start + size as u64)).map(|page| xxh3_64(&page)),
        };
        Ok(Self { size, hashes: (0..file.metadata()?.len()).step_by(size).map(hash_at).collect::<io::Result<_>>()? })
    }

    pub fn bytes(&self) -> u64 {
        (self.size * self.hashes.len()) as u64
    }

    /// What to write over `old`. `None` if the file has shrunk, or so much differs that it is better sent whole.
    pub fn differing_from(&self, old: &Self) -> Option<Vec<Run>> {
        let differing = (0..self.hashes.len()).filter(|&index| old.hashes.get(index) != Some(&self.hashes[index]));
        let starts: Vec<_> = differing.map(|index| index * self.size).filter(|&start| start != LOCK_BYTES).collect();
        let is_worth_it = starts.len() * 2 < self.hashes.len() && starts.len() * self.size <= MAX_PATCH_BYTES;
        let runs = starts.chunk_by(|one, next| one + self.size == *next);
        let runs = runs.map(|run| run[0] as u64..(run[0] + run.len() * self.size) as u64);
        (is_worth_it && self.size == old.size && self.hashes.len() >= old.hashes.len()).then(|| runs.collect())
    }

    /// The journal that gives these pages back, from what was `found` in each of the `runs`. `None` if that is not them.
    pub fn journal(&self, runs: &[Run], found: &[Vec<u8>]) -> Option<Vec<u8>> {
        let indexes = runs.iter().map(|run| run.start as usize / self.size..);
        let pages: Vec<_> =
            indexes.zip(found).flat_map(|(indexes, bytes)| indexes.zip(bytes.chunks(self.size))).collect();
        let is_as_known = pages.iter().all(|&(index, page)| self.hashes.get(index) == Some(&xxh3_64(page)));
        is_as_known.then(|| rollback::journal(self.size, self.hashes.len(), &pages))
    }
}
