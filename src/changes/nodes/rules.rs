//! Which differences between two nodes are no change.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, ByteSlice};
use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use crate::model::terrain::names::AIR;

/// Aliases may lead to aliases, and by mistake in a circle.
const MAX_ALIAS_HOPS: usize = 8;

const NATURE: [&str; 3] = ["butterflies:*", "fireflies:firefly", "fireflies:hidden_firefly"];
const STATES_OF_ONE_NODE: [&str; 4] = [
    "default:furnace{,_active}",
    "mcl_furnaces:furnace{,_active}",
    "default:chest{,_open}",
    "default:chest_locked{,_open}",
];
const PROGRESS_FIELDS: [(&str, &[&str]); 2] = [
    ("*furnace*", &["formspec", "infotext", "fuel_time", "fuel_totaltime", "src_time", "timer_elapsed"]),
    // A controller draws a new number whenever its program starts.
    ("mesecons_luacontroller:*", &["luac_id"]),
];

/// The rules as they are stored with each capture. Nodes are named by globs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeRules {
    /// Nodes that count as air.
    pub ignore: Vec<String>,
    /// Each matches nodes that count as one and the same.
    pub alike: Vec<String>,
    /// By node, the fields that are restored but are no change.
    pub volatile: BTreeMap<String, BTreeSet<String>>,
    /// From the old name of a node or an item to its new one.
    pub aliases: BTreeMap<String, String>,
}

#[derive(Default)]
pub(crate) struct CompiledRules {
    ignore: GlobSet,
    alike: GlobSet,
    volatile_nodes: GlobSet,
    /// For each of `volatile_nodes`.
    volatile_fields: Vec<BTreeSet<String>>,
    aliases: BTreeMap<String, String>,
}

/// What two names say of two nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Likeness {
    /// It is one node, whose `param2` and metadata may still differ.
    Same,
    /// Each is nature or air, so nothing about them counts.
    Nature,
    Other,
}

impl NodeRules {
    /// What holds in every project.
    pub fn built_in() -> Self {
        let volatile = PROGRESS_FIELDS.map(|(node, keys)| (node.into(), keys.iter().map(|&key| key.into()).collect()));
        Self {
            ignore: NATURE.map(String::from).into(),
            alike: STATES_OF_ONE_NODE.map(String::from).into(),
            volatile: volatile.into(),
            aliases: BTreeMap::new(),
        }
    }

    /// The rules by which to compare an `earlier` map with the one that has these.
    pub fn after(mut self, earlier: Self) -> Self {
        let present_names: BTreeSet<String> = self.aliases.values().cloned().collect();
        for (old, new) in earlier.aliases.into_iter().filter(|(old, _)| !present_names.contains(old)) {
            self.aliases.entry(old).or_insert(new);
        }
        self
    }

    pub fn compile(self) -> Result<CompiledRules, globset::Error> {
        Ok(CompiledRules {
            ignore: glob_set(&self.ignore)?,
            alike: glob_set(&self.alike)?,
            volatile_nodes: glob_set(self.volatile.keys())?,
            volatile_fields: self.volatile.into_values().collect(),
            aliases: self.aliases,
        })
    }
}

fn glob_set<'a>(globs: impl IntoIterator<Item = &'a String>) -> Result<GlobSet, globset::Error> {
    let build = |glob: &String| globset::GlobBuilder::new(glob).empty_alternates(true).build();
    GlobSet::new(globs.into_iter().map(build).collect::<Result<Vec<Glob>, _>>()?)
}

impl CompiledRules {
    /// What the game makes of a node's or an item's name when it reads it.
    pub fn present_name<'a>(&'a self, mut name: &'a BStr) -> &'a BStr {
        for _ in 0..MAX_ALIAS_HOPS {
            match name.to_str().ok().and_then(|old| self.aliases.get(old)) {
                Some(new) => name = new.as_bytes().as_bstr(),
                None => break,
            }
        }
        name
    }

    pub(super) fn likeness(&self, one: &BStr, other: &BStr) -> Likeness {
        let [one, other] = [one, other].map(|name| self.present_name(name).to_str_lossy());
        let is_nature = |name: &str| self.ignore.is_match(name);
        let counts_as_air = |name: &str| name.as_bytes() == AIR || is_nature(name);
        if counts_as_air(&one) && counts_as_air(&other) {
            // Air can hold metadata like any node.
            return if is_nature(&one) || is_nature(&other) { Likeness::Nature } else { Likeness::Same };
        }
        let share_a_group =
            || self.alike.matches(&*one).iter().any(|group| self.alike.matches(&*other).contains(group));
        if one == other || share_a_group() { Likeness::Same } else { Likeness::Other }
    }

    pub fn volatile_fields(&self, name: &BStr) -> Vec<&str> {
        let matching = self.volatile_nodes.matches(&*self.present_name(name).to_str_lossy());
        matching.into_iter().flat_map(|index| &self.volatile_fields[index]).map(String::as_str).collect()
    }
}
