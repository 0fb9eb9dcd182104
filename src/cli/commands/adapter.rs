use clap::Subcommand;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::error::Result;
use crate::model::registry::Registry;
use crate::project::{Opened, new_adapter};
use crate::view::{json, listings};
use crate::worlds::script::BUNDLED;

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
    pub fn run(&self, context: &Context) -> Ended {
        let (project, world) = (context.project()?, context.world()?);
        match self {
            Self::New { id } => {
                // A broken adapter is no reason not to start another.
                let taken: Vec<String> = declared(context).unwrap_or_default().into_keys().collect();
                let files = new_adapter(project, world, id, &taken)?;
                context.out.result(&json!({ "adapter": id, "files": files }), |text| {
                    files.iter().for_each(|file| {
                        text.line(format_args!("Wrote {file}"));
                    });
                    let offline = if world.live { " --offline" } else { "" };
                    text.line(format_args!(
                        "Next: edit {}, with `mapledger check --roundtrip --watch{offline}` running",
                        files[0]
                    ));
                });
            }
            Self::List => {
                let adapters = declared(context)?;
                let unused: Vec<&str> =
                    BUNDLED.iter().map(|(name, _)| *name).filter(|name| !adapters.contains_key(*name)).collect();
                let list: Vec<_> = adapters.iter().map(|(id, adapter)| json::adapter(id, adapter)).collect();
                context.out.result(&json!({ "adapters": list }), |text| {
                    adapters.iter().for_each(|(id, adapter)| listings::adapter(text, id, adapter));
                    if !unused.is_empty() {
                        text.line(format_args!("Bundled, and not in this world: {}", unused.join(", ")));
                    }
                });
            }
        }
        Ok(Exit::Done)
    }
}

/// Loaded in the host, so that no server need run. An adapter that loads only in its game is asked there.
fn declared(context: &Context) -> Result<Registry> {
    let world = context.world()?;
    let in_host = context.project()?.saved_world(world, "", &context.access())?.scripts.declared().cloned();
    in_host.or_else(|error| match context.open(None) {
        Ok(Opened::Live(mut live)) => live.scripts.declared().cloned(),
        _ => Err(error),
    })
}
