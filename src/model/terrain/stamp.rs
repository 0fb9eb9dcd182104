//! What a snapshot has of a whole map.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::MAP_ADAPTER;
use crate::model::Header;

/// Names a stored piece of terrain: the first half of the BLAKE3 hash of its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct TerrainHash(pub [u8; 16]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TerrainStamp {
    /// The tree of its blocks. Two maps that are alike may still have different roots.
    pub root: TerrainHash,
    /// What counted as a change then, with the game's aliases.
    pub rules: TerrainHash,
    /// How many of its blocks are generated and sound.
    pub blocks: usize,
    /// The newest format among its blocks. The engine that wrote it may not read a newer one.
    pub format: Option<u8>,
    /// `None` if the map had no file.
    pub layout: Option<MapLayout>,
}

/// How `map.sqlite` says where a block is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MapLayout {
    /// In one column. Every engine reads it.
    #[default]
    Pos,
    /// In three, since Luanti 5.12.
    Xyz,
}

impl TerrainHash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl fmt::Display for TerrainHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl From<TerrainHash> for String {
    fn from(hash: TerrainHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for TerrainHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("expected a hash as mapledger wrote it")
    }
}

impl Header {
    /// The whole map, if the snapshot has one.
    pub(crate) fn terrain(&self) -> Option<TerrainStamp> {
        self.adapters.get(MAP_ADAPTER)?.terrain
    }

    /// Replaces the map of a snapshot that has one.
    pub(crate) fn set_terrain(&mut self, terrain: TerrainStamp) {
        if let Some(stamp) = self.adapters.get_mut(MAP_ADAPTER) {
            stamp.terrain = Some(terrain);
        }
    }
}
