//! What a user is told beside a result or an error.
//!
//! A [`Hint`] is a next step and a [`Warning`] is something to know. Both are values, so that each front end can
//! offer its own way to act on them: a terminal prints a command where a page would show a button. Their
//! `Display` is the terminal's wording, in which [`CommandLine`] spells every command.

mod command_line;
mod hint;
mod warning;

pub use command_line::CommandLine;
pub use hint::Hint;
pub(crate) use hint::sentences;
pub use warning::Warning;
