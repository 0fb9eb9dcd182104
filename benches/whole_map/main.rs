//! `luanti_map` beside restic, on a v7 map that a real server generates. It needs `restic` and GNU `time`.

#[path = "../../tests/common/mod.rs"]
mod common;
mod live;
#[path = "../../tests/luanti/server.rs"]
mod server;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use common::Project;
use rusqlite::Connection;
use server::Server;

const PROJECT: &str = "[worlds.main]\npath = 'main'\ngame = 'luanti'\nlive = true\nadapters = ['luanti_map']\n";
const HILLS: &str = "mg_name = v7\nfixed_map_seed = 7\n";
const ROUNDS: u32 = 7;
/// A minute of one player's play saved this share of a map's rows again, and changed 13 blocks at 6 places.
const SAVED_AGAIN: f64 = 1616.0 / 37_553.0;
const PLACES: [[i64; 2]; 6] = [[0, 0], [20, 5], [-18, 22], [-25, -20], [9, -27], [28, 28]];
const CHANGED_BLOCKS: usize = 13;

/// One run of a program.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_mb: f64,
    added_bytes: f64,
}

fn size_of(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| file.metadata().unwrap().len() as f64).sum()
}

fn measure(project: &Project, program: &str, arguments: &str, history: &str) -> Cost {
    let before = size_of(&project.path(history));
    let mut command = Command::new("time");
    command.args(["-f", "%M", program]).args(arguments.split(' ')).current_dir(project.root()).stdout(Stdio::null());
    command.env("RESTIC_PASSWORD", "bench").env("RESTIC_REPOSITORY", "restic").env("RESTIC_CACHE_DIR", "cache");
    let started = Instant::now();
    let output = command.output().expect("GNU time is needed");
    let seconds = started.elapsed().as_secs_f64();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{program} {arguments}: {stderr}");
    let peak_mb = stderr.lines().last().unwrap().parse::<f64>().unwrap() / 1000.0;
    Cost { seconds, peak_mb, added_bytes: size_of(&project.path(history)) - before }
}

fn mapledger(project: &Project, arguments: &str) -> Cost {
    measure(project, env!("CARGO_BIN_EXE_mapledger"), arguments, ".mapledger")
}

fn restic(project: &Project, arguments: &str) -> Cost {
    measure(project, "restic", arguments, "restic")
}

/// The median time, the highest peak and the mean growth.
fn typical(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Cost {
        seconds: costs[costs.len() / 2].seconds,
        peak_mb: costs.iter().map(|cost| cost.peak_mb).fold(0.0, f64::max),
        added_bytes: costs.iter().map(|cost| cost.added_bytes).sum::<f64>() / costs.len() as f64,
    }
}

fn show(what: &str, Cost { seconds, peak_mb, added_bytes }: Cost) {
    println!("{what:34} {seconds:7.3} s  {:10.1} kB added  {peak_mb:4.0} MB of memory", added_bytes / 1000.0);
}

fn generate(project: &Project) {
    let mut server = Server::start(&project.path("main"), HILLS);
    for x in (-560..=560).step_by(80) {
        server.lua(&format!("for z = -560, 560, 80 do for y = -80, 80, 80 do generate({x}, y, z) end end"));
    }
    server.stop();
}

/// Saves the blocks nearest to the places again, as the engine does: in a new row, with a new timestamp. In a few that
/// have more than air or stone, it also changes five nodes.
fn play(map: &Connection, round: u32, rows: usize) {
    let mut columns: Vec<[i64; 2]> = (-37..38).flat_map(|x| (-37..38).map(move |z| [x, z])).collect();
    columns.sort_by_key(|[x, z]| PLACES.iter().map(|[px, pz]| (x - px).pow(2) + (z - pz).pow(2)).min());
    let keys = columns.into_iter().flat_map(|[x, z]| (-3..4).map(move |y| (z << 24) + (y << 12) + x));
    map.execute_batch("BEGIN").unwrap();
    let mut changed = 0;
    for (number, key) in keys.take((rows as f64 * SAVED_AGAIN) as usize).enumerate() {
        let blob: Vec<u8> = map.query_row("SELECT data FROM blocks WHERE pos = ?", [key], |row| row.get(0)).unwrap();
        let mut content = zstd::decode_all(&blob[1..]).unwrap();
        content[3..7].copy_from_slice(&(1000 + round * 60 + number as u32 % 60).to_be_bytes());
        let names = content[9];
        if changed < CHANGED_BLOCKS && names > 2 && number >= changed * 6 {
            let after_names = (0..names).fold(10, |at, _| at + 4 + usize::from(content[at + 3]));
            for node in 0..5 {
                let id = &mut content[after_names + 2 + 2 * (round as usize * 500 + node) + 1];
                *id = (*id + 1) % names;
            }
            changed += 1;
        }
        let blob = [vec![blob[0]], zstd::encode_all(content.as_slice(), 0).unwrap()].concat();
        map.execute("REPLACE INTO blocks VALUES (?, ?)", (key, blob)).unwrap();
    }
    map.execute_batch("COMMIT").unwrap();
    assert_eq!(changed, CHANGED_BLOCKS);
}

/// The map ten times, side by side. Each copy is shifted by some blocks, so that no two of its packs are alike.
fn tenfold(original: &Project) -> Project {
    let project = Project::new(PROJECT);
    project.write("main/map.sqlite", std::fs::read(original.path("main/map.sqlite")).unwrap());
    let map = project.database("main/map.sqlite");
    map.execute_batch("CREATE TEMP TABLE original AS SELECT * FROM blocks ORDER BY rowid").unwrap();
    for copy in 1..10_i64 {
        let shift = copy * 100 + copy % 4 + ((copy / 4) << 24);
        map.execute("INSERT INTO blocks SELECT pos + ?, data FROM original", [shift]).unwrap();
    }
    project
}

fn first_capture(project: &Project) -> Cost {
    let capture = |_| {
        drop(std::fs::remove_dir_all(project.path(".mapledger")));
        mapledger(project, "capture --offline")
    };
    typical((0..3).map(capture).collect())
}

fn diff_of_neighbours(project: &Project) -> Cost {
    typical((0..9).map(|_| mapledger(project, "diff latest~1 latest")).collect())
}

fn main() {
    let project = Project::new(PROJECT);
    generate(&project);
    let map = project.database("main/map.sqlite");
    let rows = map.query_row("SELECT count(*) FROM blocks", [], |row| row.get::<_, u32>(0)).unwrap() as usize;
    println!("{rows} blocks in {:.1} MB", size_of(&project.path("main/map.sqlite")) / 1e6);
    let large = tenfold(&project);

    let back_up = || restic(&project, "backup main/map.sqlite");
    let first_backup = |_| {
        drop(std::fs::remove_dir_all(project.path("restic")));
        restic(&project, "init --repository-version 2");
        back_up()
    };
    show("First: restic", typical((0..3).map(first_backup).collect()));
    show("First: mapledger", first_capture(&project));
    let round = |round| {
        play(&map, round, rows);
        (back_up(), mapledger(&project, "capture --offline"))
    };
    let (backups, captures) = (1..=ROUNDS).map(round).unzip();
    show("After play: restic", typical(backups));
    show("After play: mapledger", typical(captures));
    show("Diff of neighbours", diff_of_neighbours(&project));

    show("Ten times the map: first", first_capture(&large));
    play(&large.database("main/map.sqlite"), 1, rows);
    show("Ten times the map: the same play", mapledger(&large, "capture --offline"));
    show("Ten times the map: diff", diff_of_neighbours(&large));
    std::fs::remove_file(large.path("main/map.sqlite")).unwrap();
    show("Ten times the map: --recover", mapledger(&large, "restore latest --offline --recover --yes"));

    drop(map);
    live::restore_a_house(&project, HILLS);
}
