//! Finds the intact rows of a damaged store in its raw pages.
//!
//! One bad byte in a header or an inner page hides whole tables from SQLite. A leaf cell describes itself,
//! and its seal says whether it is whole and where it belongs, so none of that structure is needed.
//! The layout is that of <https://sqlite.org/fileformat2.html#b_tree_pages>.

use std::collections::BTreeMap;

use super::bytes::Reader;
use super::shelves::Shelf;

/// Small, because most rows are, and because a lost page then takes little with it.
pub(super) const PAGE_SIZE: usize = 1024;

/// The content of each row.
pub(super) type Salvaged = BTreeMap<(Shelf, u64), Vec<u8>>;

pub(super) fn rows(file: &[u8]) -> Salvaged {
    let mut rows = Salvaged::new();
    for page in file.chunks(PAGE_SIZE).skip(1) {
        // The page's type and its count of cells may be the bad bytes, so every pointer is tried.
        let pointers =
            page.get(8..).unwrap_or_default().as_chunks().0.iter().map(|&pointer| u16::from_be_bytes(pointer));
        for (number, sealed) in pointers.filter_map(|pointer| cell(file, page.get(usize::from(pointer)..)?)) {
            for shelf in Shelf::ALL {
                if let Some(content) = shelf.unseal(number, &sealed) {
                    rows.entry((shelf, number)).or_insert_with(|| content.to_vec());
                    break;
                }
            }
        }
    }
    rows
}

fn big_endian_varint(reader: &mut Reader<'_>) -> Option<usize> {
    let mut value = 0;
    for _ in 0..5 {
        let byte = reader.byte()?;
        value = value << 7 | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The row number and blob of the leaf cell that starts `bytes`, if one does.
fn cell(file: &[u8], bytes: &[u8]) -> Option<(u64, Vec<u8>)> {
    let mut reader = Reader::new(bytes);
    let (size, number) = (big_endian_varint(&mut reader)?, big_endian_varint(&mut reader)?);
    let (most, least) = (PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 / 255 - 23);
    let filling_pages = least + size.saturating_sub(least) % (PAGE_SIZE - 4);
    let local = reader.take([size, filling_pages, least].into_iter().find(|&local| local <= most)?)?;

    let mut record = Reader::new(local);
    let (header, key_type, blob_type) = (usize::from(record.byte()?), record.byte()?, big_endian_varint(&mut record)?);
    if key_type != 0 || header != record.position() || size > file.len() || blob_type != 12 + 2 * (size - header) {
        return None;
    }
    let mut blob = local[header..].to_vec();
    while blob.len() < size - header {
        let next = u32::from_be_bytes(*reader.take(4)?.first_chunk()?) as usize;
        let page = file.chunks(PAGE_SIZE).nth(next.checked_sub(1)?)?;
        blob.extend_from_slice(page.get(4..)?.get(..(PAGE_SIZE - 4).min(size - header - blob.len()))?);
        reader = Reader::new(page);
    }
    Some((number as u64, blob))
}
