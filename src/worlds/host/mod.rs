//! Runs adapters in this process, in LuaJIT, on saved data.
//!
//! Lua has a thread of its own. The calling thread converts its records as they come, and is its watchdog:
//! nothing can interrupt a slow pattern inside C, but the caller can stop waiting for it.

mod bridge;
mod limits;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use limits::Limits;

use crate::error::{AdapterError, AdapterFault, Error, Result};
use crate::worlds::script::{Runtime, Script};

/// Recursion through C functions such as `string.gsub` takes this much before Lua's own limit ends it.
const STACK_BYTES: usize = 256 << 20;

/// What `ctx.files` and `ctx.sql` reach. An error is raised in the adapter.
pub(crate) trait Disk: Send {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, String>;
    fn list(&mut self, path: &str) -> Result<Vec<String>, String>;
    /// Writes a file, or with `None` removes it.
    fn write(&mut self, path: &str, content: Option<Vec<u8>>) -> Result<(), String>;
    /// The rows, encoded for Lua. The query gives up once `stop` is set.
    fn sql(&mut self, query: Query<'_>, stop: &Arc<AtomicBool>) -> Result<Vec<u8>, String>;
}

pub(crate) struct Query<'a> {
    pub text: &'a str,
    pub parameters: Vec<Parameter>,
    pub may_write: bool,
}

pub(crate) enum Parameter {
    Null,
    Number(f64),
    Bytes(Vec<u8>),
}

/// Takes what adapters `print`.
pub(crate) type Printer = Arc<dyn Fn(&str) + Send + Sync>;

/// All that it takes to make the Lua state, again if need be.
#[derive(Clone)]
pub(crate) struct Setup {
    pub map: String,
    pub adapters: Vec<Script>,
    pub fixture: Option<Script>,
    pub disk: Arc<Mutex<dyn Disk>>,
    pub limits: Limits,
    pub printer: Option<Printer>,
    /// For `check`: how the clock, the generator and `pairs` behave while loading, encoded for Lua.
    pub conditions: Option<Vec<u8>>,
    /// Whether the process ends soon after an overrun. Then the JIT may run, whose loops no hook can stop.
    pub is_short_lived: bool,
}

/// What the Lua thread tells the caller.
enum Message {
    /// This adapter's code runs from now on.
    Entered(String),
    Piece(Vec<u8>),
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
    messages: Receiver<Message>,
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
        let (outbox, messages): (SyncSender<Message>, _) = mpsc::sync_channel(256);
        let (setup, stop) = (self.setup.clone(), Arc::new(AtomicBool::new(false)));
        let stopped = stop.clone();
        let serve = move || bridge::serve(&setup, &inbox, &outbox, &stopped);
        let spawned = std::thread::Builder::new().name("lua".to_owned()).stack_size(STACK_BYTES).spawn(serve);
        spawned
            .map_err(|error| AdapterError::new(AdapterFault::Raised, "host", format!("cannot start Lua: {error}")))?;
        Ok(LuaThread { requests, messages, stop })
    }
}

impl Runtime for Host {
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // After an overrun or a crash the thread is dropped, so the next call starts afresh.
        let thread = self.thread.take().map_or_else(|| self.spawn(), Ok)?;
        drop(thread.requests.send(request.to_vec()));
        let limits = self.setup.limits;
        let mut spent: BTreeMap<String, (Duration, usize)> = BTreeMap::new();
        let (mut adapter, mut since, mut received) = ("host".to_owned(), Instant::now(), Ok(()));
        loop {
            let (time, bytes) = spent.entry(adapter.clone()).or_default();
            let overrun = |message: String| Error::from(AdapterError::new(AdapterFault::Limit, &adapter, message));
            *time += std::mem::replace(&mut since, Instant::now()).elapsed();
            let message = match limits.time.checked_sub(*time) {
                Some(left) => thread.messages.recv_timeout(left),
                None => Err(RecvTimeoutError::Timeout),
            };
            match message {
                Ok(Message::Entered(next)) => {
                    *time += std::mem::replace(&mut since, Instant::now()).elapsed();
                    adapter = next;
                }
                Ok(Message::Piece(piece)) if *bytes + piece.len() <= limits.memory => {
                    *bytes += piece.len();
                    // Lua runs on to its end after a bad record, so that its state stays whole.
                    received = received.and_then(|()| receive(&piece));
                }
                Ok(Message::Answered) => {
                    self.thread = Some(thread);
                    return received;
                }
                Ok(Message::Piece(_) | Message::OutOfMemory) => {
                    return Err(overrun(format!(
                        "it used more than its limit of {} MB of memory",
                        limits.memory >> 20
                    )));
                }
                Err(RecvTimeoutError::Timeout) => {
                    return Err(overrun(format!(
                        "it ran for longer than its limit of {} s",
                        limits.time.as_secs_f64()
                    )));
                }
                Ok(Message::Crashed(cause)) => {
                    return Err(AdapterError::new(AdapterFault::Raised, &adapter, cause).into());
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(AdapterError::new(AdapterFault::Raised, &adapter, "Lua ended").into());
                }
            }
        }
    }
}
