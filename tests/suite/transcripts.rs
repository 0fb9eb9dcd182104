//! What an admin sees.

use serde_json::json;

use crate::common::*;
use crate::support::*;

#[test]
fn a_grief_from_capture_to_undo() {
    let project = things(json!({ "north": { "ammo": 30, "pos": [0, 0, 0] }, "gate": { "type": "door" }, "well": {} }));
    let mut transcript = project.transcript("capture -m before --tag good");
    project.set(json!({ "north": { "ammo": 5, "pos": [3, 4, 0] }, "gate": { "type": "lamp" }, "junk": {} }));
    for command in [
        "status",
        "restore good --yes",
        "restore good --yes --skip-refused",
        "undo",
        "log",
        "history things:north",
        "show goood",
        "prune --keep-last 1 --dry-run",
    ] {
        transcript += &project.transcript(command);
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn findings_name_the_cause_and_the_cure() {
    insta::assert_snapshot!(Project::copy_of(&in_repository("examples/broken")).transcript("check --roundtrip"));
}

#[test]
fn long_lists_are_cut_with_the_flag_that_shows_all() {
    let project = capturing("for i = 1, 100 do ctx.emit({ localId = i, type = 't' }) end");
    project.ok("capture");
    assert_has(project.ok("show 1"), "... and 70 more; --all shows them");
    assert_eq!(project.ok("show 1 --all").lines().count(), 102);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let project = capturing(
        r"local evil = '\27[2J\r\194\155\127\226\128\174' print(evil) if ctx.files.read('fail') then error(evil) end
        ctx.emit({ localId = evil, type = evil, label = evil, properties = { [evil] = evil .. ctx.files.read('note.txt') } })",
    );
    project.ok("capture");
    project.write("world/note.txt", "changed");
    let mut printed =
        ["show 1", "show 1 --json", "export 1", "status", "plan 1"].map(|command| project.transcript(command)).concat();
    project.write("world/fail", "");
    printed += &project.transcript("capture");
    assert_has(&printed, r"\u{1b}[2J");
    assert!(!printed.contains(|letter: char| letter.is_control() && letter != '\n'), "{printed:?}");
}

#[test]
fn colour_is_for_terminals_and_respects_no_color() {
    let project = captured(json!({}));
    let is_coloured = |settings: &[(&str, &str)]| {
        Run::of(project.command("log").envs(settings.iter().copied())).stdout.contains('\x1b')
    };
    assert!(
        is_coloured(&[("CLICOLOR_FORCE", "1")])
            && !is_coloured(&[])
            && !is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")])
    );
}

#[test]
fn the_demo_leaves_a_project_to_play_in() {
    let folder = Project::empty();
    assert_has(folder.ok("demo"), "Applied and verified 9 steps");
    assert_eq!(steps(&folder.json("-C mapledger-demo undo --yes")).len(), 9);
    folder.fails(2, "usage", "demo mapledger-demo");
    folder.fails(4, "invalid_project", "-C mapledger-demo init");
}

#[test]
fn the_luanti_demo_needs_no_server() {
    let folder = Project::empty();
    assert_has(folder.ok("demo --game luanti"), "96 default:diamond gone");
    assert_eq!(folder.json("-C mapledger-demo status 1")["nodes"]["clusters"][0]["after"]["default:brick"], 27);
    folder.ok("-C mapledger-demo undo --yes");
    assert_eq!(folder.json("-C mapledger-demo status 2")["nodes"]["changed"], 0);
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(Project::empty().ok(&format!("completions {shell}")), "changed-in");
    }
}
