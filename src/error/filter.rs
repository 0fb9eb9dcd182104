//! The ways to build a [`Filter`] that can fail. The model cannot name [`Error`], so they are here.

use super::{Error, Result};
use crate::model::filter::Filter;

impl Filter {
    /// Selects objects and resources whose full id matches a glob.
    pub fn id(self, glob: &str) -> Result<Self> {
        self.ids([glob])
    }

    /// As [`Filter::id`] for each of many globs, which are then matched all at once.
    pub fn ids<'a>(self, globs: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let hint = "Put a backslash before `[`, `{`, `*` or `?` to mean the character itself.";
        self.globs(globs).map_err(|error| Error::usage(error.to_string(), hint))
    }
}
