//! What an operation needs of a world, whether that is a folder, a running game or a program's own state.

use super::batch::{Batch, Written};
use crate::advice::Warning;
use crate::changes::plan::{Placed, Placement};
use crate::error::Result;
use crate::model::registry::Registry;
use crate::model::{Record, Records, Snapshot};
use crate::storage::store::OperationState;

/// One map of one server. `examples/rust_world.rs` puts a Rust game behind it.
///
/// An operation calls `begin`, `read`, `write`, `read` again to verify, `commit`, and always `end`.
///
/// A world that wraps another should pass on every method, the provided ones too.
pub trait World {
    /// What each adapter can do.
    fn adapters(&mut self) -> Result<Registry>;

    /// The state that these adapters see; that all of them see if none is named.
    fn read(&mut self, adapters: &[String]) -> Result<Snapshot>;

    /// Carries out a plan's steps, usually through [`Batch::run`].
    fn write(&mut self, batch: &Batch<'_>) -> Written;

    /// Whether writes stay invisible to others until `commit`, and are dropped by an `end` without it.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Makes the reads and writes that follow those of this map. The lock, and what is yet to be committed, stay.
    ///
    /// Only an atomic world that holds several maps is ever turned to another than its own.
    fn turn_to(&mut self, _map: &str) {}

    /// Keeps other writers out until `end`.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the writes last.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets other writers in.
    fn end(&mut self) {}

    /// The records that version `from` of an adapter captured, as the installed version would have them.
    ///
    /// It is called only for an adapter that [can upgrade](crate::Adapter::can_upgrade).
    fn upgrade_records(&mut self, _adapter: &str, _from: u32, records: &Records) -> Result<Vec<Record>> {
        Ok(records.iter().collect())
    }

    /// Adjusts or refuses each record that a migration has moved, in order.
    ///
    /// It is called only for an adapter that [can place](crate::Adapter::can_place).
    fn place_records(&mut self, _adapter: &str, records: &Records, _placement: &Placement) -> Result<Vec<Placed>> {
        Ok(records.iter().map(Ok).collect())
    }

    /// Each recorded object as this world would now hold it, or why it cannot, in order. Ids must stay as they are.
    ///
    /// It is called after `read`, with objects that differ from the world's or are absent, and only for an adapter that
    /// [can adapt](crate::Adapter::can_adapt).
    fn adapt_records(&mut self, _adapter: &str, records: &Records) -> Result<Vec<Result<Record, String>>> {
        Ok(records.iter().map(Ok).collect())
    }

    /// What the world has had to say since this was last called.
    fn take_warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }

    /// The part of a world whose commits survive a crash. An operation commits through it, if there is one.
    fn journal(&mut self) -> Option<&mut dyn Journal> {
        None
    }
}

/// What a world of saved data can do beyond [`World`]: mend a damaged source, and end an interrupted commit.
pub trait Journal {
    /// As [`World::read`], but an adapter whose source is missing or damaged has no objects.
    ///
    /// Between `begin` and `end`, a write to such an adapter then builds its source anew.
    fn read_for_recovery(&mut self, adapters: &[String]) -> Result<Snapshot>;

    /// Whether a recovery has built a source anew so far, so that the commit will keep the files that it replaces.
    fn has_rebuilt_source(&self) -> bool;

    /// The adapters that the last reading took as empty, and that no step has written to.
    fn unmended_adapters(&self) -> Vec<String> {
        Vec::new()
    }

    /// How the writes so far differ from what was meant, in ways that no reading shows.
    fn hidden_flaws(&self) -> Result<Vec<Warning>> {
        Ok(Vec::new())
    }

    /// What to know before approving a write to the world as it was last read, such as what a recovery would lose.
    fn cautions(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// The other maps that are named in what the adapters have read since `begin`.
    fn neighbouring_maps(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// What those of `adapters` that work there see on another map, with the writes so far. `None` if none does.
    fn read_other_map(&mut self, _map: &str, _adapters: &[String]) -> Option<Snapshot> {
        None
    }

    /// As [`World::commit`], but the journal stays until [`Journal::close`].
    fn commit_operation(&mut self, commit: Commit) -> Result<()>;

    /// Completes or rolls back the last commit if it is still open, tells `log` how it ended, and forgets it.
    fn close(&mut self, log: &mut dyn FnMut(u64, OperationState) -> Result<()>) -> Result<()>;
}

/// What a [`Journal`] needs to know of the operation that it commits.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Commit {
    /// The operation's number in the log, for the command that finds it interrupted.
    pub operation: u64,
    /// An earlier operation, whose kept files this commit puts back.
    pub files_kept_by: Option<u64>,
}
