//! Tries an adapter's writes on a scratch copy, through the same planning and verifying as a restore.
//!
//! This file moves the copy from state to state, and the others each hold a group of trials. `writes` removes,
//! creates and updates with values that the adapter has itself captured, as `rotation` deals them out, and `losses`
//! then looks at the files and rows. `probes` makes up a value for each `field` that this left untried. `links`
//! gives objects new ids, `callbacks` tries the other callbacks, and `sources` takes the adapter's data away.

mod callbacks;
mod field;
mod links;
mod losses;
mod probes;
mod rotation;
mod sources;
mod writes;

use std::collections::BTreeSet;

use super::findings::{Explanation, Findings};
use super::kinds::FindingKind;
use crate::changes::diff::{Aliases, diff};
use crate::changes::identity::Source;
use crate::changes::plan::{Plan, Reading, RestoreOptions, Step, StepResult, plan_restore, verify};
use crate::error::{AdapterError, Error, Issue, Result};
use crate::model::registry::Adapter;
use crate::model::{Record, RecordBuf, Records, Snapshot};
use crate::ops::other_maps::{OtherMaps, Transition};
use crate::ops::part::relink;
use crate::worlds::saved::{SavedWorld, Sources};
use crate::worlds::{Batch, World, Written};
use losses::OwnData;

pub(super) struct RoundTrip<'a> {
    world: &'a mut SavedWorld,
    findings: &'a mut Findings,
    id: &'a str,
    adapter: Adapter,
    /// The world before any trial.
    original: Snapshot,
    /// What the adapter read for that.
    sources: Sources,
    tables: Vec<String>,
    other_maps: OtherMaps,
    /// The copy as the trial in hand has left it.
    now: Reading,
    /// The new ids that objects have been given in that trial.
    aliases: Aliases,
    own_data: OwnData,
    called: BTreeSet<&'static str>,
}

/// What came of some steps that ran.
struct Moved {
    /// How the objects do not read back as written.
    mismatches: Vec<Issue>,
    /// The objects that changed although no step was for them.
    bystanders: Vec<String>,
}

/// The error is the adapter's, in a step or in the capture after it.
type Attempted = std::result::Result<Moved, Box<AdapterError>>;

/// Tells an adapter's failure, which is what trials are looking for, from one that ends the check.
fn tolerating_adapter<T>(result: Result<T>) -> Result<std::result::Result<T, Box<AdapterError>>> {
    match result {
        Err(Error::Adapter(error)) => Ok(Err(error)),
        other => other.map(Ok),
    }
}

impl<'a> RoundTrip<'a> {
    /// `maps` are the world's, and `history` some of this map's Versions.
    pub fn run(
        world: &'a mut SavedWorld,
        findings: &'a mut Findings,
        id: &'a str,
        maps: &[String],
        history: &[Snapshot],
    ) -> Result<()> {
        let only = [id.to_owned()];
        world.reset_scratch();
        let (original, sources) = world.noting_sources(|world| world.read(&only));
        let original = original?;
        let tables = world.tables_read();
        let other_maps = OtherMaps::read(world, maps, &[&original.header.map], &only);
        let registry = world.adapters()?;
        let mut trip = Self {
            world,
            findings,
            id,
            adapter: registry[id].clone(),
            now: Reading { snapshot: original.clone(), registry },
            original,
            sources,
            tables,
            other_maps,
            aliases: Aliases::default(),
            own_data: OwnData::default(),
            called: BTreeSet::new(),
        };
        trip.run_trials(history)?;
        trip.findings.add_tried(id, trip.called, trip.other_maps.len());
        Ok(())
    }

    fn run_trials(&mut self, history: &[Snapshot]) -> Result<()> {
        if self.original.records.is_empty() {
            self.remark("there is no object to try the round trip on");
        } else {
            self.try_writes()?;
            self.try_read()?;
            self.try_place()?;
            self.try_upgrade(history)?;
        }
        self.try_resources()?;
        self.try_without_sources()
    }

    /// Starts from the real world again, with a reading as before any restore.
    fn restart(&mut self) -> Result<()> {
        self.world.reset_scratch();
        self.aliases = Aliases::default();
        self.now.snapshot = self.capture()?;
        Ok(())
    }

    fn capture(&mut self) -> Result<Snapshot> {
        self.world.read(&[self.id.to_owned()])
    }

    /// The original with other records.
    fn state_of(&self, records: &[Record]) -> Snapshot {
        let packed: Vec<RecordBuf> = records.iter().map(Record::pack).collect();
        Snapshot { header: self.original.header.clone(), records: Records::of(packed.iter().map(RecordBuf::as_ref)) }
    }

    /// The objects in `rebuilt` are removed and created. A resource may well count the objects, so none is set.
    fn plan(&self, state: &Snapshot, rebuilt: BTreeSet<String>) -> Result<Plan> {
        let mut state = state.clone();
        state.header.resources.clone_from(&self.now.snapshot.header.resources);
        let source = Source::new(state.header.place(), None);
        let options = RestoreOptions { replace: rebuilt, ..RestoreOptions::default() };
        Ok(plan_restore(&state, source, &self.now, self.aliases.clone(), &options)?)
    }

    fn go_to(&mut self, state: &Snapshot) -> Result<Attempted> {
        self.carry_out(&self.plan(state, BTreeSet::new())?)
    }

    /// For steps that no planner would make.
    fn run_steps(&mut self, steps: Vec<Step>) -> Result<Attempted> {
        let plan = self.plan(&self.now.snapshot, BTreeSet::new())?;
        let mut plan = Plan { steps, ..plan };
        plan.adopt_layouts(&self.original.header);
        self.carry_out(&plan)
    }

    fn carry_out(&mut self, plan: &Plan) -> Result<Attempted> {
        self.called.extend(plan.steps.iter().map(|step| step.op.name()));
        if self.adapter.can_finish && !plan.steps.is_empty() {
            self.called.insert("finish");
        }
        let before = self.now.snapshot.clone();
        let mut results = match tolerating_adapter(self.write(plan))? {
            Ok(results) => results,
            Err(error) => return Ok(Err(error)),
        };
        let mismatches = verify(plan, &mut results, &before, &self.now).issues;
        let bystanders = changed_bystanders(plan, &results, &before, &self.now.snapshot)?;
        self.aliases = plan.aliases_after(&results);
        Ok(Ok(Moved { mismatches, bystanders }))
    }

    fn write(&mut self, plan: &Plan) -> Result<Vec<StepResult>> {
        let Written { mut results, error, .. } = self.world.write(&Batch::of(plan));
        if let Some(error) = error {
            return Err(error);
        }
        self.now.snapshot = self.capture()?;
        if relink(self.world, plan, &mut results, &self.now)? {
            self.now.snapshot = self.capture()?;
        }
        Ok(results)
    }

    /// Notes all that is wrong with what came of a callback, on this map and the others. Gives whether nothing is.
    fn judge(&mut self, callback: &str, attempted: Attempted) -> Result<bool> {
        let Moved { mismatches, bystanders } = match attempted {
            Ok(moved) => moved,
            Err(error) => {
                self.note_error(callback, &error);
                return Ok(false);
            }
        };
        for issue in &mismatches {
            self.note_mismatch(callback, issue);
        }
        for id in &bystanders {
            let message = format!("{callback} of another object changed this one");
            self.note(FindingKind::RoundtripFailed, Some(id), None, message, write_it_all(callback));
        }
        let are_types_kept = self.judge_cell_types(callback)?;
        let own = Transition { before: &self.original, after: &self.now.snapshot };
        let disturbances = self.other_maps.disturbances(self.world, &[own])?;
        for Issue { id, message, .. } in &disturbances {
            let message = format!("after {callback}, {id} {message}");
            let hint =
                "Write only this map's part: keep what the others have in a file, and put `map = ?` in each query.";
            self.note(FindingKind::OtherMapChanged, Some(id), None, message, hint.to_owned());
        }
        Ok(mismatches.is_empty() && bystanders.is_empty() && disturbances.is_empty() && are_types_kept)
    }

    /// The trials only move values about, so a column should end with as many cells of each type as it began with.
    fn judge_cell_types(&mut self, callback: &str) -> Result<bool> {
        let retyped = self.world.retyped_columns()?;
        for column in &retyped {
            let from = column.from.to_uppercase();
            let to = column.to.to_uppercase();
            let message = format!("{callback} changed cells of {} from {from} to {to}", column.name);
            let hint = if column.is_blob_to_text() {
                "Bind the value as ctx.blob(value).".to_owned()
            } else {
                format!("Bind the value as CAST(? AS {from}).")
            };
            self.note(FindingKind::RoundtripFailed, None, Some(&column.name), message, hint);
        }
        Ok(retyped.is_empty())
    }

    fn note_error(&mut self, callback: &str, error: &AdapterError) {
        let (id, path) = (error.id.as_deref(), error.path.as_deref());
        self.findings.note(self.id, FindingKind::RoundtripFailed, id, path, || Explanation {
            message: format!("after {callback}: {error}"),
            ..Explanation::of_error(error)
        });
    }

    fn note_mismatch(&mut self, callback: &str, Issue { id, path, message }: &Issue) {
        let kind = FindingKind::RoundtripFailed;
        if path.is_empty() {
            self.note(kind, Some(id), None, format!("it {message}"), write_it_all(callback));
        } else {
            let hint = format!("{} {}", write_it_all(callback), declare_readonly(path));
            self.note(kind, Some(id), Some(path), format!("after {callback}, it {message}"), hint);
        }
    }

    fn note(&mut self, kind: FindingKind, id: Option<&str>, path: Option<&str>, message: String, hint: String) {
        self.findings.note(self.id, kind, id, path, || Explanation::new(message, hint));
    }

    /// Says what could not be tried.
    fn remark(&mut self, text: impl std::fmt::Display) {
        self.findings.notes.push(format!("{}: {text}", self.id));
    }
}

fn write_it_all(callback: &str) -> String {
    format!("Make `{callback}`, or `finish` after it, write all that `capture` reads, and nothing else.")
}

fn declare_readonly(path: &str) -> String {
    format!("If no restore can write it, declare readonly = {{ {path:?} }}.")
}

fn changed_bystanders(plan: &Plan, results: &[StepResult], before: &Snapshot, after: &Snapshot) -> Result<Vec<String>> {
    let changes = diff(before, after)?;
    let mut expected: BTreeSet<&str> = plan.steps.iter().map(|step| step.world_id()).collect();
    expected.extend(results.iter().filter_map(|result| result.present.as_deref()));
    // A resource may well count the objects.
    expected.extend(changes.resources.iter().map(|resource| resource.id.as_str()));
    Ok(changes.ids().filter(|id| !expected.contains(id)).map(str::to_owned).collect())
}
