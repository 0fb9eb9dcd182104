//! The log, an object's history, findings, adapters and errors, as text.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Text;
use super::objects::point;
use super::styles::{ADDED, BOLD, CHANGED, ERROR, FAINT, NOTE, REMOVED, WARNING};
use crate::error::Error;
use crate::model::registry::Adapter;
use crate::model::spelling::count;
use crate::ops::check::{Finding, Severity};
use crate::storage::store::{Event, EventKind, Operation, OperationState, Origin, Version};

pub(crate) fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// An operation stands above its safety Version, since it came after it.
pub(crate) fn log(text: &mut Text, versions: &[Version], operations: &[Operation]) {
    let width = |measure: &dyn Fn(&Version) -> String| {
        versions.iter().map(|version| measure(version).chars().count()).max().unwrap_or(0)
    };
    let (numbers, places, objects) = (
        width(&|version| version.id.to_string()),
        width(&|version| version.place.to_string()),
        width(&|version| version.objects.to_string()),
    );
    for version in versions {
        for operation in operations.iter().filter(|operation| operation.safety == version.id) {
            let ending = match operation.state {
                OperationState::Done => "",
                OperationState::Partial => ", not all applied",
                OperationState::Void => ", none applied",
            };
            text.add(
                NOTE,
                format_args!(
                    "{:>numbers$}  {}: {}{ending}",
                    "*",
                    operation.description,
                    count(operation.steps, "step")
                ),
            )
            .end();
        }
        let noun = if version.objects == 1 { "object " } else { "objects" };
        text.add(BOLD, format_args!("{:>numbers$}", version.id))
            .add(FAINT, format_args!("  {}", local_time(version.time)));
        text.plain(format_args!("  {:places$}  {:>objects$} {noun} ", version.place.to_string(), version.objects));
        for ((sign, style), number) in
            [('+', ADDED), ('~', CHANGED), ('-', REMOVED)].into_iter().zip(<[usize; 3]>::from(version.counts))
        {
            text.add(if number == 0 { FAINT } else { style }, format_args!(" {sign}{number}"));
        }
        let origin = match version.origin {
            Origin::Capture => None,
            Origin::Subset => Some("some adapters"),
            Origin::Safety => Some("safety"),
            Origin::Import => Some("imported"),
        };
        for mark in origin.into_iter().chain(version.sliced.then_some("sliced")) {
            text.add(FAINT, format_args!("  ({mark})"));
        }
        for tag in &version.tags {
            text.add(WARNING, format_args!("  [{tag}]"));
        }
        text.line(
            version
                .message
                .as_ref()
                .filter(|_| version.origin != Origin::Safety)
                .map(|message| format!("  {message}"))
                .unwrap_or_default(),
        );
    }
}

pub(crate) fn history(text: &mut Text, id: &str, events: &[Event]) {
    let Some(last) = events.last() else { return };
    let label = events.iter().rev().find_map(|event| event.record.as_ref()?.label.as_ref());
    text.add(BOLD, id)
        .plain(label.map(|label| format!("  {label}")).unwrap_or_default())
        .line(format_args!("  on {}", last.version.place));
    let width = last.version.id.to_string().len();
    for event in events {
        text.add(BOLD, format_args!("{:>width$}", event.version.id))
            .add(FAINT, format_args!("  {}  ", local_time(event.version.time)));
        match event.kind {
            EventKind::Added => text.add(ADDED, "added"),
            EventKind::Changed => text.add(CHANGED, "changed"),
            EventKind::Removed => text.add(REMOVED, "removed"),
        };
        if let Some(record) = event.record.as_ref().filter(|_| event.kind == EventKind::Added) {
            text.plain(format_args!(
                "  {}{}",
                record.kind,
                record.pos.map(|pos| format!(" at {}", point(pos))).unwrap_or_default()
            ));
        }
        text.fields(&event.fields).end();
    }
}

pub(crate) fn findings(text: &mut Text, findings: &[Finding], adapters: &[String], notes: &[String]) {
    for finding in findings {
        let (style, word) = if finding.severity == Severity::Error { (ERROR, "error") } else { (WARNING, "warning") };
        text.add(style, format_args!("{word}: {}", finding.kind)).plain(format_args!(" in {}", finding.adapter));
        text.add(BOLD, finding.path.as_ref().map(|path| format!("  {path}")).unwrap_or_default()).end();
        text.line(format_args!("  {}", finding.message));
        if finding.count > 0 {
            let lead = if finding.count > finding.examples.len() { ", such as" } else { ":" };
            text.line(format_args!("  {}{lead} {}", count(finding.count, "object"), finding.examples.join(", ")));
        }
        text.plain("  ").labelled(NOTE, "Hint", &finding.hint).end();
    }
    notes.iter().for_each(|note| {
        text.labelled(NOTE, "Note", note);
    });
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let verdict = match findings.len() {
        0 => "no findings".to_owned(),
        all => format!("{}, {}", count(errors, "error"), count(all - errors, "warning")),
    };
    text.line(format_args!(
        "Checked {}: {verdict}.",
        if adapters.is_empty() { "no adapter".to_owned() } else { adapters.join(", ") }
    ));
}

pub(super) fn operations(adapter: &Adapter) -> Vec<&'static str> {
    let able = [
        ("capture", true),
        ("create", adapter.can_create),
        ("update", adapter.can_update),
        ("remove", adapter.can_remove),
    ];
    able.into_iter()
        .chain([("upgrade", adapter.can_upgrade), ("place", adapter.can_place)])
        .filter_map(|(name, able)| able.then_some(name))
        .collect()
}

pub(crate) fn adapter(text: &mut Text, id: &str, adapter: &Adapter) {
    let live_only = if adapter.live_only { ", live only" } else { "" };
    text.add(BOLD, id).add(FAINT, format_args!("  {}", adapter.file)).end();
    text.line(format_args!(
        "  scope:      {}, version {}{live_only}",
        adapter.stamp.scope.name(),
        adapter.stamp.version_number()
    ));
    let types =
        adapter.types.as_ref().map_or("any".to_owned(), |types| Vec::from_iter(types.keys().cloned()).join(", "));
    text.line(format_args!("  types:      {types}"))
        .line(format_args!("  operations: {}", operations(adapter).join(", ")));
    if !adapter.resources.is_empty() {
        let names = adapter
            .resources
            .iter()
            .map(|(name, resource)| if resource.kernel { format!("{name} (kernel)") } else { name.clone() });
        text.line(format_args!("  resources:  {}", Vec::from_iter(names).join(", ")));
    }
}

pub(crate) fn error(text: &mut Text, error: &Error) {
    text.labelled(ERROR, "Error", error);
    text.list(error.issues(), |text, issue| {
        text.plain(format_args!("  {issue}"));
    });
    text.labelled(NOTE, "Hint", error.hint());
}
