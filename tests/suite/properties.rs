//! Laws that hold for all snapshots.

use mapledger::{Bounds, Delta, Key, Record, RestoreOptions, SavedWorld, Script, Snapshot, Store, Table, Value, diff};
use proptest::collection::{btree_map, vec};
use proptest::option::of;
use proptest::prelude::*;

use crate::support::{header, seeded};

fn finite() -> impl Strategy<Value = f64> + Clone {
    let any_finite = any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |number| number.is_finite());
    prop_oneof![
        Just(-0.0),
        (-3..3).prop_map(f64::from),
        (-9999..9999).prop_map(|cents| f64::from(cents) / 100.0),
        (-9e3_f32..9e3).prop_map(f64::from),
        any_finite
    ]
}

fn number() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![8 => finite(), 1 => prop::sample::select(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324])]
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![3 => "[ab$é\u{9b}\"]{0,2}".prop_map(String::into_bytes), 1 => vec(any::<u8>(), 0..4)]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        number().prop_map(Value::Number),
        bytes().prop_map(|bytes| Value::String(bytes.into())),
        [number(), number(), number()].prop_map(Value::Vector),
        [number(), number(), number()].prop_map(Value::Angle),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let key = prop_oneof![finite().prop_map(Key::Number), bytes().prop_map(|bytes| Key::String(bytes.into()))];
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Table::list), vec((key, inner), 0..3).prop_map(Table::from_iter)]
            .prop_map(Value::Table)
    })
}

fn named() -> impl Strategy<Value = Table> {
    vec((bytes().prop_map(|bytes| Key::String(bytes.into())), value()), 0..4).prop_map(Table::from_iter)
}

/// Ids and parents come from a small set, so that two snapshots share objects, and parents dangle and cycle.
fn records() -> impl Strategy<Value = Vec<Record>> {
    let point = || [finite(), finite(), finite()];
    let fields =
        ("[tu]", of(0..8_u8), of(point()), of(point()), named(), of(bytes()), of((point(), point())), of(named()));
    btree_map(0..8_u8, fields, 0..6).prop_map(|all| {
        let records = all.into_iter().map(|(id, (kind, parent, pos, ang, properties, label, bounds, extra))| {
            let mut record = Record::new(format!("a:{id}"), kind);
            (record.parent, record.pos, record.ang) = (parent.map(|parent| format!("a:{parent}")), pos, ang);
            (record.properties, record.label, record.extra) = (properties, label.map(Into::into), extra);
            record.bounds = bounds.map(|(min, max)| Bounds { min, max });
            record
        });
        records.collect()
    })
}

fn any_snapshot() -> impl Strategy<Value = Snapshot> {
    (records(), btree_map("a:[rs]", value(), 0..2), btree_map("a:[kl]", value(), 0..2), any::<bool>()).prop_map(
        |(records, resources, kernel, partial)| {
            let mut header = header();
            (header.resources, header.kernel, header.partial) = (resources, kernel, partial);
            Snapshot::new(header, records).unwrap()
        },
    )
}

fn without_parents(snapshot: &Snapshot) -> Snapshot {
    let orphaned = snapshot.records().iter().map(|mut record| {
        record.parent = None;
        record
    });
    Snapshot::new(snapshot.header().clone(), orphaned).unwrap()
}

fn file(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    bytes
}

fn delta_file(before: &Snapshot, after: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    Delta::between(before, after).unwrap().write(&mut bytes).unwrap();
    bytes
}

fn mutate(mut bytes: Vec<u8>, edits: &[(prop::sample::Index, u8)]) -> Vec<u8> {
    for (place, byte) in edits {
        let (index, spellings) = (place.index(bytes.len()), b"{}[],:\"$-0123456789etn\\\n\xff");
        bytes[index] = spellings[usize::from(*byte) % spellings.len()];
    }
    bytes
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_snapshot_equals_itself(snapshot in any_snapshot()) {
        prop_assert!(diff(&snapshot, &snapshot).unwrap().is_empty());
    }

    #[test]
    fn the_diff_of_b_and_a_mirrors_that_of_a_and_b(a in any_snapshot(), b in any_snapshot()) {
        let (forth, back) = (diff(&a, &b).unwrap(), diff(&b, &a).unwrap());
        prop_assert_eq!((&forth.added, &forth.removed, forth.resources.len()), (&back.removed, &back.added, back.resources.len()));
        let forth: Vec<_> = forth.changed.iter().flat_map(|change| &change.fields).map(|field| (&field.path, &field.before, &field.after)).collect();
        let back: Vec<_> = back.changed.iter().flat_map(|change| &change.fields).map(|field| (&field.path, &field.after, &field.before)).collect();
        prop_assert_eq!(forth, back);
    }

    #[test]
    fn record_order_is_no_part_of_a_snapshot(records in records()) {
        let [a, b] = [records.clone(), records.into_iter().rev().collect()].map(|records| Snapshot::new(header(), records).unwrap());
        prop_assert_eq!((a.content_hash(), file(&a)), (b.content_hash(), file(&b)));
    }

    #[test]
    fn a_file_gives_its_snapshot_back(snapshot in any_snapshot()) {
        prop_assert_eq!(Snapshot::parse("file", file(&snapshot)).unwrap(), snapshot);
    }

    #[test]
    fn a_file_spells_each_record_as_serde_does(snapshot in any_snapshot()) {
        let (text, listed) = (String::from_utf8(file(&without_parents(&snapshot))).unwrap(), without_parents(&snapshot));
        let lines = text.lines().skip(1).collect::<Vec<_>>().join(",");
        let raw_controls = |text: String| (0x7f..0xa0).fold(text, |text, code| text.replace(&format!("\\u{code:04x}"), &char::from(code as u8).to_string()));
        prop_assert_eq!(raw_controls(format!("[{lines}]")), serde_json::to_string(listed.records()).unwrap());
    }

    #[test]
    fn a_delta_file_gives_b_bit_for_bit(a in any_snapshot(), b in any_snapshot()) {
        prop_assert_eq!(Delta::parse("file", delta_file(&a, &b)).unwrap().apply_strictly(&a).unwrap(), b);
    }

    #[test]
    fn a_chain_of_deltas_gives_what_the_store_does(snapshots in vec(any_snapshot(), 2..5)) {
        let (snapshots, mut store) = (Vec::from_iter(snapshots.iter().map(without_parents)), Store::in_memory().unwrap());
        let ids: Vec<_> = snapshots.iter().map(|snapshot| store.save("slot", snapshot).unwrap()).collect();
        let mut chained = store.load("1").unwrap();
        for (pair, id) in snapshots.windows(2).zip(&ids[1..]) {
            chained = Delta::between(&pair[0], &pair[1]).unwrap().apply_strictly(&chained).unwrap();
            prop_assert_eq!((&chained, &chained), (&store.load(&id.to_string()).unwrap(), &pair[1]));
        }
    }

    #[test]
    fn a_mangled_file_is_refused_or_is_a_whole_snapshot(a in any_snapshot(), b in any_snapshot(), edits in vec(any::<(prop::sample::Index, u8)>(), 1..3)) {
        let parsed = Snapshot::parse("file", mutate(file(&a), &edits));
        let applied = Delta::parse("file", mutate(delta_file(&a, &b), &edits)).map(|delta| delta.apply(&a).0);
        for result in [parsed, applied] {
            match result {
                Ok(snapshot) => prop_assert_eq!(Snapshot::parse("file", file(&snapshot)).unwrap(), snapshot),
                Err(error) => prop_assert!(error.to_string().starts_with("file")),
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_value_goes_through_lua_and_back_exactly(records in records()) {
        const MIRROR: &str = "local all = {}
            return { id = 'a', scope = 'persistent', create = function(_, record) all[record.localId] = record end,
                capture = function(ctx) for _, record in pairs(all) do ctx.emit(record) end end }";
        let (folder, target) = (tempfile::tempdir().unwrap(), without_parents(&Snapshot::new(header(), records).unwrap()));
        let mut world = SavedWorld::new(folder.path(), "arena").adapter(Script::from_source("a.lua", MIRROR));
        mapledger::restore(&mut world, &mut Store::in_memory().unwrap(), &target, &RestoreOptions::default()).unwrap();
        prop_assert_eq!(mapledger::take(&mut world).unwrap().content_hash(), target.content_hash());
    }
}
