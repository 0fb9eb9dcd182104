//! From the table that an adapter emits to a packed record.

use bstr::ByteSlice;

use super::convert::{Converted, Fault, Packer, invalid, triple, type_name, whole};
use super::wire::{Head, Token, WireReader};
use crate::model::packed::{ANGLE, NIL, NUMBER, Pack, Packed, VECTOR};
use crate::model::spelling::suggest;
use crate::model::{KeyPath, RecordRef};

const KEYS: [&str; 8] = ["localId", "type", "transform", "properties", "parent", "label", "bounds", "extra"];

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
        [&mut *id, &mut *parent].into_iter().for_each(String::clear);
        [&mut *properties, &mut *extra, &mut *body].into_iter().for_each(Vec::clear);
        let (mut kind, mut label, mut transform, mut bounds) = (None, None, [None; 2], [None; 2]);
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
                b"transform" => transform = points(reader, token, "transform", ["pos", "ang"])?,
                b"bounds" => bounds = corners(reader, token, "bounds")?.map(Some),
                b"properties" => named_values(values, reader, token, "properties", properties)?,
                b"extra" => named_values(values, reader, token, "extra", extra)?,
                key => return Err(unknown_key(&KeyPath::Root(""), key, &KEYS)),
            }
        }
        if id.is_empty() {
            return Err(invalid("localId", "is missing"));
        }
        body.string(kind.ok_or_else(|| invalid("type", "is missing"))?.as_bytes());
        let optional = |body: &mut Vec<u8>, text: Option<&[u8]>| {
            if let Some(text) = text { body.string(text) } else { body.push(NIL) }
        };
        optional(body, Some(parent.as_bytes()).filter(|parent| !parent.is_empty()));
        body.triple(VECTOR, transform[0]);
        body.triple(ANGLE, transform[1]);
        optional(body, label);
        bounds.into_iter().for_each(|corner| body.triple(VECTOR, corner));
        body.extend_from_slice(if properties.is_empty() { Packed::EMPTY_TABLE.0 } else { properties });
        body.extend_from_slice(if extra.is_empty() { Packed::NIL.0 } else { extra });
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
            return full_id(adapter, token, "", &mut id).ok().map(|()| id);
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

fn full_id(adapter: &str, token: Token<'_>, name: &str, id: &mut String) -> Converted<()> {
    whole(id.is_empty().then_some(()))?;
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

fn named_values(
    packer: &mut Packer,
    reader: &mut WireReader<'_>,
    token: Token<'_>,
    name: &str,
    out: &mut Vec<u8>,
) -> Converted<()> {
    whole(out.is_empty().then_some(()))?;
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
    let (Token::Table(mut head @ Head { class: None, .. }), root) = (token, KeyPath::Root(name)) else {
        return Err(wrong());
    };
    let mut points = [None; 2];
    loop {
        let key = match whole(reader.key(&mut head))? {
            Token::Nil => return Ok(points),
            Token::String(key) => key,
            _ => return Err(wrong()),
        };
        let index =
            keys.iter().position(|known| known.as_bytes() == key).ok_or_else(|| unknown_key(&root, key, &keys))?;
        let (token, path) = (whole(reader.token())?, KeyPath::Name(&root, key));
        let point = triple(reader, token, &path)?;
        points[index] = Some(
            point
                .iter()
                .all(|number| number.is_finite())
                .then_some(point)
                .ok_or_else(|| invalid(path, "must be finite"))?,
        );
    }
}

pub(super) fn corners(reader: &mut WireReader<'_>, token: Token<'_>, name: &str) -> Converted<[[f64; 3]; 2]> {
    let [min, max] = points(reader, token, name, ["min", "max"])?;
    min.zip(max).map(Into::into).ok_or_else(|| invalid(name, "needs both min and max"))
}
