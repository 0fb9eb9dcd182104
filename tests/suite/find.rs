//! Searching all history. `suggestions` runs the commands that it prints.

use mapledger::{FindRequest, Record, Selection, Settings, Store, Workspace};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

const NONE: [&str; 0] = [];

fn captures(states: &[Value]) -> Project {
    let project = things(json!({}));
    for state in states {
        project.set(state.clone());
        project.ok("capture");
    }
    project
}

/// Each object as its id, its stays, and the Version to restore.
fn summary(found: &Value) -> Vec<String> {
    let line = |object: &Value| {
        let stay =
            |stay: &Value| format!("{}..{}", stay["came"]["version"], stay["went"]["version"]).replace("null", "");
        let stays: Vec<String> = object["stays"].as_array().unwrap().iter().map(stay).collect();
        format!("{} {} from {}", object["id"].as_str().unwrap(), stays.join(","), object["restore_from"])
    };
    found["objects"].as_array().unwrap().iter().map(line).collect()
}

fn find(project: &Project, arguments: &str) -> Vec<String> {
    summary(&project.json(&format!("find {arguments}")))
}

#[test]
fn it_says_when_each_object_came_and_went_and_what_brings_it_back() {
    let project = things(json!({}));
    project.edit("things.lua", "localId = key,", "localId = key, label = thing.name,");
    let sign = |text: &str| json!({ "lines": [{ "text": text }], "pos": [1, 2, 3] });
    for state in [
        json!({ "sign": sign("to let"), "shop": { "name": "Bob's shop" }, "bobcat": {}, "well": { "bob": 1 } }),
        json!({ "sign": sign("BOB lives here"), "shop": { "name": "Bob's shop" }, "bobcat": {} }),
        json!({ "sign": sign("BOB lives here"), "bobcat": {} }),
        json!({ "sign": sign("defaced"), "bobcat": {} }),
    ] {
        project.set(state);
        project.transcript("capture");
    }
    insta::assert_snapshot!(project.transcript("find bob") + &project.transcript("find alice"));

    let found = project.json("find lives");
    let when = |version: u32| json!({ "version": version, "time": "2026-06-01T12:00:00.000+00:00" });
    let expected = json!({
        "id": "things:sign", "world": "main", "map": "arena", "type": "thing", "label": null,
        "transform": { "pos": [1, 2, 3] },
        "matches": [{ "path": "properties.lines[1].text", "text": "BOB lives here" }],
        "present": true, "stays": [{ "came": when(1), "went": null }], "lost_text": when(4),
        "restore_from": 3, "command": "mapledger restore 3 --id 'things:sign' --keep-added",
    });
    assert_eq!(found, json!({ "objects": [expected] }));
    let workspace = Workspace::open(project.root(), Settings::default()).unwrap();
    let answer = workspace.find(&Selection::default(), &FindRequest::new("bob")).unwrap();
    assert_eq!(summary(&serde_json::to_value(answer).unwrap()), find(&project, "bob"));
    assert_eq!(Run::of(project.command("find").arg("")).code, 2);
}

#[test]
fn letter_case_and_the_encoding_of_accents_mean_nothing_in_any_script() {
    let project = captured(json!({
        "ru": { "text": "Магазин" }, "de": { "text": "Hauptstraße" }, "el": { "text": "ΟΔΟΣΤΡΩΜΑ" },
        "fr": { "text": "Cafe\u{301}" }, "glob": { "text": "50% [a*b]" },
    }));
    for (text, id) in [("мАГАЗ", "ru"), ("STRASSE", "de"), ("οδος", "el"), ("CAFÉ", "fr"), ("[A*", "glob")] {
        assert_eq!(find(&project, text), [format!("things:{id} 1.. from 1")], "{text}");
    }
    assert_eq!(find(&project, "h*e"), NONE);
}

#[test]
fn a_secret_is_neither_shown_nor_searched_in_any_version() {
    let by_adapter = |project: &Project| project.edit("things.lua", "capture =", "secret = { 'code' }, capture =");
    let by_project =
        |project: &Project| project.edit("mapledger.toml", "path = 'main'", "path = 'main'\nsecret = ['code']");
    for mark in [&by_adapter as &dyn Fn(&Project), &by_project] {
        let project = things(json!({ "door": { "Code": "hunter2", "pad": { "code": ["hunted"] }, "note": "vault" } }));
        project.edit("things.lua", "localId = key,", "localId = key, label = thing.Code,");
        project.ok("capture");
        mark(&project);
        project.set(json!({}));
        project.ok("capture");

        for probe in ["hunt", "hunter2", "***", "door --where Code=h*", "door --where pad.code[1]=h*"] {
            assert_eq!(find(&project, probe), NONE, "{probe}");
        }
        let shown = project.ok("find vault --all") + &project.ok("find vault --json");
        assert!(shown.contains("things:door") && !shown.contains("hunt"), "{shown}");
        assert_has(project.run("show 1 --where Code=h*").stderr, "`Code` is secret, so no glob matches it");
    }
}

#[test]
fn safety_versions_are_searched_but_a_capture_is_the_better_one_to_restore() {
    let project = captured(json!({ "bench": { "hp": 1 }, "bench2": {} }));
    project.set(json!({ "bench": { "hp": 0 }, "bench3": {} }));
    project.ok("restore 1 --yes");
    project.set(json!({ "bench2": {} }));
    project.ok("capture");
    assert_eq!(
        find(&project, "bench"),
        ["things:bench 1..3 from 1", "things:bench2 1.. from 3", "things:bench3 2..3 from 2"]
    );
}

#[test]
fn an_object_has_not_gone_until_a_version_has_looked_for_it() {
    let (near, far) = (json!({ "pos": [1, 1, 1] }), json!({ "pos": [50, 1, 1] }));
    let project = captured(json!({ "near": near, "far": far }));
    project.edit("mapledger.toml", "['things.lua']", "['things.lua', 'b.lua']");
    project.write("b.lua", "return { id = 'b', scope = 'persistent', capture = function() end }");
    project.options("main", "cover = 10");
    for command in ["capture", "capture --adapter b", "export 1 --id nothing -o part.jsonl", "import part.jsonl"] {
        project.ok(command);
    }
    assert_eq!(find(&project, "things"), ["things:far 1.. from 1", "things:near 1.. from 2"]);

    project.options("main", "");
    project.set(json!({ "near": near }));
    project.ok("capture");
    assert_eq!(find(&project, "things"), ["things:far 1..5 from 1", "things:near 1.. from 5"]);
}

#[test]
fn in_a_new_session_an_id_is_another_object() {
    let project = things(json!({ "a": {} }));
    project.edit("things.lua", "\"persistent\"", "\"session\"");
    project.ok("capture");
    project.ok("capture");
    assert_eq!(find(&project, "things:a"), ["things:a 1..2 from 1", "things:a 2.. from 2"]);
}

#[test]
fn it_covers_every_world_and_map_unless_it_is_narrowed() {
    let project = captures(&[json!({ "a": { "type": "door" }, "b": { "hp": 5 } })]);
    project.write("other/things.json", r#"{"a":{}}"#);
    project.ok("capture --world other");
    project.ok("capture --map island");
    let places = |flags: &str| pluck(&project.json(&format!("find s:a {flags}"))["objects"], &["world", "map"]);
    assert_eq!(places(""), ["main arena", "other arena", "main island"]);
    assert_eq!(places("--world other"), ["other arena"]);
    assert_eq!(places("--map ISLAND"), ["main island"]);
    assert_eq!(places("--type door --map arena"), ["main arena"]);
    assert_eq!(find(&project, "things --where hp=5 --map arena"), ["things:b 1.. from 1"]);
    assert_ne!(project.run("find a --adapter thnigs").code, 0);
    assert_eq!(find(&things(json!({})), "a"), NONE);
}

#[test]
fn damage_is_named_and_the_other_versions_are_searched() {
    let project = captures(&[json!({ "a": {} }), json!({ "a": {}, "b": {} })]);
    project.database(".mapledger/store.db").execute("UPDATE blocks SET sealed = x'00' WHERE number = 2", []).unwrap();
    project.set(json!({}));
    project.ok("capture");
    let run = project.run("find things --json");
    assert_eq!(run.code, 4);
    assert_eq!(summary(&run.json()), ["things:a 1..3 from 1"]);
    assert_has(run.stderr, "may lack Version 2");
}

proptest! {
    #![proptest_config(seeded(4))]

    /// The histories are long enough to have several keyframes.
    #[test]
    fn it_agrees_with_reading_every_version(states in vec(btree_map(0..8_u8, 0..12_u8, 0..8), 100..130)) {
        let project = things(json!({}));
        let mut store = Store::open(project.path(".mapledger/store.db")).unwrap();
        for state in &states {
            let record = |(id, text)| Record::new(format!("a:{id}"), "t").with("text", format!("<{text}>"));
            store.save("newest", &snapshot(state.iter().map(record))).unwrap();
        }
        let mut expected = Vec::new();
        for id in 0..8 {
            let Some(last) = states.iter().rposition(|state| state.get(&id) == Some(&0)) else { continue };
            let mut stays = String::new();
            let mut was_there = false;
            for (version, state) in (1..).zip(&states) {
                match (was_there, state.contains_key(&id)) {
                    (false, true) => stays += &format!(",{version}.."),
                    (true, false) => stays += &version.to_string(),
                    _ => {}
                }
                was_there = state.contains_key(&id);
            }
            expected.push(format!("a:{id} {} from {}", &stays[1..], last + 1));
        }
        prop_assert_eq!(find(&project, "<0>"), expected);
    }
}
