//! Errors, hints and warnings as text.

use super::Text;
use super::styles::{ERROR, FAINT, NOTE, WARNING};
use crate::advice::{Hint, Warning, sentences};
use crate::error::Error;

pub(crate) fn error(text: &mut Text, error: &Error) {
    text.labelled(ERROR, "Error", error);
    text.list(error.issues(), |text, issue| {
        text.plain(format_args!("  {issue}"));
    });
    if let Error::Adapter(failure) = error.first_failure() {
        whereabouts(text, &failure.traceback, failure.record.as_deref());
    }
    hints(text, &error.hints());
}

/// Where in its code an adapter failed, and on what.
pub(super) fn whereabouts(text: &mut Text, traceback: &[String], record: Option<&str>) {
    for call in traceback {
        text.add(FAINT, format_args!("  at {call}")).end();
    }
    if let Some(record) = record {
        text.add(FAINT, format_args!("  the record: {record}")).end();
    }
}

pub(super) fn hints(text: &mut Text, hints: &[Hint]) {
    let words = sentences(hints, &text.command_line);
    text.labelled(NOTE, "Hint", words);
}

pub(crate) fn warning(text: &mut Text, warning: &Warning) {
    let words = warning.words(&text.command_line);
    if let Warning::Vanished { selection, adapter, restore_from, .. } = warning {
        let restore = text
            .command_line
            .about(selection)
            .quote(&format!("restore {restore_from} --adapter {adapter} --keep-added"));
        text.add(ERROR, format_args!("WARNING: {words}.")).end();
        text.line(format_args!("If that was not meant, {restore} brings them back."));
    } else {
        text.labelled(WARNING, "Warning", words);
    }
}
