//! Shows a proposal, asks, and reports: the same for every command that writes to a world.

use clap::Args;
use serde::Serialize;

use super::output::Output;
use super::{Context, Exit};
use crate::Approval;
use crate::error::Result;
use crate::model::spelling::count;
use crate::view;
use crate::workspace::{MapProposal, Proposal, Rehearsal, Request};

#[derive(Args)]
pub(super) struct Consent {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Apply the rest of a plan that refuses some objects
    #[arg(long)]
    skip_refused: bool,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run on saved data, also show what would happen to files and rows
    #[arg(long, requires = "dry_run")]
    show_writes: bool,
}

impl Consent {
    /// `drift` is a token that the admin has acknowledged.
    pub fn carry_out(&self, context: &Context, request: impl Into<Request>, drift: Option<String>) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        if self.show_writes {
            return show_writes(context, request.into());
        }
        if self.dry_run {
            out.answer(&workspace.propose(selection, request)?, view::plan::proposal);
            return Ok(Exit::Done);
        }

        let proposed = if self.yes {
            workspace.propose_locked(selection, request)?
        } else {
            workspace.propose(selection, request)?
        };
        let proposal = proposed.value;
        let asks = !self.yes && out.can_ask() && proposal.conflicts().is_empty();
        if out.is_json && asks {
            out.remark(|text| view::plan::proposal(text, &proposal));
        } else {
            out.text(|text| view::plan::proposal(text, &proposal));
        }
        out.warn_all(&proposed.warnings);
        // A plan that could not be shown is not carried out.
        out.outcome()?;
        workspace.require_approvable(&proposal)?;

        let mut approval =
            Approval { confirmed: self.yes, skip_refused: self.skip_refused, drift, ..Approval::default() };
        if asks {
            ask(out, &proposal, &mut approval);
        }
        let done = context.warn(workspace.carry_out(proposal, &approval)?);
        out.result(&done, |text| view::plan::success(text, &done));
        Ok(if done.report.safety.is_some() { Exit::Changed } else { Exit::Done })
    }
}

/// The plan, and then its writes. In JSON they are one object.
fn show_writes(context: &Context, request: Request) -> Result<Exit> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        plan: serde_json::Value,
        #[serde(flatten)]
        rehearsal: &'a Rehearsal,
    }
    let Context { workspace, selection, out, .. } = context;
    let proposed = workspace.propose(selection, request)?;
    let plan = serde_json::json!(proposed.value);
    out.text(|text| view::plan::proposal(text, &proposed.value));
    let rehearsed = workspace.rehearse(context.warn(proposed))?;
    let rehearsal = &rehearsed.value;
    out.result(&Json { plan, rehearsal }, |text| view::writes::rehearsal(text, rehearsal));
    out.warn_all(&rehearsed.warnings);
    Ok(Exit::Done)
}

/// Asks for each thing that the flags have not approved, until the first no.
fn ask(out: &Output, proposal: &Proposal, approval: &mut Approval) {
    if let (Some(drift), Some(token)) = (proposal.drift(), proposal.drift_token())
        && approval.drift.as_deref() != Some(token)
    {
        if !out.ask(format_args!("Overwrite the drift ({})?", count(drift.len(), "change"))) {
            return;
        }
        approval.drift = Some(token.to_owned());
    }
    if proposal.has_work() {
        let plans = || proposal.maps().iter().map(MapProposal::plan);
        let mut steps = view::plan::amount(plans());
        let maps = proposal.maps().iter().filter(|map| map.has_work()).count();
        if maps > 1 {
            steps += &format!(" on {maps} maps");
        }
        approval.confirmed = match plans().map(|plan| plan.refused.len()).sum::<usize>() {
            0 => out.ask(format_args!("Apply {steps}?")),
            refused => out.ask(format_args!("Leave the {refused} refused, and apply the other {steps}?")),
        };
        approval.skip_refused |= approval.confirmed;
    }
}
