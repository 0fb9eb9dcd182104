use std::io::{self, Write};

use rayon::prelude::*;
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

/// Formats items on all cores, and writes each batch, in order, while the next is being formatted.
pub(crate) fn write_in_parallel<T: Sync>(
    out: &mut (impl Write + ?Sized),
    items: &[T],
    format: impl Fn(&mut Vec<u8>, &[T]) -> io::Result<()> + Sync,
) -> io::Result<()> {
    const TASK: usize = 256;
    const TASKS: usize = 24;
    if items.len() <= TASK {
        let mut buffer = Vec::new();
        return format(&mut buffer, items).and_then(|()| out.write_all(&buffer));
    }
    let (mut ready, mut next) = (vec![Vec::new(); TASKS], vec![Vec::new(); TASKS]);
    for batch in items.chunks(TASK * TASKS).chain([&items[..0]]) {
        let mut formatted = Ok(());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let tasks = batch.par_chunks(TASK).zip(&mut next).with_max_len(1);
                formatted = tasks.try_for_each(|(items, buffer)| format(buffer, items));
            });
            ready.iter_mut().try_for_each(|buffer| out.write_all(buffer).map(|()| buffer.clear()))
        })?;
        formatted?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}
