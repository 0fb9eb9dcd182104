//! The flags that several commands share.

use clap::Args;

use super::versions::Versions;
use crate::changes::diff::diff;
use crate::changes::plan::RestoreOptions;
use crate::error::Result;
use crate::model::filter::{Filter, parse_numbers};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Filters (repeats of one are ORed, different ones ANDed)")]
pub(super) struct Filters {
    /// Only this adapter's objects
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
    /// Only objects whose full id matches, such as 'permaprops:1*'
    #[arg(long = "id", value_name = "GLOB")]
    ids: Vec<String>,
    /// Only objects of this type
    #[arg(long = "type", value_name = "T")]
    kinds: Vec<String>,
    /// Only objects with this property, such as Color.r=255
    #[arg(long = "where", value_name = "KEY=VALUE", value_parser = condition)]
    conditions: Vec<(String, String)>,
    /// Only objects within RADIUS of a point
    #[arg(long, value_name = "X,Y,Z,RADIUS", allow_hyphen_values = true, value_parser = sphere)]
    near: Vec<[f64; 4]>,
    /// Only what differs between two Versions
    #[arg(long, value_name = "A..B", value_parser = range)]
    changed_in: Vec<[String; 2]>,
}

#[derive(Args)]
pub(super) struct PlanFlags {
    /// Plan no removals
    #[arg(long)]
    keep_added: bool,
    /// Remove and create every selected object, changed or not
    #[arg(long)]
    rebuild: bool,
    /// Also restore this kernel state, such as sim:tick
    #[arg(long, value_name = "ID")]
    kernel: Vec<String>,
    /// On saved data, take a missing or damaged source as empty
    #[arg(long)]
    pub recover: bool,
}

fn condition(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(key, _)| !key.is_empty());
    parts.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE, such as Frozen=true")
}

fn sphere(text: &str) -> Result<[f64; 4], &'static str> {
    parse_numbers(text)
        .filter(|[_, _, _, radius]| *radius >= 0.0)
        .ok_or("expected four numbers, the last not negative, such as 0,-512,64,300")
}

pub(super) fn point(text: &str) -> Result<[f64; 3], &'static str> {
    parse_numbers(text).ok_or("expected three numbers, such as 0,-512,64")
}

/// The `..` of a path such as `../a.jsonl` is not the one between the two names.
fn range(text: &str) -> Result<[String; 2], &'static str> {
    let splits = |&(at, _): &(usize, &str)| at > 0 && at + 2 < text.len() && !text[..at].ends_with(['/', '\\']);
    let (at, _) =
        text.match_indices("..").find(splits).ok_or("expected two Versions, such as 12..14 or @2d..latest")?;
    Ok([text[..at].to_owned(), text[at + 2..].to_owned()])
}

impl Filters {
    pub fn resolve(&self, versions: &Versions<'_>) -> Result<Filter> {
        let mut filter = self.ids.iter().try_fold(Filter::default(), |filter, glob| filter.id(glob))?;
        filter = self.adapter.iter().fold(filter, Filter::adapter);
        filter = self.kinds.iter().fold(filter, Filter::kind);
        filter = self.conditions.iter().fold(filter, |filter, (key, value)| filter.property(key, value));
        filter = self.near.iter().fold(filter, |filter, &[x, y, z, radius]| filter.near([x, y, z], radius));
        for [from, to] in &self.changed_in {
            let [before, after] = versions.differing_parts(&[versions.find(from)?, versions.find(to)?])?;
            filter = filter.among(diff(&before, &after)?.ids());
        }
        Ok(filter)
    }
}

impl PlanFlags {
    pub fn options(&self, filter: Filter) -> RestoreOptions {
        let options = RestoreOptions::default().filter(filter).keep_added(self.keep_added).rebuild(self.rebuild);
        self.kernel.iter().fold(options.recover(self.recover), RestoreOptions::kernel)
    }
}
