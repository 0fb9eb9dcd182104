//! SQLite's rollback journal, as its [file format](https://www.sqlite.org/fileformat2.html) describes it.

pub(crate) const MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
/// SQLite takes its locks on a database's bytes from here on, and never uses the page that has them.
pub(crate) const LOCK_BYTES: usize = 1 << 30;
const SECTOR_BYTES: usize = 512;

/// It takes every 200th byte of the page, from its end.
pub(crate) fn checksum(page: &[u8], nonce: u32) -> u32 {
    page.iter().rev().skip(199).step_by(200).fold(nonce, |sum, &byte| sum.wrapping_add(byte.into()))
}

/// The journal that cuts a database to `page_count` pages, and gives it these back. The first page has index 0.
pub(crate) fn journal(page_size: usize, page_count: usize, pages: &[(usize, &[u8])]) -> Vec<u8> {
    const NONCE: u32 = 0;
    let mut journal = MAGIC.to_vec();
    for number in [pages.len() as u32, NONCE, page_count as u32, SECTOR_BYTES as u32, page_size as u32] {
        journal.extend(number.to_be_bytes());
    }
    journal.resize(SECTOR_BYTES, 0);
    for &(index, page) in pages {
        journal.extend((index as u32 + 1).to_be_bytes());
        journal.extend(page);
        journal.extend(checksum(page, NONCE).to_be_bytes());
    }
    journal
}
