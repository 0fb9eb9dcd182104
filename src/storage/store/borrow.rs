//! `latest` and times name, for each adapter, the newest capture that has it.
//!
//! A capture of saved data skips the adapters that need the running game, and one that keeps going skips those that
//! fail. So that their objects do not drop out of sight, it *borrows* each from an earlier capture, its *lender*.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::catalog::Catalog;
use super::{Origin, Store, Version};
use crate::error::Result;
use crate::model::{Snapshot, VersionId};

/// By adapter.
pub(crate) type Lenders = BTreeMap<String, VersionId>;

impl Store {
    /// For each of `adapters`, the newest capture before `version` that has it, if one does.
    pub(crate) fn lenders(&self, version: &Version, adapters: &[String]) -> Result<Lenders> {
        self.read(|catalog| self.lenders_in(catalog, version, adapters))
    }

    pub(super) fn lenders_in(&self, catalog: &Catalog, version: &Version, adapters: &[String]) -> Result<Lenders> {
        let mut missing: BTreeSet<&String> = adapters.iter().collect();
        let mut lenders = Lenders::new();
        let mut rows_after_block = HashMap::default();
        for id in catalog.versions_before(version.id) {
            if missing.is_empty() {
                break;
            }
            let Some(earlier) = self.capture_like(catalog, id, version)? else { continue };
            // The row alone says so, which saves opening the blocks of a long run of offline captures.
            if missing.iter().all(|adapter| earlier.skipped.contains(adapter)) {
                continue;
            }
            for adapter in self.adapters_of(&earlier, &mut rows_after_block)? {
                if missing.remove(&adapter) {
                    lenders.insert(adapter, id);
                }
            }
        }
        Ok(lenders)
    }

    /// The capture as `latest` would mean it: with lenders for the adapters that it skipped.
    pub(super) fn with_lenders(&self, catalog: &Catalog, capture: Version) -> Result<Version> {
        let lenders = self.lenders_in(catalog, &capture, &capture.skipped)?;
        Ok(Version { lenders, may_borrow: true, ..capture })
    }

    /// The Versions that a capture may have to borrow from.
    pub(super) fn possible_lenders(&self, catalog: &Catalog, capture: &Version) -> Result<Vec<VersionId>> {
        if capture.turn.is_some() {
            return Ok(self.lenders_in(catalog, capture, &capture.skipped)?.into_values().collect());
        }
        // Format 1 did not record what a capture skipped, so it may be any adapter that the place has had.
        let mut rows_after_block = HashMap::default();
        let mut found: BTreeSet<String> = self.adapters_of(capture, &mut rows_after_block)?.into_iter().collect();
        let mut lenders = Vec::new();
        for id in catalog.versions_before(capture.id) {
            let Some(earlier) = self.capture_like(catalog, id, capture)? else { continue };
            for adapter in self.adapters_of(&earlier, &mut rows_after_block)? {
                if found.insert(adapter) {
                    lenders.push(id);
                }
            }
        }
        Ok(lenders)
    }

    /// Version `id`, if it is an intact capture of the same place as `other`. One backup also lends to another.
    fn capture_like(&self, catalog: &Catalog, id: VersionId, other: &Version) -> Result<Option<Version>> {
        let version = self.intact_version(catalog, id)?;
        let lends = |version: &Version| version.origin == Origin::Capture || version.dated.and(other.dated).is_some();
        Ok(version.filter(|version| lends(version) && version.place == other.place))
    }

    /// Adds to a snapshot the adapters that it borrows.
    pub(super) fn add_borrowed(
        &self,
        catalog: &Catalog,
        mut snapshot: Snapshot,
        lenders: &Lenders,
    ) -> Result<Snapshot> {
        for (adapter, &lender) in lenders {
            let part = self.own_snapshot(catalog, lender)?.of_adapters(std::slice::from_ref(adapter));
            snapshot = snapshot.joined(part);
        }
        Ok(snapshot)
    }
}
