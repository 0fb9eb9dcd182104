//! What adapters declare about their ids. It holds if either snapshot has it, so that old Versions gain from it.

use super::fields::same_packed;
use crate::model::{AdapterStamp, Header, RecordRef, UNREADABLE, id, links};

#[derive(Clone, Copy)]
pub(crate) struct IdRules<'a>([&'a Header; 2]);

impl<'a> IdRules<'a> {
    pub fn new(a: &'a Header, b: &'a Header) -> Self {
        Self([a, b])
    }

    /// `id` is that of an adapter or of one of its objects, here and below.
    fn stamps(self, id: &str) -> impl Iterator<Item = &'a AdapterStamp> {
        self.0.map(|header| header.adapters.get(id::adapter(id))).into_iter().flatten()
    }

    pub fn reuses_ids(self, id: &str) -> bool {
        self.stamps(id).any(|stamp| stamp.reuses_ids)
    }

    pub fn has_identity(self, id: &str) -> bool {
        self.stamps(id).any(|stamp| !stamp.identity.is_empty())
    }

    /// The keys that are declared as links. One may come twice.
    pub fn links(self, id: &str) -> impl Iterator<Item = &'a String> {
        self.stamps(id).flat_map(|stamp| &stamp.links)
    }

    /// Whether two records differ in a property that never changes for one object.
    pub fn tells_apart(self, a: RecordRef<'_>, b: RecordRef<'_>) -> bool {
        let differ_in = |key: &String| {
            let (a, b) = (links::values(a, key), links::values(b, key));
            a.len() != b.len() || a.iter().zip(&b).any(|(&a, &b)| !same_packed(a, b))
        };
        self.stamps(a.id).flat_map(|stamp| &stamp.identity).any(differ_in)
            && a.kind() != UNREADABLE
            && b.kind() != UNREADABLE
    }
}
