//! Dropping notes: those that are too old, and those of a player who is to be forgotten.

use std::io::{self, Read};
use std::time::Duration;

use jiff::Timestamp;

use super::chunks::IndexEdit;
use super::search::Chunk;
use super::{Activity, Fault, segments};
use crate::error::{IoContext, Result};
use crate::model::activity::{GapCause, Note, Player};
use crate::storage::clock::before;

impl Activity {
    /// Hides the notes that are older than `kept`, and drops them once the game's clock agrees.
    ///
    /// So a command that runs with a wrong clock loses none.
    pub fn expire(&mut self, now: Timestamp, kept: Duration) -> Result<()> {
        self.expiry = before(now, kept);
        let Some(last_heard) = self.cursor()?.and_then(|cursor| cursor.time) else { return Ok(()) };
        let before = before(now.min(last_heard), kept);
        if self.has_notes_before(before)? {
            self.write(|| {
                self.drop_notes(|chunk| chunk.earliest < before, |note| note.time < before)?;
                let values = (&self.world, before.as_millisecond());
                self.connection.execute("DELETE FROM gaps WHERE world = ? AND end <= ?", values)?;
                self.add_gap(None, before, GapCause::Expired)
            })?;
        }
        Ok(())
    }

    /// Erases all that has been taken in of a player, from the agent's files too. Gives how many notes that was.
    pub fn forget(&self, player: &Player) -> Result<usize> {
        let can_blank = self.segments.is_empty() || self.folder.can_overwrite()?;
        let dropped = self.write(|| {
            if can_blank {
                self.blank_segments()?;
            }
            let is_theirs = |chunk: &Chunk| chunk.player.id == player.id;
            // Without it, what they changed would pass for the work of whoever else was there.
            let spans = self.chunks(None)?.into_iter().filter(is_theirs).map(|chunk| (chunk.earliest, chunk.latest));
            if let Some((from, until)) = spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))) {
                self.add_gap(Some(from), until, GapCause::Forgotten)?;
            }
            self.drop_notes(is_theirs, |_| true)
        })?;
        if can_blank {
            return Ok(dropped);
        }
        let problem =
            io::Error::other("the history has forgotten them, but this server cannot change a part of a file");
        Err(problem).when("erase the newest notes in", &self.folder.name())
    }

    fn drop_notes(
        &self,
        looks_in: impl Fn(&Chunk) -> bool,
        is_dropped: impl Fn(&Note) -> bool,
    ) -> Result<usize, Fault> {
        let mut index = IndexEdit::default();
        let mut dropped = 0;
        for chunk in self.chunks(None)?.into_iter().filter(looks_in) {
            // A damaged chunk goes whole. The index may go on naming it, which finds nothing.
            let mut notes = match self.read_chunk(chunk.id, &chunk.player) {
                Err(Fault::Damaged) => Vec::new(),
                notes => notes?,
            };
            index.remove(chunk.id, &notes);
            dropped += notes.extract_if(.., |note| is_dropped(note)).count();
            index.add(chunk.id, &notes);
            self.write_chunk(chunk.id, &notes)?;
        }
        self.update_index(index)?;
        self.connection.execute("DELETE FROM players WHERE id NOT IN (SELECT player FROM chunks)", [])?;
        Ok(dropped)
    }

    /// Overwrites what has been taken in of the agent's files. The agent only ever appends to them.
    fn blank_segments(&self) -> Result<(), Fault> {
        let Some(cursor) = self.cursor()? else { return Ok(()) };
        for (name, size) in segments::list(&self.folder)?.into_iter().filter(|(name, _)| *name <= cursor.segment) {
            let length = if name == cursor.segment { cursor.offset } else { size };
            self.folder.join(name).overwrite(0, &mut io::repeat(b'\n').take(length))?;
        }
        Ok(())
    }
}
