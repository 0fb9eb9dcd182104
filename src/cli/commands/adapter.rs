use clap::Subcommand;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Subcommand)]
pub(in crate::cli) enum Adapter {
    /// Write a working adapter and its fixture, and add it to the world
    New {
        /// The adapter's id, such as turrets
        id: String,
    },
    /// List each adapter's scope, types and operations
    List,
}

impl Adapter {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        match self {
            Self::New { id } => out.answer(&workspace.new_adapter(selection, id)?, view::adapters::new_adapter),
            Self::List => out.answer(&workspace.adapters(selection)?, view::adapters::list),
        }
        Ok(if matches!(self, Self::New { .. }) { Exit::Changed } else { Exit::Done })
    }
}
