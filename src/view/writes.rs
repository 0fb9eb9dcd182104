//! What a dry run would do to files and rows, as text.

use super::Text;
use super::styles::{ADDED, BOLD, CHANGED, FAINT, REMOVED};
use crate::model::Value;
use crate::workspace::Rehearsal;
use crate::{FieldChange, SourceChange, SourceKind};

const VALUE_LENGTH: usize = 160;

pub(crate) fn rehearsal(text: &mut Text, rehearsal: &Rehearsal) {
    text.secrets = rehearsal.secrets.clone();
    if rehearsal.writes_nodes {
        text.add(BOLD, "Would write the nodes above to the map").end();
    } else if rehearsal.writes.is_empty() {
        text.line("No file and no row would be written.");
    }
    for change in &rehearsal.writes {
        source(text, change);
    }
}

fn source(text: &mut Text, change: &SourceChange) {
    let verb = match (change.existed, change.exists) {
        (false, true) => "create",
        (_, false) => "remove",
        (true, true) => "write",
    };
    let kind = if change.kind == SourceKind::Table { "table" } else { "file" };
    text.add(BOLD, format_args!("Would {verb} the {kind} {}", change.name)).end();
    if change.fields.is_empty() && change.existed && change.exists {
        text.add(FAINT, "  with the same content").end();
    }
    text.list(&change.fields, field);
}

fn field(text: &mut Text, FieldChange { path, before, after }: &FieldChange) {
    let show = |value: &Value| text.shorten(text.secrets.mask_saved(path, value), VALUE_LENGTH);
    let (style, sign, values) = match (before.as_ref().map(show), after.as_ref().map(show)) {
        (Some(before), Some(after)) => (CHANGED, '~', format!("{before} -> {after}")),
        (Some(before), None) => (REMOVED, '-', before),
        (None, after) => (ADDED, '+', after.unwrap_or_default()),
    };
    text.add(style, format_args!("  {sign} {path}")).plain(format_args!("  {values}"));
}
