//! Snapshots from a keyframe and the blocks on top of it, and the next block from a snapshot.

use std::sync::Arc;

use super::block::{Block, Draft};
use super::patch;
use super::replay::Replay;
use crate::model::{RecordRef, Snapshot};

/// Opening a block costs about as much as reading this many rows.
const BLOCK_COST: usize = 100;

/// Blocks with their numbers, the keyframe first.
#[derive(Clone)]
pub(super) struct Chain(pub Vec<(u64, Arc<Block>)>);

/// A whole snapshot with what it takes to write the next block on it.
#[derive(Clone)]
pub(super) struct Tip {
    pub block: u64,
    pub snapshot: Snapshot,
    /// The slot of each record.
    pub slots: Arc<[u32]>,
    pub next_slot: u32,
    /// What reading the blocks after the keyframe costs, in rows.
    pub cost: usize,
}

impl Chain {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(|(_, block)| &**block)
    }

    fn slot_count(&self, blocks: usize) -> usize {
        self.blocks().take(blocks).map(Block::created).sum()
    }

    pub fn tip(&self) -> Option<Tip> {
        let next_slot = self.slot_count(self.0.len());
        let replay = self.replay_all()?;
        let cost = self.blocks().skip(1).map(|block| BLOCK_COST + block.size()).sum();
        Some(Tip {
            block: self.0.last()?.0,
            snapshot: replay.snapshot()?,
            slots: replay.origins().iter().map(|origin| origin.slot).collect(),
            next_slot: next_slot.try_into().ok()?,
            cost,
        })
    }

    /// Both snapshots without the records that no block between them touches.
    pub fn differences(&self, other: &Self) -> Option<[Snapshot; 2]> {
        let shared = self.0.iter().zip(&other.0).take_while(|(a, b)| a.0 == b.0).count();
        let mut touched = vec![false; self.slot_count(shared)];
        for block in self.blocks().skip(shared).chain(other.blocks().skip(shared)) {
            for &slot in block.removed.iter().chain(&block.patched) {
                touched.get_mut(slot as usize).into_iter().for_each(|touched| *touched = true);
            }
        }
        let build = |chain: &Self| {
            let mut wanted = touched.clone();
            wanted.resize(chain.slot_count(chain.0.len()), true);
            *wanted.first_mut()? = true;
            Replay::new(chain, wanted)?.snapshot()
        };
        let (before, after) = rayon::join(|| build(self), || build(other));
        Some([before?, after?])
    }

    pub fn replay_all(&self) -> Option<Replay<'_>> {
        Replay::new(self, vec![true; self.slot_count(self.0.len())])
    }
}

impl Tip {
    /// Encodes `snapshot` as block `number`. There are no bytes if it equals `base`, whose block it then shares.
    pub fn advance(base: Option<&Self>, snapshot: &Snapshot, number: u64) -> (Self, Option<Vec<u8>>) {
        let header = snapshot.header.pack();
        let on_base = base.map(|base| base.draft(snapshot, &header, number));
        // A keyframe every so often would lose to git on size, so one waits until the chain is slow to read.
        let budget = snapshot.records.len() * 3 / 2 + 100 * BLOCK_COST;
        match on_base.filter(|(tip, draft)| draft.is_empty() || tip.cost <= budget) {
            Some((tip, draft)) => (tip, (!draft.is_empty()).then(|| draft.encode())),
            None => {
                let created = std::iter::once(RecordRef { id: "", body: &header }).chain(snapshot.records.packed());
                let draft = Draft { created: created.collect(), ..Draft::default() };
                let next_slot = draft.created.len() as u32;
                let tip = Self {
                    block: number,
                    snapshot: snapshot.clone(),
                    slots: (1..next_slot).collect(),
                    next_slot,
                    cost: 0,
                };
                (tip, Some(draft.encode()))
            }
        }
    }

    fn draft<'a>(&self, snapshot: &'a Snapshot, header: &[u8], number: u64) -> (Self, Draft<'a>) {
        let mut draft = Draft { base: Some(self.block), ..Draft::default() };
        let mut patch_if_changed = |slot: u32, old: &[u8], new: &[u8]| {
            if old != new {
                let mut bytes = Vec::new();
                patch::create(old, new, &mut bytes);
                draft.patched.push((slot, bytes));
            }
        };
        patch_if_changed(0, &self.snapshot.header.pack(), header);
        let mut earlier = self.snapshot.records.packed().zip(self.slots.iter()).peekable();
        let (mut slots, mut next_slot) = (Vec::with_capacity(snapshot.records.len()), self.next_slot);
        for record in snapshot.records.packed() {
            while let Some((_, &slot)) = earlier.next_if(|(old, _)| old.id < record.id) {
                draft.removed.push(slot);
            }
            if let Some((old, &slot)) = earlier.next_if(|(old, _)| old.id == record.id) {
                patch_if_changed(slot, old.body, record.body);
                slots.push(slot);
            } else {
                draft.created.push(record);
                slots.push(next_slot);
                next_slot += 1;
            }
        }
        draft.removed.extend(earlier.map(|(_, &slot)| slot));
        draft.removed.sort_unstable();
        draft.patched.sort_unstable_by_key(|(slot, _)| *slot);

        let rows = draft.removed.len() + draft.patched.len() + draft.created.len();
        let (block, cost) = if rows == 0 { (self.block, self.cost) } else { (number, self.cost + BLOCK_COST + rows) };
        (Self { block, snapshot: snapshot.clone(), slots: slots.into(), next_slot, cost }, draft)
    }
}
