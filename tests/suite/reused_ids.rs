//! Addons that give a deleted object's id to a new one, and properties that hold ids.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::props::*;
use crate::support::*;

/// [`things`] with more declared in its adapter, captured as Version 1.
fn declaring(declaration: &str, content: Value) -> Project {
    let project = things(content);
    project.edit("things.lua", "version = 1,", &format!("version = 1, {declaration},"));
    project.ok("capture");
    project
}

/// Version 1 has `old` under id 2, Version 2 has that id free, and Version 3 has `new` under it.
fn reused() -> Project {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("wall");
    town.add("old");
    town.capture();
    town.delete("old");
    town.capture();
    town.add("new");
    town.capture();
    project
}

#[test]
fn a_prop_that_changed_its_id_twice_is_one_prop() {
    let project = prop_servers();
    let [town, forest] = MAPS.map(|map| project.site("main", map));
    town.add("bench");
    let first = town.capture();
    town.delete("bench");
    forest.add("tree");
    town.json(&format!("restore {first} --yes"));
    let middle = town.capture();
    town.delete("bench");
    forest.add("bush");
    town.json(&format!("restore {first} --yes"));
    town.json(&format!("restore {middle} --yes --keep-added"));
    assert_eq!(town.listing(), ["3 bench"]);
}

#[test]
fn a_prop_that_is_given_another_props_old_id_does_not_pass_for_it() {
    let project = prop_servers();
    let [town, forest] = MAPS.map(|map| project.site("main", map));
    town.add("one");
    town.add("two");
    town.capture();
    town.delete("one");
    let between = town.capture();
    town.delete("two");
    forest.add("tree");
    town.json("restore 1 --yes --id permaprops:1");
    assert_eq!(town.listing(), ["2 one"]);
    town.json(&format!("restore {between} --yes --keep-added"));
    assert_eq!(town.listing(), ["2 one", "3 two"]);
}

#[test]
fn an_id_that_was_seen_free_holds_another_object() {
    let project = reused();
    let town = project.site("main", "town");
    for command in ["status 1", "diff 1 3"] {
        assert_eq!(pluck(&town.json(command)["changed"], &["id", "replacement", "reused"]), ["permaprops:2 true true"]);
        assert_has(project.ok(command), "another object under a reused id");
    }
    let entries = town.json("history permaprops:2")["entries"].take();
    assert_eq!(pluck(&entries, &["version", "change", "life"]), ["1 added 1", "2 removed 1", "3 added 2"]);
    assert_has(project.ok("history permaprops:2"), "Object 2 of the 2 that have had this id  new");

    assert_eq!(steps(&town.json("restore 1 --yes")), ["remove permaprops:2", "create permaprops:2"]);
    assert_eq!(town.listing(), ["1 wall", "2 old"]);
    town.json("undo --yes");
    assert_eq!(town.listing(), ["1 wall", "2 new"]);
    assert_eq!(town.json("restore 1 --yes --keep-added")["warnings"], json!([]));
    assert_eq!(town.listing(), ["1 wall", "2 new", "3 old"]);
    assert_eq!(steps(&town.json("plan 3 --keep-added")), [""; 0]);
}

#[test]
fn two_lives_stay_apart_when_the_version_between_is_pruned_and_in_an_export() {
    let project = reused();
    let town = project.site("main", "town");
    project.ok("tag first 1");
    project.ok("export 1 --where Name=old -o old.jsonl");
    town.paint("new", 3);
    town.capture();
    assert_eq!(project.json("prune --keep-last 1 --yes")["dropped"], json!([2, 3]));
    let entries = town.json("history permaprops:2")["entries"].take();
    assert_eq!(pluck(&entries, &["version", "change", "life"]), ["1 added 1", "4 removed 1", "4 added 2"]);
    town.json("restore old.jsonl --yes");
    assert_eq!(town.listing(), ["1 wall", "2 new", "3 old"]);
    assert_eq!(steps(&town.json("plan first --keep-added")), [""; 0]);
}

#[test]
fn a_record_that_is_back_as_it_was_last_seen_is_the_same_object() {
    let project = reused();
    let town = project.site("main", "town");
    town.delete("new");
    town.add("old");
    town.capture();
    town.paint("old", 7);
    assert_eq!(steps(&town.json("restore 1 --yes --keep-added")), ["update permaprops:2"]);
}

#[test]
fn looking_at_a_world_changes_no_later_plan() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("old");
    town.capture();
    town.delete("old");
    town.json("status");
    town.json("plan 1");
    town.add("new");
    assert_eq!(steps(&town.json("plan 1")), ["update permaprops:1"]);
}

#[test]
fn where_nobody_saw_the_gap_keep_added_warns_and_keep_both_restores_beside() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("wall");
    town.add("old");
    town.capture();
    town.delete("old");
    town.add("new");
    town.add("newer");
    let warning = town.json("plan 1 --keep-added")["warnings"][0].take();
    assert_has(&warning, "may be new work under a reused id: permaprops:2. --keep-both");

    assert_eq!(steps(&town.json("restore 1 --yes --keep-both")), ["create permaprops:2"]);
    assert_eq!(town.listing(), ["1 wall", "2 new", "3 newer", "4 old"]);
    for flag in ["--keep-both", "--keep-added"] {
        assert_eq!(steps(&town.json(&format!("plan 1 {flag}"))), [""; 0]);
    }
    town.json("undo --yes");
    assert_eq!(steps(&town.json("plan 1 --keep-added")), ["update permaprops:2"]);
}

#[test]
fn another_type_under_one_id_is_refused_until_it_is_known_to_be_another_object() {
    let project = declaring("reuses_ids = true", json!({ "1": { "type": "door" } }));
    project.set(json!({ "1": { "type": "sign" } }));
    assert_eq!(refusals(&project.json("plan 1")), ["things:1 type_replacement"]);
    project.ok("restore 1 --yes --keep-both");
    assert_eq!(project.things(), json!({ "1": { "type": "sign" }, "2": { "type": "door" } }));
}

#[test]
fn an_adapter_that_does_not_reuse_ids_has_one_object_under_each() {
    let project = captured(json!({ "north": { "hp": 1 } }));
    project.set(json!({}));
    project.ok("capture");
    project.set(json!({ "north": { "hp": 2 } }));
    assert_eq!(steps(&project.json("plan 1 --keep-added")), ["update things:north"]);
    assert_eq!(refusals(&project.json("plan 1 --keep-both")), ["things:north unsupported_operation"]);
}

#[test]
fn versions_from_before_the_declaration_gain_from_it() {
    let project = captured(json!({ "1": { "hp": 1 } }));
    for content in [json!({}), json!({ "1": { "hp": 2 } })] {
        project.set(content);
        project.ok("capture");
    }
    project.edit("things.lua", "version = 1,", "version = 1, reuses_ids = true,");
    project.ok("restore 1 --yes --keep-added");
    assert_eq!(project.things(), json!({ "1": { "hp": 2 }, "2": { "hp": 1 } }));
}

#[test]
fn identity_tells_two_objects_apart_with_no_gap_seen() {
    let project =
        declaring("identity = { 'owner' }", json!({ "1": { "owner": "ann" }, "2": { "owner": "ann", "hp": 1 } }));
    project.set(json!({ "1": { "owner": "bob" }, "2": { "owner": "ann", "hp": 2 } }));
    project.ok("capture");
    assert_eq!(pluck(&project.json("diff 1 2")["changed"], &["id", "reused"]), ["things:1 true", "things:2 null"]);
    assert_eq!(
        pluck(&project.json("history things:1")["entries"], &["change", "life"]),
        ["added 1", "removed 1", "added 2"]
    );
    project.ok("restore 1 --yes --keep-added");
    let expected = json!({ "1": { "owner": "bob" }, "2": { "owner": "ann", "hp": 1 }, "3": { "owner": "ann" } });
    assert_eq!(project.things(), expected);
    for version in [1, 2] {
        assert_eq!(steps(&project.json(&format!("plan {version} --keep-added --id things:1"))), [""; 0]);
    }
}

/// Version 1 has a post, with a child and a link to it. All three are gone, and a stranger has the post's id.
fn post_lost_to_a_stranger(declaration: &str) -> Project {
    let project =
        declaring(declaration, json!({ "1": { "name": "post" }, "2": { "parent": "1" }, "3": { "link": "1" } }));
    project.set(json!({}));
    project.ok("capture");
    project.set(json!({ "1": { "name": "stranger" } }));
    project
}

#[test]
fn a_child_or_a_link_never_lands_on_a_stranger() {
    let project = post_lost_to_a_stranger("reuses_ids = true, links = { 'link' }");
    let plan = project.json("plan 1 --id things:2 --id things:3");
    assert_eq!(refusals(&plan), ["things:2 parent_conflict", "things:3 link_conflict"]);
    project.ok("restore 1 --yes --keep-added");
    let expected =
        json!({ "1": { "name": "stranger" }, "2": { "parent": "4" }, "3": { "link": "4" }, "4": { "name": "post" } });
    assert_eq!(project.things(), expected);
    assert_eq!(steps(&project.json("plan 1 --keep-added")), [""; 0]);
}

#[test]
fn resolve_refuses_a_stranger_where_no_links_are_declared() {
    let project = post_lost_to_a_stranger("reuses_ids = true");
    assert_has(project.run("restore 1 --yes --id things:3").stderr, "1 is gone, and another object has its id");
    assert_eq!(project.things(), json!({ "1": { "name": "stranger" } }));
}

#[test]
fn a_link_that_stayed_is_taken_off_the_stranger() {
    let project =
        declaring("reuses_ids = true, links = { 'ropes.to' }", json!({ "1": { "ropes": [{ "to": 2 }] }, "2": {} }));
    project.set(json!({ "1": { "ropes": [{ "to": 2 }] } }));
    project.ok("capture");
    project.set(json!({ "1": { "ropes": [{ "to": 2 }] }, "2": { "name": "stranger" } }));
    project.ok("restore 1 --yes --keep-added");
    assert_eq!(project.things(), json!({ "1": { "ropes": [{ "to": 3 }] }, "2": { "name": "stranger" }, "3": {} }));
    assert_eq!(steps(&project.json("plan 1 --keep-added")), [""; 0]);
}

#[test]
fn a_link_follows_a_target_that_is_created_after_it() {
    for declaration in ["links = { 'link' }", "links = {}"] {
        let project = declaring(declaration, json!({ "1": { "link": "2" }, "2": { "link": "1" } }));
        project.options("main", "own_ids = 50");
        project.set(json!({}));
        project.ok("restore 1 --yes");
        assert_eq!(project.things(), json!({ "50": { "link": "51" }, "51": { "link": "50" } }));
        project.ok("status 1 --exit-code");
    }
}

#[test]
fn a_value_that_only_looks_like_a_link_is_compared_as_a_value() {
    for declaration in ["links = { 'link' }", "links = {}"] {
        let project = declaring(declaration, json!({ "1": {}, "2": { "link": "1", "hp": 1 } }));
        project.options("main", "own_ids = 50");
        project.set(json!({}));
        project.ok("restore 1 --yes");
        project.ok("status 1 --exit-code");
        project.set(json!({ "50": {}, "51": { "link": "50", "hp": 50 } }));
        assert_eq!(pluck(&project.json("status 1")["changed"][0]["fields"], &["path"]), ["properties.hp"]);
    }
}

#[test]
fn an_undo_leaves_what_has_since_taken_a_reused_id() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.capture();
    town.add("grief");
    town.json("restore 1 --yes");
    town.add("new");
    assert_eq!(town.json("undo --yes")["changed_since"], Value::Null);
    assert_eq!(town.listing(), ["1 new", "2 grief"]);
}

#[test]
fn a_saved_plan_knows_who_it_creates() {
    let project = reused();
    let town = project.site("main", "town");
    town.json("plan 1 --keep-added --out plan.json");
    town.json("apply plan.json --yes");
    assert_eq!(town.listing(), ["1 wall", "2 new", "3 old"]);
    assert_eq!(steps(&town.json("plan 1 --keep-added")), [""; 0]);
    project.fails(3, "stale_plan", "apply plan.json --yes");
}

#[test]
fn a_faulty_declaration_is_named() {
    for (declaration, named) in
        [("reuses_ids = 'yes'", "reuses_ids"), ("identity = 'owner'", "identity"), ("links = { 1 }", "links")]
    {
        let run = adapter(&format!("capture = function() end, {declaration}")).run("capture");
        assert_eq!(run.code, 4, "{run:?}");
        assert_has(run.stderr, named);
    }
}

#[test]
fn find_lists_each_object_once_whatever_ids_it_has_had() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("old stall");
    town.capture();
    town.delete("old stall");
    town.capture();
    town.add("new stall");
    town.capture();
    let found = || pluck(&town.json("find stall")["objects"], &["id", "present", "restore_from"]);
    assert_eq!(found(), ["permaprops:1 false 1", "permaprops:1 true 3"]);

    town.json("restore 1 --id permaprops:1 --keep-added --yes");
    town.capture();
    assert_eq!(found(), ["permaprops:1 true 5", "permaprops:2 true 5"]);
    town.json("restore 1 --yes");
    town.json("restore 3 --yes");
    town.capture();
    assert_eq!(found().len(), 2);
}

#[test]
fn keep_both_holds_for_every_version_that_has_the_same_record() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("old");
    town.capture();
    town.capture();
    town.delete("old");
    town.add("new");
    town.capture();
    town.json("restore 1 --keep-both --yes");
    assert_eq!(town.listing(), ["1 new", "2 old"]);
    for version in 1..=3 {
        assert_eq!(steps(&town.json(&format!("plan {version} --keep-added"))), [""; 0], "{version}");
    }
}

#[test]
fn an_export_is_told_from_a_newcomer_after_its_version_is_pruned() {
    let project = prop_servers();
    let town = project.site("main", "town");
    for name in ["wall", "gate", "old"] {
        town.add(name);
    }
    town.capture();
    town.json("export 1 -o export.jsonl");
    town.delete("old");
    town.capture();
    project.ok("prune --keep-last 1 --yes");
    town.add("new");
    town.capture();
    town.json("restore export.jsonl --keep-added --yes");
    assert_eq!(town.listing(), ["1 wall", "2 gate", "3 new", "4 old"]);
}

#[test]
fn an_owner_who_gets_an_id_back_from_another_has_a_new_object() {
    let project = declaring("reuses_ids = true, identity = { 'owner' }", json!({ "1": { "owner": "ann", "n": 1 } }));
    for thing in [json!({ "owner": "bob" }), json!({ "owner": "ann", "n": 2 })] {
        project.set(json!({ "1": thing }));
        project.ok("capture");
    }
    project.ok("restore 1 --keep-added --yes");
    assert_eq!(project.things(), json!({ "1": { "owner": "ann", "n": 2 }, "2": { "owner": "ann", "n": 1 } }));
    assert_eq!(steps(&project.json("plan 1 --keep-added")), [""; 0]);
}

#[test]
fn a_link_that_led_nowhere_does_not_come_back_onto_a_stranger() {
    let project = declaring("reuses_ids = true, links = { 'link' }", json!({ "1": {}, "2": { "link": "1" } }));
    project.set(json!({ "2": { "link": "1" } }));
    project.ok("capture");
    project.set(json!({ "1": { "name": "stranger" } }));
    assert_eq!(refusals(&project.json("plan 2 --keep-added")), ["things:2 link_conflict"]);
    project.ok("restore 2 --yes");
    assert_eq!(project.things(), json!({ "2": { "link": "1" } }));
}

#[test]
fn a_restored_object_is_not_put_under_the_link_of_another() {
    let project = declaring("reuses_ids = true, links = { 'link' }", json!({ "1": { "name": "old" } }));
    project.set(json!({}));
    project.ok("capture");
    project.set(json!({ "1": { "name": "new" }, "2": { "link": "1" } }));
    project.ok("restore 1 --id things:1 --yes");
    assert_eq!(project.things(), json!({ "2": { "link": "1" }, "3": { "name": "old" } }));
}
