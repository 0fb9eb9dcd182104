//! A Version's counts: how it differs from the last full capture of its place.

use super::catalog::Catalog;
use super::save::{LoadedVersion, put_version};
use super::{Counts, Origin, Store, Version, unless_damaged};
use crate::changes::diff::{Diff, diff};
use crate::error::Result;
use crate::model::Snapshot;

pub(super) fn counts(before: Option<&Snapshot>, after: &Snapshot) -> Result<Counts> {
    let Some(before) = before else { return Ok(Counts { added: after.records.len(), ..Counts::default() }) };
    let Diff { added, changed, removed, resources, .. } = diff(before, after)?;
    Ok(Counts { added: added.len(), changed: changed.len() + resources.len(), removed: removed.len() })
}

impl Origin {
    /// The kinds of Version that one of this kind is counted against: the newest of the first that its place has had.
    ///
    /// Its own kind comes second for the sake of a place that is only ever captured in part, or only imported.
    pub(super) fn counted_against(self) -> [Self; 2] {
        [Self::Capture, if self == Self::Safety { Self::Capture } else { self }]
    }
}

impl Store {
    /// The Version that a new one is counted against. `is_earlier` accepts those before it in its place.
    pub(super) fn counted_against(
        &self,
        catalog: &Catalog,
        origin: Origin,
        is_earlier: impl Fn(&Version) -> bool,
    ) -> Result<Option<Version>> {
        for origin in origin.counted_against() {
            let newest = self.newest_intact(catalog, |version| is_earlier(version) && version.origin == origin)?;
            if newest.is_some() {
                return Ok(newest);
            }
        }
        Ok(None)
    }

    /// What `earlier` has, and of the adapters that it skipped and `snapshot` has again, what they last gave.
    pub(super) fn to_count_from(
        &self,
        catalog: &Catalog,
        earlier: &LoadedVersion,
        snapshot: &Snapshot,
    ) -> Result<Snapshot> {
        let mut returned = earlier.version.skipped.clone();
        returned.retain(|adapter| snapshot.header.adapters.contains_key(adapter));
        let lenders = self.lenders_in(catalog, &earlier.version, &returned)?;
        let own = &earlier.slotted.snapshot;
        Ok(unless_damaged(self.add_borrowed(catalog, own.clone(), &lenders))?.unwrap_or_else(|| own.clone()))
    }

    /// Corrects the counts of the Versions that are counted against `snapshot`, now that it comes before them.
    ///
    /// `earlier` is what `snapshot` itself was counted against, and `later` are all that follow it in its place.
    pub(super) fn recount(
        &self,
        snapshot: &Snapshot,
        origin: Origin,
        earlier: Option<&Version>,
        later: &[Version],
    ) -> Result<()> {
        if origin != Origin::Capture && earlier.is_some_and(|earlier| earlier.origin == Origin::Capture) {
            return Ok(());
        }
        for next in later {
            if next.origin.counted_against().contains(&origin)
                && let Some(LoadedVersion { version, slotted }) = self.load_as_base(next.clone())?
            {
                let counts = counts(Some(snapshot), &slotted.snapshot)?;
                let changed_nodes = self.changed_nodes(Some(snapshot), &slotted.snapshot)?;
                put_version(&self.file, &Version { counts, changed_nodes, ..version }, None)?;
            }
            if next.origin == Origin::Capture || next.origin == origin {
                break;
            }
        }
        Ok(())
    }
}
