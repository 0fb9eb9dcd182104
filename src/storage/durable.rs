//! Writes that survive a crash, and locks that end with their process.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::error::{IoContext, Result};

/// New content waits beside its file in a *draft*, named `.<file>.<random>.mapledger-new`.
const DRAFT_SUFFIX: &str = ".mapledger-new";
const IN_USE_TIME: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(5);

/// Makes a folder's entries durable. Windows cannot open a folder, and journals its renames by itself.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Windows denies a rename while anybody has either file open, as a virus scanner does for a moment.
pub(crate) fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_in_use = |error: &io::Error| {
        error.kind() == io::ErrorKind::PermissionDenied || error.raw_os_error() == Some(SHARING_VIOLATION)
    };
    let deadline = Instant::now() + IN_USE_TIME;
    loop {
        match fs::rename(&from, &to) {
            Err(error) if cfg!(windows) && is_in_use(&error) && Instant::now() < deadline => std::thread::sleep(PAUSE),
            renamed => return renamed,
        }
    }
}

/// The folder that holds `path`, which for a bare name is `.`.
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
    // Another process may have made it in the meantime.
    if let Err(error) = fs::create_dir(folder)
        && !folder.is_dir()
    {
        return Err(error);
    }
    inherit_owner(folder)?;
    sync_folder(parent)
}

/// Gives a new file or folder the owner of the folder that it is in, so that root leaves nothing that the game
/// cannot write. Other users may not give files away, and for them it stays their own.
fn inherit_owner(path: &Path) -> io::Result<()> {
    let _ = set_owner(path, &fs::metadata(folder_of(path))?);
    Ok(())
}

#[cfg(unix)]
fn set_owner(path: &Path, like: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let now = fs::metadata(path)?;
    if (now.uid(), now.gid()) == (like.uid(), like.gid()) {
        return Ok(());
    }
    std::os::unix::fs::chown(path, Some(like.uid()), Some(like.gid()))
}

#[cfg(not(unix))]
fn set_owner(_: &Path, _: &fs::Metadata) -> io::Result<()> {
    Ok(())
}

fn draft_prefix(path: &Path) -> OsString {
    let mut prefix = OsString::from(".");
    prefix.push(path.file_name().unwrap_or_default());
    prefix.push(".");
    prefix
}

/// Creates a draft for `path`. It is locked for as long as it is open, which tells it from a dead writer's.
fn create_draft(path: &Path) -> io::Result<NamedTempFile> {
    let prefix = draft_prefix(path);
    tempfile::Builder::new().prefix(&prefix).suffix(DRAFT_SUFFIX).make_in(folder_of(path), |draft| {
        let file = File::create_new(draft)?;
        // On a file system with no locks, nobody else can lock the draft to remove it either.
        let _ = file.lock();
        if !draft.try_exists()? {
            // Another writer took it for a leftover just before the lock. This makes `tempfile` try a new name.
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        Ok(file)
    })
}

/// Removes the drafts of `path` that killed commands left, as far as it can. Those still being written stay.
fn remove_leftover_drafts(path: &Path) {
    let prefix = draft_prefix(path);
    let Ok(entries) = fs::read_dir(folder_of(path)) else { return };
    for entry in entries.flatten() {
        let name = entry.file_name();
        let name = name.as_encoded_bytes();
        let is_draft = name.starts_with(prefix.as_encoded_bytes()) && name.ends_with(DRAFT_SUFFIX.as_bytes());
        if is_draft
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(draft) = File::open(entry.path())
            && draft.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Replaces or creates a file. After a crash it is whole, either as it was or as `fill` wrote it.
///
/// It keeps its permissions and owner. A new file takes its folder's owner where this user may give it away.
/// An error means that it is as it was. Each call lists the folder, so many files are better written by [`create`].
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    rename_draft_over(path, fill).when("write", path)?;
    // The file is replaced and its content is on the disk, so this must not be reported as a failure to write it.
    drop(sync_folder(folder_of(path)));
    Ok(())
}

/// As [`replace`], for a file that later writes rely on. It also fails if the new file may not survive a power cut.
pub(crate) fn replace_confirmed(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    rename_draft_over(path, fill).and_then(|()| sync_folder(folder_of(path))).when("write", path)
}

fn rename_draft_over(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    remove_leftover_drafts(path);
    let mut draft = create_draft(path)?;
    let draft_path = draft.path().to_owned();
    fill_new_file(&draft_path, draft.as_file_mut(), fs::metadata(path).ok(), fill)?;
    // `persist` would go around libc, where the crash tests make a rename fail.
    rename(&draft_path, path)?;
    draft.disable_cleanup(true);
    Ok(())
}

/// Writes a file that nothing reads yet, in place of any leftover. The caller syncs its folder.
///
/// It gets the owner and permissions of `like`. With none, it gets those of any new file in its folder.
pub(crate) fn create(
    path: &Path,
    like: Option<fs::Metadata>,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // A leftover may be a link, and writing through it would change another file.
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    fill_new_file(path, &mut File::create_new(path)?, like, fill)
}

/// [`create`] with the content, permissions and owner of another file.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut original = File::open(from).when("read", from)?;
    create(to, original.metadata().ok(), |file| io::copy(&mut original, file).map(drop)).when("write", to)
}

fn fill_new_file(
    path: &Path,
    file: &mut File,
    like: Option<fs::Metadata>,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    match like {
        Some(like) => {
            set_owner(path, &like)?;
            file.set_permissions(like.permissions())?;
        }
        None => inherit_owner(path)?,
    }
    fill(file)?;
    file.sync_all()
}

/// [`replace`] with these bytes, in a folder that is created if need be.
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

/// Opens a file that exists to be locked, and creates it if need be. NFS grants an exclusive lock only to a writer.
pub(crate) fn open_lock_file(path: &Path) -> io::Result<File> {
    create_folders(folder_of(path))?;
    let is_new = !path.exists();
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if is_new {
        inherit_owner(path)?;
    }
    Ok(file)
}

/// Tries `lock` until it works. False if `patience` runs out first.
pub(crate) fn wait_for_lock(patience: Duration, lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<bool> {
    let deadline = Instant::now() + patience;
    loop {
        match lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(folder: &Path) -> Vec<OsString> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }

    #[test]
    fn two_writers_of_one_file_each_have_their_own_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        replace(&path, |slow| {
            slow.write_all(b"the slow ")?;
            write(&path, b"the quick writer").unwrap();
            assert_eq!(fs::read(&path)?, b"the quick writer");
            slow.write_all(b"writer")
        })
        .unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"the slow writer");
        assert_eq!(names_in(folder.path()), ["out"]);
    }

    #[test]
    fn a_write_removes_the_drafts_that_killed_commands_left() {
        let folder = tempfile::tempdir().unwrap();
        // The second is the name that the first release gave every draft.
        for leftover in [".out.a1B2c3.mapledger-new", ".out.mapledger-new"] {
            fs::write(folder.path().join(leftover), "half").unwrap();
        }
        write(&folder.path().join("out"), b"whole").unwrap();
        assert_eq!(names_in(folder.path()), ["out"]);
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, b"old").unwrap();
        replace(&path, |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(names_in(folder.path()), ["out"]);
    }

    #[test]
    #[cfg(unix)]
    fn a_new_file_gets_the_usual_mode_and_an_old_one_keeps_its_own() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        let usual = folder.path().join("usual");
        fs::write(&usual, "").unwrap();
        let path = folder.path().join("out");
        write(&path, b"new").unwrap();
        assert_eq!(mode(&path), mode(&usual));

        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        write(&path, b"newer").unwrap();
        assert_eq!(mode(&path), 0o640);
    }
}
