//! Names, the log, and an object's history.

use serde_json::json;

use crate::common::*;
use crate::support::*;

fn capture_at(project: &Project, time: &str, hp: u32) {
    project.set(json!({ "a": { "hp": hp } }));
    assert!(project.command("capture").env("MAPLEDGER_NOW", time).output().unwrap().status.success());
}

#[test]
fn latest_and_times_pass_over_safety_imported_and_other_worlds() {
    let project = things(json!({}));
    capture_at(&project, "2026-03-01T10:00:00Z", 1);
    capture_at(&project, "2026-03-01T12:00:00Z", 2);
    project.set(json!({ "a": { "hp": 3 } }));
    for command in
        ["restore 1 --yes", "export 1 -o old.jsonl", "import old.jsonl", "capture --world other", "tag first 1"]
    {
        project.ok(command);
    }
    for (name, hp) in [
        ("latest", 2),
        ("latest~1", 1),
        ("first", 1),
        ("3", 3),
        ("@2026-03-01T12:00", 2),
        ("@2026-03-01T12:59+01:00", 1),
        ("@2h", 1),
    ] {
        let run = Run::of(project.command(&format!("show {name} --json")).env("MAPLEDGER_NOW", "2026-03-01T13:00:00Z"));
        assert_eq!(run.json()["objects"][0]["properties"]["hp"], hp, "{name}");
    }
    let tokyo = Run::of(project.command("show @2026-03-01T20:00 --json").env("TZ", "JST-9"));
    assert_eq!(tokyo.json()["objects"][0]["properties"]["hp"], 1);
    for name in ["9", "latest~2", "@2020-01-01", "frist"] {
        project.fails(4, "version_not_found", &format!("show {name}"));
    }
    project.fails(2, "usage", "show @soon");
    project.fails(2, "invalid_tag", "tag 12 1");
}

#[test]
fn the_log_counts_against_the_capture_before_and_a_tag_moves() {
    let project = things(json!({ "a": {}, "b": {} }));
    project.ok("capture --tag auto");
    project.set(json!({ "a": { "hp": 1 }, "c": {}, "d": {} }));
    project.ok("capture --tag auto");
    let keys = ["version", "world", "map", "tags", "safety", "added", "changed", "removed"];
    assert_eq!(
        pluck(&project.json("log")["versions"], &keys),
        [r#"2 main arena ["auto"] false 2 1 1"#, "1 main arena [] false 2 0 0"]
    );
    assert_eq!(pluck(&project.json("log -n 1")["versions"], &["version"]), ["2"]);
}

#[test]
fn if_changed_has_tolerance_and_compares_unmatched_objects_by_content() {
    let project = things(json!({ "a": { "hp": 1 } }));
    project.edit("things.lua", "\"persistent\"", "\"session\"");
    for (hp, version) in [(1.0, json!(1)), (1.008, json!(null)), (1.016, json!(2))] {
        project.set(json!({ "a": { "hp": hp } }));
        assert_eq!(project.json("capture --if-changed")["version"], version, "{hp}");
    }
    assert_eq!(pluck(&project.json("diff 1 2")["unmatched"], &["id", "reason"]), ["things:a cross_session"]);
}

#[test]
fn a_subset_is_not_latest_and_one_failing_adapter_stores_nothing() {
    let project = things(json!({ "a": {} }));
    project.edit("mapledger.toml", "['things.lua']", "['things.lua', 'b.lua']");
    project.write(
        "b.lua",
        "return { id = 'b', scope = 'persistent', capture = function(ctx) ctx.emit({ localId = 1, type = 't' }) end }",
    );
    project.ok("capture");
    project.write("main/things.json", "");
    project.fails(4, "adapter_failed", "capture");
    assert_eq!(project.json("capture --adapter b")["version"], 2);
    assert_eq!(ids(&project.json("show latest")["objects"]), ["b:1", "things:a"]);
    assert_eq!(pluck(&project.json("diff 1 2")["unmatched"], &["id", "reason"]), ["things:a adapter_missing"]);
    assert_eq!(pluck(&project.json("history things:a")["entries"], &["change"]), ["added"]);
}

#[test]
fn a_list_of_maps_is_captured_whole_and_a_version_selects_its_map() {
    let project = capturing("ctx.emit({ localId = ctx.map, type = 't' })");
    project.edit("mapledger.toml", "'arena'", "['one', 'two']");
    assert_eq!(pluck(&project.json("capture --tag both"), &["version", "objects"]), ["1 1", "2 1"]);
    assert_eq!(ids(&project.json("show latest")["objects"]), ["a:one"]);
    assert_eq!(ids(&project.json("show both --map TWO")["objects"]), ["a:two"]);
    project.json("status 2 --exit-code");
    project.json("status 2 --exit-code --map TWO");
    project.fails(3, "cross_map", "diff 1 2");
}

#[test]
fn history_lists_changes_against_the_last_state_listed() {
    let project = things(json!({}));
    for x in [None, Some(0.0), Some(0.008), Some(0.016), Some(5.016), None, Some(1.0)] {
        project.set(x.map_or(json!({}), |x| json!({ "a": { "pos": [x, 0, 0] } })));
        project.ok("capture");
    }
    std::fs::remove_dir_all(project.path("main")).unwrap();
    std::fs::remove_file(project.path("things.lua")).unwrap();
    let entries = project.json("history things:a")["entries"].take();
    assert_eq!(
        pluck(&entries, &["version", "change", "distance"]),
        ["2 added null", "4 changed 0.016", "5 changed 5", "6 removed null", "7 added null"]
    );
    assert_eq!(entries[2]["transform"], json!({ "pos": [5.016, 0, 0] }));
    project.fails(4, "not_present", "history things:never");
}

#[test]
fn every_version_and_diff_is_right_across_keyframes() {
    let (project, mut exports) = (things(json!({})), Vec::new());
    let mut store = mapledger::Store::open(project.path(".mapledger/store.db")).unwrap();
    for round in 0..130 {
        let thing =
            |index: i32| mapledger::Record::new(format!("a:{}", index + round / 3), "t").with("n", (index * round) % 5);
        exports.push(snapshot((0..20).map(thing)));
        store.save("newest", &exports[round as usize]).unwrap();
    }
    let store = mapledger::Store::open(project.path(".mapledger/store.db")).unwrap();
    (0..130).rev().for_each(|index| assert_eq!(store.load(&(index + 1).to_string()).unwrap(), exports[index]));
    for (a, b) in [(1, 2), (40, 3), (2, 130), (128, 130)] {
        project.ok(&format!("export {a} -o a.jsonl"));
        project.ok(&format!("export {b} -o b.jsonl"));
        assert_eq!(project.json(&format!("diff {a} {b}")), project.json("diff a.jsonl b.jsonl"));
    }
    assert_eq!(pluck(&project.json("history a:40")["entries"], &["version", "change"]).last().unwrap(), "124 removed");
}

#[test]
fn an_export_has_parents_first_even_if_only_a_later_version_gave_them_children() {
    let project = captured(json!({ "a": {}, "b": {} }));
    project.set(json!({ "a": { "parent": "b" }, "b": {} }));
    project.ok("capture");
    for (version, first) in [(1, "things:a"), (2, "things:b")] {
        assert_has(project.ok(&format!("export {version}")).lines().nth(1).unwrap(), first);
    }
}
