//! One adapter for saved data and the running game, and what its author sees of it there.

use serde_json::{Value, json};

use crate::common::{assert_has, ids, pluck};
use crate::server::{Server, add_mod, project, running};

const SAVING: &str = "server_map_save_interval = 0.3\ndedicated_server_step = 0.01\n";

const HOMES: &str = r#"
local storage = core.get_mod_storage("homes")
return { id = "homes", scope = "persistent", capture = function(ctx)
  for name, text in pairs(storage:to_table().fields) do
    ctx.emit({ localId = name, type = "home", transform = { pos = core.deserialize(text) } })
  end
end }"#;

#[test]
fn another_mods_storage_reads_the_same_live_and_saved() {
    let project = project(&[]);
    project.edit("mapledger.toml", "adapters = []", "adapters = ['homes.lua']");
    project.write("homes.lua", HOMES);
    add_mod(&project.path("main"), "homes", "homes = core.get_mod_storage()");
    project.ok("agent install");
    let mut server = Server::start(&project.path("main"), SAVING);
    server.lua("homes:set_string('ann', core.serialize(vector.new(1, 2, 3)))");
    assert_eq!(project.json("capture")["objects"], 1);
    // The server has not saved this yet.
    server.lua("homes:set_string('bob', core.serialize(vector.new(4, 5, 6)))");
    assert_eq!(ids(&project.json("status")["added"]), ["homes:bob"]);
    project.ok("capture");
    server.stop();
    project.ok("status --offline --exit-code");
}

#[test]
fn the_engine_and_saved_data_agree_on_what_each_writes() {
    let (project, mut server) = running(&["things.lua"]);
    let value = r#"{ 1.5, { x = -0.1, text = "a\n\"\195\169" }, { [3] = true }, { list = {} }, 2^53 }"#;
    let adapter = format!(
        r#"return {{ id = "things", scope = "persistent", capture = function(ctx)
          local value = {value}
          local texts = {{ lua = core.serialize(value), json = core.write_json(value) }}
          for name, text in pairs(ctx.json.decode(ctx.files.read("texts.json") or "{{}}")) do texts["saved " .. name] = text end
          for name, text in pairs(texts) do
            local parsed = name:find("lua") and core.deserialize(text) or core.parse_json(text)
            ctx.emit({{ localId = name, type = "t", properties = {{ parsed = parsed }}, extra = {{ text = text }} }})
          end
        end }}"#
    );
    project.write("things.lua", adapter);
    project.ok("agent install");
    let texts = |flags: &str| {
        let objects = project.json(&format!("adapter try things {flags}"))["objects"].take();
        json!({ "json": objects[0]["extra"]["text"], "lua": objects[1]["extra"]["text"] })
    };
    let (of_engine, of_host) = (texts(""), texts("--offline"));
    let [by_engine, by_host] =
        [&of_engine, &of_host].map(|texts| serde_json::from_str::<Value>(texts["json"].as_str().unwrap()).unwrap());
    assert_eq!(by_engine, by_host);
    for (written, flags) in [(of_engine, "--offline"), (of_host, "")] {
        project.write("main/texts.json", written.to_string());
        let parsed = pluck(&project.json(&format!("adapter try things {flags}"))["objects"], &["properties"]);
        assert_eq!(parsed[..2], parsed[2..]);
    }
    server.stop();
}

#[test]
fn a_live_adapters_print_and_traceback_reach_the_command() {
    let (project, mut server) = running(&["things.lua"]);
    let code = "print('so far', 1) PrintTable({ 'x' }) local function deep() error('boom') end deep()";
    project.write("things.lua", include_str!("lua/things.lua").replace("-- CAPTURE", code));
    project.ok("agent install");
    let run = project.run("adapter try things --json");
    assert_has(&run.stderr, "so far  1\n[1]  =  x\n");
    assert_eq!(run.json()["error"]["traceback"], json!(["things.lua:26: in deep", "things.lua:26: in capture"]));
    server.stop();
}

#[test]
fn a_running_agent_leaves_out_the_adapter_of_a_removed_mod() {
    let project = project(&["things.lua"]);
    add_mod(&project.path("main"), "lamps", "lamps = { 'porch' }");
    let adapter = "local first = lamps[1] return { id = 'lamps', scope = 'persistent',
        capture = function(ctx) ctx.emit({ localId = first, type = 'lamp' }) end }";
    project.write("main/worldmods/lamps/mapledger/lamps.lua", adapter);
    for command in ["adapter add lamps", "agent install"] {
        project.ok(command);
    }
    let mut server = Server::start(&project.path("main"), SAVING);
    project.ok("capture");
    std::fs::remove_dir_all(project.path("main/worldmods/lamps")).unwrap();
    server.restart();
    assert_eq!(pluck(&project.json("status")["unmatched"], &["id", "reason"]), ["lamps:porch adapter_missing"]);
}
