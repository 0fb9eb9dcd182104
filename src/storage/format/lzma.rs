//! What Garry's Mod's `util.Compress` writes: LZMA "alone", with the plain length in its header.

use std::io::{Read, Write};

use lzma_rust2::{LzmaOptions, LzmaReader, LzmaWriter};

/// The game's own.
const DICTIONARY_BYTES: u32 = 1 << 16;
const HEADER_BYTES: usize = 13;

pub(crate) fn compress(plain: &[u8]) -> Vec<u8> {
    let mut options = LzmaOptions::with_preset(5);
    options.dict_size = DICTIONARY_BYTES;
    let written = LzmaWriter::new_use_header(Vec::new(), &options, Some(plain.len() as u64)).and_then(|mut writer| {
        writer.write_all(plain)?;
        writer.finish()
    });
    written.expect("a Vec takes any bytes")
}

/// `None` for anything else, and for what would take more than `limit` bytes.
pub(crate) fn decompress(packed: &[u8], limit: usize) -> Option<Vec<u8>> {
    let length = u64::from_le_bytes(packed.get(5..HEADER_BYTES)?.try_into().ok()?);
    // Some tools state no length, and mark the end instead.
    if length != u64::MAX && length > limit as u64 {
        return None;
    }
    let reader = LzmaReader::new_mem_limit(packed, 1 << 18, None).ok()?;
    let mut plain = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut plain).ok()?;
    (plain.len() <= limit).then_some(plain)
}
