//! A record's line, written straight from its packed bytes in one pass.
//!
//! This is only a short cut for what most records hold. Anything else goes through `records`, which defines
//! the format, and a test holds the two to the same bytes.

use std::io;

use super::write_json;
use crate::model::RecordRef;
use crate::model::packed::{END, FALSE, NUMBER, Packed, STRING, TABLE, TRUE, token_length};

pub(crate) fn write_line(out: &mut Vec<u8>, record: RecordRef<'_>) -> io::Result<()> {
    let start = out.len();
    if write_ordinary(out, record).is_some() {
        return Ok(());
    }
    out.truncate(start);
    write_json(out, &record)
}

/// Gives up with `None`, as the functions below do, at the first thing that needs a tag or an escape.
fn write_ordinary(out: &mut Vec<u8>, record: RecordRef<'_>) -> Option<()> {
    let fields = record.fields();
    out.extend_from_slice(b"{\"id\":");
    text(out, record.id.as_bytes())?;
    for (key, value) in
        [(&b",\"type\":"[..], fields.kind), (b",\"label\":", fields.label), (b",\"parent\":", fields.parent)]
    {
        if !value.is_nil() {
            out.extend_from_slice(key);
            text(out, value.bytes()?)?;
        }
    }
    if !fields.pos.is_nil() || !fields.ang.is_nil() {
        out.extend_from_slice(b",\"transform\":{");
        triples(out, [b"\"pos\":[", b"\"ang\":["], [fields.pos, fields.ang])?;
    }
    if fields.bounds().is_some() {
        out.extend_from_slice(b",\"bounds\":{");
        triples(out, [b"\"min\":[", b"\"max\":["], [fields.min, fields.max])?;
    }
    let mut tables = fields.tables;
    out.extend_from_slice(b",\"properties\":");
    value(out, &mut tables)?;
    if tables.first() == Some(&TABLE) {
        out.extend_from_slice(b",\"extra\":");
        value(out, &mut tables)?;
    }
    out.extend_from_slice(b"}\n");
    Some(())
}

/// Ends a list or an object, in place of the comma after its last member.
#[inline]
fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

fn triples(out: &mut Vec<u8>, keys: [&[u8; 7]; 2], values: [Packed<'_>; 2]) -> Option<()> {
    for (key, value) in keys.into_iter().zip(values) {
        let Some(triple) = value.triple() else { continue };
        out.extend_from_slice(key);
        for part in triple {
            number(out, part)?;
            out.push(b',');
        }
        close(out, b']');
        out.push(b',');
    }
    close(out, b'}');
    Some(())
}

#[inline]
fn take<'a>(bytes: &mut &'a [u8]) -> Option<Packed<'a>> {
    bytes.first()?;
    bytes.split_off(..token_length(bytes)).map(Packed)
}

fn value(out: &mut Vec<u8>, bytes: &mut &[u8]) -> Option<()> {
    let token = take(bytes)?;
    match token.tag() {
        FALSE => out.extend_from_slice(b"false"),
        TRUE => out.extend_from_slice(b"true"),
        NUMBER => number(out, token.number()?)?,
        STRING => text(out, token.bytes()?)?,
        TABLE => table(out, bytes)?,
        _ => return None,
    }
    Some(())
}

#[inline]
fn table(out: &mut Vec<u8>, bytes: &mut &[u8]) -> Option<()> {
    let is_list = bytes.first() == Some(&NUMBER);
    out.push(if is_list { b'[' } else { b'{' });
    for index in 1_u32.. {
        match take(bytes)? {
            key if key.tag() == END => break,
            key if is_list => {
                if key.number()? != f64::from(index) {
                    return None;
                }
            }
            key => {
                text(out, key.bytes().filter(|name| name.first() != Some(&b'$'))?)?;
                out.push(b':');
            }
        }
        value(out, bytes)?;
        out.push(b',');
    }
    close(out, if is_list { b']' } else { b'}' });
    Some(())
}

#[inline(always)]
fn text(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    const IS_PLAIN: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = b' ';
        while byte <= b'~' {
            table[byte as usize] = byte != b'"' && byte != b'\\';
            byte += 1;
        }
        table
    };
    if !bytes.iter().all(|&byte| IS_PLAIN[usize::from(byte)]) {
        return None;
    }
    out.push(b'"');
    out.extend_from_slice(bytes);
    out.push(b'"');
    Some(())
}

#[inline(always)]
fn number(out: &mut Vec<u8>, number: f64) -> Option<()> {
    match super::Number(number).whole() {
        Some(whole) => out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes()),
        None if number.is_finite() => out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes()),
        None => return None,
    }
    Some(())
}
