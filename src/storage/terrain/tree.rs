//! The pieces that a tree is made of. Each has 64 places, one for each value of a digit of a [`BlockPos`].

use crate::model::terrain::{BlockPos, TerrainHash};
use crate::storage::format::luanti::Input;

pub(super) const BRANCH: u8 = b'B';
pub(super) const LEAF: u8 = b'L';
pub(super) const PLACES: usize = 64;
/// How many digits of a position the root spans. A leaf spans one.
pub(super) const ROOT_DIGITS: u32 = BlockPos::DIGITS;

/// The blocks that one leaf has: their positions less the last digit.
pub(super) type Sector = u64;

pub(super) struct Branch(pub [Option<TerrainHash>; PLACES]);

#[derive(Clone)]
pub(super) struct Leaf(pub [Option<Entry>; PLACES]);

/// Where a block is kept. Blocks with equal entries are equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub(super) pack: TerrainHash,
    pub(super) index: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Generated,
    /// It is unknown map, and is kept only to rebuild a lost file.
    NotGenerated,
    /// It is lost. Its bytes are kept, since a restore writes over them.
    Undecodable,
}

const KINDS: [Kind; 3] = [Kind::Generated, Kind::NotGenerated, Kind::Undecodable];

/// The place of a block, or of the cube that it is in, within a piece that spans so many digits.
pub(super) fn place_of(pos: BlockPos, digits: u32) -> usize {
    (pos.0 >> (6 * (digits - 1))) as usize % PLACES
}

pub(super) fn sector_of(pos: BlockPos) -> Sector {
    pos.0 >> 6
}

pub(super) fn block_in(sector: Sector, place: usize) -> BlockPos {
    BlockPos(sector << 6 | place as u64)
}

impl Entry {
    /// `None` unless the block is generated and sound.
    pub fn known(entry: Option<Self>) -> Option<Self> {
        entry.filter(|entry| entry.kind == Kind::Generated)
    }
}

impl Branch {
    pub const EMPTY: Self = Self([None; PLACES]);

    /// The tag, a bit for each place that is taken, and their hashes.
    pub fn encode(&self) -> Vec<u8> {
        let mut piece = start(BRANCH, &self.0);
        piece.extend(self.0.iter().flatten().flat_map(|child| child.0));
        piece
    }

    pub fn decode(piece: &[u8]) -> Option<Self> {
        read_places(&mut Input(piece), BRANCH, read_hash).map(Self)
    }
}

impl Leaf {
    pub const EMPTY: Self = Self([None; PLACES]);

    /// The tag, a bit for each place that is taken, two bytes for each of those, and then the packs' hashes.
    pub fn encode(&self) -> Vec<u8> {
        let packs = self.packs();
        let mut piece = start(LEAF, &self.0);
        for entry in self.0.iter().flatten() {
            let pack = packs.iter().position(|pack| *pack == entry.pack).expect("it lists every entry's pack");
            piece.extend([(entry.kind as u8) << 6 | pack as u8, entry.index]);
        }
        piece.extend(packs.iter().flat_map(|pack| pack.0));
        piece
    }

    pub fn decode(piece: &[u8]) -> Option<Self> {
        let mut input = Input(piece);
        let places = read_places(&mut input, LEAF, |input| Some([input.u8().ok()?, input.u8().ok()?]))?;
        let packs = input.0.as_chunks().0;
        let mut leaf = Self::EMPTY;
        for (entry, stored) in leaf.0.iter_mut().zip(places) {
            if let Some([kind_and_pack, index]) = stored {
                let kind = *KINDS.get(usize::from(kind_and_pack >> 6))?;
                *entry = Some(Entry { kind, pack: TerrainHash(*packs.get(usize::from(kind_and_pack & 63))?), index });
            }
        }
        Some(leaf)
    }

    /// Each once.
    pub fn packs(&self) -> Vec<TerrainHash> {
        let mut packs = Vec::new();
        for entry in self.0.iter().flatten() {
            if !packs.contains(&entry.pack) {
                packs.push(entry.pack);
            }
        }
        packs
    }
}

fn start<T>(tag: u8, places: &[Option<T>; PLACES]) -> Vec<u8> {
    let taken: u64 = (0..PLACES).filter(|&place| places[place].is_some()).map(|place| 1 << place).sum();
    [&[tag][..], &taken.to_be_bytes()].concat()
}

fn read_places<T: Copy>(
    input: &mut Input<'_>,
    tag: u8,
    read: impl Fn(&mut Input<'_>) -> Option<T>,
) -> Option<[Option<T>; PLACES]> {
    let taken = u64::from_be_bytes(input.bytes(9).ok()?.strip_prefix(&[tag])?.try_into().ok()?);
    let mut places = [None; PLACES];
    for place in (0..PLACES).filter(|place| taken >> place & 1 == 1) {
        places[place] = Some(read(input)?);
    }
    Some(places)
}

fn read_hash(input: &mut Input<'_>) -> Option<TerrainHash> {
    input.bytes(size_of::<TerrainHash>()).ok()?.try_into().ok().map(TerrainHash)
}
