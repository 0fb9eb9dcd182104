//! Naming and comparing files on this machine.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::durable::absent_as_none;
use crate::error::{IoContext, Result};

/// The file whose name goes on like this.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// `None` if there is no such file.
pub(crate) fn hash_file(path: &Path) -> Result<Option<String>> {
    let Some(file) = absent_as_none(File::open(path)).when("read", path)? else { return Ok(None) };
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file).when("read", path)?;
    Ok(Some(hasher.finalize().to_hex().to_string()))
}
