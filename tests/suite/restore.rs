use serde_json::json;

use crate::common::*;
use crate::support::*;

#[test]
fn a_restore_is_idempotent_and_undo_goes_back_and_forth() {
    let (good, bad) = (json!({ "a": { "hp": 1 }, "b": {} }), json!({ "a": { "hp": 2 }, "c": {} }));
    let project = captured(good.clone());
    project.set(bad.clone());
    project.exits(1, "status --exit-code");
    project.fails(3, "not_confirmed", "restore 1");
    let report = project.json("restore 1 --yes");
    assert_eq!(
        pluck(&report["steps"], &["op", "id", "outcome"]),
        ["remove things:c applied", "create things:b applied", "update things:a applied"]
    );
    assert_eq!((&report["safety"], project.things()), (&json!(2), good.clone()));
    assert_eq!(project.json("restore 1"), json!({ "steps": [], "refused": [], "warnings": [], "safety": null }));
    assert_eq!(project.version_numbers(), [1, 2]);
    for state in [bad, good] {
        project.ok("undo --yes");
        assert_eq!(project.things(), state);
    }
}

#[test]
fn undo_touches_only_what_the_operation_did_and_points_out_later_changes() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": { "hp": 1 } }));
    project.fails(4, "nothing_to_undo", "undo --yes");
    project.set(json!({ "a": { "hp": 2 }, "b": { "hp": 1 } }));
    project.ok("restore 1 --yes");
    project.set(json!({ "a": { "hp": 3 }, "b": { "hp": 3 }, "c": {} }));
    assert_eq!(project.json("undo --yes")["changed_since"], json!(["things:a"]));
    assert_eq!(project.things(), json!({ "a": { "hp": 2 }, "b": { "hp": 3 }, "c": {} }));
}

#[test]
fn steps_are_ordered_by_family() {
    let project = captured(json!({ "a_leaf": { "parent": "z_root" }, "z_root": {}, "moved": { "parent": "z_root" } }));
    project
        .set(json!({ "holder": {}, "moved": { "parent": "holder" }, "junk": {}, "junk_leaf": { "parent": "junk" } }));
    let expected =
        ["remove junk_leaf", "remove junk", "create z_root", "create a_leaf", "update moved", "remove holder"];
    assert_eq!(steps(&project.json("restore 1 --yes")), expected.map(|step| step.replace(' ', " things:")));
}

#[test]
fn a_refusal_stops_everything_unless_skipped() {
    let project = captured(json!({ "a": { "type": "door" }, "b": {} }));
    project.set(json!({ "a": { "type": "lamp" } }));
    assert_eq!(refusals(&project.json("plan 1")), ["things:a type_replacement"]);
    assert_eq!(refusals(&project.fails(3, "refused", "restore 1 --yes --rebuild")), ["things:a type_replacement"]);
    assert_eq!(project.version_numbers(), [1]);
    assert_eq!(steps(&project.json("restore 1 --yes --skip-refused")), ["create things:b"]);
}

#[test]
fn what_the_adapter_cannot_do_is_refused_and_a_final_removal_is_marked() {
    let project = captured(json!({ "gone": {}, "changed": { "hp": 1 } }));
    project.set(json!({ "added": {}, "changed": { "hp": 2 } }));
    project.edit("things.lua", "update = put,", "");
    project.write(
        "things.lua",
        format!("local a = (function() {} end)() a.create = nil return a", project.read("things.lua")),
    );
    let plan = project.json("plan 1");
    assert_eq!(refusals(&plan), ["things:changed unsupported_operation", "things:gone not_present"]);
    assert_eq!(pluck(&plan["steps"], &["id", "irreversible"]), ["things:added true"]);
    assert_eq!(steps(&project.json("plan 1 --rebuild")), ["remove things:added"]);
}

#[test]
fn an_adapter_refused_as_a_whole_gets_no_step() {
    let project = things(json!({ "a": {} }));
    project.edit("mapledger.toml", "path = 'main'", "path = 'main'\nsession = 'one'");
    project.ok("capture");
    project.set(json!({ "a": {}, "added": {} }));
    for (file, old, new, reason) in [
        ("things.lua", "\"persistent\"", "\"session\"", "unsupported_scope"),
        ("mapledger.toml", "'one'", "'two'", "cross_session"),
        ("mapledger.toml", "['things.lua']", "[]", "adapter_missing"),
    ] {
        project.edit(file, old, new);
        let plan = project.json("plan 1");
        assert_eq!((steps(&plan), refusals(&plan)), (vec![], vec![format!("things:a {reason}")]));
    }
}

#[test]
fn a_selection_that_breaks_a_family_is_a_parent_conflict() {
    let project =
        captured(json!({ "p": {}, "c": { "parent": "p" }, "g": { "parent": "c" }, "x": { "parent": "y" }, "y": {} }));
    project.set(json!({ "q": {}, "r": { "parent": "q" }, "x": {}, "y": { "parent": "x" } }));
    let plan = project.json("plan 1 --id things:[cgqx]");
    assert_eq!(
        (steps(&plan), refusals(&plan)),
        (vec![], ["c", "g", "q", "x"].map(|id| format!("things:{id} parent_conflict")).to_vec())
    );
    assert_eq!(refusals(&project.json("restore 1 --yes")), [""; 0]);
    assert_eq!(refusals(&project.json("plan 1 --rebuild --id things:p")), ["things:p parent_conflict"]);
}

#[test]
fn other_maps_and_worlds_are_refused() {
    let project = captured(json!({}));
    assert_has(project.fails(3, "cross_map", "restore 1 --yes --map elsewhere"), "migrate");
    assert_has(project.fails(3, "cross_world", "restore 1 --yes --world other"), "deploy");
}

#[test]
fn a_plan_reaches_only_where_both_sides_looked() {
    let project = things(json!({ "near": { "pos": [1, 0, 0] }, "mid": { "pos": [15, 0, 0] } }));
    project.options("main", "cover = 20");
    project.ok("capture");
    project.set(json!({ "far": { "pos": [50, 0, 0] } }));
    project.options("main", "cover = 10");
    let plan = project.json("plan 1");
    assert_eq!(
        (steps(&plan), refusals(&plan)),
        (vec!["create things:near".to_owned()], vec!["things:mid adapter_missing".to_owned()])
    );
    project.options("main", "");
    assert_eq!(steps(&project.json("plan 1")), ["create things:mid", "create things:near"]);
}

#[test]
fn filters_or_their_repeats_and_each_other_on_either_side() {
    let project =
        captured(json!({ "a": { "pos": [0, 0, 0], "o": "x" }, "b": { "pos": [-90, 0, 0], "o": "y", "type": "door" } }));
    project.set(json!({ "a": { "pos": [500, 0, 0], "o": "z" }, "c": { "pos": [1, 0, 0], "n": { "k": 2 } } }));
    project.ok("capture");
    project.set(
        json!({ "a": { "pos": [500, 0, 0], "o": "z" }, "c": { "pos": [1, 0, 0], "n": { "k": 2 } }, "honest": {} }),
    );
    for (filters, expected) in [
        ("--near 0,0,0,5", "c a"),
        ("--near -90,0,0,1 --near 500,0,0,1", "b a"),
        ("--where o=z --where n.k=2", "c a"),
        ("--type door --where o=x", ""),
        ("--type door --adapter things", "b"),
        ("--changed-in 1..2", "c b a"),
        ("--keep-added", "b a"),
    ] {
        assert_eq!(
            ids(&project.json(&format!("plan 1 {filters}"))["steps"]).join(" ").replace("things:", ""),
            expected,
            "{filters}"
        );
    }
    project.fails(2, "usage", "plan 1 --adapter thing");
    project.fails(2, "usage", "capture --type door");
}

#[test]
fn a_filtered_export_plans_no_removals_even_once_imported() {
    let project = captured(json!({ "a": {}, "b": {} }));
    project.ok("export 1 --id things:a -o part.jsonl");
    project.ok("import part.jsonl");
    assert_eq!(project.ok("export 2"), project.read("part.jsonl"));
    project.set(json!({ "b": {}, "c": {} }));
    ["part.jsonl", "2"]
        .iter()
        .for_each(|name| assert_eq!(steps(&project.json(&format!("plan {name}"))), ["create things:a"]));
}

#[test]
fn a_saved_plan_goes_stale_only_by_what_it_touches() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": {}, "c": { "hp": 1 } }));
    let planned = json!({ "a": { "hp": 2 }, "c": { "hp": 1 }, "junk": {} });
    project.set(planned.clone());
    project.ok("plan 1 --out plan.json");
    for (key, value) in [("a", json!({ "hp": 3 })), ("b", json!({})), ("child", json!({ "parent": "junk" }))] {
        let mut moved_on = planned.clone();
        moved_on[key] = value;
        project.set(moved_on);
        project.fails(3, "stale_plan", "apply plan.json --yes");
    }
    project.set(json!({ "a": { "hp": 2 }, "c": { "hp": 9 }, "junk": {} }));
    project.fails(3, "stale_plan", "apply plan.json --yes --world other");
    project.append("things.lua", "-- edited");
    project.fails(3, "stale_plan", "apply plan.json --yes");
    project.write("things.lua", THINGS);
    project.ok("apply plan.json --yes");
    assert_eq!(project.things(), json!({ "a": { "hp": 1 }, "b": {}, "c": { "hp": 9 } }));
    project.fails(3, "stale_plan", "apply plan.json --yes");
}

#[test]
fn a_failed_step_or_verification_changes_nothing() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": { "hp": 1 } }));
    project.set(json!({}));
    project.options("main", "fail_on = 'b'");
    let report = project.exits(4, "restore 1 --yes");
    assert_eq!(pluck(&report["steps"], &["outcome"]), ["skipped", "failed"]);
    project.options("main", "forget = 'hp'");
    let issues = project.fails(4, "verification_failed", "restore 1 --yes")["issues"].take();
    assert_eq!(pluck(&issues, &["id", "path"]), ["things:a properties.hp", "things:b properties.hp"]);
    assert_eq!((project.things(), project.version_numbers()), (json!({}), vec![1]));
}

#[test]
fn a_step_that_loses_another_object_is_rolled_back() {
    let project = captured(json!({ "a": { "hp": 1 }, "b": {} }));
    project.set(json!({ "a": { "hp": 2 }, "b": {} }));
    project.edit("things.lua", "update = put", "update = function(ctx, record) put(ctx, record) load(ctx).b = nil end");
    assert_eq!(ids(&project.fails(4, "verification_failed", "restore 1 --yes")["issues"]), ["things:b"]);
}

#[test]
fn recover_rebuilds_a_damaged_file_and_undo_puts_that_back() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.write("main/things.json", "{\"a\": tru");
    assert_has(project.fails(4, "adapter_failed", "restore 1 --yes"), "--recover");
    project.ok("restore 1 --yes --recover");
    assert_eq!(project.things(), json!({ "a": { "hp": 1 } }));
    project.ok("undo --yes");
    assert_eq!(project.read("main/things.json"), "{\"a\": tru");
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "a": { "hp": 1 } }));
}

#[cfg(unix)]
#[test]
fn a_restored_file_keeps_its_permissions_owner_and_link() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let project = captured(json!({ "a": {} }));
    let real = project.path("main/real.json");
    project.write("main/real.json", "{}");
    std::fs::remove_file(project.path("main/things.json")).unwrap();
    std::os::unix::fs::symlink("real.json", project.path("main/things.json")).unwrap();
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    // Only root may give a file away. For anyone else the owner to keep is their own.
    _ = std::os::unix::fs::chown(&real, Some(1234), Some(1234));
    let state = || real.metadata().map(|found| (found.mode(), found.uid(), found.gid())).unwrap();
    let before = state();
    project.ok("restore 1 --yes");
    assert_eq!((state(), project.read("main/real.json")), (before, r#"{"a":{}}"#.to_owned()));
}

#[test]
fn verification_reads_the_staged_file_even_if_the_adapter_keeps_it_in_a_local() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.set(json!({}));
    project.write(
        "things.lua",
        format!("local all {}", THINGS.replace("ctx.state.all", "all").replace("write(\"things", "write(\"wrong")),
    );
    project.fails(4, "verification_failed", "restore 1 --yes");
}

#[test]
fn undo_puts_back_even_what_is_within_the_tolerance() {
    let project = captured(json!({ "a": { "hp": 2 } }));
    project.set(json!({ "a": { "hp": 2.005 } }));
    project.ok("restore 1 --yes --rebuild");
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "a": { "hp": 2.005 } }));
}

#[test]
fn an_output_never_replaces_the_store_or_a_source() {
    let project = captured(json!({}));
    for file in [".mapledger/store.db", "mapledger.toml", "things.lua"] {
        project.fails(2, "usage", &format!("export 1 -o {file}"));
    }
    project.json("status --exit-code");
}
