//! Snapshots from a keyframe and the blocks on top of it, and the next block from a snapshot.

use std::sync::Arc;

use rayon::prelude::*;

use super::block::{Block, Draft};
use super::patch;
use crate::model::{Header, RecordRef, RecordsBuilder, Snapshot};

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

/// Where a slot's row was created.
#[derive(Clone, Copy)]
struct Origin {
    slot: u32,
    block: u32,
    row: u32,
}

impl Chain {
    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(|(_, block)| &**block)
    }

    fn slot_count(&self, blocks: usize) -> usize {
        self.blocks().take(blocks).map(Block::created).sum()
    }

    pub fn tip(&self) -> Option<Tip> {
        let next_slot = self.slot_count(self.0.len());
        let (snapshot, slots) = self.build(vec![true; next_slot])?;
        let cost = self.blocks().skip(1).map(|block| BLOCK_COST + block.size()).sum();
        Some(Tip {
            block: self.0.last()?.0,
            snapshot,
            slots: slots.into(),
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
            Some(chain.build(wanted)?.0)
        };
        let (before, after) = rayon::join(|| build(self), || build(other));
        Some([before?, after?])
    }

    /// The header and the wanted slots that are still there, with the slot of each record.
    fn build(&self, mut wanted: Vec<bool>) -> Option<(Snapshot, Vec<u32>)> {
        const NONE: u32 = u32::MAX;
        for &slot in self.blocks().flat_map(|block| &block.removed) {
            *wanted.get_mut(slot as usize)? = false;
        }
        // Each slot's patches are a linked list, oldest first: (block, index in it, next).
        let (mut first_patch, mut patches) = (vec![NONE; wanted.len()], Vec::new());
        for (block, (_, stored)) in self.0.iter().enumerate().rev() {
            for (index, &slot) in stored.patched.iter().enumerate() {
                if *wanted.get(slot as usize)? {
                    let next = std::mem::replace(&mut first_patch[slot as usize], patches.len() as u32);
                    patches.push((block as u32, index as u32, next));
                }
            }
        }
        let rows = (0..)
            .zip(self.blocks())
            .flat_map(|(block, stored)| (0..stored.created() as u32).map(move |row| (block, row)));
        let all = (0..).zip(rows).map(|(slot, (block, row))| Origin { slot, block, row });
        let mut origins: Vec<Origin> = all.filter(|origin| wanted[origin.slot as usize]).collect();
        let id = |origin: &Origin| self.0[origin.block as usize].1.id(origin.row as usize);
        origins.sort_by(|a, b| id(a).cmp(id(b)));

        let emit = |origin: &Origin, row: &mut Vec<u8>, scratch: &mut [Vec<u8>; 2]| {
            row.clear();
            self.0[origin.block as usize].1.emit_created(origin.row as usize, row)?;
            let mut next = first_patch[origin.slot as usize];
            while let Some(&(block, index, later)) = patches.get(next as usize) {
                self.0[block as usize].1.patch(index as usize, row, scratch)?;
                next = later;
            }
            Some(())
        };
        let (header_origin, origins) = origins.split_first().filter(|(first, _)| first.slot == 0)?;
        let mut header = Vec::new();
        emit(header_origin, &mut header, &mut Default::default())?;
        let build_part = |origins: &[Origin]| {
            let (mut part, mut row, mut scratch) = (RecordsBuilder::default(), Vec::new(), Default::default());
            for origin in origins {
                emit(origin, &mut row, &mut scratch)?;
                part.push(RecordRef { id: id(origin), body: &row });
            }
            Some(part)
        };
        let mut builder = RecordsBuilder::default();
        for part in origins.par_chunks(8192).map(build_part).collect::<Vec<_>>() {
            builder.append(part?);
        }
        let snapshot = Snapshot { header: Header::unpack(&header)?, records: builder.finish().ok()? };
        Some((snapshot, origins.iter().map(|origin| origin.slot).collect()))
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
