use std::path::PathBuf;

use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Init {
    /// The server's folder: garrysmod/, or a Luanti world. With --world NAME it is added to the project
    #[arg(default_value = ".")]
    path: PathBuf,
}

impl Init {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let in_project = context.folder().join(&self.path);
        let server = if in_project.exists() { &in_project } else { &self.path };
        context.out.answer(&context.workspace.init(&context.selection, server)?, view::setup::survey);
        Ok(Exit::Changed)
    }
}
