//! The bytes between Rust and Lua: LuaJIT's own serialisation, which `lua/shared/wire.lua` also writes.

use crate::model::Value;
use crate::model::packed::{Packed, View, pack};

const NIL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INTEGER: u8 = 6;
const DOUBLE: u8 = 7;
/// Plus 1 if it has a hash part; plus 2 for an array part from index 0, or 4 for one from index 1.
const TABLE: u8 = 8;
const METATABLE: u8 = 14;
/// A string's tag is this plus its length.
const STRING: u32 = 0x20;

/// The metatables that both ends know, in the order of their numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Vector,
    Angle,
    JsonNull,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Token<'a> {
    Nil,
    Bool(bool),
    Number(f64),
    String(&'a [u8]),
    Table(Head),
    /// Something that only LuaJIT's FFI makes, after which the stream cannot be followed.
    Foreign,
}

impl Token<'_> {
    /// How many keys and values follow as the direct members of this one.
    fn member_count(self) -> u64 {
        match self {
            Token::Table(head) => u64::from(head.array_end.saturating_sub(head.index)) + 2 * u64::from(head.pairs),
            _ => 0,
        }
    }
}

/// The start of a table, and how much of it is still to be read.
#[derive(Debug, Clone, Copy)]
pub(super) struct Head {
    pub class: Option<Class>,
    /// The next index of its array part.
    index: u32,
    array_end: u32,
    /// How many pairs of its hash part are left.
    pairs: u32,
}

/// Every method gives `None` for bytes that are cut short or make no sense.
#[derive(Clone)]
pub(super) struct WireReader<'a>(pub &'a [u8]);

impl<'a> WireReader<'a> {
    #[inline]
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    /// A number in one byte below 0xe0, in two below 0x1fe0, and otherwise in the four after 0xff.
    #[inline]
    fn count(&mut self) -> Option<u32> {
        match self.bytes()? {
            [small @ ..0xe0] => Some(small.into()),
            [0xff] => self.bytes().map(u32::from_le_bytes),
            [high] => Some(0xe0 + (u32::from(high & 0x1f) << 8) + u32::from(self.bytes::<1>()?[0])),
        }
    }

    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        let tag = self.count()?;
        if tag >= STRING {
            return self.0.split_off(..(tag - STRING) as usize).map(Token::String);
        }
        Some(match tag as u8 {
            NIL => Token::Nil,
            FALSE => Token::Bool(false),
            TRUE => Token::Bool(true),
            INTEGER => Token::Number(i32::from_le_bytes(self.bytes()?).into()),
            DOUBLE => Token::Number(f64::from_le_bytes(self.bytes()?)),
            METATABLE => {
                let class = *[Class::Vector, Class::Angle, Class::JsonNull].get(self.count()? as usize)?;
                let [tag] = self.bytes()?;
                Token::Table(Head { class: Some(class), ..self.head(tag)? })
            }
            // Light userdata, 64-bit integers and complex numbers.
            3..=5 | 0x10..=0x12 => Token::Foreign,
            tag => Token::Table(self.head(tag)?),
        })
    }

    #[inline]
    fn head(&mut self, tag: u8) -> Option<Head> {
        let parts = tag.checked_sub(TABLE).filter(|&parts| parts < 6)?;
        let array_end = if parts >= 2 { self.count()? } else { 0 };
        let pairs = if parts & 1 == 1 { self.count()? } else { 0 };
        Some(Head { class: None, index: u32::from(parts >= 4), array_end, pairs })
    }

    /// The next key of a table, whose value is the next token; nil when there are no more.
    #[inline(always)]
    pub fn key(&mut self, head: &mut Head) -> Option<Token<'a>> {
        while head.index < head.array_end {
            head.index += 1;
            if *self.0.first()? != NIL {
                return Some(Token::Number((head.index - 1).into()));
            }
            self.0 = &self.0[1..];
        }
        if head.pairs == 0 {
            return Some(Token::Nil);
        }
        head.pairs -= 1;
        self.token().filter(|key| !matches!(key, Token::Nil))
    }

    /// Passes over the rest of the value that `token` opens.
    pub fn skip(&mut self, token: Token<'_>) -> Option<()> {
        let mut left = token.member_count();
        while left > 0 {
            left = (left - 1).checked_add(self.token()?.member_count())?;
        }
        Some(())
    }
}

/// Something that can be sent to Lua.
pub(crate) trait Encode {
    fn encode(self, out: &mut Vec<u8>);
}

fn encode_count(out: &mut Vec<u8>, count: usize) {
    match count {
        ..0xe0 => out.push(count as u8),
        0xe0..0x1fe0 => out.extend([0xe0 | ((count - 0xe0) >> 8) as u8, (count - 0xe0) as u8]),
        _ => out.extend([0xff].into_iter().chain((count as u32).to_le_bytes())),
    }
}

/// A table with the keys 1 to n.
pub(crate) struct List<I>(pub I);

/// A table with string keys, built up key by key.
#[derive(Default)]
pub(crate) struct WireTable {
    pairs: usize,
    bytes: Vec<u8>,
}

impl WireTable {
    /// A nil value is left out.
    pub fn put(&mut self, key: &str, value: impl Encode) -> &mut Self {
        let start = self.bytes.len();
        key.encode(&mut self.bytes);
        let value_start = self.bytes.len();
        value.encode(&mut self.bytes);
        if self.bytes[value_start] == NIL {
            self.bytes.truncate(start);
        } else {
            self.pairs += 1;
        }
        self
    }

    pub fn with(mut self, key: &str, value: impl Encode) -> Self {
        self.put(key, value);
        self
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.capacity()
    }

    pub fn finish(self) -> Vec<u8> {
        encode(self)
    }
}

pub(crate) fn encode(value: impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

impl<K: AsRef<str>, V: Encode> FromIterator<(K, V)> for WireTable {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut table = Self::default();
        for (key, value) in entries {
            table.put(key.as_ref(), value);
        }
        table
    }
}

impl Encode for WireTable {
    fn encode(self, out: &mut Vec<u8>) {
        out.push(TABLE + 1);
        encode_count(out, self.pairs);
        out.extend_from_slice(&self.bytes);
    }
}

impl<I: ExactSizeIterator<Item: Encode>> Encode for List<I> {
    fn encode(self, out: &mut Vec<u8>) {
        out.push(TABLE + 4);
        encode_count(out, self.0.len() + 1);
        for member in self.0 {
            member.encode(out);
        }
    }
}

impl Encode for &[String] {
    fn encode(self, out: &mut Vec<u8>) {
        List(self.iter().map(String::as_str)).encode(out);
    }
}

impl Encode for &[u8] {
    fn encode(self, out: &mut Vec<u8>) {
        encode_count(out, STRING as usize + self.len());
        out.extend_from_slice(self);
    }
}

impl Encode for &str {
    fn encode(self, out: &mut Vec<u8>) {
        self.as_bytes().encode(out);
    }
}

impl Encode for bool {
    fn encode(self, out: &mut Vec<u8>) {
        out.push(if self { TRUE } else { FALSE });
    }
}

impl Encode for f64 {
    fn encode(self, out: &mut Vec<u8>) {
        out.push(DOUBLE);
        out.extend(self.to_le_bytes());
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(out),
            None => out.push(NIL),
        }
    }
}

impl Encode for &Value {
    fn encode(self, out: &mut Vec<u8>) {
        Packed(&pack(Some(self))).encode(out);
    }
}

impl Encode for Packed<'_> {
    fn encode(self, out: &mut Vec<u8>) {
        match self.view() {
            View::Vector(numbers) => encode_triple(out, Class::Vector, ["x", "y", "z"], numbers),
            View::Angle(numbers) => encode_triple(out, Class::Angle, ["p", "y", "r"], numbers),
            View::Nil => out.push(NIL),
            View::Bool(truth) => truth.encode(out),
            View::Number(number) => number.encode(out),
            View::String(bytes) => bytes.encode(out),
            View::Table(entries) if entries.is_list() => {
                List(entries.map(|(_, value)| value).collect::<Vec<_>>().into_iter()).encode(out)
            }
            View::Table(entries) => {
                out.push(TABLE + 1);
                encode_count(out, entries.count());
                for (key, value) in entries {
                    key.encode(out);
                    value.encode(out);
                }
            }
        }
    }
}

fn encode_triple(out: &mut Vec<u8>, class: Class, keys: [&str; 3], numbers: [f64; 3]) {
    out.extend([METATABLE, class as u8]);
    keys.into_iter().zip(numbers).collect::<WireTable>().encode(out);
}
