//! From snapshots to Versions.

use super::catalog::Catalog;
use super::chain::Tip;
use super::shelves::Shelf;
use super::{Counts, Origin, Store, Version, check_tag};
use crate::changes::diff::{Diff, Disappearance, diff, disappearances, has_changed};
use crate::error::Result;
use crate::model::registry::{Registry, validate};
use crate::model::{Place, Snapshot, VersionId};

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
}

pub(crate) struct Saved {
    /// The new Version, or the one that it would have repeated.
    pub version: Version,
    pub is_new: bool,
    pub disappearances: Vec<Disappearance>,
    /// The Version that still has what disappeared.
    pub earlier: Option<VersionId>,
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

/// Whether a snapshot has everything of its place, and so is a good base for the next one that does.
pub(super) fn is_whole(origin: Origin) -> bool {
    matches!(origin, Origin::Capture | Origin::Safety)
}

impl Store {
    /// Stores a snapshot as a new Version, and moves the slot to it. What the slot held stays in the history.
    pub fn save(&mut self, slot: &str, snapshot: &Snapshot) -> Result<VersionId> {
        validate(snapshot, &Registry::new())?;
        Ok(self.add(snapshot, &Details { tag: Some(slot.to_owned()), ..Details::default() })?.version.id)
    }

    pub(crate) fn add(&mut self, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
        details.tag.as_deref().map(check_tag).transpose()?;
        self.write(|store, catalog| {
            let saved = store.add_to(catalog, snapshot, details)?;
            if let Some(tag) = &details.tag {
                let place = &saved.version.place;
                let mut tagged = vec![saved.version.id];
                for &id in catalog.tags.get(tag).into_iter().flatten() {
                    let is_other_map = |other: Version| other.place.world == place.world && other.place != *place;
                    tagged.extend(store.intact_version(catalog, id)?.is_some_and(is_other_map).then_some(id));
                }
                catalog.tags.insert(tag.clone(), tagged);
            }
            Ok(saved)
        })
    }

    /// Reads what the next Version of a place will be stored on top of, so that this can overlap a capture.
    pub(crate) fn prepare_for(&mut self, place: &Place) {
        let read = |catalog: &Catalog| {
            self.shelves.check_structure()?;
            let base = self.newest_intact(catalog, |version| version.place == *place && is_whole(version.origin))?;
            base.map_or(Ok(None), |base| self.tip_of(&base))
        };
        // Storing meets the same trouble again, and reports it.
        self.tip.replace(self.read(read).ok().flatten());
        self.recent.borrow_mut().0.clear();
    }

    fn newest_with_tip(&self, catalog: &Catalog, wanted: impl Fn(&Version) -> bool) -> Result<Option<(Version, Tip)>> {
        let Some(version) = self.newest_intact(catalog, wanted)? else { return Ok(None) };
        let tip = self.tip_of(&version)?.map(|tip| Tip { snapshot: version.dress(tip.snapshot.clone()), ..tip });
        self.tip.replace(tip.clone());
        Ok(tip.map(|tip| (version, tip)))
    }

    pub(super) fn add_to(&self, catalog: &mut Catalog, snapshot: &Snapshot, details: &Details) -> Result<Saved> {
        let header = &snapshot.header;
        let mut place = header.place();
        place.world = header.world.clone().or(details.world.clone()).unwrap_or(place.world);
        let here = |version: &Version| version.place == place;

        if details.if_changed
            && let Some(saved) = self.repeated(catalog, snapshot, details.origin, &place)?
        {
            return Ok(saved);
        }
        let previous = self.newest_with_tip(catalog, here)?;
        let base = match &previous {
            Some((version, _)) if is_whole(details.origin) && !is_whole(version.origin) => {
                self.newest_with_tip(catalog, |version| here(version) && is_whole(version.origin))?
            }
            previous => previous.clone(),
        };
        let base_tip = base.as_ref().or(previous.as_ref()).map(|(_, tip)| tip);
        let earlier = base.as_ref().filter(|_| details.origin != Origin::Import);
        let number = catalog.new_block();
        let (hash, ((tip, block), counts, disappearances)) = rayon::join(
            || short_hash(snapshot),
            || {
                let counts = counts(previous.as_ref().map(|(_, tip)| &tip.snapshot), snapshot);
                let gone = earlier.map(|(_, tip)| disappearances(&tip.snapshot, snapshot)).unwrap_or_default();
                (Tip::advance(base_tip, snapshot, number), counts, gone)
            },
        );
        let earlier = earlier.map(|(version, _)| version.id).filter(|_| !disappearances.is_empty());
        catalog.guarded.extend(earlier);
        let version = Version {
            id: catalog.new_version(),
            tags: details.tag.iter().cloned().collect(),
            place,
            time: self.now(),
            origin: details.origin,
            message: details.message.clone(),
            actor: self.actor.clone(),
            objects: snapshot.records.len(),
            counts: counts?,
            session: header.session.clone(),
            nameless: header.world.is_none(),
            sliced: header.sliced,
            hash,
            block: tip.block,
        };
        self.put_version(&version, block)?;
        self.tip.replace(Some(tip));
        Ok(Saved { version, is_new: true, disappearances, earlier })
    }

    /// The Version that `snapshot` would only repeat. A subset may repeat a whole capture, or another subset.
    fn repeated(&self, catalog: &Catalog, snapshot: &Snapshot, origin: Origin, place: &Place) -> Result<Option<Saved>> {
        let adapters: Vec<String> = snapshot.header.adapters.keys().cloned().collect();
        for kind in std::iter::once(Origin::Capture).chain((origin == Origin::Subset).then_some(origin)) {
            let Some((version, tip)) =
                self.newest_with_tip(catalog, |version| version.place == *place && version.origin == kind)?
            else {
                continue;
            };
            let earlier = if origin == Origin::Subset { tip.snapshot.of_adapters(&adapters) } else { tip.snapshot };
            if !has_changed(&earlier, snapshot) {
                return Ok(Some(Saved { version, is_new: false, disappearances: Vec::new(), earlier: None }));
            }
        }
        Ok(None)
    }

    pub(super) fn put_version(&self, version: &Version, block: Option<Vec<u8>>) -> Result<()> {
        if let Some(block) = block {
            self.shelves.put(Shelf::Blocks, version.block, &block)?;
        }
        self.shelves.put(
            Shelf::Versions,
            version.id.0,
            &serde_json::to_vec(version).expect("a Version always serialises"),
        )
    }
}
