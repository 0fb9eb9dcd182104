//! This program run again, as a process that trades lines of JSON with its parent.
//!
//! Adapters run there, so that one which hangs or leaks harms nothing that keeps running.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use super::keyring::UserKeyring;
use crate::error::IoContext;

#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// How to start one.
#[derive(Clone)]
pub(super) struct Launcher {
    pub program: PathBuf,
    /// As `-C` named it.
    folder: Option<PathBuf>,
    pub keyring: UserKeyring,
}

/// When this is dropped the child's input ends, and it finishes what it is doing.
pub(super) struct Child<Reply> {
    /// `None` only while it is dropped.
    process: Option<process::Child>,
    input: ChildStdin,
    replies: Receiver<Reply>,
}

impl Launcher {
    /// The program is found now, since the system no longer tells the path of one that an upgrade has replaced.
    pub fn new(context: &Context) -> crate::Result<Self> {
        let program = std::env::current_exe().when("find", Path::new("mapledger"))?;
        Ok(Self { program, folder: context.globals.folder.clone(), keyring: context.keyring.clone() })
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_deref().unwrap_or(Path::new("."))
    }

    /// One of the hidden commands, with its input and output piped.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(&self.program);
        if let Some(folder) = &self.folder {
            command.arg("-C").arg(folder);
        }
        self.keyring.hand_down(&mut command);
        command.arg(name).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    /// The same for one that may restore. Ctrl-C ends this process, and must not cut that short.
    pub fn sheltered(&self, name: &str) -> Command {
        let mut command = self.command(name);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
        command
    }

    pub fn start<Reply: DeserializeOwned + Send + 'static>(&self, name: &str) -> io::Result<Child<Reply>> {
        let mut process = self.sheltered(name).spawn()?;
        let input = process.stdin.take().expect("it was piped");
        let output = BufReader::new(process.stdout.take().expect("it was piped"));
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || messages(output).try_for_each(|reply| sender.send(reply).ok()));
        Ok(Child { process: Some(process), input, replies })
    }
}

impl<Reply> Child<Reply> {
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        write_message(&mut self.input, message)
    }

    /// The next reply. It is `Disconnected` once the child has ended.
    pub fn receive(&self, patience: Duration) -> Result<Reply, RecvTimeoutError> {
        self.replies.recv_timeout(patience)
    }
}

impl<Reply> Drop for Child<Reply> {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            std::thread::spawn(move || process.wait());
        }
    }
}

/// What the other side sends, until it ends or makes no sense.
pub(super) fn messages<T: DeserializeOwned>(input: impl BufRead) -> impl Iterator<Item = T> {
    input.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

pub(super) fn write_message(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line)?;
    out.flush()
}
