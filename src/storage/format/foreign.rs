//! An addon's own file or cell, parsed as far as its format is known. It is for looking at, and is never written back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use bstr::ByteSlice;
use serde_json::Value as Json;

use super::{lzma, text};
use crate::model::{Table, Value};

const MOST_UNPACKED_BYTES: usize = 256 << 20;
/// A Lua number holds every integer up to this size.
const EXACT_INTEGERS: u64 = 1 << 53;

/// Reads what Luanti's `core.serialize` writes.
pub(crate) type Deserialize<'a> = &'a mut dyn FnMut(&[u8]) -> Option<Value>;

/// Text of no known format is a list of its lines, and anything else stays bytes.
pub(crate) fn parse_file(content: &[u8], deserialize: Deserialize<'_>) -> Value {
    let content = unpacked(content);
    if let Some(value) = parse_known(&content, deserialize) {
        return value;
    }
    if !content.is_utf8() {
        return Value::String(content.into());
    }
    let lines = content.lines().filter(|line| !line.trim().is_empty());
    Table::list(lines.map(|line| Value::String(line.into()))).into()
}

pub(crate) fn parse_cell(content: &[u8], deserialize: Deserialize<'_>) -> Value {
    parse_known(&unpacked(content), deserialize).unwrap_or_else(|| Value::String(content.into()))
}

/// The object or the array that a file holds, compressed or not.
pub(crate) fn parse_json(content: &[u8]) -> Option<Json> {
    let text = text::tidy("", unpacked(content)).ok()?;
    serde_json::from_str(&text.to_str_lossy()).ok().filter(|json: &Json| json.is_object() || json.is_array())
}

/// Whether it may have been through `util.Compress`, and then perhaps `util.Base64Encode`.
pub(crate) fn is_compressed(content: &[u8]) -> bool {
    content.starts_with(b"]\0\0") || content.starts_with(b"XQAA")
}

pub(crate) fn unpacked(content: &[u8]) -> Vec<u8> {
    let decoded = if content.starts_with(b"XQAA") { decode_base64(content) } else { None };
    let packed = decoded.as_deref().unwrap_or(content);
    let plain = if is_compressed(content) { lzma::decompress(packed, MOST_UNPACKED_BYTES) } else { None };
    plain.unwrap_or_else(|| content.to_vec())
}

/// The game breaks it into lines.
pub(crate) fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let letters: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    STANDARD_PAD_INDIFFERENT.decode(letters).ok()
}

fn parse_known(content: &[u8], deserialize: Deserialize<'_>) -> Option<Value> {
    let value = if content.starts_with(b"return ") || content.starts_with(b"local ") {
        deserialize(content)?
    } else {
        from_json(parse_json(content)?)?
    };
    Some(with_text_parsed(value, deserialize))
}

/// Addons keep JSON inside JSON.
fn with_text_parsed(value: Value, deserialize: Deserialize<'_>) -> Value {
    match value {
        Value::String(text) if [&b"{\""[..], b"[{", b"return "].iter().any(|start| text.starts_with(start)) => {
            parse_cell(&text, deserialize)
        }
        Value::Table(table) => {
            Value::Table(table.into_entries().map(|(key, value)| (key, with_text_parsed(value, deserialize))).collect())
        }
        other => other,
    }
}

/// The games read `null` as absent.
fn from_json(json: Json) -> Option<Value> {
    Some(match json {
        Json::Null => return None,
        Json::Bool(truth) => truth.into(),
        Json::Number(number) => match number.as_i128() {
            Some(integer) => from_integer(integer),
            None => number.as_f64()?.into(),
        },
        Json::String(text) => text.into(),
        Json::Array(list) => {
            Value::Table((1..).zip(list).filter_map(|(index, member)| Some((index, from_json(member)?))).collect())
        }
        Json::Object(object) => {
            Value::Table(object.into_iter().filter_map(|(key, member)| Some((key, from_json(member)?))).collect())
        }
    })
}

/// One that a Lua number would round is kept as its digits, so that the rounding shows.
pub(crate) fn from_integer(integer: i128) -> Value {
    if integer.unsigned_abs() > EXACT_INTEGERS.into() { integer.to_string().into() } else { (integer as f64).into() }
}
