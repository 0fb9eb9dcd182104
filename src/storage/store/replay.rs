//! The rows of a chain as its last block leaves them.
//!
//! Applying the blocks one after another would build every row of the keyframe, wanted or not. A replay first notes,
//! for each wanted slot, which block created it and which ones patched it. A row is then built only when it is asked
//! for, and apart from the others, so that many can be built in parallel.

use rayon::prelude::*;

use super::block::{DecodedBlock, HEADER_SLOT, PatchBuffers};
use super::chain::Chain;
use crate::model::{Header, RecordRef, RecordsBuilder, Snapshot};

/// Ends a list of patches. It is beyond any real index, so looking it up finds nothing.
const NO_PATCH: u32 = u32::MAX;
/// How many records one core builds at a time.
const RECORDS_PER_TASK: usize = 8192;

pub(super) struct Replay<'a> {
    blocks: Vec<&'a DecodedBlock>,
    /// The wanted rows that the chain has not removed, in order of id. The first is the header.
    rows: Vec<CreatedRow>,
    patches: PatchLists,
}

/// Where a slot's row was created.
#[derive(Clone, Copy)]
pub(super) struct CreatedRow {
    pub slot: u32,
    /// The block's position in the chain.
    block: u32,
    /// The row's position among those that the block creates.
    index: u32,
}

/// Each slot's patches, oldest first. They are linked lists in one vector, to save an allocation for each slot.
struct PatchLists {
    /// For each slot, an index into `links`.
    first: Vec<u32>,
    links: Vec<PatchLink>,
}

struct PatchLink {
    /// The block's position in the chain.
    block: u32,
    /// The patch's position among the block's.
    index: u32,
    /// The link of the same slot's next patch.
    next: u32,
}

/// Room to build a row in. It is kept from row to row, so that building allocates nothing.
#[derive(Default)]
pub(super) struct RowBuffers {
    row: Vec<u8>,
    patching: PatchBuffers,
}

impl<'a> Replay<'a> {
    /// `wanted` has an entry for each slot of the chain. `None` if the blocks do not fit together.
    pub fn new(chain: &'a Chain, mut wanted: Vec<bool>) -> Option<Self> {
        let blocks: Vec<&DecodedBlock> = chain.blocks().collect();
        for &slot in blocks.iter().flat_map(|block| &block.removed) {
            *wanted.get_mut(slot as usize)? = false;
        }
        let patches = PatchLists::of(&blocks, &wanted)?;
        let rows = sort_by_id(&blocks, created_rows(&blocks, &wanted));
        if rows.first()?.slot != HEADER_SLOT {
            return None;
        }
        Some(Self { blocks, rows, patches })
    }

    /// The rows of the records, in order of id.
    pub fn record_rows(&self) -> &[CreatedRow] {
        &self.rows[1..]
    }

    pub fn header(&self) -> Option<Header> {
        Header::unpack(self.build(&self.rows[0], &mut RowBuffers::default())?.body)
    }

    /// The header and the wanted records that are still there.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let parts: Vec<Option<RecordsBuilder>> =
            self.record_rows().par_chunks(RECORDS_PER_TASK).map(|rows| self.build_all(rows)).collect();
        let mut records = RecordsBuilder::default();
        for part in parts {
            records.append(part?);
        }
        Some(Snapshot { header: self.header()?, records: records.finish().ok()? })
    }

    /// False only if no record has a parent.
    pub fn may_have_parents(&self) -> bool {
        self.blocks.iter().any(|block| block.may_have_parents())
    }

    /// Builds a row as it was created, and applies each of its patches.
    #[inline]
    pub fn build<'b>(&'b self, row: &CreatedRow, buffers: &'b mut RowBuffers) -> Option<RecordRef<'b>> {
        let creator = self.blocks[row.block as usize];
        buffers.row.clear();
        creator.emit_created(row.index as usize, &mut buffers.row)?;
        let mut next = self.patches.first[row.slot as usize];
        while let Some(link) = self.patches.links.get(next as usize) {
            let patcher = self.blocks[link.block as usize];
            patcher.apply_patch(link.index as usize, &mut buffers.row, &mut buffers.patching)?;
            next = link.next;
        }
        Some(RecordRef { id: creator.id(row.index as usize), body: &buffers.row })
    }

    fn build_all(&self, rows: &[CreatedRow]) -> Option<RecordsBuilder> {
        let mut records = RecordsBuilder::expecting(rows.len());
        let mut buffers = RowBuffers::default();
        for row in rows {
            records.push(self.build(row, &mut buffers)?);
        }
        Some(records)
    }
}

impl PatchLists {
    /// `None` if a block patches a slot that the chain does not have.
    fn of(blocks: &[&DecodedBlock], wanted: &[bool]) -> Option<Self> {
        let mut first = vec![NO_PATCH; wanted.len()];
        let mut links = Vec::new();
        // Each patch goes to the front of its list, so going from the newest block back leaves the oldest first.
        for (position, block) in blocks.iter().enumerate().rev() {
            for (index, &slot) in block.patched.iter().enumerate() {
                let slot = slot as usize;
                if *wanted.get(slot)? {
                    links.push(PatchLink { block: position as u32, index: index as u32, next: first[slot] });
                    first[slot] = (links.len() - 1) as u32;
                }
            }
        }
        Some(Self { first, links })
    }
}

/// The wanted rows, in order of slot.
fn created_rows(blocks: &[&DecodedBlock], wanted: &[bool]) -> Vec<CreatedRow> {
    let mut rows = Vec::new();
    let mut slot = 0;
    for (position, block) in blocks.iter().enumerate() {
        for index in 0..block.created_count() as u32 {
            if wanted[slot as usize] {
                rows.push(CreatedRow { slot, block: position as u32, index });
            }
            slot += 1;
        }
    }
    rows
}

/// Takes rows in order of slot.
///
/// The keyframe's come first and are in order of id already. The later ones are few, so each finds its place among
/// those by a binary search, and most ids are never compared at all.
fn sort_by_id(blocks: &[&DecodedBlock], mut rows: Vec<CreatedRow>) -> Vec<CreatedRow> {
    let id_of = |row: &CreatedRow| blocks[row.block as usize].id(row.index as usize);
    let mut sorted = Vec::with_capacity(rows.len());
    let mut later_rows = rows.split_off(rows.partition_point(|row| row.block == 0));
    later_rows.sort_by_key(id_of);

    let mut keyframe_rows = rows.as_slice();
    for later in later_rows {
        let (before, after) = keyframe_rows.split_at(keyframe_rows.partition_point(|row| id_of(row) < id_of(&later)));
        sorted.extend_from_slice(before);
        sorted.push(later);
        keyframe_rows = after;
    }
    sorted.extend_from_slice(keyframe_rows);
    sorted
}
