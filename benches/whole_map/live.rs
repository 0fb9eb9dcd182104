//! One house restored on a running server, with its default step and the agent's default budget.

use std::time::Instant;

use crate::common::Project;
use crate::server::{STOPWATCH, STOPWATCH_READING, Server};

const RUNS: usize = 5;
/// It saves at every step, so that next to no time goes on waiting for that.
const NO_WAITS: &str = "server_map_save_interval = 0.01\n";

pub fn restore_a_house(project: &Project, mapgen: &str) {
    project.ok("agent install");
    let mut server = Server::start(&project.path("main"), &format!("{mapgen}{NO_WAITS}"));
    server.lua(include_str!("../../tests/luanti/lua/builder.lua"));
    server.lua("house(40)");
    server.lua(STOPWATCH);
    project.ok("capture --tag home");
    let restore = |server: &mut Server, what: &str, filter: &str| {
        server.lua("steps_timed = {}");
        let started = Instant::now();
        let nodes = project.json(&format!("restore home --yes --box {filter}"))["nodes"]["changed"].take();
        println!(
            "Live: {what}, {nodes} nodes, {:.2} s, {}",
            started.elapsed().as_secs_f64(),
            server.lua(STOPWATCH_READING)
        );
    };
    for _ in 0..RUNS {
        server.lua("burn_and_flood(40)");
        restore(&mut server, "a house", "-12,39,-12,12,47,12");
    }
    server.lua("for y = -32, 17 do fill('air', 0, y, 0, 49, y, 49) wait() end");
    restore(&mut server, "a crater", "0,-32,0,49,17,49");
    server.lua("core.delete_area(at(64, 0, 64), at(95, 15, 95))");
    restore(&mut server, "four deleted blocks", "64,0,64,95,15,95");
}
