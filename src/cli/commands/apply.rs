use std::path::PathBuf;

use clap::Args;

use crate::changes::plan::Plan;
use crate::cli::filters::Filters;
use crate::cli::review::Consent;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::ops::Intent;
use crate::project::Access;

#[derive(Args)]
pub(in crate::cli) struct Apply {
    /// A file from `mapledger plan --out`
    file: PathBuf,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

impl Apply {
    pub fn run(&self, context: &Context) -> Ended {
        let (mut plan, project, versions) =
            (Plan::read_file(context.input(&self.file))?, context.project()?, Versions::new(context));
        plan.narrow(&self.filters.resolve(&versions)?);
        // The plan names its world and map. A flag that names others makes it stale.
        let place = &plan.made_for.place;
        let world = context
            .globals
            .world
            .as_ref()
            .map_or_else(|| project.world(Some(&place.world)).or(context.world()), |_| context.world())?;
        let is_live = world.live && !context.globals.offline;
        let access = Access {
            named_map: context.globals.map.clone().or((!is_live).then(|| place.map.clone())),
            ..context.access()
        };
        let mut opened = project.open(world, None, &access)?;
        self.consent.carry_out(context, &mut opened, &mut versions.into_store()?, Intent::Apply(plan), None)
    }
}
