use clap::{ArgGroup, Args};

use crate::Refused;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::model::spelling::count;
use crate::view;
use crate::workspace::PruneRequest;

#[derive(Args)]
#[command(group(ArgGroup::new("rule").required(true).multiple(true)))]
pub(in crate::cli) struct Prune {
    /// Keep the newest N Versions of each world and map
    #[arg(long, value_name = "N", group = "rule")]
    keep_last: Option<usize>,
    /// Keep the newest Version of each of the last N days that have one
    #[arg(long, value_name = "N", group = "rule")]
    keep_daily: Option<usize>,
    /// Keep the newest Version of each of the last N weeks that have one
    #[arg(long, value_name = "N", group = "rule")]
    keep_weekly: Option<usize>,
    /// Give up what `verify` finds damaged
    #[arg(long, group = "rule")]
    drop_damaged: bool,
    /// Show what would go and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Prune {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        let request = PruneRequest {
            keep_last: self.keep_last,
            keep_daily: self.keep_daily,
            keep_weekly: self.keep_weekly,
            drop_damaged: self.drop_damaged,
        };
        let proposed = context.warn(workspace.propose_prune(selection, &request)?);
        out.text(|text| view::upkeep::proposed_prune(text, &proposed));
        if self.dry_run {
            out.result(&proposed, |_| {});
            return Ok(Exit::Done);
        }

        // Nothing is dropped if the list of it could not be shown.
        out.outcome()?;
        if proposed.has_work() && !self.yes {
            let question = format!("Drop {} for good?", count(proposed.dropped().len(), "Version"));
            if !out.can_ask() || !out.ask(question) {
                return Err(Refused::NotConfirmed.into());
            }
        }
        out.answer(&workspace.prune(proposed)?, view::upkeep::pruned);
        Ok(Exit::Changed)
    }
}
