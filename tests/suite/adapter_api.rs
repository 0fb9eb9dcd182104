use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

/// What a Lua expression gives in `capture`, as a snapshot file spells it.
#[track_caller]
fn evaluate_in(project: &Project, expression: &str) -> Value {
    let capture = format!("ctx.emit({{ localId = 1, type = 't', properties = {{ v = {expression} }} }})");
    project
        .write("a.lua", format!("return {{ id = 'a', scope = 'persistent', capture = function(ctx) {capture} end }}"));
    project.ok("capture");
    project.json("show latest")["objects"][0]["properties"]["v"].take()
}

#[test]
fn every_kind_of_value_has_its_spelling() {
    let lua = r#"{ a = 0/0, b = -1/0, c = "\255\0", d = Vector(1, 2, 3), e = Angle(4, 5, 6), f = { 1, 2, x = 3 },
        g = { ["$k"] = 1 }, h = { [2] = true }, i = { "x", false }, j = Color(1, 2, 3), k = 2^53, l = 0.1 }"#;
    let expected = json!({
        "a": { "$number": "nan" }, "b": { "$number": "-inf" }, "c": { "$bytes": "/wA=" }, "d": { "$vector": [1, 2, 3] },
        "e": { "$angle": [4, 5, 6] }, "f": { "$table": [[1, 1], [2, 2], ["x", 3]] }, "g": { "$table": [["$k", 1]] },
        "h": { "$table": [[2, true]] }, "i": ["x", false], "j": { "r": 1, "g": 2, "b": 3, "a": 255 },
        "k": 9007199254740992_u64, "l": 0.1,
    });
    assert_eq!(evaluate_in(&capturing(""), lua), expected);
}

#[test]
fn emit_copies_at_once_and_takes_each_spelling_of_a_transform() {
    let project = capturing(
        "local record = { type = 't' }
        for id, pos in ipairs({ { 1, 2, 3 }, { x = 1, y = 2, z = 3 }, Vector(1, 2, 3) }) do
            record.localId, record.transform = id, { pos = pos, ang = ({ { 4, 5, 6 }, { p = 4, y = 5, r = 6 }, Angle(4, 5, 6) })[id] }
            ctx.emit(record)
        end",
    );
    project.ok("capture");
    let expected = [1, 2, 3].map(|id| format!(r#"a:{id} {{"ang":[4,5,6],"pos":[1,2,3]}}"#));
    assert_eq!(pluck(&project.json("show 1")["objects"], &["id", "transform"]), expected);
}

#[test]
fn a_bad_record_names_its_object_and_key_and_stores_nothing() {
    for (fields, said) in [
        ("type = 't', properties = { a = { b = print } }", "a:7: properties.a.b is of type function"),
        (
            "type = 't', properties = (function() local t = {} t.me = t return t end)()",
            "a:7: properties.me contains itself",
        ),
        ("type = 't', properties = { [1] = 2 }", "only strings as its keys"),
        ("type = 't', properties = { a = { [true] = 1 } }", "properties.a has a boolean as a key"),
        ("type = 't', properties = { a = ctx.json.null }", "properties.a is json.null"),
        ("type = 't', transform = { pos = { 1, 2 } }", "transform.pos must be three numbers"),
        ("type = 't', transform = { pos = { 1, 2, 1/0 } }", "transform.pos must be finite"),
        ("type = 't', propertys = {}", "Did you mean `properties`?"),
        ("label = 'x'", "type is missing"),
    ] {
        let project = capturing(&format!("pcall(ctx.emit, {{ localId = 7, {fields} }})"));
        assert_has(project.fails(4, "invalid_record", "capture"), said);
        assert_eq!(project.version_numbers(), [0; 0]);
    }
    assert_has(
        capturing("ctx.emit({ localId = 1.5, type = 't' })").fails(4, "invalid_record", "capture"),
        "no exact integer",
    );
    assert_has(capturing("return { {} }").fails(4, "invalid_record", "capture"), "ctx.emit");
    let twice = capturing("ctx.emit({ localId = 1, type = 't' }) ctx.emit({ localId = '1', type = 't' })");
    assert_eq!(twice.fails(4, "duplicate_id", "capture")["id"], "a:1");
}

#[test]
fn a_bad_definition_does_not_load() {
    for (fields, said) in [
        ("capture = print, craete = print", "Did you mean `create`?"),
        ("capture = print, scope = 'forever'", "scope must be"),
        ("capture = print, id = 'Upper'", "id must be"),
        ("capture = 1", "capture must be a function"),
        ("capture = print, types = { t = { hp = 'interger' } }", "Did you mean `integer`?"),
        ("capture = print, resources = { r = { get = print, kernal = true } }", "Did you mean `kernel`?"),
        ("capture = = 1", "a.lua:2:"),
    ] {
        assert_has(adapter(fields).fails(4, "invalid_adapter", "capture"), said);
    }
}

#[test]
fn an_error_gives_adapter_callback_object_file_and_line_through_glua() {
    let project = captured(json!({ "a": {} }));
    project.set(json!({}));
    project.edit("things.lua", "-- Objects", "/* two\nlines */ local ok = !(1 != 1) && true // Objects");
    project.options("main", "fail_on = 'a'");
    let error = project.fails(4, "adapter_failed", "restore 1 --yes");
    assert_eq!(error["message"], "adapter things failed in create on things:a: things.lua:13: boom");
}

#[test]
fn continue_works_in_every_loop() {
    let lua = "(function() local s, n = '', 0
        for i = 1, 4 do if i % 2 == 0 then continue end local x = i s = s .. x end
        while n < 3 do n = n + 1 for _ = 1, 2 do continue end if n == 2 then continue end s = s .. 'w' end
        repeat n = n - 1 if n == 1 then continue end s = s .. 'r' until n == 0
        for i = 1, 3 do if i < 3 then continue end return s .. '//!' end end)()";
    assert_eq!(evaluate_in(&capturing(""), lua), "13wwrr//!");
}

#[test]
fn a_source_that_is_not_ready_is_not_an_empty_world() {
    let project = adapter("ready = function() return false, 'still loading' end, capture = function() end");
    assert_has(project.fails(4, "not_ready", "capture"), "still loading");
}

#[test]
fn capture_cannot_write() {
    for write in ["ctx.files.write('x', 'y')", "ctx.files.remove('note.txt')", "ctx.sql('DELETE FROM t')"] {
        let project = capturing(write);
        project.database("world/sv.db").execute_batch("CREATE TABLE t(x); INSERT INTO t VALUES (1)").unwrap();
        let before = files_in(&project.path("world"));
        assert_has(project.fails(4, "adapter_failed", "capture"), "only create, update");
        assert_eq!(files_in(&project.path("world")), before);
    }
}

#[test]
fn sql_has_typed_cells_and_keeps_large_integers() {
    let project = capturing("");
    project.database("world/sv.db").execute_batch("CREATE TABLE t(x)").unwrap();
    let query = "ctx.sql('SELECT ? AS a, ? IS NULL AS b, NULL AS c, 76561198000000001 AS d, typeof(?) AS e, 1.5 AS f', 'it\\'s', nil, 3)";
    assert_eq!(
        evaluate_in(&project, query),
        json!([{ "a": "it's", "b": 1, "d": "76561198000000001", "e": "integer", "f": 1.5 }])
    );
}

#[test]
fn a_step_cannot_end_the_transaction() {
    for statement in ["COMMIT", "BEGIN", "INSERT INTO t VALUES (2); COMMIT", "INSERT OR ROLLBACK INTO t VALUES (1)"] {
        let project = adapter(&format!(
            "capture = function(ctx) for _, row in ipairs(ctx.sql('SELECT x FROM t')) do ctx.emit({{ localId = row.x, type = 't' }}) end end,
            create = function(ctx) ctx.sql('INSERT INTO t VALUES (1)') assert(pcall(ctx.sql, '{statement}')) end"
        ));
        let database = project.database("world/sv.db");
        database.execute_batch("CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES (1)").unwrap();
        project.ok("capture");
        database.execute_batch("DELETE FROM t").unwrap();
        assert_eq!(project.run("restore 1 --yes").code, 4, "{statement}");
        assert_eq!(database.query_row("SELECT count(*) FROM t", [], |row| row.get(0)), Ok(0), "{statement}");
    }
}

#[test]
fn json_keeps_forms_and_refuses_to_lose_anything() {
    let project = capturing("");
    let text = r#"{"1":[],"a":{},"b":[1,null,0.1],"c":"é\n"}"#;
    assert_eq!(evaluate_in(&project, &format!("ctx.json.encode(ctx.json.decode([==[{text}]==]))")), text);
    let failures = "(function() local worked = {}
        for _, text in ipairs({ '76561198000000001', '{\"a\":1,\"a\":2}', '[1,]', '[1] x', '', ('['):rep(999) }) do worked[text] = pcall(ctx.json.decode, text) or nil end
        for index, value in ipairs({ 0/0, { 1, a = 2 }, { [2] = 1 }, print }) do worked[index] = pcall(ctx.json.encode, value) or nil end
        return worked end)()";
    assert_eq!(evaluate_in(&project, failures), json!({}));
}

#[test]
fn ctx_says_where_it_runs_and_print_goes_to_standard_error() {
    let project = capturing("");
    project.append("mapledger.toml", "session = 'boot'\nfixture = 'f.lua'\noptions.a = { list = [1, 'x'] }");
    project.write("f.lua", "Addon = { n = 5 } print('loaded')");
    let lua = "{ ctx.map == game.GetMap() and ctx.map, ctx.session, ctx.live, ctx.recover, ctx.options.list, Addon.n, ctx.files.list(''), ctx.files.read('no') == nil }";
    assert_eq!(evaluate_in(&project, lua), json!(["arena", "boot", false, false, [1, "x"], 5, ["note.txt"], true]));
    assert_eq!(project.run("capture --json").stderr, "loaded\n");
}

#[test]
fn a_live_only_adapter_is_not_installed_on_saved_data() {
    let project = captured(json!({ "a": {} }));
    project.edit("things.lua", "version = 1", "live_only = true");
    assert_eq!(refusals(&project.json("plan 1")), ["things:a adapter_missing"]);
}

#[test]
fn a_typo_in_the_project_file_gets_its_line_and_a_near_match() {
    let error = Project::new("[worlds.main]\nmap = 'm'\nadaptors = []").fails(4, "invalid_project", "log");
    assert_eq!(
        pluck(&json!([error]), &["message", "hint"]),
        ["mapledger.toml, line 3: unknown key `adaptors` Did you mean `adapters`?"]
    );
    assert_has(
        Project::new("[worlds.main]\nmap = 'm'\nadapters = ['permaprop']").fails(4, "invalid_project", "capture"),
        "`permaprops`?",
    );
}

#[test]
fn the_helpers_take_odd_arguments_as_the_games_do() {
    let body = r#"
        assert(table.Merge({ a = { 1, 2 } }, { a = { 3 } }).a[2] == 2)
        assert(table.Merge({ a = { 1, 2 } }, { a = { 3 } }, true).a[2] == nil)
        assert(table.ClearKeys({ k = {} }, true)[1].__key == "k" and table.ClearKeys({ k = {} })[1].__key == nil)
        assert(string.Trim(" a ", "") == " a " and string.Trim("*a*", "") == "a" and string.Trim("..a.", ".") == "a")
        assert(string.Trim("baab", "ab") == "baab" and string.Trim("abbxab", "ab") == "x" and string.Trim(12) == "12")
        assert(not pcall(IsValid, 1) and not pcall(IsValid, true) and not pcall(Color, 1, 2))
        assert(IsValid(nil) == false and IsValid("text") == false and IsValid({ IsValid = false }) == false)
        assert(string.Explode("", 12)[2] == "2" and string.StartsWith(12, "1") and string.EndsWith(12, "2"))"#;
    capturing(body).ok("capture");
}

#[test]
fn an_error_in_json_names_the_file_that_it_was_read_from() {
    for (body, start) in [
        ("ctx.json.decode(read('bad.json'))", "a.lua:2: bad.json: JSON line 2, column 1"),
        ("local bad, good = read('bad.json'), read('good.json') ctx.json.decode(bad)", ": bad.json: JSON line 2"),
        ("ctx.json.decode(read('bad.json'):sub(2))", "a part of bad.json: JSON line 1"),
        ("read('good.json') ctx.json.decode('{')", "a.lua:2: JSON line 1"),
    ] {
        let project = capturing(&format!("local read = ctx.files.read {body}"));
        project.write("world/bad.json", "[1,\n]");
        project.write("world/good.json", "[1,2]");
        assert_has(&project.fails(4, "adapter_failed", "capture")["message"], start);
    }
}
