//! Comparing a Version with the world, or with another Version.

use super::misses::filter_misses;
use super::names::Pairing;
use super::{Answer, Query, Resolved, Selection, VersionName, VersionRange, Workspace};
use crate::advice::Warning;
use crate::changes::diff::{Aliases, Diff, diff_selected};
use crate::error::Result;
use crate::model::{Secrets, Snapshot};
use crate::ops;
use crate::worlds::script::require_adapters;

/// Two Versions to compare.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DiffRequest {
    /// The Versions.
    pub range: VersionRange,
    /// The objects to compare.
    pub query: Query,
    /// Whether the result's snapshots must have the unchanged objects too, as a map needs. That is slower.
    pub whole_snapshots: bool,
}

impl DiffRequest {
    /// Compares all objects.
    pub fn new(earlier: impl Into<VersionName>, later: impl Into<VersionName>) -> Self {
        Self { range: VersionRange::new(earlier, later), query: Query::default(), whole_snapshots: false }
    }
}

/// What differs between two states of a map. It serializes as its diff.
#[derive(Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The earlier side.
    pub earlier: Resolved,
    /// The later side, or `None` for the world as it is now.
    pub later: Option<Resolved>,
    /// What differs.
    pub diff: Diff,
    /// Whether the diff is empty only because the query selects nothing.
    pub selects_nothing: bool,
    /// The earlier side's objects. See [`DiffRequest::whole_snapshots`].
    pub before: Snapshot,
    /// The later side's objects.
    pub after: Snapshot,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
}

impl Workspace {
    /// Compares a Version with the selected world as it is now.
    pub fn status(&self, selection: &Selection, version: &VersionName, query: &Query) -> Result<Answer<Comparison>> {
        self.answer(selection, |call| {
            let Pairing { mut resolved, mut target, mut opened } = call.pair_with_world(version)?;
            call.fit_to_world(&mut resolved, &mut target, &mut opened)?;
            let filter = call.filter(query)?;
            let mut status =
                call.with_world(&mut opened, |world, store| ops::status(world, store, &target, &filter))?;
            let skipped = opened.skipped_adapters()?;
            status.diff.not_compared.extend(skipped.into_iter().filter(|adapter| filter.runs_adapter(adapter)));
            call.warnings.extend(status.recorded.warnings);
            let before = status.recorded.snapshot;
            let misses = filter_misses(&filter, &[&before, &status.world]);
            let selects_nothing = selects_nothing(&misses);
            call.warnings.extend(misses);
            let secrets = call.secrets(&[&before.header, &status.world.header]);
            Ok(Comparison {
                earlier: resolved,
                later: None,
                diff: status.diff,
                selects_nothing,
                before,
                after: status.world,
                secrets,
            })
        })
    }

    /// Compares two Versions of one map.
    pub fn diff(&self, selection: &Selection, request: &DiffRequest) -> Result<Answer<Comparison>> {
        self.answer(selection, |call| {
            let earlier = call.resolve(&request.range.earlier)?;
            let later = call.resolve(&request.range.later)?;
            // To tell an unchanged object from none at all takes the unchanged ones too.
            let [before, after] = if request.whole_snapshots || request.query.is_partial() {
                [call.load(&earlier)?, call.load(&later)?]
            } else {
                call.differing_parts(&earlier, &later)?
            };
            let filter = call.filter(&request.query)?;
            require_adapters(filter.adapters(), before.header.adapters.keys().chain(after.header.adapters.keys()))?;
            let filter = filter.whole(before.records.packed().chain(after.records.packed()));
            let mut diff = diff_selected(&before, &after, &filter, &Aliases::default())?;
            let unread = read_only_once(&earlier, &later);
            diff.not_compared.extend(unread.into_iter().filter(|adapter| filter.runs_adapter(adapter)));
            let misses = filter_misses(&filter, &[&before, &after]);
            let selects_nothing = selects_nothing(&misses);
            call.warnings.extend(misses);
            let secrets = call.secrets(&[&before.header, &after.header]);
            Ok(Comparison { earlier, later: Some(later), diff, selects_nothing, before, after, secrets })
        })
    }
}

fn selects_nothing(misses: &[Warning]) -> bool {
    matches!(misses, [Warning::NothingSelected(_)])
}

/// The adapters that one side borrows from the very Version that the other has them from. They match for that reason.
fn read_only_once(earlier: &Resolved, later: &Resolved) -> Vec<String> {
    let (Resolved::Stored(earlier), Resolved::Stored(later)) = (earlier, later) else { return Vec::new() };
    let borrowed = earlier.lenders.keys().chain(later.lenders.keys());
    borrowed.filter(|adapter| earlier.source_of(adapter) == later.source_of(adapter)).cloned().collect()
}
