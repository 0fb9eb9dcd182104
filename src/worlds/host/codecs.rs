//! The compression and the base64 of Garry's Mod's `util`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bstr::{BString, ByteSlice};
use mlua::{Lua, Table};

use super::bridge::add_function;
use crate::storage::format::foreign::decode_base64;
use crate::storage::format::lzma;

/// The game breaks its base64 into lines of this length.
const LINE_BYTES: usize = 76;

pub(super) fn add_codecs(lua: &Lua, bridge: &Table, memory_limit: usize) -> mlua::Result<()> {
    add_function(lua, bridge, "compress", &(), |_, (), plain: BString| {
        Ok(BString::from(if plain.is_empty() { Vec::new() } else { lzma::compress(&plain) }))
    })?;
    add_function(lua, bridge, "decompress", &(), move |_, (), (packed, most): (BString, Option<usize>)| {
        let limit = most.map_or(memory_limit, |most| most.min(memory_limit));
        Ok(if packed.is_empty() { Some(packed) } else { lzma::decompress(&packed, limit).map(BString::from) })
    })?;
    add_function(lua, bridge, "encode_base64", &(), |_, (), (bytes, is_one_line): (BString, bool)| {
        let text = STANDARD.encode(bytes.as_bytes());
        let width = if is_one_line { usize::MAX } else { LINE_BYTES };
        Ok(BString::from(bstr::join("\n", text.as_bytes().chunks(width))))
    })?;
    add_function(lua, bridge, "decode_base64", &(), |_, (), text: BString| Ok(decode_base64(&text).map(BString::from)))
}
