//! How a [`SavedWorld`] is read, written, committed and mended.

use std::collections::BTreeSet;

use super::SavedWorld;
use super::files::FileChanges;
use super::journal::{CommitVerdict, JournalFolder};
use crate::advice::{Hint, Warning};
use crate::changes::plan::{Placed, Placement};
use crate::error::{AdapterError, AdapterFault, Error, Result};
use crate::model::registry::Registry;
use crate::model::{Record, Records, Scope, Snapshot};
use crate::storage::store::OperationState;
use crate::worlds::lock::WorldLock;
use crate::worlds::{Batch, Commit, Journal, World, Written};

impl SavedWorld {
    fn journal_folder(&self) -> JournalFolder {
        let folder = self.folder();
        JournalFolder::new(&folder.root, &folder.state, &self.scripts.header.place().world)
    }

    /// Takes the lock, once any commit that a crash interrupted has been completed or rolled back.
    fn lock(&mut self, exclusive: bool) -> Result<WorldLock> {
        let root = self.folder().root.clone();
        let journal = self.journal_folder();
        let lock = WorldLock::take(&root, exclusive)?;
        if !journal.is_undecided() {
            return Ok(lock);
        }
        drop(lock);
        let lock = WorldLock::take(&root, true)?;
        for warning in journal.decide()? {
            self.scripts.warn(warning);
        }
        Ok(lock)
    }

    /// Starts Lua afresh, so that an adapter that keeps a file in a local cannot answer from that.
    ///
    /// It does not if the objects may exist only in Lua's memory, where a restart would lose them: with a fixture, with
    /// ids that last one session, or when no adapter has read anything from the disk.
    fn forget_cached_reads(&mut self) {
        let was_read = std::mem::take(&mut self.folder().was_read);
        if !was_read || self.scripts.runtime.setup.fixture.is_some() {
            return;
        }
        let Ok(registry) = self.scripts.registry() else { return };
        if registry.values().all(|adapter| adapter.stamp.scope == Scope::Persistent) {
            self.scripts.runtime.reset();
        }
    }

    /// An adapter may have caught a failure of the disk and carried on, so that failure overrides its result.
    fn unless_disk_failed<T>(&self, result: Result<T>) -> Result<T> {
        match self.folder().take_system_error() {
            Some(error) => Err(error),
            None => result,
        }
    }

    /// During a recovery, each adapter that fails is taken as empty, and the capture starts again without it.
    fn capture(&mut self, adapters: &[String]) -> Result<Snapshot> {
        let mut empty: BTreeSet<String> = self.recovered.difference(&self.written).cloned().collect();
        let mut was_damaged = false;
        let mut snapshot = loop {
            let readable: Vec<String> = adapters.iter().filter(|id| !empty.contains(*id)).cloned().collect();
            let captured = self.scripts.capture(&readable, false);
            match self.unless_disk_failed(captured) {
                Err(Error::Adapter(error)) if is_bad_source(&error) && !self.written.contains(&error.adapter) => {
                    if !self.may_recover || !empty.insert(error.adapter.clone()) {
                        return Err(error.with_further_hint(Hint::Recover).into());
                    }
                    self.scripts.warn(Warning::TakenAsEmpty(error.to_string()));
                    was_damaged = true;
                }
                captured => break captured?,
            }
        };
        let registry = self.scripts.registry()?;
        for id in adapters.iter().filter(|id| empty.contains(*id)) {
            snapshot.header.adapters.insert(id.clone(), registry[id].stamp.clone());
        }
        if was_damaged {
            self.recovered.extend(empty);
        }
        Ok(snapshot)
    }
}

fn is_bad_source(error: &AdapterError) -> bool {
    matches!(error.fault, AdapterFault::Raised | AdapterFault::NotReady)
}

impl World for SavedWorld {
    fn adapters(&mut self) -> Result<Registry> {
        self.scripts.registry()
    }

    fn read(&mut self, adapters: &[String]) -> Result<Snapshot> {
        let adapters = self.scripts.installed(adapters)?;
        if self.folder().is_writable() {
            return self.capture(&adapters);
        }
        let _lock = self.lock(false)?;
        self.forget_cached_reads();
        self.recovered.clear();
        let snapshot = self.capture(&adapters);
        self.folder().close();
        snapshot
    }

    fn write(&mut self, batch: &Batch<'_>) -> Written {
        self.written.extend(batch.steps.iter().map(|step| step.adapter().to_owned()));
        self.folder().database.may_replace = self.may_recover;
        let written = self.scripts.write(batch, &self.recovered);
        self.forget_cached_reads();
        Written { error: self.folder().take_system_error().or(written.error), ..written }
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn begin(&mut self) -> Result<()> {
        if let Some(precondition) = &self.precondition {
            precondition()?;
        }
        self.lock = Some(self.lock(true)?);
        self.forget_cached_reads();
        self.recovered.clear();
        self.folder().open_for_writing();
        Ok(())
    }

    /// An operation commits this way only through a wrapper that hides the journal. Nobody will close it then.
    fn commit(&mut self) -> Result<()> {
        let journal = self.journal_folder();
        // `begin` has settled any commit that a crash interrupted, but its verdict must not pass for this one's.
        journal.close_if_decided()?;
        let committed = self.commit_operation(Commit::default());
        // A journal that cannot be closed now is closed by the next commit.
        drop(journal.close_if_decided());
        // This fails, as it should, unless the journal was all that the folder held.
        drop(std::fs::remove_dir(&self.folder().state));
        committed
    }

    fn end(&mut self) {
        if !self.written.is_empty() && !self.is_committed {
            // The adapters' tables may hold what was rolled back.
            self.scripts.runtime.reset();
        }
        self.folder().close();
        self.lock = None;
        self.is_committed = false;
        self.may_recover = false;
        self.recovered.clear();
        self.written.clear();
    }

    fn upgrade_records(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<Record>> {
        self.scripts.upgrade(adapter, from, records)
    }

    fn place_records(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>> {
        self.scripts.place(adapter, records, placement)
    }

    fn adapt_records(&mut self, adapter: &str, records: &Records) -> Result<Vec<Result<Record, String>>> {
        // A source that was taken as empty is built anew from the records, so there is nothing to adapt them to.
        if self.recovered.contains(adapter) {
            return Ok(records.iter().map(Ok).collect());
        }
        let is_in_operation = self.folder().is_writable();
        let _lock = if is_in_operation { None } else { Some(self.lock(false)?) };
        let adapted = self.scripts.adapt(adapter, records);
        let adapted = self.unless_disk_failed(adapted);
        if !is_in_operation {
            self.folder().close();
        }
        adapted
    }

    fn take_warnings(&mut self) -> Vec<Warning> {
        self.scripts.take_warnings()
    }

    fn journal(&mut self) -> Option<&mut dyn Journal> {
        Some(self)
    }
}

impl Journal for SavedWorld {
    fn read_for_recovery(&mut self, adapters: &[String]) -> Result<Snapshot> {
        self.may_recover = true;
        let snapshot = self.read(adapters);
        // Within an operation, its writes may go on to replace what was damaged.
        self.may_recover = self.lock.is_some();
        snapshot
    }

    fn has_rebuilt_source(&self) -> bool {
        !self.recovered.is_disjoint(&self.written)
    }

    fn hidden_flaws(&self) -> Result<Vec<Warning>> {
        let retyped = self.retyped_columns()?.into_iter().filter(|column| column.is_blob_to_text());
        Ok(retyped.map(|column| Warning::TextInPlaceOfBlobs(column.name)).collect())
    }

    fn commit_operation(&mut self, commit: Commit) -> Result<()> {
        let journal = self.journal_folder();
        let keeps_files = commit.files_kept_by.is_some() || self.has_rebuilt_source();
        let reinstated = match commit.files_kept_by {
            Some(operation) => journal.kept_files(operation)?,
            None => FileChanges::new(),
        };
        if !keeps_files && !self.folder().has_writes() {
            self.scripts.warn(Warning::OnlyInMemory);
        }
        let late_failure = self.folder().commit(&journal, commit.operation, keeps_files, reinstated)?;
        self.is_committed = true;
        if let Some(warning) = late_failure {
            self.scripts.warn(warning);
        }
        if keeps_files {
            self.scripts.warn(Warning::FilesKept(journal.kept_folder(commit.operation)));
        }
        Ok(())
    }

    fn close(&mut self, log: &mut dyn FnMut(u64, OperationState) -> Result<()>) -> Result<()> {
        let journal = self.journal_folder();
        if !journal.exists() {
            return Ok(());
        }
        let _lock = if self.lock.is_none() { Some(self.lock(true)?) } else { None };
        if let Some(CommitVerdict { operation, state }) = journal.verdict()? {
            log(operation, state)?;
            if !self.is_committed && state == OperationState::Done {
                self.scripts.warn(Warning::InterruptedAndLogged);
            }
        }
        journal.close_if_decided()
    }
}
