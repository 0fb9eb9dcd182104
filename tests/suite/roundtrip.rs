//! `check --roundtrip` on two sound adapters, each broken or varied in one place at a time.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

type Edits<'a> = &'a [(&'a str, &'a str)];

const ID: &str = r#"id = "t","#;
const FINISH: &str = "finish = function(ctx) ";

fn with_adapter(source: &str, edits: Edits<'_>) -> Project {
    let project = Project::new("[worlds.main]\nmap = 'town'\nadapters = ['t.lua']\n");
    project.write("t.lua", source);
    for (old, new) in edits {
        project.edit("t.lua", old, new);
    }
    project
}

fn turrets(edits: Edits<'_>) -> Project {
    let project = with_adapter(include_str!("support/turrets.lua"), edits);
    let turret = |map: &str, x: f64, ammo: u32, owner: &str| json!({ "map": map, "pos": [x, 5, 6], "yaw": 90, "ammo": ammo, "locked": false, "note": "gate", "owner": owner });
    let turrets = json!({ "a": turret("town", 1.5, 30, "ann"), "b": turret("town", 40.0, 12, "bob"), "z": turret("desert", 7.0, 1, "cy") });
    project.write("data/turrets.json", json!({ "volume": 0.5, "saves": 3, "turrets": turrets }).to_string());
    project
}

fn signs(edits: Edits<'_>) -> Project {
    let project = with_adapter(include_str!("support/signs.lua"), edits);
    let rows = "CREATE TABLE signs(id INTEGER PRIMARY KEY AUTOINCREMENT, map, name UNIQUE, font, pos, target INTEGER);
        INSERT INTO signs VALUES (1, 'town', 'shop', 'Arial', '[1 2 3]', NULL), (2, 'town', 'bank', 'Arial', '[4 5 6]', 1),
            (3, 'town', 'jail', 'Arial', '[7 8 9]', NULL), (4, 'desert', 'well', 'Arial', '[1 1 1]', NULL)";
    project.database("sv.db").execute_batch(rows).unwrap();
    project
}

/// Each finding's severity, kind and path. The check must leave the project as it was.
#[track_caller]
fn findings(project: &Project) -> Vec<String> {
    let before = files_in(project.root());
    let run = project.run("check --roundtrip --json");
    assert_eq!(files_in(project.root()), before);
    assert_eq!(run.code, i32::from(run.stdout.contains(r#""severity":"error""#)), "{run:#?}");
    pluck(&run.json()["findings"], &["severity", "kind", "path"])
}

fn adding(fields: &str) -> String {
    format!("{ID} {fields},")
}

#[test]
fn each_fault_in_a_file_is_found_as_what_it_is() {
    let keep_old = |field| format!("update = function(ctx, r, now) r.{field} = now.{field} put(ctx, r) end");
    let cases: &[(Edits<'_>, &str)] = &[
        (
            &[(
                "load(ctx).turrets[record.localId] or { map = ctx.map, owner = record.extra.owner }",
                "{ map = ctx.map, owner = not load(ctx).turrets[record.localId] and record.extra.owner or nil }",
            )],
            "error saved_data_lost data/turrets.json: owner",
        ),
        (&[(", owner = record.extra.owner }", " }")], "error roundtrip_failed extra.owner"),
        (
            &[(", owner = record.extra.owner }", " }"), ("extra = { owner = turret.owner },", "")],
            "warning uncaptured_key data/turrets.json: owner",
        ),
        (
            &[("encode(load(ctx))", "encode({ turrets = load(ctx).turrets, saves = 3 })")],
            "error saved_data_lost data/turrets.json: volume",
        ),
        (&[(FINISH, "finish = function(ctx) load(ctx).turrets.z = nil ")], "error other_map_changed null"),
        (
            &[(FINISH, "finish = function(ctx) load(ctx).turrets.z.owner = 'x' ")],
            "error saved_data_lost data/turrets.json: owner",
        ),
        (&[("update = put", &keep_old("properties.locked"))], "error roundtrip_failed properties.locked"),
        (&[("update = put", &keep_old("transform.ang"))], "error roundtrip_failed transform.ang"),
        (&[("= record.properties.locked", "= false")], "error roundtrip_failed properties.locked"),
        (
            &[(", record.properties.note", ", record.properties.note:gsub('\"', '')")],
            "error roundtrip_failed properties.note",
        ),
        (
            &[(
                "to_record(id, load(ctx).turrets[id])",
                "to_record(id, { yaw = 90, pos = { 0, 0, 0 }, ammo = load(ctx).turrets[id].ammo, locked = false, note = 'gate' })",
            )],
            "error read_differs transform.pos",
        ),
        (&[("ctx.state.saved", "cache")], "error stale_cache null"),
        (
            &[(r#"assert(ctx.files.read(FILE), "no file")"#, r#"ctx.files.read(FILE) or '{"turrets":{}}'"#)],
            "error source_taken_as_empty null",
        ),
        (
            &[(
                r#"ctx.json.decode(assert(ctx.files.read(FILE), "no file"))"#,
                "util.JSONToTable(assert(ctx.files.read(FILE))) or { turrets = {} }",
            )],
            "error source_taken_as_empty null",
        ),
        (&[(ID, &adding("place = function() error('not yet') end"))], "error roundtrip_failed null"),
        (
            &[(ID, &adding("place = function(ctx, r) r.transform.pos = load(ctx).turrets[r.localId].pos end"))],
            "error roundtrip_failed transform.pos",
        ),
        (&[(ID, &adding("version = 2, upgrade = function() error('not yet') end"))], "error roundtrip_failed null"),
        (&[(ID, &adding("version = 2, upgrade = function(r) return r end"))], "error roundtrip_failed null"),
        (
            &[(
                ID,
                &adding(
                    "resources = { volume = { get = function(ctx) return load(ctx).volume end, set = function() end } }",
                ),
            )],
            "error roundtrip_failed null",
        ),
        (
            &[(
                ID,
                &adding(
                    "resources = { volume = { get = function(ctx) return load(ctx).volume end, set = function(ctx, v) ctx.x.y = v end } }",
                ),
            )],
            "error roundtrip_failed null",
        ),
    ];
    for (edits, expected) in cases {
        assert_eq!(findings(&turrets(edits)), [*expected], "{edits:?}");
    }
}

#[test]
fn each_fault_in_a_table_is_found_as_what_it_is() {
    let cases: &[(Edits<'_>, &str)] = &[
        (
            &[(r#"query("UPDATE signs SET font = %s" .. where, sql.SQLStr(new.font))"#, "")],
            "error roundtrip_failed properties.font",
        ),
        (
            &[(r#"query("UPDATE signs SET pos = '[%g %g %g]'" .. where, record.transform.pos:Unpack())"#, "")],
            "error roundtrip_failed transform.pos",
        ),
        (&[("sql.SQLStr(new.font)", r#""'" .. new.font .. "'""#)], "error roundtrip_failed properties.font"),
        (
            &[("sql.SQLStr(record.properties.font)", r#""'" .. record.properties.font .. "'""#)],
            "error roundtrip_failed properties.font",
        ),
        (&[("WHERE id = %d", "WHERE id IN (%d, 4)")], "error other_map_changed null"),
        (
            &[(
                "if rows == false then error(sql.LastError()) end",
                "if rows == false and text:find('^[^S]') then error(sql.LastError()) end",
            )],
            "error source_taken_as_empty null",
        ),
        (
            &[
                (r#"links = { "target" },"#, ""),
                ("ctx.resolve(new.target)", "new.target"),
                (
                    "(map, name, font, pos) VALUES (",
                    r#"(target, map, name, font, pos) VALUES (" .. (record.properties.target or "NULL") .. ", "#,
                ),
            ],
            "error stale_link properties.target",
        ),
    ];
    for (edits, expected) in cases {
        assert_eq!(findings(&signs(edits)), [*expected], "{edits:?}");
    }
}

#[test]
fn sound_adapters_are_not_accused() {
    let cases: &[Edits<'_>] = &[
        &[],
        &[("= record.properties.ammo,", "= math.Clamp(math.floor(record.properties.ammo), 0, 30),")],
        &[(
            "local function put(ctx, record)",
            "local function put(ctx, record) assert(record.properties.note:find('^%a+$'))",
        )],
        &[("note = turret.note }", "note = turret.note, kind = 'gun', empty = turret.ammo == 0 }")],
        &[(FINISH, "finish = function(ctx) load(ctx).saves = load(ctx).saves + 1 load(ctx).by = 'mapledger' ")],
        &[("ctx.json.encode(load(ctx))", "util.TableToJSON(load(ctx), true)")],
        &[(
            r#"assert(ctx.files.read(FILE), "no file")"#,
            r#"ctx.files.read(FILE) or ctx.nothing_saved(FILE) or '{"turrets":{}}'"#,
        )],
        &[
            ("note = turret.note }", "note = turret.note, owner = turret.owner }"),
            (ID, &adding("readonly = { 'properties.owner' }")),
        ],
        &[(
            "update = put",
            "update = function(ctx, r, now) r.transform = now.transform put(ctx, r) end, readonly = { 'transform' }",
        )],
        &[(
            ID,
            &adding(
                "types = { turret = { note = { one_of = { 'gate', 'roof' } }, ammo = { type = 'integer', max = 30 } } }",
            ),
        )],
        &[(ID, &adding("place = function(_, r, how) return how.yaw == 0 and r, 'it cannot turn' end"))],
        &[(ID, &adding("version = 2, upgrade = function(r) r.properties.ammo = r.properties.clips * 6 end"))],
        &[(
            ID,
            &adding(
                "resources = { volume = { get = function(ctx) return load(ctx).volume end, set = function(ctx, v) load(ctx).volume = math.Clamp(v, 0, 1) end } }",
            ),
        )],
    ];
    for edits in cases {
        assert_eq!(findings(&turrets(edits)), [""; 0], "{edits:?}");
    }
    assert_eq!(findings(&signs(&[])), [""; 0]);
}

#[test]
fn a_long_number_that_the_games_json_rounds_is_lost_data() {
    let project = turrets(&[(
        r#"ctx.json.decode(assert(ctx.files.read(FILE), "no file"))"#,
        "assert(util.JSONToTable(assert(ctx.files.read(FILE))))",
    )]);
    project.edit("data/turrets.json", r#""saves":3"#, r#""admin":76561198000000007"#);
    assert_eq!(findings(&project), ["error saved_data_lost data/turrets.json: admin"]);
}

#[test]
fn list_positions_are_named_as_that() {
    let capture = "capture = function(ctx) for i, t in ipairs(ctx.json.decode(assert(ctx.files.read('l.json')))) do
        ctx.emit({ localId = 'spot' .. i, type = 't', properties = t }) end end";
    let remove = "remove = function(ctx, r) local all = ctx.json.decode(ctx.files.read('l.json'))
        table.remove(all, tonumber(r.localId:sub(5))) ctx.files.write('l.json', ctx.json.encode(all)) end";
    for (fields, severity) in [(capture.to_owned(), "warning"), (format!("{capture}, {remove}"), "error")] {
        let project = adapter(&fields);
        project.write("world/l.json", r#"[{"n":"a"},{"n":"b"},{"n":"c"}]"#);
        assert_eq!(findings(&project), [format!("{severity} list_position_id null")]);
        assert_eq!(project.run("check --roundtrip --strict").code, 1);
    }
}

#[test]
fn an_upgrade_is_tried_on_the_records_of_the_history() {
    let project = turrets(&[("ammo = turret.ammo", "clips = turret.ammo / 6")]);
    project.ok("capture");
    for (upgrade, expected) in [
        ("r.properties.ammo, r.properties.clips = r.properties.clips * 6, nil", vec![]),
        ("local _ = r.properties", vec!["roundtrip_failed properties.clips"]),
        ("r.properties.ammo = r.properties.bullets * 6", vec!["roundtrip_failed null"]),
    ] {
        let fields = adding(&format!("version = 2, upgrade = function(r) {upgrade} end"));
        project.write("t.lua", include_str!("support/turrets.lua").replace(ID, &fields));
        assert_eq!(pluck(&project.run("check --roundtrip --json").json()["findings"], &["kind", "path"]), expected);
    }
}

#[test]
fn a_waiver_needs_a_reason_and_sets_only_its_finding_aside() {
    let project = turrets(&[("ctx.state.saved", "cache"), ("= record.properties.locked", "= false")]);
    let waiver = |kind: &str, rest: &str| format!("[[worlds.main.waive]]\nadapter = 't'\nkind = '{kind}'\n{rest}\n");
    project.append("mapledger.toml", &waiver("stale_cache", "reason = 'it is never rewritten'"));
    project.append("mapledger.toml", &waiver("roundtrip_failed", "path = 'properties.note'\nreason = 'another key'"));
    assert_eq!(findings(&project), ["error roundtrip_failed properties.locked"]);
    project.edit("mapledger.toml", "properties.note", "properties.locked");
    let waived = project.json("check --roundtrip --strict")["waived"].take();
    assert_eq!(
        pluck(&waived, &["kind", "reason"]),
        ["roundtrip_failed another key", "stale_cache it is never rewritten"]
    );
    assert_has(project.ok("check --roundtrip"), "Waived: stale_cache in t: it is never rewritten");

    project.edit("mapledger.toml", "another key", " ");
    assert_has(&project.fails(4, "invalid_project", "check")["message"], "a waiver needs a reason");
    project.edit("mapledger.toml", "stale_cache", "stale_cash");
    assert_has(&project.fails(4, "invalid_project", "check")["message"], "Did you mean `stale_cache`?");
}

#[test]
fn the_check_says_what_it_tried_and_a_strict_one_fails_if_that_is_nothing() {
    let project = turrets(&[]);
    let callbacks = ["capture", "create", "finish", "read", "remove", "update"];
    let tried = json!([{ "adapter": "t", "objects": 2, "callbacks": callbacks, "other_maps": 1 }]);
    assert_eq!(project.json("check --roundtrip --strict")["tried"], tried);
    project.ok("check --roundtrip --map moon");
    assert_eq!(
        pluck(&project.exits(1, "check --roundtrip --strict --map moon")["findings"], &["kind"]),
        ["no_objects"]
    );
    assert_eq!(Project::new("[worlds.main]\nmap = 'town'").run("check --strict").code, 1);
}

#[test]
fn a_plan_refuses_a_change_of_what_is_read_only_and_says_when_it_does_not_come_back() {
    let project = turrets(&[
        ("note = turret.note }", "note = turret.note, owner = turret.owner }"),
        ("owner = record.extra.owner", "owner = 'console'"),
        (ID, &adding("readonly = { 'properties.owner' }")),
    ]);
    assert_eq!(findings(&project), [""; 0]);
    project.ok("capture");
    project.edit("data/turrets.json", "ann", "eve");
    assert_eq!(refusals(&project.json("plan 1")), ["t:a unsupported_operation"]);
    project.edit("data/turrets.json", r#""a":"#, r#""c":"#);
    let run = project.run("restore 1 --yes");
    assert_has(run.stdout, "Applied 2 steps, but see the warning");
    assert_has(run.stderr, r#"t:a properties.owner: reads back as "console", not "ann""#);

    project.edit("t.lua", "properties.owner'", "owner'");
    assert_has(&project.fails(4, "invalid_adapter", "check")["hint"], "`properties.owner`");
}

#[test]
fn a_restore_that_would_harm_another_map_changes_nothing() {
    let in_file = turrets(&[(FINISH, "finish = function(ctx) load(ctx).turrets.z = nil ")]);
    let in_table = signs(&[(
        r#"font = %s" .. where"#,
        r#"font = %s" .. (new.name == "shop" and " WHERE id IN (1, 4)" or where)"#,
    )]);
    for (project, flags) in [(&in_file, ""), (&in_table, ""), (&in_table, "--all-maps")] {
        let sv_db = || project.database("sv.db");
        if project.path("sv.db").exists() {
            sv_db().execute("UPDATE signs SET font = iif(id = 4, 'Serif', 'Arial')", []).unwrap();
        }
        if !flags.is_empty() {
            project.ok("capture --map desert");
        }
        project.ok(&format!("capture {flags}"));
        if project.path("sv.db").exists() {
            sv_db().execute("UPDATE signs SET font = 'Comic' WHERE id = 1", []).unwrap();
        } else {
            project.edit("data/turrets.json", "30", "31");
        }
        let saved = || ["sv.db", "data/turrets.json"].map(|file| std::fs::read(project.path(file)).ok());
        let before = saved();
        let error = project.fails(4, "verification_failed", &format!("restore latest --yes {flags}"));
        assert_has(&error["issues"], "on the map desert");
        assert_eq!(saved(), before);
    }
}

#[test]
fn a_dry_run_shows_what_would_happen_to_files_and_rows() {
    let writes = |project: &Project| -> Value {
        let before = ["sv.db", "data/turrets.json"].map(|file| std::fs::read(project.path(file)).ok());
        let mut shown = project.json("restore 1 --dry-run --show-writes");
        assert_eq!(["sv.db", "data/turrets.json"].map(|file| std::fs::read(project.path(file)).ok()), before);
        assert_eq!(shown["steps"], project.json("restore 1 --dry-run")["steps"]);
        shown["writes"].take()
    };
    let project = turrets(&[(ID, &adding("secret = { 'ammo' }"))]);
    project.ok("capture");
    project.edit("data/turrets.json", "30", "31");
    let fields = json!([{ "path": "turrets.a.ammo", "before": 31, "after": 30 }]);
    assert_eq!(
        writes(&project),
        json!([{ "kind": "file", "name": "data/turrets.json", "existed": true, "exists": true, "fields": fields }])
    );
    assert_has(
        project.ok("restore 1 --dry-run --show-writes"),
        "Would write the file data/turrets.json\n  ~ turrets.a.ammo  \"********\" -> \"********\"",
    );
    project.edit("t.lua", "update = put", "update = function() end");
    assert_has(project.run("restore 1 --dry-run --show-writes").stderr, "this would not verify");
    assert_eq!(project.run("restore 1 --show-writes").code, 2);

    let project = signs(&[]);
    project.ok("capture");
    project
        .database("sv.db")
        .execute_batch("DELETE FROM signs WHERE id = 3; UPDATE signs SET font = 'Comic' WHERE id = 1")
        .unwrap();
    assert_eq!(pluck(&writes(&project)[0]["fields"], &["path", "before"]), ["[1, id 1].font Comic", "[4, id 5] null"]);
}

#[test]
fn a_live_only_adapter_is_tried_over_its_fixture() {
    let project = adapter(
        "live_only = true, update = function() end,
        capture = function(ctx) assert(ctx.live) for id, hp in pairs(Crates) do ctx.emit({ localId = id, type = 't', properties = { hp = hp } }) end end",
    );
    project.append("mapledger.toml", "live = true\nfixture = 'f.lua'");
    project.write("f.lua", "Crates = { a = 1, b = 2 }");
    assert_eq!(findings(&project), ["error roundtrip_failed properties.hp"]);
    project.edit("a.lua", "update = function()", "update = function(_, r) Crates[r.localId] = r.properties.hp");
    assert_eq!(project.json("check --roundtrip --strict")["adapters"], json!(["a"]));
    assert_eq!(ids(&project.json("adapter try a --offline")["objects"]), ["a:a", "a:b"]);
    project.write("f.lua", "Others = {}");
    assert_has(&project.json("check --roundtrip")["notes"], "the fixture does not stand in for");
    project.exits(1, "check --roundtrip --strict");
}

#[test]
fn across_a_restart_a_deletion_is_no_fault_and_a_fault_stays_one() {
    let project = things(json!({ "a": { "hp": 1 }, "b": { "hp": 2 }, "c": { "hp": 3 } }));
    project.ok("check --across-restart");
    project.set(json!({ "a": { "hp": 1 }, "c": { "hp": 3 }, "d": { "hp": 9 } }));
    assert_has(&project.json("check --across-restart")["notes"], "taken as deleted");
    project.set(json!({ "a": { "hp": 1 }, "x": { "hp": 3 }, "d": { "hp": 9 } }));
    for _ in 0..2 {
        assert_eq!(pluck(&project.exits(1, "check --across-restart")["findings"], &["kind"]), ["dishonest_scope"]);
    }
    project.edit("things.lua", "\"persistent\"", "\"session\"");
    project.ok("check --across-restart");
}
