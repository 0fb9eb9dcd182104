//! Exact differences between snapshots, which travel as files and apply with no world.

mod apply;
mod create;

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;

use crate::model::{AdapterStamp, Bounds, Key, RecordBuf, Table, Value};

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
    pub(crate) resources: Edits<String>,
    pub(crate) kernel: Edits<String>,
    pub(crate) header: HeaderEdits,
}

/// `None` leaves a field alone, and `Some(None)` unsets it.
pub(crate) type Edit<T> = Option<Option<T>>;

/// A position and an angle, each of which may be absent.
pub(crate) type Transform = [Option<[f64; 3]>; 2];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Modification {
    pub id: String,
    pub kind: Option<String>,
    pub label: Edit<BString>,
    pub parent: Edit<String>,
    pub transform: Edit<Transform>,
    pub bounds: Edit<Bounds>,
    pub extra: Edit<Table>,
    pub properties: Edits<Key>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edits<K> {
    pub set: BTreeMap<K, Value>,
    pub unset: Vec<K>,
}

impl<K> Default for Edits<K> {
    fn default() -> Self {
        Self { set: BTreeMap::new(), unset: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct HeaderEdits {
    pub map: Option<String>,
    pub world: Edit<String>,
    pub session: Edit<String>,
    pub adapters: Option<BTreeMap<String, AdapterStamp>>,
    pub partial: Option<bool>,
    pub sliced: Option<bool>,
}
