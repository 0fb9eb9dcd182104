//! Storing a world as a Version.

use serde::{Deserialize, Serialize};

use super::call::{Call, OpenWorld};
use super::{Answer, Selection, Workspace};
use crate::advice::Warning;
use crate::error::Result;
use crate::ops::{Taken, store_capture, take_for_store};
use crate::project::Maps;
use crate::storage::store::{Counts, Details, Version, check_tag};

/// What to capture, and what to store with it. The default stores all adapters' objects, changed or not.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaptureRequest {
    /// What this Version is.
    pub message: Option<String>,
    /// A name for it. An existing tag moves.
    pub tag: Option<String>,
    /// Whether to store nothing if the world matches the latest Version.
    pub if_changed: bool,
    /// The adapters to run; none means all.
    pub adapters: Vec<String>,
    /// Whether a running game is read in a single server step.
    pub atomic: bool,
}

impl CaptureRequest {
    /// Says what this Version is.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Names the Version.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        Self { tag: Some(tag.into()), ..self }
    }

    /// Stores nothing if the world matches the latest Version.
    pub fn if_changed(self, if_changed: bool) -> Self {
        Self { if_changed, ..self }
    }
}

/// What a capture stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Capture {
    /// One for each map that was read.
    pub maps: Vec<MapCapture>,
    /// Whether the project file has a list of maps. The JSON is then a list too, even of one.
    pub(super) is_list: bool,
}

/// What a capture stored of one map.
#[derive(Debug)]
#[non_exhaustive]
pub struct MapCapture {
    /// The new Version, or the one that it would have repeated.
    pub version: Version,
    /// Whether anything was stored.
    pub is_new: bool,
    /// How many objects were read.
    pub objects: usize,
}

impl MapCapture {
    /// How the map has changed since the Version before.
    pub fn counts(&self) -> Counts {
        if self.is_new { self.version.counts } else { Counts::default() }
    }
}

impl Workspace {
    /// Stores the selected world as a Version: one for each of its maps, if it has a list of them and none is selected.
    pub fn capture(&self, selection: &Selection, request: &CaptureRequest) -> Result<Answer<Capture>> {
        self.answer(selection, |call| {
            if let Some(tag) = &request.tag {
                check_tag(tag)?;
            }
            let world = call.world()?;
            call.store()?;
            let is_list =
                matches!(world.map, Some(Maps::List(_))) && selection.map.is_none() && !selection.is_live(world);

            // Every map is read before any is stored, so that a failure stores nothing.
            let mut taken = Vec::new();
            if is_list && !world.maps().is_empty() {
                for map in world.maps() {
                    taken.push(call.take(Some(map), request)?);
                }
            } else {
                taken.push(call.take(None, request)?);
            }
            let mut maps = Vec::new();
            for taken in &taken {
                maps.push(call.store_taken(taken, request)?);
            }
            Ok(Capture { maps, is_list })
        })
    }
}

impl Call<'_> {
    fn take(&mut self, map: Option<&str>, request: &CaptureRequest) -> Result<Taken> {
        let mut opened = self.open_selected(map)?;
        if let OpenWorld::Live(live) = &mut opened {
            live.atomic = request.atomic;
        }
        let place = opened.place();
        self.with_world(&mut opened, |world, store| take_for_store(world, store, &place, &request.adapters))
    }

    fn store_taken(&mut self, taken: &Taken, request: &CaptureRequest) -> Result<MapCapture> {
        let details = Details {
            origin: taken.origin,
            message: request.message.clone(),
            tag: request.tag.clone(),
            world: None,
            if_changed: request.if_changed,
            over_fixture: self.uses_fixture(self.world()?),
        };
        if taken.snapshot.records.is_empty() {
            self.warn_of_unknown_map()?;
        }
        let saved = store_capture(self.store()?, &taken.snapshot, &details)?;
        if let Some(restore_from) = saved.earlier {
            // A Version selects its map if the project file has it.
            let selection = self.selection_of(self.world()?, self.selection.map.as_deref());
            for vanished in saved.disappearances {
                self.warnings.push(Warning::Vanished {
                    place: saved.version.place.clone(),
                    selection: selection.clone(),
                    adapter: vanished.adapter,
                    gone: vanished.gone,
                    of: vanished.of,
                    restore_from,
                });
            }
        }
        if taken.snapshot.header.adapters.is_empty() {
            self.warnings.push(Warning::NoAdapters);
        }
        Ok(MapCapture { version: saved.version, is_new: saved.is_new, objects: taken.snapshot.records.len() })
    }
}
