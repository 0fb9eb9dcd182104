use std::time::Duration;

use clap::Subcommand;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::model::spelling::count;
use crate::worlds::live::install;

#[derive(Subcommand)]
pub(in crate::cli) enum Agent {
    /// Write the agent and the world's adapters into the server. Run it again after editing an adapter
    Install,
}

impl Agent {
    pub fn run(&self, context: &Context) -> Ended {
        let (project, world) = (context.project()?, context.world()?);
        let (root, adapters) = (project.world_folder(world), project.adapters(world)?);
        let folder = install(&root, world.game, &adapters)?;
        let greeting =
            world.game.spool_folder(&root).is_dir().then(|| project.spool(world).greet(Duration::from_secs(1)).ok());
        let is_loaded = greeting
            .flatten()
            .is_some_and(|greeting| greeting.edited(&adapters).is_empty() && greeting.is_this_release());
        context.out.result(
            &json!({ "folder": folder.to_string_lossy(), "adapters": adapters.len(), "loaded": is_loaded }),
            |text| {
                text.line(format_args!(
                    "Installed the agent and {} in {}",
                    count(adapters.len(), "adapter"),
                    folder.display()
                ));
                text.line(if is_loaded {
                    "The running server has loaded them."
                } else {
                    "Start or restart the server to load it."
                });
                if !world.live {
                    text.line("Set live = true for this world in mapledger.toml to go through it.");
                }
            },
        );
        Ok(Exit::Done)
    }
}
