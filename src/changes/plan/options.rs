//! The choices that shape a restore.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::merge::Side;
use crate::model::filter::Filter;

/// What to restore, and how. The default restores every object and resource that differs, and no kernel state.
#[derive(Debug, Clone, Default)]
pub struct RestoreOptions {
    pub(crate) filter: Filter,
    pub(crate) keep_added: bool,
    pub(crate) keep_both: bool,
    pub(crate) rebuild: bool,
    /// For a deploy: whether the target's own changes stay, and who wins where both sides have changed a field.
    pub(crate) merge: bool,
    pub(crate) prefer: Option<Side>,
    /// The world's objects that stay although the snapshot lacks them.
    pub(crate) spared: BTreeSet<String>,
    pub(crate) kernel: Vec<String>,
    pub(crate) skip_refused: bool,
    /// Ids whose object is removed and created again although its type differs.
    pub(crate) replace: BTreeSet<String>,
    /// Why the world cannot hold a recorded object, by id.
    pub(crate) unfit: BTreeMap<String, String>,
    pub(crate) recover: bool,
    /// Whether the snapshot's own faults, such as dangling parents, are put back too, as in an undo.
    pub(crate) unvalidated: bool,
}

impl RestoreOptions {
    /// Restores only what the filter selects.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Leaves the objects that only the world has.
    pub fn keep_added(self, keep_added: bool) -> Self {
        Self { keep_added, ..self }
    }

    /// Takes each selected object that differs for another than the world's, and creates it beside that one.
    ///
    /// It is for adapters that reuse ids, and removes nothing.
    pub fn keep_both(self, keep_both: bool) -> Self {
        Self { keep_both, ..self }
    }

    /// Removes and creates every selected object and sets every selected resource, changed or not.
    pub fn rebuild(self, rebuild: bool) -> Self {
        Self { rebuild, ..self }
    }

    /// Also restores this piece of kernel state, such as `sim:tick`.
    pub fn kernel(mut self, id: impl Into<String>) -> Self {
        self.kernel.push(id.into());
        self
    }

    /// On saved data, takes an adapter whose source is missing or damaged as empty.
    pub fn recover(self, recover: bool) -> Self {
        Self { recover, ..self }
    }

    /// Applies the rest of a plan that refuses some objects.
    pub fn skip_refused(self, skip_refused: bool) -> Self {
        Self { skip_refused, ..self }
    }
}
