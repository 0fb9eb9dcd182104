//! The kind and the next step of a [`SnapshotError`], which is itself defined beside the model.

use super::SnapshotError;
use crate::advice::Hint;
use crate::model::id;
use crate::model::terrain::MAP_ADAPTER;

impl SnapshotError {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "snapshot_validation_failed",
            Self::Malformed { .. } => "invalid_file",
            Self::BadRecord { .. } => "invalid_record",
            Self::DeltaConflict(_) => "delta_conflict",
            Self::NotPresent(_) => "not_present",
        }
    }

    pub(super) fn hints(&self) -> Vec<Hint> {
        match self {
            Self::Invalid(_) => vec![Hint::NothingChanged, "Mend these values, or the adapter's `types`.".into()],
            Self::Malformed { .. } => vec!["Mend the file, or make it again with the command that wrote it.".into()],
            Self::BadRecord { .. } => {
                vec!["An id is `adapter:localId`, is unique, and names an adapter in the header.".into()]
            }
            Self::DeltaConflict(_) => vec![Hint::RelaxDelta],
            Self::NotPresent(id) if id::adapter(id) == MAP_ADAPTER => {
                vec!["A node has a past once its part of the map has been generated and captured.".into()]
            }
            Self::NotPresent(_) => vec![Hint::ListIds],
        }
    }
}
