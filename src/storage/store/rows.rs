//! Rows of packed values, stored by column.
//!
//! A row's *shape* is its bytes with a column number in place of each leaf. Leaves under the same key path
//! share a column, where they lie grouped by shape, so the place of any row's values is known at once.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::bytes::{Reader, Sections};
use super::columns::{Column, Integers, WINDOW, append, read_string};
use crate::model::MAX_DEPTH;
use crate::model::packed::{
    ANGLE, END, FALSE, KEEP, MERGE, NIL, NUMBER, Pack, STRING, TABLE, TRUE, VECTOR, token_length,
};

/// Beyond this, as when keys are player ids, further key paths share their columns.
const MAX_COLUMNS: usize = 2048;

/// Calls `visit` with each token of a row, and whether it is a key.
#[inline]
fn tokens<'a>(mut row: &'a [u8], mut visit: impl FnMut(&'a [u8], bool)) {
    let (mut depth, mut at_key) = (0, false);
    while !row.is_empty() {
        let (token, rest) = row.split_at(token_length(row));
        let is_key = at_key && token[0] != END;
        depth += i32::from(matches!(token[0], TABLE | MERGE)) - i32::from(token[0] == END);
        at_key = !is_key && depth > 0;
        visit(token, is_key);
        row = rest;
    }
}

/// The shapes and columns of some rows, as they are found.
#[derive(Default)]
struct Layout {
    shape_of_outline: HashMap<Vec<u8>, usize>,
    /// For each shape, how many rows have it and the column of each of its leaves.
    shapes: Vec<(usize, Vec<usize>)>,
    stored_shapes: Vec<u8>,
    column_of_path: HashMap<(u64, bool), usize>,
    holds_tokens: Vec<bool>,
}

impl Layout {
    fn classify(&mut self, row: &[u8], outline: &mut Vec<u8>) -> usize {
        outline.clear();
        tokens(row, |token, is_key| match token[0] {
            _ if is_key => outline.extend_from_slice(token),
            FALSE | TRUE => outline.push(STRING),
            tag => outline.push(tag),
        });
        let shape = self.shape_of_outline.get(outline).copied().unwrap_or_else(|| {
            self.shape_of_outline.insert(outline.clone(), self.shapes.len());
            self.add_shape(row)
        });
        self.shapes[shape].0 += 1;
        shape
    }

    fn add_shape(&mut self, row: &[u8]) -> usize {
        let step = |path: u64, key: &[u8]| FixedState::default().hash_one((path, key));
        let (mut leaves, mut tables, mut path, mut field) = (Vec::new(), Vec::new(), 0, 0);
        tokens(row, |token, is_key| {
            if let (true, Some(&table)) = (is_key, tables.last()) {
                // The members of a list are alike, so they count as one path.
                path = step(table, if token[0] == NUMBER { &[] } else { token });
                return self.stored_shapes.extend_from_slice(token);
            }
            if tables.is_empty() {
                field += 1;
                path = field;
            }
            let tag = if matches!(token[0], FALSE | TRUE) { STRING } else { token[0] };
            self.stored_shapes.push(tag);
            match tag {
                TABLE | MERGE => tables.push(path),
                END => {
                    tables.pop();
                }
                _ => {}
            }
            for axis in 0..leaves_of(tag) {
                let column = self.column(step(path, &[axis]), tag == STRING);
                self.stored_shapes.varint(column as u64);
                leaves.push(column);
            }
        });
        self.stored_shapes.push(END);
        self.shapes.push((0, leaves));
        self.shapes.len() - 1
    }

    fn column(&mut self, path: u64, holds_tokens: bool) -> usize {
        let has_room = self.holds_tokens.len() < MAX_COLUMNS || self.column_of_path.contains_key(&(path, holds_tokens));
        *self.column_of_path.entry((if has_room { path } else { 0 }, holds_tokens)).or_insert_with(|| {
            self.holds_tokens.push(holds_tokens);
            self.holds_tokens.len() - 1
        })
    }
}

fn leaves_of(tag: u8) -> u8 {
    match tag {
        NUMBER | STRING => 1,
        VECTOR | ANGLE => 3,
        _ => 0,
    }
}

pub(super) fn write(out: &mut Sections, rows: &[&[u8]]) {
    let (mut layout, mut outline) = (Layout::default(), Vec::new());
    let shape_of_row: Vec<u64> = rows.iter().map(|row| layout.classify(row, &mut outline) as u64).collect();

    let mut sizes = vec![0; layout.holds_tokens.len()];
    let mut reserve = |column: usize, rows: usize| {
        sizes[column] += rows;
        (column, sizes[column] - rows)
    };
    let mut cursors: Vec<Vec<(usize, usize)>> = layout
        .shapes
        .iter()
        .map(|(rows, leaves)| leaves.iter().map(|&column| reserve(column, *rows)).collect())
        .collect();
    let empty_column = |(&size, &holds_tokens): (&usize, &bool)| match holds_tokens {
        true => (Vec::new(), vec![&[][..]; size]),
        false => (vec![0; size], Vec::new()),
    };
    let mut columns: Vec<(Vec<u64>, Vec<&[u8]>)> = sizes.iter().zip(&layout.holds_tokens).map(empty_column).collect();
    for (row, &shape) in rows.iter().zip(&shape_of_row) {
        let mut places =
            cursors[shape as usize].iter_mut().map(|(column, next)| (*column, std::mem::replace(next, *next + 1)));
        let mut place = || places.next().expect("a row has the leaves of its shape");
        tokens(row, |token, is_key| match token[0] {
            _ if is_key => {}
            STRING | FALSE | TRUE => {
                let (column, index) = place();
                columns[column].1[index] = token;
            }
            _ => {
                for &number in token[1..].as_chunks().0 {
                    let (column, index) = place();
                    columns[column].0[index] = u64::from_le_bytes(number);
                }
            }
        });
    }

    out.bytes.varint(columns.len() as u64);
    let encode = |(numbers, tokens): (Vec<u64>, Vec<&[u8]>)| {
        let mut out = Sections::default();
        if tokens.is_empty() {
            Column::write_numbers(&mut out, &numbers)
        } else {
            Column::write_tokens(&mut out, &tokens)
        }
        out
    };
    columns.into_par_iter().map(encode).collect::<Vec<_>>().into_iter().for_each(|column| out.append(column));
    out.bytes.varint(layout.shapes.len() as u64);
    out.section(layout.stored_shapes);
    Integers::write(out, &shape_of_row);
}

/// Stored rows, opened for reading. Its methods take the bytes that it was read from.
pub(super) struct Rows {
    /// Whether any row's second value is a string, which in a record is a parent.
    pub has_second_string: bool,
    columns: Vec<Column>,
    pieces: Vec<Piece>,
    literals: Vec<u8>,
    /// Each shape's pieces.
    shapes: Vec<Range<usize>>,
    /// Each row's shape, and how many rows of that shape come before it.
    rows: Vec<(u32, u32)>,
}

/// Bytes that every row of a shape has, then a leaf: its column, and the place of the shape's first row in it.
struct Piece {
    literal: Range<usize>,
    leaf: Option<(usize, usize)>,
}

impl Rows {
    /// `count` has been checked by the caller. Whatever this accepts gives well-formed packed values.
    pub fn read(reader: &mut Reader<'_>, bytes: &[u8], count: usize) -> Option<Self> {
        let columns = (0..reader.count()?).map(|_| Column::read(reader)).collect::<Option<_>>()?;
        let mut this = Self {
            has_second_string: false,
            columns,
            pieces: Vec::new(),
            literals: Vec::new(),
            shapes: Vec::new(),
            rows: Vec::new(),
        };
        for _ in 0..reader.count()? {
            this.read_shape(reader, bytes)?;
        }
        // Room for `append` to take its short cut to the last literal.
        this.literals.extend([0; WINDOW]);
        let shape_of_row = Integers::read(reader).filter(|shapes| shapes.len() == count)?;
        let mut rows_of_shape = vec![0_u32; this.shapes.len()];
        this.rows.reserve_exact(count);
        for row in 0..count {
            let shape = u32::try_from(shape_of_row.get(bytes, row)).ok()?;
            let earlier = rows_of_shape.get_mut(shape as usize)?;
            this.rows.push((shape, *earlier));
            *earlier += 1;
        }
        let mut sizes = vec![0; this.columns.len()];
        for (pieces, rows) in this.shapes.iter().zip(rows_of_shape) {
            for (column, first) in this.pieces[pieces.clone()].iter_mut().filter_map(|piece| piece.leaf.as_mut()) {
                *first = sizes[*column];
                sizes[*column] += rows as usize;
            }
        }
        this.columns
            .iter()
            .zip(sizes)
            .all(|(column, size)| column.is_constant() || column.len() == size)
            .then_some(this)
    }

    fn read_shape(&mut self, reader: &mut Reader<'_>, bytes: &[u8]) -> Option<()> {
        let (first_piece, mut literal_start) = (self.pieces.len(), self.literals.len());
        let (mut depth, mut at_key, mut values) = (0, false, 0);
        loop {
            let (start, tag) = (reader.position(), reader.byte()?);
            values += usize::from(depth == 0);
            self.has_second_string |= depth == 0 && values == 2 && tag == STRING;
            let is_key = at_key && tag != END;
            match tag {
                NUMBER if is_key => {
                    reader.take(8)?;
                }
                STRING if is_key => {
                    read_string(reader)?;
                }
                _ if is_key => return None,
                END if depth == 0 => break,
                END if at_key => depth -= 1,
                TABLE | MERGE if depth <= MAX_DEPTH => depth += 1,
                NIL | KEEP | NUMBER | STRING | VECTOR | ANGLE => {}
                _ => return None,
            }
            at_key = !is_key && depth > 0;
            // A token in a column has its own tag.
            if is_key || tag != STRING {
                self.literals.extend_from_slice(reader.since(start));
            }
            for _ in 0..if is_key { 0 } else { leaves_of(tag) } {
                let column = reader.size()?;
                self.columns.get(column).filter(|column| column.holds_tokens() == (tag == STRING))?;
                // A short constant is as good as part of the shape.
                let before = self.literals.len();
                if self.columns[column].is_constant() {
                    self.columns[column].emit(bytes, 0, &mut self.literals)?;
                    if self.literals.len() - before <= 32 {
                        continue;
                    }
                    self.literals.truncate(before);
                }
                self.pieces.push(Piece { literal: literal_start..self.literals.len(), leaf: Some((column, 0)) });
                literal_start = self.literals.len();
            }
        }
        self.pieces.push(Piece { literal: literal_start..self.literals.len(), leaf: None });
        self.shapes.push(first_piece..self.pieces.len());
        Some(())
    }

    /// Appends a row to `out`.
    #[inline]
    pub fn emit(&self, bytes: &[u8], row: usize, out: &mut Vec<u8>) -> Option<()> {
        let (shape, earlier) = self.rows[row];
        for piece in &self.pieces[self.shapes[shape as usize].clone()] {
            append(out, &self.literals[piece.literal.start..], piece.literal.len());
            if let Some((column, first)) = piece.leaf {
                self.columns[column].emit(bytes, first + earlier as usize, out)?;
            }
        }
        Some(())
    }
}
