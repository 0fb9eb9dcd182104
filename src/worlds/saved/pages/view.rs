//! The pages of a database as of its last commit, and whether they stayed so while they were read.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::file::{is_locked_exclusively, open_database, read_at};
use super::tree::FileHeader;
use super::wal::Wal;
use super::{ReadError, rollback};
use crate::storage::local::beside;

/// A journal's pages, which take the place of the main file's.
pub(super) struct Overlay {
    pub file: File,
    /// Where each page's content is, by its number.
    pub offsets: HashMap<u32, u64>,
    /// The size of the database, if the journal gives it.
    pub page_count: Option<u32>,
}

pub(super) struct View {
    file: Arc<File>,
    length: u64,
    stamp: Stamp,
    overlay: Option<Overlay>,
    wal: Option<Wal>,
    wal_path: PathBuf,
    /// `None` if the file is no database.
    header: Option<FileHeader>,
    read_from_file: HashSet<u32>,
}

/// What a write to the main file changes.
#[derive(PartialEq)]
struct Stamp {
    /// It has a counter of the commits, unless they go through a write-ahead log.
    header: [u8; FileHeader::BYTES],
    length: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let mut header = [0; FileHeader::BYTES];
        read_at(file, 0, &mut header)?;
        let found = file.metadata()?;
        Ok(Self { header, length: found.len(), modified: found.modified()? })
    }
}

impl View {
    /// `None` while a writer may have changed pages whose old content is nowhere to be read.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        // SQLite keeps the journals beside the target of a link.
        let path = dunce::canonicalize(path)?;
        let file = open_database(&path)?;
        let stamp = Stamp::of(&file)?;
        let is_locked = is_locked_exclusively(&file);
        let mut overlay = rollback::read(&beside(&path, "-journal"))?;
        let mut wal = None;
        let wal_path = beside(&path, "-wal");
        if overlay.is_none()
            && let Some((end, pages)) = Wal::read(wal_path.clone())?
        {
            wal = Some(end);
            overlay = Some(pages);
        }
        if is_locked && overlay.is_none() {
            return Ok(None);
        }

        // Not the stamp's length: since then, a checkpoint may have moved new pages out of the log.
        let length = file.metadata()?.len();
        let mut view =
            Self { file, length, stamp, overlay, wal, wal_path, header: None, read_from_file: HashSet::default() };
        let mut header = [0; FileHeader::BYTES];
        if view.read_start_of(1, 0, &mut header)? {
            view.header = FileHeader::parse(header);
        }
        Ok(Some(view))
    }

    pub fn header(&self) -> Result<&FileHeader, ReadError> {
        self.header.as_ref().ok_or_else(|| ReadError::Damaged("file is not a database".to_owned()))
    }

    pub fn has(&self, page: u32) -> bool {
        let Some(header) = &self.header else { return false };
        let is_stored = u64::from(page) * header.page_size as u64 <= self.length || self.is_overlaid(page);
        is_stored && (1..=self.page_count(header)).contains(&page)
    }

    /// Fills `buffer` with the pages from `first` on. False if a file ends before them.
    pub fn read_pages(&mut self, first: u32, page_size: usize, buffer: &mut [u8]) -> io::Result<bool> {
        let offset_of = |page: u32| u64::from(page - 1) * page_size as u64;
        if self.overlay.is_none() {
            return read_at(&self.file, offset_of(first), buffer);
        }
        for (page, content) in (first..).zip(buffer.chunks_mut(page_size)) {
            if !self.read_start_of(page, offset_of(page), content)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails if the file ends before the database does.
    pub fn require_whole(&self) -> Result<(), ReadError> {
        let page_count = self.page_count(self.header()?);
        if page_count > 1 && self.overlay.is_none() && !self.has(page_count) {
            return Err(ReadError::cut_short());
        }
        Ok(())
    }

    /// Whether nothing shows that the pages read so far have changed since the view was opened.
    pub fn is_undisturbed(&mut self) -> io::Result<bool> {
        match &mut self.wal {
            Some(wal) => wal.has_spared(&self.read_from_file),
            None => Ok(!Wal::exists(&self.wal_path)? && Stamp::of(&self.file)? == self.stamp),
        }
    }

    /// A log shows every write. The main file's stamp can miss one that is not a commit, within a tick of the clock.
    pub fn notices_every_write(&self) -> bool {
        self.wal.is_some()
    }

    fn is_overlaid(&self, page: u32) -> bool {
        self.overlay.as_ref().is_some_and(|overlay| overlay.offsets.contains_key(&page))
    }

    fn page_count(&self, header: &FileHeader) -> u32 {
        let of_file = u32::try_from(self.length / header.page_size as u64).unwrap_or(u32::MAX);
        self.overlay.as_ref().and_then(|overlay| overlay.page_count).or(header.page_count()).unwrap_or(of_file)
    }

    /// False if the file ends first.
    fn read_start_of(&mut self, page: u32, offset_in_file: u64, buffer: &mut [u8]) -> io::Result<bool> {
        if let Some(overlay) = &self.overlay
            && let Some(&offset) = overlay.offsets.get(&page)
        {
            return read_at(&overlay.file, offset, buffer);
        }
        if self.wal.is_some() {
            self.read_from_file.insert(page);
        }
        read_at(&self.file, offset_in_file, buffer)
    }
}
