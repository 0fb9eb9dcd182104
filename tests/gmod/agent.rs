//! The addon as a guest in the game: hibernation, its share of a tick, and adapters that misbehave.

use serde_json::json;

use crate::common::*;
use crate::server::*;

/// Version 1 has a crate, and the world has a barrel as well.
fn one_prop_too_many(setup: &str) -> (Project, Server) {
    let project = project(&["gmod_props"], None, "");
    let mut server = Server::start(&project, setup);
    server.play("standin.prop('crate', 1, 2, 3)");
    project.ok("capture");
    server.play("standin.prop('barrel', 4, 5, 6)");
    (project, server)
}

#[test]
fn a_capture_does_not_wake_an_empty_server() {
    let (project, mut server) = one_prop_too_many("");
    assert_eq!(project.json("capture")["objects"], 2);
    assert_eq!(server.lua("{ standin.ticks, standin.commands, standin.log }"), json!([0, [], []]));
}

#[test]
fn an_apply_wakes_the_server_and_puts_the_setting_back() {
    let (project, mut server) = one_prop_too_many("");
    restore(&project, 1);
    assert_eq!(server.lua("#standin.find('barrel')"), 0);
    assert_eq!(server.lua("standin.commands"), json!(["sv_hibernate_think 1", "sv_hibernate_think 0"]));
}

#[test]
fn a_server_that_never_hibernates_keeps_its_setting() {
    let (project, mut server) = one_prop_too_many("standin.convars.sv_hibernate_think = '1'");
    restore(&project, 1);
    assert_eq!(server.lua("{ #standin.find('barrel'), standin.commands }"), json!([0, []]));
}

#[test]
fn a_server_that_will_not_wake_is_left_as_it_was() {
    let (project, mut server) = one_prop_too_many("standin.never_wakes = true");
    let run = project.run("restore 1 --yes");
    assert_ne!(run.code, 0);
    assert_has(run.stderr, "does not wake");
    assert_eq!(server.lua("standin.one('barrel'):IsMarkedForDeletion()"), false);
    assert_eq!(server.lua("standin.convars.sv_hibernate_think"), "0");
}

#[test]
fn a_shutdown_during_an_apply_puts_the_setting_back() {
    let (project, mut server) = one_prop_too_many("");
    server.lua(
        "hook.Add('Think', 'quit', function()
           hook.Run('ShutDown') standin.at_shutdown = standin.at_shutdown or standin.commands[2] or 'nothing'
           standin.players = 1
         end)",
    );
    restore(&project, 1);
    assert_eq!(server.lua("standin.at_shutdown"), "sv_hibernate_think 0");
}

#[test]
fn it_works_when_another_addon_swallows_a_hook() {
    for event in ["InitPostEntity", "Tick"] {
        let (project, mut server) = one_prop_too_many(&format!("standin.swallowed_hook = '{event}'"));
        restore(&project, 1);
        assert_eq!(server.lua("#standin.find('barrel')"), 0);
    }
}

/// The stand-in's clock moves by fixed charges, 0.1 ms for each prop, whatever the machine does.
#[test]
fn a_large_capture_keeps_to_its_budget_in_each_tick() {
    let project = project(&["gmod_props"], None, "");
    let mut server = Server::start(&project, "");
    server.play("for x = 1, 500 do standin.prop('crate', x, 0, 0) end");
    assert_eq!(project.json("capture")["objects"], 500);
    assert_eq!(server.lua("standin.longest_timer > 0.003 and standin.longest_timer <= 0.004"), true);

    project.edit("mapledger.toml", "live = true", "live = true\nbudget_ms = 20");
    project.ok("capture");
    assert_eq!(server.lua("standin.longest_timer > 0.015 and standin.longest_timer <= 0.020"), true);
}

#[test]
fn the_addon_has_nothing_for_clients() {
    let project = project(&["permaprops", "darkrp_doors", "darkrp_spawns", "gmod_props"], None, "");
    let mut server = Server::start(&project, "");
    project.ok("capture");
    assert_eq!(server.lua("{ file.Find('autorun/*', 'LUA') }"), json!([[], ["server"]]));
    let events =
        "local events = {} for event in pairs(standin.hooks) do hook.Run(event) table.insert(events, event) end
                  table.sort(events) return { events, standin.faults }";
    assert_eq!(server.lua(events), json!([["InitPostEntity", "ShutDown"], []]));
}

#[test]
fn a_game_without_typed_queries_is_told_to_update() {
    let project = project(&["permaprops"], None, "");
    let _server = Server::start(&project, "sql.QueryTyped = nil");
    assert_has(&project.fails(4, "agent_failed", "capture")["message"], "too old to have sql.QueryTyped");
}

const UNRULY: &str = "return { id = 'unruly', scope = 'persistent', capture = function(ctx)
  if MODE == 'crash' then ctx.emit(nothing.here) end
  while MODE == 'loop' do pcall(function() while true do end end) end
  ctx.emit({ localId = 1, type = 'thing', properties = { owner = MODE == 'entity' and NULL or nil } })
end }";

#[test]
fn an_unruly_adapter_fails_its_capture_and_the_server_goes_on() {
    let project = project(&[], Some(UNRULY), "");
    project.append("mapledger.toml", "[limits]\nseconds = 0.02\n");
    let mut server = Server::start(&project, "");
    for (mode, kind, message) in [
        ("crash", "adapter_failed", "custom.lua:2:"),
        ("loop", "limit_exceeded", "longer than its limit"),
        ("entity", "invalid_record", "properties.owner is of type Entity"),
    ] {
        server.lua(&format!("_G.MODE = '{mode}'"));
        assert_has(&project.fails(4, kind, "capture")["message"], message);
    }
    server.lua("_G.MODE = nil");
    assert_eq!(project.json("capture")["version"], 1);
    assert_eq!(server.lua("debug.gethook() == nil"), true);
}
