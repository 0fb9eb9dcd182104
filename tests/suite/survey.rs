//! What a survey takes, what it passes over, and what it knows to be covered. All the data is made up.

use serde_json::json;

use crate::common::*;
use crate::support::*;

const LIST: &str = r#"[{"pos":"[100 200 300]"}]"#;

#[test]
fn player_data_and_logs_are_never_taken() {
    let project = server_with(
        &[
            ("homes/gm_a/steam_0_1_2.txt", LIST),
            ("last_seen/76561198000000001/gm_a.txt", LIST),
            ("beds/gm_a.txt", r#"{"STEAM_0:1:2":"[1 2 3]"}"#),
            ("crops/gm_a.txt", r#"[{"pos":"[1 2 3]","by":76561198000000001}]"#),
            ("tents.txt", r#"{"76561198000000001":{"gm_a":[{"pos":"[1 2 3]"}]}}"#),
            ("hats/offsets.txt", r#"[{"pos":"[1 0 3]","ang":"{0 0 0}","scale":"[1 1 1]"}]"#),
            ("chips/gm_a.txt", "@name Mover\nholoPos(1, vec(1, 2, 3))\n"),
            ("helix/town/gm_a/saveitems.txt", r#"[[[7,"[1 2 3]","{0 0 0}",true]]]"#),
            ("new/gm_a.txt", "[]"),
            ("chars/bob.txt", r#"{"money":5,"last":["[1 2 3]","{0 0 0}","gm_a"]}"#),
        ],
        r#"CREATE TABLE kills(time, map, x, y, z, message, who);
         INSERT INTO kills VALUES (1700000000, 'gm_a', 0, 0, 0, 'died', 'STEAM_0:1:2');
         CREATE TABLE events(time, map, x, y, z, message); INSERT INTO events VALUES (1700000000, 'gm_a', 1, 2, 3, 'boom');
         CREATE TABLE characters(id, account, data); INSERT INTO characters VALUES (1, 76561198000000001, '["[1 2 3]","{0 0 0}","gm_a"]');
         CREATE TABLE slots(owner, x, y); INSERT INTO slots VALUES (1, 2, 3);
         CREATE TABLE votes(map, votes); INSERT INTO votes VALUES ('gm_a', 3);
         CREATE TABLE mostly(map, pos, owner);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)
           INSERT INTO mostly SELECT 'gm_a', '[1 2 3]', iif(i = 1100, 'STEAM_0:1:2', 'red') FROM n"#,
    );
    assert_eq!(project.json("init g")["stores"], json!([]));
    let mut passed_over = pluck(&project.json("survey")["passed_over"], &["source", "reason"]);
    passed_over.sort();
    let expected = [
        "characters player_data",
        "data/beds/{map}.txt player_data",
        "data/chars/bob.txt lone_place",
        "data/chips/{map}.txt unparsed",
        "data/crops/{map}.txt player_data",
        "data/hats/offsets.txt no_map",
        "data/helix/town/{map}/saveitems.txt player_data",
        "data/homes/gm_a/ player_data",
        "data/last_seen/ player_data",
        "data/new/{map}.txt empty",
        "data/tents.txt player_data",
        "events log",
        "kills player_data",
        "mostly player_data",
        "slots no_position",
        "votes no_position",
    ];
    assert_eq!(passed_over, expected);
}

#[test]
fn a_team_a_creation_time_and_a_licence_mark_are_no_players() {
    let project = server_with(
        &[("shop_76561198000000001/gm_a.txt", LIST)],
        "CREATE TABLE flags(id INTEGER PRIMARY KEY, map, pos, owner, created);
         INSERT INTO flags VALUES (1, 'gm_a', '[1 2 3]', 'red', 1700000000)",
    );
    assert_eq!(ids(&project.json("init g")["stores"]), ["flags", "shop"]);
    assert_eq!(project.json("capture")["objects"], 2);
}

#[test]
fn new_stores_are_shown_and_then_added() {
    let project = server_with(&[("lamps/gm_a.txt", LIST), ("shops/gm_a.txt", "[]")], "");
    project.ok("init g");
    project.append("mapledger.toml", "# mine");
    project.write("g/data/shops/gm_b.txt", LIST);
    project
        .database("g/sv.db")
        .execute_batch("CREATE TABLE permaprops(id, map, content); INSERT INTO permaprops VALUES (1, 'gm_a', '{}')")
        .unwrap();
    let before = project.read("mapledger.toml");
    let survey = project.json("survey");
    assert_eq!(ids(&survey["covered"]), ["lamps"]);
    assert_eq!(
        survey["uncovered"][1],
        json!({ "id": "shops", "kind": "file", "source": "data/shops/{map}.txt", "maps": { "gm_b": 1 } })
    );
    assert_has(project.ok("survey"), "`mapledger survey --add` takes in the 2 stores");
    assert_eq!(project.read("mapledger.toml"), before);

    assert_eq!(project.json("survey --add")["added"], json!(["permaprops", "shops"]));
    assert_has(project.read("mapledger.toml"), "# mine\n\n# Found 1 object on gm_b.");
    assert_eq!(project.json("survey --add")["added"], json!([]));
    project.ok("capture");
    assert_eq!(ids(&project.json("show latest --map gm_b")["objects"]), ["shops:@100,200,300"]);
}

#[test]
fn what_an_adapter_reads_is_covered_and_what_is_ignored_is_not_offered() {
    let project = server_with(
        &[("lamps/gm_a.txt", LIST), ("shops/gm_a.txt", LIST), ("signs/gm_a.txt", LIST)],
        "CREATE TABLE vans(map, pos); INSERT INTO vans VALUES ('gm_a', '[1 2 3]')",
    );
    project.write(
        "mine.lua",
        r#"return { id = "mine", scope = "persistent", capture = function(ctx)
          ctx.files.read("data/lamps/" .. ctx.map .. ".txt") ctx.sql("SELECT * FROM vans") end }"#,
    );
    project.write(
        "mapledger.toml",
        "[worlds.main]\npath = 'g'\nmap = 'gm_a'\nadapters = ['mine.lua']\nignore = ['data/shops/']",
    );
    let survey = project.json("survey");
    assert_eq!(pluck(&survey["covered"], &["id", "source"]), ["mine vans", "mine data/lamps/{map}.txt"]);
    assert_eq!(ids(&survey["uncovered"]), ["signs"]);
    assert_eq!(pluck(&survey["passed_over"], &["source", "reason"]), ["data/shops/{map}.txt ignored"]);
}

#[test]
fn a_survey_works_while_the_game_writes() {
    let project = server_with(&[], "CREATE TABLE vans(map, pos); INSERT INTO vans VALUES ('gm_a', '[1 2 3]')");
    project.ok("init g");
    let game = project.database("g/sv.db");
    game.execute_batch("BEGIN IMMEDIATE; DELETE FROM vans").unwrap();
    assert_eq!(project.json("survey")["covered"][0]["maps"], json!({ "gm_a": 1 }));
}

#[test]
fn a_file_that_only_fits_a_pattern_is_no_map() {
    let owners = r#"[{"name":"Al"}]"#;
    let files = [("lamps/xy_town.txt", LIST), ("shops/xy_town.txt", LIST), ("lamps/config.txt", owners)];
    let project = server_with(&[files.as_slice(), &[("rp_city_atms.txt", LIST)]].concat(), "");
    let sources = ["data/lamps/{map}.txt", "data/shops/{map}.txt", "data/{map}_atms.txt"];
    assert_eq!(pluck(&project.json("init g")["stores"], &["source"]), sources);
    project.write("g/data/lamps/npc_owners.txt", owners);
    assert_eq!(pluck(&project.json("capture"), &["map"]), ["xy_town", "rp_city"]);
}

#[test]
fn an_empty_helix_plugin_is_declared_as_it_would_be_when_full() {
    let plugins = [
        ("persistence", r#"[[{"Class":"prop_physics","Pos":"[1 2 3]","Angle":"{0 0 0}"}]]"#),
        ("vendor", r#"[[{"name":"Al","pos":"[1 2 3]","angles":"{0 0 0}"}]]"#),
        ("containers", r#"[[["[1 2 3]","{0 0 0}",12]]]"#),
        ("area", r#"[{"Bar":{"startPosition":"[1 2 3]","endPosition":"[4 5 6]"}}]"#),
        ("spawns", r#"[{"citizen":{"default":["[1 2 3]"]}}]"#),
        ("doors", r#"[{"1500":{"ownable":true}}]"#),
    ];
    for (plugin, full) in plugins {
        let [when_empty, when_full] = ["[[]]", full].map(|content| {
            let project = server_with(&[(&format!("helix/town/gm_a/{plugin}.txt"), content)], "");
            project.ok("init g");
            project.read("mapledger.toml").lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
        });
        assert_eq!(when_empty, when_full);
    }
}
