//! Ids, which are `<adapter id>:<localId>`.

use super::spelling::is_unprintable;

pub(super) const GLOB_SYNTAX: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];
/// A glob for one byte that is not printable ASCII.
const UNPRINTABLE_BYTE: &str = "[! -~]";

pub(crate) fn join(adapter: &str, local: &str) -> String {
    [adapter, ":", local].concat()
}

pub(crate) fn adapter(id: &str) -> &str {
    id.bytes().position(|byte| byte == b':').map_or(id, |colon| &id[..colon])
}

pub(crate) fn local(id: &str) -> &str {
    id.split_once(':').map_or("", |(_, local)| local)
}

/// Whether `name` matches `[a-z][a-z0-9_]*`.
pub(crate) fn is_adapter_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

/// The id as `--id` takes it. It holds no control character, since pasting one into a terminal is not safe.
pub(crate) fn glob(id: &str) -> String {
    let mut glob = String::new();
    for letter in id.chars() {
        match letter {
            _ if GLOB_SYNTAX.contains(&letter) => glob.extend(['\\', letter]),
            _ if is_unprintable(letter) => glob += &UNPRINTABLE_BYTE.repeat(letter.len_utf8()),
            _ => glob.push(letter),
        }
    }
    glob
}

/// The local id under which a snapshot's kernel state has an adapter's layout: what it needs to make its files and
/// tables again as they were, and is no object's.
pub(crate) const LAYOUT: &str = "(layout)";

pub(crate) fn is_layout(id: &str) -> bool {
    local(id) == LAYOUT
}
