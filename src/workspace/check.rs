//! The check of a world's adapters.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

use super::call::{Call, OpenWorld};
use super::{Answer, Selection, Workspace};
use crate::advice::Hint;
use crate::error::{Error, Result};
use crate::model::Snapshot;
use crate::model::terrain::MAP_ADAPTER;
use crate::ops::check::{
    Finding, Findings, SavedCheck, Severity, Tried, Waived, across_restart, check_live, check_saved,
};
use crate::storage::store::Version;
use crate::worlds::host::Printer;

/// How many of a map's newest Versions are looked through for records to try an `upgrade` on.
const VERSIONS_SEARCHED: usize = 200;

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
    /// Whether a warning fails the check too, as does an adapter that gave it nothing to try.
    pub strict: bool,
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
    /// How much of each adapter was tried.
    pub tried: Vec<Tried>,
    /// The findings that the project file waives.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Waived>,
    /// Whether the check was strict.
    #[serde(skip)]
    pub is_strict: bool,
}

impl CheckReport {
    /// Whether any finding is more than a warning.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// Whether there is an error; or, in a strict check, any finding or no adapter.
    pub fn has_failed(&self) -> bool {
        self.has_errors() || self.is_strict && (!self.findings.is_empty() || self.adapters.is_empty())
    }
}

impl Workspace {
    /// Looks for adapters whose captures of an unchanged world differ. It writes to neither world nor history.
    pub fn check(&self, selection: &Selection, request: &CheckRequest) -> Result<Answer<CheckReport>> {
        let mut selection = selection.clone();
        let world = self.project()?.world(selection.world.as_deref())?;
        if request.roundtrip && selection.is_live(world) {
            if world.fixtures().is_empty() {
                return Err(Error::usage("a running game has no scratch copy for the round trip", Hint::CheckOffline));
            }
            selection.offline = true;
        }
        self.answer(&selection, |call| {
            call.is_trial = true;
            call.hooks.printer = each_line_once(call.hooks.printer.clone());
            let mut opened = call.open_selected(None)?;
            let mut findings = Findings::new(world.waive.clone());
            if opened.drop_whole_map() {
                let note = format!("{MAP_ADAPTER} is built in, and has no Lua to check");
                if request.adapters.iter().any(|adapter| adapter == MAP_ADAPTER) {
                    return Err(Error::usage(note, "Name another adapter, or none."));
                }
                findings.notes.push(note);
            }
            call.run_check(&mut opened, request, &mut findings)?;
            if request.across_restart {
                let name = format!("restart-{:.16}.jsonl", blake3::hash(world.name.as_bytes()).to_hex().as_str());
                let kept = call.project()?.state_folder().join(name);
                // Opened again, since the first has a made-up session and clock by now.
                let mut reopened = call.open_selected(None)?;
                reopened.drop_whole_map();
                across_restart(reopened.world(), &kept, &mut findings)?;
            }
            if request.strict {
                findings.note_untried_adapters();
            }
            call.warnings.extend(opened.world().take_warnings());
            let (listed, waived) = findings.take_list();
            let Findings { adapters, notes, tried, .. } = findings;
            Ok(CheckReport { findings: listed, adapters, notes, tried, waived, is_strict: request.strict })
        })
    }
}

impl Call<'_> {
    fn run_check(&mut self, opened: &mut OpenWorld, request: &CheckRequest, findings: &mut Findings) -> Result<()> {
        let place = opened.place();
        let saved = match opened {
            OpenWorld::Saved(saved) => saved,
            OpenWorld::Live(live) => return check_live(live, &request.adapters, findings),
        };
        let mut check = SavedCheck {
            adapters: &request.adapters,
            seed: (request.seed ^ request.seed >> 32) as u32,
            with_roundtrip: request.roundtrip,
            maps: self.world()?.maps(),
            history: Vec::new(),
        };
        let can_upgrade = saved.scripts.declared()?.values().any(|adapter| adapter.can_upgrade);
        if request.roundtrip && can_upgrade && self.project()?.has_history() {
            check.history = self.versions_of_each_adapter_version(|version| version.place == place)?;
        }
        check_saved(saved, &check, findings)
    }

    /// The newest Version of each mixture of adapters' versions, as far as those can be read.
    fn versions_of_each_adapter_version(&mut self, wanted: impl Fn(&Version) -> bool) -> Result<Vec<Snapshot>> {
        let store = self.store()?;
        let mut mixtures = BTreeSet::new();
        let mut found = Vec::new();
        for snapshot in
            store.log(VERSIONS_SEARCHED, wanted)?.versions.iter().flat_map(|version| store.snapshot(version))
        {
            let versions = snapshot.header.adapters.iter().map(|(id, stamp)| (id.clone(), stamp.version_number()));
            if !snapshot.records.is_empty() && mixtures.insert(versions.collect::<Vec<_>>()) {
                found.push(snapshot);
            }
        }
        Ok(found)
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
