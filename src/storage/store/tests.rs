//! What no command can reach: the block codec without the seal that would stop any damage first, a failed write, and
//! how often a block is read.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::block::{DecodedBlock, base_of};
use super::chain::{Chain, ChainLink};
use super::encode::encode;
use super::{Details, Origin, Store};
use crate::changes::search::TextSearch;
use crate::model::filter::Filter;
use crate::model::{AdapterStamp, Header, Record, Scope, Secrets, Snapshot, Table, VersionId};

fn snapshot(numbers: &[f64]) -> Snapshot {
    let mut header = Header::new("m");
    header.adapters.insert("a".into(), AdapterStamp::new(Scope::Persistent));
    let record = |(index, &number): (usize, &f64)| {
        let inner = Table::from_iter([(format!("key{index}"), number > 0.0)]);
        Record::new(format!("a:é{index}"), "t").with("n", number).with("inner", inner).at([index as f64 / 10.0; 3])
    };
    Snapshot::new(header, numbers.iter().enumerate().map(record)).unwrap()
}

/// A keyframe of the first snapshot, and a block that turns it into the second.
fn blocks(first: &Snapshot, second: &Snapshot) -> Vec<Vec<u8>> {
    let keyframe = encode(first, None, 1);
    let on_top = encode(second, Some(&keyframe.slotted), 2);
    keyframe.block.into_iter().chain(on_top.block).collect()
}

fn read(blocks: impl Iterator<Item = Option<DecodedBlock>>) -> Option<Snapshot> {
    let mut chain = Chain::default();
    for (number, block) in (1..).zip(blocks) {
        chain.links.push(ChainLink { number, block: block?.into() });
    }
    Some(chain.slotted_snapshot()?.snapshot)
}

/// Columns of one kind each, so that every encoding is reached.
fn column() -> impl Strategy<Value = Vec<f64>> {
    let of = |number: BoxedStrategy<f64>| vec(prop_oneof![30 => number, 1 => Just(-0.0)], 0..80);
    prop_oneof![
        of(any::<u64>().prop_map(f64::from_bits).boxed()),
        of(any::<f32>().prop_map(f64::from).boxed()),
        of(any::<i32>().prop_map(|whole| f64::from(whole) / 512.0).boxed()),
        of(any::<i32>().prop_map(|whole| f64::from(whole) / 10_000.0).boxed()),
        of(any::<i64>().prop_map(|whole| whole as f64).boxed()),
        of(prop::sample::select(vec![0.1 + 0.2, f64::NAN, 1e300]).boxed()),
    ]
}

proptest! {
    #![proptest_config(crate::testing::seeded(1000))]

    #[test]
    fn every_double_survives(first in column(), second in column()) {
        let first = snapshot(&first);
        let second = snapshot(&second);
        prop_assert_eq!(read(blocks(&first, &second).iter().map(|stored| DecodedBlock::decode(stored))), Some(second));
    }

    #[test]
    fn a_mangled_block_is_refused_or_gives_well_formed_records(first in column(), second in column(), edits in vec(any::<(Index, Index, u8)>(), 1..4)) {
        let stored = blocks(&snapshot(&first), &snapshot(&second));
        let mut plain: Vec<Vec<u8>> = stored.iter().map(|stored| zstd::decode_all(&stored[1..]).unwrap()).collect();
        for (block, place, byte) in edits {
            // Half of the edits write a tag, since those get furthest past the checks.
            *place.get_mut(block.get_mut(&mut plain).as_mut_slice()) = if byte % 2 == 0 { byte } else { byte % 11 };
        }
        if let Some(snapshot) = read(plain.into_iter().map(DecodedBlock::from_decompressed)) {
            prop_assert!(snapshot.records.iter().count() <= first.len() + second.len() + 255);
            prop_assert!(snapshot.write(std::io::sink()).is_ok());
        }
    }
}

#[test]
fn more_key_paths_than_columns_still_come_back() {
    let many = snapshot(&Vec::from_iter((0..3000).map(f64::from)));
    assert_eq!(read(blocks(&many, &many).iter().map(|stored| DecodedBlock::decode(stored))), Some(many));
}

#[test]
fn a_write_that_fails_does_not_raise_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    Store::open(&path).unwrap().save("auto", &snapshot(&[1.0])).unwrap();
    let database = rusqlite::Connection::open(&path).unwrap();
    database.pragma_update(None, "user_version", 1).unwrap();

    // The Version is found to be missing only once the transaction has begun.
    assert!(Store::open(&path).unwrap().set_tag("next", &[VersionId(2)]).is_err());
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
}

#[test]
#[cfg(target_os = "linux")]
fn reading_the_raw_file_leaves_sqlites_lock_in_place() {
    use std::os::unix::fs::MetadataExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let mut writer = Store::open(&path).unwrap();
    writer.save("auto", &snapshot(&[1.0])).unwrap();
    let inode = format!(":{} ", path.metadata().unwrap().ino());

    writer.file.begin_write().unwrap();
    writer.file.salvaged().unwrap();
    // Another thread's store has descriptors of its own, and closes them when it is done.
    Store::open(&path).unwrap().file.salvaged().unwrap();
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    assert!(locks.lines().any(|lock| lock.contains("WRITE") && lock.contains(&inode)), "{locks}");
}

#[test]
fn a_search_reads_each_block_once() {
    let mut store = Store::in_memory().unwrap();
    for round in 0..250 {
        // Imports are stored on the Version before them, and captures on the capture before, so the chains branch.
        let origin = if round % 7 == 3 { Origin::Import } else { Origin::Capture };
        let numbers = vec![f64::from(round / 2); 1 + round as usize / 2 % 5];
        store.add(&snapshot(&numbers), &Details { origin, ..Details::default() }).unwrap();
    }
    let blocks = BTreeSet::from_iter(store.versions().unwrap().iter().map(|version| version.block));
    let keyframes = blocks.iter().filter(|&&block| base_of(&store.stored_block(block).unwrap().unwrap()).is_none());
    assert!(keyframes.count() > 1);
    store.blocks_read.take();

    let results = store.find(&TextSearch::new("É4", Filter::default(), Secrets::default()), |_| true).unwrap();
    assert_eq!(results.places[0].hits[0].stays.len(), 25);
    let mut read = store.blocks_read.take();
    read.sort_unstable();
    assert_eq!(read, Vec::from_iter(blocks));
}
