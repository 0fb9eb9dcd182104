//! The host's end of `/ml`. `lua/agent/chat.lua` is the other.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::activity::Player;
use crate::storage::location::Location;

const MAX_QUESTION_BYTES: u64 = 1 << 20;
/// The agent takes a question back sooner, unless it has been killed.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Where a running game leaves what its players ask with `/ml`.
#[derive(Debug)]
pub struct Mailbox {
    folder: Location,
    last_look: Mutex<Option<Instant>>,
}

/// What a player asks, and what the server says of them at that moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Who asks.
    #[serde(flatten)]
    pub player: Player,
    /// What they typed after `/ml`.
    #[serde(default)]
    pub text: String,
    /// If they are inspecting: the ids of what they point at, the likeliest first.
    #[serde(default)]
    pub inspect: Vec<String>,
    /// The ranks whose privileges they have.
    #[serde(default)]
    pub ranks: Vec<String>,
    /// Where they stand.
    pub pos: [f64; 3],
    /// The protected areas that they own, each as two corners.
    #[serde(default)]
    pub areas: Vec<[f64; 6]>,
    /// The running map, in a game that has several.
    pub map: Option<String>,
}

/// One part of an answer. With nothing in it, it says that the host is still there.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChatReply {
    /// For the player's chat.
    pub lines: Vec<String>,
    /// Places to show to that player alone, in place of any earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marks: Option<Vec<[f64; 3]>>,
    /// For how long.
    pub seconds: u64,
    /// Whether the answer ends with it.
    pub is_last: bool,
}

/// The way back to whoever asked a question.
#[derive(Debug)]
pub struct Conversation {
    folder: Location,
    id: String,
    parts: usize,
}

impl Mailbox {
    pub(crate) fn new(folder: Location) -> Self {
        Self { folder, last_look: Mutex::default() }
    }

    /// Whether it is reached over SFTP, and so should be looked into less often.
    pub fn is_remote(&self) -> bool {
        self.folder.is_remote()
    }

    /// The questions that no other host has taken, in the order of asking.
    pub fn take(&self) -> Vec<(Question, Conversation)> {
        let now = Instant::now();
        let Ok(names) = self.folder.names() else { return Vec::new() };
        let last_look = self.last_look.lock().unwrap_or_else(PoisonError::into_inner).replace(now);
        names.iter().filter_map(|name| self.take_one(name.strip_suffix("-ask.dat")?, last_look)).collect()
    }

    fn take_one(&self, id: &str, last_look: Option<Instant>) -> Option<(Question, Conversation)> {
        let file = self.folder.join(format!("{id}-ask.dat"));
        // It has come since the last look, whatever the clock of another machine says.
        let is_fresh = last_look.is_some_and(|look| look.elapsed() < MAX_WAIT)
            || file.time_of_writing()?.elapsed().unwrap_or_default() < MAX_WAIT;
        // Half a file does not parse, and is looked at again.
        let question = serde_json::from_str(&file.read_part(0, MAX_QUESTION_BYTES).ok()??.to_str_lossy()).ok()?;
        let conversation = Conversation { folder: self.folder.clone(), id: id.to_owned(), parts: 0 };
        (file.take_away() && is_fresh).then_some((question, conversation))
    }
}

impl Conversation {
    /// Sends the next part. The agent gives up after 15 seconds with none.
    pub fn send(&mut self, reply: &ChatReply) -> Result<()> {
        let file = self.folder.join(format!("{}-say{}.dat", self.id, self.parts + 1));
        file.write(&serde_json::to_vec(reply).expect("a reply always serialises"))?;
        self.parts += 1;
        Ok(())
    }
}
