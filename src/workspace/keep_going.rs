//! A capture that goes on without the adapters that fail.
//!
//! The Version lists them as skipped, so their objects do not count as removed, and `latest` takes them from the last
//! capture that has them.

use super::CaptureRequest;
use super::call::{Call, OpenWorld};
use crate::advice::Warning;
use crate::error::{Error, Result, SnapshotError};
use crate::model::{Place, id};
use crate::ops::Taken;
use crate::storage::store::{Name, Origin};
use crate::worlds::script::require_adapters;

/// An adapter that a capture went on without.
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedAdapter {
    /// Its id, or its file if that did not load.
    pub adapter: String,
    /// The map that was being read.
    pub map: String,
    /// What went wrong.
    pub error: Error,
}

impl Call<'_> {
    /// Reads one map with those of the request's adapters that work, and adds the others to `failed`.
    ///
    /// `None` if none works. A failure that is no one adapter's, such as a locked database, is still an error.
    pub fn take_sound(
        &mut self,
        opened: &mut OpenWorld,
        request: &CaptureRequest,
        failed: &mut Vec<FailedAdapter>,
    ) -> Result<Option<Taken>> {
        let wanted = &request.adapters;
        let place = opened.place();
        let mut fail = |adapter, error| failed.push(FailedAdapter { adapter, map: place.map.clone(), error });
        let mut has_unloaded = false;
        let mut sound: Vec<String> = loop {
            match self.with_world(opened, |world, _| world.adapters()) {
                Ok(registry) => break registry.into_keys().collect(),
                Err(error) => match culprit(&error).filter(|file| opened.unload(file)) {
                    Some(file) => fail(file, error),
                    None => return Err(error),
                },
            }
            has_unloaded = true;
        };
        let mut skipped = Vec::new();
        if has_unloaded {
            // A file that does not load cannot say which adapter it is.
            skipped = self.adapters_of_latest(&place);
            skipped.retain(|adapter| !sound.contains(adapter));
        } else {
            require_adapters(wanted, sound.iter())?;
        }
        sound.retain(|adapter| wanted.is_empty() || wanted.contains(adapter));

        let mut has_failure = has_unloaded;
        while !(has_failure && sound.is_empty()) {
            let error = match self.take_adapters(opened, &sound, request.accept_loss) {
                Ok(taken) if wanted.is_empty() => return Ok(Some(Taken { origin: Origin::Capture, skipped, ..taken })),
                Ok(taken) if has_failure => return Ok(Some(Taken { origin: Origin::Subset, skipped, ..taken })),
                Ok(taken) => return Ok(Some(taken)),
                Err(error) => error,
            };
            let Some(adapter) = culprit(&error).filter(|adapter| sound.contains(adapter)) else { return Err(error) };
            sound.retain(|other| *other != adapter);
            skipped.push(adapter.clone());
            fail(adapter, error);
            has_failure = true;
        }
        Ok(None)
    }

    /// None if the place has no capture that can be read.
    fn adapters_of_latest(&mut self, place: &Place) -> Vec<String> {
        let latest = Name::parse("latest", &*self.workspace.settings.clock).and_then(|name| {
            let store = self.store()?;
            store.snapshot(&store.resolve(&name, Some(place))?)
        });
        latest.map(|snapshot| snapshot.header.adapters.into_keys().collect()).unwrap_or_default()
    }
}

impl OpenWorld {
    /// Goes on without an adapter's file, and says whether it could. A running game loads its own.
    pub fn unload(&mut self, file: &str) -> bool {
        match self {
            Self::Saved(saved) => saved.unload(file),
            Self::Live(_) => false,
        }
    }
}

/// The adapter, or the file, that an error is the fault of.
pub(super) fn culprit(error: &Error) -> Option<String> {
    match error {
        Error::Adapter(error) => Some(error.adapter.clone()),
        Error::Snapshot(SnapshotError::Invalid(issues)) => Some(id::adapter(&issues.first()?.id).to_owned()),
        _ => None,
    }
}

/// One warning for each failure, however many maps it happened on.
pub(super) fn warnings_of(failed: &[FailedAdapter]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (index, failure) in failed.iter().enumerate() {
        if !failed[..index].iter().any(|earlier| earlier.is_like(failure)) {
            let maps = failed.iter().filter(|other| other.is_like(failure)).map(|other| other.map.clone()).collect();
            warnings.push(Warning::AdapterFailed { adapter: failure.adapter.clone(), maps, cause: failure.cause() });
        }
    }
    warnings
}

impl FailedAdapter {
    /// The error, with the first of its issues if it has any.
    pub fn cause(&self) -> String {
        match self.error.issues().first() {
            Some(issue) => format!("{}: {issue}", self.error),
            None => self.error.to_string(),
        }
    }

    /// Whether it is the same failure, on whichever map.
    pub fn is_like(&self, other: &Self) -> bool {
        self.adapter == other.adapter && self.cause() == other.cause()
    }
}
