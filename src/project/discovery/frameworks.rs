//! The layouts that belong to the game or to a gamemode, and whose values alone do not tell what they are.

use std::ops::Range;

use super::declaration::Declaration;
use super::shape::Part;
use super::values::expressions;

/// The ids that the game gives to a map's own entities.
const MAP_ENTITY_IDS: Range<u32> = 1200..20_000;

expressions! {
    /// Helix and NutScript have a folder for each map, with a file for each plugin.
    PLUGIN_FILE = r"^data/(?:helix|nutscript)/[^/]+/([^/]+)/([^/]+)\.txt$";
    /// What players have dropped or own. It points at them by numbers that look like any others.
    PLAYERS_PLUGIN = r"saveitems|owner|^char|player|corpse|inventor";
}

/// Sandbox persistence. Its keys are entity indexes, which are no ids, yet its constraints refer to them.
pub(super) fn is_persistence(path: &str) -> bool {
    path.starts_with("data/persist/")
}

pub(super) fn map_in(path: &str) -> Option<Range<usize>> {
    Some(PLUGIN_FILE.captures(path)?.get(1)?.range())
}

pub(super) fn plugin(path: &str) -> Option<&str> {
    Some(PLUGIN_FILE.captures(path)?.get(2)?.as_str())
}

/// Doors have no position. They are kept by their entity's id, in a file for each map.
pub(super) fn are_doors(pattern: &str, members: &[Part<'_>]) -> bool {
    let is_door = |member: &Part<'_>| ["ownable", "locked"].iter().any(|key| member.value.get(key).is_some());
    pattern.contains("{map}")
        && members.iter().all(|member| member.key.parse().is_ok_and(|id| MAP_ENTITY_IDS.contains(&id)))
        && (pattern.contains("door") || members.iter().any(is_door))
}

pub(super) fn is_of_players(plugin: &str) -> bool {
    PLAYERS_PLUGIN.is_match(plugin)
}

/// The layout of one of Helix's own plugins, for while it has saved nothing to go by.
pub(super) fn known_layout(pattern: &str) -> Option<Declaration> {
    let plugin = plugin(pattern).filter(|_| pattern.starts_with("data/helix/"))?;
    let (objects, pos, ang) = match plugin {
        "persistence" => ("1.*", "Pos", "Angle"),
        "vendor" => ("1.*", "pos", "angles"),
        "containers" | "3dpanel" => ("1.*", "1", "2"),
        "area" => ("1.{id}", "startPosition", ""),
        "spawns" => ("1.{kind}.{kind}.*", "value", ""),
        "doors" => ("1.{id}", "", ""),
        _ => return None,
    };
    let keys = |key: &str| if key.is_empty() { Vec::new() } else { vec![key.to_owned()] };
    let mut declaration = Declaration {
        objects: objects.to_owned(),
        pos: keys(pos),
        ang: keys(ang),
        kind: (plugin == "persistence").then(|| "Class".to_owned()),
        positions: keys(if plugin == "area" { "endPosition" } else { "" }),
        ..Declaration::default()
    };
    refine(plugin, &mut declaration);
    Some(declaration)
}

/// Marks what changes in play, and what must not be shown.
pub(super) fn refine(plugin: &str, declaration: &mut Declaration) {
    match plugin {
        "containers" => {
            declaration.secret.push("5".to_owned());
            declaration.state.push("7".to_owned());
        }
        "vendor" => declaration.state.extend(["money", "items.*.2"].map(str::to_owned)),
        _ => {}
    }
}
