//! Lists of unsigned integers, which is what every column comes down to.
//!
//! The lowest value is stored once as the *base*, and each value as its distance from that, in as few bytes as the
//! largest distance needs. The bytes are split into *planes*: the lowest byte of every distance, then the second byte
//! of every distance, and so on. High bytes hardly vary, so zstd shrinks their planes to almost nothing.

use super::bytes::{ByteReader, Sections};
use crate::model::packed::Pack;

/// Where a list lies in a block's bytes. Any one value is read without decoding the rest.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    count: usize,
    base: u64,
    /// The number of planes.
    width: usize,
    /// The position of the first plane.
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

    pub fn read(reader: &mut ByteReader<'_>) -> Option<Self> {
        let count = reader.size()?;
        let base = reader.varint()?;
        let width = usize::from(reader.byte()?);
        if width > size_of::<u64>() {
            return None;
        }
        let start = reader.position();
        reader.take(count.checked_mul(width)?)?;
        Some(Self { count, base, width, start })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are values, and all are the same.
    pub fn is_constant(&self) -> bool {
        self.width == 0 && self.count > 0
    }

    /// The value at `index`, which must be below the length. `bytes` is what the list was read from.
    #[inline(always)]
    pub fn get(&self, bytes: &[u8], index: usize) -> u64 {
        let plane = |plane: usize| u64::from(bytes[self.start + plane * self.count + index]) << (8 * plane);
        // The common widths are spelt out, since a loop of so few turns costs more than its work.
        let distance = match self.width {
            0 => 0,
            1 => plane(0),
            2 => plane(0) | plane(1),
            3 => plane(0) | plane(1) | plane(2),
            width => (0..width).map(plane).sum(),
        };
        self.base.wrapping_add(distance)
    }
}

/// How many bytes each of these values takes when they are stored together.
pub(super) fn width_of(values: &[u64]) -> usize {
    let lowest = values.iter().min().unwrap_or(&0);
    let highest = values.iter().max().unwrap_or(&0);
    let bits = u64::BITS - (highest - lowest).leading_zeros();
    bits.div_ceil(8) as usize
}
