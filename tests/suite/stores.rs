//! What a declared store's restore touches, and what it leaves. All the data is made up.

use serde_json::json;

use crate::common::*;
use crate::support::*;

fn declared(declarations: &str, files: &[(&str, &str)], sql: &str) -> Project {
    let project = server_with(files, sql);
    project
        .write("mapledger.toml", format!("[worlds.main]\npath = 'g'\nmap = 'gm_a'\nall_maps = true\n{declarations}"));
    project
}

const LAMPS: &str = "[worlds.main.files.lamps]\npath = 'data/lamps/{map}.txt'\nobjects = '*'\npos = 'pos'\n";
const THREE: &str = r#"[{"pos":"[9 0 0]","n":1.0},{"pos":"[1 0 0]","n":2.0},{"pos":"[5 0 0]","n":3.0}]"#;

#[test]
fn a_deletion_from_a_list_is_one_change_and_comes_back_in_its_place() {
    let project = declared(LAMPS, &[("lamps/gm_a.txt", THREE)], "");
    project.ok("capture");
    let damaged = r#"[{"pos":"[1 0 0]","n":2.0},{"pos":"[5 0 0]","n":4.0},{"pos":"[7 0 0]"}]"#;
    project.write("g/data/lamps/gm_a.txt", damaged);
    let plan = project.json("restore 1 --yes");
    assert_eq!(steps(&plan), ["remove lamps:@7,0,0", "create lamps:@9,0,0", "update lamps:@5,0,0"]);
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), THREE);
    project.ok("undo --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), damaged);
}

#[test]
fn a_restore_leaves_other_maps_and_settings_in_the_file() {
    let file = |volume, here: &str, there| {
        format!(r#"{{"volume":{volume},"all":[{here}{{"map":"gm_b","pos":"[{there} 0 0]"}}]}}"#)
    };
    let here = r#"{"map":"gm_a","pos":"[1 0 0]"},"#;
    let declaration = "[worlds.main.files.all]\npath = 'data/all.txt'\nobjects = 'all.*'\nmap = 'map'\npos = 'pos'";
    let project = declared(declaration, &[("all.txt", &file(1, here, 2))], "");
    project.ok("capture");
    project.write("g/data/all.txt", file(5, "", 3));
    project.ok("restore 1 --map gm_a --yes");
    assert_eq!(project.read("g/data/all.txt"), file(5, here, 3));
}

#[test]
fn game_state_is_kept_and_is_no_change() {
    let project = declared(&format!("{LAMPS}state = ['n']"), &[("lamps/gm_a.txt", THREE)], "");
    project.ok("capture");
    project.edit("g/data/lamps/gm_a.txt", "2.0", "8.0");
    assert_has(project.ok("status"), "No differences");
    project.edit("g/data/lamps/gm_a.txt", r#"{"pos":"[9 0 0]","n":1.0},"#, "");
    project.ok("restore 1 --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), THREE.replace("2.0", "8.0"));
}

#[test]
fn a_file_that_is_gone_or_cut_short_is_no_empty_store() {
    let project = declared(LAMPS, &[("lamps/gm_a.txt", THREE)], "");
    project.ok("capture");
    std::fs::remove_file(project.path("g/data/lamps/gm_a.txt")).unwrap();
    assert_has(project.run("capture").stderr, "--accept-loss");
    project.write("g/data/lamps/gm_a.txt", &THREE[..30]);
    assert_ne!(project.run("capture").code, 0);
    project.ok("restore 1 --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), THREE);
    project.ok("undo --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), THREE[..30]);
}

#[test]
fn a_file_as_an_editor_saves_it_is_the_same_store() {
    let project = declared(LAMPS, &[("lamps/gm_a.txt", THREE)], "");
    project.ok("capture");
    project.write("g/data/lamps/gm_a.txt", format!("\u{feff}{}\r\n", THREE.replace(',', ",\r\n  ")));
    assert_has(project.ok("status"), "No differences");
}

#[test]
fn a_row_whose_id_another_map_has_taken_gets_a_new_one() {
    let declaration = "[worlds.main.tables.vans]\nmap = 'map'\nkey = 'id'\npos = 'pos'\nreuses_ids = true";
    let table = "CREATE TABLE vans(id INTEGER PRIMARY KEY, map, pos); INSERT INTO vans VALUES (1, 'gm_a', '[1 2 3]')";
    let project = declared(declaration, &[], table);
    project.ok("capture");
    project.database("g/sv.db").execute_batch("UPDATE vans SET map = 'gm_b', pos = '[4 5 6]'").unwrap();
    project.ok("restore 1 --map gm_a --yes");
    let rows = [r#"[Integer(1), Text("gm_b"), Text("[4 5 6]")]"#, r#"[Integer(2), Text("gm_a"), Text("[1 2 3]")]"#];
    assert_eq!(dump(&project, "g/sv.db")[1..], rows);
}

#[test]
fn a_saved_plan_brings_its_layout() {
    let project = declared(&LAMPS.replace("'*'", "'1.*'"), &[("lamps/gm_a.txt", &format!("[{THREE}]"))], "");
    project.ok("capture");
    std::fs::remove_dir_all(project.path("g/data")).unwrap();
    project.ok("plan 1 --out plan.json");
    project.ok("apply plan.json --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), format!("[{THREE}]"));
}

#[test]
fn a_migration_turns_each_declared_position_and_no_other() {
    let declaration = format!("{LAMPS}ang = 'ang'\npositions = ['pads.*.pos']\nangles = ['pads.*.ang']");
    let lamp = r#"[{"pos":"[10 0 0]","ang":"{0 0 0}","size":"[1 2 3]","pads":[{"pos":"20 0 0","ang":"0 10 0"}]}]"#;
    let project = declared(&declaration, &[("lamps/gm_a.txt", lamp)], "");
    project.ok("capture");
    project.ok("migrate 1 --to main --to-map gm_b --offset 0,0,5 --yaw 90 --yes");
    let turned = r#"[{"pos":"[10 0 5]","ang":"{0 90 0}","size":"[1 2 3]","pads":[{"pos":"10 10 5","ang":"0 100 0"}]}]"#;
    assert_eq!(project.read("g/data/lamps/gm_b.txt"), turned);
}

#[test]
fn a_modder_declares_one_in_a_call() {
    let project = declared("adapters = ['lamps.lua']", &[("lamps/gm_a.txt", THREE), ("lamps/gm_b.txt", THREE)], "");
    project.write(
        "lamps.lua",
        "return mapledger.json_file({ id = 'lamps', path = 'data/lamps/{map}.txt', objects = '*', pos = 'pos' })",
    );
    project.ok("capture");
    assert_eq!(ids(&project.json("show latest --map gm_b")["objects"]).len(), 3);
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
}

#[test]
fn a_wrong_declaration_says_where_and_what() {
    for (wrong, said) in [
        (LAMPS.replace("pos =", "psos ="), "`psos` is an unknown key"),
        (LAMPS.replace("{map}", "*"), "write {kind} or {id}"),
        (LAMPS.replace("data/", "../"), "[files.lamps]"),
        (LAMPS.replace("'pos'", "['x', 'y']"), "one key, or three"),
    ] {
        let run = declared(&wrong, &[("lamps/gm_a.txt", THREE)], "").run("capture");
        assert_ne!(run.code, 0);
        assert_has(&run.stderr, said);
        assert_has(&run.stderr, "[files.lamps] of mapledger.toml");
    }
}

#[test]
fn a_restore_of_another_key_leaves_the_state() {
    let shop = |name, stock| format!(r#"[{{"pos":"[1 0 0]","name":"{name}","items":{{"pie":[5,{stock}]}}}}]"#);
    let declaration =
        format!("{LAMPS}state = ['items.*.2']\n[worlds.main.tables.vans]\nmap = 'map'\nkey = 'id'\nstate = ['fuel']");
    let table = "CREATE TABLE vans(id, map, name, fuel); INSERT INTO vans VALUES (1, 'gm_a', 'Al', 9)";
    let project = declared(&declaration, &[("lamps/gm_a.txt", &shop("Al", 9))], table);
    project.ok("capture");
    project.write("g/data/lamps/gm_a.txt", shop("Bo", 2));
    project.database("g/sv.db").execute_batch("UPDATE vans SET name = 'Bo', fuel = 2").unwrap();
    project.ok("restore 1 --yes");
    assert_eq!(project.read("g/data/lamps/gm_a.txt"), shop("Al", 2));
    assert_eq!(dump(&project, "g/sv.db")[1], r#"[Integer(1), Text("gm_a"), Text("Al"), Integer(2)]"#);
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
}

#[test]
fn a_secret_is_masked_in_a_file_that_does_not_parse() {
    let lamp = r#"[{"pos":"[1 0 0]","pin":"hunter2"}]"#;
    let project = declared(&format!("{LAMPS}secret = ['pin']"), &[("lamps/gm_a.txt", lamp)], "");
    project.ok("capture");
    project.edit("g/data/lamps/gm_a.txt", "}]", "");
    project.ok("status --html page.html");
    assert_has(project.read("page.html"), "lamps:@file");
    assert!(!project.read("page.html").contains("hunter2"));
}
