use clap::Subcommand;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Subcommand)]
pub(in crate::cli) enum Agent {
    /// Write the agent and the world's adapters into the server. Run it again after editing an adapter
    Install,
}

impl Agent {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.out.answer(&context.workspace.install_agent(&context.selection)?, view::setup::agent);
        Ok(Exit::Changed)
    }
}
