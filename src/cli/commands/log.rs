use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Log {
    /// How many of the newest entries to list; a capture of many maps is one
    #[arg(short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Log {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let limit = if context.globals.all { usize::MAX } else { self.limit };
        let log = context.workspace.log(&context.selection, limit)?;
        context.out.answer(&log, view::log::log);
        Ok(if log.value.is_damaged { Exit::Failed } else { Exit::Done })
    }
}
