use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::review::Consent;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::model::VersionId;
use crate::ops::Intent;
use crate::storage::store::OperationState;

#[derive(Args)]
pub(in crate::cli) struct Undo {
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

impl Undo {
    pub fn run(&self, context: &Context) -> Ended {
        let (versions, world) = (Versions::new(context), context.world()?);
        // Of a list of maps, it is the one that was written last: `restore 7` and then `undo` must meet.
        let operations =
            if world.maps().len() == 1 { Vec::new() } else { versions.store()?.operations_since(VersionId(0))? };
        let is_own = |map: &str| world.maps().is_empty() || world.own_map(map).is_some();
        let last = operations.iter().find(|done| {
            done.place.world == world.name && done.state != OperationState::Void && is_own(&done.place.map)
        });
        let mut opened = context.open(last.map(|done| done.place.map.as_str()))?;
        let intent = Intent::Undo(opened.place(), self.filters.resolve(&versions)?);
        self.consent.carry_out(context, &mut opened, &mut versions.into_store()?, intent, None)
    }
}
