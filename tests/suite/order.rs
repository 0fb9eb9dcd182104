//! A reading counts from when it was made, however late it is stored.

use std::fs::{self, File};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

/// A command that has read `things.json`, and waits to be let go.
struct Paused {
    child: Child,
    name: &'static str,
}

/// After reading, the adapter waits for the file that `pause` names, if there is one.
fn pausable(content: Value) -> Project {
    let project = things(content);
    project.edit(
        "things.lua",
        "  capture = function(ctx)\n",
        "  capture = function(ctx)
    load(ctx)
    local awaited = ctx.files.read('pause')
    if awaited then print('paused') while not ctx.files.read(awaited) do end end\n",
    );
    project.ok("capture");
    project
}

impl Paused {
    fn start(project: &Project, name: &'static str, arguments: &str) -> Self {
        project.write("main/pause", name);
        let log = File::create(project.path(name)).unwrap();
        let child = project.command(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        eventually("it has read the world", || project.read(name).contains("paused"));
        fs::remove_file(project.path("main/pause")).unwrap();
        Self { child, name }
    }

    fn finish(mut self, project: &Project) {
        project.write(&format!("main/{}", self.name), "");
        assert!(self.child.wait().unwrap().success(), "{}", project.read(self.name));
    }
}

fn hp(project: &Project, version: &str) -> Value {
    project.json(&format!("show {version}"))["objects"][0]["properties"]["hp"].take()
}

#[test]
fn a_slow_capture_is_listed_before_a_newer_one_that_was_stored_first() {
    let project = pausable(json!({ "a": { "hp": 1 } }));
    project.set(json!({ "a": { "hp": 2 }, "b": {} }));
    let slow = Paused::start(&project, "slow", "capture --tag auto");
    project.set(json!({ "a": { "hp": 3 }, "b": {} }));
    // The clock has gone back, which must not matter.
    let quick = Run::of(project.command("capture --tag auto").env("MAPLEDGER_NOW", "2001-01-01T00:00:00Z"));
    assert_eq!(quick.code, 0);
    slow.finish(&project);

    assert_eq!(["latest", "latest~1", "auto", "@0s", "3"].map(|name| hp(&project, name)), [3, 2, 3, 3, 2]);
    assert_eq!(pluck(&project.json("log")["versions"], &["version", "added", "changed"]), ["2 0 1", "3 1 1", "1 1 0"]);
    assert_eq!(pluck(&project.json("history things:a")["entries"], &["version"]), ["1", "3", "2"]);
    assert_eq!(project.json("capture --if-changed")["version"], json!(null));
    assert_eq!(project.json("prune --keep-last 2 --yes")["dropped"], json!([1]));
    assert_eq!(project.version_numbers(), [3, 2]);
    project.ok("verify");
}

#[test]
fn captures_that_queue_for_the_store_keep_the_order_of_their_readings() {
    let project = pausable(json!({ "a": { "hp": 1 } }));
    let mut queue = Vec::new();
    for (name, hp) in [("two", 2), ("three", 3), ("four", 4)] {
        project.set(json!({ "a": { "hp": hp } }));
        queue.push(Paused::start(&project, name, "capture"));
    }
    for index in [1, 1, 0] {
        queue.remove(index).finish(&project);
    }
    assert_eq!(["latest", "latest~1", "latest~2", "latest~3"].map(|name| hp(&project, name)), [4, 3, 2, 1]);
}

#[test]
fn a_newer_reading_that_stored_nothing_still_outranks_a_slow_one() {
    let project = pausable(json!({ "a": { "hp": 1 } }));
    project.set(json!({ "a": { "hp": 2 } }));
    let slow = Paused::start(&project, "slow", "capture --if-changed");
    project.set(json!({ "a": { "hp": 1 } }));
    assert_eq!(project.json("capture --if-changed")["version"], json!(null));
    slow.finish(&project);
    assert_eq!(["latest", "latest~1"].map(|name| hp(&project, name)), [1, 2]);
}

#[test]
fn two_readings_of_one_change_store_it_once() {
    let project = pausable(json!({ "a": { "hp": 1 } }));
    project.set(json!({ "a": { "hp": 2 } }));
    let slow = Paused::start(&project, "slow", "capture --if-changed");
    project.ok("capture --if-changed");
    slow.finish(&project);
    assert_eq!(project.version_numbers(), [1, 2]);
}

#[test]
fn losing_the_counter_of_turns_changes_no_order() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.ok("capture --if-changed");
    fs::remove_file(project.path(".mapledger/store.db.turn")).unwrap();
    project.set(json!({ "a": { "hp": 2 } }));
    project.ok("capture");
    assert_eq!((project.version_numbers(), hp(&project, "latest")), (vec![1, 2], json!(2)));
}

#[test]
fn a_capture_that_waits_for_a_restore_is_listed_after_it() {
    let project = pausable(json!({ "a": { "hp": 1 } }));
    project.set(json!({ "a": { "hp": 2 } }));
    let restore = Paused::start(&project, "restore", "restore 1 --yes");
    let turn = || fs::read(project.path(".mapledger/store.db.turn")).unwrap();
    let last_turn = turn();
    let mut capture = project.command("capture").stdout(Stdio::null()).spawn().unwrap();
    eventually("the capture has begun", || turn() != last_turn);
    restore.finish(&project);
    assert!(capture.wait().unwrap().success());
    assert_eq!(pluck(&project.json("log")["versions"], &["origin"]), ["capture", "safety", "capture"]);
    assert_eq!(hp(&project, "latest"), 1);
}

/// Runs `command` until it has read the world and waits for the store, and holds it there while `overtake` runs.
#[cfg(target_os = "linux")]
fn overtaken(project: &Project, command: &str, overtake: impl FnOnce()) {
    let lock = File::open(project.path(".mapledger/store.db.lock")).unwrap();
    lock.lock().unwrap();
    let mut child = project.command(command).stdout(Stdio::null()).spawn().unwrap();
    let pid = child.id().to_string();
    eventually("it waits for the store", || {
        let mut open_files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        open_files.any(|file| fs::read_link(file.path()).is_ok_and(|path| path.ends_with("store.db.lock")))
    });
    let signal = |name: &str| {
        let kill = std::process::Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status();
        assert!(kill.unwrap().success());
    };
    signal("STOP");
    eventually("it has stopped", || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T "));
    lock.unlock().unwrap();
    overtake();
    signal("CONT");
    assert!(child.wait().unwrap().success(), "{command}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_reading_from_before_a_restore_ends_none_of_its_bindings() {
    for command in ["capture", "capture --if-changed", "status 1", "plan 1"] {
        let project = captured(json!({ "a": { "hp": 1 } }));
        project.options("main", "own_ids = 7");
        // The first restore leaves a binding that the reading will want to end.
        project.set(json!({}));
        project.ok("restore 1 --yes");
        project.set(json!({}));
        overtaken(&project, command, || drop(project.ok("restore 1 --yes")));
        assert_eq!(steps(&project.json("restore 1 --yes --keep-added")), [""; 0], "{command}");
        assert_eq!(project.things(), json!({ "7": { "hp": 1 } }), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn bindings_apply_to_a_version_that_was_read_before_them_and_stored_after() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.options("main", "own_ids = 7");
    overtaken(&project, "capture", || {
        project.set(json!({}));
        project.ok("restore 1 --yes");
    });
    assert_eq!(project.version_numbers(), [1, 3, 2]);
    assert_eq!(steps(&project.json("plan 3")), [""; 0]);
}
