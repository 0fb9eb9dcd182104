//! The engine's files of `key = value` lines, such as `world.mt` and `minetest.conf`.

use bstr::ByteSlice;

/// As in the engine, the last line that sets it wins.
pub(crate) fn setting<'a>(content: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let mut entries = content.lines().filter_map(|line| line.split_once_str("="));
    entries.rfind(|(found, _)| found.trim() == key.as_bytes()).map(|(_, value)| value.trim())
}
