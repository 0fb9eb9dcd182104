use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::show::selection;
use crate::cli::filters::Filters;
use crate::cli::output::write_file;
use crate::cli::versions::{Named, Versions};
use crate::cli::{Context, Ended, Exit};
use crate::model::Snapshot;
use crate::model::spelling::count;
use crate::view::json;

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
        let (versions, path) = (Versions::new(context), self.out.as_deref());
        let named = versions.find(&self.version)?;
        if let Named::Stored(version) = &named
            && self.filters == Filters::default()
            && (path.is_some() || !context.out.is_json)
        {
            return write_out(context, version.objects, path, versions.store()?.exporter(version)?);
        }
        let snapshot = selection(&versions, &named, &self.filters)?;
        deliver(context, &snapshot, path, |out| snapshot.write(out))
    }
}

/// A snapshot file is several JSON values, so with --json and no file it is printed as `show` prints it.
pub(super) fn deliver(
    context: &Context,
    snapshot: &Snapshot,
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Ended {
    if path.is_none() && context.out.is_json {
        context.out.result(&json::snapshot(snapshot), |_| {});
        return Ok(Exit::Done);
    }
    write_out(context, snapshot.records.len(), path, write)
}

fn write_out(
    context: &Context,
    objects: usize,
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Ended {
    let Some(path) = path else {
        context.out.raw(|out| write(out));
        return Ok(Exit::Done);
    };
    write_file(path, |file| write(file))?;
    context.out.result(&json!({ "file": path.to_string_lossy(), "objects": objects }), |text| {
        text.line(format_args!("Wrote {} to {}", count(objects, "object"), path.display()));
    });
    Ok(Exit::Done)
}
