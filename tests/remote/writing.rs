//! Restoring saved data.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use crate::common::*;
use crate::sftp::*;
use crate::support::*;
use crate::{both_servers, rented};

const DATABASE: &str = "server/garrysmod/sv.db";
const RESTORE: &str = "restore 1 --yes --server-stopped";

fn on_server(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    files_in(&project.path("server"))
}

#[test]
fn a_restore_takes_the_admins_word_and_keeps_what_players_have_earned() {
    for server in both_servers() {
        let project = rented(&server);
        project.database(DATABASE).execute_batch("CREATE TABLE money AS SELECT 500 AS amount").unwrap();
        let griefed = (on_server(&project), dump(&project, DATABASE));
        assert_has(&project.fails(3, "server_running", "restore 1 --yes")["hint"], "--server-stopped");
        assert_eq!(on_server(&project), griefed.0);

        assert_has(project.ok(RESTORE), "Applied and verified");
        project.ok("status 1 --exit-code");
        let query =
            |query: &str| project.database(DATABASE).query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
        assert_eq!([query("SELECT amount || '' FROM money"), query("PRAGMA integrity_check")], ["500", "ok"]);
        assert!(on_server(&project).keys().eq(griefed.0.keys()));

        project.ok("undo --yes --server-stopped");
        project.ok("status 2 --exit-code");
    }
}

#[test]
fn a_crashed_servers_log_is_taken_in_and_does_not_outlive_its_database() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    let database = project.database(DATABASE);
    database.execute_batch("PRAGMA journal_mode=WAL; CREATE TABLE money AS SELECT 500 AS amount").unwrap();
    let crashed = on_server(&project);
    drop(database);
    for (name, content) in crashed {
        project.write(&format!("server/{}", name.display()), content);
    }
    project.ok(RESTORE);
    assert!(!project.path(&format!("{DATABASE}-wal")).exists());
    assert_has(dump(&project, DATABASE).join(" "), "Integer(500)");
    project.ok("status 1 --exit-code");
}

#[test]
fn a_file_that_changes_during_the_upload_refuses_the_restore() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    let database = project.database(DATABASE);
    database.execute_batch("CREATE TABLE money AS SELECT 1 AS amount, randomblob(500000)").unwrap();
    let earn = move || database.execute_batch("UPDATE money SET amount = 777").unwrap();
    server.relay.set(Line { on_upload: Some((200_000, Box::new(earn))), ..Line::default() });
    let names = Vec::from_iter(on_server(&project).into_keys());
    project.fails(3, "stale_plan", RESTORE);
    assert_has(dump(&project, DATABASE).join(" "), "Integer(777)");
    assert!(on_server(&project).into_keys().eq(names));
}

#[test]
fn a_full_quota_changes_nothing() {
    let server = SftpServer::openssh("trap '' XFSZ; ulimit -f 100;");
    let project = rented(&server);
    project.database(DATABASE).execute_batch("CREATE TABLE money AS SELECT randomblob(500000)").unwrap();
    let before = on_server(&project);
    assert_has(&project.fails(4, "io", RESTORE)["message"], "quota");
    assert_eq!(on_server(&project), before);
}

#[test]
fn a_cut_at_any_request_leaves_all_or_nothing_after_the_next_command() {
    let server = SftpServer::openssh("");
    let template = rented(&server);
    let griefed = on_server(&template);
    let mut outcomes = BTreeMap::new();
    for cut in (10..).step_by(2) {
        let project = Project::copy_of(template.root());
        std::fs::remove_dir_all(project.path(".mapledger/mirror")).unwrap();
        project.edit("mapledger.toml", template.root().to_str().unwrap(), project.root().to_str().unwrap());
        server.relay.set(Line { cut_at: Some(cut), ..Line::default() });
        let code = project.run(RESTORE).code;
        let was_cut = server.relay.set(Line::default()).requests >= cut;

        let is_restored = project.run("status 1 --exit-code").code == 0;
        let states = pluck(&project.json("log")["operations"], &["state"]);
        assert_eq!(is_restored, code == 0, "cut {cut}");
        assert_eq!(is_restored, states == ["done"], "cut {cut}");
        assert!(on_server(&project).keys().eq(griefed.keys()), "cut {cut}");
        assert!(is_restored || on_server(&project) == griefed, "cut {cut}");
        *outcomes.entry(code).or_insert(0) += 1;
        if !was_cut {
            break;
        }
    }
    assert_eq!(Vec::from_iter(outcomes.keys().copied()), [0, 4, 5], "{outcomes:?}");
}

#[test]
fn another_project_keeps_off_until_a_restore_has_ended() {
    for server in both_servers() {
        let project = rented(&server);
        project.database(DATABASE).execute_batch("CREATE TABLE money AS SELECT randomblob(500000)").unwrap();
        let other = Project::copy_of(project.root());
        let names = Vec::from_iter(on_server(&project).into_keys());
        server.relay.set(Line { cut_after_bytes_up: Some(200_000), ..Line::default() });
        assert_eq!(project.run(RESTORE).code, 5);
        server.relay.set(Line::default());
        let half_done = on_server(&project);
        for command in ["capture", RESTORE, "restore 1 --recover --yes --server-stopped"] {
            assert_has(&other.fails(4, "world_busy", command)["message"], ".mapledger-writing-");
        }
        assert!(on_server(&project).keys().eq(half_done.keys()));
        project.ok("status");
        other.ok(RESTORE);
        assert!(on_server(&project).into_keys().eq(names));
    }
}

#[test]
fn files_are_created_removed_and_recovered() {
    for server in both_servers() {
        let project = things(json!({ "a": {} }));
        server.take_over(&project, "main");
        project.ok("capture");
        std::fs::remove_file(project.path("main/things.json")).unwrap();
        project.fails(4, "adapter_failed", "capture");
        project.ok("restore 1 --recover --yes --server-stopped");
        assert_eq!(project.things(), json!({ "a": {} }));
        project.ok("undo --yes --server-stopped");
        assert!(files_in(&project.path("main")).is_empty());
    }
}

#[test]
fn a_whole_luanti_map_is_captured_and_restored() {
    let server = SftpServer::openssh("");
    let project = Project::new("");
    let map = map::add_village(&project, "main", map::ONE_COLUMN, &[29]);
    server.take_over(&project, "main");
    let village = map.contents();
    project.ok("capture");
    map::burn_hut(&map);
    assert_has(project.ok(RESTORE), "Applied and verified");
    assert_eq!(map::Map::of(&project, "main").contents(), village);
}
