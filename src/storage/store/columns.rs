//! Columns of numbers and of tokens. Any one value is read without decoding the rest.
//!
//! Everything ends up as integers split into byte planes, which zstd compresses close to their entropy.

use std::hash::Hash;

use foldhash::HashMap;

use super::bytes::{Reader, Sections};
use crate::model::packed::{FALSE, Pack, STRING, TRUE};

/// Unsigned integers: a base, then each one's distance from it, lowest bytes first.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    count: usize,
    base: u64,
    width: usize,
    start: usize,
}

impl Integers {
    pub fn write(out: &mut Sections, values: &[u64]) {
        let base = values.iter().copied().min().unwrap_or(0);
        let width = width_of(values);
        out.bytes.varint(values.len() as u64);
        out.bytes.varint(base);
        out.bytes.push(width as u8);
        for plane in 0..width {
            out.section(values.iter().map(|value| ((value - base) >> (8 * plane)) as u8));
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Option<Self> {
        let (count, base) = (reader.size()?, reader.varint()?);
        let width = usize::from(reader.byte().filter(|&width| width <= 8)?);
        let start = reader.position();
        reader.take(count.checked_mul(width)?)?;
        Some(Self { count, base, width, start })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// `bytes` is what it was read from, and `index` is below its length.
    #[inline(always)]
    pub fn get(&self, bytes: &[u8], index: usize) -> u64 {
        let plane = |plane: usize| u64::from(bytes[self.start + plane * self.count + index]) << (8 * plane);
        // The common widths are spelt out, since a loop of so few turns costs more than its work.
        self.base.wrapping_add(match self.width {
            0 => 0,
            1 => plane(0),
            2 => plane(0) | plane(1),
            3 => plane(0) | plane(1) | plane(2),
            width => (0..width).map(plane).sum(),
        })
    }
}

fn width_of(values: &[u64]) -> usize {
    let span = values.iter().max().zip(values.iter().min()).map_or(0, |(max, min)| max - min);
    (64 - span.leading_zeros() as usize).div_ceil(8)
}

/// The distinct values in order of first use, and each value's place among them. `None` if there are too many.
fn dictionary<T: Copy + Eq + Hash>(values: &[T], limit: usize) -> Option<(Vec<T>, Vec<u64>)> {
    let (mut distinct, mut places) = (Vec::new(), HashMap::default());
    let place = |&value: &T| {
        let place = *places.entry(value).or_insert_with(|| {
            distinct.push(value);
            distinct.len() - 1
        });
        (place < limit).then_some(place as u64)
    };
    let indexes = values.iter().map(place).collect::<Option<_>>()?;
    Some((distinct, indexes))
}

const DOUBLES: u8 = 0;
const SINGLES: u8 = 1;
const BINARY: u8 = 2;
const DECIMAL: u8 = 3;
const NUMBER_DICTIONARY: u8 = 4;
const TOKENS: u8 = 5;

/// Scaled values stay well inside the integers that a double holds exactly.
const MAX_SCALED: f64 = (1_u64 << 50) as f64;

pub(super) struct Column {
    codes: Integers,
    meaning: Meaning,
}

enum Meaning {
    Doubles,
    Singles,
    /// A code is `value * scale - lowest + 1`; 0 stands for -0.
    Scaled {
        scale: f64,
        lowest: i64,
    },
    Numbers(Integers),
    /// Where each distinct token starts, and where the last ends.
    Tokens(Vec<usize>),
}

fn scale_of(encoding: u8, exponent: u8) -> Option<f64> {
    let radix: u64 = if encoding == BINARY { 2 } else { 10 };
    radix.checked_pow(exponent.into()).map(|scale| scale as f64)
}

/// The smallest power of 2 or 10 that makes every value whole, with the lowest value and the codes.
fn scaled(bits: &[u64], encoding: u8) -> Option<(u8, i64, Vec<u64>)> {
    let whole = |bits: u64, scale: f64| {
        let product = f64::from_bits(bits) * scale;
        let rounded = (product + 0.5_f64.copysign(product)) as i64;
        (product.abs() < MAX_SCALED && (rounded as f64 / scale).to_bits() == bits).then_some(rounded)
    };
    let ordinary = || bits.iter().copied().filter(|&bits| bits != (-0.0_f64).to_bits());
    let (mut exponent, mut scale) = (0, 1.0);
    for bits in ordinary() {
        while whole(bits, scale).is_none() {
            exponent += 1;
            scale = scale_of(encoding, exponent)?;
        }
    }
    let lowest = ordinary().try_fold(i64::MAX, |lowest, bits| Some(lowest.min(whole(bits, scale)?)))?;
    let code = |&bits: &u64| whole(bits, scale).map_or(0, |value| (value - lowest + 1) as u64);
    Some((exponent, lowest, bits.iter().map(code).collect()))
}

impl Column {
    /// Writes doubles, given as their bits, in the narrowest form that is exact.
    pub fn write_numbers(out: &mut Sections, bits: &[u64]) {
        let single =
            |&bits: &u64| Some(f64::from_bits(bits) as f32).filter(|&single| f64::from(single).to_bits() == bits);
        let singles: Option<Vec<u64>> = bits.iter().map(|bits| Some(single(bits)?.to_bits().into())).collect();
        let unscaled_width = width_of(singles.as_deref().unwrap_or(bits));
        let scaled = [BINARY, DECIMAL].into_iter().find_map(|encoding| {
            let (exponent, lowest, codes) = scaled(bits, encoding)?;
            (width_of(&codes) <= unscaled_width).then_some((encoding, exponent, lowest, codes))
        });
        let width = scaled.as_ref().map_or(unscaled_width, |scaled| width_of(&scaled.3));

        if let Some((distinct, codes)) = (width > 1).then(|| dictionary(bits, (bits.len() / 8).min(4096))).flatten() {
            out.bytes.push(NUMBER_DICTIONARY);
            Integers::write(out, &distinct);
            Integers::write(out, &codes);
        } else if let Some((encoding, exponent, lowest, codes)) = scaled {
            out.bytes.extend([encoding, exponent]);
            out.bytes.varint(((lowest << 1) ^ (lowest >> 63)) as u64);
            Integers::write(out, &codes);
        } else {
            out.bytes.push(if singles.is_some() { SINGLES } else { DOUBLES });
            Integers::write(out, singles.as_deref().unwrap_or(bits));
        }
    }

    /// Writes packed strings and booleans.
    pub fn write_tokens(out: &mut Sections, tokens: &[&[u8]]) {
        let (distinct, codes) = dictionary(tokens, usize::MAX).expect("there is no limit");
        out.bytes.push(TOKENS);
        out.bytes.varint(distinct.len() as u64);
        out.section(distinct.into_iter().flatten().copied());
        Integers::write(out, &codes);
    }

    pub fn read(reader: &mut Reader<'_>) -> Option<Self> {
        let meaning = match reader.byte()? {
            DOUBLES => Meaning::Doubles,
            SINGLES => Meaning::Singles,
            encoding @ (BINARY | DECIMAL) => {
                let (scale, zigzag) = (scale_of(encoding, reader.byte()?)?, reader.varint()?);
                Meaning::Scaled { scale, lowest: (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64) }
            }
            NUMBER_DICTIONARY => Meaning::Numbers(Integers::read(reader)?),
            TOKENS => {
                let count = reader.count()?;
                let mut starts = Vec::with_capacity(count + 1);
                for _ in 0..count {
                    starts.push(reader.position());
                    match reader.byte()? {
                        STRING => {
                            read_string(reader)?;
                        }
                        FALSE | TRUE => {}
                        _ => return None,
                    }
                }
                starts.push(reader.position());
                Meaning::Tokens(starts)
            }
            _ => return None,
        };
        Some(Self { codes: Integers::read(reader)?, meaning })
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether every value is the same.
    pub fn is_constant(&self) -> bool {
        self.codes.width == 0 && self.len() > 0
    }

    pub fn holds_tokens(&self) -> bool {
        matches!(self.meaning, Meaning::Tokens(_))
    }

    /// Appends a number's eight bytes, or a whole token.
    #[inline(always)]
    pub fn emit(&self, bytes: &[u8], index: usize, out: &mut Vec<u8>) -> Option<()> {
        let code = self.codes.get(bytes, index);
        let number = match &self.meaning {
            Meaning::Doubles => f64::from_bits(code),
            Meaning::Singles => f32::from_bits(code as u32).into(),
            Meaning::Scaled { .. } if code == 0 => -0.0,
            Meaning::Scaled { scale, lowest } => lowest.wrapping_add(code as i64).wrapping_sub(1) as f64 / scale,
            Meaning::Numbers(distinct) => {
                f64::from_bits(distinct.get(bytes, usize::try_from(code).ok().filter(|&code| code < distinct.len())?))
            }
            Meaning::Tokens(starts) => {
                let &[start, end] = starts.get(usize::try_from(code).ok()?..)?.first_chunk()?;
                append(out, &bytes[start..], end - start);
                return Some(());
            }
        };
        out.extend_from_slice(&number.to_le_bytes());
        Some(())
    }
}

/// How many bytes [`append`] copies at once.
pub(super) const WINDOW: usize = 48;

/// Appends the first `length` bytes. Copying a fixed size and cutting back is much quicker than a call to copy a few.
#[inline(always)]
pub(super) fn append(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    match bytes.first_chunk::<WINDOW>() {
        Some(window) if length <= window.len() => {
            out.extend_from_slice(window);
            out.truncate(out.len() - window.len() + length);
        }
        _ => out.extend_from_slice(&bytes[..length]),
    }
}

/// The content of a packed string whose tag has been read.
pub(super) fn read_string<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    let length = reader.count()?;
    reader.take(length)
}
