//! What a search knows of one object. Versions are named by their position in the history.

use super::TextMatch;
use crate::changes::identity::State;
use crate::model::{RecordBuf, Scope};

/// An unbroken time for which an object was there.
#[derive(Clone, Copy)]
pub(crate) struct Stay {
    pub came: usize,
    pub went: Option<usize>,
}

pub(super) struct Object {
    /// The last that it has had.
    pub id: Box<str>,
    /// Whether a reading has seen it, so that the log knows its life.
    pub is_logged: bool,
    /// The last Version in which it was new or had changed.
    pub changed_in: usize,
    /// As it was when a Version last lacked it.
    pub last_state: Option<State>,
    pub scope: Scope,
    /// Never empty.
    pub stays: Vec<Stay>,
    pub pos: Option<[f64; 3]>,
    /// Each change of its parent, with the Version that made it.
    pub parents: Vec<(usize, Option<String>)>,
    pub text: Option<Box<TextHistory>>,
}

/// What is known of an object once it has had the text.
#[derive(Default)]
pub(super) struct TextHistory {
    /// Its state in the last Version, if that has the text. The position is where that state began.
    pub current: Option<MatchingState>,
    /// The best earlier state to bring back. The position is that of a Version which has it.
    pub best: Option<MatchingState>,
    pub is_best_overwritten: bool,
    pub lost_in: Option<usize>,
}

pub(super) struct MatchingState {
    pub position: usize,
    pub record: RecordBuf,
    pub matches: Vec<TextMatch>,
}

impl Object {
    pub fn is_gone(&self) -> bool {
        self.stays.last().is_some_and(|stay| stay.went.is_some())
    }

    pub fn arrive(&mut self, position: usize) {
        self.changed_in = position;
        match self.stays.last_mut() {
            Some(stay) if stay.went.is_none_or(|went| went == position) => stay.went = None,
            _ => self.stays.push(Stay { came: position, went: None }),
        }
    }

    pub fn leave(&mut self, position: usize) {
        if let Some(stay) = self.stays.last_mut() {
            stay.went.get_or_insert(position);
        }
    }

    pub fn parent_at(&self, position: usize) -> Option<&str> {
        self.parents.iter().rfind(|(since, _)| *since <= position)?.1.as_deref()
    }
}
