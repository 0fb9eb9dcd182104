//! The filters as they apply to the nodes of a whole map. A node counts as an object whose id is its position.

use super::{Filter, any_or_none};
use crate::model::id::{self, GLOB_SYNTAX};
use crate::model::terrain::{MAP_ADAPTER, Node, NodePos, TerrainStamp, position_text};
use crate::model::{Bounds, Record};

impl Filter {
    /// Adds the nodes that differ between two maps to what [`Filter::among`] selects.
    pub(crate) fn among_nodes_changed(mut self, range: [TerrainStamp; 2]) -> Self {
        self.map_ranges.push(range);
        self
    }

    pub(crate) fn map_ranges(&self) -> &[[TerrainStamp; 2]] {
        &self.map_ranges
    }

    /// False only if it is sure to select no node, wherever that is.
    pub(crate) fn may_select_nodes(&self) -> bool {
        let is_node = |id: &String| id::adapter(id) == MAP_ADAPTER;
        let may_match_node = |glob: &String| is_node(glob) || id::adapter(glob).contains(GLOB_SYNTAX);
        self.runs_adapter(MAP_ADAPTER)
            && self.ids.as_ref().is_none_or(|ids| !self.map_ranges.is_empty() || ids.iter().any(is_node))
            && self.patterns.as_ref().is_none_or(|patterns| {
                patterns.literals.iter().any(is_node) || patterns.glob_texts.iter().any(may_match_node)
            })
    }

    /// False only if it is sure to select nothing in there.
    pub(crate) fn may_select_in(&self, area: &Bounds) -> bool {
        any_or_none(&self.spheres, |sphere| sphere.contains(area.nearest_to(sphere.centre)))
            && any_or_none(&self.boxes, |own| own.overlaps(area))
    }

    /// `sides` are the node's states. `is_in_range` says whether it differs within one of the [`Self::map_ranges`].
    pub(crate) fn selects_node(&self, pos: NodePos, sides: &[Node<'_>], is_in_range: bool) -> bool {
        let id = || id::join(MAP_ADAPTER, &position_text(pos));
        self.selects_position(pos.map(f64::from))
            && self.patterns.as_ref().is_none_or(|patterns| patterns.matches(&id()))
            && self.ids.as_ref().is_none_or(|ids| is_in_range || ids.contains(&id()))
            && sides.iter().any(|node| {
                any_or_none(&self.kinds, |kind| node.name == kind)
                    && (self.conditions.is_empty() || self.meets_a_condition(&node.to_record(pos)))
            })
    }

    fn meets_a_condition(&self, record: &Record) -> bool {
        let packed = record.pack();
        self.conditions.iter().any(|condition| condition.is_met(packed.as_ref(), &self.secrets))
    }
}
