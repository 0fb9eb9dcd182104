//! Which history a snapshot belongs to, and its number there.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::header::{Header, same_map};

/// The name of a world that was given none.
pub(crate) const DEFAULT_WORLD: &str = "main";

/// A Version's number. They count from 1, and none is used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VersionId(pub u64);

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One map of one world: what has a history of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The world's name in the project file.
    pub world: String,
    /// The map's name, in which letter case means nothing.
    pub map: String,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.world == other.world && same_map(&self.map, &other.map)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.world, self.map)
    }
}

impl Header {
    pub(crate) fn place(&self) -> Place {
        Place { world: self.world.as_deref().unwrap_or(DEFAULT_WORLD).to_owned(), map: self.map.clone() }
    }
}
