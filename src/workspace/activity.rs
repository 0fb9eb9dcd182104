//! The notes of who did what: taking them in, listing them, and erasing a player.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::call::Call;
use super::{Answer, Query, Selection, Workspace};
use crate::advice::Warning;
use crate::changes::nodes::{node_of_id, node_of_object};
use crate::error::{Error, Result};
use crate::model::activity::{Gap, Note, Player, Subject};
use crate::model::filter::{Filter, Wanted};
use crate::model::spelling::{nearest, some_of};
use crate::model::terrain::{BlockPos, parse_position};
use crate::project::WorldConfig;
use crate::storage::activity::{Activity, Search, Spot};
use crate::storage::store::parse_time;
use crate::worlds::live::Game;

/// A region of more blocks than this is searched by time.
const MAX_SPOTS: usize = 200_000;

/// Which notes to list.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ActivityRequest {
    /// Its players, its time and its regions count.
    pub query: Query,
    /// Only the notes on this object or node, by its full id or its position.
    pub about: Option<String>,
    /// How many of the newest to list.
    pub limit: usize,
}

impl ActivityRequest {
    /// The newest of all notes.
    pub fn newest(limit: usize) -> Self {
        Self { query: Query::default(), about: None, limit }
    }
}

/// What players did.
#[derive(Debug)]
#[non_exhaustive]
pub struct ActivityLog {
    /// Newest first.
    pub notes: Vec<Note>,
    /// Those in the time that the notes span, or that was asked for. Newest first.
    pub gaps: Vec<Gap>,
    /// Whether the limit left older notes out.
    pub has_more: bool,
    /// Whether an agent has ever listened in the world.
    pub is_noted: bool,
    /// The zone in which its times are shown.
    pub zone: TimeZone,
}

/// A player who has been erased from the notes.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Forgotten {
    /// The name as it was given.
    pub player: String,
    /// How many notes there were.
    pub notes: usize,
}

impl Workspace {
    /// The selected world's notes, on all its maps unless one is selected.
    pub fn activity(&self, selection: &Selection, request: &ActivityRequest) -> Result<Answer<ActivityLog>> {
        self.answer(selection, |call| {
            let zone = self.settings.clock.zone();
            let activity = call.activity_of(call.world()?)?;
            let (wanted, strangers) = call.wanted(activity.as_ref(), &request.query)?;
            let Some(activity) = activity else {
                return Ok(ActivityLog { notes: Vec::new(), gaps: Vec::new(), has_more: false, is_noted: false, zone });
            };
            call.warnings.extend(strangers.into_iter().map(Warning::PartlySelected));
            let filter = call.filter(&Query { by: Vec::new(), since: None, ..request.query.clone() })?;
            let about = request.about.as_deref().map(Spot::named);
            let spots = about.clone().map(|spot| vec![spot]).or(call.spots_within(&filter)?);
            let search = Search {
                wanted: &wanted,
                until: Timestamp::MAX,
                map: selection.map.as_deref(),
                spots: spots.as_deref(),
                limit: request.limit.saturating_add(1),
            };
            let is_wanted = |note: &Note| filter.reaches_note(note) && about.as_ref().is_none_or(|spot| spot.has(note));
            let mut notes = activity.notes(&search, is_wanted)?;
            let left_out = notes.split_off(notes.len().min(request.limit));
            let gaps = activity.gaps(left_out.first().map_or(wanted.since, |note| note.time), Timestamp::MAX)?;
            Ok(ActivityLog { notes, gaps, has_more: !left_out.is_empty(), is_noted: true, zone })
        })
    }

    /// Erases a player's notes for good, in every world unless one is selected. Their time becomes a gap.
    pub fn forget_player(&self, selection: &Selection, player: &str) -> Result<Answer<Forgotten>> {
        self.answer(selection, |call| {
            call.world()?;
            let mut found = Vec::new();
            let mut known = Vec::new();
            for world in call
                .project()?
                .worlds
                .iter()
                .filter(|world| selection.world.as_ref().is_none_or(|name| *name == world.name))
            {
                let Some(activity) = call.activity_of(world)? else { continue };
                let players = activity.players()?;
                found.extend(player_called(player, &players)?.map(|player| (activity, player.clone())));
                known.extend(players);
            }
            if found.is_empty() {
                call.warnings.push(Warning::PartlySelected(no_notes_of(player, &known)));
            }
            let notes = found.iter().map(|(activity, player)| activity.forget(player)).sum::<Result<usize>>()?;
            Ok(Forgotten { player: player.to_owned(), notes })
        })
    }
}

impl Spot {
    /// From a full id, or a position.
    pub(super) fn named(id: &str) -> Self {
        let node = parse_position(id).or_else(|| node_of_id(id)).or_else(|| node_of_object(id));
        node.map_or_else(|| Self::Object(id.to_owned()), Self::Node)
    }

    pub(super) fn has(&self, note: &Note) -> bool {
        match self {
            Self::Node(pos) => note.subject.has_node(*pos),
            Self::Block(block) => note.subject.blocks().any(|own| own == *block),
            Self::Object(wanted) => matches!(&note.subject, Subject::Object { id, .. } if id == wanted),
        }
    }
}

impl Call<'_> {
    /// A world's notes, with all that its agent has left so far. `None` if none has ever listened there.
    pub fn activity_of(&mut self, world: &WorldConfig) -> Result<Option<Activity>> {
        self.guard_state()?;
        let Some(mut activity) = self.project()?.activity(world)? else { return Ok(None) };
        let settlements = activity.take_in()?;
        activity.expire(self.workspace.settings.clock.now(), world.activity_retention())?;
        let report = |note: Note| Warning::ItemsSettled(format!("{} {} {}", note.player, note.did, note.what));
        self.warnings.extend(settlements.into_iter().map(report));
        Ok(Some(activity))
    }

    /// For a request that does its work without the notes too.
    pub fn with_activity<T>(
        &mut self,
        world: Option<&str>,
        work: impl FnOnce(&mut Self, &Activity) -> Result<T>,
    ) -> Option<T> {
        // A snapshot file may be of another project's world, or be compared with no project at all.
        let world = self.project().ok()?.world(world.or(self.selection.world.as_deref())).ok()?;
        let done = self.activity_of(world).and_then(|found| found.map(|activity| work(self, &activity)).transpose());
        done.unwrap_or_else(|error| {
            self.warn_once([Warning::ActivityUnavailable(format!("{error}. {}", error.hint().trim_end_matches('.')))]);
            None
        })
    }

    /// The notes that a query asks for, and what to say of each name in it that no note has.
    pub fn wanted(&self, activity: Option<&Activity>, query: &Query) -> Result<(Wanted, Vec<String>)> {
        let clock = &self.workspace.settings.clock;
        let since = query.since.as_deref().map_or(Ok(Timestamp::MIN), |typed| {
            parse_time(typed.trim_start_matches('@'), clock.now(), &clock.zone()).ok_or_else(|| {
                Error::usage(format!("`{typed}` is no time"), "A time looks like 90m, 2d or 2026-12-24T18:00.")
            })
        })?;
        let known = activity.map_or(Ok(Vec::new()), Activity::players)?;
        let mut players = BTreeSet::new();
        let mut strangers = Vec::new();
        for typed in &query.by {
            match player_called(typed, &known)? {
                Some(player) => drop(players.insert(player.id.clone())),
                None => strangers.push(no_notes_of(typed, &known)),
            }
        }
        Ok((Wanted { players: (!query.by.is_empty()).then_some(players), since }, strangers))
    }

    /// The blocks in a filter's regions, if those are what to search by. Garry's Mod's maps may be larger than the index.
    pub fn spots_within(&self, filter: &Filter) -> Result<Option<Vec<Spot>>> {
        let world = self.world()?;
        let Some(outlines) = filter.outlines().filter(|_| world.game == Game::Luanti) else { return Ok(None) };
        let corners = outlines.iter().map(|area| {
            [area.min, area.max].map(|corner| corner.map(|at| at.clamp(-32_768.0, 32_767.0).round() as i32))
        });
        let spots: Vec<Spot> = corners.flat_map(BlockPos::all_between).map(Spot::Block).take(MAX_SPOTS).collect();
        Ok((spots.len() < MAX_SPOTS).then_some(spots))
    }
}

/// An id comes before a name, since anybody can take any name.
fn player_called<'a>(typed: &str, known: &'a [Player]) -> Result<Option<&'a Player>> {
    if let Some(player) = known.iter().find(|player| player.id == typed) {
        return Ok(Some(player));
    }
    match known.iter().filter(|player| player.is_called(typed)).collect::<Vec<_>>().as_slice() {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        several => Err(Error::usage(format!("`{typed}` may be any of {}", some_of(several)), "Give the id.")),
    }
}

fn no_notes_of(typed: &str, known: &[Player]) -> String {
    let names = known.iter().map(|player| player.name.as_deref().unwrap_or(&player.id));
    let meant = nearest(typed, names).map(|name| format!(" (did you mean `{name}`?)"));
    format!("nothing is noted of `{typed}`{}", meant.unwrap_or_default())
}
