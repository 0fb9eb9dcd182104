//! Up to 64 blocks, compressed together.
//!
//! A block is first brought into one canonical form, so that a block which the engine has only saved again is the same
//! bytes. Its three lists of nodes are run-length coded, which leaves a few hundred bytes of 16,384 to compress.

use std::collections::BTreeMap;

use crate::model::terrain::{BLOCK_NODES, Block};
use crate::storage::format::luanti::{
    Decoded, Input, Output, read_metadata, read_timers, write_metadata, write_timers,
};

pub(super) const PACK: u8 = b'P';
const COMPRESSION_LEVEL: i32 = 3;
/// More than 64 of the largest blocks that are ever decoded.
const MAX_SECTION_BYTES: u64 = 3 << 30;
/// In a run's length, this stands for 254 nodes and says that more follow. A 0 stands for all that are left.
const LONG_RUN: u8 = u8::MAX;

/// A block in sections, each of which compresses best among those of its kind.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct PackedBlock {
    /// Its names, metadata and timers. Of a block that cannot be decoded, all that the game had.
    head: Vec<u8>,
    /// For the ids, `param2` and `param1` in turn, each run's value.
    values: Vec<u8>,
    /// Each run's length.
    lengths: Vec<u8>,
}

impl PackedBlock {
    pub fn of(block: &Block) -> Self {
        let mut packed = Self::default();
        // Names are numbered as they first appear. Each run's value is one of those numbers.
        let mut numbers = vec![None; block.names.len()];
        let mut names = Vec::new();
        let ids: Vec<usize> = runs(&block.ids, &mut packed.lengths)
            .map(|id| {
                *numbers[usize::from(id)].get_or_insert_with(|| {
                    names.push(&block.names[usize::from(id)]);
                    names.len() - 1
                })
            })
            .collect();
        for id in ids {
            if has_wide_ids(names.len()) { packed.values.u16(id as u16) } else { packed.values.push(id as u8) }
        }
        for params in [&block.param2, &block.param1] {
            packed.values.extend(runs(params, &mut packed.lengths));
        }

        packed.head.extend([u8::from(block.is_generated), u8::from(block.is_underground)]);
        packed.head.u16(names.len() as u16);
        for name in names {
            packed.head.short_string(name);
        }
        write_metadata(&mut packed.head, &block.metadata, true);
        write_timers(&mut packed.head, &block.timers);
        packed
    }

    pub fn undecodable(blob: Vec<u8>) -> Self {
        Self { head: blob, ..Self::default() }
    }

    pub fn unpack(&self) -> Decoded<Block> {
        let [mut head, mut values, mut lengths] = self.sections().map(Input);
        let mut block = Block {
            is_generated: head.u8()? != 0,
            is_underground: head.u8()? != 0,
            names: (0..head.u16()?).map(|_| Ok(head.short_string()?.into())).collect::<Decoded<_>>()?,
            ids: Vec::new(),
            param1: Vec::new(),
            param2: Vec::new(),
            metadata: BTreeMap::new(),
            timers: BTreeMap::new(),
        };
        let names = block.names.len();
        block.ids = expand(&mut lengths, || {
            let id = if has_wide_ids(names) { values.u16()? } else { values.u8()?.into() };
            if usize::from(id) < names { Ok(id) } else { Err("a node has no name") }
        })?;
        block.param2 = expand(&mut lengths, || values.u8())?;
        block.param1 = expand(&mut lengths, || values.u8())?;
        block.metadata = read_metadata(&mut head)?;
        block.timers = read_timers(&mut head)?;
        Ok(block)
    }

    fn sections(&self) -> [&[u8]; 3] {
        [&self.head, &self.values, &self.lengths]
    }
}

fn has_wide_ids(names: usize) -> bool {
    names > 256
}

/// Gives each run's value, and writes its length as it goes.
fn runs<T: Copy + Eq>(mut nodes: &[T], lengths: &mut Vec<u8>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let value = *nodes.first()?;
        // Whole rows are compared at once, since most runs are long.
        let rows = nodes.as_chunks::<16>().0.iter().take_while(|&row| *row == [value; 16]).count();
        let length = rows * 16 + nodes[rows * 16..].iter().take_while(|&&node| node == value).count();
        nodes = &nodes[length..];
        let stated = if nodes.is_empty() { 0 } else { length };
        lengths.extend(std::iter::repeat_n(LONG_RUN, stated.saturating_sub(1) / usize::from(LONG_RUN - 1)));
        lengths.push(if stated == 0 { 0 } else { ((stated - 1) % usize::from(LONG_RUN - 1)) as u8 + 1 });
        Some(value)
    })
}

fn expand<T: Copy>(lengths: &mut Input<'_>, mut next_value: impl FnMut() -> Decoded<T>) -> Decoded<Vec<T>> {
    let mut nodes = Vec::with_capacity(BLOCK_NODES);
    while nodes.len() < BLOCK_NODES {
        let mut end = nodes.len();
        loop {
            match lengths.u8()? {
                LONG_RUN => end += usize::from(LONG_RUN - 1),
                0 => break end = BLOCK_NODES,
                rest => break end += usize::from(rest),
            }
        }
        nodes.resize(end.min(BLOCK_NODES), next_value()?);
    }
    Ok(nodes)
}

/// The tag and the count, and then a zstd frame for each section. A frame has the blocks' lengths, and then their bytes.
pub(super) fn pack(blocks: &[PackedBlock]) -> Vec<u8> {
    let mut piece = vec![PACK, blocks.len() as u8];
    for section in 0..3 {
        let parts = || blocks.iter().map(|block| block.sections()[section]);
        let mut joined: Vec<u8> = parts().flat_map(|part| (part.len() as u32).to_be_bytes()).collect();
        for part in parts() {
            joined.extend_from_slice(part);
        }
        piece
            .long_string(&zstd::bulk::compress(&joined, COMPRESSION_LEVEL).expect("compressing in memory cannot fail"));
    }
    piece
}

pub(super) fn unpack(piece: &[u8]) -> Option<Vec<PackedBlock>> {
    let [PACK, count, frames @ ..] = piece else { return None };
    let mut frames = Input(frames);
    let mut section = || -> Option<Vec<Vec<u8>>> {
        let frame = frames.long_string().ok()?;
        let size = zstd::zstd_safe::get_frame_content_size(frame).ok()?.filter(|&size| size <= MAX_SECTION_BYTES)?;
        let joined = zstd::bulk::decompress(frame, size.try_into().ok()?).ok()?;
        let mut bytes = Input(&joined);
        let mut lengths = Input(bytes.bytes(4 * usize::from(*count)).ok()?);
        (0..*count).map(|_| Some(bytes.bytes(lengths.u32().ok()? as usize).ok()?.to_vec())).collect()
    };
    let [heads, values, lengths] = [section()?, section()?, section()?];
    let blocks = heads.into_iter().zip(values).zip(lengths);
    Some(blocks.map(|((head, values), lengths)| PackedBlock { head, values, lengths }).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::storage::format::luanti::SavedBlock;
    use crate::storage::format::luanti::tests::{are_equal, block};

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn blocks_come_out_of_a_pack_as_they_went_in(blocks in prop::collection::vec(block(), 1..4)) {
            let packed: Vec<PackedBlock> = blocks.iter().map(PackedBlock::of).collect();
            for (block, unpacked) in blocks.iter().zip(unpack(&pack(&packed)).unwrap()) {
                prop_assert!(are_equal(block, &unpacked.unpack().unwrap()));
            }
        }

        #[test]
        fn a_block_that_is_saved_again_packs_to_the_same_bytes(block in block()) {
            let saved_again = SavedBlock::decode(&SavedBlock::new(block.clone(), 28).encode()).unwrap().block;
            prop_assert_eq!(PackedBlock::of(&saved_again), PackedBlock::of(&block));
        }
    }
}
