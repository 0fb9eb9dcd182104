//! From the global flags and the environment to a workspace.

use std::env;
use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Exit;
use super::keyring::UserKeyring;
use super::output::Output;
use crate::error::{Error, Result};
use crate::workspace::{Answer, MapScope, Observer, Selection, Settings, VersionName, Workspace};
use crate::{Clock, CommandLine, web};

/// The first of these that is set names the actor. Under `sudo`, `USER` would always be root.
const ACTOR_VARIABLES: [&str; 4] = ["MAPLEDGER_ACTOR", "SUDO_USER", "USER", "USERNAME"];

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
    /// Cover every map of the world, as `all_maps = true` does
    #[arg(long, global = true, conflicts_with = "map")]
    pub all_maps: bool,
    /// Work on the saved data of a live world
    #[arg(long, global = true)]
    pub offline: bool,
    /// Say that a server which is reached over SFTP is stopped, so that its saved data may be written
    #[arg(long, global = true)]
    pub server_stopped: bool,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// Show long lists and values in full
    #[arg(long, global = true)]
    pub all: bool,
    /// The command's filters as they were typed: a flag, its value, and so on.
    #[arg(skip)]
    pub typed_filters: Vec<String>,
}

impl Globals {
    pub fn command_line(&self) -> CommandLine {
        CommandLine::new(self.folder.as_deref(), &self.selection())
    }

    fn selection(&self) -> Selection {
        let scope = if self.all_maps { MapScope::All } else { MapScope::AsConfigured };
        Selection { world: self.world.clone(), map: self.map.clone(), offline: self.offline, scope }
    }

    fn folder(&self) -> &Path {
        self.folder.as_deref().unwrap_or(Path::new("."))
    }
}

/// What every command is given.
pub(super) struct Context<'a> {
    pub globals: &'a Globals,
    pub out: &'a Output,
    pub workspace: Workspace,
    pub selection: Selection,
    pub keyring: UserKeyring,
    settings: Settings,
}

impl<'a> Context<'a> {
    pub fn new(globals: &'a Globals, out: &'a Output) -> Result<Self> {
        let keyring = UserKeyring::from_environment();
        let mut settings = Settings::default()
            .clock(UserClock::from_environment()?)
            .observer(out.stderr.clone())
            .keyring(keyring.clone())
            .server_stopped(globals.server_stopped);
        if let Some(actor) =
            ACTOR_VARIABLES.iter().filter_map(|name| env::var(name).ok()).find(|actor| !actor.is_empty())
        {
            settings = settings.actor(actor);
        }
        let workspace = Workspace::at(globals.folder(), settings.clone().short_lived(true));
        Ok(Self { globals, out, workspace, selection: globals.selection(), keyring, settings })
    }

    pub fn folder(&self) -> &Path {
        self.globals.folder()
    }

    /// For a command that keeps running: a workspace that reads the project file anew.
    pub fn reopen(&self) -> Workspace {
        Workspace::at(self.folder(), self.settings.clone())
    }

    /// A workspace that tells another observer than standard error.
    pub fn observed_by(&self, observer: impl Observer + 'static) -> Workspace {
        Workspace::at(self.folder(), self.settings.clone().short_lived(true).observer(observer))
    }

    /// A workspace that records someone else than this process's user.
    pub fn acting_for(&self, actor: String) -> Workspace {
        Workspace::at(self.folder(), self.settings.clone().short_lived(true).actor(actor))
    }

    /// Is one of the web server's workers.
    pub fn run_web_errands(&self) -> Exit {
        let open = |settings: Settings| Workspace::at(self.folder(), settings.short_lived(true));
        web::run_errands(
            std::io::stdin().lock(),
            std::io::stdout(),
            std::sync::Arc::new(self.out.stderr.clone()),
            &self.settings,
            open,
        );
        Exit::Done
    }

    /// Where alerts go, if that is kept out of the project file.
    pub fn webhook(&self) -> Option<String> {
        env::var("MAPLEDGER_WEBHOOK").ok().filter(|address| !address.is_empty())
    }

    /// Prints an answer's warnings, and gives its value.
    pub fn warn<T>(&self, answer: Answer<T>) -> T {
        self.out.warn_all(&answer.warnings);
        answer.value
    }

    /// A file to read: in the current folder, or else in that of `-C`.
    pub fn input(&self, path: &Path) -> PathBuf {
        let in_project = self.folder().join(path);
        if !path.exists() && in_project.exists() { in_project } else { path.to_owned() }
    }

    /// The Version that the command is about, which the commands that it suggests then name too.
    pub fn main_version(&self, typed: &str) -> VersionName {
        self.out.name_version(typed);
        self.version(typed)
    }

    /// On the command line, a Version may be a file too.
    pub fn version(&self, typed: &str) -> VersionName {
        let file = self.input(typed.as_ref());
        if typed.contains(['/', '\\']) {
            VersionName::File(file)
        } else {
            VersionName::StoredOrFile { name: typed.to_owned(), file }
        }
    }
}

/// The system's time and zone. `MAPLEDGER_NOW` stands in for the time.
struct UserClock {
    fixed_time: Option<Timestamp>,
}

impl UserClock {
    fn from_environment() -> Result<Self> {
        let Ok(text) = env::var("MAPLEDGER_NOW") else { return Ok(Self { fixed_time: None }) };
        match text.parse() {
            Ok(time) => Ok(Self { fixed_time: Some(time) }),
            Err(_) => {
                Err(Error::usage("MAPLEDGER_NOW is no time", "Give one such as 2026-12-24T18:00:00Z, or unset it."))
            }
        }
    }
}

impl Clock for UserClock {
    fn now(&self) -> Timestamp {
        self.fixed_time.unwrap_or_else(Timestamp::now)
    }

    fn zone(&self) -> TimeZone {
        TimeZone::system()
    }
}
