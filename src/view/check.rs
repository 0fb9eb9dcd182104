//! What a check found, as text.

use super::styles::{BOLD, ERROR, FAINT, NOTE, WARNING};
use super::{Text, advice};
use crate::model::spelling::count;
use crate::workspace::CheckReport;
use crate::{Finding, Severity, Tried, Waived};

pub(crate) fn report(text: &mut Text, report: &CheckReport) {
    for found in &report.findings {
        finding(text, found);
    }
    for note in &report.notes {
        text.labelled(NOTE, "Note", note);
    }
    for Waived { finding, reason } in &report.waived {
        let path = finding.path.as_deref().map(|path| format!("  {path}")).unwrap_or_default();
        text.labelled(FAINT, "Waived", format_args!("{} in {}{path}: {reason}", finding.kind, finding.adapter));
    }
    for Tried { adapter, objects, callbacks, other_maps } in &report.tried {
        let objects = count(*objects, "object");
        let how_many = count(callbacks.len(), "callback");
        text.plain(format_args!("Tried {objects} and {how_many} of {adapter}: {}", callbacks.join(", ")));
        if *other_maps > 0 {
            text.plain(format_args!("; and watched {}", count(*other_maps, "other map")));
        }
        text.end();
    }
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let verdict = match report.findings.len() {
        0 if report.has_failed() => "a strict check needs one".to_owned(),
        0 => "no findings".to_owned(),
        all => format!("{}, {}", count(errors, "error"), count(all - errors, "warning")),
    };
    let checked = if report.adapters.is_empty() { "no adapter".to_owned() } else { report.adapters.join(", ") };
    text.line(format_args!("Checked {checked}: {verdict}."));
}

fn finding(text: &mut Text, finding: &Finding) {
    match finding.severity {
        Severity::Error => text.add(ERROR, format_args!("error: {}", finding.kind)),
        Severity::Warning => text.add(WARNING, format_args!("warning: {}", finding.kind)),
    };
    text.plain(format_args!(" in {}", finding.adapter));
    if let Some(path) = &finding.path {
        text.add(BOLD, format_args!("  {path}"));
    }
    text.end().line(format_args!("  {}", finding.message));
    advice::whereabouts(text, &finding.traceback, finding.record.as_deref());
    if finding.count > 0 {
        let lead = if finding.count > finding.examples.len() { ", such as" } else { ":" };
        text.line(format_args!("  {}{lead} {}", count(finding.count, "object"), finding.examples.join(", ")));
    }
    advice::hints(text.plain("  "), &finding.next_steps);
    text.end();
}
