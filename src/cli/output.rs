//! Standard output and standard error. Results go to the first, as text or as JSON, and all else to the second.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::error::{Error, IoContext, Result};
use crate::storage::durable;
use crate::storage::format::write_json;
use crate::view::{Text, styles};
use crate::worlds::saved::STATE_FOLDER;

/// Work that is over sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(400);

pub(super) struct Output {
    pub is_json: bool,
    is_unabridged: bool,
    pub progress: Progress,
    /// The first failure to write to standard output.
    failure: RefCell<Option<io::Error>>,
}

/// A progress bar on a terminal. Anything that is printed clears it first.
#[derive(Clone)]
pub(super) struct Progress {
    started: Instant,
    bar: Arc<Mutex<Option<ProgressBar>>>,
}

impl Progress {
    pub fn show(&self, doing: &'static str, done: usize, total: Option<usize>) {
        if self.started.elapsed() < PATIENCE {
            return;
        }
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        if bar.as_ref().is_none_or(|bar| bar.message() != doing) {
            bar.take().inspect(ProgressBar::finish_and_clear);
            let template =
                if total.is_some() { "{msg} {bar:30} {human_pos}/{human_len}" } else { "{spinner} {msg}: {human_pos}" };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            *bar = Some(ProgressBar::new(total.unwrap_or(0) as u64).with_style(style).with_message(doing));
        }
        bar.iter().for_each(|bar| bar.set_position(done as u64));
    }

    fn clear(&self) {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner).take().inspect(ProgressBar::finish_and_clear);
    }

    pub fn remark(&self, text: &Text) {
        self.clear();
        // With standard error gone there is nowhere left to say so.
        drop(anstream::stderr().write_all(text.as_str().as_bytes()));
    }
}

impl Output {
    pub fn new(is_json: bool, is_unabridged: bool) -> Self {
        Self {
            is_json,
            is_unabridged,
            progress: Progress { started: Instant::now(), bar: Arc::default() },
            failure: RefCell::new(None),
        }
    }

    /// A command's result, in the form that was asked for.
    pub fn result(&self, json: &impl Serialize, text: impl FnOnce(&mut Text)) {
        if self.is_json { self.raw(|mut out| write_json(&mut out, json)) } else { self.text(text) }
    }

    /// Text on standard output, unless that is kept for JSON.
    pub fn text(&self, write: impl FnOnce(&mut Text)) {
        if !self.is_json {
            let text = self.compose(write);
            self.progress.clear();
            self.note_failure(anstream::stdout().write_all(text.as_str().as_bytes()));
        }
    }

    /// Bytes on standard output, as they are.
    pub fn raw(&self, write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>) {
        self.progress.clear();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        self.note_failure(write(&mut out).and_then(|()| out.flush()));
    }

    /// Text on standard error.
    pub fn remark(&self, write: impl FnOnce(&mut Text)) {
        self.progress.remark(&self.compose(write));
    }

    pub fn warn(&self, warning: impl Display) {
        self.remark(|text| {
            text.labelled(styles::WARNING, "Warning", warning);
        });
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
        self.failure
            .take()
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
            .when("write to", Path::new("standard output"))
    }

    fn compose(&self, write: impl FnOnce(&mut Text)) -> Text {
        let mut text = Text::new(self.is_unabridged);
        write(&mut text);
        text
    }

    fn note_failure(&self, written: io::Result<()>) {
        if let Err(error) = written {
            self.failure.borrow_mut().get_or_insert(error);
        }
    }
}

/// Writes a file whole or not at all. A device or a pipe is written as it is.
pub(super) fn write_file(path: &Path, fill: impl FnOnce(&mut std::fs::File) -> io::Result<()>) -> Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::File::create(path).and_then(|mut file| fill(&mut file)).when("write", path);
    }
    let Ok(existing) = dunce::canonicalize(path) else { return durable::replace(path, fill) };
    let is_source = existing.extension().is_some_and(|ending| {
        ["db", "sqlite", "dat", "toml", "lua"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    });
    if is_source && existing.metadata().is_ok_and(|found| found.len() > 0)
        || existing.iter().any(|part| part == STATE_FOLDER)
    {
        let message = format!("{} looks like a project's or a game's own file, and is not overwritten", path.display());
        return Err(Error::usage(message, "Name another file."));
    }
    durable::replace(&existing, fill)
}
