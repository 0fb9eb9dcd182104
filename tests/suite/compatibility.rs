//! A store written in format 1, which every later release must open. Its files are never changed.

use serde_json::json;

use crate::common::*;
use crate::support::*;

#[test]
fn the_format_1_store_gives_its_exports_and_goes_on_working() {
    let project = Project::copy_of(&in_repository("tests/suite/format-1"));
    project.write(".mapledger/store.db", std::fs::read(project.path("store.db")).unwrap());
    assert_eq!(project.json("verify"), json!({ "checked": 6, "damaged": [], "faults": [] }));
    assert_eq!(project.version_numbers(), [1, 3, 4, 5, 6, 7]);
    for version in project.version_numbers() {
        assert_eq!(
            project.ok(&format!("export {version}")),
            project.read(&format!("exports/{version}.jsonl")),
            "{version}"
        );
    }
    assert_eq!(project.ok("export first"), project.read("exports/1.jsonl"));
    assert_eq!(
        project.json("log"),
        serde_json::from_str::<serde_json::Value>(&project.read("exports/log.json")).unwrap()
    );

    // The bindings, the drift baseline and what undo needs are part of the format too.
    assert_eq!(steps(&project.json("deploy latest --to other --yes")), [""; 0]);
    project.ok("undo --yes --world other");
    assert_eq!(project.things_of("other"), json!({}));
    assert_eq!(project.json("capture")["version"], 9);
    project.ok("verify");
}
