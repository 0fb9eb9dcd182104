//! Which key paths are reported as one fault.
//!
//! A shuffled list differs at `properties.owners[1]`, `properties.owners[2]` and so on, and a table that is keyed by
//! player differs under every key. Either is one fault, and is reported under the part that the paths have in common.

use std::collections::BTreeMap;

/// More paths than this under one property, or more properties than this for one adapter, are taken for one fault.
const MAX_PATHS_PER_PROPERTY: usize = 3;
const MAX_PROPERTIES: usize = 40;
/// The number of keys in `properties.owners`.
const PROPERTY_KEYS: usize = 2;

/// For each of one adapter's faulty paths, the path to report it under.
pub(super) fn reported_paths<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    let mut by_property: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in paths {
        by_property.entry(prefix(path, PROPERTY_KEYS)).or_default().push(path);
    }
    let mut reported = BTreeMap::new();
    for group in by_property.values() {
        let for_whole_group = if by_property.len() > MAX_PROPERTIES {
            Some(prefix(group[0], 1))
        } else if group.len() > MAX_PATHS_PER_PROPERTY {
            Some(shared_prefix(group[0], group))
        } else {
            None
        };
        for &path in group {
            let under = for_whole_group.unwrap_or_else(|| list_or_self(path, group));
            reported.insert(path.to_owned(), under.to_owned());
        }
    }
    reported
}

/// The list's path if the group's paths part at its members, and otherwise the path itself.
fn list_or_self<'a>(path: &'a str, group: &[&str]) -> &'a str {
    let shared = shared_prefix(path, group);
    if path[shared.len()..].starts_with('[') { shared } else { path }
}

/// As many of the path's keys as all of its group start with.
fn shared_prefix<'a>(path: &'a str, group: &[&str]) -> &'a str {
    let mut keys = PROPERTY_KEYS;
    while prefix(path, keys) != path && group.iter().all(|other| prefix(other, keys + 1) == prefix(path, keys + 1)) {
        keys += 1;
    }
    prefix(path, keys)
}

/// The first `keys` keys of a path, or all of a shorter one.
fn prefix(path: &str, keys: usize) -> &str {
    path.match_indices(['.', '[']).nth(keys - 1).map_or(path, |(end, _)| &path[..end])
}
