//! Who gets into `serve`, and what each role may do there.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::*;
use crate::serving::*;
use crate::support::*;

const READS: [&str; 12] = [
    "me",
    "worlds",
    "places",
    "log",
    "status",
    "diff?a=1&b=2",
    "show",
    "history?id=things:a",
    "find?text=a",
    "activity",
    "views/comparison?a=1&b=2",
    "views/history?id=things:a",
];

/// It has lost `a` between its two Versions, and has one world.
pub fn damaged() -> Project {
    let project = captured(json!({ "a": { "pos": [0, 0, 0] }, "b": { "pos": [9, 0, 0] }, "c": {} }));
    let config = project.read("mapledger.toml");
    project.write("mapledger.toml", config.split("[worlds.other]").next().unwrap());
    project.set(json!({ "b": { "pos": [9, 0, 0] }, "c": {} }));
    project.ok("capture");
    project
}

/// The status of each route that changes something, in the order of a restore.
fn writes(client: &Client, name: &str) -> [u16; 6] {
    let plan = || {
        let answer = client.post("plans", json!({ "version": "1" }));
        let id = serde_json::from_str::<Value>(&answer.text).unwrap()["id"].as_str().unwrap_or("none").to_owned();
        (answer.status, format!("plans/{id}"))
    };
    let (planned, path) = plan();
    [
        client.post("capture", json!({})).status,
        client.post("tag", json!({ "tag": name })).status,
        planned,
        client.get(&path).status,
        client.send("DELETE", &format!("/api/{path}"), &[], "").status,
        client.post(&format!("{}/confirm", plan().1), json!({})).status,
    ]
}

#[test]
fn every_role_meets_every_route() {
    for (role, reading, writing) in [("", 401, 401), ("viewer", 200, 403), ("moderator", 200, 200), ("admin", 200, 200)]
    {
        let project = damaged();
        let served = Served::start(&project);
        let client = if role.is_empty() { served.stranger() } else { served.member(&project, "ada", role) };
        for path in READS {
            assert_eq!(client.get(path).status, reading, "{role} {path}");
        }
        assert_eq!(writes(&client, "mine"), [writing; 6], "{role}");
        assert_eq!(project.things().get("a").is_some(), writing == 200, "{role}");
        assert_eq!(project.version_numbers().len() > 2, writing == 200, "{role}");
        assert_eq!(client.get("nothing").status, if reading == 200 { 404 } else { 401 });
        assert_eq!(client.post("logout", json!({})).status, reading, "{role}");
        client.get("me").fails(401, "not_signed_in");
    }
}

#[test]
fn those_are_all_the_routes_and_each_is_documented() {
    let source = std::fs::read_to_string(in_repository("src/web/routes.rs")).unwrap();
    let routes: BTreeSet<_> =
        source.split(".route(\"/api/").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    let others = ["login", "logout", "capture", "tag", "plans", "plans/{id}", "plans/{id}/confirm", "{*unknown}"];
    assert_eq!(routes, READS.map(|path| path.split('?').next().unwrap()).into_iter().chain(others).collect());
    let manual = std::fs::read_to_string(in_repository("docs/api.md")).unwrap();
    for route in routes.iter().filter(|route| !route.contains('*')) {
        assert_has(&manual, &format!("/api/{}`", route.replace("{id}", "ID")));
    }
}

#[test]
fn a_link_works_once_and_nothing_stored_can_sign_in() {
    let project = damaged();
    let served = Served::start(&project);
    let superseded = token(&project, "ada", "viewer");
    let link = project.json("staff add ada --role viewer")["link"].as_str().unwrap().to_owned();
    let token = link.strip_prefix(&format!("{}/login#", served.site)).unwrap();
    let mut ada = served.stranger();
    ada.sign_in(&superseded).fails(401, "not_signed_in");
    assert_eq!(ada.send("GET", "/login", &[], "").status, 200);

    let answer = ada.sign_in(token);
    assert_eq!(answer.ok(), json!({ "name": "ada", "role": "viewer" }));
    assert_has(answer.header("set-cookie"), "HttpOnly; SameSite=Strict");
    served.stranger().sign_in(token).fails(401, "not_signed_in");

    let (name, secret) = ada.cookie.as_ref().unwrap().split_once('=').unwrap();
    served.stranger().sign_in(secret).fails(401, "not_signed_in");
    let mut with_link = served.stranger();
    with_link.cookie = Some(format!("{name}={}", crate::serving::token(&project, "bo", "admin")));
    with_link.get("me").fails(401, "not_signed_in");
    for (file, content) in files_in(project.root()) {
        assert!(![token, secret].iter().any(|own| String::from_utf8_lossy(&content).contains(own)), "{file:?}");
    }
}

#[test]
fn a_link_expires() {
    let project = damaged();
    let served = Served::start(&project);
    let yesterday = mapledger::jiff::Timestamp::now() - std::time::Duration::from_hours(25);
    let added =
        Run::of(project.command("staff add ada --role admin --json").env("MAPLEDGER_NOW", yesterday.to_string()));
    let link = added.json()["link"].take();
    served.stranger().sign_in(link.as_str().unwrap().split_once('#').unwrap().1).fails(401, "not_signed_in");
}

#[test]
fn a_change_of_role_and_a_removal_hold_at_once() {
    let project = damaged();
    let served = Served::start(&project);
    let ada = served.member(&project, "ada", "admin");
    let plan = ada.plan(json!({ "version": "1" }));
    project.ok("staff add ADA --role viewer");
    ada.post(&plan, json!({})).fails(403, "not_allowed");
    project.ok("staff add ada --role moderator");
    assert_has(ada.post(&plan, json!({})).fails(403, "not_allowed"), "an admin's");
    assert_eq!(project.json("staff list"), json!({ "staff": [{ "name": "ada", "role": "moderator" }] }));

    assert_has(&project.fails(2, "usage", "staff remove adda")["hint"], "ada");
    project.ok("staff remove ada");
    ada.get("log").fails(401, "not_signed_in");
    project.ok("staff add ada --role admin");
    ada.get("log").fails(401, "not_signed_in");
    project.fails(2, "usage", "staff add <b> --role admin");
    assert!(project.things().get("a").is_none());
}

#[test]
fn a_moderator_keeps_to_the_caps_as_they_are_at_each_request() {
    let project = damaged();
    project.append("mapledger.toml", "ranks.moderator = { radius = 100, count = 2 }\n");
    project.ok("tag safe 1");
    project.set(json!({ "c": {}, "far": { "pos": [900, 0, 0] } }));
    let served = Served::start(&project);
    let (ada, bo) = (served.member(&project, "ada", "moderator"), served.member(&project, "bo", "moderator"));
    let picking = |ids: &[&str]| json!({ "version": "1", "picked": { "ids": ids } });

    assert_has(
        ada.post("plans", picking(&["things:a", "things:far"])).fails(403, "not_allowed"),
        "radius of at most 100",
    );
    assert_has(ada.post("tag", json!({ "tag": "safe" })).fails(403, "not_allowed"), "only an admin");
    ada.post("capture", json!({ "tag": "safe" })).fails(403, "not_allowed");
    let plan = ada.plan(picking(&["things:a", "things:b"]));
    bo.post(&plan, json!({})).fails(404, "plan_expired");
    project.edit("mapledger.toml", "count = 2", "count = 1");
    assert_has(ada.post(&plan, json!({})).fails(403, "not_allowed"), "at most 1 ");

    ada.post(&ada.plan(picking(&["things:a"])), json!({})).ok();
    bo.post("plans", json!({ "undo": true })).fails(403, "not_allowed");
    ada.post(&ada.plan(json!({ "undo": true })), json!({})).ok();
    assert_eq!(pluck(&project.json("log")["operations"], &["actor"]), ["ada", "ada"]);
    assert_eq!(project.things(), json!({ "c": {}, "far": { "pos": [900, 0, 0] } }));
}

#[test]
fn no_prune_undo_or_far_object_gets_around_the_caps() {
    let project = things(json!({ "a": { "pos": [0, 0, 0] } }));
    let config = project.read("mapledger.toml");
    let caps = "ranks.moderator = { radius = 100, age = '1d' }\n";
    project.write("mapledger.toml", config.split("[worlds.other]").next().unwrap().to_owned() + caps);
    let days_ago = |days: u64, arguments: &str| {
        let then = mapledger::jiff::Timestamp::now() - std::time::Duration::from_hours(24 * days);
        let mut command = project.command(arguments);
        assert_eq!(Run::of(command.env("MAPLEDGER_NOW", then.to_string()).env("MAPLEDGER_ACTOR", "ada")).code, 0);
    };
    days_ago(5, "capture --tag old");
    project.set(json!({ "a": { "pos": [1, 0, 0] } }));
    days_ago(4, "capture");
    days_ago(3, "restore old --yes");
    for x in [2, 3] {
        project.set(json!({ "a": { "pos": [x, 0, 0] } }));
        project.ok("capture");
    }
    project.ok("prune --keep-last 2 --yes");
    let served = Served::start(&project);
    let ada = served.member(&project, "ada", "moderator");
    for request in [json!({ "version": "old" }), json!({ "undo": true })] {
        assert_has(ada.post("plans", request).fails(403, "not_allowed"), " back");
    }
    ada.plan(json!({ "version": 4 }));
    project.set(json!({ "a": { "pos": [9000, 0, 0] } }));
    assert_has(ada.post("plans", json!({ "version": 5 })).fails(403, "not_allowed"), "radius");
}

#[test]
fn nothing_that_a_request_says_or_should_be_told_is_dropped() {
    let project = damaged();
    project.ok("restore 1 --yes");
    let served = Served::start(&project);
    let ada = served.member(&project, "ada", "admin");
    assert_has(&ada.get("diff?a=1&b=2&id=things:none").ok()["notices"], "things:none");
    assert_eq!(ada.get("diff?a=1&b=2").ok(), project.json("diff 1 2"));
    assert_eq!(ada.get("show?version=1").ok(), project.json("show 1"));
    ada.post("plans", json!({ "undo": true, "id": ["things:b"] })).fails(400, "usage");
    ada.post("plans?world=other", json!({ "version": "1" })).fails(400, "usage");
}

#[test]
fn other_hosts_and_origins_are_turned_away() {
    let project = damaged();
    project.append("mapledger.toml", "[serve]\nurl = 'https://ledger.example.org'\n");
    let served = Served::start(&project);
    let mut ada = served.stranger();
    assert_has(ada.sign_in(&token(&project, "ada", "admin")).header("set-cookie"), "Secure");
    assert_has(project.ok("staff add bo --role viewer"), "https://ledger.example.org/login#");

    let tag = |headers: &[(&str, &str)]| ada.send("POST", "/api/tag", headers, r#"{"tag": "x"}"#);
    for host in ["other.example.org", "localhost.example.org", "ledger.example.org@other.example.org"] {
        tag(&[("host", host)]).fails(403, "unknown_host");
        assert_eq!(ada.send("GET", "/", &[("host", host)], "").status, 403);
    }
    for origin in ["https://other.example.org", "null", "http://127.0.0.1:1", "http://ledger.example.org"] {
        tag(&[("origin", origin)]).fails(403, "foreign_origin");
    }
    tag(&[("sec-fetch-site", "same-site")]).fails(403, "foreign_origin");
    tag(&[("origin", &served.site)]).ok();
    tag(&[("host", "ledger.example.org"), ("origin", "https://ledger.example.org")]).ok();

    for path in ["/", "/assets/app.js", "/api/log", "/nowhere"] {
        let policy = served.stranger().send("GET", path, &[], "").header("content-security-policy").to_owned();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{path}");
    }
}

#[test]
fn bodies_and_rates_are_limited_and_a_stranger_locks_nobody_out() {
    let project = damaged();
    let served = Served::start(&project);
    let ada = served.member(&project, "ada", "admin");
    ada.post("tag", json!({ "tag": "x".repeat(1 << 20) })).fails(413, "too_large");
    ada.send("POST", "/api/tag", &[], "{ half").fails(400, "usage");

    let mut stranger = served.stranger();
    eventually("guessing is slowed", || stranger.sign_in("guess").status == 429);
    served.member(&project, "bo", "viewer").get("log").ok();
    eventually("writing is slowed", || ada.post("plans/none/confirm", json!({})).status == 429);
    ada.get("log").ok();
}

#[test]
fn no_answer_has_a_secret_and_no_name_is_taken_for_a_file() {
    let project = crate::secrets::keypads(|project| {
        project.edit("things.lua", "capture =", "secret = { 'password' }, capture =")
    });
    let served = Served::start(&project);
    let ada = served.member(&project, "ada", "admin");
    let mut shown = Vec::new();
    for path in [
        "show?version=1",
        "diff?a=1&b=2",
        "diff?a=2&b=1",
        "status?version=1",
        "history?id=things:door",
        "find?text=things",
    ] {
        shown.push(ada.get(path).ok());
    }
    for path in ["comparison?a=1&b=2&ground=true", "comparison?a=1", "history?id=things:safe&ground=true"] {
        shown.push(ada.get(&format!("views/{path}")).ok());
    }
    for request in [json!({ "version": "1" }), json!({ "undo": true })] {
        let plan = ada.plan(request);
        shown.extend([ada.post(&plan, json!({})).ok(), ada.get(plan.strip_suffix("/confirm").unwrap()).ok()]);
    }
    let shown = json!(shown).to_string();
    for leak in crate::secrets::LEAKS {
        assert!(!shown.contains(leak), "{leak}: {shown}");
        assert_eq!(ada.get(&format!("find?text={leak}")).ok()["objects"], json!([]));
        assert_eq!(ada.get(&format!("views/comparison?a=1&b=2&text={leak}")).ok()["page"]["rows"], json!([]));
    }
    assert_has(shown, "********");
    ada.get("show?where=Password%3Dhunter2").fails(400, "usage");

    project.write("old.jsonl", project.ok("export 1"));
    for name in ["old.jsonl", "./old.jsonl", project.path("old.jsonl").to_str().unwrap()] {
        assert_eq!(ada.get(&format!("show?version={name}")).status, 404, "{name}");
        assert_eq!(ada.post("plans", json!({ "version": name })).status, 404, "{name}");
    }
}
