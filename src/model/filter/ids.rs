//! Matching ids, at a cost that does not grow with how many are asked for.

use foldhash::HashSet;
use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::model::id::GLOB_SYNTAX;

pub(super) fn glob(text: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(text).backslash_escape(true).build()
}

/// Ids and globs, any one of which is enough.
#[derive(Debug, Clone, Default)]
pub(super) struct IdPatterns {
    pub literals: HashSet<String>,
    /// An id may itself hold `[` or `*`, so a glob also matches the id that is spelt like it.
    pub glob_texts: HashSet<String>,
    glob_sets: Vec<GlobSet>,
}

impl IdPatterns {
    pub fn add_literals(&mut self, ids: impl Iterator<Item = String>) {
        self.literals.extend(ids);
    }

    pub fn add_globs<'a>(&mut self, globs: impl IntoIterator<Item = &'a str>) -> Result<(), globset::Error> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            if glob.contains(GLOB_SYNTAX) {
                set.add(self::glob(glob)?);
                self.glob_texts.insert(glob.to_owned());
            } else {
                self.literals.insert(glob.to_owned());
            }
        }
        let set = set.build()?;
        if !set.is_empty() {
            self.glob_sets.push(set);
        }
        Ok(())
    }

    pub fn matches(&self, id: &str) -> bool {
        self.literals.contains(id) || self.glob_texts.contains(id) || self.glob_sets.iter().any(|set| set.is_match(id))
    }
}
