/// Spells the commands that hints and warnings name.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CommandLine {}

impl CommandLine {
    /// `mapledger` and `words`, between backticks.
    pub(crate) fn quote(&self, words: &str) -> String {
        format!("`mapledger {words}`")
    }
}
