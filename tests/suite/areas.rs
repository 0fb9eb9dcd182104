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
