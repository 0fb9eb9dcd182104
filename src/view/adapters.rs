//! Adapters, and what a check found in them, as text.

use super::styles::{BOLD, ERROR, FAINT, NOTE, WARNING};
use super::{Text, advice};
use crate::model::spelling::count;
use crate::workspace::{AdapterList, CheckReport, NewAdapter};
use crate::{Adapter, Finding, Severity};

pub(crate) fn new_adapter(text: &mut Text, new: &NewAdapter) {
    for file in &new.files {
        text.line(format_args!("Wrote {file}"));
    }
    let line = text.command_line.about(&text.command_line.in_hand().clone().offline(new.is_world_live));
    let check = line.quote("check --roundtrip --watch");
    text.line(format_args!("Next: edit {}, with {check} running", new.files[0]));
}

pub(crate) fn list(text: &mut Text, list: &AdapterList) {
    for (id, declared) in &list.adapters {
        adapter(text, id, declared);
    }
    if !list.unused.is_empty() {
        text.line(format_args!("Bundled, and not in this world: {}", list.unused.join(", ")));
    }
}

fn adapter(text: &mut Text, id: &str, adapter: &Adapter) {
    text.add(BOLD, id).add(FAINT, format_args!("  {}", adapter.file)).end();
    let stamp = &adapter.stamp;
    let live_only = if adapter.live_only { ", live only" } else { "" };
    text.line(format_args!("  scope:      {}, version {}{live_only}", stamp.scope.name(), stamp.version_number()));
    let types = match &adapter.types {
        Some(types) => types.keys().cloned().collect::<Vec<_>>().join(", "),
        None => "any".to_owned(),
    };
    text.line(format_args!("  types:      {types}"));
    text.line(format_args!("  operations: {}", adapter.operations().join(", ")));

    let mut resources = Vec::new();
    for (name, resource) in &adapter.resources {
        resources.push(if resource.kernel { format!("{name} (kernel)") } else { name.clone() });
    }
    if !resources.is_empty() {
        text.line(format_args!("  resources:  {}", resources.join(", ")));
    }
}

pub(crate) fn findings(text: &mut Text, report: &CheckReport) {
    for found in &report.findings {
        finding(text, found);
    }
    for note in &report.notes {
        text.labelled(NOTE, "Note", note);
    }
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let verdict = match report.findings.len() {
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
    if finding.count > 0 {
        let lead = if finding.count > finding.examples.len() { ", such as" } else { ":" };
        text.line(format_args!("  {}{lead} {}", count(finding.count, "object"), finding.examples.join(", ")));
    }
    advice::hints(text.plain("  "), &finding.next_steps);
    text.end();
}
