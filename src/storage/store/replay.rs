//! The rows of a chain as its last block leaves them, each built only when it is asked for.

use rayon::prelude::*;

use super::block::Block;
use super::chain::Chain;
use crate::model::{Header, RecordRef, RecordsBuilder, Snapshot};

const NO_PATCH: u32 = u32::MAX;

/// Where a slot's row was created.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub slot: u32,
    block: u32,
    row: u32,
}

/// One of a slot's patches. They are a linked list, oldest first.
struct Patch {
    block: u32,
    index: u32,
    next: u32,
}

pub(super) struct Replay<'a> {
    blocks: Vec<&'a Block>,
    /// By id, and so the header's first.
    origins: Vec<Origin>,
    first_patch: Vec<u32>,
    patches: Vec<Patch>,
}

/// Room to build a row in.
#[derive(Default)]
pub(super) struct Scratch {
    row: Vec<u8>,
    patching: [Vec<u8>; 2],
}

impl<'a> Replay<'a> {
    /// `wanted` has an entry for each slot of the chain.
    pub fn new(chain: &'a Chain, mut wanted: Vec<bool>) -> Option<Self> {
        let blocks: Vec<&Block> = chain.blocks().collect();
        for &slot in blocks.iter().flat_map(|block| &block.removed) {
            *wanted.get_mut(slot as usize)? = false;
        }
        let (mut first_patch, mut patches) = (vec![NO_PATCH; wanted.len()], Vec::new());
        for (block, stored) in blocks.iter().enumerate().rev() {
            for (index, &slot) in stored.patched.iter().enumerate() {
                if *wanted.get(slot as usize)? {
                    let next = std::mem::replace(&mut first_patch[slot as usize], patches.len() as u32);
                    patches.push(Patch { block: block as u32, index: index as u32, next });
                }
            }
        }
        let (mut all, mut slot) = (Vec::new(), 0);
        for (block, stored) in (0..).zip(&blocks) {
            let rows = (0..stored.created() as u32).map(|row| Origin { slot: slot + row, block, row });
            all.extend(rows.filter(|origin| wanted[origin.slot as usize]));
            slot += stored.created() as u32;
        }
        // The keyframe's rows are in order already, and the others are few, so those are slotted in.
        let id = |origin: &Origin| blocks[origin.block as usize].id(origin.row as usize);
        let mut later = all.split_off(all.partition_point(|origin| origin.block == 0));
        later.sort_by_key(id);
        let (mut origins, mut rest) = (Vec::with_capacity(all.len() + later.len()), all.as_slice());
        for origin in later {
            origins.extend_from_slice(rest.split_off(..rest.partition_point(|other| id(other) < id(&origin)))?);
            origins.push(origin);
        }
        origins.extend_from_slice(rest);
        (origins.first()?.slot == 0).then_some(Self { blocks, origins, first_patch, patches })
    }

    /// Those of the records, by id.
    pub fn origins(&self) -> &[Origin] {
        &self.origins[1..]
    }

    pub fn header(&self) -> Option<Header> {
        Header::unpack(self.record(&self.origins[0], &mut Scratch::default())?.body)
    }

    /// The header and the wanted records that are still there.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let build_part = |origins: &[Origin]| {
            let (mut part, mut scratch) = (RecordsBuilder::expecting(origins.len()), Scratch::default());
            for origin in origins {
                part.push(self.record(origin, &mut scratch)?);
            }
            Some(part)
        };
        let mut builder = RecordsBuilder::default();
        for part in self.origins().par_chunks(8192).map(build_part).collect::<Vec<_>>() {
            builder.append(part?);
        }
        Some(Snapshot { header: self.header()?, records: builder.finish().ok()? })
    }

    pub fn may_have_parents(&self) -> bool {
        self.blocks.iter().any(|block| block.names_parents())
    }

    #[inline]
    pub fn record<'b>(&'b self, origin: &Origin, scratch: &'b mut Scratch) -> Option<RecordRef<'b>> {
        let block = self.blocks[origin.block as usize];
        scratch.row.clear();
        block.emit_created(origin.row as usize, &mut scratch.row)?;
        let mut next = self.first_patch[origin.slot as usize];
        while let Some(patch) = self.patches.get(next as usize) {
            self.blocks[patch.block as usize].patch(patch.index as usize, &mut scratch.row, &mut scratch.patching)?;
            next = patch.next;
        }
        Some(RecordRef { id: block.id(origin.row as usize), body: &scratch.row })
    }
}
