//! Searching all history for a text.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::catalog::Catalog;
use super::history::main_line;
use super::sightings::is_reading;
use super::walk::Walk;
use super::{Origin, Store, Version, unless_damaged};
use crate::changes::search::{Hit, Step, TextSearch, Tracker};
use crate::error::Result;
use crate::model::{Place, VersionId};

#[derive(Default)]
pub(crate) struct SearchResults {
    pub places: Vec<PlaceHits>,
    /// Those that took part in any Version that was searched.
    pub adapters: BTreeSet<String>,
    /// The Versions that could not be searched.
    pub damaged: Vec<VersionId>,
    /// Whether Versions may have been lost without a trace.
    pub catalog_lost: bool,
}

pub(crate) struct PlaceHits {
    /// Those that were searched, oldest first. The hits name them by their position here.
    pub versions: Vec<Arc<Version>>,
    pub hits: Vec<Hit>,
}

impl Store {
    /// Searches every Version of each `allowed` place.
    pub(crate) fn find(&self, search: &TextSearch, allowed: impl Fn(&Place) -> bool) -> Result<SearchResults> {
        let mut results = SearchResults::default();
        let mut walks = Vec::new();
        self.read(|catalog| {
            results.catalog_lost = catalog.lost_at.is_some();
            for versions in self.versions_by_place(catalog, &allowed, &mut results.damaged)? {
                walks.push((self.walk(&versions)?, versions));
            }
            Ok(())
        })?;
        for (walk, versions) in walks {
            let lives = unless_damaged(self.lives_in_versions(&versions[0].place))?.unwrap_or_default();
            results.search_place(Tracker::new(search, &versions[0].place, &lives), walk, &versions);
        }
        Ok(results)
    }

    fn versions_by_place(
        &self,
        catalog: &Catalog,
        allowed: impl Fn(&Place) -> bool,
        damaged: &mut Vec<VersionId>,
    ) -> Result<Vec<Vec<Arc<Version>>>> {
        let mut places: Vec<Vec<Arc<Version>>> = Vec::new();
        for id in catalog.versions() {
            let Some(version) = self.intact_version(catalog, id)? else {
                damaged.push(id);
                continue;
            };
            match places.iter_mut().find(|versions| versions[0].place == version.place) {
                Some(versions) => versions.push(Arc::new(version)),
                None if allowed(&version.place) => places.push(vec![Arc::new(version)]),
                None => {}
            }
        }
        Ok(places)
    }
}

impl SearchResults {
    /// Objects are seen in any Version, but go only where their `history` would say so.
    fn search_place(&mut self, mut tracker: Tracker<'_>, mut walk: Walk, versions: &[Arc<Version>]) {
        let all: Vec<&Version> = versions.iter().map(Arc::as_ref).collect();
        let mut main_line = main_line(&all).into_iter().peekable();
        let mut searched = Vec::new();
        for (position, version) in versions.iter().enumerate() {
            let proves_absence = main_line.next_if(|next| next.id == version.id).is_some();
            let Some([before, after]) = walk.advance(position, version) else {
                self.damaged.push(version.id);
                continue;
            };
            self.adapters.extend(after.header.adapters.keys().cloned());
            let rank = is_reading(version.origin).then(|| version.rank());
            tracker.take(&Step {
                before,
                after,
                rank,
                proves_absence,
                is_overwritten: version.origin == Origin::Safety,
            });
            searched.push(Arc::clone(version));
        }
        self.places.push(PlaceHits { versions: searched, hits: tracker.finish() });
    }
}
