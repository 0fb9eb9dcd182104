//! A whole map in a snapshot file: after the records, a line for each of its stored pieces.

use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{malformed, text, write_json};
use crate::error::{IoContext, Result};
use crate::model::Snapshot;
use crate::model::terrain::TerrainStamp;
use crate::storage::terrain::{Checked, Terrain};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PieceLine {
    terrain: String,
}

/// No record has this key.
pub(super) fn is_piece_line(line: &str) -> bool {
    line.trim_start().strip_prefix('{').is_some_and(|keys| keys.trim_start().starts_with("\"terrain\""))
}

/// Writes nothing if there is no map.
pub(crate) fn write_map_of(map: Option<TerrainStamp>, terrain: &Terrain, out: &mut dyn Write) -> io::Result<()> {
    let Some(map) = map else { return Ok(()) };
    let mut out = io::BufWriter::new(out);
    let written = terrain.for_each_piece(map, |piece| {
        write_json(&mut out, &PieceLine { terrain: BASE64_STANDARD.encode(piece) }).when("write", Path::new("the map"))
    });
    written.map_err(|error| match error {
        crate::error::Error::Io { cause, .. } => cause,
        other => io::Error::other(other),
    })?;
    out.flush()
}

/// Reads a snapshot file, and puts the pieces of its map into `terrain`.
pub(crate) fn read_snapshot_with_map(path: &Path, terrain: &Terrain) -> Result<Snapshot> {
    let name = path.display().to_string();
    let content = text::decode(&name, text::read_limited(path, text::MAX_DATA_BYTES)?)?;
    let snapshot = Snapshot::parse_text(&name, &content)?;
    let Some(map) = snapshot.header.terrain() else { return Ok(snapshot) };
    for (line, number) in content.lines().zip(1..).filter(|(line, _)| is_piece_line(line)) {
        let piece =
            serde_json::from_str(line).ok().and_then(|PieceLine { terrain }| BASE64_STANDARD.decode(terrain).ok());
        let problem = || malformed(&name, Some(number), "a piece of its map is cut short or damaged".to_owned());
        terrain.put(piece.ok_or_else(problem)?)?;
    }
    terrain.flush()?;
    if !terrain.is_sound(map, &mut Checked::default())? {
        return Err(malformed(&name, None, "pieces of its map are missing or damaged".to_owned()).into());
    }
    Ok(snapshot)
}
