use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::json;

use super::export::deliver;
use crate::cli::output::write_file;
use crate::cli::versions::{Named, Versions};
use crate::cli::{Context, Ended, Exit};
use crate::error::{Error, Result};
use crate::worlds::script::require_adapters;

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
    pub fn run(&self, context: &Context) -> Ended {
        let versions = Versions::new(context);
        match self {
            Self::Create { a, b, out, adapter } => {
                create(context, &versions, [versions.find(a)?, versions.find(b)?], out.as_deref(), adapter)
            }
            Self::Apply { base, deltas, out, strict, adapter } => {
                let (base, deltas): (_, Vec<PathBuf>) =
                    (versions.find(base)?, deltas.iter().map(|path| context.input(path)).collect());
                spare_inputs(out.as_deref(), files([&base]).chain(&deltas))?;
                let mut snapshot = versions.load(&base)?;
                require_adapters(adapter, snapshot.header.adapters.keys())?;
                snapshot = snapshot.of_adapters(adapter);
                for path in &deltas {
                    let delta = crate::Delta::read_file(path)?;
                    let (next, skipped) =
                        if *strict { (delta.apply_strictly(&snapshot)?, Vec::new()) } else { delta.apply(&snapshot) };
                    skipped.iter().for_each(|issue| context.out.warn(format_args!("{}: {issue}", path.display())));
                    snapshot = next;
                }
                deliver(context, &snapshot, out.as_deref(), |out| snapshot.write_unsorted(out))
            }
        }
    }
}

fn create(
    context: &Context,
    versions: &Versions<'_>,
    named: [Named; 2],
    out: Option<&Path>,
    adapters: &[String],
) -> Ended {
    spare_inputs(out, files(&named))?;
    let (before, after) = (versions.load(&named[0])?, versions.load(&named[1])?);
    require_adapters(adapters, before.header.adapters.keys().chain(after.header.adapters.keys()))?;
    let delta = crate::Delta::between(&before.of_adapters(adapters), &after.of_adapters(adapters))?;
    let Some(path) = out else {
        context.out.raw(|out| delta.write(out));
        return Ok(Exit::Done);
    };
    write_file(path, |file| delta.write(file))?;
    let [created, modified, destroyed] = [delta.created.len(), delta.modified.len(), delta.destroyed.len()];
    context.out.result(
        &json!({ "file": path.to_string_lossy(), "created": created, "modified": modified, "destroyed": destroyed }),
        |text| {
            text.line(format_args!(
                "Wrote {}: {created} created, {modified} modified, {destroyed} destroyed.",
                path.display()
            ));
        },
    );
    Ok(Exit::Done)
}

fn files<'a>(named: impl IntoIterator<Item = &'a Named>) -> impl Iterator<Item = &'a PathBuf> {
    named.into_iter().filter_map(|named| if let Named::File(path) = named { Some(path) } else { None })
}

fn spare_inputs<'a>(out: Option<&Path>, mut inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let Some(out) = out.and_then(|out| dunce::canonicalize(out).ok()) else { return Ok(()) };
    match inputs.find(|input| dunce::canonicalize(input).is_ok_and(|input| input == out)) {
        Some(input) => Err(Error::usage(
            format!("{} is an input, and inputs are never changed", input.display()),
            "Give -o another file.",
        )),
        None => Ok(()),
    }
}
