//! The notes of who did what, from files as an agent writes them, on a stopped server's map.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::map::*;
use crate::support::*;

const NOON: i64 = 1_780_315_200_000;
const MINUTE: i64 = 60_000;

fn segment(number: u32) -> String {
    format!("main/mapledger_activity/01780000000-{number:09}.txt")
}

fn start(minute: i64) -> String {
    format!("{}\n", json!({ "is": "start", "at": NOON + minute * MINUTE }))
}

fn wrote(minute: i64, player: &str, [x, y, z]: [i32; 3], left: &str) -> String {
    let note = json!({ "is": "nodes", "at": NOON + minute * MINUTE, "by": player, "did": "placed", "box": [x, y, z, x, y, z], "left": left });
    format!("{note}\n")
}

/// Runs a command so many minutes after noon.
fn at(project: &Project, minute: i64, arguments: &str) -> Run {
    let now = mapledger::jiff::Timestamp::from_millisecond(NOON + minute * MINUTE).unwrap();
    Run::of(project.command(arguments).env("MAPLEDGER_NOW", now.to_string()))
}

fn players(project: &Project, arguments: &str) -> Vec<String> {
    pluck(&at(project, 60, &format!("activity {arguments} --json")).json()["notes"], &["player"])
}

/// Version 1 is of noon. Ann has built at 10 and at 50 past, and Bob at 30.
fn built_on() -> (Project, Map) {
    let project = Project::new("");
    let map = add_village(&project, "main", ONE_COLUMN, &[29]);
    project.write(&segment(1), start(-5));
    assert_eq!(at(&project, 0, "capture").code, 0);
    for (minute, player, pos) in [(10, "ann", [9, 9, 9]), (30, "bob", [9, 9, 10]), (50, "ann", [-9, 9, -9])] {
        map.set(pos, node("default:brick"));
        project.append(&segment(1), &wrote(minute, player, pos, "default:brick"));
    }
    (project, map)
}

#[test]
fn by_and_since_are_filters_like_the_others() {
    let (project, map) = built_on();
    let changed = |arguments: &str| at(&project, 60, &format!("{arguments} --json")).json()["nodes"]["changed"].take();
    at(&project, 60, "capture");
    for (filter, expected) in [
        ("--by ann", 2),
        ("--by ann --by bob", 3),
        ("--since 45m", 2),
        ("--since 2026-06-01T12:20 --by ann", 1),
        ("--by ann --near 9,9,9,3", 1),
        ("--by bob --type default:stone", 0),
    ] {
        for command in ["status 1", "diff 1 2", "plan 1", "restore 1 --dry-run"] {
            assert_eq!(changed(&format!("{command} {filter}")), expected, "{command} {filter}");
        }
    }
    assert_eq!(changed("restore 1 --yes"), 3);
    assert_eq!(changed("undo --by bob --yes"), 1);
    assert_eq!([[9, 9, 9], [9, 9, 10]].map(|pos| map.get(pos).name), ["air", "default:brick"]);
}

#[test]
fn a_name_that_nothing_is_noted_of_never_reads_as_no_differences() {
    let (project, _) = built_on();
    let misspelt = at(&project, 60, "status --by anne");
    assert_has(&misspelt.stdout, "Nothing was compared");
    assert_has(&misspelt.stderr, "nothing is noted of `anne` (did you mean `ann`?)");
    assert_has(at(&project, 60, "status --since soon").stderr, "`soon` is no time");
    assert_eq!(at(&project, 60, "activity ann").code, 2);

    let unheard = captured(json!({ "a": { "x": 1 } }));
    assert_has(unheard.run("restore 1 --by ann --yes").stderr, "no activity has been noted in this world");
    assert_has(unheard.ok("activity"), "Nothing is noted in this world");
    unheard.fails(2, "usage", "restore 1 --by ann --take-back --yes");
    assert!(!unheard.path(".mapledger/activity.db").exists());
}

#[test]
fn a_note_explains_only_what_it_left_and_only_in_its_own_time() {
    let (project, map) = built_on();
    map.set([9, 9, 9], node("default:glass"));
    at(&project, 40, "capture");
    let cluster = |arguments: &str| at(&project, 60, &format!("{arguments} --json")).json()["nodes"]["clusters"].take();
    let clusters = cluster("diff 1 2");
    assert_eq!(
        (pluck(&clusters[0]["authors"]["by"], &["player"]), &clusters[0]["authors"]["unknown"]),
        (vec!["bob".into()], &json!(1))
    );
    // Ann's second note is from after Version 2.
    assert_eq!(clusters[1]["authors"], json!({ "by": [], "unknown": 1 }));
    let status = at(&project, 60, "status 1 --by ann --box 0,0,0,15,15,15");
    assert_has(&status.stdout, "Nothing differs that is theirs alone");
    assert_has(&status.stderr, "left out in whole or in part: 1 node");
}

#[test]
fn a_line_is_taken_in_once_and_only_when_it_is_whole() {
    let (project, _) = built_on();
    let line = wrote(55, "cy", [1, 2, 3], "air");
    project.append(&segment(1), &line[..30]);
    assert_eq!(players(&project, ""), ["ann", "bob", "ann"]);
    project.append(&segment(1), &line[30..]);
    let not_unicode = wrote(57, "d?e", [1, 2, 3], "air")
        .replace('\n', "\r\n")
        .into_bytes()
        .into_iter()
        .map(|byte| if byte == b'?' { 0xE9 } else { byte });
    project.write(&segment(2), [start(56).into_bytes(), b"{ junk\n".to_vec(), not_unicode.collect()].concat());
    for _ in 0..2 {
        assert_eq!(players(&project, ""), ["d\u{fffd}e", "cy", "ann", "bob", "ann"]);
    }
    assert!(!project.path(&segment(1)).exists());
    assert_eq!(players(&project, "1,2,3 -n 1"), ["d\u{fffd}e"]);
    assert_eq!(players(&project, "--box -16,0,-16,0,16,0"), ["ann"]);
    insta::assert_snapshot!(
        at(&project, 60, "activity").stdout
            + &at(&project, 60, "history 9,9,9").stdout
            + &at(&project, 60, "status").stdout
    );
}

#[test]
fn look_ups_agree_with_a_plain_search_over_many_chunks() {
    let (project, _) = village();
    let notes: Vec<(&str, [i32; 3])> =
        (0..3000).map(|n| (["ann", "bob", "cy"][n as usize % 7 % 3], [n * 7 % 40 - 20, n % 3, n * 13 % 50])).collect();
    project.write(&segment(1), start(0));
    for batch in notes.chunks(700) {
        project
            .append(&segment(1), &batch.iter().map(|&(player, pos)| wrote(1, player, pos, "air")).collect::<String>());
        at(&project, 60, "activity -n 1");
    }
    let expected = |is_wanted: &dyn Fn(&str, [i32; 3]) -> bool| -> Vec<&str> {
        notes.iter().rev().filter(|&&(player, pos)| is_wanted(player, pos)).map(|(player, _)| *player).collect()
    };
    assert_eq!(players(&project, "--all"), expected(&|_, _| true));
    assert_eq!(players(&project, "-n 300"), expected(&|_, _| true)[..300]);
    assert_eq!(players(&project, "-13,1,13"), expected(&|_, pos| pos == [-13, 1, 13]));
    assert_eq!(
        players(&project, "--all --by cy --box -3,0,0,20,1,20"),
        expected(&|player, [x, y, z]| player == "cy" && x >= -3 && y <= 1 && z <= 20)
    );
}

#[test]
fn a_forgotten_player_is_nowhere_and_old_notes_expire() {
    let (project, _) = built_on();
    project.append(&segment(1), &wrote(55, "secret_name", [9, 9, 9], "default:brick"));
    assert_eq!(at(&project, 60, "activity --forget SECRET_NAME --json").json()["notes"], 1);
    for (file, content) in files_in(project.root()) {
        assert!(!content.windows(11).any(|bytes| bytes == b"secret_name"), "{file:?}");
    }
    project.append(&segment(1), &wrote(56, "cy", [0, 9, 0], "air"));
    assert_eq!(players(&project, ""), ["cy", "ann", "bob", "ann"]);
    assert_has(at(&project, 60, "plan 1 --by ann").stderr, "a player's notes have been erased");

    project.append("mapledger.toml", "activity_days = 1\n");
    let later: Value = at(&project, 24 * 60 + 40, "activity --json").json();
    assert_eq!(pluck(&later["notes"], &["player"]), ["cy", "ann"]);
    assert_eq!(pluck(&later["gaps"], &["cause"]), ["forgotten", "expired"]);
    // That clock may have been wrong, so they go only when the game's has got as far.
    assert_eq!(players(&project, "9,9,10"), ["bob"]);
    project.append(&segment(1), &wrote(24 * 60 + 40, "cy", [0, 9, 0], "air"));
    at(&project, 24 * 60 + 40, "activity");
    assert_eq!(players(&project, "9,9,10"), [""; 0]);
}

#[test]
fn a_crash_is_a_gap_also_if_the_next_start_does_not_listen() {
    let (project, _) = built_on();
    project.append(&segment(1), &format!("{}\n", json!({ "is": "off", "at": NOON + 55 * MINUTE })));
    let gaps = at(&project, 60, "activity --json").json()["gaps"].take();
    assert_eq!(pluck(&gaps, &["cause"]), ["turned_off", "crashed", "not_yet_listening"]);
}

#[test]
fn damaged_notes_keep_no_capture_or_restore_from_working() {
    let (project, _) = built_on();
    project.write(".mapledger/activity.db", "no database, and long enough to be read as one");
    for command in ["capture", "status 1", "restore 1 --yes"] {
        let run = at(&project, 60, command);
        assert_eq!(run.code, 0, "{run:#?}");
        assert_has(&run.stderr, "who did what is not known");
    }
    project.fails(4, "activity_unavailable", "restore 2 --by ann --yes");
    std::fs::remove_file(project.path(".mapledger/activity.db")).unwrap();
    assert_eq!(players(&project, ""), ["ann", "bob", "ann"]);
}

#[test]
fn a_players_changes_within_a_range_are_all_taken_back() {
    let project = things(json!({ "gone": {}, "moved": { "pos": [0, 0, 0] }, "other": {} }));
    project.edit("mapledger.toml", "path = 'main'", "path = 'main'\nactivity = true");
    at(&project, 0, "capture");
    let note = |player: &str, id: &str, change: &str| {
        let note = json!({ "is": "object", "at": NOON + MINUTE, "by": player, "did": "x", "id": id, "change": change });
        format!("{note}\n")
    };
    let notes =
        [("ann", "gone", "removed"), ("ann", "moved", "changed"), ("ann", "new", "added"), ("bob", "other", "removed")];
    let lines = notes.map(|(player, id, change)| note(player, &format!("things:{id}"), change));
    project.write("main/data/mapledger_activity/01780315200-000000001.txt", start(-1) + &lines.concat());
    project.set(json!({ "moved": { "pos": [5, 0, 0] }, "new": {} }));
    at(&project, 10, "capture");
    for range in ["", "--changed-in 1..2"] {
        let plan = at(&project, 20, &format!("plan 1 --by ann {range} --json")).json();
        assert_eq!(steps(&plan), ["remove things:new", "create things:gone", "update things:moved"], "{range}");
    }
}
