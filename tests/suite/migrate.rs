use serde_json::json;

use crate::common::*;
use crate::support::*;

fn towards_another_map(content: serde_json::Value) -> Project {
    let project = captured(content);
    project.edit("mapledger.toml", "'other'\nmap = 'arena'", "'other'\nmap = 'island'");
    project
}

#[test]
fn it_only_creates_keeps_parents_and_adds_nothing_the_second_time() {
    let project = towards_another_map(json!({ "a": { "pos": [0, 0, 0] }, "b": { "pos": [10, 0, 0], "parent": "a" } }));
    project.write("other/things.json", r#"{"a":{"hp":9}}"#);
    project.ok("migrate 1 --to other --offset -5,0,1 --yes");
    let placed = json!({ "a": { "hp": 9 }, "a_2": { "pos": [-5, 0, 1] }, "b": { "pos": [5, 0, 1], "parent": "a_2" } });
    assert_eq!(project.things_of("other"), placed);
    assert_eq!(steps(&project.json("migrate 1 --to other --offset -5,0,1 --yes")), [""; 0]);
    assert_eq!(steps(&project.json("migrate 1 --to other --offset 7,0,0 --yes")).len(), 2);
    project.ok("undo --yes --world other");
    assert_eq!(project.things_of("other"), placed);
}

#[test]
fn at_and_yaw_work_about_the_bottom_centre_and_the_games_up_axis() {
    for (game, a, b) in [("gmod", [101, 95, 100], [101, 103, 104]), ("luanti", [103, 100, 95], [99, 100, 103])] {
        let project = towards_another_map(
            json!({ "a": { "pos": [0, 0, 0], "yaw": 10, "size": 2 }, "b": { "pos": [8, 0, 4], "size": 2 } }),
        );
        project.append("mapledger.toml", &format!("game = '{game}'"));
        project.ok("migrate 1 --to other --at 100,100,100 --yaw 90 --yes");
        let placed = project.things_of("other");
        assert_eq!(
            [&placed["a"]["pos"], &placed["b"]["pos"], &placed["a"]["yaw"]],
            [&json!(a), &json!(b), &json!(100)],
            "{game}"
        );
    }
}

#[test]
fn what_has_no_position_or_no_parent_there_is_refused() {
    let project = towards_another_map(json!({ "nowhere": {}, "child": { "pos": [0, 0, 0], "parent": "nowhere" } }));
    project.write("other/things.json", r#"{"nowhere":{}}"#);
    let refused = refusals(&project.fails(3, "refused", "migrate 1 --to other --yes"));
    assert_eq!(refused, ["things:child parent_conflict", "things:nowhere unsupported_operation"]);
}

#[test]
fn the_same_map_gets_a_copy_and_an_overlap_is_warned_of() {
    let project = captured(json!({ "7": { "pos": [0, 0, 0], "size": 4 } }));
    assert_eq!(project.json("migrate 1 --to main --offset 4,0,0 --dry-run")["warnings"], json!([]));
    assert_has(project.json("migrate 1 --to main --offset 3,0,0 --yes")["warnings"].take(), "things:7 with things:7");
    assert_eq!(project.things()["8"], json!({ "pos": [3, 0, 0], "size": 4 }));
    assert_eq!(steps(&project.json("plan 1")), ["remove things:8"]);
}
