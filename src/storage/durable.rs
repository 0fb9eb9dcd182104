//! Writes that survive a crash, and locks that end with their process.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{IoContext, Result};

/// Makes a folder's entries durable. Windows cannot open a folder, and journals its renames by itself.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates a folder and those above it. Each new one takes the owner of the folder that it is in.
pub(crate) fn create_folders(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder_of(folder);
    create_folders(parent)?;
    match fs::create_dir(folder) {
        Err(error) if !folder.is_dir() => return Err(error),
        _ => drop(give(folder, &fs::metadata(parent)?)),
    }
    sync_folder(parent)
}

#[cfg(unix)]
fn give(path: &Path, like: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let now = fs::metadata(path)?;
    if (now.uid(), now.gid()) == (like.uid(), like.gid()) {
        return Ok(());
    }
    std::os::unix::fs::chown(path, Some(like.uid()), Some(like.gid()))
}

#[cfg(not(unix))]
fn give(_: &Path, _: &fs::Metadata) -> io::Result<()> {
    Ok(())
}

/// Where new content waits beside `path`. The name is fixed, so that the next command can find it after a crash.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".mapledger-new");
    path.with_file_name(name)
}

/// Replaces or creates a file. After a crash it is whole, either as it was or as `fill` wrote it.
///
/// It keeps its permissions and owner. A new file takes its folder's owner where this user may give it away.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    replace_like(path, fs::metadata(path).ok(), fill)
}

/// Copies a file as [`replace`] writes one, but with the permissions and owner of the original.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut original = File::open(from).when("read", from)?;
    replace_like(to, original.metadata().ok(), |file| io::copy(&mut original, file).map(drop))
}

fn replace_like(path: &Path, old: Option<fs::Metadata>, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let draft = draft_of(path);
    let write = || {
        remove_if_there(&draft)?;
        let mut file = File::create_new(&draft)?;
        match &old {
            Some(old) => give(&draft, old).and_then(|()| file.set_permissions(old.permissions()))?,
            None => drop(give(&draft, &fs::metadata(folder_of(path))?)),
        }
        fill(&mut file)?;
        file.sync_all()?;
        drop(file);
        fs::rename(&draft, path)?;
        sync_folder(folder_of(path))
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).when("write", path)
}

pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    create_folders(folder_of(path)).when("create", folder_of(path))?;
    replace(path, |file| file.write_all(content))
}

pub(crate) fn remove_if_there(path: &Path) -> io::Result<()> {
    absent_as_none(fs::remove_file(path)).map(drop)
}

/// A missing file is no error; any other failure is.
pub(crate) fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Tries `lock` until it works. False if `patience` runs out first.
pub(crate) fn wait_for_lock(patience: Duration, lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<bool> {
    let deadline = Instant::now() + patience;
    loop {
        match lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}
