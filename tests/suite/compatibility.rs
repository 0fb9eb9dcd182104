//! What the release of format 1 stored and printed, which every later release must open and print too.
//!
//! The files are never changed. `format-1/record` says how they were made.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

fn format_1() -> Project {
    Project::copy_of(&in_repository("tests/suite/format-1"))
}

const GOOD: &str = r#"{"anchor":{"pos":[1,2,3],"yaw":90},"lamp":{"on":true,"parent":"anchor","pos":[1,2,9]},"rope":{"link":"anchor","pos":[4,5,6]}}"#;

#[test]
fn the_format_1_store_gives_its_exports_and_goes_on_working() {
    let project = format_1();
    project.write(".mapledger/store.db", std::fs::read(project.path("store.db")).unwrap());
    assert_eq!(project.json("verify"), json!({ "checked": 6, "damaged": [], "faults": [] }));
    assert_eq!(project.version_numbers(), [1, 3, 4, 5, 6, 7]);
    for version in project.version_numbers() {
        assert_eq!(
            project.ok(&format!("export {version}")),
            project.read(&format!("exports/{version}.jsonl")),
            "{version}"
        );
    }
    assert_eq!(project.ok("export first"), project.read("exports/1.jsonl"));
    assert_eq!(
        project.json("log"),
        serde_json::from_str::<serde_json::Value>(&project.read("exports/log.json")).unwrap()
    );

    // The bindings, the drift baseline and what undo needs are part of the format too.
    assert_eq!(steps(&project.json("deploy latest --to other --yes")), [""; 0]);
    project.ok("undo --yes --world other");
    assert_eq!(project.things_of("other"), json!({}));
    assert_eq!(project.json("capture")["version"], 9);
    project.ok("verify");
}

#[test]
fn a_released_plan_file_is_applied() {
    let project = format_1();
    let report = project.json("-C files apply plan.json --yes");
    assert_eq!(steps(&report), ["remove things:junk", "create things:lamp", "update things:anchor"]);
    assert_eq!(project.things_of("files/main"), serde_json::from_str::<Value>(GOOD).unwrap());
}

#[test]
fn a_released_delta_is_applied() {
    let project = format_1();
    project.ok("-C files delta apply 1 delta.json --strict -o result.jsonl");
    assert_eq!(project.json("show result.jsonl"), project.json("show files/2.jsonl"));
}

#[test]
fn released_bindings_keep_each_repeated_operation_empty() {
    let project = format_1();
    for command in
        ["restore 1", "migrate 1 --to copy --offset 100,0,0", "deploy 1 --to live", "restore full --world lobby"]
    {
        let report = project.json(&format!("-C bindings {command} --yes"));
        assert_eq!((steps(&report), refusals(&report)), (vec![], vec![]), "{command}");
    }
    // A binding is for one placement only.
    let elsewhere = project.json("-C bindings migrate 1 --to copy --offset 200,0,0 --dry-run");
    assert_eq!(steps(&elsewhere).len(), 3);
}

#[test]
fn files_that_the_release_kept_are_put_back_by_undo() {
    let project = format_1();
    project.ok("-C kept undo --yes");
    assert_eq!(project.read("kept/main/things.json"), "{\"anchor\": {\"po\n");
}

#[test]
fn a_restore_that_the_release_left_interrupted_is_rolled_back_or_completed() {
    for (folder, notice, text) in
        [("interrupted-early", "was rolled back", "bad"), ("interrupted-late", "was completed", "good")]
    {
        let project = format_1();
        assert_has(project.run(&format!("-C {folder} log")).stderr, notice);
        for sign in ["1.txt", "2.txt"] {
            assert_eq!(project.read(&format!("{folder}/main/{sign}")), text);
        }
        let changed = project.json(&format!("-C {folder} status 1"))["changed"].take();
        assert_eq!(ids(&changed).len(), if text == "good" { 0 } else { 2 });
    }
}

/// Sentences may be reworded, and the others depend on the size of the store or on which files a release has.
const FREE_TO_CHANGE: [&str; 7] = ["message", "hint", "detail", "notes", "warnings", "bytes_freed", "files"];

/// Fails unless `now` has all that `released` has. Keys may have been added.
#[track_caller]
fn assert_keeps(released: &Value, now: &Value, path: &str) {
    match (released, now) {
        (Value::Object(released), Value::Object(now)) => {
            for (key, value) in released {
                let path = format!("{path}.{key}");
                let found = now.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                if FREE_TO_CHANGE.contains(&key.as_str()) {
                    assert_eq!(std::mem::discriminant(found), std::mem::discriminant(value), "{path}");
                } else {
                    assert_keeps(value, found, &path);
                }
            }
        }
        (Value::Array(released), Value::Array(now)) if released.len() == now.len() => {
            for (index, (released, now)) in released.iter().zip(now).enumerate() {
                assert_keeps(released, now, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, released, "{path}"),
    }
}

/// The release counted each Version against the one before it. Now that is the last full capture.
fn recount(project: &Project, released_log: &mut Value) {
    let mut last_captures = std::collections::BTreeMap::new();
    for version in released_log["versions"].as_array_mut().unwrap().iter_mut().rev() {
        let place = format!("{} {}", version["world"], version["map"]);
        if version["origin"] == "capture" {
            last_captures.insert(place, version["version"].clone());
            continue;
        }
        let diff = project.json(&format!("diff {} {}", last_captures[&place], version["version"]));
        for count in ["added", "changed", "removed"] {
            version[count] = diff[count].as_array().unwrap().len().into();
        }
    }
}

#[test]
fn each_command_still_prints_the_released_json_and_exits_as_it_did() {
    let fixture = format_1();
    let project = Project::empty();
    project.write("things.lua", fixture.read("things.lua"));
    let root = dunce::canonicalize(project.root()).unwrap();
    let answers = fixture.read("commands/answers.jsonl").replace("[project]", root.to_str().unwrap());
    assert!(answers.lines().count() > 50);
    for line in answers.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let Some(arguments) = line["run"].as_str() else {
            project.write(line["write"].as_str().unwrap(), line["content"].as_str().unwrap());
            continue;
        };
        let run = Run::of(project.command(arguments).arg("--json").env("MAPLEDGER_NOW", "2026-12-24T18:00:00Z"));
        assert_eq!(run.code, line["exit"], "{arguments}: {run:#?}");
        let mut released = line["json"].clone();
        if arguments == "log" {
            recount(&project, &mut released);
        }
        assert_keeps(&released, &run.json(), arguments);
    }
}
