//! Finds blocks in trees, and walks two trees where they differ.

use std::rc::Rc;

use foldhash::HashMap;

use super::pack::{self, PackedBlock};
use super::tree::{Branch, Entry, Leaf, PLACES, ROOT_DIGITS, place_of};
use super::{Terrain, damaged};
use crate::error::Result;
use crate::model::Bounds;
use crate::model::terrain::{Block, BlockPos, TerrainHash};

/// It keeps the pieces that it last used, since neighbours are read together.
pub(crate) struct Reader {
    pub(super) terrain: Terrain,
    branches: Recent<Branch>,
    leaves: Recent<Leaf>,
    packs: Recent<Vec<PackedBlock>>,
}

/// A cache that starts afresh when it is full.
struct Recent<T>(HashMap<TerrainHash, Rc<T>>);

/// Two trees' entries for a block.
pub(crate) type Entries = [Option<Entry>; 2];

impl<T> Recent<T> {
    const CAPACITY: usize = 256;

    fn get(&mut self, terrain: &Terrain, hash: TerrainHash, decode: fn(&[u8]) -> Option<T>) -> Result<Rc<T>> {
        if let Some(found) = self.0.get(&hash) {
            return Ok(found.clone());
        }
        if self.0.len() == Self::CAPACITY {
            self.0.clear();
        }
        let decoded = Rc::new(decode(&terrain.get(hash)?).ok_or_else(damaged)?);
        self.0.insert(hash, decoded.clone());
        Ok(decoded)
    }
}

impl Terrain {
    pub fn reader(&self) -> Reader {
        Reader {
            terrain: self.clone(),
            branches: Recent(HashMap::default()),
            leaves: Recent(HashMap::default()),
            packs: Recent(HashMap::default()),
        }
    }
}

impl Reader {
    pub(super) fn branch(&mut self, hash: Option<TerrainHash>) -> Result<Rc<Branch>> {
        hash.map_or(Ok(Rc::new(Branch::EMPTY)), |hash| self.branches.get(&self.terrain, hash, Branch::decode))
    }

    fn leaf(&mut self, hash: Option<TerrainHash>) -> Result<Rc<Leaf>> {
        hash.map_or(Ok(Rc::new(Leaf::EMPTY)), |hash| self.leaves.get(&self.terrain, hash, Leaf::decode))
    }

    /// The leaf that has a block, or would have it.
    pub(super) fn leaf_at(&mut self, root: Option<TerrainHash>, pos: BlockPos) -> Result<Rc<Leaf>> {
        let mut piece = root;
        for digits in (2..=ROOT_DIGITS).rev() {
            piece = self.branch(piece)?.0[place_of(pos, digits)];
        }
        self.leaf(piece)
    }

    pub fn entry_at(&mut self, root: TerrainHash, pos: BlockPos) -> Result<Option<Entry>> {
        Ok(self.leaf_at(Some(root), pos)?.0[place_of(pos, 1)])
    }

    pub(super) fn with_packed<T>(&mut self, entry: Entry, read: impl FnOnce(&PackedBlock) -> T) -> Result<T> {
        let pack = self.packs.get(&self.terrain, entry.pack, pack::unpack)?;
        pack.get(usize::from(entry.index)).map(read).ok_or_else(damaged)
    }

    pub fn block(&mut self, entry: Entry) -> Result<Block> {
        self.with_packed(entry, PackedBlock::unpack)?.map_err(|_| damaged())
    }

    /// `None` unless the block is generated and sound.
    pub fn block_at(&mut self, root: TerrainHash, pos: BlockPos) -> Result<Option<Block>> {
        Entry::known(self.entry_at(root, pos)?).map(|entry| self.block(entry)).transpose()
    }

    /// Visits, in order, each block that is not the same in both trees. `reaches` says which parts of the map matter.
    ///
    /// What the trees share is never opened, so this costs by the change and not by the map.
    pub fn walk(
        &mut self,
        roots: [Option<TerrainHash>; 2],
        reaches: impl Fn(&Bounds) -> bool,
        mut visit: impl FnMut(&mut Self, BlockPos, Entries) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![(roots, BlockPos(0), ROOT_DIGITS)];
        while let Some(([one, other], first, digits)) = pending.pop() {
            if one == other || !reaches(&first.cube(digits)) {
                continue;
            }
            let first_of = |place: usize| BlockPos(first.0 + ((place as u64) << (6 * (digits - 1))));
            if digits > 1 {
                let [one, other] = [self.branch(one)?, self.branch(other)?];
                pending.extend(
                    (0..PLACES).rev().map(|place| ([one.0[place], other.0[place]], first_of(place), digits - 1)),
                );
                continue;
            }
            let [one, other] = [self.leaf(one)?, self.leaf(other)?];
            for place in 0..PLACES {
                let entries = [one.0[place], other.0[place]];
                if entries[0] != entries[1] && reaches(&first_of(place).cube(0)) && !self.hold_one_block(entries)? {
                    visit(self, first_of(place), entries)?;
                }
            }
        }
        Ok(())
    }

    /// A block that was changed and changed back is in two packs.
    fn hold_one_block(&mut self, entries: Entries) -> Result<bool> {
        let [Some(one), Some(other)] = entries else { return Ok(false) };
        let own = self.with_packed(one, PackedBlock::clone)?;
        self.with_packed(other, |other| *other == own)
    }
}
