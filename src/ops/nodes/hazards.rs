//! Lava and fire that a restore of part of the map leaves beside it.

use crate::advice::Warning;
use crate::changes::plan::Plan;
use crate::error::Result;
use crate::model::Bounds;
use crate::model::filter::Filter;
use crate::model::terrain::names::burns;
use crate::model::terrain::{Block, TerrainStamp, position_text};
use crate::storage::terrain::{Entry, Terrain};

/// Lava flows seven nodes, and fire jumps one more.
const REACH: i32 = 8;
/// Only the largest are looked around, so that a plan with a great many stays quick.
const MAX_CLUSTERS: usize = 256;

/// What the `recorded` map has within the selected space is meant to be there, and is not warned of.
pub(super) fn hazards_near(
    terrain: &Terrain,
    plan: &Plan,
    recorded: TerrainStamp,
    filter: &Filter,
) -> Result<Option<Warning>> {
    let Some((edit, changes)) = plan.map_edit.as_ref().zip(plan.nodes.as_ref()) else { return Ok(None) };
    let surroundings: Vec<Bounds> = (changes.clusters.iter().take(MAX_CLUSTERS))
        .map(|cluster| Bounds {
            min: cluster.min.map(|low| f64::from(low - REACH)),
            max: cluster.max.map(|high| f64::from(high + REACH)),
        })
        .collect();
    let is_near = |area: &Bounds| surroundings.iter().any(|near| near.overlaps(area));

    let mut nodes = 0;
    let mut first = None;
    terrain.reader().walk([Some(edit.to.root), None], is_near, |reader, pos, [entry, _]| {
        let block = Entry::known(entry).map(|entry| reader.block(entry)).transpose()?;
        let Some(block) = block.filter(|block| block.names.iter().any(|name| burns(name))) else { return Ok(()) };
        let before = reader.block_at(recorded.root, pos)?;
        for index in Block::indexes().filter(|&index| burns(block.name(index))) {
            let point = pos.node(index).map(f64::from);
            let was_there = before.as_ref().is_some_and(|before| burns(before.name(index)));
            if surroundings.iter().any(|near| near.contains(point)) && !(was_there && filter.selects_position(point)) {
                nodes += 1;
                first.get_or_insert_with(|| format!("{} at {}", block.name(index), position_text(pos.node(index))));
            }
        }
        Ok(())
    })?;
    Ok(first.map(|first| Warning::HazardNearby { nodes, first }))
}
