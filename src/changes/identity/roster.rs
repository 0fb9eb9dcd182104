//! Who is who in one snapshot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Life;

/// The life under each id at one moment. An id that is not listed holds the life of its own name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Roster(BTreeMap<String, Holder>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    life: Life,
    /// Whether an operation put it there, so that it is known to be this life whatever its adapter declares.
    is_placed: bool,
}

impl Roster {
    pub fn life_of<'a>(&'a self, id: &'a str) -> &'a str {
        self.0.get(id).map_or(id, |holder| &holder.life)
    }

    pub fn is_placed(&self, id: &str) -> bool {
        self.0.get(id).is_some_and(|holder| holder.is_placed)
    }

    pub fn set(&mut self, id: &str, life: &str, is_placed: bool) {
        if life == id && !is_placed {
            self.0.remove(id);
        } else {
            self.0.insert(id.to_owned(), Holder { life: life.to_owned(), is_placed });
        }
    }

    /// Lists under `id` what `other` lists under `there`.
    pub fn copy(&mut self, id: &str, other: &Self, there: &str) {
        self.set(id, other.life_of(there), other.is_placed(there));
    }

    /// The listed ids, each with its life.
    pub fn listed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(id, holder)| (id.as_str(), holder.life.as_str()))
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.0.retain(|id, holder| keep(id, &holder.life));
    }
}
