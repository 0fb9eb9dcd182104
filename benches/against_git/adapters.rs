//! How the time of a command grows with the number of adapters.

use std::fs;

use crate::rig::{Ledger, race};
use crate::{costs, plain};

/// Ten objects in one file. `NAME` stands for the adapter's id.
const ADAPTER: &str = r#"
    local function load(ctx)
        ctx.state.all = ctx.state.all or ctx.json.decode(ctx.files.read("NAME.json"))
        return ctx.state.all
    end
    local function put(ctx, record) load(ctx)[record.localId] = record.properties.value end
    return {
        id = "NAME", scope = "persistent", create = put, update = put,
        capture = function(ctx)
            for id, value in pairs(load(ctx)) do ctx.emit({ localId = id, type = "t", properties = { value = value } }) end
        end,
        remove = function(ctx, record) load(ctx)[record.localId] = nil end,
        finish = function(ctx) ctx.files.write("NAME.json", ctx.json.encode(load(ctx))) end,
    }"#;
const GOOD: &str = r#"{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9,"j":10}"#;
/// Takes a removal, a creation and an update to mend.
const GRIEFED: &str = r#"{"a":0,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9,"j":10,"k":11}"#;

struct ManyAdapters {
    ledger: Ledger,
    ids: Vec<String>,
}

impl ManyAdapters {
    fn captured(count: usize) -> Self {
        let world =
            Self { ledger: Ledger::new(plain(0)), ids: (0..count).map(|number| format!("a{number}")).collect() };
        let mut files = Vec::new();
        for id in &world.ids {
            let file = format!("{id}.lua");
            fs::write(world.ledger.path(&file), ADAPTER.replace("NAME", id)).unwrap();
            files.push(file);
        }
        let config = format!("[worlds.main]\nmap = 'bench'\nadapters = {files:?}");
        fs::write(world.ledger.path("mapledger.toml"), config).unwrap();
        world.run_on(GOOD, "capture");
        world
    }

    fn run_on(&self, data: &str, command: &str) -> f64 {
        for id in &self.ids {
            fs::write(self.ledger.path(&format!("{id}.json")), data).unwrap();
        }
        self.ledger.run(command)
    }
}

pub fn compare() {
    let many = ManyAdapters::captured(300);
    let few = ManyAdapters::captured(30);
    for command in ["capture", "status 1", "restore 1 --yes"] {
        let times = race(|| many.run_on(GRIEFED, command), || few.run_on(GRIEFED, command));
        costs(&format!("`{command}` with 300 adapters, against 30"), times);
    }
}
