//! `luanti_areas` in a running game, against a stand-in for the mod.

use crate::common::{assert_has, ids, pluck};
use crate::server::{add_mod, running};

#[test]
fn areas_come_back_with_their_ids_and_parents_indexed_and_saved() {
    let (project, mut server) = running(&["luanti_areas"]);
    assert_has(&project.fails(4, "not_ready", "capture")["message"], "areas mod is not loaded");
    add_mod(&project.path("main"), "areas", include_str!("lua/areas.lua"));
    server.restart();
    server.lua("areas:add(1, 'alice') areas:add(4, 'bob') areas:add(2, 'carol', 4) areas:add(5, 'dave', 3)");
    let built = server.lua("return core.write_json(areas.areas)");
    assert_eq!(project.json("capture")["objects"], 4);

    server.lua("areas.areas[4], areas.areas[2], areas.areas[1].owner = nil, nil, 'mallory' areas:add(7, 'mallory')");
    let steps = pluck(&project.json("restore 1 --yes")["steps"], &["op", "id"]);
    assert_eq!(
        steps,
        ["remove luanti_areas:7", "create luanti_areas:4", "create luanti_areas:2", "update luanti_areas:1"]
    );
    assert_eq!(server.lua("return areas.indexed"), "4");
    assert_eq!(project.read("main/areas.dat"), built);
    server.restart();
    project.ok("status 1 --exit-code");
    project.ok("status 1 --exit-code --offline");

    project.ok("migrate 1 --to main --offset 100,0,0 --yes --id luanti_areas:2 --id luanti_areas:4");
    let added = project.json("status 1")["added"].take();
    assert_eq!(ids(&added).len(), 2);
    let child = added.as_array().unwrap().iter().find(|area| area["properties"]["owner"] == "carol").unwrap();
    assert!(ids(&added).iter().any(|id| child["parent"] == **id), "{added:#}");
    assert_eq!(child["properties"]["pos1"]["$vector"][0], 109);
}

#[test]
fn a_parent_that_was_dug_out_from_under_its_child_is_put_back() {
    let (project, mut server) = running(&["luanti_areas"]);
    add_mod(&project.path("main"), "areas", include_str!("lua/areas.lua"));
    server.restart();
    server.lua("areas:add(1, 'alice') areas:add(2, 'bob', 1)");
    project.ok("capture");
    server.lua("areas.areas[1] = nil");
    project.ok("restore 1 --yes");
    project.ok("status 1 --exit-code");
}
