//! What an operation needs of a world, whether that is a folder, a running game or a program's own state.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::changes::diff::Aliases;
use crate::changes::plan::{Op, Outcome, Placed, Placement, Step, StepResult};
use crate::error::{Error, Result};
use crate::model::registry::Registry;
use crate::model::{Record, RecordBuf, Records, Snapshot, Value};
use crate::storage::store::State;

/// One map of one server. `examples/rust_world.rs` puts a Rust game behind it.
///
/// An operation calls `begin`, `read`, `write`, `read` again to verify, `commit`, and always `end`.
pub trait World {
    /// What each adapter can do.
    fn adapters(&mut self) -> Result<Registry>;

    /// The state that these adapters see; that all of them see if none is named.
    fn read(&mut self, adapters: &[String]) -> Result<Snapshot>;

    /// Carries out a plan's steps, usually through [`Batch::run`].
    fn write(&mut self, batch: &Batch<'_>) -> Written;

    /// Whether writes stay invisible to others until `commit`, and are dropped by an `end` without it.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Keeps other writers out until `end`.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the writes last.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets other writers in.
    fn end(&mut self) {}

    #[doc(hidden)]
    fn extras(&mut self) -> Extras<'_> {
        Extras(None)
    }
}

/// A way to [`Scripted`] that does not make it public.
pub struct Extras<'a>(pub(crate) Option<&'a mut dyn Scripted>);

/// What only this crate's own worlds, with their Lua adapters, can do.
pub(crate) trait Scripted {
    fn upgrade(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<RecordBuf>>;

    /// Lets an adapter adjust or refuse each record that a migration has moved.
    fn place(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>>;

    fn take_warnings(&mut self) -> Vec<String>;

    fn journaled(&mut self) -> Option<&mut dyn Journaled> {
        None
    }
}

/// What only a world of saved data can do.
pub(crate) trait Journaled {
    /// From now on, takes an adapter whose source is missing or damaged as empty.
    fn recover(&mut self);

    /// Whether the commit will keep the files that it replaces.
    fn keeps_files(&self) -> bool;

    /// Has the commit also put back the files that an earlier operation kept.
    fn reinstate(&mut self, operation: u64);

    /// Says which operation the commit belongs to, for the command that finds it interrupted.
    fn name_commit(&mut self, operation: u64);

    /// Ends an interrupted commit one way or the other, and tells `settle` which.
    fn mend(&mut self, settle: &mut dyn FnMut(u64, State) -> Result<()>) -> Result<()>;
}

pub(crate) fn journaled(world: &mut dyn World) -> Option<&mut dyn Journaled> {
    world.extras().0?.journaled()
}

pub(crate) fn take_warnings(world: &mut dyn World) -> Vec<String> {
    world.extras().0.map(Scripted::take_warnings).unwrap_or_default()
}

/// A plan's steps, ready to be carried out.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(crate) steps: &'a [Step],
    pub(crate) aliases: &'a Aliases,
}

/// One write. Ids and parents are those that the world has now.
#[derive(Debug, Clone)]
pub enum Action {
    /// Remove this object.
    Remove(Record),
    /// Create this object.
    Create(Record),
    /// Give the object with this id this state.
    Update(Record),
    /// Set the resource with this id, or with `None` make it absent.
    Set(String, Option<Value>),
}

/// What became of a [`Batch`].
#[derive(Debug)]
pub struct Written {
    pub(crate) results: Vec<StepResult>,
    /// The first thing that went wrong.
    pub(crate) error: Option<Error>,
}

impl Batch<'_> {
    /// Hands each step to `perform`, which returns the object's full id if it gave it another one.
    ///
    /// After a failure, the steps that depend on the failed one are skipped and the others go on.
    pub fn run(&self, mut perform: impl FnMut(Action) -> Result<Option<String>>) -> Written {
        let mut present: BTreeMap<&str, String> =
            self.present_ids().map(|(recorded, id)| (recorded, id.to_owned())).collect();
        let mut written = Written { results: vec![StepResult::default(); self.steps.len()], error: None };
        for (index, (step, needs)) in self.steps.iter().zip(self.needs()).enumerate() {
            if needs.iter().any(|&needed| written.results[needed].outcome != Outcome::Applied) {
                continue;
            }
            let resolved = |mut record: Record| {
                record.parent = record.parent.map(|parent| present.get(parent.as_str()).cloned().unwrap_or(parent));
                record
            };
            let action = match (step.op, step.record().map(|record| record.unpack())) {
                (Op::Remove, Some(record)) => Action::Remove(record),
                (Op::Create, Some(record)) => Action::Create(resolved(record)),
                (Op::Update, Some(record)) => Action::Update(resolved(record)),
                _ => Action::Set(step.id.clone(), step.values[1].clone()),
            };
            let result = &mut written.results[index];
            match perform(action) {
                Ok(id) => {
                    result.outcome = Outcome::Applied;
                    result.present = step.target.as_ref().map(|target| id.unwrap_or_else(|| target.id.clone()));
                    present.extend(result.present.clone().map(|id| (step.id.as_str(), id)));
                }
                Err(error) => {
                    (result.outcome, result.error) = (Outcome::Failed, Some(error.to_string()));
                    written.error.get_or_insert(error);
                }
            }
        }
        written
    }

    /// Recorded ids with the ids that they have, or are about to be given. A later entry overrides an earlier.
    pub(crate) fn present_ids(&self) -> impl Iterator<Item = (&str, &str)> {
        let creations =
            self.steps.iter().filter(|step| step.op == Op::Create).map(|step| (step.id.as_str(), step.world_id()));
        self.aliases
            .iter()
            .chain(creations.filter(|(recorded, id)| recorded != id || self.aliases.bound(recorded).is_some()))
    }

    /// For each step, the earlier ones without which it would break a family or double an object.
    pub(crate) fn needs(&self) -> Vec<Vec<usize>> {
        let (mut creation_of, mut removal_of) = (HashMap::default(), HashMap::default());
        let mut children_of: HashMap<&str, Vec<usize>> = HashMap::default();
        let mut all = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            let mut needs = Vec::new();
            needs.extend(step.recorded().and_then(|record| creation_of.get(record.parent()?)));
            needs.extend(step.replaces.as_deref().and_then(|id| removal_of.get(id)));
            if step.op == Op::Create {
                creation_of.insert(step.id.as_str(), index);
            } else if step.op == Op::Remove {
                removal_of.insert(step.world_id(), index);
                needs.extend(children_of.remove(step.world_id()).unwrap_or_default());
            }
            if let Some(parent) = step.expected.as_ref().and_then(|object| object.as_ref().parent()) {
                children_of.entry(parent).or_default().push(index);
            }
            all.push(needs);
        }
        all
    }
}
