use serde_json::{Map, Value, json};

use crate::common::*;
use crate::support::*;

fn world(objects: u64, round: u64) -> Value {
    (0..objects)
        .map(|index| (index.to_string(), json!({ "n": (index + round) * 7919 % 10007 * round })))
        .collect::<Map<_, _>>()
        .into()
}

#[test]
fn what_is_protected_stays_and_exports_the_same_bytes() {
    let project = things(json!({}));
    for (round, objects) in (1..).zip([300, 300, 300, 300, 20, 300, 300]) {
        project.set(world(objects, round));
        let warning = project.run("capture").stderr;
        assert_eq!(warning.contains("280 of 300 objects of things vanished"), objects == 20, "{warning}");
    }
    for command in ["tag keep 2", "restore 6 --yes", "restore 7 --yes", "capture", "capture --world other"] {
        project.ok(command);
    }
    let kept = [2, 4, 9, 10, 11];
    let exports = || kept.map(|version| project.ok(&format!("export {version}")));
    let (before, file) = (exports(), project.path(".mapledger/store.db"));
    let bytes = std::fs::read(&file).unwrap();

    let preview = project.json("prune --keep-last 1 --dry-run");
    assert_eq!(preview["dropped"], json!([1, 3, 5, 6, 7, 8]));
    project.fails(3, "not_confirmed", "prune --keep-last 1");
    project.fails(2, "usage", "prune --yes");
    assert_eq!(std::fs::read(&file).unwrap(), bytes);

    let freed = project.json("prune --keep-last 1 --yes")["bytes_freed"].as_u64().unwrap();
    assert!(freed > 0 && preview["bytes_freed"] == freed, "{freed} {preview}");
    assert_eq!(file.metadata().unwrap().len(), bytes.len() as u64 - freed);
    assert_eq!((project.version_numbers(), exports()), (kept.to_vec(), before));
    project.ok("verify");
    project.ok("undo --yes");
    assert_eq!(project.things(), world(300, 6));
    assert_eq!(project.json("prune --keep-last 1 --yes")["dropped"], json!([9]));
    assert_has(project.fails(4, "version_not_found", "show 1"), "pruned");
}

#[test]
fn daily_and_weekly_keep_the_newest_of_each() {
    let project = things(json!({}));
    for time in ["02T09", "04T09", "10T09", "11T09", "17T09", "18T09", "18T21"] {
        let capture = project.command("capture").env("MAPLEDGER_NOW", format!("2026-03-{time}:00:00Z")).output();
        assert!(capture.unwrap().status.success());
    }
    assert_eq!(project.json("prune --keep-daily 2 --dry-run")["dropped"], json!([1, 2, 3, 4, 6]));
    assert_eq!(project.json("prune --keep-weekly 3 --keep-last 2 --dry-run")["dropped"], json!([1, 3, 5]));
}

#[test]
fn drift_and_bindings_outlive_a_prune() {
    let project = captured(json!({ "a": { "hp": 1 } }));
    project.options("other", "own_ids = 1");
    for command in ["deploy 1 --to other --yes", "capture", "capture --world other", "prune --keep-last 1 --yes"] {
        project.ok(command);
    }
    assert_eq!(steps(&project.json("deploy latest --to other --yes")), [""; 0]);
    project.edit("other/things.json", "\"hp\":1", "\"hp\":2");
    project.fails(3, "drift", "deploy latest --to other --yes");
}

#[test]
fn an_arenas_resets_do_not_pile_up_nor_push_out_a_real_wipe() {
    let project = things(json!({}));
    let build = |name: &str, objects: u64| {
        project.set((0..objects).map(|index| (format!("{name}{index}"), json!({}))).collect::<Map<_, _>>().into());
        project.ok("capture");
        project.set(json!({}));
        project.ok("capture");
    };
    for (round, objects) in [5, 5, 5, 40, 5, 5, 5].into_iter().enumerate() {
        build(&format!("round{round}-"), objects);
    }
    project.ok("prune --keep-last 1 --yes");
    assert_eq!(project.version_numbers(), [1, 7, 13, 14]);

    // Once its objects are back, the wipe needs no keeping.
    project.ok("restore 7 --yes");
    project.ok("capture");
    project.ok("prune --keep-last 1 --yes");
    assert_eq!(project.version_numbers(), [1, 13, 15, 16]);
}

#[test]
fn an_operation_goes_with_its_safety_version() {
    let project = captured(json!({ "a": { "hp": 0 } }));
    for hp in 1..=4 {
        project.set(json!({ "a": { "hp": hp } }));
        project.ok("restore 1 --yes");
    }
    project.ok("tag early 3");
    project.ok("prune --keep-last 1 --yes");
    let store = project.database(".mapledger/store.db");
    assert_eq!(store.query_row("SELECT count(*) FROM operations", [], |row| row.get(0)), Ok(2));
    assert_eq!(pluck(&project.json("log")["operations"], &["safety"]), ["5", "3"]);
    project.ok("verify");
    project.ok("undo --yes");
    assert_eq!(project.things(), json!({ "a": { "hp": 4 } }));
}
