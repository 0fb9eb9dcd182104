//! The rollback journal: what pages held before a transaction that is under way, or that a crash cut short.

use std::fs::File;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::file::read_at;
use super::view::Overlay;
use super::{is_page_size, u32_at};
use crate::storage::durable::absent_as_none;
use crate::storage::format::rollback::{MAGIC, checksum};

/// Starts each run of records, and is padded to a sector.
struct Header {
    records: u32,
    nonce: u32,
    page_count: u32,
    sector_size: u64,
    page_size: usize,
}

/// `None` if there is nothing to roll back.
pub(super) fn read(path: &Path) -> io::Result<Option<Overlay>> {
    let Some(file) = absent_as_none(File::open(path))? else { return Ok(None) };
    let Some(first) = header_at(&file, 0)? else { return Ok(None) };
    if !is_page_size(first.page_size) || !first.sector_size.is_power_of_two() || has_committed_elsewhere(&file)? {
        return Ok(None);
    }
    let mut overlay = Overlay { file, offsets: Default::default(), page_count: Some(first.page_count) };
    // A page's number, its content and a checksum.
    let mut record = vec![0; first.page_size + 8];
    let mut offset = 0;
    while let Some(header) = header_at(&overlay.file, offset)? {
        offset += first.sector_size;
        for _ in 0..header.records {
            if !read_at(&overlay.file, offset, &mut record)? || !is_intact(&record, header.nonce) {
                return Ok(Some(overlay));
            }
            overlay.offsets.entry(u32_at(&record, 0)).or_insert(offset + 4);
            offset += record.len() as u64;
        }
        offset = offset.next_multiple_of(first.sector_size);
    }
    Ok(Some(overlay))
}

fn header_at(file: &File, offset: u64) -> io::Result<Option<Header>> {
    let mut bytes = [0; 28];
    if !read_at(file, offset, &mut bytes)? || !bytes.starts_with(&MAGIC) {
        return Ok(None);
    }
    Ok(Some(Header {
        records: u32_at(&bytes, 8),
        nonce: u32_at(&bytes, 12),
        page_count: u32_at(&bytes, 16),
        sector_size: u32_at(&bytes, 20).into(),
        page_size: u32_at(&bytes, 24) as usize,
    }))
}

fn is_intact(record: &[u8], nonce: u32) -> bool {
    let page_end = record.len() - 4;
    u32_at(record, 0) != 0 && checksum(&record[4..page_end], nonce) == u32_at(record, page_end)
}

/// A transaction over several databases ends its journals with the name of a file, and commits by removing that file.
fn has_committed_elsewhere(journal: &File) -> io::Result<bool> {
    const LONGEST_NAME: u64 = 4096;
    // The name's length, its checksum and the magic.
    let mut trailer = [0; 16];
    let name_end = journal.metadata()?.len().saturating_sub(trailer.len() as u64);
    if !read_at(journal, name_end, &mut trailer)? || !trailer.ends_with(&MAGIC) {
        return Ok(false);
    }
    let length = u64::from(u32_at(&trailer, 0));
    if length == 0 || length > name_end.min(LONGEST_NAME) {
        return Ok(false);
    }
    let mut name = vec![0; length as usize];
    Ok(read_at(journal, name_end - length, &mut name)? && !name.to_path_lossy().exists())
}
