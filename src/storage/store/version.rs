//! A Version's row. Its serde form is both the stored format and part of the API.

use std::ops::Not;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Lenders;
use super::declines::Declines;
use super::imports::Dated;
use super::runs::Runs;
use crate::model::terrain::TerrainStamp;
use crate::model::{Place, VersionId};

/// How a Version came to be stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// A capture with all the adapters that the world can run. Only these count as `latest`.
    #[default]
    Capture,
    /// A capture with some of them.
    Subset,
    /// The world as it was just before an operation wrote to it.
    Safety,
    /// A snapshot file, or a game's own backup.
    Import,
}

/// How a Version differs from the last full capture of its world and map.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[usize; 3]", into = "[usize; 3]")]
#[non_exhaustive]
pub struct Counts {
    /// How many objects are new.
    pub added: usize,
    /// How many objects and resources differ.
    pub changed: usize,
    /// How many objects are gone.
    pub removed: usize,
}

impl From<[usize; 3]> for Counts {
    fn from([added, changed, removed]: [usize; 3]) -> Self {
        Self { added, changed, removed }
    }
}

impl From<Counts> for [usize; 3] {
    fn from(counts: Counts) -> Self {
        [counts.added, counts.changed, counts.removed]
    }
}

/// What the store knows about a snapshot that it holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Version {
    /// Not in the row, since it is the row's number.
    #[serde(skip, default = "unnumbered")]
    pub(crate) id: VersionId,
    /// Not in the row, since the catalog keeps them.
    #[serde(skip)]
    pub(crate) tags: Vec<String>,
    /// Not in the row: whether it was named as `latest` or by a time, and so stands for every adapter's newest.
    #[serde(skip)]
    pub(crate) may_borrow: bool,
    /// Not in the row: where the adapters that it lacks are then taken from.
    #[serde(skip)]
    pub(crate) lenders: Lenders,
    /// Not in the row: if it was named by a time, a Version whose doubtful time bears on that.
    #[serde(skip)]
    pub(crate) time_in_doubt: Option<VersionId>,
    #[serde(flatten)]
    pub(crate) place: Place,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub(crate) time: Timestamp,
    #[serde(default, skip_serializing_if = "Origin::is_capture")]
    pub(crate) origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) actor: Option<String>,
    pub(crate) objects: usize,
    pub(crate) counts: Counts,
    /// Its whole map, as its header has it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) terrain: Option<TerrainStamp>,
    /// How many nodes differ from the map that it is counted against, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed_nodes: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) session: Option<String>,
    /// Whether the snapshot's header names no world.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) nameless: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) sliced: bool,
    #[serde(default, rename = "fixture", skip_serializing_if = "Not::not")]
    pub(crate) over_fixture: bool,
    /// The adapters that could not run: they need the running game, they failed, or a backup lacks their data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) skipped: Vec<String>,
    /// Orders it among the captures that were under way together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<u64>,
    /// Set if newer readings were stored first: the lowest rank among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) read_before: Option<VersionId>,
    /// The adapters that have been losing objects up to this capture.
    #[serde(default, skip_serializing_if = "Declines::is_empty")]
    pub(super) declines: Declines,
    /// For one of several maps that were stored at once, each map's Version. A map that had not changed has an older one.
    #[serde(default, skip_serializing_if = "Runs::is_empty")]
    pub(super) together: Runs,
    /// Set for an import whose time says when the world was like this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dated: Option<Dated>,
    /// The first half of the content hash.
    pub(super) hash: String,
    /// The last block of the chain that gives its snapshot.
    pub(super) block: u64,
}

fn unnumbered() -> VersionId {
    VersionId(0)
}

impl Origin {
    /// Whether such a Version has everything of its place, and so is a good base for the next one that does.
    pub(super) fn is_whole(self) -> bool {
        matches!(self, Self::Capture | Self::Safety)
    }

    fn is_capture(&self) -> bool {
        *self == Self::Capture
    }
}

impl Version {
    /// Its number.
    pub fn id(&self) -> VersionId {
        self.id
    }

    /// The world that it is of.
    pub fn world(&self) -> &str {
        &self.place.world
    }

    /// The map that it is of.
    pub fn map(&self) -> &str {
        &self.place.map
    }

    /// When its reading began, or a backup's date, or when a snapshot file with no date was imported.
    pub fn time(&self) -> SystemTime {
        self.time.try_into().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// How it came to be stored.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The tags, or slots, that name it.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// Who stored it, or asked for the operation that did. `None` if that is not known.
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// Whether a fixture stood in for some of the world, so that its objects may be made up.
    pub fn is_over_fixture(&self) -> bool {
        self.over_fixture
    }

    /// How many objects it has.
    pub fn objects(&self) -> usize {
        self.objects
    }

    /// How it differs from the last full capture before it.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// How many generated map blocks it has, if it has a whole map.
    pub fn map_blocks(&self) -> Option<usize> {
        self.terrain.map(|terrain| terrain.blocks)
    }

    /// How many nodes differ from the last full capture before it, if both have a whole map.
    pub fn changed_nodes(&self) -> Option<usize> {
        self.changed_nodes
    }

    /// What its author said about it.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The adapters that it does not cover: they need the running game, they failed, or a backup lacks their data.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// If it was named as `latest` or by a time: each adapter that is taken from an earlier Version, with that Version.
    pub fn borrowed(&self) -> impl Iterator<Item = (&str, VersionId)> {
        self.lenders.iter().map(|(adapter, lender)| (adapter.as_str(), *lender))
    }

    /// The Version that an adapter's objects come from.
    pub(crate) fn source_of(&self, adapter: &str) -> VersionId {
        self.lenders.get(adapter).copied().unwrap_or(self.id)
    }

    /// The number to hold against an operation's safety Version: a higher one was read after that operation.
    pub(crate) fn rank(&self) -> VersionId {
        self.read_before.unwrap_or(self.id)
    }

    pub(super) fn is_among(&self, versions: &[Self]) -> bool {
        versions.iter().any(|version| version.id == self.id)
    }
}
