//! Going through many Versions, with each block read and decoded once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::block::{DecodedBlock, base_of};
use super::chain::{Chain, ChainLink};
use super::{Store, Version};
use crate::error::Result;
use crate::model::{Header, Records, Snapshot};

/// Some Versions' blocks, in memory. Each is decoded when first needed, and dropped after its last Version.
pub(super) struct Walk {
    blocks: BTreeMap<u64, HeldBlock>,
    /// The last Version that could be read.
    previous: Option<(Arc<Version>, Chain)>,
}

struct HeldBlock {
    base: Option<u64>,
    content: BlockContent,
    /// The position of the last Version whose chain has it.
    last_use: usize,
}

enum BlockContent {
    Stored(Vec<u8>),
    Decoded(Arc<DecodedBlock>),
    Damaged,
}

impl Store {
    /// Reads the blocks of these Versions. The walk itself needs the store no more, and so keeps no writer waiting.
    pub(super) fn walk(&self, versions: &[Arc<Version>]) -> Result<Walk> {
        let mut blocks = BTreeMap::new();
        // From the newest back, the first Version to reach a block is the last to use it.
        for (last_use, version) in versions.iter().enumerate().rev() {
            let mut next = Some(version.block);
            while let Some(number) = next.filter(|number| !blocks.contains_key(number)) {
                let stored = self.stored_block(number)?;
                next = stored.as_deref().and_then(base_of);
                let content = stored.map_or(BlockContent::Damaged, BlockContent::Stored);
                blocks.insert(number, HeldBlock { base: next, content, last_use });
            }
        }
        Ok(Walk { blocks, previous: None })
    }
}

impl Walk {
    /// The last Version that could be read and this one, less records that are the same in both. `None` if it is damaged.
    ///
    /// The Versions must come in the order that the walk was made for.
    pub fn advance(&mut self, position: usize, version: &Arc<Version>) -> Option<[Snapshot; 2]> {
        let chain = self.take_chain(version.block, position)?;
        let parts = match &self.previous {
            Some((previous, previous_chain)) => {
                let [before, after] = previous_chain.differing_parts(&chain)?;
                // In a new session, even a record that is the same stands for a new object.
                let [before, after] = if after.header.has_session_ids() && previous.session != version.session {
                    [whole(previous_chain)?, whole(&chain)?]
                } else {
                    [before, after]
                };
                [previous.complete_header(before), version.complete_header(after)]
            }
            None => {
                let nothing = Snapshot { header: Header::default(), records: Records::default() };
                [nothing, version.complete_header(whole(&chain)?)]
            }
        };
        self.previous = Some((Arc::clone(version), chain));
        Some(parts)
    }

    fn take_chain(&mut self, last: u64, position: usize) -> Option<Chain> {
        let mut links = Vec::new();
        let mut next = Some(last);
        while let Some(number) = next {
            let held = self.blocks.get_mut(&number)?;
            links.push(ChainLink { number, block: held.content.decoded()? });
            next = held.base;
            if held.last_use == position {
                self.blocks.remove(&number);
            }
        }
        links.reverse();
        Some(Chain { links })
    }
}

impl BlockContent {
    fn decoded(&mut self) -> Option<Arc<DecodedBlock>> {
        if let Self::Stored(stored) = self {
            *self = DecodedBlock::decode(stored).map_or(Self::Damaged, |block| Self::Decoded(Arc::new(block)));
        }
        if let Self::Decoded(block) = self { Some(Arc::clone(block)) } else { None }
    }
}

fn whole(chain: &Chain) -> Option<Snapshot> {
    chain.replay_all()?.snapshot()
}
