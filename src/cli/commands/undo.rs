use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::review::Consent;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::workspace::UndoRequest;

#[derive(Args)]
pub(in crate::cli) struct Undo {
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

impl Undo {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        self.consent.carry_out(context, UndoRequest { query: self.filters.query(context)? }, None)
    }
}
