//! Captures that go on without the adapters that fail.

use serde_json::json;

use crate::common::*;
use crate::support::*;

const NOTES: &str = "return { id = 'notes', scope = 'persistent', capture = function(ctx)
  for _, id in ipairs(ctx.json.decode(ctx.files.read('notes.json'))) do ctx.emit({ localId = id, type = 'note' }) end
end }";

/// Version 1 has `things:a`, `notes:x` and `notes:y`. Since then `things:b` has come.
pub fn with_two_adapters() -> Project {
    let project = things(json!({ "a": {} }));
    project.edit("mapledger.toml", "['things.lua']", "['notes.lua', 'things.lua']");
    project.write("notes.lua", NOTES);
    project.write("main/notes.json", r#"["x", "y"]"#);
    project.ok("capture");
    project.set(json!({ "a": {}, "b": {} }));
    project
}

#[test]
fn what_the_sound_adapters_gave_is_stored_and_the_others_are_named() {
    for (file, content, named) in [
        ("main/notes.json", "[ half", "notes"),
        ("main/notes.json", r#"["x", "x"]"#, "notes"),
        ("notes.lua", "return {", "notes.lua"),
    ] {
        let project = with_two_adapters();
        project.write(file, content);
        project.exits(4, "capture");
        assert_eq!(project.version_numbers(), [1]);

        let run = project.run("capture --keep-going --json");
        assert_eq!(run.code, 6, "{run:#?}");
        assert_has(&run.stderr, &format!("nothing of {named} was captured"));
        let capture = run.json();
        assert_eq!(pluck(&capture["failed"], &["adapter"]), [named]);
        assert_eq!(pluck(&json!([capture]), &["version", "added", "removed", "vanished"]), ["2 1 0 []"]);
        assert_eq!(ids(&project.json("show 2")["objects"]), ["things:a", "things:b"]);
        assert_has(project.ok("log"), "(without notes)");
    }
}

#[test]
fn the_objects_of_an_adapter_that_failed_are_neither_lost_nor_removed() {
    let project = with_two_adapters();
    project.write("main/notes.json", "[ half");
    project.exits(6, "capture --keep-going");
    assert_eq!(project.exits(6, "capture --keep-going --if-changed")["version"], json!(null));
    project.ok("prune --keep-last 1 --yes");

    project.write("main/notes.json", r#"["x"]"#);
    assert_eq!(ids(&project.json("status")["removed"]), ["notes:y"]);
    assert_eq!(project.json("plan 2")["steps"], json!([]));
    assert_eq!(pluck(&json!([project.json("capture --keep-going")]), &["added", "removed"]), ["0 1"]);
}

#[test]
fn with_no_sound_adapter_nothing_is_stored() {
    let project = with_two_adapters();
    project.write("main/notes.json", "[ half");
    project.exits(4, "capture --keep-going --adapter notes");
    project.write("main/things.json", "{ half");
    project.exits(4, "capture --keep-going");
    assert_eq!(project.version_numbers(), [1]);
}

#[test]
fn an_adapter_that_fails_on_one_map_is_stored_on_the_others() {
    let project = capturing("assert(ctx.map ~= 'lobby', 'boom') ctx.emit({ localId = 1, type = 't' })");
    project.edit("mapledger.toml", "'arena'", "['lobby', 'arena']");
    assert_has(&project.exits(4, "capture")["error"]["hint"], "This was on the map lobby");
    let capture = project.exits(6, "capture --keep-going");
    assert_eq!(pluck(&capture, &["map", "version"]), ["arena 1", "lobby null"]);
    assert_has(&capture[1]["failed"][0]["message"], "boom");
}
