use std::process::Stdio;

use serde_json::json;

use crate::common::*;
use crate::support::*;

#[test]
fn captures_at_once_all_succeed_even_into_a_new_store() {
    let project = things(json!({ "a": {} }));
    let children: Vec<_> = (0..6).map(|_| project.command("capture").stdout(Stdio::null()).spawn().unwrap()).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(project.version_numbers(), [1, 2, 3, 4, 5, 6]);
    project.ok("verify");
}

/// Each reads the whole file and writes it back, so any overlap would lose the other's object.
#[test]
fn writers_to_one_world_never_interleave() {
    let all = json!({ "a": {}, "b": {}, "c": {}, "d": {} });
    let project = captured(all.clone());
    project.set(json!({}));
    project.edit(
        "things.lua",
        "finish = function(ctx)",
        "finish = function(ctx) local t = os.clock() while os.clock() - t < 0.1 do end",
    );
    let restore =
        |id| project.command(&format!("restore 1 --yes --id things:{id}")).stdout(Stdio::null()).spawn().unwrap();
    ["a", "b", "c", "d"].map(restore).into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(project.things(), all);
}

#[test]
fn a_locked_database_is_an_error_that_no_adapter_or_flag_can_take_for_empty() {
    let project = capturing("pcall(ctx.sql, 'SELECT * FROM t')");
    let game = project.database("world/sv.db");
    game.execute_batch("CREATE TABLE t(x)").unwrap();
    project.ok("capture");
    game.execute_batch("BEGIN EXCLUSIVE").unwrap();
    std::thread::scope(|scope| {
        for command in ["capture", "restore 1 --yes --recover"] {
            scope.spawn(|| project.fails(4, "database_locked", command));
        }
    });
}

#[test]
fn the_game_can_write_while_a_capture_runs_lua() {
    let project = capturing(
        "ctx.sql('SELECT * FROM t') print('reading') while not ctx.files.read('go') do end
        ctx.emit({ localId = #ctx.sql('SELECT * FROM t'), type = 'rows' })",
    );
    let game = project.database("world/sv.db");
    game.execute_batch("CREATE TABLE t(x)").unwrap();
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut capture = project.command("capture").stdout(Stdio::null()).stderr(log).spawn().unwrap();
    eventually("the capture is in Lua", || project.read("log").contains("reading"));
    let written = game.execute_batch("PRAGMA busy_timeout = 0; INSERT INTO t VALUES (1)");
    let bytes = std::fs::read(project.path("world/sv.db")).unwrap();
    project.write("world/go", "");
    assert!(capture.wait().unwrap().success() && written.is_ok());
    assert_eq!(ids(&project.json("show 1")["objects"]), ["a:0"]);
    assert_eq!(std::fs::read(project.path("world/sv.db")).unwrap(), bytes);
}

#[test]
fn exports_to_one_file_at_once_all_succeed_and_leave_it_whole() {
    let objects: serde_json::Map<_, _> = (0..2000).map(|number| (number.to_string(), json!({}))).collect();
    let project = captured(objects.into());
    let whole = project.ok("export 1");
    std::fs::create_dir(project.path("out")).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| project.ok("export 1 -o out/v.jsonl"));
        }
    });
    assert_eq!(project.read("out/v.jsonl"), whole);
    assert_eq!(files_in(&project.path("out")).len(), 1);
}
