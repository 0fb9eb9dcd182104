//! The log as text: a line for each capture and each operation, however many maps it was of.

use std::collections::BTreeSet;

use super::plan::size_of_operation;
use super::styles::{ADDED, BOLD, CHANGED, FAINT, NOTE, REMOVED, WARNING};
use super::versions::origin_note;
use super::{Text, local_time};
use crate::model::spelling::{count, some_of};
use crate::workspace::VersionLog;
use crate::{Counts, Operation, OperationState, Origin, Version};

/// The Versions that were stored together, lowest number first. There is at least one.
struct Entry<'a>(Vec<&'a Version>);

impl Entry<'_> {
    fn numbers(&self) -> String {
        match self.0.as_slice() {
            [first, .., last] => format!("{}-{}", first.id, last.id),
            _ => self.0[0].id.to_string(),
        }
    }

    fn place(&self) -> String {
        match self.0.as_slice() {
            [only] => only.place.to_string(),
            maps => format!("{}, {} maps", maps[0].place.world, maps.len()),
        }
    }

    fn sum(&self, number: fn(&Version) -> usize) -> usize {
        self.0.iter().map(|version| number(version)).sum()
    }

    fn objects(&self) -> usize {
        self.sum(|version| version.objects)
    }

    /// What any of its Versions lists, once each.
    fn union(&self, list: fn(&Version) -> &[String]) -> Vec<&str> {
        let items: BTreeSet<&str> = self.0.iter().flat_map(|version| list(version)).map(String::as_str).collect();
        items.into_iter().collect()
    }
}

/// The layout of a log's lines.
struct Columns {
    numbers: usize,
    place: usize,
    objects: usize,
    /// Whether to say who did what. Where one person does everything, that says nothing.
    shows_actors: bool,
}

impl Columns {
    fn of(entries: &[Entry<'_>]) -> Self {
        let widest =
            |cell: fn(&Entry<'_>) -> String| entries.iter().map(|entry| cell(entry).chars().count()).max().unwrap_or(0);
        let actors: BTreeSet<&str> = entries.iter().filter_map(|entry| entry.0[0].actor()).collect();
        Self {
            numbers: widest(|entry| entry.numbers()),
            place: widest(|entry| entry.place()),
            objects: widest(|entry| entry.objects().to_string()),
            shows_actors: actors.len() > 1,
        }
    }

    fn actor(&self, text: &mut Text, actor: Option<&str>) {
        if self.shows_actors
            && let Some(actor) = actor
        {
            text.add(FAINT, format_args!("  by {actor}"));
        }
    }
}

/// An operation stands above its safety Versions, since it came after them.
pub(crate) fn log(text: &mut Text, log: &VersionLog) {
    let entries: Vec<Entry<'_>> = log.entries().into_iter().map(Entry).collect();
    let columns = Columns::of(&entries);
    for entry in &entries {
        let is_its_own = |operation: &&Operation| entry.0.iter().any(|version| version.id == operation.safety);
        let operations: Vec<&Operation> = log.operations.iter().filter(is_its_own).collect();
        for maps in operations.chunk_by(|one, next| one.commit_number() == next.commit_number()) {
            operation_line(text, maps, &columns);
        }
        entry_line(text, entry, &local_time(entry.0[0].time, &log.zone), &columns);
    }
    if log.has_more {
        text.add(FAINT, "... and older ones; -n N or --all shows them").end();
    } else if log.versions.is_empty() {
        let capture = text.command_line.quote("capture");
        text.line(format_args!("No Versions yet. {capture} stores the first."));
    }
}

/// `maps` has what one operation did on each, newest first.
fn operation_line(text: &mut Text, maps: &[&Operation], columns: &Columns) {
    let Some((first, others)) = maps.split_last() else { return };
    let others = if others.is_empty() { String::new() } else { format!(", with {}", count(others.len(), "other map")) };
    let steps =
        size_of_operation(maps.iter().map(|map| map.steps).sum(), maps.iter().filter_map(|map| map.nodes).sum());
    let ending = match first.state {
        OperationState::Done => "",
        OperationState::Partial => ", not all applied",
        OperationState::Void => ", none applied",
    };
    let width = columns.numbers;
    text.add(NOTE, format_args!("{:>width$}  {}{others}: {steps}{ending}", "*", first.description));
    columns.actor(text, first.actor.as_deref());
    text.end();
}

fn entry_line(text: &mut Text, entry: &Entry<'_>, time: &str, columns: &Columns) {
    let Columns { numbers, place, objects, .. } = *columns;
    let noun = if entry.objects() == 1 { "object " } else { "objects" };
    text.add(BOLD, format_args!("{:>numbers$}", entry.numbers())).add(FAINT, format_args!("  {time}"));
    text.plain(format_args!("  {:place$}  {:>objects$} {noun} ", entry.place(), entry.objects()));
    for (sign, style, count) in [
        ('+', ADDED, entry.sum(|version| version.counts.added)),
        ('~', CHANGED, entry.sum(|version| version.counts.changed)),
        ('-', REMOVED, entry.sum(|version| version.counts.removed)),
    ] {
        text.add(if count == 0 { FAINT } else { style }, format_args!(" {sign}{count}"));
    }
    if let Some(blocks) = entry.0.iter().find_map(|version| version.map_blocks()) {
        text.plain(format_args!("  {}", count(blocks, "map block")));
    }
    if let Some(nodes) = entry.0.iter().find_map(|version| version.changed_nodes()) {
        text.add(if nodes == 0 { FAINT } else { CHANGED }, format_args!("  ~{}", count(nodes, "node")));
    }
    notes(text, entry);
    for tag in entry.union(|version| &version.tags) {
        text.add(WARNING, format_args!("  [{tag}]"));
    }
    // A safety Version's message and actor are those of its operation, on the line above.
    let first = entry.0[0];
    if first.origin != Origin::Safety {
        columns.actor(text, first.actor());
        if let Some(message) = &first.message {
            text.plain(format_args!("  {message}"));
        }
    }
    text.end();
}

fn notes(text: &mut Text, entry: &Entry<'_>) {
    let first = entry.0[0];
    let changed = entry.0.iter().filter(|version| version.counts != Counts::default());
    let changed: Vec<&str> = changed.map(|version| version.map()).collect();
    if (1..entry.0.len()).contains(&changed.len()) {
        text.add(FAINT, format_args!(" on {}", some_of(&changed)));
    }
    text.add(FAINT, origin_note(first.origin));
    let skipped = entry.union(|version| &version.skipped);
    if matches!(first.origin, Origin::Capture | Origin::Import) && !skipped.is_empty() {
        text.add(FAINT, format_args!("  (without {})", skipped.join(", ")));
    }
    if first.sliced {
        text.add(FAINT, "  (sliced)");
    }
    if first.over_fixture {
        text.add(FAINT, "  (over a fixture)");
    }
}
