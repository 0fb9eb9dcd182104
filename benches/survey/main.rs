//! Surveys a server with a large database and many files, while a game that never waits for a lock writes to it.

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../../tests/common/writer.rs"]
mod writer;

use std::time::{Duration, Instant};

use common::Project;
use writer::Writer;

const MEGABYTES: usize = 300;
/// Of each of five kinds.
const FILES: usize = 10_000;
const MAPS: usize = 100;
const RUNS: usize = 5;

fn main() {
    let project = server();
    let insert = "INSERT INTO chat(line) VALUES ('hello')";
    let game = Writer::start(&project.path("g/sv.db"), "", insert, Duration::from_millis(50));
    let mut times: Vec<Duration> = (0..RUNS).map(|_| time_survey(&project)).collect();
    times.sort();
    let writes = game.stop();
    println!("survey of {MEGABYTES} MB and {} files: {:.2?}, the median of {RUNS}", 5 * FILES, times[RUNS / 2]);
    println!("the game's writes: {writes:?}");
}

fn time_survey(project: &Project) -> Duration {
    let started = Instant::now();
    assert_eq!(common::ids(&project.json("survey")["uncovered"]), ["vans", "fields", "points"]);
    started.elapsed()
}

fn server() -> Project {
    let project = Project::new("[worlds.main]\npath = 'g'\nmap = 'gm_town0'\n");
    let object = r#"{"pos":"[100 200 300]","ang":"{0 90 0}"}"#;
    let list = format!("[{}]", [object; 10].join(","));
    for index in 0..FILES {
        let (map, other) = (format!("gm_town{}", index % MAPS), index / MAPS);
        project.write(&format!("g/data/points/kind{other}/{map}.txt"), &list);
        project.write(&format!("g/data/fields/{map}/{other}.txt"), object);
        project.write(&format!("g/data/players/steam_0_1_{index}.txt"), &list);
        project.write(&format!("g/data/chips/folder{other}/chip{index}.txt"), "@name Mover\n".repeat(200));
        project.write(&format!("g/data/cache/{index}.json"), r#"{"seen":[1,2,3]}"#);
    }
    let statements = format!(
        "CREATE TABLE vans(id INTEGER PRIMARY KEY, map, pos); INSERT INTO vans VALUES (1, 'gm_town0', '[1 2 3]');
        CREATE TABLE chat(id INTEGER PRIMARY KEY, line);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {MEGABYTES} * 1000)
            INSERT INTO chat SELECT i, hex(randomblob(500)) FROM n"
    );
    project.database("g/sv.db").execute_batch(&statements).unwrap();
    project
}
