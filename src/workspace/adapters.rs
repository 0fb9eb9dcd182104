//! For adapters' authors: listing, starting and checking adapters.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

use super::call::{Call, OpenWorld};
use super::{Answer, Selection, Workspace};
use crate::advice::Hint;
use crate::error::{Error, Result};
use crate::model::registry::Registry;
use crate::ops::check::{Finding, Severity, across_restart, check_live, check_saved};
use crate::project::new_adapter;
use crate::worlds::host::Printer;
use crate::worlds::script::BUNDLED;

/// A world's adapters.
#[derive(Debug)]
#[non_exhaustive]
pub struct AdapterList {
    /// Those that it has, whether or not they need the running game.
    pub adapters: Registry,
    /// The bundled ones that it does not have.
    pub unused: Vec<&'static str>,
}

/// An adapter that was just written.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NewAdapter {
    /// Its id.
    pub adapter: String,
    /// The files that were written or added to, relative to the project. The adapter's own is the first.
    pub files: Vec<String>,
    /// Whether its world is a live one, so that its fixture is reached only offline.
    #[serde(skip)]
    pub is_world_live: bool,
}

/// What to check. The default compares captures of all adapters.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CheckRequest {
    /// Whether to try create, update and remove too, on a scratch copy of the world.
    pub roundtrip: bool,
    /// Whether to keep a capture, and compare the ids with the one kept before a restart.
    pub across_restart: bool,
    /// Varies the clock, the orders and the generator's seeds.
    pub seed: u64,
    /// The adapters to check; none means all.
    pub adapters: Vec<String>,
}

/// What a check found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// By adapter, the gravest first.
    pub findings: Vec<Finding>,
    /// The adapters that were checked.
    pub adapters: Vec<String>,
    /// What could not be tried.
    pub notes: Vec<String>,
}

impl CheckReport {
    /// Whether any finding is more than a warning.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}

impl Workspace {
    /// What each of the selected world's adapters declares.
    pub fn adapters(&self, selection: &Selection) -> Result<Answer<AdapterList>> {
        self.answer(selection, |call| {
            let adapters = call.declared_adapters()?;
            let unused = BUNDLED.iter().map(|(name, _)| *name).filter(|name| !adapters.contains_key(*name)).collect();
            Ok(AdapterList { adapters, unused })
        })
    }

    /// Writes a working adapter and its fixture, and adds them to the project file.
    pub fn new_adapter(&self, selection: &Selection, id: &str) -> Result<Answer<NewAdapter>> {
        self.answer(selection, |call| {
            let world = call.world()?;
            // A broken adapter is no reason not to start another.
            let taken: Vec<String> = call.declared_adapters().unwrap_or_default().into_keys().collect();
            let files = new_adapter(call.project()?, world, id, &taken)?;
            Ok(NewAdapter { adapter: id.to_owned(), files, is_world_live: world.live })
        })
    }

    /// Looks for adapters whose captures of an unchanged world differ. It writes to neither world nor history.
    pub fn check(&self, selection: &Selection, request: &CheckRequest) -> Result<Answer<CheckReport>> {
        self.answer(selection, |call| {
            let world = call.world()?;
            if request.roundtrip && selection.is_live(world) {
                return Err(Error::usage("a running game has no scratch copy for the round trip", Hint::CheckOffline));
            }
            call.is_trial = true;
            call.hooks.printer = each_line_once(call.hooks.printer.clone());
            let mut opened = call.open_selected(None)?;
            let seed = (request.seed ^ request.seed >> 32) as u32;
            let mut findings = match &mut opened {
                OpenWorld::Saved(saved) => check_saved(saved, &request.adapters, seed, request.roundtrip)?,
                OpenWorld::Live(live) => check_live(live, &request.adapters)?,
            };
            if request.across_restart {
                let name = format!("restart-{:.16}.jsonl", blake3::hash(world.name.as_bytes()).to_hex().as_str());
                let kept = call.project()?.state_folder().join(name);
                // Opened again, since the first has a made-up session and clock by now.
                across_restart(call.open_selected(None)?.world(), &kept, &mut findings)?;
            }
            call.warnings.extend(opened.world().take_warnings());
            let adapters = findings.adapters.clone();
            let notes = findings.notes.clone();
            Ok(CheckReport { findings: findings.into_list(), adapters, notes })
        })
    }
}

impl Call<'_> {
    /// Loads the adapters in this process, so that no server need run.
    pub fn adapters_in_host(&mut self) -> Result<Registry> {
        self.is_trial = true;
        self.saved_world(self.world()?, "")?.scripts.declared().cloned()
    }

    /// An adapter that loads only in its game is asked there.
    fn declared_adapters(&mut self) -> Result<Registry> {
        self.adapters_in_host().or_else(|error| match self.open_selected(None) {
            Ok(OpenWorld::Live(mut live)) => live.scripts.declared().cloned(),
            _ => Err(error),
        })
    }
}

/// A check captures many times, and each capture would print the same.
fn each_line_once(print: Printer) -> Printer {
    let printed = Mutex::new(BTreeSet::new());
    Arc::new(move |line: &str| {
        let is_new = printed.lock().unwrap_or_else(PoisonError::into_inner).insert(line.to_owned());
        if is_new {
            print(line);
        }
    })
}
