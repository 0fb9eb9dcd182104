//! Each command is stopped at each of its changes to a file in turn, by `support/faults.c`.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::common::*;
use crate::support::map::{Map, burn_hut, village};
use crate::support::*;

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let shim = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("faults-{}.so", std::process::id()));
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o"]).arg(&shim).arg(in_repository("tests/suite/support/faults.c")).arg("-ldl");
    assert!(compile.status().unwrap().success());
    shim
});

/// Each object is a file and a row, with an id that the addon hands out.
const ADAPTER: &str = "
    capture = function(ctx)
        for _, row in ipairs(ctx.sql('SELECT * FROM t')) do
            ctx.emit({ localId = row.id, type = 't', properties = { row = row.v, file = ctx.files.read(row.id .. '.txt') } })
        end
    end,
    create = function(ctx, record)
        ctx.sql('INSERT INTO t VALUES (9, ?)', record.properties.row) ctx.files.write('9.txt', record.properties.file) return 9
    end,
    update = function(ctx, record)
        ctx.sql('UPDATE t SET v = ? WHERE id = ?', record.properties.row, record.localId)
        ctx.files.write(record.localId .. '.txt', record.properties.file)
    end,
    remove = function(ctx, record) ctx.sql('DELETE FROM t WHERE id = ?', record.localId) ctx.files.remove(record.localId .. '.txt') end";

/// Versions 1 to 3 are of one state, and the world is in another.
fn griefed() -> Project {
    let project = adapter(ADAPTER);
    let database = project.database("world/sv.db");
    database
        .execute_batch("CREATE TABLE t(id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
        .unwrap();
    ["1", "2"].iter().for_each(|id| project.write(&format!("world/{id}.txt"), "good"));
    for command in ["capture", "capture", "capture", "export 1 -o v1.jsonl"] {
        project.ok(command);
    }
    database.execute_batch("UPDATE t SET v = 'bad'; UPDATE t SET id = 3 WHERE id = 2").unwrap();
    std::fs::remove_file(project.path("world/2.txt")).unwrap();
    ["1", "3"].iter().for_each(|id| project.write(&format!("world/{id}.txt"), "bad"));
    project
}

fn world(project: &Project) -> String {
    let rows: String =
        project.database("world/sv.db").query_row("SELECT group_concat(id || v) FROM t", [], |row| row.get(0)).unwrap();
    let files =
        files_in(&project.path("world")).into_iter().filter(|(name, _)| !name.to_str().unwrap().starts_with("sv.db"));
    files.fold(rows, |all, (name, content)| format!("{all} {}={}", name.display(), String::from_utf8(content).unwrap()))
}

const BEFORE: &str = "1bad,3bad 1.txt=bad 3.txt=bad note.txt=hello";
const AFTER: &str = "1a,9b 1.txt=good 9.txt=good note.txt=hello";

/// What `support/faults.c` does to a command.
#[derive(Debug, Clone, Copy)]
struct Fault<'a> {
    kind: &'a str,
    /// Which change it strikes, counted from `after`.
    at: usize,
    /// An earlier change that fails once, or 0.
    after: usize,
}

/// Runs the command on a copy of the project. `None` if it ended before the fault.
fn strike(original: &Project, arguments: &str, fault: Fault<'_>) -> Option<(Project, Run)> {
    let project = Project::copy_of(original.root());
    let mut command = project.command(arguments);
    command.env("LD_PRELOAD", &*SHIM).env("FAULT", fault.kind).env("FAULT_MARK", "reached");
    command.env("FAULT_AT", fault.at.to_string()).env("FIRST_FAULT_AT", fault.after.to_string());
    let run = Run::of(&mut command);
    assert!([-1, 0, 4, 5].contains(&run.code) && !run.stderr.contains("panicked"), "{fault:?}: {run:#?}");
    std::fs::remove_file(project.path("reached")).ok()?;
    Some((project, run))
}

/// Strikes each change after `after` in turn, and has `check` look at what is left. Gives the number of changes.
fn at_every_point_after(
    original: &Project,
    arguments: &str,
    kind: &str,
    after: usize,
    mut check: impl FnMut(&Project, &Run),
) -> usize {
    let mut fault = Fault { kind, at: 1, after };
    while let Some((project, run)) = strike(original, arguments, fault) {
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&project, &run)));
        assert!(checked.is_ok(), "{fault:?}: {run:#?}");
        fault.at += 1;
    }
    fault.at - 1
}

fn at_every_point(original: &Project, arguments: &str, kinds: &[&str], mut check: impl FnMut(&Project, &Run)) {
    for kind in kinds {
        let points = at_every_point_after(original, arguments, kind, 0, &mut check);
        println!("{arguments}: {kind} at {points} points");
        assert!(points > 5);
    }
}

const ALL_FAULTS: [&str; 5] = ["kill", "full", "readonly", "interrupt", "once"];

/// The exit code must say whether the change was made, unless the command was killed.
#[track_caller]
fn assert_exit_is_true(run: &Run, is_changed: bool) {
    assert!(run.code == -1 || run.code == if is_changed { 0 } else { 4 });
}

#[test]
fn a_capture_or_an_import_is_stored_whole_or_not_at_all() {
    let original = griefed();
    for arguments in ["capture", "import v1.jsonl"] {
        let mut warnings = String::new();
        at_every_point(&original, arguments, &ALL_FAULTS, |project, run| {
            let checked = project.json("verify")["checked"].take();
            assert!(checked == 4 || checked == 3 && !run.stdout.contains("Stored"));
            assert_exit_is_true(run, checked == 4);
            warnings += &run.stderr;
            project.ok("capture");
        });
        assert_has(warnings, "Warning: the change is made, but");
    }
}

#[test]
fn a_capture_of_several_maps_stores_all_of_them_or_none() {
    let original = capturing("ctx.emit({ localId = ctx.map, type = 't' })");
    original.edit("mapledger.toml", "'arena'", "['arena', 'lobby']");
    original.ok("capture");
    at_every_point(&original, "capture", &["once", "kill"], |project, run| {
        let stored = project.version_numbers().len();
        assert!(stored == 2 || stored == 4);
        assert_exit_is_true(run, stored == 4);
    });
}

#[test]
fn a_backup_is_sound_whenever_it_is_cut_short() {
    let project = captured(incompressible_thing());
    for command in ["backup copy", "capture"] {
        project.ok(command);
    }
    let mut journals = 0;
    at_every_point(&project, "backup copy", &["kill", "once"], |project, run| {
        journals += usize::from(project.path("copy/.mapledger/store.db-journal").exists());
        let versions = Project::copy_of(&project.path("copy")).json("verify")["checked"].take();
        assert!(versions == 2 || versions == 1 && run.code != 0);
        project.ok("backup copy");
        assert_eq!(project.json("-C copy verify")["checked"], 2);
    });
    assert!(journals > 1, "{journals}");
}

#[test]
fn a_tag_or_an_export_fails_only_if_it_is_not_there() {
    let original = captured(json!({ "a": {} }));
    at_every_point(&original, "tag good 1", &["once", "readonly"], |project, run| {
        assert_exit_is_true(run, project.run("show good").code == 0);
    });
    let points = at_every_point_after(&original, "export 1 -o v.jsonl", "once", 0, |project, run| {
        assert_exit_is_true(run, project.path("v.jsonl").exists());
    });
    assert!(points >= 4);
}

#[test]
fn output_that_fails_stops_a_change_before_it_is_made_and_is_a_warning_after() {
    let project = griefed();
    let unprinted = |arguments: &str| {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let run = Run::of(project.command(arguments).stdout(full));
        assert_has(&run.stderr, "cannot write to standard output");
        assert_eq!(run.stderr.contains("the change is made"), run.code == 0, "{run:#?}");
        run.code
    };
    for arguments in ["restore 1 --yes", "prune --keep-last 1 --yes", "log", "export 1", "log --json"] {
        assert_eq!(unprinted(arguments), 4, "{arguments}");
    }
    assert_eq!((world(&project).as_str(), project.version_numbers()), (BEFORE, vec![1, 2, 3]));

    for arguments in ["restore 1 --yes --json", "capture", "import v1.jsonl", "tag good 1", "export 1 -o again.jsonl"] {
        assert_eq!(unprinted(arguments), 0, "{arguments}");
    }
    assert_eq!(unprinted("prune --keep-last 1 --yes --json"), 0);
    assert_eq!(world(&project), AFTER);
    assert!(!project.version_numbers().contains(&2));
}

#[test]
fn killed_exports_leave_one_draft_at_most_and_the_next_export_none() {
    let project = captured(json!({ "a": {} }));
    let drafts = || {
        let files = files_in(project.root());
        files.keys().filter(|name| name.extension().is_some_and(|ending| ending == "mapledger-new")).count()
    };
    let mut most_drafts = 0;
    for point in 1..=10 {
        let settings = [("FAULT", "kill"), ("FAULT_AT", &point.to_string()), ("FAULT_MARK", "reached")];
        Run::of(project.command("export 1 -o v.jsonl").env("LD_PRELOAD", &*SHIM).envs(settings));
        most_drafts = most_drafts.max(drafts());
    }
    project.ok("export 1 -o v.jsonl");
    assert_eq!((most_drafts, drafts()), (1, 0));
}

#[test]
fn the_first_capture_leaves_a_store_that_works() {
    at_every_point(&things(json!({ "a": {} })), "capture", &ALL_FAULTS, |project, run| {
        let version = project.json("capture")["version"].take();
        assert!(version == 2 || version == 1 && run.code != 0);
        project.ok("verify");
    });
}

#[test]
fn a_prune_drops_all_that_it_meant_to_or_nothing() {
    let original = griefed();
    let export = original.ok("export 3");
    at_every_point(&original, "prune --keep-last 1 --yes", &ALL_FAULTS, |project, run| {
        let checked = project.json("verify")["checked"].take();
        assert!(checked == 1 || checked == 3);
        assert_exit_is_true(run, checked == 1);
        assert_eq!(project.ok("export 3"), export);
    });
}

const RESTORE: &str = "restore 1 --yes";

/// The world as a game would find it if it started now, without a command's drafts and spares.
fn world_as_left(project: &Project) -> String {
    // Opening the database rolls its journal back, which is the next command's job.
    let state = world(&Project::copy_of(project.root()));
    state.split(' ').filter(|part| !part.starts_with('.')).collect::<Vec<_>>().join(" ")
}

/// Checks what a restore said against what it left, and that the next command ends it. Gives what that one said.
fn check_restore(project: &Project, run: &Run) -> String {
    let left = world_as_left(project);
    let next = project.run("log --json");
    let ended = world(project);
    assert!(next.code == 0 && [BEFORE, AFTER].contains(&ended.as_str()), "{ended}: {next:#?}");
    assert_eq!(pluck(&next.json()["operations"], &["state"]) == ["done"], ended == AFTER);
    assert!(files_in(&project.path(".mapledger")).keys().all(|name| !name.to_str().unwrap().starts_with("journal")));

    assert_eq!(run.stderr.contains("may have changed in part"), run.code == 5);
    assert!(run.code == 4 || !run.stderr.contains("Nothing was changed"));
    match run.code {
        0 => assert_eq!([left, ended], [AFTER; 2]),
        4 => assert_eq!([left, ended], [BEFORE; 2]),
        5 => {
            assert_ne!(left, BEFORE);
            assert_has(&next.stderr, "an interrupted restore was");
        }
        _ => {}
    }
    next.stderr
}

#[test]
fn a_restore_is_completed_or_rolled_back_by_the_next_command_with_its_bindings() {
    let mut notices = String::new();
    at_every_point(&griefed(), RESTORE, &ALL_FAULTS, |project, run| {
        notices += &check_restore(project, run);
        project.ok("verify");
        if world(project) == AFTER {
            project.json("status 1 --exit-code");
            project.ok("undo --yes --id a:1");
        } else {
            project.fails(4, "nothing_to_undo", "undo --yes");
        }
    });
    for notice in ["was rolled back", "was completed"] {
        assert_has(&notices, notice);
    }
}

#[test]
fn a_restore_into_a_database_with_a_write_ahead_log_is_reported_truly() {
    let original = griefed();
    original.database("world/sv.db").execute_batch("PRAGMA journal_mode=WAL").unwrap();
    at_every_point(&original, RESTORE, &["once", "readonly"], |project, run| {
        check_restore(project, run);
    });
}

/// With no database, the journal's own mark is the commit point.
#[test]
fn a_restore_of_files_alone_is_reported_truly_after_one_fault_or_two() {
    let original = adapter(
        "capture = function(ctx)
            for id = 1, 2 do ctx.emit({ localId = id, type = 't', properties = { text = ctx.files.read(id .. '.txt') } }) end
        end,
        update = function(ctx, record) ctx.files.write(record.localId .. '.txt', record.properties.text) end",
    );
    let set_files = |text: &str| {
        original.write("world/1.txt", text);
        original.write("world/2.txt", text);
    };
    set_files("good");
    original.ok("capture");
    set_files("bad");

    let files = |project: &Project| project.read("world/1.txt") + &project.read("world/2.txt");
    let mut codes = BTreeSet::new();
    let mut check = |project: &Project, run: &Run| {
        let left = files(project);
        project.ok("log");
        let ended = files(project);
        match run.code {
            0 => assert_eq!([left, ended], ["goodgood"; 2]),
            4 => assert_eq!([left, ended], ["badbad"; 2]),
            _ => assert!(left != "badbad" && ["badbad", "goodgood"].contains(&ended.as_str())),
        }
        assert_eq!(files_in(&project.path("world")).len(), 3);
        codes.insert(run.code);
    };
    let points = at_every_point_after(&original, RESTORE, "once", 0, &mut check);
    for after in 1..=points {
        if let Some((project, run)) = strike(&original, RESTORE, Fault { kind: "readonly", at: 1, after }) {
            check(&project, &run);
        }
    }
    assert_eq!(codes, BTreeSet::from([0, 4, 5]));
}

#[test]
fn a_full_disk_never_stops_a_rollback() {
    at_every_point(&griefed(), RESTORE, &["full"], |project, run| {
        // SQLite's own rollback rewrites pages in place, which takes no space on a real disk but fails here.
        assert!(run.code != 5 || project.path("world/sv.db-journal").exists());
    });
}

/// The changes of a restore whose failure leaves something to roll back.
fn points_in_mid_commit(original: &Project) -> Vec<usize> {
    let mut points = Vec::new();
    let mut point = 0;
    at_every_point_after(original, RESTORE, "kill", 0, |project, _| {
        point += 1;
        if ![BEFORE, AFTER].contains(&world_as_left(project).as_str()) {
            points.push(point);
        }
    });
    assert!(points.len() > 10);
    points
}

#[test]
fn a_second_fault_in_any_rollback_is_reported_truly_and_left_to_the_next_command() {
    let original = griefed();
    let mut codes = BTreeSet::new();
    for first in points_in_mid_commit(&original) {
        // Neighbouring points roll back alike, so the kinds take turns. The long run tries each at every point.
        for kind in ["once", "kill", "readonly"].iter().cycle().skip(first).take(thoroughness().min(3)) {
            let mut fault = Fault { kind, at: 1, after: first };
            while let Some((project, run)) = strike(&original, RESTORE, fault) {
                let is_decided = files_in(project.root()).keys().any(|name| name.ends_with("verdict.json"));
                println!("{fault:?}: {run:?}");
                check_restore(&project, &run);
                codes.insert(run.code);
                if is_decided {
                    break;
                }
                fault.at += 1;
            }
        }
    }
    assert!(codes.is_superset(&BTreeSet::from([-1, 4, 5])), "{codes:?}");
}

#[test]
fn a_fault_in_the_next_commands_rollback_is_left_to_the_one_after() {
    let original = griefed();
    let at = points_in_mid_commit(&original).pop().unwrap();
    let (crashed, restore) = strike(&original, RESTORE, Fault { kind: "kill", at, after: 0 }).unwrap();
    at_every_point(&crashed, "log", &["once", "kill", "readonly"], |project, run| {
        assert!(run.code != 0 || world_as_left(project) == BEFORE || run.stderr.contains("is still open"));
        check_restore(project, &restore);
        assert_eq!(world(project), BEFORE);
    });
}

#[test]
fn a_file_that_the_game_rewrote_after_the_crash_is_left_alone_and_reported() {
    let mut reports = 0;
    at_every_point(&griefed(), "restore 1 --yes", &["kill"], |project, _| {
        let was_half_done = project.read("world/1.txt") == "good" && !project.path("world/9.txt").exists();
        project.write("world/1.txt", "the game's");
        let next = project.run("log");
        assert_eq!(project.read("world/1.txt"), "the game's");
        assert!(!was_half_done || next.stderr.contains("1.txt has been rewritten since, and was left alone"));
        reports += usize::from(was_half_done);
    });
    assert!(reports > 0);
}

#[test]
fn in_a_read_only_folder_history_can_be_read_and_writes_fail_cleanly() {
    let project = griefed();
    // Root may write anywhere, so it runs the commands as nobody, from a copy that nobody may run.
    let (program, is_root) = (project.path("mapledger"), project.root().metadata().unwrap().uid() == 0);
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_mapledger")).arg(&program).status().unwrap().success());
    let chmod =
        |mode: &str| assert!(Command::new("chmod").args(["-R", mode]).arg(project.root()).status().unwrap().success());
    chmod("a+rX,a-w");
    assert_eq!(project.root().metadata().unwrap().permissions().mode() & 0o222, 0);
    let codes = [
        "log",
        "status 1",
        "export 1",
        "verify",
        "capture",
        "import v1.jsonl",
        "restore 1 --yes",
        "prune --keep-last 1 --yes",
    ]
    .map(|arguments| {
        let mut command = Command::new(&program);
        if is_root {
            command.uid(65534).gid(65534);
        }
        Run::of(command.args(arguments.split(' ')).current_dir(project.root())).code
    });
    chmod("u+w");
    assert_eq!(codes, [0, 0, 0, 0, 4, 4, 4, 4]);
    assert_eq!((world(&project).as_str(), project.version_numbers()), (BEFORE, vec![1, 2, 3]));
}

#[test]
fn a_map_is_captured_whole_or_not_at_all() {
    let (original, map) = village();
    burn_hut(&map);
    at_every_point(&original, "capture", &["kill", "full"], |project, run| {
        let checked = project.json("verify")["checked"].take();
        assert_exit_is_true(run, checked == 2);
        assert_eq!(project.json("status 1")["nodes"]["changed"], 75);
    });
}

#[test]
fn a_stopped_map_and_its_areas_are_restored_all_or_nothing() {
    const AREAS: &str = r#"[{"name":"hut","owner":"ann","pos1":{"x":0,"y":0,"z":0},"pos2":{"x":2,"y":3,"z":2}}]"#;
    for is_lost in [false, true] {
        let (original, map) = village();
        original.edit("mapledger.toml", "'luanti_map'", "'luanti_map', 'luanti_areas'");
        original.write("main/areas.dat", AREAS);
        original.ok("capture");
        let home = map.contents();
        burn_hut(&map);
        let ruin = map.contents();
        original.write("main/areas.dat", "[]");
        if is_lost {
            std::fs::remove_file(original.path("main/map.sqlite")).unwrap();
        }
        at_every_point(&original, "restore 2 --recover --yes", &["kill", "once"], |project, run| {
            let operations = project.json("log")["operations"].take();
            let is_done = operations[0]["state"] == "done";
            assert_exit_is_true(run, is_done);
            assert_eq!(project.read("main/areas.dat").contains("hut"), is_done);
            if is_done || !is_lost {
                assert_eq!(&Map::of(project, "main").contents(), if is_done { &home } else { &ruin });
            } else {
                assert!(!project.path("main/map.sqlite").exists());
            }
        });
    }
}
