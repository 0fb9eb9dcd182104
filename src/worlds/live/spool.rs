//! The host's end of the spool.
//!
//! A request runs only while its lease is in the future, and the host renews that as long as it waits. So a
//! request whose host gave up, or was killed, is never run later.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bstr::ByteSlice;

use super::Game;
use crate::advice::Hint;
use crate::error::{AdapterError, AdapterFault, AgentFault, Error, IoContext, Result};
use crate::model::Value;
use crate::storage::durable::{absent_as_none, create_folders};
use crate::storage::format::text::read_limited;
use crate::worlds::host::Limits;
use crate::worlds::saved::unique_name;
use crate::worlds::script::wire::WireTable;
use crate::worlds::script::{Runtime, decode_value};

const PROTOCOL: u32 = 1;
/// How long an agent has to take a request up.
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(5);
/// How long it may then be silent. It writes at least once a second while it can.
const SILENCE_TIME: Duration = Duration::from_secs(10);
const LEASE_SECONDS: f64 = 4.0;
const RENEWAL: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(2);
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Files of this age belong to a host that was killed while no agent ran.
const ABANDONED: Duration = Duration::from_secs(120);

/// What the agent may spend on a request.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Allowance {
    pub budget_ms: f64,
    pub limits: Limits,
}

pub(crate) struct Spool {
    folder: PathBuf,
    agent: PathBuf,
    allowance: Allowance,
    session: String,
    clock: AgentClock,
}

/// The agent's time, counted on from its greeting. Leases are in that time, so the two clocks need not agree.
struct AgentClock {
    greeted: Instant,
    seconds_at_greeting: f64,
}

impl AgentClock {
    fn starting_at(seconds: f64) -> Self {
        Self { greeted: Instant::now(), seconds_at_greeting: seconds }
    }

    fn now(&self) -> f64 {
        self.seconds_at_greeting + self.greeted.elapsed().as_secs_f64()
    }
}

/// One file of a reply.
#[derive(Debug, PartialEq)]
struct Frame {
    /// `more` or `last` for a part of the reply. Any other kind drops the request, and its content says why.
    kind: String,
    content: Vec<u8>,
}

impl Frame {
    fn into_error(self) -> Error {
        // A request that was declined never began.
        let fault = if self.kind == "declined" { AgentFault::Unreachable } else { AgentFault::Lost };
        Error::agent(fault, format!("the agent dropped the request: {}", self.content.to_str_lossy()), "Try again.")
    }
}

pub(crate) struct Greeting {
    pub session: String,
    pub map: Option<String>,
    pub(super) core: String,
    pub(super) answers_adapt: bool,
    /// The hash of each adapter file, by name.
    pub(super) adapters: BTreeMap<String, String>,
}

/// One request's files, which go when it does.
struct Exchange<'a> {
    spool: &'a Spool,
    id: String,
}

fn bad_protocol(message: impl Into<String>) -> Error {
    Error::agent(AgentFault::Protocol, message, Hint::InstallAgent)
}

impl Spool {
    pub fn new(root: &Path, game: Game, allowance: Allowance) -> Self {
        Self {
            folder: game.spool_folder(root),
            agent: game.agent_folder(root),
            allowance,
            session: String::new(),
            clock: AgentClock::starting_at(0.0),
        }
    }

    pub fn greet(&mut self, patience: Duration) -> Result<Greeting> {
        if !self.agent.is_dir() && !self.folder.is_dir() {
            return Err(Error::agent(AgentFault::Missing, "this world has no agent", Hint::InstallAgent));
        }
        create_folders(&self.folder).when("create", &self.folder)?;
        self.remove_abandoned_files();
        let mut answer = Vec::new();
        self.exchange("hello", &[], patience, &mut |piece| {
            answer.extend_from_slice(piece);
            Ok(())
        })?;
        let answer = decode_value(&answer).ok_or_else(|| bad_protocol("the agent's greeting makes no sense"))?;
        let text = |key: &str| answer.get(key).and_then(Value::as_str).map(str::to_owned);
        if let Some(problem) = text("problem") {
            return Err(Error::agent(
                AgentFault::Failed,
                format!("the agent cannot work: {problem}"),
                "Mend that, and restart the server.",
            ));
        }
        let hashes = answer.get("adapters").and_then(Value::as_table).into_iter().flat_map(|table| table.iter());
        let greeting = Greeting {
            session: text("session").ok_or_else(|| bad_protocol("the agent's greeting has no session"))?,
            map: text("map"),
            core: text("core").unwrap_or_default(),
            answers_adapt: answer.get("ops").is_some_and(|ops| ops.get("adapt").is_some()),
            adapters: hashes
                .filter_map(|(name, hash)| Some((name.as_str()?.to_owned(), hash.as_str()?.to_owned())))
                .collect(),
        };
        self.session.clone_from(&greeting.session);
        self.clock = AgentClock::starting_at(answer.get("time").and_then(Value::as_number).unwrap_or_default());
        Ok(greeting)
    }

    fn remove_abandoned_files(&self) {
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > ABANDONED);
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if entry.metadata().and_then(|found| found.modified()).is_ok_and(is_old) {
                drop(fs::remove_file(entry.path()));
            }
        }
    }

    /// Sends a request and hands over each part of the reply. The agent has `patience` to write the first.
    fn exchange(
        &self,
        kind: &str,
        payload: &[u8],
        patience: Duration,
        receive: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let exchange = Exchange { spool: self, id: unique_name() };
        exchange.renew_lease()?;
        exchange.put(
            "request",
            &[format!("mapledger {PROTOCOL} {kind} {}\n", payload.len()).as_bytes(), payload].concat(),
        )?;
        let mut renewed = Instant::now();
        let mut heard = Instant::now();
        let mut part = 1;
        loop {
            // On Windows a renewal fails while the agent reads the file. The lease outlasts several tries.
            if renewed.elapsed() > RENEWAL && exchange.renew_lease().is_ok() {
                renewed = Instant::now();
            }
            let Some(frame) = exchange.take(part)? else {
                let allowed_silence = if part == 1 { patience } else { SILENCE_TIME };
                if heard.elapsed() > allowed_silence {
                    return Err(exchange.give_up(part));
                }
                std::thread::sleep(POLL);
                continue;
            };
            match frame.kind.as_str() {
                "more" => receive(&frame.content)?,
                "last" => return receive(&frame.content),
                _ => return Err(frame.into_error()),
            }
            heard = Instant::now();
            part += 1;
        }
    }
}

impl Runtime for Spool {
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Allowance { budget_ms, limits } = self.allowance;
        let terms = WireTable::default()
            .with("session", self.session.as_str())
            .with("budget", budget_ms / 1000.0)
            .with("seconds", limits.time.as_secs_f64())
            .with("memory", limits.memory as f64);
        let mut size = 0;
        self.exchange("call", &[&terms.finish(), request].concat(), ANSWER_TIME, &mut |piece| {
            size += piece.len();
            if size > limits.memory {
                let message = format!("the reply is larger than the limit of {} MB of memory", limits.memory >> 20);
                // Only the parser of the reply knows which adapter it was, so `Scripts` fills that in.
                return Err(AdapterError::new(AdapterFault::Limit, "", message).into());
            }
            receive(piece)
        })
    }
}

impl Exchange<'_> {
    fn path(&self, part: impl std::fmt::Display) -> PathBuf {
        self.spool.folder.join(format!("{}-{part}.dat", self.id))
    }

    fn put(&self, part: &str, content: &[u8]) -> Result<()> {
        let draft = self.path("draft");
        let path = self.path(part);
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).when("write", &path)
    }

    fn renew_lease(&self) -> Result<()> {
        self.put("lease", format!("{:.0}\n", self.spool.clock.now() + LEASE_SECONDS).as_bytes())
    }

    /// A part of the reply, once it is there in full.
    fn take(&self, part: usize) -> Result<Option<Frame>> {
        let path = self.path(part);
        if !path.exists() {
            return Ok(None);
        }
        let content = match read_limited(&path, MAX_FILE_BYTES) {
            // On Windows, the game still has it open.
            Err(Error::Io { .. }) => return Ok(None),
            content => content?,
        };
        let frame = parse_frame(&content)?;
        if frame.is_some() {
            drop(fs::remove_file(path));
        }
        Ok(frame)
    }

    /// Withdraws the request, and says whether any of it may have run.
    ///
    /// The agent writes its first part and then checks the lease. This removes the lease and then checks for that
    /// part. So if there is none, the agent is sure to find the lease gone, and will not run the request.
    fn give_up(&self, part: usize) -> Error {
        let is_withdrawn = absent_as_none(fs::remove_file(self.path("lease"))).is_ok();
        if part == 1 && is_withdrawn && !self.path(1).exists() {
            return Error::agent(
                AgentFault::Unreachable,
                format!("no agent answers in {}", self.spool.folder.display()),
                Hint::StartServer,
            );
        }
        Error::agent(AgentFault::Lost, "the server stopped answering", "Check the server's log, and start it again.")
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        drop(fs::remove_file(self.path("lease")));
        for entry in fs::read_dir(&self.spool.folder).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(self.id.as_bytes()) {
                drop(fs::remove_file(entry.path()));
            }
        }
    }
}

/// A file is `mapledger <protocol> <kind> <length>`, a newline, and that many bytes. `None` while it is shorter.
fn parse_frame(file: &[u8]) -> Result<Option<Frame>> {
    let Some((line, content)) = file.split_once_str(b"\n") else { return Ok(None) };
    let words: Vec<&str> = line.to_str().unwrap_or_default().splitn(5, ' ').collect();
    let foreign = || bad_protocol("a file in the spool is not the agent's");
    if let ["mapledger", protocol, ..] = words[..]
        && protocol.parse() != Ok(PROTOCOL)
    {
        return Err(bad_protocol(format!(
            "the agent speaks protocol {protocol:.9}, and this release speaks {PROTOCOL}"
        )));
    }
    let ["mapledger", _, kind, length] = words[..] else { return Err(foreign()) };
    let length: usize = length.parse().map_err(|_| foreign())?;
    if length < content.len() || length as u64 > MAX_FILE_BYTES {
        return Err(foreign());
    }
    if content.len() < length {
        return Ok(None);
    }
    Ok(Some(Frame { kind: kind.to_owned(), content: content.to_vec() }))
}

#[cfg(test)]
mod tests {
    use super::{Frame, parse_frame};

    #[test]
    fn no_prefix_of_a_frame_is_taken_for_a_frame() {
        let frame = b"mapledger 1 last 5\na\nb\0c";
        assert!((0..frame.len()).all(|length| parse_frame(&frame[..length]).unwrap().is_none()));
        assert_eq!(parse_frame(frame).unwrap(), Some(Frame { kind: "last".to_owned(), content: b"a\nb\0c".to_vec() }));
    }

    #[test]
    fn other_protocols_and_absurd_lengths_are_refused() {
        for frame in ["mapledger 2 last 0\n", "mapledger 1 last 99999999999\n", "mapledger 1 last 1\nab", "junk\n"] {
            assert_eq!(parse_frame(frame.as_bytes()).unwrap_err().kind(), "agent_protocol", "{frame}");
        }
    }
}
