use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use serde_json::json;

use crate::cli::watching::{Wakeup, Watcher};
use crate::cli::{Context, Ended, Exit, report};
use crate::error::{Error, IoContext};
use crate::ops::check::{Severity, across_restart, check_live, check_saved};
use crate::project::{Opened, PROJECT_FILE};
use crate::view::{listings, styles};

#[derive(Args)]
pub(in crate::cli) struct Check {
    /// Also try create, update and remove, on a scratch copy of the world
    #[arg(long)]
    roundtrip: bool,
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
    pub fn run(&self, context: &Context) -> Ended {
        if self.watch { self.keep_checking(context) } else { self.check(context) }
    }

    fn check(&self, context: &Context) -> Ended {
        let (project, world, mut access) = (context.project()?, context.world()?, context.access());
        if self.roundtrip && world.live && !context.globals.offline {
            return Err(Error::usage(
                "a running game has no scratch copy for the round trip",
                "Add --offline to try it on the saved data and the fixture.",
            ));
        }
        // Each of the many captures would print the same.
        let (print, printed) = (access.printer.take(), Mutex::new(BTreeSet::new()));
        access.printer = Some(Arc::new(move |line: &str| {
            let is_new = printed.lock().unwrap_or_else(PoisonError::into_inner).insert(line.to_owned());
            print.iter().filter(|_| is_new).for_each(|print| print(line));
        }));
        access.is_short_lived = !self.watch;
        let mut opened = project.open(world, None, &access)?;
        let mut findings = match &mut opened {
            Opened::Saved(saved) => {
                check_saved(saved, &self.adapter, (self.seed ^ self.seed >> 32) as u32, self.roundtrip)
            }
            Opened::Live(live) => check_live(live, &self.adapter),
        }?;
        if self.across_restart {
            let kept = project
                .state_folder()
                .join(format!("restart-{:.16}.jsonl", blake3::hash(world.name.as_bytes()).to_hex().as_str()));
            across_restart(project.open(world, None, &access)?.world(), &kept, &mut findings)?;
        }
        context.warn_of(opened.world());
        let (adapters, notes, findings) = (findings.adapters.clone(), findings.notes.clone(), findings.into_list());
        let result = json!({ "findings": findings, "adapters": adapters, "notes": notes });
        context.out.result(&result, |text| listings::findings(text, &findings, &adapters, &notes));
        Ok(if findings.iter().any(|finding| finding.severity == Severity::Error) { Exit::Found } else { Exit::Done })
    }

    fn keep_checking(&self, context: &Context) -> Ended {
        let start = dunce::canonicalize(context.folder()).when("open", context.folder())?;
        let root = start
            .ancestors()
            .find(|folder| folder.join(PROJECT_FILE).exists())
            .map_or_else(|| context.project().map(|project| &*project.root), Ok)?;
        let is_source = |path: &Path| {
            path.ends_with(PROJECT_FILE) || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("lua"))
        };
        let mut watcher = Watcher::new(is_source)?;
        loop {
            // The project file is read anew, since it may be what was saved.
            let fresh = Context::new(context.globals.clone());
            // Folders are watched, not files, so that an editor may save through a rename.
            for folder in source_folders(&fresh).iter().map(PathBuf::as_path).chain([root]) {
                drop(watcher.watch(folder, false));
            }
            if let Err(error) = self.check(&fresh) {
                report(&fresh.out, &error);
            }
            fresh.out.remark(|text| {
                text.add(styles::FAINT, "Watching for changes; Ctrl-C ends.").end().end();
            });
            if watcher.wait(None, Duration::from_millis(100)) == Wakeup::Signal {
                return Ok(Exit::Done);
            }
        }
    }
}

fn source_folders(context: &Context) -> Vec<PathBuf> {
    let Ok((project, world)) = context.project().and_then(|project| Ok((project, context.world()?))) else {
        return Vec::new();
    };
    let paths = world.adapters.iter().chain(&world.fixture).map(|entry| project.root.join(&entry.0));
    paths.map(|path| if path.is_dir() { path } else { crate::storage::durable::folder_of(&path).to_owned() }).collect()
}
