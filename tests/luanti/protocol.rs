//! The exchange through the spool: exact values, dead servers and hosts, and requests that must not run.

use std::fs;
use std::path::PathBuf;

use crate::common::{Project, assert_has, eventually, ids, pluck};
use crate::server::{Process, Server, project, running, world_entry};

#[test]
fn every_kind_of_value_crosses_the_spool_exactly_in_both_directions() {
    let (project, mut server) = running(&["values.lua"]);
    project.ok("capture");
    // On saved data the values go through LuaJIT's own encoder instead of the agent's.
    project.ok("capture --offline");
    let [live, saved] =
        ["1", "2"].map(|version| project.ok(&format!("export {version}")).lines().nth(1).unwrap().to_owned());
    assert!(live == saved, "the agent's encoder and the host's disagree");
    for part in [r#"{"$number":"nan"}"#, r#"{"$bytes":"AP8="}"#, "5e-324", r#""minus_zero",-0"#, "$angle", "$vector"] {
        assert!(live.contains(part), "{part}");
    }
    server.lua("is_gone = true");
    assert_eq!(pluck(&project.json("restore 1 --yes")["steps"], &["op", "outcome"]), ["create applied"]);
}

#[test]
fn a_session_scoped_adapter_is_restored_only_within_its_session() {
    let (project, mut server) = running(&["values.lua"]);
    project.ok("capture");
    server.lua("is_gone = true");
    project.ok("restore 1 --yes");
    assert_eq!(server.lua("return is_gone"), "false");
    server.restart();
    server.lua("is_gone = true");
    let refused = &project.fails(3, "refused", "restore 1 --yes")["refused"];
    assert_eq!(pluck(refused, &["id", "reason"]), ["values:all cross_session"]);
    assert_eq!(server.lua("return is_gone"), "true");
}

#[test]
fn a_world_with_no_agent_or_no_server_gives_an_error() {
    let bare = Project::new(&world_entry("main", &["luanti_nodes"]));
    bare.write("main/world.mt", "");
    assert_has(&bare.fails(4, "agent_missing", "capture")["hint"], "agent install");

    let project = project(&["things.lua"]);
    assert_has(&project.fails(4, "agent_unreachable", "capture")["hint"], "Start the server");
    assert_eq!(fs::read_dir(project.path("main/mapledger_spool")).unwrap().count(), 0);
}

#[test]
fn a_restore_that_the_server_died_in_is_accounted_for_undone_and_finished() {
    let (project, mut server) = running(&["luanti_nodes", "things.lua"]);
    server.lua("chest('default:diamond', 1)");
    let built = server.lua("return survey(1, 1)");
    project.ok("capture");
    server.lua("chest('default:dirt', 1)");
    let griefed = server.lua("return survey(1, 1)");
    ["a", "b", "c"].iter().for_each(|id| project.write(&format!("main/things/{id}"), "bad"));
    server.restart();
    let things = || ["a", "b", "c"].map(|id| project.read(&format!("main/things/{id}")));

    server.lua("traps['put b'] = function(ctx) ctx.wait() freeze() ctx.wait() ctx.wait() end");
    let restore = Process::of(&project, "restore 1 --yes --json");
    server.await_freeze();
    server.kill();
    let run = restore.finish();
    assert_eq!(run.code, 5, "{run:#?}");
    assert_eq!(run.json()["error"]["kind"], "agent_lost");
    assert_eq!(pluck(&run.json()["steps"], &["outcome"]), ["applied", "unknown", "unknown", "unknown"]);

    server.resume();
    assert_eq!(things(), ["good", "bad", "bad"]);
    project.ok("undo --yes");
    assert_eq!((things(), server.lua("return survey(1, 1)")), (["bad"; 3].map(String::from), griefed));
    project.ok("restore 1 --yes");
    assert_eq!((things(), server.lua("return survey(1, 1)")), (["good"; 3].map(String::from), built));
}

/// A restore of `things:a` whose request to write lies in the spool of a frozen server.
fn stranded_restore() -> (Project, Server, Process, PathBuf) {
    let (project, mut server) = running(&["things.lua"]);
    // The whole capture must be answered in the step that springs the trap.
    project.edit("mapledger.toml", "live = true", "live = true\nbudget_ms = 60000");
    project.ok("capture");
    project.write("main/things/a", "bad");
    server.lua("traps.captured = freeze");
    let restore = Process::of(&project, "restore 1 --yes --json");
    server.await_freeze();
    let find = || server.spool().into_iter().find(|path| path.to_string_lossy().ends_with("-request.dat"));
    eventually("the request is written", || find().is_some());
    let request = find().unwrap();
    assert_has(String::from_utf8_lossy(&fs::read(&request).unwrap()), "apply");
    (project, server, restore, request)
}

fn sibling(request: &std::path::Path, part: &str) -> PathBuf {
    request.to_string_lossy().replace("-request.dat", &format!("-{part}.dat")).into()
}

/// Requests run in turn, so once `status` is answered, an earlier one has had its chance.
#[track_caller]
fn assert_nothing_ran(project: &Project) {
    assert_eq!(ids(&project.json("status 1")["changed"]), ["things:a"]);
    assert!(!project.path("main/finished").exists());
}

#[test]
fn a_request_that_its_host_gave_up_is_never_applied() {
    let (project, server, restore, request) = stranded_restore();
    let content = fs::read(&request).unwrap();
    let run = restore.finish();
    assert_eq!((run.code, run.json()["error"]["kind"].as_str()), (4, Some("agent_unreachable")), "{run:#?}");
    assert!(server.spool().is_empty());
    // As if the host had failed to remove it.
    fs::write(&request, content).unwrap();
    server.signal("CONT");
    eventually("the request is taken", || !request.exists());
    assert_nothing_ran(&project);
}

#[test]
fn the_request_of_a_killed_host_is_never_applied_and_its_files_go() {
    let (project, server, restore, request) = stranded_restore();
    drop(restore);
    // At once, while the dead host's lease still runs.
    server.signal("CONT");
    eventually("the request is taken", || !request.exists());
    assert_nothing_ran(&project);
    eventually("the spool is swept", || server.spool().is_empty());
}

#[test]
fn a_request_is_not_run_in_a_later_session() {
    let (project, mut server, restore, request) = stranded_restore();
    drop(restore);
    server.kill();
    fs::write(sibling(&request, "lease"), "99999999999\n").unwrap();
    server.resume();
    eventually("it is declined", || {
        fs::read(sibling(&request, "1")).is_ok_and(|reply| reply.starts_with(b"mapledger 1 declined"))
    });
    assert_nothing_ran(&project);
}

#[test]
fn half_a_request_waits_and_a_whole_one_runs_once() {
    let (project, server, restore, request) = stranded_restore();
    drop(restore);
    // From here on the test is the host.
    let content = fs::read(&request).unwrap();
    fs::write(sibling(&request, "lease"), "99999999999\n").unwrap();
    fs::write(&request, "").unwrap();
    server.signal("CONT");
    for length in [12, content.len() / 2, content.len() - 1] {
        fs::write(&request, &content[..length]).unwrap();
        assert_nothing_ran(&project);
        assert!(request.exists() && !sibling(&request, "1").exists());
    }
    fs::write(&request, &content).unwrap();
    eventually("the first part comes", || fs::remove_file(sibling(&request, "1")).is_ok());
    project.ok("status 1 --exit-code");

    project.write("main/things/a", "bad");
    fs::remove_file(project.path("main/finished")).unwrap();
    fs::write(&request, &content).unwrap();
    assert_nothing_ran(&project);
    assert!(!sibling(&request, "1").exists());
}

#[test]
fn a_host_that_dies_midway_gets_no_further_step_but_the_adapter_finishes() {
    let (project, mut server) = running(&["things.lua"]);
    project.ok("capture");
    ["a", "b"].iter().for_each(|id| project.write(&format!("main/things/{id}"), "bad"));
    server.lua("traps['put a'] = function(ctx) is_held = true while is_held do ctx.wait() end end");
    let restore = Process::of(&project, "restore 1 --yes");
    server.lua("repeat wait() until rawget(griefer, 'is_held')");
    drop(restore);
    let is_dropped = |path: &PathBuf| fs::read(path).is_ok_and(|reply| reply.starts_with(b"mapledger 1 dropped"));
    eventually("the lease ends", || server.spool().iter().any(is_dropped));
    server.lua("is_held = false");
    assert_eq!(ids(&project.json("status 1")["changed"]), ["things:b"]);
    assert!(project.path("main/finished").exists());
    project.ok("undo --yes");
    assert_eq!(project.read("main/things/a"), "bad");
}

#[test]
fn garbage_and_other_protocols_in_the_spool_do_no_harm() {
    let (project, _server) = running(&["things.lua"]);
    let spool = |name: &str| format!("main/mapledger_spool/{name}.dat");
    project.write(&spool("a1-request"), b"\xff\0junk");
    project.write(&spool("a2-request"), b"mapledger 1 call 3\n\x09\xff\xff");
    project.write(&spool("a3-request"), b"mapledger 1 call 1\n\x02");
    project.write(&spool("a4-request"), b"mapledger 2 call 0\n");
    assert_eq!(project.json("capture")["objects"], 3);
    assert_has(project.read(&spool("a2-1")), "mapledger 1 declined");
    assert_has(project.read(&spool("a3-1")), "mapledger 1 declined");
    assert!(fs::read(project.path(&spool("a4-1"))).unwrap().starts_with(b"mapledger 1 last"));
}
