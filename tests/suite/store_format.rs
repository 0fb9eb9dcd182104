//! When a store's format number rises, and when it must not.

use std::fs;

use mapledger::{Error, Store, StoreError};
use serde_json::json;

use crate::common::*;
use crate::support::*;

const STORE: &str = ".mapledger/store.db";

fn with_format_1_store() -> Project {
    let project = Project::copy_of(&in_repository("tests/suite/format-1"));
    project.write(STORE, fs::read(project.path("store.db")).unwrap());
    assert_eq!(format_of(&project), 1);
    project
}

fn format_of(project: &Project) -> i64 {
    project.database(STORE).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[test]
fn reading_leaves_a_format_1_store_as_it_is() {
    let project = with_format_1_store();
    for command in
        ["log", "verify", "show latest", "export first", "diff 1 3", "status", "prune --keep-last 1 --dry-run"]
    {
        let run = project.run(command);
        assert!(run.code <= 1, "{command}: {}", run.stderr);
        assert!(fs::read(project.path(STORE)).unwrap() == fs::read(project.path("store.db")).unwrap(), "{command}");
    }
}

#[test]
fn the_first_write_raises_the_format_and_keeps_every_version() {
    for command in ["capture", "tag second 3", "undo --yes --world other"] {
        let project = with_format_1_store();
        project.ok(command);
        assert_eq!(format_of(&project), 2, "{command}");
        project.ok("verify");
        for version in [1, 3, 4, 5, 6, 7] {
            assert_eq!(project.ok(&format!("export {version}")), project.read(&format!("exports/{version}.jsonl")));
        }
    }
}

#[test]
fn new_and_rebuilt_stores_have_format_2() {
    assert_eq!(format_of(&captured(json!({}))), 2);

    let project = with_format_1_store();
    let mut bytes = fs::read(project.path(STORE)).unwrap();
    bytes[..1024].fill(0);
    project.write(STORE, bytes);
    project.ok("capture");
    assert_eq!(format_of(&project), 2);
    assert_eq!(project.ok("export first"), project.read("exports/1.jsonl"));
}

#[test]
fn a_store_that_a_later_release_raises_while_it_is_open_is_not_lowered_again() {
    let project = with_format_1_store();
    let mut store = Store::open(project.path(STORE)).unwrap();
    project.database(STORE).execute_batch("PRAGMA user_version = 3").unwrap();
    assert!(matches!(store.save("auto", &snapshot([])), Err(Error::Store(StoreError::TooNew(3)))));
    assert_eq!(format_of(&project), 3);
}
