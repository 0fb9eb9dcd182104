use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::json;

use crate::common::*;
use crate::support::*;

/// A command that runs until it gets a signal, with its output in the file `log`.
struct Running(Child);

impl Running {
    fn start(project: &Project, arguments: &str) -> Self {
        let log = File::create(project.path("log")).unwrap();
        Self(project.command(arguments).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    fn ends_cleanly_on(mut self, signal: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.0.id())]).status().unwrap().success()
        );
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
    }
}

fn await_line(project: &Project, part: &str) {
    eventually(part, || project.read("log").contains(part));
}

#[test]
fn watch_captures_when_files_settle_and_outlives_a_failing_adapter() {
    let project = things(json!({ "a": {} }));
    let watch = Running::start(&project, "watch --every 1h");
    await_line(&project, "stored Version 1");
    project.write("main/things.json", "{ half");
    await_line(&project, "failed: adapter things");
    project.set(json!({ "a": {}, "b": {} }));
    await_line(&project, "stored Version 2");
    project.ok("restore 1 --yes");
    await_line(&project, "stored Version 4");
    watch.ends_cleanly_on("TERM");
    assert_eq!(project.read("log").lines().count(), 4);
}

#[test]
fn watch_keeps_its_schedule_and_stores_only_changes() {
    let project = things(json!({}));
    project.append("things.lua", "");
    project.edit("things.lua", "capture = function(ctx)", "capture = function(ctx) print('looking')");
    let watch = Running::start(&project, "watch --every 100ms");
    eventually("three captures", || project.read("log").matches("looking").count() >= 3);
    watch.ends_cleanly_on("INT");
    assert_eq!(project.version_numbers(), [1]);
    project.fails(2, "usage", "watch --every 0s");
}

#[test]
fn check_runs_again_after_a_save_through_a_rename_and_after_a_syntax_error() {
    let project = things(json!({ "a": {} }));
    let check = Running::start(&project, "check --watch");
    await_line(&project, "no findings");
    project.write("things.lua", "return {");
    await_line(&project, "does not load");
    project.write(
        "draft.tmp",
        THINGS.replace("local properties = table.Copy(thing)", "local properties = { t = os.time() }"),
    );
    fs::rename(project.path("draft.tmp"), project.path("things.lua")).unwrap();
    await_line(&project, "volatile_value");
    project.append("mapledger.toml", "typo = 1");
    await_line(&project, "unknown key `typo`");
    check.ends_cleanly_on("INT");
}
