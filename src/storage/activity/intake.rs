//! Taking an agent's notes in. A cursor moves in the same transaction, so each is stored once.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use jiff::Timestamp;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use super::chunks::{CHUNK_NOTES, IndexEdit};
use super::segments::{self, Entry, Line};
use super::{Activity, Fault};
use crate::error::Result;
use crate::model::activity::{GapCause, Note, Player, Subject};

/// So many notes are gathered in memory before they are written.
const BATCH_NOTES: usize = 500_000;
/// Two gaps of one cause that are this near are one.
const JOINING_MILLISECONDS: i64 = 60_000;

/// How far the agent's files have been read.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub segment: String,
    pub offset: u64,
    map: String,
    /// Of the last line.
    pub time: Option<Timestamp>,
    pub agent: AgentState,
    last_number: u64,
}

/// As the last line left it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AgentState {
    #[default]
    Stopped,
    Listening,
    Off(Timestamp),
}

struct Intake<'a> {
    activity: &'a Activity,
    cursor: Cursor,
    /// By player's id and map.
    unwritten: BTreeMap<(String, String), Vec<Note>>,
    unwritten_count: usize,
    /// What has become of orders to take items back.
    settlements: Vec<Note>,
}

impl Activity {
    pub(super) fn cursor(&self) -> Result<Option<Cursor>, Fault> {
        let query = "SELECT json FROM cursors WHERE world = ?";
        let json: Option<String> = self.connection.query_one(query, [&self.world], |row| row.get(0)).optional()?;
        json.map(|json| serde_json::from_str(&json).map_err(|_| Fault::Damaged)).transpose()
    }

    /// Stores what the agent has noted since the last time. Gives the new notes on players' own inventories.
    pub fn take_in(&self) -> Result<Vec<Note>> {
        let Some(((newest, size), closed)) = self.segments.split_last() else { return Ok(Vec::new()) };
        let mut settlements = Vec::new();
        if self.cursor()?.is_none_or(|cursor| (&cursor.segment, cursor.offset) < (newest, *size)) {
            settlements = self.write(|| self.read_segments(newest))?;
        }
        // The agent numbers the next file after the newest, so that one stays. It also drops any that cannot go here.
        for (name, _) in closed {
            self.folder.join(name).remove_soon();
        }
        Ok(settlements)
    }

    fn read_segments(&self, newest: &str) -> Result<Vec<Note>, Fault> {
        let cursor = self.cursor()?.unwrap_or_default();
        let mut intake =
            Intake { activity: self, cursor, unwritten: BTreeMap::new(), unwritten_count: 0, settlements: Vec::new() };
        for (name, _) in &self.segments {
            intake.read_segment(name, name == newest)?;
        }
        intake.write_notes()?;
        let json = serde_json::to_string(&intake.cursor).expect("a cursor always serialises");
        self.connection.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (&self.world, json))?;
        Ok(intake.settlements)
    }

    pub(super) fn add_gap(&self, from: Option<Timestamp>, until: Timestamp, cause: GapCause) -> Result<(), Fault> {
        let cause = serde_json::to_value(cause).expect("a cause always serialises");
        let from = from.map(|from| from.min(until).as_millisecond());
        let values = (&self.world, from, until.as_millisecond(), cause.as_str());
        let join = format!(
            "UPDATE gaps SET end = max(end, ?3) WHERE world = ?1 AND cause = ?4
                AND ?2 >= start AND ?2 <= end + {JOINING_MILLISECONDS}"
        );
        if self.connection.prepare_cached(&join)?.execute(values)? == 0 {
            self.connection.execute("INSERT INTO gaps VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    /// Gives the player's row, and keeps the name that they have now.
    fn player_row(&self, player: &Player) -> Result<i64, Fault> {
        let upsert = "INSERT INTO players (world, key, name) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET name = excluded.name RETURNING id";
        Ok(self
            .connection
            .prepare_cached(upsert)?
            .query_one((&self.world, &player.id, &player.name), |row| row.get(0))?)
    }

    /// Fills the player's last chunk on that map first.
    fn append(&self, map: &str, mut notes: &[Note], index: &mut IndexEdit) -> Result<(), Fault> {
        let Some(player) = notes.last().map(|note| note.player.clone()) else { return Ok(()) };
        let row = self.player_row(&player)?;
        let query = "SELECT id, count FROM chunks WHERE player = ? AND map = ? ORDER BY id DESC LIMIT 1";
        let last = self.connection.query_one(query, (row, map), |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
        let mut open = last.filter(|&(_, count): &(i64, u32)| (count as usize) < CHUNK_NOTES).map(|(chunk, _)| chunk);
        while !notes.is_empty() {
            let (chunk, mut held) = match open.take().map(|chunk| (chunk, self.read_chunk(chunk, &player))) {
                // Damage to old notes must not keep new ones out.
                None | Some((_, Err(Fault::Damaged))) => {
                    self.connection
                        .prepare_cached("INSERT INTO chunks VALUES (NULL, ?, ?, 0, 0, 0, 0)")?
                        .execute((row, map))?;
                    (self.connection.last_insert_rowid(), Vec::new())
                }
                Some((chunk, held)) => (chunk, held?),
            };
            let fitting = notes.split_off(..notes.len().min(CHUNK_NOTES - held.len())).unwrap_or_default();
            index.add(chunk, fitting);
            held.extend_from_slice(fitting);
            self.write_chunk(chunk, &held)?;
        }
        Ok(())
    }
}

impl Intake<'_> {
    /// The newest file may end in a line that is still being written.
    fn read_segment(&mut self, name: &str, is_newest: bool) -> Result<(), Fault> {
        if name < self.cursor.segment.as_str() {
            return Ok(());
        }
        let is_resumed = name == self.cursor.segment;
        let offset = if is_resumed { self.cursor.offset } else { 0 };
        let Some(bytes) = segments::read_from(&self.activity.folder.join(name), offset)? else { return Ok(()) };
        let whole = if is_newest { bytes.rfind_byte(b'\n').map_or(0, |last| last + 1) } else { bytes.len() };
        if whole == 0 {
            return Ok(());
        }
        let expected = segments::number_of(&self.cursor.segment).unwrap_or(0) + 1;
        let mut follows_loss = !is_resumed && segments::number_of(name) != Some(expected);
        let mut has_skipped = false;
        for line in bytes[..whole].lines().filter(|line| !line.trim().is_empty()) {
            let Some((time, entry)) = Line::parse(line) else {
                has_skipped = true;
                continue;
            };
            if std::mem::take(&mut follows_loss) {
                self.activity.add_gap(self.cursor.time, time, GapCause::Dropped)?;
                self.cursor.agent = AgentState::Stopped;
            } else if std::mem::take(&mut has_skipped) {
                self.activity.add_gap(self.cursor.time, time, GapCause::Unreadable)?;
            } else if self.cursor.time.is_none() {
                self.activity.add_gap(None, time, GapCause::NotYetListening)?;
            }
            self.take(time, entry)?;
            self.cursor.time = Some(time);
        }
        if let Some(time) = self.cursor.time.filter(|_| has_skipped) {
            self.activity.add_gap(Some(time), time, GapCause::Unreadable)?;
        }
        self.cursor.segment = name.to_owned();
        self.cursor.offset = offset + whole as u64;
        if self.unwritten_count >= BATCH_NOTES { self.write_notes() } else { Ok(()) }
    }

    fn take(&mut self, time: Timestamp, entry: Entry) -> Result<(), Fault> {
        let Self { activity, cursor, .. } = self;
        match entry {
            Entry::Opening { map, is_start } => {
                match cursor.agent {
                    AgentState::Listening if is_start => activity.add_gap(cursor.time, time, GapCause::Crashed)?,
                    AgentState::Off(since) => activity.add_gap(Some(since), time, GapCause::TurnedOff)?,
                    _ => {}
                }
                cursor.agent = AgentState::Listening;
                cursor.map = map;
            }
            Entry::Stop => cursor.agent = AgentState::Stopped,
            Entry::Off if !matches!(cursor.agent, AgentState::Off(_)) => {
                if cursor.agent == AgentState::Listening {
                    activity.add_gap(cursor.time, time, GapCause::Crashed)?;
                }
                cursor.agent = AgentState::Off(time);
            }
            Entry::Off | Entry::Nothing => {}
            Entry::Gap(from, cause) => activity.add_gap(Some(from.unwrap_or(time)), time, cause)?,
            Entry::Deed { player, did, what, is_inferred, subject } => {
                cursor.last_number += 1;
                let owner = (player.id.clone(), cursor.map.clone());
                let note = Note {
                    time,
                    player: Arc::new(player),
                    did,
                    what,
                    is_inferred,
                    subject,
                    number: cursor.last_number,
                };
                if note.subject == Subject::Player {
                    self.settlements.push(note.clone());
                }
                self.unwritten.entry(owner).or_default().push(note);
                self.unwritten_count += 1;
            }
        }
        Ok(())
    }

    fn write_notes(&mut self) -> Result<(), Fault> {
        let mut index = IndexEdit::default();
        for ((_, map), notes) in std::mem::take(&mut self.unwritten) {
            self.activity.append(&map, &notes, &mut index)?;
        }
        self.unwritten_count = 0;
        self.activity.update_index(index)
    }
}
