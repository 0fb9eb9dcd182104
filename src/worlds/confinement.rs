//! Keeps a path that Lua gives inside a folder.

use std::path::{Component, Path, PathBuf};

/// Where `path` really leads, relative to `root`. It need not exist yet, but it must not lead out of `root`.
pub(crate) fn confine(root: &Path, path: &Path) -> Result<PathBuf, String> {
    let outside = || format!("{} leads outside the world's folder", path.display());
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let root = dunce::canonicalize(root).map_err(|error| format!("cannot open the world's folder: {error}"))?;
    let full = root.join(path);
    // One look at each part, since the game may remove a file at any moment.
    let resolve = |part| match dunce::canonicalize::<&Path>(part) {
        Ok(real) => Some(Ok((part, real))),
        Err(_) => part.is_symlink().then(|| Err(format!("{} goes through a link that leads nowhere", path.display()))),
    };
    let (existing, real) = full.ancestors().find_map(resolve).ok_or_else(outside)??;
    let inside = real.strip_prefix(&root).map_err(|_| outside())?;
    let rest = full.strip_prefix(existing).map_err(|_| outside())?;
    Ok(inside.components().chain(rest.components()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_comes_and_goes_is_no_broken_link() {
        let world = tempfile::tempdir().unwrap();
        let file = world.path().join("things.json");
        std::thread::scope(|scope| {
            let game = scope.spawn(|| {
                for _ in 0..5000 {
                    std::fs::write(&file, "").and_then(|()| std::fs::remove_file(&file)).unwrap();
                }
            });
            while !game.is_finished() {
                assert_eq!(confine(world.path(), "things.json".as_ref()), Ok("things.json".into()));
            }
        });
    }
}
