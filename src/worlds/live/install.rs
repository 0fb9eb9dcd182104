//! Writes the agent, with a world's adapters, where the game loads it from.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Game;
use crate::error::{Result, WorldError};
use crate::storage::durable;
use crate::worlds::script::{RUNTIME, Script};

const MOD_CONF: &str = "name = mapledger\ndescription = Lets mapledger capture and restore this world while it runs\n";

fn agent_sources() -> impl Iterator<Item = (&'static str, &'static str)> {
    RUNTIME
        .iter()
        .copied()
        .filter(|(path, _)| ["shared/", "agent/", "games/"].iter().any(|folder| path.starts_with(folder)))
}

/// Tells the agents of two releases apart.
pub(super) fn core_hash() -> String {
    let sources: String = agent_sources().map(|(_, source)| source).collect();
    blake3::hash(sources.as_bytes()).to_hex()[..16].to_owned()
}

/// Returns the agent's folder.
pub(crate) fn install(root: &Path, game: Game, adapters: &[Script]) -> Result<PathBuf> {
    if !root.is_dir() {
        return Err(WorldError::Missing(root.to_owned()).into());
    }
    let folder = game.agent_folder(root);
    let (layer, entry, modules) = match game {
        Game::Gmod => ("games/gmod", folder.join("lua/autorun/server/mapledger.lua"), folder.join("lua/mapledger")),
        Game::Luanti => ("games/luanti", folder.join("init.lua"), folder.clone()),
    };
    let mut files: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    for (path, source) in agent_sources().filter(|(path, _)| !path.starts_with("games/")) {
        files.push((modules.join(format!("{path}.lua")), source.into()));
    }
    files.push((modules.join("installed.lua"), manifest(adapters)));
    files.extend((game == Game::Luanti).then(|| (folder.join("mod.conf"), MOD_CONF.into())));
    // Last, so that a server that starts meanwhile never runs half an agent.
    files.extend(agent_sources().filter(|(path, _)| *path == layer).map(|(_, source)| (entry.clone(), source.into())));
    for (path, content) in files.iter().filter(|(path, content)| std::fs::read(path).ok().as_ref() != Some(content)) {
        durable::write(path, content)?;
    }
    Ok(folder)
}

/// All adapters are in one file, so that the agent never sees some of an install without the rest.
fn manifest(adapters: &[Script]) -> Vec<u8> {
    let mut lua =
        b"-- Written by `mapledger agent install`. Edit the project's adapters and run that again.\n".to_vec();
    lua.extend(format!("return {{ core = \"{}\", adapters = {{\n", core_hash()).bytes());
    for script in adapters {
        lua.extend(
            [b"{ name = ", &long_string(script.name.as_bytes())[..], b", hash = \"", script.hash().as_bytes()].concat(),
        );
        lua.extend([b"\", code = ", &long_string(&script.code)[..], b" },\n"].concat());
    }
    lua.extend(b"} }\n");
    lua
}

fn long_string(text: &[u8]) -> Vec<u8> {
    let level = (1..)
        .map(|length| "=".repeat(length))
        .find(|level| !text.contains_str(format!("]{level}")))
        .expect("some level is unused");
    // Lua drops a newline that follows the opening bracket, so the text's own first one survives.
    [format!("[{level}[\n").as_bytes(), text, format!("]{level}]").as_bytes()].concat()
}
