//! From snapshots to Versions.

use super::catalog::Catalog;
use super::counts::counts;
use super::declines::{NewCapture, Shrinkage};
use super::encode::{EncodedSnapshot, SlottedSnapshot, encode};
use super::file::StoreFile;
use super::losses::Loss;
use super::order::UnstoredReading;
use super::runs::Runs;
use super::table::StoreTable;
use super::terrain::is_mass_loss;
use super::{Counts, Lenders, Moment, Origin, Store, Version, check_tag};
use crate::changes::nodes::NodeChanges;
use crate::error::Result;
use crate::model::registry::{Registry, validate};
use crate::model::terrain::MAP_ADAPTER;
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
    /// When its reading began. With none, it is newer than all that is stored.
    pub moment: Option<Moment>,
    /// The adapters that could not run.
    pub skipped: Vec<String>,
}

/// A snapshot that is about to be stored.
pub(crate) struct NewVersion<'a> {
    pub snapshot: &'a Snapshot,
    pub details: Details,
}

/// What came of storing a snapshot.
pub(crate) struct Saved {
    /// The new Version, or the one that it would have repeated.
    pub version: Version,
    pub is_new: bool,
    /// The adapters that lost so many objects that it may be a fault.
    pub losses: Vec<Loss>,
    /// How its map differs from that of the Version which it is counted against, and that Version.
    pub nodes: Option<(NodeChanges, VersionId)>,
}

/// A stored Version with its snapshot.
#[derive(Clone)]
pub(super) struct LoadedVersion {
    pub version: Version,
    pub slotted: SlottedSnapshot,
}

/// The earlier Versions of a place that a new one depends on. Most often all three are the same.
struct Predecessors {
    /// What it is stored on top of.
    base: Option<LoadedVersion>,
    /// What its counts compare it with.
    counted_against: Option<LoadedVersion>,
    /// What it may have lost objects of. `None` unless it is a capture.
    previous_capture: Option<LoadedVersion>,
}

/// A snapshot encoded and counted, which is the slow part of storing it.
struct PreparedSnapshot {
    encoded: EncodedSnapshot,
    counts: Counts,
}

impl Predecessors {
    fn prepare(&self, snapshot: &Snapshot, before: Option<&Snapshot>, block_number: u64) -> Result<PreparedSnapshot> {
        let counts = counts(before, snapshot)?;
        let encoded = encode(snapshot, self.base.as_ref().map(|base| &base.slotted), block_number);
        Ok(PreparedSnapshot { encoded, counts })
    }
}

/// As much of the content hash as a Version keeps.
pub(super) fn short_hash(snapshot: &Snapshot) -> String {
    snapshot.content_hash()[..32].to_owned()
}

impl Store {
    /// Stores a snapshot as a new Version, and moves the slot to it. What the slot held stays in the history.
    pub fn save(&mut self, slot: &str, snapshot: &Snapshot) -> Result<VersionId> {
        validate(snapshot, &Registry::new())?;
        let details = Details { tag: Some(slot.to_owned()), ..Details::default() };
        Ok(self.add(snapshot, &details)?.version.id)
    }

    pub(crate) fn add(&mut self, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
        Ok(self.add_all(&[NewVersion { snapshot, details: details.clone() }])?.remove(0))
    }

    /// Stores all of these, or none.
    pub(crate) fn add_all(&mut self, versions: &[NewVersion<'_>]) -> Result<Vec<Saved>> {
        for tag in versions.iter().filter_map(|new| new.details.tag.as_ref()) {
            check_tag(tag)?;
        }
        self.write(|store, catalog| {
            let last_before = catalog.last_version();
            let saved = versions.iter().map(|new| store.add_and_tag(catalog, new)).collect::<Result<Vec<_>>>()?;
            store.join(catalog, &saved.iter().map(|saved| saved.version.id).collect::<Vec<_>>(), last_before)?;
            Ok(saved)
        })
    }

    fn add_and_tag(&self, catalog: &mut Catalog, new: &NewVersion<'_>) -> Result<Saved> {
        let moment = new.details.moment.map(|moment| self.last_true_at(catalog, new.snapshot, moment)).transpose()?;
        let details = &Details { moment, ..new.details.clone() };
        let saved = self.add_version(catalog, new.snapshot, details)?;
        if let Some(tag) = &details.tag {
            self.move_tag(catalog, tag, &saved.version, details)?;
        }
        if saved.is_new {
            self.store_overtaken_repeat(catalog, &saved.version)?;
        }
        Ok(saved)
    }

    /// Puts a tag on a Version. It stays on Versions of the world's other maps, so that one tag can cover them all.
    pub(super) fn move_tag(
        &self,
        catalog: &mut Catalog,
        tag: &str,
        version: &Version,
        details: &Details,
    ) -> Result<()> {
        // Had the two been stored in order, the newer reading would have taken the tag from this one.
        let has_tag = |later: &Version| later.tags.iter().any(|found| found == tag);
        if self.later_versions(catalog, &version.place, details)?.iter().any(has_tag) {
            return Ok(());
        }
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
        self.require_map_of(snapshot)?;
        let place = place_of(snapshot, details);
        let later = self.later_versions(catalog, &place, details)?;
        let repeated =
            if details.if_changed { self.repeated_version(catalog, snapshot, details, &place, &later)? } else { None };
        if later.is_empty() {
            self.note_sighting(catalog, snapshot, details, repeated.is_none())?;
        }
        if let Some(version) = repeated {
            if let (Some(moment), Origin::Capture) = (details.moment, details.origin) {
                let skipped = details.skipped.clone();
                catalog.note_unstored(UnstoredReading { place, moment, repeats: version.id, skipped });
            }
            return Ok(Saved { version, is_new: false, losses: Vec::new(), nodes: None });
        }

        let predecessors = self.predecessors(catalog, &place, details.origin, &later)?;
        let block_number = catalog.new_block();
        let before =
            predecessors.counted_against.as_ref().map(|earlier| self.to_count_from(catalog, earlier, snapshot));
        let before = before.transpose()?;
        let (hash, prepared) =
            rayon::join(|| short_hash(snapshot), || predecessors.prepare(snapshot, before.as_ref(), block_number));
        let PreparedSnapshot { encoded, counts } = prepared?;

        let time = details.moment.map_or_else(|| self.now(), |moment| moment.time);
        let Shrinkage { declines, losses } = match &predecessors.previous_capture {
            Some(previous) => self.shrinkage(catalog, previous, NewCapture { snapshot, time })?,
            None => Shrinkage::default(),
        };
        catalog.secrets.add(&Secrets::of(&snapshot.header));
        let counted_against = predecessors.counted_against.as_ref().map(|earlier| &earlier.version);
        let nodes = self.count_nodes(before.as_ref(), snapshot)?;
        let changed_nodes = nodes.as_ref().map(|nodes| nodes.changed);
        let nodes = nodes.zip(counted_against.map(|earlier| earlier.source_of(MAP_ADAPTER)));
        if let (Some((changes, earlier)), Some(before), Origin::Capture) = (&nodes, &before, details.origin)
            && is_mass_loss(changes, before)
        {
            catalog.guarded.insert(*earlier);
        }
        self.recount(snapshot, details.origin, counted_against, &later)?;

        let version = Version {
            id: catalog.new_version(later.first().map(|next| next.id)),
            tags: details.tag.iter().cloned().collect(),
            may_borrow: false,
            lenders: Lenders::new(),
            time_in_doubt: None,
            place,
            time,
            origin: details.origin,
            message: details.message.clone(),
            actor: self.actor.clone(),
            objects: snapshot.records.len(),
            counts,
            terrain: snapshot.header.terrain(),
            changed_nodes,
            session: snapshot.header.session.clone(),
            nameless: snapshot.header.world.is_none(),
            sliced: snapshot.header.sliced,
            over_fixture: details.over_fixture,
            skipped: details.skipped.clone(),
            turn: details.moment.map(|moment| moment.turn),
            read_before: later.iter().map(Version::rank).min(),
            declines,
            together: Runs::default(),
            dated: None,
            hash,
            block: encoded.slotted.block,
        };
        self.note_place(catalog, &version)?;
        put_version(&self.file, &version, encoded.block.as_deref())?;
        self.cached_base.replace(Some(encoded.slotted));
        Ok(Saved { version, is_new: true, losses, nodes })
    }

    /// The place's Versions that were read after the snapshot in hand, oldest first. Usually there are none.
    fn later_versions(&self, catalog: &Catalog, place: &Place, details: &Details) -> Result<Vec<Version>> {
        match &details.moment {
            Some(moment) => self.read_after(catalog, place, moment),
            None => Ok(Vec::new()),
        }
    }

    fn predecessors(
        &self,
        catalog: &Catalog,
        place: &Place,
        origin: Origin,
        later: &[Version],
    ) -> Result<Predecessors> {
        let is_earlier = |version: &Version| version.place == *place && !version.is_among(later);
        let newest = |wanted: fn(Origin) -> bool| {
            self.newest_intact(catalog, |version| is_earlier(version) && wanted(version.origin))
        };
        // On top of a subset, most objects of a whole Version would have to be stored again.
        let whole = if origin.is_whole() { newest(Origin::is_whole)? } else { None };
        let base = if whole.is_some() { whole } else { newest(|_| true)? };
        let counted_against = self.counted_against(catalog, origin, is_earlier)?;
        let previous_capture = match origin {
            // The first capture after a wipe has only the backups to go by.
            Origin::Capture if counted_against.is_none() => {
                self.newest_intact(catalog, |version| is_earlier(version) && version.is_on_timeline())?
            }
            Origin::Capture => counted_against.clone(),
            // A run of subsets carries on the full capture's declines, and so does not warn of one loss again and again.
            Origin::Subset => newest(|origin| matches!(origin, Origin::Capture | Origin::Subset))?,
            _ => None,
        };
        Ok(Predecessors {
            base: self.load_if_any(base)?,
            counted_against: self.load_if_any(counted_against)?,
            previous_capture: self.load_if_any(previous_capture)?,
        })
    }

    /// `None` also if its blocks are damaged, so that saving still works.
    pub(super) fn load_if_any(&self, version: Option<Version>) -> Result<Option<LoadedVersion>> {
        version.map_or(Ok(None), |version| self.load_as_base(version))
    }

    /// Loads a Version, and keeps it at hand for the next to be stored on. `None` if its blocks are damaged.
    pub(super) fn load_as_base(&self, version: Version) -> Result<Option<LoadedVersion>> {
        let slotted = self
            .slotted_snapshot(&version)?
            .map(|slotted| SlottedSnapshot { snapshot: version.complete_header(slotted.snapshot), ..slotted });
        self.cached_base.replace(slotted.clone());
        Ok(slotted.map(|slotted| LoadedVersion { version, slotted }))
    }
}

/// Stores a Version's row, and its block unless it shares an earlier one.
pub(super) fn put_version(file: &StoreFile, version: &Version, new_block: Option<&[u8]>) -> Result<()> {
    if let Some(block) = new_block {
        file.put(StoreTable::Blocks, version.block, block)?;
    }
    let json = serde_json::to_vec(version).expect("a Version always serialises");
    file.put(StoreTable::Versions, version.id.0, &json)
}

pub(super) fn place_of(snapshot: &Snapshot, details: &Details) -> Place {
    let mut place = snapshot.header.place();
    if snapshot.header.world.is_none()
        && let Some(world) = &details.world
    {
        place.world.clone_from(world);
    }
    place
}
