use std::time::{Duration, Instant};

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::watching::{Wakeup, Watcher};
use crate::cli::worker::{CaptureEnding, Finished, Worker};
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::CaptureRequest;
use crate::{Counts, Warning};

/// How long saved data must be left alone before it is captured.
const SETTLING: Duration = Duration::from_secs(1);
/// How often a capture under way is looked at.
const POLL: Duration = Duration::from_millis(20);

#[derive(Args)]
pub(in crate::cli) struct Watch {
    /// How often to capture, such as 30s, 5m or 1h
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = period)]
    every: Duration,
    /// Capture only this adapter
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
    /// In a running game, take a single server step for each capture
    #[arg(long)]
    atomic: bool,
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let duration =
        text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .filter(jiff::SignedDuration::is_positive)
        .map(|duration| duration.unsigned_abs())
        .ok_or("expected a time such as 30s, 5m or 1h")
}

impl Watch {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let request = CaptureRequest {
            if_changed: true,
            adapters: self.adapter.clone(),
            atomic: self.atomic,
            ..CaptureRequest::default()
        };
        let scope = context.warn(context.workspace.watch_scope(&context.selection, &request)?);
        let folder = scope.folder.clone();
        let mut watcher = Watcher::new(move |path| scope.is_data(path))?;
        if let Some(folder) = folder
            && let Err(problem) = watcher.watch(&folder, true)
        {
            let text = format!("only the schedule applies, since the world's files cannot be watched: {problem}");
            context.out.warn_all(&[Warning::Text(text)]);
        }

        let mut log = WatchLog { context, last_failure: None };
        let mut due = Instant::now();
        let mut wakeup = Wakeup::Due;
        while wakeup != Wakeup::Signal {
            if wakeup == Wakeup::Due {
                due = Instant::now() + self.every;
            }
            let worker = Worker::start(context, &request)?;
            while !worker.is_finished() {
                match watcher.wait(Some(Instant::now() + POLL), Duration::ZERO) {
                    Wakeup::Signal => return worker.kill().map(|()| Exit::Done),
                    // The capture may have read the file before this change.
                    Wakeup::Changed => due = due.min(Instant::now() + SETTLING),
                    Wakeup::Due => {}
                }
            }
            for finished in worker.finish()? {
                log.note(&finished, wakeup);
            }
            wakeup = watcher.wait(Some(due), SETTLING);
        }
        Ok(Exit::Done)
    }
}

/// Prints only news: a line for every change of a file could itself change a file, and so go on for ever.
struct WatchLog<'a> {
    context: &'a Context<'a>,
    last_failure: Option<CaptureEnding>,
}

impl WatchLog<'_> {
    fn note(&mut self, finished: &Finished, wakeup: Wakeup) {
        let ending = &finished.ending;
        let last_failure = self.last_failure.take();
        let line = match ending {
            CaptureEnding::Stored { version, map, counts, objects } => {
                let Counts { added, changed, removed } = counts;
                format!("stored Version {version} of {map}: +{added} ~{changed} -{removed}, {objects} in all")
            }
            CaptureEnding::Unchanged { .. } if last_failure.is_none() => return,
            CaptureEnding::Unchanged { map } => format!("{map} can be read again, and has not changed"),
            CaptureEnding::Failed { message, hint } => {
                self.last_failure = Some(ending.clone());
                if self.last_failure == last_failure && wakeup != Wakeup::Due {
                    return;
                }
                format!("failed: {message}. {hint}")
            }
        };
        self.context.out.result(&finished.json, |text| {
            text.line(format_args!("{}  {line}", view::local_time(Timestamp::now(), &TimeZone::system())));
        });
    }
}
