//! Dropping Versions. What stays is written anew and checked against its hash before anything old is deleted.
//!
//! Versions are taken one at a time and nothing is mapped, so a large store needs no more memory than a small one.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::catalog::Catalog;
use super::counts::counts;
use super::encode::{SlottedSnapshot, encode};
use super::file::{StoreFile, unavailable};
use super::retention::Candidate;
use super::save::{put_version, short_hash};
use super::table::StoreTable;
use super::{Operation, Origin, Retention, Store, Version, damaged};
use crate::error::{Result, StoreError};
use crate::model::{Place, Snapshot, VersionId};
use crate::storage::terrain::Checked;

/// What a prune drops.
#[derive(Debug, Default)]
pub(crate) struct Pruning {
    pub dropped: BTreeSet<VersionId>,
    pub kept: usize,
    /// Versions that stay although no rule asks for them, with the reason.
    pub protected: Vec<(VersionId, &'static str)>,
    /// Whether what is damaged is given up too.
    pub drops_damage: bool,
    pub bytes_freed: u64,
    /// Why the file could not be made smaller, if it could not.
    pub unshrunk: Option<String>,
    /// Guarded Versions whose guard no longer holds.
    released: BTreeSet<VersionId>,
}

/// The Versions of one place, oldest first.
struct PlaceHistory {
    place: Place,
    versions: Vec<Candidate>,
}

/// What keeps a Version whatever the retention says.
struct Protections {
    undoable: Vec<Operation>,
    /// The Versions that some place's `latest` borrows from.
    lenders: BTreeSet<VersionId>,
}

/// The rows that a prune leaves.
struct KeptRows {
    versions: BTreeSet<VersionId>,
    /// No block has this number. The old blocks are below it, and the new ones above.
    block_boundary: u64,
    operations: BTreeSet<u64>,
    attachments: BTreeSet<u64>,
}

impl Store {
    /// Works out a prune, and measures what it frees. `applies` picks the places to prune.
    pub(crate) fn preview_prune(
        &mut self,
        retention: &Retention,
        applies: impl Fn(&Place) -> bool + Send,
        drops_damage: bool,
    ) -> Result<Pruning> {
        on_one_thread(move || self.preview(retention, applies, drops_damage))
    }

    fn preview(&self, retention: &Retention, applies: impl Fn(&Place) -> bool, drops_damage: bool) -> Result<Pruning> {
        self.file.reading_unmapped(|| {
            let catalog = Catalog::read(&self.file)?;
            let mut pruning = Pruning { drops_damage, ..Pruning::default() };
            if drops_damage {
                pruning.dropped.extend(self.verify(|_, _| {})?.damaged);
            }
            self.choose_what_to_drop(&catalog, retention, &applies, &mut pruning)?;
            if !pruning.dropped.is_empty() {
                let of_maps = self.terrain.bytes_unneeded_by(&self.needed_maps(&catalog, &pruning.dropped)?)?;
                pruning.bytes_freed = of_maps + self.file.size()?.saturating_sub(self.size_after(catalog, &pruning)?);
            }
            Ok(pruning)
        })
    }

    /// Adds to `pruning` each Version that `retention` does not ask for: as dropped, or as protected.
    fn choose_what_to_drop(
        &self,
        catalog: &Catalog,
        retention: &Retention,
        applies: impl Fn(&Place) -> bool,
        pruning: &mut Pruning,
    ) -> Result<()> {
        let histories = self.by_place(catalog, catalog.versions().filter(|id| !pruning.dropped.contains(id)))?;
        let protections = self.protections(catalog, &histories)?;
        for history in histories.iter().filter(|history| applies(&history.place)) {
            if let Some(latest) = self.latest_of(catalog, history)? {
                pruning.released.extend(self.released_guards(catalog, &self.with_lenders(catalog, latest)?)?);
            }
            let asked_for = retention.kept(&history.versions);
            for version in history.versions.iter().filter(|version| !asked_for.contains(&version.id)) {
                if let Some(reason) = protections.reason(catalog, pruning, version.id) {
                    pruning.protected.push((version.id, reason));
                } else {
                    pruning.dropped.insert(version.id);
                }
            }
        }
        pruning.kept = catalog.versions().count() - pruning.dropped.len();
        Ok(())
    }

    /// How large the file would be, found by writing what stays into a temporary one.
    fn size_after(&self, mut catalog: Catalog, pruning: &Pruning) -> Result<u64> {
        let scratch = StoreFile::scratch()?;
        scratch.begin_write()?;
        let kept = self.write_what_stays(&mut catalog, pruning, &scratch)?;
        for (table, numbers) in [(StoreTable::Operations, kept.operations), (StoreTable::Attachments, kept.attachments)]
        {
            for number in numbers {
                if let Some(content) = self.file.get(table, number)? {
                    scratch.put(table, number, &content)?;
                }
            }
        }
        catalog.write(&scratch)?;
        scratch.commit()?;
        scratch.shrink()?;
        scratch.size()
    }

    /// Carries out a previewed prune, and corrects it to what was done.
    pub(crate) fn prune(&mut self, pruning: &mut Pruning) -> Result<()> {
        let size_before = self.file.size()?;
        let kept = on_one_thread(|| {
            let kept = self.write(|store, catalog| store.drop_versions(catalog, pruning))?;
            // Failing to shrink is no error: the Versions are gone either way, and later ones reuse the space.
            pruning.unshrunk = self.file.shrink().err().map(|error| error.to_string());
            Ok(kept)
        })?;
        pruning.dropped.retain(|id| !kept.contains(id));
        pruning.kept = kept.len();
        pruning.bytes_freed = size_before.saturating_sub(self.file.size().unwrap_or(size_before));
        match self.terrain.sweep(|| self.read(|catalog| self.needed_maps(catalog, &BTreeSet::new()))) {
            Ok(freed) => pruning.bytes_freed += freed,
            Err(error) => pruning.unshrunk = Some(error.to_string()),
        }
        Ok(())
    }

    /// The transaction of a prune. Gives the Versions that stay.
    fn drop_versions(&self, catalog: &mut Catalog, pruning: &Pruning) -> Result<BTreeSet<VersionId>> {
        let kept = self.write_what_stays(catalog, pruning, &self.file)?;
        // The new copies are read back while the old blocks are still there to fall back on.
        for history in self.by_place(catalog, catalog.versions())? {
            for Candidate { id, .. } in history.versions {
                if !self.is_sound(catalog, id)? {
                    return Err(StoreError::Damaged(format!("the new copy of Version {id}")).into());
                }
            }
        }
        self.file.retain(StoreTable::Versions, |number| kept.versions.contains(&VersionId(number)))?;
        self.file.retain(StoreTable::Blocks, |number| number > kept.block_boundary)?;
        self.file.retain(StoreTable::Operations, |number| kept.operations.contains(&number))?;
        self.prune_lives(catalog)?;
        let attachments = self.needed_attachments(catalog, &self.undoable(catalog)?)?;
        self.file.retain(StoreTable::Attachments, |number| attachments.contains(&number))?;
        Ok(kept.versions)
    }

    /// Writes the Versions that stay into `file`, in new blocks, and takes all else out of the catalog.
    fn write_what_stays(&self, catalog: &mut Catalog, pruning: &Pruning, file: &StoreFile) -> Result<KeptRows> {
        if pruning.drops_damage {
            self.forget_damage(catalog)?;
        }
        let mut versions: BTreeSet<VersionId> = catalog.versions().filter(|id| !pruning.dropped.contains(id)).collect();
        // Protection is looked at again, since a Version may have been tagged since the preview.
        let histories = self.by_place(catalog, catalog.versions().filter(|id| versions.contains(id)))?;
        let protections = self.protections(catalog, &histories)?;
        drop(histories);
        let mut checked = Checked::default();
        for &id in &pruning.dropped {
            if catalog.has(id)
                && protections.reason(catalog, pruning, id).is_some()
                && self.is_sound(catalog, id)?
                && self.has_sound_map(catalog, id, &mut checked)?
            {
                versions.insert(id);
            }
        }
        let operations = self.operations_to_keep(catalog, &versions, &protections.undoable)?;
        let attachments = self.needed_attachments(catalog, &protections.undoable)?;
        catalog.keep_only(&versions, &operations);

        let block_boundary = catalog.new_block();
        for history in self.by_place(catalog, catalog.versions())? {
            self.rewrite(catalog, &history, file)?;
        }
        Ok(KeptRows { versions, block_boundary, operations, attachments })
    }

    /// Stores the Versions of one place in new blocks, as if the dropped ones between them had never been.
    fn rewrite(&self, catalog: &mut Catalog, history: &PlaceHistory, file: &StoreFile) -> Result<()> {
        let mut previous: Option<SlottedSnapshot> = None;
        let mut previous_whole: Option<SlottedSnapshot> = None;
        let mut counted_against: HashMap<Origin, Snapshot> = HashMap::default();
        for candidate in &history.versions {
            let version = self.version_in(catalog, candidate.id)?;
            let stored = self.slotted_snapshot(&version)?.filter(|stored| short_hash(&stored.snapshot) == version.hash);
            let snapshot = version.complete_header(stored.ok_or(damaged(version.id))?.snapshot);
            let base = match &previous_whole {
                Some(whole) if version.origin.is_whole() => Some(whole),
                _ => previous.as_ref(),
            };
            let encoded = encode(&snapshot, base, catalog.new_block());
            let earlier = version.origin.counted_against().iter().find_map(|origin| counted_against.get(origin));
            let counts = counts(earlier, &snapshot)?;
            let changed_nodes = self.changed_nodes(earlier, &snapshot)?;
            if version.origin == Origin::Capture {
                counted_against.clear();
            }
            counted_against.insert(version.origin, snapshot);
            let rewritten = Version { block: encoded.slotted.block, counts, changed_nodes, ..version };
            put_version(file, &rewritten, encoded.block.as_deref())?;
            if rewritten.origin.is_whole() {
                previous_whole = Some(encoded.slotted.clone());
            }
            previous = Some(encoded.slotted);
        }
        Ok(())
    }

    /// An operation goes with its safety Version, unless `undo` may be asked for it.
    fn operations_to_keep(
        &self,
        catalog: &Catalog,
        versions: &BTreeSet<VersionId>,
        undoable: &[Operation],
    ) -> Result<BTreeSet<u64>> {
        let mut kept: BTreeSet<u64> = undoable.iter().map(|operation| operation.number).collect();
        for number in catalog.operations() {
            // A damaged row stays listed, or `undo` could take an older operation for the last.
            if self.operation(number)?.is_none_or(|operation| versions.contains(&operation.safety)) {
                kept.insert(number);
            }
        }
        Ok(kept)
    }

    /// Takes the damaged trackings and operations out of the catalog, so that the store verifies again.
    fn forget_damage(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.lost_at = None;
        catalog.trackings.retain(|(place, tracking)| self.is_tracking_sound(*tracking, place));
        let cannot_be_undone = self
            .undoable(catalog)?
            .into_iter()
            .filter(|operation| self.undo_record(operation).is_err())
            .map(|operation| operation.number);
        let unreadable = catalog.operations().filter(|&number| !matches!(self.operation(number), Ok(Some(_))));
        // Everything before it goes too, or `undo` would take an older operation for the last.
        if let Some(last_damaged) = cannot_be_undone.chain(unreadable).max() {
            catalog.forgotten_operations = last_damaged;
        }
        Ok(())
    }

    fn protections(&self, catalog: &Catalog, histories: &[PlaceHistory]) -> Result<Protections> {
        let mut lenders = BTreeSet::new();
        for history in histories {
            if let Some(latest) = self.latest_of(catalog, history)? {
                lenders.extend(self.possible_lenders(catalog, &latest)?);
            }
        }
        Ok(Protections { undoable: self.undoable(catalog)?, lenders })
    }

    fn latest_of(&self, catalog: &Catalog, history: &PlaceHistory) -> Result<Option<Version>> {
        let latest = history.versions.iter().rfind(|version| version.origin == Origin::Capture);
        latest.map(|latest| self.version_in(catalog, latest.id)).transpose()
    }

    fn by_place(&self, catalog: &Catalog, ids: impl Iterator<Item = VersionId>) -> Result<Vec<PlaceHistory>> {
        let mut histories: Vec<PlaceHistory> = Vec::new();
        for id in ids {
            let Version { place, time, origin, .. } = self.version_in(catalog, id)?;
            let candidate = Candidate { id, time, origin };
            match histories.iter_mut().find(|history| history.place == place) {
                Some(history) => history.versions.push(candidate),
                None => histories.push(PlaceHistory { place, versions: vec![candidate] }),
            }
        }
        Ok(histories)
    }
}

impl Protections {
    /// Why a Version must stay, if it must.
    fn reason(&self, catalog: &Catalog, pruning: &Pruning, id: VersionId) -> Option<&'static str> {
        if catalog.tags.values().any(|tagged| tagged.contains(&id)) {
            Some("tagged")
        } else if self.undoable.iter().any(|operation| operation.safety == id) {
            Some("needed by undo")
        } else if self.lenders.contains(&id) {
            Some("the latest of an adapter that later captures skipped")
        } else if catalog.guarded.contains(&id) && !pruning.released.contains(&id) {
            Some("the last before a mass disappearance")
        } else {
            None
        }
    }
}

/// The allocator keeps what a thread has freed for that thread. Over many Versions, each core would come to hold a
/// snapshot's worth.
fn on_one_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(unavailable)?.install(work)
}
