//! A project through the library, as a front end other than the command line would use it.

use std::error::Error as _;
use std::sync::{Arc, Mutex};

use mapledger::jiff::Timestamp;
use mapledger::jiff::tz::{self, TimeZone};
use mapledger::{
    Answer, Approval, CaptureRequest, CheckRequest, Clock, CommandLine, DiffRequest, Error, Hint, Observer, Proposal,
    PruneRequest, Query, Refused, RestoreRequest, Selection, Settings, UndoRequest, VersionId, VersionName, Warning,
    Workspace,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

fn open(project: &Project) -> Workspace {
    Workspace::open(project.root(), Settings::default()).unwrap()
}

fn main_world() -> Selection {
    Selection::default()
}

fn to_json(answer: mapledger::Result<Answer<impl Serialize>>) -> Value {
    serde_json::to_value(answer.unwrap()).unwrap()
}

fn griefed() -> Project {
    let project = captured(json!({ "north": { "ammo": 30, "pos": [0, 0, 0] }, "well": {} }));
    project.set(json!({ "north": { "ammo": 5, "pos": [3, 4, 0] }, "junk": {} }));
    project
}

#[test]
fn results_serialize_to_what_the_command_line_prints() {
    let project = griefed();
    project.ok("capture");
    let workspace = open(&project);
    let (main, all) = (main_world(), Query::default());
    let same = |json: Value, command: &str| assert_eq!(json, project.json(command), "{command}");

    same(to_json(workspace.status(&main, &"1".into(), &all)), "status 1");
    same(to_json(workspace.diff(&main, &DiffRequest::new("1", "latest"))), "diff 1 latest");
    same(to_json(workspace.show(&main, &"2".into(), &all)), "show 2");
    same(to_json(workspace.log(&main, 50)), "log");
    same(to_json(workspace.history(&main, "things:north")), "history things:north");
    same(to_json(workspace.propose(&main, RestoreRequest::new("1"))), "plan 1");
    same(
        to_json(workspace.propose(&main, RestoreRequest::new("1").deploy_to("other"))),
        "deploy 1 --to other --dry-run",
    );
    same(
        to_json(workspace.propose_prune(&main, &PruneRequest::default().keep_last(1))),
        "prune --keep-last 1 --dry-run",
    );
    same(to_json(workspace.capture(&main, &CaptureRequest::default().if_changed(true))), "capture --if-changed");
    same(to_json(workspace.tag(&main, "good", &"1".into())), "tag good 1");
    same(to_json(workspace.check(&main, &CheckRequest::default())), "check");
    same(to_json(workspace.adapters(&main)), "adapter list");
    same(to_json(workspace.verify()), "verify");

    let error = workspace.show(&main, &"goood".into(), &all).unwrap_err();
    assert_eq!(json!(error.to_json(&CommandLine::default())), project.exits(4, "show goood"));
}

#[test]
fn a_long_diff_is_written_in_parallel_to_the_bytes_that_serde_gives() {
    let thing = |number: usize, x: usize| (number.to_string(), json!({ "pos": [x, 0, 0], "note": "é" }));
    let project = captured((0..1200).map(|number| thing(number, 0)).collect());
    project.set((400..1600).map(|number| thing(number, number % 2)).collect());
    let status = open(&project).status(&main_world(), &"1".into(), &Query::default()).unwrap().value;
    assert_eq!([status.diff.added.len(), status.diff.changed.len(), status.diff.removed.len()], [400; 3]);
    let mut written = Vec::new();
    status.write_json(&mut written).unwrap();
    assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(&status).unwrap() + "\n");
}

#[test]
fn a_proposal_locks_nothing_and_is_refused_once_the_world_has_moved_on() {
    let project = griefed();
    let workspace = open(&project);
    let proposal = workspace.propose(&main_world(), RestoreRequest::new("1")).unwrap().value;
    project.ok("restore 1 --yes --id things:north");
    let before = project.things();
    let error = workspace.carry_out(proposal, &Approval::given()).unwrap_err();
    assert!(matches!(error, Error::Refused(Refused::StalePlan(_))), "{error}");
    assert_eq!(project.things(), before);
}

#[test]
fn a_locked_proposal_that_is_dropped_changes_nothing_and_frees_the_world() {
    let project = griefed();
    let before = project.things();
    drop(open(&project).propose_locked(&main_world(), RestoreRequest::new("1")).unwrap());
    assert_eq!(project.things(), before);
    assert_eq!(steps(&project.json("restore 1 --yes")).len(), 3);
}

#[test]
fn a_missing_approval_is_a_refusal_whose_hints_are_values() {
    let project = griefed();
    project.write("other/things.json", r#"{"own":{}}"#);
    let workspace = open(&project);
    let deploy = || workspace.propose(&main_world(), RestoreRequest::new("1").deploy_to("other")).unwrap().value;
    let token = deploy().drift_token().unwrap().to_owned();

    let hints = |approval: Approval| workspace.carry_out(deploy(), &approval).unwrap_err().hints();
    assert_eq!(hints(Approval::given()), [Hint::NothingChanged, Hint::AcknowledgeDrift { token: token.clone() }]);
    assert_eq!(hints(Approval::default().drift(&token)), [Hint::NothingChanged, Hint::Confirm]);
    workspace.carry_out(deploy(), &Approval::given().drift(token)).unwrap();
    assert_eq!(project.things_of("other").as_object().unwrap().len(), 2);
}

#[test]
fn a_mass_disappearance_is_a_value_in_the_answer() {
    let project = captured(json!({ "a": {}, "b": {}, "c": {} }));
    project.set(json!({ "a": {} }));
    let answer = open(&project).capture(&main_world(), &CaptureRequest::default()).unwrap();
    assert!(
        matches!(answer.warnings[..], [Warning::Vanished { gone: 2, of: 3, restore_from: VersionId(1), .. }]),
        "{:?}",
        answer.warnings
    );
}

#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<String>>>);

impl Observer for Heard {
    fn print(&self, text: &str) {
        self.0.lock().unwrap().push(format!("print {text}"));
    }

    fn warning(&self, warning: &Warning) {
        self.0.lock().unwrap().push(format!("warning {warning}"));
    }
}

#[test]
fn the_observer_hears_what_adapters_print_and_the_warnings_of_a_failed_call() {
    let project = capturing("print('looking') ctx.warn('odd') error('broken')");
    let heard = Heard::default();
    let workspace = Workspace::open(project.root(), Settings::default().observer(heard.clone())).unwrap();
    assert_eq!(workspace.capture(&main_world(), &CaptureRequest::default()).unwrap_err().kind(), "adapter_failed");
    let heard = heard.0.lock().unwrap();
    assert!(heard.len() == 2 && heard[0] == "print looking" && heard[1].ends_with("odd"), "{heard:?}");
}

#[test]
fn versions_and_operations_record_who_asked_for_them() {
    let project = griefed();
    let of = |actor: &str| Workspace::open(project.root(), Settings::default().actor(actor)).unwrap();
    of("ann").capture(&main_world(), &CaptureRequest::default()).unwrap();
    let proposal = of("ann").propose(&main_world(), RestoreRequest::new("1")).unwrap().value;
    of("bob").carry_out(proposal, &Approval::given()).unwrap();
    assert_eq!(Run::of(project.command("undo --yes").env("USER", "root").env("SUDO_USER", "cy")).code, 0);

    let log = project.json("log");
    let actors = |list: &str| -> Vec<Value> {
        log[list].as_array().unwrap().iter().map(|entry| entry["actor"].clone()).collect()
    };
    assert_eq!(actors("versions"), [json!("cy"), json!("bob"), json!("ann"), Value::Null]);
    assert_eq!(actors("operations"), ["cy", "bob"]);
    assert_has(project.ok("log"), "restore of Version 1: 3 steps  by bob");
    // One person's log does not repeat their name.
    assert!(!project.ok("log -n 1").contains(" by "));
}

struct Tokyo(&'static str);

impl Clock for Tokyo {
    fn now(&self) -> Timestamp {
        self.0.parse().unwrap()
    }

    fn zone(&self) -> TimeZone {
        TimeZone::fixed(tz::offset(9))
    }
}

#[test]
fn times_come_from_the_clock_in_the_settings() {
    let project = things(json!({}));
    let at = |now| Workspace::open(project.root(), Settings::default().clock(Tokyo(now))).unwrap();
    for now in ["2026-06-01T00:00:00Z", "2026-06-01T06:00:00Z"] {
        at(now).capture(&main_world(), &CaptureRequest::default()).unwrap();
    }
    let workspace = at("2026-06-01T07:00:00Z");
    let resolved = |name: &str| workspace.resolve(&main_world(), &name.into()).unwrap().value.to_string();
    assert_eq!(
        [resolved("@2026-06-01T10:00"), resolved("@2h"), resolved("@30m")],
        ["Version 1", "Version 1", "Version 2"]
    );
    assert_eq!(to_json(workspace.log(&main_world(), 1))["versions"][0]["time"], "2026-06-01T15:00:00.000+09:00");
}

#[test]
fn latest_is_that_of_the_selected_world() {
    let project = griefed();
    project.ok("capture --world other");
    let workspace = open(&project);
    let latest = |selection| workspace.resolve(&selection, &"latest".into()).unwrap().value.to_string();
    assert_eq!([latest(main_world()), latest(main_world().world("other"))], ["Version 1", "Version 2"]);
    let error = workspace.propose(&main_world().world("other"), UndoRequest::default()).unwrap_err();
    assert_eq!(error.hints(), [Hint::ChooseWhereToUndo]);
}

#[test]
fn text_never_names_a_file_and_files_need_no_project() {
    let project = griefed();
    project.ok("export 1 -o 1.jsonl");
    let file = project.path("1.jsonl");
    let error = open(&project).show(&main_world(), &file.to_str().unwrap().into(), &Query::default()).unwrap_err();
    assert_eq!(error.kind(), "version_not_found");

    let elsewhere = Project::empty();
    assert_eq!(Workspace::open(elsewhere.root(), Settings::default()).unwrap_err().hints(), [Hint::InitOrNameProject]);
    let workspace = Workspace::at(elsewhere.root(), Settings::default());
    let shown = workspace.show(&main_world(), &VersionName::File(file), &Query::default()).unwrap();
    assert_eq!(shown.value.snapshot.records().len(), 2);
}

#[test]
fn an_error_keeps_its_cause() {
    let missing = VersionName::File("nowhere.jsonl".into());
    let error = Workspace::at(".", Settings::default()).show(&main_world(), &missing, &Query::default()).unwrap_err();
    let cause: &std::io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert_eq!(cause.kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn threads_share_a_workspace_and_pass_a_proposal_on() {
    let project = griefed();
    let workspace = open(&project);
    let proposal: Proposal = std::thread::scope(|scope| {
        let proposing = scope.spawn(|| workspace.propose(&main_world(), RestoreRequest::new("1")).unwrap().value);
        proposing.join().unwrap()
    });
    assert!(workspace.carry_out(proposal, &Approval::given()).unwrap().value.report.safety.is_some());
}
