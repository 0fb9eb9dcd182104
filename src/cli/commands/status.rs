use clap::Args;

use super::diff::Presentation;
use crate::cli::filters::Filters;
use crate::cli::{Context, Exit};
use crate::error::Result;

#[derive(Args)]
pub(in crate::cli) struct Status {
    /// The Version to compare with
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    filters: Filters,
}

impl Status {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let query = self.filters.query(context)?;
        let status =
            context.workspace.status_of_maps(&context.selection, &context.main_version(&self.version), &query)?;
        self.presentation.present(context, &context.warn(status))
    }
}
