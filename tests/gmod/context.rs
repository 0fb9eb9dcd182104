//! `ctx.files` and `ctx.sql` in the game.

use serde_json::{Value, json};

use crate::common::*;
use crate::server::*;

/// Runs the global `TRY` in its capture, and `TRY_WRITING` in the update that a restore makes.
const PROBE: &str = "
local function try(ctx, work)
  local worked, result = pcall(work, ctx)
  _G.RESULT = { [worked and 'value' or 'raised'] = result == nil and 'nothing' or result }
end
return { id = 'probe', scope = 'persistent',
  capture = function(ctx)
    if TRY then try(ctx, TRY) end
    ctx.emit({ localId = 1, type = 'probe', properties = { pending = TRY_WRITING ~= nil } })
  end,
  update = function(ctx) try(ctx, TRY_WRITING) _G.TRY_WRITING = nil end,
}";

struct Probe {
    server: Server,
    project: Project,
}

impl Probe {
    fn start() -> Self {
        let project = project(&[], Some(PROBE), "CREATE TABLE flags(flag BOOLEAN); INSERT INTO flags VALUES (1), (0)");
        let server = Server::start(&project, "");
        project.ok("capture");
        Self { server, project }
    }

    fn reading(&mut self, call: &str) -> Value {
        self.server.lua(&format!("_G.TRY = function(ctx) return {call} end"));
        self.project.ok("status 1");
        self.server.lua("_G.TRY = nil return RESULT")
    }

    fn writing(&mut self, call: &str) -> Value {
        self.server.lua(&format!("_G.TRY_WRITING = function(ctx) return {call} end"));
        self.project.ok("restore 1 --yes");
        self.server.lua("RESULT")
    }
}

#[test]
fn files_are_confined_to_data() {
    let mut probe = Probe::start();
    for call in [
        "read('sv.db')",
        "read('data/../sv.db')",
        "read('../mapledger.toml')",
        "read('database.txt')",
        "list('addons')",
    ] {
        assert_has(&probe.reading(&format!("ctx.files.{call}"))["raised"], "is outside");
    }
    for call in ["write('cfg/server.txt', '')", "remove('sv.db')"] {
        assert_has(&probe.writing(&format!("ctx.files.{call}"))["raised"], "is outside data/");
    }
    assert_has(&probe.reading("ctx.files.write('data/a.txt', '')")["raised"], "cannot be used here");
    assert!(probe.project.path("garrysmod/sv.db").exists());
}

#[test]
fn files_follow_the_games_rules_on_names() {
    let mut probe = Probe::start();
    assert_eq!(probe.reading("ctx.files.read('data/missing.txt')")["value"], "nothing");
    assert_has(&probe.writing("ctx.files.write('data/a.lua', 'x')")["raised"], "cannot write data/a.lua");

    // The game writes in lower case, and the adapter must still find its file.
    probe.writing("ctx.files.write('data/Shop/Deep/Stock.json', 'a\\0b')");
    assert_eq!(probe.project.read("garrysmod/data/shop/deep/stock.json"), "a\0b");
    let found = probe.reading("{ ctx.files.read('data/Shop/Deep/Stock.json'), ctx.files.list('data/Shop') }");
    assert_eq!(found["value"], json!(["a\0b", ["deep"]]));
    probe.writing("ctx.files.remove('data/Shop/Deep/Stock.json')");
    assert!(!probe.project.path("garrysmod/data/shop/deep/stock.json").exists());

    probe.project.write("garrysmod/data/Foreign.txt", "by another program");
    assert_eq!(probe.reading("ctx.files.read('data/Foreign.txt')")["value"], "by another program");
}

#[test]
fn sql_cells_are_typed_as_on_saved_data() {
    let mut probe = Probe::start();
    let rows = probe.reading("ctx.sql('SELECT ? AS a, ? AS b, ? AS c, 76561198000000001 AS d;', 1.5, nil, 'NULL')");
    assert_eq!(rows["value"], json!([{ "a": 1.5, "c": "NULL", "d": "76561198000000001" }]));
    assert_eq!(probe.reading("ctx.sql('SELECT * FROM flags')")["value"], json!([{ "flag": 1 }, { "flag": 0 }]));
    assert_eq!(
        probe.reading("ctx.sql([[WITH t AS (SELECT 'delete; --' AS \"update\") SELECT * FROM t]])")["value"],
        json!([{ "update": "delete; --" }])
    );
    assert_has(&probe.reading("ctx.sql('SELECT * FROM absent')")["raised"], "no such table");
}

#[test]
fn sql_cannot_write_in_a_capture() {
    let mut probe = Probe::start();
    for query in [
        "DELETE FROM flags",
        "/* it's */ DELETE FROM flags /* ' */",
        "/* ' */ DELETE FROM flags /* ' */ -- select",
        "WITH t AS (SELECT 1) DELETE FROM flags",
    ] {
        assert_has(&probe.reading(&format!("ctx.sql([[{query}]])"))["raised"], "cannot write here");
    }
    assert_eq!(probe.server.lua("#sql.Query('SELECT * FROM flags')"), 2);
}

#[test]
fn sql_cannot_touch_transactions_settings_or_other_files() {
    let mut probe = Probe::start();
    for query in
        ["BEGIN", "; commit", "ATTACH ':memory:' AS other", "PRAGMA journal_mode(WAL)", "PRAGMA user_version = 3"]
    {
        assert_has(&probe.writing(&format!("ctx.sql([[{query}]])"))["raised"], "not allowed");
    }
}

#[test]
fn a_second_statement_is_never_dropped_in_silence() {
    let mut probe = Probe::start();
    assert_has(&probe.writing("ctx.sql('DELETE FROM flags; DELETE FROM notes')")["raised"], "one statement");
    assert_eq!(probe.server.lua("#sql.Query('SELECT * FROM flags')"), 2);
    let trigger = "ctx.sql('CREATE TRIGGER t AFTER INSERT ON notes BEGIN DELETE FROM flags; END;')";
    assert_eq!(probe.writing(trigger)["value"], json!([]));
}

#[test]
fn a_marked_blob_is_bound_as_one_wherever_its_parameter_stands() {
    let mut probe = Probe::start();
    let blob = r"ctx.blob('\0\255\39')";
    for (expression, values, expected) in [
        ("quote(?)", blob.to_owned(), "X'00FF27'"),
        (
            "'?' || /* ? */ quote(?) || quote(?) || quote(?)",
            "'a', ctx.blob(''), ctx.blob(nil)".to_owned(),
            "?'a'X''NULL",
        ),
        ("quote(?2) || quote(?1) || quote(?)", format!("'a', {blob}, 'c'"), "X'00FF27''a''c'"),
        ("quote(:b) || quote(@t) || quote(:b)", "ctx.blob('b'), 't'".to_owned(), "X'62''t'X'62'"),
    ] {
        let call = format!("ctx.sql([[SELECT {expression} AS cell]], {values})[1].cell");
        assert_eq!(probe.reading(&call)["value"], expected, "{call}");
    }
}
