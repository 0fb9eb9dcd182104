//! The one way from a Lua value into the model. It refuses what it cannot keep exactly, and names the key.

use std::ops::Range;

use super::wire::{Class, Head, Token, WireReader};
use crate::model::packed::{ANGLE, END, FALSE, NIL, Pack, Packed, TABLE, TRUE, VECTOR};
use crate::model::{KeyPath, MAX_DEPTH, Value};

/// Why a value cannot be taken.
#[derive(Debug)]
pub(super) enum Fault {
    /// The bytes themselves are wrong.
    Garbled,
    Invalid {
        path: String,
        problem: String,
        hint: Option<String>,
    },
}

pub(super) type Converted<T> = Result<T, Box<Fault>>;

pub(super) fn invalid(path: impl ToString, problem: impl Into<String>) -> Box<Fault> {
    Box::new(Fault::Invalid { path: path.to_string(), problem: problem.into(), hint: None })
}

/// Takes a read that found no sense in the bytes as [`Fault::Garbled`].
#[inline]
pub(super) fn whole<T>(read: Option<T>) -> Converted<T> {
    read.ok_or_else(|| Box::new(Fault::Garbled))
}

pub(super) fn type_name(token: Token<'_>) -> &'static str {
    match token {
        Token::Nil => "nil",
        Token::Bool(_) => "a boolean",
        Token::Number(_) => "a number",
        Token::String(_) => "a string",
        Token::Table(Head { class: Some(Class::Vector), .. }) => "a Vector",
        Token::Table(Head { class: Some(Class::Angle), .. }) => "an Angle",
        Token::Table(Head { class: Some(Class::JsonNull), .. }) => "json.null",
        Token::Table(_) => "a table",
        Token::Foreign => "cdata",
    }
}

/// Packs values. It keeps its scratch space, so that converting allocates nothing.
#[derive(Default)]
pub(super) struct Packer {
    /// The entries of the tables that are open.
    entries: Vec<PackedEntry>,
    unsorted: Vec<u8>,
}

struct PackedEntry {
    /// See [`sort_prefix`]. It is 0 for a number, since numbers come before strings.
    prefix: u64,
    /// Where its packed key and value lie in the output.
    bytes: Range<usize>,
}

impl Packer {
    #[inline]
    pub fn value(
        &mut self,
        reader: &mut WireReader<'_>,
        token: Token<'_>,
        path: &KeyPath<'_>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Converted<()> {
        match token {
            Token::Nil => out.push(NIL),
            Token::Bool(truth) => out.push(if truth { TRUE } else { FALSE }),
            Token::Number(number) => out.number(number),
            Token::String(bytes) => out.string(bytes),
            Token::Table(head @ Head { class: None, .. }) => self.table(reader, head, path, depth + 1, out)?,
            Token::Table(Head { class: Some(Class::Vector), .. }) => {
                out.triple(VECTOR, Some(triple(reader, token, path)?))
            }
            Token::Table(Head { class: Some(Class::Angle), .. }) => {
                out.triple(ANGLE, Some(triple(reader, token, path)?))
            }
            Token::Table(_) | Token::Foreign => {
                return Err(invalid(path, format!("is {}, which cannot be stored", type_name(token))));
            }
        }
        Ok(())
    }

    fn table(
        &mut self,
        reader: &mut WireReader<'_>,
        mut head: Head,
        path: &KeyPath<'_>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Converted<()> {
        if depth > MAX_DEPTH {
            return Err(invalid(path.shortened(), format!("is nested more than {MAX_DEPTH} deep")));
        }
        out.push(TABLE);
        let first_entry = self.entries.len();
        let first_byte = out.len();
        loop {
            let start = out.len();
            let (prefix, path) = match whole(reader.key(&mut head))? {
                Token::Nil => break,
                Token::String(name) => {
                    out.string(name);
                    (sort_prefix(name), KeyPath::Name(path, name))
                }
                Token::Number(index) if !index.is_nan() => {
                    // Adding zero turns -0 into 0, which is the same key to Lua.
                    out.number(index + 0.0);
                    (0, KeyPath::Index(path, index))
                }
                key => {
                    return Err(invalid(path, format!("has {} as a key; keys are strings or numbers", type_name(key))));
                }
            };
            let token = whole(reader.token().filter(|token| !matches!(token, Token::Nil)))?;
            self.value(reader, token, &path, depth, out)?;
            self.entries.push(PackedEntry { prefix, bytes: start..out.len() });
        }
        self.sort(first_entry, first_byte, out)?;
        out.push(END);
        Ok(())
    }

    /// Puts the entries of the table just packed in the order of their keys, so that equal tables have equal bytes.
    fn sort(&mut self, first_entry: usize, first_byte: usize, out: &mut Vec<u8>) -> Converted<()> {
        let entries = &mut self.entries[first_entry..];
        let key = |entry: &PackedEntry| Packed::take(&mut &out[entry.bytes.start..]);
        let order = |a: &PackedEntry, b: &PackedEntry| a.prefix.cmp(&b.prefix).then_with(|| key(a).cmp_key(key(b)));
        if !entries.is_sorted_by(|a, b| order(a, b).is_lt()) {
            entries.sort_unstable_by(order);
            // Still not ascending means that a key came twice, which no Lua table can hold.
            if !entries.is_sorted_by(|a, b| order(a, b).is_lt()) {
                return Err(Box::new(Fault::Garbled));
            }
            self.unsorted.clear();
            self.unsorted.extend_from_slice(&out[first_byte..]);
            out.truncate(first_byte);
            for PackedEntry { bytes, .. } in entries {
                out.extend_from_slice(&self.unsorted[bytes.start - first_byte..bytes.end - first_byte]);
            }
        }
        self.entries.truncate(first_entry);
        Ok(())
    }
}

/// A number that orders string keys by their first seven bytes, so that most comparisons need not look at the keys.
#[inline]
fn sort_prefix(name: &[u8]) -> u64 {
    let mut prefix = 1 << 56;
    for (&byte, shift) in name.iter().zip([48, 40, 32, 24, 16, 8, 0]) {
        prefix |= u64::from(byte) << shift;
    }
    prefix
}

/// The one value that `bytes` holds.
pub(crate) fn decode_value(bytes: &[u8]) -> Option<Value> {
    let mut reader = WireReader(bytes);
    let mut packed = Vec::new();
    let token = reader.token()?;
    Packer::default().value(&mut reader, token, &KeyPath::Root(""), 0, &mut packed).ok()?;
    if !reader.0.is_empty() {
        return None;
    }
    Packed(&packed).unpack()
}

/// Three numbers under the keys 1, 2, 3, or x, y, z, or p, y, r.
#[inline]
pub(super) fn triple(reader: &mut WireReader<'_>, token: Token<'_>, path: &KeyPath<'_>) -> Converted<[f64; 3]> {
    let wrong = || {
        let spellings = r#"{1, 2, 3}, {x=, y=, z=}, {p=, y=, r=}, a Vector, an Angle, "[1 2 3]" or "{0 90 0}""#;
        invalid(path, format!("must be three numbers: {spellings}"))
    };
    let mut head = match token {
        Token::Table(head) => head,
        Token::String(text) => return triple_in_text(text).ok_or_else(wrong),
        _ => return Err(wrong()),
    };
    // Each key has its own bit in `seen`, so that a mixture such as {x=, y=, r=} is caught.
    const BY_INDEX: u32 = 0b0000_0111;
    const XYZ: u32 = 0b0011_1000;
    const PYR: u32 = 0b1101_0000;
    let mut numbers = [0.0; 3];
    let mut seen = 0;
    loop {
        let (axis, bit) = match whole(reader.key(&mut head))? {
            Token::Nil if matches!(seen, BY_INDEX | XYZ | PYR) => return Ok(numbers),
            Token::Number(index @ (1.0 | 2.0 | 3.0)) => (index as usize - 1, index as usize - 1),
            Token::String(b"x") => (0, 3),
            Token::String(b"y") => (1, 4),
            Token::String(b"z") => (2, 5),
            Token::String(b"p") => (0, 6),
            Token::String(b"r") => (2, 7),
            _ => return Err(wrong()),
        };
        let Token::Number(number) = whole(reader.token())? else { return Err(wrong()) };
        numbers[axis] = number;
        seen |= 1 << bit;
    }
}

/// The game's text of a Vector or of an Angle.
fn triple_in_text(text: &[u8]) -> Option<[f64; 3]> {
    let ([b'[', inner @ .., b']'] | [b'{', inner @ .., b'}']) = text else { return None };
    let mut numbers = str::from_utf8(inner).ok()?.split(' ').map(|number| number.parse().ok());
    let triple = [numbers.next()??, numbers.next()??, numbers.next()??];
    numbers.next().is_none().then_some(triple)
}
