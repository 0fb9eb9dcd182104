//! Shows a plan, asks, and reports: the same for every command that writes to a world.

use clap::Args;

use super::context::Context;
use super::{Ended, Exit};
use crate::error::Result;
use crate::model::spelling::count;
use crate::ops::{Approval, Intent, Planned, carry_out, carry_out_locked, propose};
use crate::project::Opened;
use crate::storage::store::Store;
use crate::view::json::{self, Extras};
use crate::view::plan;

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
}

struct Admin<'a> {
    context: &'a Context,
    given: Approval,
    extras: Extras,
}

impl Admin<'_> {
    fn waits(&self) -> bool {
        !self.given.confirmed
    }

    fn review(&mut self, proposal: &Planned) -> Result<Approval> {
        let (out, plan) = (&self.context.out, &proposal.plan);
        let asks = self.waits() && out.can_ask();
        if out.is_json {
            self.extras = Extras::of(proposal);
        }
        if out.is_json && asks {
            out.remark(|text| plan::proposal(text, proposal))
        } else {
            out.text(|text| plan::proposal(text, proposal))
        }
        plan.warnings.iter().for_each(|warning| out.warn(warning));
        let mut approval = self.given.clone();
        if !asks {
            return Ok(approval);
        }
        if let Some(drift) =
            proposal.drift().filter(|drift| !drift.diff.is_empty() && approval.drift.as_ref() != Some(&drift.token))
        {
            if !out.ask(format_args!("Overwrite the drift ({})?", count(drift.diff.len(), "change"))) {
                return Ok(approval);
            }
            approval.drift = Some(drift.token.clone());
        }
        if proposal.has_work() {
            let steps = count(plan.steps.len(), "step");
            approval.confirmed = match plan.refused.len() {
                0 => out.ask(format_args!("Apply {steps}?")),
                refused => out.ask(format_args!("Leave the {refused} refused, and apply the other {steps}?")),
            };
            approval.skip_refused |= approval.confirmed;
        }
        Ok(approval)
    }
}

impl Consent {
    /// `drift` is a token that the admin has acknowledged.
    pub fn carry_out(
        &self,
        context: &Context,
        opened: &mut Opened,
        store: &mut Store,
        intent: Intent,
        drift: Option<String>,
    ) -> Ended {
        if self.dry_run {
            return preview(context, opened, store, intent).map(|proposal| show(context, &proposal));
        }
        let given = Approval { confirmed: self.yes, skip_refused: self.skip_refused, drift };
        let mut admin = Admin { context, given, extras: Extras::default() };
        let report = context.with(opened, |world| {
            let run = || {
                if !admin.waits() {
                    world.begin()?;
                }
                let planned = propose(world, store, intent)?;
                let approval = admin.review(&planned)?;
                if admin.waits() {
                    carry_out(world, store, planned, &approval)
                } else {
                    carry_out_locked(world, store, planned, &approval)
                }
            };
            let report = run();
            world.end();
            report
        })?;
        report.warnings.iter().for_each(|warning| context.out.warn(warning));
        context.out.result(&json::report(&report, admin.extras), |text| plan::success(text, &report));
        Ok(Exit::Done)
    }
}

pub(super) fn preview(context: &Context, opened: &mut Opened, store: &mut Store, intent: Intent) -> Result<Planned> {
    context.with(opened, |world| propose(world, store, intent))
}

pub(super) fn show(context: &Context, proposal: &Planned) -> Exit {
    context.out.result(&json::plan(&proposal.plan, &[], Extras::of(proposal)), |text| plan::proposal(text, proposal));
    proposal.plan.warnings.iter().for_each(|warning| context.out.warn(warning));
    Exit::Done
}
