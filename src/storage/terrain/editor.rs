//! Makes one tree from another. The two share every piece that has not changed.

use super::pack::{PackedBlock, pack};
use super::tree::{Branch, Entry, Kind, Leaf, ROOT_DIGITS, Sector, block_in, place_of, sector_of};
use super::{Reader, Terrain};
use crate::error::Result;
use crate::model::terrain::{Block, BlockPos, TerrainHash};

/// Takes blocks in the order of a [`Reader::walk`].
pub(crate) struct Editor {
    reader: Reader,
    base: Option<TerrainHash>,
    open: Option<(Sector, LeafDraft)>,
    leaves: Vec<(Sector, TerrainHash)>,
}

/// A leaf, and the blocks that are to go into a new pack for it.
pub(super) struct LeafDraft {
    leaf: Leaf,
    blocks: Vec<PackedBlock>,
    /// A place, and the kind and the index in `blocks` of what it gets.
    placed: Vec<(usize, Kind, usize)>,
}

impl LeafDraft {
    pub fn new(leaf: Leaf) -> Self {
        Self { leaf, blocks: Vec::new(), placed: Vec::new() }
    }

    pub fn set_entry(&mut self, place: usize, entry: Option<Entry>) {
        self.leaf.0[place] = entry;
    }

    pub fn set_block(&mut self, place: usize, kind: Kind, block: &PackedBlock) {
        let index = self.blocks.iter().position(|known| known == block).unwrap_or_else(|| {
            self.blocks.push(block.clone());
            self.blocks.len() - 1
        });
        self.placed.push((place, kind, index));
    }

    pub fn store(mut self, terrain: &Terrain) -> Result<(TerrainHash, Leaf)> {
        if !self.blocks.is_empty() {
            let pack = terrain.put(pack(&self.blocks))?;
            for (place, kind, index) in self.placed {
                self.leaf.0[place] = Some(Entry { kind, pack, index: index as u8 });
            }
        }
        Ok((terrain.put(self.leaf.encode())?, self.leaf))
    }
}

impl Terrain {
    /// With no `base`, it starts from a map with no blocks.
    pub fn edit(&self, base: Option<TerrainHash>) -> Editor {
        Editor { reader: self.reader(), base, open: None, leaves: Vec::new() }
    }
}

impl Editor {
    /// Puts in a block that some tree has already.
    pub fn set_entry(&mut self, pos: BlockPos, entry: Entry) -> Result<()> {
        self.draft_for(pos)?.set_entry(place_of(pos, 1), Some(entry));
        Ok(())
    }

    pub fn set_block(&mut self, pos: BlockPos, block: &Block) -> Result<()> {
        self.draft_for(pos)?.set_block(place_of(pos, 1), Kind::Generated, &PackedBlock::of(block));
        Ok(())
    }

    /// Gives the new tree's root.
    pub fn finish(mut self) -> Result<TerrainHash> {
        self.close_draft()?;
        let root = self.reader.graft(self.base, &self.leaves, ROOT_DIGITS)?;
        self.reader.terrain.flush()?;
        Ok(root)
    }

    fn draft_for(&mut self, pos: BlockPos) -> Result<&mut LeafDraft> {
        if self.open.as_ref().is_none_or(|(sector, _)| *sector != sector_of(pos)) {
            self.close_draft()?;
            let leaf = Leaf::clone(&*self.reader.leaf_at(self.base, pos)?);
            self.open = Some((sector_of(pos), LeafDraft::new(leaf)));
        }
        Ok(&mut self.open.as_mut().expect("it was just opened").1)
    }

    fn close_draft(&mut self) -> Result<()> {
        if let Some((sector, draft)) = self.open.take() {
            self.leaves.push((sector, draft.store(&self.reader.terrain)?.0));
        }
        Ok(())
    }
}

impl Reader {
    /// Stores a branch that is like `base`, but has these leaves under it. They are in order.
    pub(super) fn graft(
        &mut self,
        base: Option<TerrainHash>,
        leaves: &[(Sector, TerrainHash)],
        digits: u32,
    ) -> Result<TerrainHash> {
        if digits == 1 {
            return Ok(leaves[0].1);
        }
        let place = |(sector, _): &(Sector, TerrainHash)| place_of(block_in(*sector, 0), digits);
        let mut branch = Branch(self.branch(base)?.0);
        for group in leaves.chunk_by(|one, next| place(one) == place(next)) {
            let child = &mut branch.0[place(&group[0])];
            *child = Some(self.graft(*child, group, digits - 1)?);
        }
        self.terrain.put(branch.encode())
    }
}
