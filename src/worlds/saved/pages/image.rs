//! A database that is put together in memory, out of another one's b-trees.
//!
//! Damage is copied as damage: a link that leads nowhere becomes 0, and a page that makes no sense becomes blank.
//! SQLite then fails the queries that meet it, and no others.

use std::collections::VecDeque;
use std::io::Write;
use std::ops::{Deref, DerefMut};

use foldhash::HashSet;
use rusqlite::{Connection, MAIN_DB};
use tempfile::TempPath;

use super::tree::{self, FileHeader, Link, PageKind, PageSource, TreeKind};
use super::{ReadError, Schema, u32_at};
use crate::storage::format::rollback::LOCK_BYTES;

/// A larger image is opened as a temporary file. SQLite's limit for one in memory is 1 GB, with all that is added to it.
const MOST_BYTES_IN_MEMORY: usize = 256 << 20;

pub(in crate::worlds::saved) struct Image {
    header: FileHeader,
    bytes: Vec<u8>,
    memory_limit: usize,
}

/// A page that has its place in the image, and is yet to be copied there.
struct PendingPage {
    from: u32,
    to: u32,
    kind: PageKind,
}

impl Image {
    /// A database with no tables, and with the page size, text encoding and settings of `source`.
    pub fn like(source: &impl PageSource, memory_limit: usize) -> Result<Self, ReadError> {
        let header = source.header()?.for_copy();
        let mut image = Self { bytes: vec![0; header.page_size], header, memory_limit };
        image.bytes[..FileHeader::BYTES].copy_from_slice(image.header.as_bytes());
        tree::make_empty(image.usable_mut(1), FileHeader::BYTES, TreeKind::Table);
        Ok(image)
    }

    /// The schema table of `source`, whose rows lead nowhere here.
    pub(super) fn of_schema(source: &mut impl PageSource, memory_limit: usize) -> Result<Self, ReadError> {
        let mut image = Self::like(source, memory_limit)?;
        if !source.has(1) {
            return Err(ReadError::cut_short());
        }
        image.copy_tree(source, PendingPage { from: 1, to: 1, kind: PageKind::Tree })?;
        image.bytes[..FileHeader::BYTES].copy_from_slice(image.header.as_bytes());
        Ok(image)
    }

    pub fn of_database(database: &mut Connection, memory_limit: usize) -> Result<Self, ReadError> {
        let bytes = database.serialize(MAIN_DB)?.to_vec();
        let header = bytes.first_chunk().copied().and_then(FileHeader::parse).expect("SQLite has it open");
        Ok(Self { header, bytes, memory_limit })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Copies the tree at `root`, and gives its root here.
    pub fn add_tree(&mut self, source: &mut impl PageSource, root: u32) -> Result<u32, ReadError> {
        let new_root = self.add_blank_page()?;
        if root > 1 && source.has(root) {
            self.copy_tree(source, PendingPage { from: root, to: new_root, kind: PageKind::Tree })?;
        }
        Ok(new_root)
    }

    /// Copies one leaf of the tree at `root` as a tree of its own. `part` is how far along it lies, from 0 to 1.
    pub fn add_leaf(&mut self, source: &mut impl PageSource, root: u32, part: f64) -> Result<u32, ReadError> {
        const DEEPEST_TREE: usize = 20;
        let mut content = vec![0; self.header.page_size];
        let mut page = root;
        for _ in 0..DEEPEST_TREE {
            if page <= 1 || !source.has(page) {
                break;
            }
            source.read(page, &mut content)?;
            let mut children = tree::outline(&content[..self.header.usable_size], 0).unwrap_or_default().links;
            children.retain(|link| link.leads_to == PageKind::Tree);
            let Some(child) = children.get((children.len().saturating_sub(1) as f64 * part).round() as usize) else {
                return self.add_tree(source, page);
            };
            page = u32_at(&content, child.offset);
        }
        self.add_blank_page()
    }

    pub fn add_empty_tree(&mut self, kind: TreeKind) -> Result<u32, ReadError> {
        let root = self.add_blank_page()?;
        tree::make_empty(self.usable_mut(root), 0, kind);
        Ok(root)
    }

    /// As the root of a tree, a blank page fails every query. So a table that was left out never reads as empty.
    pub fn add_blank_page(&mut self) -> Result<u32, ReadError> {
        let page_size = self.header.page_size;
        let added = if self.bytes.len() == LOCK_BYTES { 2 * page_size } else { page_size };
        if self.bytes.len() + added > self.memory_limit {
            return Err(ReadError::TooLarge);
        }
        static ZEROES: [u8; 2 * 65_536] = [0; _];
        self.bytes.extend_from_slice(&ZEROES[..added]);
        Ok((self.bytes.len() / page_size) as u32)
    }

    /// The rowids on all those pages of a table that damage has not cut off from its root.
    pub fn rowids(&self, root: u32) -> Vec<i64> {
        let mut rowids = Vec::new();
        let mut pages = vec![root];
        while let Some(page) = pages.pop() {
            let content = self.usable(page);
            let outline = tree::outline(content, tree::start_of(page)).unwrap_or_default();
            rowids.extend(outline.rowids);
            let children = outline.links.iter().filter(|link| link.leads_to == PageKind::Tree);
            // A child always comes after its parent, unless damage made two links overlap.
            pages.extend(children.map(|link| u32_at(content, link.offset)).filter(|&to| to > page && self.has(to)));
        }
        rowids.sort_unstable();
        rowids.dedup();
        rowids
    }

    /// Opens the image with these entries in its schema.
    pub fn open(&self, schema: &Schema) -> Result<PrivateDatabase, ReadError> {
        let database = self.open_unchecked()?;
        schema.write_to(&database)?;
        database.execute_batch("PRAGMA writable_schema=RESET")?;
        Ok(database)
    }

    /// Opens the image so that its schema table can be read and written, whatever the rows say.
    pub(super) fn open_unchecked(&self) -> Result<PrivateDatabase, ReadError> {
        let mut header = self.bytes[..FileHeader::BYTES].to_vec();
        header[FileHeader::JOURNAL_MODE].fill(1);
        header[FileHeader::PAGE_COUNT].fill(0);
        let pages = &self.bytes[FileHeader::BYTES..];
        let uses_wal = self.header.uses_wal();
        let database = if self.bytes.len() <= MOST_BYTES_IN_MEMORY {
            let mut connection = Connection::open_in_memory()?;
            let content = std::io::Read::chain(header.as_slice(), pages);
            connection.deserialize_read_exact(MAIN_DB, content, self.bytes.len(), false)?;
            PrivateDatabase { connection, file: None, uses_wal }
        } else {
            let file = temporary_file(&header, pages).map_err(|error| ReadError::in_temporary_folder(&error))?;
            PrivateDatabase { connection: Connection::open(&file)?, file: Some(file), uses_wal }
        };
        // Foreign keys are off in the game too.
        database.execute_batch("PRAGMA writable_schema=ON; PRAGMA foreign_keys=OFF; PRAGMA synchronous=OFF")?;
        Ok(database)
    }

    fn copy_tree(&mut self, source: &mut impl PageSource, root: PendingPage) -> Result<(), ReadError> {
        // Only damage links a page twice, or links to the schema's root.
        let mut seen = HashSet::from_iter([1, root.from]);
        let mut pending = VecDeque::from([root]);
        while let Some(page) = pending.pop_front() {
            let place = self.place_of(page.to);
            source.read(page.from, &mut self.bytes[place])?;
            for link in self.links_or_blank(&page) {
                let from = u32_at(self.usable(page.to), link.offset);
                let mut to = 0;
                if source.has(from) && seen.insert(from) {
                    to = self.add_blank_page()?;
                    pending.push_back(PendingPage { from, to, kind: link.leads_to });
                }
                self.usable_mut(page.to)[link.offset..][..4].copy_from_slice(&to.to_be_bytes());
            }
        }
        Ok(())
    }

    fn links_or_blank(&mut self, page: &PendingPage) -> Vec<Link> {
        if page.kind == PageKind::Overflow {
            return vec![Link { offset: 0, leads_to: PageKind::Overflow }];
        }
        let content = self.usable_mut(page.to);
        let start = tree::start_of(page.to);
        let Some(outline) = tree::outline(content, start) else {
            content[start..].fill(0);
            return Vec::new();
        };
        outline.links
    }

    fn place_of(&self, page: u32) -> std::ops::Range<usize> {
        let end = page as usize * self.header.page_size;
        end - self.header.page_size..end
    }

    fn usable(&self, page: u32) -> &[u8] {
        &self.bytes[self.place_of(page)][..self.header.usable_size]
    }

    fn usable_mut(&mut self, page: u32) -> &mut [u8] {
        let place = self.place_of(page);
        &mut self.bytes[place][..self.header.usable_size]
    }
}

impl PageSource for Image {
    fn header(&self) -> Result<&FileHeader, ReadError> {
        Ok(&self.header)
    }

    fn has(&self, page: u32) -> bool {
        (1..=self.bytes.len() / self.header.page_size).contains(&(page as usize))
    }

    fn read(&mut self, page: u32, content: &mut [u8]) -> Result<(), ReadError> {
        content.copy_from_slice(&self.bytes[self.place_of(page)]);
        Ok(())
    }
}

fn temporary_file(header: &[u8], pages: &[u8]) -> std::io::Result<TempPath> {
    let mut file = tempfile::NamedTempFile::with_prefix("mapledger-")?;
    file.write_all(header)?;
    file.write_all(pages)?;
    Ok(file.into_temp_path())
}

/// A database that nobody else can see.
pub(in crate::worlds::saved) struct PrivateDatabase {
    connection: Connection,
    file: Option<TempPath>,
    /// Whether the original does. This one cannot, being in memory.
    uses_wal: bool,
}

impl PrivateDatabase {
    pub fn empty() -> Result<Self, ReadError> {
        let connection = Connection::open_in_memory()?;
        // An empty database has no pages until something is written.
        connection.execute_batch("PRAGMA foreign_keys=OFF; PRAGMA user_version=0")?;
        Ok(Self { connection, file: None, uses_wal: false })
    }

    /// The content of a file that holds this database, in the original's journal mode.
    pub fn into_file_content(mut self) -> Result<Vec<u8>, ReadError> {
        let mut content = match &self.file {
            Some(file) => std::fs::read(file).map_err(|error| ReadError::in_temporary_folder(&error))?,
            None => self.connection.serialize(MAIN_DB)?.to_vec(),
        };
        if self.uses_wal {
            content[FileHeader::JOURNAL_MODE].fill(2);
        }
        Ok(content)
    }
}

impl Deref for PrivateDatabase {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for PrivateDatabase {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
