//! A block: what one snapshot changes in another. A keyframe is a block with no base.
//!
//! Each row that a chain of blocks creates gets the next *slot*, and later blocks name rows by slot.
//! Slot 0 holds the snapshot's header, under the empty id.

use std::io::{Read, Write};

use super::bytes::{Reader, Sections};
use super::rows::{self, Rows};
use crate::model::RecordRef;
use crate::model::packed::Pack;

/// The room that ids may take for each byte that holds them: beyond any real id, short of exhausting memory.
const MAX_ID_GROWTH: usize = 128;

/// A block to write. Slots are in ascending order, and created rows in order of id.
#[derive(Default)]
pub(super) struct Draft<'a> {
    pub base: Option<u64>,
    pub removed: Vec<u32>,
    pub patched: Vec<(u32, Vec<u8>)>,
    pub created: Vec<RecordRef<'a>>,
}

/// A stored block, opened for reading.
pub(super) struct Block {
    pub removed: Vec<u32>,
    pub patched: Vec<u32>,
    ids: String,
    id_ends: Vec<u32>,
    /// The created rows, then the patches.
    rows: Rows,
    bytes: Vec<u8>,
}

impl Draft<'_> {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.patched.is_empty() && self.created.is_empty()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Sections::default();
        write_slots(&mut out, self.removed.iter().copied());
        write_slots(&mut out, self.patched.iter().map(|(slot, _)| *slot));
        write_ids(&mut out, &self.created);
        let bodies = self.created.iter().map(|record| record.body);
        rows::write(
            &mut out,
            &bodies.chain(self.patched.iter().map(|(_, patch)| patch.as_slice())).collect::<Vec<_>>(),
        );

        let mut stored = Vec::new();
        stored.varint(self.base.unwrap_or(0));
        compress(&out, stored).expect("compressing into memory cannot fail")
    }
}

fn compress(sections: &Sections, out: Vec<u8>) -> std::io::Result<Vec<u8>> {
    // A small block takes no time at any level, and most blocks are small.
    let level = match sections.bytes.len() {
        ..16_000 => 15,
        16_000..2_000_000 => 7,
        _ => 1,
    };
    let mut encoder = zstd::Encoder::new(out, level)?;
    encoder.set_pledged_src_size(Some(sections.bytes.len() as u64))?;
    let mut start = 0;
    for &end in &sections.breaks {
        encoder.write_all(&sections.bytes[start..end])?;
        encoder.flush()?;
        start = end;
    }
    encoder.write_all(&sections.bytes[start..])?;
    encoder.finish()
}

fn decompress(frame: &[u8]) -> Option<Vec<u8>> {
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    // The stated size is allocated at once only while it is plausible; past that, memory follows real output.
    if size <= frame.len().saturating_mul(64) {
        return zstd::bulk::decompress(frame, size).ok();
    }
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(frame).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn write_slots(out: &mut Sections, slots: impl ExactSizeIterator<Item = u32>) {
    out.bytes.varint(slots.len() as u64);
    let (mut gaps, mut next) = (Vec::new(), 0);
    for slot in slots {
        gaps.varint((slot - next).into());
        next = slot + 1;
    }
    out.section(gaps);
}

fn read_slots(reader: &mut Reader<'_>) -> Option<Vec<u32>> {
    let mut next = 0_u32;
    (0..reader.count()?)
        .map(|_| {
            let slot = next.checked_add(reader.varint()?.try_into().ok()?)?;
            next = slot.checked_add(1)?;
            Some(slot)
        })
        .collect()
}

/// Each id is how much it shares with the one before, the length of the rest, and the rest.
fn write_ids(out: &mut Sections, records: &[RecordRef<'_>]) {
    let (mut lengths, mut endings, mut previous) = (Vec::new(), Vec::new(), &[][..]);
    for id in records.iter().map(|record| record.id.as_bytes()) {
        let shared = id.iter().zip(previous).take(MAX_ID_GROWTH - 1).take_while(|(a, b)| a == b).count();
        lengths.push(shared as u8);
        lengths.varint((id.len() - shared) as u64);
        endings.extend_from_slice(&id[shared..]);
        previous = id;
    }
    out.bytes.varint(records.len() as u64);
    out.bytes.varint(lengths.len() as u64);
    out.section(lengths);
    out.section(endings);
}

fn read_ids(reader: &mut Reader<'_>) -> Option<(String, Vec<u32>)> {
    let (count, size) = (reader.count()?, reader.count()?);
    let mut lengths = Reader::new(reader.take(size)?);
    let (mut ids, mut ends, mut previous) = (Vec::with_capacity(16 * count), Vec::with_capacity(count), 0..0);
    for _ in 0..count {
        let shared = usize::from(lengths.byte()?);
        if shared > previous.len() || shared >= MAX_ID_GROWTH {
            return None;
        }
        ids.extend_from_within(previous.start..previous.start + shared);
        ids.extend_from_slice(reader.take(lengths.size()?)?);
        previous = previous.end..ids.len();
        ends.push(u32::try_from(ids.len()).ok()?);
    }
    let ids = String::from_utf8(ids).ok()?;
    ends.iter().all(|&end| ids.is_char_boundary(end as usize)).then_some((ids, ends))
}

impl Block {
    /// The number of the block that this one builds on, which is read without opening it.
    pub fn base(stored: &[u8]) -> Option<u64> {
        Reader::new(stored).varint().filter(|&base| base != 0)
    }

    pub fn decode(stored: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(stored);
        reader.varint()?;
        Self::open(decompress(reader.take(reader.remaining())?)?)
    }

    pub(super) fn open(bytes: Vec<u8>) -> Option<Self> {
        let mut reader = Reader::new(&bytes);
        let (removed, patched) = (read_slots(&mut reader)?, read_slots(&mut reader)?);
        let (ids, id_ends) = read_ids(&mut reader)?;
        let rows = Rows::read(&mut reader, &bytes, id_ends.len() + patched.len())?;
        (reader.remaining() == 0).then_some(Self { removed, patched, ids, id_ends, rows, bytes })
    }

    pub fn created(&self) -> usize {
        self.id_ends.len()
    }

    pub fn names_parents(&self) -> bool {
        self.rows.has_second_string
    }

    /// How many rows it removes, patches or creates.
    pub fn size(&self) -> usize {
        self.removed.len() + self.patched.len() + self.created()
    }

    #[inline]
    pub fn id(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |before| self.id_ends[before]);
        &self.ids[start as usize..self.id_ends[row] as usize]
    }

    /// Which created row has this id.
    pub fn row_of(&self, id: &str) -> Option<usize> {
        let (mut low, mut high) = (0, self.created());
        while low < high {
            let middle = low.midpoint(high);
            if self.id(middle) < id { low = middle + 1 } else { high = middle }
        }
        (low < self.created() && self.id(low) == id).then_some(low)
    }

    #[inline]
    pub fn emit_created(&self, row: usize, out: &mut Vec<u8>) -> Option<()> {
        self.rows.emit(&self.bytes, row, out)
    }

    /// Applies the block's `index`th patch to `row`.
    pub fn patch(&self, index: usize, row: &mut Vec<u8>, scratch: &mut [Vec<u8>; 2]) -> Option<()> {
        scratch.iter_mut().for_each(Vec::clear);
        let [patch, patched] = scratch;
        self.rows.emit(&self.bytes, self.created() + index, patch)?;
        super::patch::apply(row, patch, patched);
        std::mem::swap(row, patched);
        Some(())
    }
}
