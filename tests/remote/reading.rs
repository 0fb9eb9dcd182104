//! What is fetched, and when.

use serde_json::json;

use crate::common::*;
use crate::sftp::*;
use crate::support::*;
use crate::{both_servers, rented};

const DATABASE: &str = "server/garrysmod/sv.db";

#[test]
fn each_command_reads_what_it_would_on_this_machine() {
    for server in both_servers() {
        let project = rented(&server);
        project.ok("init server --world local");
        project.ok("capture");
        project.ok("capture --world local");
        assert_eq!(project.json("show 2")["objects"], project.json("show 3")["objects"]);
        assert_eq!(project.json("status 1")["removed"], project.json("diff 1 2")["removed"]);
        for command in ["survey", "check --roundtrip", "adapter list"] {
            assert_eq!(project.json(command), project.json(&format!("{command} --world local")), "{command}");
        }
        assert_has(project.ok("restore 1 --dry-run --show-writes"), "permaprops");
    }
}

#[test]
fn only_what_adapters_use_is_fetched_and_only_when_it_has_changed() {
    for server in both_servers() {
        let project = rented(&server);
        project.write("server/garrysmod/data/unused.txt", vec![b'x'; 3 << 20]);
        let database = project.database(DATABASE);
        database.execute_batch("CREATE TABLE money AS SELECT randomblob(1000000) AS amount").unwrap();
        let megabytes = || {
            let line = server.relay.measure(|| drop(project.ok("capture")));
            assert_eq!(line.connections, 1);
            line.bytes_down / 1_000_000
        };
        assert_eq!([megabytes(), megabytes()], [1, 0]);
        database.execute_batch("DELETE FROM permaprops WHERE id = 7").unwrap();
        assert_eq!(megabytes(), 1);
        assert_eq!(ids(&project.json("diff 3 4")["removed"]), ["permaprops:7"]);
    }
}

#[test]
fn a_long_folder_is_listed_whole() {
    for server in both_servers() {
        let project =
            capturing("for _, name in ipairs(ctx.files.list('many')) do ctx.emit({ localId = name, type = 't' }) end");
        server.take_over(&project, "world");
        (0..750).for_each(|number| project.write(&format!("world/many/{number}"), ""));
        assert_eq!(project.json("capture")["objects"], 750);
    }
}

#[test]
fn a_change_that_keeps_a_files_size_and_second_is_seen() {
    let server = SftpServer::openssh("");
    let project = things(json!({}));
    server.take_over(&project, "main");
    // As a server whose clock is ahead would have it, so that this needs no luck.
    let second = std::time::SystemTime::now() + std::time::Duration::from_secs(30);
    for number in [1, 2] {
        project.set(json!({ "a": { "n": number } }));
        std::fs::File::options()
            .write(true)
            .open(project.path("main/things.json"))
            .unwrap()
            .set_modified(second)
            .unwrap();
        assert_has(project.ok("adapter try things"), &format!("n: {number}"));
    }
}

#[test]
fn a_database_that_changes_while_it_is_fetched_is_never_taken_torn() {
    let server = SftpServer::openssh("");
    for mode in ["DELETE", "WAL", "OFF"] {
        let project = capturing(
            "for _, row in ipairs(ctx.sql('SELECT n FROM first UNION SELECT n FROM last')) do
                ctx.emit({ localId = row.n, type = 't' }) end",
        );
        server.take_over(&project, "world");
        let database = project.database("world/sv.db");
        let tables = "CREATE TABLE first AS SELECT 1 AS n; CREATE TABLE filler AS SELECT randomblob(4000000);
            CREATE TABLE last AS SELECT 1 AS n";
        database
            .execute_batch(&format!("PRAGMA journal_mode={mode}; {tables}; PRAGMA wal_checkpoint(TRUNCATE)"))
            .unwrap();
        let change = move || {
            database.execute_batch("BEGIN; UPDATE first SET n = 2; UPDATE last SET n = 2; COMMIT").unwrap();
            // Closing it would work its log in.
            std::mem::forget(database);
        };
        server.relay.set(Line { on_download: Some((100_000, Box::new(change))), ..Line::default() });
        project.ok("capture");
        assert_eq!(ids(&project.json("show")["objects"]), ["a:2"], "{mode}");
    }
}
