//! Tests that need Chromium, a second build, or real servers' files. `tests/run` runs them.

#[path = "../common/mod.rs"]
mod common;

mod install;
mod page;
mod real_data;
