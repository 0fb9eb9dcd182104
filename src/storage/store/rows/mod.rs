//! Rows of packed values, stored by column.
//!
//! Most objects differ only in their numbers and strings, so a row is taken apart into those *leaves* and its *shape*,
//! which is all the rest: its tags and keys, with a column's number in place of each leaf.
//!
//! ```text
//! rows                       shapes                      column 0   column 1
//! { hp = 5, name = "a" }     0: { hp = #0, name = #1 }   5          "a"
//! { hp = 7 }                 1: { hp = #0 }              9          "b"
//! { hp = 9, name = "b" }     0                           7
//! ```
//!
//! Each shape is stored once. Leaves under the same key path share a column, since they are alike and so compress
//! well. In a column they lie grouped by shape, as 5 and 9 come before 7 above. A row's leaf is therefore at the start
//! of its shape's group plus the number of earlier rows of that shape, and any row can be read without the others.

mod read;
mod write;

pub(super) use read::StoredRows;
pub(super) use write::write;

use crate::model::packed::{ANGLE, NUMBER, STRING, VECTOR};

/// How many leaves a value with this tag has. In a shape, `STRING` stands for booleans too.
fn leaf_count(tag: u8) -> u8 {
    match tag {
        NUMBER | STRING => 1,
        VECTOR | ANGLE => 3,
        _ => 0,
    }
}
