//! What reading a database needs of the operating system.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Opens a database's main file, which then stays open for as long as it exists.
///
/// Closing any descriptor of a file drops all of the process's POSIX locks on it. Those would be SQLite's, of a
/// restore on another thread or of the program that embeds this library.
#[cfg(unix)]
pub(super) fn open_database(path: &Path) -> io::Result<Arc<File>> {
    use std::os::unix::fs::MetadataExt;

    let wanted = regular_file(path)?;
    let mut open_files = open_files();
    open_files.retain(|file| file.metadata().is_ok_and(|found| found.nlink() > 0));
    for file in open_files.iter() {
        let found = file.metadata()?;
        if found.dev() == wanted.dev() && found.ino() == wanted.ino() {
            return Ok(file.clone());
        }
    }
    let file = Arc::new(File::open(path)?);
    open_files.push(file.clone());
    Ok(file)
}

#[cfg(unix)]
fn open_files() -> std::sync::MutexGuard<'static, Vec<Arc<File>>> {
    static OPEN_FILES: std::sync::Mutex<Vec<Arc<File>>> = std::sync::Mutex::new(Vec::new());
    OPEN_FILES.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Closes a database that was read, and on which this process has no lock, such as a backup.
#[cfg(unix)]
pub(crate) fn close_database(path: &Path) {
    use std::os::unix::fs::MetadataExt;
    let Ok(closed) = fs::metadata(path) else { return };
    open_files()
        .retain(|file| file.metadata().is_ok_and(|open| open.dev() != closed.dev() || open.ino() != closed.ino()));
}

#[cfg(not(unix))]
pub(crate) fn close_database(_: &Path) {}

#[cfg(not(unix))]
pub(super) fn open_database(path: &Path) -> io::Result<Arc<File>> {
    regular_file(path)?;
    File::open(path).map(Arc::new)
}

/// Opening a named pipe would wait for ever.
fn regular_file(path: &Path) -> io::Result<fs::Metadata> {
    let found = fs::metadata(path)?;
    if found.is_file() { Ok(found) } else { Err(io::Error::other("it is not a file")) }
}

/// Fills `buffer` from `offset` on. False if the file ends first.
pub(super) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<bool> {
    #[cfg(unix)]
    let read = std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(not(unix))]
    let read = {
        use std::io::{Read, Seek};
        let mut file = file;
        file.seek(io::SeekFrom::Start(offset)).and_then(|_| file.read_exact(buffer))
    };
    match read {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        Err(error) => Err(error),
    }
}

/// Whether a connection has the lock under which SQLite changes the file. Asking takes no lock.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(super) fn is_locked_exclusively(file: &File) -> bool {
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;

    use crate::storage::format::rollback::LOCK_BYTES;

    let mut reader = libc::flock {
        l_type: libc::F_RDLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        // The two bytes before are for a writer that has yet to change the file.
        l_start: LOCK_BYTES as libc::off_t + 2,
        l_len: 1,
        l_pid: 0,
    };
    // Unlike the plain question, Linux's own also sees the locks of this process.
    #[cfg(target_os = "linux")]
    let question = FcntlArg::F_OFD_GETLK(&mut reader);
    #[cfg(not(target_os = "linux"))]
    let question = FcntlArg::F_GETLK(&mut reader);
    fcntl(file, question).is_ok() && reader.l_type != libc::F_UNLCK as libc::c_short
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(super) fn is_locked_exclusively(_: &File) -> bool {
    false
}
