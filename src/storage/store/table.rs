//! The store's tables, and the seal on each of their rows.
//!
//! Every table has the same two columns: a number, and some bytes followed by their *seal*. The seal is a hash of the
//! bytes, the table and the number, so it shows both that a row is intact and that it is the row that was asked for.

use std::collections::BTreeMap;

pub(super) const SEAL_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StoreTable {
    Catalog,
    Versions,
    Blocks,
    Operations,
    Attachments,
}

/// The content of rows, by their table and number.
pub(super) type RowContents = BTreeMap<(StoreTable, u64), Vec<u8>>;

impl StoreTable {
    pub const ALL: [Self; 5] = [Self::Catalog, Self::Versions, Self::Blocks, Self::Operations, Self::Attachments];

    pub fn name(self) -> &'static str {
        match self {
            Self::Catalog => "catalog",
            Self::Versions => "versions",
            Self::Blocks => "blocks",
            Self::Operations => "operations",
            Self::Attachments => "attachments",
        }
    }

    /// Part of the format to the letter: a file whose tables are defined in other words counts as damaged.
    pub fn definition(self) -> String {
        format!("CREATE TABLE {}(number INTEGER PRIMARY KEY, sealed BLOB)", self.name())
    }

    pub fn seal(self, number: u64, content: &[u8]) -> [u8; SEAL_BYTES] {
        let mut hasher = blake3::Hasher::new();
        hasher.update(content).update(self.name().as_bytes()).update(&number.to_le_bytes());
        *hasher.finalize().as_bytes().first_chunk().expect("a hash is longer than a seal")
    }

    /// The content of a sealed row, if it is intact and is this table's row `number`.
    pub fn unseal(self, number: u64, sealed: &[u8]) -> Option<&[u8]> {
        let (content, seal) = sealed.split_last_chunk()?;
        if self.seal(number, content) == *seal { Some(content) } else { None }
    }
}
