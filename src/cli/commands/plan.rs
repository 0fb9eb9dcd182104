use std::path::PathBuf;

use clap::Args;

use super::diff::{new_page, write_page};
use crate::cli::filters::{Filters, PlanFlags};
use crate::cli::output::write_file;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended, review};
use crate::ops::Intent;

#[derive(Args)]
pub(in crate::cli) struct Plan {
    /// The Version to restore
    #[arg(value_name = "V")]
    version: String,
    /// Save the plan for `mapledger apply`
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write a page with a map of the steps
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    flags: PlanFlags,
    #[command(flatten)]
    filters: Filters,
}

impl Plan {
    pub fn run(&self, context: &Context) -> Ended {
        let mut versions = Versions::new(context);
        let (named, target, mut opened) = versions.target_and_world(&self.version)?;
        let recorded = target.snapshot.clone();
        let intent = Intent::Restore(target, self.flags.options(self.filters.resolve(&versions)?));
        let proposal = review::preview(context, &mut opened, &mut versions.into_store()?, intent)?;
        if let Some(path) = &self.html {
            let (title, world) =
                (format!("Plan for the {} on {}", proposal.description, opened.place()), &proposal.world.snapshot);
            write_page(
                context,
                path,
                &new_page(context, &title, Some(&named), world).of_plan(&proposal.plan, &recorded, world),
            )?;
        }
        self.out.as_ref().map(|path| write_file(path, |file| proposal.plan.write(file))).transpose()?;
        let exit = review::show(context, &proposal);
        if let Some(path) = &self.out {
            context.out.text(|text| {
                text.line(format_args!("Saved; `mapledger apply {}` carries it out.", path.display()));
            });
        }
        Ok(exit)
    }
}
