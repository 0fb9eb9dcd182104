//! Storing a world as a Version.

use serde::{Deserialize, Serialize};

use super::call::{Call, OpenWorld};
use super::{Answer, Selection, Workspace};
use crate::advice::Warning;
use crate::changes::diff::Disappearance;
use crate::error::Result;
use crate::model::VersionId;
use crate::ops::{Taken, store_capture, take_for_store};
use crate::project::Maps;
use crate::storage::store::{Counts, Details, Moment, Saved, Version, check_tag};
use crate::worlds::saved::DatabaseReading;

/// How often a capture reads a world that operations keep writing to.
const MAX_READINGS: usize = 3;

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
    /// The adapters that could not run, since they need the running game.
    pub skipped: Vec<String>,
    /// The adapters that have lost most of their objects. Each is also a [`Warning::Vanished`].
    pub vanished: Vec<Vanished>,
}

/// More than half of an adapter's objects are gone, at once or over several captures.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Vanished {
    /// Whose objects they are.
    pub adapter: String,
    /// How many are gone.
    pub gone: usize,
    /// How many there were.
    pub of: usize,
    /// The last Version that has them all.
    pub restore_from: VersionId,
}

/// The maps of one capture, which are yet to be stored.
struct Readings {
    taken: Vec<Taken>,
    skipped: Vec<String>,
}

impl MapCapture {
    /// How the map has changed since the last full capture.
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
            let (moment, Readings { taken, skipped }) =
                call.read_between_operations(|call| call.take_maps(is_list, request))?;
            let details = Details {
                message: request.message.clone(),
                tag: request.tag.clone(),
                if_changed: request.if_changed,
                over_fixture: call.uses_fixture(world),
                moment: Some(moment),
                skipped,
                ..Details::default()
            };
            if taken.iter().any(|map| map.snapshot.records.is_empty()) {
                call.warn_of_unknown_map()?;
            }
            let saved = store_capture(call.store()?, &taken, &details)?;
            let mut maps = Vec::new();
            for (taken, saved) in taken.iter().zip(saved) {
                maps.push(call.describe_stored(taken, saved, &details)?);
            }
            if !details.skipped.is_empty() && request.adapters.is_empty() && maps.iter().any(|map| map.is_new) {
                call.warnings.push(Warning::AdaptersSkipped(details.skipped));
            }
            Ok(Capture { maps, is_list })
        })
    }
}

impl Call<'_> {
    /// Reads, and says when.
    ///
    /// If an operation was logged meanwhile, a map may have been read before it or after it, and which bindings apply
    /// to the Version depends on that. So it reads again. The last reading counts as before, which ends no binding.
    fn read_between_operations(&mut self, read: impl Fn(&mut Self) -> Result<Readings>) -> Result<(Moment, Readings)> {
        let mut attempt = 1;
        loop {
            let moment = self.store()?.moment()?;
            let already_given = self.warnings.len();
            let readings = read(self)?;
            for warning in self.warnings.split_off(already_given) {
                if !self.warnings[..already_given].contains(&warning) {
                    self.warnings.push(warning);
                }
            }
            let mut was_written = false;
            for taken in &readings.taken {
                was_written |= self.store()?.has_operation_since(moment.operations, &taken.snapshot.header.place())?;
            }
            if !was_written || attempt == MAX_READINGS {
                return Ok((moment, readings));
            }
            attempt += 1;
        }
    }

    /// Reads all the maps from one state of the database.
    fn take_maps(&mut self, is_list: bool, request: &CaptureRequest) -> Result<Readings> {
        let listed = self.world()?.maps();
        let maps: Vec<Option<&str>> = if is_list && !listed.is_empty() {
            listed.iter().map(|map| Some(map.as_str())).collect()
        } else {
            vec![None]
        };
        let mut readings = Readings { taken: Vec::new(), skipped: Vec::new() };
        let database = DatabaseReading::default();
        let earlier_warnings = self.warnings.len();
        while let Some(&map) = maps.get(readings.taken.len()) {
            let renewals = database.renewals();
            let mut opened = self.open_selected(map)?;
            if let OpenWorld::Saved(saved) = &mut opened {
                saved.share_reading(&database);
            }
            readings.taken.push(self.take(&mut opened, request)?);
            readings.skipped = opened.skipped_adapters()?;
            // The maps before this one are now of an earlier state.
            if readings.taken.len() > 1 && database.renewals() != renewals {
                readings.taken.clear();
                self.warnings.truncate(earlier_warnings);
            }
        }
        Ok(readings)
    }

    fn take(&mut self, opened: &mut OpenWorld, request: &CaptureRequest) -> Result<Taken> {
        if let OpenWorld::Live(live) = opened {
            live.atomic = request.atomic;
        }
        let place = opened.place();
        self.with_world(opened, |world, store| take_for_store(world, store, &place, &request.adapters))
    }

    fn describe_stored(&mut self, taken: &Taken, saved: Saved, details: &Details) -> Result<MapCapture> {
        // A Version selects its map if the project file has it.
        let selection = self.selection_of(self.world()?, self.selection.map.as_deref());
        let mut vanished = Vec::new();
        for loss in saved.losses {
            let Disappearance { adapter, gone, of } = loss.what;
            let restore_from = loss.before;
            vanished.push(Vanished { adapter: adapter.clone(), gone, of, restore_from });
            let place = saved.version.place.clone();
            self.warnings.push(Warning::Vanished {
                place,
                selection: selection.clone(),
                adapter,
                gone,
                of,
                restore_from,
            });
        }
        if taken.snapshot.header.adapters.is_empty() {
            self.warnings.push(Warning::NoAdapters);
        }
        Ok(MapCapture {
            version: saved.version,
            is_new: saved.is_new,
            objects: taken.snapshot.records.len(),
            skipped: details.skipped.clone(),
            vanished,
        })
    }
}
