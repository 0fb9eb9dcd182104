//! The ids that objects have in the world (*present*), where they differ from those in a snapshot (*recorded*).

use std::collections::{BTreeMap, BTreeSet};

/// Which recorded objects have another id in the world.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Aliases {
    /// By recorded id.
    present: BTreeMap<String, String>,
    /// The values of `present`, to look them up by.
    claimed: BTreeSet<String>,
    /// For a recorded object, the bound ids that it asked `ctx.resolve` for and so may keep in its properties.
    references: BTreeMap<String, BTreeSet<String>>,
    /// Whether an equal id proves nothing, as between two maps.
    only_bound: bool,
}

impl Aliases {
    pub fn only_bound() -> Self {
        Self { only_bound: true, ..Self::default() }
    }

    /// Says that `recorded` is now `present`, unless either id is already bound.
    pub fn bind(&mut self, recorded: &str, present: &str) {
        if !self.present.contains_key(recorded) && self.claimed.insert(present.to_owned()) {
            self.present.insert(recorded.to_owned(), present.to_owned());
        }
    }

    /// Notes that the object `referrer` asked `ctx.resolve` for `recorded`.
    pub fn refer(&mut self, referrer: &str, recorded: &str) {
        self.references.entry(referrer.to_owned()).or_default().insert(recorded.to_owned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.present.iter().map(|(recorded, present)| (recorded.as_str(), present.as_str()))
    }

    /// The present id of a recorded object, if it is bound to one.
    pub fn bound(&self, recorded: &str) -> Option<&str> {
        self.present.get(recorded).map(String::as_str)
    }

    /// Whether a recorded object is bound to the world's object with this id.
    pub fn is_claimed(&self, present: &str) -> bool {
        self.claimed.contains(present)
    }

    /// Where to look for a recorded object. `None` if a bound object has taken its id, so that it is absent.
    pub fn present<'a>(&'a self, recorded: &'a str) -> Option<&'a str> {
        match self.bound(recorded) {
            Some(present) => Some(present),
            None if self.only_bound || self.is_claimed(recorded) => None,
            None => Some(recorded),
        }
    }

    /// The recorded and present ids that an object may keep in its properties.
    /// Notes that the object `referrer` asked `ctx.resolve` for `recorded`.
    pub fn references_of(&self, referrer: &str) -> impl Iterator<Item = (&str, &str)> {
        let recorded = self.references.get(referrer).into_iter().flatten();
        recorded.filter_map(|recorded| Some((recorded.as_str(), self.bound(recorded)?)))
    }
}
