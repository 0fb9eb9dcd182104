//! A guided tour of the library: `cargo run --example tour`.

use std::fs;

use mapledger::{Delta, Filter, RestoreOptions, SavedWorld, Script, Store};

const ADAPTER: &str = r#"
    local function put(ctx, record) ctx.files.write("signs/" .. record.localId, record.properties.text) end
    return {
        id = "signs", scope = "persistent", types = { sign = { text = "string" } },
        capture = function(ctx)
            for _, name in ipairs(ctx.files.list("signs")) do
                ctx.emit({ localId = name, type = "sign", properties = { text = ctx.files.read("signs/" .. name) } })
            end
        end,
        create = put, update = put,
        remove = function(ctx, record) ctx.files.remove("signs/" .. record.localId) end,
    }"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A world is a folder and the adapters that understand it. A store is one file, or in memory.
    let folder = tempfile::tempdir()?;
    let signs = folder.path().join("signs");
    fs::create_dir(&signs)?;
    let mut world = SavedWorld::new(folder.path(), "village").adapter(Script::from_source("signs.lua", ADAPTER));
    let mut store = Store::open(folder.path().join("history.db"))?;

    // `take` reads the world and validates it. A slot names the Version that it is saved as.
    fs::write(signs.join("gate"), "Welcome")?;
    let morning = mapledger::take(&mut world)?;
    store.save("morning", &morning)?;

    fs::write(signs.join("gate"), "Go away")?;
    fs::write(signs.join("well"), "Not for drinking")?;
    let evening = mapledger::take(&mut world)?;
    store.save("evening", &evening)?;

    // A diff is for people: it has tolerance. A delta is exact, and can be sent as a file.
    let diff = mapledger::diff(&morning, &evening)?;
    println!("{} added, and {} changed in {}", diff.added.len(), diff.changed[0].id, diff.changed[0].fields[0].path);
    let mut file = Vec::new();
    Delta::between(&morning, &evening)?.write(&mut file)?;
    assert_eq!(Delta::parse("delta.json", file)?.apply_strictly(&morning)?.content_hash(), evening.content_hash());

    // An object's past needs no world.
    for event in store.history("signs:gate")? {
        println!("Version {}: {:?}", event.version.id(), event.kind);
    }

    // A plan is only a value. Applying it stores a safety Version first, and verifies afterwards.
    let only_the_gate = RestoreOptions::default().filter(Filter::default().id("signs:gate")?);
    let target = store.load("morning")?;
    let plan = mapledger::plan(&mut world, &mut store, &target, &only_the_gate)?;
    mapledger::apply(&mut world, &mut store, &plan)?;
    assert_eq!(fs::read_to_string(signs.join("gate"))?, "Welcome");
    assert!(signs.join("well").exists());

    mapledger::undo(&mut world, &mut store)?;
    assert_eq!(fs::read_to_string(signs.join("gate"))?, "Go away");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
