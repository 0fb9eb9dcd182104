//! A world's maps in the history: which it has had, and what a name means on all of them.
//!
//! Each map has its own Versions. Those that one capture or one operation stored list each other as `together`, so
//! any of their numbers stands for them all.

use jiff::SignedDuration;

use super::catalog::Catalog;
use super::names::{Name, NameKind};
use super::runs::Runs;
use super::save::put_version;
use super::{Origin, Store, Version};
use crate::error::{Error, Result, StoreError};
use crate::model::{Place, VersionId};

/// Format 1 stored the maps of a capture in one transaction, each with its own time.
const FORMAT_1_GAP: SignedDuration = SignedDuration::from_secs(5);

impl Store {
    /// Each place that has had objects, with the first Version that had any.
    pub(crate) fn places(&self) -> Result<Vec<(Place, VersionId)>> {
        self.read(|catalog| self.places_in(catalog))
    }

    fn places_in(&self, catalog: &Catalog) -> Result<Vec<(Place, VersionId)>> {
        if let Some(places) = &catalog.places {
            return Ok(places.clone());
        }
        let mut places = Vec::new();
        for id in catalog.versions() {
            if let Some(version) = self.intact_version(catalog, id)? {
                add_place(&mut places, &version);
            }
        }
        Ok(places)
    }

    /// Keeps [`Store::places`] from having to read every row.
    pub(super) fn note_place(&self, catalog: &mut Catalog, version: &Version) -> Result<()> {
        let mut places = self.places_in(catalog)?;
        add_place(&mut places, version);
        catalog.places = Some(places);
        Ok(())
    }

    /// Records that these Versions are one state of a world. Those up to `last_before` keep their own capture.
    pub(super) fn join(&self, catalog: &Catalog, ids: &[VersionId], last_before: VersionId) -> Result<()> {
        let versions = ids.iter().map(|&id| self.version_in(catalog, id)).collect::<Result<Vec<_>>>()?;
        // Several Versions of one map, such as backups of different days, are no one state.
        if versions.len() < 2 || (1..versions.len()).any(|index| has_place(&versions[..index], &versions[index].place))
        {
            return Ok(());
        }
        let together: Runs = ids.iter().map(|id| id.0).collect();
        for version in versions.into_iter().filter(|version| version.id > last_before) {
            put_version(&self.file, &Version { together: together.clone(), ..version }, None)?;
        }
        Ok(())
    }

    /// The Version that a name means on each map that has one. `latest` and times are looked up on `places`.
    pub(crate) fn resolve_across(&self, name: &Name, places: &[Place]) -> Result<Vec<Version>> {
        let found = match name.kind {
            NameKind::Number(_) | NameKind::Tag => {
                let named = self.resolve(name, places.first())?;
                self.read(|catalog| self.named_with(catalog, name, named))?
            }
            NameKind::Latest(steps) => self.read(|catalog| self.latest_across(catalog, places, steps))?,
            NameKind::At(_) => {
                let mut found = Vec::new();
                for place in places {
                    match self.resolve(name, Some(place)) {
                        Err(Error::Store(StoreError::NotFound { .. })) => {}
                        version => found.push(version?),
                    }
                }
                found
            }
        };
        // The error for one map says why.
        if found.is_empty() { Ok(vec![self.resolve(name, places.first())?]) } else { Ok(found) }
    }

    /// What else has the same tag, and for the remaining maps, what was captured with `named` and is not yet pruned.
    fn named_with(&self, catalog: &Catalog, name: &Name, named: Version) -> Result<Vec<Version>> {
        let tagged = if name.is_tag() { catalog.tags.get(&name.typed).cloned() } else { None };
        let mut found = Vec::new();
        for id in tagged.into_iter().flatten().chain(self.stored_with(catalog, &named)?) {
            if catalog.has(id) {
                let version = self.version_in(catalog, id)?;
                if !has_place(&found, &version.place) {
                    found.push(version);
                }
            }
        }
        Ok(found)
    }

    /// Each map's newest capture, once the world's newest `steps` captures are passed over.
    fn latest_across(&self, catalog: &Catalog, places: &[Place], steps: usize) -> Result<Vec<Version>> {
        let mut passed_over = Vec::new();
        let mut found = Vec::new();
        for id in catalog.versions_since_loss() {
            if found.len() == places.len() {
                break;
            }
            let version = self.version_in(catalog, id)?;
            if version.origin != Origin::Capture || !places.contains(&version.place) {
                continue;
            }
            if steps > 0 {
                let entry = self.entry_of(catalog, &version)?;
                if passed_over.len() < steps && !passed_over.contains(&entry) {
                    passed_over.push(entry);
                }
                if passed_over.contains(&entry) {
                    continue;
                }
            }
            if !has_place(&found, &version.place) {
                found.push(self.with_lenders(catalog, version)?);
            }
        }
        Ok(found)
    }

    /// The same for all the Versions that were stored together, and for no other.
    pub(super) fn entry_of(&self, catalog: &Catalog, version: &Version) -> Result<VersionId> {
        Ok(self.stored_with(catalog, version)?.into_iter().max().unwrap_or(version.id))
    }

    /// The Versions that stand for the world's maps in a Version's capture, itself among them.
    fn stored_with(&self, catalog: &Catalog, version: &Version) -> Result<Vec<VersionId>> {
        if !version.together.is_empty() {
            Ok(version.together.iter().map(VersionId).collect())
        } else if version.turn.is_none() && version.origin == Origin::Capture {
            self.stored_with_in_format_1(catalog, version)
        } else {
            Ok(vec![version.id])
        }
    }

    /// Format 1 does not say. A capture there is a run of like Versions, which ends where a map comes again.
    fn stored_with_in_format_1(&self, catalog: &Catalog, version: &Version) -> Result<Vec<VersionId>> {
        let mut first = version.clone();
        while let Some(earlier) = self.like_neighbour(catalog, &first, first.id.0 - 1)? {
            first = earlier;
        }
        let mut capture = vec![first];
        while let Some(last) = capture.last()
            && let Some(next) = self.like_neighbour(catalog, last, last.id.0 + 1)?
        {
            if has_place(&capture, &next.place) {
                if version.is_among(&capture) {
                    break;
                }
                capture.clear();
            }
            capture.push(next);
        }
        Ok(capture.iter().map(Version::id).collect())
    }

    /// Version `number`, if format 1 may have stored it in one capture with `version`.
    fn like_neighbour(&self, catalog: &Catalog, version: &Version, number: u64) -> Result<Option<Version>> {
        if !catalog.has(VersionId(number)) {
            return Ok(None);
        }
        Ok(self.intact_version(catalog, VersionId(number))?.filter(|other| {
            other.turn.is_none()
                && other.origin == version.origin
                && other.message == version.message
                && other.place.world == version.place.world
                && other.place != version.place
                && other.time.duration_since(version.time).abs() <= FORMAT_1_GAP
        }))
    }
}

fn has_place(versions: &[Version], place: &Place) -> bool {
    versions.iter().any(|version| version.place == *place)
}

fn add_place(places: &mut Vec<(Place, VersionId)>, version: &Version) {
    // A snapshot file may be of a map that the server has never had.
    let is_of_server = version.origin != Origin::Import || version.dated.is_some();
    if is_of_server && version.objects > 0 && !places.iter().any(|(place, _)| *place == version.place) {
        places.push((version.place.clone(), version.id));
    }
}
