//! Sends a plan's steps, and keeps account of what is known about each.

use std::collections::{BTreeMap, BTreeSet};

use super::reply::{Ending, ReplyEvent, garbled};
use super::wire::{Encode, List, WireTable};
use super::{Runtime, Scripts, request};
use crate::advice::Progress;
use crate::changes::plan::{Outcome, Step, StepResult};
use crate::error::{AdapterFault, AgentFault, Result};
use crate::model::id;
use crate::model::tolerance::TOLERANCE;
use crate::worlds::{Batch, Written};

impl<R: Runtime> Scripts<R> {
    /// `recovered` are the adapters that were taken as empty.
    pub fn write(&mut self, batch: &Batch<'_>, recovered: &BTreeSet<String>) -> Written {
        let request = self
            .request("apply")
            .with("steps", List(batch.steps.iter().zip(batch.needs()).map(|(step, needs)| request::step(step, needs))))
            .with("present", present_ids(batch))
            .with("layouts", batch.layouts.into_iter().flatten().collect::<WireTable>())
            .with("reserved", reserved_ids(batch))
            .with("recover", recovered.iter().map(|adapter| (adapter, true)).collect::<WireTable>())
            .with("tolerance", TOLERANCE);

        let mut tally = StepTally::new(batch.steps);
        let progress = self.progress.clone();
        let reply = self.converse(request, |event| {
            let ReplyEvent::Ended(ending) = event else { return Ok(()) };
            if let Some(report) = &progress
                && let Some(index) = ending.index
            {
                report(Progress::Writing(index, batch.steps.len()));
            }
            tally.add(*ending)
        });
        tally.finish(reply)
    }
}

/// For each adapter, a table from recorded local ids to the world's.
fn present_ids(batch: &Batch<'_>) -> WireTable {
    let lost = batch.aliases.estranged().map(|recorded| (recorded, PresentId::Lost));
    let found = batch.present_ids().map(|(recorded, now)| (recorded, PresentId::Local(id::local(now))));
    let mut present: BTreeMap<&str, BTreeMap<&str, PresentId<'_>>> = BTreeMap::new();
    for (recorded, now) in lost.chain(found) {
        present.entry(id::adapter(recorded)).or_default().insert(id::local(recorded), now);
    }
    present.into_iter().map(|(adapter, ids)| (adapter, WireTable::from_iter(ids))).collect()
}

enum PresentId<'a> {
    Local(&'a str),
    /// The object is gone, and a stranger has its id.
    Lost,
}

impl Encode for PresentId<'_> {
    fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Local(id) => id.encode(out),
            Self::Lost => false.encode(out),
        }
    }
}

/// For each adapter, a set of local ids.
fn reserved_ids(batch: &Batch<'_>) -> WireTable {
    let mut reserved: BTreeMap<&str, BTreeMap<&str, bool>> = BTreeMap::new();
    for id in batch.reserved {
        reserved.entry(id::adapter(id)).or_default().insert(id::local(id), true);
    }
    reserved.into_iter().map(|(adapter, ids)| (adapter, WireTable::from_iter(ids))).collect()
}

/// What is known of each step so far. All are unknown at first, since the reply may break off anywhere.
struct StepTally<'a> {
    steps: &'a [Step],
    written: Written,
    /// For each adapter, the indexes of its steps whose callbacks returned without an error.
    ran: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> StepTally<'a> {
    fn new(steps: &'a [Step]) -> Self {
        let unknown = StepResult { outcome: Outcome::Unknown, ..StepResult::default() };
        let written = Written::new(vec![unknown; steps.len()]);
        Self { steps, written, ran: BTreeMap::new() }
    }

    fn add(&mut self, ending: Ending) -> Result<()> {
        let failure = ending.failure.clone();
        match ending.index {
            Some(index) => self.step_ended(index, ending)?,
            None => self.adapter_finished(&ending),
        }
        if self.written.error.is_none() {
            self.written.error = failure.map(Into::into);
        }
        Ok(())
    }

    fn step_ended(&mut self, index: usize, ending: Ending) -> Result<()> {
        let Ending { present, resolved, failure, .. } = ending;
        let result = self.written.results.get_mut(index).ok_or_else(|| garbled("a step that was not sent"))?;
        if failure.is_none() {
            self.ran.entry(self.steps[index].adapter()).or_default().push(index);
        }
        *result = StepResult {
            // An adapter may save nothing until its `finish`, so a step that ran is not yet applied.
            outcome: if failure.is_none() { Outcome::Unknown } else { Outcome::Failed },
            present,
            error: failure.as_ref().map(ToString::to_string),
            resolved,
            was_stale: failure.is_some_and(|failure| failure.fault == AdapterFault::Stale),
        };
        Ok(())
    }

    /// The adapter's steps that ran stand or fall with its `finish`.
    fn adapter_finished(&mut self, ending: &Ending) {
        let error = ending.failure.as_ref().map(ToString::to_string);
        for index in self.ran.remove(ending.adapter.as_str()).unwrap_or_default() {
            let result = &mut self.written.results[index];
            result.outcome = if error.is_none() { Outcome::Applied } else { Outcome::Failed };
            result.error.clone_from(&error);
            result.resolved.extend_from_slice(&ending.resolved);
        }
    }

    fn finish(self, reply: Result<()>) -> Written {
        let mut written = self.written;
        match reply {
            // The reply is whole, so a step that it does not settle was skipped.
            Ok(()) => {
                for result in written.results.iter_mut().filter(|result| result.outcome == Outcome::Unknown) {
                    result.outcome = Outcome::Skipped;
                }
            }
            Err(error) => {
                // An agent that never took the request up ran none of it.
                if error.agent_fault() == Some(AgentFault::Unreachable) {
                    written.results.fill(StepResult::default());
                }
                written.error = Some(error);
            }
        }
        written
    }
}
