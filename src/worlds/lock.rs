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

/// The folder itself where the system allows, which leaves nothing in the world and works if it is read-only.
fn lockable(root: &Path) -> io::Result<File> {
    if cfg!(unix) {
        return File::open(root);
    }
    let name = blake3::hash(dunce::canonicalize(root)?.as_os_str().as_encoded_bytes()).to_hex();
    File::options()
        .append(true)
        .read(true)
        .create(true)
        .open(std::env::temp_dir().join(format!("mapledger-{:.16}.lock", name.as_str())))
}
