//! Writes JSON that is safe to print, and long lists of it on all cores.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// JSON allows DEL and the C1 controls raw, but a terminal acts on them.
struct EscapeAllControls;

impl Formatter for EscapeAllControls {
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        // `fold` has no early exit, unlike `any`, so the compiler can check many bytes at once.
        if !fragment.bytes().fold(false, |found, byte| found | (byte >= 0x7f)) {
            return out.write_all(fragment.as_bytes());
        }
        for letter in fragment.chars() {
            if letter.is_control() {
                write!(out, "\\u{:04x}", u32::from(letter))?;
            } else {
                out.write_all(letter.encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        Ok(())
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
    const ITEMS_PER_TASK: usize = 256;
    const TASKS_PER_BATCH: usize = 24;
    if items.len() <= ITEMS_PER_TASK {
        let mut buffer = Vec::new();
        format(&mut buffer, items)?;
        return out.write_all(&buffer);
    }
    let mut ready = vec![Vec::new(); TASKS_PER_BATCH];
    let mut next = vec![Vec::new(); TASKS_PER_BATCH];
    // Each round writes the batch before its own, so an empty batch at the end writes the last one.
    for batch in items.chunks(ITEMS_PER_TASK * TASKS_PER_BATCH).chain([&items[..0]]) {
        let mut formatted = Ok(());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let tasks = batch.par_chunks(ITEMS_PER_TASK).zip(&mut next).with_max_len(1);
                formatted = tasks.try_for_each(|(items, buffer)| format(buffer, items));
            });
            for buffer in &mut ready {
                out.write_all(buffer)?;
                buffer.clear();
            }
            io::Result::Ok(())
        })?;
        formatted?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}
