//! Which of a server's stores the project covers, and taking in the others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::call::Call;
use super::{Answer, Selection, Workspace};
use crate::changes::stored::SourceKind;
use crate::error::{Error, Result};
use crate::project::{FoundStore, Hooks, PassReason, PassedOver, WorldConfig, declared_stores, name_stores};
use crate::worlds::World;
use crate::worlds::live::Game;

/// What a Garry's Mod server has saved, sorted by whether the project captures it.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The stores that an adapter or a declaration covers.
    pub covered: Vec<FoundStore>,
    /// What looks like placed things, and is not covered.
    pub uncovered: Vec<FoundStore>,
    /// What was not taken for a store, and why.
    pub passed_over: Vec<PassedOver>,
    /// The ids of the stores that this call has added. They are among the covered ones.
    pub added: Vec<String>,
    /// Whether its world is a live one, whose agent has yet to be given them.
    #[serde(skip)]
    pub is_world_live: bool,
}

impl Workspace {
    /// Looks through the selected world's saved data for placed things. It takes no lock, and changes nothing.
    pub fn survey(&self, selection: &Selection) -> Result<Answer<Coverage>> {
        self.answer(selection, |call| call.coverage())
    }

    /// The same, and adds the stores that are not covered to the project file.
    pub fn add_stores(&self, selection: &Selection) -> Result<Answer<Coverage>> {
        self.answer(selection, |call| {
            let mut coverage = call.coverage()?;
            if !coverage.uncovered.is_empty() {
                let mut edit = call.project()?.edit(call.world()?)?;
                edit.add_stores(&coverage.uncovered)?;
                edit.save()?;
            }
            coverage.added = coverage.uncovered.iter().map(|store| store.id.clone()).collect();
            coverage.covered.append(&mut coverage.uncovered);
            Ok(coverage)
        })
    }
}

impl Call<'_> {
    fn coverage(&mut self) -> Result<Coverage> {
        let (project, world) = (self.project()?, self.world()?);
        if world.game != Game::Gmod {
            let hint = "A Luanti mod's data needs an adapter: see `mapledger adapter list`.";
            return Err(Error::usage("a survey knows the stores of Garry's Mod alone", hint));
        }
        let discovery = project.discover(world)?;
        self.warnings.extend(discovery.warnings);
        let adapters = self.adapters_in_host()?;
        let mut declared = declared_stores(world);
        let is_written = |id: &&String| !declared.iter().any(|store| store.id == **id) && !world.lists_adapter(id);
        let written: Vec<String> = adapters.keys().filter(is_written).cloned().collect();

        let mut coverage = Coverage { is_world_live: world.live, ..Coverage::default() };
        let mut readings = Vec::new();
        for mut store in discovery.stores {
            let covering =
                world.declaration_covering(&store).or_else(|| self.reader_of(world, &store, &written, &mut readings));
            if let Some(id) = covering {
                store.id = id;
                coverage.covered.push(store);
            } else if world.ignores(&store) {
                coverage.passed_over.push(PassedOver::new(store.kind, &store.source, PassReason::Ignored));
            } else {
                coverage.uncovered.push(store);
            }
        }
        name_stores(&mut coverage.uncovered, adapters.into_keys());
        // A store that is declared is covered, though it be empty now or like none that would be found.
        let is_declared = |passed: &PassedOver| declared.iter().any(|store| store.source == passed.source);
        coverage.passed_over.extend(discovery.passed_over.into_iter().filter(|passed| !is_declared(passed)));
        coverage.passed_over.sort_by_key(|passed| passed.reason);
        declared.retain(|store| !coverage.covered.iter().any(|covered| covered.id == store.id));
        coverage.covered.extend(declared);
        Ok(coverage)
    }

    /// The one of the `written` adapters that reads the store when it captures the store's fullest map.
    fn reader_of(
        &self,
        world: &WorldConfig,
        store: &FoundStore,
        written: &[String],
        readings: &mut Vec<Reading>,
    ) -> Option<String> {
        let (map, _) = store.maps.iter().max_by_key(|(_, objects)| **objects)?;
        if !readings.iter().any(|reading| reading.map == *map) {
            // One that fails covers nothing.
            readings.extend(written.iter().filter_map(|id| self.reading(world, id, map).ok()));
        }
        let has_read = |reading: &&Reading| match store.kind {
            SourceKind::Table => reading.tables.iter().any(|table| table.eq_ignore_ascii_case(&store.source)),
            SourceKind::File => store.files.iter().any(|file| reading.files.contains(Path::new(file))),
        };
        readings.iter().find(has_read).map(|reading| reading.adapter.clone())
    }

    fn reading(&self, world: &WorldConfig, adapter: &str, map: &str) -> Result<Reading> {
        let hooks = Hooks { printer: Arc::new(|_| {}), ..self.hooks.clone() };
        let mut saved = self.project()?.saved_world(world, map, &hooks)?.fixtures(self.fixtures(world)?);
        saved.reset_scratch();
        let (captured, sources) = saved.noting_sources(|saved| saved.read(&[adapter.to_owned()]));
        captured?;
        Ok(Reading {
            adapter: adapter.to_owned(),
            map: map.to_owned(),
            files: sources.found,
            tables: saved.tables_read(),
        })
    }
}

/// What one adapter read to capture one map.
struct Reading {
    adapter: String,
    map: String,
    files: BTreeSet<PathBuf>,
    tables: Vec<String>,
}
