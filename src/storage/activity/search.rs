//! Finding notes, players and gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::Row;

use super::intake::AgentState;
use super::{Activity, Fault, time_of};
use crate::error::Result;
use crate::model::activity::{Gap, GapCause, Note, Player};
use crate::model::filter::Wanted;
use crate::model::same_map;
use crate::model::terrain::{BlockPos, NodePos};

/// Something that notes are indexed by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spot {
    Node(NodePos),
    Block(BlockPos),
    Object(String),
}

pub(crate) struct Search<'a> {
    pub wanted: &'a Wanted,
    pub until: Timestamp,
    /// `None` for all maps.
    pub map: Option<&'a str>,
    /// If set, a note on none of these need not be found.
    pub spots: Option<&'a [Spot]>,
    pub limit: usize,
}

pub(super) struct Chunk {
    pub id: i64,
    pub player: Arc<Player>,
    map: String,
    pub earliest: Timestamp,
    pub latest: Timestamp,
    last_number: u64,
}

impl Activity {
    /// The notes that the search finds and `keep` lets through, newest first.
    pub fn notes(&self, search: &Search<'_>, keep: impl Fn(&Note) -> bool) -> Result<Vec<Note>> {
        // One state of the file, whatever a capture does meanwhile.
        let _reading = self.connection.unchecked_transaction().map_err(Fault::from)?;
        let mut chunks = self.chunks(search.spots)?;
        chunks.retain(|chunk| search.may_find_in(chunk));
        chunks.sort_by_key(|chunk| Reverse(chunk.last_number));
        let mut found = BTreeMap::new();
        for chunk in chunks {
            if found.len() >= search.limit && found.keys().next().is_none_or(|oldest| *oldest > chunk.last_number) {
                break;
            }
            let notes = self.read_chunk(chunk.id, &chunk.player)?.into_iter();
            let is_in_time = |note: &Note| (self.expiry..=search.until).contains(&note.time);
            let notes = notes.filter(|note| search.wanted.has(note) && is_in_time(note) && keep(note));
            found.extend(notes.map(|note| (note.number, note)));
            while found.len() > search.limit {
                found.pop_first();
            }
        }
        Ok(found.into_values().rev().collect())
    }

    /// The world's own.
    pub(super) fn chunks(&self, spots: Option<&[Spot]>) -> Result<Vec<Chunk>, Fault> {
        const SELECT: &str = "SELECT id, player, map, earliest, latest, last_number FROM chunks";
        let players = self.player_rows()?;
        let read = |row: &Row<'_>| -> rusqlite::Result<Option<Chunk>> {
            let Some(player) = players.get(&row.get(1)?).cloned() else { return Ok(None) };
            Ok(Some(Chunk {
                id: row.get(0)?,
                player,
                map: row.get(2)?,
                earliest: time_of(row.get(3)?),
                latest: time_of(row.get(4)?),
                last_number: row.get::<_, i64>(5)? as u64,
            }))
        };
        let mut chunks = Vec::new();
        match spots {
            Some(spots) => {
                let mut query = self.connection.prepare(&format!("{SELECT} WHERE id = ?"))?;
                for id in self.chunks_about(spots)? {
                    chunks.extend(query.query_map([id], read)?);
                }
            }
            None => chunks.extend(self.connection.prepare(SELECT)?.query_map([], read)?),
        }
        Ok(chunks.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    fn player_rows(&self) -> Result<BTreeMap<i64, Arc<Player>>, Fault> {
        let mut query = self.connection.prepare_cached("SELECT id, key, name FROM players WHERE world = ?")?;
        let read = |row: &Row<'_>| Ok((row.get(0)?, Arc::new(Player { id: row.get(1)?, name: row.get(2)? })));
        Ok(query.query_map([&self.world], read)?.collect::<Result<_, _>>()?)
    }

    /// Everyone of whom there is a note.
    pub fn players(&self) -> Result<Vec<Player>> {
        Ok(self.player_rows()?.into_values().map(Arc::unwrap_or_clone).collect())
    }

    /// Those that overlap a time, newest first.
    pub fn gaps(&self, from: Timestamp, until: Timestamp) -> Result<Vec<Gap>> {
        let mut gaps = self.all_gaps()?;
        if self.has_notes_before(self.expiry)? {
            gaps.retain(|gap| gap.until.is_none_or(|end| end > self.expiry));
            gaps.push(Gap { from: None, until: Some(self.expiry), cause: GapCause::Expired });
        }
        gaps.retain(|gap| gap.until.is_none_or(|end| end > from) && gap.from.is_none_or(|start| start <= until));
        Ok(gaps)
    }

    pub(super) fn has_notes_before(&self, time: Timestamp) -> Result<bool, Fault> {
        let query =
            "SELECT EXISTS (SELECT 1 FROM chunks JOIN players ON players.id = player WHERE world = ? AND earliest < ?)";
        Ok(self.connection.query_one(query, (&self.world, time.as_millisecond()), |row| row.get(0))?)
    }

    fn all_gaps(&self) -> Result<Vec<Gap>, Fault> {
        let mut gaps = Vec::new();
        if let Some(AgentState::Off(since)) = self.cursor()?.map(|cursor| cursor.agent) {
            gaps.push(Gap { from: Some(since), until: None, cause: GapCause::TurnedOff });
        }
        let mut query =
            self.connection.prepare("SELECT start, end, cause FROM gaps WHERE world = ? ORDER BY end DESC")?;
        let mut rows = query.query([&self.world])?;
        while let Some(row) = rows.next()? {
            let cause = serde_json::from_value(row.get::<_, String>(2)?.into()).map_err(|_| Fault::Damaged)?;
            gaps.push(Gap {
                from: row.get::<_, Option<i64>>(0)?.map(time_of),
                until: Some(time_of(row.get(1)?)),
                cause,
            });
        }
        Ok(gaps)
    }
}

impl Search<'_> {
    fn may_find_in(&self, chunk: &Chunk) -> bool {
        chunk.latest >= self.wanted.since
            && chunk.earliest <= self.until
            && self.wanted.players.as_ref().is_none_or(|players| players.contains(&chunk.player.id))
            // A game with one map names none.
            && (chunk.map.is_empty() || self.map.is_none_or(|map| same_map(map, &chunk.map)))
    }
}
