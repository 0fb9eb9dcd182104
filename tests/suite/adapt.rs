//! An adapter's `adapt`, in a game that renames and retires its kinds of things.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

/// `renamed.json` gives each old type's new name, or false if there is none. Each call is told of in a warning.
const ADAPT: &str = r#"
  adapt = function(ctx, record)
    ctx.warn("adapting " .. record.localId)
    local renamed = ctx.json.decode(not ctx.recover and ctx.files.read("renamed.json") or "{}")[record.type]
    if renamed == false then return nil, "there is no " .. record.type .. " any more" end
    record.type = renamed or record.type
    record.localId = ctx.options.new_id or record.localId
    return record
  end,
  update = put,"#;

fn thing(kind: &str, x: u32) -> Value {
    json!({ "type": kind, "pos": [x, 0, 0] })
}

fn village() -> Project {
    let project = things(json!({ "a": thing("lamp", 1), "b": thing("well", 2), "c": thing("gate", 3) }));
    project.write("things.lua", THINGS.replace("  update = put,", ADAPT));
    project.ok("capture");
    project
}

fn update_game(project: &Project, world: &str, things: &Value) {
    project.write(&format!("{world}/renamed.json"), r#"{ "lamp": "lantern", "well": false }"#);
    project.write(&format!("{world}/things.json"), things.to_string());
}

#[test]
fn only_objects_that_differ_or_are_absent_are_adapted() {
    let project = village();
    assert_eq!(project.run("status").stderr, "");
    project.set(json!({ "a": thing("lamp", 1), "b": thing("well", 9), "d": thing("gate", 4) }));
    assert_eq!(project.run("status").stderr, "Warning: things: adapting b\nWarning: things: adapting c\n");
}

#[test]
fn a_new_name_is_no_difference_and_a_retired_kind_is_refused_alone() {
    let project = village();
    update_game(&project, "main", &json!({ "a": thing("lantern", 1), "c": thing("gate", 3) }));
    let status = project.json("status");
    assert_eq!(status["changed"], json!([]));
    assert_eq!(pluck(&status["removed"], &["id", "type"]), ["things:b well"]);

    project.set(json!({}));
    let report = project.json("restore 1 --skip-refused --yes");
    assert_eq!(refusals(&report), ["things:b unsupported_operation"]);
    assert_eq!(report["refused"][0]["detail"], "there is no well any more");
    assert_eq!(project.things(), json!({ "a": thing("lantern", 1), "c": thing("gate", 3) }));
}

#[test]
fn an_undo_from_before_the_renaming_puts_the_new_name_back() {
    let project = village();
    project.set(json!({ "a": thing("lamp", 7), "b": thing("well", 2), "c": thing("gate", 3) }));
    project.ok("restore 1 --yes");
    update_game(&project, "main", &json!({ "a": thing("lantern", 1) }));
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "a": thing("lantern", 7) }));
}

#[test]
fn a_new_name_is_no_drift() {
    let project = village();
    project.ok("deploy 1 --to other --id things:a --yes");
    update_game(&project, "other", &json!({ "a": thing("lantern", 1) }));
    assert_eq!(steps(&project.json("deploy 1 --to other --skip-refused --yes")), ["create things:c"]);
}

#[test]
fn a_migration_places_what_the_other_world_can_hold() {
    let project = village();
    update_game(&project, "other", &json!({}));
    let report = project.json("migrate 1 --to other --offset 10,0,0 --skip-refused --yes");
    assert_eq!(refusals(&report), ["things:b unsupported_operation"]);
    assert_eq!(project.things_of("other"), json!({ "a": thing("lantern", 11), "c": thing("gate", 13) }));
}

#[test]
fn adapt_is_told_of_a_source_that_is_built_anew() {
    let project = village();
    let recorded = project.things();
    update_game(&project, "main", &json!("damaged"));
    project.ok("restore 1 --recover --yes");
    assert_eq!(project.things(), recorded);
}

#[test]
fn an_object_must_keep_its_id() {
    let project = village();
    project.options("main", "new_id = 'z'");
    project.set(json!({}));
    assert_has(project.run("restore 1 --yes").stderr, "an object keeps its localId");
    assert_eq!(project.things(), json!({}));
}
