//! Looking after the history: tags, pruning, verifying and backing up.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::maps::NewMaps;
use super::{Answer, Resolved, Selection, VersionName, Workspace};
use crate::advice::{Hint, Progress, Warning};
use crate::error::{Error, Result, StoreError};
use crate::model::VersionId;
use crate::project::{HistoryBackup, Ssh};
use crate::storage::sftp::Address;
use crate::storage::store::{Pruning, Retention, Verification};

const BACKUP_INTERVAL: Duration = Duration::from_hours(24);

/// A tag that was set or deleted.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Tagged {
    /// The tag.
    pub tag: String,
    /// The Version that it now names, or `None` if it was deleted.
    pub version: Option<VersionId>,
    /// The Versions that it names on the world's other maps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_maps: Vec<VersionId>,
}

/// What to keep of each selected world and map. With no rule, all that is sound is kept.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PruneRequest {
    /// So many of the newest Versions.
    pub keep_last: Option<usize>,
    /// The newest Version of each of the last so many days that have one.
    pub keep_daily: Option<usize>,
    /// The newest Version of each of the last so many weeks that have one.
    pub keep_weekly: Option<usize>,
    /// Whether to give up what is damaged.
    pub drop_damaged: bool,
}

impl PruneRequest {
    /// Keeps so many of the newest Versions.
    pub fn keep_last(self, versions: usize) -> Self {
        Self { keep_last: Some(versions), ..self }
    }
}

/// What a prune would drop, or has dropped.
#[derive(Debug)]
pub struct Prune {
    pruning: Pruning,
    is_done: bool,
}

impl Prune {
    /// The Versions that go.
    pub fn dropped(&self) -> &BTreeSet<VersionId> {
        &self.pruning.dropped
    }

    /// How many Versions stay.
    pub fn kept(&self) -> usize {
        self.pruning.kept
    }

    /// The Versions that stay although no rule asks for them, each with the reason.
    pub fn protected(&self) -> impl Iterator<Item = (VersionId, &str)> {
        self.pruning.protected.iter().copied()
    }

    /// By how much the store's file shrinks.
    pub fn bytes_freed(&self) -> u64 {
        self.pruning.bytes_freed
    }

    /// Whether carrying it out changes the store.
    pub fn has_work(&self) -> bool {
        !self.pruning.dropped.is_empty() || self.pruning.drops_damage
    }

    /// Whether it has been carried out.
    pub fn is_done(&self) -> bool {
        self.is_done
    }
}

impl Workspace {
    /// Names a Version, or with all maps selected, each map's. An existing tag moves.
    pub fn tag(&self, selection: &Selection, tag: &str, version: &VersionName) -> Result<Answer<Tagged>> {
        self.answer(selection, |call| {
            call.is_of_history = true;
            let is_of_all = call.project().is_ok() && call.wants_all_maps(call.world()?);
            let spread = if is_of_all { call.spread(&[version], [].into_iter(), NewMaps::LeaveOut)? } else { None };
            let named = match spread {
                Some(spread) => call.for_each_map(spread.turns, |call, _| call.resolve(version))?,
                None => vec![call.resolve(version)?],
            };
            let mut ids = Vec::new();
            for resolved in named {
                let Resolved::Stored(version) = resolved else {
                    return Err(Error::usage("a file cannot be tagged", Hint::ImportFirst));
                };
                ids.push(version.id);
                if !version.lenders.is_empty() {
                    let adapters = version.lenders.into_keys().collect();
                    call.warnings.push(Warning::TagLacksAdapters { version: version.id, adapters });
                }
            }
            call.store()?.set_tag(tag, &ids)?;
            Ok(Tagged { tag: tag.to_owned(), version: Some(ids.remove(0)), other_maps: ids })
        })
    }

    /// Deletes a tag. Its Version stays.
    pub fn delete_tag(&self, tag: &str) -> Result<Answer<Tagged>> {
        self.answer(&Selection::default(), |call| {
            let existed = call.store()?.set_tag(tag, &[])?;
            if !existed {
                return Err(StoreError::not_found(tag, vec![Hint::ListTags]).into());
            }
            Ok(Tagged { tag: tag.to_owned(), version: None, other_maps: Vec::new() })
        })
    }

    /// Works out a prune of every world and map, unless the selection names one. Nothing is dropped yet.
    pub fn propose_prune(&self, selection: &Selection, request: &PruneRequest) -> Result<Answer<Prune>> {
        self.answer(selection, |call| {
            call.warn_of_clock()?;
            call.world()?;
            let has_rule = request.keep_last.or(request.keep_daily).or(request.keep_weekly).is_some();
            let retention = Retention {
                last: request.keep_last.unwrap_or(0),
                daily: request.keep_daily.unwrap_or(0),
                weekly: request.keep_weekly.unwrap_or(0),
                zone: self.settings.clock.zone(),
            };
            let store = call.store()?;
            let pruning =
                store.preview_prune(&retention, |place| has_rule && selection.covers(place), request.drop_damaged)?;
            Ok(Prune { pruning, is_done: false })
        })
    }

    /// Drops what [`Workspace::propose_prune`] listed, for good. A Version that has been tagged since stays.
    pub fn prune(&self, mut proposed: Prune) -> Result<Answer<Prune>> {
        self.answer(&Selection::default(), |call| {
            if proposed.has_work() {
                call.store()?.prune(&mut proposed.pruning)?;
                call.warnings.extend(proposed.pruning.unshrunk.take().map(Warning::NotShrunk));
            }
            Ok(Prune { is_done: true, ..proposed })
        })
    }

    /// Makes or updates a verified copy of the project and its history, in a folder or at an `sftp://` address.
    ///
    /// With none, it is the one that the project file names. Other commands may run meanwhile.
    pub fn back_up(&self, to: Option<&str>, ssh: &Ssh) -> Result<Answer<HistoryBackup>> {
        self.answer(&Selection::default(), |call| {
            let project = call.project()?;
            let stated = project.backup.to.as_ref().map(|to| match Address::is_meant(&to.0) {
                true => to.0.clone(),
                false => project.root.join(&to.0).to_string_lossy().into_owned(),
            });
            let unnamed =
                || Error::usage("nothing says where to", "Name a folder or an address, or set `to` under [backup].");
            let to = project.backup_destination(to.or(stated.as_deref()).ok_or_else(unnamed)?, ssh)?;
            // This ends any restore that was interrupted, whose verdict belongs in the copy.
            call.store()?;
            let mut backup = project
                .back_up(&to, |done, total| self.settings.observer.progress(Progress::Verifying(done, total)))?;
            call.warnings.append(&mut backup.warnings);
            Ok(backup)
        })
    }

    /// How often a front end that keeps running should back up. `None` if the project file names no place, or is a backup's.
    pub fn backup_interval(&self) -> Result<Option<Duration>> {
        let project = self.project()?;
        let interval = project.backup.every.map_or(BACKUP_INTERVAL, |every| every.0);
        Ok((project.backup.to.is_some() && !project.is_backup()).then_some(interval))
    }

    /// Checks every Version against its hash.
    pub fn verify(&self) -> Result<Answer<Verification>> {
        self.answer(&Selection::default(), |call| {
            call.store()?.verify(|done, total| self.settings.observer.progress(Progress::Verifying(done, total)))
        })
    }
}
