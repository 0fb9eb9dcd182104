//! The ways to name a Version.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::catalog::Catalog;
use super::save::short_hash;
use super::{Origin, Store, Version, damaged, times};
use crate::advice::Hint;
use crate::error::{Error, Result, StoreError};
use crate::model::spelling::{count, nearest};
use crate::model::{Place, Snapshot, VersionId};
use crate::storage::clock::Clock;

/// A name for a Version, such as `7`, `before-event`, `latest~2` or `@90m`, which is yet to be looked up.
#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub(super) typed: String,
    pub(super) kind: NameKind,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum NameKind {
    Number(VersionId),
    Tag,
    /// So many captures before the newest.
    Latest(usize),
    /// The newest capture or backup that is no later than this.
    At(Timestamp),
}

impl Name {
    /// The clock gives their meaning to times such as `@2h` and `@2026-12-24T18:00`.
    pub fn parse(typed: &str, clock: &dyn Clock) -> Result<Self> {
        let invalid = |hint: &str| Error::usage(format!("`{typed}` is no name for a Version"), hint);
        let kind = if let Some(time) = typed.strip_prefix('@') {
            let time = parse_time(time, clock.now(), &clock.zone());
            NameKind::At(time.ok_or_else(|| invalid("A time looks like @90m, @2d or @2026-12-24T18:00."))?)
        } else if let Some(steps) = typed.strip_prefix("latest~") {
            NameKind::Latest(steps.parse().map_err(|_| invalid("The one before the latest is latest~1."))?)
        } else if typed == "latest" {
            NameKind::Latest(0)
        } else if let Ok(number) = typed.parse() {
            NameKind::Number(VersionId(number))
        } else {
            NameKind::Tag
        };
        Ok(Self { typed: typed.to_owned(), kind })
    }

    pub fn is_tag(&self) -> bool {
        matches!(self.kind, NameKind::Tag)
    }

    fn not_found(&self, catalog: &Catalog, hints: Vec<Hint>) -> Error {
        // Once the catalog has been lost, the Version may well have existed.
        if catalog.lost_at.is_some() {
            return StoreError::Damaged(format!("the list that says which Version is {}", self.typed)).into();
        }
        StoreError::not_found(&self.typed, hints).into()
    }
}

/// A time with an offset, a local time in `zone`, or a span back from `now`.
pub(crate) fn parse_time(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return Some(time);
    }
    if let Ok(local) = text.parse::<DateTime>() {
        return Some(local.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    }
    let ago = text.parse::<Span>().ok()?.abs();
    Some(now.to_zoned_datetime(zone.clone()).checked_sub(ago).ok()?.timestamp())
}

/// A tag must never read as another kind of name, a range or a flag.
pub(crate) fn check_tag(tag: &str) -> Result<(), StoreError> {
    let is_plain = tag.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    let is_number = tag.bytes().all(|byte| byte.is_ascii_digit());
    // A dot at either end would run into the `..` of a range.
    let fits_in_range = !tag.contains("..") && !tag.starts_with('.') && !tag.ends_with('.');
    if is_plain && fits_in_range && !is_number && tag != "latest" && !tag.starts_with('-') {
        return Ok(());
    }
    Err(StoreError::BadTag(tag.to_owned()))
}

impl Store {
    /// `latest` and times mean `place`, or with none the whole store.
    pub(crate) fn resolve(&self, name: &Name, place: Option<&Place>) -> Result<Version> {
        self.read(|catalog| match name.kind {
            NameKind::Number(id) if catalog.has(id) => self.version_in(catalog, id),
            NameKind::Number(id) if catalog.was_pruned(id) => Err(name.not_found(catalog, vec![Hint::ListUnpruned])),
            NameKind::Number(_) => Err(name.not_found(catalog, vec![Hint::ListVersions])),
            NameKind::Tag => self.resolve_tag(catalog, name, place),
            NameKind::Latest(steps) => self.resolve_latest(catalog, name, place, steps),
            NameKind::At(time) => self.resolve_time(catalog, name, place, time),
        })
    }

    /// A tag may name a Version of each map. That of `place` is taken, or failing that the one that was tagged last.
    fn resolve_tag(&self, catalog: &Catalog, name: &Name, place: Option<&Place>) -> Result<Version> {
        let Some(ids) = catalog.tags.get(&name.typed) else {
            return Err(name.not_found(catalog, vec![unknown_tag_hint(catalog, &name.typed).into()]));
        };
        let mut tagged = ids.iter().map(|&id| self.version_in(catalog, id)).collect::<Result<Vec<_>>>()?;
        let chosen = tagged.iter().position(|version| is_in(version, place)).unwrap_or(0);
        Ok(tagged.swap_remove(chosen))
    }

    fn resolve_latest(&self, catalog: &Catalog, name: &Name, place: Option<&Place>, steps: usize) -> Result<Version> {
        let mut newer = 0;
        for id in catalog.versions_since_loss() {
            // A damaged row is an error, not passed over, since it may be the very capture that is meant.
            let version = self.version_in(catalog, id)?;
            if is_capture_in(&version, place) {
                if newer == steps {
                    return self.with_lenders(catalog, version);
                }
                newer += 1;
            }
        }
        let hint = match newer {
            0 => Hint::CaptureFirst { place: describe(place) },
            captures => format!("{} has only {}.", describe(place), count(captures, "capture")).into(),
        };
        Err(name.not_found(catalog, vec![hint]))
    }

    fn resolve_time(&self, catalog: &Catalog, name: &Name, place: Option<&Place>, time: Timestamp) -> Result<Version> {
        let mut versions = Vec::new();
        // Each damaged row, with how many of `versions` come before it.
        let mut unreadable = Vec::new();
        for id in catalog.versions_since_loss().collect::<Vec<_>>().into_iter().rev() {
            match self.intact_version(catalog, id)? {
                Some(version) if is_in(&version, place) => versions.push(version),
                Some(_) => {}
                None => unreadable.push((versions.len(), id)),
            }
        }
        let now = self.now();
        let position = times::position_at(&versions, time, now);
        // A damaged row between that Version and the next later one may be the very capture that is meant.
        let in_doubt = position.map_or(0, |position| position + 1)..=times::until(&versions, time, now).len();
        if let Some(&(_, id)) = unreadable.iter().rfind(|(before, _)| in_doubt.contains(before)) {
            return Err(damaged(id).into());
        }
        let Some(position) = position else {
            let too_old = format!("{} has no capture or backup that old.", describe(place));
            return Err(name.not_found(catalog, vec![too_old.into(), Hint::ListTimes]));
        };
        let time_in_doubt = times::in_doubt(&versions, position, time, now);
        self.with_lenders(catalog, Version { time_in_doubt, ..versions.swap_remove(position) })
    }

    pub(crate) fn version(&self, id: VersionId) -> Result<Version> {
        self.resolve(&Name { typed: id.to_string(), kind: NameKind::Number(id) }, None)
    }

    /// The Version that a snapshot was first stored as, if it came from this store.
    pub(crate) fn identify(&self, snapshot: &Snapshot) -> Result<Option<Version>> {
        let hash = short_hash(snapshot);
        let is_source = |version: &Version| {
            version.origin != Origin::Import && version.hash == hash && version.session == snapshot.header.session
        };
        self.read(|catalog| self.newest_intact(catalog, is_source))
    }

    /// Moves a tag to these Versions, one for each map, or with none deletes it. Gives whether the tag existed before.
    pub(crate) fn set_tag(&mut self, tag: &str, versions: &[VersionId]) -> Result<bool> {
        check_tag(tag)?;
        self.write(|store, catalog| {
            if versions.is_empty() {
                return Ok(catalog.tags.remove(tag).is_some());
            }
            for &id in versions {
                // Fails if a prune has dropped it since the caller looked it up.
                store.version(id)?;
            }
            Ok(catalog.tags.insert(tag.to_owned(), versions.to_vec()).is_some())
        })
    }
}

fn is_in(version: &Version, place: Option<&Place>) -> bool {
    place.is_none_or(|place| version.place == *place)
}

fn is_capture_in(version: &Version, place: Option<&Place>) -> bool {
    version.origin == Origin::Capture && is_in(version, place)
}

/// Where a name was looked for, as the subject of a sentence.
fn describe(place: Option<&Place>) -> String {
    place.map_or_else(|| "The store".to_owned(), Place::to_string)
}

fn unknown_tag_hint(catalog: &Catalog, typed: &str) -> String {
    match nearest(typed, catalog.tags.keys().map(String::as_str).chain(["latest"])) {
        Some(tag) => format!("Did you mean `{tag}`?"),
        None => "Name a Version by number, tag, latest, latest~2, @2h, or the path of a snapshot file or a backup."
            .to_owned(),
    }
}
