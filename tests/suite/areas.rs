//! `luanti_areas` on saved data.

use mapledger::{AdapterFault, Error, SavedWorld, Script};
use proptest::prelude::*;
use serde_json::json;

use crate::common::*;
use crate::support::*;

const LITERAL: &str = r#"local _ = {}
_[1] = "ann"
return {{["owner"] = _[1], ["name"] = "say \"hi\"\
\255", ["pos1"] = {["x"] = 9, ["y"] = 0, ["z"] = 0}, ["pos2"] = {x = -1, y = 4, z = 4}}, nil,
{["owner"] = "bob", ["open"] = true, ["parent"] = 1, ["pos1"] = {x=0,y=0,z=0}, ["pos2"] = {x=1,y=1,z=1}}}"#;
const JSON: &str = r#"[{"owner":"ann","name":"é","pos1":{"x":9.0,"y":0.0,"z":0.0},"pos2":{"x":-1.0,"y":4.0,"z":4.0}},null,
{"owner":"bob","open":true,"parent":1.0,"pos1":{"x":0,"y":0,"z":0},"pos2":{"x":1,"y":1,"z":1}}]"#;

fn areas(content: &str) -> Project {
    let project = Project::empty();
    project.write("town/world.mt", "gameid = minetest\n");
    project.write("town/areas.dat", content);
    project.ok("init town");
    project
}

#[test]
fn both_formats_come_back_with_ids_and_parents_in_the_format_found() {
    for (content, emptied, start) in [(LITERAL, "return {}", "return"), (JSON, "null", "[")] {
        let project = areas(content);
        project.ok("capture --offline");
        assert_eq!(
            pluck(&project.json("show 1")["objects"], &["id", "parent"]),
            ["luanti_areas:1 null", "luanti_areas:3 luanti_areas:1"]
        );
        assert_eq!(project.json("check --roundtrip --offline")["findings"], json!([]));
        project.write("town/areas.dat", emptied);
        project.ok("restore 1 --yes --offline");
        project.ok("capture --offline");
        assert_eq!(project.json("show latest")["objects"], project.json("show 1")["objects"]);
        assert!(std::fs::read(project.path("town/areas.dat")).unwrap().starts_with(start.as_bytes()));
    }
}

#[test]
fn code_and_damage_are_errors_and_recover_mends_them() {
    let project = areas(JSON);
    project.ok("capture --offline");
    for content in [
        "return {print('run')}",
        "return (function() return {} end)()",
        "return {} print('run')",
        "",
        "return {{name = loadstring(\"print('run')\")}}",
        "local _={};_[1]={};_[1].owner=_[1];return {_[1]}",
        &JSON[..50],
        &LITERAL[..60],
    ] {
        project.write("town/areas.dat", content);
        let run = project.run("capture --offline");
        assert!(run.code == 4 && !run.stderr.starts_with("run"), "{content}: {run:?}");
    }
    project.ok("restore 1 --yes --offline --recover");
    project.json("status 1 --offline --exit-code");
}

#[test]
fn every_form_of_the_serializer_reads_alike_and_a_lost_file_comes_back_as_lua() {
    let project = areas(r#"return {{owner="",pos1={x=1,y=2,z=3},pos2={x=1,y=2,z=3},rent=-1/0}}"#);
    project.ok("capture --offline");
    for content in [
        "local _ = {}\n_[1] = {[\"x\"] = 1, [\"y\"] = 2, [\"z\"] = 3}\n\
         return {{[\"owner\"] = \"\", [\"pos1\"] = _[1], [\"pos2\"] = _[1], [\"rent\"] = -inf}}",
        r#"local _={};_[1]={};_[2]="";_[1].x=1;_[1]["y"]=2;_[1].z=3e+0;return {{owner=_[2],pos1=_[1],pos2=_[1],rent=-1/0}}"#,
        r#"r1={};r1.x=1;r1.y=2;r1.z=3;return {[1]={owner="",pos1=r1,pos2=r1,rent=-inf}}"#,
    ] {
        project.write("town/areas.dat", content);
        project.ok("status 1 --offline --exit-code");
    }
    std::fs::remove_file(project.path("town/areas.dat")).unwrap();
    project.ok("restore 1 --yes --offline --recover");
    let written = project.read("town/areas.dat");
    assert!(written.starts_with("return {") && written.contains("-1/0"), "{written}");
}

#[test]
fn cycles_missing_parents_and_nulls_are_restored_as_they_were() {
    let area = |parent: u32| {
        let corner = json!({ "x": 1, "y": 2, "z": 3 });
        json!({ "owner": "ann", "parent": parent, "pos1": corner, "pos2": corner, "members": null, "keys": [null, 1] })
    };
    let tangled = json!([area(2), area(1), area(2), null, area(4), area(6)]);
    let project = areas(&tangled.to_string());
    assert_eq!(project.json("capture --offline")["objects"], 5);
    for griefed in [json!([]), json!([null, area(3), area(2)]), json!([area(9), area(1), area(1), area(5), area(4)])] {
        project.write("town/areas.dat", griefed.to_string());
        project.ok("restore 1 --yes --offline");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&project.read("town/areas.dat")).unwrap(), tangled);
        project.ok("undo --yes --offline");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&project.read("town/areas.dat")).unwrap(), griefed);
    }
}

#[test]
fn the_setting_that_moves_the_file_is_followed_or_warned_of() {
    let project = Project::empty();
    project.write("worlds/town/world.mt", "gameid = minetest\n");
    project.write("worlds/town/areas.dat", "[]");
    project.write("worlds/town/data/plots.dat", JSON);
    project.write("minetest.conf", "areas.filename = worlds/town/data/plots.dat\r\n# areas.filename = other\r\n");
    project.ok("init worlds/town");
    assert_eq!(project.json("capture --offline")["objects"], 2);
    assert!(!project.run("status --offline").stderr.contains("areas.filename"));

    project.write("minetest.conf", format!("areas.filename = {}", project.path("worlds/town/areas.dat").display()));
    for command in ["capture", "status", "restore 1 --yes"] {
        assert_has(project.run(&format!("{command} --offline")).stderr, "set its option `file` to 'areas.dat'");
    }

    project.write("minetest.conf", format!("areas.filename = {}", project.path("shared.dat").display()));
    assert_has(project.run("status --offline").stderr, "outside the world's folder");
    std::fs::remove_file(project.path("mapledger.toml")).unwrap();
    assert_has(project.run("init worlds/town").stderr, "outside the world's folder");
    assert!(!project.read("mapledger.toml").contains("luanti_areas"));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_mangled_file_is_read_or_refused(is_json: bool, edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let (folder, mut bytes) = (Project::empty(), if is_json { JSON } else { LITERAL }.as_bytes().to_vec());
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = if byte < 200 { b"{}[]=,\"\\_19e-. \n"[usize::from(byte) % 16] } else { byte };
        }
        folder.write("areas.dat", bytes);
        match mapledger::take(&mut SavedWorld::new(folder.root(), "town").adapter(Script::bundled("luanti_areas").unwrap())) {
            Ok(snapshot) => prop_assert!(snapshot.records().len() <= 3),
            Err(Error::Adapter(error)) => prop_assert!(error.fault != AdapterFault::Limit && !error.message.contains("attempt to"), "{error}"),
            Err(error) => prop_assert_eq!(error.kind(), "snapshot_validation_failed"),
        }
    }
}
