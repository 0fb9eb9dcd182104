//! Whole maps in the history: following a node, exporting, deploying, pruning, and damage.

use std::fs;

use serde_json::json;

use crate::common::*;
use crate::support::map::*;
use crate::support::*;

const TERRAIN: &str = ".mapledger/terrain.db";

/// A block that does not compress, so that its size shows.
fn noise(seed: u32) -> Vec<u8> {
    let mut block = Block::of("default:stone", 29);
    for (index, node) in (0_u32..).zip(&mut block.nodes) {
        node.param2 = xxhash_rust::xxh3::xxh3_64(&(seed << 12 | index).to_be_bytes()) as u8;
    }
    block.encode()
}

fn size(project: &Project) -> u64 {
    fs::metadata(project.path(TERRAIN)).unwrap().len()
}

#[test]
fn a_node_has_a_history_with_no_escapes_and_no_secrets() {
    let (project, map) = village();
    project.append("mapledger.toml", "secret = ['code']\n");
    let sign = |text: &str| {
        node("default:sign").with("code", text).with("infotext", &format!("\x1b(T@default)By \x1bF{text}\x1bE\x1bE"))
    };
    for node in [sign("ann"), sign("ann"), sign("eve\x1b[31m")] {
        map.set([-4, 1, 4], node);
        project.ok("capture");
    }
    map.delete([-1, 0, 0]);
    project.ok("capture");
    let history = project.json("history -4,1,4");
    assert_eq!(
        pluck(&history["entries"], &["version", "change", "type"]),
        ["1 added air", "2 changed default:sign", "4 changed default:sign", "5 removed default:sign"]
    );
    let text = project.ok("history luanti_map:-4,1,4");
    assert_has(&text, r#"fields.infotext: "By ann" -> "By eve\x1b[31m""#);
    assert_has(&text, r#"fields.code: "********""#);
    assert!(!text.contains("T@default"), "{text}");
    assert_eq!(project.run("history 900,1,4").code, 4);
}

#[test]
fn an_export_carries_the_map_or_a_part_of_it_to_another_project() {
    let (project, _) = village();
    project.ok("export 1 -o whole.jsonl");
    project.ok("export 1 --box -2,3,-2,2,3,2 -o roof.jsonl");

    let other = Project::new("");
    let theirs = add_village(&other, "main", THREE_COLUMNS, &[28]);
    let their_home = theirs.contents();
    for file in ["whole.jsonl", "roof.jsonl"] {
        other.write(file, format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    burn_hut(&theirs);
    assert_eq!(other.json("restore roof.jsonl --yes")["nodes"]["changed"], 25);
    other.ok("import whole.jsonl --tag theirs");
    other.ok("restore theirs --yes");
    assert_eq!(theirs.contents(), their_home);

    let nowhere = Project::empty();
    nowhere.write("whole.jsonl", project.read("whole.jsonl"));
    nowhere.write("roof.jsonl", project.read("roof.jsonl"));
    assert_eq!(nowhere.json("diff whole.jsonl roof.jsonl")["nodes"]["changed"], 0);
    let whole = project.read("whole.jsonl");
    for cut in [whole.len() - 9, whole.trim_end().rfind('\n').unwrap()] {
        nowhere.write("cut.jsonl", &whole[..cut]);
        assert_has(&nowhere.exits(4, "show cut.jsonl")["error"]["message"], "of its map");
    }
}

#[test]
fn a_copy_of_the_map_is_a_backup() {
    let (project, map) = village();
    let home = map.contents();
    for copy in ["old/map-monday.sqlite", "tuesday/town/map.sqlite"] {
        project.write(copy, fs::read(project.path("main/map.sqlite")).unwrap());
    }
    burn_hut(&map);
    assert_eq!(project.json("status old/map-monday.sqlite")["nodes"]["changed"], 75);
    assert_has(project.ok("import old"), "8 map blocks");
    assert_has(project.ok("import tuesday --at 2020-01-07"), "8 map blocks");
    project.ok("restore @2020-01-08 --yes");
    assert_eq!(map.contents(), home);
}

#[test]
fn a_deploy_minds_the_targets_own_nodes() {
    let (project, staging) = village();
    let live = add_village(&project, "live", ONE_COLUMN, &[29]);
    let deploy = |flags: &str| format!("deploy latest --to live --yes {flags}");
    assert_eq!(project.json(&deploy(""))["nodes"]["changed"], 0);
    staging.set([5, 0, 5], node("default:brick"));
    project.ok("capture");
    assert_eq!(project.json(&deploy(""))["nodes"]["changed"], 1);

    live.set([9, 0, 9], node("default:glass"));
    live.set([6, 0, 5], node("default:sand"));
    staging.fill([6, 0, 5], [7, 0, 5], &node("default:brick"));
    project.ok("capture");
    project.fails(3, "drift", &deploy(""));
    let plan = project.json("deploy latest --to live --dry-run");
    assert_eq!(plan["drift"]["nodes"]["changed"], 2);
    live.set([6, 0, 5], node("default:gravel"));
    project.fails(3, "drift", &deploy(&format!("--ack-drift {}", plan["token"].as_str().unwrap())));

    assert_eq!(ids(&project.json("deploy latest --to live --merge --dry-run")["conflicts"]), ["luanti_map:6,0,5"]);
    project.ok(&deploy("--merge --prefer version"));
    assert_eq!(
        [[6, 0, 5], [7, 0, 5], [9, 0, 9]].map(|pos| live.get(pos).name),
        ["default:brick", "default:brick", "default:glass"]
    );
    project.ok("undo --world live --yes");
    assert_eq!(live.get([6, 0, 5]).name, "default:gravel");
}

#[test]
fn a_capture_stores_only_what_changed_and_a_prune_frees_what_no_version_needs() {
    let (project, map) = village();
    for round in 0..3 {
        for x in 0..20 {
            map.put_blob([x, -5, 0], &noise(round * 20 + x as u32));
        }
        project.ok("capture");
    }
    let full = size(&project);
    for x in 0..20 {
        map.edit([x, -5, 0], |block| block.timestamp += 1);
    }
    project.ok("capture");
    assert_eq!(size(&project), full);

    let home = map.contents();
    burn_hut(&map);
    let ruin = map.contents();
    project.ok("restore latest --yes");
    assert!(project.json("prune --keep-last 1 --yes")["bytes_freed"].as_u64().unwrap() > 40 * 4096);
    assert!(size(&project) < full / 2 + 40_000);
    assert_eq!(project.json("verify")["damaged"], json!([]));
    for expected in [ruin, home] {
        project.ok("undo --yes");
        assert_eq!(map.contents(), expected);
    }
}

#[test]
fn a_prune_keeps_the_last_version_before_most_of_the_map_was_lost() {
    let (project, map) = village();
    map.0.execute_batch("DELETE FROM blocks WHERE pos <> 0").unwrap();
    project.ok("capture");
    project.ok("capture");
    assert_eq!(project.json("prune --keep-last 1 --yes")["dropped"], json!([2]));
}

#[test]
fn no_damage_to_the_maps_file_gives_wrong_nodes_or_stops_a_new_version() {
    let (project, map) = village();
    let home = map.contents();
    burn_hut(&map);
    project.ok("capture");
    let bytes = fs::read(project.path(TERRAIN)).unwrap();
    let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ (1 << (at % 8))], &bytes[at + 1..]].concat();
    let is_tried =
        |at: &usize| bytes[*at] != 0 && at.is_multiple_of((23 / thoroughness()).max(1)) || at.is_multiple_of(4096);
    let flips = (0..bytes.len()).filter(is_tried).map(flipped);
    let cuts = (0..bytes.len()).step_by(5000).map(|length| bytes[..length].to_vec());
    let mut noticed = 0;
    for (case, damaged) in flips.chain(cuts).enumerate() {
        let copy = Project::copy_of(project.root());
        copy.write(TERRAIN, damaged);
        let is_sound = copy.run("verify").code == 0;
        let diff = copy.run("diff 1 2 --json");
        match diff.code {
            0 => assert_eq!(diff.json()["nodes"]["changed"], 75, "case {case}"),
            _ => assert!(!is_sound && diff.json()["error"]["kind"] == "store_damaged", "case {case}: {diff:?}"),
        }
        noticed += usize::from(!is_sound);
        let captured = copy.run("capture");
        assert_eq!(captured.code, 0, "case {case}: {captured:?}");
        assert!(!copy.run("verify --json").json()["damaged"].as_array().unwrap().contains(&json!(3)), "case {case}");
        if case % 8 == 0 && !copy.run("verify --json").json()["damaged"].as_array().unwrap().contains(&json!(1)) {
            copy.ok("restore 1 --yes");
            assert_eq!(Map::of(&copy, "main").contents(), home, "case {case}");
        }
    }
    assert!(noticed > 10);
}

#[test]
fn a_lost_maps_file_is_reported_and_can_be_given_up() {
    let (project, map) = village();
    burn_hut(&map);
    fs::remove_file(project.path(TERRAIN)).unwrap();
    project.fails(4, "store_damaged", "restore 1 --yes");
    project.ok("capture");
    assert_eq!(project.exits(1, "verify")["damaged"], json!([1]));
    project.ok("prune --drop-damaged --yes");
    project.ok("verify");
}
