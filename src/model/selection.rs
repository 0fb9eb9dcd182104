use super::{Place, same_map};

/// The world and map that a request is about. The default is the project's first world, as it is set up.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// A world's name in the project file.
    pub world: Option<String>,
    /// A map, in place of the world's own.
    pub map: Option<String>,
    /// Whether to use a live world's saved data.
    pub offline: bool,
    /// How many of the world's maps to cover. A selected `map` overrides it.
    #[serde(default)]
    pub scope: MapScope,
}

/// How many of a world's maps a capture, a comparison, a restore, an undo or a tag covers.
///
/// Deploys, migrations and the requests that show or export a Version are always of one map.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MapScope {
    /// One, so that a caller who shows one plan approves no other. A capture still takes all that the project names.
    #[default]
    One,
    /// All if the world has `all_maps = true`, and for an undo, all that the last operation wrote to.
    AsConfigured,
    /// All.
    All,
}

impl Selection {
    /// Selects a world.
    pub fn world(self, name: impl Into<String>) -> Self {
        Self { world: Some(name.into()), ..self }
    }

    /// Selects a map.
    pub fn map(self, name: impl Into<String>) -> Self {
        Self { map: Some(name.into()), ..self }
    }

    /// Uses a live world's saved data.
    pub fn offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// Says how many of the world's maps to cover.
    pub fn scope(self, scope: MapScope) -> Self {
        Self { scope, ..self }
    }

    /// Whether a request that spans the history, such as a log, takes in this place. What is not named is not narrowed.
    pub(crate) fn covers(&self, place: &Place) -> bool {
        self.world.as_ref().is_none_or(|world| *world == place.world)
            && self.map.as_ref().is_none_or(|map| same_map(map, &place.map))
    }
}
