//! An adapter may say that nothing is saved yet. The history tells whether that is so, or its source has been lost.

use super::call::{Call, OpenWorld};
use crate::advice::{Hint, Warning};
use crate::error::{AdapterError, AdapterFault, Error, Result, StoreError};
use crate::model::spelling::count;
use crate::model::terrain::{MAP_ADAPTER, MAP_FILE};
use crate::model::{Place, RecordRef, Records, Snapshot, UNREADABLE, VersionId};
use crate::storage::store::{Name, Operation, OperationState, UndoRecord, Version};

/// A source that is gone, with objects that a Version has.
pub(super) struct LostSource {
    adapter: String,
    source: String,
    objects: usize,
}

impl From<LostSource> for Warning {
    fn from(LostSource { adapter, source, objects }: LostSource) -> Self {
        Self::SourceLost { adapter, source, objects }
    }
}

/// The adapters that have found no source and no object in the world's last reading, but have objects in `recorded`.
pub(super) fn lost_sources(opened: &OpenWorld, now: &Snapshot, recorded: &Snapshot) -> Vec<LostSource> {
    let readable = |snapshot: &Snapshot, adapter: &str| {
        snapshot.records.of_adapter(adapter).filter(|record| record.kind() != UNREADABLE).count()
    };
    let emptied = opened.unsaved().iter().filter(|(adapter, _)| readable(now, adapter) == 0);
    let sources = emptied.map(|(adapter, source)| LostSource {
        adapter: adapter.clone(),
        source: source.clone(),
        objects: readable(recorded, adapter),
    });
    sources.filter(|lost| lost.objects > 0).collect()
}

impl Call<'_> {
    /// Fails if a capture would put a lost source into the history as an empty one.
    pub fn require_no_lost_source(&mut self, opened: &OpenWorld, now: &Snapshot) -> Result<()> {
        let lacks_map = now.header.terrain().is_some_and(|map| map.layout.is_none());
        if opened.unsaved().is_empty() && !lacks_map {
            return Ok(());
        }
        let Some((latest, operations)) = self.since_last_capture(&opened.place())? else { return Ok(()) };
        let store = self.store()?;
        // A damaged Version must not keep new ones from being stored.
        let Ok(mut recorded) = store.snapshot(&latest) else { return Ok(()) };
        if let Some(map) = recorded.header.terrain().filter(|map| lacks_map && map.blocks > 0) {
            return Err(lost(
                MAP_ADAPTER,
                MAP_FILE,
                &format!("Version {} has", latest.id),
                count(map.blocks, "map block"),
            ));
        }
        // A restore may have taken the source away since, or filled it.
        let mut witness = format!("Version {} has", latest.id);
        for operation in operations.iter().rev() {
            if let Ok(UndoRecord { trace, left, .. }) = store.undo_record(operation) {
                let is_untouched =
                    |record: &RecordRef<'_>| !trace.touched.contains(record.id) && !left.records.contains(record.id);
                recorded.records =
                    Records::of(recorded.records.packed().filter(is_untouched).chain(left.records.packed()));
                witness = format!("the {} left", operation.description);
            }
        }
        let Some(LostSource { adapter, source, objects }) = lost_sources(opened, now, &recorded).into_iter().next()
        else {
            return Ok(());
        };
        Err(lost(&adapter, &source, &witness, count(objects, "object")))
    }

    /// Says so if an operation has written to a place since its last capture. With a `version`, only if that is the capture.
    pub fn warn_of_uncaptured_operation(&mut self, place: &Place, version: Option<VersionId>) -> Result<()> {
        let since = self.since_last_capture(place)?.filter(|(latest, _)| version.is_none_or(|id| id == latest.id));
        let newest = since.and_then(|(_, operations)| operations.into_iter().next());
        self.warn_once(newest.map(|operation| Warning::OperationUncaptured(operation.description)));
        Ok(())
    }

    /// A place's latest Version, and the operations that have written there since, newest first.
    fn since_last_capture(&mut self, place: &Place) -> Result<Option<(Version, Vec<Operation>)>> {
        let name = Name::parse("latest", &*self.workspace.settings.clock)?;
        let store = self.store()?;
        let latest = match store.resolve(&name, Some(place)) {
            Err(Error::Store(StoreError::NotFound { .. })) => return Ok(None),
            resolved => resolved?,
        };
        let mut operations = store.operations_since(latest.id)?;
        operations.retain(|operation| operation.place == latest.place && operation.state != OperationState::Void);
        Ok(Some((latest, operations)))
    }
}

fn lost(adapter: &str, source: &str, witness: &str, content: String) -> Error {
    let message = format!("{source} is gone, and {witness} {content} there");
    AdapterError::new(AdapterFault::Raised, adapter, message)
        .with_hint(Hint::Recover)
        .with_further_hint(Hint::AcceptLoss)
        .into()
}
