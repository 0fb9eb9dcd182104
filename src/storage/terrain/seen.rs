//! What the last reading of a world saw: for each sector, a checksum of each of the game's blobs, and the leaf that
//! they made. It is only a cache. A row that is lost, damaged or out of date costs time, and never a wrong result.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::Terrain;
use super::file::unless_damaged;
use super::tree::{Leaf, PLACES, Sector};
use crate::error::Result;
use crate::model::terrain::TerrainHash;

/// A row's key has the world in the bits above these.
const SECTOR_BITS: u32 = 30;

/// For each place of a sector. 0 stands for no block.
pub(super) type Checksums = [u64; PLACES];

pub(super) struct SeenSector {
    pub leaf: TerrainHash,
    pub checksums: Box<Checksums>,
    /// A bit for each place whose block is generated and sound.
    pub generated: u64,
    /// The same for those that cannot be decoded.
    pub undecodable: u64,
}

pub(super) fn checksum(blob: &[u8]) -> u64 {
    xxh3_64(blob).max(1)
}

/// Two worlds that come to share a key only make each other's readings slower.
fn first_key(world: &str) -> i64 {
    i64::from(xxh3_64(world.as_bytes()) as u32) << SECTOR_BITS
}

impl SeenSector {
    pub fn new(hash: TerrainHash, leaf: &Leaf, checksums: Checksums) -> Self {
        let places_of = |kind| (0..PLACES).filter(move |&place| leaf.0[place].is_some_and(|entry| entry.kind == kind));
        Self {
            leaf: hash,
            checksums: Box::new(checksums),
            generated: places_of(super::Kind::Generated).map(|place| 1 << place).sum(),
            undecodable: places_of(super::Kind::Undecodable).map(|place| 1 << place).sum(),
        }
    }
}

/// The leaf's hash, the checksums of its blocks, and a checksum of both.
fn encode(seen: &SeenSector) -> Vec<u8> {
    let mut row = seen.leaf.0.to_vec();
    row.extend(seen.checksums.iter().filter(|&&checksum| checksum != 0).flat_map(|checksum| checksum.to_be_bytes()));
    row.extend(xxh3_64(&row).to_be_bytes());
    row
}

impl Terrain {
    pub(super) fn note_seen(&self, world: &str, sector: Sector, seen: &SeenSector) -> Result<()> {
        self.put_seen(first_key(world) + sector as i64, encode(seen))
    }

    /// Only the sectors whose pieces are all sound, so that no new Version comes to rest on a damaged one.
    pub(super) fn seen_sectors(&self, world: &str) -> Result<HashMap<Sector, SeenSector>> {
        self.mend_structure()?;
        let first = first_key(world);
        let rows = self.with_file(|file| {
            let select = "SELECT key, bytes FROM seen WHERE key BETWEEN ? AND ?";
            let rows = file.connection.prepare(select).and_then(|mut select| {
                let keys = [first, first + (1 << SECTOR_BITS) - 1];
                select.query_map(keys, |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
            });
            Ok(unless_damaged::<Vec<(i64, Vec<u8>)>>(rows)?.unwrap_or_default())
        })?;
        let mut sound_packs = HashSet::default();
        let mut sectors = HashMap::default();
        for (key, row) in rows {
            if let Some(seen) = self.check_seen(&row, &mut sound_packs)? {
                sectors.insert(key.abs_diff(first), seen);
            }
        }
        Ok(sectors)
    }

    fn check_seen(&self, row: &[u8], sound_packs: &mut HashSet<TerrainHash>) -> Result<Option<SeenSector>> {
        let content = row.split_last_chunk().filter(|(content, seal)| xxh3_64(content).to_be_bytes() == **seal);
        let Some((&hash, listed)) = content.and_then(|(content, _)| content.split_first_chunk()) else {
            return Ok(None);
        };
        let hash = TerrainHash(hash);
        let Some(leaf) = self.find(hash)?.and_then(|piece| Leaf::decode(&piece)) else { return Ok(None) };
        for pack in leaf.packs() {
            if !sound_packs.contains(&pack) && self.find(pack)?.is_none() {
                return Ok(None);
            }
            sound_packs.insert(pack);
        }
        let mut listed = listed.as_chunks().0.iter().map(|&bytes| u64::from_be_bytes(bytes));
        let checksums = leaf.0.map(|entry| entry.and_then(|_| listed.next()).unwrap_or(0));
        Ok(Some(SeenSector::new(hash, &leaf, checksums)))
    }
}
