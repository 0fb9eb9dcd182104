//! Which object an id stood for, and when.
//!
//! A *life* is one object from its first sighting to its end. Most objects keep one id all their life, and no other
//! object ever has it. Their life is then named by that id, and nothing is stored. The rest is kept for each place:
//!
//! - `lives` logs which life held an id in which Versions. `sighting` adds what a reading shows, and `deed` what an
//!   operation did.
//! - A `roster` is that log at one moment, and `pairing` matches two rosters.
//! - A `translation` says that a life of some `source` goes by another name here.
//! - A `trail` follows an object of a backup to where the log knows it.
//! - `free_ids` finds an id for an object whose own is taken.
//! - `released` reads the bindings of format 1.

mod deed;
mod free_ids;
mod lives;
mod pairing;
mod released;
mod roster;
mod sighting;
mod source;
mod trail;
mod translation;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(crate) use deed::{Birth, Deed, Sharing};
pub(crate) use free_ids::FreeIds;
pub(crate) use lives::Lives;
pub(crate) use pairing::{Cast, pair};
pub(crate) use released::Bindings;
pub(crate) use roster::Roster;
pub(crate) use source::{Apart, Source};
pub(crate) use trail::{Era, Later, Trails};
use translation::Translations;

use crate::changes::diff::Aliases;
use crate::model::links::Keys;
use crate::model::packed::Pack;
use crate::model::{Place, RecordRef, Snapshot, VersionId};

/// The name of a life: the id under which it was first seen, or, if another life had that, `#` and a hash.
pub(crate) type Life = String;

/// A life's name that depends on nothing but `parts`, so that every process arrives at the same.
fn derived_life(parts: &[&str]) -> Life {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.string(part.as_bytes());
    }
    format!("#{:.16}", blake3::hash(&bytes).to_hex().as_str())
}

/// A hash of all in a record that counts as a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State(u64);

impl State {
    pub fn of(record: RecordRef<'_>) -> Self {
        let fields = record.fields();
        let mut hasher = blake3::Hasher::new();
        for value in [fields.kind, fields.parent, fields.pos, fields.ang, fields.properties()] {
            hasher.update(value.0);
        }
        Self(u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

/// The life that a record gets when it is taken for another object than the one whose life it had.
pub(crate) fn life_apart(life: &str, record: RecordRef<'_>) -> Life {
    derived_life(&[life, &State::of(record).0.to_string()])
}

/// All that one place knows of who is who.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identities {
    #[serde(flatten)]
    pub lives: Lives,
    #[serde(default, skip_serializing_if = "Translations::is_empty")]
    translations: Translations,
    /// By adapter, the keys in which verification found what `ctx.resolve` gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<String, Keys>,
}

impl Identities {
    /// The lives of a snapshot from `source`, by the names that they have here.
    pub fn translate(&self, source: &Source, recorded: Cast<'_>) -> Roster {
        self.translations.apply(source, recorded)
    }

    /// The same, once the `adopted` lives of the source have the names that they were found under here.
    pub fn translate_adopting(&self, source: &Source, recorded: Cast<'_>, adopted: &BTreeMap<Life, Life>) -> Roster {
        let mut translations = self.translations.clone();
        translations.adopt(&source.place, adopted);
        translations.apply(source, recorded)
    }

    /// Where the objects of a snapshot from `source` are in the world. Their roster is a translated one.
    pub fn aliases(&self, source: &Source, recorded: Cast<'_>, world: &Snapshot) -> Aliases {
        let mut aliases = if source.placement.is_some() { Aliases::only_bound() } else { Aliases::default() };
        self.add_links(&mut aliases, recorded.snapshot, world);
        self.translations.add_referrers(source, &mut aliases);
        pair(recorded, Cast { snapshot: world, roster: &self.lives.present() }, aliases)
    }

    /// Where the objects of one snapshot are in another. Both rosters are translated ones.
    pub fn aliases_between(&self, recorded: Cast<'_>, other: Cast<'_>) -> Aliases {
        let mut aliases = Aliases::default();
        self.add_links(&mut aliases, recorded.snapshot, other.snapshot);
        pair(recorded, other, aliases)
    }

    fn add_links(&self, aliases: &mut Aliases, a: &Snapshot, b: &Snapshot) {
        let stamps = a.header.adapters.iter().chain(&b.header.adapters);
        let declared = stamps.map(|(adapter, stamp)| (adapter, &stamp.links));
        for (adapter, keys) in declared.chain(&self.links) {
            aliases.add_links(adapter, keys.iter().cloned());
        }
    }

    /// Drops what a Version of the place that was just stored makes needless.
    pub fn settle(&mut self, stored: &Snapshot) {
        self.lives.settle(&stored.header, &self.translations.names());
    }

    /// Forgets what no kept Version needs. `kept` gives the ranks of a place's Versions.
    ///
    /// With `is_known_elsewhere`, another place may hold this one's lives.
    pub fn prune(&mut self, here: &Place, kept: impl Fn(&Place) -> BTreeSet<VersionId>, is_known_elsewhere: bool) {
        self.translations.prune(&kept);
        let translated = self.translations.names();
        self.lives.prune(&kept(here), |life| is_known_elsewhere || translated.contains(life));
    }
}
