//! Many packed records in a few large buffers, with an index that is sorted by id.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::record::{Record, RecordRef};

/// Records fill buffers of about this size, so that a large world never has to be copied to grow.
const CHUNK_BYTES: usize = 1 << 20;

/// A set of records, sorted by id and held compactly. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct Records(Arc<RecordsBuilder>);

/// Collects packed records in any order.
#[derive(Default)]
pub(crate) struct RecordsBuilder {
    chunks: Vec<Chunk>,
    spans: Vec<RecordSpan>,
}

#[derive(Default)]
struct Chunk {
    ids: String,
    bodies: Vec<u8>,
}

/// Where one record lies in the chunks.
#[derive(Clone)]
struct RecordSpan {
    chunk: u32,
    id: Range<u32>,
    body: Range<u32>,
}

impl RecordSpan {
    #[inline]
    fn id<'a>(&self, chunks: &'a [Chunk]) -> &'a str {
        &chunks[self.chunk as usize].ids[self.id.start as usize..self.id.end as usize]
    }

    #[inline]
    fn record<'a>(&self, chunks: &'a [Chunk]) -> RecordRef<'a> {
        let body = &chunks[self.chunk as usize].bodies[self.body.start as usize..self.body.end as usize];
        RecordRef { id: self.id(chunks), body }
    }
}

impl RecordsBuilder {
    /// For about so many records. A large set starts with a whole chunk, which then never has to move.
    pub fn expecting(records: usize) -> Self {
        let chunk = Chunk { ids: String::new(), bodies: Vec::with_capacity(CHUNK_BYTES.min(records * 256)) };
        Self { chunks: vec![chunk], spans: Vec::with_capacity(records) }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn push(&mut self, record: RecordRef<'_>) {
        if self.chunks.last().is_none_or(|chunk| chunk.bodies.len() + record.body.len() > CHUNK_BYTES) {
            let capacity = if self.chunks.is_empty() { 0 } else { CHUNK_BYTES };
            self.chunks.push(Chunk { ids: String::new(), bodies: Vec::with_capacity(capacity) });
        }
        let index = self.chunks.len() - 1;
        let Chunk { ids, bodies } = &mut self.chunks[index];
        let id_start = ids.len() as u32;
        let body_start = bodies.len() as u32;
        ids.push_str(record.id);
        bodies.extend_from_slice(record.body);
        let id = id_start..ids.len() as u32;
        let body = body_start..bodies.len() as u32;
        self.spans.push(RecordSpan { chunk: index as u32, id, body });
    }

    /// Adds what another builder has collected, without copying its bytes.
    pub fn append(&mut self, other: Self) {
        let shift = self.chunks.len() as u32;
        self.spans.extend(other.spans.into_iter().map(|span| RecordSpan { chunk: span.chunk + shift, ..span }));
        self.chunks.extend(other.chunks);
    }

    /// Sorts the records. The error is an id that was pushed twice.
    pub fn finish(mut self) -> Result<Records, String> {
        let chunks = &self.chunks;
        if !self.spans.is_sorted_by(|a, b| a.id(chunks) < b.id(chunks)) {
            self.spans.sort_by(|a, b| a.id(chunks).cmp(b.id(chunks)));
            if let Some(pair) = self.spans.windows(2).find(|pair| pair[0].id(chunks) == pair[1].id(chunks)) {
                return Err(pair[0].id(chunks).to_owned());
            }
        }
        Ok(Records(Arc::new(self)))
    }
}

impl Records {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.spans.is_empty()
    }

    /// The record with this id.
    pub fn get(&self, id: &str) -> Option<Record> {
        self.find(id).map(RecordRef::unpack)
    }

    /// The records, by id.
    pub fn iter(&self) -> impl Iterator<Item = Record> {
        self.packed().map(RecordRef::unpack)
    }

    /// The ids, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.spans.iter().map(|span| span.id(&self.0.chunks))
    }

    /// Collects records whose ids are known to differ, as those taken from other sets do.
    pub(crate) fn of<'a>(records: impl IntoIterator<Item = RecordRef<'a>>) -> Self {
        let mut builder = RecordsBuilder::default();
        for record in records {
            builder.push(record);
        }
        builder.finish().expect("the ids are distinct")
    }

    pub(crate) fn packed(&self) -> impl ExactSizeIterator<Item = RecordRef<'_>> + Clone {
        self.0.spans.iter().map(|span| span.record(&self.0.chunks))
    }

    #[inline]
    pub(crate) fn at(&self, index: usize) -> RecordRef<'_> {
        self.0.spans[index].record(&self.0.chunks)
    }

    pub(crate) fn index_of(&self, id: &str) -> Option<usize> {
        self.0.spans.binary_search_by(|span| span.id(&self.0.chunks).cmp(id)).ok()
    }

    pub(crate) fn find(&self, id: &str) -> Option<RecordRef<'_>> {
        self.index_of(id).map(|index| self.at(index))
    }

    pub(crate) fn contains(&self, id: &str) -> bool {
        self.index_of(id).is_some()
    }

    /// The records of one adapter.
    pub(crate) fn of_adapter(&self, adapter: &str) -> impl ExactSizeIterator<Item = RecordRef<'_>> + use<'_> {
        let bound = |end: char| {
            let limit = format!("{adapter}{end}");
            self.0.spans.partition_point(|span| span.id(&self.0.chunks) < limit.as_str())
        };
        // `;` is the character after `:`.
        (bound(':')..bound(';')).map(|index| self.at(index))
    }

    /// The records of one adapter whose ids `later` lacks.
    pub(crate) fn missing_from<'a>(
        &'a self,
        later: &'a Self,
        adapter: &str,
    ) -> impl Iterator<Item = RecordRef<'a>> + use<'a> {
        let mut later = later.of_adapter(adapter).peekable();
        self.of_adapter(adapter).filter(move |old| {
            // Both sides are sorted by id, so one pass over each is enough.
            while later.next_if(|new| new.id < old.id).is_some() {}
            later.next_if(|new| new.id == old.id).is_none()
        })
    }

    /// The indexes of the records in the order in which they were pushed, such as that of a file's lines.
    pub(crate) fn arrival_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_key(|&index| (self.0.spans[index].chunk, self.0.spans[index].id.start));
        order
    }
}

impl PartialEq for Records {
    fn eq(&self, other: &Self) -> bool {
        self.packed().eq(other.packed())
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
