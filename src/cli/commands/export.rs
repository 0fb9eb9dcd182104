use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::show::selection;
use crate::cli::filters::Filters;
use crate::cli::output::write_file;
use crate::cli::{Context, Ended, Exit};
use crate::model::Snapshot;
use crate::report::json;
use crate::spelling::count;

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
    pub fn run(&self, context: &Context) -> Ended {
        let (_, snapshot) = selection(context, &self.version, &self.filters)?;
        deliver(context, &snapshot, self.out.as_deref(), |out| snapshot.write(out))
    }
}

/// A snapshot file is several JSON values, so with --json and no file it is printed as `show` prints it.
pub(super) fn deliver(
    context: &Context,
    snapshot: &Snapshot,
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Ended {
    match path {
        Some(path) => {
            write_file(path, |file| write(file))?;
            let objects = snapshot.records.len();
            let result = json!({ "file": path.to_string_lossy(), "objects": objects });
            context.out.result(&result, |text| {
                text.line(format_args!("Wrote {} to {}", count(objects, "object"), path.display()));
            });
        }
        None if context.out.is_json => context.out.result(&json::snapshot(snapshot), |_| {}),
        None => context.out.raw(|out| write(out)),
    }
    Ok(Exit::Done)
}
