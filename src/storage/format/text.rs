//! Text as people and Windows really save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::malformed;
use crate::error::{IoContext, Result, SnapshotError};

/// The most that a snapshot, delta or plan file may hold.
pub(crate) const MAX_DATA_BYTES: u64 = 2 << 30;
/// The most that a project file, an adapter or a fixture may hold.
pub(crate) const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// Reads a file, or a pipe, of at most `limit` bytes.
pub(crate) fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path).when("read", path)?;
    let size = file.metadata().when("read", path)?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve(size as usize);
        file.take(limit + 1).read_to_end(&mut bytes).when("read", path)?;
    }
    if size.max(bytes.len() as u64) > limit {
        let problem = format!("it is larger than the limit of {} MB", limit >> 20);
        return Err(malformed(&path.display().to_string(), None, problem).into());
    }
    Ok(bytes)
}

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass, as Lua's strings may hold any.
pub(crate) fn tidy(file: &str, mut bytes: Vec<u8>) -> Result<Vec<u8>, SnapshotError> {
    let (encoding, mark) = match (Encoding::for_bom(&bytes), bytes.as_slice()) {
        (Some(found), _) => found,
        (None, [1..=127, 0, ..]) => (UTF_16LE, 0),
        (None, [0, 1..=127, ..]) => (UTF_16BE, 0),
        (None, _) => return Ok(bytes),
    };
    if encoding == encoding_rs::UTF_8 {
        bytes.drain(..mark);
        return Ok(bytes);
    }
    let (text, damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if damaged {
        let line = line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        return Err(malformed(file, Some(line), "it looks like UTF-16, but is cut short or damaged".to_owned()));
    }
    Ok(text.into_owned().into_bytes())
}

/// [`tidy`], for text that must be Unicode.
pub(crate) fn decode(file: &str, bytes: Vec<u8>) -> Result<String, SnapshotError> {
    String::from_utf8(tidy(file, bytes)?).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        malformed(file, Some(line), "it is neither UTF-8 nor UTF-16; save it as UTF-8".to_owned())
    })
}

/// The line, counted from 1, of the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text[..offset.min(text.len())].find_iter(b"\n").count()
}
