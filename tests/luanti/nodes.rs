//! `luanti_nodes`: what is griefed comes back exactly.

use crate::common::{Project, assert_has, eventually, ids, pluck};
use crate::server::{REGION, running};

const TOWN: &str = r#"
    local pick = ItemStack("default:pick_steel 1 1234")
    for key, value in pairs({ description = "Old \"Faithful\"", a = "1", b = "\255\0\n", c = "é", d = "${a}", e = "\\" }) do
        pick:get_meta():set_string(key, value)
    end
    for x = 1, 2 do
        chest("default:diamond 7", x)
        inventory(x):set_stack("main", 5, pick)
        inventory(x):set_stack("main", 32, "gone_mod:relic 3")
        inventory(x):set_width("main", 8)
        core.swap_node(at(x), { name = "default:chest", param2 = 3 })
    end
    for x = 3, 4 do
        put("default:sign_wall_wood", x)
        meta(x):from_table({ fields = { text = "caf\233 \0\255\27 ok", alias = "${text}", formspec = "field[text;;${text}]" } })
    end
    put("default:chest_locked", 5)
    meta(5):set_string("owner", "alice")"#;

const GRIEF: &str = r#"
    inventory(1):set_stack("main", 5, "")
    inventory(1):set_size("loot", 2)
    core.remove_node(at(2))
    meta(3):set_string("text", "pwned")
    meta(3):set_string("tag", "was here")
    put("default:stone", 4)
    chest("tnt:tnt 99", 6)"#;

#[test]
fn chests_and_signs_are_restored_exactly_also_across_a_restart() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua(TOWN);
    let built = server.lua("return survey(0, 7)");
    assert_has(&built, r"caf\233 \0\255\27 ok");
    assert_eq!(project.json("capture")["objects"], 5);

    for restarts in [false, true] {
        server.lua(GRIEF);
        if restarts {
            server.restart();
        }
        project.ok("capture");
        let diff = project.json("diff 1 latest");
        assert_eq!(ids(&diff["added"]), ["luanti_nodes:6,0,0"]);
        assert_eq!(ids(&diff["removed"]), ["luanti_nodes:2,0,0", "luanti_nodes:4,0,0"]);
        assert_eq!(ids(&diff["changed"]), ["luanti_nodes:1,0,0", "luanti_nodes:3,0,0"]);
        assert_eq!(pluck(&project.json("restore 1 --yes")["steps"], &["outcome"]), ["applied"; 5]);
        assert_eq!(server.lua("return survey(0, 7)"), built);
    }
    server.restart();
    assert_eq!(server.lua("return survey(0, 7)"), built);
    assert!(ids(&project.json("plan 1")["steps"]).is_empty());
    assert!(server.spool().is_empty());
}

#[test]
fn an_opened_door_is_no_replacement_and_a_dug_one_comes_back_whole() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua("for x = 1, 3, 2 do put('doors:door_wood_a', x) put('doors:hidden', x, 1) end put('doors:trapdoor', 5)");
    assert_eq!(project.json("capture")["objects"], 5);
    server.lua("doors.get(at(1)):open() doors.get(at(5)):open() core.remove_node(at(3))");
    let status = project.json("status");
    assert_eq!(
        pluck(&status["changed"], &["id", "replacement"]),
        ["luanti_nodes:1,0,0 false", "luanti_nodes:5,0,0 false"]
    );
    assert_eq!(ids(&status["removed"]), ["luanti_nodes:3,0,0", "luanti_nodes:3,1,0"]);
    project.ok("restore 1 --yes");
    assert_eq!(
        server.lua("return table.concat({ node(1), node(3), node(3, 1), node(5) }, ' ')"),
        "doors:door_wood_a doors:door_wood_a doors:hidden doors:trapdoor"
    );
}

#[test]
fn a_burning_furnace_is_no_drift_and_burns_on_after_a_restore() {
    let (project, mut server) = running(&["luanti_nodes"]);
    // Neither the ore nor the fuel runs out during the test.
    server.lua(
        "core.register_craft({ type = 'cooking', output = 'default:mese', recipe = 'default:dirt', cooktime = 9000 })
        core.register_craft({ type = 'fuel', recipe = 'default:gravel', burntime = 9000 })
        core.forceload_block(at(1), true)
        put('default:furnace', 1)
        inventory(1):set_stack('src', 1, 'default:dirt')
        inventory(1):set_stack('fuel', 1, 'default:gravel 2')
        core.get_node_timer(at(1)):stop()",
    );
    project.ok("capture");
    server.lua("core.get_node_timer(at(1)):start(1) repeat wait() until node(1) == 'default:furnace_active'");
    assert_eq!(pluck(&project.json("status")["changed"], &["replacement"]), ["false"]);

    project.ok("capture --tag burning");
    let burn = "local was = meta(1):get_float('src_time') repeat wait() until meta(1):get_float('src_time') > was";
    server.lua(burn);
    project.ok("status --exit-code");
    server.lua("core.remove_node(at(1)) core.get_node_timer(at(1)):stop()");
    project.ok("restore burning --yes");
    server.lua(burn);
    project.ok("status burning --exit-code");
}

#[test]
fn an_unknown_node_fails_alone_and_before_anything_of_it_is_written() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua("chest('default:dirt', 1) put('default:chest_locked', 2)");
    project.ok("capture");
    project.ok("export 1 -o town.jsonl");
    let lines = project.read("town.jsonl").replace("default:chest_locked", "gone_mod:safe");
    project.write("town.jsonl", lines);
    server.lua("core.remove_node(at(1)) put('default:stone', 2)");
    let stone = server.lua("return survey(2, 2)");

    let report = project.exits(5, "restore town.jsonl --yes");
    assert_eq!(pluck(&report["steps"], &["outcome"]), ["applied", "failed"]);
    assert_has(&report["error"]["message"], "no node gone_mod:safe");
    assert_eq!(server.lua("return node(1)"), "default:chest");
    assert_eq!(server.lua("return survey(2, 2)"), stone);
}

/// Lua cannot read the flag, so this finds it in the saved map, in the byte that follows the field's value.
fn is_private(project: &Project, value: &str) -> bool {
    let query = "SELECT data FROM blocks WHERE pos = 0";
    let block: Vec<u8> = project.database("main/map.sqlite").query_row(query, [], |row| row.get(0)).unwrap();
    let block = zstd::decode_all(&block[1..]).unwrap();
    block.windows(value.len() + 1).find(|bytes| bytes.starts_with(value.as_bytes())).unwrap()[value.len()] == 1
}

#[test]
fn private_metadata_stays_private() {
    let (project, mut server) = running(&["luanti_nodes"]);
    project.edit("mapledger.toml", REGION, &format!("{REGION}\nprivate = {{ 'default:stone' = ['pin'] }}"));
    server.lua(
        "for x = 1, 3 do
            put('default:stone', x)
            meta(x):from_table({ fields = { code = 'code-' .. x, pin = 'pin-' .. x, text = 'text-' .. x, formspec = '${text}${pin}' } })
            meta(x):mark_as_private({ 'code', 'pin' })
        end",
    );
    project.ok("capture");
    server.lua(
        "meta(1):set_string('text', 'edited')
        core.remove_node(at(2))
        meta(3):from_table({ fields = { code = 'public', pin = 'public' } })",
    );
    project.ok("restore 1 --yes");
    server.stop();
    for x in 1..=3 {
        let flags = ["code", "pin", "text"].map(|key| is_private(&project, &format!("{key}-{x}")));
        assert_eq!(flags, [true, true, false], "node {x}");
    }
}

#[test]
fn a_write_is_not_made_to_a_chest_that_changed_after_the_plan() {
    let (project, mut server) = running(&["luanti_nodes", "things.lua"]);
    server.lua("for x = 1, 4 do chest('default:diamond', x) end");
    project.ok("capture");
    // `things` is read after the nodes, so its trap springs between the plan's reading and the first write.
    server.lua(
        "for x = 1, 3 do chest('default:dirt', x) end core.remove_node(at(4)) chest('tnt:tnt', 5)
        traps.captured = function()
            chest('default:apple', 2) core.remove_node(at(3)) chest('default:apple', 4) chest('default:apple', 5)
        end",
    );
    let report = project.exits(5, "restore 1 --yes");
    let mut steps = pluck(&report["steps"], &["id", "outcome"]);
    steps.retain(|step| !step.ends_with("failed"));
    assert_eq!(steps, ["luanti_nodes:1,0,0 applied"]);
    let firsts = "local all = {} for x = 1, 5 do all[x] = inventory(x):get_stack('main', 1):get_name() end return table.concat(all, ',')";
    assert_eq!(server.lua(firsts), "default:diamond,default:apple,,default:apple,default:apple");

    server.lua("traps.captured = function() chest('default:coal_lump', 2) end");
    project.fails(3, "stale_plan", "restore 1 --yes --id luanti_nodes:2,0,0");
    eventually("the spool is empty", || server.spool().is_empty());
}

#[test]
fn a_capture_of_the_stopped_server_does_not_hide_the_nodes() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua(TOWN);
    project.ok("capture");
    server.stop();
    assert_has(project.run("capture --offline").stderr, "skipped luanti_nodes");
    server.resume();
    server.lua("core.remove_node(at(2))");
    assert_has(project.ok("status"), "Version 2 (luanti_nodes from Version 1)");
    assert_eq!(pluck(&project.json("restore latest --yes")["steps"], &["op", "outcome"]), ["create applied"]);
    project.ok("status 1 --exit-code");
}
