//! `backup`, into a folder.

use serde_json::json;

use crate::support::*;
use crate::watch::{Running, await_line};

#[test]
fn the_copy_is_a_project_and_is_brought_up_to_date() {
    let (project, map) = map::village();
    assert_eq!(project.json("backup copy")["versions"], 1);
    assert_eq!(project.json("backup copy")["sent"], 0);
    map::burn_hut(&map);
    project.ok("capture --tag burnt");
    project.ok("backup copy");
    let expected = ["log", "diff 1 burnt", "verify"].map(|command| (command, project.json(command)));
    std::fs::remove_dir_all(project.path(".mapledger")).unwrap();
    for (command, answer) in expected {
        assert_eq!(project.json(&format!("-C copy {command}")), answer, "{command}");
    }
}

#[test]
fn only_new_pages_are_written_and_decayed_ones_are_mended() {
    let project = captured(incompressible_thing());
    let whole = project.json("backup copy")["sent"].as_u64().unwrap();
    project.ok("capture -m later");
    let file = project.path("copy/.mapledger/store.db");
    let mut decayed = std::fs::read(&file).unwrap();
    decayed[whole as usize / 2] ^= 1;
    std::fs::write(&file, decayed).unwrap();
    assert!(project.json("backup copy")["sent"].as_u64().unwrap() < whole / 4);
    assert_eq!(project.json("-C copy verify"), project.json("verify"));

    std::fs::write(&file, "no database").unwrap();
    project.ok("backup copy");
    assert_eq!(project.json("-C copy verify"), project.json("verify"));
}

#[test]
fn each_copy_is_sound_while_other_commands_write() {
    let project = captured(json!({}));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 0..12 {
                project.set(json!({ "a": { "n": round } }));
                project.ok("capture");
                project.ok("prune --keep-last 3 --yes");
            }
        });
        while !writer.is_finished() {
            let versions = project.json("backup copy")["versions"].take();
            assert_eq!(project.json("-C copy verify")["checked"], versions);
        }
    });
    assert_eq!(project.read("copy/things.lua"), THINGS);
}

#[test]
fn no_damaged_or_other_history_overwrites_it() {
    let project = captured(json!({ "a": {} }));
    project.ok("capture");
    project.ok("backup copy");
    let sound = files_in(&project.path("copy"));
    project.database(".mapledger/store.db").execute_batch("DELETE FROM blocks").unwrap();
    project.fails(3, "history_damaged", "backup copy");
    std::fs::remove_dir_all(project.path(".mapledger")).unwrap();
    project.fails(2, "usage", "backup copy");
    for _ in 0..3 {
        project.ok("capture");
        project.fails(3, "other_history", "backup copy");
    }
    assert_eq!(files_in(&project.path("copy")), sound);
    for taken in ["backup main", "backup .", "backup"] {
        project.fails(2, "usage", taken);
    }
}

#[test]
fn a_copy_leaves_the_servers_notes_alone() {
    let project = captured(json!({}));
    project.edit("mapledger.toml", "path = 'main'", &format!("path = '{}'", project.path("main").display()));
    project.ok("backup copy");
    for number in [1, 2] {
        project.write(&format!("main/data/mapledger_activity/01780315200-00000000{number}.txt"), "\n");
    }
    project.ok("-C copy status");
    assert_eq!(files_in(&project.path("main/data")).len(), 2);
}

#[test]
fn watch_backs_up_on_its_schedule() {
    let project = things(json!({ "a": {} }));
    project.append("mapledger.toml", "[backup]\nto = 'copy'\nevery = '200ms'\n");
    let _watch = Running::start(&project, "watch --every 200ms");
    await_line(&project, "Backed up 1 Version");
    project.set(json!({}));
    await_line(&project, "Backed up 2 Versions");
    assert_eq!(project.json("-C copy verify")["checked"], 2);
}
