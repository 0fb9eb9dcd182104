//! Adapters that come with an addon, what they may declare, and how their authors debug them.

use serde_json::json;

use crate::common::*;
use crate::support::*;

const SHIPPED: &str = "garrysmod/addons/turret_pack/mapledger/adapter.lua";

fn server_with_addon() -> Project {
    let project = Project::empty();
    project.database("garrysmod/sv.db").execute("CREATE TABLE x(y)", []).unwrap();
    project.write("garrysmod/addons/turret_pack/mapledger/fixture.lua", "");
    project.write("garrysmod/addons/turret_pack/lua/turrets/kinds.lua", "return 'gun'");
    project.write(
        SHIPPED,
        r#"print("it ran") local kind = include("turrets/kinds.lua")
        return { id = "turrets", description = "Placed turrets", requires = "0.2", scope = "persistent",
          capture = function(ctx) ctx.emit({ localId = 1, type = kind }) end }"#,
    );
    project
}

#[test]
fn a_shipped_adapter_is_found_and_runs_only_once_it_is_added() {
    let project = server_with_addon();
    let found = json!([{ "id": "turrets", "addon": "turret_pack", "file": SHIPPED }]);
    for command in ["init garrysmod", "adapter list"] {
        let run = project.run(&format!("{command} --json"));
        assert_eq!(run.json()["shipped"], found);
        assert!(!run.stderr.contains("it ran"));
    }
    assert_has(project.ok("adapter list"), "not run until `mapledger adapter add ID`");
    assert_eq!(project.json("capture")["objects"], 0);
    assert_has(&project.fails(2, "usage", "adapter add turets")["hint"], "`turrets`");

    assert_eq!(project.json("adapter add turret_pack"), json!({ "adapter": "turrets", "file": SHIPPED }));
    project.fails(2, "usage", "adapter add turrets");
    project.ok("adapter add darkrp_doors");
    let list = project.json("adapter list");
    assert_eq!((&list["shipped"], &list["adapters"][2]["description"]), (&json!([]), &json!("Placed turrets")));
    assert_eq!(project.json("capture")["objects"], 1);
}

#[test]
fn a_file_of_ones_own_is_added_too() {
    let project = server_with_addon();
    project.ok("init garrysmod");
    project.write("adapters/copied.lua", project.read(SHIPPED));
    let added = json!({ "adapter": "turrets", "file": "adapters/copied.lua" });
    assert_eq!(project.json("adapter add ./adapters/copied.lua"), added);
    project.fails(2, "usage", "adapter add adapters/copied.lua");
    assert_eq!(project.json("capture")["objects"], 1);
}

#[test]
fn an_addon_that_is_removed_is_no_failure() {
    let project = server_with_addon();
    for command in ["init garrysmod", "adapter add turrets", "capture"] {
        project.ok(command);
    }
    std::fs::remove_dir_all(project.path("garrysmod/addons/turret_pack")).unwrap();
    let status = project.run("status --exit-code --json");
    assert_eq!(pluck(&status.json()["unmatched"], &["id", "reason"]), ["turrets:1 adapter_missing"]);
    assert_has(status.stderr, "is gone with its addon");
    assert_eq!(project.json("capture")["removed"], 0);
    assert_eq!(project.json("adapter list")["missing"], json!([SHIPPED]));
}

#[test]
fn a_luanti_mod_ships_one_too_and_the_scaffold_fits_the_game() {
    let project = Project::empty();
    project.write("worlds/town/world.mt", "");
    project.write("mods/pack/modpack.conf", "");
    project.write("mods/pack/homes/mapledger/homes.lua", "");
    assert_eq!(pluck(&project.json("init worlds/town")["shipped"], &["id", "addon"]), ["homes homes"]);
    project.ok("adapter new lamps");
    assert_has(project.read("adapters/lamps.lua"), "vector.new");
    assert!(project.path("types/luanti.lua").exists() && !project.path("types/gmod.lua").exists());
    assert_eq!(project.json("check --roundtrip")["adapters"], json!(["lamps"]));
}

#[test]
fn an_adapter_for_a_later_release_says_so_and_is_not_added() {
    let project = server_with_addon();
    project.edit(SHIPPED, r#""0.2","#, r#""0.10", novelty = true,"#);
    project.ok("init garrysmod");
    assert_has(&project.fails(4, "invalid_adapter", "adapter add turrets")["message"], "needs mapledger 0.10 or later");
    project.ok("capture");
}

#[test]
fn declared_options_have_defaults_and_rules() {
    let project = adapter(
        "options = { file = { type = 'string', default = 'note.txt' }, limit = { type = 'integer', min = 1, optional = true } },
        capture = function(ctx) ctx.emit({ localId = ctx.options.file, type = 't' }) end",
    );
    assert_eq!(ids(&project.json("adapter try a")["objects"]), ["a:note.txt"]);
    project.append("mapledger.toml", "options.a.limit = 0");
    assert_has(&project.fails(4, "invalid_project", "capture")["message"], "the option limit must be at least 1");
    project.edit("mapledger.toml", "limit = 0", "fiel = 'x'");
    assert_has(&project.fails(4, "invalid_project", "capture")["hint"], "Did you mean `file`?");
    project.edit("mapledger.toml", "fiel", "file");
    assert_eq!(ids(&project.json("adapter try a")["objects"]), ["a:x"]);
    project.edit("a.lua", "'note.txt'", "5");
    assert_has(
        &project.fails(4, "invalid_adapter", "capture")["message"],
        "options.file.default must be of type string",
    );
}

#[test]
fn nothing_saved_is_a_loss_only_if_the_last_version_had_objects() {
    let project = adapter(
        "create = function(ctx, r) ctx.files.write('one.txt', r.localId) end,
        capture = function(ctx) local id = ctx.files.read('one.txt')
            if id then ctx.emit({ localId = id, type = 't' }) else ctx.nothing_saved('one.txt') end end",
    );
    for _ in 0..2 {
        assert_eq!(project.json("capture")["objects"], 0);
    }
    project.write("world/one.txt", "x");
    project.ok("capture");
    let lose = || std::fs::remove_file(project.path("world/one.txt")).unwrap();
    lose();
    assert_has(
        &project.fails(4, "adapter_failed", "capture")["message"],
        "one.txt is gone, and Version 3 has 1 object",
    );
    assert_has(project.run("status").stderr, "one.txt is gone");
    assert_eq!(ids(&project.exits(1, "status --exit-code")["removed"]), ["a:x"]);
    project.ok("restore latest --recover --yes");
    assert_eq!(project.read("world/one.txt"), "x");
    lose();
    assert_eq!(project.json("capture --accept-loss")["removed"], 1);
    project.ok("capture");
}

#[test]
fn an_error_has_a_traceback_and_shows_the_record_without_its_secrets() {
    let project = adapter("");
    project.write(
        "a.lua",
        "local function save(record)
          local _ = record.missing.key
        end
        return { id = 'a', scope = 'persistent', secret = { 'pin' },
          update = function(_, record) save(record) end,
          capture = function(ctx) ctx.emit({ localId = 1, type = 't', properties = { pin = 1234, note = ctx.files.read('note.txt') } }) end }",
    );
    project.ok("capture");
    project.write("world/note.txt", "changed");
    let error = project.fails(4, "adapter_failed", "restore 1 --yes");
    assert_eq!(error["traceback"], json!(["a.lua:2: in save", "a.lua:5: in update"]));
    let record = r#"{localId = "1", properties = {note = "hello", pin = "********"}, type = "t"}"#;
    assert_eq!(error["record"], record);
    assert_has(project.run("restore 1 --yes").stderr, &format!("  at a.lua:5: in update\n  the record: {record}"));

    for (edit, shown) in
        [("pin = print", r#"pin = "********""#), ("f = print", r#"f = "<function>""#), ("} , pos = {", "pos = {")]
    {
        let broken = Project::copy_of(project.root());
        broken.edit("a.lua", "pin = 1234,", &format!("{edit}{}", if edit.ends_with('{') { "" } else { "," }));
        assert_has(broken.fails(4, "invalid_record", "capture")["record"].as_str().unwrap(), shown);
    }
}

#[test]
fn trying_an_adapter_prints_its_objects_and_stores_nothing() {
    let project = adapter(
        "types = { t = { hp = 'string' } },
        capture = function(ctx) PrintTable({ x = { 1 } }) ctx.emit({ localId = 1, type = 't', properties = { hp = 5 } }) end",
    );
    project.write("broken.lua", "return (");
    project.edit("mapledger.toml", "'a.lua'", "'broken.lua', 'a.lua'");
    let run = project.run("adapter try a");
    assert_eq!(run.code, 1);
    assert_has(&run.stdout, "hp: 5");
    assert_has(&run.stdout, "Invalid: a:1 properties.hp: must be of type string");
    assert_has(&run.stderr, "[\"x\"]:\n    [1]  =  1");
    assert!(!project.path(".mapledger").exists());
    project.fails(4, "invalid_adapter", "adapter try b");
}
