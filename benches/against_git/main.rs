//! mapledger against sorted JSON Lines in git, side by side, as whole processes. It prints Markdown.
//!
//! `cargo bench --bench against_git [-- speed size schema restore scale history prune filters adapters]`
//! It needs git, GNU time, and LuaJIT with lua-cjson.

mod adapters;
mod filters;
mod prune;
mod rig;

use std::fs;

use mapledger::{SavedWorld, Script, Snapshot, Store, Table, Value};
use rig::{Git, Ledger, Shape, WORKLOAD, race, size_of};

const SECTIONS: &[(&str, fn())] = &[
    ("speed", speed),
    ("size", size),
    ("schema", schema),
    ("restore", restore),
    ("scale", scale),
    ("history", history),
    ("prune", prune::memory),
    ("filters", filters::filters),
    ("adapters", adapters::compare),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("| What | mapledger | Against | Ratio |\n|---|--:|--:|--:|");
    for (_, section) in
        SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        section();
    }
}

fn plain(objects: usize) -> Shape {
    Shape { objects, varied: false }
}

fn both_shapes(objects: usize) -> [(&'static str, Shape); 2] {
    [("plain", plain(objects)), ("varied", Shape { objects, varied: true })]
}

fn faster(what: &str, [ours, theirs]: [f64; 2]) {
    println!("| {what} | {ours:.1} ms | {theirs:.1} ms | {:.1}x faster |", theirs / ours);
}

fn costs(what: &str, [ours, baseline]: [f64; 2]) {
    println!("| {what} | {ours:.1} ms | {baseline:.1} ms | {:.2}x the time |", ours / baseline);
}

/// git's loose objects owe nothing to each other, so it is given only the commits that are compared.
fn speed() {
    for (name, shape) in both_shapes(100_000) {
        let (ledger, git) = (Ledger::new(shape), Git::new(shape));
        for round in 0..100 {
            if round == 1 || round == 99 {
                faster(
                    &format!("{name}: capture on top of {round}"),
                    race(|| ledger.try_capture(round), || git.try_commit(round)),
                );
            }
            ledger.capture(round);
            if [0, 1, 98, 99].contains(&round) {
                git.commit(round);
            }
        }
        for (ours, theirs) in [
            ("diff --json 1 2", "diff -U0 r0 r1"),
            ("diff --json 99 100", "diff -U0 r98 r99"),
            ("diff --json 1 100", "diff -U0 r0 r99"),
            ("export 1", "show r0:world.jsonl"),
            ("export 100", "show r99:world.jsonl"),
            ("history --json props:p777", "diff -U0 r98 r99"),
        ] {
            faster(&format!("{name}: `{ours}`"), race(|| ledger.run(ours), || git.run(theirs)));
        }
        let peaks = ["capture", "status 1 --json", "diff 1 100 --json", "export 100"]
            .map(|command| ledger.peak_memory(command));
        println!("| {name}: peak memory of capture, far status, far diff, export | {peaks:.0?} MB | | |");
    }
}

fn size() {
    for (name, shape) in both_shapes(10_000) {
        let (ledger, git) = (Ledger::new(shape), Git::new(shape));
        for round in 0..100 {
            ledger.capture(round);
            git.commit(round);
        }
        git.run("gc -q --aggressive --prune=now");
        let [ours, theirs] =
            [ledger.path(".mapledger"), git.path(".git/objects")].map(|folder| size_of(&folder) as f64 / 1000.0);
        println!(
            "| {name}: 100 Versions of 10,000 objects | {ours:.0} KB | {theirs:.0} KB | {:.1}x smaller |",
            theirs / ours
        );
        (0..50).for_each(|_| _ = ledger.capture(99));
        println!(
            "| {name}: an unchanged capture adds | {:.0} B | | |",
            (size_of(&ledger.path(".mapledger")) as f64 - ours * 1000.0) / 50.0
        );
    }
}

fn schema() {
    const TYPES: &str = r#"types = { prop_physics = {
        model = "string", owner = "string", material = "string", frozen = "boolean",
        skin = { type = "integer", min = 0, max = 3 }, health = { type = "number", min = 0, max = 100 },
        color = { fields = { r = "integer", g = "integer", b = "integer", a = "integer" } },
    } }, capture = capture"#;
    let [with, without] = [(); 2].map(|()| Ledger::new(plain(100_000)));
    fs::write(with.path("workload.lua"), WORKLOAD.replace("capture = capture", TYPES)).unwrap();
    with.capture(0);
    without.capture(0);
    costs("capture with a schema, against one without", race(|| with.try_capture(1), || without.try_capture(1)));
}

fn restore() {
    let ledger = Ledger::new(plain(0));
    fs::write(ledger.path("mapledger.toml"), "[worlds.main]\nmap = 'bench'\nadapters = ['permaprops']").unwrap();
    let database = rusqlite::Connection::open(ledger.path("sv.db")).unwrap();
    let rows = r#"CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO permaprops SELECT i, 'bench', printf('{"Class":"prop_dynamic","Model":"models/town/fixture%d.mdl",'
            || '"Pos":"[%.4f %.4f %.4f]","Angle":"{0 %.4f 0}","Color":{"r":255,"g":255,"b":255,"a":255},"Frozen":true,'
            || '"Skin":0,"Solid":6,"ColGroup":0,"RenderMode":0,"ModelScale":1,"Material":"","Name":"","SubMat":["",""]}',
            i % 200, i * 7919 % 32768 / 1.7, i * 104729 % 32768 / 1.3, i % 977 / 1.1, i % 360 / 1.9) FROM n"#;
    database.execute_batch(rows).unwrap();
    ledger.run("capture");
    let grief = "DELETE FROM permaprops WHERE id % 200 = 0;
        UPDATE permaprops SET content = json_set(content, '$.Pos', '[0 0 0]') WHERE id % 200 = 100";
    let status = || database.execute_batch(grief).map(|()| ledger.run("status 1")).unwrap();
    let [status, restore] = race(status, || ledger.run("restore 1 --yes"));
    costs("restore of 1% of 100,000 PermaProps rows, against `status`", [restore, status]);
    println!(
        "| peak memory of that restore | {:.0} MB | | |",
        database.execute_batch(grief).map(|()| ledger.peak_memory("restore 1 --yes")).unwrap()
    );
}

fn scale() {
    let [large, small] = [1_000_000, 100_000].map(|objects| Ledger::new(plain(objects)));
    for ledger in [&large, &small] {
        ledger.capture(0);
        ledger.capture(1);
    }
    costs("capture of 1,000,000 objects, against 100,000", race(|| large.try_capture(2), || small.try_capture(2)));
    for command in ["diff --json 1 2", "export 2"] {
        costs(&format!("`{command}`, the same"), race(|| large.run(command), || small.run(command)));
    }
    let peaks = ["capture", "status 1 --json", "export 2"].map(|command| large.peak_memory(command));
    println!("| peak memory at 1,000,000 of capture, status, export | {peaks:.0?} MB | | |");
}

/// The long history goes back and forth over 100 rounds, so that each Version still touches 1%.
fn history() {
    let take = |round: i32| {
        let options: Table = [("n", Value::from(1000)), ("rounds", round.into())].into_iter().collect();
        let world = SavedWorld::new(".", "bench").adapter(Script::from_source("workload.lua", WORKLOAD));
        mapledger::take(&mut world.options("props", options)).unwrap()
    };
    let rounds: Vec<Snapshot> = (0..100).chain((0..100).rev()).map(take).collect();
    let [long, short] = [10_100, 100].map(|versions| {
        let ledger = Ledger::new(plain(1000));
        let mut store = Store::open(ledger.store()).unwrap();
        rounds.iter().cycle().take(versions).for_each(|snapshot| _ = store.save("newest", snapshot).unwrap());
        ledger
    });
    costs(
        "capture with 10,100 Versions of 1,000 objects, against 100",
        race(|| long.try_capture(100), || short.try_capture(100)),
    );
    for [ours, baseline] in
        [["log"; 2], ["diff --json latest~1 latest"; 2], ["diff --json 5001 10100", "diff --json 1 100"]]
    {
        costs(&format!("`{ours}`, the same"), race(|| long.run(ours), || short.run(baseline)));
    }
}
