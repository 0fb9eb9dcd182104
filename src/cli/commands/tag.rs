use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Tag {
    /// The tag; an existing one moves
    name: String,
    /// The Version to name
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    /// Delete the tag. Its Version stays
    #[arg(short, long, conflicts_with = "version")]
    delete: bool,
}

impl Tag {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let tagged = if self.delete {
            context.workspace.delete_tag(&self.name)?
        } else {
            context.workspace.tag(&context.selection, &self.name, &context.version(&self.version))?
        };
        context.out.answer(&tagged, view::upkeep::tagged);
        Ok(Exit::Changed)
    }
}
