//! The processes that run errands. A stuck adapter holds up only its own, which is ended when nobody waits for it.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::errand::{Errand, PROGRESS};
use super::reply::Reply;

/// The hidden command that a worker runs as.
pub(crate) const COMMAND: &str = "web-worker";
/// How many run at once, of each of the two kinds.
const LANE_WIDTH: usize = 4;
const QUEUE_TIME: Duration = Duration::from_secs(30);
/// Far beyond the adapters' own limits, which end one that is stuck.
const SILENCE_TIME: Duration = Duration::from_hours(1);

/// Gives what runs this program as a worker, with its input and output piped.
pub(super) type Launch = Box<dyn Fn() -> std::process::Command + Send + Sync>;

pub(super) struct Workers {
    launch: Launch,
    /// Those that read only the history never wait behind one that runs adapters.
    history_lane: Semaphore,
    world_lane: Semaphore,
}

/// It is killed when this is dropped.
pub(super) struct Worker {
    _process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

fn broken(cause: impl std::fmt::Display) -> Reply {
    let message = format!("the work broke off: {cause}");
    Reply::failure(
        StatusCode::INTERNAL_SERVER_ERROR,
        "worker_ended",
        message,
        "The timeline shows whether anything was done.",
    )
}

impl Workers {
    pub fn new(launch: Launch) -> Self {
        Self { launch, history_lane: Semaphore::new(LANE_WIDTH), world_lane: Semaphore::new(LANE_WIDTH) }
    }

    pub async fn turn_for(&self, errand: &Errand) -> Result<SemaphorePermit<'_>, Reply> {
        let lane = if errand.touches_world() { &self.world_lane } else { &self.history_lane };
        let busy = || {
            Reply::failure(
                StatusCode::SERVICE_UNAVAILABLE,
                "busy",
                "the server is busy with other work",
                "Try again in a moment.",
            )
        };
        timeout(QUEUE_TIME, lane.acquire()).await.ok().and_then(Result::ok).ok_or_else(busy)
    }

    pub fn start(&self) -> Result<Worker, Reply> {
        let mut command = Command::from((self.launch)());
        command.kill_on_drop(true);
        let mut process = command.spawn().map_err(broken)?;
        let input = process.stdin.take().expect("it was piped");
        let output = BufReader::new(process.stdout.take().expect("it was piped"));
        Ok(Worker { _process: process, input, output })
    }

    pub async fn run(&self, errand: &Errand) -> Result<Reply, Reply> {
        let _turn = self.turn_for(errand).await?;
        self.start()?.run(errand, drop).await
    }
}

impl Worker {
    /// It is an error unless the status is 200.
    pub async fn run(&mut self, errand: &Errand, mut on_progress: impl FnMut(Reply)) -> Result<Reply, Reply> {
        let line = serde_json::to_string(errand).expect("an errand always serialises") + "\n";
        self.input.write_all(line.as_bytes()).await.map_err(broken)?;
        loop {
            let mut line = Vec::new();
            timeout(SILENCE_TIME, self.output.read_until(b'\n', &mut line)).await.map_err(broken)?.map_err(broken)?;
            let status =
                line.get(..3).filter(|_| line.ends_with(b"\n")).and_then(|code| StatusCode::from_bytes(code).ok());
            let status = status.ok_or_else(|| broken("its process has ended"))?;
            let reply = Reply { status, body: Bytes::from(line).split_off(4) };
            match status {
                PROGRESS => on_progress(reply),
                StatusCode::OK => return Ok(reply),
                _ => return Err(reply),
            }
        }
    }
}
