//! Plans, and what became of them, as text.

use super::styles::{ADDED, BOLD, CHANGED, ERROR, FAINT, REFUSED, REMOVED, WARNING};
use super::{Text, objects};
use crate::changes::plan::{Op, Outcome, Plan, Report, Step};
use crate::model::spelling::count;
use crate::ops::Planned;

/// Refusals and removals come first. The steps run in the order of `--json`.
pub(crate) fn proposal(text: &mut Text, proposal: &Planned) {
    let plan = &proposal.plan;
    if let Some(drift) = proposal.drift().filter(|drift| !drift.diff.is_empty()) {
        text.add(WARNING, format_args!("Drift on {}: changes that no deploy made", plan.made_for.place)).end();
        objects::changes(text, &drift.diff);
        text.line(format_args!("{} Its token is {}", objects::counts(&drift.diff), drift.token)).end();
    }
    if let Some(changed_since) = proposal.changed_since().filter(|diff| !diff.is_empty()) {
        text.add(WARNING, "These have changed since, and the undo overwrites that:").end();
        objects::changes(text, changed_since);
        text.end();
    }
    text.add(BOLD, format_args!("Plan for the {} on {}", proposal.description, plan.made_for.place)).end();
    text.list(&plan.refused, |text, refusal| {
        text.object(REFUSED, '!', &refusal.id, refusal.label.as_ref());
        text.add(REFUSED, format_args!("  refused, {}", refusal.reason.name()))
            .plain(format_args!(": {}", refusal.detail));
    });
    for op in [Op::Remove, Op::Update, Op::Create, Op::Set] {
        let (lost, others): (Vec<&Step>, Vec<&Step>) =
            plan.steps.iter().filter(|step| step.op == op).partition(|step| step.irreversible);
        text.list(lost.into_iter().chain(others), step);
    }
    text.line(counts(plan));
}

fn step(text: &mut Text, step: &Step) {
    match (step.op, step.record()) {
        (Op::Remove, Some(record)) => text.record(REMOVED, '-', &step.id, record),
        (Op::Create, Some(record)) => text.record(ADDED, '+', &step.id, record),
        (_, Some(record)) => text.object(CHANGED, '~', &step.id, record.label().as_ref()),
        (_, None) => text.object(CHANGED, '=', &step.id, None),
    };
    if step.world_id() != step.id {
        text.add(FAINT, format_args!("  ({} {})", if step.op == Op::Create { "as" } else { "now" }, step.world_id()));
    }
    text.fields(&step.fields);
    if step.op == Op::Update && step.fields.is_empty() {
        text.plain("  written again to be exactly as recorded");
    }
    if step.irreversible {
        text.add(ERROR, "  undo cannot bring it back");
    }
}

pub(super) fn counts(plan: &Plan) -> String {
    let steps = |op: Op| (plan.steps.iter().filter(|step| step.op == op).count(), op.name());
    let parts = [Op::Create, Op::Update, Op::Remove, Op::Set].map(steps);
    let parts: Vec<String> =
        parts.iter().filter(|(steps, _)| *steps > 0).map(|(steps, verb)| format!("{steps} to {verb}")).collect();
    match (parts.is_empty(), plan.refused.len()) {
        (true, 0) => "Nothing to do: all that is selected already matches.".to_owned(),
        (true, refused) => format!("Nothing can be done; {refused} refused."),
        (false, 0) => format!("{}.", parts.join(", ")),
        (false, refused) => format!("{}; {refused} refused.", parts.join(", ")),
    }
}

/// What is known of each step of a plan that did not all work.
pub(crate) fn failure(text: &mut Text, report: &Report) {
    let with =
        |outcome| report.plan.steps.iter().zip(&report.results).filter(move |(_, result)| result.outcome == outcome);
    if let Some(safety) = report.safety {
        for (outcome, style, word) in [
            (Outcome::Failed, ERROR, "failed"),
            (Outcome::Unknown, WARNING, "unknown"),
            (Outcome::Applied, ADDED, "applied"),
        ] {
            text.list(with(outcome), |text, (step, result)| {
                text.add(style, format_args!("{word:>7}")).plain(format_args!(" {} {}", step.op.name(), step.id));
                text.plain(result.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default());
            });
        }
        let [applied, failed, skipped, unknown] =
            [Outcome::Applied, Outcome::Failed, Outcome::Skipped, Outcome::Unknown]
                .map(|outcome| with(outcome).count());
        text.line(format_args!("{applied} applied, {failed} failed, {skipped} skipped, {unknown} unknown. Version {safety} holds the world as it was."));
    }
}

pub(crate) fn success(text: &mut Text, report: &Report) {
    let Some(safety) = report.safety else { return };
    let renamed = report.plan.steps.iter().zip(&report.results);
    let renamed = renamed.filter_map(|(step, result)| {
        Some((&step.id, result.present.as_ref().filter(|present| *present != step.world_id())?))
    });
    text.list(renamed, |text, (recorded, present)| {
        text.add(FAINT, format_args!("  {recorded} is now {present}"));
    });
    text.add(ADDED, format_args!("Applied and verified {}.", count(report.results.len(), "step")));
    text.line(format_args!(" Version {safety} holds the world as it was; `mapledger undo` goes back."));
}
