//! Checking what a tree needs, and sweeping away what none does.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::file::{unavailable, unless_damaged};
use super::tree::{BRANCH, Branch, LEAF, Leaf};
use super::{Terrain, damaged};
use crate::error::{Result, StoreError};
use crate::model::terrain::{TerrainHash, TerrainStamp};
use crate::storage::durable::wait_for_lock;

/// How long a sweep waits for other commands to be done with the file.
const PATIENCE: Duration = Duration::from_secs(10);

/// For each piece that has been looked at, whether it and all that it names are sound.
#[derive(Default)]
pub(crate) struct Checked(HashMap<TerrainHash, bool>);

/// The pieces that this one names. `None` if it is not what its tag says.
fn children(piece: &[u8]) -> Option<Vec<TerrainHash>> {
    match *piece.first()? {
        BRANCH => Some(Branch::decode(piece)?.0.into_iter().flatten().collect()),
        LEAF => Some(Leaf::decode(piece)?.packs()),
        _ => Some(Vec::new()),
    }
}

impl Terrain {
    /// Whether all of a map can be read. Maps share most pieces, so each is looked at once.
    pub fn is_sound(&self, map: TerrainStamp, checked: &mut Checked) -> Result<bool> {
        Ok(self.check(map.rules, 0, checked)? & self.check(map.root, 0, checked)?)
    }

    fn check(&self, hash: TerrainHash, depth: u32, checked: &mut Checked) -> Result<bool> {
        if let Some(&is_sound) = checked.0.get(&hash) {
            return Ok(is_sound);
        }
        // Only a made-up tree is deeper.
        let named = self.find(hash)?.filter(|_| depth <= super::tree::ROOT_DIGITS).and_then(|piece| children(&piece));
        let mut is_sound = named.is_some();
        for child in named.into_iter().flatten() {
            is_sound &= self.check(child, depth + 1, checked)?;
        }
        checked.0.insert(hash, is_sound);
        Ok(is_sound)
    }

    /// Whether the map's first pieces are here. That tells a map of this history from another's.
    pub fn has(&self, map: TerrainStamp) -> Result<bool> {
        Ok(!self.is_unused() && self.find(map.root)?.is_some() && self.find(map.rules)?.is_some())
    }

    /// Visits each piece of a map once.
    pub fn for_each_piece(&self, map: TerrainStamp, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut visited = HashSet::default();
        let mut pending = vec![map.root, map.rules];
        while let Some(hash) = pending.pop() {
            if visited.insert(hash) {
                let piece = self.get(hash)?;
                pending.extend(children(&piece).ok_or_else(damaged)?);
                visit(&piece)?;
            }
        }
        Ok(())
    }

    /// Whether SQLite finds no fault in the file's own structure.
    pub fn is_well_formed(&self) -> Result<bool> {
        if self.is_unused() {
            return Ok(true);
        }
        self.with_file(|file| {
            let verdict = file.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
            Ok(unless_damaged(verdict)?.is_some_and(|verdict| verdict == "ok"))
        })
    }

    /// A write to a file whose structure is damaged could spoil what is sound in it, and not fail.
    pub(super) fn mend_structure(&self) -> Result<()> {
        if self.is_well_formed()? { Ok(()) } else { self.rebuild() }
    }

    /// How many bytes of pieces none of these maps needs.
    pub fn bytes_unneeded_by(&self, maps: &[TerrainStamp]) -> Result<u64> {
        if self.is_unused() {
            return Ok(0);
        }
        Ok(self.unneeded_by(maps)?.iter().map(|(_, size)| u64::from(*size)).sum())
    }

    /// Deletes every piece that none of the maps needs, and gives how many bytes that were.
    ///
    /// `needed` is asked only once no other command can be about to name a piece.
    pub fn sweep(&self, needed: impl FnOnce() -> Result<Vec<TerrainStamp>>) -> Result<u64> {
        if self.is_unused() {
            return Ok(0);
        }
        self.lock_out_others()?;
        self.mend_structure()?;
        let unneeded = self.unneeded_by(&needed()?)?;
        self.with_file(|file| {
            let transaction = file.connection.transaction().map_err(unavailable)?;
            for (row, _) in &unneeded {
                transaction.execute("DELETE FROM pieces WHERE rowid = ?", [row]).map_err(unavailable)?;
            }
            transaction.commit().map_err(unavailable)
        })?;
        Ok(unneeded.iter().map(|(_, size)| u64::from(*size)).sum())
    }

    /// It holds until this handle's last clone is dropped.
    fn lock_out_others(&self) -> Result<()> {
        self.with_file(|file| {
            let Some(lock) = &file.lock else { return Ok(()) };
            // Under Wine this works and reports a failure. If it does not work, the next step fails.
            drop(lock.unlock());
            match wait_for_lock(PATIENCE, || lock.try_lock()) {
                Ok(true) => Ok(()),
                _ => Err(StoreError::Unavailable("another command is using the map's history".to_owned()).into()),
            }
        })
    }

    /// Each one's row and size.
    fn unneeded_by(&self, maps: &[TerrainStamp]) -> Result<Vec<(i64, u32)>> {
        let mut needed = Checked::default();
        for &map in maps {
            self.is_sound(map, &mut needed)?;
        }
        self.with_file(|file| {
            let listed =
                file.connection.prepare("SELECT hash, rowid, length(bytes) FROM pieces").and_then(|mut select| {
                    select.query_map([], |row| Ok((TerrainHash(row.get(0)?), row.get(1)?, row.get(2)?)))?.collect()
                });
            let listed: Vec<(TerrainHash, i64, u32)> = unless_damaged(listed)?.unwrap_or_default();
            let unneeded = listed.into_iter().filter(|(hash, ..)| !needed.0.contains_key(hash));
            Ok(unneeded.map(|(_, row, size)| (row, size)).collect())
        })
    }
}
