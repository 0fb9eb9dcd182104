use clap::{ArgGroup, Args};
use indicatif::HumanBytes;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::error::Refused;
use crate::model::spelling::count;
use crate::model::{Place, VersionId, same_map};
use crate::storage::store::{Pruning, Retention};
use crate::view::Text;

#[derive(Args)]
#[command(group(ArgGroup::new("rule").required(true).multiple(true)))]
pub(in crate::cli) struct Prune {
    /// Keep the newest N Versions of each world and map
    #[arg(long, value_name = "N", group = "rule")]
    keep_last: Option<usize>,
    /// Keep the newest Version of each of the last N days that have one
    #[arg(long, value_name = "N", group = "rule")]
    keep_daily: Option<usize>,
    /// Keep the newest Version of each of the last N weeks that have one
    #[arg(long, value_name = "N", group = "rule")]
    keep_weekly: Option<usize>,
    /// Give up what `verify` finds damaged
    #[arg(long, group = "rule")]
    drop_damaged: bool,
    /// Show what would go and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Prune {
    pub fn run(&self, context: &Context) -> Ended {
        let (mut store, out, globals) = (context.store()?, &context.out, &context.globals);
        context.world()?;
        let rules = [self.keep_last, self.keep_daily, self.keep_weekly];
        let [last, daily, weekly] = rules.map(Option::unwrap_or_default);
        let retention = Retention { last, daily, weekly, zone: TimeZone::system() };
        let applies = |place: &Place| {
            rules.iter().any(Option::is_some)
                && globals.world.as_ref().is_none_or(|world| *world == place.world)
                && globals.map.as_ref().is_none_or(|map| same_map(map, &place.map))
        };
        let mut pruning = store.preview_prune(&retention, applies, self.drop_damaged)?;
        out.text(|text| describe(text, &pruning));
        if !self.dry_run && (!pruning.dropped.is_empty() || self.drop_damaged) {
            if !(self.yes
                || out.can_ask() && out.ask(format_args!("Drop {} for good?", count(pruning.dropped.len(), "Version"))))
            {
                return Err(Refused::NotConfirmed.into());
            }
            store.prune(&mut pruning)?;
            pruning.unshrunk.iter().for_each(|cause| out.warn(format_args!("the file keeps its size: {cause}")));
            out.text(|text| {
                text.line(format_args!(
                    "Dropped {} and freed {}.",
                    count(pruning.dropped.len(), "Version"),
                    HumanBytes(pruning.bytes_freed)
                ));
            });
        }
        out.result(&json!({ "dropped": pruning.dropped, "kept": pruning.kept, "bytes_freed": pruning.bytes_freed, "dry_run": self.dry_run }), |_| {});
        Ok(Exit::Done)
    }
}

fn describe(text: &mut Text, pruning: &Pruning) {
    let ids: Vec<VersionId> = pruning.dropped.iter().copied().collect();
    text.list(ids.chunk_by(|a, b| a.0 + 1 == b.0), |text, run| match run {
        [first, .., last] => {
            text.plain(format_args!("- Versions {first} to {last}"));
        }
        _ => {
            text.plain(format_args!("- Version {}", run[0]));
        }
    });
    text.list(&pruning.protected, |text, (id, reason)| {
        text.plain(format_args!("  Version {id} stays: {reason}"));
    });
    match ids.len() {
        0 => text.line(format_args!("Nothing to drop; {} kept.", count(pruning.kept, "Version"))),
        dropped => text.line(format_args!(
            "{dropped} to drop and {} to keep, which frees {}.",
            pruning.kept,
            HumanBytes(pruning.bytes_freed)
        )),
    };
}
