use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

const BASE: &str = r#"{"mapledger":1,"map":"m","adapters":{"a":{"scope":"persistent"}},"resources":{"a:score":1}}
{"id":"a:z","type":"t","label":"Z","properties":{"hp":1,"old":true}}
{"id":"a:m","type":"t"}
{"id":"a:child","type":"t","parent":"a:m"}
"#;

/// A folder that is no project.
fn files(delta: Value) -> Project {
    let (folder, mut delta) = (Project::empty(), delta);
    (delta["mapledger"], delta["kind"]) = (json!(1), json!("delta"));
    folder.write("base.jsonl", BASE);
    folder.write("d.json", delta.to_string());
    folder
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_result_keeps_the_baselines_order_with_parents_first() {
    let folder = files(json!({
        "created": [{ "id": "a:b", "type": "t", "parent": "a:a" }, { "id": "a:a", "type": "t" }, { "id": "a:m", "type": "new" }],
        "modified": [
            { "id": "a:b", "set": { "label": "B" } },
            { "id": "a:z", "unset": ["label"], "properties": { "set": { "hp": 2 }, "unset": ["old"] } },
        ],
        "resources": { "set": { "a:level": 2 }, "unset": ["a:score"] },
    }));
    let result = lines(&folder.ok("delta apply base.jsonl d.json --strict"));
    assert_eq!(result[0]["resources"], json!({ "a:level": 2 }));
    assert_eq!(pluck(&json!(result[1..]), &["id", "type"]), ["a:z t", "a:m new", "a:child t", "a:a t", "a:b t"]);
    assert_eq!(
        (&result[1], &result[5]["label"]),
        (&json!({ "id": "a:z", "type": "t", "properties": { "hp": 2 } }), &json!("B"))
    );
    assert_eq!(folder.read("base.jsonl"), BASE);
}

#[test]
fn what_cannot_be_resolved_is_listed_or_with_strict_an_error() {
    let folder = files(json!({
        "base": "another", "destroyed": ["a:ghost", "a:m"],
        "modified": [{ "id": "a:phantom" }, { "id": "a:z", "properties": { "unset": ["absent"] } }],
    }));
    let run = folder.run("delta apply base.jsonl d.json");
    assert_eq!((run.code, run.stderr.lines().count()), (0, 5));
    ["base", "a:ghost", "a:phantom", "properties.absent", "a:child parent"]
        .iter()
        .for_each(|skip| assert_has(&run.stderr, skip));
    assert_eq!(lines(&run.stdout)[2], json!({ "id": "a:child", "type": "t", "properties": {} }));
    assert_eq!(
        folder.fails(4, "delta_conflict", "delta apply base.jsonl d.json --strict -o out.jsonl")["issues"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert!(!folder.path("out.jsonl").exists());
}

#[test]
fn an_input_is_never_the_output() {
    let folder = files(json!({}));
    folder.fails(2, "usage", "delta apply base.jsonl d.json -o base.jsonl");
    assert_eq!(folder.read("base.jsonl"), BASE);
}

#[test]
fn deltas_between_versions_chain_and_keep_moves_within_the_tolerance() {
    let project = captured(json!({ "a": { "pos": [0, 0, 0] } }));
    for (version, x) in [(2, 0.004), (3, 0.008)] {
        project.set(json!({ "a": { "pos": [x, 0, 0] } }));
        project.ok("capture");
        project.ok(&format!("delta create {} {version} -o {version}.json", version - 1));
    }
    assert_eq!(project.ok("delta apply 1 2.json 3.json --strict"), project.ok("export 3"));
    project.fails(4, "delta_conflict", "delta apply 1 3.json --strict");
}
