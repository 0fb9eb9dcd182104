use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::block::MAX_INFLATED_BYTES;
use super::*;
use crate::model::terrain::{Block, Field, Item, List, Metadata, Node, Timer};

fn bytes(length: std::ops::Range<usize>) -> impl Strategy<Value = bstr::BString> {
    vec(any::<u8>(), length).prop_map(Into::into)
}

fn item() -> impl Strategy<Value = Item> {
    // The engine keeps the three bytes that separate an item's fields out of them.
    let text = |length| vec(4_u8.., length).prop_map(bstr::BString::from);
    (bytes(1..6), 1_u16.., any::<u16>(), btree_map(text(0..3), text(1..6), 0..3))
        .prop_map(|(name, count, wear, fields)| Item { name, count, wear, fields })
}

fn metadata() -> impl Strategy<Value = Metadata> {
    let field = (bytes(1..9), any::<bool>()).prop_map(|(value, is_private)| Field { value, is_private });
    let list = (0_u32..4, btree_map(0_u32..5, item(), 0..4)).prop_map(|(width, slots)| List { size: 5, width, slots });
    (btree_map(bytes(0..4), field, 0..3), btree_map("[a-z]{1,4}".prop_map(Into::into), list, 0..3))
        .prop_map(|(fields, lists)| Metadata { fields, lists })
}

/// Runs of nodes, some with metadata or a timer. One in four has more than 256 names.
pub(crate) fn block() -> impl Strategy<Value = Block> {
    let timer = any::<[i32; 2]>().prop_map(|[timeout, elapsed]| Timer { timeout, elapsed });
    let run = (0_u16..4096, 1_u16..600, bytes(0..3), any::<[u8; 2]>(), metadata(), prop::option::of(timer));
    (vec(run, 0..8), any::<[bool; 2]>(), 0..4).prop_map(|(runs, [is_generated, is_underground], crowd)| {
        let mut block = Block { is_generated, is_underground, ..Block::filled(b"air") };
        for index in (0..300).filter(|_| crowd == 0) {
            block.set(index * 13, Node::plain(index.to_string().as_bytes()));
        }
        for (start, length, name, [param1, param2], metadata, timer) in runs {
            let node = Node { param1, param2, ..Node::plain(&name) };
            for index in start..(start + length).min(4096) {
                block.set(index, node);
            }
            block.set(start, Node { metadata: Some(&metadata), timer, ..node });
        }
        block
    })
}

pub(crate) fn are_equal(one: &Block, other: &Block) -> bool {
    [one.is_generated, one.is_underground] == [other.is_generated, other.is_underground]
        && Block::indexes().all(|index| one.node(index) == other.node(index))
}

/// A blob's content once it is inflated, where a change gets past the compression's own checks.
fn inflated(block: Block) -> Vec<u8> {
    zstd::decode_all(&SavedBlock::new(block, NEWEST_FORMAT).encode()[1..]).unwrap()
}

fn deflated(content: &[u8]) -> Vec<u8> {
    [vec![NEWEST_FORMAT], zstd::encode_all(content, 1).unwrap()].concat()
}

/// Whatever decodes must also be written and read again as it was.
fn decode_and_round_trip(blob: &[u8]) {
    if let Ok(saved) = SavedBlock::decode(blob) {
        assert!(are_equal(&SavedBlock::decode(&saved.encode()).unwrap().block, &saved.block));
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(96))]

    #[test]
    fn a_block_is_read_as_it_was_written(mut block in block(), format in OLDEST_FORMAT..=NEWEST_FORMAT) {
        let blob = SavedBlock::new(block.clone(), format).encode();
        for field in block.metadata.values_mut().flat_map(|metadata| metadata.fields.values_mut()) {
            field.is_private &= format >= 28;
        }
        let saved = SavedBlock::decode(&blob).unwrap();
        prop_assert!(saved.format == format && are_equal(&saved.block, &block));
    }

    #[test]
    fn a_blob_that_is_cut_short_is_no_block(block in block(), format in OLDEST_FORMAT..=NEWEST_FORMAT, cut in 0.0..1.0) {
        let blob = SavedBlock::new(block, format).encode();
        prop_assert!(SavedBlock::decode(&blob[..(blob.len() as f64 * cut) as usize]).is_err());
    }

    #[test]
    fn fuzzing_never_panics(block in block(), format in OLDEST_FORMAT..=NEWEST_FORMAT, flips in vec(any::<(u16, u8)>(), 40)) {
        let mut blob = SavedBlock::new(block.clone(), format).encode();
        let mut content = inflated(block);
        for (place, byte) in flips {
            let [in_blob, in_content] = [blob.len(), content.len()].map(|length| usize::from(place) % length);
            // The nodes are nearly all of it, and what is parsed lies at both ends.
            let in_content = if place % 2 == 0 { in_content % 64 } else { content.len() - 1 - in_content % 400 };
            let old = [std::mem::replace(&mut blob[in_blob], byte), std::mem::replace(&mut content[in_content], byte)];
            decode_and_round_trip(&blob);
            decode_and_round_trip(&deflated(&content));
            [blob[in_blob], content[in_content]] = old;
        }
    }
}

#[test]
fn what_a_blob_inflates_to_is_capped() {
    let field = Field { value: vec![b'x'; MAX_INFLATED_BYTES].into(), is_private: false };
    let metadata = Metadata { fields: BTreeMap::from([("bomb".into(), field)]), ..Metadata::default() };
    let mut block = Block::filled(b"air");
    block.set(0, Node { metadata: Some(&metadata), ..Node::plain(b"air") });
    for format in [28, 29] {
        assert!(SavedBlock::decode(&SavedBlock::new(block.clone(), format).encode()).unwrap_err().contains("32 MB"));
    }
    let endless = b"\x02\x00\x01\x00\x00\x00\x00\x00\x00List main 4000000000\nEndInventoryList\nEndInventory\n";
    assert!(read_metadata(&mut Input(endless)).unwrap_err().contains("million slots"));
}
