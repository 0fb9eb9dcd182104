use clap::Args;

use crate::cli::filters::{Filters, PlanFlags};
use crate::cli::review::Consent;
use crate::cli::{Context, Exit};
use crate::error::Result;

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
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.out.name_deploy_target(&self.to);
        let request = self.flags.request(context.main_version(&self.version), self.filters.query(context)?);
        self.consent.carry_out(context, request.deploy_to(&self.to), self.ack_drift.clone())
    }
}
