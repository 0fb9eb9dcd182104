//! The games' own functions on saved data, and fixtures that are an addon's real code.

use serde_json::json;

use crate::common::*;
use crate::support::*;

/// Runs Lua that asserts, in a capture.
#[track_caller]
fn holds(project: &Project, lua: &str) {
    project.write("a.lua", format!("return {{ id = 'a', scope = 'persistent', capture = function(ctx)\n{lua} end }}"));
    project.ok("adapter try a");
}

fn luanti() -> Project {
    let project = capturing("");
    project.append("mapledger.toml", "game = 'luanti'\n");
    project
}

#[test]
fn the_json_of_garrys_mod_has_its_quirks() {
    holds(
        &capturing(""),
        r#"
        local t = util.JSONToTable('{"pos":"[1.5 -2 3]","ang":"{0 90 0}","5":"x","gone":null,"list":[1,null,3],"t":"[a b c]"}')
        assert(t.pos == Vector(1.5, -2, 3) and t.ang == Angle(0, 90, 0) and t[5] == "x" and t.gone == nil)
        assert(t.list[3] == 3 and t.t == "[a b c]" and util.JSONToTable('{"5":1}', false, true)["5"] == 1)
        assert(util.JSONToTable("{") == nil and util.JSONToTable("5") == nil and util.JSONToTable("") == nil)
        assert(util.TableToJSON({ Vector(100, 0.123456, 0), Angle(0, 90.5, 0), {} }) == '["[100 0.1235 0]","{0 90.5 0}",[]]')
        assert(util.TableToJSON({ [1] = true, [3] = 2, f = print }) == '{"1":true,"3":2}')
        assert(util.TableToJSON({ c = Color(1, 2, 3) }, true) == '{\n\t"c": {\n\t\t"a": 255,\n\t\t"b": 3,\n\t\t"g": 2,\n\t\t"r": 1\n\t}\n}')
        local long = "[" .. ("1,"):rep(15000) .. "1]"
        assert(select(2, pcall(util.JSONToTable, long)):find("pass true") and #util.JSONToTable(long, true) == 15001)
        local text = ("lamp "):rep(1000)
        local packed = util.Compress(text)
        assert(packed:sub(1, 13) == "\93\0\0\1\0\136\19\0\0\0\0\0\0" and #packed < 100 and util.Decompress(packed) == text)
        assert(util.Decompress(packed, 10) == nil and util.Decompress("junk") == nil and util.Decompress(packed:sub(1, 20)) == nil)
        assert(util.Base64Decode(util.Base64Encode(text)) == text and util.Base64Encode("ab", true) == "YWI=")
        "#,
    );
}

#[test]
fn file_and_sql_read_as_in_the_game_and_stay_in_the_world() {
    let project = capturing("");
    project.write("world/data/shop/a.txt", "one\ntwo");
    project.write("world/data/shop/old/b.txt", "");
    project.write("secret.txt", "no");
    let rows = "CREATE TABLE t(n, r, s); INSERT INTO t VALUES (76561198000000007, 1.0, NULL)";
    project.database("world/sv.db").execute_batch(rows).unwrap();
    holds(
        &project,
        r#"
        assert(file.Read("Shop/A.txt") == "one\ntwo" and file.Read("note.txt", "GAME") == "hello" and not file.Read("shop"))
        assert(file.IsDir("shop", "DATA") and file.Size("shop/a.txt", "DATA") == 7 and file.Size("x", "DATA") == -1)
        local files, folders = file.Find("shop/*", "DATA")
        assert(table.concat(files) == "a.txt" and table.concat(folders) == "old" and #file.Find("shop/*.json", "DATA") == 0)
        assert(file.Open("shop/a.txt", "r", "DATA"):ReadLine() == "one\n")
        assert(not pcall(file.Read, "../../secret.txt") and not pcall(file.Write, "a.txt", "x"))
        local row = sql.QueryRow("SELECT * FROM t")
        assert(row.n == "76561198000000007" and row.r == "1.0" and row.s == "NULL")
        assert(sql.Query("SELECT * FROM t WHERE 0") == nil and sql.Query("SELECT * FROM u") == false)
        assert(sql.LastError():find("^no such table") and sql.TableExists("t") and not sql.TableExists("u"))
        assert(sql.QueryTyped("SELECT ? AS x", 2)[1].x == 2 and sql.SQLStr("it's") == "'it''s'")
        assert(not pcall(sql.Query, "DELETE FROM t") and not pcall(sql.Query, "ATTACH 'x' AS x"))
        "#,
    );
    std::fs::remove_file(project.path("world/sv.db")).unwrap();
    holds(&project, "assert(select(2, pcall(sql.Query, 'SELECT 1')):find('does not exist'))");
}

#[test]
fn their_writes_are_staged_with_the_rest() {
    let project = adapter(
        r#"capture = function(ctx) ctx.emit({ localId = 1, type = "t", transform = { pos = file.Read("pos.txt"), ang = "{0 90 0}" } }) end,
        update = function(ctx, record)
            sql.Begin() sql.Query("INSERT INTO log VALUES (1)") sql.Commit()
            assert(file.Write("POS.txt", ctx.json.decode(util.TableToJSON({ record.transform.pos }))[1]) and not file.Write("pos.lua", ""))
            assert(not ctx.options.fails)
        end"#,
    );
    let logged = || {
        project.database("world/sv.db").query_row("SELECT count(*) FROM log", [], |row| row.get::<_, u32>(0)).unwrap()
    };
    project.database("world/sv.db").execute("CREATE TABLE log(n)", []).unwrap();
    project.write("world/data/pos.txt", "[1.25 2 3]");
    project.ok("capture");
    assert_eq!(project.json("show")["objects"][0]["transform"], json!({ "pos": [1.25, 2, 3], "ang": [0, 90, 0] }));
    project.write("world/data/pos.txt", "[0 0 0]");
    project.append("mapledger.toml", "options.a.fails = true");
    project.fails(4, "adapter_failed", "restore 1 --yes");
    assert_eq!((project.read("world/data/pos.txt"), logged()), ("[0 0 0]".to_owned(), 0));
    project.edit("mapledger.toml", "true", "false");
    project.ok("restore 1 --yes");
    assert_eq!((project.read("world/data/pos.txt"), logged()), ("[1.25 2 3]".to_owned(), 1));
}

#[test]
fn luanti_has_its_own_and_never_runs_saved_data() {
    holds(
        &luanti(),
        r#"
        local t = core.deserialize(core.serialize({ 1, "a\n\0", pos = vector.new(1, 2, 3), [2.5] = false }))
        assert(t[2] == "a\n\0" and t.pos.z == 3 and t[2.5] == false and minetest.deserialize("return 'x'") == "x")
        assert(core.deserialize("return os.time()") == nil and core.deserialize("while true do end") == nil and core.deserialize("") == nil)
        assert(core.write_json({ a = {}, b = { [2] = 1 } }) == '{"a":null,"b":[null,1.0]}' and core.write_json({ 1, x = 2 }) == nil)
        assert(core.parse_json("[null,2]")[2] == 2 and core.parse_json("[null]", false)[1] == false and core.parse_json("{") == nil)
        assert(vector.round(vector.new(0.5, -0.5, 1.2) + vector.new(0, 0, 1)) == vector.new(1, -1, 2))
        assert(core.pos_to_string(core.string_to_pos("(1, 2.5, -3)")) == "(1,2.5,-3)" and file == nil)
        ctx.emit({ localId = 1, type = "t", transform = { pos = t.pos }, properties = { v = vector.zero() } })
        "#,
    );
}

#[test]
fn a_mods_storage_is_read_and_restored_in_both_backends() {
    for backend in ["sqlite3", "files"] {
        let project = luanti();
        project.write("world/world.mt", format!("mod_storage_backend = {backend}\r\n"));
        project.write(
            "a.lua",
            r#"local storage = core.get_mod_storage("homes")
            local function put(_, r) storage:set_string(r.localId, core.pos_to_string(r.transform.pos)) end
            return { id = "a", scope = "persistent", create = put, update = put,
              remove = function(_, r) storage:set_string(r.localId, "") end,
              capture = function(ctx)
                if #storage:get_keys() == 0 then ctx.nothing_saved("its storage") end
                for name, pos in pairs(storage:to_table().fields) do
                  ctx.emit({ localId = name, type = "home", transform = { pos = core.string_to_pos(pos) } })
                end
              end }"#,
        );
        let save = |ann: &str| {
            if backend == "files" {
                return project.write("world/mod_storage/homes", json!({ "ann": ann, "bob": "(4,5,6)" }).to_string());
            }
            let rows = format!(
                "CREATE TABLE IF NOT EXISTS entries(modname TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY(modname, key));
                REPLACE INTO entries VALUES ('homes', CAST('ann' AS BLOB), CAST('{ann}' AS BLOB)),
                    ('homes', CAST('bob' AS BLOB), CAST('(4,5,6)' AS BLOB)), ('other', CAST('ann' AS BLOB), CAST('x' AS BLOB))"
            );
            project.database("world/mod_storage.sqlite").execute_batch(&rows).unwrap();
        };
        save("(1,2,3)");
        assert_eq!(project.json("check --roundtrip --strict")["findings"], json!([]));
        assert_eq!(project.json("capture")["objects"], 2);
        save("(9,9,9)");
        assert_eq!(steps(&project.json("restore 1 --yes")), ["update a:ann"]);
        project.ok("status --exit-code");
    }
}

#[test]
fn an_addons_own_loading_and_saving_code_is_a_fixture() {
    let project = adapter(
        r#"capture = function(ctx) for name, pos in pairs(Spots.all) do ctx.emit({ localId = name, type = "t", transform = { pos = pos } }) end end,
        ready = function() return Spots.all ~= nil end,
        update = function(_, record) Spots.all[record.localId] = record.transform.pos end,
        finish = function() Spots.Save() end"#,
    );
    project.append("mapledger.toml", "fixture = ['stubs.lua', 'spots/lua/autorun/spots.lua']");
    project.write("stubs.lua", "concommand = { Add = function() end } game.GetMap = function() return 'stubbed' end");
    project.write("spots/lua/spots/config.lua", "return { folder = 'spots/' }");
    project.write(
        "spots/lua/autorun/spots.lua",
        r#"local config = include("spots/config.lua")
        local name = config.folder .. game.GetMap() .. ".txt"
        Spots = {}
        function Spots.Save() file.Write(name, util.TableToJSON(Spots.all)) end
        concommand.Add("spots_save", Spots.Save)
        sql.Query("CREATE TABLE IF NOT EXISTS spots_log(x)")
        hook.Add("Initialize", "spots", function() if !file.Exists(name, "DATA") then file.Write(name, "[]") end end)
        hook.Add("InitPostEntity", "spots", function() timer.Simple(10, function() Spots.all = util.JSONToTable(file.Read(name)) end) end)"#,
    );
    assert_eq!(project.json("capture")["objects"], 0);
    assert!(!project.path("world/data").exists());
    let saved = r#"{"a":"[1 2 3]","b":"[4 5 6]"}"#;
    project.write("world/data/spots/stubbed.txt", saved);
    project.ok("check --roundtrip --strict");
    project.ok("capture");
    project.edit("world/data/spots/stubbed.txt", "1 2", "7 7");
    project.ok("restore 2 --yes");
    assert_eq!(project.read("world/data/spots/stubbed.txt"), saved);

    project.edit("spots/lua/autorun/spots.lua", "spots/config.lua", "../../../stubs.lua");
    assert_has(&project.fails(4, "invalid_adapter", "capture")["message"], "leads out of");
}

#[test]
fn a_start_up_hook_that_the_fixture_fires_itself_fires_once() {
    let project = capturing("assert(Count == 1)");
    project.append("mapledger.toml", "fixture = 'f.lua'");
    project.write(
        "f.lua",
        "Count = 0 hook.Add('InitPostEntity', 'x', function() Count = Count + 1 end) hook.Run('InitPostEntity')",
    );
    project.ok("capture");
}

#[test]
fn a_missing_global_gets_a_hint_that_names_what_to_use() {
    for (project, call, hint) in [
        (capturing(""), "io.open('x')", "There is no `io` on saved data. Use ctx.files"),
        (capturing(""), "ents.GetAll()", "say live_only = true"),
        (capturing(""), "util.TraceLine({})", "There is no `util.TraceLine`"),
        (capturing(""), "require('json')", "Use `include`"),
        (luanti(), "file.Read('x')", "It is Garry's Mod's"),
        (luanti(), "core.get_worldpath()", "Use ctx.files"),
    ] {
        project.edit("a.lua", "function(ctx)", &format!("function(ctx) {call}"));
        assert_has(&project.fails(4, "adapter_failed", "capture")["hint"], hint);
    }
}
