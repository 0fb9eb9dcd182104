use std::path::PathBuf;

use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::page;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::{Comparison, DiffRequest, VersionRange};

#[derive(Args)]
pub(in crate::cli) struct Diff {
    /// The earlier Version
    a: String,
    /// The later Version
    b: String,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
pub(super) struct Presentation {
    /// Exit with 1 if there are differences
    #[arg(long)]
    exit_code: bool,
    /// Also write a page with a map of the changes
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Diff {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let request = DiffRequest {
            range: VersionRange::new(context.version(&self.a), context.version(&self.b)),
            query: self.filters.query(context)?,
            whole_snapshots: self.presentation.html.is_some(),
        };
        let comparison = context.warn(context.workspace.diff(&context.selection, &request)?);
        let exit = self.presentation.present(context, &comparison);
        // The process ends next, and freeing a large diff piece by piece would take a tenth of its time.
        std::mem::forget(comparison);
        exit
    }
}

impl Presentation {
    pub fn present(&self, context: &Context, comparison: &Comparison) -> Result<Exit> {
        if let Some(path) = &self.html {
            let title = view::objects::title(comparison);
            let page = page::start(context, &title, Some(&comparison.earlier), &[], &comparison.after);
            let sources: Vec<_> = std::iter::once(&comparison.earlier).chain(&comparison.later).collect();
            page::save(context, path, &sources, &page.of_comparison(comparison))?;
        }
        if context.out.is_json {
            context.out.raw(|out| comparison.write_json(out));
        } else {
            context.out.text(|text| view::objects::comparison(text, comparison));
        }
        Ok(if self.exit_code && !comparison.diff.is_empty() { Exit::Found } else { Exit::Done })
    }
}
