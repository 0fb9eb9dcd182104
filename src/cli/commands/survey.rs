use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Survey {
    /// Add the stores that are not covered to mapledger.toml
    #[arg(long)]
    add: bool,
}

impl Survey {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        let coverage = if self.add { workspace.add_stores(selection)? } else { workspace.survey(selection)? };
        out.answer(&coverage, view::stores::coverage);
        Ok(if coverage.value.added.is_empty() { Exit::Done } else { Exit::Changed })
    }
}
