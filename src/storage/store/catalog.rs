//! What the store should hold. Against it, a row that is missing is known to be lost rather than never written.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::OperationMark;
use super::file::StoreFile;
use super::order::UnstoredReading;
use super::runs::Runs;
use super::table::{RowContents, StoreTable};
use crate::error::Result;
use crate::model::{Place, Secrets, VersionId};

/// The rows that hold it. It is small and everything hangs on it, so it is stored twice.
pub(super) const COPIES: [u64; 2] = [0, 1];
/// How many numbers a reconstructed catalog leaves unused after the last intact block and attachment.
///
/// An intact row may name a lost one, whose number must not come to mean something else.
const GAP_AFTER_LOSS: u64 = 1 << 24;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Catalog {
    /// The Versions, in the order in which they were read.
    runs: Runs,
    /// Like the counters below, this never goes down, so no number is given out twice.
    last_version: u64,
    last_block: u64,
    last_attachment: u64,
    pub last_operation: u64,
    /// Operations up to this one were given up after damage, and are no longer read.
    pub forgotten_operations: u64,
    /// Of the operations up to this one, a prune has left only `unpruned_operations`.
    #[serde(default)]
    operations_pruned_to: u64,
    #[serde(default, skip_serializing_if = "Runs::is_empty")]
    unpruned_operations: Runs,
    /// A tag names one Version, or one for each map of a world.
    pub tags: BTreeMap<String, Vec<VersionId>>,
    /// Versions that were each the last before a mass disappearance.
    pub guarded: BTreeSet<VersionId>,
    /// The attachment that holds each place's tracking.
    #[serde(rename = "memories")]
    pub trackings: Vec<(Place, u64)>,
    /// The attachments of trackings that no operation refers to, and that can go once they are replaced.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub loose: BTreeSet<u64>,
    /// Each place's newest reading that was not stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unstored: Vec<UnstoredReading>,
    /// Each place that has had objects, with the first Version that had any. `None` if only the rows can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub places: Option<Vec<(Place, VersionId)>>,
    /// Set if the catalog was once lost: tags, and Versions newer than this one, may have gone with it.
    pub lost_at: Option<u64>,
    /// Every key that a Version has marked as secret, so that it is masked in older Versions too.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
}

impl Catalog {
    pub fn read(file: &StoreFile) -> Result<Self> {
        if file.is_new() {
            return Ok(Self::default());
        }
        for copy in COPIES {
            if let Some(json) = file.get(StoreTable::Catalog, copy)?
                && let Ok(catalog) = serde_json::from_slice(&json)
            {
                return Ok(catalog);
            }
        }
        Ok(Self::reconstruct(file.salvaged()?))
    }

    /// The best that can be made of the intact rows when both copies are lost.
    fn reconstruct(rows: &RowContents) -> Self {
        let last_version = last_number(rows, StoreTable::Versions);
        let last_operation = last_number(rows, StoreTable::Operations);
        Self {
            runs: (1..=last_version).collect(),
            last_version,
            last_block: last_number(rows, StoreTable::Blocks) + GAP_AFTER_LOSS,
            last_attachment: last_number(rows, StoreTable::Attachments) + GAP_AFTER_LOSS,
            last_operation,
            // The newest operation may be among the lost rows, and `undo` must not take an older one for it.
            forgotten_operations: last_operation,
            lost_at: Some(last_version),
            ..Self::default()
        }
    }

    /// All that a new store's file holds.
    pub fn first_rows() -> RowContents {
        let json = Self::default().to_json();
        COPIES.into_iter().map(|copy| ((StoreTable::Catalog, copy), json.clone())).collect()
    }

    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a catalog always serialises")
    }

    pub fn write(&self, file: &StoreFile) -> Result<()> {
        let json = self.to_json();
        for copy in COPIES {
            file.put(StoreTable::Catalog, copy, &json)?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = VersionId> {
        self.runs.iter().map(VersionId)
    }

    /// Newest first.
    pub fn versions_before(&self, id: VersionId) -> impl Iterator<Item = VersionId> {
        self.versions().rev().skip_while(move |&found| found != id).skip(1)
    }

    /// The last that was stored, which may have been pruned.
    pub fn last_version(&self) -> VersionId {
        VersionId(self.last_version)
    }

    /// The number that the next Version will get.
    pub fn next_version(&self) -> VersionId {
        VersionId(self.last_version + 1)
    }

    /// The Versions that are sure to have no newer one missing between them, newest first.
    pub fn versions_since_loss(&self) -> impl Iterator<Item = VersionId> {
        self.versions().rev().take_while(|id| self.lost_at.is_none_or(|lost_at| id.0 > lost_at))
    }

    pub fn has(&self, id: VersionId) -> bool {
        self.runs.contains(id.0)
    }

    pub fn was_pruned(&self, id: VersionId) -> bool {
        (1..=self.last_version).contains(&id.0) && !self.has(id)
    }

    /// Lists a new Version, last or else just before `next`, and gives its number.
    pub fn new_version(&mut self, next: Option<VersionId>) -> VersionId {
        self.last_version += 1;
        match next {
            Some(next) => self.runs.insert_before(next.0, self.last_version),
            None => self.runs.push(self.last_version),
        }
        VersionId(self.last_version)
    }

    pub fn keep_only(&mut self, kept: &BTreeSet<VersionId>, operations: &BTreeSet<u64>) {
        self.runs = self.runs.iter().filter(|&number| kept.contains(&VersionId(number))).collect();
        self.operations_pruned_to = self.last_operation;
        self.unpruned_operations = operations.iter().copied().collect();
        self.unstored.retain(|reading| kept.contains(&reading.repeats));
        self.guarded.retain(|id| kept.contains(id));
        for tagged in self.tags.values_mut() {
            tagged.retain(|id| kept.contains(id));
        }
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

    /// Oldest first.
    pub fn operations(&self) -> impl DoubleEndedIterator<Item = u64> {
        let listed = self.unpruned_operations.iter().chain(self.operations_pruned_to + 1..=self.last_operation);
        listed.filter(|&number| number > self.forgotten_operations)
    }

    pub fn operation_mark(&self) -> OperationMark {
        OperationMark(self.last_operation)
    }

    /// Notes a reading that was not stored, unless its place has a newer one.
    pub fn note_unstored(&mut self, reading: UnstoredReading) {
        match self.unstored.iter_mut().find(|noted| noted.place == reading.place) {
            Some(noted) if noted.moment.turn > reading.moment.turn => {}
            Some(noted) => *noted = reading,
            None => self.unstored.push(reading),
        }
    }

    pub fn tags_of(&self, id: VersionId) -> Vec<String> {
        self.tags.iter().filter(|(_, ids)| ids.contains(&id)).map(|(tag, _)| tag.clone()).collect()
    }

    /// The attachment that holds a place's tracking, if it has any.
    pub fn tracking_of(&self, place: &Place) -> Option<u64> {
        self.trackings.iter().find(|(found, _)| found == place).map(|(_, attachment)| *attachment)
    }

    pub fn set_tracking(&mut self, place: &Place, attachment: Option<u64>) {
        self.trackings.retain(|(found, _)| found != place);
        if let Some(attachment) = attachment {
            self.trackings.push((place.clone(), attachment));
        }
    }
}

/// The highest number of a table's rows, or 0 if it has none.
fn last_number(rows: &RowContents, table: StoreTable) -> u64 {
    let mut of_table = rows.range((table, 0)..=(table, u64::MAX));
    of_table.next_back().map_or(0, |(&(_, number), _)| number)
}
