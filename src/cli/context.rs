//! What the global flags say, and the project, store and world that follow from them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::output::Output;
use crate::changes::plan::UpAxis;
use crate::error::{Error, Result};
use crate::model::{DEFAULT_WORLD, Place};
use crate::ops::close_journal;
use crate::project::{Access, Opened, Project, WorldConfig};
use crate::storage::store::Store;
use crate::view::Text;
use crate::worlds::World;
use crate::worlds::script::Progress;

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(super) struct Globals {
    /// Look for the project in DIR and above, not in the current folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// Use this world of the project, not its first
    #[arg(long, value_name = "NAME", global = true)]
    pub world: Option<String>,
    /// Use this map, not the world's own
    #[arg(long, value_name = "NAME", global = true)]
    pub map: Option<String>,
    /// Work on the saved data of a live world
    #[arg(long, global = true)]
    pub offline: bool,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// Show long lists and values in full
    #[arg(long, global = true)]
    pub all: bool,
}

pub(super) struct Context {
    pub globals: Globals,
    pub out: Output,
    project: OnceCell<Project>,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self { out: Output::new(globals.json, globals.all), globals, project: OnceCell::new() }
    }

    pub fn folder(&self) -> &Path {
        self.globals.folder.as_deref().unwrap_or(Path::new("."))
    }

    /// A file to read: in the current folder, or else in that of `-C`.
    pub fn input(&self, path: &Path) -> PathBuf {
        Some(self.folder().join(path))
            .filter(|other| !path.exists() && other.exists())
            .unwrap_or_else(|| path.to_owned())
    }

    pub fn project(&self) -> Result<&Project> {
        match self.project.get() {
            Some(project) => Ok(project),
            None => Project::find(self.folder()).map(|project| self.project.get_or_init(|| project)),
        }
    }

    pub fn world(&self) -> Result<&WorldConfig> {
        self.project()?.world(self.globals.world.as_deref())
    }

    /// The store, once any restore that a crash interrupted has been dealt with.
    pub fn store(&self) -> Result<Store> {
        let project = self.project()?;
        let mut store = project.store()?.with_time(fixed_time()?).with_actor(None);
        for config in &project.worlds {
            let mut world = project.bare_world(config, "");
            // History stays readable even so. Whatever needs that world meets the error again.
            close_journal(&mut world, &mut store).unwrap_or_else(|error| {
                self.out.warn(format_args!("an interrupted restore of {} is still open: {error}", config.name))
            });
            self.warn_of(&mut world);
        }
        Ok(store)
    }

    /// What `latest` means, with no world opened.
    pub fn place(&self, store: &Store) -> Result<Place> {
        let world = self.world()?;
        let configured = self.project()?.default_map(world);
        // A running game names its own map, so the newest Version is the best guide.
        let last_seen = || {
            Ok::<_, Error>(
                store
                    .log(1, |version| version.place.world == world.name)?
                    .versions
                    .pop()
                    .map(|version| version.place.map),
            )
        };
        let map = match (&self.globals.map, configured) {
            (Some(map), _) => Some(map.clone()),
            (None, Some(map)) if !world.live || self.globals.offline => Some(map),
            (None, configured) => last_seen()?.or(configured),
        };
        Ok(Place { world: world.name.clone(), map: map.unwrap_or_default() })
    }

    pub fn access(&self) -> Access {
        let (printing, reporting) = (self.out.progress.clone(), self.out.progress.clone());
        let print = move |output: &str| {
            let mut text = Text::default();
            output.split('\n').for_each(|line| {
                text.line(line.replace('\t', "  "));
            });
            printing.remark(&text);
        };
        let progress = move |progress| match progress {
            Progress::Reading(objects) => reporting.show("Reading objects", objects, None),
            Progress::Writing(done, total) => reporting.show("Applying", done, Some(total)),
        };
        Access {
            named_map: self.globals.map.clone(),
            offline: self.globals.offline,
            printer: Some(Arc::new(print)),
            progress: Some(Arc::new(progress)),
            is_short_lived: true,
        }
    }

    pub fn open(&self, implied_map: Option<&str>) -> Result<Opened> {
        self.project()?.open(self.world()?, implied_map, &self.access())
    }

    /// Runs `work` on a world, and then prints its warnings, whether that failed or not.
    pub fn with<T>(&self, opened: &mut Opened, work: impl FnOnce(&mut dyn World) -> Result<T>) -> Result<T> {
        let result = work(opened.world());
        self.warn_of(opened.world());
        result
    }

    pub fn warn_of(&self, world: &mut dyn World) {
        world.take_warnings().into_iter().for_each(|warning| self.out.warn(warning));
    }

    /// The up axis of a world's game. Without a project it is Garry's Mod's.
    pub fn up_axis(&self, world: Option<&str>) -> UpAxis {
        let config = self.project().ok().and_then(|project| project.world(world).or(project.world(None)).ok());
        config.map_or(UpAxis::Z, |config| config.game.up())
    }

    /// The first words of a command that restores on `place`.
    pub fn restore_command(&self, place: &Place) -> Vec<String> {
        let first = self.project().map_or(DEFAULT_WORLD, |project| &project.worlds[0].name);
        let is_ours = self.project().is_ok_and(|project| project.world(Some(&place.world)).is_ok());
        let world = (is_ours && place.world != first).then(|| format!("--world={}", place.world));
        ["mapledger".to_owned()].into_iter().chain(world).chain(["restore".to_owned()]).collect()
    }
}

/// `MAPLEDGER_NOW` stands in for the clock, in tests and to date an imported backup.
fn fixed_time() -> Result<Option<jiff::Timestamp>> {
    let bad = |_| Error::usage("MAPLEDGER_NOW is no time", "Give one such as 2026-12-24T18:00:00Z, or unset it.");
    std::env::var("MAPLEDGER_NOW").ok().map(|time| time.parse().map_err(bad)).transpose()
}
