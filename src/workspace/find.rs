//! Searching all history for a text.

use std::sync::Arc;

use bstr::BString;
use jiff::tz::TimeZone;

use super::call::Call;
use super::{Answer, Query, Selection, Workspace};
use crate::advice::{CommandLine, Warning};
use crate::changes::search::{Hit, TextMatch, TextSearch};
use crate::error::{Error, Result};
use crate::model::terrain::MAP_ADAPTER;
use crate::model::{Scope, VersionId, id};
use crate::storage::store::{Origin, Version};
use crate::worlds::script::require_adapters;

/// What to look for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FindRequest {
    /// A part of an id, a label or a text property, in any letter case.
    pub text: String,
    /// Only objects that this selects while they have the text.
    pub query: Query,
}

impl FindRequest {
    /// Looks for `text` in all objects.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), query: Query::default() }
    }

    /// Looks only at what the query selects.
    pub fn query(self, query: impl Into<Query>) -> Self {
        Self { query: query.into(), ..self }
    }
}

/// The objects that have ever had a text. It holds no secret.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// By world and map, and then by id.
    pub objects: Vec<FoundObject>,
    /// How many Versions were searched.
    pub searched: usize,
    /// Whether damage to the store may have left any out.
    pub is_damaged: bool,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
}

/// An object that has had the text, as it was when it last did.
#[derive(Debug)]
#[non_exhaustive]
pub struct FoundObject {
    /// Its full id.
    pub id: String,
    /// Its type.
    pub kind: String,
    /// Its label.
    pub label: Option<BString>,
    /// Its position.
    pub pos: Option<[f64; 3]>,
    /// Where it had the text.
    pub matches: Vec<TextMatch>,
    /// The last Version in which it did. That is a safety Version only if no other will do.
    pub version: Arc<Version>,
    /// When it was there, with the text or without. Oldest first, and never empty.
    pub stays: Vec<Stay>,
    /// The Version since which it has been without the text.
    pub lost_text: Option<Arc<Version>>,
    /// What brings it back as `version` has it.
    pub way_back: WayBack,
}

/// An unbroken time for which an object was there.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stay {
    /// The first Version that has it.
    pub came: Arc<Version>,
    /// The first after that which looked for it in vain.
    pub went: Option<Arc<Version>>,
}

/// The operation that brings an object back, and removes nothing.
#[derive(Debug)]
#[non_exhaustive]
pub struct WayBack {
    /// The world and map to write to.
    pub selection: Selection,
    /// The Version to take it from.
    pub version: VersionId,
    /// Its id, and those of the parents that it cannot come back without.
    pub ids: Vec<String>,
    /// Whether the ids ended with their server session, so that it takes a migration and not a restore.
    pub is_copy: bool,
}

impl FoundObject {
    /// Whether the newest Version that looked for it has it.
    pub fn is_present(&self) -> bool {
        self.stays.last().is_some_and(|stay| stay.went.is_none())
    }
}

impl WayBack {
    /// The command that does it, quoted for a shell.
    pub fn command(&self, line: &CommandLine) -> String {
        let version = self.version.to_string();
        let to_map = format!("--to-map={}", self.selection.map.as_deref().unwrap_or_default());
        let globs: Vec<String> = self.ids.iter().map(|id| id::glob(id)).collect();
        let mut words = vec![if self.is_copy { "migrate" } else { "restore" }, &version];
        words.extend(globs.iter().flat_map(|glob| ["--id", glob]));
        words.push(if self.is_copy { &to_map } else { "--keep-added" });
        line.about(&self.selection).spell(&words)
    }
}

impl Workspace {
    /// Searches ids, labels and text properties in every Version of every world and map, unless the selection names one.
    ///
    /// Secrets are not searched.
    pub fn find(&self, selection: &Selection, request: &FindRequest) -> Result<Answer<Found>> {
        self.answer(selection, |call| {
            if request.text.is_empty() {
                return Err(Error::usage("there is no text to find", "Give a part of an id, a label or a property."));
            }
            call.store()?;
            call.world()?;
            let search = TextSearch::new(&request.text, call.filter(&request.query)?, call.all_secrets());
            let results = call.store()?.find(&search, |place| selection.covers(place))?;
            let searched = results.places.iter().map(|place| place.versions.len()).sum();
            if searched > 0 {
                require_adapters(request.query.filter.adapters(), results.adapters.iter())?;
            }

            if call.world()?.has_whole_map() && request.query.filter.runs_adapter(MAP_ADAPTER) {
                call.warnings.push(Warning::MapNotSearched);
            }

            let mut objects = Vec::new();
            for place in results.places {
                if let Some(newest) = place.versions.last().filter(|newest| newest.origin == Origin::Safety)
                    && !place.hits.is_empty()
                {
                    call.warn_of_uncaptured_operation(&newest.place, None)?;
                }
                for hit in place.hits {
                    objects.push(call.describe_hit(hit, &place.versions, &search)?);
                }
            }
            let is_damaged = !results.damaged.is_empty() || results.catalog_lost;
            if is_damaged {
                call.warnings.push(Warning::LogIncomplete(results.damaged));
            }
            Ok(Found { objects, searched, is_damaged, zone: self.settings.clock.zone() })
        })
    }
}

impl Call<'_> {
    fn describe_hit(&self, hit: Hit, versions: &[Arc<Version>], search: &TextSearch) -> Result<FoundObject> {
        let at = |position: usize| Arc::clone(&versions[position]);
        let record = hit.record.as_ref();
        Ok(FoundObject {
            id: record.id.to_owned(),
            kind: record.kind().to_owned(),
            label: search.label(record),
            pos: record.pos(),
            version: at(hit.position),
            stays: hit.stays.iter().map(|stay| Stay { came: at(stay.came), went: stay.went.map(at) }).collect(),
            lost_text: hit.lost_text.map(at),
            way_back: self.way_back(&hit, versions)?,
            matches: hit.matches,
        })
    }

    fn way_back(&self, hit: &Hit, versions: &[Arc<Version>]) -> Result<WayBack> {
        let version = &versions[hit.position];
        // An import may be of a world that the project does not have, and can then be restored to any.
        let own_world = self.project()?.worlds.iter().find(|world| world.name == version.world());
        let world = own_world.map_or_else(|| self.world(), Ok)?;
        let is_same_session = if self.selection.is_live(world) {
            versions.last().is_some_and(|newest| newest.session == version.session)
        } else {
            world.session.is_some() && world.session == version.session
        };
        let is_copy = hit.scope == Scope::Session && !is_same_session;
        let selection = self.selection_of(world, Some(version.map()));
        let needed = hit.ancestors.iter().take_while(|ancestor| is_copy || ancestor.is_gone);
        Ok(WayBack {
            selection: if is_copy { selection.map(version.map()) } else { selection },
            version: version.id,
            ids: std::iter::once(&hit.record.id).chain(needed.map(|ancestor| &ancestor.id)).cloned().collect(),
            is_copy,
        })
    }
}
