//! Ids, which are `<adapter id>:<localId>`.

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
