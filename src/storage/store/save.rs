//! From snapshots to Versions.

use super::catalog::Catalog;
use super::encode::{EncodedSnapshot, SlottedSnapshot, encode};
use super::table::StoreTable;
use super::{Counts, Origin, Store, Version, check_tag};
use crate::changes::diff::{Diff, Disappearance, diff, disappearances, has_changed};
use crate::error::Result;
use crate::model::registry::{Registry, validate};
use crate::model::{Place, Secrets, Snapshot, VersionId};

/// What to store with a snapshot.
#[derive(Debug, Clone, Default)]
pub(crate) struct Details {
    pub origin: Origin,
    pub message: Option<String>,
    pub tag: Option<String>,
    /// The world to list it under if its header names none.
    pub world: Option<String>,
    /// Store nothing if it matches the newest Version of its kind.
    pub if_changed: bool,
    /// Whether a fixture stood in for some of the world.
    pub over_fixture: bool,
}

/// What came of storing a snapshot.
pub(crate) struct Saved {
    /// The new Version, or the one that it would have repeated.
    pub version: Version,
    pub is_new: bool,
    /// The adapters that lost so many objects at once that it may be a fault.
    pub disappearances: Vec<Disappearance>,
    /// The Version that still has what disappeared.
    pub earlier: Option<VersionId>,
}

/// A stored Version with its snapshot.
#[derive(Clone)]
struct LoadedVersion {
    version: Version,
    slotted: SlottedSnapshot,
}

/// The earlier Versions of a place that a new one is measured against.
struct Predecessors {
    /// The newest of any kind. The new Version's counts say how it differs from this one.
    newest: Option<LoadedVersion>,
    /// For a whole Version the newest whole one, since after a subset most objects would seem new. Otherwise `newest`.
    comparable: Option<LoadedVersion>,
}

/// A snapshot encoded and compared with its predecessors, which is the slow part of storing it.
struct PreparedSnapshot {
    encoded: EncodedSnapshot,
    counts: Counts,
    disappearances: Vec<Disappearance>,
}

impl Predecessors {
    fn prepare(&self, snapshot: &Snapshot, origin: Origin, block_number: u64) -> Result<PreparedSnapshot> {
        let counts = counts(self.newest.as_ref().map(|newest| &newest.slotted.snapshot), snapshot)?;
        let disappearances = match &self.comparable {
            // A file may be of any age, so what it lacks has not disappeared.
            Some(earlier) if origin != Origin::Import => disappearances(&earlier.slotted.snapshot, snapshot),
            _ => Vec::new(),
        };
        let base = self.comparable.as_ref().or(self.newest.as_ref());
        let encoded = encode(snapshot, base.map(|base| &base.slotted), block_number);
        Ok(PreparedSnapshot { encoded, counts, disappearances })
    }
}

/// As much of the content hash as a Version keeps.
pub(super) fn short_hash(snapshot: &Snapshot) -> String {
    snapshot.content_hash()[..32].to_owned()
}

pub(super) fn counts(before: Option<&Snapshot>, after: &Snapshot) -> Result<Counts> {
    let Some(before) = before else { return Ok(Counts { added: after.records.len(), ..Counts::default() }) };
    let Diff { added, changed, removed, resources, .. } = diff(before, after)?;
    Ok(Counts { added: added.len(), changed: changed.len() + resources.len(), removed: removed.len() })
}

impl Store {
    /// Stores a snapshot as a new Version, and moves the slot to it. What the slot held stays in the history.
    pub fn save(&mut self, slot: &str, snapshot: &Snapshot) -> Result<VersionId> {
        validate(snapshot, &Registry::new())?;
        let details = Details { tag: Some(slot.to_owned()), ..Details::default() };
        Ok(self.add(snapshot, &details)?.version.id)
    }

    pub(crate) fn add(&mut self, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
        if let Some(tag) = &details.tag {
            check_tag(tag)?;
        }
        self.write(|store, catalog| {
            let saved = store.add_version(catalog, snapshot, details)?;
            if let Some(tag) = &details.tag {
                store.move_tag(catalog, tag, &saved.version)?;
            }
            Ok(saved)
        })
    }

    /// Puts a tag on a Version. It stays on Versions of the world's other maps, so that one tag can cover them all.
    fn move_tag(&self, catalog: &mut Catalog, tag: &str, version: &Version) -> Result<()> {
        let mut tagged = vec![version.id];
        for &id in catalog.tags.get(tag).into_iter().flatten() {
            if let Some(other) = self.intact_version(catalog, id)?
                && other.place.world == version.place.world
                && other.place != version.place
            {
                tagged.push(id);
            }
        }
        catalog.tags.insert(tag.to_owned(), tagged);
        Ok(())
    }

    /// Reads what the next Version of a place will be stored on top of, so that this can overlap a capture.
    pub(crate) fn prepare_for(&mut self, place: &Place) {
        let base = self.read(|catalog| {
            self.file.check_structure()?;
            match self.newest_intact(catalog, |version| version.place == *place && version.origin.is_whole())? {
                Some(version) => self.slotted_snapshot(&version),
                None => Ok(None),
            }
        });
        // An error can be dropped here: storing meets the same trouble again, and reports it.
        self.cached_base.replace(base.unwrap_or(None));
        // Storing needs only the snapshot, so the blocks' memory is given back.
        self.cached_chain.take();
    }

    /// Stores a snapshot within a transaction. It is for the caller to put `details.tag` in the catalog.
    pub(super) fn add_version(&self, catalog: &mut Catalog, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
        let place = place_of(snapshot, details);
        if details.if_changed
            && let Some(version) = self.repeated_version(catalog, snapshot, details.origin, &place)?
        {
            return Ok(Saved { version, is_new: false, disappearances: Vec::new(), earlier: None });
        }

        let predecessors = self.predecessors(catalog, &place, details.origin)?;
        let block_number = catalog.new_block();
        let (hash, prepared) =
            rayon::join(|| short_hash(snapshot), || predecessors.prepare(snapshot, details.origin, block_number));
        let PreparedSnapshot { encoded, counts, disappearances } = prepared?;

        let mut earlier = None;
        if let Some(comparable) = &predecessors.comparable
            && !disappearances.is_empty()
        {
            catalog.guarded.insert(comparable.version.id);
            earlier = Some(comparable.version.id);
        }
        catalog.secrets.add(&Secrets::of(&snapshot.header));
        let version = Version {
            id: catalog.new_version(),
            tags: details.tag.iter().cloned().collect(),
            place,
            time: self.now(),
            origin: details.origin,
            message: details.message.clone(),
            actor: self.actor.clone(),
            objects: snapshot.records.len(),
            counts,
            session: snapshot.header.session.clone(),
            nameless: snapshot.header.world.is_none(),
            sliced: snapshot.header.sliced,
            over_fixture: details.over_fixture,
            hash,
            block: encoded.slotted.block,
        };
        self.put_version(&version, encoded.block.as_deref())?;
        self.cached_base.replace(Some(encoded.slotted));
        Ok(Saved { version, is_new: true, disappearances, earlier })
    }

    fn predecessors(&self, catalog: &Catalog, place: &Place, origin: Origin) -> Result<Predecessors> {
        let newest = self.load_newest(catalog, |version| version.place == *place)?;
        let newest_is_partial = newest.as_ref().is_some_and(|newest| !newest.version.origin.is_whole());
        let comparable = if origin.is_whole() && newest_is_partial {
            self.load_newest(catalog, |version| version.place == *place && version.origin.is_whole())?
        } else {
            newest.clone()
        };
        Ok(Predecessors { newest, comparable })
    }

    /// The Version that `snapshot` would only repeat. A subset may repeat a whole capture, or another subset.
    fn repeated_version(
        &self,
        catalog: &Catalog,
        snapshot: &Snapshot,
        origin: Origin,
        place: &Place,
    ) -> Result<Option<Version>> {
        let is_subset = origin == Origin::Subset;
        let candidates: &[Origin] = if is_subset { &[Origin::Capture, Origin::Subset] } else { &[Origin::Capture] };
        let adapters: Vec<String> = snapshot.header.adapters.keys().cloned().collect();
        for &candidate in candidates {
            let newest = self.load_newest(catalog, |version| version.place == *place && version.origin == candidate)?;
            let Some(LoadedVersion { version, slotted }) = newest else { continue };
            let earlier = if is_subset { slotted.snapshot.of_adapters(&adapters) } else { slotted.snapshot };
            if !has_changed(&earlier, snapshot) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// The newest Version that `wanted` accepts. `None` also if its blocks are damaged, so that saving still works.
    fn load_newest(&self, catalog: &Catalog, wanted: impl Fn(&Version) -> bool) -> Result<Option<LoadedVersion>> {
        let Some(version) = self.newest_intact(catalog, wanted)? else { return Ok(None) };
        let slotted = self
            .slotted_snapshot(&version)?
            .map(|slotted| SlottedSnapshot { snapshot: version.complete_header(slotted.snapshot), ..slotted });
        self.cached_base.replace(slotted.clone());
        Ok(slotted.map(|slotted| LoadedVersion { version, slotted }))
    }

    /// Stores a Version's row, and its block unless it shares an earlier one.
    pub(super) fn put_version(&self, version: &Version, new_block: Option<&[u8]>) -> Result<()> {
        if let Some(block) = new_block {
            self.file.put(StoreTable::Blocks, version.block, block)?;
        }
        let json = serde_json::to_vec(version).expect("a Version always serialises");
        self.file.put(StoreTable::Versions, version.id.0, &json)
    }
}

fn place_of(snapshot: &Snapshot, details: &Details) -> Place {
    let mut place = snapshot.header.place();
    if snapshot.header.world.is_none()
        && let Some(world) = &details.world
    {
        place.world.clone_from(world);
    }
    place
}
