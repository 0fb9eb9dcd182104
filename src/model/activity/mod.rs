//! Notes of who did what. They only select and explain: what is restored always comes from a Version.
//!
//! `evidence` holds the notes that bear on one comparison, and `authorship` sums up what they say of a change.

mod authorship;
mod evidence;

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use authorship::{Author, Authorship};
pub(crate) use evidence::{Evidence, Period};

use crate::model::Bounds;
use crate::model::terrain::{BlockPos, MAP_ADAPTER, NodePos, position_text};

/// Someone in the game. It displays as their name, and their id if that is another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Player {
    /// What lasts: the name in Luanti, and the SteamID64 in Garry's Mod.
    #[serde(rename = "player")]
    pub id: String,
    /// What they last called themselves, if that is not the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// One thing that a player did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Note {
    /// When, by the game's clock.
    pub time: Timestamp,
    /// Who.
    pub player: Arc<Player>,
    /// Such as "dug".
    pub did: String,
    /// Such as "default:wood". It may be empty.
    pub what: String,
    /// Whether it only follows from what the player did, as a flood does.
    pub is_inferred: bool,
    pub(crate) subject: Subject,
    /// Orders the notes, whatever the clock did.
    pub(crate) number: u64,
}

/// What a note is about, and what was left there. Its serde form is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Subject {
    /// Each node from `min` to `min + extent` became `left`. A swap keeps a node's metadata, and may leave no name.
    Nodes {
        min: NodePos,
        extent: [u16; 3],
        left: String,
        is_swap: bool,
    },
    /// `left` is such as "3 default:apple", or empty. Slots count from 0.
    Slot {
        pos: NodePos,
        list: String,
        slot: u32,
        left: String,
    },
    Fields {
        pos: NodePos,
    },
    Object {
        id: String,
        change: ObjectChange,
        pos: Option<NodePos>,
    },
    /// The player's own inventory.
    Player,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ObjectChange {
    Added,
    Changed,
    Removed,
}

/// A time for which notes are missing, or may be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Its start. `None` if it reaches back for ever.
    pub from: Option<Timestamp>,
    /// Its end. `None` if it goes on.
    pub until: Option<Timestamp>,
    /// Why.
    pub cause: GapCause,
}

/// Why notes are missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCause {
    /// Nothing listened yet.
    NotYetListening,
    /// The server ran with `activity` off.
    TurnedOff,
    /// The server ended without saying so.
    Crashed,
    /// The agent ran out of room before a capture came, or its files were removed.
    Dropped,
    /// The agent could not write.
    NotWritten,
    /// A listener raised an error.
    ListenerFailed,
    /// Some of the agent's lines make no sense.
    Unreadable,
    /// They are older than the project keeps.
    Expired,
    /// A player who was at work then has been erased.
    Forgotten,
}

impl Player {
    /// Whether a person who typed this may mean them.
    pub(crate) fn is_called(&self, typed: &str) -> bool {
        [Some(&self.id), self.name.as_ref()]
            .into_iter()
            .flatten()
            .any(|name| caseless::default_caseless_match_str(name, typed))
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name} ({})", self.id),
            None => f.write_str(&self.id),
        }
    }
}

impl fmt::Display for GapCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotYetListening => "nothing listened yet",
            Self::TurnedOff => "the server ran with activity off",
            Self::Crashed => "the server did not shut down in order",
            Self::Dropped => "the agent's oldest notes were dropped before a capture took them in",
            Self::NotWritten => "the agent could not write its notes",
            Self::ListenerFailed => "a listener failed, as the server's log tells",
            Self::Unreadable => "some of the agent's notes are damaged",
            Self::Expired => "notes of that age are not kept",
            Self::Forgotten => "a player's notes have been erased",
        })
    }
}

impl Note {
    /// The id of the object that it is about, or of the node if it is about one.
    pub fn id(&self) -> Option<String> {
        match (&self.subject, self.subject.nodes()) {
            (Subject::Object { id, .. }, _) => Some(id.clone()),
            (_, Some([min, max])) if min == max => Some(crate::model::id::join(MAP_ADAPTER, &position_text(min))),
            _ => None,
        }
    }

    /// The lowest and the highest corner of where it happened, if that is known.
    pub fn corners(&self) -> Option<[[i32; 3]; 2]> {
        match self.subject {
            Subject::Object { pos, .. } => pos.map(|pos| [pos, pos]),
            _ => self.subject.nodes(),
        }
    }

    /// The node, or the stack, that it left in that place. Empty for an empty slot.
    pub fn left(&self) -> Option<&str> {
        match &self.subject {
            Subject::Nodes { left, .. } => Some(left.as_str()).filter(|name| !name.is_empty()),
            Subject::Slot { left, .. } => Some(left),
            _ => None,
        }
    }

    pub(crate) fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.corners()?.map(|corner| corner.map(f64::from)))
    }

    /// Whether it makes what came before it in that place beside the point.
    pub(crate) fn replaces(&self) -> bool {
        match self.subject {
            Subject::Nodes { is_swap, .. } => !is_swap,
            Subject::Object { change, .. } => change != ObjectChange::Changed,
            _ => false,
        }
    }

    /// Opening a door or a chest is a swap, and nobody's work.
    pub(crate) fn is_swap(&self) -> bool {
        matches!(self.subject, Subject::Nodes { is_swap: true, .. })
    }
}

impl Subject {
    /// The lowest and the highest of the nodes that it is about.
    pub fn nodes(&self) -> Option<[NodePos; 2]> {
        match *self {
            Self::Nodes { min, extent, .. } => Some([min, [0, 1, 2].map(|axis| min[axis] + i32::from(extent[axis]))]),
            Self::Slot { pos, .. } | Self::Fields { pos } => Some([pos, pos]),
            Self::Object { .. } | Self::Player => None,
        }
    }

    pub fn has_node(&self, pos: NodePos) -> bool {
        self.nodes().is_some_and(|[min, max]| (0..3).all(|axis| (min[axis]..=max[axis]).contains(&pos[axis])))
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockPos> {
        self.nodes().into_iter().flat_map(BlockPos::all_between)
    }
}
