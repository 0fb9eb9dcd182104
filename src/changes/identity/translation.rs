//! Lives that go by one name in the snapshots of some source, and by another here.
//!
//! Most lives keep their name in every place. The exceptions are an object that two worlds had before the first deploy
//! between them, one that the admin said was another, and the bindings of format 1.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::lives::ALWAYS;
use super::{Apart, Cast, Life, Roster, Source, derived_life};
use crate::changes::diff::Aliases;
use crate::model::{Place, VersionId};

/// The first that applies to a life wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Translations(pub Vec<Translation>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Translation {
    pub source: Place,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<String>,
    /// Set if it holds only for files, and for Versions of at most this rank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<VersionId>,
    /// Whether the admin chose it, so that an undo takes it back.
    #[serde(default, rename = "chosen", skip_serializing_if = "Not::not")]
    pub is_chosen: bool,
    /// Whether it is from format 1, which knew a record by its id and not by its life.
    #[serde(default, rename = "by_id", skip_serializing_if = "Not::not")]
    pub is_by_id: bool,
    pub lives: BTreeMap<Life, Life>,
    /// From format 1: for a recorded id, the objects that were written with its new id somewhere in their properties.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub referrers: BTreeMap<String, BTreeSet<String>>,
}

impl Translation {
    pub fn new(source: Place, up_to: Option<VersionId>) -> Self {
        Self {
            source,
            placement: None,
            up_to,
            is_chosen: false,
            is_by_id: false,
            lives: BTreeMap::new(),
            referrers: BTreeMap::new(),
        }
    }

    fn name_of(&self, id: &str, roster: &Roster) -> Option<&Life> {
        let by_id = || self.lives.get(id).filter(|_| self.is_by_id && !roster.is_placed(id));
        self.lives.get(roster.life_of(id)).or_else(by_id)
    }

    fn applies_to(&self, source: &Source, record: &str) -> bool {
        let is_in_time = self.up_to.is_none() || source.version_of(record) <= self.up_to;
        self.source == source.place && self.placement == source.placement && is_in_time
    }
}

impl Translations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every life that one of them mentions.
    pub fn names(&self) -> BTreeSet<&str> {
        let pairs = self.0.iter().flat_map(|translation| &translation.lives);
        pairs.flat_map(|(there, here)| [there.as_str(), here.as_str()]).collect()
    }

    pub fn apply(&self, source: &Source, recorded: Cast<'_>) -> Roster {
        let Cast { snapshot, roster } = recorded;
        let mut translated = roster.clone();
        if self.is_empty() && source.placement.is_none() {
            return translated;
        }
        let mut ids = self.names();
        ids.extend(roster.listed().map(|(id, _)| id));
        if source.placement.is_some() {
            ids.extend(snapshot.records.ids());
            ids.extend(snapshot.records.packed().filter_map(|record| record.parent()));
        }

        let place = source.place.to_string().to_lowercase();
        let taken = self.taken_names(source, recorded);
        for id in ids {
            let life = roster.life_of(id);
            let mut applicable = self.0.iter().filter(|translation| translation.applies_to(source, id));
            let name = match (applicable.find_map(|translation| translation.name_of(id, roster)), &source.placement) {
                (Some(name), _) => name.clone(),
                // Each placement makes new objects.
                (None, Some(placement)) => derived_life(&[&place, life, placement]),
                (None, None) if taken.contains(life) => derived_life(&[&place, life, "displaced"]),
                (None, None) => continue,
            };
            translated.set(id, &name, roster.is_placed(id));
        }
        translated
    }

    /// The names that stand here for other lives of the source than the ones that have them there.
    fn taken_names<'a>(&'a self, source: &Source, recorded: Cast<'_>) -> BTreeSet<&'a str> {
        let mut taken = BTreeSet::new();
        for translation in &self.0 {
            for (there, here) in translation.lives.iter().filter(|(there, _)| translation.applies_to(source, there)) {
                // A file may be newer than the translation, unless it has the old name too.
                if source.version.is_some() || recorded.snapshot.records.contains(there) {
                    taken.insert(here.as_str());
                }
            }
        }
        taken
    }

    pub fn add_referrers(&self, source: &Source, aliases: &mut Aliases) {
        for translation in &self.0 {
            for (recorded, referrers) in &translation.referrers {
                // Once an adapter's links are known by their keys, they need not be guessed by their values.
                if translation.applies_to(source, recorded) && aliases.links_of(recorded).is_empty() {
                    for referrer in referrers {
                        aliases.refer(referrer, recorded);
                    }
                }
            }
        }
    }

    /// Notes the names under which lives of another place were found here.
    pub fn adopt(&mut self, source: &Place, lives: &BTreeMap<Life, Life>) {
        self.put_first(Translation { lives: lives.clone(), ..Translation::new(source.clone(), None) });
    }

    /// Notes the new names of the lives that the admin set apart.
    pub fn choose(&mut self, source: &Source, here: &Place, set_apart: BTreeMap<Life, Apart>) {
        let mut by_reach: BTreeMap<Option<VersionId>, BTreeMap<Life, Life>> = BTreeMap::new();
        for (old, Apart { life, last_seen }) in set_apart {
            let up_to = (source.place == *here).then(|| last_seen.max(source.version).unwrap_or(ALWAYS));
            by_reach.entry(up_to).or_default().insert(old, life);
        }
        for (up_to, lives) in by_reach {
            self.put_first(Translation { is_chosen: true, lives, ..Translation::new(source.place.clone(), up_to) });
        }
    }

    fn put_first(&mut self, new: Translation) {
        if !new.lives.is_empty() && self.0.first() != Some(&new) {
            self.0.insert(0, new);
        }
    }

    /// Replaces the admin's choices with those of an earlier time.
    pub fn take_choices_of(&mut self, earlier: &Self) {
        self.0.retain(|translation| !translation.is_chosen);
        self.0.splice(..0, earlier.0.iter().filter(|translation| translation.is_chosen).cloned());
    }

    pub fn prune(&mut self, kept: impl Fn(&Place) -> BTreeSet<VersionId>) {
        self.0.retain(|translation| match translation.up_to {
            None | Some(ALWAYS) => true,
            Some(up_to) => kept(&translation.source).first().is_some_and(|&oldest| oldest <= up_to),
        });
    }
}
