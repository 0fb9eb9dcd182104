//! The pages that a reading has asked for, held in memory so that they can all be read again in one quick go.
//!
//! Finding a large table's pages takes longer than a busy game pauses. Reading known pages in file order does not.

use std::collections::BTreeMap;
use std::io;

use super::ReadError;
use super::tree::{self, FileHeader, PageSource};
use super::view::View;

/// The most that is read with one call. It fits the processor's cache.
const RUN_BYTES: usize = 256 << 10;

pub(in crate::worlds::saved) struct HeldPages {
    view: View,
    pages: BTreeMap<u32, Box<[u8]>>,
    /// Whether the pages are known to be all of one committed state, which is the view's.
    is_one_state: bool,
}

impl HeldPages {
    pub(super) fn new(view: View) -> Self {
        Self { view, pages: BTreeMap::new(), is_one_state: false }
    }

    pub(super) fn is_one_state(&self) -> bool {
        self.is_one_state
    }

    /// Fails if the file ends before the database does.
    pub fn require_whole(&self) -> Result<(), ReadError> {
        self.view.require_whole()
    }

    /// Reads every page again, from a later view.
    pub(super) fn refresh(&mut self, view: View) -> io::Result<()> {
        self.view = view;
        let page_size = self.view.header().map_or(0, |header| header.page_size);
        self.pages.retain(|&page, content| content.len() == page_size && self.view.has(page));

        let mut held: Vec<(&u32, &mut Box<[u8]>)> = self.pages.iter_mut().collect();
        let mut buffer = vec![0; RUN_BYTES];
        let mut is_repeated = true;
        for neighbours in held.chunk_by_mut(|(page, _), (next, _)| **page + 1 == **next) {
            for run in neighbours.chunks_mut(RUN_BYTES / page_size) {
                let buffer = &mut buffer[..run.len() * page_size];
                if !self.view.read_pages(*run[0].0, page_size, buffer)? {
                    return Ok(());
                }
                for ((page, content), now) in run.iter_mut().zip(buffer.chunks(page_size)) {
                    // Every commit changes the file's header, which is taken from the view.
                    let start = tree::start_of(**page);
                    if content[start..] != now[start..] {
                        content.copy_from_slice(now);
                        is_repeated = false;
                    }
                }
            }
        }
        self.is_one_state = self.view.is_undisturbed()? && (is_repeated || self.view.notices_every_write());
        Ok(())
    }
}

impl PageSource for HeldPages {
    fn header(&self) -> Result<&FileHeader, ReadError> {
        self.view.header()
    }

    fn has(&self, page: u32) -> bool {
        self.view.has(page)
    }

    fn read(&mut self, page: u32, content: &mut [u8]) -> Result<(), ReadError> {
        if let Some(held) = self.pages.get(&page) {
            content.copy_from_slice(held);
            return Ok(());
        }
        self.is_one_state = false;
        // If the file has shrunk since the view was opened, the next refresh lets this page go.
        self.view.read_pages(page, content.len(), content)?;
        self.pages.insert(page, Box::from(&*content));
        Ok(())
    }
}
