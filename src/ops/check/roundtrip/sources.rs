//! Takes an adapter's files and tables away, or spoils them, to see whether its captures follow.

use std::path::PathBuf;

use bstr::ByteSlice;
use serde_json::Value as Json;

use super::{RoundTrip, tolerating_adapter};
use crate::changes::diff::diff;
use crate::error::Result;
use crate::model::Snapshot;
use crate::model::spelling::with_slashes;
use crate::ops::check::kinds::FindingKind;
use crate::ops::check::swaps::shifted_ids;
use crate::storage::format::foreign::{is_compressed, parse_json};
use crate::storage::format::lzma::compress;
use crate::worlds::saved::Sources;

/// With a file for each object, the first few stand for all.
const MOST_SOURCES: usize = 8;

enum Source {
    File(PathBuf, Vec<u8>),
    Table(String),
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::File(path, _) => with_slashes(path),
            Self::Table(name) => format!("the table {name}"),
        }
    }
}

impl RoundTrip<'_> {
    fn read_sources(&self) -> Result<Vec<Source>> {
        let database = self.world.database_name();
        let mut sources: Vec<Source> = self.tables.iter().cloned().map(Source::Table).collect();
        for path in self.sources.found.iter().filter(|path| **path != database).take(MOST_SOURCES) {
            sources.extend(self.world.original_file(path)?.map(|content| Source::File(path.clone(), content)));
        }
        Ok(sources)
    }

    /// `None` if it fails.
    fn capture_noting_sources(&mut self) -> Result<(Option<Snapshot>, Sources)> {
        let only = [self.id.to_owned()];
        let earlier = self.world.scripts.warning_count();
        let (captured, sources) = self.world.noting_sources(|world| crate::worlds::World::read(world, &only));
        // They would be of damage that the check has done to its own copy.
        self.world.scripts.forget_warnings_since(earlier);
        Ok((tolerating_adapter(captured)?.ok(), sources))
    }

    fn is_as_original(&self, captured: Option<&Snapshot>) -> bool {
        captured.is_some_and(|captured| diff(&self.original, captured).is_ok_and(|changes| changes.is_empty()))
    }

    fn take_away(&mut self, source: &Source) {
        match source {
            Source::File(path, _) => self.world.tamper_with_file(path, None),
            Source::Table(name) => drop(self.world.tamper_with_table(name, "DROP TABLE {}")),
        }
    }

    /// An addon that is the fixture loads once and keeps what it has, which is no fault of the adapter's.
    pub(super) fn try_without_sources(&mut self) -> Result<()> {
        if self.world.has_loading_fixture() {
            return Ok(());
        }
        for source in self.read_sources()? {
            self.world.reset_scratch();
            self.take_away(&source);
            let (without, asked) = self.capture_noting_sources()?;
            if self.is_as_original(without.as_ref()) {
                continue;
            }
            let was_missed = match &source {
                Source::File(path, _) => asked.missing.contains(path),
                Source::Table(_) => asked.has_failed_query,
            };
            if was_missed && self.is_silently_empty(without.as_ref()) {
                self.note_taken_as_empty(&source, "missing");
            } else {
                self.try_damaged(&source)?;
            }
            self.try_cache(&source)?;
        }
        Ok(())
    }

    fn is_silently_empty(&self, captured: Option<&Snapshot>) -> bool {
        !self.original.records.is_empty()
            && captured.is_some_and(|captured| captured.records.is_empty())
            && self.world.scripts.unsaved.is_empty()
    }

    /// Cuts a JSON file short, as a crash does.
    fn try_damaged(&mut self, source: &Source) -> Result<()> {
        let Source::File(path, content) = source else { return Ok(()) };
        if parse_json(content).is_none() && !content.starts_with(b"return ") {
            return Ok(());
        }
        self.world.reset_scratch();
        self.world.tamper_with_file(path, Some(content[..content.len() / 2].to_vec()));
        let (captured, _) = self.capture_noting_sources()?;
        if self.is_silently_empty(captured.as_ref()) {
            self.note_taken_as_empty(source, "damaged");
        }
        Ok(())
    }

    fn note_taken_as_empty(&mut self, source: &Source, state: &str) {
        let message = format!("with {} {state}, it captures an empty world", source.name());
        let hint = "Raise an error. Where no file is normal, as on a new map, call ctx.nothing_saved(name) instead.";
        self.note(FindingKind::SourceTakenAsEmpty, None, None, message, hint.to_owned());
    }

    /// The source is known to matter, so a second capture must notice that it has gone.
    fn try_cache(&mut self, source: &Source) -> Result<()> {
        self.restart()?;
        self.take_away(source);
        let (second, _) = self.capture_noting_sources()?;
        if self.is_as_original(second.as_ref()) {
            let message = format!("a second capture does not read {} again", source.name());
            let hint =
                "Keep what you read in ctx.state, which lives for one capture. A local lives as long as the game.";
            self.note(FindingKind::StaleCache, None, None, message, hint.to_owned());
        }
        Ok(())
    }

    /// With no `remove` to try, takes the first object out of each source as its addon might.
    pub(super) fn try_shortened_lists(&mut self) -> Result<()> {
        for source in self.read_sources()? {
            self.world.reset_scratch();
            match &source {
                Source::File(path, content) => self.world.tamper_with_file(path, Some(without_first(content))),
                Source::Table(name) => {
                    self.world.tamper_with_table(name, "DELETE FROM {} WHERE rowid = (SELECT min(rowid) FROM {})");
                }
            }
            let (Some(shortened), _) = self.capture_noting_sources()? else { continue };
            let kind =
                if self.adapter.can_update { FindingKind::ListPositionId } else { FindingKind::ListPositionRead };
            for id in shifted_ids(&self.original, &shortened) {
                self.note_list_position(kind, &id);
            }
        }
        Ok(())
    }
}

/// A file without its first line, or without the first member of each outermost list.
fn without_first(content: &[u8]) -> Vec<u8> {
    let Some(mut json) = parse_json(content) else {
        return content.split_once_str("\n").map_or(content, |(_, rest)| rest).to_vec();
    };
    let mut pending = vec![&mut json];
    while let Some(value) = pending.pop() {
        match value {
            // A list that keeps its gaps keeps its positions, and one of numbers is a position or a colour.
            Json::Array(list) if list.iter().any(|member| member.is_null() || member.is_number()) => {}
            Json::Array(list) if list.len() > 1 => drop(list.remove(0)),
            Json::Array(wrapper) => pending.extend(wrapper),
            Json::Object(object) => pending.extend(object.values_mut()),
            _ => {}
        }
    }
    let text = json.to_string().into_bytes();
    if is_compressed(content) { compress(&text) } else { text }
}
