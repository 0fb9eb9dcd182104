//! Whether a server's DarkRP keeps its data in MySQL, so that its tables in `sv.db` are not the game's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::advice::Warning;

/// The bundled adapters that read DarkRP's tables.
pub(super) const ADAPTERS: [&str; 2] = ["darkrp_doors", "darkrp_spawns"];
/// What they read besides the tables that have a map.
pub(super) const JOINED_TABLES: [&str; 1] = ["darkrp_jobspawn"];

/// What opens and closes each kind of text in GLua that is not code. A longer opener comes before its prefix.
const NOT_CODE: [(&str, &str); 7] =
    [("--[[", "]]"), ("--[=[", "]=]"), ("--", "\n"), ("//", "\n"), ("/*", "*/"), ("\"", "\""), ("'", "'")];

/// What to warn of at each use of an adapter in this server's folder, by its id.
pub(super) fn caveats(folder: &Path) -> BTreeMap<String, Warning> {
    let Some(file) = mysql_setting(folder) else { return BTreeMap::new() };
    ADAPTERS.iter().map(|&adapter| (adapter.to_owned(), Warning::DarkRpUsesMySql(file.clone()))).collect()
}

/// The settings file that turns MySQL on, if one does.
pub(super) fn mysql_setting(folder: &Path) -> Option<PathBuf> {
    let addons = entries(&folder.join("addons")).chain([folder.to_owned()]);
    let overrides = settings(addons.map(|addon| addon.join("lua/darkrp_config")), "mysql.lua");
    let gamemodes = entries(&folder.join("gamemodes"));
    let defaults = settings(gamemodes.map(|gamemode| gamemode.join("gamemode/config")), "_mysql.lua");
    // DarkRP runs the addon's file after its own.
    let deciding = if overrides.is_empty() { defaults } else { overrides };
    deciding.into_iter().find(|(_, is_on)| *is_on).map(|(file, _)| file)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// What each file of this name in these folders sets `EnableMySQL` to, where it does.
fn settings(folders: impl Iterator<Item = PathBuf>, name: &str) -> BTreeMap<PathBuf, bool> {
    let mut settings = BTreeMap::new();
    for file in folders.flat_map(|folder| entries(&folder)) {
        if file.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))
            && let Ok(source) = fs::read(&file)
            && let Some(is_on) = last_setting(&code_of(&source))
        {
            settings.insert(file, is_on);
        }
    }
    settings
}

/// Whatever is not plainly off counts as on, since only the game can work an expression out.
fn last_setting(code: &[u8]) -> Option<bool> {
    let after_name = code.split_str("EnableMySQL").skip(1);
    let assigned = after_name.filter_map(|rest| rest.trim_start().strip_prefix(b"="));
    let value = assigned.filter(|value| !value.starts_with(b"=")).last()?.trim_start();
    Some(!value.starts_with(b"false") && !value.starts_with(b"nil"))
}

/// GLua source with a space for each comment and string.
fn code_of(mut source: &[u8]) -> Vec<u8> {
    let mut code = Vec::new();
    while let Some((&first, rest)) = source.split_first() {
        match NOT_CODE.iter().find(|(opener, _)| source.starts_with_str(opener)) {
            Some((opener, closer)) => {
                code.push(b' ');
                source = source[opener.len()..].split_once_str(closer).map_or(&[], |(_, after)| after);
            }
            None => {
                code.push(first);
                source = rest;
            }
        }
    }
    code
}
