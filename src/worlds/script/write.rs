//! Sends a plan's steps, and keeps account of what is known about each.

use std::collections::{BTreeMap, BTreeSet};

use super::reply::{Ending, Event, garbled};
use super::wire::{Fields, List};
use super::{Progress, Runtime, Scripts, request};
use crate::changes::plan::{Outcome, StepResult};
use crate::error::{AdapterFault, AgentFault, Result};
use crate::model::id;
use crate::model::tolerance::TOLERANCE;
use crate::worlds::{Batch, Written};

impl<R: Runtime> Scripts<R> {
    /// `recovered` are the adapters that were taken as empty.
    pub fn write(&mut self, batch: &Batch<'_>, recovered: &BTreeSet<String>) -> Written {
        let mut present: BTreeMap<&str, BTreeMap<&str, &str>> = BTreeMap::new();
        for (recorded, now) in batch.present_ids() {
            present.entry(id::adapter(recorded)).or_default().insert(id::local(recorded), id::local(now));
        }
        let mut request = self.request("apply");
        request
            .put("steps", List(batch.steps.iter().zip(batch.needs()).map(request::step)))
            .put(
                "present",
                present.into_iter().map(|(adapter, ids)| (adapter, Fields::from_iter(ids))).collect::<Fields>(),
            )
            .put("recover", recovered.iter().map(|adapter| (adapter, true)).collect::<Fields>())
            .put("tolerance", TOLERANCE);

        let unknown = StepResult { outcome: Outcome::Unknown, ..StepResult::default() };
        let mut written = Written { results: vec![unknown; batch.steps.len()], error: None };
        let mut ran = vec![false; batch.steps.len()];
        let progress = self.progress.clone();
        let reply = self.converse(request, |event| match event {
            Event::Ended(ending) => {
                if let Some((report, index)) = progress.as_ref().zip(ending.index) {
                    report(Progress::Writing(index, batch.steps.len()));
                }
                take_in(*ending, batch, &mut ran, &mut written)
            }
            _ => Ok(()),
        });
        match reply {
            Ok(()) => {
                let unreported = written.results.iter_mut().filter(|result| result.outcome == Outcome::Unknown);
                unreported.for_each(|result| result.outcome = Outcome::Skipped);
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

fn take_in(ending: Ending, batch: &Batch<'_>, ran: &mut [bool], written: &mut Written) -> Result<()> {
    let Ending { adapter, index, present, resolved, failure } = ending;
    let error = failure.as_ref().map(ToString::to_string);
    if let Some(index) = index {
        let result = written.results.get_mut(index).ok_or_else(|| garbled("a step that was not sent"))?;
        ran[index] = error.is_none();
        let was_stale = failure.as_ref().is_some_and(|failure| failure.fault == AdapterFault::Stale);
        // It counts as applied only once its adapter has finished.
        *result = StepResult {
            outcome: if ran[index] { Outcome::Unknown } else { Outcome::Failed },
            present,
            error,
            resolved,
            was_stale,
        };
    } else {
        let own = batch
            .steps
            .iter()
            .zip(&mut written.results)
            .zip(ran)
            .filter(|((step, _), ran)| **ran && step.adapter() == adapter);
        for ((_, result), _) in own {
            result.outcome = if error.is_none() { Outcome::Applied } else { Outcome::Failed };
            result.error.clone_from(&error);
            result.resolved.extend_from_slice(&resolved);
        }
    }
    written.error = written.error.take().or(failure.map(Into::into));
    Ok(())
}
