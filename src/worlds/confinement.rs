//! Keeps a path that Lua gives inside a folder.

use std::path::{Component, Path, PathBuf};

/// Where `path` really leads, relative to `root`. It need not exist yet, but it must not lead out of `root`.
pub(super) fn confine(root: &Path, path: &Path) -> Result<PathBuf, String> {
    let outside = || format!("{} leads outside the world's folder", path.display());
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let root = dunce::canonicalize(root).map_err(|error| format!("cannot open the world's folder: {error}"))?;
    let full = root.join(path);
    let existing = full.ancestors().find(|part| part.symlink_metadata().is_ok()).ok_or_else(outside)?;
    let real = dunce::canonicalize(existing)
        .map_err(|_| format!("{} goes through a link that leads nowhere", path.display()))?;
    let inside = real.strip_prefix(&root).map_err(|_| outside())?;
    let rest = full.strip_prefix(existing).map_err(|_| outside())?;
    Ok(inside.components().chain(rest.components()).collect())
}
