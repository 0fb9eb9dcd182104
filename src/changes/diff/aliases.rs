//! The ids that objects have in the world (*present*), where they differ from those in a snapshot (*recorded*).

use std::collections::{BTreeMap, BTreeSet};

use crate::model::id;
use crate::model::links::Keys;

/// Which recorded objects have another id in the world, or have lost theirs to a stranger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Aliases {
    /// By recorded id.
    present: BTreeMap<String, String>,
    /// The values of `present`, to look them up by.
    claimed: BTreeSet<String>,
    /// The recorded objects that are absent, and whose id another object holds.
    estranged: BTreeSet<String>,
    /// The ids that the snapshot lacks, and that hold another object than the one that had them last before it.
    taken_over: BTreeSet<String>,
    /// By adapter, the keys that are known to hold ids.
    links: BTreeMap<String, Keys>,
    /// For a recorded object, the bound ids that it asked `ctx.resolve` for, and may keep under keys yet unknown.
    references: BTreeMap<String, BTreeSet<String>>,
    /// Whether an equal id proves nothing, as between two maps.
    only_bound: bool,
}

impl Aliases {
    pub fn only_bound() -> Self {
        Self { only_bound: true, ..Self::default() }
    }

    pub fn is_only_bound(&self) -> bool {
        self.only_bound
    }

    /// Whether every id stands for itself.
    pub fn is_empty(&self) -> bool {
        self.present.is_empty() && self.estranged.is_empty()
    }

    /// Says that `recorded` is now `present`, unless either id is already bound.
    pub fn bind(&mut self, recorded: &str, present: &str) {
        if !self.present.contains_key(recorded) && self.claimed.insert(present.to_owned()) {
            self.present.insert(recorded.to_owned(), present.to_owned());
            self.estranged.remove(recorded);
        }
    }

    pub fn unbind(&mut self, recorded: &str) {
        if let Some(present) = self.present.remove(recorded) {
            self.claimed.remove(&present);
        }
    }

    /// Says that the world's object with this id is not the recorded one, unless that is bound.
    pub fn estrange(&mut self, recorded: &str) {
        if !self.present.contains_key(recorded) {
            self.estranged.insert(recorded.to_owned());
        }
    }

    /// Says that a recorded link to this id leads nowhere, though the world has an object under it.
    pub fn take_over(&mut self, id: &str) {
        self.taken_over.insert(id.to_owned());
    }

    pub fn taken_over(&self) -> &BTreeSet<String> {
        &self.taken_over
    }

    pub fn add_links(&mut self, adapter: &str, keys: impl IntoIterator<Item = String>) {
        for key in keys {
            self.links.entry(adapter.to_owned()).or_default().insert(key);
        }
    }

    /// Notes that the object `referrer` asked `ctx.resolve` for `recorded`.
    pub fn refer(&mut self, referrer: &str, recorded: &str) {
        self.references.entry(referrer.to_owned()).or_default().insert(recorded.to_owned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.present.iter().map(|(recorded, present)| (recorded.as_str(), present.as_str()))
    }

    pub fn estranged(&self) -> impl Iterator<Item = &str> {
        self.estranged.iter().map(String::as_str)
    }

    pub fn links(&self) -> &BTreeMap<String, Keys> {
        &self.links
    }

    /// The keys in which the object with this id may hold others' ids.
    pub fn links_of(&self, id: &str) -> &Keys {
        static NONE: Keys = Keys::new();
        self.links.get(id::adapter(id)).unwrap_or(&NONE)
    }

    /// The present id of a recorded object, if it is bound to one.
    pub fn bound(&self, recorded: &str) -> Option<&str> {
        self.present.get(recorded).map(String::as_str)
    }

    /// Whether a recorded object is bound to the world's object with this id.
    pub fn is_claimed(&self, present: &str) -> bool {
        self.claimed.contains(present)
    }

    pub fn is_estranged(&self, recorded: &str) -> bool {
        self.estranged.contains(recorded)
    }

    /// Where to look for a recorded object. `None` if another object has taken its id, so that it is absent.
    pub fn present<'a>(&'a self, recorded: &'a str) -> Option<&'a str> {
        match self.bound(recorded) {
            Some(present) => Some(present),
            None if self.only_bound || self.is_claimed(recorded) || self.is_estranged(recorded) => None,
            None => Some(recorded),
        }
    }

    /// Whether the object `referrer` asked `ctx.resolve` for `recorded`.
    pub fn is_referred(&self, referrer: &str, recorded: &str) -> bool {
        self.references.get(referrer).is_some_and(|asked| asked.contains(recorded))
    }
}
