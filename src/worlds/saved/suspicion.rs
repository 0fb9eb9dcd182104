//! Whether an adapter's failure points to a missing or damaged source, which a recovery can rebuild.
//!
//! An adapter does not say so itself. The evidence is what it read last, and how it failed.

use std::path::PathBuf;

use bstr::ByteSlice;
use serde::de::IgnoredAny;

/// What the running adapter last asked of the disk.
#[derive(Default)]
pub(super) enum LastRead {
    /// Nothing yet, or nothing that a recovery could mend.
    #[default]
    Unremarkable,
    /// A file that is missing, or a database that is missing or damaged.
    Unusable,
    File(PathBuf),
}

impl LastRead {
    /// `is_deliberate` is whether the adapter called `error` or `assert`, rather than tripping over its own code.
    pub fn is_suspect(&self, is_deliberate: bool) -> bool {
        let path = match self {
            Self::Unremarkable => return false,
            Self::Unusable => return true,
            Self::File(path) => path,
        };
        let Ok(content) = std::fs::read(path) else { return true };
        let text = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).trim();
        // A crash leaves a file empty, or full of zeroes.
        if text.iter().all(|&byte| byte == 0) {
            return true;
        }
        let text = text.to_str_lossy();
        if serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().all(|value| value.is_ok()) {
            return false;
        }
        let is_meant_as_json = path.extension().is_some_and(|extension| extension == "json")
            || ["{\"", "[\"", "[{"].iter().any(|start| text.starts_with(start));
        // Only the adapter can judge any other format.
        is_meant_as_json || is_deliberate
    }
}
