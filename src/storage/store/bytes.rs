//! The bytes of a block on their way out of the store, and into it.

/// Reads stored bytes without trusting them: every length is checked against what is left.
///
/// Each method gives `None` if the bytes run out or make no sense, which callers pass up as "damaged".
pub(super) struct ByteReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> ByteReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.position
    }

    /// What has been read from position `start` on.
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.bytes[start..self.position]
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes[self.position..].get(..length)?;
        self.position += length;
        Some(taken)
    }

    /// An LEB128 number: seven bits to a byte, lowest first, with the top bit set on all bytes but the last.
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// A varint that is used as a length or an index.
    #[inline]
    pub fn size(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    /// A varint that counts things of at least one byte each.
    ///
    /// It cannot be more than the bytes that are left, so it is safe to allocate for even if it is damaged.
    pub fn count(&mut self) -> Option<usize> {
        self.size().filter(|&count| count <= self.remaining())
    }

    /// The content of a packed string whose tag has been read.
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }
}

/// Bytes to compress, with the places where one kind of data gives way to another.
///
/// zstd starts a new table of byte frequencies after a flush. Flushing at each break gives every large section a
/// table that fits it, in place of one table for a mixture.
#[derive(Default)]
pub(super) struct Sections {
    pub bytes: Vec<u8>,
    /// Positions in `bytes`, ascending.
    pub breaks: Vec<usize>,
}

impl Sections {
    /// Below this many bytes, a table of its own costs a section more than it saves.
    const WORTH_A_TABLE: usize = 400;

    /// Appends bytes of one kind, set off by breaks if there are enough of them.
    pub fn section(&mut self, bytes: impl IntoIterator<Item = u8>) {
        let start = self.bytes.len();
        self.bytes.extend(bytes);
        if self.bytes.len() - start < Self::WORTH_A_TABLE {
            return;
        }
        let last_break = self.breaks.last().copied().unwrap_or(0);
        if start - last_break >= Self::WORTH_A_TABLE {
            self.breaks.push(start);
        }
        self.breaks.push(self.bytes.len());
    }

    pub fn append(&mut self, other: Self) {
        self.breaks.extend(other.breaks.iter().map(|position| position + self.bytes.len()));
        self.bytes.extend(other.bytes);
    }
}

/// How many bytes [`append_prefix`] copies at once.
pub(super) const COPY_WINDOW: usize = 48;

/// Appends the first `length` of `bytes`.
///
/// Rows are put together from pieces of a few bytes. Copying a fixed size compiles to a few instructions, so copying
/// too much and cutting back is much quicker than a call to `memcpy` for the exact length.
#[inline(always)]
pub(super) fn append_prefix(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    match bytes.first_chunk::<COPY_WINDOW>() {
        Some(window) if length <= COPY_WINDOW => {
            out.extend_from_slice(window);
            out.truncate(out.len() - COPY_WINDOW + length);
        }
        _ => out.extend_from_slice(&bytes[..length]),
    }
}
