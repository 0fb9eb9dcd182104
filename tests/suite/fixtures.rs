//! A fixture's made-up objects never pass for a world's.

use crate::common::*;

fn lamps(settings: &str) -> Project {
    let project = Project::new(&format!("[worlds.main]\nmap = 'arena'\n{settings}\n"));
    project.ok("adapter new lamps");
    project
}

#[test]
fn a_live_worlds_fixture_serves_the_check_alone() {
    let project = lamps("live = true");
    assert_eq!(project.json("check --roundtrip --offline")["adapters"][0], "lamps");
    assert_eq!(project.json("adapter list")["adapters"][0]["id"], "lamps");
    project.fails(4, "not_ready", "capture --offline");
    assert!(project.version_numbers().is_empty());
}

#[test]
fn a_version_over_a_fixture_says_so_wherever_it_is_used() {
    let project = lamps("");
    assert_has(project.ok("capture"), "of main/arena, over a fixture: 2 objects");
    assert_has(project.ok("log"), "(over a fixture)");
    assert_eq!(project.json("log")["versions"][0]["fixture"], true);

    project.append("mapledger.toml", "[worlds.real]\nmap = 'arena'\nadapters = ['real.lua']\n");
    project.write("real.lua", "LampsObjects = {}\n".to_owned() + &project.read("adapters/lamps.lua"));
    assert_has(&project.json("deploy 1 --to real --dry-run")["warnings"][0], "Version 1 was taken over a fixture");
}

#[test]
fn a_restore_that_reaches_no_file_or_row_is_not_called_verified() {
    let project = lamps("");
    project.ok("capture");
    project.edit("fixture.lua", "brightness = 80", "brightness = 5");
    let run = project.run("restore 1 --yes");
    assert_has(&run.stdout, "Ran 1 step, but nothing was saved.");
    assert_has(&run.stderr, "no file and no row");
    assert!(run.code == 0 && !run.stdout.contains("verified"));
    assert_eq!(project.json("restore 1 --yes")["only_in_memory"], true);
}
