//! From the table that an adapter emits to a packed record.

use bstr::ByteSlice;

use super::convert::{Converted, Fault, Packer, invalid, triple, type_name, whole};
use super::wire::{Head, Token, WireReader};
use crate::model::packed::{NUMBER, Packed};
use crate::model::spelling::suggest;
use crate::model::{Bounds, KeyPath, RecordParts, RecordRef};

const KEYS: [&str; 8] = ["localId", "type", "transform", "properties", "parent", "label", "bounds", "extra"];

/// Packs one record after another. Its buffers are reused, so that a record costs no allocation.
#[derive(Default)]
pub(super) struct RecordPacker {
    pub values: Packer,
    id: String,
    parent: String,
    properties: Vec<u8>,
    extra: Vec<u8>,
    body: Vec<u8>,
}

impl RecordPacker {
    pub fn record(&mut self, adapter: &str, reader: &mut WireReader<'_>, mut head: Head) -> Converted<RecordRef<'_>> {
        let Self { values, id, parent, properties, extra, body } = self;
        id.clear();
        parent.clear();
        properties.clear();
        extra.clear();
        body.clear();
        let mut kind = None;
        let mut label = None;
        let mut pos = None;
        let mut ang = None;
        let mut bounds = None;
        loop {
            let key = match whole(reader.key(&mut head))? {
                Token::Nil => break,
                Token::String(key) => key,
                _ => return Err(invalid("the record", "is a list; call ctx.emit once for each record")),
            };
            let token = whole(reader.token())?;
            match key {
                b"localId" => full_id(adapter, token, "localId", id)?,
                b"parent" => full_id(adapter, token, "parent", parent)?,
                b"type" => kind = Some(text(token, "type")?),
                b"label" => label = Some(string(token, "label")?),
                b"transform" => [pos, ang] = points(reader, token, "transform", ["pos", "ang"])?,
                b"bounds" => {
                    let [min, max] = corners(reader, token, "bounds")?;
                    bounds = Some(Bounds { min, max });
                }
                b"properties" => named_values(values, reader, token, "properties", properties)?,
                b"extra" => named_values(values, reader, token, "extra", extra)?,
                key => return Err(unknown_key(&KeyPath::Root(""), key, &KEYS)),
            }
        }
        if id.is_empty() {
            return Err(invalid("localId", "is missing"));
        }
        let parts = RecordParts {
            kind: kind.ok_or_else(|| invalid("type", "is missing"))?,
            parent: if parent.is_empty() { None } else { Some(parent.as_str()) },
            pos,
            ang,
            label,
            bounds,
            properties: if properties.is_empty() { Packed::EMPTY_TABLE } else { Packed(properties) },
            extra: if extra.is_empty() { None } else { Some(Packed(extra)) },
        };
        parts.pack(body, |body, table| body.extend_from_slice(table.0));
        Ok(RecordRef { id, body })
    }
}

/// The id of a record that could not be converted, if it has one.
pub(super) fn id_of(adapter: &str, mut reader: WireReader<'_>, mut head: Head) -> Option<String> {
    loop {
        let key = reader.key(&mut head).filter(|key| !matches!(key, Token::Nil))?;
        reader.skip(key)?;
        let token = reader.token()?;
        if let Token::String(b"localId") = key {
            let mut id = String::new();
            full_id(adapter, token, "", &mut id).ok()?;
            return Some(id);
        }
        reader.skip(token)?;
    }
}

fn unknown_key(parent: &KeyPath<'_>, key: &[u8], known: &[&str]) -> Box<Fault> {
    let hint = match key {
        b"id" => "Did you mean `localId`?".to_owned(),
        b"pos" | b"ang" => "It belongs in `transform`.".to_owned(),
        b"props" => "Did you mean `properties`?".to_owned(),
        key => suggest(&key.to_str_lossy(), known.iter().copied()),
    };
    Box::new(Fault::Invalid {
        path: KeyPath::Name(parent, key).to_string(),
        problem: "is an unknown key".to_owned(),
        hint: Some(hint),
    })
}

fn string<'a>(token: Token<'a>, name: &str) -> Converted<&'a [u8]> {
    if let Token::String(bytes) = token {
        Ok(bytes)
    } else {
        Err(invalid(name, format!("must be a string, not {}", type_name(token))))
    }
}

fn text<'a>(token: Token<'a>, name: &str) -> Converted<&'a str> {
    str::from_utf8(string(token, name)?)
        .ok()
        .filter(|text| !text.is_empty())
        .ok_or_else(|| invalid(name, "must be UTF-8 and not empty"))
}

/// A Lua table has no key twice, so a buffer that is already filled means that the message is garbled.
fn require_first_use(buffer: &[u8]) -> Converted<()> {
    if buffer.is_empty() { Ok(()) } else { whole(None) }
}

/// Writes `<adapter>:<localId>` to `id`.
fn full_id(adapter: &str, token: Token<'_>, name: &str, id: &mut String) -> Converted<()> {
    require_first_use(id.as_bytes())?;
    id.extend([adapter, ":"]);
    match token {
        Token::String(_) => id.push_str(text(token, name)?),
        Token::Number(number) if number.fract() == 0.0 && number.abs() <= 2_f64.powi(53) => {
            id.push_str(itoa::Buffer::new().format(number as i64));
        }
        Token::Number(number) => {
            return Err(invalid(name, format!("is {number}, which is no exact integer; use a string")));
        }
        _ => return Err(invalid(name, format!("must be a string or an integer, not {}", type_name(token)))),
    }
    Ok(())
}

/// Packs a table whose keys must all be strings into `out`.
fn named_values(
    packer: &mut Packer,
    reader: &mut WireReader<'_>,
    token: Token<'_>,
    name: &str,
    out: &mut Vec<u8>,
) -> Converted<()> {
    require_first_use(out)?;
    if !matches!(token, Token::Table(Head { class: None, .. })) {
        return Err(invalid(name, format!("must be a table, not {}", type_name(token))));
    }
    packer.value(reader, token, &KeyPath::Root(name), 0, out)?;
    // Numbers sort first, so the first key tells.
    if out[1] == NUMBER { Err(invalid(name, "must have only strings as its keys")) } else { Ok(()) }
}

/// A table of two optional, finite triples.
#[inline]
fn points(
    reader: &mut WireReader<'_>,
    token: Token<'_>,
    name: &str,
    keys: [&str; 2],
) -> Converted<[Option<[f64; 3]>; 2]> {
    let wrong = || invalid(name, format!("must be a table with {} and {}", keys[0], keys[1]));
    let Token::Table(mut head @ Head { class: None, .. }) = token else {
        return Err(wrong());
    };
    let root = KeyPath::Root(name);
    let mut points = [None; 2];
    loop {
        let key = match whole(reader.key(&mut head))? {
            Token::Nil => return Ok(points),
            Token::String(key) => key,
            _ => return Err(wrong()),
        };
        let index =
            keys.iter().position(|known| known.as_bytes() == key).ok_or_else(|| unknown_key(&root, key, &keys))?;
        let token = whole(reader.token())?;
        let path = KeyPath::Name(&root, key);
        let point = triple(reader, token, &path)?;
        if !point.iter().all(|number| number.is_finite()) {
            return Err(invalid(path, "must be finite"));
        }
        points[index] = Some(point);
    }
}

pub(super) fn corners(reader: &mut WireReader<'_>, token: Token<'_>, name: &str) -> Converted<[[f64; 3]; 2]> {
    match points(reader, token, name, ["min", "max"])? {
        [Some(min), Some(max)] => Ok([min, max]),
        _ => Err(invalid(name, "needs both min and max")),
    }
}
