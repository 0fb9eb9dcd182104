//! Runs adapters in this process, in LuaJIT, on saved data.
//!
//! Lua has a thread of its own. The calling thread converts its records as they come, and is its watchdog:
//! nothing can interrupt a slow pattern inside C, but the caller can stop waiting for it.

mod bridge;
mod codecs;
mod files;
mod limits;
mod meter;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use bstr::BString;

pub use limits::Limits;

use crate::error::{AdapterError, AdapterFault, Result};
use crate::worlds::live::Game;
use crate::worlds::mirror::Mirror;
use crate::worlds::script::{Runtime, Script};
use meter::Meter;

/// Recursion through C functions such as `string.gsub` takes this much before Lua's own limit ends it.
const STACK_BYTES: usize = 256 << 20;

/// What `ctx.files` and `ctx.sql` reach.
pub(crate) trait Disk: Send {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, DiskError>;
    fn list(&mut self, path: &str) -> Result<Vec<String>, DiskError>;
    /// `None` if there is no such file or folder.
    fn stat(&mut self, path: &str) -> Result<Option<Stat>, DiskError>;
    /// Writes a file, or with `None` removes it.
    fn write(&mut self, path: &str, content: Option<Vec<u8>>) -> Result<(), DiskError>;
    /// The rows, encoded for Lua. The query gives up once `stop` is set.
    fn sql(&mut self, query: SqlQuery<'_>, stop: &Arc<AtomicBool>) -> Result<Vec<u8>, DiskError>;
    /// The file that queries reach, relative to the world's folder.
    fn database_name(&self) -> String;
    /// A new Lua state is about to load the fixture.
    fn note_starting(&mut self);
    /// The fixture has loaded.
    fn note_started(&mut self);
    /// The calls that follow are another adapter's.
    fn note_adapter_entered(&mut self);
    /// `is_deliberate` is whether it called `error` or `assert`, rather than tripping over its own code.
    fn note_adapter_raised(&mut self, is_deliberate: bool);
}

/// Why a call to the [`Disk`] failed.
#[derive(Debug)]
pub(crate) enum DiskError {
    /// This message is raised in the adapter, which may catch it.
    Raise(String),
    /// As `Raise`, for a query that SQLite itself turned down. The game's `sql` gives false for that.
    Query(String),
    /// The call took more than the memory limit. That ends the request, whatever the adapter catches.
    OutOfMemory,
}

pub(crate) struct SqlQuery<'a> {
    pub text: &'a str,
    pub parameters: Vec<Parameter>,
    pub may_write: bool,
    /// Whether every cell is given as text, as the game's `sql.Query` does.
    pub as_text: bool,
}

pub(crate) struct Stat {
    pub is_folder: bool,
    pub size: u64,
    /// When it was last written, in Unix seconds.
    pub time: u64,
}

pub(crate) enum Parameter {
    Null,
    Number(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

/// Takes what adapters `print`.
pub(crate) type Printer = Arc<dyn Fn(&str) + Send + Sync>;

/// All that it takes to make the Lua state, again if need be.
#[derive(Clone)]
pub(crate) struct Setup {
    pub map: String,
    pub adapters: Vec<Script>,
    pub fixtures: Vec<Script>,
    pub game: Game,
    /// The world's, in which `include` looks.
    pub folder: PathBuf,
    /// Set if that only has copies of the world's files.
    pub mirror: Option<Arc<Mirror>>,
    pub disk: Arc<Mutex<dyn Disk>>,
    pub limits: Limits,
    pub printer: Option<Printer>,
    /// For `check`: how the clock, the generator and `pairs` behave while loading, encoded for Lua.
    pub conditions: Option<Vec<u8>>,
    /// Whether the process ends soon after an overrun. Then the JIT may run, whose loops no hook can stop.
    pub is_short_lived: bool,
}

/// What the Lua thread tells the caller.
enum LuaMessage {
    /// This adapter's code runs from now on.
    Entered(String),
    /// Part of the reply.
    Piece(Vec<u8>),
    /// What an adapter passed to `print`.
    Printed(BString),
    /// The reply is complete.
    Answered,
    OutOfMemory,
    Crashed(String),
}

pub(crate) struct Host {
    pub setup: Setup,
    thread: Option<LuaThread>,
}

struct LuaThread {
    requests: Sender<Vec<u8>>,
    messages: Receiver<LuaMessage>,
    stop: Arc<AtomicBool>,
}

impl Drop for LuaThread {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

impl Host {
    pub fn new(setup: Setup) -> Self {
        Self { setup, thread: None }
    }

    /// Drops the Lua state, and with it whatever the adapters and the fixture hold in memory.
    pub fn reset(&mut self) {
        self.thread = None;
    }

    fn spawn(&self) -> Result<LuaThread> {
        let (requests, inbox) = mpsc::channel();
        let (outbox, messages) = mpsc::sync_channel(256);
        let stop = Arc::new(AtomicBool::new(false));
        let setup = self.setup.clone();
        let caller = bridge::Caller { outbox, stop: stop.clone() };
        std::thread::Builder::new()
            .name("lua".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || bridge::serve(&setup, &inbox, &caller))
            .map_err(|error| AdapterError::new(AdapterFault::Raised, "host", format!("cannot start Lua: {error}")))?;
        Ok(LuaThread { requests, messages, stop })
    }
}

impl Runtime for Host {
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // The thread is put back only once it has answered. After an overrun or a crash, the next call starts afresh.
        let thread = match self.thread.take() {
            Some(thread) => thread,
            None => self.spawn()?,
        };
        // If the thread has ended, its last message says why.
        drop(thread.requests.send(request.to_vec()));

        let mut meter = Meter::new(self.setup.limits);
        let mut received = Ok(());
        loop {
            match meter.next_message(&thread.messages)? {
                LuaMessage::Entered(adapter) => meter.switch_to(adapter),
                LuaMessage::Piece(piece) => {
                    meter.charge_bytes(piece.len())?;
                    // After a bad record the rest is dropped, but Lua runs to its end so that its state stays whole.
                    if received.is_ok() {
                        received = receive(&piece);
                    }
                }
                LuaMessage::Printed(line) => {
                    meter.charge_bytes(line.len() + 1)?;
                    if let Some(print) = &self.setup.printer {
                        print(&line.to_string());
                    }
                }
                LuaMessage::Answered => {
                    self.thread = Some(thread);
                    return received;
                }
                LuaMessage::OutOfMemory => return Err(meter.out_of_memory()),
                LuaMessage::Crashed(cause) => return Err(meter.blame(AdapterFault::Raised, cause)),
            }
        }
    }
}
