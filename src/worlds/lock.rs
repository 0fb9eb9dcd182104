//! The lock that mapledger's own commands take on a world.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::error::{IoContext, Result, WorldError};
use crate::storage::durable::wait_for_lock;

const PATIENCE: Duration = Duration::from_secs(120);

/// Keeps other mapledger commands, of any project, from writing to a world. It ends with its process.
pub(crate) struct WorldLock(#[expect(dead_code, reason = "closing it is what unlocks")] File);

impl WorldLock {
    pub fn take(root: &Path, exclusive: bool) -> Result<Self> {
        if !root.is_dir() {
            return Err(WorldError::Missing(root.to_owned()).into());
        }
        let file = lockable(root).when("lock", root)?;
        let locked = wait_for_lock(PATIENCE, || if exclusive { file.try_lock() } else { file.try_lock_shared() });
        if !locked.when("lock", root)? {
            return Err(WorldError::Busy.into());
        }
        Ok(Self(file))
    }
}

/// The folder itself, which leaves nothing in the world and works if it is read-only.
#[cfg(not(windows))]
fn lockable(root: &Path) -> io::Result<File> {
    File::open(root)
}

/// A file in ProgramData, where every user may make files and read the others'. The temporary folder is one user's.
#[cfg(windows)]
fn lockable(root: &Path) -> io::Result<File> {
    let shared = known_folders::get_known_folder_path(known_folders::KnownFolder::ProgramData);
    lock_file_in(&shared.ok_or(io::ErrorKind::NotFound)?, root)
}

/// Opened only for reading, which is enough to lock it, and all that another user may do with it.
#[cfg(any(windows, test))]
fn lock_file_in(folder: &Path, root: &Path) -> io::Result<File> {
    let name = blake3::hash(dunce::canonicalize(root)?.as_os_str().as_encoded_bytes()).to_hex();
    let path = folder.join(format!("mapledger-{:.16}.lock", name.as_str()));
    if let Err(error) = File::create_new(&path)
        && !path.exists()
    {
        return Err(error);
    }
    File::open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_world_has_one_lock_file_however_its_path_is_spelt() {
        let shared = tempfile::tempdir().unwrap();
        let world = tempfile::tempdir().unwrap();
        let first = lock_file_in(shared.path(), world.path()).unwrap();
        first.try_lock().unwrap();
        assert!(lock_file_in(shared.path(), &world.path().join(".")).unwrap().try_lock_shared().is_err());
        lock_file_in(shared.path(), shared.path()).unwrap().try_lock().unwrap();
    }
}
