use std::time::{Duration, Instant};

use clap::Args;

use crate::cli::watching::{Pace, Wakeup, Watcher, stamp_all};
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::view::styles;
use crate::workspace::{CheckRequest, Workspace};

/// How long an editor is given to finish saving.
const QUIET_TIME: Duration = Duration::from_millis(100);

#[derive(Args)]
pub(in crate::cli) struct Check {
    /// Also try every write on a scratch copy, and see that it touches nothing else
    #[arg(long)]
    roundtrip: bool,
    /// Fail for a warning too, and for an adapter with no objects
    #[arg(long)]
    strict: bool,
    /// Run again whenever an adapter, the fixture or the project file is saved
    #[arg(long)]
    watch: bool,
    /// Keep a capture, and after a restart compare the ids with it
    #[arg(long, conflicts_with = "watch")]
    across_restart: bool,
    /// Vary the clock, the orders and the generator's seeds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Check only this adapter
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
}

impl Check {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        if self.watch { self.keep_checking(context) } else { self.check(context, &context.workspace) }
    }

    fn check(&self, context: &Context, workspace: &Workspace) -> Result<Exit> {
        let request = CheckRequest {
            roundtrip: self.roundtrip,
            across_restart: self.across_restart,
            seed: self.seed,
            adapters: self.adapter.clone(),
            strict: self.strict,
        };
        let report = context.warn(workspace.check(&context.selection, &request)?);
        context.out.result(&report, |text| view::check::report(text, &report));
        Ok(if report.has_failed() { Exit::Found } else { Exit::Done })
    }

    fn keep_checking(&self, context: &Context) -> Result<Exit> {
        let watcher = Watcher::new()?;
        loop {
            // The project file is read anew, since it may be what was saved.
            let workspace = context.reopen();
            let sources = stamp_all(workspace.source_files(&context.selection)?);
            if let Err(error) = self.check(context, &workspace) {
                context.out.error(&error);
            }
            context.out.remark(|text| {
                text.add(styles::FAINT, "Watching for changes; Ctrl-C ends.").end().end();
            });
            let pace = Pace { quiet: QUIET_TIME, patience: 10 * QUIET_TIME, not_before: Instant::now(), due: None };
            if watcher.wait(&sources, &pace) == Wakeup::Signal {
                return Ok(Exit::Done);
            }
        }
    }
}
