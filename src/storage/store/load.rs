//! From Versions to snapshots.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use super::block::{DecodedBlock, base_of};
use super::catalog::Catalog;
use super::chain::{Chain, ChainLink};
use super::encode::SlottedSnapshot;
use super::replay::RowBuffers;
use super::table::StoreTable;
use super::{Name, Store, Version, damaged, unless_damaged};
use crate::error::Result;
use crate::model::{Header, Records, Snapshot, VersionId};
use crate::storage::format::{write_line, write_snapshot};

impl Store {
    /// The snapshot in a slot, or of a Version by its number, or `latest`.
    ///
    /// Here `latest` is the newest capture of any world and map. In a [`Workspace`](crate::Workspace) it is that of
    /// the selected one.
    pub fn load(&self, name: &str) -> Result<Snapshot> {
        let name = Name::parse(name, &*self.clock)?;
        self.snapshot(&self.resolve(&name, None)?)
    }

    /// With the adapters that it borrows.
    pub(crate) fn snapshot(&self, version: &Version) -> Result<Snapshot> {
        self.read(|catalog| self.add_borrowed(catalog, self.own_snapshot(catalog, version.id)?, &version.lenders))
    }

    pub(super) fn snapshot_unless_damaged(&self, version: &Version) -> Result<Option<Snapshot>> {
        unless_damaged(self.snapshot(version))
    }

    /// It goes by the number, since a prune may have moved the Version to another block since its row was read.
    pub(super) fn own_snapshot(&self, catalog: &Catalog, id: VersionId) -> Result<Snapshot> {
        let version = self.version_in(catalog, id)?;
        Ok(version.complete_header(self.slotted_snapshot(&version)?.ok_or(damaged(id))?.snapshot))
    }

    /// Gives a way to write a Version's snapshot file that, where it can, never holds all of its records at once.
    ///
    /// What the Version borrows is left out.
    pub(crate) fn exporter(&self, version: Version) -> Result<impl FnOnce(&mut dyn Write) -> io::Result<()> + use<>> {
        let chain = self.chain_of(&version)?;
        Ok(move |out: &mut dyn Write| export(&version, &chain, out))
    }

    /// Two snapshots, less any records that are known to be the same in both. That is all that a diff needs.
    pub(crate) fn differing_parts(&self, [before, after]: [&Version; 2]) -> Result<[Snapshot; 2]> {
        if !before.lenders.is_empty() || !after.lenders.is_empty() {
            return Ok([self.snapshot(before)?, self.snapshot(after)?]);
        }
        let [before_chain, after_chain] = self.file.reading(|| Ok([self.chain_of(before)?, self.chain_of(after)?]))?;
        let [before_part, after_part] = before_chain.differing_parts(&after_chain).ok_or(damaged(after.id))?;
        let before_part = before.complete_header(before_part);
        let after_part = after.complete_header(after_part);
        if before_part.header.matches_all_of(&after_part.header) {
            return Ok([before_part, after_part]);
        }
        // Where ids do not carry over, as between sessions, a diff lists even records that are the same.
        Ok([self.snapshot(before)?, self.snapshot(after)?])
    }

    /// `None` if the Version is damaged.
    pub(super) fn slotted_snapshot(&self, version: &Version) -> Result<Option<SlottedSnapshot>> {
        if let Some(cached) = &*self.cached_base.borrow()
            && cached.block == version.block
        {
            return Ok(Some(cached.clone()));
        }
        Ok(self.chain_ending_in(version.block)?.and_then(|chain| chain.slotted_snapshot()))
    }

    fn chain_of(&self, version: &Version) -> Result<Chain> {
        // Its row is read again, since a prune may have moved it to another block.
        let chain = self.read(|catalog| self.chain_ending_in(self.version_in(catalog, version.id)?.block))?;
        Ok(chain.ok_or(damaged(version.id))?)
    }

    /// Follows the bases back from block `last`, to a keyframe or to the cached chain. `None` if a block is damaged.
    fn chain_ending_in(&self, last: u64) -> Result<Option<Chain>> {
        let mut cached = self.cached_chain.borrow_mut();
        let decoded = Mutex::new(Vec::new());
        // Blocks are decoded on other cores while the older ones are still being read.
        let reusable = rayon::in_place_scope(|scope| -> Result<Option<usize>> {
            let decoded = &decoded;
            let mut number = last;
            loop {
                if let Some(position) = cached.position_of(number) {
                    return Ok(Some(position + 1));
                }
                let Some(stored) = self.stored_block(number)? else { return Ok(None) };
                let Some(base) = base_of(&stored) else {
                    decode_into(decoded, number, &stored);
                    return Ok(Some(0));
                };
                scope.spawn(move |_| decode_into(decoded, number, &stored));
                number = base;
            }
        })?;
        let Some(reusable) = reusable else { return Ok(None) };
        let decoded = decoded.into_inner().expect("nothing panics while holding it");
        let Some(mut new_links) = decoded.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        new_links.sort_by_key(|link| link.number);

        let chain = Chain { links: [&cached.links[..reusable], &new_links].concat() };
        // A chain with nothing new is a part of the cached one, which is more useful whole.
        if !new_links.is_empty() {
            cached.clone_from(&chain);
        }
        Ok(Some(chain))
    }

    /// `None` if the block is damaged. That includes one whose base is not older, so following bases always ends.
    pub(super) fn stored_block(&self, number: u64) -> Result<Option<Vec<u8>>> {
        #[cfg(test)]
        self.blocks_read.borrow_mut().push(number);
        let stored = self.file.get(StoreTable::Blocks, number)?;
        Ok(stored.filter(|stored| base_of(stored).is_none_or(|base| base < number)))
    }
}

/// Adds the block to `links`, or `None` if it is damaged.
fn decode_into(links: &Mutex<Vec<Option<ChainLink>>>, number: u64, stored: &[u8]) {
    let link = DecodedBlock::decode(stored).map(|block| ChainLink { number, block: Arc::new(block) });
    links.lock().expect("nothing panics while holding it").push(link);
}

fn export(version: &Version, chain: &Chain, out: &mut dyn Write) -> io::Result<()> {
    let damage = || io::Error::other(damaged(version.id));
    let replay = chain.replay_all().ok_or_else(damage)?;
    // A snapshot file has parents ahead of their children, and that order takes all the records to work out.
    if replay.may_have_parents() {
        return version.complete_header(replay.snapshot().ok_or_else(damage)?).write(out);
    }
    let header = replay.header().ok_or_else(damage)?;
    let header = version.complete_header(Snapshot { header, records: Records::default() }).header;
    write_snapshot(out, &header, replay.record_rows(), |text, rows| {
        let mut buffers = RowBuffers::default();
        for row in rows {
            write_line(text, replay.build(row, &mut buffers).ok_or_else(damage)?)?;
        }
        Ok(())
    })
}

impl Version {
    /// Gives a snapshot from this Version's blocks the parts of its header that the Version's own row keeps.
    ///
    /// They are no part of the content, and keeping them out of the blocks lets equal captures share one.
    pub(super) fn complete_header(&self, snapshot: Snapshot) -> Snapshot {
        let world = if self.nameless { None } else { Some(self.place.world.clone()) };
        let header = Header { world, session: self.session.clone(), sliced: self.sliced, ..snapshot.header };
        Snapshot { header, ..snapshot }
    }
}
