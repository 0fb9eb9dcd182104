//! The `darkrp_doors` and `darkrp_spawns` adapters on saved data.

use crate::common::*;
use rusqlite::types::Value as Cell;
use serde_json::json;

const CURRENT: &str = "
CREATE TABLE darkrp_door(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, title VARCHAR(25), isLocked BOOLEAN,
  isDisabled BOOLEAN NOT NULL DEFAULT FALSE, PRIMARY KEY(idx, map));
CREATE TABLE darkrp_doorgroups(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, doorgroup VARCHAR(100) NOT NULL, PRIMARY KEY(idx, map));
CREATE TABLE darkrp_doorjobs(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, job VARCHAR(255) NOT NULL, PRIMARY KEY(idx, map, job));
CREATE TABLE darkrp_position(id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, map VARCHAR(45) NOT NULL, type CHAR(1) NOT NULL,
  x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL);
CREATE TABLE darkrp_jobspawn(id INTEGER NOT NULL PRIMARY KEY REFERENCES darkrp_position(id) ON DELETE CASCADE, teamcmd VARCHAR(255) NOT NULL);
INSERT INTO darkrp_door VALUES (1301, 'rp_town', 'Банк', 1, 1), (1302, 'rp_town', NULL, NULL, 0), (1303, 'rp_town', '', 0, 0),
  (1304, 'rp_town', 'NULL', NULL, 1), (1301, 'gm_other', 'Theirs', NULL, 0);
INSERT INTO darkrp_doorgroups VALUES (1301, 'rp_town', 'Police'), (1400, 'rp_town', 'Police'), (1301, 'gm_other', 'Mafia');
INSERT INTO darkrp_doorjobs VALUES (1301, 'rp_town', 'medic'), (1301, 'rp_town', 'cp'), (1500, 'rp_town', '7'), (1301, 'gm_other', 'cp');
INSERT INTO darkrp_position VALUES (1, 'rp_town', 'J', 1, -2, 3), (2, 'rp_town', 'T', -9120.1234567891, 0.1, 64.03125),
  (3, 'rp_town', 'T', 4, 5, 6), (4, 'gm_other', 'T', 7, 8, 9);
INSERT INTO darkrp_jobspawn VALUES (2, 'cp'), (4, 'cp');";

/// Team numbers, and a version that says otherwise.
const OLD: &str = "
CREATE TABLE darkrp_dbversion(version INTEGER); INSERT INTO darkrp_dbversion VALUES (20211228);
CREATE TABLE darkrp_door(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, title VARCHAR(25), isLocked BOOLEAN, isDisabled BOOLEAN DEFAULT FALSE);
CREATE TABLE darkrp_jobown(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, job INTEGER NOT NULL, PRIMARY KEY(idx, map, job));
CREATE TABLE darkrp_position(id INTEGER NOT NULL PRIMARY KEY, map VARCHAR(45), type CHAR(1), x INTEGER, y INTEGER, z INTEGER);
CREATE TABLE darkrp_jobspawn(id INTEGER NOT NULL PRIMARY KEY, team INTEGER NOT NULL);
INSERT INTO darkrp_door VALUES (1301, 'rp_town', NULL, NULL, NULL), (1302, 'rp_town', 'Shop', NULL, 'FALSE');
INSERT INTO darkrp_jobown VALUES (1302, 'rp_town', 2), (1302, 'rp_town', 11), (1303, 'rp_town', 2);
INSERT INTO darkrp_position VALUES (1, 'rp_town', 'T', 0.25, 2, 3), (2, 'rp_town', 'X', 'nan', NULL, 1);
INSERT INTO darkrp_jobspawn VALUES (1, 11);";

/// The map is spelt with capitals, as the game may.
fn captured(tables: &str) -> Project {
    let project = Project::new("[worlds.main]\nmap = 'RP_Town'\nadapters = ['darkrp_doors', 'darkrp_spawns']\n");
    sql(&project, tables);
    project.ok("capture");
    project
}

/// Without foreign keys, as in the game.
fn sql(project: &Project, statements: &str) {
    project
        .database("sv.db")
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; BEGIN; {statements}; COMMIT"))
        .unwrap();
}

fn tables(project: &Project) -> Vec<String> {
    let database = project.database("sv.db");
    let mut names = database.prepare("SELECT name FROM sqlite_master WHERE name LIKE 'darkrp%'").unwrap();
    names.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Every row of DarkRP's tables, with each cell's storage class.
fn dump(project: &Project) -> Vec<String> {
    let (database, mut rows) = (project.database("sv.db"), Vec::new());
    for table in tables(project) {
        let mut select = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = select.column_count();
        let cells =
            |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get(column)).collect::<Result<Vec<Cell>, _>>();
        rows.extend(select.query_map([], cells).unwrap().map(|cells| format!("{table} {:?}", cells.unwrap())));
    }
    rows.sort();
    rows
}

/// Damages the tables, and sees a restore and then its undo give back exactly the rows from before each.
#[track_caller]
fn assert_restores(project: &Project, damage: &str) {
    let recorded = dump(project);
    sql(project, damage);
    let damaged = dump(project);
    project.ok("restore 1 --yes");
    assert_eq!(dump(project), recorded);
    assert_eq!(project.json("restore 1 --yes")["steps"], json!([]));
    project.ok("undo --yes");
    assert_eq!(dump(project), damaged);
}

#[test]
fn a_door_is_the_union_of_three_tables() {
    let doors = captured(CURRENT).json("show 1 --adapter darkrp_doors")["objects"].take();
    assert_eq!(ids(&doors), [1301, 1302, 1303, 1304, 1400, 1500].map(|idx| format!("darkrp_doors:{idx}")));
    let bank = json!({ "title": "Банк", "isLocked": 1, "isDisabled": 1, "group": "Police", "jobs": ["cp", "medic"] });
    assert_eq!(doors[0], json!({ "id": "darkrp_doors:1301", "type": "door", "label": "Банк", "properties": bank }));
    assert_eq!(doors[1]["properties"], json!({ "isDisabled": 0 }));
    assert_eq!(doors[4]["properties"], json!({ "group": "Police" }));
}

#[test]
fn a_position_is_a_jail_or_a_spawn() {
    let spawns = captured(CURRENT).json("show 1 --adapter darkrp_spawns")["objects"].take();
    assert_eq!(
        pluck(&spawns, &["id", "type"]),
        ["darkrp_spawns:1 jail", "darkrp_spawns:2 spawn", "darkrp_spawns:3 spawn"]
    );
    assert_eq!(spawns[1]["transform"], json!({ "pos": [-9120.1234567891, 0.1, 64.03125] }));
    assert_eq!(spawns[1]["properties"], json!({ "teamcmd": "cp" }));
}

#[test]
fn deleted_rows_come_back_the_same() {
    let wipe = ["door", "doorgroups", "doorjobs", "position"]
        .map(|name| format!("DELETE FROM darkrp_{name} WHERE map = 'rp_town';"));
    assert_restores(&captured(CURRENT), &(wipe.concat() + "DELETE FROM darkrp_jobspawn WHERE id = 2"));
}

#[test]
fn changed_and_added_rows_are_put_right() {
    assert_restores(
        &captured(CURRENT),
        "UPDATE darkrp_door SET title = 'Mine', isLocked = 1 WHERE map = 'rp_town';
         INSERT INTO darkrp_door VALUES (1400, 'rp_town', NULL, NULL, 0), (1600, 'rp_town', 'New', NULL, 0);
         DELETE FROM darkrp_doorjobs WHERE job = 'medic';
         UPDATE darkrp_position SET x = x + 0.5 WHERE id < 3;
         INSERT INTO darkrp_position VALUES (5, 'rp_town', 'T', 0, 0, 0);
         INSERT INTO darkrp_jobspawn VALUES (3, 'thief'), (5, 'thief')",
    );
}

#[test]
fn the_old_schemas_are_told_by_their_columns() {
    let project = captured(OLD);
    let objects = project.json("show 1")["objects"].take();
    assert_eq!(objects[1]["properties"]["jobs"], json!([2, 11]));
    assert_eq!(objects[3]["properties"], json!({ "team": 11 }));
    assert_eq!(objects[4]["type"], "unreadable");
    assert_restores(
        &project,
        &["door", "jobown", "position", "jobspawn"].map(|name| format!("DELETE FROM darkrp_{name}")).join(";"),
    );
    assert_eq!(tables(&project).len(), 5);
}

#[test]
fn after_an_upgrade_what_cannot_go_back_is_refused_and_the_rest_is_restored() {
    let project = captured(&format!(
        "{OLD} INSERT INTO darkrp_door VALUES (1700, 'rp_town', 'Inn', NULL, 1);
         INSERT INTO darkrp_position VALUES (3, 'rp_town', 'J', 7, 8, 9)"
    ));
    std::fs::remove_file(project.path("sv.db")).unwrap();
    sql(&project, &format!("{CURRENT} DELETE FROM darkrp_position; DELETE FROM darkrp_jobspawn"));
    let before = dump(&project);
    project.fails(3, "refused", "restore 1 --yes");
    assert_eq!(dump(&project), before);

    let report = project.json("restore 1 --keep-added --skip-refused --yes");
    assert_eq!(pluck(&report["refused"], &["reason"]), ["unsupported_operation"; 5]);
    assert_eq!(
        pluck(&report["refused"], &["id", "detail"]),
        [
            "darkrp_doors:1301 it has no isDisabled, which darkrp_door now requires",
            "darkrp_doors:1302 its jobs are team numbers, and DarkRP now stores job commands",
            "darkrp_doors:1303 its jobs are team numbers, and DarkRP now stores job commands",
            "darkrp_spawns:1 its job is a team number, and DarkRP now stores job commands",
            "darkrp_spawns:2 it has no y, which darkrp_position now requires",
        ]
    );
    assert_eq!(pluck(&report["steps"], &["id", "outcome"]), ["darkrp_doors:1700 applied", "darkrp_spawns:3 applied"]);
    assert_eq!(tables(&project).len(), 5);
}

#[test]
fn job_commands_are_refused_by_the_older_schema() {
    let project = captured(CURRENT);
    std::fs::remove_file(project.path("sv.db")).unwrap();
    sql(&project, &format!("{OLD} DELETE FROM darkrp_position"));
    let refused = project.json("restore 1 --skip-refused --yes")["refused"].take();
    assert_eq!(ids(&refused), ["darkrp_doors:1301", "darkrp_doors:1500", "darkrp_spawns:2"]);
}

#[test]
fn a_lost_database_in_the_older_schema_comes_back_in_it() {
    let only_jail =
        format!("{OLD} DELETE FROM darkrp_jobown; DELETE FROM darkrp_jobspawn; UPDATE darkrp_position SET type = 'J'");
    for rows in [OLD, &only_jail] {
        let project = captured(rows);
        let recorded = dump(&project);
        std::fs::remove_file(project.path("sv.db")).unwrap();
        project.ok("restore 1 --recover --yes");
        assert_eq!(dump(&project), recorded);
        assert!(tables(&project).contains(&"darkrp_jobown".to_owned()));
        assert!(project.database("sv.db").column_exists(None, "darkrp_jobspawn", "team").unwrap());
    }
}

/// Version 1 as the first release would have taken it, with no word of the tables' form, as `old.jsonl`.
fn export_without_form(project: &Project) {
    let mut lines = String::new();
    for line in project.ok("export 1").lines() {
        let mut line: serde_json::Value = serde_json::from_str(line).unwrap();
        line.as_object_mut().unwrap().retain(|key, _| key != "extra");
        lines += &format!("{line}\n");
    }
    project.write("old.jsonl", lines);
}

#[test]
fn team_numbers_alone_bring_the_older_schema_back() {
    let project = captured(&format!("{OLD} INSERT INTO darkrp_position VALUES (0, 'rp_town', 'J', 7, 8, 9)"));
    export_without_form(&project);
    std::fs::remove_file(project.path("sv.db")).unwrap();
    let report = project.json("restore old.jsonl --recover --skip-refused --yes");
    assert_eq!(ids(&report["refused"]), ["darkrp_doors:1301", "darkrp_spawns:2"]);
    let rows = dump(&project).join("\n");
    for row in
        ["darkrp_dbversion [Integer(20160610)]", "darkrp_jobown [Integer(1303)", "jobspawn [Integer(1), Integer(11)]"]
    {
        assert_has(&rows, row);
    }
}

#[test]
fn a_version_cannot_bring_statements_of_its_own() {
    let project = captured(OLD);
    project.write(
        "bad.jsonl",
        project.ok("export 1").replace("DEFAULT FALSE)", "DEFAULT FALSE); CREATE TABLE planted(a)"),
    );
    sql(&project, "DROP TABLE darkrp_door");
    assert_has(&project.exits(4, "restore bad.jsonl --yes")["error"]["message"], "definition of darkrp_door");
}

#[test]
fn a_fresh_database_gets_the_tables() {
    let project = captured(CURRENT);
    let ours = |row: &String| !row.contains("gm_other") && !row.starts_with("darkrp_jobspawn [Integer(4)");
    let recorded: Vec<String> = dump(&project).into_iter().filter(ours).collect();
    std::fs::remove_file(project.path("sv.db")).unwrap();
    project.ok("restore 1 --recover --yes");
    assert_eq!(dump(&project), recorded);
}

#[test]
fn a_position_whose_id_another_map_has_gets_one_that_was_never_used() {
    let project = captured(CURRENT);
    sql(&project, "UPDATE darkrp_position SET map = 'gm_other' WHERE id = 2; UPDATE sqlite_sequence SET seq = 40");
    let before = dump(&project);
    assert_eq!(
        pluck(&project.json("restore 1 --yes")["steps"], &["id", "present"]),
        ["darkrp_spawns:2 darkrp_spawns:41"]
    );
    assert_eq!(project.json("restore 1 --yes")["steps"], json!([]));
    project.ok("undo --yes");
    assert_eq!(dump(&project), before);
}

#[test]
fn spawns_migrate_to_another_map_and_doors_do_not() {
    let plan = captured(CURRENT).json("migrate 1 --to-map GM_Other --offset 10,0,0 --skip-refused --yes");
    assert_eq!(pluck(&plan["steps"], &["outcome"]), ["applied"; 3]);
    assert_eq!(pluck(&plan["refused"], &["reason"]), ["unsupported_operation"; 6]);
}

#[test]
fn init_finds_the_tables_and_counts_each_object_once() {
    let stale = format!(
        "{CURRENT} CREATE TABLE darkrp_jobown(idx, map, job); INSERT INTO darkrp_jobown VALUES (9, 'rp_town', 1)"
    );
    for (tables, maps) in
        [(CURRENT, &["rp_town 9", "gm_other 2"][..]), (&stale, &["rp_town 9", "gm_other 2"]), (OLD, &["rp_town 5"])]
    {
        let project = Project::empty();
        sql(&project, tables);
        let found = project.json("init");
        assert_eq!(found["adapters"], json!(["darkrp_doors", "darkrp_spawns"]));
        assert_eq!(pluck(&found["maps"], &["map", "objects"]), maps);
        assert_eq!(found["warnings"], json!([]));
    }
}

const ADDON_SETTINGS: &str = "addons/darkrpmodification/lua/darkrp_config/mysql.lua";
const GAMEMODE_SETTINGS: &str = "gamemodes/darkrp/gamemode/config/_MySQL.lua";

#[test]
fn init_leaves_darkrp_out_when_it_is_in_mysql() {
    let on = "RP_MySQLConfig.EnableMySQL = true -- for the website\r\n";
    let off = "RP_MySQLConfig.EnableMySQL = false -- EnableMySQL = true";
    for (files, is_in_mysql) in [
        (&[(ADDON_SETTINGS, on)][..], true),
        (&[(GAMEMODE_SETTINGS, "RP_MySQLConfig.EnableMySQL=true")], true),
        (&[(GAMEMODE_SETTINGS, off), (ADDON_SETTINGS, on)], true),
        (&[(ADDON_SETTINGS, "RP_MySQLConfig = { Password = 'a--b', EnableMySQL =\n IS_LIVE }")], true),
        (&[(GAMEMODE_SETTINGS, on), (ADDON_SETTINGS, off)], false),
        (&[(ADDON_SETTINGS, &format!("{on}{off}"))], false),
        (&[(ADDON_SETTINGS, "// RP_MySQLConfig.EnableMySQL = true")], false),
        (&[(ADDON_SETTINGS, &format!("--[[\n{on}]]\n/*\n{on}*/"))], false),
        (&[(&format!("{ADDON_SETTINGS}.bak"), on)], false),
    ] {
        let project = Project::empty();
        sql(&project, CURRENT);
        for (file, settings) in files {
            project.write(file, settings);
        }
        let run = project.run("init");
        assert_eq!((run.code, run.stderr.contains("in MySQL")), (0, is_in_mysql), "{files:?}");
        assert_eq!(project.read("mapledger.toml").contains("darkrp_"), !is_in_mysql, "{files:?}");
    }
}

#[test]
fn each_use_of_the_adapters_warns_when_darkrp_is_in_mysql() {
    let project = captured(CURRENT);
    project.edit("mapledger.toml", "'darkrp_doors'", "'permaprops', 'darkrp_doors'");
    project.write(ADDON_SETTINGS, "RP_MySQLConfig.EnableMySQL = true");
    sql(&project, "DELETE FROM darkrp_doorjobs");
    for command in ["capture", "status 1", "plan 1", "restore 1 --yes", "undo --yes", "status --adapter darkrp_spawns"]
    {
        assert_eq!(project.run(command).stderr.matches("in MySQL").count(), 1, "{command}");
    }
    assert!(!project.run("capture --adapter permaprops").stderr.contains("MySQL"));
}

#[test]
fn the_round_trip_check_is_clean() {
    for tables in [CURRENT, &format!("{OLD} DELETE FROM darkrp_position WHERE id = 2")] {
        assert_eq!(captured(tables).json("check --roundtrip")["findings"], json!([]));
    }
}
