//! Versions as they are stored, listed and written out, as text.

use std::collections::BTreeSet;

use super::objects::describe;
use super::styles::{ADDED, BOLD, CHANGED, FAINT, NOTE, REMOVED, WARNING};
use super::{Text, local_time};
use crate::model::spelling::count;
use crate::workspace::{Capture, DeltaSaved, History, Imported, SnapshotSaved, VersionLog};
use crate::{Counts, Event, EventKind, Operation, OperationState, Origin, Version};

pub(crate) fn capture(text: &mut Text, capture: &Capture) {
    for map in &capture.maps {
        let Version { id, place, .. } = &map.version;
        if map.is_new {
            let Counts { added, changed, removed } = map.counts();
            let objects = count(map.objects, "object");
            text.plain("Stored ").add(BOLD, format_args!("Version {id}"));
            let fixture = if map.version.over_fixture { ", over a fixture" } else { "" };
            text.line(format_args!(
                " of {place}{fixture}: {objects} ({added} added, {changed} changed, {removed} removed)."
            ));
        } else {
            text.plain(format_args!("{place} has not changed since Version {id}; nothing was stored."));
            if !map.skipped.is_empty() {
                text.plain(format_args!(" Skipped: {}.", map.skipped.join(", ")));
            }
            text.end();
        }
    }
}

pub(crate) fn imported(text: &mut Text, Imported { version }: &Imported) {
    text.line(format_args!(
        "Stored Version {} of {}: {}.",
        version.id,
        version.place,
        count(version.objects, "object")
    ));
}

pub(crate) fn snapshot_saved(text: &mut Text, saved: &SnapshotSaved) {
    text.line(format_args!("Wrote {} to {}", count(saved.objects, "object"), saved.file.display()));
}

pub(crate) fn delta_saved(text: &mut Text, DeltaSaved { file, created, modified, destroyed }: &DeltaSaved) {
    text.line(format_args!("Wrote {}: {created} created, {modified} modified, {destroyed} destroyed.", file.display()));
}

/// The layout of a log's lines.
struct LogColumns {
    number: usize,
    place: usize,
    objects: usize,
    /// Whether to say who did what. Where one person does everything, that says nothing.
    shows_actors: bool,
}

impl LogColumns {
    fn of(versions: &[Version]) -> Self {
        let widest = |cell: fn(&Version) -> String| {
            versions.iter().map(|version| cell(version).chars().count()).max().unwrap_or(0)
        };
        let actors: BTreeSet<&str> = versions.iter().filter_map(Version::actor).collect();
        Self {
            number: widest(|version| version.id.to_string()),
            place: widest(|version| version.place.to_string()),
            objects: widest(|version| version.objects.to_string()),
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

/// An operation stands above its safety Version, since it came after it.
pub(crate) fn log(text: &mut Text, log: &VersionLog) {
    let columns = LogColumns::of(&log.versions);
    for version in &log.versions {
        for operation in log.operations.iter().filter(|operation| operation.safety == version.id) {
            operation_line(text, operation, &columns);
        }
        version_line(text, version, &local_time(version.time, &log.zone), &columns);
    }
    if log.has_more {
        text.add(FAINT, "... and older ones; -n N or --all shows them").end();
    } else if log.versions.is_empty() {
        let capture = text.command_line.quote("capture");
        text.line(format_args!("No Versions yet. {capture} stores the first."));
    }
}

fn operation_line(text: &mut Text, operation: &Operation, columns: &LogColumns) {
    let ending = match operation.state {
        OperationState::Done => "",
        OperationState::Partial => ", not all applied",
        OperationState::Void => ", none applied",
    };
    let steps = count(operation.steps, "step");
    text.add(NOTE, format_args!("{:>width$}  {}: {steps}{ending}", "*", operation.description, width = columns.number));
    columns.actor(text, operation.actor.as_deref());
    text.end();
}

fn version_line(text: &mut Text, version: &Version, time: &str, columns: &LogColumns) {
    let LogColumns { number, place, objects, .. } = *columns;
    let noun = if version.objects == 1 { "object " } else { "objects" };
    text.add(BOLD, format_args!("{:>number$}", version.id)).add(FAINT, format_args!("  {time}"));
    text.plain(format_args!("  {:place$}  {:>objects$} {noun} ", version.place.to_string(), version.objects));
    let Counts { added, changed, removed } = version.counts;
    for (sign, style, count) in [('+', ADDED, added), ('~', CHANGED, changed), ('-', REMOVED, removed)] {
        text.add(if count == 0 { FAINT } else { style }, format_args!(" {sign}{count}"));
    }
    text.add(FAINT, origin_note(version.origin));
    if version.origin == Origin::Capture && !version.skipped.is_empty() {
        text.add(FAINT, format_args!("  (without {})", version.skipped.join(", ")));
    }
    if version.sliced {
        text.add(FAINT, "  (sliced)");
    }
    if version.over_fixture {
        text.add(FAINT, "  (over a fixture)");
    }
    for tag in &version.tags {
        text.add(WARNING, format_args!("  [{tag}]"));
    }
    // A safety Version's message and actor are those of its operation, on the line above.
    if version.origin != Origin::Safety {
        columns.actor(text, version.actor());
        if let Some(message) = &version.message {
            text.plain(format_args!("  {message}"));
        }
    }
    text.end();
}

pub(super) fn origin_note(origin: Origin) -> &'static str {
    match origin {
        Origin::Capture => "",
        Origin::Subset => "  (some adapters)",
        Origin::Safety => "  (safety)",
        Origin::Import => "  (imported)",
    }
}

pub(crate) fn history(text: &mut Text, history: &History) {
    text.secrets = history.secrets.clone();
    history_of_place(text, history, &history.events);
    for events in &history.elsewhere {
        history_of_place(text.end(), history, events);
    }
}

fn history_of_place(text: &mut Text, history: &History, events: &[Event]) {
    let Some(last) = events.last() else { return };
    text.add(BOLD, &history.id);
    if let Some(label) = events.iter().rev().find_map(|event| event.record.as_ref()?.label.as_ref()) {
        text.plain(format_args!("  {label}"));
    }
    text.line(format_args!("  on {}", last.version.place));

    let width = last.version.id.to_string().len();
    for event in events {
        text.add(BOLD, format_args!("{:>width$}", event.version.id));
        text.add(FAINT, format_args!("  {}  ", local_time(event.version.time, &history.zone)));
        match event.kind {
            EventKind::Added => text.add(ADDED, "added"),
            EventKind::Changed => text.add(CHANGED, "changed"),
            EventKind::Removed => text.add(REMOVED, "removed"),
        };
        if event.kind == EventKind::Added
            && let Some(record) = &event.record
        {
            text.plain(format_args!("  {}", describe(&record.kind, record.pos)));
        }
        text.fields(&history.id, &event.fields).add(FAINT, origin_note(event.version.origin)).end();
    }
}
