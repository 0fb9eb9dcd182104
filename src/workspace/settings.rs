//! What a front end tells a workspace: once in [`Settings`], and with each request in a [`Selection`].

use std::fmt;
use std::sync::Arc;

use crate::advice::{Progress, Warning};
use crate::model::{Place, same_map};
use crate::project::WorldConfig;
use crate::storage::clock::{Clock, UtcClock};

/// What a workspace would otherwise have to take from the environment.
#[derive(Clone)]
pub struct Settings {
    pub(super) actor: Option<String>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) observer: Arc<dyn Observer>,
    pub(super) is_short_lived: bool,
}

/// Hears of what cannot wait for a call's result. It may be called from any thread.
pub trait Observer: Send + Sync {
    /// How far some long work has come.
    fn progress(&self, _progress: Progress) {}

    /// What an adapter passed to `print`, on saved data.
    fn print(&self, _text: &str) {}

    /// A warning from a call that then failed, and so has no [`Answer`](super::Answer) to carry it.
    fn warning(&self, _warning: &Warning) {}
}

struct Unobserved;

impl Observer for Unobserved {}

impl Default for Settings {
    fn default() -> Self {
        Self { actor: None, clock: Arc::new(UtcClock), observer: Arc::new(Unobserved), is_short_lived: false }
    }
}

impl Settings {
    /// Says who is recorded on Versions and operations. By default nobody is.
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: Some(actor.into()), ..self }
    }

    /// Sets the time and its zone. The default is the system's time, in UTC.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Sets who hears of progress. By default nobody does.
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Promises that the process ends soon after a call fails. The default is false.
    ///
    /// Adapters then run with LuaJIT's compiler, which is quicker, but whose endless loops only the end of the
    /// process stops.
    pub fn short_lived(self, is_short_lived: bool) -> Self {
        Self { is_short_lived, ..self }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("actor", &self.actor).finish_non_exhaustive()
    }
}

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

    /// Whether a world is reached through its agent.
    pub(super) fn is_live(&self, world: &WorldConfig) -> bool {
        world.live && !self.offline
    }

    /// Whether a request that spans the history, such as a log, takes in this place. What is not named is not narrowed.
    pub(super) fn covers(&self, place: &Place) -> bool {
        self.world.as_ref().is_none_or(|world| *world == place.world)
            && self.map.as_ref().is_none_or(|map| same_map(map, &place.map))
    }
}
