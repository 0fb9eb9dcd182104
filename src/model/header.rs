//! What a snapshot says of the whole world: its map, its adapters and its resources.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::packed::{Pack, Packed};
use super::record::Bounds;
use super::terrain::TerrainStamp;
use super::value::{Table, Value};

/// How long an adapter's ids keep their meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Across restarts.
    Persistent,
    /// Until the server restarts.
    Session,
}

impl Scope {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Persistent => "persistent",
            Self::Session => "session",
        }
    }
}

/// What a snapshot remembers of an adapter that took part in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AdapterStamp {
    /// How long its ids hold.
    pub scope: Scope,
    /// The version that it declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The boxes that it looked at; everywhere if `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cover: Option<Vec<Bounds>>,
    /// Whether two angles that give one orientation are equal.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub orientation: bool,
    /// The keys whose values are masked in text and pages.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secret: BTreeSet<String>,
    /// Whether its addon gives the id of a deleted object to a new one.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reuses_ids: bool,
    /// The keys of the properties that never change for one object.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub identity: BTreeSet<String>,
    /// The keys of the properties that hold the local ids of its other objects.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub links: BTreeSet<String>,
    /// For the adapter of a whole map, the map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) terrain: Option<TerrainStamp>,
}

impl AdapterStamp {
    /// An adapter with no version that looks everywhere.
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            version: None,
            cover: None,
            orientation: false,
            secret: BTreeSet::new(),
            reuses_ids: false,
            identity: BTreeSet::new(),
            links: BTreeSet::new(),
            terrain: None,
        }
    }

    /// An adapter that declares no version is at its first.
    pub(crate) fn version_number(&self) -> u32 {
        self.version.unwrap_or(1)
    }

    /// Whether an object at `pos` would have been seen.
    pub(crate) fn covers(&self, pos: Option<[f64; 3]>) -> bool {
        self.cover.as_ref().is_none_or(|boxes| pos.is_some_and(|pos| boxes.iter().any(|area| area.contains(pos))))
    }
}

/// All of a snapshot but its records.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Header {
    /// The map's name.
    pub map: String,
    /// The world's name. No part of the content.
    pub world: Option<String>,
    /// The server session. No part of the content.
    pub session: Option<String>,
    /// The adapters that looked, by id.
    pub adapters: BTreeMap<String, AdapterStamp>,
    /// World-level values, by id.
    pub resources: BTreeMap<String, Value>,
    /// Clock and random state, by id. It is stored but never diffed.
    pub kernel: BTreeMap<String, Value>,
    /// Whether a filter left objects out.
    pub partial: bool,
    /// Whether it was taken over several server steps. No part of the content.
    pub sliced: bool,
}

/// Map names compare without regard to letter case.
pub(crate) fn same_map(a: &str, b: &str) -> bool {
    a == b || a.to_lowercase() == b.to_lowercase()
}

impl Header {
    /// The header of a snapshot of `map` that no adapter has looked at yet.
    pub fn new(map: impl Into<String>) -> Self {
        Self { map: map.into(), ..Self::default() }
    }

    /// Whether session-scoped ids mean the same on both sides. The sessions of two worlds always differ.
    pub(crate) fn same_session(&self, other: &Self) -> bool {
        self.session == other.session && self.world.as_ref().zip(other.world.as_ref()).is_none_or(|(a, b)| a == b)
    }

    /// Whether any of its ids last one session only.
    pub(crate) fn has_session_ids(&self) -> bool {
        self.adapters.values().any(|stamp| stamp.scope == Scope::Session)
    }

    /// The canonical bytes of its content: three packed values.
    pub(crate) fn pack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.string(&serde_json::to_vec(&(&self.map, &self.adapters, self.partial)).expect("these always serialise"));
        for values in [&self.resources, &self.kernel] {
            bytes.table(&values.iter().map(|(id, value)| (id.as_str(), value.clone())).collect::<Table>());
        }
        bytes
    }

    pub(crate) fn unpack(mut bytes: &[u8]) -> Option<Self> {
        let (map, adapters, partial) = serde_json::from_slice(Packed::take(&mut bytes).bytes()?).ok()?;
        let resources = unpack_values(Packed::take(&mut bytes))?;
        let kernel = unpack_values(Packed::take(&mut bytes))?;
        Some(Self { map, adapters, partial, resources, kernel, ..Self::default() })
    }
}

fn unpack_values(table: Packed<'_>) -> Option<BTreeMap<String, Value>> {
    table.entries().map(|(id, value)| Some((id.text()?.to_owned(), value.unpack()?))).collect()
}
