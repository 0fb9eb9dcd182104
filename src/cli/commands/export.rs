use std::path::PathBuf;

use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Export {
    /// The Version to export
    #[arg(value_name = "V")]
    version: String,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

impl Export {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        let version = context.version(&self.version);
        let query = self.filters.query(context)?;
        match &self.out {
            Some(file) => {
                let saved = context.warn(workspace.export(selection, &version, &query)?).save(file)?;
                out.result(&saved, |text| view::versions::snapshot_saved(text, &saved));
            }
            // A snapshot file is several JSON values, so it is printed as `show` prints it.
            None if out.is_json => out.answer(&workspace.show(selection, &version, &query)?, |_, _| {}),
            None => {
                let export = context.warn(workspace.export(selection, &version, &query)?);
                out.raw(|out| export.write(out));
            }
        }
        Ok(if self.out.is_some() { Exit::Changed } else { Exit::Done })
    }
}
