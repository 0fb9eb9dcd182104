//! The one way from a Lua value into the model. It refuses what it cannot keep exactly, and names the key.

use std::ops::Range;

use super::wire::{Class, Head, Reader, Token};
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
    entries: Vec<Entry>,
    unsorted: Vec<u8>,
}

struct Entry {
    /// Sorts as the key does, as far as it goes.
    prefix: u64,
    bytes: Range<usize>,
}

impl Packer {
    #[inline]
    pub fn value(
        &mut self,
        reader: &mut Reader<'_>,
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
        reader: &mut Reader<'_>,
        mut head: Head,
        path: &KeyPath<'_>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Converted<()> {
        if depth > MAX_DEPTH {
            return Err(invalid(path.shortened(), format!("is nested more than {MAX_DEPTH} deep")));
        }
        out.push(TABLE);
        let (first_entry, first_byte) = (self.entries.len(), out.len());
        loop {
            let start = out.len();
            let (prefix, path) = match whole(reader.key(&mut head))? {
                Token::Nil => break,
                Token::String(name) => {
                    out.string(name);
                    let leading = name
                        .iter()
                        .take(7)
                        .zip([48, 40, 32, 24, 16, 8, 0])
                        .map(|(&byte, shift)| u64::from(byte) << shift);
                    (1 << 56 | leading.sum::<u64>(), KeyPath::Name(path, name))
                }
                Token::Number(index) if !index.is_nan() => {
                    out.number(index + 0.0);
                    (0, KeyPath::Index(path, index))
                }
                key => {
                    return Err(invalid(path, format!("has {} as a key; keys are strings or numbers", type_name(key))));
                }
            };
            let token = whole(reader.token().filter(|token| !matches!(token, Token::Nil)))?;
            self.value(reader, token, &path, depth, out)?;
            self.entries.push(Entry { prefix, bytes: start..out.len() });
        }
        self.sort(first_entry, first_byte, out)?;
        out.push(END);
        Ok(())
    }

    fn sort(&mut self, first_entry: usize, first_byte: usize, out: &mut Vec<u8>) -> Converted<()> {
        let entries = &mut self.entries[first_entry..];
        let key = |entry: &Entry| Packed::take(&mut &out[entry.bytes.start..]);
        let order = |a: &Entry, b: &Entry| a.prefix.cmp(&b.prefix).then_with(|| key(a).cmp_key(key(b)));
        if !entries.is_sorted_by(|a, b| order(a, b).is_lt()) {
            entries.sort_unstable_by(order);
            whole(entries.is_sorted_by(|a, b| order(a, b).is_lt()).then_some(()))?;
            self.unsorted.clear();
            self.unsorted.extend_from_slice(&out[first_byte..]);
            out.truncate(first_byte);
            for Entry { bytes, .. } in entries {
                out.extend_from_slice(&self.unsorted[bytes.start - first_byte..bytes.end - first_byte]);
            }
        }
        self.entries.truncate(first_entry);
        Ok(())
    }
}

/// The one value that `bytes` holds.
pub(crate) fn decode_value(bytes: &[u8]) -> Option<Value> {
    let (mut reader, mut packed) = (Reader(bytes), Vec::new());
    let token = reader.token()?;
    Packer::default().value(&mut reader, token, &KeyPath::Root(""), 0, &mut packed).ok()?;
    Packed(&packed).unpack().filter(|_| reader.0.is_empty())
}

/// Three numbers under the keys 1, 2, 3, or x, y, z, or p, y, r.
#[inline]
pub(super) fn triple(reader: &mut Reader<'_>, token: Token<'_>, path: &KeyPath<'_>) -> Converted<[f64; 3]> {
    let wrong = || invalid(path, "must be three numbers: {1, 2, 3}, {x=, y=, z=}, {p=, y=, r=}, a Vector or an Angle");
    let Token::Table(mut head) = token else { return Err(wrong()) };
    let (mut numbers, mut seen) = ([0.0; 3], 0);
    loop {
        // One bit for each spelling, so that a mixture is caught.
        let (axis, bit) = match whole(reader.key(&mut head))? {
            Token::Nil if matches!(seen, 0b111 | 0b111_000 | 0b11_010_000) => return Ok(numbers),
            Token::Number(index @ (1.0 | 2.0 | 3.0)) => (index as usize - 1, index as usize - 1),
            Token::String(b"x") => (0, 3),
            Token::String(b"y") => (1, 4),
            Token::String(b"z") => (2, 5),
            Token::String(b"p") => (0, 6),
            Token::String(b"r") => (2, 7),
            _ => return Err(wrong()),
        };
        let Token::Number(number) = whole(reader.token())? else { return Err(wrong()) };
        (numbers[axis], seen) = (number, seen | 1 << bit);
    }
}
