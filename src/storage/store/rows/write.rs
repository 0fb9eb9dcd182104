//! Takes rows apart into shapes and columns.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::leaf_count;
use crate::model::packed::{END, FALSE, MERGE, NUMBER, Pack, STRING, TABLE, TRUE, token_length};
use crate::storage::store::bytes::Sections;
use crate::storage::store::columns::{write_numbers, write_tokens};
use crate::storage::store::integers::Integers;

/// Beyond this, as when keys are player ids, further key paths share their columns.
const MAX_COLUMNS: usize = 2048;
/// The key path under which they do.
const OVERFLOW_PATH: u64 = 0;

/// Writes the columns, the shapes, and which shape each row has.
pub fn write(out: &mut Sections, rows: &[&[u8]]) {
    let mut layout = RowLayout::default();
    let shape_of_row: Vec<u64> = rows.iter().map(|row| layout.add_row(row) as u64).collect();
    let columns = layout.fill_columns(rows, &shape_of_row);

    out.bytes.varint(columns.len() as u64);
    let encoded: Vec<Sections> = columns.into_par_iter().map(ColumnValues::encode).collect();
    for column in encoded {
        out.append(column);
    }
    out.bytes.varint(layout.shapes.len() as u64);
    out.section(layout.stored_shapes);
    Integers::write(out, &shape_of_row);
}

/// Calls `visit` with each token of a row, and whether it is a table's key.
///
/// A token is a tag with its content. A table is an opening token, its keys and values in turn, and an `END`.
#[inline]
fn visit_tokens<'a>(mut row: &'a [u8], mut visit: impl FnMut(&'a [u8], bool)) {
    let mut depth = 0;
    let mut expects_key = false;
    while !row.is_empty() {
        let (token, rest) = row.split_at(token_length(row));
        let is_key = expects_key && token[0] != END;
        depth += i32::from(matches!(token[0], TABLE | MERGE)) - i32::from(token[0] == END);
        expects_key = !is_key && depth > 0;
        visit(token, is_key);
        row = rest;
    }
}

/// A value's tag as a shape has it. Booleans go into the same columns as strings, so that a flag makes no new shape.
#[inline]
fn shape_tag(token: &[u8]) -> u8 {
    match token[0] {
        FALSE | TRUE => STRING,
        tag => tag,
    }
}

/// A key path is only ever compared, so a hash stands for it. A collision would merely make two paths share a column.
fn child_path(path: u64, key: &[u8]) -> u64 {
    FixedState::default().hash_one((path, key))
}

/// The shapes and columns of some rows, numbered in the order that they are found.
#[derive(Default)]
struct RowLayout {
    /// An outline is a shape without its column numbers, which is quicker to work out for each row.
    shape_of_outline: HashMap<Vec<u8>, usize>,
    /// The last row's outline, kept so that its room is used again.
    outline: Vec<u8>,
    shapes: Vec<ShapeUse>,
    /// The shapes as they are stored, one after another.
    stored_shapes: Vec<u8>,
    column_of_key: HashMap<ColumnKey, usize>,
    /// For each column, whether it holds tokens rather than numbers.
    holds_tokens: Vec<bool>,
}

/// How many rows have a shape, and where their leaves go.
struct ShapeUse {
    row_count: usize,
    column_of_leaf: Vec<usize>,
}

/// What the leaves of one column have in common.
#[derive(PartialEq, Eq, Hash)]
struct ColumnKey {
    path: u64,
    holds_tokens: bool,
}

/// Where one leaf of a shape's next row goes.
struct LeafCursor {
    column: usize,
    index: usize,
}

impl RowLayout {
    /// Counts a row, and gives the number of its shape.
    fn add_row(&mut self, row: &[u8]) -> usize {
        self.outline.clear();
        visit_tokens(row, |token, is_key| {
            if is_key {
                self.outline.extend_from_slice(token);
            } else {
                self.outline.push(shape_tag(token));
            }
        });
        let shape = match self.shape_of_outline.get(&self.outline) {
            Some(&shape) => shape,
            None => {
                let shape = self.add_shape(row);
                self.shape_of_outline.insert(self.outline.clone(), shape);
                shape
            }
        };
        self.shapes[shape].row_count += 1;
        shape
    }

    /// Stores the shape of a row that is the first to have it, and gives its number.
    fn add_shape(&mut self, row: &[u8]) -> usize {
        let mut column_of_leaf = Vec::new();
        // The paths of the tables that the token is in, outermost first.
        let mut open_tables = Vec::new();
        let mut path = 0;
        let mut top_level_values = 0;
        visit_tokens(row, |token, is_key| {
            if is_key && let Some(&table) = open_tables.last() {
                // The members of a list are alike, so they count as one path.
                path = child_path(table, if token[0] == NUMBER { &[] } else { token });
                self.stored_shapes.extend_from_slice(token);
                return;
            }
            if open_tables.is_empty() {
                // A row's own values have no keys, so their position is their path.
                top_level_values += 1;
                path = top_level_values;
            }
            let tag = shape_tag(token);
            self.stored_shapes.push(tag);
            if matches!(tag, TABLE | MERGE) {
                open_tables.push(path);
            } else if tag == END {
                open_tables.pop();
            }
            for axis in 0..leaf_count(tag) {
                let column =
                    self.column_for(ColumnKey { path: child_path(path, &[axis]), holds_tokens: tag == STRING });
                self.stored_shapes.varint(column as u64);
                column_of_leaf.push(column);
            }
        });
        self.stored_shapes.push(END);
        self.shapes.push(ShapeUse { row_count: 0, column_of_leaf });
        self.shapes.len() - 1
    }

    fn column_for(&mut self, mut key: ColumnKey) -> usize {
        if self.holds_tokens.len() >= MAX_COLUMNS && !self.column_of_key.contains_key(&key) {
            key.path = OVERFLOW_PATH;
        }
        *self.column_of_key.entry(key).or_insert_with_key(|key| {
            self.holds_tokens.push(key.holds_tokens);
            self.holds_tokens.len() - 1
        })
    }

    /// Copies each leaf of each row to its place in its column.
    fn fill_columns<'a>(&self, rows: &[&'a [u8]], shape_of_row: &[u64]) -> Vec<ColumnValues<'a>> {
        // Each leaf of each shape gets a run of its column, with one place for each row of that shape.
        let mut column_lengths = vec![0; self.holds_tokens.len()];
        let mut cursors_of_shape = Vec::with_capacity(self.shapes.len());
        for shape in &self.shapes {
            let mut cursors = Vec::with_capacity(shape.column_of_leaf.len());
            for &column in &shape.column_of_leaf {
                cursors.push(LeafCursor { column, index: column_lengths[column] });
                column_lengths[column] += shape.row_count;
            }
            cursors_of_shape.push(cursors);
        }

        let mut columns = Vec::with_capacity(column_lengths.len());
        for (length, &holds_tokens) in column_lengths.into_iter().zip(&self.holds_tokens) {
            columns.push(ColumnValues::blank(length, holds_tokens));
        }
        for (row, &shape) in rows.iter().zip(shape_of_row) {
            copy_leaves(row, &mut cursors_of_shape[shape as usize], &mut columns);
        }
        columns
    }
}

/// Copies a row's leaves to where its shape's cursors point, and moves those on.
#[inline]
fn copy_leaves<'a>(row: &'a [u8], cursors: &mut [LeafCursor], columns: &mut [ColumnValues<'a>]) {
    let mut cursors = cursors.iter_mut();
    visit_tokens(row, |token, is_key| {
        if is_key {
            return;
        }
        if shape_tag(token) == STRING {
            let cursor = cursors.next().expect("a row has the leaves of its shape");
            columns[cursor.column].tokens[cursor.index] = token;
            cursor.index += 1;
            return;
        }
        // After any other tag come only doubles: one, three or none.
        for &number in token[1..].as_chunks().0 {
            let cursor = cursors.next().expect("a row has the leaves of its shape");
            columns[cursor.column].numbers[cursor.index] = u64::from_le_bytes(number);
            cursor.index += 1;
        }
    });
}

/// A column that is being filled. One of the two lists is empty.
struct ColumnValues<'a> {
    /// The bits of doubles.
    numbers: Vec<u64>,
    tokens: Vec<&'a [u8]>,
}

impl ColumnValues<'_> {
    fn blank(length: usize, holds_tokens: bool) -> Self {
        if holds_tokens {
            Self { numbers: Vec::new(), tokens: vec![&[]; length] }
        } else {
            Self { numbers: vec![0; length], tokens: Vec::new() }
        }
    }

    fn encode(self) -> Sections {
        let mut out = Sections::default();
        if self.tokens.is_empty() {
            write_numbers(&mut out, &self.numbers);
        } else {
            write_tokens(&mut out, &self.tokens);
        }
        out
    }
}
