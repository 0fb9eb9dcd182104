use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::changes::diff::{self, Aliases, diff_selected};
use crate::cli::filters::Filters;
use crate::cli::output::write_file;
use crate::cli::versions::{Named, Versions};
use crate::cli::{Context, Ended, Exit};
use crate::error::Result;
use crate::model::Snapshot;
use crate::view::html::Page;
use crate::view::{json, objects};
use crate::worlds::script::require_adapters;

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
    pub fn run(&self, context: &Context) -> Ended {
        let versions = Versions::new(context);
        let named = [versions.find(&self.a)?, versions.find(&self.b)?];
        let [before, after] = match self.presentation.html {
            // A map shows the unchanged objects too.
            Some(_) => [versions.load(&named[0])?, versions.load(&named[1])?],
            None => versions.differing_parts(&named)?,
        };
        let filter = self.filters.resolve(&versions)?;
        require_adapters(filter.adapters(), before.header.adapters.keys().chain(after.header.adapters.keys()))?;
        let diff = diff_selected(&before, &after, &filter, &Aliases::default())?;
        let title = format!("{} -> {} of {}", named[0].title(), named[1].title(), after.header.map);
        let ended = self.presentation.present(context, &title, &named[0], &diff, [&before, &after]);
        // The process ends next, and freeing a large diff piece by piece would take a tenth of its time.
        std::mem::forget((diff, before, after));
        ended
    }
}

impl Presentation {
    pub fn present(
        &self,
        context: &Context,
        title: &str,
        earlier: &Named,
        diff: &diff::Diff,
        [before, after]: [&Snapshot; 2],
    ) -> Ended {
        if let Some(path) = &self.html {
            write_page(context, path, &new_page(context, title, Some(earlier), after).of_diff(diff, before, after))?;
        }
        if context.out.is_json {
            context.out.raw(|out| json::write_diff(out, diff));
        }
        context.out.text(|text| objects::diff(text, title, diff));
        Ok(if self.exit_code && !diff.is_empty() { Exit::Found } else { Exit::Done })
    }
}

/// A page whose command restores `version` onto the world of `snapshot`.
pub(super) fn new_page(context: &Context, title: &str, version: Option<&Named>, snapshot: &Snapshot) -> Page {
    let mut command = context.restore_command(&snapshot.header.place());
    command.extend(version.map(Named::argument));
    Page::new(title, command, context.up_axis(snapshot.header.world.as_deref()))
}

pub(super) fn write_page(context: &Context, path: &Path, page: &Page) -> Result<()> {
    write_file(path, |file| file.write_all(page.render().as_bytes()))?;
    context.out.remark(|text| {
        text.line(format_args!("Wrote {}", path.display()));
    });
    Ok(())
}
