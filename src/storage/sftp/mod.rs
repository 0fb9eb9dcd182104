//! Files on a server that offers SFTP and nothing else.
//!
//! It asks only for what every such server has: no shell, no sync, no rename onto a file. All threads share one
//! connection, which is made when it is first needed, and again after it has broken.

mod address;
mod login;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use russh::client::Handle;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

pub(crate) use address::Address;
pub use login::Keyring;
pub(crate) use login::Login;

use super::location::Entry;
use crate::error::RemoteError;

/// A request may wait behind megabytes of others.
const ANSWER_TIME: Duration = Duration::from_secs(120);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// Every server takes reads and writes of this size.
const PIECE_BYTES: usize = 32 << 10;
/// How many pieces are under way at once: at first, and at most.
const PIECES_AT_ONCE: [usize; 2] = [4, 64];
/// How long the last requests, and the farewell, may hold up the end of a command.
const PARTING_TIME: Duration = Duration::from_secs(1);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.expect("the system can start a thread")
});

fn wait<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

pub(crate) struct Sftp {
    pub login: Login,
    link: Mutex<Link>,
    /// Requests whose answers nobody waits for.
    unanswered: Mutex<JoinSet<()>>,
}

enum Link {
    None,
    Open(Handle<login::HostCheck>, Arc<RawSftpSession>),
    /// When connecting failed, and why.
    Failed(Instant, RemoteError),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is(code: StatusCode, error: &SftpError) -> bool {
    matches!(error, SftpError::Status(status) if status.status_code == code)
}

impl From<FileAttributes> for Entry {
    fn from(found: FileAttributes) -> Self {
        Self {
            is_folder: found.file_type().is_dir(),
            is_link: found.file_type().is_symlink(),
            size: found.len(),
            time: found.mtime.unwrap_or_default().into(),
            mode: found.permissions.map(|mode| mode & 0o777),
        }
    }
}

impl Sftp {
    pub fn new(login: Login) -> Self {
        Self { login, link: Mutex::new(Link::None), unanswered: Mutex::default() }
    }

    fn session(&self) -> Result<Arc<RawSftpSession>, RemoteError> {
        let mut link = lock(&self.link);
        match &*link {
            Link::Open(ssh, session) if !ssh.is_closed() => return Ok(session.clone()),
            // So that many requests do not each wait for a server that is down.
            Link::Failed(at, RemoteError::Unreachable { .. }) if at.elapsed() > RETRY_PAUSE => {}
            // Trying any other failure again would only get this address banned.
            Link::Failed(_, error) => return Err(error.clone()),
            Link::Open(..) | Link::None => {}
        }
        let (ssh, session) = self.connect().inspect_err(|error| *link = Link::Failed(Instant::now(), error.clone()))?;
        *link = Link::Open(ssh, session.clone());
        Ok(session)
    }

    fn connect(&self) -> Result<(Handle<login::HostCheck>, Arc<RawSftpSession>), RemoteError> {
        let ssh = self.login.connect()?;
        let channel = self.login.step(ssh.channel_open_session())?;
        self.login.step(channel.request_subsystem(false, "sftp"))?;
        let session = Arc::new(wait(async { RawSftpSession::new(channel.into_stream()) }));
        session.set_timeout(ANSWER_TIME.as_secs());
        wait(session.init()).map_err(|error| self.login.unreachable(format!("it offers no SFTP: {error}")))?;
        Ok((ssh, session))
    }

    /// Anything but the server's own refusal ends the connection.
    fn explain(&self, error: SftpError) -> io::Error {
        let SftpError::Status(status) = error else {
            *lock(&self.link) = Link::None;
            return self.login.unreachable(format!("the connection broke ({error})")).into();
        };
        match status.status_code {
            StatusCode::NoSuchFile => io::ErrorKind::NotFound.into(),
            StatusCode::PermissionDenied => io::ErrorKind::PermissionDenied.into(),
            _ => io::Error::other(format!("the server says \"{}\"", status.error_message)),
        }
    }

    fn ask<T>(&self, request: impl AsyncFnOnce(&RawSftpSession) -> Result<T, SftpError>) -> io::Result<T> {
        wait(request(&*self.session()?)).map_err(|error| self.explain(error))
    }

    fn send_and_go_on(&self, request: impl Future<Output: Sized> + Send + 'static) {
        let mut unanswered = lock(&self.unanswered);
        while unanswered.try_join_next().is_some() {}
        unanswered.spawn_on(async { drop(request.await) }, RUNTIME.handle());
    }

    /// It follows links.
    pub fn stat(&self, path: &str) -> io::Result<Entry> {
        self.ask(async |session| session.stat(path).await).map(|found| found.attrs.into())
    }

    pub fn list(&self, folder: &str) -> io::Result<Vec<(String, Entry)>> {
        let session = self.session()?;
        let handle = wait(session.opendir(folder)).map_err(|error| self.explain(error))?.handle;
        let mut entries = Vec::new();
        let listed = loop {
            // Two at once, so that the end of a small folder costs no round trip of its own.
            let mut end = None;
            for answer in wait(join_all([session.readdir(&handle), session.readdir(&handle)])) {
                match answer {
                    Ok(batch) => entries.extend(batch.files.into_iter().map(|file| (file.filename, file.attrs.into()))),
                    Err(error) => end = end.or(Some(error)),
                }
            }
            if let Some(error) = end {
                break if is(StatusCode::Eof, &error) { Ok(()) } else { Err(self.explain(error)) };
            }
        };
        self.send_and_go_on(async move { session.close(handle).await });
        // Nothing that a server names may lead out of the folder.
        entries.retain(|(name, _)| Path::new(name).file_name() == Some(name.as_ref()) && !name.contains('\\'));
        listed.map(|()| entries)
    }

    /// From `offset` on, up to `limit` bytes.
    pub fn download(&self, path: &str, offset: u64, limit: u64, to: &mut dyn Write) -> io::Result<()> {
        let session = self.session()?;
        let opened = wait(session.open(path, OpenFlags::READ, FileAttributes::empty()));
        let handle = opened.map_err(|error| self.explain(error))?.handle;
        let end = offset.saturating_add(limit);
        let mut position = offset;
        let mut at_once = PIECES_AT_ONCE[0];
        let mut download = || {
            while position < end {
                let starts = (position..end).step_by(PIECE_BYTES).take(at_once);
                let read = |start| session.read(&handle, start, (end - start).min(PIECE_BYTES as u64) as u32);
                for piece in wait(join_all(starts.map(read))) {
                    let bytes = match piece {
                        Ok(piece) => piece.data,
                        Err(error) if is(StatusCode::Eof, &error) => return Ok(()),
                        Err(error) => return Err(self.explain(error)),
                    };
                    to.write_all(&bytes)?;
                    position += bytes.len() as u64;
                    if bytes.len() < PIECE_BYTES {
                        return Ok(());
                    }
                }
                at_once = (at_once * 4).min(PIECES_AT_ONCE[1]);
            }
            Ok(())
        };
        let downloaded = download();
        self.send_and_go_on(async move { session.close(handle).await });
        downloaded
    }

    /// Creates the file, or empties it first.
    pub fn upload(&self, path: &str, mode: Option<u32>, from: &mut dyn Read) -> io::Result<()> {
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
        self.write(path, flags, FileAttributes { permissions: mode, ..FileAttributes::empty() }, 0, from)?;
        if mode.is_some() {
            // The server's umask has had its say. A panel may refuse this, and then has modes of its own.
            let attributes = FileAttributes { permissions: mode, ..FileAttributes::empty() };
            drop(self.ask(async |session| session.setstat(path, attributes).await));
        }
        Ok(())
    }

    /// Some servers empty the file all the same.
    pub fn overwrite(&self, path: &str, offset: u64, from: &mut dyn Read) -> io::Result<()> {
        self.write(path, OpenFlags::WRITE, FileAttributes::empty(), offset, from)
    }

    fn write(
        &self,
        path: &str,
        flags: OpenFlags,
        attributes: FileAttributes,
        mut position: u64,
        from: &mut dyn Read,
    ) -> io::Result<()> {
        const ROUND_BYTES: usize = PIECE_BYTES * PIECES_AT_ONCE[1];
        let session = self.session()?;
        let handle = wait(session.open(path, flags, attributes)).map_err(|error| self.explain(error))?.handle;
        loop {
            let mut bytes = Vec::new();
            let read = from.take(ROUND_BYTES as u64).read_to_end(&mut bytes);
            let pieces = bytes.chunks(PIECE_BYTES).zip((position..).step_by(PIECE_BYTES));
            let written = join_all(pieces.map(|(piece, start)| session.write(&handle, start, piece.to_vec())));
            position += bytes.len() as u64;
            let is_last = bytes.len() < ROUND_BYTES;
            // A short file is closed in the same round trip. A full disk may show only then.
            let (written, closed) = if bytes.len() <= PIECE_BYTES {
                let (written, closed) = wait(join(written, session.close(&handle)));
                (written, Some(closed))
            } else {
                let written = wait(written);
                let has_ended = is_last || written.iter().any(Result::is_err);
                (written, has_ended.then(|| wait(session.close(&handle))))
            };
            // The agent takes an answer to `/ml` away the moment that it is whole, and rclone then cannot close it.
            let closed = closed.filter(|closed| !closed.as_ref().is_err_and(|error| is(StatusCode::NoSuchFile, error)));
            if let Some(error) = written.into_iter().chain(closed).find_map(Result::err) {
                return Err(refused_write(self.explain(error)));
            }
            read?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// It may fail if `to` exists.
    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.ask(async |session| session.rename(from, to).await).map(drop)
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        self.ask(async |session| session.remove(path).await).map(drop)
    }

    /// For a file that does no harm if it stays.
    pub fn remove_soon(&self, path: String) {
        if let Link::Open(_, session) = &*lock(&self.link) {
            let session = session.clone();
            self.send_and_go_on(async move { session.remove(path).await });
        }
    }

    pub fn create_folder(&self, path: &str) -> io::Result<()> {
        self.ask(async |session| session.mkdir(path, FileAttributes::empty()).await).map(drop)
    }
}

/// The protocol has no word for a full disk, which is by far the likeliest cause.
fn refused_write(error: io::Error) -> io::Error {
    let is_unexplained =
        error.kind() == io::ErrorKind::Other && error.get_ref().is_none_or(|own| !own.is::<RemoteError>());
    if is_unexplained {
        io::Error::new(io::ErrorKind::QuotaExceeded, format!("{error}; its disk or quota may be full"))
    } else {
        error
    }
}

impl Drop for Sftp {
    fn drop(&mut self) {
        let Link::Open(ssh, _session) = std::mem::replace(&mut *lock(&self.link), Link::None) else { return };
        let unanswered = std::mem::take(&mut *lock(&self.unanswered));
        let part = async {
            unanswered.join_all().await;
            drop(ssh.disconnect(russh::Disconnect::ByApplication, "", "").await);
        };
        drop(wait(async { tokio::time::timeout(PARTING_TIME, part).await }));
    }
}
