//! The write-ahead log: committed pages that the main file may not have yet.
//!
//! The `-shm` file is only an index of it. The log is read from its start instead, as SQLite does after a crash.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::file::read_at;
use super::view::Overlay;
use super::{is_page_size, u32_at};
use crate::storage::durable::absent_as_none;

/// With its last bit set, checksums take the bytes as big-endian.
const MAGIC: u32 = 0x377f_0682;
const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

/// It has two salts, which change whenever the log starts again from its first frame.
type Header = [u8; HEADER_BYTES];

/// A place in the log, just after a commit.
pub(super) struct Wal {
    path: PathBuf,
    header: Header,
    offset: u64,
    /// Of everything before the offset.
    checksum: [u32; 2],
}

/// The transaction that ends at a place in the log.
struct Commit {
    frames: Vec<Frame>,
    page_count: u32,
}

struct Frame {
    page: u32,
    content_offset: u64,
}

impl Wal {
    /// The end of the log, and its pages up to there. `None` if there is no log.
    pub fn read(path: PathBuf) -> io::Result<Option<(Self, Overlay)>> {
        let Some((file, header)) = open(&path)? else { return Ok(None) };
        let mut wal = Self { path, header, offset: HEADER_BYTES as u64, checksum: stored_checksum(&header) };
        let mut overlay = Overlay { file, offsets: Default::default(), page_count: None };

        for commit in wal.commits_so_far(&overlay.file)? {
            overlay.offsets.extend(commit.frames.iter().map(|frame| (frame.page, frame.content_offset)));
            overlay.page_count = Some(commit.page_count);
        }
        Ok(Some((wal, overlay)))
    }

    pub fn exists(path: &Path) -> io::Result<bool> {
        Ok(open(path)?.is_some())
    }

    /// Whether the frames up to here are as they were, and no checkpoint can have changed these pages of the main
    /// file. A checkpoint writes only pages that the log has.
    pub fn has_spared(&mut self, pages: &HashSet<u32>) -> io::Result<bool> {
        let Some((file, _)) = open(&self.path)? else { return Ok(false) };
        let last_page = pages.iter().copied().max().unwrap_or(0);
        for commit in self.commits_so_far(&file)? {
            if commit.page_count < last_page || commit.frames.iter().any(|frame| pages.contains(&frame.page)) {
                return Ok(false);
            }
        }
        // This comes last, since a log that started again would have hidden those commits.
        Ok(open(&self.path)?.is_some_and(|(_, header)| header == self.header))
    }

    /// Moves past the commits that the log has by now. One that grows faster than it is read must not keep this busy.
    fn commits_so_far(&mut self, file: &File) -> io::Result<Vec<Commit>> {
        let end = file.metadata()?.len();
        let mut commits = Vec::new();
        while self.offset < end
            && let Some(commit) = self.next_commit(file)?
        {
            commits.push(commit);
        }
        Ok(commits)
    }

    /// `None` if what follows is unfinished, or is left over from before the log last started again.
    fn next_commit(&mut self, file: &File) -> io::Result<Option<Commit>> {
        let mut bytes = vec![0; FRAME_HEADER_BYTES + u32_at(&self.header, 8) as usize];
        let mut frames = Vec::new();
        let mut offset = self.offset;
        let mut checksum = self.checksum;
        while read_at(file, offset, &mut bytes)? {
            let (frame_header, content) = bytes.split_at(FRAME_HEADER_BYTES);
            checksum = add_to_checksum(&self.header, checksum, &frame_header[..8]);
            checksum = add_to_checksum(&self.header, checksum, content);
            let has_our_salts = frame_header[8..16] == self.header[16..24];
            if !has_our_salts || checksum != stored_checksum(frame_header) {
                break;
            }
            frames.push(Frame { page: u32_at(frame_header, 0), content_offset: offset + FRAME_HEADER_BYTES as u64 });
            offset += bytes.len() as u64;
            // Only the last frame of a commit gives the database's size.
            let page_count = u32_at(frame_header, 4);
            if page_count != 0 {
                self.offset = offset;
                self.checksum = checksum;
                return Ok(Some(Commit { frames, page_count }));
            }
        }
        Ok(None)
    }
}

/// `None` if the file is missing or has no valid header, which SQLite takes for an empty log.
fn open(path: &Path) -> io::Result<Option<(File, Header)>> {
    let Some(file) = absent_as_none(File::open(path))? else { return Ok(None) };
    let mut header = [0; HEADER_BYTES];
    let is_valid = read_at(&file, 0, &mut header)?
        && u32_at(&header, 0) & !1 == MAGIC
        && is_page_size(u32_at(&header, 8) as usize)
        && add_to_checksum(&header, [0, 0], &header[..24]) == stored_checksum(&header);
    Ok(if is_valid { Some((file, header)) } else { None })
}

/// Both the log's header and a frame's end with it.
fn stored_checksum(header: &[u8]) -> [u32; 2] {
    [u32_at(header, header.len() - 8), u32_at(header, header.len() - 4)]
}

fn add_to_checksum(header: &Header, mut sum: [u32; 2], mut bytes: &[u8]) -> [u32; 2] {
    let word = if u32_at(header, 0) == MAGIC { u32::from_le_bytes } else { u32::from_be_bytes };
    while let [a, b, c, d, e, f, g, h, ref rest @ ..] = *bytes {
        sum[0] = sum[0].wrapping_add(word([a, b, c, d])).wrapping_add(sum[1]);
        sum[1] = sum[1].wrapping_add(word([e, f, g, h])).wrapping_add(sum[0]);
        bytes = rest;
    }
    sum
}
