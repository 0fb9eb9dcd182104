use serde_json::json;

use crate::common::*;
use crate::support::*;

const FIXTURE: &str =
    "Things = { a = { x = 1, tags = { p = 1, q = 1, r = 1 } }, b = { x = 50, tags = {} }, c = { x = 90, tags = {} } }
    Boot = os.time() timer.Simple(3, function() Loaded = true end)";

/// The findings for an adapter that runs `edit` on the record `r` of each thing `t`.
fn findings(prelude: &str, edit: &str) -> Vec<String> {
    let project = capturing(&format!(
        "local n = 0 for key, t in pairs(Things) do n = n + 1
            local r = {{ localId = key, type = 't', transform = {{ pos = {{ t.x, 0, 0 }} }}, properties = {{}} }}
            local p = r.properties {edit} ctx.emit(r) end"
    ));
    project.write("a.lua", format!("{prelude}\n{}", project.read("a.lua")));
    project.write("f.lua", FIXTURE);
    project.append("mapledger.toml", "fixture = 'f.lua'");
    let run = project.run("check --json");
    assert_eq!(run.stdout, project.run("check --json").stdout);
    assert_eq!(run.code, i32::from(run.stdout.contains(r#""severity":"error""#)), "{run:?}");
    assert!(!project.path(".mapledger").exists());
    pluck(&run.json()["findings"], &["kind", "path"])
}

#[test]
fn each_example_is_caught_as_the_kind_it_is_named_after() {
    let found = Project::copy_of(&in_repository("examples/broken")).exits(1, "check --roundtrip")["findings"].take();
    assert_eq!(pluck(&found, &["kind"]), pluck(&found, &["adapter"]));
    assert_eq!(pluck(&found, &["kind"]).len(), 8);
}

#[test]
fn faults_are_found_by_what_they_do() {
    for (prelude, edit, expected) in [
        ("", "p.v = os.date('%Y-%m-%d')", "volatile_value properties.v"),
        ("", "p.v = math.floor(CurTime() / 60)", "volatile_value properties.v"),
        ("", "p.v = { deep = FrameNumber() }", "volatile_value properties.v.deep"),
        ("", "p.v = math.random(2) == 1", "volatile_value properties.v"),
        ("", "p.v = table.GetKeys(t.tags)", "volatile_value properties.v"),
        ("", "p.v = next(t.tags)", "volatile_value properties.v"),
        ("", "p.v = n", "volatile_value properties.v"),
        ("", "p.v = tostring(t)", "volatile_value properties.v"),
        ("", "p.v = ctx.session", "volatile_value properties.v"),
        ("local loaded = os.time()", "p.v = loaded", "volatile_value properties.v"),
        ("local reads = 0", "reads = reads + 1 p.v = reads % 2 * 0.011", "volatile_value properties.v"),
        ("local reads = 0", "reads = reads + 1 r.transform.pos[2] = reads % 2 * 0.01", "float_noise transform.pos"),
        ("", "p.v = Loaded", "late_value properties.v"),
        ("", "p.v = CurTime() > 30 or nil", "late_value properties.v"),
        ("", "if not Loaded then return end", "late_value null"),
        ("", "r.localId = n", "unstable_id null"),
        ("", "r.localId, r.transform, p.name = n, nil, key", "unstable_id null"),
        ("", "r.localId, r.transform, r.label, p.x = n, nil, key, key:byte() - 96", "unstable_id null"),
        ("", "r.transform, p.v = nil, 1 + math.random(0, 1) * 0.011", "volatile_value properties.v"),
        ("", "r.localId = tostring(t)", "unstable_id null"),
        ("", "r.localId = key .. os.time()", "unstable_id null"),
        ("", "r.localId = key .. Boot", "dishonest_scope null"),
        ("local salt = math.random(1e6)", "r.localId = key .. salt", "dishonest_scope null"),
        ("", "r.parent = 'nobody'", "invalid_record parent"),
        ("", "error('broken')", "capture_failed null"),
    ] {
        assert_eq!(findings(prelude, edit), [expected], "{edit}");
    }
}

#[test]
fn sound_adapters_are_clean() {
    for edit in [
        "",
        "r.label, r.extra, r.bounds = tostring(t) .. n, { at = os.time() }, { min = { 0, 0, 0 }, max = { math.random(), 1, 1 } }",
        "p.v = table.GetKeys(t.tags) table.sort(p.v)",
        "p.v = {} for _, x in pairs({ 5, 6, 7 }) do table.insert(p.v, x) end",
        "p.v = Boot",
        "local start = SysTime() while SysTime() - start < 0.001 do end",
        "assert(Loaded) p.v = Loaded",
    ] {
        assert_eq!(findings("", edit), [""; 0], "{edit}");
    }
    let clock = adapter(
        "capture = function() end, resources = { now = { kernel = true, get = function() return os.time() end } }",
    );
    assert_eq!(clock.json("check")["findings"], json!([]));
    let honest =
        adapter("scope = 'session', capture = function(ctx) ctx.emit({ localId = ctx.session, type = 't' }) end");
    assert_eq!(honest.json("check --seed 7")["findings"], json!([]));
}

#[test]
fn many_objects_with_one_fault_are_one_finding() {
    let project = capturing(
        "for i = 1, 2000 do ctx.emit({ localId = i, type = 't', properties = { seen = { ['by' .. i] = os.time() } } }) end",
    );
    let found = project.exits(1, "check")["findings"].take();
    assert_eq!(pluck(&found, &["path", "count"]), ["properties.seen 2000"]);
    assert_has(&found[0]["message"], "when the clock moves on");
}

#[test]
fn the_round_trip_names_what_each_callback_forgot_and_writes_nothing() {
    let content = json!({ "a": { "hp": 1, "pos": [1, 2, 3] }, "b": { "hp": 2, "pos": [4, 5, 6], "parent": "a" } });
    for (old, new, expected) in [
        ("", "", vec![]),
        ("    put(ctx, record)\n", "record.properties.hp = nil put(ctx, record)\n", vec!["properties.hp after create"]),
        (
            "update = put",
            "update = function(ctx, r, now) r.transform = now.transform put(ctx, r) end",
            vec!["transform.pos after update"],
        ),
        (
            "update = put",
            "update = function(ctx, r, now) r.parent = now.parent put(ctx, r) end",
            vec!["parent after update"],
        ),
        ("load(ctx)[record.localId] = nil", "", vec!["null it is still there"]),
    ] {
        let project = things(content.clone());
        project.edit("things.lua", old, new);
        let before = files_in(project.root());
        let found = pluck(
            &project.exits(i32::from(!expected.is_empty()), "check --roundtrip")["findings"],
            &["path", "message"],
        );
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, start)| found.starts_with(start)),
            "{found:?}"
        );
        assert_eq!(files_in(project.root()), before);
    }
}

/// Two rows whose names must differ, so that the round trip cannot give one the values of the other.
fn with_unique_names(key: &str, update: &str) -> Project {
    let project = adapter(&format!(
        r#"update = function(ctx, record) {update} end,
        capture = function(ctx)
            for _, row in ipairs(ctx.sql("SELECT * FROM t")) do
                ctx.emit({{ localId = row.id, type = "t", properties = {{ name = row.name }} }})
            end
        end"#
    ));
    let rows = format!("CREATE TABLE t(id, name {key}); INSERT INTO t VALUES ('1', 'gate'), ('2', 'door')");
    project.database("world/sv.db").execute_batch(&rows).unwrap();
    project
}

#[test]
fn the_round_trip_excuses_an_update_only_when_the_database_refused_a_duplicate() {
    let update = r#"ctx.sql("UPDATE t SET name = ? WHERE id = ?", record.properties.name, record.localId)"#;
    for key in ["UNIQUE", "PRIMARY KEY"] {
        let result = with_unique_names(key, update).json("check --roundtrip");
        assert_eq!(result["findings"], json!([]));
        assert_eq!(result["tried"][0]["callbacks"], json!(["capture", "update"]));
    }
    let result = with_unique_names("UNIQUE", r#"error("UNIQUE constraint")"#).exits(1, "check --roundtrip");
    assert_eq!(pluck(&result["findings"], &["kind"]), ["roundtrip_failed"]);
}

#[test]
fn a_new_adapter_passes_the_round_trip_beside_an_earlier_one() {
    let project = Project::empty();
    for command in ["init", "adapter new lamps", "adapter new street_signs"] {
        project.ok(command);
    }
    let report = project.json("check --roundtrip --strict");
    assert_eq!((&report["adapters"], &report["notes"]), (&json!(["lamps", "street_signs"]), &json!([])));
    let listed = pluck(&project.json("adapter list")["adapters"], &["id", "scope", "types", "operations"]);
    assert_eq!(listed[0], r#"lamps persistent ["lamp"] ["capture","create","update","remove"]"#);
    assert_has(project.read("types/mapledger.lua"), "mapledger.Adapter");
    project.fails(4, "invalid_project", "adapter new lamps");
    project.fails(2, "usage", "adapter new ../up");
}
