//! Captures a few props out of a large database, while a game that never waits for a lock writes to it.

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../against_git/rig.rs"]
#[allow(dead_code, reason = "only its stopwatch is used here")]
mod rig;
#[path = "../../tests/common/writer.rs"]
mod writer;

use std::fs::File;
use std::time::Duration;

use common::Project;
use writer::{Writer, Writes};

const PROPS: usize = 200;
const OTHER_MEGABYTES: usize = 300;
const MAPS: usize = 40;
const PAUSE: Duration = Duration::from_millis(50);
const CAPTURES: usize = 100;
const WATCHING: Duration = Duration::from_secs(20);

fn main() {
    println!("{PROPS} props, {OTHER_MEGABYTES} MB of another table, and a write every {PAUSE:?} that never waits.");
    for journal_mode in ["DELETE", "WAL"] {
        println!("journal_mode={journal_mode}:");
        measure(journal_mode);
    }
}

fn measure(journal_mode: &str) {
    let small = server(journal_mode, 0);
    let large = server(journal_mode, OTHER_MEGABYTES);
    let small_game = start_game(&small);
    let game = start_game(&large);
    let [on_large, on_small] = rig::race(|| time(&large, "capture --map map0"), || time(&small, "capture --map map0"));
    small_game.stop();
    println!("  capture  {on_large:.1} ms, {:.2}x its time on a small database (target 3x)", on_large / on_small);

    let [all, one] = rig::race(|| time(&large, "capture"), || time(&large, "capture --map map0"));
    println!("  capture of {MAPS} maps  {all:.1} ms, {:.1}x one map", all / one);

    for _ in 0..CAPTURES {
        time(&large, "capture --map map0");
    }
    report("captures", &game.stop());

    let game = start_game(&large);
    watch(&large);
    report("watch", &game.stop());
}

/// The props are on the first map. Each other map has one more.
fn server(journal_mode: &str, other_megabytes: usize) -> Project {
    let maps: Vec<String> = (0..MAPS).map(|map| format!("map{map}")).collect();
    let project = Project::new(&format!("[worlds.main]\npath = 'world'\nmap = {maps:?}\nadapters = ['permaprops']\n"));
    let rows = PROPS + MAPS - 1;
    let other_rows = other_megabytes * 1000;
    let content =
        r#"'{"Class":"prop_physics","Model":"models/crate.mdl","Pos":"[' || i || ' 0 0]","Angle":"{0 0 0}"}'"#;
    let statements = format!(
        "CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
            INSERT INTO permaprops SELECT i, 'map' || max(0, i - {PROPS}), {content} FROM n;
        CREATE TABLE logs(id INTEGER PRIMARY KEY, line);
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {other_rows})
            INSERT INTO logs SELECT i, randomblob(1000) FROM n;
        PRAGMA journal_mode={journal_mode}"
    );
    project.database("world/sv.db").execute_batch(&statements).unwrap();
    assert_eq!(project.json("capture")[0]["objects"], PROPS);
    project
}

fn start_game(project: &Project) -> Writer {
    Writer::start(&project.path("world/sv.db"), "", "INSERT INTO logs (line) VALUES (randomblob(200))", PAUSE)
}

fn time(project: &Project, arguments: &str) -> f64 {
    rig::time(&mut project.command(arguments), &project.path("out"))
}

fn watch(project: &Project) {
    let log = File::create(project.path("log")).unwrap();
    let mut watch = project.command("watch --every 1s").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    std::thread::sleep(WATCHING);
    let has_ended = watch.try_wait().unwrap().is_some();
    watch.kill().unwrap();
    watch.wait().unwrap();
    let log = project.read("log");
    assert!(!has_ended && !log.contains("failed"), "{log}");
}

fn report(during: &str, writes: &Writes) {
    println!("  writes refused during {during}  {} of {} (target 0)", writes.refused, writes.done + writes.refused);
}
