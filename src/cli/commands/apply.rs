use std::path::PathBuf;

use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::review::Consent;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::workspace::ApplyRequest;

#[derive(Args)]
pub(in crate::cli) struct Apply {
    /// A file from `mapledger plan --out`
    file: PathBuf,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

impl Apply {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let saved = ApplyRequest::read_file(context.input(&self.file))?;
        self.consent.carry_out(context, ApplyRequest { query: self.filters.query(context)?, ..saved }, None)
    }
}
