//! Whatever an adapter does, the server stays up and the agent goes on answering.

use crate::common::{Project, assert_has, eventually, pluck};
use crate::server::running;

/// Puts code into the capture or the write of `things.lua`, and brings it into the running server.
fn sabotage(project: &Project, marker: &str, code: &str) {
    project.write("things.lua", include_str!("lua/things.lua").replace(marker, code));
    assert_eq!(project.json("agent install")["loaded"], true);
}

fn limit(project: &Project, limits: &str) {
    project.append("mapledger.toml", &format!("[limits]\n{limits}\n"));
}

#[test]
fn a_crashing_adapter_fails_only_its_capture() {
    let (project, mut server) = running(&["things.lua"]);
    for (code, kind, message) in [
        ("error('boom')", "adapter_failed", "things.lua:26: boom"),
        ("error()", "adapter_failed", "nil"),
        ("error(setmetatable({}, { __tostring = error }))", "adapter_failed", "cannot be shown"),
        ("local function dive() return 1 + dive() end dive()", "adapter_failed", "stack overflow"),
        ("core.get_node('nowhere')", "adapter_failed", "things.lua:26"),
        ("ctx.files.read('../outside')", "adapter_failed", "outside the world"),
        ("ctx.emit({ localId = 1, type = 't', properties = { s = ItemStack() } })", "invalid_record", "userdata"),
        ("while true do coroutine.yield() end", "adapter_failed", "call ctx.wait"),
        ("this is no Lua", "invalid_adapter", "things.lua:26"),
    ] {
        sabotage(&project, "-- CAPTURE", code);
        assert_has(&project.fails(4, kind, "capture")["message"], message);
    }
    sabotage(&project, "-- CAPTURE", "");
    assert_eq!(project.json("capture")["version"], 1);
    assert_eq!(server.lua("return debug.gethook()"), "nil");
}

#[test]
fn no_endless_loop_in_a_capture_holds_the_server() {
    let (project, mut server) = running(&["things.lua"]);
    limit(&project, "seconds = 0.2");
    for code in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do _G.pcall(spin) end",
        "pcall(spin)",
        "while true do xpcall(spin, spin) end",
        "xpcall(error, spin)",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "coroutine.wrap(spin)()",
        "table.sort({ 1, 2, 3 }, spin)",
        "error(setmetatable({}, { __tostring = spin }))",
        "while true do core.get_node(vector.new(0, 0, 0)) end",
        "while true do ctx.wait() end",
        "while true do ctx.pause() end",
        "for id = 1, math.huge do pcall(ctx.emit, { localId = id, type = 't' }) end",
        "loadstring('while true do end')()",
    ] {
        sabotage(&project, "-- CAPTURE", &format!("local function spin() while true do end end {code}"));
        let run = project.run("capture --json");
        assert_eq!(run.code, 4, "{code}: {run:#?}");
        let is_stopped = run.json()["error"]["kind"] == "limit_exceeded";
        assert!(
            is_stopped || code.contains("__tostring") && run.stdout.contains("cannot be shown"),
            "{code}: {run:#?}"
        );
    }
    assert_eq!(server.lua("return 'up'"), "up");
}

#[test]
fn the_default_limits_stop_a_loop_at_load_and_one_in_a_timer() {
    let (project, mut server) = running(&["things.lua"]);
    sabotage(&project, "return {\n  id", "while true do end return {\n  id");
    assert_has(&project.fails(4, "limit_exceeded", "capture")["message"], "held the server");
    sabotage(&project, "-- CAPTURE", "timer.Simple(0, function() while true do end end)");
    project.ok("capture");
    eventually("the timer is stopped", || server.log().contains("a timer failed: it held the server"));
    assert_eq!(server.lua("return 'up'"), "up");
}

#[test]
fn an_adapter_that_hoards_memory_is_stopped() {
    let (project, mut server) = running(&["things.lua"]);
    limit(&project, "memory_mb = 16");
    sabotage(&project, "-- CAPTURE", "local all = {} for n = 1, math.huge do all[n] = { n } end");
    assert_has(&project.fails(4, "limit_exceeded", "capture")["message"], "16 MB");
    assert_eq!(server.lua("return 'up'"), "up");
}

#[test]
fn a_crash_or_a_loop_in_a_step_is_accounted_for_and_can_be_undone() {
    let (project, _server) = running(&["things.lua"]);
    project.ok("capture");
    for (code, outcomes) in [
        ("error('boom')", ["applied", "failed", "applied"]),
        ("while true do pcall(function() while true do end end) end", ["applied", "failed", "skipped"]),
    ] {
        ["a", "b", "c"].iter().for_each(|id| project.write(&format!("main/things/{id}"), "bad"));
        sabotage(
            &project,
            "-- PUT",
            &format!("if record.localId == 'b' and record.properties.text == 'good' then {code} end"),
        );
        assert_eq!(pluck(&project.exits(5, "restore 1 --yes")["steps"], &["outcome"]), outcomes);
        assert_eq!(project.read("main/things/a"), "good");
        project.ok("undo --yes");
        assert_eq!(project.read("main/things/a") + &project.read("main/things/c"), "badbad");
    }
}
