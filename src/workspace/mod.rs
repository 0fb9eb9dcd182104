//! A project as every front end uses it: a typed request in, and a typed result out.
//!
//! `call` is what one request has open, and `names` how it finds the Versions that it names. `misses` warns of a
//! request that names nothing, and `maps` spreads one over all of a world's maps. The other files each hold a group of
//! commands, and `json` gives their results the form that `--json` prints.

mod activity;
mod adapters;
mod areas;
mod attribution;
mod backups;
mod call;
mod capture;
mod check;
mod compare;
mod coverage;
mod files;
mod find;
mod import;
mod json;
mod keep_going;
mod listing;
mod losses;
mod maps;
mod masking;
mod misses;
mod names;
mod overview;
mod prepare;
mod proposal;
mod propose;
mod ranks;
mod rehearsal;
mod request;
mod settings;
mod setup;
mod staff;
mod summary;
mod take_back;
mod upkeep;
mod watch;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use activity::{ActivityLog, ActivityRequest, Forgotten};
pub use adapters::{AdapterList, AddedAdapter, NewAdapter, TriedAdapter};
pub use capture::{Capture, CaptureRequest, MapCapture, Vanished};
pub use check::{CheckReport, CheckRequest};
pub use compare::{Comparison, Comparisons, DiffRequest};
pub use coverage::Coverage;
pub use files::{DeltaExport, DeltaRequest, DeltaSaved, Export, PatchRequest, Patched, SnapshotSaved, read_ids};
pub use find::{FindRequest, Found, FoundObject, Stay, WayBack};
pub use import::{ImportPreview, ImportRequest, Imported, ImportedVersion, PreviewedVersion};
pub use keep_going::FailedAdapter;
pub use listing::{History, Shown, VersionLog};
pub use names::{Query, Resolved, VersionName, VersionRange};
pub use overview::{Column, Tile};
pub use proposal::{MapProposal, OperationReport, Proposal};
pub use ranks::{CappedProposal, Demand, NearbyRequest, Standing};
pub use rehearsal::Rehearsal;
pub use request::{ApplyRequest, DeployRequest, MigrateRequest, Request, RestoreRequest, UndoRequest};
pub use settings::{Observer, Settings};
pub use setup::{AgentInstall, WorldInfo};
pub use staff::{Invitation, Session};
pub use summary::{Day, PlaceSummary};
pub use upkeep::{Prune, PruneRequest, Tagged};

use crate::advice::Warning;
use crate::error::Result;
pub use crate::model::{MapScope, Selection};
use crate::project::Project;
use call::Call;

/// A project, with every command that mapledger has. It reads no environment variable and prints nothing.
///
/// It holds no lock and no open file between calls, so threads and other processes may use the project at once.
/// Each call that needs the history first completes or rolls back any restore that a crash interrupted.
///
/// ```no_run
/// use mapledger::{Approval, CaptureRequest, RestoreRequest, Selection, Settings, Workspace};
///
/// let workspace = Workspace::open("my-server", Settings::default().actor("ann"))?;
/// let main = Selection::default();
/// workspace.capture(&main, &CaptureRequest::default().tag("good"))?;
///
/// let proposal = workspace.propose(&main, RestoreRequest::new("good"))?.value;
/// println!("{} steps", proposal.plan().steps.len());
/// workspace.carry_out(proposal, &Approval::given())?;
/// # Ok::<(), mapledger::Error>(())
/// ```
pub struct Workspace {
    folder: PathBuf,
    settings: Settings,
    project: OnceLock<Project>,
}

/// A command's result, and what the user should be told with it. It serializes as its value.
#[derive(Debug, serde::Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The result.
    pub value: T,
    /// In the order in which they arose.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl Workspace {
    /// Opens the project in `folder`, or in the nearest folder above it that has one.
    ///
    /// The project file is read once. Open the project again to see an edit.
    pub fn open(folder: impl Into<PathBuf>, settings: Settings) -> Result<Self> {
        let workspace = Self::at(folder, settings);
        workspace.project()?;
        Ok(workspace)
    }

    /// As [`Workspace::open`], but looks for the project only when a call needs it.
    ///
    /// [`Workspace::init`] needs none, nor does a call that names only files.
    pub fn at(folder: impl Into<PathBuf>, settings: Settings) -> Self {
        Self { folder: folder.into(), settings, project: OnceLock::new() }
    }

    /// The folder that holds the project file.
    pub fn root(&self) -> Result<&Path> {
        Ok(&self.project()?.root)
    }

    fn project(&self) -> Result<&Project> {
        if let Some(project) = self.project.get() {
            return Ok(project);
        }
        let project = Project::find(&self.folder, &self.settings.access)?;
        Ok(self.project.get_or_init(|| project))
    }

    /// Runs one request, and gathers its warnings.
    fn answer<T>(&self, selection: &Selection, work: impl FnOnce(&mut Call<'_>) -> Result<T>) -> Result<Answer<T>> {
        let mut call = Call::new(self, selection);
        let result = work(&mut call);
        call.finish();
        match result {
            Ok(value) => Ok(Answer { value, warnings: call.into_warnings() }),
            Err(error) => {
                let repeat = Warning::MapsUnknown(error.to_string());
                for warning in call.warnings.iter().filter(|warning| **warning != repeat) {
                    self.settings.observer.warning(warning);
                }
                Err(error)
            }
        }
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("folder", &self.folder).finish_non_exhaustive()
    }
}
