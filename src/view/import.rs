//! What an import stored, or would store.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::objects::contents;
use super::styles::{BOLD, FAINT};
use super::{Text, local_time};
use crate::Version;
use crate::workspace::{ImportPreview, Imported, ImportedVersion};

pub(crate) fn imported(text: &mut Text, imported: &Imported) {
    for of_source in imported.versions.chunk_by(|a, b| a.source == b.source) {
        let ImportedVersion { version, source, .. } = &of_source[0];
        let mut indent = "";
        if version.dated.is_some() {
            heading(text, source, Some(version.time), &imported.zone);
            indent = "  ";
        }
        for stored in of_source {
            imported_map(text.plain(indent), stored);
        }
    }
}

fn imported_map(text: &mut Text, ImportedVersion { version, is_new, .. }: &ImportedVersion) {
    let Version { id, place, .. } = version;
    if *is_new {
        text.plain(format_args!("Stored Version {id} of {place}"));
        listed(text, &contents(version.objects, version.map_blocks()), &version.skipped);
    } else {
        text.line(format_args!("Already stored as Version {id} of {place}."));
    }
}

pub(crate) fn preview(text: &mut Text, preview: &ImportPreview) {
    for of_source in preview.versions.chunk_by(|a, b| a.source == b.source) {
        heading(text, &of_source[0].source, of_source[0].time, &preview.zone);
        for read in of_source {
            listed(text.plain(format_args!("  {}", read.map)), &contents(read.objects, read.map_blocks), &read.skipped);
        }
    }
    text.line("Nothing was stored.");
}

fn heading(text: &mut Text, source: &Path, time: Option<Timestamp>, zone: &TimeZone) {
    text.add(BOLD, source.display());
    if let Some(time) = time {
        text.plain(format_args!(", {}", local_time(time, zone)));
    }
    text.end();
}

fn listed(text: &mut Text, contents: &str, skipped: &[String]) {
    text.plain(format_args!(": {contents}."));
    if !skipped.is_empty() {
        text.add(FAINT, format_args!(" Not covered: {}.", skipped.join(", ")));
    }
    text.end();
}
