//! Reads stored bytes without trusting them: every length is checked against what is left.

pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.position
    }

    /// What has been read from `start` on.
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

    #[inline]
    pub fn size(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    /// A number of things that each take at least one of the remaining bytes, and so safe to allocate for.
    pub fn count(&mut self) -> Option<usize> {
        self.size().filter(|&count| count <= self.remaining())
    }
}

/// Bytes to compress, with the places where their statistics change.
#[derive(Default)]
pub(super) struct Sections {
    pub bytes: Vec<u8>,
    pub breaks: Vec<usize>,
}

impl Sections {
    /// Below this, a table of its own costs a section more than it saves.
    const WORTH_A_TABLE: usize = 400;

    pub fn section(&mut self, bytes: impl IntoIterator<Item = u8>) {
        let start = self.bytes.len();
        self.bytes.extend(bytes);
        if self.bytes.len() - start >= Self::WORTH_A_TABLE {
            let since_last = start - self.breaks.last().unwrap_or(&0);
            self.breaks.extend((since_last >= Self::WORTH_A_TABLE).then_some(start));
            self.breaks.push(self.bytes.len());
        }
    }

    pub fn append(&mut self, other: Self) {
        self.breaks.extend(other.breaks.iter().map(|at| at + self.bytes.len()));
        self.bytes.extend(other.bytes);
    }
}
