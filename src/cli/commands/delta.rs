use std::path::{Path, PathBuf};

use clap::Subcommand;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::{DeltaRequest, PatchRequest, VersionRange};

#[derive(Subcommand)]
pub(in crate::cli) enum Delta {
    /// Write the exact difference between two Versions
    Create {
        /// The earlier Version
        a: String,
        /// The later Version
        b: String,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Only this adapter's objects
        #[arg(long, value_name = "ID")]
        adapter: Vec<String>,
    },
    /// Apply deltas to a Version, each on the result of the last, and write the snapshot
    Apply {
        /// The Version to start from
        base: String,
        /// Delta files
        #[arg(value_name = "DELTA", required = true)]
        deltas: Vec<PathBuf>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Fail on anything that would be skipped
        #[arg(long)]
        strict: bool,
        /// Start from only this adapter's objects
        #[arg(long, value_name = "ID")]
        adapter: Vec<String>,
    },
}

impl Delta {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        match self {
            Self::Create { a, b, out, adapter } => {
                let range = VersionRange::new(context.version(a), context.version(b));
                create(context, &DeltaRequest { range, adapters: adapter.clone() }, out.as_deref())?;
            }
            Self::Apply { base, deltas, out, strict, adapter } => {
                let request = PatchRequest {
                    base: context.version(base),
                    deltas: deltas.iter().map(|path| context.input(path)).collect(),
                    strict: *strict,
                    adapters: adapter.clone(),
                };
                apply(context, &request, out.as_deref())?;
            }
        }
        let (Self::Create { out, .. } | Self::Apply { out, .. }) = self;
        Ok(if out.is_some() { Exit::Changed } else { Exit::Done })
    }
}

fn create(context: &Context, request: &DeltaRequest, file: Option<&Path>) -> Result<()> {
    let created = context.warn(context.workspace.create_delta(&context.selection, request)?);
    match file {
        Some(file) => {
            let saved = created.save(file)?;
            context.out.result(&saved, |text| view::versions::delta_saved(text, &saved));
        }
        None => context.out.raw(|out| created.delta.write(out)),
    }
    Ok(())
}

fn apply(context: &Context, request: &PatchRequest, file: Option<&Path>) -> Result<()> {
    let patched = context.warn(context.workspace.apply_deltas(&context.selection, request)?);
    match file {
        Some(file) => {
            let saved = patched.save(file)?;
            context.out.result(&saved, |text| view::versions::snapshot_saved(text, &saved));
        }
        // A snapshot file is several JSON values, so it is printed as `show` prints it.
        None if context.out.is_json => context.out.result(&patched, |_| {}),
        None => context.out.raw(|out| patched.write(out)),
    }
    Ok(())
}
