//! The commands that do something else on a live world than on saved data.

use crate::common::{Project, assert_has, ids, pluck};
use crate::server::{BRISK, Server, project, running, world_entry};

#[test]
fn init_and_install_lead_to_a_capture() {
    let project = Project::empty();
    let mut server = Server::start(&project.path("town"), BRISK);
    server.lua("chest('default:dirt', 1)");
    project.ok("init town");
    assert_eq!(project.json("agent install")["loaded"], false);
    server.restart();
    project.ok("capture");
    assert_has(project.ok("history 1,0,0"), "default:chest");
}

#[test]
fn an_edited_adapter_is_noticed_and_installed_without_a_restart() {
    let (project, _server) = running(&["things.lua"]);
    project.ok("capture");
    project.edit(
        "things.lua",
        "-- CAPTURE",
        "if !ctx.recover then ctx.emit({ localId = ']=]', type = 'thing' }) end // GLua",
    );
    assert_has(&project.fails(4, "agent_outdated", "status")["message"], "things.lua");
    assert_eq!(project.json("agent install")["loaded"], true);
    assert_eq!(ids(&project.json("status")["added"]), ["things:]=]"]);
}

#[test]
fn saved_data_is_not_written_while_the_agent_answers() {
    let (project, mut server) = running(&["things.lua"]);
    project.ok("capture");
    project.write("main/things/a", "bad");
    project.fails(3, "server_running", "restore 1 --yes --offline");
    // Without LuaJIT the agent does nothing, but it still shows that the server is running.
    server.lua("rawset(_G, 'jit', nil)");
    assert_has(&project.fails(4, "agent_failed", "restore 1 --yes")["message"], "without LuaJIT");
    project.fails(3, "server_running", "restore 1 --yes --offline");
    assert_eq!(project.read("main/things/a"), "bad");
    server.stop();
    project.ok("restore 1 --yes --offline");
    assert_eq!(project.read("main/things/a"), "good");
}

#[test]
fn a_sliced_capture_says_so_and_an_atomic_one_takes_one_step() {
    let (project, _server) = running(&["things.lua"]);
    project.edit("mapledger.toml", "live = true", "live = true\nbudget_ms = 0.001");
    project.edit("things.lua", "{ text = text }", "{ step = FrameNumber() }");
    project.ok("agent install");
    let steps = || {
        let objects = project.json("show latest")["objects"].take();
        let mut steps: Vec<_> =
            objects.as_array().unwrap().iter().map(|thing| thing["properties"].to_string()).collect();
        steps.dedup();
        steps.len()
    };
    assert_eq!(project.json("capture")["sliced"], true);
    assert_eq!(steps(), 3);
    assert_eq!(project.json("capture --atomic")["sliced"], false);
    assert_eq!(steps(), 1);
    assert_eq!(pluck(&project.json("log")["versions"], &["sliced"]), ["false", "true"]);
}

#[test]
fn check_samples_over_real_time() {
    let (project, mut server) = running(&["luanti_nodes", "things.lua"]);
    server.lua("chest('default:dirt', 1)");
    project.edit("things.lua", "{ text = text }", "{ seen = os.time() }");
    project.ok("agent install");
    let report = project.exits(1, "check");
    let mut findings = pluck(&report["findings"], &["adapter", "kind", "path"]);
    findings.dedup();
    assert_eq!(findings, ["things volatile_value properties.seen"]);
    assert_has(&report["notes"], "cannot jump the clock");
}

#[test]
fn check_across_a_restart_finds_a_dishonest_scope() {
    let (project, mut server) = running(&["luanti_nodes", "things.lua"]);
    server.lua("chest('default:dirt', 1)");
    project.edit("things.lua", "localId = id", "localId = id .. ctx.session");
    project.ok("agent install");
    assert_has(&project.json("check --across-restart")["notes"], "restart the server");
    server.restart();
    let mut findings = pluck(&project.exits(1, "check --across-restart")["findings"], &["adapter", "kind"]);
    findings.dedup();
    assert_eq!(findings, ["things dishonest_scope"]);
}

#[test]
fn a_version_is_deployed_to_another_live_world_and_drift_there_stops_the_next() {
    let project = project(&["luanti_nodes"]);
    project.append("mapledger.toml", &world_entry("public", &["luanti_nodes"]));
    let mut staging = Server::start(&project.path("main"), BRISK);
    project.write("public/things/a", "");
    project.ok("agent install --world public");
    let mut public = Server::start(&project.path("public"), BRISK);
    staging.lua("chest('default:diamond 2', 1)");
    let built = staging.lua("return survey(0, 2)");
    project.ok("capture");

    project.ok("deploy 1 --to public --yes");
    assert_eq!(public.lua("return survey(0, 2)"), built);
    public.lua("chest('default:apple', 1)");
    let drift = project.fails(3, "drift", "deploy 1 --to public --yes");
    assert_has(public.lua("return survey(0, 2)"), "default:apple");
    project.ok(&format!("deploy 1 --to public --yes --ack-drift {}", drift["token"].as_str().unwrap()));
    assert_eq!(public.lua("return survey(0, 2)"), built);
}

#[test]
fn an_agent_of_the_first_release_works_or_asks_to_be_installed_again() {
    let project = project(&["luanti_nodes"]);
    project.install_released_agent("luanti", "main");
    let mut server = Server::start(&project.path("main"), BRISK);
    server.lua("chest('default:dirt', 1)");
    assert_eq!(project.capture_through_released_agent()["objects"], 1);
    server.lua("chest('default:stone', 1)");
    assert_eq!(pluck(&project.json("restore 1 --yes")["steps"], &["op", "outcome"]), ["update applied"]);
}
