use clap::Args;
use jiff::tz::TimeZone;

use crate::cli::filters::Filters;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Show {
    /// The Version to show
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    #[command(flatten)]
    filters: Filters,
}

impl Show {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let query = self.filters.query(context)?;
        let shown = context.workspace.show(&context.selection, &context.version(&self.version), &query)?;
        context.out.answer(&shown, |text, shown| view::objects::shown(text, shown, &TimeZone::system()));
        Ok(Exit::Done)
    }
}
