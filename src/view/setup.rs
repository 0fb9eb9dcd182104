//! What `init` and `agent install` did, as text.

use super::Text;
use crate::model::spelling::count;
use crate::model::terrain::MAP_ADAPTER;
use crate::project::PROJECT_FILE;
use crate::workspace::AgentInstall;
use crate::{Game, Survey};

pub(crate) fn survey(text: &mut Text, survey: &Survey) {
    let found = match survey.game {
        Some(Game::Gmod) => "a Garry's Mod server",
        Some(Game::Luanti) => "a Luanti world",
        None => "neither sv.db nor world.mt",
    };
    text.line(format_args!("Found {found} in {}", survey.folder.display()));
    let width = survey.maps.iter().map(|map| map.name.chars().count()).max().unwrap_or(0);
    text.list(survey.maps.iter().filter(|map| !map.counts.is_empty()), |text, map| {
        let counts: Vec<String> = map.counts.iter().map(|(objects, noun)| count(*objects, noun)).collect();
        text.plain(format_args!("  {:width$}  {}", map.name, counts.join(", ")));
    });
    let mut written: Vec<String> = survey.adapters.iter().map(ToString::to_string).collect();
    written.extend((!survey.stores.is_empty()).then(|| count(survey.stores.len(), "declared store")));
    let written = if written.is_empty() { "no adapter".to_owned() } else { written.join(", ") };
    text.line(format_args!("Wrote {PROJECT_FILE}, with {written}."));
    let heading = format!("Declared ({} says what was passed over)", text.command_line.quote("survey"));
    super::stores::list(text, &heading, &survey.stores);
    super::adapters::shipped(text, &survey.shipped);

    let line = &text.command_line;
    let next = match survey.game {
        Some(Game::Gmod) => line.quote("capture"),
        Some(Game::Luanti) if survey.adapters.contains(&MAP_ADAPTER) => {
            let [capture, install] = ["capture", "agent install"].map(|command| line.quote(command));
            format!("{capture}. To restore while the server runs, {install} and restart it")
        }
        Some(Game::Luanti) => {
            format!("{}, restart the server, then {}", line.quote("agent install"), line.quote("capture"))
        }
        None => format!("{} writes a first adapter", line.quote("adapter new ID")),
    };
    text.line(format_args!("Next: {next}"));
}

pub(crate) fn agent(text: &mut Text, install: &AgentInstall) {
    let adapters = count(install.adapters, "adapter");
    text.line(format_args!("Installed the agent and {adapters} in {}", install.folder.display()));
    if install.loaded {
        text.line("The running server has loaded them.");
    } else {
        text.line("Start or restart the server to load it.");
    }
    if !install.is_world_live {
        text.line("Set live = true for this world in mapledger.toml to go through it.");
    }
}
