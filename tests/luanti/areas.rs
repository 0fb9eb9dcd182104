//! `luanti_areas` in a running game, against a stand-in for the mod.

use crate::common::{assert_has, ids, pluck};
use crate::server::{BRISK, Server, add_mod, project, running};

#[test]
fn areas_come_back_with_their_ids_and_parents_indexed_and_saved() {
    let (project, mut server) = running(&["luanti_areas"]);
    assert_has(&project.fails(4, "not_ready", "capture")["message"], "areas mod is not loaded");
    add_mod(&project.path("main"), "areas", include_str!("lua/areas.lua"));
    project.write("main/areas.dat", "[]");
    // With no budget the game runs between any two steps, and the stand-in checks its index each time.
    project.edit("mapledger.toml", "live = true", "live = true\nbudget_ms = 0.001");
    server.restart();
    server.lua("areas:add(1, 'alice') areas:add(4, 'bob') areas:add(2, 'carol', 4) areas:add(5, 'dave', 3)");
    let built = server.lua("return core.write_json(areas.areas)");
    assert_eq!(project.json("capture")["objects"], 4);

    server.lua("areas:remove(4) areas:remove(2) areas.areas[1].owner = 'mallory' areas:add(7, 'mallory')");
    let steps = pluck(&project.json("restore 1 --yes")["steps"], &["op", "id"]);
    assert_eq!(
        steps,
        ["remove luanti_areas:7", "create luanti_areas:4", "create luanti_areas:2", "update luanti_areas:1"]
    );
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
fn a_dug_out_parent_and_a_cycle_are_put_back_in_a_file_that_a_setting_has_moved() {
    let project = project(&["luanti_areas"]);
    add_mod(&project.path("main"), "areas", include_str!("lua/areas.lua"));
    let setting = format!("{BRISK}areas.filename = {}", project.path("main/plots.dat").display());
    let mut server = Server::start(&project.path("main"), &setting);
    server.lua("areas:add(1, 'alice') areas:add(2, 'bob', 1) areas:add(3, 'carol', 4) areas:add(4, 'dave', 3)");
    project.ok("capture");
    server.lua("areas:remove(1) areas:remove(3) areas.areas[4].owner = 'mallory'");
    project.ok("restore 1 --yes");
    project.ok("status 1 --exit-code");

    // The agent's note tells of the setting, wherever the server's settings are.
    server.stop();
    std::fs::remove_file(project.path("main/server.conf")).unwrap();
    assert_has(project.run("status 1 --offline").stderr, "set its option `file` to 'plots.dat'");
    project.append("mapledger.toml", "[worlds.main.options.luanti_areas]\nfile = 'plots.dat'");
    assert_eq!(project.run("status 1 --offline --exit-code").code, 0);
}

#[test]
fn the_engine_loads_a_lost_file_of_the_lua_form_also_a_very_large_one() {
    let project = project(&["luanti_areas"]);
    add_mod(&project.path("main"), "areas", include_str!("lua/areas.lua"));
    let mut server = Server::start(&project.path("main"), BRISK);
    // The serializer stores a table or a long string once if it is used twice.
    server.lua(
        r#"areas:add(1, 'a long name') areas:add(3, 'a long name', 1)
        areas.areas[3].pos1, areas.areas[3].rent = areas.areas[1].pos1, { 1 / 0, -1 / 0, 'a\0001\r\n"' }
        write('areas.dat', core.serialize(areas.areas))"#,
    );
    project.ok("capture");
    project.ok("status 1 --exit-code --offline");
    let recover = |server: &mut Server, version: &str| {
        server.stop();
        std::fs::remove_file(project.path("main/areas.dat")).unwrap();
        project.ok(&format!("restore {version} --yes --offline --recover"));
        assert!(!project.read("main/areas.dat").starts_with('['));
        server.resume();
    };
    recover(&mut server, "1");
    project.ok("status 1 --exit-code");

    // As with 22,000 areas, there are more tables than LuaJIT loads from what the serializer writes.
    let loaded = server.lua(
        "for id = 4, 14 do
            areas:add(id, 'bob')
            areas.areas[id].marks = {}
            for index = 1, 6000 do areas.areas[id].marks[index] = { true } end
        end
        write('areas.dat', core.serialize(areas.areas))
        return core.deserialize(core.serialize(areas.areas))",
    );
    assert_eq!(loaded, "nil");
    project.ok("capture --offline --tag crowded");
    recover(&mut server, "crowded");
    assert_eq!(server.lua("return #areas.areas[13].marks"), "6000");
}
