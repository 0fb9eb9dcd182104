//! A spool whose files are in use for a moment, and one that two servers share.

use serde_json::json;

use crate::common::*;
use crate::server::*;

/// Version 1 has 40 crates that are gone since. Each takes a server step of its own to restore.
fn wiped() -> (Project, Server) {
    let project = project(&["gmod_props"], None, "");
    let mut server = Server::start(&project, "");
    server.play("for x = 1, 40 do standin.prop('crate', x, 0, 0) end");
    project.ok("capture");
    server.play("for _, crate in ipairs(standin.find('crate')) do crate:Remove() end");
    project.edit("mapledger.toml", "live = true", "live = true\nbudget_ms = 0.1");
    (project, server)
}

#[test]
fn a_restore_outlasts_reads_writes_listings_and_deletions_that_fail_in_the_game() {
    for period in [2, 3] {
        let (project, mut server) = wiped();
        server.lua(&format!("standin.make_files_flaky({period})"));
        assert_eq!(pluck(&restore(&project, 1)["steps"], &["outcome"]), ["applied"; 40]);
        assert_eq!(server.lua("#standin.find('crate')"), 40);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_restore_outlasts_renames_and_deletions_that_fail_in_the_host() {
    let (project, mut server) = wiped();
    project.write("flaky.c", include_str!("flaky.c"));
    let compiler = std::process::Command::new("cc")
        .args(["-shared", "-fPIC", "-o", "flaky.so", "flaky.c", "-ldl"])
        .current_dir(project.root())
        .status();
    assert!(compiler.unwrap().success());
    let run = Run::of(project.command("restore 1 --yes").env("LD_PRELOAD", project.path("flaky.so")));
    assert_eq!(run.code, 0, "{run:#?}");
    assert!(project.path("failed-rename").exists() && project.path("failed-unlink").exists());
    assert_eq!(server.lua("#standin.find('crate')"), 40);
}

#[test]
fn two_servers_on_one_folder_are_told_of_and_neither_is_written_to() {
    let (project, mut first) = wiped();
    let mut second = Server::start(&project, "");
    for _ in 0..5 {
        let error = project.exits(4, "restore 1 --yes")["error"].take();
        assert_has(&error["message"], "2 servers are running on one folder");
    }
    assert_eq!([first.lua("#standin.find('crate')"), second.lua("#standin.find('crate')")], [json!(0), json!(0)]);
    drop(second);
    restore(&project, 1);
}

#[test]
fn a_server_that_replaces_another_does_not_answer_its_roll_call() {
    let project = project(&["gmod_props"], None, "");
    let answers = |id: &str| {
        let files = std::fs::read_dir(project.path("garrysmod/data/mapledger")).unwrap().flatten();
        files.filter(|file| file.file_name().to_string_lossy().starts_with(&format!("{id}-here"))).count()
    };
    project.write("garrysmod/data/mapledger/a1-rollcall.dat", "");
    let _server = Server::start(&project, "");
    project.ok("capture");
    project.write("garrysmod/data/mapledger/a2-rollcall.dat", "");
    eventually("the later one is answered", || answers("a2") == 1);
    assert_eq!(answers("a1"), 0);
}
