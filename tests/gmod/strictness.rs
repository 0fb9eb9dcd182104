//! The other tests mean something only while the stand-in is as strict as the game.

use serde_json::json;

use crate::server::*;

#[test]
fn the_stand_in_lacks_and_refuses_what_the_game_does() {
    let project = project(&["gmod_props"], None, "INSERT INTO notes VALUES (5), (NULL)");
    let mut server = Server::start(&project, "");
    for (code, expected) in [
        ("io or load or loadstring or dofile or ffi or require or os.execute or false", json!(false)),
        (
            "{ type(Vector()), type(Angle()), type(NULL), type(Color(1, 2, 3)) }",
            json!(["Vector", "Angle", "Entity", "table"]),
        ),
        ("Vector(16777217, 0, 0).x", json!(16777216)),
        (
            "{ file.Write('a.tmp', ''), file.Write('a:b.txt', ''), file.Write('no/a.txt', '') }",
            json!([false, false, false]),
        ),
        ("{ file.Write('A.txt', 'a'), file.Write('b.txt', ''), file.Read('a.txt') }", json!([true, true, "a"])),
        ("{ file.Rename('a.txt', 'b.txt'), file.Rename('a.txt', 'c.txt') }", json!([false, true])),
        ("sql.Query('SELECT * FROM notes')", json!([{ "text": "5" }, { "text": "NULL" }])),
        ("sql.QueryTyped('SELECT * FROM notes')", json!([{ "text": 5 }, []])),
        ("{ sql.Query('SELECT 1 WHERE 0') == nil, sql.Query('nonsense') }", json!([true, false])),
        ("standin.prop('crate', 0, 0, 0):Remove() return #standin.find('crate')", json!(1)),
        ("standin.frame() return #standin.find('crate')", json!(1)),
        ("standin.players = 1 standin.frame() return #standin.find('crate')", json!(0)),
        (
            "hook.Add('X', 'x', function() return 1 end) hook.Run('X') return table.remove(standin.faults)",
            json!("x returned a value from X"),
        ),
        ("concommand.Add('x') return table.remove(standin.faults)", json!("concommand.Add was called")),
    ] {
        assert_eq!(server.lua(code), expected, "{code}");
    }
}
