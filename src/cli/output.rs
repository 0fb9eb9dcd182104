//! Standard output and standard error. Results go to the first, as text or as JSON, and all else to the second.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::advice::{CommandLine, Progress, Warning};
use crate::error::{Error, IoContext, Result};
use crate::storage::format::write_json;
use crate::view::{self, Text, styles};
use crate::workspace::{Answer, Observer, Selection};

/// Work that is over sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(400);

pub(super) struct Output {
    pub is_json: bool,
    pub stderr: Stderr,
    /// The first failure to write to standard output.
    failure: RefCell<Option<io::Error>>,
}

/// Standard error, which any thread may write to. On a terminal it has a progress bar, which text clears first.
#[derive(Clone)]
pub(super) struct Stderr {
    is_unabridged: bool,
    /// It follows the command to each world that it opens.
    command_line: Arc<Mutex<CommandLine>>,
    started: Instant,
    bar: Arc<Mutex<Option<ProgressBar>>>,
}

impl Output {
    pub fn new(is_json: bool, is_unabridged: bool, command_line: CommandLine) -> Self {
        let command_line = Arc::new(Mutex::new(command_line));
        let stderr = Stderr { is_unabridged, command_line, started: Instant::now(), bar: Arc::default() };
        Self { is_json, stderr, failure: RefCell::new(None) }
    }

    /// A command's result in the form that was asked for, and then its warnings.
    pub fn answer<T: Serialize>(&self, answer: &Answer<T>, describe: impl FnOnce(&mut Text, &T)) {
        self.result(&answer.value, |text| describe(text, &answer.value));
        self.warn_all(&answer.warnings);
    }

    pub fn result(&self, json: &impl Serialize, describe: impl FnOnce(&mut Text)) {
        if self.is_json {
            self.raw(|mut out| write_json(&mut out, json));
        } else {
            self.text(describe);
        }
    }

    /// Text on standard output, unless that is kept for JSON.
    pub fn text(&self, write: impl FnOnce(&mut Text)) {
        if self.is_json {
            return;
        }
        let text = self.stderr.compose(write);
        self.stderr.clear_bar();
        self.note_failure(anstream::stdout().write_all(text.as_str().as_bytes()));
    }

    /// Bytes on standard output, as they are.
    pub fn raw(&self, write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>) {
        self.stderr.clear_bar();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        self.note_failure(write(&mut out).and_then(|()| out.flush()));
    }

    /// Text on standard error.
    pub fn remark(&self, write: impl FnOnce(&mut Text)) {
        self.stderr.write(write);
    }

    pub fn warn_all(&self, warnings: &[Warning]) {
        for warning in warnings {
            self.stderr.warning(warning);
        }
    }

    pub fn error(&self, error: &Error) {
        self.result(&error.to_json(&self.command_line()), |text| {
            if let Error::Incomplete { report, maps, .. } = error {
                view::plan::failure(text, report, maps);
            }
        });
        if !self.is_json || self.outcome().is_err() {
            self.remark(|text| view::advice::error(text, error));
        }
    }

    pub fn command_line(&self) -> CommandLine {
        self.stderr.command_line().clone()
    }

    /// Has the commands that are suggested from now on name this Version.
    pub fn name_version(&self, typed: &str) {
        let mut line = self.stderr.command_line();
        *line = line.clone().version(typed);
    }

    /// Has the commands that are suggested from now on deploy that Version to this world.
    pub fn name_deploy_target(&self, world: &str) {
        let mut line = self.stderr.command_line();
        *line = line.clone().deploying_to(world);
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// Anything but a yes is a no.
    pub fn ask(&self, question: impl Display) -> bool {
        self.remark(|text| {
            text.add(styles::BOLD, question).plain(" [y/N] ");
        });
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Whether all that was printed arrived. A reader that has gone, such as `head`, is no failure.
    pub fn outcome(&self) -> Result<()> {
        match self.failure.take() {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).when("write to", Path::new("standard output"))
            }
            _ => Ok(()),
        }
    }

    fn note_failure(&self, written: io::Result<()>) {
        if let Err(error) = written {
            self.failure.borrow_mut().get_or_insert(error);
        }
    }
}

impl Stderr {
    fn compose(&self, write: impl FnOnce(&mut Text)) -> Text {
        let mut text = Text::new(self.is_unabridged, self.command_line().clone());
        write(&mut text);
        text
    }

    fn write(&self, write: impl FnOnce(&mut Text)) {
        let text = self.compose(write);
        self.clear_bar();
        // With standard error gone there is nowhere left to say so.
        drop(anstream::stderr().write_all(text.as_str().as_bytes()));
    }

    fn command_line(&self) -> MutexGuard<'_, CommandLine> {
        self.command_line.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn clear_bar(&self) {
        if let Some(bar) = self.bar().take() {
            bar.finish_and_clear();
        }
    }

    fn show_wait(&self, doing: &'static str) {
        self.clear_bar();
        self.bar().insert(ProgressBar::new_spinner().with_message(doing)).tick();
    }

    fn show_bar(&self, doing: &'static str, done: usize, total: Option<usize>) {
        if self.started.elapsed() < PATIENCE {
            return;
        }
        let mut shown = self.bar();
        if let Some(other) = shown.take_if(|bar| bar.message() != doing) {
            other.finish_and_clear();
        }
        shown.get_or_insert_with(|| new_bar(doing, total)).set_position(done as u64);
    }
}

fn new_bar(doing: &'static str, total: Option<usize>) -> ProgressBar {
    let template = match total {
        Some(_) => "{msg} {bar:30} {human_pos}/{human_len}",
        None => "{spinner} {msg}: {human_pos}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::new(total.unwrap_or(0) as u64).with_style(style).with_message(doing)
}

impl Observer for Stderr {
    fn progress(&self, progress: Progress) {
        match progress {
            Progress::Reading(objects) => self.show_bar("Reading objects", objects, None),
            Progress::ReadingMap(blocks) => self.show_bar("Reading map blocks", blocks, None),
            Progress::AwaitingSave => self.show_wait("Waiting for the server to save its map"),
            Progress::Writing(done, total) => self.show_bar("Applying", done, Some(total)),
            Progress::Verifying(done, total) => self.show_bar("Verifying", done, Some(total)),
        }
    }

    fn opening(&self, world: &Selection) {
        let mut line = self.command_line();
        *line = line.about(world);
    }

    fn print(&self, printed: &str) {
        self.write(|text| {
            for line in printed.split('\n') {
                text.line(line.replace('\t', "  "));
            }
        });
    }

    fn warning(&self, warning: &Warning) {
        self.write(|text| view::advice::warning(text, warning));
    }
}
