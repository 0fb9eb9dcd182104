//! A capture in a process of its own, so that over months of watching no leak and no stuck adapter can add up.
//!
//! The watcher writes a [`Job`] to the worker's standard input, and reads a list of [`Finished`] from its standard
//! output. Both ends are this file, and neither is meant for scripts. Warnings go straight to standard error.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Context, Exit};
use crate::advice::sentences;
use crate::error::{Error, IoContext, Result};
use crate::workspace::{CaptureRequest, MapCapture, Selection};
use crate::{Counts, VersionId};

/// The hidden command that [`serve`] answers to.
pub(super) const COMMAND: &str = "capture-worker";

#[derive(Serialize, Deserialize)]
struct Job {
    selection: Selection,
    request: CaptureRequest,
}

/// How the capture of one map ended, or how the whole capture failed.
#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub ending: CaptureEnding,
    /// What `watch --json` prints of it.
    pub json: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum CaptureEnding {
    Stored { version: VersionId, map: String, counts: Counts, objects: usize },
    Unchanged { map: String },
    Failed { message: String, hint: String },
}

/// A capture under way.
pub(super) struct Worker {
    program: PathBuf,
    process: Child,
    reply: JoinHandle<serde_json::Result<Vec<Finished>>>,
}

impl Worker {
    pub fn start(context: &Context, request: &CaptureRequest) -> Result<Self> {
        let program = std::env::current_exe().when("find", Path::new("mapledger"))?;
        let mut command = Command::new(&program);
        command.arg("-C").arg(context.workspace.root()?).arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().when("run", &program)?;
        let input = process.stdin.take().expect("it was piped");
        let output = process.stdout.take().expect("it was piped");
        let job = Job { selection: context.selection.clone(), request: request.clone() };
        let reply = std::thread::spawn(move || {
            serde_json::to_writer(input, &job)?;
            serde_json::from_reader(io::BufReader::new(output))
        });
        Ok(Self { program, process, reply })
    }

    pub fn is_finished(&self) -> bool {
        self.reply.is_finished()
    }

    /// A capture may be killed at any moment: it is stored whole or not at all.
    pub fn kill(mut self) -> Result<()> {
        self.process.kill().when("end", &self.program)?;
        self.process.wait().when("end", &self.program)?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Finished>> {
        let status = self.process.wait().when("wait for", &self.program)?;
        if let Ok(Ok(reply)) = self.reply.join() {
            return Ok(reply);
        }
        let message = format!("the capture ended with {status}");
        let json = json!({ "error": { "kind": "capture_ended", "message": message, "hint": "" } });
        Ok(vec![Finished { ending: CaptureEnding::Failed { message, hint: String::new() }, json }])
    }
}

/// The worker's side.
pub(super) fn serve(context: &Context) -> Result<Exit> {
    let job: Job =
        serde_json::from_reader(io::stdin()).map_err(io::Error::from).when("read", Path::new("standard input"))?;
    let reply = match context.workspace.capture(&job.selection, &job.request) {
        Ok(answer) => context.warn(answer).maps.iter().map(captured).collect(),
        Err(error) => vec![failed(context, &error)],
    };
    context.out.raw(|out| Ok(serde_json::to_writer(out, &reply)?));
    Ok(Exit::Done)
}

fn captured(capture: &MapCapture) -> Finished {
    let map = capture.version.map().to_owned();
    let ending = if capture.is_new {
        CaptureEnding::Stored { version: capture.version.id(), map, counts: capture.counts(), objects: capture.objects }
    } else {
        CaptureEnding::Unchanged { map }
    };
    Finished { ending, json: json!(capture) }
}

fn failed(context: &Context, error: &Error) -> Finished {
    let line = context.out.command_line();
    let ending = CaptureEnding::Failed { message: error.to_string(), hint: sentences(&error.hints(), line) };
    Finished { ending, json: json!(error.to_json(line)) }
}
