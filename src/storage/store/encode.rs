//! Turns a snapshot into the next block of a chain, or into the keyframe of a new one.

use std::sync::Arc;

use super::block::{DraftBlock, HEADER_ID, HEADER_SLOT};
use crate::model::{RecordRef, Snapshot};

/// Opening a block costs about as much as reading this many rows.
pub(super) const BLOCK_COST: usize = 100;

/// A stored snapshot with the slot of each record, which is what it takes to write a block on top of it.
#[derive(Clone)]
pub(super) struct SlottedSnapshot {
    /// The number of the last block of its chain.
    pub block: u64,
    pub snapshot: Snapshot,
    /// In the order of the records.
    pub slots: Arc<[u32]>,
    pub next_slot: u32,
    /// What reading the blocks after the keyframe costs, in rows.
    pub replay_cost: usize,
}

/// A snapshot that is ready to be stored.
pub(super) struct EncodedSnapshot {
    pub slotted: SlottedSnapshot,
    /// The new block. `None` if the snapshot equals its base, whose block it then shares.
    pub block: Option<Vec<u8>>,
}

/// Encodes `snapshot` as block `number`: on top of `base` if there is one and its chain is still quick to read.
pub(super) fn encode(snapshot: &Snapshot, base: Option<&SlottedSnapshot>, number: u64) -> EncodedSnapshot {
    if let Some(base) = base
        && let Some(encoded) = encode_on_base(snapshot, base, number)
    {
        return encoded;
    }
    let next_slot = snapshot.records.len() as u32 + 1;
    let slots = (HEADER_SLOT + 1..next_slot).collect();
    EncodedSnapshot {
        slotted: SlottedSnapshot { block: number, snapshot: snapshot.clone(), slots, next_slot, replay_cost: 0 },
        block: Some(encode_keyframe(snapshot)),
    }
}

pub(super) fn encode_keyframe(snapshot: &Snapshot) -> Vec<u8> {
    let header = snapshot.header.pack();
    let rows = std::iter::once(RecordRef { id: HEADER_ID, body: &header }).chain(snapshot.records.packed());
    DraftBlock { created: rows.collect(), ..DraftBlock::default() }.encode()
}

/// `None` if it is time for a keyframe.
fn encode_on_base(snapshot: &Snapshot, base: &SlottedSnapshot, number: u64) -> Option<EncodedSnapshot> {
    let (draft, slots) = draft_changes(base, snapshot);
    let mut slotted = SlottedSnapshot {
        block: base.block,
        snapshot: snapshot.clone(),
        slots: slots.into(),
        next_slot: base.next_slot + draft.created.len() as u32,
        replay_cost: base.replay_cost,
    };
    if draft.row_count() == 0 {
        return Some(EncodedSnapshot { slotted, block: None });
    }
    slotted.block = number;
    slotted.replay_cost += BLOCK_COST + draft.row_count();
    // A keyframe every so often would lose to git on size, so one waits until the chain is slow to read.
    let max_cost = snapshot.records.len() * 3 / 2 + 100 * BLOCK_COST;
    if slotted.replay_cost > max_cost {
        return None;
    }
    Some(EncodedSnapshot { slotted, block: Some(draft.encode()) })
}

/// The block that turns `base` into `snapshot`, and the slot that each of the snapshot's records then has.
fn draft_changes<'a>(base: &SlottedSnapshot, snapshot: &'a Snapshot) -> (DraftBlock<'a>, Vec<u32>) {
    let mut draft = DraftBlock { base: Some(base.block), ..DraftBlock::default() };
    draft.patch_if_changed(HEADER_SLOT, &base.snapshot.header.pack(), &snapshot.header.pack());

    // Both lists of records are in order of id, so one pass through each pairs them up.
    let mut old_records = base.snapshot.records.packed().zip(base.slots.iter().copied()).peekable();
    let mut slots = Vec::with_capacity(snapshot.records.len());
    for record in snapshot.records.packed() {
        while let Some((_, slot)) = old_records.next_if(|(old, _)| old.id < record.id) {
            draft.removed.push(slot);
        }
        if let Some((old, slot)) = old_records.next_if(|(old, _)| old.id == record.id) {
            draft.patch_if_changed(slot, old.body, record.body);
            slots.push(slot);
        } else {
            slots.push(base.next_slot + draft.created.len() as u32);
            draft.created.push(record);
        }
    }
    draft.removed.extend(old_records.map(|(_, slot)| slot));

    draft.removed.sort_unstable();
    draft.patched.sort_unstable_by_key(|patched| patched.slot);
    (draft, slots)
}
