use clap::{Args, ValueEnum};

use crate::Side;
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
    /// Bring only what changed since the last deploy, and keep that world's own changes
    #[arg(long, conflicts_with_all = ["rebuild", "keep_both", "ack_drift"])]
    merge: bool,
    /// Who wins where both sides have changed one field
    #[arg(long, value_name = "SIDE", requires = "merge")]
    prefer: Option<Preference>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: PlanFlags,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preference {
    Version,
    World,
}

impl Deploy {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.out.name_deploy_target(&self.to);
        let request = self.flags.request(context.main_version(&self.version), self.filters.query(context)?);
        let mut request = request.deploy_to(&self.to);
        request.merge = self.merge;
        request.prefer = self.prefer.map(|side| match side {
            Preference::Version => Side::Version,
            Preference::World => Side::World,
        });
        self.consent.carry_out(context, request, self.ack_drift.clone())
    }
}
