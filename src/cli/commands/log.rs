use clap::Args;

use crate::cli::{Context, Ended, Exit};
use crate::model::spelling::some_of;
use crate::model::{VersionId, same_map};
use crate::storage::store::Version;
use crate::view::{json, listings, styles};

#[derive(Args)]
pub(in crate::cli) struct Log {
    /// How many of the newest Versions to list
    #[arg(short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Log {
    pub fn run(&self, context: &Context) -> Ended {
        let (store, globals) = (context.store()?, &context.globals);
        context.world()?;
        let wanted = |version: &Version| {
            globals.world.as_ref().is_none_or(|world| *world == version.place.world)
                && globals.map.as_ref().is_none_or(|map| same_map(map, &version.place.map))
        };
        let log = store.log(if globals.all { usize::MAX } else { self.limit }, wanted)?;
        let mut operations =
            store.operations_since(log.versions.last().map_or(VersionId(u64::MAX), |oldest| oldest.id))?;
        operations.retain(|operation| log.versions.iter().any(|version| version.id == operation.safety));
        context.out.result(&json::log(&log.versions, &operations), |text| {
            listings::log(text, &log.versions, &operations);
            if log.has_more {
                text.add(styles::FAINT, "... and older ones; -n N or --all shows them").end();
            } else if log.versions.is_empty() {
                text.line("No Versions yet. `mapledger capture` stores the first.");
            }
        });
        if log.damaged.is_empty() && !log.catalog_lost {
            return Ok(Exit::Done);
        }
        let missing = if log.damaged.is_empty() {
            "the newest Versions".to_owned()
        } else {
            format!("Version {}", some_of(&log.damaged))
        };
        context
            .out
            .warn(format_args!("the store is damaged, so this list may lack {missing}; `mapledger verify` says more"));
        Ok(Exit::Incomplete)
    }
}
