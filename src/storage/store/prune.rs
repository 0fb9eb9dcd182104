//! Dropping Versions. What stays is written anew and checked against its hash before anything old is deleted.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::encode::{SlottedSnapshot, encode};
use super::save::{counts, short_hash};
use super::table::StoreTable;
use super::{Operation, Retention, Store, Version, damaged};
use crate::error::{Result, StoreError};
use crate::model::{Place, VersionId};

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
}

impl Store {
    /// Works out a prune, and tries it on a copy to measure what it frees. `applies` picks the places to prune.
    pub(crate) fn preview_prune(
        &self,
        retention: &Retention,
        applies: impl Fn(&Place) -> bool,
        drops_damage: bool,
    ) -> Result<Pruning> {
        let mut pruning = Pruning { drops_damage, ..Pruning::default() };
        if drops_damage {
            pruning.dropped.extend(self.verify(|_, _| {})?.damaged);
        }
        // All on one view of the store, so that the copy has exactly the Versions that were chosen from.
        let (size_before, copy) = self.read(|catalog| {
            self.choose_what_to_drop(catalog, retention, &applies, &mut pruning)?;
            Ok((self.file.size()?, self.file.scratch_copy()?))
        })?;
        if !pruning.dropped.is_empty() {
            let mut copy = Self::in_file(copy);
            copy.prune(&mut pruning)?;
            pruning.bytes_freed = size_before.saturating_sub(copy.file.size()?);
        }
        Ok(pruning)
    }

    /// Adds to `pruning` each Version that `retention` does not ask for: as dropped, or as protected.
    fn choose_what_to_drop(
        &self,
        catalog: &Catalog,
        retention: &Retention,
        applies: impl Fn(&Place) -> bool,
        pruning: &mut Pruning,
    ) -> Result<()> {
        let remaining = catalog.versions().filter(|id| !pruning.dropped.contains(id));
        let versions = remaining.map(|id| self.version_in(catalog, id)).collect::<Result<Vec<_>>>()?;
        let undoable = self.undoable(catalog)?;
        for of_place in by_place(&versions) {
            if !applies(&of_place[0].place) {
                continue;
            }
            let asked_for = retention.kept(&of_place);
            for version in of_place.iter().filter(|version| !asked_for.contains(&version.id)) {
                if let Some(reason) = protection(catalog, &undoable, version.id) {
                    pruning.protected.push((version.id, reason));
                } else {
                    pruning.dropped.insert(version.id);
                }
            }
        }
        pruning.kept = catalog.versions().count() - pruning.dropped.len();
        Ok(())
    }

    /// Carries out a previewed prune, and corrects it to what was done.
    pub(crate) fn prune(&mut self, pruning: &mut Pruning) -> Result<()> {
        let size_before = self.file.size()?;
        let kept = self.write(|store, catalog| store.drop_versions(catalog, pruning))?;
        // Failing to shrink is no error: the Versions are gone either way, and later ones reuse the space.
        pruning.unshrunk = self.file.shrink().err().map(|error| error.to_string());
        pruning.dropped.retain(|id| !kept.contains(id));
        pruning.kept = kept.len();
        pruning.bytes_freed = size_before.saturating_sub(self.file.size().unwrap_or(size_before));
        Ok(())
    }

    /// The transaction of a prune. Gives the Versions that stay.
    fn drop_versions(&self, catalog: &mut Catalog, pruning: &Pruning) -> Result<BTreeSet<VersionId>> {
        if pruning.drops_damage {
            self.forget_damage(catalog)?;
        }
        let undoable = self.undoable(catalog)?;
        let mut versions = Vec::new();
        for id in catalog.versions() {
            // Protection is looked at again, since a Version may have been tagged since the preview.
            let stays = !pruning.dropped.contains(&id)
                || (protection(catalog, &undoable, id).is_some() && self.is_sound(catalog, id)?);
            if stays {
                versions.push(self.version_in(catalog, id)?);
            }
        }

        // No block gets this number. The old blocks are below it, and the new ones above.
        let boundary = catalog.new_block();
        for of_place in by_place(&versions) {
            self.rewrite(catalog, &of_place)?;
            self.check_rewritten(catalog, &of_place)?;
        }

        let kept: BTreeSet<VersionId> = versions.iter().map(|version| version.id).collect();
        let attachments = self.needed_attachments(catalog, &undoable)?;
        catalog.keep_only(&kept);
        self.file.retain(StoreTable::Versions, |number| kept.contains(&VersionId(number)))?;
        self.file.retain(StoreTable::Blocks, |number| number > boundary)?;
        self.file.retain(StoreTable::Attachments, |number| attachments.contains(&number))?;
        Ok(kept)
    }

    /// Stores the Versions of one place in new blocks, as if the dropped ones between them had never been.
    fn rewrite(&self, catalog: &mut Catalog, versions: &[&Version]) -> Result<()> {
        let mut previous: Option<SlottedSnapshot> = None;
        let mut previous_whole: Option<SlottedSnapshot> = None;
        for &version in versions {
            let stored = self.slotted_snapshot(version)?.filter(|stored| short_hash(&stored.snapshot) == version.hash);
            let snapshot = version.complete_header(stored.ok_or(damaged(version.id))?.snapshot);
            let base = match &previous_whole {
                Some(whole) if version.origin.is_whole() => Some(whole),
                _ => previous.as_ref(),
            };
            let encoded = encode(&snapshot, base, catalog.new_block());
            let counts = counts(previous.as_ref().map(|previous| &previous.snapshot), &snapshot)?;
            let rewritten = Version { block: encoded.slotted.block, counts, ..version.clone() };
            self.put_version(&rewritten, encoded.block.as_deref())?;
            if version.origin.is_whole() {
                previous_whole = Some(encoded.slotted.clone());
            }
            previous = Some(encoded.slotted);
        }
        Ok(())
    }

    /// Reads the new copies back, while the old blocks are still there to fall back on.
    fn check_rewritten(&self, catalog: &Catalog, versions: &[&Version]) -> Result<()> {
        for version in versions {
            if !self.is_sound(catalog, version.id)? {
                return Err(StoreError::Damaged(format!("the new copy of Version {}", version.id)).into());
            }
        }
        Ok(())
    }

    /// Takes the damaged trackings and operations out of the catalog, so that the store verifies again.
    fn forget_damage(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.lost_at = None;
        catalog.trackings.retain(|(_, tracking)| self.attached_tracking(Some(*tracking)).is_ok());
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
}

/// Why a Version must stay whatever the retention says, if it must.
fn protection(catalog: &Catalog, undoable: &[Operation], id: VersionId) -> Option<&'static str> {
    if catalog.tags.values().any(|tagged| tagged.contains(&id)) {
        Some("tagged")
    } else if undoable.iter().any(|operation| operation.safety == id) {
        Some("needed by undo")
    } else if catalog.guarded.contains(&id) {
        Some("the last before a mass disappearance")
    } else {
        None
    }
}

/// The Versions of each place, in the order given. No group is empty.
fn by_place(versions: &[Version]) -> Vec<Vec<&Version>> {
    let mut groups: Vec<Vec<&Version>> = Vec::new();
    for version in versions {
        match groups.iter_mut().find(|group| group[0].place == version.place) {
            Some(group) => group.push(version),
            None => groups.push(vec![version]),
        }
    }
    groups
}
