//! A worker's side: each errand as a call of the workspace, with its secrets masked and its member's rights checked.

use std::io::{BufRead, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::errand::{Errand, PROGRESS, Task};
use super::params::{Params, required};
use super::reply::{Reply, words};
use super::views;
use crate::error::{Error, Result};
use crate::workspace::{
    ActivityRequest, Answer, CappedProposal, CaptureRequest, Comparisons, Demand, DiffRequest, FindRequest, Observer,
    Proposal, Resolved, RestoreRequest, Selection, Settings, Standing, UndoRequest, Workspace,
};
use crate::{Approval, CommandLine, Member, Progress, Refused, Role, StoreError, VersionId};

/// The rank whose caps hold for the role of that name.
const MODERATOR: &str = "moderator";
const DEFAULT_ENTRIES: usize = 50;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The way to the server, which any thread may write to.
#[derive(Clone)]
struct Line {
    /// With when it was last written to.
    output: Arc<Mutex<(Box<dyn Write + Send>, Instant)>>,
    /// Gets what adapters print, which is for the admin and not for the web.
    log: Arc<dyn Observer>,
}

/// A proposal that waits to be confirmed. An admin's has no demand.
struct Held {
    selection: Selection,
    proposal: Proposal,
    demand: Option<Demand>,
}

struct Clerk<'a> {
    workspace: Workspace,
    member: &'a Member,
    params: &'a Params,
    selection: Selection,
}

/// Answers each errand on `input`. `open` gives the project for some settings.
pub(crate) fn run_errands(
    input: impl BufRead,
    output: impl Write + Send + 'static,
    log: Arc<dyn Observer>,
    settings: &Settings,
    open: impl Fn(Settings) -> Workspace,
) {
    let line = Line { output: Arc::new(Mutex::new((Box::new(output), Instant::now()))), log };
    let mut held = None;
    for errand in input.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
        let Errand { member, task, params } = &errand;
        let workspace = open(settings.clone().actor(&member.name).observer(line.clone()));
        let clerk = Clerk { workspace, member, params, selection: params.selection() };
        line.send(&clerk.run(*task, &mut held).unwrap_or_else(Reply::from));
    }
}

impl Line {
    /// If the server has gone, the work still goes on to its end.
    fn send(&self, reply: &Reply) {
        let (output, last) = &mut *self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let line = [reply.status.as_str().as_bytes(), b" ", reply.body.trim_ascii_end(), b"\n"].concat();
        drop(output.write_all(&line).and_then(|()| output.flush()));
        *last = Instant::now();
    }
}

impl Observer for Line {
    fn print(&self, text: &str) {
        self.log.print(text);
    }

    fn progress(&self, progress: Progress) {
        let (doing, done, total) = match progress {
            Progress::Reading(objects) => ("Reading objects", Some(objects), None),
            Progress::ReadingMap(blocks) => ("Reading map blocks", Some(blocks), None),
            Progress::AwaitingSave => ("Waiting for the server to save its map", None, None),
            Progress::Writing(done, total) => ("Applying", Some(done), Some(total)),
            Progress::Verifying(done, total) => ("Verifying", Some(done), Some(total)),
        };
        if done.is_none() || self.output.lock().unwrap_or_else(PoisonError::into_inner).1.elapsed() > PROGRESS_INTERVAL
        {
            self.send(&Reply {
                status: PROGRESS,
                ..Reply::of(&json!({ "doing": doing, "done": done, "total": total }))
            });
        }
    }
}

fn answer(answer: Answer<impl Serialize>) -> Reply {
    Reply::of(&answer).with_notices(&answer.warnings)
}

fn not_allowed(reason: &str) -> Error {
    Refused::NotAllowed(reason.to_owned()).into()
}

impl Clerk<'_> {
    fn run(&self, task: Task, held: &mut Option<Held>) -> Result<Reply> {
        let Self { workspace, params, selection, .. } = self;
        let limit = params.n.unwrap_or(DEFAULT_ENTRIES);
        Ok(match task {
            Task::Log => {
                answer(workspace.log_before(selection, VersionId(params.before.unwrap_or(u64::MAX)), limit)?)
            }
            Task::Status => {
                let compared = workspace.status_of_maps(selection, &params.version_or_latest(), &params.query()?)?;
                self.comparisons(compared)
            }
            Task::Diff => {
                let request = DiffRequest::new(required("a", params.a.as_ref())?, required("b", params.b.as_ref())?);
                self.comparisons(workspace.diff_of_maps(selection, &DiffRequest { query: params.query()?, ..request })?)
            }
            Task::Show => {
                let mut shown = workspace.show(selection, &params.version_or_latest(), &params.query()?)?;
                shown.value.mask();
                self.paged(&shown).with_notices(&shown.warnings)
            }
            Task::History => {
                let mut history = workspace.history(selection, required("id", params.id.first())?)?;
                history.value.mask();
                self.paged(&history).with_notices(&history.warnings)
            }
            Task::Find => {
                let found = workspace.find(selection, &FindRequest::new(&params.text).query(params.query()?))?;
                self.paged(&found.value.to_json(&CommandLine::default())).with_notices(&found.warnings)
            }
            Task::Activity => {
                let query = Params { id: Vec::new(), ..(*params).clone() }.query()?;
                answer(
                    workspace
                        .activity(selection, &ActivityRequest { query, about: params.id.first().cloned(), limit })?,
                )
            }
            Task::Places => Reply::of(&json!({ "places": workspace.summaries()? })),
            Task::ComparisonView => Reply::of(&views::comparison(workspace, params)?),
            Task::HistoryView => Reply::of(&views::history(workspace, params)?),
            Task::Capture => self.capture()?,
            Task::Tag => {
                let tag = required("tag", params.tag.as_ref())?;
                self.require_may_tag(tag)?;
                answer(workspace.tag(selection, tag, &params.version_or_latest())?)
            }
            Task::Plan => self.plan(held)?,
            Task::Confirm => self.confirm(held.take().ok_or(Refused::NotConfirmed)?)?,
        })
    }

    fn comparisons(&self, Answer { value: mut comparisons, warnings }: Answer<Comparisons>) -> Reply {
        for comparison in &mut comparisons.maps {
            comparison.mask();
        }
        let mut body = Vec::new();
        comparisons.write_json(&mut body).expect("memory takes any text");
        let whole = Reply { body: body.into(), ..Reply::of(&()) };
        if self.params.limit.is_some() { self.paged(&whole.value()) } else { whole }.with_notices(&warnings)
    }

    /// With a `limit`, each list is cut to one page, and `totals` has their lengths.
    fn paged(&self, result: &impl Serialize) -> Reply {
        let Some(limit) = self.params.limit else { return Reply::of(result) };
        let mut json = json!(result);
        let mut totals = serde_json::Map::new();
        for (key, value) in json.as_object_mut().into_iter().flatten() {
            if let Value::Array(list) = value {
                totals.insert(key.clone(), list.len().into());
                *list = list.drain(..).skip(self.params.offset).take(limit).collect();
            }
        }
        json["totals"] = totals.into();
        Reply::of(&json)
    }

    fn capture(&self) -> Result<Reply> {
        let Params { message, tag, if_changed, adapter, .. } = self.params.clone();
        tag.iter().try_for_each(|tag| self.require_may_tag(tag))?;
        let request = CaptureRequest {
            message,
            tag,
            if_changed,
            adapters: adapter,
            keep_going: true,
            ..CaptureRequest::default()
        };
        Ok(answer(self.workspace.capture(&self.selection, &request)?))
    }

    /// A tag keeps its Version from a prune, and a schedule may restore it.
    fn require_may_tag(&self, tag: &str) -> Result<()> {
        match self.workspace.resolve(&self.selection, &tag.into()) {
            Ok(Answer { value: Resolved::Stored(version), .. })
                if self.member.role < Role::Admin && version.tags().iter().any(|own| own == tag) =>
            {
                Err(not_allowed("that tag exists, and only an admin may move it"))
            }
            Ok(_) | Err(Error::Store(StoreError::NotFound { .. })) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn standing(&self) -> Standing {
        Standing { ranks: vec![MODERATOR.to_owned()], ..Standing::default() }
    }

    fn plan(&self, held: &mut Option<Held>) -> Result<Reply> {
        let Self { workspace, params, selection, member } = self;
        if params.undo && (params.version.is_some() || !params.query()?.selects_all()) {
            return Err(Error::usage(
                "an undo is of the whole of the last restore",
                "Give it no version and no filter.",
            ));
        }
        let restore = || {
            let request = RestoreRequest::new(required("version", params.version.as_ref())?).query(params.query()?);
            Ok::<_, Error>(RestoreRequest { keep_added: params.keep_added, take_back: params.take_back, ..request })
        };
        let uncapped = |answer: Answer<Proposal>| (answer.value, None, answer.warnings);
        let capped =
            |answer: Answer<CappedProposal>| (answer.value.proposal, Some(answer.value.demand), answer.warnings);
        let (proposal, demand, warnings) = match (member.role, params.undo) {
            (Role::Admin, true) => uncapped(workspace.propose(selection, UndoRequest::default())?),
            (Role::Admin, false) => uncapped(workspace.propose(selection, restore()?)?),
            (_, true) => capped(workspace.propose_own_undo(selection, &self.standing(), |actor| actor == member.name)?),
            (_, false) => capped(workspace.propose_capped(selection, &self.standing(), restore()?)?),
        };
        let shown = Reply::of(&views::plan(workspace, &proposal, &warnings)?);
        *held = Some(Held { selection: selection.clone(), proposal, demand });
        Ok(shown)
    }

    fn confirm(&self, Held { selection, proposal, demand }: Held) -> Result<Reply> {
        // Their role and the project's caps are those of this moment.
        if self.member.role < Role::Admin {
            let demand = demand.ok_or_else(|| not_allowed("that plan was an admin's, and you are one no longer"))?;
            self.workspace.require_rank(&selection, &self.standing(), &demand)?;
        }
        let secrets = proposal.secrets().clone();
        let approval = Approval::given().exactly().skip_refused(self.params.skip_refused);
        let Answer { value: mut done, warnings } =
            self.workspace.carry_out(proposal, &approval).map_err(|mut error| {
                secrets.mask_error(&mut error);
                error
            })?;
        for report in done.other_maps.iter_mut().chain([&mut done.report]) {
            secrets.mask_plan(&mut report.plan);
        }
        let mut json = json!(done);
        json["verified"] = done.maps().all(|report| report.is_verified()).into();
        json["notices"] = words(&warnings).into();
        Ok(Reply::of(&json))
    }
}
