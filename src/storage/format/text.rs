//! Text as people and Windows really save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use encoding_rs::UTF_8;

use super::malformed;
use crate::error::{IoContext, Result, SnapshotError};

/// The most that a snapshot, delta or plan file may hold.
pub(crate) const MAX_DATA_BYTES: u64 = 2 << 30;
/// The most that a project file, an adapter or a fixture may hold.
pub(crate) const MAX_SOURCE_BYTES: u64 = 16 << 20;

const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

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

/// Drops a byte-order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass, as Lua's strings may hold any.
pub(crate) fn tidy(file: &str, mut bytes: Vec<u8>) -> Result<Vec<u8>, SnapshotError> {
    // This reads UTF-16 instead if a byte-order mark says so.
    let (text, encoding, is_damaged) = UTF_8.decode(&bytes);
    if encoding != UTF_8 {
        if is_damaged {
            let line = line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
            return Err(malformed(file, Some(line), "it looks like UTF-16, but is cut short or damaged".to_owned()));
        }
        return Ok(text.into_owned().into_bytes());
    }
    // No JSON, TOML or Lua starts with a zero byte, and a parser would only call it an unexpected character.
    if bytes.iter().take(2).any(|&byte| byte == 0) {
        let problem = "it has zero bytes, as UTF-16 without a byte-order mark does; save it as UTF-8";
        return Err(malformed(file, None, problem.to_owned()));
    }
    if bytes.starts_with(UTF_8_MARK) {
        bytes.drain(..UTF_8_MARK.len());
    }
    Ok(bytes)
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
