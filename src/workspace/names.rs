//! From the names in a request to Versions, snapshots and filters.

use std::fmt;
use std::path::{Path, PathBuf};

use super::attribution::Between;
use super::call::{Call, OpenWorld};
use super::{Answer, RestoreRequest, Selection, Workspace};
use crate::advice::{Hint, Warning};
use crate::changes::diff::{Disappearance, diff};
use crate::changes::nodes::both_maps;
use crate::changes::plan::{Op, Plan};
use crate::error::{Error, Result, StoreError};
use crate::model::filter::Filter;
use crate::model::{Bounds, Snapshot, VersionId, same_map};
use crate::ops::Target;
use crate::storage::store::{Lenders, Name, Origin, Version};

/// A way to name a Version. Text converts to [`VersionName::Stored`], and so never names a file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum VersionName {
    /// A number, a tag, `latest`, `latest~2`, `@2h` or `@2026-12-24T18:00`.
    Stored(String),
    /// A snapshot file, or a game's own backup: a database, a folder or a zip.
    File(PathBuf),
    /// A word that may be either. A stored Version comes before a file of the same name.
    StoredOrFile {
        /// The word.
        name: String,
        /// Where the file would be.
        file: PathBuf,
    },
}

impl VersionName {
    /// The number, if that is how the Version is named.
    pub(super) fn number(&self) -> Option<VersionId> {
        let (Self::Stored(typed) | Self::StoredOrFile { name: typed, .. }) = self else { return None };
        typed.parse().ok().map(VersionId)
    }
}

impl From<&str> for VersionName {
    fn from(name: &str) -> Self {
        Self::Stored(name.to_owned())
    }
}

impl From<VersionId> for VersionName {
    fn from(id: VersionId) -> Self {
        Self::Stored(id.to_string())
    }
}

/// What a [`VersionName`] stands for. It displays as `Version 7`, with any adapters that it borrows, or as the
/// file's path.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Resolved {
    /// A Version in the store.
    Stored(Box<Version>),
    /// A snapshot file, or a game's own backup.
    File(PathBuf),
    /// In a comparison of all maps, a map from before its first Version. It has no objects.
    Uncaptured,
}

impl Resolved {
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stored(one), Self::Stored(other)) => one.id == other.id,
            (Self::File(one), Self::File(other)) => one == other,
            _ => false,
        }
    }
}

impl fmt::Display for Resolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(version) => {
                write!(f, "Version {}", version.id)?;
                let borrowed: Vec<String> =
                    version.borrowed().map(|(adapter, lender)| format!("{adapter} from Version {lender}")).collect();
                if borrowed.is_empty() { Ok(()) } else { write!(f, " ({})", borrowed.join(", ")) }
            }
            Self::File(path) => path.display().fmt(f),
            Self::Uncaptured => f.write_str("No Version yet"),
        }
    }
}

/// Two Versions.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct VersionRange {
    /// The first.
    pub earlier: VersionName,
    /// The second.
    pub later: VersionName,
}

impl VersionRange {
    /// From `earlier` to `later`.
    pub fn new(earlier: impl Into<VersionName>, later: impl Into<VersionName>) -> Self {
        Self { earlier: earlier.into(), later: later.into() }
    }
}

/// Which objects a request is about: a [`Filter`], and the conditions that take the history to work out.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Query {
    /// The conditions on the objects themselves.
    pub filter: Filter,
    /// If any are given, only what differs within one of these.
    pub changed_in: Vec<VersionRange>,
    /// If any are given, only what is within one of these protection areas of Luanti's `areas` mod, by their ids.
    pub areas: Vec<String>,
    /// If any are given, only what one of these players is noted to have done, by name or by id.
    pub by: Vec<String>,
    /// Only what is noted to have been done since this time, such as `2h` or `2026-12-24T18:00`.
    pub since: Option<String>,
}

impl From<Filter> for Query {
    fn from(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }
}

impl Query {
    /// The Versions that it names.
    pub(super) fn names(&self) -> impl Iterator<Item = &VersionName> {
        self.changed_in.iter().flat_map(|range| [&range.earlier, &range.later])
    }

    pub(crate) fn selects_all(&self) -> bool {
        self.filter.adapters().is_empty() && !self.is_partial()
    }

    /// Whether it can leave out some of an adapter's objects.
    pub(super) fn is_partial(&self) -> bool {
        !self.changed_in.is_empty()
            || !self.areas.is_empty()
            || !self.by.is_empty()
            || self.since.is_some()
            || self.filter.is_partial()
    }
}

/// A Version, and the world to hold against it.
pub(super) struct Pairing {
    pub resolved: Resolved,
    pub target: Target,
    pub opened: OpenWorld,
}

impl Workspace {
    /// Looks a name up. `latest` and times mean the selected world and map.
    pub fn resolve(&self, selection: &Selection, name: &VersionName) -> Result<Answer<Resolved>> {
        self.answer(selection, |call| call.resolve(name))
    }
}

impl Call<'_> {
    pub fn resolve(&mut self, name: &VersionName) -> Result<Resolved> {
        if let Some((_, pinned)) = self.turn.iter().flat_map(|turn| &turn.names).find(|(pinned, _)| pinned == name) {
            return Ok(pinned.clone());
        }
        match name {
            VersionName::Stored(name) => self.resolve_stored(name),
            VersionName::File(file) => Ok(Resolved::File(file.clone())),
            VersionName::StoredOrFile { name, file } => match self.resolve_stored(name) {
                Err(error) if self.is_file_meant(name, file, &error) => Ok(Resolved::File(file.clone())),
                found => found,
            },
        }
    }

    fn resolve_stored(&mut self, name: &str) -> Result<Resolved> {
        self.store()?;
        let place = self.place()?;
        let name = Name::parse(name, &*self.workspace.settings.clock)?;
        let version = self.store()?.resolve(&name, Some(&place))?;
        self.warn_once(version.time_in_doubt.map(Warning::TimeInDoubt));
        Ok(Resolved::Stored(Box::new(version)))
    }

    /// Whether a word that names no stored Version is better taken for a file.
    fn is_file_meant(&self, name: &str, file: &Path, error: &Error) -> bool {
        let could_be_tag = Name::parse(name, &*self.workspace.settings.clock).is_ok_and(|name| name.is_tag());
        if could_be_tag && file.exists() {
            return true;
        }
        // Of a missing `a.jsonl`, "no such file" says more than "no such tag".
        let has_file_ending = [".jsonl", ".db", ".dat", ".zip"].iter().any(|ending| name.ends_with(ending));
        has_file_ending && matches!(error, Error::Project { .. } | Error::Store(StoreError::NotFound { .. }))
    }

    pub fn load(&mut self, resolved: &Resolved) -> Result<Snapshot> {
        match resolved {
            Resolved::Stored(version) => self.store()?.snapshot(version),
            Resolved::File(path) => self.snapshot_at(path),
            Resolved::Uncaptured => Err(Error::usage("that map had no Version yet", Hint::ListVersions)),
        }
    }

    /// Two snapshots, perhaps without the records that are the same in both.
    pub fn differing_parts(&mut self, earlier: &Resolved, later: &Resolved) -> Result<[Snapshot; 2]> {
        match (earlier, later) {
            (Resolved::Stored(earlier), Resolved::Stored(later)) => self.store()?.differing_parts([earlier, later]),
            _ => Ok([self.load(earlier)?, self.load(later)?]),
        }
    }

    pub fn target(&mut self, resolved: &Resolved) -> Result<Target> {
        let snapshot = self.load(resolved)?;
        let project = self.project()?;
        let store = self.store()?;
        let mut borrowed = Lenders::new();
        let taken_as = match resolved {
            Resolved::Stored(version) if version.origin != Origin::Import => {
                for (adapter, lender) in version.borrowed() {
                    borrowed.insert(adapter.to_owned(), store.version(lender)?.rank());
                }
                Some(version.rank())
            }
            _ => store.identify(&snapshot)?.as_ref().map(Version::rank),
        };
        let own_world = snapshot.header.world.clone().filter(|world| project.world(Some(world)).is_ok());
        let backup_time = match resolved {
            Resolved::Stored(version) => version.backup_time().map(|backup| backup.time),
            Resolved::File(path) => self.backups.get(path).map(|backup| backup.time),
            Resolved::Uncaptured => None,
        };
        Ok(Target { snapshot, taken_as, borrowed, backup_time, own_world, name: resolved.to_string(), reverting: None })
    }

    /// For a restore of one end of the only range that it selects by, the other end.
    pub fn change_to_take_back(&mut self, restored: &Resolved, request: &RestoreRequest) -> Result<Option<Target>> {
        let [range] = request.query.changed_in.as_slice() else { return Ok(None) };
        if request.rebuild || request.keep_both {
            return Ok(None);
        }
        match [self.resolve(&range.earlier)?, self.resolve(&range.later)?] {
            [end, other] | [other, end] if end.is_same_as(restored) => Ok(Some(self.target(&other)?)),
            _ => Ok(None),
        }
    }

    /// Finds a Version and opens the selected world. On saved data the Version chooses among the world's maps.
    /// A running game names its own map, which then chooses what `latest` means.
    pub fn pair_with_world(&mut self, name: &VersionName) -> Result<Pairing> {
        let live = if self.selection.is_live(self.world()?) { Some(self.open_selected(None)?) } else { None };
        self.live_place = live.as_ref().map(OpenWorld::place);
        let resolved = self.resolve(name)?;
        let target = self.target(&resolved)?;
        let opened = match live {
            Some(live) => live,
            None => self.open_selected(Some(&target.snapshot.header.map))?,
        };
        let selected = opened.place();
        if self.selection.world.is_none() && !same_map(&selected.map, &target.snapshot.header.map) {
            self.warn_once(target.own_world.clone().filter(|own| *own != selected.world).map(Warning::OfAnotherWorld));
        }
        Ok(Pairing { resolved, target, opened })
    }

    /// Makes `latest`, or a time, borrow exactly the adapters that it lacks and the world can run.
    ///
    /// The store alone knows only what a capture skipped, and not what has been installed or taken out since.
    pub fn fit_to_world(&mut self, resolved: &mut Resolved, target: &mut Target, opened: &mut OpenWorld) -> Result<()> {
        let Resolved::Stored(version) = resolved else { return Ok(()) };
        if !version.may_borrow {
            return Ok(());
        }
        let lenders = self.with_world(opened, |world, store| {
            let is_own =
                |id: &String| target.snapshot.header.adapters.contains_key(id) && !version.lenders.contains_key(id);
            let lacking: Vec<String> = world.adapters()?.into_keys().filter(|id| !is_own(id)).collect();
            store.lenders(version, &lacking)
        })?;
        if lenders != version.lenders {
            version.lenders = lenders;
            *target = Target { reverting: target.reverting.take(), ..self.target(resolved)? };
        }
        Ok(())
    }

    /// A recovery to a Version that was captured after the loss brings nothing back, so this names the one before.
    pub fn warn_of_captured_losses(&mut self, resolved: &Resolved, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
        let Resolved::Stored(version) = resolved else { return Ok(()) };
        self.warn_of_uncaptured_operation(&version.place, Some(version.id))?;
        for loss in self.store()?.losses_before(version, snapshot)? {
            let Disappearance { adapter, gone, of } = loss.what;
            // If objects do come back, the Version is from before this loss, and an older one is beside the point.
            if !plan.steps.iter().any(|step| step.op == Op::Create && step.adapter() == adapter) {
                self.warnings.push(Warning::CapturedAfterLoss {
                    version: version.id,
                    adapter,
                    gone,
                    of,
                    restore_from: loss.before,
                });
            }
        }
        Ok(())
    }

    pub fn filter(&mut self, query: &Query) -> Result<Filter> {
        self.filter_for(query, None)
    }

    /// `about` is the Version that the request is about, if it names one.
    pub fn filter_for(&mut self, query: &Query, about: Option<&Snapshot>) -> Result<Filter> {
        let filter = self.filter_of_state(query, about)?;
        self.filter_doings(filter, query, about, None)
    }

    /// For what has changed between two states. `earlier` has the objects of the first.
    pub fn filter_between(&mut self, query: &Query, earlier: &Snapshot, between: Between<'_>) -> Result<Filter> {
        let filter = self.filter_of_state(query, Some(earlier))?;
        self.filter_doings(filter, query, Some(earlier), Some(between))
    }

    /// All of a query but who did it, and when.
    fn filter_of_state(&mut self, query: &Query, about: Option<&Snapshot>) -> Result<Filter> {
        let mut filter = query.filter.clone();
        for area in &query.areas {
            let Bounds { min, max } = self.area(area, about)?;
            filter = filter.inside(min, max);
        }
        if filter.has_property_globs() {
            filter = filter.hiding(self.all_secrets());
        }
        for range in &query.changed_in {
            let earlier = self.resolve(&range.earlier)?;
            let later = self.resolve(&range.later)?;
            let [before, after] = self.differing_parts(&earlier, &later)?;
            filter = filter.among(diff(&before, &after)?.ids());
            if let Some(maps) = both_maps(&before.header, &after.header) {
                filter = filter.among_nodes_changed(maps);
            }
        }
        Ok(filter)
    }
}
