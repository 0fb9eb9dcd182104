use std::fmt;

use crate::model::spelling::count;

/// Something that a recovery cannot save of a damaged database.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// Not even the names of its tables can be read.
    Everything,
    /// Its list of tables is damaged, so any that were on the lost part of the list.
    UnknownTables,
    /// Some of a table's rows, or all of them.
    #[non_exhaustive]
    Rows {
        /// The table's name.
        table: String,
        /// How many of its rows still read.
        kept: usize,
    },
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("every table, other addons' too, since none can be read"),
            Self::UnknownTables => f.write_str("whatever the damaged part of its schema named"),
            Self::Rows { table, kept: 0 } => write!(f, "every row of {table}"),
            Self::Rows { table, kept } => write!(f, "the damaged rows of {table}, which keeps {}", count(*kept, "row")),
        }
    }
}
