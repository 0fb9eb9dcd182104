//! The `permaprops` adapter on saved data.

use crate::common::*;
use serde_json::{Value, json};

const SCHEMA: &str =
    "CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));";
const TOWN: [&str; 5] = [
    r#"{"Class":"prop_dynamic","Model":"models/town/crate.mdl","Pos":"[100 -3290.7813 0.5]","Angle":"{-0 360 0}","Skin":5.0,"Frozen":true,"SubMat":[""],"Color":{"r":255.0,"b":255.0,"a":255.0,"g":255.0}}"#,
    r#"{"Class":"sammyservers_textscreen","Pos":"[200 0 64]","Angle":"{90 -90 180}","Other":{"Lines":[{"text":"Мэрия \"Центр\"\n","size":20.0,"color":{"r":1,"g":2,"b":3,"a":4}},{"text":"[1 2 3]"}]}}"#,
    r#"{"Class":"prop_vehicle_jeep","Model":"models/buggy.mdl","Pos":"[300 0 0]","Angle":"{0 90 0}","DT":{"HP":0.30000001192092896},"Other":{"VehicleName":"Jeep","VehicleTable":{"Offset":"[0 0 1]","KeyValues":[],"Members":{}}}}"#,
    r#"{"Class":"prop_physics","Model":"models/door.mdl","Pos":"[400 0 0]","Angle":"{0 0 0}","BodyG":{"0":1,"2":3},"ShopAddon":{"owner":"76561198000000001","stock":[1,null,3],"note":null,"price":-0.0}}"#,
    r#"{"Class":"prop_physics","Model":"*142","Pos":"[500 0 0]","Angle":"{0 0 0}","BodyG":[1,2],"Name":"gate"}"#,
];

/// Rows 1 to 5 are on RP_Town and row 6 on gm_other. Version 1 is of RP_Town.
fn captured() -> Project {
    let project = Project::new("[worlds.main]\nmap = 'RP_Town'\nadapters = ['permaprops']\n");
    sql(&project, &format!("{SCHEMA} CREATE TABLE players(name); INSERT INTO players VALUES ('Ann')"));
    let rows = TOWN.map(|content| format!("(NULL, 'RP_Town', '{content}')")).join(",");
    sql(&project, &format!(r#"INSERT INTO permaprops VALUES {rows}, (6, 'gm_other', '{{ "Class": "far" }}')"#));
    assert_eq!(project.json("capture")["objects"], 5);
    project
}

fn sql(project: &Project, statements: &str) {
    project.database("sv.db").execute_batch(statements).unwrap();
}

fn texts(project: &Project, query: &str) -> Vec<String> {
    let database = project.database("sv.db");
    database.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn all_rows(project: &Project) -> Vec<String> {
    texts(project, "SELECT id || ' ' || map || ' ' || content FROM permaprops ORDER BY id")
}

/// The content as PermaProps would load it, to which `5` and `5.0` are one number.
fn parsed(content: impl AsRef<str>) -> Value {
    fn floats(value: Value) -> Value {
        match value {
            Value::Number(number) => json!(number.as_f64()),
            Value::Array(list) => list.into_iter().map(floats).collect(),
            Value::Object(object) if object.is_empty() => json!([]),
            Value::Object(object) => object.into_iter().map(|(key, value)| (key, floats(value))).collect(),
            other => other,
        }
    }
    floats(serde_json::from_str(content.as_ref()).unwrap())
}

fn contents(project: &Project, map: &str) -> Vec<Value> {
    texts(project, &format!("SELECT content FROM permaprops WHERE map = '{map}' ORDER BY id"))
        .iter()
        .map(parsed)
        .collect()
}

/// Gives the steps, after seeing that a second restore has none.
#[track_caller]
fn restore(project: &Project, arguments: &str) -> Vec<String> {
    let report = project.json(&format!("restore {arguments} --yes"));
    assert_eq!(project.json(&format!("restore {arguments} --yes"))["steps"], json!([]));
    pluck(&report["steps"], &["op", "id"])
}

#[test]
fn a_row_becomes_a_record() {
    let objects = captured().json("show 1")["objects"].take();
    assert_eq!(
        pluck(&objects, &["id", "type"]),
        [
            "permaprops:1 prop_physics",
            "permaprops:2 sammyservers_textscreen",
            "permaprops:3 prop_vehicle_jeep",
            "permaprops:4 prop_physics",
            "permaprops:5 prop_physics"
        ]
    );
    assert_eq!(pluck(&objects, &["label"]), ["crate", "Мэрия \"Центр\"\n", "buggy", "door", "gate"]);
    assert_eq!(objects[0]["transform"]["pos"], json!([100, -3290.7813, 0.5]));
    let color = json!({ "r": 255, "g": 255, "b": 255, "a": 255 });
    assert_eq!(
        objects[0]["properties"],
        json!({ "Model": "models/town/crate.mdl", "Skin": 5, "Frozen": true, "SubMat": [""], "Color": color })
    );
    assert_eq!(objects[3]["properties"]["ShopAddon"]["owner"], "76561198000000001");
}

#[test]
fn deleted_rows_come_back_with_the_same_content() {
    let project = captured();
    sql(&project, "DELETE FROM permaprops WHERE id < 6");
    assert_eq!(restore(&project, "1").len(), 5);
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
    assert_has(&all_rows(&project)[0], r#""Angle":"{-0 360 0}""#);
    assert_has(&all_rows(&project)[3], r#""price":-0"#);
}

#[test]
fn another_spelling_of_the_same_prop_is_no_change() {
    let project = captured();
    let respelt =
        "replace(replace(replace(content, 'prop_dynamic', 'prop_physics'), '5.0', '5'), '{-0 360 0}', '{0 0 0}')";
    sql(&project, &format!("UPDATE permaprops SET content = {respelt} WHERE id = 1"));
    assert_eq!(project.run("status --exit-code").code, 0);
}

#[test]
fn a_restore_touches_only_what_changed_and_can_be_undone_and_redone() {
    let project = captured();
    sql(
        &project,
        r#"UPDATE permaprops SET content = replace(replace(content, '[100 ', '[150 '), '"r":255.0', '"r":0') WHERE id = 1;
           DELETE FROM permaprops WHERE id = 2;
           INSERT INTO permaprops VALUES (7, 'RP_Town', '{"Class":"junk"}')"#,
    );
    let (griefed, untouched) = (contents(&project, "RP_Town"), all_rows(&project)[1..5].to_vec());
    assert_eq!(
        pluck(&project.json("status")["changed"][0]["fields"], &["path"]),
        ["transform.pos", "properties.Color.r"]
    );
    assert_eq!(restore(&project, "1"), ["remove permaprops:7", "create permaprops:2", "update permaprops:1"]);
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
    assert_eq!(all_rows(&project)[2..], untouched);
    assert_eq!(texts(&project, "SELECT name FROM players"), ["Ann"]);

    project.ok("undo --yes");
    assert_eq!(contents(&project, "RP_Town"), griefed);
    project.ok("undo --yes");
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
}

#[test]
fn a_corrupt_row_is_kept_mended_and_put_back_by_undo() {
    let deep = format!(r#"{{"Class":"a","Deep":{}{}}}"#, "[".repeat(70), "]".repeat(70));
    let project = captured();
    for (content, cause) in [
        ("", "JSON line 1, column 1: expected a value"),
        (r#"{"Class":"prop_ph"#, "JSON line 1, column 18: expected a closing quote"),
        ("5", "its content is no JSON object"),
        ("null", "it names no class"),
        ("[]", "it names no class"),
        (r#"{"Class":5}"#, "it names no class"),
        (r#"{"Class":"a","Pos":"[1 nan 2]"}"#, "its Pos is not three finite numbers"),
        (r#"{"Class":"a","Angle":7}"#, "its Angle is not three finite numbers"),
        (&deep, "its content is nested too deep"),
    ] {
        sql(&project, &format!("UPDATE permaprops SET content = '{content}' WHERE id = 2"));
        let run = project.run("capture");
        assert_has(run.stderr, &format!("permaprops:2 ({cause}"));
        let row = project.json("show latest --id permaprops:2")["objects"][0].take();
        assert_eq!((&row["type"], &row["properties"]["content"]), (&json!("unreadable"), &json!(content)));

        project.ok("restore 1 --yes");
        assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
        project.ok("undo --yes");
        assert_eq!(all_rows(&project)[1], format!("2 RP_Town {content}"));
    }
}

/// Rows that PermaProps or another addon really writes, though not as most are written. Each is at 900, 0, 0.
const UNUSUAL: [&str; 4] = [
    r#"{"Class":"prop_physics","Pos":"[900 0 0]","Owner": 76561190000000000,"Model":"models/a.mdl","Skin":1.0}"#,
    r#"{"Class":"sign","Pos":"[900 0 0]","Ids":[-76561198000000001,null,"76561198000000001"],"Name":"\\\" 76561198000000001"}"#,
    r#"{"model":"models/old.mdl","pos":"[900 0 0]","ang":"{0 90 0}","class":"prop_physics","color":{"r":255.0}}"#,
    r#"{"pos":"[900 0 0]","class":"prop_dynamic","owner":76561198000000001.0}"#,
];

#[test]
fn long_numbers_and_the_old_keys_are_props_and_come_back_exactly() {
    for content in UNUSUAL {
        let project = captured();
        sql(&project, &format!("UPDATE permaprops SET content = '{content}' WHERE id = 2"));
        assert_eq!(project.run("capture").stderr, "");
        assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
        for damage in ["DELETE FROM permaprops", "UPDATE permaprops SET content = replace(content, '[900 ', '[901 ')"] {
            sql(&project, &format!("{damage} WHERE id = 2"));
            assert_eq!(restore(&project, "2 --near 900,0,0,5").len(), 1);
            assert_eq!(all_rows(&project)[1], format!("2 RP_Town {content}"));
        }

        project.ok("migrate 2 --id permaprops:2 --to-map gm_other --offset 1,0,0 --yes");
        let moved = texts(&project, "SELECT content FROM permaprops WHERE id = 7").remove(0);
        let exact =
            |text: &str| serde_json::from_str::<Value>(&text.replace(":1.0}", ":1}").replace("255.0", "255")).unwrap();
        assert_eq!(exact(&moved), exact(&content.replace("[900 ", "[901 ")));
    }
}

#[test]
fn a_long_number_can_be_filtered_on_and_its_last_digit_counts() {
    let project = captured();
    sql(&project, &format!("UPDATE permaprops SET content = '{}' WHERE id = 2", UNUSUAL[0]));
    project.ok("capture");
    assert_eq!(ids(&project.json("show 2 --where Owner=76561190000000000")["objects"]), ["permaprops:2"]);
    sql(&project, "UPDATE permaprops SET content = replace(content, '0000000000', '0000000001')");
    assert_eq!(pluck(&project.json("status")["changed"][0]["fields"], &["path"]), ["properties.Owner"]);
}

#[test]
fn a_version_that_took_such_a_row_for_unreadable_matches_and_restores() {
    let project = captured();
    sql(&project, "UPDATE permaprops SET content = 'PLACEHOLDER' WHERE id = 2");
    project.ok("capture");
    project.write("old.jsonl", project.ok("export 2").replace("\"PLACEHOLDER\"", &json!(UNUSUAL[0]).to_string()));
    sql(&project, &format!("UPDATE permaprops SET content = '{}' WHERE id = 2", UNUSUAL[0]));
    project.ok("status old.jsonl --exit-code");
    std::fs::remove_file(project.path("sv.db")).unwrap();
    restore(&project, "old.jsonl --recover");
    assert_eq!(all_rows(&project)[1], format!("2 RP_Town {}", UNUSUAL[0]));
}

#[test]
fn content_that_is_a_blob_comes_back_as_one() {
    let project = captured();
    sql(&project, "UPDATE permaprops SET content = iif(id = 1, x'00ff', CAST(content AS BLOB)) WHERE id <= 2");
    project.ok("capture");
    sql(&project, "DELETE FROM permaprops WHERE id IN (1, 3); UPDATE permaprops SET content = '{' WHERE id = 2");
    assert_has(project.ok("restore latest --yes"), "verified 3 steps");
    assert_eq!(texts(&project, "SELECT typeof(content) FROM permaprops WHERE id <= 3"), ["blob", "blob", "text"]);
}

#[test]
fn text_that_is_not_utf8_survives() {
    let project = captured();
    sql(&project, r#"UPDATE permaprops SET content = '{"Class":"sign","Name":"' || x'cce0' || '"}' WHERE id = 2"#);
    let hex = || texts(&project, "SELECT hex(content) FROM permaprops WHERE id = 2");
    let before = hex();
    project.ok("capture");
    sql(&project, "DELETE FROM permaprops WHERE id = 2");
    restore(&project, "2");
    assert_eq!(hex(), before);
}

#[test]
fn an_id_that_another_map_took_gives_way_to_one_that_no_step_needs() {
    let project = captured();
    sql(&project, "DELETE FROM permaprops WHERE id > 2; INSERT INTO permaprops VALUES (NULL, 'gm_other', 'theirs')");
    restore(&project, "1");
    assert_eq!(contents(&project, "RP_Town"), [0, 1, 3, 4, 2].map(|row| parsed(TOWN[row])));
    assert_eq!(all_rows(&project)[2], "3 gm_other theirs");
    assert_eq!(project.run("status 1 --exit-code").code, 0);
    project.ok("undo --yes");
    assert_eq!(texts(&project, "SELECT id || map FROM permaprops"), ["1RP_Town", "2RP_Town", "3gm_other"]);
}

#[test]
fn another_class_is_refused_as_a_replacement() {
    let project = captured();
    sql(
        &project,
        "UPDATE permaprops SET content = replace(content, 'prop_dynamic', 'gmod_lamp'); DELETE FROM permaprops WHERE id = 2",
    );
    let before = all_rows(&project);
    let refused = project.exits(3, "restore 1 --yes")["error"]["refused"].take();
    assert_eq!(pluck(&refused, &["id", "reason"]), ["permaprops:1 type_replacement"]);
    assert_eq!(all_rows(&project), before);
}

#[test]
fn a_missing_database_is_an_error_that_recover_mends() {
    let project = captured();
    std::fs::remove_file(project.path("sv.db")).unwrap();
    project.exits(4, "capture");
    assert_has(&project.exits(4, "restore 1 --yes")["error"]["hint"], "--recover");
    assert!(!project.path("sv.db").exists());
    restore(&project, "1 --recover");
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
    project.ok("undo --yes");
    assert!(!project.path("sv.db").exists());
}

#[test]
fn undo_brings_back_the_damaged_database_that_recover_replaced() {
    let project = captured();
    let damaged = "this is no database, but it may still be worth something";
    project.write("sv.db", damaged);
    project.exits(4, "status");
    restore(&project, "1 --recover");
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
    project.ok("undo --yes");
    assert_eq!(project.read("sv.db"), damaged);
}

#[test]
fn without_the_table_there_are_no_props_and_a_restore_makes_it() {
    let project = captured();
    sql(&project, "DROP TABLE permaprops");
    assert_eq!(project.json("capture")["objects"], 0);
    restore(&project, "1");
    assert_eq!(contents(&project, "RP_Town"), TOWN.map(parsed));
    // PermaProps inserts with no id.
    sql(&project, "INSERT INTO permaprops VALUES (NULL, 'm', 'c')");
    assert_eq!(all_rows(&project)[5], "6 m c");
}

#[test]
fn a_migration_to_another_map_of_the_database_happens_once() {
    let project = captured();
    let migrate = "migrate 1 --to-map gm_other --offset 1000,0,0 --yes";
    let before = all_rows(&project);
    assert_eq!(pluck(&project.json(migrate)["steps"], &["op"]), ["create"; 5]);
    assert_eq!(project.json(migrate)["steps"], json!([]));
    assert_eq!(all_rows(&project)[..6], before);
    let mut places = pluck(&json!(contents(&project, "gm_other")[1..]), &["Pos"]);
    places.sort();
    assert_eq!(places, ["[1100 -3290.7813 0.5]", "[1200 0 64]", "[1300 0 0]", "[1400 0 0]", "[1500 0 0]"]);

    project.ok("capture --map gm_other");
    project.fails(3, "cross_map", "diff 1 latest --map gm_other");
}

#[test]
fn rows_keep_the_games_spelling_of_the_map() {
    let project = captured();
    project.edit("mapledger.toml", "RP_Town", "rp_town");
    sql(&project, "DELETE FROM permaprops WHERE id < 6");
    restore(&project, "1");
    project.ok("migrate 1 --to-map GM_OTHER --yes");
    assert_eq!(texts(&project, "SELECT map || count(*) FROM permaprops GROUP BY map"), ["RP_Town5", "gm_other6"]);
}

#[test]
fn hundreds_of_rows_are_all_read() {
    let project = captured();
    sql(
        &project,
        "WITH RECURSIVE n(id) AS (SELECT 7 UNION SELECT id + 1 FROM n WHERE id < 601)
         INSERT INTO permaprops SELECT n.id, map, content FROM n, permaprops WHERE permaprops.id = 2",
    );
    assert_eq!(project.json("capture")["objects"], 600);
}

#[test]
fn init_takes_every_map() {
    let project = captured();
    std::fs::remove_file(project.path("mapledger.toml")).unwrap();
    let found = project.json("init");
    assert_eq!(found["adapters"], json!(["permaprops"]));
    assert_eq!(pluck(&found["maps"], &["map", "objects"]), ["RP_Town 5", "gm_other 1"]);
}

#[test]
fn the_round_trip_check_is_clean() {
    let project = captured();
    let before = all_rows(&project);
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
    assert_eq!(all_rows(&project), before);
}
