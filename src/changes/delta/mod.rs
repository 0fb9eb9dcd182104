//! Exact differences between snapshots, which travel as files and apply with no world.

mod apply;
mod create;

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;

use crate::model::{AdapterStamp, Bounds, Key, Record, RecordBuf, Table, Value};

/// The exact difference between two snapshots of one map.
///
/// ```
/// # use mapledger::*;
/// # let mut header = Header::new("arena");
/// # header.adapters.insert("turrets".into(), AdapterStamp::new(Scope::Persistent));
/// # let before = Snapshot::new(header.clone(), [])?;
/// # let after = Snapshot::new(header, [Record::new("turrets:north", "turret")])?;
/// let delta = Delta::between(&before, &after)?;
/// assert_eq!(delta.apply_strictly(&before)?.content_hash(), after.content_hash());
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Delta {
    pub(crate) base: Option<String>,
    pub(crate) destroyed: Vec<String>,
    pub(crate) created: Vec<RecordBuf>,
    pub(crate) modified: Vec<Modification>,
    /// Objects whose parent is meant to be missing or cyclic, as in a filtered export or a broken world.
    pub(crate) unrooted: BTreeSet<String>,
    pub(crate) resources: TableEdits<String>,
    pub(crate) kernel: TableEdits<String>,
    pub(crate) header: HeaderEdits,
}

/// What a delta does to a field that may be absent.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum FieldEdit<T> {
    #[default]
    Keep,
    Unset,
    Set(T),
}

impl<T> FieldEdit<T> {
    /// The edit that leaves a field as `new`.
    fn to(new: Option<T>, has_changed: bool) -> Self {
        match new {
            _ if !has_changed => Self::Keep,
            Some(value) => Self::Set(value),
            None => Self::Unset,
        }
    }

    /// What the field holds afterwards, if the edit changes it.
    pub fn outcome(&self) -> Option<Option<&T>> {
        match self {
            Self::Keep => None,
            Self::Unset => Some(None),
            Self::Set(value) => Some(Some(value)),
        }
    }

    fn applied_to(self, old: Option<T>) -> Option<T> {
        match self {
            Self::Keep => old,
            Self::Unset => None,
            Self::Set(value) => Some(value),
        }
    }
}

/// A record's `transform`, which a delta sets or unsets as a whole.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Pose {
    pub pos: Option<[f64; 3]>,
    pub ang: Option<[f64; 3]>,
}

impl Pose {
    fn of(record: &Record) -> Option<Self> {
        if record.pos.is_none() && record.ang.is_none() {
            None
        } else {
            Some(Self { pos: record.pos, ang: record.ang })
        }
    }
}

/// The edits to one record.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Modification {
    pub id: String,
    pub kind: Option<String>,
    pub label: FieldEdit<BString>,
    pub parent: FieldEdit<String>,
    pub transform: FieldEdit<Pose>,
    pub bounds: FieldEdit<Bounds>,
    pub extra: FieldEdit<Table>,
    pub properties: TableEdits<Key>,
}

/// The keys to set and to unset among properties or resources.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TableEdits<K> {
    pub set: BTreeMap<K, Value>,
    pub unset: Vec<K>,
}

impl<K> Default for TableEdits<K> {
    fn default() -> Self {
        Self { set: BTreeMap::new(), unset: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct HeaderEdits {
    pub map: Option<String>,
    pub world: FieldEdit<String>,
    pub session: FieldEdit<String>,
    pub adapters: Option<BTreeMap<String, AdapterStamp>>,
    pub partial: Option<bool>,
    pub sliced: Option<bool>,
}
