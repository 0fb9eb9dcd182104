//! An adapter may say that nothing is saved yet. The history tells whether that is so, or its source has been lost.

use super::call::{Call, OpenWorld};
use crate::advice::{Hint, Warning};
use crate::error::{AdapterError, AdapterFault, Error, Result, StoreError};
use crate::model::spelling::count;
use crate::model::terrain::{MAP_ADAPTER, MAP_FILE};
use crate::model::{Snapshot, UNREADABLE, VersionId};
use crate::storage::store::{Name, UndoRecord};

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
        let name = Name::parse("latest", &*self.workspace.settings.clock)?;
        let store = self.store()?;
        let latest = match store.resolve(&name, Some(&opened.place())) {
            Err(Error::Store(StoreError::NotFound { .. })) => return Ok(()),
            resolved => resolved?,
        };
        // A damaged Version must not keep new ones from being stored.
        let Ok(mut recorded) = store.snapshot(&latest) else { return Ok(()) };
        if let Some(map) = recorded.header.terrain().filter(|map| lacks_map && map.blocks > 0) {
            return Err(lost(MAP_ADAPTER, MAP_FILE, latest.id, count(map.blocks, "map block")));
        }
        // A restore to a time before the source may have taken it away since.
        for operation in store.operations_since(latest.id)?.iter().filter(|operation| operation.place == latest.place) {
            if let Ok(UndoRecord { trace, .. }) = store.undo_record(operation) {
                recorded = recorded.keeping(|record| !trace.touched.contains(record.id));
            }
        }
        let Some(LostSource { adapter, source, objects }) = lost_sources(opened, now, &recorded).into_iter().next()
        else {
            return Ok(());
        };
        Err(lost(&adapter, &source, latest.id, count(objects, "object")))
    }
}

fn lost(adapter: &str, source: &str, latest: VersionId, content: String) -> Error {
    let message = format!("{source} is gone, and Version {latest} has {content} there");
    AdapterError::new(AdapterFault::Raised, adapter, message)
        .with_hint(Hint::Recover)
        .with_further_hint(Hint::AcceptLoss)
        .into()
}
