use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::{MapScope, Selection};

/// The commands that `--all-maps` widens.
const ALL_MAPS_COMMANDS: [&str; 8] = ["capture", "watch", "status", "diff", "plan", "restore", "undo", "tag"];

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
    /// The filters and flags that shaped the user's plan. Without them, a suggested one would write more.
    plan_flags: Arc<[String]>,
    /// Where the Version in hand was to be deployed.
    deploy_target: Option<String>,
}

impl CommandLine {
    /// For a command that was given this selection, and perhaps `-C`.
    pub fn new(folder: Option<&Path>, selection: &Selection) -> Self {
        Self {
            folder: folder.map(Path::to_owned),
            typed: selection.clone(),
            in_hand: selection.clone(),
            ..Self::default()
        }
    }

    /// The same, for commands about another world or map.
    pub fn about(&self, world: &Selection) -> Self {
        Self { in_hand: world.clone(), ..self.clone() }
    }

    /// Names the Version in hand, as the user typed it. Without one, a suggested restore is of `latest`.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Gives a suggested restore or deploy these filters and flags, as the user typed them.
    pub fn plan_flags(self, flags: Vec<String>) -> Self {
        Self { plan_flags: flags.into(), ..self }
    }

    /// Says that the Version in hand is being deployed to this world, and not restored.
    pub fn deploying_to(self, world: impl Into<String>) -> Self {
        Self { deploy_target: Some(world.into()), ..self }
    }

    /// The user's restore, as a deploy between these worlds.
    pub(crate) fn quote_deploy(&self, from: &str, to: &str) -> String {
        let source = Selection { world: Some(from.to_owned()), ..self.in_hand.clone() };
        self.about(&source).deploying_to(to).quote_plan(None)
    }

    /// The user's restore or deploy with `--recover`. For any other command it is a whole restore.
    pub(crate) fn quote_recovery(&self) -> String {
        // A deploy has turned to its target, but its `--world` is where the Version comes from.
        let selection = if self.deploy_target.is_some() { &self.typed } else { &self.in_hand };
        self.about(selection).quote_plan(Some("--recover"))
    }

    fn quote_plan(&self, further_flag: Option<&str>) -> String {
        let version = self.version.as_deref().unwrap_or("latest");
        let mut words = match &self.deploy_target {
            Some(world) => vec!["deploy", version, "--to", world],
            None => vec!["restore", version],
        };
        words.extend(self.plan_flags.iter().map(String::as_str));
        words.extend(further_flag);
        self.quote_words(&words)
    }

    /// A command between backticks. `words` has spaces between them, and nothing that a shell would need quoted.
    pub(crate) fn quote(&self, words: &str) -> String {
        self.quote_words(&words.split(' ').collect::<Vec<_>>())
    }

    /// A command between backticks, with words that may hold anything.
    pub(crate) fn quote_words(&self, words: &[&str]) -> String {
        format!("`{}`", self.spell(words))
    }

    /// A command as a shell takes it.
    pub(crate) fn spell(&self, words: &[&str]) -> String {
        let words = self.arguments(words);
        let escaped: Vec<_> = words.iter().map(|word| shell_escape::escape(word.into())).collect();
        escaped.join(" ")
    }

    /// The program's name, `words`, and the flags that make them act in the right place.
    pub(crate) fn arguments(&self, words: &[&str]) -> Vec<String> {
        let mut arguments = vec!["mapledger".to_owned()];
        if let Some(folder) = &self.folder {
            push_option(&mut arguments, "-C", &folder.to_string_lossy());
        }
        arguments.extend(words.iter().map(|&word| word.to_owned()));
        let Selection { world, map, offline, scope } = self.selection_for(words[0]);
        if let Some(world) = &world {
            push_option(&mut arguments, "--world", world);
        }
        if let Some(map) = &map {
            push_option(&mut arguments, "--map", map);
        } else if scope == MapScope::All && ALL_MAPS_COMMANDS.contains(&words[0]) {
            arguments.push("--all-maps".to_owned());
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

/// Adds a flag and its value to a command.
pub(crate) fn push_option(arguments: &mut Vec<String>, flag: &str, value: &str) {
    // By itself, such a value would be taken for another flag.
    if value.starts_with('-') {
        arguments.push(format!("{flag}={value}"));
    } else {
        arguments.extend([flag.to_owned(), value.to_owned()]);
    }
}
