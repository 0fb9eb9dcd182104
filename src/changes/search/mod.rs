//! Looking for a text through the history of one place.
//!
//! `text` finds it in one record. `tracker` is given each Version's changes in turn, and notes when each object came
//! and went, and when it last had the text.

mod object;
mod text;
mod tracker;

pub use text::TextMatch;
pub(crate) use text::TextSearch;
pub(crate) use tracker::{Hit, Step, Tracker};
