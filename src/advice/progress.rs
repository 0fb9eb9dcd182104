/// How far some long work has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// So many objects are read.
    Reading(usize),
    /// So many blocks of a whole map are read.
    ReadingMap(usize),
    /// A running server has yet to save its map.
    AwaitingSave,
    /// So many steps, or nodes, are done, of so many.
    Writing(usize, usize),
    /// So many Versions are verified, of so many.
    Verifying(usize, usize),
}
