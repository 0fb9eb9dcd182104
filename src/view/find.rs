//! What `find` found, as text.

use bstr::ByteSlice;
use jiff::tz::TimeZone;

use super::objects::describe;
use super::styles::{CHANGED, FAINT, PLAIN, REMOVED};
use super::versions::origin_note;
use super::{Text, local_time};
use crate::model::spelling::count;
use crate::workspace::{Found, FoundObject};
use crate::{TextMatch, Version};

const SHOWN_MATCHES: usize = 3;
const SHOWN_STAYS: usize = 3;
const EXCERPT_LENGTH: usize = 80;

/// What is gone comes first, since that is what an admin is looking for.
pub(crate) fn found(text: &mut Text, found: &Found) {
    let (present, gone): (Vec<&FoundObject>, Vec<_>) = found.objects.iter().partition(|object| object.is_present());
    text.list(gone.iter().chain(&present), |text, one| object(text, one, &found.zone));
    let versions = count(found.searched, "Version");
    if found.objects.is_empty() {
        text.line(format_args!("Nothing was found in {versions}."));
    } else {
        text.line(format_args!("{} in {versions}; {} gone.", count(found.objects.len(), "object"), gone.len()));
    }
}

fn object(text: &mut Text, object: &FoundObject, zone: &TimeZone) {
    let (style, sign, verb) = match (object.is_present(), &object.lost_text) {
        (false, _) => (REMOVED, '-', "bring it back"),
        (true, Some(_)) => (CHANGED, '~', "put it back as it was"),
        (true, None) => (PLAIN, ' ', "restore it"),
    };
    text.object(style, sign, &object.id, object.label.as_ref());
    text.add(FAINT, format_args!("  {}  on {}", describe(&object.kind, object.pos), object.version.place)).end();
    properties(text, &object.matches);
    timeline(text, object, zone);
    let verb = if object.way_back.is_copy { "place a copy" } else { verb };
    let command = object.way_back.command(&text.command_line);
    text.plain(format_args!("    To {verb}: `{command}`"));
}

/// The id and the label are on the line above.
fn properties(text: &mut Text, matches: &[TextMatch]) {
    let mut properties = matches.iter().filter_map(|found| Some((found.path.strip_prefix("properties")?, found)));
    for (path, found) in properties.by_ref().take(if text.is_unabridged { usize::MAX } else { SHOWN_MATCHES }) {
        let skipped = if text.is_unabridged || found.offset < EXCERPT_LENGTH / 2 { 0 } else { found.offset - 20 };
        let lead = if skipped > 0 { "..." } else { "" };
        let excerpt = text.shorten(found.text.chars().skip(skipped).collect::<String>(), EXCERPT_LENGTH);
        text.line(format_args!("    {}: {lead}{excerpt}", path.trim_start_matches('.')));
    }
    let more = properties.count();
    if more > 0 {
        text.add(FAINT, format_args!("    ... and {more} more; --all shows them")).end();
    }
}

fn timeline(text: &mut Text, object: &FoundObject, zone: &TimeZone) {
    let skipped = if text.is_unabridged { 0 } else { object.stays.len().saturating_sub(SHOWN_STAYS) };
    if skipped > 0 {
        text.add(FAINT, format_args!("    ... after {}; --all shows them", count(skipped, "earlier stay"))).end();
    }
    let mut events: Vec<(&str, &Version)> = Vec::new();
    for stay in &object.stays[skipped..] {
        events.push(("came in", &stay.came));
        events.extend(stay.went.as_deref().map(|went| ("went in", went)));
    }
    if object.is_present() {
        events.extend(object.lost_text.as_deref().map(|since| ("lost the text in", since)));
    }
    for (what, version) in events {
        text.plain(format_args!("    {what} Version {}", version.id));
        text.add(FAINT, format_args!("  {}{}", local_time(version.time, zone), origin_note(version.origin))).end();
    }
}
