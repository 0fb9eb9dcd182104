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
use crate::worlds::script::wire::Fields;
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
    /// The agent's clock at the greeting. Leases are in its time, so the two clocks need not agree.
    clock: (Instant, f64),
}

pub(crate) struct Greeting {
    pub session: String,
    pub map: Option<String>,
    pub(super) core: String,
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
        let (folder, agent) = (game.spool_folder(root), game.agent_folder(root));
        Self { folder, agent, allowance, session: String::new(), clock: (Instant::now(), 0.0) }
    }

    pub fn greet(&mut self, patience: Duration) -> Result<Greeting> {
        if !self.agent.is_dir() && !self.folder.is_dir() {
            return Err(Error::agent(AgentFault::Missing, "this world has no agent", Hint::InstallAgent));
        }
        create_folders(&self.folder).when("create", &self.folder)?;
        self.sweep();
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
            adapters: hashes
                .filter_map(|(name, hash)| Some((name.as_str()?.to_owned(), hash.as_str()?.to_owned())))
                .collect(),
        };
        self.session.clone_from(&greeting.session);
        self.clock = (Instant::now(), answer.get("time").and_then(Value::as_number).unwrap_or_default());
        Ok(greeting)
    }

    fn sweep(&self) {
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > ABANDONED);
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if entry.metadata().and_then(|found| found.modified()).is_ok_and(is_old) {
                drop(fs::remove_file(entry.path()));
            }
        }
    }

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
        let (mut heard, mut renewed, mut part) = (Instant::now(), Instant::now(), 1);
        loop {
            if renewed.elapsed() > RENEWAL {
                // On Windows this fails while the agent reads the file. The lease outlasts several tries.
                renewed = if exchange.renew_lease().is_ok() { Instant::now() } else { renewed };
            }
            match exchange.take(part)? {
                Some((kind, piece)) if kind == "more" || kind == "last" => {
                    receive(&piece)?;
                    if kind == "last" {
                        return Ok(());
                    }
                    (heard, part) = (Instant::now(), part + 1);
                }
                Some((kind, reason)) => {
                    let (kind, reason) = (
                        if kind == "declined" { AgentFault::Unreachable } else { AgentFault::Lost },
                        reason.to_str_lossy(),
                    );
                    return Err(Error::agent(kind, format!("the agent dropped the request: {reason}"), "Try again."));
                }
                None if heard.elapsed() > if part == 1 { patience } else { SILENCE_TIME } => {
                    return Err(exchange.give_up(part));
                }
                None => std::thread::sleep(POLL),
            }
        }
    }
}

impl Runtime for Spool {
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Allowance { budget_ms, limits } = self.allowance;
        let terms = Fields::default().with("session", self.session.as_str()).with("budget", budget_ms / 1000.0);
        let terms = terms.with("seconds", limits.time.as_secs_f64()).with("memory", limits.memory as f64);
        let mut size = 0;
        self.exchange("call", &[&terms.finish(), request].concat(), ANSWER_TIME, &mut |piece| {
            size += piece.len();
            if size > limits.memory {
                let message = format!("the reply is larger than the limit of {} MB of memory", limits.memory >> 20);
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
        let (draft, path) = (self.path("draft"), self.path(part));
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).when("write", &path)
    }

    fn renew_lease(&self) -> Result<()> {
        let (greeted, time) = self.spool.clock;
        self.put("lease", format!("{:.0}\n", time + greeted.elapsed().as_secs_f64() + LEASE_SECONDS).as_bytes())
    }

    /// The kind and content of a part of the reply, once it is there in full.
    fn take(&self, part: usize) -> Result<Option<(String, Vec<u8>)>> {
        let path = self.path(part);
        if !path.exists() {
            return Ok(None);
        }
        let content = match read_limited(&path, MAX_FILE_BYTES) {
            // On Windows, the game still has it open.
            Err(Error::Io { .. }) => return Ok(None),
            content => content?,
        };
        let frame = parse_frame(&content)?.map(|(kind, piece)| (kind.to_owned(), piece.to_vec()));
        if frame.is_some() {
            drop(fs::remove_file(path));
        }
        Ok(frame)
    }

    /// The agent writes its first part and then looks at the lease. This does the reverse, so one sees the other.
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
fn parse_frame(file: &[u8]) -> Result<Option<(&str, &[u8])>> {
    let Some((line, content)) = file.split_once_str(b"\n") else { return Ok(None) };
    let words: Vec<&str> = line.to_str().unwrap_or_default().splitn(5, ' ').collect();
    match words[..] {
        ["mapledger", protocol, ..] if protocol.parse() != Ok(PROTOCOL) => {
            Err(bad_protocol(format!("the agent speaks protocol {protocol:.9}, and this release speaks {PROTOCOL}")))
        }
        ["mapledger", _, kind, length]
            if length.parse().is_ok_and(|length| (content.len()..=MAX_FILE_BYTES as usize).contains(&length)) =>
        {
            Ok((length.parse() == Ok(content.len())).then_some((kind, content)))
        }
        _ => Err(bad_protocol("a file in the spool is not the agent's")),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_frame;

    #[test]
    fn no_prefix_of_a_frame_is_taken_for_a_frame() {
        let frame = b"mapledger 1 last 5\na\nb\0c";
        assert!((0..frame.len()).all(|length| parse_frame(&frame[..length]).unwrap().is_none()));
        assert_eq!(parse_frame(frame).unwrap(), Some(("last", &b"a\nb\0c"[..])));
    }

    #[test]
    fn other_protocols_and_absurd_lengths_are_refused() {
        for frame in ["mapledger 2 last 0\n", "mapledger 1 last 99999999999\n", "mapledger 1 last 1\nab", "junk\n"] {
            assert_eq!(parse_frame(frame.as_bytes()).unwrap_err().kind(), "agent_protocol", "{frame}");
        }
    }
}
