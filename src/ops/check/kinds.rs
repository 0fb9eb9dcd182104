//! The sorts of fault that a check knows.

use serde::Serialize;

/// The gravest first, which is the order that they are listed in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FindingKind {
    CaptureFailed,
    DuplicateId,
    InvalidRecord,
    /// The ids differ within one session.
    UnstableId,
    /// The ids differ in a new session, although the adapter says that they last.
    DishonestScope,
    /// An object or a value is missing from the first capture only.
    LateValue,
    /// A value changes although the world does not.
    VolatileValue,
    /// Removing one object gives its id to the next.
    ListPositionId,
    /// What was written does not read back.
    RoundtripFailed,
    OtherMapChanged,
    /// A write loses or changes a part of a file or a table that it is not for.
    SavedDataLost,
    StaleLink,
    ReadDiffers,
    StaleCache,
    SourceTakenAsEmpty,
    /// In a strict check, there was nothing to try.
    NoObjects,
    /// As `ListPositionId`, of an adapter that never writes.
    ListPositionRead,
    /// An object that is created again lacks a saved key that no record holds.
    UncapturedKey,
    /// A number changes, but within the tolerance.
    FloatNoise,
}

impl FindingKind {
    /// One of each name.
    pub const ALL: [Self; 18] = [
        Self::CaptureFailed,
        Self::DuplicateId,
        Self::InvalidRecord,
        Self::UnstableId,
        Self::DishonestScope,
        Self::LateValue,
        Self::VolatileValue,
        Self::ListPositionId,
        Self::RoundtripFailed,
        Self::OtherMapChanged,
        Self::SavedDataLost,
        Self::StaleLink,
        Self::ReadDiffers,
        Self::StaleCache,
        Self::SourceTakenAsEmpty,
        Self::NoObjects,
        Self::UncapturedKey,
        Self::FloatNoise,
    ];

    pub fn severity(self) -> Severity {
        match self {
            Self::ListPositionRead | Self::UncapturedKey | Self::FloatNoise => Severity::Warning,
            _ => Severity::Error,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::CaptureFailed => "capture_failed",
            Self::DuplicateId => "duplicate_id",
            Self::InvalidRecord => "invalid_record",
            Self::UnstableId => "unstable_id",
            Self::DishonestScope => "dishonest_scope",
            Self::LateValue => "late_value",
            Self::VolatileValue => "volatile_value",
            Self::RoundtripFailed => "roundtrip_failed",
            Self::ListPositionId | Self::ListPositionRead => "list_position_id",
            Self::OtherMapChanged => "other_map_changed",
            Self::SavedDataLost => "saved_data_lost",
            Self::StaleLink => "stale_link",
            Self::ReadDiffers => "read_differs",
            Self::StaleCache => "stale_cache",
            Self::SourceTakenAsEmpty => "source_taken_as_empty",
            Self::NoObjects => "no_objects",
            Self::UncapturedKey => "uncaptured_key",
            Self::FloatNoise => "float_noise",
        }
    }
}

/// How much a [`Finding`](super::Finding) matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The adapter's captures or writes cannot be trusted until it is mended.
    Error,
    /// What it captures is compared and restored rightly all the same.
    Warning,
}
