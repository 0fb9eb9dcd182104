//! Reading a database that the game is using.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::common::*;
use crate::support::*;
use crate::writer::Writer;

const DATABASE: &str = "world/sv.db";
const JOURNAL_MODES: [&str; 6] = ["DELETE", "TRUNCATE", "PERSIST", "MEMORY", "OFF", "WAL"];

/// Each transaction moves money from one table to the other, and moves rows between pages.
const ACCOUNTS: &str = "
    CREATE TABLE here(id INTEGER PRIMARY KEY, money, padding);
    CREATE TABLE there(id INTEGER PRIMARY KEY, money, padding);
    INSERT INTO here WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < 40)
        SELECT id, 100, zeroblob(900) FROM n;
    INSERT INTO there SELECT * FROM here";
const TRANSFER: &str = "
    UPDATE here SET money = money - 1, padding = zeroblob(abs(random() % 6000)) WHERE id IN (1, 40);
    UPDATE there SET money = money + 2 WHERE id = 20";
const COUNT_MONEY: &str = "
    local total = ctx.sql('SELECT sum(money) AS n FROM here')[1].n + ctx.sql('SELECT sum(money) AS n FROM there')[1].n
    ctx.emit({ localId = total, type = 'total' })";

fn accounts(capture: &str, journal_mode: &str) -> Project {
    let project = capturing(capture);
    project.database(DATABASE).execute_batch(&format!("PRAGMA journal_mode={journal_mode}; {ACCOUNTS}")).unwrap();
    project
}

#[track_caller]
fn captured_ids(project: &Project) -> Vec<String> {
    project.ok("capture");
    ids(&project.json("show latest")["objects"])
}

#[test]
fn no_write_is_refused_and_no_reading_is_torn() {
    for mode in JOURNAL_MODES {
        let project = accounts(COUNT_MONEY, mode);
        let settings = format!("PRAGMA journal_mode={mode}; PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=50");
        let game = Writer::start(&project.path(DATABASE), &settings, TRANSFER, Duration::from_millis(3));
        for _ in 0..8 * thoroughness() {
            assert_eq!(captured_ids(&project), ["a:8000"], "{mode}");
        }
        project.ok("status --exit-code");
        assert_eq!(project.json("plan 1")["steps"], json!([]));
        let writes = game.stop();
        assert!(writes.done > 0 && writes.refused == 0, "{mode}: {writes:?}");
    }
}

/// Finding all the pages of these tables takes longer than the game pauses.
#[test]
fn large_tables_are_read_as_one_state_between_two_writes() {
    for mode in ["DELETE", "WAL"] {
        let project = accounts(COUNT_MONEY, mode);
        let grow = "WITH RECURSIVE n(id) AS (SELECT 41 UNION SELECT id + 1 FROM n WHERE id < 3000)
            INSERT INTO here SELECT id, 0, zeroblob(900) FROM n";
        project.database(DATABASE).execute_batch(grow).unwrap();
        // Two states follow each other by turns, so reading the same twice proves nothing.
        let swap = "UPDATE here SET money = 100 - money WHERE id IN (1, 3000)";
        let game = Writer::start(&project.path(DATABASE), "PRAGMA synchronous=OFF", swap, Duration::from_millis(4));
        for _ in 0..8 * thoroughness() {
            assert_eq!(captured_ids(&project), ["a:8000"], "{mode}");
        }
        assert_eq!(game.stop().refused, 0);
    }
}

#[test]
fn init_and_check_refuse_no_write_either() {
    let project = Project::empty();
    let schema = r#"CREATE TABLE log(line); CREATE TABLE permaprops(id INTEGER PRIMARY KEY, map, content);
        INSERT INTO permaprops VALUES (1, 'town', '{"Class":"lamp"}'); INSERT INTO log VALUES (zeroblob(20000000))"#;
    project.database("sv.db").execute_batch(schema).unwrap();
    let game = Writer::start(&project.path("sv.db"), "", "INSERT INTO log VALUES (1)", Duration::from_millis(5));
    assert_eq!(pluck(&project.json("init")["maps"], &["map", "objects"]), ["town 1"]);
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
    assert_eq!(game.stop().refused, 0);
}

#[test]
fn a_writer_that_never_pauses_gives_one_state_or_an_error() {
    for mode in ["DELETE", "MEMORY", "WAL"] {
        let project = accounts(COUNT_MONEY, mode);
        let settings = format!("PRAGMA journal_mode={mode}; PRAGMA synchronous=OFF");
        let game = Writer::start(&project.path(DATABASE), &settings, TRANSFER, Duration::ZERO);
        let run = project.run("capture --json");
        assert_eq!(game.stop().refused, 0);
        if run.code == 0 {
            assert_eq!(ids(&project.json("show 1")["objects"]), ["a:8000"], "{mode}");
        } else {
            let kind = run.json()["error"]["kind"].take();
            assert!(kind == "database_busy" || kind == "database_locked", "{run:?}");
        }
    }
}

/// Runs a capture whose adapter prints "waiting" and waits for the file `go`, and makes a transfer meanwhile.
fn transfer_during_capture(project: &Project) {
    let log = File::create(project.path("log")).unwrap();
    let mut capture = project.command("capture").stdout(Stdio::null()).stderr(log).spawn().unwrap();
    eventually("the capture is in Lua", || project.read("log").contains("waiting"));
    project.database(DATABASE).execute_batch(TRANSFER).unwrap();
    project.write("world/go", "");
    assert!(capture.wait().unwrap().success(), "{}", project.read("log"));
}

#[test]
fn a_write_between_two_queries_does_not_mix_two_states() {
    let project = accounts(
        "local here = ctx.sql('SELECT sum(money) AS n FROM here')[1].n
        print('waiting') while not ctx.files.read('go') do end
        ctx.emit({ localId = here + ctx.sql('SELECT sum(money) AS n FROM there')[1].n, type = 'total' })",
        "DELETE",
    );
    transfer_during_capture(&project);
    assert_eq!(ids(&project.json("show 1")["objects"]), ["a:8000"]);
}

#[test]
fn all_maps_are_of_one_state() {
    // The second map reads the same table as the first, or another.
    for (table, expected) in [("here", ["a:4000", "a:4000"]), ("there", ["a:3998", "a:4002"])] {
        let capture = format!(
            "local name = 'here'
            if ctx.map == 'second' then name = '{table}' print('waiting') while not ctx.files.read('go') do end end
            ctx.emit({{ localId = ctx.sql('SELECT sum(money) AS n FROM ' .. name)[1].n, type = 'total' }})"
        );
        let project = accounts(&capture, "DELETE");
        project.edit("mapledger.toml", "'arena'", "['first', 'second']");
        transfer_during_capture(&project);
        assert_eq!(["show 1", "show 2"].map(|show| ids(&project.json(show)["objects"]).remove(0)), expected);
    }
}

#[test]
fn a_table_that_no_query_names_is_not_read() {
    let project = accounts(COUNT_MONEY, "DELETE");
    project.append("mapledger.toml", "[limits]\nmemory_mb = 16\n");
    let logs = "CREATE TABLE logs(line); INSERT INTO logs VALUES (zeroblob(20000000))";
    project.database(DATABASE).execute_batch(logs).unwrap();
    assert_eq!(captured_ids(&project), ["a:8000"]);
    project.edit("a.lua", "local total", "ctx.sql('SELECT count(*) FROM logs') local total");
    let error = project.fails(4, "limit_exceeded", "capture");
    assert!(!error.to_string().contains("--recover"));
}

#[test]
fn a_wal_database_is_left_exactly_as_it_was() {
    let project = accounts(COUNT_MONEY, "WAL");
    let closed = files_in(&project.path("world"));
    assert_eq!(captured_ids(&project), ["a:8000"]);
    assert!(files_in(&project.path("world")) == closed);

    let game = project.database(DATABASE);
    game.execute_batch("UPDATE here SET money = 101 WHERE id = 1; PRAGMA cache_size=1").unwrap();
    game.execute_batch("BEGIN; UPDATE there SET money = 0, padding = zeroblob(9000)").unwrap();
    let open = files_in(&project.path("world"));
    assert_eq!(captured_ids(&project), ["a:8001"]);
    assert!(files_in(&project.path("world")) == open);
}

#[test]
fn what_a_crash_left_reads_as_the_last_commit() {
    for settings in ["journal_mode=DELETE", "synchronous=OFF", "journal_mode=WAL"] {
        let project = accounts(COUNT_MONEY, "DELETE");
        let game = project.database(DATABASE);
        game.execute_batch(&format!("PRAGMA {settings}; PRAGMA cache_size=1; UPDATE here SET money = 101")).unwrap();
        game.execute_batch("BEGIN; UPDATE there SET money = 0, padding = zeroblob(9000); DELETE FROM here").unwrap();
        let crashed = Project::copy_of(project.root());
        let before = files_in(&crashed.path("world"));
        assert_eq!(captured_ids(&crashed), ["a:8040"], "{settings}");
        assert!(files_in(&crashed.path("world")) == before);
    }
}

#[test]
#[cfg(unix)]
fn the_journals_of_a_linked_database_are_beside_its_target() {
    let project = capturing(COUNT_MONEY);
    let game = project.database("elsewhere/real.db");
    game.execute_batch(&format!("PRAGMA journal_mode=WAL; {ACCOUNTS}")).unwrap();
    std::os::unix::fs::symlink("../elsewhere/real.db", project.path(DATABASE)).unwrap();
    assert_eq!(captured_ids(&project), ["a:8000"]);
}

#[test]
fn every_kind_of_table_reads_as_it_does_in_sqlite() {
    let schema = r#"
        CREATE TABLE n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION SELECT i + 1 FROM c WHERE i < 400) SELECT i FROM c;
        CREATE TABLE long(i, text); INSERT INTO long SELECT i, printf('%.*c', i * 23, 'x') || i FROM n;
        CREATE INDEX by_text ON long(text);
        CREATE TABLE "Odd ""name"""(k TEXT PRIMARY KEY, i) WITHOUT ROWID; INSERT INTO "Odd ""name""" SELECT text, i FROM long;
        CREATE TABLE hidden AS SELECT * FROM n; CREATE VIEW inner_view AS SELECT i FROM hidden;
        CREATE VIEW outer_view AS SELECT i FROM inner_view;
        CREATE VIRTUAL TABLE spans USING rtree(id, low, high); INSERT INTO spans SELECT i, i, i + 9 FROM n;
        DELETE FROM long WHERE i % 5 = 0; ANALYZE"#;
    let queries = [
        "SELECT sum(length(text) + substr(text, -1)) FROM long NOT INDEXED",
        "SELECT sum(substr(text, -1)) FROM long INDEXED BY by_text WHERE text > ''",
        r#"SELECT sum(length(k) * i) FROM "odd ""NAME""""#,
        "SELECT sum(i) FROM outer_view",
        "SELECT count(*) FROM spans WHERE low > 77",
        "SELECT count(*) FROM n JOIN long USING (i)",
    ];
    for settings in ["page_size=512", "page_size=65536", "auto_vacuum=FULL", "encoding='UTF-16le'", "journal_mode=WAL"]
    {
        let mut capture = String::new();
        for (index, query) in queries.iter().enumerate() {
            let value = format!("select(2, next(ctx.sql([[{query} ]])[1]))");
            capture += &format!("ctx.emit({{ localId = '{index}=' .. {value}, type = 't' }})\n");
        }
        let project = capturing(&capture);
        let game = project.database(DATABASE);
        game.execute_batch(&format!("PRAGMA {settings}; BEGIN; {schema}; COMMIT")).unwrap();
        let mut expected = Vec::new();
        for (index, query) in queries.iter().enumerate() {
            expected.push(format!("a:{index}={}", game.query_row(query, [], |row| row.get::<_, f64>(0)).unwrap()));
        }
        assert_eq!(captured_ids(&project), expected, "{settings}");
    }
}

#[test]
fn many_tables_are_all_read() {
    let project = capturing(
        "for i = 1, 40 do ctx.emit({ localId = ctx.sql('SELECT length(x) AS n FROM t' .. i)[1].n, type = 't' }) end",
    );
    let tables = (1..=40).map(|i| format!("CREATE TABLE t{i} AS SELECT zeroblob({}) AS x;", i * 8000));
    project.database(DATABASE).execute_batch(&format!("BEGIN; {} COMMIT", tables.collect::<String>())).unwrap();
    assert_eq!(captured_ids(&project).len(), 40);
}

#[test]
fn a_round_trip_keeps_its_writes_when_it_meets_a_further_table() {
    let project = adapter(
        "capture = function(ctx)
            for _, row in ipairs(ctx.sql('SELECT id FROM things')) do ctx.emit({ localId = row.id, type = 't' }) end
        end,
        remove = function(ctx, record)
            ctx.sql('DELETE FROM things WHERE id = ?', record.localId)
            assert(ctx.sql('SELECT x FROM further')[1].x == 7)
            assert(#ctx.sql('SELECT 1 FROM things WHERE id = ?', record.localId) == 0)
        end,
        create = function(ctx, record) ctx.sql('INSERT INTO things VALUES (?)', record.localId) end",
    );
    let schema = "CREATE TABLE things(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO things VALUES (1), (2);
        CREATE TABLE further AS SELECT 7 AS x; CREATE TABLE audit(id);
        CREATE TRIGGER noting AFTER DELETE ON things BEGIN INSERT INTO audit VALUES (old.id); END";
    project.database(DATABASE).execute_batch(schema).unwrap();
    let before = fs::read(project.path(DATABASE)).unwrap();
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
    assert!(fs::read(project.path(DATABASE)).unwrap() == before);
}

#[test]
#[cfg(unix)]
fn reading_keeps_the_locks_of_the_program_that_embeds_the_library() {
    let project = accounts(COUNT_MONEY, "DELETE");
    project.ok("capture");
    let game = project.database(DATABASE);
    game.execute_batch("BEGIN IMMEDIATE").unwrap();
    let script = mapledger::Script::from_file(project.path("a.lua")).unwrap();
    let mut world = mapledger::SavedWorld::new(project.path("world"), "arena").adapter(script);
    assert!(mapledger::take(&mut world).unwrap().records().get("a:8000").is_some());
    drop(world);
    project.fails(4, "database_locked", "restore 1 --yes");
}

#[test]
#[cfg(target_os = "linux")]
fn a_temporary_folder_that_cannot_be_written_is_named() {
    let project = capturing("ctx.sql('SELECT count(*) FROM huge')");
    let huge = "PRAGMA synchronous=OFF; CREATE TABLE huge AS SELECT zeroblob(270000000)";
    project.database(DATABASE).execute_batch(huge).unwrap();
    let run = Run::of(project.command("capture").env("TMPDIR", project.path("nowhere")));
    assert_has(&run.stderr, "the temporary folder");
    assert!(run.code == 4 && !run.stderr.contains("sv.db") && !run.stderr.contains("--recover"), "{run:?}");
    project.ok("capture");
}
