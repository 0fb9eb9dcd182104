//! Whether a plan still fits the world. Changes to what it does not touch are of no account.

use std::collections::BTreeMap;

use super::{Bindings, Op, Plan, Reading, Step, StepData, tree};
use crate::changes::Refused;
use crate::changes::diff::{Aliases, Comparer, same_value};
use crate::model::{Records, Scope, Snapshot};

impl Plan {
    /// Checks what each step expects, and brings it up to date in what is no change, such as `extra`.
    pub(crate) fn refresh(&mut self, world: &Reading) -> Result<(), Refused> {
        self.check_basis(world).map_err(Refused::StalePlan)?;
        for step in &mut self.steps {
            refresh_step(step, world)
                .map_err(|problem| Refused::StalePlan(format!("{} {problem}", step.world_id())))?;
        }
        let steps = std::mem::take(&mut self.steps);
        let (steps, conflicts) = tree::settle(steps, &world.snapshot.records, &self.aliases, self.made_for.unvalidated);
        self.steps = steps;
        conflicts
            .first()
            .map_or(Ok(()), |conflict| Err(Refused::StalePlan(format!("{}: {}", conflict.id, conflict.detail))))
    }

    /// An object that came back under another id is as present as one that came back under its own.
    pub(crate) fn require_unbound(&self, bindings: &Bindings, world: &Snapshot) -> Result<(), Refused> {
        let creations = || self.steps.iter().filter(|step| step.op == Op::Create);
        let recorded: BTreeMap<&str, _> =
            creations().filter_map(|step| Some((step.id.as_str(), step.recorded()?))).collect();
        let created = Snapshot { header: world.header.clone(), records: Records::of(recorded.into_values()) };
        let aliases = bindings.aliases(&self.source, &created, world);
        match creations().find(|step| aliases.bound(&step.id).is_some_and(|now| Some(now) != step.replaces())) {
            Some(step) => Err(Refused::StalePlan(format!("{} is back, under another id", step.id))),
            None => Ok(()),
        }
    }

    fn check_basis(&self, world: &Reading) -> Result<(), String> {
        let header = &world.snapshot.header;
        if header.place() != self.made_for.place {
            return Err(format!("it was made for {}, not for {}", self.made_for.place, header.place()));
        }
        for (id, fingerprint) in &self.made_for.adapters {
            match world.registry.get(id).filter(|_| header.adapters.contains_key(id)) {
                None => return Err(format!("adapter {id} is no longer installed")),
                Some(adapter) if adapter.fingerprint != *fingerprint => {
                    return Err(format!("adapter {id} or its options have changed"));
                }
                Some(adapter) if adapter.stamp.scope == Scope::Session && header.session != self.made_for.session => {
                    return Err(format!("the ids of adapter {id} ended with their server session"));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// The error completes a sentence that starts with the object's id.
fn refresh_step(step: &mut Step, world: &Reading) -> Result<(), String> {
    let header = &world.snapshot.header;
    let found = world.snapshot.records.find(step.world_id());
    match &mut step.data {
        StepData::Remove { expected } | StepData::Update { expected, .. } => {
            let found = found.ok_or("is gone")?;
            let changes = Comparer::new(header, header, &Aliases::default()).fields(expected.as_ref(), found);
            if let Some(field) = changes.first() {
                return Err(format!("has changed in {}", field.path));
            }
            *expected = found.to_buf();
        }
        StepData::Create { replaces, .. } => {
            if found.is_some_and(|found| replaces.as_deref() != Some(found.id)) {
                return Err("has appeared".to_owned());
            }
        }
        StepData::Set { expected, .. } => {
            let resource = world.resource(&step.id).ok_or("is no resource")?;
            // A clock never stands still, so kernel state is set whatever it has become.
            if !resource.kernel && !same_value(expected.as_ref(), header.resources.get(&step.id)) {
                return Err("has changed".to_owned());
            }
        }
    }
    Ok(())
}
