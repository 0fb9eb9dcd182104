//! `luanti_nodes`: where it looks, and what it says of where it could not.

use crate::common::{assert_has, ids, pluck};
use crate::server::{BRISK, REGION, Server, project, running};

#[test]
fn unloaded_space_is_read_and_written() {
    let project = project(&["luanti_nodes"]);
    let mut server = Server::start(&project.path("main"), &format!("{BRISK}server_unload_unused_data_timeout = 0.5"));
    let unload = "repeat wait() until not (core.get_node_or_nil(at(1)) or core.get_node_or_nil(at(-5)))";
    server.lua("node(1) node(-5) chest('default:diamond', 1) put('doors:trapdoor', -5)");
    server.lua(unload);
    assert_eq!(project.json("capture")["objects"], 2);
    server.lua("node(1) core.remove_node(at(1))");
    server.lua(unload);
    project.ok("restore 1 --yes");
    server.lua(unload);
    assert_eq!(server.lua("node(1) return inventory(1):get_stack('main', 1):get_name()"), "default:diamond");
}

#[test]
fn space_that_is_not_generated_is_never_read_as_empty() {
    let (project, mut server) = running(&["luanti_nodes"]);
    project.edit("mapledger.toml", "max = [31, 15, 15]", "max = [95, 15, 15]");
    server.lua("generate(60) chest('default:dirt', 1) chest('default:dirt', 60) chest('default:dirt', 90)");
    assert_eq!(project.json("capture")["objects"], 3);
    // One block is missing altogether. The other is the blank one that `load_area` makes.
    server.lua("core.delete_area(at(60), at(60)) core.delete_area(at(90), at(90)) core.load_area(at(90))");

    let status = project.json("status");
    assert!(ids(&status["removed"]).is_empty());
    let unknown = ["luanti_nodes:60,0,0 adapter_missing", "luanti_nodes:90,0,0 adapter_missing"];
    assert_eq!(pluck(&status["unmatched"], &["id", "reason"]), unknown);
    assert_eq!(pluck(&project.fails(3, "refused", "restore 1 --yes")["refused"], &["id", "reason"]), unknown);
    assert_eq!(server.lua("return core.get_node_or_nil(at(60))"), "nil", "reading must make no block");
}

#[test]
fn a_block_that_cannot_be_decoded_is_named_and_the_rest_is_restored() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua("for _, x in ipairs({ -5, 5, 20 }) do chest('default:diamond', x) end");
    project.ok("capture");
    server.lua("core.remove_node(at(5))");
    server.stop();
    let damage =
        "UPDATE blocks SET data = substr(data, 1, 20) WHERE pos = 1; UPDATE blocks SET data = x'63' WHERE pos = -1";
    project.database("main/map.sqlite").execute_batch(damage).unwrap();
    server.resume();

    let capture = project.run("capture");
    assert_eq!(capture.code, 0, "{capture:#?}");
    assert_has(&capture.stderr, "the map block from 16,0,0 to 31,15,15 cannot be read");
    assert_has(&capture.stderr, "the map block from -16,0,0 to -1,15,15 cannot be read");
    assert_eq!(ids(&project.json("diff 1 2")["unmatched"]), ["luanti_nodes:-5,0,0", "luanti_nodes:20,0,0"]);
    assert_has(
        project.fails(3, "refused", "migrate 1 --to main --id luanti_nodes:5,0,0 --offset 16,0,0 --yes"),
        "16,0,0",
    );
    project.ok("restore 1 --yes --skip-refused");
    assert_eq!(server.lua("return node(5)"), "default:chest");
}

#[test]
fn changing_the_regions_removes_nothing() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua("for _, x in ipairs({ -5, 5, 40 }) do chest('default:dirt', x) end");
    project.ok("capture");
    let overlapping = "regions = [{ min = [45, 3, 3], max = [0, 0, 0] }, { min = [3, 0, 0], max = [7, 0, 0] }]";
    project.edit("mapledger.toml", REGION, overlapping);
    assert_eq!(project.json("capture")["objects"], 2);

    let diff = project.json("diff 1 2");
    assert!(ids(&diff["added"]).is_empty() && ids(&diff["removed"]).is_empty());
    assert_eq!(ids(&diff["unmatched"]), ["luanti_nodes:-5,0,0", "luanti_nodes:40,0,0"]);
    assert!(ids(&project.json("restore 1 --yes --skip-refused")["steps"]).is_empty());
    assert_eq!(server.lua("return node(-5) .. node(40)"), "default:chestdefault:chest");
}

#[test]
fn absurd_and_malformed_regions_are_refused() {
    let (project, _server) = running(&["luanti_nodes"]);
    let config = project.read("mapledger.toml");
    for (regions, message) in [
        ("[{ min = [-5000, -5000, -5000], max = [5000, 5000, 5000] }]", "over the limit"),
        ("[{ min = [0, 0], max = [1, 1, 1] }]", "region 1 must be"),
        ("[{ min = [0, 0, 0.5], max = [1, 1, inf] }]", "region 1 must be"),
        ("[[0, 0, 0], [1, 1, 1]]", "region 1 must be"),
        ("[1, 2]", "region 1 must be"),
        ("{ min = [0, 0, 0], max = [1, 1, 1] }", "must be a list"),
        ("'everywhere'", "must be a list"),
    ] {
        project.write("mapledger.toml", config.replace(REGION, &format!("regions = {regions}")));
        assert_has(&project.fails(4, "adapter_failed", "capture")["message"], message);
    }
}

#[test]
fn nodes_migrate_by_whole_nodes_to_free_places() {
    let (project, mut server) = running(&["luanti_nodes"]);
    server.lua("chest('default:diamond 5', 1) put('default:stone', 3) chest('default:dirt', 4, 1)");
    project.ok("capture");
    let migrate = |how: &str| format!("migrate 1 --to main --id luanti_nodes:1,0,0 --yes {how}");
    for (how, reason) in [
        ("--offset 0.5,0,0", "whole nodes"),
        ("--offset 9,0,0 --yaw 90", "cannot be turned"),
        ("--offset 2,0,0", "occupied by default:stone"),
        ("--offset 3,1,0", "occupied by default:chest"),
        ("--offset 500,0,0", "not generated"),
        ("--offset 40000,0,0", "off the map"),
        ("--offset 40,0,0", "does not look"),
    ] {
        assert_has(project.fails(3, "refused", &migrate(how)), reason);
    }
    project.ok("status --exit-code");

    project.ok(&migrate("--offset 9,2,0"));
    assert!(ids(&project.json(&migrate("--offset 9,2,0"))["steps"]).is_empty());
    project.ok(&migrate("--at 12.4,0,0.2"));
    assert_eq!(ids(&project.json("status 1")["added"]), ["luanti_nodes:10,2,0", "luanti_nodes:12,0,0"]);
    assert_eq!(server.lua("return inventory(10, 2):get_stack('main', 1):to_string()"), "default:diamond 5");
}
