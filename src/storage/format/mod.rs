//! The files that travel between projects: snapshots, deltas and plans. `docs/formats.md` describes them.
//!
//! `text` tidies what an editor or a shell saved, `tree` parses JSON strictly, and `values` and `records`
//! give the model its JSON form in both directions.

mod delta;
pub(crate) mod foreign;
mod lines;
pub(crate) mod luanti;
pub(crate) mod lzma;
mod map_pieces;
mod output;
mod plan;
mod records;
pub(crate) mod rollback;
mod snapshot;
pub(crate) mod text;
mod tree;
mod values;

pub(crate) use lines::write_line;
pub(crate) use map_pieces::{read_snapshot_with_map, write_map_of};
pub(crate) use output::{write_in_parallel, write_json};
pub(crate) use plan::{read_plans, write_plans};
pub(crate) use records::Transform;
pub(crate) use snapshot::write_snapshot;
pub(crate) use values::{Bytes, Number, Values};

use crate::error::SnapshotError;
use tree::{JsonObject, Parsed};

/// The value of `"mapledger"` in the files that this release writes.
const FORMAT: u32 = 1;

fn malformed(file: &str, line: Option<usize>, problem: String) -> SnapshotError {
    SnapshotError::Malformed { file: file.to_owned(), line, problem }
}

/// Checks the two keys that every file starts with.
fn take_preamble(object: &mut JsonObject<'_>, kind: &str) -> Parsed<()> {
    let format: u32 = object.plain("mapledger")?.ok_or(format!("this is no {kind} file: `mapledger` is missing"))?;
    if format != FORMAT {
        return Err(format!("it has format {format}, and this release reads only format {FORMAT}; upgrade mapledger"));
    }
    match object.plain::<String>("kind")? {
        Some(found) if found != kind => Err(format!("this is a {found} file, not a {kind} file")),
        _ => Ok(()),
    }
}
