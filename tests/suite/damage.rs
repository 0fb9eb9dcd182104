use std::fs;

use mapledger::{Record, Snapshot, Store};
use serde_json::json;

use crate::common::*;
use crate::support::*;

const STORE: &str = ".mapledger/store.db";

fn version(round: i32) -> Snapshot {
    let number = |index: i32| f64::from(index * 7919 + (index % 7 == round) as i32 * round).sqrt();
    snapshot((0..250).map(|index| Record::new(format!("a:{index}"), "t").with("n", number(index))))
}

/// A project with six Versions, and the bytes of its store.
fn stored() -> (Project, Vec<u8>) {
    let project = things(json!({}));
    let mut store = Store::open(project.path(STORE)).unwrap();
    (1..=6).for_each(|round| _ = store.save(&format!("v{round}"), &version(round)).unwrap());
    let bytes = fs::read(project.path(STORE)).unwrap();
    (project, bytes)
}

/// Which Versions can be read. Each of them is right.
fn readable(project: &Project, expected: &[Snapshot]) -> Vec<bool> {
    let store = Store::open(project.path(STORE)).unwrap();
    store.load("latest").into_iter().for_each(|latest| assert_eq!(latest, expected[5]));
    (1..)
        .zip(expected)
        .map(|(number, expected)| store.load(&number.to_string()).map(|found| assert_eq!(found, *expected)).is_ok())
        .collect()
}

#[test]
fn no_flipped_byte_or_cut_gives_wrong_data_or_stops_a_new_version() {
    let ((project, bytes), expected) = (stored(), Vec::from_iter((1..=6).map(version)));
    let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ (1 << (at % 8))], &bytes[at + 1..]].concat();
    let stride = (61 / thoroughness()).max(1);
    // Bytes 60 to 63 are the format's number, so there a flip can only be taken for a newer release.
    // The tables' definitions end the first page.
    let is_tried = |at: &usize| at.is_multiple_of(stride) || at % 1024 < 12 || (512..1024).contains(at);
    let places = (0..60).chain(64..120).chain((120..bytes.len()).filter(is_tried));
    let cuts = (0..bytes.len()).step_by(700).map(|length| bytes[..length].to_vec());
    let (mut cases, mut harmless) = (0, 0);
    for (case, damaged) in places.map(flipped).chain(cuts).enumerate() {
        fs::write(project.path(STORE), &damaged).unwrap();
        let before = readable(&project, &expected);
        let mut store = Store::open(project.path(STORE)).unwrap();
        store.save("new", &version(0)).unwrap_or_else(|error| panic!("case {case}: {error}"));
        let store = Store::open(project.path(STORE)).unwrap();
        assert_eq!(store.load("new").ok(), Some(version(0)), "case {case}");
        for (index, _) in before.iter().enumerate().filter(|(_, was_readable)| **was_readable) {
            assert_eq!(store.load(&(index + 1).to_string()).unwrap(), expected[index], "case {case}");
        }
        (cases, harmless) = (cases + 1, harmless + usize::from(!before.contains(&false)));
    }
    println!("{cases} damaged stores, {harmless} of them with every Version readable");
    assert!(harmless > 100 && harmless < cases);
}

#[test]
fn verify_names_exactly_the_versions_affected_and_prune_gives_them_up() {
    let (project, _) = stored();
    assert_eq!(project.json("verify"), json!({ "checked": 6, "damaged": [], "faults": [] }));
    let damage = "UPDATE blocks SET sealed = substr(sealed, 2) WHERE number = (SELECT max(number) - 1 FROM blocks)";
    project.database(STORE).execute_batch(damage).unwrap();
    assert_eq!(project.exits(1, "verify")["damaged"], json!([5, 6]));
    for command in ["export 5", "diff 4 6", "history a:1"] {
        project.fails(4, "store_damaged", command);
    }
    project.ok("diff 1 4");
    project.ok("capture");
    assert_eq!(project.json("prune --drop-damaged --yes")["dropped"], json!([5, 6]));
    assert_eq!((project.json("verify")["checked"].take(), project.version_numbers()), (json!(5), vec![1, 2, 3, 4, 7]));
}

#[test]
fn a_ruined_first_page_loses_nothing() {
    let (project, bytes) = stored();
    project.write(STORE, [&[0; 1024], &bytes[1024..]].concat());
    assert_eq!(project.exits(1, "verify")["damaged"], json!([]));
    project.ok("export v6");
    assert_eq!(project.json("capture")["version"], 7);
    project.ok("verify");
}

#[test]
fn a_store_cut_to_nothing_is_not_taken_for_a_new_one() {
    let (project, _) = stored();
    project.write(STORE, "");
    assert_eq!([project.run("log").code, project.run("verify").code], [4, 1]);
    project.fails(4, "store_damaged", "show latest");
    project.ok("capture");
    project.ok("show latest");
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let (project, _) = stored();
    project.database(STORE).execute_batch("PRAGMA user_version = 3").unwrap();
    let before = files_in(project.root());
    for command in ["log", "capture", "verify", "prune --drop-damaged --yes"] {
        project.fails(4, "store_too_new", command);
    }
    assert_eq!(files_in(project.root()), before);
}
