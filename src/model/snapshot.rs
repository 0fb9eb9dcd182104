//! The state of one map at one moment.

use std::collections::BTreeSet;

use super::header::Header;
use super::id;
use super::packed::Pack;
use super::record::{Record, RecordRef};
use super::records::{Records, RecordsBuilder};
use super::value::MAX_DEPTH;
use crate::model::SnapshotError;

/// All records and resources of one map of one world. Cloning it is cheap.
///
/// ```
/// use mapledger::{AdapterStamp, Header, Record, Scope, Snapshot};
///
/// let mut header = Header::new("arena");
/// header.adapters.insert("turrets".into(), AdapterStamp::new(Scope::Persistent));
/// let snapshot = Snapshot::new(header, [Record::new("turrets:north", "turret").with("ammo", 30)])?;
/// assert_eq!(snapshot.records().len(), 1);
/// # Ok::<(), mapledger::SnapshotError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    pub(crate) header: Header,
    pub(crate) records: Records,
}

impl Snapshot {
    /// Builds a snapshot. Every id must be unique and name an adapter in the header.
    pub fn new(header: Header, records: impl IntoIterator<Item = Record>) -> Result<Self, SnapshotError> {
        let bad = |id: &str, problem: &str| SnapshotError::BadRecord { id: id.to_owned(), problem: problem.to_owned() };
        for (id, value) in header.resources.iter().chain(&header.kernel) {
            if let Some(flaw) = header.flaw_in(id) {
                return Err(bad(id, flaw));
            }
            if value.depth() > MAX_DEPTH {
                return Err(bad(id, "is nested too deep"));
            }
        }
        let mut builder = RecordsBuilder::default();
        for record in records {
            if let Some(flaw) = record.flaw().or_else(|| header.flaw_in(&record.id)) {
                return Err(bad(&record.id, flaw));
            }
            builder.push(record.pack().as_ref());
        }
        Ok(Self { header, records: builder.finish().map_err(|id| bad(&id, "appears twice"))? })
    }

    /// The map, adapters and resources.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The objects.
    pub fn records(&self) -> &Records {
        &self.records
    }

    /// A BLAKE3 hash, in hex, of everything but the records' order, the world's name and the session.
    pub fn content_hash(&self) -> String {
        // BLAKE3 is several times faster on long inputs, so records are gathered first.
        const GATHER: usize = 1 << 17;
        let mut hasher = blake3::Hasher::new();
        let mut pending = self.header.pack();
        for record in self.records.packed() {
            pending.string(record.id.as_bytes());
            pending.extend_from_slice(record.body);
            if pending.len() >= GATHER {
                hasher.update(&pending[..GATHER]);
                pending.drain(..GATHER);
            }
        }
        hasher.update(&pending).finalize().to_hex().to_string()
    }

    /// The same snapshot with only some of its records.
    pub(crate) fn keeping(&self, keep: impl Fn(RecordRef<'_>) -> bool) -> Self {
        Self { header: self.header.clone(), records: Records::of(self.records.packed().filter(|record| keep(*record))) }
    }

    /// The snapshot that these adapters alone would have taken. With none named, all of it.
    pub(crate) fn of_adapters(&self, adapters: &[String]) -> Self {
        if adapters.is_empty() {
            return self.clone();
        }
        let wanted: BTreeSet<&str> = adapters.iter().map(String::as_str).collect();
        self.keeping_adapters(|adapter| wanted.contains(adapter))
    }

    /// The snapshot that all but these adapters would have taken.
    pub(crate) fn without_adapters(&self, adapters: &[String]) -> Self {
        if !adapters.iter().any(|adapter| self.header.adapters.contains_key(adapter)) {
            return self.clone();
        }
        self.keeping_adapters(|adapter| !adapters.iter().any(|unwanted| unwanted == adapter))
    }

    /// One snapshot from two that have no adapter in common.
    pub(crate) fn joined(self, part: Self) -> Self {
        let records = Records::of(self.records.packed().chain(part.records.packed()));
        let session = joint_session(&self.header, &part.header);
        let mut header = Header { session, sliced: self.header.sliced || part.header.sliced, ..self.header };
        header.adapters.extend(part.header.adapters);
        header.resources.extend(part.header.resources);
        header.kernel.extend(part.header.kernel);
        Self { header, records }
    }

    fn keeping_adapters(&self, keep: impl Fn(&str) -> bool) -> Self {
        let wanted = |id: &str| keep(id::adapter(id));
        let mut subset = self.keeping(|record| wanted(record.id));
        subset.header.adapters.retain(|id, _| wanted(id));
        subset.header.resources.retain(|id, _| wanted(id));
        subset.header.kernel.retain(|id, _| wanted(id));
        subset
    }
}

/// A header has one session, which must not vouch for ids that are from another.
fn joint_session(own: &Header, part: &Header) -> Option<String> {
    if !part.has_session_ids() || own.session == part.session {
        return own.session.clone();
    }
    if !own.has_session_ids() {
        return part.session.clone();
    }
    // No world is in this session, so the ids of both sides go unmatched.
    Some(format!("{}+{}", own.session.as_deref().unwrap_or_default(), part.session.as_deref().unwrap_or_default()))
}

impl Header {
    /// Whether the snapshot would hold this object if it had been there, so that its lack shows that it was not.
    pub(crate) fn would_hold(&self, object: RecordRef<'_>) -> bool {
        !self.partial && self.adapters.get(object.adapter()).is_some_and(|stamp| stamp.covers(object.pos()))
    }

    /// Why this snapshot cannot hold something with this id, if it cannot.
    pub(crate) fn flaw_in(&self, id: &str) -> Option<&'static str> {
        if self.adapters.contains_key(id::adapter(id)) { None } else { Some("belongs to no adapter in the header") }
    }
}
