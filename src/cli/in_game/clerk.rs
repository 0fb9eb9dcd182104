//! Answers one question, and after a preview, the confirmation of it.

use std::io;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::words::{self, Wish};
use super::{Errand, PREVIEW_TIME, Report, closing_reply, reply};
use crate::cli::child::{messages, write_message};
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::model::Bounds;
use crate::view::{self, chat};
use crate::workspace::{
    Answer, CappedProposal, CaptureRequest, MapScope, NearbyRequest, Selection, Standing, Workspace,
};
use crate::{Approval, ChatReply, Error, Player, Question, Refused, SnapshotError};

/// More would hide the world.
const MAX_MARKS: usize = 300;

struct Clerk<'a> {
    context: &'a Context<'a>,
    workspace: Workspace,
    selection: Selection,
    question: Question,
}

pub(in crate::cli) fn serve(context: &Context) -> Result<Exit> {
    let mut preview = None;
    for Errand { selection, question } in messages(io::stdin().lock()) {
        let selection = Selection { map: question.map.clone(), scope: MapScope::One, ..selection };
        let clerk = Clerk { context, workspace: context.acting_for(actor(&question.player)), selection, question };
        let reply = clerk.answer(&mut preview).unwrap_or_else(|error| {
            clerk.log(format_args!("{error}"));
            closing_reply([chat::error(&error)])
        });
        clerk.report(reply, preview.is_some());
    }
    Ok(Exit::Done)
}

/// Who is recorded as having asked. It cannot pass for a user of the machine.
fn actor(player: &Player) -> String {
    format!("{player} in the game")
}

/// In Garry's Mod they may have taken another name since.
fn is_same_actor(recorded: &str, player: &Player) -> bool {
    recorded == actor(player) || player.name.is_some() && recorded.ends_with(&format!(" ({}) in the game", player.id))
}

impl Clerk<'_> {
    fn answer(&self, preview: &mut Option<CappedProposal>) -> Result<ChatReply> {
        let Self { workspace, selection, question, .. } = self;
        if !question.inspect.is_empty() {
            return self.inspect();
        }
        let proposed =
            match words::parse(&question.text).map_err(|problem| Error::usage("that is no command", problem))? {
                Wish::Capture => return self.capture(),
                Wish::Cancel => return Err(Refused::NotConfirmed.into()),
                Wish::Confirm => return self.confirm(preview.take().ok_or(Refused::NotConfirmed)?),
                Wish::Restore { age, radius, by } => {
                    self.acknowledge("Looking...");
                    workspace.propose_nearby(
                        selection,
                        &self.standing(),
                        &NearbyRequest { centre: question.pos, age, radius, by },
                    )?
                }
                Wish::Undo => {
                    self.acknowledge("Looking...");
                    workspace
                        .propose_own_undo(selection, &self.standing(), |actor| is_same_actor(actor, &question.player))?
                }
            };
        let mut lines = chat::preview(&proposed.value, Timestamp::now());
        lines.extend(chat::warnings(&proposed.warnings));
        let capped = self.context.warn(proposed);
        if !capped.proposal.has_work() {
            return Ok(closing_reply(lines));
        }
        lines.push("/ml confirm applies this, and /ml cancel drops it.".to_owned());
        let marks = Some(capped.proposal.positions(MAX_MARKS)?);
        *preview = Some(capped);
        Ok(ChatReply { marks, seconds: PREVIEW_TIME.as_secs(), ..reply(lines) })
    }

    fn standing(&self) -> Standing {
        let area = |&[x1, y1, z1, x2, y2, z2]: &[f64; 6]| Bounds::around([[x1, y1, z1], [x2, y2, z2]]);
        Standing { ranks: self.question.ranks.clone(), areas: self.question.areas.iter().filter_map(area).collect() }
    }

    fn inspect(&self) -> Result<ChatReply> {
        let mut lines = Vec::new();
        for id in self.question.inspect.iter().take(2) {
            match self.workspace.history(&self.selection, id) {
                Err(Error::Snapshot(SnapshotError::NotPresent(_))) => {}
                found => {
                    lines.extend(chat::history(&self.context.warn(found?), Timestamp::now()).into_iter().flatten())
                }
            }
        }
        if lines.is_empty() {
            lines.push(format!("No change is known of {}.", self.question.inspect[0]));
        }
        Ok(reply(lines))
    }

    fn capture(&self) -> Result<ChatReply> {
        if self.workspace.ranks_of(&self.selection, &self.standing())?.iter().all(|rank| rank.own_area) {
            return Err(Refused::NotAllowed("only staff may capture".to_owned()).into());
        }
        self.acknowledge("Capturing...");
        let request = CaptureRequest::default().if_changed(true).keep_going(true);
        let lines = chat::capture(&self.context.warn(self.workspace.capture(&self.selection, &request)?));
        self.log(lines.join(" "));
        Ok(reply(lines))
    }

    fn confirm(&self, capped: CappedProposal) -> Result<ChatReply> {
        // Their privileges, their areas and the project's caps are those of this moment.
        self.workspace.require_rank(&self.selection, &self.standing(), &capped.demand)?;
        self.acknowledge("Applying...");
        let description = capped.proposal.description().to_owned();
        // The preview has named what is refused.
        let Answer { value: done, warnings } =
            self.workspace.carry_out(capped.proposal, &Approval::given().exactly().skip_refused(true))?;
        self.context.out.warn_all(&warnings);
        self.log(format_args!("{description}: {}", view::plan::amount(std::iter::once(&done.report.plan))));
        Ok(closing_reply(std::iter::once(chat::success(&done)).chain(chat::warnings(&warnings))))
    }

    fn acknowledge(&self, line: &str) {
        self.report(ChatReply { is_last: false, ..reply([line]) }, false);
    }

    /// If the desk has gone, there is nobody to tell.
    fn report(&self, reply: ChatReply, is_preview: bool) {
        drop(write_message(&mut io::stdout(), &Report { reply, is_preview }));
    }

    /// For the admin, among the lines of `watch`.
    fn log(&self, news: impl std::fmt::Display) {
        let time = view::local_time(Timestamp::now(), &TimeZone::system());
        self.context.out.remark(|text| {
            text.line(format_args!("{time}  {}, /ml {}: {news}", self.question.player, self.question.text.trim()));
        });
    }
}
