//! A comparison of several maps as JSON: the keys of one diff, which list every map's changes, and then `maps`.

use std::io::{self, Write};

use super::diff::{write_key, write_open_object};
use crate::model::VersionId;
use crate::workspace::{Comparison, Comparisons, Resolved};

impl Comparisons {
    /// Writes it as `--json` prints it, on one line.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write_open_object(&mut out, &self.maps)?;
        if self.is_of_all_maps {
            out.write_all(br#","maps":["#)?;
            for (index, comparison) in self.maps.iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b"," })?;
                write_map(&mut out, comparison)?;
            }
            out.write_all(b"]")?;
        }
        if !self.left_out.is_empty() {
            write_key(&mut out, "maps_left_out", &self.left_out)?;
        }
        out.write_all(b"}\n")
    }
}

fn write_map(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    write_open_object(out, std::slice::from_ref(comparison))?;
    write_key(out, "map", &comparison.after.header.map)?;
    write_key(out, "earlier", &number(&comparison.earlier))?;
    if let Some(later) = &comparison.later {
        write_key(out, "later", &number(later))?;
    }
    out.write_all(b"}")
}

fn number(resolved: &Resolved) -> Option<VersionId> {
    match resolved {
        Resolved::Stored(version) => Some(version.id),
        _ => None,
    }
}
