//! The bindings of format 1, each of which paired a recorded id with the one that an addon gave in its place.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Identities;
use super::lives::Tenure;
use super::translation::Translation;
use crate::model::{Place, VersionId};

/// The bindings of one place, oldest first.
#[derive(Debug, Deserialize)]
pub(crate) struct Bindings {
    all: Vec<Binding>,
}

#[derive(Debug, Deserialize)]
struct Binding {
    source: Place,
    placement: Option<String>,
    recorded: String,
    present: String,
    /// The safety Version of the operation that made it. Within one world, newer Versions have the new id.
    since: VersionId,
    session: Option<String>,
    #[serde(default)]
    referrers: BTreeSet<String>,
}

impl Bindings {
    /// Each bound object keeps the life of its present id, as in the worlds that it has since been deployed to.
    pub fn into_identities(self, here: &Place) -> Identities {
        let mut identities = Identities::default();
        let translations = &mut identities.translations.0;
        for Binding { source, placement, recorded, present, since, session, referrers } in self.all {
            let tenure = Tenure { is_placed: true, session, ..Tenure::new(&present, VersionId(since.0 + 1), None) };
            identities.lives.open(&present, tenure);

            let up_to = if source == *here && placement.is_none() { Some(since) } else { None };
            let is_alike = |old: &Translation| old.source == source && old.placement == placement && old.up_to == up_to;
            let index = translations.iter().position(is_alike).unwrap_or_else(|| {
                translations.push(Translation { placement, is_by_id: true, ..Translation::new(source, up_to) });
                translations.len() - 1
            });
            let translation = &mut translations[index];
            if !referrers.is_empty() {
                translation.referrers.insert(recorded.clone(), referrers);
            }
            translation.lives.entry(recorded).or_insert(present);
        }
        identities
    }
}
