//! A Rust game behind the `World` trait, with no Lua: `cargo run --example rust_world`.

use std::collections::BTreeMap;

use mapledger::{
    Action, Adapter, AdapterStamp, Batch, Header, Record, Registry, Resource, RestoreOptions, Result, Scope, Snapshot,
    Store, Value, World, Written,
};

#[derive(Debug, Clone, Default, PartialEq)]
struct Farm {
    /// The position and ripeness of each crop, by id.
    crops: BTreeMap<String, ([f64; 3], f64)>,
    day: f64,
}

impl World for Farm {
    fn adapters(&mut self) -> Result<Registry> {
        let (mut adapter, mut day) = (Adapter::new(Scope::Persistent), Resource::default());
        day.kernel = true;
        adapter.resources.insert("day".into(), day);
        Ok(Registry::from([("farm".into(), adapter)]))
    }

    fn read(&mut self, _adapters: &[String]) -> Result<Snapshot> {
        let mut header = Header::new("meadow");
        header.adapters.insert("farm".into(), AdapterStamp::new(Scope::Persistent));
        header.kernel.insert("farm:day".into(), self.day.into());
        let crops =
            self.crops.iter().map(|(id, &(pos, ripeness))| Record::new(id, "crop").at(pos).with("ripeness", ripeness));
        Ok(Snapshot::new(header, crops)?)
    }

    fn write(&mut self, batch: &Batch<'_>) -> Written {
        batch.run(|action| {
            match action {
                Action::Create(crop) | Action::Update(crop) => {
                    let ripeness = crop.properties.get("ripeness").and_then(Value::as_number);
                    self.crops.insert(crop.id, (crop.pos.unwrap_or_default(), ripeness.unwrap_or_default()));
                }
                Action::Remove(crop) => {
                    self.crops.remove(&crop.id);
                }
                Action::Set(_, day) => self.day = day.and_then(|day| day.as_number()).unwrap_or_default(),
            }
            // Every crop keeps the id that it was given.
            Ok(None)
        })
    }
}

fn main() -> Result<()> {
    let (mut farm, mut store) = (Farm { day: 3.0, ..Farm::default() }, Store::in_memory()?);
    farm.crops.insert("farm:wheat".into(), ([1.0, 2.0, 0.0], 0.4));
    let spring = farm.clone();
    store.save("spring", &mapledger::take(&mut farm)?)?;

    farm.day = 90.0;
    farm.crops.clear();
    farm.crops.insert("farm:weed".into(), ([5.0, 5.0, 0.0], 1.0));

    let saved = store.load("spring")?;
    let report = mapledger::restore(&mut farm, &mut store, &saved, &RestoreOptions::default().kernel("farm:day"))?;
    report.plan.steps.iter().for_each(|step| println!("{:?} {}", step.op, step.id));
    assert_eq!(farm, spring);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
