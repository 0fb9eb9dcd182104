//! Luanti's own files: its settings, and its map blocks in formats 25 to 29.
//!
//! A blob may be damaged or hostile. So nothing is allocated by a number that it states, and what it inflates to is
//! capped.

mod block;
mod inventory;
mod metadata;
mod settings;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use block::{NEWEST_FORMAT, OLDEST_FORMAT, SavedBlock};
pub(crate) use inventory::item_string;
pub(crate) use metadata::{read_metadata, read_timers, write_metadata, write_timers};
pub(crate) use settings::setting;

/// Why a blob is no block.
pub(crate) type Decoded<T> = Result<T, &'static str>;

const CUT_SHORT: &str = "it is cut short";

/// What is left to read. Numbers are big-endian.
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn bytes(&mut self, length: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("it has that length"))
    }

    pub fn u8(&mut self) -> Decoded<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Decoded<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Decoded<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn short_string(&mut self) -> Decoded<&'a [u8]> {
        let length = self.u16()?;
        self.bytes(length.into())
    }

    pub fn long_string(&mut self) -> Decoded<&'a [u8]> {
        let length = self.u32()?;
        self.bytes(length as usize)
    }

    /// Without its newline.
    fn line(&mut self) -> Decoded<&'a [u8]> {
        let length = self.0.iter().position(|&byte| byte == b'\n').ok_or(CUT_SHORT)?;
        Ok(&self.bytes(length + 1)?[..length])
    }
}

/// The other direction. Every length fits its field, since all that is written was once read from such a field.
pub(crate) trait Output {
    fn u16(&mut self, number: u16);
    fn u32(&mut self, number: u32);
    fn short_string(&mut self, bytes: &[u8]);
    fn long_string(&mut self, bytes: &[u8]);
}

impl Output for Vec<u8> {
    fn u16(&mut self, number: u16) {
        self.extend(number.to_be_bytes());
    }

    fn u32(&mut self, number: u32) {
        self.extend(number.to_be_bytes());
    }

    fn short_string(&mut self, bytes: &[u8]) {
        self.u16(bytes.len() as u16);
        self.extend_from_slice(bytes);
    }

    fn long_string(&mut self, bytes: &[u8]) {
        self.u32(bytes.len() as u32);
        self.extend_from_slice(bytes);
    }
}
