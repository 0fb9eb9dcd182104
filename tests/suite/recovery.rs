//! `--recover` of a damaged database, and when it is suggested.

use std::fs;

use serde_json::json;

use crate::common::*;
use crate::support::*;

const PAGE_SIZE: usize = 1024;
const SERVER: &str = r#"
    PRAGMA page_size=1024; PRAGMA user_version=7; BEGIN;
    CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION SELECT i + 1 FROM c WHERE i < 120) SELECT i FROM c;
    CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));
    INSERT INTO permaprops SELECT i, iif(i > 110, 'other', 'town'), '{"Class":"lamp","Name":"' || i || '"}' FROM n;
    CREATE INDEX by_content ON permaprops(content);
    CREATE TABLE darkrp_player(uid TEXT UNIQUE, wallet, face);
    INSERT INTO darkrp_player(rowid, uid, wallet, face) SELECT i * 3, 'player' || i, i + 0.5, x'00ff' FROM n;
    CREATE TABLE bans(id INTEGER PRIMARY KEY AUTOINCREMENT, who);
    CREATE TRIGGER welcome AFTER INSERT ON darkrp_player BEGIN INSERT INTO bans(who) VALUES (new.uid); END;
    INSERT INTO bans VALUES (9, CAST(x'cce0' AS TEXT));
    CREATE TABLE ranks(name PRIMARY KEY, level) WITHOUT ROWID; INSERT INTO ranks SELECT 'rank' || i, i FROM n;
    CREATE VIEW rich AS SELECT uid FROM darkrp_player WHERE wallet > 100; COMMIT;"#;
const TABLES: [&str; 5] = ["permaprops", "darkrp_player", "bans", "ranks", "sqlite_sequence"];

/// Version 1 is of the map `town`.
fn server(settings: &str) -> Project {
    let project = Project::new("[worlds.main]\npath = 'world'\nmap = 'town'\nadapters = ['permaprops']\n");
    project.database("world/sv.db").execute_batch(&format!("{SERVER} {settings}")).unwrap();
    project.ok("capture");
    project
}

/// Each row, with its cells' types.
fn rows(project: &Project, query: &str) -> Vec<String> {
    let database = project.database("world/sv.db");
    let mut select = database.prepare(query).unwrap();
    let columns = select.column_count();
    let describe =
        |row: &rusqlite::Row| Ok((0..columns).map(|cell| format!("{:?}", row.get_ref_unwrap(cell))).collect());
    select.query_map([], describe).unwrap().map(Result::unwrap).collect()
}

fn everything(project: &Project) -> Vec<Vec<String>> {
    let mut queries = TABLES.map(|table| format!("SELECT * FROM {table}")).to_vec();
    queries.push("SELECT rowid FROM darkrp_player ORDER BY 1".to_owned());
    queries.push("SELECT type, name, tbl_name, sql FROM sqlite_master".to_owned());
    queries
        .extend(["page_size", "journal_mode", "user_version", "integrity_check"].map(|name| format!("PRAGMA {name}")));
    queries.iter().map(|query| rows(project, query)).collect()
}

fn leaves(project: &Project, name: &str) -> Vec<usize> {
    let database = project.database("world/sv.db");
    let mut select = database.prepare("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf'").unwrap();
    select.query_map([name], |row| row.get::<_, u32>(0)).unwrap().map(|page| page.unwrap() as usize).collect()
}

fn spoil(project: &Project, pages: &[usize]) {
    let mut content = fs::read(project.path("world/sv.db")).unwrap();
    for page in pages {
        content[(page - 1) * PAGE_SIZE..page * PAGE_SIZE].fill(0xa5);
    }
    project.write("world/sv.db", content);
}

#[track_caller]
fn assert_sound(project: &Project) {
    let verdict: String =
        project.database("world/sv.db").query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

#[test]
fn one_bad_page_loses_nothing_that_the_version_has() {
    for settings in ["", "PRAGMA journal_mode=WAL"] {
        let project = server(settings);
        let before = everything(&project);
        spoil(&project, &leaves(&project, "permaprops")[1..2]);
        let damaged = files_in(&project.path("world"));
        assert_has(&project.exits(4, "restore 1 --yes")["error"]["hint"], "--recover");
        assert_has(&project.json("plan 1 --recover")["warnings"], "rows of permaprops");
        assert!(files_in(&project.path("world")) == damaged);

        project.ok("restore 1 --recover --yes");
        assert_eq!(everything(&project), before);
        project.ok("undo --yes");
        assert!(files_in(&project.path("world")) == damaged);
        project.ok("undo --yes");
        assert_eq!(everything(&project), before);
    }
}

#[test]
fn the_plan_names_what_is_lost_and_the_rest_of_a_damaged_table_is_kept() {
    let project = server("");
    let query = "SELECT rowid, * FROM darkrp_player";
    let players = rows(&project, query);
    let of_players = leaves(&project, "darkrp_player");
    spoil(&project, &[leaves(&project, "permaprops")[0], of_players[0], of_players[2], leaves(&project, "ranks")[0]]);
    let plan = project.run("restore 1 --recover");
    assert_eq!(plan.code, 3);
    assert_has(&plan.stderr, "every row of ranks");
    assert!(!plan.stderr.contains("bans"));

    project.ok("restore 1 --recover --yes");
    assert_sound(&project);
    let kept = rows(&project, query);
    assert!(!kept.is_empty() && kept.iter().all(|row| players.contains(row)));
    assert_has(&plan.stderr, &format!("rows of darkrp_player, which keeps {} rows", kept.len()));
    assert_eq!(rows(&project, "SELECT * FROM bans").len(), 1);
}

#[test]
fn a_damaged_index_is_rebuilt_although_no_object_differs() {
    let project = server("");
    let before = everything(&project);
    spoil(&project, &leaves(&project, "by_content"));
    assert_has(project.run("restore 1 --recover --yes").stderr, "with all of its rows");
    assert_eq!(everything(&project), before);
}

#[test]
fn damage_that_only_a_write_meets_is_recovered_too() {
    let project = server("");
    let before = everything(&project);
    project.database("world/sv.db").execute_batch("DELETE FROM permaprops WHERE id = 5").unwrap();
    spoil(&project, &leaves(&project, "by_content"));
    assert_has(&project.exits(4, "restore 1 --yes")["error"]["hint"], "--recover");
    project.ok("restore 1 --recover --yes");
    assert_eq!(everything(&project), before);
}

#[test]
fn damage_in_another_addons_table_is_left_alone() {
    let project = server("");
    spoil(&project, &leaves(&project, "ranks"));
    let damaged = files_in(&project.path("world"));
    project.ok("status --exit-code");
    project.ok("restore 1 --recover --yes");
    assert!(files_in(&project.path("world")) == damaged);
}

#[test]
fn whichever_page_is_bad_and_wherever_the_file_ends_the_props_come_back() {
    let filler =
        (0..12).map(|i| format!("CREATE TABLE addon{i}(a_rather_long_column_name TEXT PRIMARY KEY, b UNIQUE);"));
    let original = server(&format!("BEGIN; {} COMMIT", filler.collect::<String>()));
    let content = fs::read(original.path("world/sv.db")).unwrap();
    let mut pages = [vec![1], leaves(&original, "sqlite_schema"), leaves(&original, "sqlite_master")].concat();
    assert!(pages.len() > 2);
    pages.extend(2..2 + 3 * thoroughness().min(10));
    for page in pages {
        for is_cut in [false, true] {
            let project = Project::copy_of(original.root());
            if is_cut {
                project.write("world/sv.db", &content[..page * PAGE_SIZE - 100]);
            } else {
                spoil(&project, &[page]);
            }
            let run = project.run("restore 1 --recover --yes");
            assert_eq!(run.code, 0, "page {page}, {is_cut}: {run:?}");
            project.ok("status 1 --exit-code");
            if run.stderr.contains("rebuilt") {
                assert_sound(&project);
            }
        }
    }
}

#[test]
fn a_damaged_part_of_the_schema_loses_only_its_own_tables() {
    let filler = (0..30).map(|i| format!("CREATE TABLE addon{i}(a_rather_long_column_name TEXT PRIMARY KEY);"));
    let project = server(&format!("BEGIN; {} COMMIT", filler.collect::<String>()));
    let players = rows(&project, "SELECT * FROM darkrp_player");
    spoil(&project, &[leaves(&project, "sqlite_schema"), leaves(&project, "sqlite_master")].concat()[2..3]);
    assert_has(project.run("restore 1 --recover --yes").stderr, "the damaged part of its schema");
    assert_sound(&project);
    assert_eq!(rows(&project, "SELECT * FROM darkrp_player"), players);
    assert!(rows(&project, "SELECT * FROM addon29").is_empty());
}

#[test]
fn a_file_in_which_nothing_reads_is_said_to_lose_everything() {
    let project = server("");
    spoil(&project, &[1]);
    assert_has(&project.json("plan 1 --recover")["warnings"], "every table");
}

#[test]
#[cfg(unix)]
fn a_link_stays_and_its_target_is_mended() {
    let project = server("");
    let before = everything(&project);
    spoil(&project, &leaves(&project, "permaprops")[..1]);
    let damaged = fs::read(project.path("world/sv.db")).unwrap();
    fs::rename(project.path("world/sv.db"), project.path("real.db")).unwrap();
    std::os::unix::fs::symlink("../real.db", project.path("world/sv.db")).unwrap();
    project.ok("restore 1 --recover --yes");
    assert_eq!(everything(&project), before);
    project.ok("undo --yes");
    assert!(fs::read(project.path("real.db")).unwrap() == damaged);

    fs::remove_file(project.path("real.db")).unwrap();
    project.ok("restore 1 --recover --yes");
    assert!(project.path("world/sv.db").is_symlink() && project.path("real.db").is_file());
}

#[test]
#[cfg(target_os = "linux")]
fn an_open_database_is_not_replaced_and_a_restore_warns_of_it() {
    let project = server("");
    let bad_pages = leaves(&project, "permaprops");
    let game = project.database("world/sv.db");
    game.execute_batch("DELETE FROM permaprops WHERE id = 5").unwrap();
    assert_has(&project.json("restore 1 --yes")["warnings"], &format!("(process {})", std::process::id()));
    assert_eq!(project.json("restore 1 --yes")["warnings"], json!([]));

    spoil(&project, &bad_pages);
    let damaged = files_in(&project.path("world"));
    project.fails(3, "database_open", "restore 1 --recover --yes");
    assert!(files_in(&project.path("world")) == damaged);
    fs::remove_file(project.path("world/sv.db")).unwrap();
    project.fails(3, "database_open", "restore 1 --recover --yes");
    drop(game);
    project.ok("restore 1 --recover --yes");

    let _game = project.database("world/sv.db");
    project.fails(3, "database_open", "undo --yes");
}

#[test]
fn a_source_with_no_object_to_put_back_is_said_to_stay_damaged() {
    let project = server("");
    let adapters = "['permaprops', 'darkrp_doors', 'luanti_areas']";
    project.write("mapledger.toml", project.read("mapledger.toml").replace("['permaprops']", adapters));
    project.write("world/areas.dat", "[]");
    project.ok("capture");
    project.write("world/areas.dat", "[{\"na");

    let alone = project.run("restore latest --recover --yes");
    assert_has(&alone.stdout, "Nothing to put back");
    assert_has(&alone.stderr, "the data of luanti_areas stays missing or damaged");

    // There are no doors either, but the props bring their database back.
    fs::remove_file(project.path("world/sv.db")).unwrap();
    let among_others = project.run("restore latest --recover --yes");
    assert_has(&among_others.stdout, "110 steps");
    assert_has(&among_others.stderr, "the data of luanti_areas stays missing or damaged");
    assert_eq!(among_others.stderr.matches("stays missing").count(), 1, "{among_others:#?}");
    assert_eq!(among_others.stderr.matches("taken as empty").count(), 3, "{among_others:#?}");
}

#[test]
fn recovery_is_suggested_only_for_a_missing_or_damaged_source() {
    let cases = [
        (false, "error('a bug')"),
        (false, "ctx.sql('SELEKT 1')"),
        (false, "ctx.sql('SELECT x FROM t') error('a bug')"),
        (false, "ctx.files.read('sound.json') error('a bug')"),
        (false, "ctx.json.decode(ctx.files.read('deep.json'))"),
        (false, "ctx.files.read('note.txt') return undefined.field"),
        (false, "ctx.files.read('note.txt') ipairs(nil)"),
        (false, "ctx.files.read('optional.json') ctx.files.read('sound.json') return undefined.field"),
        (true, "assert(ctx.files.read('lost.json'))"),
        (true, "ctx.files.read('lost.txt'):lower()"),
        (true, "ctx.json.decode(ctx.files.read('cut.json'))"),
        (true, "return ctx.files.read('empty.txt'):match('x'):lower()"),
        (true, "assert(ctx.files.read('note.txt'):find('^version'), 'no version')"),
        (true, "if ctx.files.read('note.txt') then error('line 1 is garbled') end"),
    ];
    for (is_suggested, capture) in cases {
        let project = capturing(capture);
        project.write("world/sound.json", "{}");
        project.write("world/deep.json", "[".repeat(300) + &"]".repeat(300));
        project.write("world/cut.json", "{\"a\": tru");
        project.write("world/empty.txt", "");
        project.database("world/sv.db").execute_batch("CREATE TABLE t(x)").unwrap();
        let run = project.run("capture");
        assert_eq!(run.code, 4, "{capture}: {run:?}");
        assert_eq!(run.stderr.contains("--recover"), is_suggested, "{capture}: {run:?}");
    }
}

#[test]
fn what_one_adapter_missed_says_nothing_about_the_next() {
    let project = capturing("ctx.files.read('optional.json')");
    project.write("b.lua", "return { id = 'b', scope = 'persistent', capture = function() error('a bug') end }");
    project.edit("mapledger.toml", "'a.lua'", "'a.lua', 'b.lua'");
    assert!(!project.fails(4, "adapter_failed", "capture").to_string().contains("--recover"));
}

#[test]
fn what_a_restore_wrote_counts_although_no_capture_has_seen_it() {
    let project = captured(json!({ "a": {}, "b": {} }));
    project.edit(
        "things.lua",
        "capture = function(ctx)",
        "capture = function(ctx)
        if not ctx.files.read('things.json') then return ctx.nothing_saved('things.json') end",
    );
    project.set(json!({}));
    project.ok("restore 1 --yes");
    for command in ["find things:a", "history things:a"] {
        assert_has(project.run(command).stderr, "nothing has been captured since the restore of Version 1");
    }
    std::fs::remove_file(project.path("main/things.json")).unwrap();
    assert_has(
        &project.fails(4, "adapter_failed", "capture")["message"],
        "the restore of Version 1 left 2 objects there",
    );
    assert_has(project.run("plan latest --recover").stderr, "nothing has been captured since");
}
