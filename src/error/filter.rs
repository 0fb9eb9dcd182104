//! The one way to build a [`Filter`] that can fail. The model cannot name [`Error`], so it is here.

use super::{Error, Result};
use crate::model::filter::Filter;

impl Filter {
    /// Selects objects and resources whose full id matches a glob.
    pub fn id(self, glob: &str) -> Result<Self> {
        let hint = "Put a backslash before `[`, `{`, `*` or `?` to mean the character itself.";
        self.glob(glob).map_err(|error| Error::usage(error.to_string(), hint))
    }
}
