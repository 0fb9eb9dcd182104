//! Where a plan's records come from, and who they are.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Life, Roster};
use crate::model::{Place, VersionId, id};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub place: Place,
    /// The rank of the Version that they are from, if that is known.
    pub version: Option<VersionId>,
    /// When they were like this, if they are from a backup. A plan has its `roster` instead.
    #[serde(skip)]
    pub backup_time: Option<Timestamp>,
    /// In a migration, how they are placed.
    pub placement: Option<String>,
    /// The adapters whose records are from another Version than `version`, with that Version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub borrowed: BTreeMap<String, VersionId>,
    /// Their lives, as the world names them. A plan file of format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roster: Option<Roster>,
    /// The lives that the admin takes for other objects than the world's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set_apart: BTreeMap<Life, Apart>,
}

/// A recorded object that the admin has told from the world's object of its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Apart {
    /// Its new name.
    pub life: Life,
    /// The rank of the last Version that holds it just as recorded. A later one may hold the other object.
    pub last_seen: Option<VersionId>,
}

impl Source {
    pub fn new(place: Place, version: Option<VersionId>) -> Self {
        Self {
            place,
            version,
            backup_time: None,
            placement: None,
            borrowed: BTreeMap::new(),
            roster: None,
            set_apart: BTreeMap::new(),
        }
    }

    /// The Version that the record with this id is from.
    pub fn version_of(&self, record: &str) -> Option<VersionId> {
        self.borrowed.get(id::adapter(record)).copied().or(self.version)
    }

    pub fn life_of<'a>(&'a self, record: &'a str) -> &'a str {
        self.roster.as_ref().map_or(record, |roster| roster.life_of(record))
    }
}
