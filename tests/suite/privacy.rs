//! What is made from a world's data is no more open than that data.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::common::*;
use crate::support::*;

fn chmod(project: &Project, name: &str, mode: u32) {
    fs::set_permissions(project.path(name), Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Every right that anything in the state folder gives to its group or to others.
fn granted(project: &Project) -> u32 {
    let state = project.path(".mapledger");
    let mut granted = 0;
    for file in files_in(&state).keys() {
        for path in file.ancestors() {
            granted |= mode(&state.join(path)) & 0o077;
        }
    }
    granted
}

/// A project in which everyone may read everything, whatever the umask.
fn open_project() -> Project {
    let project = captured(json!({ "a": {} }));
    project.write("main/sv.db", "");
    for folder in ["main", "other", ".mapledger"] {
        chmod(&project, folder, 0o755);
    }
    for file in ["main/sv.db", "main/things.json", ".mapledger/store.db"] {
        chmod(&project, file, 0o644);
    }
    project
}

#[test]
fn a_new_history_is_as_private_as_whatever_was_read() {
    for (name, private) in [("main/sv.db", 0o600), ("main", 0o700), ("main/things.json", 0o600), ("other", 0o700)] {
        let project = things(json!({ "a": {} }));
        project.write("main/sv.db", "");
        chmod(&project, name, private);
        project.ok("capture");
        assert_eq!(granted(&project), 0, "{name}");
    }
}

#[test]
fn an_existing_history_is_closed_by_the_next_command_and_never_opened() {
    let project = open_project();
    let modes = || [".mapledger", ".mapledger/store.db"].map(|name| mode(&project.path(name)));
    project.ok("capture");
    assert_eq!(modes(), [0o755, 0o644]);
    for (database, expected) in [(0o640, [0o750, 0o640]), (0o600, [0o700, 0o600]), (0o644, [0o700, 0o600])] {
        chmod(&project, "main/sv.db", database);
        project.ok("log");
        assert_eq!(modes(), expected);
    }
}

#[test]
fn kept_files_are_private_and_the_world_keeps_its_modes() {
    let project = open_project();
    chmod(&project, "main", 0o700);
    project.write("main/things.json", "{ damaged");
    project.ok("restore 1 --recover --yes");
    assert!(project.path(".mapledger/kept/1").is_dir());
    assert_eq!(granted(&project), 0);
    project.ok("undo --yes");
    assert_eq!(mode(&project.path("main/things.json")), 0o644);
}

#[test]
fn files_that_leave_the_project_are_as_private_as_what_they_come_from() {
    let project = open_project();
    project.write("open", "");
    chmod(&project, "open", 0o644);
    project.ok("export 1 -o open");
    assert_eq!(mode(&project.path("open")), 0o644);

    chmod(&project, ".mapledger/store.db", 0o600);
    for command in [
        "export 1 -o export.jsonl",
        "export 1 -o open",
        "delta create 1 1 -o delta.json",
        "delta apply 1 delta.json -o patched.jsonl",
        "plan 1 --out plan.json",
        "plan 1 --html plan.html",
        "status --html status.html",
        "history things:a --html history.html",
    ] {
        project.ok(command);
        assert_eq!(mode(&project.path(command.rsplit(' ').next().unwrap())) & 0o077, 0, "{command}");
    }

    // With no project, it is the files that were read that count.
    fs::remove_file(project.path("mapledger.toml")).unwrap();
    for command in [
        "export export.jsonl -o copy.jsonl",
        "delta create export.jsonl export.jsonl -o of-files.json",
        "diff export.jsonl export.jsonl --html diff.html",
    ] {
        project.ok(command);
        assert_eq!(mode(&project.path(command.rsplit(' ').next().unwrap())) & 0o077, 0, "{command}");
    }
}
