//! Whether a plan still fits the world. Objects that it does not touch may have changed.

use std::collections::BTreeMap;

use super::tree::{OrderedSteps, order_steps};
use super::{Op, Plan, Reading, Step, StepData};
use crate::changes::Refused;
use crate::changes::diff::{Aliases, Comparer, same_value};
use crate::changes::identity::{Cast, Identities, Roster};
use crate::model::{Records, Scope, Snapshot, id};

impl Plan {
    /// Checks that the world is as each step expects. Differences that count as no change, such as those in `extra`,
    /// are copied into the steps, so that adapters are given each object as it is now.
    pub(crate) fn refresh(&mut self, world: &Reading) -> Result<(), Refused> {
        self.refresh_sparing(world, |_| false)
    }

    /// As [`Self::refresh`], except that a stale step stays as planned where the world will check it before its write.
    /// So an object that never stands still fails its own step, and does not hold up the rest.
    pub(crate) fn refresh_unless_guarded(&mut self, world: &Reading) -> Result<(), Refused> {
        self.refresh_sparing(world, |step| {
            step.op != Op::Set && world.registry.get(step.adapter()).is_some_and(|adapter| adapter.is_guarded)
        })
    }

    fn refresh_sparing(&mut self, world: &Reading, may_be_stale: impl Fn(&Step) -> bool) -> Result<(), Refused> {
        self.check_made_for(world).map_err(Refused::StalePlan)?;
        for step in &mut self.steps {
            if let Err(problem) = refresh_step(step, world)
                && !may_be_stale(step)
            {
                return Err(Refused::StalePlan(format!("{} {problem}", step.world_id())));
            }
        }
        let steps = std::mem::take(&mut self.steps);
        let OrderedSteps { steps, conflicts } =
            order_steps(steps, &world.snapshot.records, &self.aliases, self.made_for.unvalidated);
        self.steps = steps;
        if let Some(conflict) = conflicts.first() {
            return Err(Refused::StalePlan(format!("{}: {}", conflict.id, conflict.detail)));
        }
        Ok(())
    }

    /// Fails if an object that the plan creates has since come back. [`Self::refresh`] looks only under the id that
    /// it is to get, so without this check the plan would create it twice.
    pub(crate) fn require_still_absent(&mut self, identities: &Identities, world: &Snapshot) -> Result<(), Refused> {
        let creations = || self.steps.iter().filter(|step| step.op == Op::Create);
        let recorded: BTreeMap<&str, _> =
            creations().filter_map(|step| Some((step.id.as_str(), step.recorded()?))).collect();
        let created = Snapshot { header: world.header.clone(), records: Records::of(recorded.into_values()) };
        // A plan file of format 1 does not say who its objects are.
        if self.source.roster.is_none() {
            let unnamed = Cast { snapshot: &created, roster: &Roster::default() };
            self.source.roster = Some(identities.translate(&self.source, unnamed));
        }
        let roster = self.source.roster.as_ref().expect("it was just set");
        let aliases = identities.aliases(&self.source, Cast { snapshot: &created, roster }, world);
        let holders = identities.lives.present();
        for step in creations() {
            let is_itself = |id: &&str| world.records.contains(id) && holders.life_of(id) == roster.life_of(&step.id);
            let present = aliases.bound(&step.id).or_else(|| aliases.present(&step.id).filter(is_itself));
            if present.is_some() && present != step.replaces() {
                return Err(Refused::StalePlan(format!("{} is back", step.id)));
            }
        }
        Ok(())
    }

    /// Checks that this is the world, with the adapters and the session, that the plan was made for.
    fn check_made_for(&self, world: &Reading) -> Result<(), String> {
        let header = &world.snapshot.header;
        if header.place() != self.made_for.place {
            return Err(format!("it was made for {}, not for {}", self.made_for.place, header.place()));
        }
        for (id, fingerprint) in &self.made_for.adapters {
            let adapter = match world.registry.get(id) {
                Some(adapter) if header.adapters.contains_key(id) => adapter,
                _ => return Err(format!("adapter {id} is no longer installed")),
            };
            if adapter.fingerprint != *fingerprint {
                return Err(format!("adapter {id} or its options have changed"));
            }
            if adapter.stamp.scope == Scope::Session && header.session != self.made_for.session {
                return Err(format!("the ids of adapter {id} ended with their server session"));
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
        StepData::Set { .. } if id::is_layout(&step.id) => {}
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
