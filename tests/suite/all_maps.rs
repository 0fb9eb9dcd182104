//! The server as the unit: commands on all of a world's maps.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

const SCHEMA: &str =
    "CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id))";

/// Props 1 and 2 are on `town`, 3 and 4 on `bay`, and 5 on `cave`. Each is named after its map and its first id.
fn server(settings: &str) -> Project {
    let project = Project::new(&format!("[worlds.main]\nadapters = ['permaprops']\n{settings}\n"));
    sql(&project, SCHEMA);
    for (map, name) in [("town", "town1"), ("town", "town2"), ("bay", "bay3"), ("bay", "bay4"), ("cave", "cave5")] {
        add_prop(&project, map, name);
    }
    project
}

/// [`server`] with a list of maps, captured as Versions 1 to 3.
fn listed() -> Project {
    let project = server("map = ['town', 'bay', 'cave']");
    project.ok("capture");
    project
}

/// [`server`] with `all_maps`, captured as Versions 1 to 3.
fn whole() -> Project {
    let project = server("map = 'town'\nall_maps = true");
    project.ok("capture");
    project
}

fn sql(project: &Project, statements: &str) {
    project.database("sv.db").execute_batch(statements).unwrap();
}

fn add_prop(project: &Project, map: &str, name: &str) {
    let content = json!({ "Class": "prop_physics", "Name": name, "Pos": "[0 0 0]", "Angle": "{0 0 0}" });
    sql(project, &format!("INSERT INTO permaprops VALUES (NULL, '{map}', '{content}')"));
}

/// Each row's id, map and name.
fn rows(project: &Project) -> Vec<String> {
    let database = project.database("sv.db");
    let query = "SELECT id || ' ' || map || ' ' || json_extract(content, '$.Name') FROM permaprops ORDER BY id";
    database.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

const ROWS: [&str; 5] = ["1 town town1", "2 town town2", "3 bay bay3", "4 bay bay4", "5 cave cave5"];

fn maps(result: &Value) -> Vec<String> {
    pluck(&result["maps"], &["map"])
}

#[test]
fn a_command_on_one_map_names_those_that_it_left_out() {
    let project = listed();
    sql(&project, "DELETE FROM permaprops WHERE map <> 'town'");
    let status = project.run("status");
    assert_has(&status.stdout, "Nothing differs on town. Not looked at: bay, cave.");
    assert_has(&status.stderr, "left out 2 other maps: bay, cave. --all-maps covers them");
    for command in ["status", "diff 1 1", "plan 1", "restore 1 --yes"] {
        let result = project.json(command);
        assert_eq!(result["maps_left_out"], json!(["bay", "cave"]), "{command}");
        assert_eq!(result.get("maps"), None, "{command}");
    }
    assert_eq!(project.run("status --map town").stderr, "");
}

#[test]
fn a_map_that_only_the_database_has_is_named_too() {
    let project = server("map = 'town'");
    assert_has(project.ok("capture"), "Not captured: bay, cave.");
    assert_eq!(project.json("status")["maps_left_out"], json!(["bay", "cave"]));
    assert_eq!(pluck(&project.json("capture --all-maps"), &["map", "objects"]), ["town 2", "bay 2", "cave 1"]);
}

#[test]
fn status_and_diff_keep_their_keys_and_add_maps() {
    let project = listed();
    assert_eq!(project.ok("status --all-maps --exit-code"), "No differences on 3 maps.\n");
    sql(&project, "DELETE FROM permaprops WHERE id IN (3, 5)");
    assert_has(project.ok("status --all-maps"), "On 2 of 3 maps: 0 added, 0 changed, 2 removed.");
    let status = project.exits(1, "status --all-maps --exit-code");
    project.ok("capture");
    for result in [status, project.json("diff 1 4 --all-maps"), project.json("diff latest~1 latest --all-maps")] {
        assert_eq!(ids(&result["removed"]), ["permaprops:3", "permaprops:5"]);
        assert_eq!(pluck(&result["maps"], &["map", "earlier"]), ["town 1", "bay 2", "cave 3"]);
        assert_eq!(ids(&result["maps"][1]["removed"]), ["permaprops:3"]);
    }
}

#[test]
fn a_restore_of_all_maps_is_one_operation_that_one_undo_takes_back() {
    let project = listed();
    sql(&project, "DELETE FROM permaprops WHERE id IN (1, 3, 4)");
    let griefed = rows(&project);
    let plan = project.json("plan 3 --all-maps");
    assert_eq!(pluck(&plan["steps"], &["map", "id"]), ["town permaprops:1", "bay permaprops:3", "bay permaprops:4"]);
    assert_has(project.ok("restore 3 --all-maps --yes"), "3 steps on 2 maps");
    assert_eq!(rows(&project), ROWS);
    assert_eq!(project.json("restore 3 --all-maps --yes")["steps"], json!([]));
    assert_has(project.ok("log"), "restore of Version 1, with 1 other map: 3 steps");

    assert_eq!(maps(&project.json("undo --yes")), ["town", "bay"]);
    assert_eq!(rows(&project), griefed);
    project.ok("undo --all-maps --yes");
    assert_eq!(rows(&project), ROWS);
    project.ok("undo --map bay --yes");
    assert_eq!(rows(&project), ["1 town town1", "2 town town2", "5 cave cave5"]);
}

#[test]
fn a_failure_on_the_last_map_changes_none() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops WHERE id IN (1, 3, 5)");
    sql(
        &project,
        "CREATE TRIGGER closed BEFORE INSERT ON permaprops WHEN new.map = 'cave' BEGIN SELECT raise(ABORT, 'no'); END",
    );
    let griefed = rows(&project);
    let failure = project.exits(4, "restore latest --yes");
    assert_has(&failure["error"]["hint"], "This was on the map cave");
    assert_eq!(pluck(&failure["steps"], &["outcome"]), ["skipped", "skipped", "failed"]);
    assert_eq!(rows(&project), griefed);
    assert_eq!(project.version_numbers(), [1, 2, 3]);
}

#[test]
fn a_refusal_on_one_map_stops_them_all() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops WHERE id = 1");
    sql(&project, "UPDATE permaprops SET content = replace(content, 'prop_physics', 'npc') WHERE id = 5");
    project.fails(3, "refused", "restore latest --yes");
    assert_eq!(rows(&project), ROWS[1..]);
    assert_eq!(refusals(&project.json("restore latest --yes --skip-refused")), ["permaprops:5 type_replacement"]);
    assert_eq!(rows(&project), ROWS);
}

#[test]
fn an_id_that_passed_to_another_map_returns_to_its_first_owner() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops WHERE id = 5");
    add_prop(&project, "town", "stranger");
    let griefed = rows(&project);
    project.ok("restore latest --yes");
    assert_eq!(rows(&project), ROWS);
    project.ok("undo --yes");
    assert_eq!(rows(&project), griefed);

    project.ok("restore latest --keep-added --yes");
    assert_eq!(rows(&project)[4..], ["5 town stranger", "6 cave cave5"]);
    assert_eq!(project.json("restore latest --keep-added --yes")["steps"], json!([]));
}

#[test]
fn all_maps_takes_in_a_map_that_appears_later() {
    let project = whole();
    add_prop(&project, "moon", "moon6");
    let status = project.exits(1, "status --exit-code");
    assert_eq!(ids(&status["added"]), ["permaprops:6"]);
    assert_eq!(maps(&status), ["town", "bay", "cave", "moon"]);

    // Nothing says that the map was empty at Version 1.
    assert_eq!(project.json("restore 1 --yes")["maps_left_out"], json!(["moon"]));
    assert_eq!(rows(&project).len(), 6);

    project.ok("capture --if-changed");
    sql(&project, "DELETE FROM permaprops WHERE map = 'moon'");
    assert_eq!(ids(&project.json("status")["removed"]), ["permaprops:6"]);
    assert_eq!(steps(&project.json("restore latest --yes")), ["create permaprops:6"]);
}

#[test]
fn a_selected_map_overrides_all_maps() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops WHERE id IN (1, 3)");
    assert_eq!(steps(&project.json("restore latest --map bay --yes")), ["create permaprops:3"]);
    assert_eq!(project.run("status --map bay --all-maps").code, 2);
    project.fails(2, "usage", "export 1 --all-maps");
}

#[test]
fn a_number_stands_for_the_unchanged_maps_of_its_capture_too() {
    let project = whole();
    add_prop(&project, "bay", "bay6");
    assert_eq!(pluck(&project.json("capture --if-changed"), &["version"]), ["null", "4", "null"]);
    let captured = rows(&project);
    sql(&project, "DELETE FROM permaprops");
    project.ok("capture");
    project.ok("tag good 4");
    assert_eq!(pluck(&project.json("status good")["maps"], &["earlier"]), ["1", "4", "3"]);
    project.ok("restore 4 --yes");
    assert_eq!(rows(&project), captured);
}

#[test]
fn two_numbers_of_one_capture_are_two_maps_and_are_not_compared() {
    let project = whole();
    project.fails(3, "cross_map", "diff 1 2");
    for same_capture in ["2 2", "2 latest"] {
        assert_eq!(maps(&project.json(&format!("diff {same_capture} --exit-code"))), ["town", "bay", "cave"]);
    }
}

#[test]
fn a_filter_that_selects_on_one_map_is_not_missed_on_the_others() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops");
    let restore = project.run("restore latest --id permaprops:4 --yes");
    assert_eq!((restore.code, restore.stderr.as_str()), (0, ""));
    assert_eq!(rows(&project), ["4 bay bay4"]);
    assert_has(project.ok("plan latest --id permaprops:9"), "the filter selects nothing");
}

#[test]
fn a_plan_file_holds_every_map_and_is_stale_if_one_has_moved_on() {
    let project = whole();
    sql(&project, "DELETE FROM permaprops WHERE id IN (1, 3)");
    project.ok("plan latest --out plan.json");
    project.ok("restore latest --map bay --yes");
    project.fails(3, "stale_plan", "apply plan.json --yes");
    assert_eq!(rows(&project), ROWS[1..]);
    project.ok("undo --yes");
    assert_eq!(maps(&project.json("apply plan.json --yes")), ["town", "bay"]);
    assert_eq!(rows(&project), ROWS);
}

#[test]
fn one_recovery_rebuilds_every_map() {
    let project = whole();
    project.write("sv.db", "not a database");
    project.ok("restore latest --recover --yes");
    assert_eq!(rows(&project), ROWS);
    project.ok("undo --yes");
    assert_eq!(project.read("sv.db"), "not a database");
}

#[test]
fn an_adapter_with_the_same_objects_on_every_map_is_written_once() {
    let project = things(json!({ "a": {}, "b": {} }));
    project.edit("mapledger.toml", "map = 'arena'", "map = ['arena', 'lobby']\nall_maps = true");
    project.ok("capture");
    project.set(json!({ "b": {}, "c": {} }));
    project.ok("restore latest --yes");
    assert_eq!(project.things(), json!({ "a": {}, "b": {} }));
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "b": {}, "c": {} }));
}

#[test]
fn init_writes_all_maps_unless_it_is_given_a_map() {
    for (arguments, has_all_maps) in [("init", true), ("init --map bay", false)] {
        let project = server("");
        std::fs::remove_file(project.path("mapledger.toml")).unwrap();
        project.ok(arguments);
        assert_eq!(project.read("mapledger.toml").contains("all_maps = true"), has_all_maps, "{arguments}");
    }
}

#[test]
fn the_log_shows_a_capture_of_forty_maps_as_one_entry() {
    let project = server("all_maps = true");
    for number in 4..=40 {
        add_prop(&project, &format!("map{number}"), "prop");
    }
    project.transcript("capture -m first --tag start");
    sql(&project, "DELETE FROM permaprops WHERE id = 3");
    project.transcript("capture");
    assert_eq!(
        project.ok("log"),
        "41-80  2026-06-01 12:00:00  main, 40 maps  41 objects  +0 ~0 -1 on bay\n \
          1-40  2026-06-01 12:00:00  main, 40 maps  42 objects  +42 ~0 -0  [start]  first\n"
    );
    let newest = project.json("log -n 1");
    assert_eq!(pluck(&newest["versions"], &["entry"]), ["41"; 40]);
    assert_eq!(pluck(&project.json("log --map bay")["versions"], &["version"]), ["41", "1"]);
}

#[test]
fn commands_that_are_always_of_one_map_name_the_others() {
    let project = props::prop_servers();
    for map in props::MAPS {
        project.site("main", map).add("stall");
    }
    project.ok("capture");
    for command in ["show latest", "export latest", "deploy latest --to other --dry-run"] {
        assert_has(project.run(command).stderr, "left out 1 other map: forest");
        assert_eq!(project.run(&format!("{command} --map town")).stderr, "");
    }
}
