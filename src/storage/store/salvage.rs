//! Finds the intact rows of a damaged store in its raw pages.
//!
//! One bad byte in a header or an inner page hides whole tables from SQLite. But each row lies in a *cell* that
//! describes itself, and its seal says whether it is whole and where it belongs, so none of that structure is needed.
//! The layout is that of <https://sqlite.org/fileformat2.html#b_tree_pages>.

use super::bytes::ByteReader;
use super::table::{RowContents, StoreTable};

/// Small, because most rows are, and because a lost page then takes little with it.
pub(super) const PAGE_SIZE: usize = 1024;

/// A leaf page starts with a header of this size, and then the two-byte offset of each cell.
const LEAF_HEADER_SIZE: usize = 8;
/// An overflow page starts with the number of the next one.
const PAGE_NUMBER_SIZE: usize = 4;
const OVERFLOW_CAPACITY: usize = PAGE_SIZE - PAGE_NUMBER_SIZE;

pub(super) fn intact_rows(file: &[u8]) -> RowContents {
    let mut rows = RowContents::new();
    // The first page holds only the tables' definitions.
    for page in file.chunks(PAGE_SIZE).skip(1) {
        // The page's type and its count of cells may be the bad bytes, so every two bytes are tried as an offset.
        let (offsets, _) = page.get(LEAF_HEADER_SIZE..).unwrap_or_default().as_chunks();
        for &offset in offsets {
            let Some(bytes) = page.get(usize::from(u16::from_be_bytes(offset))..) else { continue };
            let Some(cell) = read_cell(file, bytes) else { continue };
            // A cell does not name its table, but its seal fits only one.
            for table in StoreTable::ALL {
                if let Some(content) = table.unseal(cell.number, &cell.sealed) {
                    rows.entry((table, cell.number)).or_insert_with(|| content.to_vec());
                    break;
                }
            }
        }
    }
    rows
}

/// What looks like a row. Only its seal can tell whether it is one.
struct LeafCell {
    number: u64,
    sealed: Vec<u8>,
}

/// The cell that starts `bytes`, if one does.
fn read_cell(file: &[u8], bytes: &[u8]) -> Option<LeafCell> {
    let mut cell = ByteReader::new(bytes);
    let payload_size = sqlite_varint(&mut cell)?;
    let number = sqlite_varint(&mut cell)?;
    let local_payload = cell.take(local_size(payload_size))?;

    // The payload starts with its header's size and each column's type. The number's type is 0, since it is stored
    // as the cell's key. That of a blob is 12 plus twice its size.
    let mut header = ByteReader::new(local_payload);
    let header_size = usize::from(header.byte()?);
    let number_type = header.byte()?;
    let blob_type = sqlite_varint(&mut header)?;
    if number_type != 0 || header_size != header.position() || payload_size > file.len() {
        return None;
    }
    let blob_size = payload_size - header_size;
    if blob_type != 12 + 2 * blob_size {
        return None;
    }

    // The rest is in a list of overflow pages. The cell ends with the number of the first, counted from 1.
    let mut sealed = local_payload[header_size..].to_vec();
    let mut link = cell;
    while sealed.len() < blob_size {
        let page_number = u32::from_be_bytes(*link.take(PAGE_NUMBER_SIZE)?.first_chunk()?) as usize;
        let page = file.chunks(PAGE_SIZE).nth(page_number.checked_sub(1)?)?;
        let length = OVERFLOW_CAPACITY.min(blob_size - sealed.len());
        sealed.extend_from_slice(page.get(PAGE_NUMBER_SIZE..PAGE_NUMBER_SIZE + length)?);
        link = ByteReader::new(page);
    }
    Some(LeafCell { number: number as u64, sealed })
}

/// How much of a payload SQLite keeps in the cell itself. The formulas are those of its file format.
fn local_size(payload_size: usize) -> usize {
    const MAX_LOCAL: usize = PAGE_SIZE - 35;
    const MIN_LOCAL: usize = (PAGE_SIZE - 12) * 32 / 255 - 23;
    if payload_size <= MAX_LOCAL {
        return payload_size;
    }
    let leaving_full_pages = MIN_LOCAL + (payload_size - MIN_LOCAL) % OVERFLOW_CAPACITY;
    if leaving_full_pages <= MAX_LOCAL { leaving_full_pages } else { MIN_LOCAL }
}

/// SQLite's varints have their highest bits first, unlike ours. Five bytes are enough for any size or number here.
fn sqlite_varint(reader: &mut ByteReader<'_>) -> Option<usize> {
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
