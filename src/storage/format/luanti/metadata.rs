//! A block's lists of metadata and of timers.

use std::collections::BTreeMap;

use super::inventory::{read_inventory, write_inventory};
use super::{Decoded, Input, Output};
use crate::model::terrain::{BLOCK_NODES, Field, Metadata, NodeIndex, Timer};

/// The version of a list that is empty. Nothing follows it.
const EMPTY: u8 = 0;
const ALL_PUBLIC: u8 = 1;
const WITH_PRIVATE_MARKS: u8 = 2;
/// In all of a block's inventories. A chest in every place makes 131,072.
const MAX_SLOTS: u32 = 1 << 20;
const TIMER_BYTES: u8 = 10;

fn read_index(input: &mut Input<'_>) -> Decoded<NodeIndex> {
    Some(input.u16()?).filter(|&index| usize::from(index) < BLOCK_NODES).ok_or("it has data for a node outside it")
}

pub(crate) fn read_metadata(input: &mut Input<'_>) -> Decoded<BTreeMap<NodeIndex, Metadata>> {
    let mut all = BTreeMap::new();
    let has_marks = match input.u8()? {
        EMPTY => return Ok(all),
        ALL_PUBLIC => false,
        WITH_PRIVATE_MARKS => true,
        _ => return Err("its metadata has an unknown version"),
    };
    let mut room = MAX_SLOTS;
    for _ in 0..input.u16()? {
        let index = read_index(input)?;
        let mut fields = BTreeMap::new();
        for _ in 0..input.u32()? {
            let key = input.short_string()?;
            let value = input.long_string()?;
            let is_private = has_marks && input.u8()? == 1;
            // To a mod, an empty field is one that is not set.
            if !value.is_empty() {
                fields.insert(key.into(), Field { value: value.into(), is_private });
            }
        }
        let metadata = Metadata { fields, lists: read_inventory(input, &mut room)? };
        if !metadata.is_empty() {
            all.insert(index, metadata);
        }
    }
    Ok(all)
}

pub(crate) fn write_metadata(out: &mut Vec<u8>, all: &BTreeMap<NodeIndex, Metadata>, has_marks: bool) {
    if all.is_empty() {
        return out.push(EMPTY);
    }
    out.push(if has_marks { WITH_PRIVATE_MARKS } else { ALL_PUBLIC });
    out.u16(all.len() as u16);
    for (&index, metadata) in all {
        out.u16(index);
        out.u32(metadata.fields.len() as u32);
        for (key, field) in &metadata.fields {
            out.short_string(key);
            out.long_string(&field.value);
            if has_marks {
                out.push(field.is_private.into());
            }
        }
        write_inventory(out, &metadata.lists);
    }
}

pub(crate) fn read_timers(input: &mut Input<'_>) -> Decoded<BTreeMap<NodeIndex, Timer>> {
    if input.u8()? != TIMER_BYTES {
        return Err("its timers have an unknown size");
    }
    let mut timers = BTreeMap::new();
    for _ in 0..input.u16()? {
        let index = read_index(input)?;
        timers.insert(index, Timer { timeout: input.u32()?.cast_signed(), elapsed: input.u32()?.cast_signed() });
    }
    Ok(timers)
}

pub(crate) fn write_timers(out: &mut Vec<u8>, timers: &BTreeMap<NodeIndex, Timer>) {
    out.push(TIMER_BYTES);
    out.u16(timers.len() as u16);
    for (&index, timer) in timers {
        out.u16(index);
        out.u32(timer.timeout.cast_unsigned());
        out.u32(timer.elapsed.cast_unsigned());
    }
}
