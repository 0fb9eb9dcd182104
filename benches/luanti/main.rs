//! Captures and restores 10,000 locked chests on a real server, with its default step and the agent's default budget.

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../../tests/luanti/server.rs"]
mod server;

use std::time::Instant;

use server::{REGION, STOPWATCH, STOPWATCH_READING, Server};

const RUNS: usize = 6;

const BUILD: &str = r#"
    local items = { "default:cobble 99", "default:dirt 42", "default:pick_steel 1 1200", "default:torch 17",
        "default:apple 5", "default:wood 64", "default:steel_ingot 23", "default:diamond 3" }
    for index = 0, 9999 do
        local x, y, z = index % side * gap, math.floor(index / side ^ 2), math.floor(index / side) % side * gap
        if not core.get_node_or_nil(at(x, y, z)) or node(x, y, z) == "ignore" then generate(x, y, z) end
        put("default:chest_locked", x, y, z)
        meta(x, y, z):set_string("owner", "player" .. x)
        meta(x, y, z):set_string("infotext", "Locked Chest (owned by player" .. x .. ")")
        for slot, item in ipairs(items) do inventory(x, y, z):set_stack("main", slot, item) end
    end"#;

const EMPTY: &str = r#"
    for _, pos in ipairs(core.find_nodes_with_meta(at(0), at(far, 3, far))) do
        core.get_meta(pos):get_inventory():set_list("main", {})
    end"#;

fn main() {
    println!("10,000 locked chests with 8 filled slots. Targets: capture within 6 s, no step over 40 ms.");
    measure("A floor with aisles, 64 chests in a map block", 100, 2);
    // The engine loads a map block in one go, which no budget can divide.
    measure("A solid pile, 1,024 chests in a map block", 50, 1);
}

/// The chests lie in layers of `side` by `side`, `gap` nodes apart.
fn measure(layout: &str, side: usize, gap: usize) {
    let project = server::project(&["luanti_nodes"]);
    let far = side * gap - 1;
    project.edit("mapledger.toml", REGION, &format!("regions = [{{ min = [0, 0, 0], max = [{far}, 3, {far}] }}]"));
    let mut server = Server::start(&project.path("main"), "");
    server.lua(&format!("local side, gap = {side}, {gap} {BUILD}"));
    server.restart();
    server.lua(STOPWATCH);
    println!("{layout}:");
    for run in 0..RUNS {
        server.lua("steps_timed = {}");
        let started = Instant::now();
        assert_eq!(project.json("capture")["objects"], 10_000);
        let (seconds, map) = (started.elapsed().as_secs_f64(), if run == 0 { "on disk" } else { "loaded " });
        println!("  map {map}  capture {seconds:.2} s, {}", server.lua(STOPWATCH_READING));
    }
    server.lua(&format!("steps = {{}} local far = {far} {EMPTY}"));
    let started = Instant::now();
    assert_eq!(project.json("restore 1 --yes")["steps"].as_array().unwrap().len(), 10_000);
    println!("  all emptied  restore {:.2} s, {}", started.elapsed().as_secs_f64(), server.lua(STOPWATCH_READING));
}
