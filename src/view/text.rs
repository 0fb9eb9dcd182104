//! Text for a terminal. All content passes through [`clean`], so styles are the only escapes in it.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::Style;

use crate::advice::CommandLine;
use crate::model::Secrets;
use crate::model::spelling::is_unprintable;

/// How many lines of a list are shown without `--all`.
const SHOWN_LINES: usize = 30;

pub(crate) mod styles {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const BOLD: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const ADDED: Style = AnsiColor::Green.on_default();
    pub const REMOVED: Style = AnsiColor::Red.on_default();
    pub const CHANGED: Style = AnsiColor::Yellow.on_default();
    pub const REFUSED: Style = AnsiColor::Magenta.on_default().bold();
    pub const ERROR: Style = AnsiColor::Red.on_default().bold();
    pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    pub const NOTE: Style = AnsiColor::Cyan.on_default();
}

/// Spells out control characters, and the marks that would reorder a line.
pub(super) fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars()
        .map(|letter| if is_unprintable(letter) { letter.escape_default().to_string() } else { letter.to_string() })
        .collect()
}

#[derive(Debug)]
pub(crate) struct Text {
    content: String,
    /// Whether long lists and long values are shown in full.
    pub is_unabridged: bool,
    /// Spells the commands that it suggests.
    pub command_line: CommandLine,
    /// Masks the values that it shows.
    pub(super) secrets: Secrets,
}

impl Text {
    pub fn new(is_unabridged: bool, command_line: CommandLine) -> Self {
        Self { content: String::new(), is_unabridged, command_line, secrets: Secrets::default() }
    }

    pub fn add(&mut self, style: Style, content: impl Display) -> &mut Self {
        write!(self.content, "{style}{}{style:#}", clean(&content.to_string())).expect("a String takes any text");
        self
    }

    pub fn plain(&mut self, content: impl Display) -> &mut Self {
        self.add(styles::PLAIN, content)
    }

    pub fn end(&mut self) -> &mut Self {
        self.content.push('\n');
        self
    }

    pub fn line(&mut self, content: impl Display) -> &mut Self {
        self.plain(content).end()
    }

    /// A line such as `Warning: ...`.
    pub fn labelled(&mut self, style: Style, label: &str, content: impl Display) -> &mut Self {
        self.add(style, format_args!("{label}:")).plain(" ").line(content)
    }

    /// At most `length` characters of `content`, unless unabridged.
    pub fn shorten(&self, content: impl Display, length: usize) -> String {
        let mut content = content.to_string();
        if !self.is_unabridged
            && let Some((end, _)) = content.char_indices().nth(length)
        {
            content.replace_range(end.., "...");
        }
        content
    }

    /// Writes a line for each of the first few items, and says how many more there are.
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut line: impl FnMut(&mut Self, T)) {
        let mut items = items.into_iter();
        for item in items.by_ref().take(if self.is_unabridged { usize::MAX } else { SHOWN_LINES }) {
            line(self, item);
            self.end();
        }
        let more = items.count();
        if more > 0 {
            self.add(styles::FAINT, format_args!("  ... and {more} more; --all shows them")).end();
        }
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }
}
