use std::time::Duration;

use mapledger::{AdapterFault, Error, Limits, SavedWorld, Script};
use serde_json::json;

use crate::common::*;
use crate::support::*;

const LOOPS: [&str; 8] = [
    "while true do end",
    "while true do ctx.warn('again') end",
    "for i = 1, math.huge do ctx.warn(i) end",
    "while true do ctx.cover() end",
    "while true do pcall(function() while true do end end) end",
    "while true do xpcall(function() while true do end end, function() end) end",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "ctx.sql('WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n')",
];

/// The message with which a capture fails. It names the adapter and stores nothing.
fn failure(body: &str, limits: &str, kind: &str) -> String {
    let project = capturing(body);
    project.database("world/sv.db").execute_batch("CREATE TABLE t(x)").unwrap();
    project.append("mapledger.toml", &format!("[limits]\n{limits}"));
    let error = project.fails(4, kind, "capture");
    assert_eq!((&error["adapter"], project.version_numbers()), (&json!("a"), vec![]), "{body}");
    error["message"].to_string()
}

#[test]
fn endless_work_ends_at_the_time_limit() {
    for body in LOOPS.into_iter().chain(["string.find(('a'):rep(99), ('a*'):rep(40) .. 'b')"]) {
        assert_has(failure(body, "seconds = 0.3", "limit_exceeded"), "longer than its limit of 0.3 s");
    }
}

#[test]
fn a_memory_bomb_ends_at_the_memory_limit() {
    for body in [
        "local s = 'x' while true do s = s .. s end",
        "local t = {} while true do pcall(function() t[#t + 1] = ('x'):rep(1e6) .. #t end) end",
        "pcall(string.rep, 'x', 1e9)",
        "local t while true do t = { t } end",
        "local t = {} for i = 1, math.huge do t[i] = 'x' .. i end",
        "local t while true do t = { t, pcall(error, 'caught') } end",
        "local t while true do t = { t, pcall(ctx.json.decode, '[{}, [1]]') } end",
        "local t coroutine.wrap(function() while true do t = { t } end end)()",
        "local t xpcall(function() while true do t = { t } end end, tostring)",
        "xpcall(error, function() return ('x'):rep(1e9) end)",
        "local t = {} for i = 1, 99 do t[i] = select(2, pcall(ctx.sql, 'SELECT randomblob(3e6)')) end",
        "while true do ctx.cover({ 0, 0, 0 }, { 1, 1, 1 }) end",
        "while true do print(('x'):rep(1e5)) end",
        "local t = {} for _ = 1, 50 do t = { t, t } end ctx.emit({ localId = 1, type = 't', properties = { t = t } })",
        "local r = { type = 't', label = ('x'):rep(9999) } for i = 1, math.huge do r.localId = i ctx.emit(r) end",
        "pcall(ctx.sql, 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT zeroblob(9999) FROM n')",
    ] {
        assert_has(failure(body, "memory_mb = 16", "limit_exceeded"), "limit of 16 MB");
    }
}

#[test]
fn the_memory_limit_reads_the_same_at_load_and_in_a_step() {
    const BOMB: &str = "local t while true do t = { t } end";
    let project = captured(json!({ "a": {} }));
    project.append("mapledger.toml", "[limits]\nmemory_mb = 16");
    project.set(json!({}));
    project.edit("things.lua", "    put(ctx, record)\n", &format!("{BOMB}\n"));
    assert_has(project.fails(4, "limit_exceeded", "restore 1 --yes"), "limit of 16 MB");
    project.write("things.lua", BOMB);
    assert_has(project.fails(4, "limit_exceeded", "capture"), "limit of 16 MB");
}

#[test]
fn warnings_are_bounded_in_number_and_length() {
    let run = capturing("for i = 1, 5000 do ctx.warn(i .. ('x'):rep(5000)) end").run("capture");
    assert_eq!((run.code, run.stderr.matches("Warning").count()), (0, 101));
    assert!(run.stderr.len() < 110_000);
    assert_has(run.stderr, "a: its warnings after the first 100 are left out");
}

#[test]
fn deep_recursion_and_deep_tables_are_errors() {
    for body in [
        "local function f() return 1 + f() end f()",
        "local function f() return (('x'):gsub('.', f)) end f()",
        "local function f() coroutine.wrap(f)() end f()",
    ] {
        assert_has(failure(body, "", "adapter_failed"), "overflow");
    }
    for depth in [65, 100_000] {
        let body = format!(
            "local t = {{}} for _ = 2, {depth} do t = {{ k = t }} end ctx.emit({{ localId = 1, type = 't', properties = t }})"
        );
        assert_has(failure(&body, "", "invalid_record"), "properties.k is nested more than 64 deep");
    }
}

#[test]
fn a_loop_at_load_or_in_a_step_ends_too() {
    let project = captured(json!({ "a": {} }));
    project.append("mapledger.toml", "[limits]\nseconds = 1");
    project.set(json!({}));
    project.edit("things.lua", "    put(ctx, record)\n", "ctx.files.write('half', '') while true do end\n");
    project.fails(4, "limit_exceeded", "restore 1 --yes");
    assert!(!project.path("main/half").exists());
    project.write("things.lua", "while true do end");
    assert_eq!(project.fails(4, "limit_exceeded", "capture")["adapter"], "things.lua");
}

/// In a program that goes on running, the thread must really end. It holds a clone of the printer until it does.
#[test]
fn in_the_library_a_stopped_adapter_leaves_no_thread_behind() {
    let project = capturing("");
    project.database("world/sv.db").execute_batch("CREATE TABLE t(x)").unwrap();
    for body in LOOPS {
        let (held, source) = (
            std::sync::Arc::new(()),
            format!("return {{ id = 'a', scope = 'session', capture = function(ctx) {body} end }}"),
        );
        let holder = held.clone();
        let mut world = SavedWorld::new(project.path("world"), "m")
            .adapter(Script::from_source("a.lua", source))
            .limits(Limits::default().time(Duration::from_millis(200)))
            .on_print(move |_| _ = std::sync::Arc::strong_count(&holder));
        assert!(
            matches!(mapledger::take(&mut world), Err(Error::Adapter(error)) if error.fault == AdapterFault::Limit),
            "{body}"
        );
        drop(world);
        eventually(body, || std::sync::Arc::strong_count(&held) == 1);
    }
}

#[test]
fn nothing_outside_the_worlds_folder_is_in_reach() {
    let project = capturing("");
    project.write("secret.txt", "secret");
    project.database("world/sv.db").execute_batch("CREATE TABLE t(x)").unwrap();
    let mut attempts = vec![
        "ctx.files.read('../secret.txt')".to_owned(),
        "ctx.files.read('x\\\\..\\\\..\\\\secret.txt')".to_owned(),
        format!("ctx.files.read([[{}]])", project.path("secret.txt").display()),
        "ctx.files.list('..')".to_owned(),
        "ctx.files.write('../new.txt', '')".to_owned(),
        "ctx.files.write('sv.db', ctx.sql('SELECT 1 AS x')[1].x .. '')".to_owned(),
        "ctx.sql([[ATTACH 'other.db' AS other]])".to_owned(),
        "ctx.sql([[VACUUM INTO 'other.db']])".to_owned(),
        "ctx.sql([[SELECT load_extension('nothing')]])".to_owned(),
        "ctx.sql('PRAGMA journal_mode = OFF')".to_owned(),
    ];
    #[cfg(unix)]
    for (link, target, attempt) in [
        ("up", "..", "read('up/secret.txt')"),
        ("out", "../secret.txt", "write('out', '')"),
        ("dangling", "../new.txt", "write('dangling', '')"),
    ] {
        std::os::unix::fs::symlink(target, project.path("world").join(link)).unwrap();
        attempts.push(format!("ctx.files.{attempt}"));
    }
    project.write("v.jsonl", "{\"mapledger\":1,\"map\":\"arena\",\"adapters\":{\"a\":{\"scope\":\"persistent\"}}}\n{\"id\":\"a:1\",\"type\":\"t\"}");
    for attempt in attempts {
        project.write("a.lua", format!("return {{ id = 'a', scope = 'persistent', capture = function() end, create = function(ctx) {attempt} end }}"));
        assert_eq!(project.fails(4, "adapter_failed", "restore v.jsonl --yes")["callback"], "create", "{attempt}");
    }
    assert!(
        !project.path("new.txt").exists()
            && !project.path("other.db").exists()
            && project.read("secret.txt") == "secret"
    );
}

#[test]
fn the_allow_list_has_no_way_out() {
    let names = "io ffi jit debug package require load loadstring loadfile dofile getfenv setfenv newproxy module";
    let body = format!(
        "for name in ('{names}'):gmatch('%S+') do assert(_G[name] == nil, name) end assert(not (os.execute or os.getenv or string.dump or ('').dump))"
    );
    capturing(&body).ok("capture");
    let bytecode = capturing("");
    bytecode.write("a.lua", b"\x1bLJ\x02\x00");
    bytecode.fails(4, "invalid_adapter", "capture");
}

#[test]
fn one_adapter_cannot_alter_anothers_globals_or_libraries() {
    let project = capturing("");
    project.edit("mapledger.toml", "['a.lua']", "['a.lua', 'b.lua']");
    let meddling = "Mine, _G.Shared, string.upper, _G.string.upper, _G.pairs, math.floor = 1, 2, nil, nil, nil, nil
        pcall(function() getmetatable('').__index.upper = nil end) pcall(function() getmetatable(Vector()).__add = nil end)\n";
    project.write("a.lua", meddling.to_owned() + &project.read("a.lua"));
    let intact = "assert(Mine == nil and Shared == 2 and string.upper('a') == ('a'):upper() and pairs and math.floor and Vector() + Vector())";
    project.write("b.lua", format!("return {{ id = 'b', scope = 'persistent', capture = function() {intact} end }}"));
    project.ok("capture");
}
