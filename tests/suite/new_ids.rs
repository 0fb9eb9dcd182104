//! Addons that hand out ids themselves.

use serde_json::json;

use crate::common::*;
use crate::support::*;

fn handing_out_ids(content: serde_json::Value, from: u32) -> Project {
    let project = captured(content);
    project.options("main", &format!("own_ids = {from}"));
    project
}

#[test]
fn a_recreated_object_answers_to_its_record() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 }, "2": { "parent": "1" }, "3": { "link": "1" } }), 50);
    project.set(json!({}));
    project.ok("restore 1 --yes");
    assert_eq!(project.things(), json!({ "50": { "hp": 1 }, "51": { "link": "50" }, "52": { "parent": "50" } }));
    project.json("status 1 --exit-code");
    assert_eq!(steps(&project.json("restore 1")), [""; 0]);

    project.edit("main/things.json", "\"hp\":1", "\"hp\":2");
    assert_eq!(
        pluck(&project.json("restore 1 --yes")["steps"], &["op", "id", "present"]),
        ["update things:1 things:50"]
    );
    project.ok("capture");
    assert_eq!(ids(&project.json("diff 1 latest")["removed"]), ["things:1", "things:2", "things:3"]);
}

#[test]
fn a_newer_version_has_its_own_object_under_the_old_id() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 } }), 50);
    project.set(json!({}));
    project.ok("restore 1 --yes");
    project.set(json!({ "50": { "hp": 1 }, "1": { "hp": 7 } }));
    project.ok("capture");
    project.ok("export latest -o new.jsonl");
    project.json("status latest --exit-code");
    project.json("status new.jsonl --exit-code");
    assert_eq!(steps(&project.json("plan 1")), ["remove things:1"]);
}

#[test]
fn a_life_ends_once_its_object_is_seen_to_be_gone() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 } }), 50);
    project.set(json!({}));
    project.ok("restore 1 --yes");
    project.set(json!({}));
    project.ok("status 1");
    project.set(json!({ "50": { "hp": 9 } }));
    assert_eq!(steps(&project.json("plan 1")), ["remove things:50", "create things:1"]);
}

#[test]
fn an_object_answers_to_one_record_at_most() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 }, "2": { "hp": 2 } }), 2);
    project.set(json!({}));
    project.ok("restore 1 --yes --id things:1");
    project.options("main", "");
    assert_eq!(steps(&project.json("restore 1 --yes")), ["create things:2"]);
    assert_eq!(project.things(), json!({ "2": { "hp": 1 }, "3": { "hp": 2 } }));
    project.json("status 1 --exit-code");
}

#[test]
fn a_create_that_returns_a_taken_id_has_failed() {
    let project = captured(json!({ "1": {}, "2": {} }));
    project.set(json!({ "2": {} }));
    project.options("main", "own_ids = 2, overwrite = true");
    assert_has(project.fails(4, "verification_failed", "restore 1 --yes"), "which another object has");
}

#[test]
fn undo_and_redo_keep_track_of_the_object() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 } }), 50);
    project.set(json!({}));
    project.ok("restore 1 --yes");
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({}));
    project.options("main", "own_ids = 60");
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "60": { "hp": 1 } }));
    project.json("status 1 --exit-code");
    project.options("main", "own_ids = 70");
    project.ok("restore 1 --yes --rebuild");
    assert_eq!(project.things(), json!({ "70": { "hp": 1 } }));
    project.json("status 1 --exit-code");
}

#[test]
fn undo_copes_with_an_id_that_the_operation_freed_and_reused() {
    let project = handing_out_ids(json!({ "1": { "type": "door" } }), 5);
    project.set(json!({ "5": { "type": "lamp" } }));
    project.ok("restore 1 --yes");
    assert_eq!(project.things(), json!({ "5": { "type": "door" } }));
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "5": { "type": "lamp" } }));
    assert_eq!(steps(&project.json("plan 1")), ["remove things:5", "create things:1"]);
}

#[test]
fn a_plan_is_stale_once_its_object_is_back_under_another_id() {
    let project = handing_out_ids(json!({ "1": {} }), 50);
    project.set(json!({}));
    project.ok("plan 1 --out plan.json");
    project.ok("apply plan.json --yes");
    project.fails(3, "stale_plan", "apply plan.json --yes");
}

#[test]
fn an_undo_with_nothing_to_write_remembers_the_new_ids() {
    let project = handing_out_ids(json!({ "1": { "hp": 1 } }), 50);
    project.ok("restore 1 --yes --rebuild");
    assert_eq!(steps(&project.json("undo --yes")), [""; 0]);
    project.json("status 1 --exit-code");
}
