use serde_json::json;

use crate::common::*;
use crate::support::*;

const DEPLOY: &str = "deploy latest --to other --yes";

fn token(project: &Project, filters: &str) -> String {
    project.fails(3, "drift", &format!("{DEPLOY} {filters}"))["token"].as_str().unwrap().to_owned()
}

#[test]
fn deploying_twice_has_no_drift_and_no_steps_even_with_new_ids() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": { "parent": "a" } }));
    project.options("other", "own_ids = 1");
    assert_eq!(steps(&project.json(&format!("{DEPLOY} --dry-run"))).len(), 2);
    assert_eq!(project.things_of("other"), json!({}));
    project.ok(DEPLOY);
    assert_eq!(steps(&project.json(DEPLOY)), [""; 0]);
    project.edit("main/things.json", "1", "2");
    project.ok("capture");
    assert_eq!(steps(&project.json(DEPLOY)), ["update things:a"]);
    assert_eq!(project.things_of("other"), json!({ "1": { "hp": 2 }, "2": { "parent": "1" } }));
}

#[test]
fn a_token_stands_for_exactly_its_drift_and_undo_brings_the_drift_back() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.ok(DEPLOY);
    project.write("other/things.json", r#"{"a":{"hp":2}}"#);
    let first = token(&project, "");
    project.write("other/things.json", r#"{"a":{"hp":3}}"#);
    let second = token(&project, &format!("--ack-drift {first}"));
    assert_eq!(project.json(&format!("{DEPLOY} --dry-run"))["token"], second);
    project.ok(&format!("{DEPLOY} --ack-drift {second}"));
    assert_eq!(project.things_of("other"), json!({ "a": { "hp": 1 } }));
    project.ok("undo --yes --world other");
    assert_eq!(token(&project, ""), second);
}

#[test]
fn before_the_first_deploy_what_would_be_overwritten_is_drift() {
    let project = captured(json!({ "same": {}, "differs": { "hp": 1 } }));
    project.write("other/things.json", r#"{"same":{},"differs":{"hp":2},"own":{}}"#);
    assert_eq!(ids(&project.json(&format!("{DEPLOY} --dry-run"))["drift"]["added"]), ["things:differs", "things:own"]);
}

#[test]
fn a_filtered_deploy_hides_no_drift() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": { "hp": 1 } }));
    project.ok(DEPLOY);
    project.write("other/things.json", r#"{"a":{"hp":1},"new":{}}"#);
    project.set(json!({ "a": { "hp": 2 }, "b": { "hp": 1 } }));
    project.ok("capture");
    assert_eq!(steps(&project.json(&format!("{DEPLOY} --id things:a"))), ["update things:a"]);
    let drift = project.json(&format!("{DEPLOY} --dry-run"))["drift"].take();
    assert_eq!([ids(&drift["added"]), ids(&drift["removed"])], [["things:new"], ["things:b"]]);
}

#[test]
fn a_key_that_drifts_on_most_objects_points_to_check() {
    let project = captured(json!({ "a": { "t": 1 }, "b": { "t": 1 }, "c": { "t": 1 } }));
    project.ok(DEPLOY);
    project.edit("other/things.json", "1", "2");
    assert_has(project.fails(3, "drift", DEPLOY)["hint"].take(), "properties.t drifts on most objects");
}

#[test]
fn an_undo_that_brings_an_object_back_under_a_new_id_is_no_drift() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.ok(DEPLOY);
    project.set(json!({}));
    project.ok("capture");
    project.ok(DEPLOY);
    project.options("other", "own_ids = 7");
    project.ok("undo --yes --world other");
    assert_eq!(steps(&project.json("deploy 1 --to other --yes")), [""; 0]);
}

#[test]
fn a_version_of_another_world_and_map_says_how_to_select_it() {
    let project = captured(json!({ "a": {} }));
    project.edit("mapledger.toml", "path = 'other'\nmap = 'arena'", "path = 'other'\nmap = 'meadow'");
    project.ok("capture --world other");
    let run = project.run("restore 2 --yes");
    assert_eq!(run.code, 3);
    assert_has(run.stderr, "of the world other, which --world selects");
}
