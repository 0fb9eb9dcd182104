//! Each way that addons save placed things is found, captured, recovered, checked and moved. All the data is made up.

use std::fs;

use crate::common::*;
use crate::support::*;

/// `objects` are the ids on `gm_a`. After a migration to `gm_b` by 100 along x, its saved data holds each of `moved`.
#[track_caller]
fn assert_store(project: &Project, objects: &[&str], moved: &[&str]) {
    project.ok("init g");
    let config = project.read("mapledger.toml");
    project.ok("capture");
    project.ok("tag original latest --map gm_a");
    assert_eq!(ids(&project.json("show latest --map gm_a")["objects"]), objects, "{config}");
    assert_eq!(project.json("check --roundtrip --map gm_a")["findings"], serde_json::json!([]), "{config}");

    let has_database = project.path("g/sv.db").exists();
    let saved = || if has_database { dump(project, "g/sv.db") } else { texts_in(project) };
    let original = saved();
    _ = fs::remove_dir_all(project.path("g/data"));
    _ = fs::remove_file(project.path("g/sv.db"));
    project.ok("restore latest --all-maps --recover --yes");
    assert_eq!(saved(), original, "{config}");

    if !moved.is_empty() {
        project.ok("migrate original --map gm_a --to main --to-map gm_b --offset 100,0,0 --skip-refused --yes");
        let saved = saved();
        for part in moved {
            assert_has(saved.join("\n"), part);
        }
    }
}

fn texts_in(project: &Project) -> Vec<String> {
    let files = files_in(&project.path("g/data")).into_iter();
    files.map(|(path, content)| format!("{}: {}", path.display(), String::from_utf8_lossy(&content))).collect()
}

fn files(files: &[(&str, &str)]) -> Project {
    server_with(files, "")
}

fn tables(sql: &str) -> Project {
    server_with(&[], sql)
}

#[test]
fn a_row_for_each_object_in_columns() {
    let project = tables(
        "CREATE TABLE lamps(id INTEGER PRIMARY KEY AUTOINCREMENT, Map, class, pos, ang, pos2, options, picture BLOB);
         INSERT INTO lamps VALUES (1, 'gm_a', 'lamp', '1.500000 -2.000000 3.000000', '0.000 90.000 0.000', '', '{\"on\":true,\"w\":5.0}', x'00ff'),
           (2, 'gm_a_v2', 'lamp', '4.000000 5.000000 6.000000', '-0.000 361.000 0.000', '', NULL, NULL),
           (7, 'GM_A', '12', '7.000000 8.000000 9.000000', '0.000 0.000 0.000', '8.000000 8.000000 9.000000', 12, 1.0),
           (9, 'gm_a', '', '', '', '', '', '');
         DELETE FROM lamps WHERE id = 9",
    );
    assert_store(&project, &["lamps:1", "lamps:7"], &["101.500000 -2.000000 3.000000", "108.000000 8.000000 9.000000"]);
}

#[test]
fn a_column_for_each_axis() {
    let project = tables(
        "CREATE TABLE boards(map, x INTEGER, y INTEGER, z INTEGER, pitch, yaw, roll);
         INSERT INTO boards VALUES ('gm_a', 1.5, 2, 3, 0, 90.0, 0), ('gm_a_v2', 1, 2, 3, 0, 0, 0);
         CREATE TABLE jail(map TEXT PRIMARY KEY, posX REAL, posY REAL, posZ REAL, angP, angY, angR);
         INSERT INTO jail VALUES ('gm_a', 4, 5, 6, 0, 0, 0);
         CREATE TABLE vans(name TEXT, map TEXT, pos_x TEXT, pos_y TEXT, pos_z TEXT, PRIMARY KEY(map, name)) WITHOUT ROWID;
         INSERT INTO vans VALUES ('red', 'gm_a', '7', '8', '9');",
    );
    assert_store(&project, &["boards:@1.5,2,3", "jail:@4,5,6", "vans:red"], &["Real(101.5)", "Real(104.0)", "\"107\""]);
}

#[test]
fn json_in_cells() {
    let project = tables(
        r#"CREATE TABLE signs(id INTEGER PRIMARY KEY, map, body);
         INSERT INTO signs VALUES (3, 'gm_a', '{"Pos":"[1 2 3]","Model":"m.mdl","ID":1500.0,"Size":"[1 1 1]"}');
         CREATE TABLE races(id TEXT, map, body);
         INSERT INTO races VALUES ('loop', 'gm_a', '{"steps":[{"at":"[11 2 3]"},{"at":"[14 5 6]"}]}');
         CREATE TABLE npcs(id INTEGER PRIMARY KEY, map, pos, ang);
         INSERT INTO npcs VALUES (1, 'gm_a', '{"x":21.5,"y":-2,"z":3}', '{"x":0,"y":90,"z":0}');
         CREATE TABLE stalls(map, list);
         INSERT INTO stalls VALUES ('gm_a', '[{"class":"stall","pos":"31.000000 2.000000 3.000000"}]'), ('gm_a_v2', '[]');
         CREATE TABLE tvs(id INTEGER PRIMARY KEY, map, place);
         INSERT INTO tvs VALUES (1, 'gm_a', '41.000000;-2.000000;3.000000;0.000;90.000;0.000');"#,
    );
    let moved =
        ["[101 2 3]", "[111 2 3]", "[114 5 6]", "121.5", "131.000000 2.0", "141.000000;-2.000000;3.000000;0.000;90"];
    assert_store(&project, &["npcs:1", "races:loop", "signs:3", "stalls:stall@31,2,3", "tvs:1"], &moved);
    assert!(!dump(&project, "g/sv.db").concat().contains("[101 1 1]"));
}

#[test]
fn lists_with_holes_twins_and_tuples() {
    let project = files(&[
        (
            "lamps/gm_a.txt",
            r#"{"1":{"pos":"[9 2 3]","ang":"{0 90 0}","n":5.0},"2":{"pos":"[1 2 3]","n":"5"},"4":{"pos":"[1 2 3]","n":5}}"#,
        ),
        ("lamps/gm_a_v2.txt", "[\n\t{\n\t\t\"pos\": \"[1 2 3]\",\n\t\t\"pads\": [{\"pos\": \"[4 5 6]\"}]\n\t}\n]"),
        ("lamps/gm_empty.txt", ""),
        ("lamps/oddly.txt", r#"[{"pos":"[1 2 3]"}]"#),
        ("points/gm_a.txt", r#"[["[11 2 3]","{0 90 0}"],["[14 5 6]","{0 0 0}",50.0]]"#),
    ]);
    let objects = ["lamps:@1,2,3", "lamps:@1,2,3#2", "lamps:@9,2,3", "points:@11,2,3", "points:@14,5,6"];
    assert_store(&project, &objects, &["[109 2 3]", r#"["[114 5 6]","{0 0 0}",50.0]"#]);
}

#[test]
fn dicts_and_groups() {
    let project = files(&[
        ("zones/gm_a.txt", r#"{"Lobby":{"from":"[0 0 0]","to":"[9 9 9]"}}"#),
        ("jobs/gm_a.txt", r#"{"medic":"[11 2 3]","a/b":"[12 2 3]"}"#),
        ("spawns/gm_a.txt", r#"{"guards":{"default":["[21 2 3]","[24 5 6]"]}}"#),
        ("boxes/gm_a.json", r#"{"version":2,"things":[{"uid":"k1","position":{"x":31,"y":2,"z":3}}]}"#),
        ("boxes/gm_a_v2.json", r#"{"things":[]}"#),
    ]);
    let objects = [
        "boxes:k1",
        "jobs:a%2Fb",
        "jobs:medic",
        "spawns:guards/default/@21,2,3",
        "spawns:guards/default/@24,5,6",
        "zones:Lobby",
    ];
    assert_store(&project, &objects, &["[109 9 9]", r#""medic":"[111 2 3]""#, "[124 5 6]", r#""x":131"#]);
}

#[test]
fn one_file_for_all_maps() {
    let project = files(&[
        (
            "lockers.txt",
            r#"{"Lockers":[{"map":"gm_a","pos":"[1 2 3]"},{"map":"gm_c","pos":"[4 5 6]"},{"map":"gm_a","pos":"[7 8 9]"}]}"#,
        ),
        ("banks/all.txt", r#"{"gm_a":[{"pos":"[21 2 3]"}],"gm_c":[{"pos":"[1 2 3]"}]}"#),
        (
            "guide/settings.txt",
            r#"{"volume":1,"licence":"76561198000000001","guides":[{"name":"Al","at":{"gm_a":["[11 2 3]","{0 90 0}"]}}]}"#,
        ),
    ]);
    let objects =
        ["banks_all:@21,2,3", "guide_settings:Al/@11,2,3", "lockers:Lockers/@1,2,3", "lockers:Lockers/@7,8,9"];
    assert_store(
        &project,
        &objects,
        &[r#"{"map":"gm_b","pos":"[101 2 3]"}"#, r#""gm_b":["[111 2 3]","{0 90 0}"]"#, "[121 2 3]"],
    );
}

#[test]
fn a_file_for_each_object() {
    let project = files(&[
        ("fields/gm_a/7.txt", r#"{"corners":["[0 0 0]","[9 9 9]"]}"#),
        ("traders/gm_a/docks.txt", "1.5;2;3;0;90;0"),
        ("traders/gm_a_v2/mill.txt", "4;5;6;0;0;0\n"),
    ]);
    assert_store(
        &project,
        &["fields:7", "traders:docks"],
        &[r#"["[100 0 0]","[109 9 9]"]"#, "gm_b/docks.txt: 101.5;2;3;0;90;0"],
    );
}

#[test]
fn the_map_anywhere_in_the_path() {
    let list = r#"[{"pos":"[1 2 3]"}]"#;
    let patterns = [
        "a_MAP.txt",
        "MAP_b.txt",
        "cMAP.txt",
        "d/MAP/all.txt",
        "e/red/MAP.txt",
        "e/blue/MAP.txt",
        "e/car_green/MAP.txt",
    ];
    let paths: Vec<String> =
        ["gm_a", "gm_a_v2"].iter().flat_map(|map| patterns.map(|path| path.replace("MAP", map))).collect();
    let project = files(&paths.iter().map(|path| (path.as_str(), list)).collect::<Vec<_>>());
    let objects = ["a:", "b:", "c:", "d_all:", "e:blue/", "e:car_green/", "e:red/"].map(|id| format!("{id}@1,2,3"));
    assert_store(&project, &objects.each_ref().map(String::as_str), &["gm_b_b.txt", "cgm_b.txt", "e/red/gm_b.txt"]);
    assert_has(project.read("mapledger.toml"), r#"map = ["gm_a", "gm_a_v2"]"#);
}

#[test]
fn helix_and_sandbox_persistence() {
    let project = files(&[
        ("helix/town/gm_a/doors.txt", r#"[{"1500":{"ownable":true},"1499":true}]"#),
        ("helix/town/gm_a/persistence.txt", r#"[[{"Class":"prop_physics","Pos":"[1 2 3]","Angle":"{0 0 0}"}]]"#),
        ("helix/town/oddly/persistence.txt", "[[]]"),
        ("helix/town/oddly/doors.txt", r#"[{"1600":true}]"#),
        ("helix/town/gm_a/old.txt", "{{['pos;v1.5,-2,3;}~}~}"),
        ("persist/gm_a_1.txt", r#"{"Entities":{"71":{"Pos":"[1 2 3]"}},"Constraints":[]}"#),
    ]);
    let objects = [
        "helix_doors:1499",
        "helix_doors:1500",
        "helix_old:@file",
        "helix_persistence:prop_physics@1,2,3",
        "persist_1:@file",
    ];
    assert_store(&project, &objects, &[]);
}

#[test]
fn compressed_json() {
    let project = files(&[("keypads/gm_a.json", r#"[{"pos":"[1 2 3]"}]"#)]);
    project.write(
        "pack.lua",
        r#"return { id = "pack", scope = "persistent", capture = function(ctx)
          local packed = util.Compress('[{"pos":"[1 2 3]","code":1234}]')
          ctx.emit({ localId = 1, type = "t", properties = { text = util.Base64Encode(packed) } }) end }"#,
    );
    project.write("mapledger.toml", "[worlds.main]\npath = 'g'\nmap = 'gm_a'\nadapters = ['pack.lua']");
    let text = project.json("adapter try pack")["objects"][0]["properties"]["text"].as_str().unwrap().to_owned();
    fs::remove_file(project.path("mapledger.toml")).unwrap();
    let bytes = base64::Engine::decode(&base64::engine::general_purpose::STANDARD, text.replace(['\r', '\n'], ""));
    project.write("g/data/keypads/gm_a.json", bytes.unwrap());
    project.write("g/data/safes/gm_a.txt", text);
    assert_store(&project, &["keypads:@1,2,3", "safes:@1,2,3"], &["safes/gm_b.txt: XQAA"]);
    assert!(!project.ok("show 1 --all").contains("1234"));
}

#[test]
fn corners_typed_names_and_doors() {
    let project = files(&[
        ("boxes/gm_a.txt", r#"{"Bar":{"max":"[4 5 6]","min":"[1 2 3]"}}"#),
        ("doors/gm_a.txt", r#"{"1500":true}"#),
        ("names/gm_a.txt", r#"{"Gang hideout":"[11 2 3]","Colour shop":"[14 5 6]"}"#),
        ("texts/gm_a.txt", r#"["21;2;3;0;90;0"]"#),
    ]);
    let objects = ["boxes:Bar", "doors:1500", "names:Colour shop", "names:Gang hideout", "texts:@21,2,3"];
    assert_store(&project, &objects, &[r#"{"max":"[104 5 6]","min":"[101 2 3]"}"#, "[114 5 6]", "121;2;3;0;90;0"]);
}

#[test]
fn helix_containers_and_vendors_have_state_and_secrets() {
    let project = files(&[
        ("helix/town/gm_a/containers.txt", r#"[[["[1 2 3]","{0 0 0}",12.0,"crate.mdl","hunter2","Crate",50.0]]]"#),
        (
            "helix/town/gm_a/vendor.txt",
            r#"[[{"name":"Al","pos":"[4 5 6]","money":9.0,"items":{"pie":[5.0,2.0,8.0]}}]]"#,
        ),
    ]);
    assert_store(&project, &["helix_containers:@1,2,3", "helix_vendor:@4,5,6"], &["[101 2 3]", "[104 5 6]"]);
    project.edit("g/data/helix/town/gm_a/containers.txt", "50.0", "0.0");
    project.edit("g/data/helix/town/gm_a/vendor.txt", "2.0", "1.0");
    assert_has(project.ok("status 1 --map gm_a"), "No differences");
    project.edit("g/data/helix/town/gm_a/containers.txt", "hunter2", "swordfish");
    assert_has(project.ok("status 1 --map gm_a"), r#"5: "********" -> "********""#);
}
