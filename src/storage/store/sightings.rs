//! Keeps each place's log of lives in step with its readings, and with a prune.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::catalog::Catalog;
use super::{Details, OperationMark, Origin, Store, Version, unless_damaged};
use crate::changes::diff::Diff;
use crate::changes::identity::{Identities, Lives, State};
use crate::error::Result;
use crate::model::{AdapterStamp, Place, RecordRef, Records, Snapshot, VersionId};

impl Store {
    /// Who is who in a reading that is not stored.
    ///
    /// Where ids are reused, only captures and operations add to the log, so that no result depends on who looked.
    /// Elsewhere the log holds only what operations placed. If the reading began at `read_at` and shows the end of
    /// such an object, that is noted.
    pub(crate) fn identities_now(&mut self, now: &Snapshot, read_at: Option<OperationMark>) -> Result<Identities> {
        let place = now.header.place();
        let (mut identities, has_news, seen) = self.read(|catalog| {
            let mut identities = self.identities_in(catalog.tracking_of(&place), &place)?;
            let has_news = self.follow_new_adapters(catalog, &mut identities, now)?;
            Ok((identities, has_news, (catalog.tracking_of(&place), catalog.next_version())))
        })?;
        let (_, at) = seen;
        let has_news = has_news | identities.lives.observe_only(|stamp| !stamp.reuses_ids, None, now, at);
        if has_news && let Some(read_at) = read_at {
            // Looking at a world must work with a store that cannot be written. The next look tries again.
            drop(self.write(|store, catalog| {
                let is_current = seen == (catalog.tracking_of(&place), catalog.next_version());
                if is_current && !store.has_operation_since(read_at, &place)? {
                    store.replace_tracking(catalog, &place, &identities, None)?;
                }
                Ok(())
            }));
        }
        identities.lives.observe_only(|stamp| stamp.reuses_ids, None, now, at);
        Ok(identities)
    }

    /// Takes in the newest reading of a place, just before it is stored or found to repeat a Version.
    pub(super) fn note_sighting(
        &self,
        catalog: &mut Catalog,
        now: &Snapshot,
        details: &Details,
        is_stored: bool,
    ) -> Result<()> {
        let place = now.header.place();
        let is_overtaken =
            details.moment.map_or(Ok(false), |moment| self.has_operation_since(moment.operations, &place))?;
        if !is_reading(details.origin) || now.header.partial || is_overtaken {
            return Ok(());
        }
        // A damaged log is no reason to fail a capture.
        let Some(known) = unless_damaged(self.identities_in(catalog.tracking_of(&place), &place))? else {
            return Ok(());
        };
        // A program may save a snapshot of any age, which must not end what operations have placed since.
        let is_current = details.moment.is_some() || details.origin == Origin::Safety;
        let mut identities = known.clone();
        self.observe(catalog, &mut identities, now, |stamp| is_current || stamp.reuses_ids)?;
        if is_stored {
            identities.settle(now);
        }
        if identities != known {
            self.replace_tracking(catalog, &place, &identities, None)?;
        }
        Ok(())
    }

    /// Adds to a log what the `wanted` adapters' part of a reading shows, against the place's Versions.
    pub(super) fn observe(
        &self,
        catalog: &Catalog,
        identities: &mut Identities,
        now: &Snapshot,
        wanted: impl Fn(&AdapterStamp) -> bool,
    ) -> Result<()> {
        self.follow_new_adapters(catalog, identities, now)?;
        let needs_last = |(adapter, stamp): &(&String, &AdapterStamp)| {
            stamp.reuses_ids || stamp.cover.is_some() && identities.lives.lists_any_of(adapter)
        };
        let adapters = now.header.adapters.iter().filter(needs_last).map(|(adapter, _)| adapter.clone()).collect();
        let last = self.last_sighting(catalog, &now.header.place(), adapters)?;
        identities.lives.observe_only(wanted, Some(&last), now, catalog.next_version());
        Ok(())
    }

    /// At least the objects of these adapters, each from the newest Version that has it.
    fn last_sighting(&self, catalog: &Catalog, place: &Place, mut missing: Vec<String>) -> Result<Records> {
        let mut parts = Vec::new();
        let mut rows_after_block = HashMap::default();
        let mut is_newest = true;
        for id in catalog.versions().rev() {
            if missing.is_empty() {
                break;
            }
            let Some(version) = self.reading_of(catalog, id, place)? else { continue };
            // The newest is at hand. Of an older one the header is read first, since that is quick.
            let was_newest = std::mem::take(&mut is_newest);
            if !was_newest
                && !self.adapters_of(&version, &mut rows_after_block)?.iter().any(|has| missing.contains(has))
            {
                continue;
            }
            let Some(loaded) = self.load_as_base(version)? else { continue };
            let snapshot = loaded.slotted.snapshot;
            let found: Vec<String> = missing
                .extract_if(.., |id| !snapshot.header.partial && snapshot.header.adapters.contains_key(id))
                .collect();
            if missing.is_empty() && parts.is_empty() {
                return Ok(snapshot.records);
            }
            parts.push((snapshot.records, found));
        }
        Ok(Records::of(parts.iter().flat_map(|(records, found)| found.iter().flat_map(|id| records.of_adapter(id)))))
    }

    /// Version `id`, if it is an intact reading of this place.
    fn reading_of(&self, catalog: &Catalog, id: VersionId, place: &Place) -> Result<Option<Version>> {
        Ok(self.intact_version(catalog, id)?.filter(|version| version.place == *place && is_reading(version.origin)))
    }

    /// Reads the history of each adapter that is first seen to reuse ids. Gives whether there was any to read.
    fn follow_new_adapters(&self, catalog: &Catalog, identities: &mut Identities, now: &Snapshot) -> Result<bool> {
        let mut has_history = false;
        for (adapter, _) in now.header.adapters.iter().filter(|(_, stamp)| stamp.reuses_ids) {
            if !identities.lives.follows(adapter) {
                let past = self.past_lives(catalog, adapter, now)?;
                has_history |= past.is_some();
                identities.lives.fill_from(past.unwrap_or_default());
                identities.lives.follow(adapter);
            }
        }
        Ok(has_history)
    }

    /// The log that an adapter's Versions would have made. `None` if it has none.
    fn past_lives(&self, catalog: &Catalog, adapter: &String, now: &Snapshot) -> Result<Option<Lives>> {
        let place = now.header.place();
        let mut lives = Lives::default();
        let mut last: Option<Records> = None;
        let mut follows_operation = false;
        for id in catalog.versions() {
            let Some(version) = self.reading_of(catalog, id, &place)? else { continue };
            let Some(mut snapshot) = unless_damaged(self.own_snapshot(catalog, id))? else { continue };
            snapshot.header.adapters.retain(|name, _| name == adapter && !snapshot.header.partial);
            let Some(stamp) = snapshot.header.adapters.get_mut(adapter) else { continue };
            stamp.reuses_ids = true;
            stamp.identity.clone_from(&now.header.adapters[adapter].identity);
            if follows_operation {
                lives.take_as_restored(&snapshot);
            }
            lives.observe(last.as_ref(), &snapshot, version.rank());
            follows_operation = version.origin == Origin::Safety;
            last = Some(snapshot.records);
        }
        if follows_operation {
            lives.take_as_restored(now);
        }
        Ok(last.map(|_| lives))
    }

    /// For each of these records, the rank of the place's newest Version that holds it in just that state, if one does.
    pub(crate) fn ranks_holding<'a>(
        &self,
        place: &Place,
        mut records: Vec<RecordRef<'a>>,
    ) -> Result<BTreeMap<&'a str, VersionId>> {
        self.read(|catalog| {
            let mut ranks = BTreeMap::new();
            for id in catalog.versions().rev() {
                if records.is_empty() {
                    break;
                }
                let Some(version) = self.reading_of(catalog, id, place)? else { continue };
                let Some(snapshot) = unless_damaged(self.own_snapshot(catalog, id))? else { continue };
                let is_held = |record: &mut RecordRef<'_>| {
                    snapshot.records.find(record.id).map(State::of) == Some(State::of(*record))
                };
                ranks.extend(records.extract_if(.., is_held).map(|record| (record.id, version.rank())));
            }
            Ok(ranks)
        })
    }

    /// Marks the changes between two Versions whose id went from one object to another meanwhile.
    pub(crate) fn mark_reused(&self, diff: &mut Diff, sides: [(&Version, &Snapshot); 2]) -> Result<()> {
        let [earlier, later] = sides;
        if diff.changed.is_empty() || earlier.0.place != later.0.place {
            return Ok(());
        }
        let lives = unless_damaged(self.lives_in_versions(&earlier.0.place))?.unwrap_or_default();
        let has_backup = sides.iter().any(|(version, _)| version.dated.is_some());
        let contested: HashSet<&str> = lives.contested().collect();
        let mut changes: Vec<_> =
            diff.changed.iter_mut().filter(|change| has_backup || contested.contains(change.id.as_str())).collect();
        let ids: Vec<&str> = changes.iter().map(|change| change.id.as_str()).collect();
        let pairs = std::iter::zip(self.lives_under(&ids, earlier, &lives)?, self.lives_under(&ids, later, &lives)?);
        for (change, (before, after)) in changes.iter_mut().zip(pairs) {
            if before != after {
                change.mark_reused();
            }
        }
        Ok(())
    }

    /// Forgets the lives that only dropped Versions needed, also in what is kept for `undo`.
    pub(super) fn prune_lives(&self, catalog: &mut Catalog) -> Result<()> {
        let mut ranks: Vec<(Place, VersionId)> = Vec::new();
        for id in catalog.versions() {
            let version = self.version_in(catalog, id)?;
            ranks.push((version.place.clone(), version.rank()));
        }
        let kept = |place: &Place| -> BTreeSet<VersionId> {
            ranks.iter().filter(|(of, _)| of == place).map(|(_, rank)| *rank).collect()
        };
        let has_deploys = catalog
            .trackings
            .iter()
            .any(|(_, tracking)| self.tracking(Some(*tracking)).is_ok_and(|tracking| tracking.has_baseline()));

        let mut pruned: HashMap<Option<u64>, Option<u64>> = HashMap::default();
        let mut prune = |catalog: &mut Catalog, old: Option<u64>, place: &Place| -> Result<Option<u64>> {
            if !pruned.contains_key(&old)
                && let Some(mut identities) = unless_damaged(self.identities_in(old, place))?
            {
                identities.prune(place, kept, has_deploys);
                pruned.insert(old, self.attach_tracking(catalog, old, &identities, None)?);
            }
            Ok(pruned.get(&old).copied().unwrap_or(old))
        };
        for (place, old) in catalog.trackings.clone() {
            let new = prune(catalog, Some(old), &place)?;
            catalog.set_tracking(&place, new);
        }
        for operation in self.undoable(catalog)? {
            self.replace_trackings_of(operation, |old, place| prune(catalog, old, place))?;
        }
        catalog.loose.clear();
        Ok(())
    }
}

/// Whether such a Version shows the world as it was when it was stored.
pub(super) fn is_reading(origin: Origin) -> bool {
    matches!(origin, Origin::Capture | Origin::Subset | Origin::Safety)
}
