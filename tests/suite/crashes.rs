//! Each command is stopped at each of its changes to a file in turn, by `support/faults.c`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::common::*;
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

/// Runs the command on a copy for each of its changes, and has `check` look at what it left.
fn at_every_point(original: &Project, arguments: &str, faults: &[&str], mut check: impl FnMut(&Project, &Run)) {
    for fault in faults {
        let points = (1..).take_while(|point| {
            let project = Project::copy_of(original.root());
            let settings =
                [("FAULT", fault.to_string()), ("FAULT_AT", point.to_string()), ("FAULT_MARK", "reached".to_owned())];
            let run = Run::of(project.command(arguments).env("LD_PRELOAD", &*SHIM).envs(settings));
            assert!([-1, 0, 4].contains(&run.code) && !run.stderr.contains("panicked"), "{fault} at {point}: {run:#?}");
            let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&project, &run)));
            assert!(checked.is_ok(), "{fault} at {point}: {run:#?}");
            project.path("reached").exists()
        });
        let points = points.count();
        println!("{arguments}: {fault} at {points} points");
        assert!(points > 10);
    }
}

const ALL_FAULTS: [&str; 4] = ["kill", "full", "readonly", "interrupt"];

#[test]
fn a_capture_or_an_import_is_stored_whole_or_not_at_all() {
    let original = griefed();
    for arguments in ["capture", "import v1.jsonl"] {
        at_every_point(&original, arguments, &ALL_FAULTS, |project, run| {
            let checked = project.json("verify")["checked"].take();
            assert!(checked == 4 || checked == 3 && !run.stdout.contains("Stored"));
            project.ok("capture");
        });
    }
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
        let reports_failure = run.code == 4 && !run.stderr.contains("the change is made");
        assert!(checked == 1 && !reports_failure || checked == 3 && (reports_failure || run.code == -1));
        assert_eq!(project.ok("export 3"), export);
    });
}

#[test]
fn a_restore_is_completed_or_rolled_back_by_the_next_command_with_its_bindings() {
    let mut notices = String::new();
    at_every_point(&griefed(), "restore 1 --yes", &ALL_FAULTS, |project, run| {
        let next = project.run("verify");
        assert_eq!(next.code, 0, "{next:#?}");
        notices += &next.stderr;
        if world(project) == AFTER {
            assert!(run.code != 4 || next.stderr.contains("interrupted restore"));
            project.json("status 1 --exit-code");
            project.ok("undo --yes --id a:1");
        } else {
            assert_eq!((world(project).as_str(), run.code == 0), (BEFORE, false));
            project.fails(4, "nothing_to_undo", "undo --yes");
        }
    });
    ["was rolled back", "was completed"].iter().for_each(|notice| assert_has(&notices, notice));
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
