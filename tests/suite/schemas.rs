use serde_json::json;

use crate::common::*;
use crate::support::*;

const TYPES: &str = "types = { thing = { hp = { type = 'integer', min = 0, max = 9 }, name = 'string?',
    mode = { one_of = { 'on', 'off' }, optional = true }, tags = { list_of = 'string', optional = true },
    tint = { fields = { r = 'number' }, optional = true } } }, version = 1";

#[test]
fn every_issue_is_listed_and_nothing_is_stored() {
    let project = things(json!({
        "a": { "hp": 1.5, "name": 3, "free": true }, "b": { "hp": 10, "mode": "up", "tags": ["x", 1], "tint": {} },
        "c": { "type": "ghost" }, "d": { "parent": "nobody" }, "e": { "hp": 0, "parent": "e" }, "f": { "type": "unreadable" },
    }));
    project.edit("things.lua", "version = 1", TYPES);
    let mut issues = pluck(&project.fails(4, "snapshot_validation_failed", "capture")["issues"], &["id", "path"]);
    issues.iter_mut().for_each(|issue| *issue = issue.replace("things:", "").replace("properties.", ""));
    assert_eq!(
        issues,
        ["a hp", "a name", "b hp", "b mode", "b tags[2]", "b tint.r", "c type", "d parent", "d hp", "e parent"]
    );
    assert_eq!(project.version_numbers(), [0; 0]);
}

#[test]
fn an_invalid_target_changes_nothing_but_a_broken_world_is_mended() {
    let project = captured(json!({ "a": { "hp": -1 } }));
    project.set(json!({ "a": { "hp": 3 } }));
    project.edit("things.lua", "version = 1", TYPES);
    project.ok("capture");
    project.fails(4, "snapshot_validation_failed", "restore 1 --yes");

    let broken = json!({ "a": { "hp": 3.005 }, "b": { "parent": "nobody" } });
    project.set(broken.clone());
    assert_eq!(steps(&project.json("restore 2 --yes")), ["remove things:b", "update things:a"]);
    project.ok("undo --yes");
    assert_eq!(project.things()["b"], broken["b"]);
}

#[test]
fn upgrade_brings_old_records_up_to_date_and_leaves_the_version_alone() {
    let project = captured(json!({ "a": { "health": 5 } }));
    let export = project.ok("export 1");
    project.set(json!({ "a": { "hp": 5 } }));
    project.edit("things.lua", "version = 1", "version = 2");
    assert_has(project.run("status").stderr, "versions of adapter things differ");
    let upgrade = "version = 2, upgrade = function(r, from) r.properties = { hp = r.properties.health * from } end";
    project.edit("things.lua", "version = 2", upgrade);
    project.json("status --exit-code");
    project.set(json!({}));
    project.ok("restore 1 --yes");
    assert_eq!((project.things(), project.ok("export 1")), (json!({ "a": { "hp": 5 } }), export));
}

#[test]
fn an_absent_resource_is_restored_as_absent() {
    let project = adapter(
        "capture = function() end, resources = { motd = { schema = 'string', get = function(ctx) return ctx.files.read('motd') end,
            set = function(ctx, text) if text then ctx.files.write('motd', text) else ctx.files.remove('motd') end end } }",
    );
    project.ok("capture");
    project.write("world/motd", "hi");
    assert_eq!(project.json("status")["resources"], json!([{ "id": "a:motd", "after": "hi" }]));
    assert_eq!(steps(&project.json("restore 1 --yes")), ["set a:motd"]);
    assert!(!project.path("world/motd").exists());
    assert_eq!(steps(&project.json("plan 1 --rebuild")), ["set a:motd"]);
}
