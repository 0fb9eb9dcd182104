//! Takes players' questions, and keeps track of the clerks that work on them.

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use super::words::{self, Wish};
use super::{COMMAND, Errand, PREVIEW_TIME, Report, closing_reply, reply};
use crate::cli::child::{Child, Launcher};
use crate::workspace::{Selection, Settings, Workspace};
use crate::{ChatReply, Conversation, Mailbox, Question};

const POLL: Duration = Duration::from_millis(50);
const REMOTE_POLL: Duration = Duration::from_millis(500);
/// How often the project file is read again, and a waiting agent is told that the host is there.
const BEAT: Duration = Duration::from_secs(2);
/// For all players together.
const MAX_CLERKS: usize = 8;

struct Desk {
    launcher: Launcher,
    selection: Selection,
    working: Vec<Task>,
    /// By player's id, the clerk that holds their preview, and since when.
    previews: BTreeMap<String, (Child<Report>, Instant)>,
}

struct Task {
    player: String,
    /// Inspecting may go on beside a player's other work.
    is_inspection: bool,
    clerk: Child<Report>,
    conversation: Conversation,
}

/// Serves the selected world for as long as this process runs, whenever its project has `in_game` on.
pub(in crate::cli) fn start(launcher: Launcher, selection: Selection) {
    let desk = Desk { launcher, selection, working: Vec::new(), previews: BTreeMap::new() };
    std::thread::spawn(|| desk.run());
}

impl Desk {
    fn run(mut self) {
        let mut mailbox = None;
        loop {
            // One that is reached over SFTP keeps its connection.
            mailbox = self.mailbox().map(|new| mailbox.take().filter(Mailbox::is_remote).unwrap_or(new));
            let poll = if mailbox.as_ref().is_some_and(Mailbox::is_remote) { REMOTE_POLL } else { POLL };
            let beat = Instant::now();
            while beat.elapsed() < BEAT {
                for (question, conversation) in mailbox.iter().flat_map(Mailbox::take) {
                    self.accept(question, conversation);
                }
                self.pass_replies_on();
                std::thread::sleep(poll);
            }
            self.previews.retain(|_, (_, shown)| shown.elapsed() < PREVIEW_TIME);
            for task in &mut self.working {
                say(&mut task.conversation, &ChatReply::default());
            }
        }
    }

    /// A mistake in the project file is for the captures to report.
    fn mailbox(&self) -> Option<Mailbox> {
        Workspace::at(self.launcher.folder(), Settings::default().keyring(self.launcher.keyring.clone()))
            .mailbox(&self.selection)
            .ok()?
    }

    fn accept(&mut self, question: Question, mut conversation: Conversation) {
        let player = question.player.id.clone();
        let is_inspection = !question.inspect.is_empty();
        let errand = Errand { selection: self.selection.clone(), question };
        let started = self.clerk_for(&errand.question).and_then(|mut clerk| {
            clerk.send(&errand).map_err(|_| closing_reply(["Nothing was done. Ask again."]))?;
            Ok(clerk)
        });
        match started {
            Ok(clerk) => {
                say(&mut conversation, &ChatReply::default());
                self.working.push(Task { player, is_inspection, clerk, conversation });
            }
            Err(answer) => say(&mut conversation, &answer),
        }
    }

    /// The error is the whole answer, where no clerk is needed or to be had.
    fn clerk_for(&mut self, question: &Question) -> Result<Child<Report>, ChatReply> {
        let player = &question.player.id;
        let is_inspection = !question.inspect.is_empty();
        if self.working.iter().any(|task| task.player == *player && task.is_inspection == is_inspection) {
            return Err(reply((!is_inspection).then_some("Your last command is still being worked on.")));
        }
        if !is_inspection {
            match words::parse(&question.text).map_err(|problem| reply([problem]))? {
                Wish::Confirm => {
                    let none = || reply(["There is nothing to confirm. A preview lasts for a minute and a half."]);
                    return self.previews.remove(player).map(|(clerk, _)| clerk).ok_or_else(none);
                }
                Wish::Cancel => {
                    let was_shown = self.previews.remove(player).is_some();
                    return Err(closing_reply([if was_shown { "Dropped." } else { "There is nothing to cancel." }]));
                }
                Wish::Restore { .. } | Wish::Undo => drop(self.previews.remove(player)),
                Wish::Capture => {}
            }
        }
        if self.working.len() + self.previews.len() >= MAX_CLERKS {
            return Err(reply(["mapledger is busy with others' commands. Try again in a moment."]));
        }
        self.launcher.start(COMMAND).map_err(|error| reply([format!("Nothing was done: {error}")]))
    }

    fn pass_replies_on(&mut self) {
        for mut task in std::mem::take(&mut self.working) {
            match task.clerk.receive(Duration::ZERO) {
                Ok(Report { reply, is_preview }) => {
                    say(&mut task.conversation, &reply);
                    if is_preview {
                        self.previews.insert(task.player, (task.clerk, Instant::now()));
                    } else if !reply.is_last {
                        self.working.push(task);
                    }
                }
                Err(RecvTimeoutError::Timeout) => self.working.push(task),
                Err(RecvTimeoutError::Disconnected) => {
                    let lost = "mapledger broke off. An admin's `mapledger log` shows whether anything was done.";
                    say(&mut task.conversation, &closing_reply([lost]));
                }
            }
        }
    }
}

/// If it cannot be written, the agent tells the player that the host has gone silent.
fn say(conversation: &mut Conversation, reply: &ChatReply) {
    drop(conversation.send(reply));
}
