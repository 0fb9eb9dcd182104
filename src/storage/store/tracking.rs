//! What each world and map keeps track of beside its Versions: who is who, and what deploys have left.

use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::table::StoreTable;
use super::{OperationMark, Store, damaged_part};
use crate::changes::identity::{Bindings, Deed, Identities, Lives};
use crate::changes::merge::MergeBase;
use crate::error::Result;
use crate::model::terrain::TerrainStamp;
use crate::model::{Place, Snapshot, VersionId};

/// What deploys have left in a place.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Baselines {
    /// Each object as the world had it after the last deploy that selected it.
    pub drift: Option<Snapshot>,
    pub merge: Option<MergeBase>,
    /// Each node as the last deploy that selected it brought it. It serves both drift and merges.
    pub map: Option<TerrainStamp>,
}

/// How an operation changes what its place keeps track of.
pub(crate) struct TrackingUpdate {
    pub deed: Deed,
    pub baselines: Baselines,
}

/// The attachment that the catalog names for a place. Each part is an attachment of its own, so that one which does
/// not change is not stored again, and one which a command does not need is not read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tracking {
    /// Format 1 has these in place of `identities`.
    #[serde(default, skip_serializing)]
    bindings: Option<Bindings>,
    identities: Option<u64>,
    /// See [`Lives::split_off_plain`].
    plain_lives: Option<u64>,
    baseline: Option<u64>,
    merge_base: Option<u64>,
    merge_roster: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub map_baseline: Option<TerrainStamp>,
}

impl Tracking {
    pub fn parts(&self) -> impl Iterator<Item = u64> + use<> {
        [self.identities, self.plain_lives, self.baseline, self.merge_base, self.merge_roster].into_iter().flatten()
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }
}

impl Store {
    pub(crate) fn identities(&self, place: &Place) -> Result<Identities> {
        self.read(|catalog| self.identities_in(catalog.tracking_of(place), place))
    }

    /// As much of a place's log as says who is who in its Versions.
    pub(crate) fn lives_in_versions(&self, place: &Place) -> Result<Lives> {
        self.read(|catalog| {
            let tracking = Tracking { plain_lives: None, ..self.tracking(catalog.tracking_of(place))? };
            Ok(self.identities_of(tracking, place)?.lives)
        })
    }

    pub(crate) fn baselines(&self, place: &Place) -> Result<Baselines> {
        self.read(|catalog| self.baselines_in(catalog.tracking_of(place)))
    }

    /// Takes in an operation that had nothing to write, unless another has come since its reading began at `read_at`.
    pub(crate) fn revise_tracking(
        &mut self,
        place: &Place,
        read_at: OperationMark,
        update: &TrackingUpdate,
    ) -> Result<()> {
        let revised = |store: &Self, catalog: &Catalog| -> Result<Option<Identities>> {
            let tracking = catalog.tracking_of(place);
            let known = store.identities_in(tracking, place)?;
            let mut identities = known.clone();
            store.observe(catalog, &mut identities, &update.deed.before, |_| true)?;
            identities.record(&update.deed, catalog.next_version());
            let has_news = identities != known || store.baselines_in(tracking)? != update.baselines;
            Ok((has_news && !store.has_operation_since(read_at, place)?).then_some(identities))
        };
        // With no news the store is not written to, and so need not be writable.
        if self.read(|catalog| revised(self, catalog))?.is_none() {
            return Ok(());
        }
        self.write(|store, catalog| match revised(store, catalog)? {
            Some(identities) => store.replace_tracking(catalog, place, &identities, Some(&update.baselines)),
            None => Ok(()),
        })
    }

    /// Stores what an operation makes of the tracking `before` it, without yet making that the place's.
    pub(super) fn attach_update(
        &self,
        catalog: &mut Catalog,
        before: Option<u64>,
        update: &TrackingUpdate,
        safety: VersionId,
    ) -> Result<Option<u64>> {
        let place = update.deed.before.header.place();
        let mut identities = self.identities_in(before, &place)?;
        identities.record(&update.deed, VersionId(safety.0 + 1));
        let after = self.attach_tracking(catalog, before, &identities, Some(&update.baselines))?;
        catalog.loose.clear();
        Ok(after)
    }

    /// Gives a place a new tracking outside of any operation, and deletes what only the old one needed.
    pub(super) fn replace_tracking(
        &self,
        catalog: &mut Catalog,
        place: &Place,
        identities: &Identities,
        baselines: Option<&Baselines>,
    ) -> Result<()> {
        let old = catalog.tracking_of(place);
        let new = self.attach_tracking(catalog, old, identities, baselines)?;
        let [old_rows, new_rows] = [self.rows_of_tracking(old)?, self.rows_of_tracking(new)?];
        for number in old_rows.iter().filter(|number| !new_rows.contains(number)) {
            if catalog.loose.remove(number) {
                self.file.delete(StoreTable::Attachments, *number)?;
            }
        }
        catalog.loose.extend(new_rows.iter().filter(|number| !old_rows.contains(number)));
        catalog.set_tracking(place, new);
        Ok(())
    }

    /// Stores a tracking that shares with `old` what they have in common, such as the baselines if none are given.
    pub(super) fn attach_tracking(
        &self,
        catalog: &mut Catalog,
        old: Option<u64>,
        identities: &Identities,
        baselines: Option<&Baselines>,
    ) -> Result<Option<u64>> {
        let mut tracking = self.tracking(old)?;
        let old_parts: Vec<u64> = tracking.parts().collect();
        let old_map = tracking.map_baseline;
        let is_released = tracking.bindings.is_some();

        let mut identities = identities.clone();
        let plain = identities.lives.split_off_plain();
        tracking.identities = self.reattach_json(catalog, tracking.identities, &identities)?;
        tracking.plain_lives = self.reattach_json(catalog, tracking.plain_lives, &plain)?;
        if let Some(Baselines { drift, merge, map }) = baselines {
            tracking.map_baseline = *map;
            tracking.baseline = self.reattach_snapshot(catalog, tracking.baseline, drift.as_ref())?;
            let snapshot = merge.as_ref().map(|base| &base.snapshot);
            tracking.merge_base = self.reattach_snapshot(catalog, tracking.merge_base, snapshot)?;
            let roster = merge.as_ref().map(|base| base.roster.clone()).unwrap_or_default();
            tracking.merge_roster = self.reattach_json(catalog, tracking.merge_roster, &roster)?;
        }
        if !is_released && tracking.parts().eq(old_parts) && tracking.map_baseline == old_map {
            return Ok(old);
        }
        Ok(Some(self.attach_json(catalog, &tracking)?))
    }

    /// With no attachment, the tracking is empty.
    pub(super) fn tracking(&self, attachment: Option<u64>) -> Result<Tracking> {
        self.json_part(attachment)
    }

    /// The attachments that make a tracking up.
    pub(super) fn rows_of_tracking(&self, attachment: Option<u64>) -> Result<Vec<u64>> {
        Ok(self.tracking(attachment)?.parts().chain(attachment).collect())
    }

    pub(super) fn identities_in(&self, attachment: Option<u64>, place: &Place) -> Result<Identities> {
        self.identities_of(self.tracking(attachment)?, place)
    }

    fn identities_of(&self, tracking: Tracking, place: &Place) -> Result<Identities> {
        if let Some(bindings) = tracking.bindings {
            return Ok(bindings.into_identities(place));
        }
        let mut identities: Identities = self.json_part(tracking.identities)?;
        identities.lives.fill_from(self.json_part(tracking.plain_lives)?);
        Ok(identities)
    }

    pub(super) fn baselines_in(&self, attachment: Option<u64>) -> Result<Baselines> {
        let tracking = self.tracking(attachment)?;
        let snapshot = |part: Option<u64>| -> Result<Option<Snapshot>> {
            let Some(number) = part else { return Ok(None) };
            Ok(Some(self.attached_snapshot(number)?.ok_or_else(|| damaged_part("what the last deploy left"))?))
        };
        let roster = self.json_part(tracking.merge_roster)?;
        let merge = snapshot(tracking.merge_base)?.map(|snapshot| MergeBase { snapshot, roster });
        Ok(Baselines { drift: snapshot(tracking.baseline)?, merge, map: tracking.map_baseline })
    }

    /// Whether all of a tracking can be read.
    pub(super) fn is_tracking_sound(&self, attachment: u64, place: &Place) -> bool {
        self.identities_in(Some(attachment), place).is_ok() && self.baselines_in(Some(attachment)).is_ok()
    }

    fn json_part<T: serde::de::DeserializeOwned + Default>(&self, attachment: Option<u64>) -> Result<T> {
        let Some(number) = attachment else { return Ok(T::default()) };
        Ok(self.attached_json(number)?.ok_or_else(|| damaged_part("the log of lives"))?)
    }
}
