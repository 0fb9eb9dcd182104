//! Captures that are stored only if they say something new.

use super::catalog::Catalog;
use super::order::UnstoredReading;
use super::{Details, Origin, Store, Version, unless_damaged};
use crate::changes::diff::has_changed;
use crate::error::Result;
use crate::model::{Place, Snapshot};

impl Store {
    /// The Version that `snapshot` would only repeat. A subset may repeat a whole capture, or another subset.
    ///
    /// `later` were read after it, so its neighbours in time are the first of those and the newest of the others.
    pub(super) fn repeated_version(
        &self,
        catalog: &Catalog,
        snapshot: &Snapshot,
        details: &Details,
        place: &Place,
        later: &[Version],
    ) -> Result<Option<Version>> {
        let is_subset = details.origin == Origin::Subset;
        let origins: &[Origin] = if is_subset { &[Origin::Capture, Origin::Subset] } else { &[Origin::Capture] };
        let adapters: Vec<String> = snapshot.header.adapters.keys().cloned().collect();
        for &origin in origins {
            let is_comparable = |version: &Version| version.place == *place && version.origin == origin;
            let previous = self.newest_intact(catalog, |version| is_comparable(version) && !version.is_among(later))?;
            let next = later.iter().find(|version| is_comparable(version)).cloned();
            for neighbour in previous.into_iter().chain(next) {
                let Some(stored) = self.as_if_skipping(catalog, &neighbour, &details.skipped)? else { continue };
                let stored = if is_subset { stored.of_adapters(&adapters) } else { stored };
                if !has_changed(&stored, snapshot) && !self.has_map_changed(&stored, snapshot)? {
                    return Ok(Some(neighbour));
                }
            }
        }
        Ok(None)
    }

    /// Stores the newest unstored reading of a place after all, if `stored` is older and would pass for the newest.
    pub(super) fn store_overtaken_repeat(&self, catalog: &mut Catalog, stored: &Version) -> Result<()> {
        let is_newer = |reading: &&UnstoredReading| {
            reading.place == stored.place && stored.turn.is_some_and(|turn| turn < reading.moment.turn)
        };
        if stored.origin == Origin::Capture
            && let Some(reading) = catalog.unstored.iter().find(is_newer).cloned()
            && let Some(repeated) = self.intact_version(catalog, reading.repeats)?
            && let Some(snapshot) = self.as_if_skipping(catalog, &repeated, &reading.skipped)?
        {
            let details = Details {
                moment: Some(reading.moment),
                skipped: reading.skipped,
                if_changed: true,
                over_fixture: repeated.over_fixture,
                ..Details::default()
            };
            self.add_version(catalog, &snapshot, &details)?;
        }
        Ok(())
    }

    /// What a capture that skips these adapters would read of a world that is as `version` says. `None` if damaged.
    fn as_if_skipping(&self, catalog: &Catalog, version: &Version, skipped: &[String]) -> Result<Option<Snapshot>> {
        let Some(loaded) = self.load_as_base(version.clone())? else { return Ok(None) };
        let wanted: Vec<String> = version.skipped.iter().filter(|id| !skipped.contains(id)).cloned().collect();
        let snapshot = loaded.slotted.snapshot.without_adapters(skipped);
        unless_damaged(self.add_borrowed(catalog, snapshot, &self.lenders_in(catalog, version, &wanted)?))
    }
}
