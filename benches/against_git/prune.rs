//! The memory of a prune, which must not grow with the store.

use mapledger::{SavedWorld, Script, Store, Table, Value};

use crate::rig::{Ledger, Shape, WORKLOAD, size_of};

const OBJECTS: i32 = 10_000;

/// Each Version comes from a world of another size, so that it shares little with the one before.
pub fn memory() {
    let take = |objects: i32, round: i32| {
        let options: Table =
            [("n", Value::from(objects)), ("rounds", round.into()), ("varied", true.into())].into_iter().collect();
        let world = SavedWorld::new(".", "bench").adapter(Script::from_source("workload.lua", WORKLOAD));
        mapledger::take(&mut world.options("props", options)).unwrap()
    };
    let worlds = [take(OBJECTS, 0), take(OBJECTS * 6 / 10, 50), take(OBJECTS, 100)];

    // The capture is measured with a short history, since it is its own memory that must not be doubled.
    let shape = Shape { objects: OBJECTS as usize, varied: true };
    let short = Ledger::new(shape);
    short.capture(0);
    let capture = short.peak_memory("capture");

    for versions in [60, 600] {
        let ledger = Ledger::new(shape);
        let mut store = Store::open(ledger.store()).unwrap();
        for snapshot in worlds.iter().cycle().take(versions) {
            store.save("newest", snapshot).unwrap();
        }
        let megabytes = size_of(&ledger.store()) / 1_000_000;
        // A capture checks the store's structure through a memory map, which counts towards its peak.
        let on_this_store = ledger.peak_memory("capture");
        println!("| peak memory of a capture on {megabytes} MB | {on_this_store:.0} MB | | |");
        for flag in ["--dry-run", "--yes"] {
            let prune = ledger.peak_memory(&format!("prune --keep-last {} {flag}", versions * 9 / 10));
            println!(
                "| peak memory of `prune {flag}` of {megabytes} MB, against a capture on 1 Version | {prune:.0} MB | {capture:.0} MB | {:.2}x |",
                prune / capture
            );
        }
    }
}
