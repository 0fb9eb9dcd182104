//! Worlds that wrap a `SavedWorld`, as a program would to log or meter it.

use std::path::PathBuf;

use mapledger::{
    Batch, Journal, Placed, Placement, Record, Records, Registry, RestoreOptions, Result, SavedWorld, Script, Snapshot,
    Store, Warning, World, Written,
};

use crate::common::*;
use crate::support::files_in;

/// Passes on every method.
struct Whole(SavedWorld);

/// Passes on the methods that the first release had.
struct Released(SavedWorld);

macro_rules! released_methods {
    () => {
        fn adapters(&mut self) -> Result<Registry> {
            self.0.adapters()
        }

        fn read(&mut self, adapters: &[String]) -> Result<Snapshot> {
            self.0.read(adapters)
        }

        fn write(&mut self, batch: &Batch<'_>) -> Written {
            self.0.write(batch)
        }

        fn is_atomic(&self) -> bool {
            self.0.is_atomic()
        }

        fn begin(&mut self) -> Result<()> {
            self.0.begin()
        }

        fn commit(&mut self) -> Result<()> {
            self.0.commit()
        }

        fn end(&mut self) {
            self.0.end()
        }
    };
}

impl World for Released {
    released_methods!();
}

impl World for Whole {
    released_methods!();

    fn upgrade_records(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<Record>> {
        self.0.upgrade_records(adapter, from, records)
    }

    fn place_records(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>> {
        self.0.place_records(adapter, records, placement)
    }

    fn adapt_records(&mut self, adapter: &str, records: &Records) -> Result<Vec<Result<Record, String>>> {
        self.0.adapt_records(adapter, records)
    }

    fn take_warnings(&mut self) -> Vec<Warning> {
        self.0.take_warnings()
    }

    fn journal(&mut self) -> Option<&mut dyn Journal> {
        self.0.journal()
    }
}

/// One sign in `sign.txt`. Version 1 calls its property `text`, and version 2 `words`.
const SIGNS: &str = r#"
    local key = ({ "text", "words" })[VERSION]
    local function put(ctx, record) ctx.files.write("sign.txt", record.properties[key]) end
    return { id = "signs", scope = "persistent", version = VERSION, create = put, update = put,
      remove = function(ctx) ctx.files.remove("sign.txt") end,
      upgrade = function(record) record.properties = { words = record.properties.text } end,
      capture = function(ctx)
        local text = ctx.files.read("sign.txt")
        if not text then return end
        assert(text ~= "damaged", "the sign is damaged")
        if text == "Go away" then ctx.warn("the sign is rude") end
        ctx.emit({ localId = "gate", type = "sign", properties = { [key] = text } })
      end }"#;

fn signs(folder: &Project, version: u32) -> SavedWorld {
    let script = Script::from_source("signs.lua", SIGNS.replace("VERSION", &version.to_string()));
    SavedWorld::new(folder.root(), "village").adapter(script)
}

/// A snapshot of the sign as "Welcome", after which the sign says `text`.
fn welcome_then(folder: &Project, text: &str) -> Snapshot {
    folder.write("sign.txt", "Welcome");
    let snapshot = mapledger::take(&mut signs(folder, 1)).unwrap();
    folder.write("sign.txt", text);
    snapshot
}

#[test]
fn a_whole_wrapper_upgrades_warns_and_undoes() {
    let folder = Project::empty();
    let welcome = welcome_then(&folder, "Go away");
    let mut world = Whole(signs(&folder, 2));
    let mut store = Store::in_memory().unwrap();

    mapledger::restore(&mut world, &mut store, &welcome, &RestoreOptions::default()).unwrap();
    assert_eq!(folder.read("sign.txt"), "Welcome");
    let warnings: Vec<String> = world.take_warnings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings, ["signs: the sign is rude"]);

    mapledger::undo(&mut world, &mut store).unwrap();
    assert_eq!(folder.read("sign.txt"), "Go away");
    assert_eq!(files_in(folder.root()).into_keys().collect::<Vec<_>>(), [PathBuf::from("sign.txt")]);
}

#[test]
fn a_whole_wrapper_recovers_a_damaged_source_and_can_put_it_back() {
    let folder = Project::empty();
    let welcome = welcome_then(&folder, "damaged");
    let mut world = Whole(signs(&folder, 1));
    let mut store = Store::in_memory().unwrap();

    let error = mapledger::restore(&mut world, &mut store, &welcome, &RestoreOptions::default()).unwrap_err();
    assert_has(error, "the sign is damaged");
    mapledger::restore(&mut world, &mut store, &welcome, &RestoreOptions::default().recover(true)).unwrap();
    assert_eq!(folder.read("sign.txt"), "Welcome");
    assert!(world.take_warnings().iter().any(|warning| matches!(warning, Warning::FilesKept(_))));

    mapledger::undo(&mut world, &mut store).unwrap();
    assert_eq!(folder.read("sign.txt"), "damaged");
}

#[test]
fn a_wrapper_with_only_the_released_methods_restores_and_leaves_nothing_behind() {
    let folder = Project::empty();
    let welcome = welcome_then(&folder, "Go away");
    let mut world = Released(signs(&folder, 1));
    let mut store = Store::in_memory().unwrap();

    mapledger::restore(&mut world, &mut store, &welcome, &RestoreOptions::default()).unwrap();
    assert_eq!(folder.read("sign.txt"), "Welcome");
    assert!(!folder.path(".mapledger").exists());

    mapledger::undo(&mut world, &mut store).unwrap();
    assert_eq!(folder.read("sign.txt"), "Go away");
    assert_eq!(std::fs::read_dir(folder.root()).unwrap().count(), 1);
}
