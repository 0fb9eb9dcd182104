//! Inventories, which the engine saves as lines of text, and the item strings in them.

use std::collections::BTreeMap;
use std::str::FromStr;

use bstr::{BString, ByteSlice};

use super::{Decoded, Input};
use crate::model::terrain::{Item, List};

/// An item's fields are one string: this byte, and then each key and value with the next two bytes after them.
const FIELDS_START: u8 = 1;
const KEY_END: u8 = 2;
const VALUE_END: u8 = 3;
/// Each escape's letter, and the byte that it stands for.
const ESCAPES: [(u8, u8); 7] =
    [(b'"', b'"'), (b'\\', b'\\'), (b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t')];

/// A line's first word, and the rest.
fn split_word(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_once_str(" ").unwrap_or((line, b""))
}

fn number<N: FromStr>(word: &[u8]) -> Decoded<N> {
    word.to_str().ok().and_then(|digits| digits.parse().ok()).ok_or("an inventory has a number that makes no sense")
}

/// `room` is how many more slots the block may have. As in the engine, lines of an unknown kind are passed over.
pub(super) fn read_inventory(input: &mut Input<'_>, room: &mut u32) -> Decoded<BTreeMap<BString, List>> {
    let mut lists = BTreeMap::new();
    loop {
        match split_word(input.line()?) {
            (b"EndInventory" | b"end", _) => return Ok(lists),
            (b"List", rest) => {
                let (name, size) = split_word(rest);
                let size = number(size)?;
                *room = room.checked_sub(size).ok_or("its inventories have more than a million slots")?;
                lists.insert(name.into(), read_list(input, size)?);
            }
            _ => {}
        }
    }
}

fn read_list(input: &mut Input<'_>, size: u32) -> Decoded<List> {
    let mut list = List { size, ..List::default() };
    let mut slots = 0..size;
    loop {
        match split_word(input.line()?) {
            (b"EndInventoryList" | b"end", _) => return Ok(list),
            (b"Width", width) => list.width = number(width)?,
            (b"Item" | b"Empty", text) => {
                let slot = slots.next().ok_or("an inventory has more slots than its size")?;
                list.slots.extend(read_item(text)?.map(|item| (slot, item)));
            }
            _ => {}
        }
    }
}

/// `name count wear fields`, of which the last three may be left off. `None` for an empty stack.
fn read_item(mut text: &[u8]) -> Decoded<Option<Item>> {
    let mut item = Item::new(take_word(&mut text)?, 1);
    for part in [&mut item.count, &mut item.wear] {
        if !text.is_empty() {
            *part = number(&take_word(&mut text)?)?;
        }
    }
    let fields = take_word(&mut text)?;
    match fields.split_first() {
        None => {}
        Some((&FIELDS_START, pairs)) => {
            let pairs = pairs.split_str(&[VALUE_END]).filter_map(|pair| pair.split_once_str(&[KEY_END]));
            item.fields
                .extend(pairs.filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.into(), value.into())));
        }
        // Before 0.4.16 an item had one string. The engine reads it as the field with no name.
        Some(_) => item.fields = BTreeMap::from([(BString::default(), fields.into())]),
    }
    Ok((!item.name.is_empty() && item.count > 0).then_some(item))
}

/// A word may be quoted as in JSON, except that `\u00e9` stands for one byte.
fn take_word(text: &mut &[u8]) -> Decoded<Vec<u8>> {
    let Some(quoted) = text.strip_prefix(b"\"") else {
        let word;
        (word, *text) = split_word(text);
        return Ok(word.to_vec());
    };
    let mut input = Input(quoted);
    let mut word = Vec::new();
    loop {
        match input.u8()? {
            b'"' => break,
            b'\\' => word.push(read_escape(&mut input)?),
            byte => word.push(byte),
        }
    }
    *text = input.0.trim_ascii_start();
    Ok(word)
}

fn read_escape(input: &mut Input<'_>) -> Decoded<u8> {
    let letter = input.u8()?;
    if letter != b'u' {
        return Ok(ESCAPES.iter().find(|(known, _)| *known == letter).map_or(letter, |(_, byte)| *byte));
    }
    let code = input.bytes(4)?.to_str().ok().and_then(|digits| u16::from_str_radix(digits, 16).ok());
    code.map(|code| code as u8).ok_or("an item has an escape that makes no sense")
}

pub(super) fn write_inventory(out: &mut Vec<u8>, lists: &BTreeMap<BString, List>) {
    for (name, list) in lists {
        out.extend([b"List ", name.as_slice(), format!(" {}\nWidth {}\n", list.size, list.width).as_bytes()].concat());
        for slot in 0..list.size {
            match list.slots.get(&slot) {
                Some(item) => out.extend([b"Item ", item_string(item).as_slice(), b"\n"].concat()),
                None => out.extend(b"Empty\n"),
            }
        }
        out.extend(b"EndInventoryList\n");
    }
    out.extend(b"EndInventory\n");
}

/// The stack as the engine's `ItemStack` takes it.
pub(crate) fn item_string(item: &Item) -> Vec<u8> {
    let mut text = Vec::new();
    write_word(&mut text, &item.name);
    let has_wear = item.wear != 0 || !item.fields.is_empty();
    if has_wear || item.count != 1 {
        text.extend(format!(" {}", item.count).bytes());
    }
    if has_wear {
        text.extend(format!(" {}", item.wear).bytes());
    }
    if !item.fields.is_empty() {
        text.push(b' ');
        write_word(&mut text, &joined_fields(&item.fields));
    }
    text
}

fn joined_fields(fields: &BTreeMap<BString, BString>) -> Vec<u8> {
    // The old form is the only one that every engine reads.
    if let (1, Some(only)) = (fields.len(), fields.get(b"".as_bstr()))
        && only.first() != Some(&FIELDS_START)
    {
        return only.to_vec();
    }
    let mut joined = vec![FIELDS_START];
    for (key, value) in fields {
        joined.extend([key.as_slice(), &[KEY_END], value, &[VALUE_END]].concat());
    }
    joined
}

fn write_word(out: &mut Vec<u8>, word: &[u8]) {
    if word.iter().all(|&byte| byte.is_ascii_graphic() && byte != b'"') {
        return out.extend(word);
    }
    out.push(b'"');
    for &byte in word {
        match ESCAPES.iter().find(|(_, escaped)| *escaped == byte) {
            Some(&(letter, _)) => out.extend([b'\\', letter]),
            None if byte == b' ' || byte.is_ascii_graphic() => out.push(byte),
            None => out.extend(format!("\\u{byte:04x}").bytes()),
        }
    }
    out.push(b'"');
}
