//! A game's own backups in history, and in place of a Version.

use serde_json::json;

use crate::common::*;
use crate::support::backups::*;
use crate::support::*;

/// Version 1 is of the wiped server. The folder `backups` has three days before that, whose names do not sort by date.
fn arrived() -> Project {
    let project = wiped("'permaprops'");
    project.at("2022-01-01T12:00", "capture");
    project.backup("backups/c.db", "2021-07-20", &[1]);
    project.backup("backups/a.db", "2021-07-21", &[1, 2]);
    project.backup("backups/b.db", "2021-07-23", &[1, 2, 3]);
    project
}

#[test]
fn backups_take_their_places_by_date_in_whatever_order_they_come() {
    for imports in [&["backups"][..], &["backups/b.db", "backups/c.db", "backups/a.db"], &["backups/b.db backups"]] {
        let project = arrived();
        for paths in imports {
            project.ok(&format!("import {paths}"));
        }
        let days = ["2021-07-20 town 1", "2021-07-21 town 2", "2021-07-23 town 3", "2022-01-01 town 0"];
        assert_eq!(project.timeline(), days);
        let log = project.json("log");
        assert_eq!(pluck(&log["versions"], &["origin", "added"]), ["capture 0", "import 1", "import 1", "import 1"]);
        assert_eq!(project.ids_in("@2021-07-22"), "1 2");
        assert_eq!(project.ids_in("latest"), "");
        project.fails(4, "version_not_found", "show latest~1");
        project.fails(4, "version_not_found", "show @2021-07-19");

        let history = pluck(&project.json("history permaprops:2")["entries"], &["time", "change"]);
        assert_eq!(history, ["2021-07-21T12:00:00.000+00:00 added", "2022-01-01T12:00:00.000+00:00 removed"]);
        let found = project.json("find permaprops:2")["objects"][0].take();
        assert_eq!(found["stays"][0]["came"]["time"], "2021-07-21T12:00:00.000+00:00");
        assert_eq!(found["stays"][0]["went"]["version"], 1);
        assert_eq!(project.ids_in(&found["restore_from"].to_string()), "1 2 3");
        project.ok("verify");
    }
}

#[test]
fn a_prune_goes_by_the_backups_dates_and_keeps_the_last_before_the_wipe() {
    let project = arrived();
    project.ok("import backups");
    project.ok("prune --keep-daily 3 --yes");
    assert_eq!(project.timeline(), ["2021-07-21 town 2", "2021-07-23 town 3", "2022-01-01 town 0"]);
    assert_has(project.ok("prune --keep-last 1 --yes"), "the last before a mass disappearance");
    assert_eq!(project.timeline(), ["2021-07-23 town 3", "2022-01-01 town 0"]);
    assert_eq!(steps(&project.json("restore @2021-12-31 --yes")).len(), 3);
}

#[test]
fn the_first_capture_after_the_backups_is_warned_of_the_wipe() {
    let project = wiped("'permaprops'");
    project.backup("old.db", "2021-07-21", &[1, 2]);
    project.ok("import old.db");
    project.fails(4, "version_not_found", "show latest");
    let vanished = json!([{ "adapter": "permaprops", "gone": 2, "of": 2, "restore_from": 1 }]);
    assert_eq!(project.json("capture")["vanished"], vanished);
}

#[test]
fn a_backup_that_is_newer_than_every_capture_is_still_not_latest() {
    let project = arrived();
    project.backup("next.db", "2099-01-01", &[9]);
    assert_has(project.at("2022-01-15T12:00", "import next.db").stderr, "is yet to come");
    assert_eq!(project.ids_in("latest"), "");

    project.props("server/sv.db", &[(5, "town")]);
    assert_eq!(project.at("2022-02-01T12:00", "capture").stderr, "");
    assert_eq!(project.version_numbers(), [1, 2, 3]);
    assert_eq!(project.ids_in("@2022-03-01"), "5");
}

#[test]
fn the_same_backup_again_adds_nothing() {
    let project = arrived();
    project.ok("import backups/a.db --at 2020-05-05");
    project.ok("import backups");
    let days = project.timeline();
    assert_eq!(days, ["2020-05-05 town 2", "2021-07-20 town 1", "2021-07-23 town 3", "2022-01-01 town 0"]);

    assert_eq!(pluck(&project.json("import backups")["versions"], &["new"]), ["false"; 3]);
    assert_has(project.ok("import backups/a.db --at 2020-05-05 --tag good"), "Already stored as Version 2");
    assert_eq!(project.timeline(), days);
    assert_eq!(project.ids_in("good"), "1 2");

    // The world may come back to a state, and a later backup of that is news.
    project.backup("again.db", "2021-08-01", &[1]);
    project.ok("import again.db");
    assert_eq!(project.ids_in("@2021-08-02"), "1");
}

#[test]
fn every_map_is_imported_and_one_that_was_emptied_too() {
    let project = wiped("'permaprops'");
    for (day, props) in [
        ("2021-07-20", &[(1, "town")][..]),
        ("2021-07-21", &[(1, "Town"), (2, "it's a farm")]),
        ("2021-07-22", &[(1, "town")]),
    ] {
        project.props(&format!("backups/{day}.db"), props);
        project.date(&format!("backups/{day}.db"), day);
    }
    let imported = project.json("import backups --tag old");
    assert_eq!(pluck(&json!([imported]), &["version", "objects", "map"]), ["4 1 town"]);
    let days = [
        "2021-07-20 town 1",
        "2021-07-21 town 1",
        "2021-07-21 it's a farm 1",
        "2021-07-22 town 1",
        "2021-07-22 it's a farm 0",
    ];
    assert_eq!(project.timeline(), days);
    project.ok("import backups");
    assert_eq!(project.timeline(), days);

    project.props("more.db", &[(1, "town"), (2, "mine")]);
    assert_eq!(pluck(&project.json("import more.db --map mine")["versions"], &["map", "objects"]), ["mine 1"]);
}

#[test]
fn one_time_dates_one_backup_or_snapshot_file() {
    let project = arrived();
    project.fails(2, "usage", "import backups --at 2021-01-01");
    project.fails(2, "usage", "import backups/a.db backups/b.db --at 2021-01-01");
    project.fails(2, "usage", "import backups/a.db --at 22/07/2021");
    assert_eq!(project.version_numbers(), [1]);

    project.ok("export backups/a.db -o a.jsonl");
    project.ok("import a.jsonl --at 2021-01-01");
    assert_eq!(project.ids_in("@2021-01-01"), "1 2");
    assert_eq!(project.version_numbers(), [2, 1]);
}

#[test]
fn a_backup_serves_by_its_path_and_is_never_written_to() {
    let project = arrived();
    project.append("mapledger.toml", "[worlds.test]\npath = 'test'\nmap = 'town'\nadapters = ['permaprops']\n");
    project.props("test/sv.db", &[]);
    project.write("backups/all.zip", zip_of(&[("srv/garrysmod/sv.db", &project.bytes("backups/b.db"))]));
    project.backup("july/garrysmod/sv.db", "2021-07-01", &[7]);
    let before = files_in(&project.path("backups"));

    assert_eq!(project.ids_in("july"), "7");
    assert_eq!(ids(&project.json("diff backups/a.db backups/all.zip")["added"]), ["permaprops:3"]);
    assert_eq!(ids(&project.json("status backups/c.db")["removed"]), ["permaprops:1"]);
    assert_eq!(steps(&project.json("plan backups/all.zip --changed-in backups/a.db..backups/b.db")).len(), 1);
    assert_eq!(project.json("export backups/all.zip -o all.jsonl")["objects"], 3);
    assert_eq!(project.json("delta create backups/c.db backups/b.db -o d.json")["created"], 2);
    assert_eq!(steps(&project.json("deploy backups/a.db --to test --yes")).len(), 2);
    assert_eq!(steps(&project.json("restore backups/all.zip --yes")).len(), 3);
    assert_eq!(steps(&project.json("restore backups/all.zip --yes")).len(), 0);

    project.fails(2, "usage", "export backups/all.zip -o backups/all.zip");
    assert_has(project.fails(2, "usage", "restore backups --yes"), "holds several backups");
    assert_eq!(files_in(&project.path("backups")), before);
}

#[test]
fn a_backup_with_nothing_on_the_selected_map_names_its_own() {
    let project = wiped("'permaprops'");
    project.props("old.db", &[(1, "farm")]);
    assert_has(project.run("plan old.db").stderr, "old.db has no objects on town; --map chooses among farm");
    assert_eq!(project.ids_in("old.db --map farm"), "1");
    project.edit("mapledger.toml", "map = 'town'", "");
    assert_eq!(project.ids_in("old.db"), "1");
}

#[test]
fn what_a_backup_lacks_is_not_covered_and_a_restore_leaves_it_alone() {
    let project = wiped("'permaprops', 'darkrp_spawns', 'things.lua'");
    let spawn = "CREATE TABLE darkrp_position(id INTEGER PRIMARY KEY, map, type, x, y, z);
                 INSERT INTO darkrp_position VALUES (1, 'town', 'J', 0, 0, 0)";
    project.database("server/sv.db").execute_batch(spawn).unwrap();
    project.write("server/things.json", r#"{ "lamp": {} }"#);
    project.backup("old/sv.db", "2021-07-21", &[1]);
    project.write("old/things.json", "{}");

    // The file beside a database is no part of it, and neither is a table that it lacks.
    let imported = project.json("import old/sv.db");
    assert_eq!(imported["versions"][0]["skipped"], json!(["darkrp_spawns", "things"]));
    for version in ["1", "old/sv.db"] {
        let status = project.json(&format!("status {version}"));
        assert_eq!(status["not_compared"], json!(["darkrp_spawns", "things"]));
        assert_eq!(steps(&project.json(&format!("plan {version}"))), ["create permaprops:1"]);
    }
    assert_eq!(steps(&project.json("plan ./old")), ["remove things:lamp", "create permaprops:1"]);
}

#[test]
fn an_adapter_that_reads_two_files_needs_all_that_the_world_has() {
    let project =
        capturing("ctx.emit({ localId = ctx.files.read('a.txt'), type = ctx.files.read('b.txt') or 'plain' })");
    project.write("old/a.txt", "one");
    assert_eq!(project.ids_in("old"), "a:one");
    project.write("world/b.txt", "fancy");
    assert_has(project.fails(4, "invalid_file", "show old"), "holds nothing that the adapters");
}

#[test]
fn a_dry_run_shows_the_dates_and_warns_of_those_that_copying_has_lost() {
    let project = arrived();
    let run = project.run("import backups --dry-run --json");
    assert_eq!(run.stderr, "");
    let first =
        json!({ "objects": 1, "map": "town", "time": "2021-07-20T12:00:00.000+00:00", "source": "backups/c.db" });
    assert_eq!(run.json()["versions"][0], first);

    project.date("backups/a.db", "2021-07-23");
    let run = project.run("import backups --dry-run");
    assert_has(run.stdout, "backups/a.db, 2021-07-23 12:00:00\n  town: 2 objects.");
    assert_has(run.stderr, "backups/b.db differ, but were written within a minute");
    assert_eq!(project.version_numbers(), [1]);
}

#[test]
fn one_backup_brings_back_every_map_by_its_path_its_date_or_its_number() {
    for name in ["old.db", "@2021-07-22", "1"] {
        let project = wiped("'permaprops'");
        project.props("old.db", &[(1, "town"), (2, "forest"), (3, "forest")]);
        project.date("old.db", "2021-07-21");
        if name != "old.db" {
            project.ok("import old.db");
        }
        assert_eq!(steps(&project.json(&format!("restore {name} --all-maps --yes"))).len(), 3, "{name}");
        assert_eq!(project.site("main", "forest").json("capture")["objects"], 2);
        project.ok(&format!("status {name} --all-maps --exit-code"));
    }
}

#[test]
fn the_log_shows_the_maps_of_one_backup_as_one_entry() {
    let project = wiped("'permaprops'");
    for (file, day, last) in [("backups/b.db", "2021-07-21", 2), ("backups/a.db", "2021-07-20", 3)] {
        project.props(file, &[(1, "town"), (last, "forest")]);
        project.date(file, day);
        project.ok(&format!("import {file}"));
    }
    let log = project.ok("log");
    assert_eq!(log.lines().filter(|line| line.contains("2 maps")).count(), 2, "{log}");
    assert_eq!(project.json("diff 3 1 --all-maps")["maps"].as_array().unwrap().len(), 2);
}

#[test]
fn two_backups_of_one_date_are_not_mixed() {
    let project = wiped("'permaprops'");
    project.props("backups/a.db", &[(1, "town"), (2, "forest"), (3, "forest")]);
    project.props("backups/b.db", &[(1, "town"), (2, "forest")]);
    for file in ["backups/a.db", "backups/b.db"] {
        project.date(file, "2021-07-21");
    }
    project.ok("import backups");
    assert_eq!(steps(&project.json("plan 1 --all-maps")).len(), 3);
    assert_eq!(steps(&project.json("plan 3 --all-maps")).len(), 2);
}

#[test]
fn an_older_backup_with_a_new_map_says_how_to_learn_what_became_of_it() {
    let project = wiped("'permaprops'");
    project.props("monday.db", &[(1, "town"), (2, "forest")]);
    project.date("monday.db", "2021-07-19");
    project.backup("tuesday.db", "2021-07-20", &[1]);
    project.ok("import tuesday.db");
    assert_has(project.run("import monday.db").stderr, "do not say what became of forest");
    assert_eq!(project.run("import tuesday.db").stderr, "");
    assert_eq!(ids(&project.json("diff @2021-07-20 @2021-07-21 --all-maps")["removed"]), ["permaprops:2"]);
}
