//! Dropping Versions. What stays is written anew and checked against its hash before anything old is deleted.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::chain::Tip;
use super::save::{counts, is_whole, short_hash};
use super::shelves::Shelf;
use super::{Operation, OperationState, Retention, Store, Version, damaged};
use crate::error::{Result, StoreError};
use crate::model::{Place, Snapshot, VersionId};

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
        let damaged = if drops_damage { self.verify(|_, _| {})?.damaged } else { Vec::new() };
        let (mut pruning, size, copy) = self.read(|catalog| {
            let intact = catalog.versions().filter(|id| !damaged.contains(id)).map(|id| self.version_in(catalog, id));
            let versions = intact.collect::<Result<Vec<_>>>()?;
            let mut pruning =
                Pruning { dropped: damaged.iter().copied().collect(), drops_damage, ..Pruning::default() };
            let undoable = self.undoable(catalog)?;
            for versions in by_place(&versions).into_iter().filter(|versions| applies(&versions[0].place)) {
                let asked_for = retention.kept(&versions);
                for version in versions.iter().filter(|version| !asked_for.contains(&version.id)) {
                    match protection(catalog, &undoable, version.id) {
                        Some(reason) => pruning.protected.push((version.id, reason)),
                        None => {
                            pruning.dropped.insert(version.id);
                        }
                    }
                }
            }
            pruning.kept = catalog.versions().count() - pruning.dropped.len();
            Ok((pruning, self.shelves.size()?, self.shelves.scratch_copy()?))
        })?;
        if !pruning.dropped.is_empty() {
            let mut copy = Self::on(copy);
            copy.prune(&mut pruning)?;
            pruning.bytes_freed = size.saturating_sub(copy.shelves.size()?);
        }
        Ok(pruning)
    }

    /// Carries out a previewed prune, and corrects it to what was done.
    pub(crate) fn prune(&mut self, pruning: &mut Pruning) -> Result<()> {
        let size = self.shelves.size()?;
        let kept = self.write(|store, catalog| {
            if pruning.drops_damage {
                store.forget_damage(catalog)?;
            }
            let undoable = store.undoable(catalog)?;
            let mut versions = Vec::new();
            for id in catalog.versions() {
                // One may have been tagged since the preview.
                let is_protected = || -> Result<bool> {
                    Ok(protection(catalog, &undoable, id).is_some() && store.is_sound(catalog, id)?)
                };
                if !pruning.dropped.contains(&id) || is_protected()? {
                    versions.push(store.version_in(catalog, id)?);
                }
            }
            let first_new_block = catalog.new_block();
            for versions in by_place(&versions) {
                store.rewrite(catalog, &versions)?;
            }
            let kept: BTreeSet<VersionId> = versions.iter().map(|version| version.id).collect();
            let attachments = store.needed_attachments(catalog, &undoable)?;
            catalog.keep_only(&kept);
            store.shelves.retain(Shelf::Versions, |number| kept.contains(&VersionId(number)))?;
            store.shelves.retain(Shelf::Blocks, |number| number > first_new_block)?;
            store.shelves.retain(Shelf::Attachments, |number| attachments.contains(&number))?;
            Ok(kept)
        })?;
        // The Versions are gone either way, and later ones reuse the space.
        pruning.unshrunk = self.shelves.execute("VACUUM").err().map(|error| error.to_string());
        pruning.dropped.retain(|id| !kept.contains(id));
        (pruning.kept, pruning.bytes_freed) = (kept.len(), size.saturating_sub(self.shelves.size().unwrap_or(size)));
        Ok(())
    }

    /// Stores the Versions of one place in new blocks.
    fn rewrite(&self, catalog: &mut Catalog, versions: &[&Version]) -> Result<()> {
        let (mut previous, mut last_whole): (Option<Tip>, Option<Tip>) = (None, None);
        for &version in versions {
            let stored = self.tip_of(version)?.filter(|tip| short_hash(&tip.snapshot) == version.hash);
            let snapshot: Snapshot = version.dress(stored.ok_or(damaged(version.id))?.snapshot);
            let base = last_whole.as_ref().filter(|_| is_whole(version.origin)).or(previous.as_ref());
            let (tip, block) = Tip::advance(base, &snapshot, catalog.new_block());
            let counts = counts(previous.as_ref().map(|tip| &tip.snapshot), &snapshot)?;
            self.put_version(&Version { block: tip.block, counts, ..version.clone() }, block)?;
            if is_whole(version.origin) {
                last_whole = Some(tip.clone());
            }
            previous = Some(tip);
        }
        versions.iter().try_for_each(|version| match self.is_sound(catalog, version.id)? {
            true => Ok(()),
            false => Err(StoreError::Damaged(format!("the new copy of Version {}", version.id)).into()),
        })
    }

    /// Each place's last operation that wrote, and any after it, which may yet prove to have.
    pub(super) fn undoable(&self, catalog: &Catalog) -> Result<Vec<Operation>> {
        let mut undoable: Vec<Operation> = Vec::new();
        for number in catalog.operations().rev() {
            let Some(operation) = self.operation(number)? else { continue };
            if !undoable.iter().any(|later| later.place == operation.place && later.state != OperationState::Void) {
                undoable.push(operation);
            }
        }
        Ok(undoable)
    }

    fn forget_damage(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.lost_at = None;
        catalog.trackings.retain(|(_, tracking)| self.attached_tracking(Some(*tracking)).is_ok());
        let unusable = self.undoable(catalog)?.into_iter().filter(|operation| self.undo_record(operation).is_err());
        let missing = catalog.operations().filter(|&number| !matches!(self.operation(number), Ok(Some(_))));
        let last_bad = unusable.map(|operation| operation.number).chain(missing).max();
        catalog.forgotten_operations = last_bad.unwrap_or(catalog.forgotten_operations);
        Ok(())
    }
}

fn protection(catalog: &Catalog, undoable: &[Operation], id: VersionId) -> Option<&'static str> {
    if catalog.tags.values().any(|tagged| tagged.contains(&id)) {
        Some("tagged")
    } else if undoable.iter().any(|operation| operation.safety == id) {
        Some("needed by undo")
    } else {
        catalog.guarded.contains(&id).then_some("the last before a mass disappearance")
    }
}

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
