//! Backups in the forms that owners have them, sound or not.

use std::io::Cursor;

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::common::*;
use crate::support::backups::*;
use crate::support::*;

const AREAS: &str = r#"[{"name":"spawn","owner":"ann","pos1":{"x":0,"y":0,"z":0},"pos2":{"x":9,"y":9,"z":9}}]"#;

fn luanti() -> Project {
    let project =
        Project::new("[worlds.main]\npath = 'land'\ngame = 'luanti'\nadapters = ['luanti_areas', 'luanti_nodes']\n");
    project.write("land/areas.dat", "[]");
    project
}

#[test]
fn a_database_is_read_under_any_name_with_or_without_its_log() {
    let project = wiped("'permaprops'");
    project.props("running.db", &[(1, "town")]);
    let running = project.database("running.db");
    running.execute_batch(&format!("PRAGMA journal_mode = WAL; {}", insert(2, "town"))).unwrap();
    for (from, to) in [("", "old/monday"), ("", "old/tuesday.bak"), ("-wal", "old/tuesday.bak-wal")] {
        project.write(to, project.bytes(&format!("running.db{from}")));
        project.date(to, if from.is_empty() { "2021-07-19" } else { "2021-07-20" });
    }
    let [database, log] = ["old/tuesday.bak", "old/tuesday.bak-wal"].map(|file| project.bytes(file));
    project.write("both.zip", zip_of(&[("sv.db", &database), ("sv.db-wal", &log)]));
    let before = files_in(&project.path("old"));

    project.ok("import old/monday old/tuesday.bak old/tuesday.bak-wal");
    assert_eq!(project.timeline(), ["2021-07-19 town 1", "2021-07-20 town 2"]);
    assert_eq!(project.ids_in("both.zip"), "1 2");
    assert_eq!(files_in(&project.path("old")), before);
}

#[test]
fn a_folder_gives_up_its_worlds_copies_and_zips_at_any_depth() {
    let project = wiped("'permaprops'");
    project.backup("all/2021/home/srv/garrysmod/sv.db", "2021-01-01", &[1]);
    project.backup("all/2021/home/srv/garrysmod/sv.db.old", "2020-01-01", &[1, 2]);
    project.backup("all/2021/.mapledger/kept/1/sv.db", "2019-01-01", &[9]);
    project.database("all/ulx.db").execute_batch("CREATE TABLE bans(name)").unwrap();
    project.write("all/notes.txt", "the wipe was on Friday");

    project.props("inner.db", &[(1, "town"), (2, "town"), (3, "town")]);
    let in_march = zip::DateTime::from_date_and_time(2021, 3, 1, 12, 0, 0).unwrap();
    let files = [(r"a\garrysmod\sv.db", &project.bytes("inner.db")[..]), ("__MACOSX/a/._sv.db", b"notes")];
    let inner = zip_with(&files, SimpleFileOptions::DEFAULT.last_modified_time(in_march));
    project.write("all/outer.zip", zip_of(&[("inner.zip", &inner)]));
    project.write("all/undated.zip", zip_of(&[("sv.db", &project.bytes("inner.db"))]));
    project.date("all/undated.zip", "2021-04-01");

    assert_eq!(project.run("import all").stderr, "");
    assert_eq!(
        project.timeline(),
        ["2020-01-01 town 2", "2021-01-01 town 1", "2021-03-01 town 3", "2021-04-01 town 3"]
    );
    assert_eq!(project.ids_in("all/2021"), "1");
}

#[test]
fn a_luanti_backup_is_of_the_worlds_one_map_and_covers_no_nodes() {
    let project = luanti();
    project.write("bare/areas.dat", AREAS);
    project.write("friday", AREAS);
    project.write("copies/areas-2021.dat", AREAS);
    project.write("world.zip", zip_of(&[(".minetest/worlds/old name/areas.dat", AREAS.as_bytes())]));
    for path in ["bare/areas.dat", "bare", "friday", "copies", "world.zip"] {
        let versions = project.json(&format!("import {path}"))["versions"].take();
        assert_eq!(pluck(&versions, &["map", "objects", "skipped"]), [r#"land 1 ["luanti_nodes"]"#], "{path}");
    }
    project.fails(2, "usage", "export friday -o friday");
    assert_eq!(steps(&project.json("restore friday --yes")), ["create luanti_areas:1"]);

    project.write("other/world.mt", "gameid = minetest");
    assert_has(project.fails(4, "invalid_file", "import other"), "They look for their data in areas.dat");
}

#[test]
fn an_addons_own_files_show_where_a_world_is_and_which_maps_it_has() {
    let project = capturing(
        "local text = ctx.files.read('data/signs/' .. ctx.map .. '.txt')
         if text then ctx.emit({ localId = text, type = 'sign' }) end",
    );
    project.write("old.zip", zip_of(&[("gm/data/signs/arena.txt", b"in"), ("gm/data/signs/pit.txt", b"out")]));
    assert_eq!(pluck(&project.json("import old.zip")["versions"], &["map", "objects"]), ["arena 1", "pit 1"]);
    project.fails(4, "invalid_file", "show old.zip --map lobby");
}

#[test]
fn a_damaged_backup_stops_an_import_that_names_it_and_not_one_of_its_folder() {
    let project = wiped("'permaprops'");
    project.backup("old/good.db", "2021-07-21", &[1]);
    let good = project.bytes("old/good.db");
    let zip = zip_of(&[("sv.db", &good)]);
    for (file, content, cause) in [
        ("old/cut.db", &good[..good.len() - 1000], "damaged"),
        ("old/sv.db.1", &[0; 4096][..], "damaged"),
        ("old/cut.zip", &zip[..zip.len() / 2], "cannot read the backup old/cut.zip"),
        ("old/all.tar.gz", b"\x1f\x8b\x08", "another kind than zip"),
    ] {
        project.write(file, content);
        assert_has(project.fails(4, "invalid_file", &format!("import old/good.db {file}")), cause);
    }
    project.fails(4, "io", "import old/good.db missing.db");
    assert_eq!(project.timeline(), [""; 0]);

    let run = project.run("import old --json");
    assert_eq!(run.json()["passed_over"].as_array().unwrap().len(), 4);
    assert_eq!(run.stderr.matches("passed over").count(), 4);
    assert_eq!(project.timeline(), ["2021-07-21 town 1"]);
}

#[test]
fn an_adapter_that_fails_on_a_backup_is_named_and_the_others_are_read() {
    let project = wiped("'permaprops', 'things.lua'");
    project.backup("old/sv.db", "2021-07-21", &[1]);
    project.write("old/things.json", "{ cut");
    let run = project.run("import old --json");
    assert_has(&run.stderr, "old: not covered");
    assert_eq!(run.json()["versions"][0]["skipped"], json!(["things"]));
}

#[test]
fn a_zip_is_bounded_and_leaves_nothing_behind() {
    let project = wiped("'permaprops'");
    project.props("old.db", &[(1, "town")]);
    let database = project.bytes("old.db");
    std::fs::create_dir_all(project.path("outer/tmp")).unwrap();
    let import = |zip: &[u8]| {
        project.write("old.zip", zip);
        let run = Run::of(project.command("import old.zip --json").env("TMPDIR", project.path("outer/tmp")));
        assert!(files_in(&project.path("outer")).is_empty());
        run.json()
    };

    assert_has(import(&zip_of(&[("../../sv.db", &database)])), "leads out of it");

    let mut linked = zip::ZipWriter::new(Cursor::new(Vec::new()));
    linked.add_symlink("sv.db", project.path("old.db").to_str().unwrap(), SimpleFileOptions::DEFAULT).unwrap();
    assert_has(import(&linked.finish().unwrap().into_inner()), "holds nothing");

    let mut nested = zip_of(&[("sv.db", &database)]);
    for _ in 0..2 {
        nested = zip_of(&[("inner.zip", &nested)]);
    }
    assert_eq!(import(&nested)["objects"], 1);
    assert_eq!(import(&zip_of(&[("inner.zip", &nested)]))["error"]["kind"], "limit_exceeded");

    // A zip64 gives each file's size in eight bytes, twice.
    let honest = zip_with(&[("sv.db", &database)], SimpleFileOptions::DEFAULT.large_file(true));
    let claiming = |size: u64| {
        use bstr::ByteSlice;
        honest.replace((database.len() as u64).to_le_bytes(), size.to_le_bytes())
    };
    assert_has(import(&claiming(5 << 30)), "4 GB unpacked from one zip");
    assert_eq!(import(&claiming(1000))["error"]["kind"], "invalid_file");
}

#[cfg(unix)]
#[test]
fn a_folder_may_hold_more_databases_than_a_process_can_keep_open() {
    let project = wiped("'permaprops'");
    for id in 1..=40 {
        project.backup(&format!("old/{id}.db"), &format!("{}-07-21", 1980 + id), &[id]);
    }
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -n 32 && exec "$0" import old"#, env!("CARGO_BIN_EXE_mapledger")]);
    assert_eq!(Run::of(limited.current_dir(project.root())).stderr, "");
    assert_eq!(project.version_numbers().len(), 40);
}
