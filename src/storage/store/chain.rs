//! A chain: a keyframe and the blocks on top of it, which together give one snapshot.

use std::sync::Arc;

use super::block::{DecodedBlock, HEADER_SLOT};
use super::encode::{BLOCK_COST, SlottedSnapshot};
use super::replay::Replay;
use crate::model::Snapshot;

#[derive(Clone, Default)]
pub(super) struct Chain {
    /// The keyframe first. Numbers ascend, since a block builds only on an older one.
    pub links: Vec<ChainLink>,
}

#[derive(Clone)]
pub(super) struct ChainLink {
    /// The block's number in the store.
    pub number: u64,
    pub block: Arc<DecodedBlock>,
}

impl Chain {
    pub fn blocks(&self) -> impl Iterator<Item = &DecodedBlock> {
        self.links.iter().map(|link| &*link.block)
    }

    /// Where the block with this number is in the chain.
    pub fn position_of(&self, number: u64) -> Option<usize> {
        self.links.binary_search_by_key(&number, |link| link.number).ok()
    }

    /// `None`, here and below, means that the blocks do not fit together.
    pub fn replay_all(&self) -> Option<Replay<'_>> {
        Replay::new(self, vec![true; slot_count(&self.links)])
    }

    pub fn slotted_snapshot(&self) -> Option<SlottedSnapshot> {
        let replay = self.replay_all()?;
        Some(SlottedSnapshot {
            block: self.links.last()?.number,
            snapshot: replay.snapshot()?,
            slots: replay.record_rows().iter().map(|row| row.slot).collect(),
            next_slot: slot_count(&self.links).try_into().ok()?,
            replay_cost: self.blocks().skip(1).map(|block| BLOCK_COST + block.row_count()).sum(),
        })
    }

    /// This chain's snapshot and the other's, each without the records that are sure to be the same in both.
    ///
    /// Those are the ones that the chains' shared blocks created and that no block after those touches.
    pub fn differing_parts(&self, other: &Self) -> Option<[Snapshot; 2]> {
        let shared = self.links.iter().zip(&other.links).take_while(|(a, b)| a.number == b.number).count();
        let mut is_touched = vec![false; slot_count(&self.links[..shared])];
        for block in self.blocks().skip(shared).chain(other.blocks().skip(shared)) {
            for &slot in block.removed.iter().chain(&block.patched) {
                if let Some(is_touched) = is_touched.get_mut(slot as usize) {
                    *is_touched = true;
                }
            }
        }
        let (ours, theirs) = rayon::join(|| self.partial_snapshot(&is_touched), || other.partial_snapshot(&is_touched));
        Some([ours?, theirs?])
    }

    /// The header, those of the first slots that `wanted` picks, and every slot after them.
    fn partial_snapshot(&self, wanted: &[bool]) -> Option<Snapshot> {
        let mut wanted = wanted.to_vec();
        wanted.resize(slot_count(&self.links), true);
        *wanted.get_mut(HEADER_SLOT as usize)? = true;
        Replay::new(self, wanted)?.snapshot()
    }
}

/// How many slots these blocks have given out. A removed row's slot is never used again.
fn slot_count(links: &[ChainLink]) -> usize {
    links.iter().map(|link| link.block.created_count()).sum()
}
