//! A capture in a process of its own, so that over months of watching no leak and no stuck adapter can add up.
//!
//! The watcher writes a [`Job`] to the worker's standard input, and reads a [`Reply`] from its standard output.
//! Warnings go straight to standard error. Neither is meant for scripts, but after an upgrade a running watcher starts
//! the new program, so their fields are only ever added to.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::child::Launcher;
use super::output::Stderr;
use super::watching::{FileStamp, Stamps};
use super::{Context, Exit};
use crate::advice::sentences;
use crate::error::{Error, IoContext, Result};
use crate::workspace::{Capture, CaptureRequest, MapCapture, Observer, Selection};
use crate::{Counts, Progress, VersionId, Warning, view};

/// The hidden command that [`serve`] answers to.
pub(super) const COMMAND: &str = "capture-worker";

#[derive(Serialize, Deserialize)]
struct Job {
    selection: Selection,
    request: CaptureRequest,
    /// Whether to look for stores that are not covered.
    #[serde(default)]
    surveys: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub captures: Vec<Finished>,
    /// What the adapters read, as it was just before they did.
    pub sources: Vec<(PathBuf, FileStamp)>,
    /// The tables and patterns that a survey found not to be covered.
    #[serde(default)]
    pub uncovered: Vec<String>,
}

impl Reply {
    pub fn has_failed(&self) -> bool {
        self.captures.iter().any(|finished| finished.ending.is_failure())
    }

    /// For a worker that gave no reply.
    fn ended(message: String) -> Self {
        let json = json!({ "error": { "kind": "capture_ended", "message": message, "hint": "" } });
        let ending = CaptureEnding::Failed { message, hint: String::new() };
        Self { captures: vec![Finished { ending, json }], sources: Vec::new(), uncovered: Vec::new() }
    }
}

/// How the capture of one map ended, or how an adapter or the whole capture failed.
#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub ending: CaptureEnding,
    /// What `watch --json` prints of it.
    pub json: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum CaptureEnding {
    Stored {
        version: VersionId,
        map: String,
        counts: Counts,
        objects: usize,
        blocks: Option<usize>,
        changed_nodes: Option<usize>,
    },
    Unchanged {
        map: String,
    },
    Failed {
        message: String,
        hint: String,
    },
}

impl CaptureEnding {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

/// A capture under way, or the reason why it did not start.
pub(super) struct Worker(io::Result<Running>);

struct Running {
    process: Child,
    reply: JoinHandle<serde_json::Result<Reply>>,
}

impl Worker {
    pub fn start(launcher: &Launcher, selection: &Selection, request: &CaptureRequest, surveys: bool) -> Self {
        let job = Job { selection: selection.clone(), request: request.clone(), surveys };
        Self(launcher.command(COMMAND).spawn().map(|mut process| {
            let input = process.stdin.take().expect("it was piped");
            let output = process.stdout.take().expect("it was piped");
            let reply = std::thread::spawn(move || {
                serde_json::to_writer(input, &job)?;
                serde_json::from_reader(io::BufReader::new(output))
            });
            Running { process, reply }
        }))
    }

    pub fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, |running| running.reply.is_finished())
    }

    /// A capture may be killed at any moment: it is stored whole or not at all.
    pub fn kill(self) {
        if let Ok(Running { mut process, .. }) = self.0 {
            // Either fails only if it has ended by itself.
            drop(process.kill());
            drop(process.wait());
        }
    }

    pub fn finish(self) -> Reply {
        let Running { mut process, reply } = match self.0 {
            Ok(running) => running,
            Err(error) => return Reply::ended(format!("the capture did not start: {error}")),
        };
        match (process.wait(), reply.join()) {
            (_, Ok(Ok(reply))) => reply,
            (Ok(status), _) => Reply::ended(format!("the capture ended with {status}")),
            (Err(error), _) => Reply::ended(format!("the capture was lost: {error}")),
        }
    }
}

/// The worker's side.
pub(super) fn serve(context: &Context) -> Result<Exit> {
    let job: Job =
        serde_json::from_reader(io::stdin()).map_err(io::Error::from).when("read", Path::new("standard input"))?;
    let observer = SourceNoter { stderr: context.out.stderr.clone(), sources: Arc::default() };
    observer.opening(&job.selection);
    let captures = match context.observed_by(observer.clone()).capture(&job.selection, &job.request) {
        Ok(mut answer) => {
            // The watcher reports these, and knows whether they are news.
            answer.warnings.retain(|warning| !matches!(warning, Warning::AdapterFailed { .. }));
            endings(context, &context.warn(answer))
        }
        Err(error) => vec![failed(context, &error)],
    };
    let sources = std::mem::take(&mut *observer.sources.lock().unwrap_or_else(PoisonError::into_inner));
    // JSON cannot hold a path that is not Unicode. Such a source is left to the schedule.
    let sources = sources.into_iter().filter(|(path, _)| path.to_str().is_some()).collect();
    let uncovered = if job.surveys { uncovered_stores(context, &job.selection) } else { Vec::new() };
    context.out.raw(|out| Ok(serde_json::to_writer(out, &Reply { captures, sources, uncovered })?));
    Ok(Exit::Done)
}

/// What keeps a survey from working is for the capture to report.
fn uncovered_stores(context: &Context, selection: &Selection) -> Vec<String> {
    let stores = context.workspace.survey(selection).map(|answer| answer.value.uncovered).unwrap_or_default();
    stores.iter().map(|store| view::stores::source(store.kind, &store.source)).collect()
}

/// Notes what adapters read, and passes all else on.
#[derive(Clone)]
struct SourceNoter {
    stderr: Stderr,
    sources: Arc<Mutex<Stamps>>,
}

impl Observer for SourceNoter {
    fn reading(&self, path: &Path) {
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        if !sources.contains_key(path) {
            sources.insert(path.to_owned(), FileStamp::of(path));
        }
    }

    fn progress(&self, progress: Progress) {
        self.stderr.progress(progress);
    }

    fn opening(&self, world: &Selection) {
        self.stderr.opening(world);
    }

    fn print(&self, text: &str) {
        self.stderr.print(text);
    }

    fn warning(&self, warning: &Warning) {
        self.stderr.warning(warning);
    }
}

/// Each map, and then each failure once.
fn endings(context: &Context, capture: &Capture) -> Vec<Finished> {
    let mut endings: Vec<Finished> = capture.maps.iter().map(captured).collect();
    for (index, failure) in capture.failed.iter().enumerate() {
        if !capture.failed[..index].iter().any(|earlier| earlier.is_like(failure)) {
            endings.push(failed(context, &failure.error));
        }
    }
    endings
}

fn captured(capture: &MapCapture) -> Finished {
    let map = capture.version.map().to_owned();
    let ending = if capture.is_new {
        CaptureEnding::Stored {
            version: capture.version.id(),
            map,
            counts: capture.counts(),
            objects: capture.objects,
            blocks: capture.version.map_blocks(),
            changed_nodes: capture.version.changed_nodes(),
        }
    } else {
        CaptureEnding::Unchanged { map }
    };
    Finished { ending, json: json!(capture) }
}

fn failed(context: &Context, error: &Error) -> Finished {
    let line = &context.out.command_line();
    let ending = CaptureEnding::Failed { message: error.to_string(), hint: sentences(&error.hints(), line) };
    Finished { ending, json: json!(error.to_json(line)) }
}
