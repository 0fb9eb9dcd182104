//! Holding a world's map against an edit: before the write, and after it.

use crate::advice::Warning;
use crate::changes::nodes::MapEdit;
use crate::changes::plan::{NodeResult, Outcome};
use crate::error::{Issue, Refused, Result, WorldError};
use crate::model::terrain::MAP_FILE;
use crate::model::terrain::names::is_fluid;
use crate::model::terrain::{MAP_ADAPTER, Node, NodePos, TerrainStamp, position_text};
use crate::model::{Snapshot, id};
use crate::storage::terrain::{Scope, Terrain};

/// An error lists no more nodes than this.
const MAX_ISSUES: usize = 1000;

fn map_of(snapshot: &Snapshot) -> Result<TerrainStamp> {
    let gone = || Refused::StalePlan(format!("adapter {MAP_ADAPTER} is no longer installed"));
    Ok(snapshot.header.terrain().ok_or_else(gone)?)
}

fn has_only_flowed(one: Node<'_>, other: Node<'_>) -> bool {
    is_fluid(one.name) && is_fluid(other.name)
}

/// Fails if a node that the edit writes is no longer as it was planned from. Under a running game, liquids may have flowed.
pub(in crate::ops) fn require_as_planned(
    terrain: &Terrain,
    edit: &MapEdit,
    now: &Snapshot,
    is_live: bool,
) -> Result<()> {
    let now = map_of(now)?;
    let stale = |problem: String| Err(Refused::StalePlan(problem).into());
    if edit.rebuilds && (is_live || now.layout.is_some()) {
        return stale(format!("{MAP_FILE} is back"));
    }
    if now.root == edit.from.root {
        return Ok(());
    }
    let rules = terrain.rules([edit.from, now])?;
    let mut reader = terrain.reader();
    terrain.for_each_block(edit, |block| match (&block.expected, reader.block_at(now.root, block.pos)?) {
        (None, None) => Ok(()),
        (None, Some(_)) => stale(format!("the map block {} is back", block.pos)),
        (Some(_), None) => stale(format!("the map block {} is lost", block.pos)),
        (Some(expected), Some(found)) => {
            let has_changed = |&&index: &&u16| {
                let [old, new] = [expected.node(index), found.node(index)];
                !(rules.are_same(old, new) || is_live && has_only_flowed(old, new))
            };
            let changed = block.nodes.iter().find(has_changed);
            changed.map_or(Ok(()), |&index| {
                stale(format!("the node at {} has changed", position_text(block.pos.node(index))))
            })
        }
    })
}

/// Checks each written node against the map as it was read from the disk afterwards.
///
/// A running game has read each back as it wrote it, and has then gone on until its next save. So there, a node that
/// differs is only warned of, unless nothing of its block has reached the disk.
pub(in crate::ops) fn verify_written(
    terrain: &Terrain,
    edit: &MapEdit,
    result: &mut NodeResult,
    [before, after]: [&Snapshot; 2],
    is_live: bool,
) -> Result<Option<Warning>> {
    let maps @ [_, after] = [map_of(before)?, map_of(after)?];
    let rules = terrain.rules([edit.to, after])?;
    let mut reader = terrain.reader();
    let mut issues = Vec::new();
    let mut moved_on = Vec::new();
    let mut written = 0;
    terrain.for_each_block(edit, |mut block| {
        block.nodes.retain(|&index| !result.left.contains(&block.pos.node(index)));
        if block.nodes.is_empty() || !block.wanted.is_generated {
            return Ok(());
        }
        written += block.nodes.len();
        let Some(found) = reader.block_at(after.root, block.pos)? else {
            issues.push(issue(block.pos.node(0), format!("the map block {} is not there", block.pos)));
            return Ok(());
        };
        let differing: Vec<u16> = block
            .nodes
            .iter()
            .copied()
            .filter(|&index| !rules.are_same(block.wanted.node(index), found.node(index)))
            .collect();
        let has_arrived = differing.len() < block.nodes.len()
            || block
                .expected
                .as_ref()
                .is_some_and(|old| differing.iter().any(|&index| !rules.are_same(old.node(index), found.node(index))));
        for index in differing {
            let [wanted, found] = [block.wanted.node(index), found.node(index)];
            if is_live && (has_arrived || has_only_flowed(wanted, found)) {
                moved_on.push(position_text(block.pos.node(index)));
            } else if issues.len() < MAX_ISSUES {
                let how =
                    if wanted.name == found.name { "with other data".to_owned() } else { format!("as {}", found.name) };
                issues.push(issue(block.pos.node(index), format!("{} reads back {how}", wanted.name)));
            }
        }
        Ok(())
    })?;
    if !is_live && terrain.changes(maps, &Scope::default(), false)?.changed > written {
        issues.push(Issue::new(&id::join(MAP_ADAPTER, "*"), "", "nodes have changed that the plan does not write"));
    }
    if !issues.is_empty() {
        result.outcome = Outcome::Failed;
        return Err(WorldError::NotAsPlanned(issues).into());
    }
    Ok((!moved_on.is_empty()).then_some(Warning::NodesMovedOn(moved_on)))
}

fn issue(pos: NodePos, message: String) -> Issue {
    Issue::new(&id::join(MAP_ADAPTER, &position_text(pos)), "", message)
}
