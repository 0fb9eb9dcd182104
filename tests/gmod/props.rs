//! `gmod_props`: the props that players spawn.

use serde_json::{Value, json};

use crate::common::*;
use crate::server::*;

const DRESSED: &str = "local crate = standin.prop('crate', 0.5, -20, 300)
  crate:SetAngles(Angle(10, 20, 30)) crate:SetColor(Color(1, 2, 3, 4)) crate:SetRenderMode(1) crate:SetSkin(2)
  crate:SetMaterial('metal') crate:SetSubMaterial(0, 'wood') crate:SetSubMaterial(31, 'glass') crate:SetBodygroup(2, 5)";
const FAMILY: &str = "local cart, lamp, bulb = standin.prop('cart', 0, 0, 0), standin.prop('lamp', 0, 0, 10), standin.prop('bulb', 0, 0, 20)
  lamp:SetParent(cart) bulb:SetParent(lamp)";
const FAMILY_HOLDS: &str = "local one = standin.one
  return { one('lamp'):GetParent() == one('cart'), one('bulb'):GetParent() == one('lamp'), one('cart'):GetPos(), one('bulb'):GetPos() }";

fn captured(scene: &str) -> (Project, Server) {
    let project = project(&["gmod_props"], None, "");
    let mut server = Server::start(&project, "");
    server.play(scene);
    project.ok("capture");
    (project, server)
}

/// The only object of a Version, without its id.
fn only_object(project: &Project, version: &str) -> Value {
    let [mut object]: [Value; 1] =
        serde_json::from_value(project.json(&format!("show {version}"))["objects"].take()).unwrap();
    object.as_object_mut().unwrap().remove("id");
    object
}

/// Imports an edited export of Version 1.
fn edited(project: &Project, edits: &[(&str, &str)]) -> u32 {
    project.ok("export 1 -o edited.jsonl");
    edits.iter().for_each(|(old, new)| project.edit("edited.jsonl", old, new));
    project.json("import edited.jsonl")["version"].as_u64().unwrap() as u32
}

#[test]
fn every_field_is_captured_and_comes_back_in_a_new_prop() {
    let (project, mut server) = captured(DRESSED);
    let expected = json!({
        "type": "prop_physics", "label": "crate",
        "transform": { "pos": [0.5, -20, 300], "ang": [10, 20, 30] },
        "bounds": { "min": [-7.5, -28, 300], "max": [8.5, -12, 316] },
        "properties": {
            "model": "models/crate.mdl", "color": { "r": 1, "g": 2, "b": 3, "a": 4 }, "renderMode": 1, "skin": 2,
            "material": "metal", "submaterials": { "$table": [[0, "wood"], [31, "glass"]] },
            "bodygroups": { "$table": [[2, 5]] }, "frozen": true,
        },
    });
    assert_eq!(only_object(&project, "1"), expected);
    server.play("standin.one('crate'):Remove()");
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op", "id", "present"]), ["create gmod_props:6 gmod_props:7"]);
    assert_no_difference(&project.json("status 1"));
    project.ok("capture");
    assert_eq!(only_object(&project, "latest"), expected);
}

#[test]
fn every_field_is_put_back_in_place() {
    let (project, mut server) = captured(DRESSED);
    server.play(
        "local crate = standin.one('crate')
         crate:SetPos(Vector()) crate:SetAngles(Angle()) crate:SetColor(Color(9, 9, 9)) crate:SetRenderMode(0)
         crate:SetSkin(0) crate:SetMaterial('') crate:SetSubMaterial(0, '') crate:SetSubMaterial(4, 'mud')
         crate:SetBodygroup(2, 0) crate:SetBodygroup(0, 1) crate:GetPhysicsObject():EnableMotion(true)",
    );
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op", "id", "present"]), ["update gmod_props:6 null"]);
    project.ok("capture");
    assert_eq!(only_object(&project, "latest"), only_object(&project, "1"));
    project.ok("undo --yes");
    assert_eq!(server.lua("standin.one('crate'):GetPhysicsObject():IsMoveable()"), true);
}

#[test]
fn a_family_is_recreated_and_moved_and_undone() {
    let (project, mut server) = captured(FAMILY);
    server.play("standin.one('cart'):Remove()");
    restore(&project, 1);
    assert_eq!(server.lua(FAMILY_HOLDS), json!([true, true, [0, 0, 0], [0, 0, 20]]));

    server.play("standin.one('cart'):SetPos(Vector(50, 0, 0))");
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op"]), ["update"; 3]);
    assert_eq!(server.lua(FAMILY_HOLDS), json!([true, true, [0, 0, 0], [0, 0, 20]]));
    project.ok("undo --yes");
    assert_eq!(server.lua(FAMILY_HOLDS), json!([true, true, [50, 0, 0], [50, 0, 20]]));
}

#[test]
fn a_prop_is_taken_off_a_parent_that_is_to_go() {
    let (project, mut server) = captured("standin.prop('crate', 1, 2, 3)");
    server.play("standin.one('crate'):SetParent(standin.prop('junk', 0, 0, 0))");
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op"]), ["update", "remove"]);
    assert_eq!(server.lua("{ standin.one('crate'):GetCreationID(), #standin.find('junk') }"), json!([6, 0]));
    project.ok("undo --yes");
    assert_eq!(server.lua("standin.one('crate'):GetParent() == standin.one('junk')"), true);
}

#[test]
fn another_model_takes_a_new_entity_which_keeps_the_children() {
    let light = "local light = ents.Create('gmod_light') light:SetModel('models/light.mdl') light:SetParent(cart)";
    let (project, mut server) = captured(&format!("{FAMILY} {light}"));
    let version = edited(&project, &[("models/cart.mdl", "models/truck.mdl")]);
    assert_eq!(pluck(&restore(&project, version)["steps"], &["op"]), ["update"]);
    let truck = "local one = standin.one
      return { #standin.find('cart'), one('lamp'):GetParent() == one('truck'), one('light'):GetParent() == one('truck') }";
    assert_eq!(server.lua(truck), json!([0, true, true]));
    project.ok("undo --yes");
    assert_eq!(server.lua(FAMILY_HOLDS), json!([true, true, [0, 0, 0], [0, 0, 20]]));
}

#[test]
fn map_entities_and_permaprops_are_never_captured_or_removed() {
    let (project, mut server) = captured("standin.prop('saved', 1, 1, 1).PermaProps = true");
    assert_eq!(project.json("show 1")["objects"], json!([]));
    server.play(
        "local junk = standin.prop('junk', 0, 0, 0)
         standin.one('saved'):SetParent(junk) standin.one('map_bench'):SetParent(junk)",
    );
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op"]), ["remove"]);
    assert_eq!(
        server.lua("{ #standin.find('junk'), #standin.find('saved'), #standin.find('map_bench') }"),
        json!([0, 1, 1])
    );
}

#[test]
fn slots_that_removals_free_are_used_and_the_limit_is_never_reached() {
    let (project, mut server) = captured("for x = 1, 3 do standin.prop('crate', x, 0, 0) end");
    let swap = "for _, crate in ipairs(standin.find('crate')) do crate:Remove() standin.prop('junk', 0, 0, 0) end";
    server.play(swap);
    server.lua("standin.other_edicts = 8000 - #ents.GetAll()");
    restore(&project, 1);
    assert_eq!(server.lua("{ #standin.find('crate'), #standin.find('junk') }"), json!([3, 0]));

    server.play(&format!("{swap} standin.other_edicts = standin.other_edicts + 1"));
    let report = project.exits(5, "restore 1 --yes");
    assert_has(&report["steps"][5]["error"], "too near its entity limit");
    assert_eq!(server.lua("{ #standin.find('crate'), ents.GetEdictCount() }"), json!([2, 8000]));
}

#[test]
fn a_model_that_the_server_lacks_fails_only_its_own_step() {
    let (project, mut server) = captured("standin.prop('crate', 0, 0, 0) standin.prop('barrel', 0, 0, 0)");
    server.play(
        "standin.one('crate'):Remove() standin.one('barrel'):Remove() standin.missing_model = 'models/crate.mdl'",
    );
    let report = project.exits(5, "restore 1 --yes");
    assert_eq!(pluck(&report["steps"], &["outcome"]), ["failed", "applied"]);
    assert_has(&report["steps"][0]["error"], "has no prop models/crate.mdl");
}

#[test]
fn after_a_restart_the_old_ids_are_refused() {
    let (project, server) = captured("standin.prop('crate', 0, 0, 0)");
    drop(server);
    let mut server = Server::start(&project, "");
    server.play("standin.prop('barrel', 0, 0, 0)");
    let plan = project.json("plan 1");
    assert_eq!(pluck(&plan["refused"], &["id", "reason"]), ["gmod_props:6 cross_session"]);
    assert_eq!(plan["steps"], json!([]));
    project.exits(3, "restore 1 --yes");

    project.ok("migrate 1 --to main --yes");
    assert_eq!(server.lua("{ #standin.find('crate'), #standin.find('barrel') }"), json!([1, 1]));
}

#[test]
fn another_triple_for_one_orientation_is_no_change() {
    let (project, mut server) = captured("standin.prop('up', 0, 0, 0) standin.prop('down', 0, 0, 0)");
    server.lua("standin.one('up'):SetAngles(Angle(90, -90, 180)) standin.one('down'):SetAngles(Angle(-90, 30, 40))");
    project.ok("capture");
    server.play("standin.one('up'):Remove() standin.one('down'):SetAngles(Angle(-90, 30, 0))");
    assert_eq!(pluck(&restore(&project, 2)["steps"], &["op"]), ["create", "update"]);
    assert_eq!(server.lua("{ standin.one('up'):GetAngles().y, standin.one('down'):GetAngles().y }"), json!([90, 70]));
    assert_no_difference(&project.json("status 2"));
}

#[test]
fn a_triple_that_waking_the_server_respells_does_not_make_a_step_stale() {
    let (project, mut server) = captured("standin.prop('crate', 0, 0, 0)");
    server.lua("standin.one('crate'):SetAngles(Angle(90, -90, 180))");
    assert_eq!(pluck(&restore(&project, 1)["steps"], &["op", "outcome"]), ["update applied"]);
}

#[test]
fn a_child_is_updated_after_its_parent_got_a_new_id() {
    let (project, mut server) = captured(FAMILY);
    let version = edited(&project, &[("cart.mdl", "truck.mdl"), ("\"pos\":[0,0,10]", "\"pos\":[0,0,15]")]);
    assert_eq!(pluck(&restore(&project, version)["steps"], &["op"]), ["update"; 2]);
    assert_eq!(server.lua("standin.one('lamp'):GetParent() == standin.one('truck')"), true);
    project.ok("undo --yes");
    assert_eq!(server.lua(FAMILY_HOLDS), json!([true, true, [0, 0, 0], [0, 0, 20]]));
}

#[test]
fn check_finds_no_fault() {
    let (project, _server) = captured(&format!("{DRESSED} {FAMILY}"));
    assert_eq!(project.json("check")["findings"], json!([]));
}
