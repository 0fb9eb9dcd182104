//! Adapters as text.

use super::styles::{BOLD, ERROR, FAINT, NOTE};
use super::{Text, objects};
use crate::workspace::{AdapterList, AddedAdapter, NewAdapter, TriedAdapter};
use crate::{Adapter, ShippedAdapter};

pub(crate) fn new_adapter(text: &mut Text, new: &NewAdapter) {
    for file in &new.files {
        text.line(format_args!("Wrote {file}"));
    }
    let line = text.command_line.about(&text.command_line.in_hand().clone().offline(new.is_world_live));
    let check = line.quote("check --roundtrip --watch");
    text.line(format_args!("Next: edit {}, with {check} running", new.files[0]));
}

pub(crate) fn added(text: &mut Text, added: &AddedAdapter) {
    text.line(format_args!("Added {} to the world: {}", added.adapter, added.file));
    let line = &text.command_line;
    let install = if added.is_world_live { format!("{}, then ", line.quote("agent install")) } else { String::new() };
    let next =
        format!("Next: {install}{} shows what it captures", line.quote(&format!("adapter try {}", added.adapter)));
    text.line(next);
}

pub(crate) fn tried(text: &mut Text, tried: &TriedAdapter) {
    text.secrets = tried.secrets.clone();
    objects::listing(text, &tried.snapshot);
    if let Some(source) = &tried.unsaved {
        text.labelled(NOTE, "Note", format_args!("it says that nothing is saved yet: {source} is not there"));
    }
    text.list(&tried.issues, |text, issue| {
        text.add(ERROR, "Invalid:").plain(format_args!(" {issue}"));
    });
}

/// Adapters that came with addons, and that the world does not have.
pub(super) fn shipped(text: &mut Text, shipped: &[ShippedAdapter]) {
    if shipped.is_empty() {
        return;
    }
    let add = text.command_line.quote("adapter add ID");
    text.line(format_args!("Shipped with addons, and not run until {add}:"));
    text.list(shipped, |text, adapter| {
        text.plain("  ").add(BOLD, &adapter.id).add(FAINT, format_args!("  {}", adapter.file));
    });
}

pub(crate) fn list(text: &mut Text, list: &AdapterList) {
    for (id, declared) in &list.adapters {
        adapter(text, id, declared);
    }
    for file in &list.missing {
        text.line(format_args!("{file} is gone with its addon (adapter_missing)"));
    }
    shipped(text, &list.shipped);
    if !list.unused.is_empty() {
        text.line(format_args!("Bundled, and not in this world: {}", list.unused.join(", ")));
    }
}

fn adapter(text: &mut Text, id: &str, adapter: &Adapter) {
    text.add(BOLD, id).add(FAINT, format_args!("  {}", adapter.file)).end();
    if let Some(description) = &adapter.description {
        text.line(format_args!("  {description}"));
    }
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
    let options = adapter.options.iter().flatten().map(|(name, option)| match &option.default {
        Some(default) => format!("{name} (default {default})"),
        None => name.clone(),
    });
    let readonly = adapter.readonly.iter().cloned().collect();
    for (heading, names) in [("resources:", resources), ("options:", options.collect()), ("read-only:", readonly)] {
        if !names.is_empty() {
            text.line(format_args!("  {heading:11} {}", names.join(", ")));
        }
    }
}
