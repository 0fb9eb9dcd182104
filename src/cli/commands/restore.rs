use clap::Args;

use crate::cli::filters::{Filters, PlanFlags};
use crate::cli::review::Consent;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::ops::Intent;

#[derive(Args)]
pub(in crate::cli) struct Restore {
    /// The Version to restore
    #[arg(value_name = "V")]
    version: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: PlanFlags,
    #[command(flatten)]
    filters: Filters,
}

impl Restore {
    pub fn run(&self, context: &Context) -> Ended {
        let mut versions = Versions::new(context);
        let (_, target, mut opened) = versions.target_and_world(&self.version)?;
        let intent = Intent::Restore(target, self.flags.options(self.filters.resolve(&versions)?));
        let exit = self.consent.carry_out(context, &mut opened, &mut versions.into_store()?, intent, None)?;
        if self.flags.recover && context.world()?.maps().len() > 1 {
            context
                .out
                .warn("only this map was restored; restore each of the others with --map before the next capture");
        }
        Ok(exit)
    }
}
