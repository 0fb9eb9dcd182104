//! From Versions to snapshots.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use super::block::Block;
use super::chain::{Chain, Tip};
use super::replay::Scratch;
use super::shelves::Shelf;
use super::{Name, Store, Version, damaged};
use crate::error::{Error, Result};
use crate::model::{Header, Records, Snapshot};
use crate::storage::format::{write_line, write_snapshot};

impl Store {
    /// The snapshot in a slot, or of a Version by its number, or `latest`.
    ///
    /// Here `latest` is the newest capture of any world and map. In a [`Workspace`](crate::Workspace) it is that of
    /// the selected one.
    pub fn load(&self, name: &str) -> Result<Snapshot> {
        self.snapshot(&self.resolve(&Name::parse(name, &*self.clock)?, None)?)
    }

    pub(crate) fn snapshot(&self, version: &Version) -> Result<Snapshot> {
        let tip = self.read(|catalog| self.tip_of(&self.version_in(catalog, version.id)?))?;
        Ok(version.dress(tip.ok_or(damaged(version.id))?.snapshot))
    }

    /// Gives a way to write a Version's snapshot file that never holds all of its records at once.
    pub(crate) fn exporter(&self, version: Version) -> Result<impl FnOnce(&mut dyn Write) -> io::Result<()> + use<>> {
        let chain =
            self.read(|catalog| self.chain(self.version_in(catalog, version.id)?.block))?.ok_or(damaged(version.id))?;
        Ok(move |out: &mut dyn Write| {
            let lost = || io::Error::other(damaged(version.id));
            let replay = chain.replay_all().ok_or_else(lost)?;
            // Parents go ahead of their children, which takes knowing them all.
            if replay.may_have_parents() {
                return version.dress(replay.snapshot().ok_or_else(lost)?).write(out);
            }
            let empty = Snapshot { header: replay.header().ok_or_else(lost)?, records: Records::default() };
            write_snapshot(out, &version.dress(empty).header, replay.origins(), |buffer, origins| {
                let mut scratch = Scratch::default();
                origins
                    .iter()
                    .try_for_each(|origin| write_line(buffer, replay.record(origin, &mut scratch).ok_or_else(lost)?))
            })
        })
    }

    /// Two snapshots, less any records that are known to be the same in both. That is all that a diff needs.
    pub(crate) fn differing_parts(&self, versions: [&Version; 2]) -> Result<[Snapshot; 2]> {
        let [before, after] = self.read(|catalog| {
            // Read again, since a prune may have moved them to other blocks.
            let chain = |version: &Version| {
                self.chain(self.version_in(catalog, version.id)?.block)?.ok_or(Error::from(damaged(version.id)))
            };
            Ok([chain(versions[0])?, chain(versions[1])?])
        })?;
        let [old, new] = before.differences(&after).ok_or(damaged(versions[1].id))?;
        let parts = [versions[0].dress(old), versions[1].dress(new)];
        if parts[0].header.matches_all_of(&parts[1].header) {
            return Ok(parts);
        }
        Ok([self.snapshot(versions[0])?, self.snapshot(versions[1])?])
    }

    /// `None` if the Version is damaged.
    pub(super) fn tip_of(&self, version: &Version) -> Result<Option<Tip>> {
        if let Some(tip) = self.tip.borrow().as_ref().filter(|tip| tip.block == version.block) {
            return Ok(Some(tip.clone()));
        }
        Ok(self.chain(version.block)?.and_then(|chain| chain.tip()))
    }

    fn chain(&self, last: u64) -> Result<Option<Chain>> {
        let mut recent = self.recent.borrow_mut();
        let (mut next, mut shared, decoded) = (Some(last), 0, Mutex::new(Vec::new()));
        let decode = |number: u64, stored: Vec<u8>| {
            let block = Block::decode(&stored).map(|block| (number, Arc::new(block)));
            decoded.lock().expect("nothing panics while holding it").push(block);
        };
        // Blocks are decoded on another core while the older ones are still being read.
        let is_whole = rayon::in_place_scope(|scope| {
            while let Some(number) = next {
                if let Ok(index) = recent.0.binary_search_by_key(&number, |(number, _)| *number) {
                    shared = index + 1;
                    break;
                }
                let Some(stored) = self.stored_block(number)? else { return Ok(false) };
                next = Block::base(&stored);
                if next.is_some() { scope.spawn(move |_| decode(number, stored)) } else { decode(number, stored) }
            }
            Ok::<_, Error>(true)
        })?;
        let blocks: Option<Vec<_>> =
            decoded.into_inner().expect("nothing panics while holding it").into_iter().collect();
        let Some(mut blocks) = blocks.filter(|_| is_whole) else { return Ok(None) };
        blocks.sort_by_key(|(number, _)| *number);
        let chain = Chain([&recent.0[..shared], &blocks].concat());
        if !blocks.is_empty() {
            recent.clone_from(&chain);
        }
        Ok(Some(chain))
    }

    /// A block builds only on an older one, so following bases always ends.
    pub(super) fn stored_block(&self, number: u64) -> Result<Option<Vec<u8>>> {
        Ok(self
            .shelves
            .get(Shelf::Blocks, number)?
            .filter(|stored| Block::base(stored).is_none_or(|base| base < number)))
    }
}

impl Version {
    /// Adds what is no part of the content, and so not in the blocks.
    pub(super) fn dress(&self, snapshot: Snapshot) -> Snapshot {
        let world = (!self.nameless).then(|| self.place.world.clone());
        let header = Header { world, session: self.session.clone(), sliced: self.sliced, ..snapshot.header };
        Snapshot { header, ..snapshot }
    }
}
