//! What filters accept, and what they say when they select nothing.

use mapledger::{Filter, Record, Value};
use serde_json::json;

use crate::common::*;
use crate::support::*;

fn griefed() -> Project {
    let project = captured(json!({
        "north": { "Model": "crate", "Color": { "r": 255 }, "pos": [0, 0, 0] },
        "south": { "Model": "barrel", "pos": [-120.5, 64, 12] },
        "a[1]": { "type": "door" },
    }));
    project.set(json!({}));
    project
}

#[test]
fn a_filter_that_selects_nothing_says_so_and_why_in_every_command() {
    let project = griefed();
    project.ok("capture");
    for (filter, reason) in [
        ("--where model=crate", "no object has the property `model` (did you mean `Model`?)"),
        ("--where color.r=255", "(did you mean `Color.r`?)"),
        ("--where Model=box", "no object's `Model` is `box`"),
        ("--type Door", "no object has the type `Door` (did you mean `door`?)"),
        ("--id north", "nothing has the id north (did you mean `things:north`?)"),
        ("--id turrets:*", "nothing has the id turrets:*"),
        ("--near 300,400,0,10", "the nearest object to (300, 400, 0) is 500 away"),
        ("--changed-in 1..1", "nothing differs between those Versions"),
        ("--type door --where Model=crate", "no object meets all of its conditions"),
    ] {
        for command in ["restore 1 --yes", "status 1 --exit-code", "diff 1 2", "deploy 1 --to other --yes", "show 1"] {
            let run = project.run(&format!("{command} {filter}"));
            assert_eq!(run.code, 0, "{command} {filter}: {run:#?}");
            assert_has(&run.stderr, "the filter selects nothing");
            assert_has(&run.stderr, reason);
            assert!(!run.stdout.contains("already matches") && !run.stdout.contains("No differences"), "{run:#?}");
        }
    }
    assert_has(&project.json("plan 1 --type Door")["warnings"][0], "selects nothing");

    project.ok("plan 1 --out plan.json");
    assert_has(project.ok("apply plan.json --yes --type Door"), "the filter selects nothing");
    assert_has(project.ok("migrate 1 --to other --yes --type Door"), "the filter selects nothing");
    project.ok("restore 1 --yes");
    assert_has(project.ok("undo --yes --type Door"), "the filter selects nothing");
    // What is selected and unchanged does match.
    assert_has(project.ok("restore 1 --yes --type door"), "already matches");
    assert_has(project.ok("diff 1 1 --type door"), "No differences");
}

#[test]
fn a_point_outside_the_cover_is_not_said_to_match() {
    let project = capturing(
        "ctx.cover({ 0, 0, 0 }, { 10, 10, 10 }) ctx.emit({ localId = 1, type = 't', transform = { pos = { 5, 5, 5 } } })",
    );
    project.ok("capture");
    let outside = project.run("restore 1 --yes --near 500,0,0,20");
    assert_has(outside.stdout, "the filter selects nothing");
    assert_has(outside.stderr, "(500, 0, 0) is outside what adapter a covers");
    // The sphere reaches an object, but its centre was not looked at.
    assert_has(project.run("status --near 20,5,5,30").stderr, "outside what adapter a covers");
}

#[test]
fn ids_come_from_a_file_as_editors_save_it_and_an_empty_one_selects_nothing() {
    let project = griefed();
    let utf_16: Vec<u8> = "\u{feff}things:north\r\nthings:a[1]\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let untidy = "\u{feff}things:north \r\n\r\n things:a[1]\r\n";
    let joined = "\u{feff}things:north\u{feff}things:a[1]";
    for content in [b"things:north\nthings:a[1]", untidy.as_bytes(), joined.as_bytes(), &utf_16] {
        project.write("ids.txt", content);
        assert_eq!(steps(&project.json("plan 1 --ids-from ids.txt")), ["create things:a[1]", "create things:north"]);
    }
    assert_eq!(steps(&project.json("plan 1 --ids-from ids.txt --id things:s*")).len(), 3);

    project.write("ids.txt", "things:north\nthings:nroth\n");
    assert_has(project.run("plan 1 --ids-from ids.txt").stderr, "nothing has the id things:nroth");
    project.write("ids.txt", "\n");
    assert_has(project.run("restore 1 --yes --ids-from ids.txt").stderr, "the list of ids is empty");
    assert_eq!(project.things(), json!({}));
    project.fails(4, "io", "plan 1 --ids-from nowhere.txt");
}

#[test]
fn a_point_may_be_typed_as_the_games_print_it() {
    let project = griefed();
    let near = |text: &str| Run::of(project.command("plan 1 --json --near").arg(text));
    for text in ["-120.5,64,12,5", "-120.500000 64.000000 12.000000 5", "-120.5 64 12, 5", "(-120.5, 64, 12),5"] {
        assert_eq!(steps(&near(text).json()), ["create things:south"], "{text}");
    }
    for text in ["1 2 3", "1,,2,3,4", "1 2 3 4 5", "1 2 3 nan"] {
        assert_eq!(near(text).code, 2, "{text}");
    }
}

#[test]
fn where_compares_angles_as_a_diff_does() {
    let project = Project::empty();
    let turned = Record::new("a:1", "t").with("f", Value::Angle([0.0, 270.0, 0.0]));
    let moved = Record::new("a:2", "t").with("f", Value::Vector([0.0, 270.0, 0.0]));
    snapshot([turned, moved]).write(std::fs::File::create(project.path("s.jsonl")).unwrap()).unwrap();
    assert_eq!(ids(&project.json("show s.jsonl --where f=0,-90,0")["objects"]), ["a:1"]);
    assert_eq!(ids(&project.json("show s.jsonl --where f=0,270,0")["objects"]), ["a:1", "a:2"]);
    assert!(Filter::default().ids(["a:1", "a:["]).is_err());
}

#[test]
fn where_takes_globs_and_a_value_that_looks_like_one_still_matches_itself() {
    let project = captured(json!({
        "a": { "v": "models/props/bench01.mdl" }, "b": { "v": "[VIP] Bob" }, "c": { "v": "[VIP" },
        "d": { "v": "models\\crate.mdl" }, "e": { "v": 150 }, "f": { "v": "two\nlines" }, "g": {},
    }));
    for (pattern, expected) in [
        ("*bench*", "a"),
        ("*.mdl", "ad"),
        ("*{bench0?,crate}.mdl", "ad"),
        ("*BENCH*", ""),
        ("bench", ""),
        ("[VIP] Bob", "b"),
        ("[VIP", "c"),
        ("\\[VIP*", "bc"),
        ("models\\crate.mdl", "d"),
        ("1*", "e"),
        ("two*s", "f"),
        ("*", "abcdef"),
    ] {
        let shown = Run::of(project.command("show --json --where").arg(format!("v={pattern}"))).json();
        assert_eq!(ids(&shown["objects"]).concat().replace("things:", ""), expected, "{pattern}");
    }
    assert_has(project.run("show --where v=x*").stderr, "no object's `v` matches `x*`");
    project.set(json!({}));
    assert_eq!(steps(&project.json("restore 1 --yes --where v=*bench*")), ["create things:a"]);
}

#[test]
fn a_misspelt_map_is_warned_of_with_the_near_match() {
    let project =
        capturing("if ctx.map == 'arena' or ctx.map == 'island' then ctx.emit({ localId = 1, type = 't' }) end");
    for command in ["capture", "capture", "log", "status"] {
        assert_has(project.run(&format!("{command} --map arnea")).stderr, "did you mean `arena`?");
    }
    assert_has(project.run("capture --map volcano").stderr, "the map `volcano` is not in mapledger.toml");
    assert_eq!(project.run("capture --map island").stderr, "");
    assert_has(project.run("capture --map islnad").stderr, "did you mean `island`?");
    assert_has(project.run("migrate latest --map island --to-map arnea --dry-run").stderr, "did you mean `arena`?");
}
