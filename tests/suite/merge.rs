//! Taking back one change, and deploying beside a world's own changes.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::props::*;
use crate::support::*;

fn capture_each(project: &Project, states: impl IntoIterator<Item = Value>) {
    for state in states {
        project.set(state);
        project.ok("capture");
    }
}

/// Version 1 is deployed, and then each world is changed. Version 2 is `staging`.
fn diverged(base: Value, staging: Value, production: &Value) -> Project {
    let project = captured(base);
    project.ok("deploy 1 --to other --yes");
    capture_each(&project, [staging]);
    project.write("other/things.json", production.to_string());
    project
}

#[test]
fn a_looted_chest_gets_its_stacks_back_and_keeps_what_was_stored_later() {
    let project = captured(json!({ "chest": { "slots": ["gold 9", "", ""], "owner": "ann" }, "sign": {} }));
    capture_each(&project, [json!({ "chest": { "slots": ["", "", ""], "owner": "ann" }, "lava": {} })]);
    project.set(json!({ "chest": { "slots": ["", "diamond 5", ""], "owner": "bob" }, "lava": {}, "house": {} }));
    project.ok("restore 1 --changed-in 1..2 --yes");
    let chest = json!({ "slots": ["gold 9", "diamond 5", ""], "owner": "bob" });
    assert_eq!(project.things(), json!({ "chest": chest, "sign": {}, "house": {} }));
    assert_eq!(steps(&project.json("plan 1 --changed-in 1..2")), [""; 0]);
}

#[test]
fn what_changed_again_is_refused_with_its_reason() {
    let project = captured(
        json!({ "chest": { "slots": [{ "item": "gold", "count": 9 }, { "item": "coal" }] }, "sign": { "text": "a" } }),
    );
    capture_each(&project, [json!({ "chest": {}, "sign": { "text": "b" }, "hut": { "hp": 1 } })]);
    let now = json!({ "chest": { "slots": [{ "item": "diamond" }] }, "hut": { "hp": 2 } });
    project.set(now.clone());

    let refused = project.fails(3, "refused", "restore 1 --changed-in 1..2 --yes");
    assert_eq!(project.things(), now);
    let refused = &refused["refused"];
    assert_eq!(
        pluck(refused, &["id", "reason"]),
        ["things:chest", "things:hut", "things:sign"].map(|id| format!("{id} changed_since"))
    );
    assert_has(&refused[0]["detail"], "properties.slots[1] has changed again since Version 2");
    assert_has(&refused[2]["detail"], "it has been removed since Version 2");

    project.ok("restore 1 --changed-in 1..2 --yes --skip-refused");
    assert_eq!(
        project.things(),
        json!({ "chest": { "slots": [{ "item": "diamond" }, { "item": "coal" }] }, "hut": { "hp": 2 } })
    );
}

#[test]
fn what_is_now_another_object_is_refused() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("old");
    town.capture();
    town.paint("old", 1);
    town.capture();
    town.delete("old");
    town.capture();
    town.add("new");
    let plan = town.json("plan 1 --changed-in 1..2");
    assert_eq!((steps(&plan), refusals(&plan)), (vec![], vec!["permaprops:1 another_object".to_owned()]));
}

#[test]
fn a_range_in_which_an_id_was_reused_is_taken_back_for_both_objects() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("old");
    town.capture();
    town.delete("old");
    town.capture();
    town.add("grief");
    town.capture();
    town.add("later");
    town.json("restore 1 --changed-in 1..3 --id permaprops:1 --yes");
    assert_eq!(town.listing(), ["1 old", "2 later"]);
}

#[test]
fn a_merge_keeps_what_only_production_changed() {
    let base = json!({ "shop": { "price": 1, "stock": 5 }, "old": {}, "tree": {} });
    let staging = json!({ "shop": { "price": 2, "stock": 5 }, "tree": {}, "fountain": {} });
    let production = json!({ "shop": { "price": 1, "stock": 3 }, "old": {}, "house": {} });
    let project = diverged(base, staging, &production);
    project.ok("deploy latest --to other --merge --yes");
    let merged = json!({ "shop": { "price": 2, "stock": 3 }, "fountain": {}, "house": {} });
    assert_eq!(project.things_of("other"), merged);
    assert_eq!(project.json("deploy latest --to other --merge --yes")["safety"], Value::Null);

    let drift = project.json("deploy latest --to other --dry-run")["drift"].take();
    assert_eq!(
        ["added", "changed", "removed"].map(|list| ids(&drift[list]).concat()),
        ["things:house", "things:shop", "things:tree"]
    );
    project.ok("undo --world other --yes");
    assert_eq!(project.things_of("other"), production);
    project.ok("deploy latest --to other --merge --yes");
    assert_eq!(project.things_of("other"), merged);
}

#[test]
fn a_field_changed_on_both_sides_is_a_conflict_until_a_side_is_preferred() {
    let production = json!({ "shop": { "price": 3, "sign": "old" }, "hut": { "hp": 2 } });
    for (side, price, hut) in [("version", 2, Value::Null), ("world", 3, json!({ "hp": 2 }))] {
        let base = json!({ "shop": { "price": 1, "sign": "old" }, "hut": { "hp": 1 } });
        let project = diverged(base, json!({ "shop": { "price": 2, "sign": "new" } }), &production);
        let conflicts = json!([
            { "id": "things:hut", "path": "type", "base": "thing", "version": null, "world": "thing" },
            { "id": "things:shop", "path": "properties.price", "base": 1, "version": 2, "world": 3 },
        ]);
        let merge = "deploy latest --to other --merge";
        assert_eq!(project.json(&format!("{merge} --dry-run"))["conflicts"], conflicts);
        assert_eq!(project.fails(3, "conflict", &format!("{merge} --yes --skip-refused"))["conflicts"], conflicts);
        assert_has(
            project.run(&format!("{merge} --yes")).stdout,
            "things:shop  price: was 1; the Version has 2, the world 3",
        );
        assert_eq!(project.things_of("other"), production);

        project.ok(&format!("{merge} --yes --prefer {side}"));
        assert_eq!(project.things_of("other")["shop"], json!({ "price": price, "sign": "new" }));
        assert_eq!(project.things_of("other")["hut"], hut);
        assert_eq!(steps(&project.json(&format!("{merge} --yes"))), [""; 0]);
    }
}

#[test]
fn conflicts_are_decided_object_by_object_and_secrets_stay_masked() {
    let locks = |a: &str, b: &str| json!({ "a": { "code": a }, "b": { "code": b } });
    let project = diverged(locks("1111", "1111"), locks("2222", "2222"), &locks("3333", "3333"));
    project.edit("things.lua", "version = 1,", "version = 1, secret = { 'code' },");
    let shown = project.ok("deploy latest --to other --merge --dry-run");
    assert!(shown.contains("********") && !["1111", "2222", "3333"].iter().any(|code| shown.contains(code)), "{shown}");
    project.ok("deploy latest --to other --merge --yes --prefer world --id things:a");
    project.ok("deploy latest --to other --merge --yes --prefer version");
    assert_eq!(project.things_of("other"), locks("3333", "2222"));
}

#[test]
fn two_props_added_under_one_id_are_two_props() {
    let project = prop_servers();
    let [staging, production] = WORLDS.map(|world| project.site(world, "town"));
    staging.add("wall");
    staging.capture();
    staging.json("deploy latest --to other --yes");
    staging.add("fountain");
    production.add("house");
    staging.capture();
    staging.json("deploy latest --to other --merge --yes");
    assert_eq!(production.listing()[..2], ["1 wall", "2 house"]);
    assert!(production.props().keys().eq(["fountain", "house", "wall"]));
    assert_eq!(steps(&staging.json("deploy latest --to other --merge --yes")), [""; 0]);

    staging.delete("fountain");
    staging.capture();
    staging.json("deploy latest --to other --merge --yes");
    assert_eq!(production.listing(), ["1 wall", "2 house"]);
}

#[test]
fn prefer_needs_merge_and_a_merge_rebuilds_nothing() {
    let project = captured(json!({}));
    for flags in ["--prefer world", "--merge --rebuild", "--merge --prefer mine"] {
        assert_eq!(project.run(&format!("deploy 1 --to other --yes {flags}")).code, 2, "{flags}");
    }
}

#[test]
fn a_list_has_no_hole_where_a_member_was_taken_back() {
    let project = captured(json!({ "screen": { "lines": ["welcome"] } }));
    capture_each(&project, [json!({ "screen": { "lines": ["welcome", "grief"] } })]);
    project.set(json!({ "screen": { "lines": ["welcome", "grief", "later"] } }));
    project.ok("restore 1 --changed-in 1..2 --yes");
    assert_eq!(project.things(), json!({ "screen": { "lines": ["welcome", "later"] } }));
}

#[test]
fn a_database_that_was_copied_between_the_worlds_doubles_nothing() {
    let project = prop_servers();
    let [staging, production] = WORLDS.map(|world| project.site(world, "town"));
    let merge = |flags: &str| {
        staging.capture();
        steps(&staging.json(&format!("deploy latest --to other --merge --yes {flags}")))
    };
    staging.add("wall");
    merge("");
    production.add("house");
    staging.add("fountain");
    merge("");

    project.write("main/sv.db", project.bytes("other/sv.db"));
    assert_eq!(merge(""), [""; 0]);
    staging.paint("house", 1);
    merge("");
    assert_eq!(production.props(), staging.props());

    staging.add("bench");
    staging.capture();
    project.write("other/sv.db", project.bytes("main/sv.db"));
    staging.paint("bench", 2);
    merge("--prefer version");
    assert_eq!(production.props(), staging.props());
}
