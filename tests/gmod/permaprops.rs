//! PermaProps' rows and their entities.

use serde_json::json;

use crate::common::*;
use crate::server::*;

const ROWS: &str = r#"
CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));
INSERT INTO permaprops VALUES
 (1, 'RP_Town', '{"Class":"prop_physics","Model":"models/crate.mdl","Pos":"[10 -3290.7813 0.1]","Angle":"{90 -90 180}","Frozen":true,"Skin":0.0}'),
 (2, 'RP_Town', '{"Class":"prop_dynamic","Model":"models/fence.mdl","Pos":"[20 0 0]","Angle":"{-0 360 0}","BodyG":{"0":1,"2":3},"DT":{"Gone":null}}'),
 (3, 'RP_Town', '{"Class":"sammyservers_textscreen","Model":"models/sign.mdl","Pos":"[30 0 0]","Other":{"Lines":[{"text":"Мэрия"}]}}'),
 (4, 'gm_other', '{"Class":"prop_physics","Model":"models/far.mdl"}')"#;

fn captured(setup: &str) -> (Project, Server) {
    let project = project(&["permaprops"], None, ROWS);
    let server = Server::start(&project, setup);
    assert_eq!(project.json("capture")["objects"], 3);
    (project, server)
}

#[test]
fn a_saved_and_a_live_version_diff_as_equal() {
    let project = project(&["permaprops"], None, &format!("{ROWS}, (5, 'RP_Town', '{{\"Class\":')"));
    assert_eq!(project.json("capture --offline")["objects"], 4);
    let _server = Server::start(&project, "standin.add_permaprops()");
    project.ok("capture");
    assert_no_difference(&project.json("diff 1 2"));
    assert_eq!(project.json("show 1")["objects"], project.json("show 2")["objects"]);
}

#[test]
fn a_restore_respawns_moves_and_removes_entities_and_undo_goes_back() {
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql(
        r#"UPDATE permaprops SET content = replace(content, '[10 ', '[99 ') WHERE id = 1;
           DELETE FROM permaprops WHERE id = 2;
           INSERT INTO permaprops VALUES (7, 'RP_Town', '{"Class":"prop_physics","Model":"models/junk.mdl"}')"#,
    );
    server.play("PermaProps.ReloadPermaProps()");
    let steps = pluck(&restore(&project, 1)["steps"], &["op", "id"]);
    assert_eq!(steps, ["remove permaprops:7", "create permaprops:2", "update permaprops:1"]);
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 10", "2 fence 20", "3 sign 30"]));
    assert_eq!(server.lua("standin.one('fence'):GetBodygroup(2)"), 3);
    assert_has(server.lua("sql.Query('SELECT * FROM permaprops WHERE id = 1')[1].content"), "[10 -3290.7813 0.1]");

    project.ok("undo --yes");
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 99", "3 sign 30", "7 junk 0"]));
}

#[test]
fn a_row_never_has_two_entities() {
    let (project, mut server) = captured("standin.add_permaprops()");
    // An entity outlives its row, and the addon's own late reload comes in the middle of the apply.
    server.sql("DELETE FROM permaprops WHERE id = 2");
    server.lua("timer.Simple(0.03, PermaProps.ReloadPermaProps)");
    restore(&project, 1);
    project.ok("restore 1 --rebuild --yes");
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 10", "2 fence 20", "3 sign 30"]));
}

#[test]
fn the_entity_of_a_renumbered_row_has_the_new_id() {
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql("UPDATE permaprops SET map = 'gm_other' WHERE id = 3");
    server.play("PermaProps.ReloadPermaProps()");
    restore(&project, 1);
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 10", "2 fence 20", "5 sign 30"]));
}

#[test]
fn a_row_that_cannot_be_spawned_is_saved_and_said() {
    for (setup, notice) in
        [("", "only after the next map load"), ("standin.add_permaprops() standin.other_edicts = 8000", "entity limit")]
    {
        let (project, mut server) = captured(setup);
        server.sql("DELETE FROM permaprops WHERE id = 2");
        assert_has(notices(&project, "restore 1 --yes"), notice);
    }
}

#[test]
fn a_corrupt_row_is_mended_and_spawned() {
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql("UPDATE permaprops SET content = '{' WHERE id = 2");
    server.play("PermaProps.ReloadPermaProps()");
    restore(&project, 1);
    assert_eq!(server.lua("#standin.find('fence')"), 1);
    assert_has(notices(&project, "undo --yes"), "could not spawn");
    assert_eq!(server.lua("#standin.find('fence')"), 0);
}

#[test]
fn a_row_comes_back_although_a_renumbered_one_has_its_id() {
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql("DELETE FROM permaprops WHERE id > 2; UPDATE permaprops SET map = 'gm_other' WHERE id = 2");
    server.play("PermaProps.ReloadPermaProps()");
    project.ok("restore 1 --id permaprops:2 --yes");
    restore(&project, 1);
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 10", "3 fence 20", "4 sign 30"]));
}

#[test]
fn an_agent_of_the_first_release_works_or_asks_to_be_installed_again() {
    let project = project(&["permaprops"], None, ROWS);
    project.install_released_agent("gmod", "garrysmod");
    let mut server = Server::start(&project, "standin.add_permaprops()");
    assert_eq!(project.capture_through_released_agent()["objects"], 3);
    server.sql("DELETE FROM permaprops WHERE id = 2");
    assert_eq!(ids(&restore(&project, 1)["steps"]), ["permaprops:2"]);
}

#[test]
fn props_whose_entities_are_gone_are_counted_and_a_rebuild_spawns_them() {
    let (project, mut server) = captured("standin.add_permaprops()");
    let only_other_map = "Warning: left out 1 other map: gm_other. --all-maps --offline covers them\n";
    assert_eq!(notices(&project, "status"), only_other_map);
    // An empty server does not complete a removal.
    server.lua("standin.one('crate'):Remove() standin.one('sign'):Remove()");
    for command in ["status", "capture", "restore 1 --yes"] {
        let warning = notices(&project, command);
        assert_has(&warning, "2 saved props have no entity in the game (rows 1, 3)");
        assert_has(&warning, "--rebuild");
    }
    project.ok("restore 1 --rebuild --yes");
    assert_eq!(server.lua("standin.permaprops()"), json!(["1 crate 10", "2 fence 20", "3 sign 30"]));
    assert_eq!(notices(&project, "status"), only_other_map);
}

#[test]
fn a_row_with_the_old_keys_goes_back_as_it_was_and_no_rebuild_is_promised() {
    let old = r#"{"pos":"[1 -3290.7813 3]","ang":"{0 90 0}","class":"prop_physics","model":"models/old.mdl"}"#;
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql(&format!("INSERT INTO permaprops VALUES (9, 'RP_Town', '{old}')"));
    let warning = notices(&project, "capture");
    assert_has(&warning, "(row 9); PermaProps no longer loads rows with the lower-case keys");
    assert!(!warning.contains("--rebuild"));
    server.sql("DELETE FROM permaprops WHERE id = 9");
    restore(&project, 2);
    assert_eq!(server.lua("sql.Query('SELECT * FROM permaprops WHERE id = 9')[1].content"), old);
}

#[test]
fn nothing_is_written_into_a_transaction_that_another_addon_left_open() {
    let (project, mut server) = captured("standin.add_permaprops()");
    server.sql("DELETE FROM permaprops WHERE id = 2");
    server.play("PermaProps.ReloadPermaProps()");
    server.lua("sql.Begin() sql.Query('INSERT INTO notes VALUES (1)')");
    let run = project.run("restore 1 --yes");
    assert_ne!(run.code, 0);
    assert_has(run.stdout + &run.stderr, "another addon has left a transaction open");
    assert_eq!(server.lua("{ #sql.Query('SELECT * FROM permaprops'), #standin.find('fence') }"), json!([3, 0]));
    // The other addon's transaction is neither committed nor rolled back.
    let notes = || project.database("garrysmod/sv.db").query_row("SELECT count(*) FROM notes", [], |row| row.get(0));
    assert_eq!(notes(), Ok(0));
    server.lua("sql.Commit()");
    assert_eq!(notes(), Ok(1));
    assert_eq!(ids(&restore(&project, 1)["steps"]), ["permaprops:2"]);
}
