use std::path::{Path, PathBuf};

use crate::model::Selection;

/// Spells every command that a hint, a warning or a page suggests, so that it acts where the user is working.
///
/// The default adds no flag.
#[derive(Debug, Clone, Default)]
pub struct CommandLine {
    folder: Option<PathBuf>,
    /// What the user selected.
    typed: Selection,
    /// The world that the command turned to. For a deploy that is its target.
    in_hand: Selection,
    version: Option<String>,
}

impl CommandLine {
    /// For a command that was given this selection, and perhaps `-C`.
    pub fn new(folder: Option<&Path>, selection: &Selection) -> Self {
        Self { folder: folder.map(Path::to_owned), typed: selection.clone(), in_hand: selection.clone(), version: None }
    }

    /// The same, for commands about another world or map.
    pub fn about(&self, world: &Selection) -> Self {
        Self { in_hand: world.clone(), ..self.clone() }
    }

    /// Names the Version in hand, as the user typed it. Without one, a suggested restore is of `latest`.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    pub(crate) fn version_in_hand(&self) -> &str {
        self.version.as_deref().unwrap_or("latest")
    }

    /// A command between backticks. `words` has spaces between them, and nothing that a shell would need quoted.
    pub(crate) fn quote(&self, words: &str) -> String {
        self.quote_words(&words.split(' ').collect::<Vec<_>>())
    }

    /// A command between backticks, with words that may hold anything.
    pub(crate) fn quote_words(&self, words: &[&str]) -> String {
        let words = self.arguments(words);
        let escaped: Vec<_> = words.iter().map(|word| shell_escape::escape(word.into())).collect();
        format!("`{}`", escaped.join(" "))
    }

    /// The program's name, `words`, and the flags that make them act in the right place.
    pub(crate) fn arguments(&self, words: &[&str]) -> Vec<String> {
        let mut arguments = vec!["mapledger".to_owned()];
        if let Some(folder) = &self.folder {
            push_option(&mut arguments, "-C", &folder.to_string_lossy());
        }
        arguments.extend(words.iter().map(|&word| word.to_owned()));
        let Selection { world, map, offline } = self.selection_for(words[0]);
        if let Some(world) = &world {
            push_option(&mut arguments, "--world", world);
        }
        if let Some(map) = &map {
            push_option(&mut arguments, "--map", map);
        }
        if offline {
            arguments.push("--offline".to_owned());
        }
        arguments
    }

    fn selection_for(&self, command: &str) -> Selection {
        match command {
            // These are about the whole project.
            "init" | "verify" | "prune" => Selection::default(),
            // These span the history, so any more flags than the user's own would hide some of it.
            "log" | "history" => self.typed.clone().offline(false),
            "agent" | "adapter" => Selection { world: self.in_hand.world.clone(), ..Selection::default() },
            _ => self.in_hand.clone(),
        }
    }

    pub(crate) fn in_hand(&self) -> &Selection {
        &self.in_hand
    }
}

fn push_option(arguments: &mut Vec<String>, flag: &str, value: &str) {
    // By itself, such a value would be taken for another flag.
    if value.starts_with('-') {
        arguments.push(format!("{flag}={value}"));
    } else {
        arguments.extend([flag.to_owned(), value.to_owned()]);
    }
}
