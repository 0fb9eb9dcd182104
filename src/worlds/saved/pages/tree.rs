//! The layout of a database's header, and of the b-tree pages that hold a table or an index.

use super::{ReadError, is_page_size, u32_at};

/// The pages of a database, numbered from 1.
pub(in crate::worlds::saved) trait PageSource {
    fn header(&self) -> Result<&FileHeader, ReadError>;
    fn has(&self, page: u32) -> bool;
    /// Reads a page that the source has.
    fn read(&mut self, page: u32, content: &mut [u8]) -> Result<(), ReadError>;
}

/// The start of page 1.
#[derive(Clone)]
pub(in crate::worlds::saved) struct FileHeader {
    bytes: [u8; Self::BYTES],
    pub page_size: usize,
    /// A page less the bytes that are reserved at its end.
    pub usable_size: usize,
}

impl FileHeader {
    pub const BYTES: usize = 100;
    /// Two bytes, which are 1 for a rollback journal and 2 for a write-ahead log.
    pub const JOURNAL_MODE: std::ops::Range<usize> = 18..20;
    /// With zero there, SQLite goes by the size of the file.
    pub const PAGE_COUNT: std::ops::Range<usize> = 28..32;

    /// `None` if these bytes start no database.
    pub fn parse(bytes: [u8; Self::BYTES]) -> Option<Self> {
        let page_size = match u16::from_be_bytes([bytes[16], bytes[17]]) {
            1 => 65_536,
            size => usize::from(size),
        };
        let usable_size = page_size.saturating_sub(bytes[20].into());
        let is_valid = bytes.starts_with(b"SQLite format 3\0") && is_page_size(page_size) && usable_size >= 480;
        is_valid.then_some(Self { bytes, page_size, usable_size })
    }

    /// `None` if the last writer was too old to keep it up to date.
    pub fn page_count(&self) -> Option<u32> {
        let page_count = u32_at(&self.bytes, Self::PAGE_COUNT.start);
        let is_current = page_count != 0 && self.bytes[24..28] == self.bytes[92..96];
        is_current.then_some(page_count)
    }

    pub fn uses_wal(&self) -> bool {
        self.bytes[Self::JOURNAL_MODE] == [2, 2]
    }

    /// This header without what each commit changes, or what names pages that a copy leaves out.
    pub fn for_copy(&self) -> Self {
        let counter_size_and_free_pages = 24..40;
        let auto_vacuum = 52..56;
        let incremental_vacuum = 64..68;
        let last_writer = 92..100;
        let mut copy = self.clone();
        for field in [counter_size_and_free_pages, auto_vacuum, incremental_vacuum, last_writer] {
            copy.bytes[field].fill(0);
        }
        copy
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::worlds::saved) enum TreeKind {
    /// A table whose rows have rowids.
    Table,
    /// An index, or a table `WITHOUT ROWID`.
    Index,
}

const INTERIOR_INDEX: u8 = 2;
const INTERIOR_TABLE: u8 = 5;
const LEAF_INDEX: u8 = 10;
const LEAF_TABLE: u8 = 13;

/// What a b-tree page leads to.
#[derive(Default)]
pub(super) struct PageOutline {
    pub links: Vec<Link>,
    /// Those of the rows that start on this page.
    pub rowids: Vec<i64>,
}

/// A page's number, as another page holds it.
pub(super) struct Link {
    /// Where the number is in the page that holds it.
    pub offset: usize,
    pub leads_to: PageKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageKind {
    Tree,
    /// Continues a row that is too long for its page. It starts with the number of the next such page.
    Overflow,
}

/// Where a b-tree page's own header is.
pub(super) fn start_of(page: u32) -> usize {
    if page == 1 { FileHeader::BYTES } else { 0 }
}

/// Makes a page of zeroes the root of an empty tree. `content` is its usable part.
pub(super) fn make_empty(content: &mut [u8], start: usize, kind: TreeKind) {
    content[start] = if kind == TreeKind::Table { LEAF_TABLE } else { LEAF_INDEX };
    // Where the cells begin. The largest page's end does not fit, and is meant to be written as 0.
    let end = content.len() as u16;
    content[start + 5..start + 7].copy_from_slice(&end.to_be_bytes());
}

/// `None` if `content`, the usable part of a page, is no b-tree page.
pub(super) fn outline(content: &[u8], start: usize) -> Option<PageOutline> {
    let kind = content[start];
    let is_interior = match kind {
        INTERIOR_INDEX | INTERIOR_TABLE => true,
        LEAF_INDEX | LEAF_TABLE => false,
        _ => return None,
    };
    let mut outline = PageOutline::default();
    let first_pointer = start + if is_interior { 12 } else { 8 };
    for cell in 0..u16_at(content, start + 3)? {
        let mut offset = u16_at(content, first_pointer + 2 * cell)?;
        if is_interior {
            outline.links.push(Link { offset, leads_to: PageKind::Tree });
            offset += 4;
        }
        if kind == INTERIOR_TABLE {
            continue;
        }
        let payload = varint(content, &mut offset)?;
        if kind == LEAF_TABLE {
            outline.rowids.push(varint(content, &mut offset)?.cast_signed());
        }
        if let Some(local) = bytes_before_overflow(payload, kind, content.len() as u64) {
            outline.links.push(Link { offset: offset + local as usize, leads_to: PageKind::Overflow });
        }
    }
    if is_interior {
        outline.links.push(Link { offset: start + 8, leads_to: PageKind::Tree });
    }
    let is_within_page = outline.links.iter().all(|link| link.offset + 4 <= content.len());
    is_within_page.then_some(outline)
}

/// `None` if the whole payload is on the page. The file format gives these formulas.
fn bytes_before_overflow(payload: u64, kind: u8, usable_size: u64) -> Option<u64> {
    let most = if kind == LEAF_TABLE { usable_size - 35 } else { (usable_size - 12) * 64 / 255 - 23 };
    if payload <= most {
        return None;
    }
    let least = (usable_size - 12) * 32 / 255 - 23;
    let with_full_overflow_pages = least + (payload - least) % (usable_size - 4);
    Some(if with_full_overflow_pages <= most { with_full_overflow_pages } else { least })
}

fn u16_at(content: &[u8], offset: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*content.get(offset..)?.first_chunk()?).into())
}

/// Seven bits to a byte, high bits first, and all eight of the ninth byte.
fn varint(content: &[u8], offset: &mut usize) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *content.get(*offset)?;
        *offset += 1;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    let last = *content.get(*offset)?;
    *offset += 1;
    Some(value << 8 | u64::from(last))
}
