//! Declared stores in the running game.

use crate::common::*;
use crate::server::*;

#[test]
fn a_store_is_captured_and_its_restore_is_refused() {
    let project = project(
        &[],
        None,
        "CREATE TABLE vans(id INTEGER PRIMARY KEY, map, pos); INSERT INTO vans VALUES (1, 'rp_town', '[1 2 3]')",
    );
    project.write("garrysmod/data/lamps/rp_town.txt", r#"[{"pos":"[1 2 3]"},{"pos":"[4 5 6]","n":5.0}]"#);
    project.ok("survey --add");
    project.ok("agent install");
    project.ok("capture --offline");
    let _server = Server::start(&project, "");
    assert_eq!(project.json("capture")["objects"], 3);
    assert_no_difference(&project.json("diff 1 2"));

    let damaged = r#"[{"pos":"[1 2 3]"}]"#;
    project.write("garrysmod/data/lamps/rp_town.txt", damaged);
    let run = project.run("restore 1 --yes");
    assert_ne!(run.code, 0);
    assert_has(run.stdout, "refused, needs_stopped: the game is running: its addon keeps this store in memory");
    assert_eq!(project.read("garrysmod/data/lamps/rp_town.txt"), damaged);
}
