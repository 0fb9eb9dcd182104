use clap::Args;

use crate::cli::filters::{Filters, PlanFlags};
use crate::cli::review::Consent;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::ops::Intent;

#[derive(Args)]
pub(in crate::cli) struct Deploy {
    /// The Version to deploy; `latest` is that of --world
    #[arg(value_name = "V")]
    version: String,
    /// The world to deploy to
    #[arg(long, value_name = "WORLD")]
    to: String,
    /// Overwrite exactly the drift that this token stands for
    #[arg(long, value_name = "TOKEN")]
    ack_drift: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: PlanFlags,
    #[command(flatten)]
    filters: Filters,
}

impl Deploy {
    pub fn run(&self, context: &Context) -> Ended {
        let (project, versions) = (context.project()?, Versions::new(context));
        let destination = project.world(Some(&self.to))?;
        let target = versions.target(&versions.find(&self.version)?)?;
        let mut opened = project.open(destination, Some(&target.snapshot.header.map), &context.access())?;
        let intent = Intent::Deploy(target, self.flags.options(self.filters.resolve(&versions)?));
        self.consent.carry_out(context, &mut opened, &mut versions.into_store()?, intent, self.ack_drift.clone())
    }
}
