//! What a survey found, as text.

use super::{Text, styles};
use crate::model::spelling::count;
use crate::project::PROJECT_FILE;
use crate::{Coverage, FoundStore, SourceKind};

pub(crate) fn source(kind: SourceKind, source: &str) -> String {
    if kind == SourceKind::Table { format!("table {source}") } else { source.to_owned() }
}

pub(super) fn list(text: &mut Text, heading: &str, stores: &[FoundStore]) {
    if stores.is_empty() {
        return;
    }
    text.add(styles::BOLD, heading).end();
    let width = stores.iter().map(|store| store.id.len()).max().unwrap_or(0);
    for store in stores {
        text.plain(format_args!("  {:width$}  {}", store.id, source(store.kind, &store.source)));
        if !store.maps.is_empty() {
            let seen = format!("  {} on {}", count(store.objects(), "object"), count(store.maps.len(), "map"));
            text.add(styles::FAINT, seen);
        }
        text.end();
    }
}

pub(crate) fn coverage(text: &mut Text, coverage: &Coverage) {
    list(text, "Covered", &coverage.covered);
    list(text, "Not covered, and like placed things", &coverage.uncovered);
    if !coverage.passed_over.is_empty() {
        text.add(styles::BOLD, "Passed over").end();
    }
    for alike in coverage.passed_over.chunk_by(|one, other| one.reason == other.reason) {
        text.line(format_args!("  {}:", alike[0].reason));
        text.list(alike, |text, passed| {
            text.plain(format_args!("    {}", source(passed.kind, &passed.source)));
        });
    }

    let line = text.command_line.clone();
    if !coverage.added.is_empty() {
        let install = format!("{}, then ", line.quote("agent install"));
        text.line(format_args!("Added to {PROJECT_FILE}: {}.", coverage.added.join(", ")));
        text.line(format_args!(
            "Next: {}{}",
            if coverage.is_world_live { &install } else { "" },
            line.quote("capture")
        ));
    } else if coverage.uncovered.is_empty() {
        text.line("All that was taken for placed things is covered.");
    } else {
        let stores = count(coverage.uncovered.len(), "store");
        text.line(format_args!("Next: {} takes in the {stores}", line.quote("survey --add")));
    }
}
