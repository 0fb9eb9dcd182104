//! What a capture is compared with: its counts, an object's history, and the warning of a mass disappearance.

use std::ops::Range;

use serde_json::{Map, Value, json};

use crate::common::*;
use crate::support::*;

const NONE: [&str; 0] = [];

fn objects(ids: Range<u32>) -> Value {
    ids.map(|id| (id.to_string(), json!({}))).collect::<Map<_, _>>().into()
}

/// Ten things as Version 1, with a second adapter so that `--adapter things` is a subset.
fn ten_things() -> Project {
    let project = things(objects(0..10));
    project.edit("mapledger.toml", "['things.lua']", "['things.lua', 'b.lua']");
    project.write("b.lua", "return { id = 'b', scope = 'persistent', capture = function() end }");
    project.ok("capture");
    project
}

fn losses(capture: &Value) -> Vec<String> {
    pluck(&capture["vanished"], &["gone", "of", "restore_from"])
}

/// Captures each state in turn, and gives each warning after the number of its Version.
fn warnings(project: &Project, command: &str, states: &[Range<u32>]) -> Vec<String> {
    let mut found = Vec::new();
    for ids in states {
        project.set(objects(ids.clone()));
        let capture = project.json(command);
        found.extend(losses(&capture).iter().map(|loss| format!("{}: {loss}", capture["version"])));
    }
    found
}

fn counts(project: &Project) -> Vec<String> {
    pluck(&project.json("log")["versions"], &["version", "added", "changed", "removed"])
}

fn events(project: &Project, id: &str) -> Vec<String> {
    pluck(&project.json(&format!("history {id}"))["entries"], &["version", "change"])
}

#[test]
fn a_loss_in_steps_names_the_last_whole_version_and_a_prune_keeps_it() {
    let project = ten_things();
    assert_eq!(warnings(&project, "capture", &[0..10, 0..7]), NONE);
    project.set(objects(0..4));
    let run = project.run("capture --json");
    assert_eq!(run.json()["vanished"], json!([{ "adapter": "things", "gone": 6, "of": 10, "restore_from": 2 }]));
    assert_has(&run.stderr, "6 of 10 objects of things vanished");
    assert_has(&run.stderr, "`mapledger restore 2 --adapter things --keep-added`");

    project.ok("prune --keep-last 1 --yes");
    assert_eq!(project.version_numbers(), [2, 4]);
    assert_eq!(warnings(&project, "capture", &[0..4, 0..3]), ["6: 7 10 2"]);
    project.ok("restore 2 --adapter things --keep-added --yes");
    assert_eq!(project.things(), objects(0..10));
}

#[test]
fn a_decline_outlasts_a_pause_and_a_little_building_but_not_ordinary_play() {
    let after_ten = |states: &[Range<u32>]| warnings(&ten_things(), "capture", states);
    assert_eq!(after_ten(&[0..7, 0..7, 0..4, 0..4]), ["4: 6 10 1"]);
    assert_eq!(after_ten(&[3..11, 6..12]), ["3: 6 10 1"]);
    assert_eq!(after_ten(&[0..7, 0..0]), ["3: 10 10 1"]);
    assert_eq!(after_ten(&[0..4, 0..1]), ["2: 6 10 1", "3: 9 10 1"]);
    // Objects are replaced one by one, until none of the first is left.
    assert_eq!(after_ten(&[2..10, 2..12, 4..13, 7..16, 10..18, 11..18]), NONE);
    // What was built after a wipe is what the next one takes.
    assert_eq!(after_ten(&[0..0, 20..23, 0..0]), ["2: 10 10 1", "4: 3 3 3"]);
    assert_eq!(after_ten(&[20..30, 20..30]), ["2: 10 10 1"]);
}

#[test]
fn a_loss_that_has_stood_for_days_is_not_added_to_the_next() {
    let project = things(json!({}));
    let mut found = Vec::new();
    for (day, count) in [(1, 10), (2, 9), (9, 9), (10, 6), (20, 3)] {
        project.set(objects(0..count));
        let now = format!("2026-03-{day:02}T00:00:00Z");
        found.extend(losses(&Run::of(project.command("capture --json").env("MAPLEDGER_NOW", now)).json()));
    }
    assert_eq!(found, ["6 9 3"]);
}

#[test]
fn a_pruned_version_is_never_named() {
    let project = ten_things();
    assert_eq!(warnings(&project, "capture", &[0..9, 0..8]), NONE);
    project.ok("prune --keep-last 1 --yes");
    assert_eq!(warnings(&project, "capture", &[0..6, 0..3]), ["5: 5 8 3"]);
}

#[test]
fn a_safety_version_makes_no_change_up_and_hides_none() {
    let project = ten_things();
    let grief_and_restore = || {
        project.set(objects(0..2));
        project.ok("restore 1 --yes");
    };
    grief_and_restore();
    assert_eq!(warnings(&project, "capture", std::slice::from_ref(&(0..10))), NONE);
    assert_eq!(events(&project, "things:5"), ["1 added"]);

    grief_and_restore();
    assert_eq!(warnings(&project, "capture", std::slice::from_ref(&(0..2))), ["5: 8 10 3"]);
    assert_eq!(events(&project, "things:5"), ["1 added", "5 removed"]);
    let expected = ["5 0 0 8", "4 0 0 8", "3 0 0 0", "2 0 0 8", "1 10 0 0"];
    assert_eq!(counts(&project), expected);

    project.ok("capture --world other");
    project.ok("capture --world other");
    project.ok("prune --keep-last 1 --world other --yes");
    assert_eq!(counts(&project)[1..], expected);
}

#[test]
fn a_subset_warns_once_and_does_not_use_up_the_full_captures_warning() {
    let project = ten_things();
    assert_eq!(warnings(&project, "capture --adapter things", &[0..7, 0..4, 0..4]), ["3: 6 10 1"]);
    assert_eq!(events(&project, "things:5"), ["1 added", "3 removed"]);
    project.ok("capture --adapter b");
    assert_eq!(losses(&project.json("capture")), ["6 10 1"]);
    assert_eq!(counts(&project), ["6 0 0 6", "5 0 0 0", "4 0 0 6", "3 0 0 6", "2 0 0 3", "1 10 0 0"]);
    assert_eq!(events(&project, "things:5"), ["1 added", "6 removed"]);
}

#[test]
fn a_map_that_is_only_ever_captured_in_part_has_counts_and_warnings() {
    let project = ten_things();
    std::fs::remove_dir_all(project.path(".mapledger")).unwrap();
    assert_eq!(warnings(&project, "capture --adapter things", &[0..10, 0..7, 0..4]), ["3: 6 10 1"]);
    assert_eq!(counts(&project), ["3 0 0 3", "2 0 0 3", "1 10 0 0"]);
}

#[test]
fn an_object_that_only_a_safety_version_has_still_has_a_history() {
    let project = ten_things();
    project.set(objects(0..11));
    project.ok("restore 1 --yes");
    project.ok("capture");
    assert_eq!(events(&project, "things:10"), ["2 added", "3 removed"]);
}
