//! Finds the map's name in each file's path, so that files which differ in nothing else make one pattern.

use std::collections::{BTreeMap, HashMap};

use regex::Regex;

use super::frameworks;
use super::map_names::{MapNames, is_map_like};
use super::values::expressions;

expressions! {
    /// What is a part of a map's own name, though it follows another map's.
    VERSION = r"^[_.-]([a-z]{0,5}[0-9]|(final|fix(ed)?|night|day|winter|snow|remake|redux|old|new|beta|alpha|edit|test)([_.-]|$))";
    PLACEHOLDER = r"\\\{(map|kind|id)\\\}";
}

pub(super) struct MapFile {
    pub path: String,
    pub map: String,
}

/// The files of each pattern, and those with no map in their path.
#[derive(Default)]
pub(super) struct Sorted {
    pub patterns: BTreeMap<String, Vec<MapFile>>,
    pub others: Vec<String>,
}

/// One way to read a path.
struct Split<'a> {
    pattern: String,
    map: &'a str,
    /// Whether something follows the map in its name, apart from the ending.
    has_suffix: bool,
}

/// How many paths can be read as one pattern.
#[derive(Default, Clone, Copy)]
struct Support {
    all: usize,
    likely: usize,
    known: usize,
}

pub(super) fn sort(paths: &[String], names: &MapNames) -> Sorted {
    let splits: Vec<Vec<Split<'_>>> = paths.iter().map(|path| splits(path, names)).collect();
    let mut supports: HashMap<&str, Support> = HashMap::new();
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    for split in splits.iter().flatten() {
        let support = supports.entry(&split.pattern).or_default();
        support.all += 1;
        support.likely += usize::from(names.is_likely(split.map));
        support.known += usize::from(names.is_known(split.map));
        *mentions.entry(split.map).or_default() += 1;
    }

    let mut sorted = Sorted::default();
    for (path, splits) in paths.iter().zip(&splits) {
        let support = |split: &Split<'_>| supports[split.pattern.as_str()];
        let widest = splits.iter().map(|split| support(split).all).max().unwrap_or(0);
        // A name that only looks like a map's needs another beside it, or a second mention.
        let credible = splits
            .iter()
            .filter(|split| support(split).likely > 0 || support(split).all > 1 || mentions[split.map] > 1);
        let best = credible.max_by_key(|split| {
            let Support { all, likely, known } = support(split);
            let is_suffix_shared = split.has_suffix && all > 1 && (2 * all > widest || mentions[split.map] > 1);
            let length = split.map.len() as isize;
            (
                known,
                likely > 0,
                !is_loose(&split.pattern),
                is_suffix_shared,
                all,
                if is_suffix_shared { -length } else { length },
            )
        });
        match best {
            Some(split) => {
                let file = MapFile { path: path.clone(), map: split.map.to_owned() };
                sorted.patterns.entry(split.pattern.clone()).or_default().push(file);
            }
            None => sorted.others.push(path.clone()),
        }
    }
    sorted
}

/// Whether it fits any addon's file at the top of `data/`.
pub(super) fn is_loose(pattern: &str) -> bool {
    pattern.starts_with("data/{map}.")
}

fn splits<'a>(path: &'a str, names: &MapNames) -> Vec<Split<'a>> {
    let split = |start: usize, end: usize, has_suffix| Split {
        pattern: format!("{}{{map}}{}", &path[..start], &path[end..]),
        map: &path[start..end],
        has_suffix,
    };
    if let Some(range) = frameworks::map_in(path) {
        return vec![split(range.start, range.end, false)];
    }
    let mut found = Vec::new();
    let mut offset = 0;
    for (depth, segment) in path.split('/').enumerate() {
        let is_file = offset + segment.len() == path.len();
        let stem = segment.rsplit_once('.').filter(|_| is_file).map_or(segment, |(stem, _)| stem);
        let has_page = frameworks::is_persistence(path);
        let ends = stem.match_indices(['_', '-', '.']).map(|(end, _)| end);
        let ends = ends.filter(|&end| has_page || !VERSION.is_match(&stem[end..]));
        for end in ends.chain((!has_page || names.is_known(stem)).then_some(stem.len())) {
            for (start, _) in stem[..end].char_indices() {
                let name = &stem[start..end];
                // Without a separator before it, a prefix such as `de_` is the end of too many words.
                let is_set_off = start == 0 || !stem.as_bytes()[start - 1].is_ascii_alphanumeric();
                let is_distinct =
                    is_set_off || names.is_known(name) || ["gm_", "ttt_"].iter().any(|p| name.starts_with(p));
                let is_lookalike = is_file && depth > 1 && name == stem && is_map_like(name);
                if names.is_likely(name) && is_distinct || is_lookalike || has_page && start == 0 {
                    found.push(split(offset + start, offset + end, end < stem.len()));
                }
            }
        }
        offset += segment.len() + 1;
    }
    // The game looks for its files in lower case.
    found.retain(|split| !split.map.contains(|letter: char| letter.is_ascii_uppercase()));
    found
}

/// What a pattern's files match. Its first group is the map.
pub(super) fn expression(pattern: &str) -> Option<Regex> {
    let wildcard = |found: &regex::Captures<'_>| if &found[1] == "map" { "([^/]+)" } else { "[^/]+" };
    Regex::new(&format!("^{}$", PLACEHOLDER.replace_all(&regex::escape(pattern), wildcard))).ok()
}

/// Whether each of `paths` is a file of the pattern.
pub(crate) fn matches_pattern(pattern: &str, paths: &[String]) -> bool {
    expression(&pattern.replace('\\', "/")).is_some_and(|pattern| paths.iter().all(|path| pattern.is_match(path)))
}
