//! What each world and map keeps track of from one operation to the next: its bindings and its drift baseline.

use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::{OperationMark, Store, damaged_part};
use crate::changes::plan::Bindings;
use crate::error::Result;
use crate::model::{Place, Snapshot};

/// What a place keeps track of from one operation to the next.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Tracking {
    pub bindings: Bindings,
    /// Each object as the last deploy that selected it left it.
    pub baseline: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
struct StoredTracking {
    bindings: Bindings,
    /// An attachment of its own, so that it need not be stored again when only the bindings change.
    baseline: Option<u64>,
}

impl Store {
    pub(crate) fn tracking(&self, place: &Place) -> Result<Tracking> {
        self.read(|catalog| self.attached_tracking(catalog.tracking_of(place)))
    }

    /// Replaces a place's tracking, on the word of a reading that began at `read_at`.
    ///
    /// It does nothing if the tracking is no longer `old`, or if an operation since may have outdated the reading.
    pub(crate) fn revise_tracking(
        &mut self,
        place: &Place,
        read_at: OperationMark,
        old: &Tracking,
        new: &Tracking,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        self.write(|store, catalog| {
            if !store.has_operation_since(read_at, place)?
                && store.attached_tracking(catalog.tracking_of(place))? == *old
            {
                let attachment = store.attach_tracking(catalog, place, new)?;
                catalog.set_tracking(place, attachment);
            }
            Ok(())
        })
    }

    /// Stores a tracking without yet making it the place's. What it has in common with the present one is shared.
    ///
    /// Gives its attachment, or `None` if the place has never had anything to keep track of.
    pub(super) fn attach_tracking(&self, catalog: &mut Catalog, place: &Place, new: &Tracking) -> Result<Option<u64>> {
        let present_attachment = catalog.tracking_of(place);
        let present = self.attached_tracking(present_attachment)?;
        if present == *new {
            return Ok(present_attachment);
        }
        let baseline = match (&new.baseline, present_attachment) {
            (None, _) => None,
            (Some(_), Some(attachment)) if present.baseline == new.baseline => self.baseline_attachment(attachment)?,
            (Some(baseline), _) => Some(self.attach_snapshot(catalog, baseline)?),
        };
        let stored = StoredTracking { bindings: new.bindings.clone(), baseline };
        Ok(Some(self.attach_json(catalog, &stored)?))
    }

    /// With no attachment, the tracking is empty.
    pub(super) fn attached_tracking(&self, attachment: Option<u64>) -> Result<Tracking> {
        let Some(attachment) = attachment else { return Ok(Tracking::default()) };
        let stored: StoredTracking =
            self.attached_json(attachment)?.ok_or_else(|| damaged_part("the list of bindings"))?;
        let baseline = match stored.baseline {
            Some(number) => Some(self.attached_snapshot(number)?.ok_or_else(|| damaged_part("the drift baseline"))?),
            None => None,
        };
        Ok(Tracking { bindings: stored.bindings, baseline })
    }

    /// The attachment that holds the baseline of the tracking in attachment `tracking`.
    pub(super) fn baseline_attachment(&self, tracking: u64) -> Result<Option<u64>> {
        Ok(self.attached_json::<StoredTracking>(tracking)?.and_then(|stored| stored.baseline))
    }
}
