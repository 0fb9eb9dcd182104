//! DarkRP's doors and spawns in the running game.

use serde_json::json;

use crate::common::*;
use crate::server::*;

const TABLES: &str = "
CREATE TABLE darkrp_door(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, title VARCHAR(25), isLocked BOOLEAN,
  isDisabled BOOLEAN NOT NULL DEFAULT FALSE, PRIMARY KEY(idx, map));
CREATE TABLE darkrp_doorgroups(idx INTEGER NOT NULL, map NOT NULL, doorgroup NOT NULL, PRIMARY KEY(idx, map));
CREATE TABLE darkrp_doorjobs(idx INTEGER NOT NULL, map NOT NULL, job VARCHAR(255) NOT NULL, PRIMARY KEY(idx, map, job));
CREATE TABLE darkrp_position(id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, map, type, x INTEGER, y INTEGER, z INTEGER);
CREATE TABLE darkrp_jobspawn(id INTEGER NOT NULL PRIMARY KEY, teamcmd VARCHAR(255) NOT NULL);
INSERT INTO darkrp_door VALUES (1301, 'rp_town', 'Bank', 1, 1), (1302, 'rp_town', NULL, NULL, 0);
INSERT INTO darkrp_doorgroups VALUES (1301, 'rp_town', 'Police');
INSERT INTO darkrp_doorjobs VALUES (1302, 'rp_town', 'cp'), (1302, 'rp_town', 'medic');
INSERT INTO darkrp_position VALUES (1, 'rp_town', 'J', 1, 2, 3), (2, 'rp_town', 'T', -9120.1234567891, 0.1, 64.03125);
INSERT INTO darkrp_jobspawn VALUES (2, 'cp');";

/// Version 1 is taken from saved data. The server then starts on a database that `damage` has changed.
fn damaged(more: &str, damage: &str) -> (Project, Server) {
    let project = project(&["darkrp_doors", "darkrp_spawns"], None, &format!("{TABLES} {more}"));
    project.ok("capture --offline");
    project.database("garrysmod/sv.db").execute_batch(damage).unwrap();
    let server = Server::start(&project, "standin.add_darkrp()");
    (project, server)
}

#[test]
fn a_saved_and_a_live_version_diff_as_equal() {
    let (project, _server) = damaged("", "");
    assert_eq!(project.json("capture")["objects"], 4);
    assert_no_difference(&project.json("diff 1 2"));
    assert_eq!(project.json("show 1")["objects"], project.json("show 2")["objects"]);
}

#[test]
fn door_changes_go_through_darkrp_and_into_its_tables() {
    let (project, mut server) = damaged(
        "",
        "DELETE FROM darkrp_door WHERE idx = 1301; DELETE FROM darkrp_doorgroups;
         UPDATE darkrp_doorjobs SET job = 'citizen' WHERE job = 'cp';
         INSERT INTO darkrp_door VALUES (1303, 'rp_town', 'Mine', NULL, 1)",
    );
    assert_eq!(server.lua("standin.door(1303)"), json!({ "title": "Mine", "nonOwnable": true }));
    assert_eq!(notices(&project, "restore 1 --yes"), "");
    let bank = json!({ "title": "Bank", "locked": true, "nonOwnable": true, "group": "Police" });
    let doors = server.lua("{ standin.door(1301), standin.door(1302), standin.door(1303) }");
    assert_eq!(doors, json!([bank, { "teams": ["cp", "medic"] }, []]));
    let rows = server.lua("sql.Query('SELECT title, isLocked FROM darkrp_door ORDER BY idx')");
    assert_eq!(pluck(&rows, &["title", "isLocked"]), ["Bank 1", "NULL NULL"]);

    assert_has(notices(&project, "undo --yes"), "keeps its lock until the next map load");
    assert_eq!(server.lua("standin.door(1301)"), json!({ "locked": true }));
}

#[test]
fn what_darkrp_cannot_show_is_saved_and_said() {
    let (project, mut server) = damaged(
        "INSERT INTO darkrp_doorgroups VALUES (1999, 'rp_town', 'Police'), (1235, 'rp_town', 'Police'), (1303, 'rp_town', 'Mafia');
         INSERT INTO darkrp_doorjobs VALUES (1303, 'rp_town', 'thief')",
        "DELETE FROM darkrp_doorgroups WHERE idx <> 1301; DELETE FROM darkrp_doorjobs WHERE idx = 1303",
    );
    let warnings = notices(&project, "restore 1 --yes");
    for notice in ["door 1999 is saved", "door 1235 is saved", "next map load", "no job thief", "no door group Mafia"] {
        assert_has(&warnings, notice);
    }
    assert_eq!(server.lua("standin.door(1303)"), json!([]));
}

#[test]
fn spawns_keep_every_digit_and_wait_for_the_next_map_load() {
    let (project, _server) = damaged(
        "",
        "DELETE FROM darkrp_position WHERE id = 2; DELETE FROM darkrp_jobspawn; UPDATE darkrp_position SET x = 7",
    );
    assert_has(notices(&project, "restore 1 --yes"), "only after the next map load");
    project.ok("capture");
    assert_eq!(project.json("show latest")["objects"], project.json("show 1")["objects"]);
}

#[test]
fn a_door_that_is_reserved_again_is_taken_from_its_buyer() {
    for (rows, reserved) in [
        ("darkrp_doorgroups VALUES (1303, 'rp_town', 'Police')", json!({ "group": "Police" })),
        ("darkrp_doorjobs VALUES (1303, 'rp_town', 'cp')", json!({ "teams": ["cp"] })),
        (
            "darkrp_door VALUES (1303, 'rp_town', 'Vault', 1, 1)",
            json!({ "title": "Vault", "locked": true, "nonOwnable": true }),
        ),
    ] {
        let wipe =
            ["door", "doorgroups", "doorjobs"].map(|name| format!("DELETE FROM darkrp_{name} WHERE idx = 1303;"));
        let (project, mut server) = damaged(&format!("INSERT INTO {rows}"), &wipe.concat());
        server.lua("standin.buy(1303, 'Ann')");
        assert_has(notices(&project, "restore 1 --yes"), "door 1303 was taken from Ann");
        assert_eq!(server.lua("{ standin.door(1303), standin.buyers.Ann.doors }"), json!([reserved, 0]));
    }
}

#[test]
fn the_title_that_a_door_kept_in_its_row_outlasts_its_buyer() {
    let (project, mut server) = damaged(
        "INSERT INTO darkrp_door VALUES (1303, 'rp_town', 'Cells', NULL, 0);
         INSERT INTO darkrp_doorgroups VALUES (1303, 'rp_town', 'Police')",
        "DELETE FROM darkrp_doorgroups WHERE idx = 1303",
    );
    server.lua("standin.buy(1303, 'Ann')");
    restore(&project, 1);
    assert_eq!(server.lua("standin.door(1303)"), json!({ "title": "Cells", "group": "Police" }));
}

#[test]
fn a_door_that_stays_for_sale_stays_its_buyers() {
    let (project, mut server) = damaged(
        "INSERT INTO darkrp_door VALUES (1303, 'rp_town', NULL, NULL, 0)",
        "DELETE FROM darkrp_door WHERE idx = 1303",
    );
    server.lua("standin.buy(1303, 'Ann')");
    let bought = server.lua("standin.door(1303)");
    restore(&project, 1);
    assert_eq!(server.lua("standin.door(1303)"), bought);
}

#[test]
fn a_darkrp_that_is_connected_to_mysql_is_warned_of() {
    let (project, mut server) = damaged("", "");
    server.lua("standin.is_on_mysql = true");
    for adapter in ["darkrp_doors", "darkrp_spawns"] {
        assert_has(notices(&project, &format!("status 1 --adapter {adapter}")), "DarkRP is on MySQL");
    }
}

#[test]
fn jobs_of_the_other_schema_are_refused_in_the_running_game_too() {
    let (project, _server) = damaged(
        "",
        "DROP TABLE darkrp_jobspawn; CREATE TABLE darkrp_jobspawn(id INTEGER PRIMARY KEY, team INTEGER);
         DELETE FROM darkrp_position",
    );
    assert_eq!(project.json("status 1")["removed"][1]["transform"]["pos"], json!([-9120.1234567891, 0.1, 64.03125]));
    let report = project.json("restore 1 --skip-refused --yes");
    assert_eq!(pluck(&report["refused"], &["id", "reason"]), ["darkrp_spawns:2 unsupported_operation"]);
    assert_eq!(pluck(&report["steps"], &["id", "outcome"]), ["darkrp_spawns:1 applied"]);
}
