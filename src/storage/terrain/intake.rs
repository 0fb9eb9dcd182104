//! From a game's own rows to a tree.
//!
//! Every row is read, since a tool may change one and leave no other trace. Only those whose bytes differ from the last
//! reading's are decoded, and of those only the ones whose content differs are stored.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::editor::LeafDraft;
use super::pack::PackedBlock;
use super::seen::{Checksums, SeenSector, checksum};
use super::tree::{Kind, Leaf, PLACES, ROOT_DIGITS, Sector, block_in, place_of, sector_of};
use super::{Terrain, damaged};
use crate::error::Result;
use crate::model::terrain::{BlockPos, TerrainHash};
use crate::storage::format::luanti::{NEWEST_FORMAT, OLDEST_FORMAT, SavedBlock};

/// Where a game keeps its blocks.
pub(crate) trait BlockSource: Send {
    /// Visits every blob. If the game saves a block meanwhile, it is visited again, later.
    fn scan(&mut self, visit: &mut dyn FnMut(BlockPos, &[u8])) -> Result<()>;

    /// The blobs of these blocks as they are now, which may be newer than the scan saw.
    fn fetch(&mut self, blocks: &[BlockPos]) -> Result<Vec<Option<Vec<u8>>>>;
}

/// A map that has been read and stored.
pub(crate) struct Intake {
    pub root: TerrainHash,
    /// How many blocks are generated and sound.
    pub generated: usize,
    pub undecodable: Vec<BlockPos>,
    /// `None` if there is no block.
    pub newest_format: Option<u8>,
}

impl Intake {
    pub fn empty(root: TerrainHash) -> Self {
        Self { root, generated: 0, undecodable: Vec::new(), newest_format: None }
    }
}

/// Each block's position and checksum, in order.
struct Scan {
    rows: Vec<(BlockPos, u64)>,
    newest_format: Option<u8>,
}

struct Run<'a> {
    terrain: &'a Terrain,
    world: &'a str,
    source: Mutex<&'a mut dyn BlockSource>,
}

impl Terrain {
    /// `progress` is told of each batch of blocks that is done.
    pub fn take_in(
        &self,
        world: &str,
        source: &mut dyn BlockSource,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Intake> {
        let (scan, seen) = rayon::join(|| scan(source), || self.seen_sectors(world));
        let Scan { rows, newest_format } = scan?;
        let mut seen = seen?;
        let sectors = rows.chunk_by(|(one, _), (next, _)| sector_of(*one) == sector_of(*next));
        let sectors: Vec<_> = sectors.map(|rows| (rows, seen.remove(&sector_of(rows[0].0)))).collect();

        let run = Run { terrain: self, world, source: Mutex::new(source) };
        let stored = sectors.into_par_iter().map(|(rows, seen)| {
            let sector = sector_of(rows[0].0);
            let mut checksums = [0; PLACES];
            for &(pos, checksum) in rows {
                checksums[place_of(pos, 1)] = checksum;
            }
            let SeenSector { leaf, generated, undecodable, .. } = match seen {
                Some(seen) if *seen.checksums == checksums => seen,
                seen => run.store_sector(sector, checksums, seen)?,
            };
            progress(rows.len());
            Ok(((sector, leaf), (generated, undecodable)))
        });
        let (leaves, masks): (Vec<_>, Vec<_>) = stored.collect::<Result<_>>()?;

        let root = self.reader().graft(None, &leaves, ROOT_DIGITS)?;
        self.flush()?;
        let mut intake = Intake { newest_format, ..Intake::empty(root) };
        for ((sector, _), (generated, undecodable)) in leaves.into_iter().zip(masks) {
            intake.generated += generated.count_ones() as usize;
            let places = (0..PLACES).filter(|place| undecodable >> place & 1 == 1);
            intake.undecodable.extend(places.map(|place| block_in(sector, place)));
        }
        Ok(intake)
    }
}

fn scan(source: &mut dyn BlockSource) -> Result<Scan> {
    let mut rows = Vec::new();
    let mut newest_format = None;
    source.scan(&mut |pos, blob| {
        rows.push((pos, checksum(blob)));
        newest_format =
            newest_format.max(blob.first().copied().filter(|format| (OLDEST_FORMAT..=NEWEST_FORMAT).contains(format)));
    })?;
    // The sort is stable, so the later of two sightings stays later, and wins.
    rows.sort_by_key(|(pos, _)| *pos);
    Ok(Scan { rows, newest_format })
}

impl Run<'_> {
    /// Stores the blocks whose content is not as it was last `seen`, and a leaf that names them and the rest.
    fn store_sector(&self, sector: Sector, scanned: Checksums, seen: Option<SeenSector>) -> Result<SeenSector> {
        let old_leaf = match &seen {
            Some(seen) => Leaf::decode(&self.terrain.get(seen.leaf)?).ok_or_else(damaged)?,
            None => Leaf::EMPTY,
        };
        let mut checksums = seen.map_or([0; PLACES], |seen| *seen.checksums);
        let changed: Vec<usize> = (0..PLACES).filter(|&place| scanned[place] != checksums[place]).collect();
        let decoded = self.decode_distinct(sector, &changed, &scanned)?;

        let mut reader = self.terrain.reader();
        let mut draft = LeafDraft::new(old_leaf.clone());
        for place in changed {
            let fetched = decoded.iter().find(|block| block.place == place);
            let Some(block) = fetched.or_else(|| decoded.iter().find(|block| block.checksum == scanned[place])) else {
                draft.set_entry(place, None);
                checksums[place] = 0;
                continue;
            };
            checksums[place] = block.checksum;
            let old = old_leaf.0[place].map(|entry| reader.with_packed(entry, |old| *old == block.packed));
            if old.transpose()? != Some(true) {
                draft.set_block(place, block.kind, &block.packed);
            }
        }
        let (hash, leaf) = draft.store(self.terrain)?;
        let seen = SeenSector::new(hash, &leaf, checksums);
        self.terrain.note_seen(self.world, sector, &seen)?;
        Ok(seen)
    }

    /// Decodes one block for each checksum among these places. Open sky and solid rock are the same blob many times.
    fn decode_distinct(&self, sector: Sector, places: &[usize], scanned: &Checksums) -> Result<Vec<DecodedBlock>> {
        let mut decoded: Vec<DecodedBlock> = Vec::new();
        let mut waiting: Vec<usize> = places.iter().copied().filter(|&place| scanned[place] != 0).collect();
        // If the game has saved one block anew, it no longer stands for its twins, and they take another round.
        while !waiting.is_empty() {
            let mut chosen = waiting.clone();
            chosen.sort_by_key(|&place| scanned[place]);
            chosen.dedup_by_key(|place| scanned[*place]);
            let positions: Vec<BlockPos> = chosen.iter().map(|&place| block_in(sector, place)).collect();
            let blobs = self.source.lock().unwrap_or_else(PoisonError::into_inner).fetch(&positions)?;
            decoded.extend(chosen.iter().zip(blobs).filter_map(|(&place, blob)| Some(DecodedBlock::new(place, blob?))));
            let is_done =
                |place: &usize| chosen.contains(place) || decoded.iter().any(|block| block.checksum == scanned[*place]);
            waiting.retain(|place| !is_done(place));
        }
        Ok(decoded)
    }
}

struct DecodedBlock {
    place: usize,
    checksum: u64,
    kind: Kind,
    packed: PackedBlock,
}

impl DecodedBlock {
    fn new(place: usize, blob: Vec<u8>) -> Self {
        let checksum = checksum(&blob);
        let (kind, packed) = match SavedBlock::decode(&blob) {
            Ok(SavedBlock { block, .. }) if block.is_generated => (Kind::Generated, PackedBlock::of(&block)),
            Ok(SavedBlock { block, .. }) => (Kind::NotGenerated, PackedBlock::of(&block)),
            Err(_) => (Kind::Undecodable, PackedBlock::undecodable(blob)),
        };
        Self { place, checksum, kind, packed }
    }
}
