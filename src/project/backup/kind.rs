//! What a file is, by its first bytes, since a backup may have any name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::storage::local::beside;

/// How SQLite names the files that it keeps beside a database, and that hold part of its state.
pub(super) const COMPANIONS: [&str; 2] = ["-wal", "-journal"];

/// Where each kind's mark stands, and what it is.
const MARKS: [(usize, &[u8], FileKind); 10] = [
    (0, b"SQLite format 3\0", FileKind::Database),
    (0, b"PK\x03\x04", FileKind::Zip),
    (0, b"PK\x05\x06", FileKind::Zip),
    (0, b"\x1f\x8b", FileKind::OtherArchive),
    (0, b"BZh", FileKind::OtherArchive),
    (0, b"\xfd7zXZ", FileKind::OtherArchive),
    (0, b"\x28\xb5\x2f\xfd", FileKind::OtherArchive),
    (0, b"7z\xbc\xaf", FileKind::OtherArchive),
    (0, b"Rar!", FileKind::OtherArchive),
    (257, b"ustar", FileKind::OtherArchive),
];
const HEAD_BYTES: u64 = 262;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    Database,
    Zip,
    OtherArchive,
    Other,
}

impl FileKind {
    /// A pipe is left unread, for whoever reads it next.
    pub fn of_file(path: &Path) -> Self {
        if !path.is_file() {
            return Self::Other;
        }
        File::open(path).map_or(Self::Other, Self::of)
    }

    pub fn of(content: impl Read) -> Self {
        let mut head = Vec::new();
        // What cannot be read has no mark. If its name makes it a backup, reading it in earnest gives the error.
        drop(content.take(HEAD_BYTES).read_to_end(&mut head));
        let mark = MARKS.iter().find(|(offset, mark, _)| head.get(*offset..).is_some_and(|at| at.starts_with(mark)));
        mark.map_or(Self::Other, |(.., kind)| *kind)
    }
}

pub(crate) fn is_database_or_zip(path: &Path) -> bool {
    matches!(FileKind::of_file(path), FileKind::Database | FileKind::Zip)
}

/// Whether SQLite keeps `file` beside `database`.
pub(crate) fn is_beside_database(file: &Path, database: &Path) -> bool {
    COMPANIONS.into_iter().chain(["-shm"]).any(|suffix| file == beside(database, suffix))
}
