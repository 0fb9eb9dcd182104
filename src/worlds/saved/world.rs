//! How a [`SavedWorld`] is read, written, committed and mended.

use std::collections::BTreeSet;

use super::SavedWorld;
use super::claim::Claim;
use super::files::FileChanges;
use super::journal::{CommitVerdict, JournalFolder};
use crate::advice::{Hint, Loss, Warning};
use crate::changes::nodes::MapEdit;
use crate::changes::plan::{Outcome, Placed, Placement};
use crate::error::{AdapterError, AdapterFault, Error, Result};
use crate::model::registry::Registry;
use crate::model::{Record, Records, Scope, Snapshot};
use crate::storage::store::OperationState;
use crate::worlds::lock::WorldLock;
use crate::worlds::map::{LuantiMap, is_read_with};
use crate::worlds::{Batch, Commit, Journal, World, Written};

impl SavedWorld {
    fn journal_folder(&self) -> JournalFolder {
        let folder = self.folder();
        JournalFolder::new(&folder.root, folder.mirror.clone(), &folder.state, &self.scripts.header.place().world)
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

    /// A remote world may be half written by another project. One look serves all the maps of a reading.
    fn require_unclaimed(&mut self) -> Result<()> {
        if !self.was_unclaimed {
            self.journal_folder().claim().iter().try_for_each(Claim::require_no_other)?;
            self.was_unclaimed = true;
        }
        Ok(())
    }

    /// Starts Lua afresh, so that an adapter that keeps a file in a local cannot answer from that.
    ///
    /// It does not if the objects may exist only in Lua's memory, where a restart would lose them: with a fixture that
    /// does not load and save them, with ids that last one session, or when nothing has been read from the disk.
    fn forget_cached_reads(&mut self) {
        let was_read = std::mem::take(&mut self.folder().was_read);
        let is_on_disk = if self.scripts.runtime.setup.fixtures.is_empty() {
            was_read
        } else {
            let folder = self.folder();
            folder.was_read_by_fixture && (!self.has_written() || folder.has_writes())
        };
        if !is_on_disk {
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

    /// Runs the adapters on one state of the database.
    fn capture_one_state(&mut self, adapters: &[String]) -> Result<Snapshot> {
        let reading = self.folder().database.reading.clone();
        loop {
            let renewals = reading.renewals();
            let captured = self.scripts.capture(adapters, false);
            let captured = self.unless_disk_failed(captured);
            if reading.renewals() == renewals || !captured.as_ref().err().is_none_or(may_be_of_mixed_states) {
                return captured;
            }
            self.forget_cached_reads();
        }
    }

    /// As [`Self::capture_one_state`], but a recovery that finds the database damaged goes on with what can be saved.
    fn capture_or_salvage(&mut self, adapters: &[String]) -> Result<Snapshot> {
        if !self.may_recover || self.has_written() || self.database_losses.is_some() {
            return self.capture_one_state(adapters);
        }
        self.folder().database.noted_queries = Some(BTreeSet::new());
        let captured = self.capture_one_state(adapters);
        if matches!(captured, Err(Error::World(_))) {
            return captured;
        }
        let mut folder = self.folder();
        let memory_limit = folder.memory_limit;
        folder.database.check_queried_tables(memory_limit)?;
        if folder.database.is_missing_or_damaged() && folder.is_writable() {
            folder.database.require_replaceable(&folder.root)?;
        }
        if !folder.database.is_damaged() {
            return captured;
        }
        let losses = folder.salvage_database()?;
        drop(folder);
        self.database_losses = Some(losses);
        self.forget_cached_reads();
        self.capture_one_state(adapters)
    }

    /// Whether the last reading was of what could be saved of a damaged database.
    fn has_salvaged(&self) -> bool {
        self.database_losses.as_ref().is_some_and(|losses| *losses != [Loss::Everything])
    }

    /// Suggests a recovery, if the adapter's source seems to be missing or damaged.
    fn with_advice(&self, error: AdapterError) -> Error {
        if self.folder().is_source_suspect() { error.with_further_hint(Hint::Recover).into() } else { error.into() }
    }

    /// During a recovery, each adapter that fails is taken as empty, and the capture starts again without it.
    fn capture(&mut self, adapters: &[String]) -> Result<Snapshot> {
        let mut empty = BTreeSet::new();
        let mut snapshot = loop {
            let readable: Vec<String> = adapters.iter().filter(|id| !empty.contains(*id)).cloned().collect();
            match self.capture_or_salvage(&readable) {
                Err(Error::Adapter(error)) if is_bad_source(&error) && !self.written.contains(&error.adapter) => {
                    if !self.may_recover || !empty.insert(error.adapter.clone()) {
                        return Err(self.with_advice(*error));
                    }
                    if !self.recovered.contains(&error.adapter) {
                        self.scripts.warn(Warning::TakenAsEmpty(error.to_string()));
                    }
                }
                captured => break captured?,
            }
        };
        let uses_database = self.folder().database.was_queried();
        self.uses_database = uses_database;
        let registry = self.scripts.registry()?;
        for id in adapters.iter().filter(|id| empty.contains(*id)) {
            snapshot.header.adapters.insert(id.clone(), registry[id].stamp.clone());
        }
        // An adapter with no step of its own may read again, if another's steps have rebuilt a source that they share.
        self.recovered.retain(|adapter| self.written.contains(adapter));
        self.recovered.extend(empty);
        Ok(snapshot)
    }

    fn add_map(&mut self, mut snapshot: Snapshot, wanted: &[String]) -> Result<Snapshot> {
        let Some(map) = self.map.as_mut().filter(|_| is_read_with(wanted)) else { return Ok(snapshot) };
        if map.staged.is_none() && !map.server.catch_up() {
            map.warnings.push(Warning::MapNotSaved);
        }
        map.read_into(&mut snapshot, self.may_recover)?;
        Ok(snapshot)
    }

    /// Two databases cannot commit as one.
    fn stage_map(&mut self, edit: &MapEdit, total: usize) -> Result<()> {
        if self.folder().database.has_writes() {
            let hint = "Restore them one after the other, with --adapter.";
            return Err(Error::usage("the map and another database cannot be restored all or nothing", hint));
        }
        self.map.as_mut().map_or(Ok(()), |map| map.stage(edit, total))
    }
}

/// Whether another try on one state could end otherwise. One that ran into a limit would only take as long again.
fn may_be_of_mixed_states(error: &Error) -> bool {
    matches!(error, Error::Adapter(error) if error.fault != AdapterFault::Limit)
}

fn is_bad_source(error: &AdapterError) -> bool {
    matches!(error.fault, AdapterFault::Raised | AdapterFault::NotReady)
}

impl World for SavedWorld {
    fn adapters(&mut self) -> Result<Registry> {
        let mut registry = self.scripts.registry()?;
        registry.extend(self.map.as_ref().map(LuantiMap::entry));
        Ok(registry)
    }

    fn read(&mut self, wanted: &[String]) -> Result<Snapshot> {
        let adapters = self.scripts.installed(wanted)?;
        self.require_unclaimed()?;
        if self.folder().is_writable() {
            return self.capture(&adapters).and_then(|objects| self.add_map(objects, wanted));
        }
        let _lock = self.lock(false)?;
        self.forget_cached_reads();
        self.database_losses = None;
        self.recovered.clear();
        let objects = self.capture(&adapters);
        self.folder().close();
        self.add_map(objects?, wanted)
    }

    fn write(&mut self, batch: &Batch<'_>) -> Written {
        self.written.extend(batch.steps.iter().map(|step| step.adapter().to_owned()));
        self.folder().database.may_replace = self.may_recover;
        let mut written = self.scripts.write(batch, &self.recovered);
        written.error = match written.error {
            Some(Error::Adapter(error)) if !self.may_recover && self.folder().database.is_damaged() => {
                Some(error.with_further_hint(Hint::Recover).into())
            }
            other => other,
        };
        self.forget_cached_reads();
        written.error = self.folder().take_system_error().or(written.error);
        if let (Some((edit, total)), None) = (batch.map_edit, &written.error) {
            written.error = self.stage_map(edit, total).err();
            written.nodes.outcome = if written.error.is_none() { Outcome::Applied } else { Outcome::Skipped };
        }
        written
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn turn_to(&mut self, map: &str) {
        self.change_map(map);
    }

    fn begin(&mut self) -> Result<()> {
        if let Some(precondition) = &self.precondition {
            precondition()?;
        }
        self.lock = Some(self.lock(true)?);
        self.forget_cached_reads();
        self.recovered.clear();
        self.database_losses = None;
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
        if self.has_written() && !self.is_committed {
            // The adapters' tables may hold what was rolled back.
            self.scripts.runtime.reset();
        }
        self.folder().close();
        if let Some(map) = &mut self.map {
            map.staged = None;
        }
        self.lock = None;
        self.is_committed = false;
        self.may_recover = false;
        self.recovered.clear();
        self.written.clear();
        self.set_aside.clear();
        self.database_losses = None;
    }

    fn upgrade_records(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<Record>> {
        self.scripts.upgrade(adapter, from, records)
    }

    fn place_records(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>> {
        self.scripts.place(adapter, records, placement)
    }

    fn adapt_records(&mut self, adapter: &str, records: &Records) -> Result<Vec<Result<Record, String>>> {
        let is_in_operation = self.folder().is_writable();
        let _lock = if is_in_operation { None } else { Some(self.lock(false)?) };
        if !is_in_operation && self.has_salvaged() {
            self.folder().salvage_database()?;
        }
        let adapted = self.scripts.adapt(adapter, records, self.recovered.contains(adapter));
        let adapted = self.unless_disk_failed(adapted);
        if !is_in_operation {
            self.folder().close();
        }
        adapted
    }

    fn take_warnings(&mut self) -> Vec<Warning> {
        for warning in self.map.iter_mut().flat_map(|map| map.warnings.drain(..)) {
            self.scripts.warn(warning);
        }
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
        let is_in_operation = self.folder().is_writable();
        self.may_recover = is_in_operation;
        snapshot
    }

    fn has_rebuilt_source(&self) -> bool {
        self.has_salvaged() || self.has_written_recovered()
    }

    fn unmended_adapters(&self) -> Vec<String> {
        self.recovered.difference(&self.written).cloned().collect()
    }

    fn cautions(&self) -> Vec<Warning> {
        let folder = self.folder();
        let file = folder.root.join(&folder.database.name);
        let mut cautions = Vec::new();
        if let Some(losses) = self.database_losses.clone() {
            cautions.push(Warning::DatabaseRebuilt { file: file.clone(), losses });
        }
        if self.uses_database
            && let Some(holder) = folder.database.holder(&folder.root)
        {
            cautions.push(Warning::DatabaseOpen { file, holder });
        }
        cautions
    }

    fn hidden_flaws(&self) -> Result<Vec<Warning>> {
        let retyped = self.retyped_columns()?.into_iter().filter(|column| column.is_blob_to_text());
        let mut flaws: Vec<Warning> = retyped.map(|column| Warning::TextInPlaceOfBlobs(column.name)).collect();
        flaws.extend(self.unmended_adapters().into_iter().map(Warning::NotRebuilt));
        Ok(flaws)
    }

    fn neighbouring_maps(&mut self) -> Vec<String> {
        self.maps_in_sources()
    }

    fn read_other_map(&mut self, map: &str, adapters: &[String]) -> Option<Snapshot> {
        // Objects that are in a fixture's memory alone are new in each Lua state, and no write reaches them.
        let is_in_memory = !self.scripts.runtime.setup.fixtures.is_empty() && !self.folder().has_been_read();
        if is_in_memory { None } else { self.capture_other_map(map, adapters) }
    }

    fn commit_operation(&mut self, commit: Commit) -> Result<()> {
        let journal = self.journal_folder();
        let is_remote = self.folder().mirror.is_some();
        // On this machine, a map that is rebuilt keeps its old file beside it.
        let replaces_map = is_remote && self.map.as_ref().is_some_and(LuantiMap::is_rebuilding);
        let keeps_files = commit.files_kept_by.is_some() || self.has_rebuilt_source() || replaces_map;
        let mut more_files = match commit.files_kept_by {
            Some(operation) => journal.kept_files(operation)?,
            None => FileChanges::new(),
        };
        if let Some((path, content)) = self.map.as_ref().map_or(Ok(None), LuantiMap::owed_to_agent)? {
            more_files.insert(path, Some(content));
        } else if !keeps_files && !self.folder().has_writes() {
            self.scripts.warn(Warning::OnlyInMemory);
        }
        if let Some(map) = self.map.as_mut().filter(|_| is_remote) {
            more_files.extend(map.take_staged_file()?);
        }
        let mut map = self.map.take();
        let committed = self.folder().commit(&journal, commit.operation, keeps_files, more_files, map.as_mut());
        self.map = map;
        let late_failure = committed?;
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
