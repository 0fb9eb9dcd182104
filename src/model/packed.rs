//! The canonical bytes of a value: one tag, then its content.
//!
//! A table is its entries in key order, then [`END`]. Nothing holds a length but strings, so a value can be
//! swapped for another without touching what surrounds it. The store's format rests on these tags.

use std::cmp::Ordering;

use super::value::{Key, Table, Value, canonical_bits};

pub(crate) const NIL: u8 = 0;
pub(crate) const FALSE: u8 = 1;
pub(crate) const TRUE: u8 = 2;
pub(crate) const NUMBER: u8 = 3;
pub(crate) const STRING: u8 = 4;
pub(crate) const VECTOR: u8 = 5;
pub(crate) const ANGLE: u8 = 6;
pub(crate) const TABLE: u8 = 7;
pub(crate) const END: u8 = 8;
/// In a stored patch only: the old value stays.
pub(crate) const KEEP: u8 = 9;
/// In a stored patch only: like [`TABLE`], but its entries edit the old table.
pub(crate) const MERGE: u8 = 10;

/// One packed value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Packed<'a>(pub &'a [u8]);

/// A packed value, opened one level.
#[derive(Debug, Clone, Copy)]
pub(crate) enum View<'a> {
    Nil,
    Bool(bool),
    Number(f64),
    String(&'a [u8]),
    Vector([f64; 3]),
    Angle([f64; 3]),
    Table(Entries<'a>),
}

/// The keys and values of a packed table.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entries<'a>(&'a [u8]);

/// The length of the tag that starts `bytes` together with its content, a table's entries aside.
#[inline(always)]
pub(crate) fn token_length(bytes: &[u8]) -> usize {
    match bytes[0] {
        NUMBER => 9,
        VECTOR | ANGLE => 25,
        STRING => {
            let (length, width) = read_varint(&bytes[1..]);
            1 + width + length
        }
        _ => 1,
    }
}

/// A number of seven bits to a byte, low bits first, and how many bytes it took.
#[inline]
fn read_varint(bytes: &[u8]) -> (usize, usize) {
    let mut value = usize::from(bytes[0] & 0x7f);
    let mut width = 1;
    while bytes[width - 1] >= 0x80 {
        value |= usize::from(bytes[width] & 0x7f) << (7 * width);
        width += 1;
    }
    (value, width)
}

#[inline]
fn read_number(bytes: &[u8], index: usize) -> f64 {
    f64::from_le_bytes(*bytes[1 + 8 * index..].first_chunk().expect("a packed number is whole"))
}

impl<'a> Packed<'a> {
    pub const NIL: Self = Self(&[NIL]);
    pub const EMPTY_TABLE: Self = Self(&[TABLE, END]);

    /// Takes the first value off `bytes`; nil if there is none.
    #[inline(always)]
    pub fn take(bytes: &mut &'a [u8]) -> Self {
        let length = match bytes.first() {
            None => return Self::NIL,
            Some(&(TABLE | MERGE)) => Self::table_length(bytes),
            Some(_) => token_length(bytes),
        };
        let (value, rest) = bytes.split_at(length);
        *bytes = rest;
        Self(value)
    }

    fn table_length(bytes: &[u8]) -> usize {
        let mut length = 0;
        let mut depth = 0_isize;
        loop {
            depth += match bytes[length] {
                TABLE | MERGE => 1,
                END => -1,
                _ => 0,
            };
            length += token_length(&bytes[length..]);
            if depth <= 0 {
                return length;
            }
        }
    }

    #[inline]
    pub fn tag(self) -> u8 {
        self.0[0]
    }

    #[inline]
    pub fn is_nil(self) -> bool {
        self.tag() == NIL
    }

    #[inline(always)]
    pub fn view(self) -> View<'a> {
        let triple = || [0, 1, 2].map(|index| read_number(self.0, index));
        match self.tag() {
            FALSE => View::Bool(false),
            TRUE => View::Bool(true),
            NUMBER => View::Number(read_number(self.0, 0)),
            STRING => {
                let (_, width) = read_varint(&self.0[1..]);
                View::String(&self.0[1 + width..])
            }
            VECTOR => View::Vector(triple()),
            ANGLE => View::Angle(triple()),
            TABLE | MERGE => View::Table(Entries(&self.0[1..])),
            _ => View::Nil,
        }
    }

    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let View::String(bytes) = self.view() { Some(bytes) } else { None }
    }

    #[inline]
    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    #[inline]
    pub fn number(self) -> Option<f64> {
        if let View::Number(number) = self.view() { Some(number) } else { None }
    }

    #[inline]
    pub fn triple(self) -> Option<[f64; 3]> {
        if let View::Vector(triple) | View::Angle(triple) = self.view() { Some(triple) } else { None }
    }

    /// A table's entries; none for any other value.
    #[inline]
    pub fn entries(self) -> Entries<'a> {
        if let View::Table(entries) = self.view() { entries } else { Entries(&[END]) }
    }

    /// The value under a string key, or nil.
    pub fn get(self, key: &str) -> Self {
        self.entries().find(|(found, _)| found.bytes() == Some(key.as_bytes())).map_or(Self::NIL, |(_, value)| value)
    }

    /// The order of two keys, which is that of [`Key`].
    #[inline]
    pub fn cmp_key(self, other: Self) -> Ordering {
        match (self.view(), other.view()) {
            (View::String(a), View::String(b)) => a.cmp(b),
            (View::Number(a), View::Number(b)) => a.total_cmp(&b),
            _ => self.tag().cmp(&other.tag()),
        }
    }

    /// The name of its Lua type.
    pub fn type_name(self) -> &'static str {
        match self.view() {
            View::Nil => "nil",
            View::Bool(_) => "a boolean",
            View::Number(_) => "a number",
            View::String(_) => "a string",
            View::Vector(_) => "a Vector",
            View::Angle(_) => "an Angle",
            View::Table(_) => "a table",
        }
    }

    pub fn unpack(self) -> Option<Value> {
        Some(match self.view() {
            View::Nil => return None,
            View::Bool(truth) => Value::Bool(truth),
            View::Number(number) => Value::Number(number),
            View::String(bytes) => Value::String(bytes.into()),
            View::Vector(triple) => Value::Vector(triple),
            View::Angle(triple) => Value::Angle(triple),
            View::Table(_) => Value::Table(self.unpack_table()),
        })
    }

    pub fn unpack_table(self) -> Table {
        self.entries().filter_map(|(key, value)| Some((key.unpack_key(), value.unpack()?))).collect()
    }

    fn unpack_key(self) -> Key {
        match self.view() {
            View::Number(number) => Key::Number(number),
            _ => Key::String(self.bytes().unwrap_or_default().into()),
        }
    }
}

impl<'a> Entries<'a> {
    /// Whether the keys are exactly 1 to n.
    pub fn is_list(self) -> bool {
        // Keys are sorted, so a first key that is a string settles it without a walk.
        self.0[0] != STRING && self.zip(1..).all(|((key, _), index)| key.number() == Some(f64::from(index)))
    }

    /// Every key of either table, in order, with its value on each side.
    pub fn join(self, other: Self) -> impl Iterator<Item = (Packed<'a>, Packed<'a>, Packed<'a>)> {
        let mut left = self.peekable();
        let mut right = other.peekable();
        std::iter::from_fn(move || {
            let order = match (left.peek(), right.peek()) {
                (Some((left_key, _)), Some((right_key, _))) => left_key.cmp_key(*right_key),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            match order {
                Ordering::Less => left.next().map(|(key, value)| (key, value, Packed::NIL)),
                Ordering::Greater => right.next().map(|(key, value)| (key, Packed::NIL, value)),
                Ordering::Equal => {
                    let (key, left_value) = left.next()?;
                    let (_, right_value) = right.next()?;
                    Some((key, left_value, right_value))
                }
            }
        })
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (Packed<'a>, Packed<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if *self.0.first()? == END {
            return None;
        }
        let key = Packed::take(&mut self.0);
        let value = Packed::take(&mut self.0);
        Some((key, value))
    }
}

/// Appends packed values to a buffer.
pub(crate) trait Pack {
    fn varint(&mut self, value: u64);
    fn number(&mut self, number: f64);
    fn string(&mut self, bytes: &[u8]);
    fn optional_string(&mut self, bytes: Option<&[u8]>);
    fn triple(&mut self, tag: u8, triple: Option<[f64; 3]>);
    fn table(&mut self, table: &Table);
    fn value(&mut self, value: Option<&Value>);
}

impl Pack for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn number(&mut self, number: f64) {
        self.push(NUMBER);
        self.extend_from_slice(&canonical_bits(number).to_le_bytes());
    }

    #[inline]
    fn string(&mut self, bytes: &[u8]) {
        self.push(STRING);
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn optional_string(&mut self, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.string(bytes),
            None => self.push(NIL),
        }
    }

    #[inline]
    fn triple(&mut self, tag: u8, triple: Option<[f64; 3]>) {
        let Some(triple) = triple else { return self.push(NIL) };
        self.push(tag);
        self.extend_from_slice(triple.map(|number| canonical_bits(number).to_le_bytes()).as_flattened());
    }

    fn table(&mut self, table: &Table) {
        self.push(TABLE);
        for (key, value) in table.iter() {
            match key {
                // Adding zero makes -0 and 0 one key, as in Lua.
                Key::Number(number) => self.number(number + 0.0),
                Key::String(bytes) => self.string(bytes),
            }
            self.value(Some(value));
        }
        self.push(END);
    }

    fn value(&mut self, value: Option<&Value>) {
        match value {
            None => self.push(NIL),
            Some(Value::Bool(truth)) => self.push(if *truth { TRUE } else { FALSE }),
            Some(Value::Number(number)) => self.number(*number),
            Some(Value::String(bytes)) => self.string(bytes),
            Some(Value::Vector(triple)) => self.triple(VECTOR, Some(*triple)),
            Some(Value::Angle(triple)) => self.triple(ANGLE, Some(*triple)),
            Some(Value::Table(table)) => self.table(table),
        }
    }
}

/// The packed bytes of a value that may be absent.
pub(crate) fn pack(value: Option<&Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.value(value);
    bytes
}
