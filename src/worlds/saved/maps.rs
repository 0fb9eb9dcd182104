//! Turning a [`SavedWorld`] from one map to another, under one lock and one commit.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use super::SavedWorld;
use crate::model::same_map;
use crate::worlds::host::Host;

/// A map that the operation has written to, while another is in hand.
pub(super) struct WrittenMap {
    name: String,
    written: BTreeSet<String>,
    recovered: BTreeSet<String>,
    /// Its Lua state, if the writes are nowhere else, as with a fixture.
    host: Option<Host>,
}

impl SavedWorld {
    /// Each map gets a new Lua state, so that no adapter answers from what it read before another map's steps.
    pub(super) fn change_map(&mut self, map: &str) {
        if same_map(&self.scripts.header.map, map) {
            return;
        }
        let mut setup = self.scripts.runtime.setup.clone();
        map.clone_into(&mut setup.map);
        let host = replace(&mut self.scripts.runtime, Host::new(setup));
        let left = WrittenMap {
            name: replace(&mut self.scripts.header.map, map.to_owned()),
            written: take(&mut self.written),
            recovered: take(&mut self.recovered),
            host: if self.folder().has_writes() { None } else { Some(host) },
        };
        if !left.written.is_empty() {
            self.set_aside.push(left);
        }

        let Some(index) = self.set_aside.iter().position(|other| same_map(&other.name, map)) else { return };
        let resumed = self.set_aside.swap_remove(index);
        self.written = resumed.written;
        self.recovered = resumed.recovered;
        if let Some(host) = resumed.host {
            self.scripts.runtime = host;
        }
    }

    /// Whether any map has had steps.
    pub(super) fn has_written(&self) -> bool {
        !self.written.is_empty() || !self.set_aside.is_empty()
    }

    /// Whether, on any map, an adapter that was taken as empty has had steps.
    pub(super) fn has_written_recovered(&self) -> bool {
        !self.recovered.is_disjoint(&self.written)
            || self.set_aside.iter().any(|map| !map.recovered.is_disjoint(&map.written))
    }
}
