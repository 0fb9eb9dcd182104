//! What the store should hold. Against it, a row that is missing is known to be lost rather than never written.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::shelves::{Shelf, Shelves};
use crate::error::Result;
use crate::model::{Place, VersionId};

/// It is small and everything hangs on it, so it is stored twice.
pub(super) const COPIES: [u64; 2] = [0, 1];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Catalog {
    /// The Versions, as runs of numbers from first to last.
    runs: Vec<[u64; 2]>,
    last_version: u64,
    last_block: u64,
    last_attachment: u64,
    pub last_operation: u64,
    /// Operations up to this one have been forgotten.
    pub forgotten_operations: u64,
    /// A tag names one Version, or one for each map of a world.
    pub tags: BTreeMap<String, Vec<VersionId>>,
    /// Each was the last Version before a mass disappearance.
    pub guarded: BTreeSet<VersionId>,
    /// The attachment that holds each place's bindings and drift baseline.
    #[serde(rename = "memories")]
    pub trackings: Vec<(Place, u64)>,
    /// Set if the catalog was once lost: tags, and Versions newer than this one, may have gone with it.
    pub lost_at: Option<u64>,
}

impl Catalog {
    pub fn read(shelves: &Shelves) -> Result<Self> {
        if shelves.is_new() {
            return Ok(Self::default());
        }
        for copy in COPIES {
            if let Some(catalog) =
                shelves.get(Shelf::Catalog, copy)?.and_then(|json| serde_json::from_slice(&json).ok())
            {
                return Ok(catalog);
            }
        }
        let rows = shelves.salvaged()?;
        let last = |shelf| rows.range((shelf, 0)..=(shelf, u64::MAX)).next_back().map_or(0, |((_, number), _)| *number);
        // An intact row may name a lost one, whose number must not come to mean something else.
        let well_past = |shelf| last(shelf) + (1 << 24);
        let last_version = last(Shelf::Versions);
        Ok(Self {
            runs: (last_version > 0).then_some([1, last_version]).into_iter().collect(),
            last_version,
            last_block: well_past(Shelf::Blocks),
            last_attachment: well_past(Shelf::Attachments),
            last_operation: last(Shelf::Operations),
            forgotten_operations: last(Shelf::Operations),
            lost_at: Some(last_version),
            ..Self::default()
        })
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a catalog always serialises")
    }

    pub fn write(&self, shelves: &Shelves) -> Result<()> {
        let json = self.to_json();
        COPIES.into_iter().try_for_each(|copy| shelves.put(Shelf::Catalog, copy, &json))
    }

    /// Oldest first.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = VersionId> {
        self.runs.iter().flat_map(|&[first, last]| first..=last).map(VersionId)
    }

    pub fn has(&self, id: VersionId) -> bool {
        self.runs.iter().any(|&[first, last]| (first..=last).contains(&id.0))
    }

    pub fn was_pruned(&self, id: VersionId) -> bool {
        (1..=self.last_version).contains(&id.0) && !self.has(id)
    }

    fn list(&mut self, id: VersionId) {
        match self.runs.last_mut() {
            Some([_, last]) if *last + 1 == id.0 => *last = id.0,
            _ => self.runs.push([id.0; 2]),
        }
    }

    pub fn new_version(&mut self) -> VersionId {
        self.last_version += 1;
        self.list(VersionId(self.last_version));
        VersionId(self.last_version)
    }

    pub fn keep_only(&mut self, kept: &BTreeSet<VersionId>) {
        self.runs.clear();
        kept.iter().for_each(|&id| self.list(id));
        self.guarded.retain(|id| kept.contains(id));
        self.tags.values_mut().for_each(|ids| ids.retain(|id| kept.contains(id)));
        self.tags.retain(|_, ids| !ids.is_empty());
    }

    pub fn new_block(&mut self) -> u64 {
        self.last_block += 1;
        self.last_block
    }

    pub fn new_attachment(&mut self) -> u64 {
        self.last_attachment += 1;
        self.last_attachment
    }

    pub fn operations(&self) -> std::ops::RangeInclusive<u64> {
        self.forgotten_operations + 1..=self.last_operation
    }

    pub fn tags_of(&self, id: VersionId) -> Vec<String> {
        self.tags.iter().filter(|(_, ids)| ids.contains(&id)).map(|(tag, _)| tag.clone()).collect()
    }

    pub fn tracking_of(&self, place: &Place) -> Option<u64> {
        self.trackings.iter().find(|(found, _)| found == place).map(|(_, attachment)| *attachment)
    }

    pub fn set_tracking(&mut self, place: &Place, attachment: Option<u64>) {
        self.trackings.retain(|(found, _)| found != place);
        self.trackings.extend(attachment.map(|attachment| (place.clone(), attachment)));
    }
}
