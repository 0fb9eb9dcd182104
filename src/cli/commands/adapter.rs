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
    /// Let the world use a bundled adapter, one that came with an addon, or a file
    Add {
        /// The adapter's id, its addon's name, or its file
        name: String,
    },
    /// List the world's adapters, and those that came with its addons
    List,
    /// Print what an adapter captures, and store nothing
    Try {
        /// The adapter's id
        id: String,
    },
}

impl Adapter {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        match self {
            Self::New { id } => {
                out.answer(&workspace.new_adapter(selection, id)?, view::adapters::new_adapter);
                Ok(Exit::Changed)
            }
            Self::Add { name } => {
                out.answer(&workspace.add_adapter(selection, name)?, view::adapters::added);
                Ok(Exit::Changed)
            }
            Self::List => {
                out.answer(&workspace.adapters(selection)?, view::adapters::list);
                Ok(Exit::Done)
            }
            Self::Try { id } => {
                let tried = workspace.try_adapter(selection, id)?;
                out.answer(&tried, view::adapters::tried);
                Ok(if tried.value.issues.is_empty() { Exit::Done } else { Exit::Found })
            }
        }
    }
}
