//! What `latest` means when a capture did not see everything, and what is said of the rest.

use serde_json::json;

use crate::common::*;
use crate::support::*;

const RUNS: &str = "id = \"nodes\",";
const NEEDS_THE_GAME: &str = "id = \"nodes\", live_only = true,";

/// A world with `things` and `nodes`, captured as Version 1.
fn with_nodes() -> Project {
    let project = things(json!({ "a": { "hp": 1 } }));
    project.write("nodes.lua", THINGS.replace("things", "nodes"));
    project.write("main/nodes.json", r#"{"chest":{"gold":5}}"#);
    project.edit("mapledger.toml", "['things.lua']", "['things.lua', 'nodes.lua']");
    project.ok("capture");
    project
}

/// Runs a command as on a stopped server, where `nodes` cannot run.
fn offline(project: &Project, command: &str) -> Run {
    project.edit("nodes.lua", RUNS, NEEDS_THE_GAME);
    let run = project.run(command);
    project.edit("nodes.lua", NEEDS_THE_GAME, RUNS);
    assert_eq!(run.code, 0, "{run:#?}");
    run
}

#[test]
fn latest_takes_a_skipped_adapter_from_the_newest_capture_that_has_it() {
    let project = with_nodes();
    project.set(json!({ "a": { "hp": 2 } }));
    assert_has(offline(&project, "capture").stderr, "skipped nodes");
    assert_eq!(offline(&project, "capture --json").json()["skipped"], json!(["nodes"]));
    project.write("main/nodes.json", "{}");
    project.ok("capture --adapter nodes");

    assert_has(project.ok("status"), "Version 3 (nodes from Version 1)");
    let status = project.json("status");
    assert_eq!(ids(&status["removed"]), ["nodes:chest"]);
    assert_eq!(status["borrowed"], json!({ "earlier": { "nodes": 1 } }));
    assert_eq!(project.json("show latest")["borrowed"], json!({ "nodes": 1 }));
    for name in ["latest", "latest~1", "@0s"] {
        assert_eq!(ids(&project.json(&format!("show {name}"))["objects"]), ["nodes:chest", "things:a"]);
    }
    assert_eq!(ids(&project.json("show 3")["objects"]), ["things:a"]);
    assert_has(project.ok("export latest"), "nodes:chest");
    assert_eq!(ids(&project.json("diff latest 4")["removed"]), ["nodes:chest"]);

    assert_eq!(project.json("prune --keep-last 1 --yes")["dropped"], json!([2]));
    assert_eq!(steps(&project.json("restore latest --yes")), ["create nodes:chest"]);
    assert_has(project.run("tag good").stderr, "captured without nodes");
}

#[test]
fn what_one_side_did_not_look_at_is_never_said_to_match() {
    let project = with_nodes();
    project.write("main/nodes.json", "{}");
    project.ok("capture");
    offline(&project, "capture");
    let outputs = [
        offline(&project, "status").stdout,
        offline(&project, "status 2").stdout,
        project.ok("status 3"),
        project.ok("diff 2 3"),
        project.ok("diff latest~1 latest"),
    ];
    for output in outputs {
        assert!(output.contains("not compared: nodes") && !output.contains("No differences"), "{output}");
    }
    assert_eq!(project.json("status 3")["not_compared"], json!(["nodes"]));
    assert_has(project.ok("status"), "No differences.");
    assert_has(offline(&project, "status --adapter things").stdout, "No differences.");
    assert_has(offline(&project, "restore latest --yes").stderr, "skipped nodes");
}

#[test]
fn an_adapter_that_is_taken_out_is_not_missed_until_it_is_put_back() {
    let project = with_nodes();
    project.edit("mapledger.toml", ", 'nodes.lua']", ", ]");
    project.ok("capture");
    assert_has(project.ok("status"), "No differences.");
    project.edit("mapledger.toml", ", ]", ", 'nodes.lua']");
    project.write("main/nodes.json", "{}");
    assert_eq!(ids(&project.json("status")["removed"]), ["nodes:chest"]);
}

#[test]
fn a_borrowed_adapter_gets_the_bindings_of_its_own_version() {
    let project = with_nodes();
    project.edit("mapledger.toml", "options.things = {} # main", "options.nodes = { own_ids = 7 }");
    project.write("main/nodes.json", "{}");
    project.ok("restore 1 --yes");
    offline(&project, "capture");
    assert_eq!(steps(&project.json("restore latest --yes")), [""; 0]);

    project.write("main/nodes.json", r#"{"7":{"gold":0}}"#);
    project.ok("plan latest --out plan.json");
    assert_eq!(steps(&project.json("apply plan.json --yes")), ["update nodes:chest"]);
}

#[test]
fn going_offline_and_back_is_no_change_and_hides_no_wipe() {
    let project = with_nodes();
    assert_has(offline(&project, "capture --if-changed").stdout, "nothing was stored. Skipped: nodes.");
    offline(&project, "capture");
    assert_eq!(project.json("capture --if-changed")["version"], json!(null));
    project.write("main/nodes.json", "{}");
    assert_has(project.run("capture --if-changed").stderr, "restore 1 --adapter nodes");
}

#[test]
fn a_recovery_to_a_version_from_after_the_loss_names_the_one_before() {
    let all = json!({ "a": {}, "b": {}, "c": {} });
    let project = captured(all.clone());
    project.set(json!({}));
    project.ok("capture");
    project.ok("capture");
    assert_has(project.run("restore latest --recover --yes").stderr, "restore 1 --recover");
    assert!(!project.run("restore 1 --recover --yes").stderr.contains("were lost"));
    assert_eq!(project.things(), all);
    project.ok("capture");
    assert!(!project.run("restore latest --recover --yes").stderr.contains("were lost"));
}

#[test]
fn the_history_of_an_id_covers_every_world_that_has_had_it() {
    let project = captured(json!({ "a": {} }));
    project.ok("deploy 1 --to other --yes");
    project.ok("capture --world other");
    let text = project.ok("history things:a");
    assert!(text.contains("on main/arena") && text.contains("on other/arena"), "{text}");
    let history = project.json("history things:a");
    assert_eq!(history["world"], "main");
    assert_eq!(pluck(&history["elsewhere"], &["world", "map"]), ["other arena"]);
    assert_eq!(pluck(&history["elsewhere"][0]["entries"], &["version"]), ["3"]);
    assert_eq!(project.json("history things:a --world other")["elsewhere"], json!([]));
}
