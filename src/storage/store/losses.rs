//! Mass disappearances. The last Version before one is *guarded*: a prune keeps it while the loss may still matter.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::Catalog;
use super::terrain::is_mass_loss;
use super::{Store, Version};
use crate::changes::diff::{Disappearance, mostly_lost};
use crate::error::Result;
use crate::model::{Snapshot, VersionId};

/// Most of an adapter's objects are gone.
#[derive(Debug, Clone)]
pub(crate) struct Loss {
    /// The last Version that has them all.
    pub before: VersionId,
    pub what: Disappearance,
}

/// What has become of the guarded Versions before some capture.
#[derive(Default)]
struct Review {
    /// Those that could be read.
    reviewed: BTreeSet<VersionId>,
    /// By adapter, the losses that have not been made good. Oldest first.
    standing: BTreeMap<String, Vec<Loss>>,
}

impl Store {
    /// For each adapter of `version`, the last loss before it that it has not made good.
    ///
    /// A far larger one before that is given too, since a few new objects may have come and gone after a real wipe.
    pub(crate) fn losses_before(&self, version: &Version, snapshot: &Snapshot) -> Result<Vec<Loss>> {
        let review = self.read(|catalog| self.review_guarded(catalog, version, snapshot))?;
        let mut found = Vec::new();
        for (adapter, losses) in &review.standing {
            if snapshot.header.adapters.contains_key(adapter)
                && let (Some(last), Some(largest)) = (losses.last(), largest(losses))
            {
                found.push(last.clone());
                if largest.what.gone > 2 * last.what.gone {
                    found.push(largest.clone());
                }
            }
        }
        Ok(found)
    }

    /// The guarded Versions before a place's latest capture that a prune may now drop.
    ///
    /// Of the losses that still stand, each adapter keeps its first, its largest and its last. So an arena's resets
    /// hold three Versions at most, and do not push out a real wipe that came before them or took more.
    pub(super) fn released_guards(&self, catalog: &Catalog, latest: &Version) -> Result<BTreeSet<VersionId>> {
        if catalog.guarded.is_empty() {
            return Ok(BTreeSet::new());
        }
        let Some(snapshot) = self.snapshot_unless_damaged(latest)? else { return Ok(BTreeSet::new()) };
        let Review { reviewed: mut released, standing } = self.review_guarded(catalog, latest, &snapshot)?;
        for losses in standing.values() {
            for loss in [losses.first(), largest(losses), losses.last()].into_iter().flatten() {
                released.remove(&loss.before);
            }
        }
        Ok(released)
    }

    fn review_guarded(&self, catalog: &Catalog, version: &Version, snapshot: &Snapshot) -> Result<Review> {
        let mut review = Review::default();
        for id in catalog.versions().take_while(|&id| id != version.id).filter(|id| catalog.guarded.contains(id)) {
            if let Some(guarded) = self.intact_version(catalog, id)?
                && guarded.place == version.place
                && let Some(before) = self.snapshot_unless_damaged(&guarded)?
            {
                // A Version stays guarded for as long as most of its map is lost.
                if !self.count_nodes(Some(&before), snapshot)?.is_some_and(|nodes| is_mass_loss(&nodes, &before)) {
                    review.reviewed.insert(id);
                }
                for what in mostly_lost(&before, snapshot) {
                    review.standing.entry(what.adapter.clone()).or_default().push(Loss { before: id, what });
                }
            }
        }
        Ok(review)
    }
}

/// Of equal ones, the last.
fn largest(losses: &[Loss]) -> Option<&Loss> {
    losses.iter().max_by_key(|loss| loss.what.gone)
}
