//! `luanti_nodes` with real mods: ordinary play is a change of an object, and never another object.

use mapledger::{Approval, Error, Outcome, Refused, RestoreRequest, Selection, Settings, Workspace};

use crate::common::{Project, assert_has, ids, pluck};
use crate::server::{BRISK, REGION, Server, add_mod, add_packaged_mods, project, running};

fn running_with(mods: &[&str]) -> (Project, Server) {
    let project = project(&["luanti_nodes"]);
    add_packaged_mods(&project.path("main"), mods);
    let server = Server::start(&project.path("main"), BRISK);
    (project, server)
}

const MACHINES: &str = "
    function program(x, code)
        core.registered_nodes[node(x)].mesecons.luacontroller.set_program(at(x), code)
    end
    put('mesecons_luacontroller:luacontroller0000', 1)
    put('pipeworks:mese_tube_000000', 3)
    put('protector:door_wood_b_1', 6) put('protector:door_wood_t_1', 6, 1)
    for y = 0, 1 do meta(6, y):set_int('right', 1) end
    put('default:stone', 8) meta(8):set_string('note', 'stone drops cobble')";

#[test]
fn a_state_of_a_machine_is_an_update_and_one_that_ticks_fails_alone() {
    let (project, mut server) = running_with(&["mesecons", "basic_materials", "pipeworks", "protector"]);
    server.lua(MACHINES);
    server.lua("program(1, 'port.a = true')");
    project.ok("capture");
    // As the release recorded it, with the state in the type.
    project.ok("export 1 -o released.jsonl");
    let released = r#""type":"mesecons_luacontroller:luacontroller0001""#;
    project.edit("released.jsonl", r#""type":"mesecons_luacontroller:luacontroller0000""#, released);
    project.ok("status released.jsonl --exit-code");

    for version in ["1", "released.jsonl"] {
        server.lua(
            "program(1, 'port.b = true')
            put('pipeworks:tube_1', 4) pipeworks.scan_for_tube_objects(at(4))
            core.registered_nodes[node(6)].on_rightclick(at(6), core.get_node(at(6)), {
                get_player_name = function() return '' end })",
        );
        let changed = pluck(&project.json(&format!("status {version}"))["changed"], &["id", "replacement"]);
        assert_eq!(changed, ["1,0,0", "3,0,0", "6,0,0", "6,1,0"].map(|id| format!("luanti_nodes:{id} false")));
        project.ok(&format!("restore {version} --yes"));
        assert_eq!(
            server.lua("return node(1) .. ' ' .. node(3) .. ' ' .. node(6)"),
            "mesecons_luacontroller:luacontroller0001 pipeworks:mese_tube_000000 protector:door_wood_b_1"
        );
    }
    server.lua("core.swap_node(at(8), { name = 'default:cobble' })");
    assert_eq!(pluck(&project.json("status 1")["changed"], &["replacement"]), ["true"]);

    // The controller counts while the admin reads the plan.
    server.lua(
        "core.remove_node(at(8)) core.forceload_block(at(1), true)
        program(1, 'mem.n = (mem.n or 0) + 1 interrupt(0.5)')",
    );
    let tick = "local was = meta(1):get_string('lc_memory') repeat wait() until meta(1):get_string('lc_memory') ~= was";
    project.ok("plan 1 -o plan.json");
    let workspace = Workspace::open(project.root(), Settings::default()).unwrap();
    let propose = || workspace.propose(&Selection::default(), RestoreRequest::new("1")).unwrap().value;
    let proposal = propose();
    server.lua(tick);
    project.fails(3, "stale_plan", "apply plan.json --yes");
    let Err(Error::Incomplete { report, .. }) = workspace.carry_out(proposal, &Approval::given()) else {
        panic!("one step must fail");
    };
    let outcomes: Vec<Outcome> = report.results.iter().map(|result| result.outcome).collect();
    assert_eq!(outcomes, [Outcome::Applied, Outcome::Failed]);
    assert_eq!(server.lua("return node(8)"), "default:stone");

    let proposal = propose();
    server.lua(tick);
    let alone = workspace.carry_out(proposal, &Approval::given());
    assert!(matches!(alone, Err(Error::Refused(Refused::StalePlan(_)))));
}

#[test]
fn renamed_nodes_and_items_are_no_difference_and_older_versions_restore() {
    let project = project(&["luanti_nodes"]);
    let safes = |node: &str, item: &str, aliases: &str| {
        let code = format!("core.register_node('safes:{node}', {{}}) core.register_craftitem('safes:{item}', {{}})");
        add_mod(&project.path("main"), "safes", &format!("{code} {aliases}"));
    };
    safes("box", "coin", "");
    let mut server = Server::start(&project.path("main"), BRISK);
    server.lua(
        "local marked = ItemStack('safes:coin 2') marked:get_meta():set_string('mint', 'safes:coin')
        for x = 1, 3 do
            put('safes:box', x)
            inventory(x):set_list('main', { 'safes:coin 5', marked, 'gone_mod:relic' })
        end",
    );
    project.ok("capture");
    safes(
        "vault",
        "ducat",
        "core.register_alias('safes:box', 'safes:vault') core.register_alias('safes:coin', 'safes:ducat')",
    );
    server.restart();
    project.ok("status 1 --exit-code");

    let renamed = server.lua("return survey(1, 3)");
    assert_has(&renamed, "safes:ducat");
    server.lua("core.remove_node(at(1)) inventory(2):set_stack('main', 1, '')");
    assert_eq!(pluck(&project.json("restore 1 --yes")["steps"], &["op"]), ["create", "update"]);
    assert_eq!(server.lua("return survey(1, 3)"), renamed);
    assert!(ids(&project.json("plan 1")["steps"]).is_empty());
}

#[test]
fn an_item_frames_entity_follows_its_node_also_where_no_player_is() {
    let (project, mut server) = running_with(&["xdecor"]);
    server.lua(
        "function fill(x, item)
            local owner = { get_player_name = function() return '' end }
            core.registered_nodes['xdecor:itemframe'].on_rightclick(at(x), core.get_node(at(x)), owner, ItemStack(item))
        end
        function activate()
            core.forceload_block(at(1), true)
            repeat wait() until core.compare_block_status(at(1), 'active')
        end
        function shown()
            local all = {}
            for _, object in ipairs(core.get_objects_inside_radius(at(3), 5)) do
                local entity = object:get_luaentity()
                if entity.name == '__builtin:item' then object:remove() else
                    all[#all + 1] = math.floor(object:get_pos().x + 0.5) .. '=' .. (entity.texture or entity.name)
                end
            end
            table.sort(all)
            return table.concat(all, ' ')
        end
        activate()
        for x = 1, 3 do put('xdecor:itemframe', x, 0, 0) fill(x, 'default:diamond') end",
    );
    project.ok("capture");
    let built = server.lua("return shown()");
    assert_eq!(built, "1=default:diamond 2=default:diamond 3=default:diamond");

    let leave = "core.forceload_free_block(at(1), true)
        repeat wait() until #core.get_objects_inside_radius(at(3), 5) == 0";
    for is_deserted in [false, true] {
        server.lua(
            "fill(1, 'default:dirt') core.remove_node(at(2))
            put('xdecor:itemframe', 4) fill(4, 'default:dirt') put('xdecor:enchantment_table', 6)
            shown()",
        );
        if is_deserted {
            server.lua(leave);
        }
        project.ok("restore 1 --yes");
        assert_eq!(server.lua("activate() core.forceload_free_block(at(1), true) return shown()"), built);
    }
}

#[test]
fn a_door_or_a_bed_is_selected_whole() {
    let (project, mut server) = running(&["luanti_nodes"]);
    project.edit(
        "mapledger.toml",
        REGION,
        &format!("{REGION}\nnodes = ['beds:bed_bottom', 'beds:bed_top', 'beds:fancy_bed_bottom']"),
    );
    server.lua(
        "for x = 1, 2 do put('doors:door_wood_a', x) put('doors:hidden', x, 1) end
        put('beds:bed_bottom', 4) put('beds:bed_top', 4, 0, 1)
        put('beds:fancy_bed_bottom', 6) put('beds:fancy_bed_top', 6, 0, 1)",
    );
    project.ok("capture");
    let door = ["luanti_nodes:1,0,0", "luanti_nodes:1,1,0"];
    assert_eq!(ids(&project.json("show 1 --near 1,1,0,0.1")["objects"]), door);
    server.lua("doors.get(at(1)):open()");
    project.ok("capture");
    assert_eq!(ids(&project.json("diff 1 2 --id luanti_nodes:1,1,0")["changed"]), door[..1]);

    server.lua("for _, x in ipairs({ 1, 2, 4, 6 }) do core.remove_node(at(x)) end");
    assert_eq!(ids(&project.json("status 1 --id luanti_nodes:1,1,0")["removed"]), door);
    project.ok("plan 1 -o plan.json");
    assert_eq!(ids(&project.json("apply plan.json --yes --id luanti_nodes:1,0,0")["steps"]), door);
    assert_eq!(ids(&project.json("undo --yes --where node=doors:hidden")["steps"]), door);

    // The release did not mark the halves. The second bed's head is no object, and follows its foot.
    project.ok("export 1 -o released.jsonl");
    project.edit("released.jsonl", "mapledger_whole", "unmarked");
    project.ok("restore released.jsonl --yes --near 1,0,0,0 --near 4,0,1,0 --near 6,0,0,0");
    let places = "return table.concat({ node(1, 1), node(2), node(4), node(6, 0, 1) }, ' ')";
    assert_eq!(server.lua(places), "doors:hidden air beds:bed_bottom beds:fancy_bed_top");
    project.ok("undo --yes");
    assert_eq!(server.lua(places), "air air air air");

    project.ok("migrate 1 --to main --id luanti_nodes:2,0,0 --offset 8,0,0 --yes");
    assert_eq!(server.lua("return node(10, 1)"), "doors:hidden");
}
