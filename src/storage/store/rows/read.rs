//! Puts rows together again from their shapes and columns.
//!
//! Each shape is parsed once, into *pieces*: some bytes that all its rows have, then one leaf. Building a row is then
//! only copying, piece by piece.

use std::ops::Range;

use super::leaf_count;
use crate::model::MAX_DEPTH;
use crate::model::packed::{ANGLE, END, KEEP, MERGE, NIL, NUMBER, STRING, TABLE, VECTOR};
use crate::storage::store::bytes::{ByteReader, COPY_WINDOW, append_prefix};
use crate::storage::store::columns::Column;
use crate::storage::store::integers::Integers;

/// A record's row starts with its type and then its parent.
const PARENT_FIELD: usize = 2;
/// A longer constant stays in its column, or a block with many shapes would hold a copy of it for each.
const MAX_INLINED_BYTES: usize = 32;

/// Stored rows, opened for reading. Its methods take the bytes that it was read from.
#[derive(Default)]
pub struct StoredRows {
    /// False only if no row has a parent. The header's row and patches are looked at too, so true proves nothing.
    pub may_have_parents: bool,
    columns: Vec<Column>,
    /// For each shape, its range of `pieces`.
    shapes: Vec<Range<usize>>,
    pieces: Vec<ShapePiece>,
    /// The bytes that the pieces refer to.
    literals: Vec<u8>,
    rows: Vec<RowPosition>,
}

struct ShapePiece {
    /// The range of `literals` that comes before the leaf.
    literal: Range<usize>,
    /// `None` in a shape's last piece.
    leaf: Option<LeafRun>,
}

/// Where one leaf of a shape has its values: one for each row of the shape, from `start` on.
struct LeafRun {
    column: usize,
    start: usize,
}

struct RowPosition {
    shape: u32,
    /// How many rows of that shape come before it.
    rank: u32,
}

impl StoredRows {
    /// Opens `count` rows. The caller has checked that `count` is safe to allocate for.
    ///
    /// Whatever this accepts gives well-formed packed values, so code that reads those need not check them again.
    pub fn read(reader: &mut ByteReader<'_>, bytes: &[u8], count: usize) -> Option<Self> {
        let mut stored = Self::default();
        for _ in 0..reader.count()? {
            stored.columns.push(Column::read(reader)?);
        }
        for _ in 0..reader.count()? {
            stored.read_shape(reader, bytes)?;
        }
        // Padding, so that `append_prefix` can take its short cut for the last literals too.
        stored.literals.extend([0; COPY_WINDOW]);

        let shape_of_row = Integers::read(reader)?;
        if shape_of_row.len() != count {
            return None;
        }
        let rows_of_shape = stored.rank_rows(shape_of_row, bytes)?;
        stored.locate_leaves(&rows_of_shape)?;
        Some(stored)
    }

    /// Checks one shape, and cuts it into pieces.
    fn read_shape(&mut self, reader: &mut ByteReader<'_>, bytes: &[u8]) -> Option<()> {
        let first_piece = self.pieces.len();
        let mut depth = 0;
        let mut expects_key = false;
        let mut top_level_values = 0;
        loop {
            let start = reader.position();
            let tag = reader.byte()?;
            if expects_key && tag != END {
                skip_key(reader, tag)?;
                self.literals.extend_from_slice(reader.since(start));
                expects_key = false;
                continue;
            }
            if depth == 0 {
                top_level_values += 1;
                self.may_have_parents |= top_level_values == PARENT_FIELD && tag == STRING;
            }
            match tag {
                END if depth == 0 => break,
                END if expects_key => depth -= 1,
                TABLE | MERGE if depth <= MAX_DEPTH => depth += 1,
                NIL | KEEP | NUMBER | STRING | VECTOR | ANGLE => {}
                _ => return None,
            }
            expects_key = depth > 0;
            // A string or a boolean has its own tag in its column.
            if tag != STRING {
                self.literals.push(tag);
            }
            for _ in 0..leaf_count(tag) {
                self.add_leaf(reader.size()?, tag, bytes)?;
            }
        }
        self.end_piece(None);
        self.shapes.push(first_piece..self.pieces.len());
        Some(())
    }

    fn add_leaf(&mut self, column: usize, tag: u8, bytes: &[u8]) -> Option<()> {
        let values = self.columns.get(column)?;
        if values.holds_tokens() != (tag == STRING) {
            return None;
        }
        // A short value that every row has becomes part of the literal, which saves a lookup for each row.
        if values.is_constant() {
            let length_before = self.literals.len();
            values.emit(bytes, 0, &mut self.literals)?;
            if self.literals.len() - length_before <= MAX_INLINED_BYTES {
                return Some(());
            }
            self.literals.truncate(length_before);
        }
        // The start is known only once the rows are counted.
        self.end_piece(Some(LeafRun { column, start: 0 }));
        Some(())
    }

    /// Makes a piece of the literals since the last piece.
    fn end_piece(&mut self, leaf: Option<LeafRun>) {
        let start = self.pieces.last().map_or(0, |piece| piece.literal.end);
        self.pieces.push(ShapePiece { literal: start..self.literals.len(), leaf });
    }

    /// Works out each row's position, and gives how many rows each shape has.
    fn rank_rows(&mut self, shape_of_row: Integers, bytes: &[u8]) -> Option<Vec<u32>> {
        let mut rows_of_shape = vec![0; self.shapes.len()];
        self.rows.reserve_exact(shape_of_row.len());
        for row in 0..shape_of_row.len() {
            let shape = u32::try_from(shape_of_row.get(bytes, row)).ok()?;
            let seen = rows_of_shape.get_mut(shape as usize)?;
            self.rows.push(RowPosition { shape, rank: *seen });
            *seen += 1;
        }
        Some(rows_of_shape)
    }

    /// Gives each leaf its run of its column, in the writer's order. `None` if the runs do not fill the columns.
    fn locate_leaves(&mut self, rows_of_shape: &[u32]) -> Option<()> {
        let mut lengths = vec![0; self.columns.len()];
        for (pieces, &row_count) in self.shapes.iter().zip(rows_of_shape) {
            for leaf in self.pieces[pieces.clone()].iter_mut().filter_map(|piece| piece.leaf.as_mut()) {
                leaf.start = lengths[leaf.column];
                lengths[leaf.column] += row_count as usize;
            }
        }
        // A constant column may have been inlined, and gives its value at any index.
        let is_filled =
            self.columns.iter().zip(lengths).all(|(column, length)| column.is_constant() || column.len() == length);
        is_filled.then_some(())
    }

    /// Appends a row to `out`.
    #[inline]
    pub fn emit(&self, bytes: &[u8], row: usize, out: &mut Vec<u8>) -> Option<()> {
        let RowPosition { shape, rank } = self.rows[row];
        for piece in &self.pieces[self.shapes[shape as usize].clone()] {
            append_prefix(out, &self.literals[piece.literal.start..], piece.literal.len());
            if let Some(leaf) = &piece.leaf {
                self.columns[leaf.column].emit(bytes, leaf.start + rank as usize, out)?;
            }
        }
        Some(())
    }
}

/// Reads past the content of a key. `None` if no key can have this tag.
fn skip_key(reader: &mut ByteReader<'_>, tag: u8) -> Option<()> {
    match tag {
        NUMBER => reader.take(size_of::<f64>())?,
        STRING => reader.string()?,
        _ => return None,
    };
    Some(())
}
