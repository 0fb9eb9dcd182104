use clap::Args;

use super::diff::Presentation;
use crate::cli::filters::Filters;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::ops::status;

#[derive(Args)]
pub(in crate::cli) struct Status {
    /// The Version to compare with
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    filters: Filters,
}

impl Status {
    pub fn run(&self, context: &Context) -> Ended {
        let mut versions = Versions::new(context);
        let (named, target, mut opened) = versions.target_and_world(&self.version)?;
        let (filter, mut store) = (self.filters.resolve(&versions)?, versions.into_store()?);
        let status = context.with(&mut opened, |world| status(world, &mut store, &target, &filter))?;
        status.recorded.warnings.iter().for_each(|warning| context.out.warn(warning));
        let title = format!("{} -> {} as it is now", named.title(), opened.place());
        self.presentation.present(context, &title, &named, &status.diff, [&status.recorded.snapshot, &status.world])
    }
}
