//! Keeps two projects from writing to one remote world, where there are no locks.
//!
//! A writer leaves a file of its own in the world, and then looks for another's. Two at the same moment may both stand
//! back, but never both go on. The file stays until the commit has ended, however long a broken connection delays that.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result, WorldError};
use crate::storage::durable::{self, absent_as_none};
use crate::storage::location::Location;

const PREFIX: &str = ".mapledger-writing-";

pub(super) struct Claim<'a> {
    world: &'a Location,
    /// In the journal. It has the name of this project's file, from before that is made until it is gone.
    note: PathBuf,
}

impl<'a> Claim<'a> {
    pub fn new(world: &'a Location, journal: &Path) -> Self {
        Self { world, note: journal.join("claim") }
    }

    fn own_name(&self) -> Result<Option<String>> {
        absent_as_none(fs::read_to_string(&self.note)).when("read", &self.note)
    }

    /// Even if it fails, it has to be released.
    pub fn take(&self) -> Result<()> {
        let name = self.own_name()?.unwrap_or_else(|| format!("{PREFIX}{}", super::unique_name()));
        durable::replace_confirmed(&self.note, |note| note.write_all(name.as_bytes()))?;
        self.world.join(name).write(b"")?;
        self.require_no_other()
    }

    pub fn require_no_other(&self) -> Result<()> {
        let own = self.own_name()?;
        match self.world.names()?.into_iter().find(|name| name.starts_with(PREFIX) && Some(name) != own.as_ref()) {
            Some(other) => Err(WorldError::Claimed(self.world.join(other).name()).into()),
            None => Ok(()),
        }
    }

    pub fn release(&self) -> Result<()> {
        let Some(name) = self.own_name()? else { return Ok(()) };
        self.world.join(name).remove_if_made()?;
        fs::remove_file(&self.note).when("remove", &self.note)
    }
}
