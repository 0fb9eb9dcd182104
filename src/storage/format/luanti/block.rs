//! A block as the engine saves it.
//!
//! | Format | After its number |
//! |---|---|
//! | 25, 26 | flags, widths, zlib(nodes), zlib(metadata), entities, timestamp, names, timers |
//! | 27, 28 | the same, with the state of its light after the flags |
//! | 29 | zstd(flags, state of its light, timestamp, names, widths, nodes, metadata, entities, timers) |

use std::cell::RefCell;
use std::io::{Read, Write};

use bstr::BString;
use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use foldhash::HashMap;
use zstd::bulk::Decompressor;

use super::{Decoded, Input, Output, read_metadata, read_timers, write_metadata, write_timers};
use crate::model::terrain::{BLOCK_NODES, Block};

pub(crate) const OLDEST_FORMAT: u8 = 25;
pub(crate) const NEWEST_FORMAT: u8 = 29;
const FIRST_WITH_LIGHT_STATE: u8 = 27;
const FIRST_WITH_PRIVATE_FIELDS: u8 = 28;
const FIRST_WITH_ZSTD: u8 = 29;

/// A block with a full chest in every place takes about 4 MB.
pub(super) const MAX_INFLATED_BYTES: usize = 32 << 20;
const NOT_INFLATED: &str = "its compression is damaged, or it inflates to more than 32 MB";

const UNDERGROUND: u8 = 1;
/// It once meant that day and night differ, and now that not all is air. Either way it is safe to set.
const NOT_PLAIN: u8 = 2;
const NOT_GENERATED: u8 = 8;
/// The light across each of its faces is yet to be checked.
const LIGHT_UNCHECKED: u16 = 0xf000;
const UNKNOWN_TIME: u32 = u32::MAX;
const WIDTHS: [u8; 2] = [2, 2];
const NO_ENTITIES: [u8; 3] = [0; 3];

/// A block, with what the engine keeps beside its content.
#[derive(Debug, Clone)]
pub(crate) struct SavedBlock {
    pub block: Block,
    pub format: u8,
    /// When it was last active, in the game's seconds.
    pub timestamp: u32,
    /// Dropped items and mobs, as they were saved.
    pub entities: Vec<u8>,
}

/// A blob's parts, inflated.
struct Parts<'a> {
    flags: u8,
    timestamp: u32,
    names: Vec<(u16, &'a [u8])>,
    nodes: &'a [u8],
    entities: &'a [u8],
}

thread_local! {
    /// Setting these up takes longer than decoding a block. The buffer's memory is used only as far as it is filled.
    static INFLATER: RefCell<(Decompressor<'static>, Vec<u8>)> =
        RefCell::new((Decompressor::default(), Vec::with_capacity(MAX_INFLATED_BYTES)));
}

impl SavedBlock {
    /// For a block that the map does not have.
    pub fn new(block: Block, format: u8) -> Self {
        Self { block, format, timestamp: UNKNOWN_TIME, entities: NO_ENTITIES.to_vec() }
    }

    pub fn decode(blob: &[u8]) -> Decoded<Self> {
        match blob.split_first().ok_or("it is empty")? {
            (&format @ OLDEST_FORMAT..FIRST_WITH_ZSTD, rest) => Self::decode_zlib(format, Input(rest)),
            (&NEWEST_FORMAT, rest) => INFLATER.with_borrow_mut(|(decompressor, inflated)| {
                let length = zstd::zstd_safe::find_frame_compressed_size(rest).map_err(|_| NOT_INFLATED)?;
                decompressor.decompress_to_buffer(&rest[..length], inflated).map_err(|_| NOT_INFLATED)?;
                Self::decode_inflated(Input(inflated))
            }),
            _ => Err("its format is not one of 25 to 29"),
        }
    }

    fn decode_zlib(format: u8, mut input: Input<'_>) -> Decoded<Self> {
        let flags = input.u8()?;
        if format >= FIRST_WITH_LIGHT_STATE {
            input.u16()?;
        }
        read_widths(&mut input)?;
        let nodes = inflate(&mut input)?;
        let nodes = Input(&nodes).bytes(4 * BLOCK_NODES)?;
        let metadata = read_metadata(&mut Input(&inflate(&mut input)?))?;
        let entities = read_entities(&mut input)?;
        let timestamp = input.u32()?;
        let names = read_names(&mut input)?;
        let mut saved = Parts { flags, timestamp, names, nodes, entities }.assemble(format)?;
        saved.block.metadata = metadata;
        saved.block.timers = read_timers(&mut input)?;
        Ok(saved)
    }

    fn decode_inflated(mut input: Input<'_>) -> Decoded<Self> {
        let flags = input.u8()?;
        input.u16()?;
        let timestamp = input.u32()?;
        let names = read_names(&mut input)?;
        read_widths(&mut input)?;
        let nodes = input.bytes(4 * BLOCK_NODES)?;
        let metadata = read_metadata(&mut input)?;
        let entities = read_entities(&mut input)?;
        let mut saved = Parts { flags, timestamp, names, nodes, entities }.assemble(NEWEST_FORMAT)?;
        saved.block.metadata = metadata;
        saved.block.timers = read_timers(&mut input)?;
        Ok(saved)
    }

    /// Raises its format if it has private fields, which that cannot hold, but never above `newest`.
    pub fn make_room_for_private_fields(&mut self, newest: u8) {
        let mut fields = self.block.metadata.values().flat_map(|metadata| metadata.fields.values());
        if newest >= FIRST_WITH_PRIVATE_FIELDS && fields.any(|field| field.is_private) {
            self.format = self.format.max(FIRST_WITH_PRIVATE_FIELDS);
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let Self { block, format, timestamp, entities } = self;
        let (names, nodes) = names_and_nodes(block);
        let mut metadata = Vec::new();
        write_metadata(&mut metadata, &block.metadata, *format >= FIRST_WITH_PRIVATE_FIELDS);
        let mut timers = Vec::new();
        write_timers(&mut timers, &block.timers);

        let underground = if block.is_underground { UNDERGROUND } else { 0 };
        let mut head = vec![NOT_PLAIN | underground | if block.is_generated { 0 } else { NOT_GENERATED }];
        if *format >= FIRST_WITH_LIGHT_STATE {
            head.u16(LIGHT_UNCHECKED);
        }
        let time = &timestamp.to_be_bytes();
        let body = if *format >= FIRST_WITH_ZSTD {
            let parts: [&[u8]; _] = [&head, time, &names, &WIDTHS, &nodes, &metadata, entities, &timers];
            zstd::bulk::compress(&parts.concat(), 0).expect("compressing in memory cannot fail")
        } else {
            let parts: [&[u8]; _] =
                [&head, &WIDTHS, &deflate(&nodes), &deflate(&metadata), entities, time, &names, &timers];
            parts.concat()
        };
        [vec![*format], body].concat()
    }
}

impl Parts<'_> {
    fn assemble(self, format: u8) -> Decoded<SavedBlock> {
        let (ids, params) = self.nodes.split_at(2 * BLOCK_NODES);
        let (param1, param2) = params.split_at(BLOCK_NODES);
        let mut ids: Vec<u16> = ids.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
        let block = Block {
            is_generated: self.flags & NOT_GENERATED == 0,
            is_underground: self.flags & UNDERGROUND != 0,
            names: resolve_ids(&self.names, &mut ids)?,
            ids,
            param1: param1.to_vec(),
            param2: param2.to_vec(),
            metadata: Default::default(),
            timers: Default::default(),
        };
        Ok(SavedBlock { block, format, timestamp: self.timestamp, entities: self.entities.to_vec() })
    }
}

/// Gives each name once, and makes `ids` indexes into that list.
fn resolve_ids(listed: &[(u16, &[u8])], ids: &mut [u16]) -> Decoded<Vec<BString>> {
    const NAMELESS: &str = "a node has no name";
    let mut sorted = listed.to_vec();
    sorted.sort_by_key(|(id, _)| *id);
    let mut names: Vec<BString> = Vec::new();
    let mut index_of_name = HashMap::default();
    let mut index_of_id = HashMap::default();
    for (id, name) in sorted {
        let index = *index_of_name.entry(name).or_insert_with(|| {
            names.push(name.into());
            names.len() as u16 - 1
        });
        index_of_id.insert(id, index);
    }
    // The engine numbers them from 0 with no gap, so they are nearly always indexes already.
    if names.len() == index_of_id.len() && index_of_id.iter().all(|(id, index)| id == index) {
        let highest = ids.iter().copied().max().unwrap_or(0);
        return if usize::from(highest) < names.len() { Ok(names) } else { Err(NAMELESS) };
    }
    for id in ids {
        *id = *index_of_id.get(id).ok_or(NAMELESS)?;
    }
    Ok(names)
}

/// The names that are in use, numbered as they first appear, and the nodes by those numbers.
fn names_and_nodes(block: &Block) -> (Vec<u8>, Vec<u8>) {
    let mut numbers = vec![None; block.names.len()];
    let mut count = 0;
    let mut entries = Vec::new();
    let mut nodes = Vec::with_capacity(4 * BLOCK_NODES);
    for &id in &block.ids {
        let number = *numbers[usize::from(id)].get_or_insert_with(|| {
            entries.u16(count);
            entries.short_string(&block.names[usize::from(id)]);
            count += 1;
            count - 1
        });
        nodes.u16(number);
    }
    nodes.extend(&block.param1);
    nodes.extend(&block.param2);
    let mut names = vec![0];
    names.u16(count);
    names.extend(entries);
    (names, nodes)
}

fn read_names<'a>(input: &mut Input<'a>) -> Decoded<Vec<(u16, &'a [u8])>> {
    if input.u8()? != 0 {
        return Err("its list of names has an unknown version");
    }
    match usize::from(input.u16()?) {
        count @ ..=BLOCK_NODES => (0..count).map(|_| Ok((input.u16()?, input.short_string()?))).collect(),
        _ => Err("it has more names than nodes"),
    }
}

fn read_widths(input: &mut Input<'_>) -> Decoded<()> {
    if input.bytes(2)? == WIDTHS { Ok(()) } else { Err("its nodes have an unknown size") }
}

fn read_entities<'a>(input: &mut Input<'a>) -> Decoded<&'a [u8]> {
    const TYPE_AND_POSITION: usize = 13;
    let start = input.0;
    input.u8()?;
    for _ in 0..input.u16()? {
        input.bytes(TYPE_AND_POSITION)?;
        input.short_string()?;
    }
    Ok(&start[..start.len() - input.0.len()])
}

/// The stream has no length before it. The decoder takes from the input just as much as belongs to it.
fn inflate(input: &mut Input<'_>) -> Decoded<Vec<u8>> {
    let mut inflated = Vec::with_capacity(4 * BLOCK_NODES + 1);
    let mut capped = ZlibDecoder::new(&mut input.0).take(MAX_INFLATED_BYTES as u64 + 1);
    match capped.read_to_end(&mut inflated) {
        Ok(..=MAX_INFLATED_BYTES) => Ok(inflated),
        _ => Err(NOT_INFLATED),
    }
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("compressing in memory cannot fail")
}
