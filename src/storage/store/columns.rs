//! A column: the values that many rows have under one key, such as every object's `pos.x`.
//!
//! A column holds either numbers or *tokens*, which are packed strings and booleans. Each value is turned into an
//! integer *code*, by whichever encoding gives the smallest codes and still gives back every bit. Numbers travel as
//! the bits of their doubles, so that -0 and each NaN stay what they were.

use std::hash::Hash;

use foldhash::HashMap;

use super::bytes::{ByteReader, Sections, append_prefix};
use super::integers::{Integers, width_of};
use crate::model::packed::{FALSE, Pack, STRING, TRUE};

// A stored column starts with one of these, which names its encoding.
const DOUBLES: u8 = 0;
const SINGLES: u8 = 1;
const SCALED_BINARY: u8 = 2;
const SCALED_DECIMAL: u8 = 3;
const NUMBER_DICTIONARY: u8 = 4;
const TOKEN_DICTIONARY: u8 = 5;

/// Scaled values stay well inside the integers that a double holds exactly.
const MAX_SCALED: f64 = (1_u64 << 50) as f64;
/// A dictionary of numbers pays only if it is small, and its entries are used this often on average.
const MIN_USES_OF_ENTRY: usize = 8;
const MAX_NUMBER_ENTRIES: usize = 4096;

/// A stored column, opened for reading. Any one value is read without decoding the rest.
pub(super) struct Column {
    codes: Integers,
    encoding: ColumnEncoding,
}

/// What a column's codes stand for.
enum ColumnEncoding {
    /// A code is the bits of an `f64`.
    Doubles,
    /// A code is the bits of an `f32`, which is what most games keep positions in.
    Singles,
    /// A code is `value * scale - lowest + 1`. The code 0 is kept for -0, which no integer can stand for.
    Scaled { scale: f64, lowest: i64 },
    /// A code is an index into the bits of the distinct numbers.
    NumberDictionary(Integers),
    /// A code is an index into these positions: where each distinct token starts, and then where the last one ends.
    TokenDictionary(Vec<usize>),
}

/// Writes doubles, given as their bits, in the narrowest encoding that is exact.
pub(super) fn write_numbers(out: &mut Sections, bits: &[u64]) {
    let singles: Option<Vec<u64>> = bits.iter().map(|&bits| single_bits(bits)).collect();
    let unscaled = singles.as_deref().unwrap_or(bits);
    let unscaled_width = width_of(unscaled);
    let scaled = [SCALED_BINARY, SCALED_DECIMAL]
        .into_iter()
        .filter_map(|tag| ScaledNumbers::of(bits, tag))
        .find(|scaled| width_of(&scaled.codes) <= unscaled_width);
    let width = scaled.as_ref().map_or(unscaled_width, |scaled| width_of(&scaled.codes));
    let max_entries = (bits.len() / MIN_USES_OF_ENTRY).min(MAX_NUMBER_ENTRIES);

    // A dictionary cannot improve on codes of one byte.
    if width > 1
        && let Some(dictionary) = Dictionary::of(bits, max_entries)
    {
        out.bytes.push(NUMBER_DICTIONARY);
        Integers::write(out, &dictionary.entries);
        Integers::write(out, &dictionary.codes);
    } else if let Some(scaled) = scaled {
        out.bytes.extend([scaled.tag, scaled.exponent]);
        out.bytes.varint(to_zigzag(scaled.lowest));
        Integers::write(out, &scaled.codes);
    } else {
        out.bytes.push(if singles.is_some() { SINGLES } else { DOUBLES });
        Integers::write(out, unscaled);
    }
}

/// Writes packed strings and booleans.
pub(super) fn write_tokens(out: &mut Sections, tokens: &[&[u8]]) {
    let dictionary = Dictionary::of(tokens, usize::MAX).expect("there is no limit");
    out.bytes.push(TOKEN_DICTIONARY);
    out.bytes.varint(dictionary.entries.len() as u64);
    out.section(dictionary.entries.into_iter().flatten().copied());
    Integers::write(out, &dictionary.codes);
}

/// The bits of the `f32` that is exactly this double, if there is one.
fn single_bits(bits: u64) -> Option<u64> {
    let single = f64::from_bits(bits) as f32;
    if f64::from(single).to_bits() == bits { Some(single.to_bits().into()) } else { None }
}

/// Values as indexes into a list of the distinct ones.
struct Dictionary<T> {
    /// In order of first use.
    entries: Vec<T>,
    codes: Vec<u64>,
}

impl<T: Copy + Eq + Hash> Dictionary<T> {
    /// `None` if there are more than `max_entries` distinct values.
    fn of(values: &[T], max_entries: usize) -> Option<Self> {
        let mut entries = Vec::new();
        let mut codes = Vec::with_capacity(values.len());
        let mut code_of_value = HashMap::default();
        for &value in values {
            let code = *code_of_value.entry(value).or_insert_with(|| {
                entries.push(value);
                entries.len() - 1
            });
            if code >= max_entries {
                return None;
            }
            codes.push(code as u64);
        }
        Some(Self { entries, codes })
    }
}

/// Numbers that all become whole when multiplied by one power of 2 or 10, as 1.25 and 0.5 do with 2².
struct ScaledNumbers {
    /// [`SCALED_BINARY`] or [`SCALED_DECIMAL`].
    tag: u8,
    exponent: u8,
    lowest: i64,
    codes: Vec<u64>,
}

impl ScaledNumbers {
    /// Finds the smallest power that makes every value whole. `None` if there is none.
    fn of(bits: &[u64], tag: u8) -> Option<Self> {
        let without_negative_zero = bits.iter().copied().filter(|&bits| bits != (-0.0_f64).to_bits());
        let mut exponent = 0;
        let mut scale = 1.0;
        for bits in without_negative_zero.clone() {
            while scale_exactly(bits, scale).is_none() {
                exponent += 1;
                scale = scale_of(tag, exponent)?;
            }
        }
        // A value that was whole at a smaller scale may be too large at the final one, so each is tried again.
        let mut lowest = i64::MAX;
        for bits in without_negative_zero {
            lowest = lowest.min(scale_exactly(bits, scale)?);
        }
        // Only -0 can fail to scale now, and its code is 0.
        let codes = bits.iter().map(|&bits| scale_exactly(bits, scale).map_or(0, |whole| (whole - lowest + 1) as u64));
        Some(Self { tag, exponent, lowest, codes: codes.collect() })
    }
}

fn scale_of(tag: u8, exponent: u8) -> Option<f64> {
    let radix: u64 = if tag == SCALED_BINARY { 2 } else { 10 };
    radix.checked_pow(exponent.into()).map(|scale| scale as f64)
}

/// The whole number that gives exactly this double when divided by `scale`, if there is one.
fn scale_exactly(bits: u64, scale: f64) -> Option<i64> {
    let product = f64::from_bits(bits) * scale;
    let rounded = (product + 0.5_f64.copysign(product)) as i64;
    let is_exact = product.abs() < MAX_SCALED && (rounded as f64 / scale).to_bits() == bits;
    is_exact.then_some(rounded)
}

/// Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that a small negative number makes a short varint too.
fn to_zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn from_zigzag(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

impl Column {
    pub fn read(reader: &mut ByteReader<'_>) -> Option<Self> {
        let encoding = match reader.byte()? {
            DOUBLES => ColumnEncoding::Doubles,
            SINGLES => ColumnEncoding::Singles,
            tag @ (SCALED_BINARY | SCALED_DECIMAL) => {
                let scale = scale_of(tag, reader.byte()?)?;
                let lowest = from_zigzag(reader.varint()?);
                ColumnEncoding::Scaled { scale, lowest }
            }
            NUMBER_DICTIONARY => ColumnEncoding::NumberDictionary(Integers::read(reader)?),
            TOKEN_DICTIONARY => ColumnEncoding::TokenDictionary(read_token_positions(reader)?),
            _ => return None,
        };
        Some(Self { codes: Integers::read(reader)?, encoding })
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are values, and all are the same.
    pub fn is_constant(&self) -> bool {
        self.codes.is_constant()
    }

    pub fn holds_tokens(&self) -> bool {
        matches!(self.encoding, ColumnEncoding::TokenDictionary(_))
    }

    /// Appends the value at `index`: a number's eight bytes, or a whole token. `bytes` is what the column was read from.
    #[inline(always)]
    pub fn emit(&self, bytes: &[u8], index: usize, out: &mut Vec<u8>) -> Option<()> {
        let code = self.codes.get(bytes, index);
        let number = match &self.encoding {
            ColumnEncoding::Doubles => f64::from_bits(code),
            ColumnEncoding::Singles => f32::from_bits(code as u32).into(),
            ColumnEncoding::Scaled { .. } if code == 0 => -0.0,
            ColumnEncoding::Scaled { scale, lowest } => lowest.wrapping_add(code as i64).wrapping_sub(1) as f64 / scale,
            ColumnEncoding::NumberDictionary(entries) => {
                let entry = usize::try_from(code).ok().filter(|&entry| entry < entries.len())?;
                f64::from_bits(entries.get(bytes, entry))
            }
            ColumnEncoding::TokenDictionary(positions) => {
                let entry = usize::try_from(code).ok()?;
                let &[start, end] = positions.get(entry..)?.first_chunk()?;
                append_prefix(out, &bytes[start..], end - start);
                return Some(());
            }
        };
        out.extend_from_slice(&number.to_le_bytes());
        Some(())
    }
}

/// Reads past a dictionary's tokens. Gives where each one starts, and then where the last one ends.
fn read_token_positions(reader: &mut ByteReader<'_>) -> Option<Vec<usize>> {
    let count = reader.count()?;
    let mut positions = Vec::with_capacity(count + 1);
    for _ in 0..count {
        positions.push(reader.position());
        match reader.byte()? {
            STRING => {
                reader.string()?;
            }
            FALSE | TRUE => {}
            _ => return None,
        }
    }
    positions.push(reader.position());
    Some(positions)
}
