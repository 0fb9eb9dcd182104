use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// JSON allows DEL and the C1 controls raw, but a terminal acts on them.
struct EscapeAllControls;

impl Formatter for EscapeAllControls {
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if !fragment.bytes().fold(false, |found, byte| found | (byte >= 0x7f)) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|letter| match letter.is_control() {
            true => write!(out, "\\u{:04x}", u32::from(letter)),
            false => out.write_all(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}

/// Writes one value on one line.
pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, EscapeAllControls))?;
    out.write_all(b"\n")
}
