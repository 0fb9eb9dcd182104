//! The ways to name a Version.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::catalog::Catalog;
use super::save::short_hash;
use super::{Origin, Store, Version};
use crate::advice::Hint;
use crate::error::{Error, Result, StoreError};
use crate::model::spelling::{count, nearest};
use crate::model::{Place, Snapshot, VersionId};
use crate::storage::clock::Clock;

#[derive(Debug, Clone)]
pub(crate) struct Name {
    typed: String,
    meaning: Meaning,
}

#[derive(Debug, Clone, Copy)]
enum Meaning {
    Number(VersionId),
    Tag,
    /// So many captures before the newest.
    Latest(usize),
    At(Timestamp),
}

impl Name {
    pub fn parse(typed: &str, clock: &dyn Clock) -> Result<Self> {
        let bad = |hint: &str| Error::usage(format!("`{typed}` is no name for a Version"), hint);
        let meaning = if let Some(time) = typed.strip_prefix('@') {
            Meaning::At(
                parse_time(time, clock.now(), &clock.zone())
                    .ok_or_else(|| bad("A time looks like @90m, @2d or @2026-12-24T18:00."))?,
            )
        } else if let Some(steps) = typed.strip_prefix("latest~") {
            Meaning::Latest(steps.parse().map_err(|_| bad("The one before the latest is latest~1."))?)
        } else if typed == "latest" {
            Meaning::Latest(0)
        } else {
            typed.parse().map_or(Meaning::Tag, |number| Meaning::Number(VersionId(number)))
        };
        Ok(Self { typed: typed.to_owned(), meaning })
    }

    pub fn is_tag(&self) -> bool {
        matches!(self.meaning, Meaning::Tag)
    }
}

fn parse_time(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let local = |time: DateTime| Some(time.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    let ago = |span: Span| Some(now.to_zoned_datetime(zone.clone()).checked_sub(span.abs()).ok()?.timestamp());
    text.parse().ok().or_else(|| local(text.parse().ok()?)).or_else(|| ago(text.parse().ok()?))
}

/// A tag must never read as another kind of name, a range or a flag.
pub(crate) fn check_tag(tag: &str) -> Result<(), StoreError> {
    let is_plain = tag.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    let is_other = tag.bytes().all(|byte| byte.is_ascii_digit()) || tag == "latest" || tag.contains("..");
    if is_plain && !is_other && !tag.starts_with(['-', '.']) && !tag.ends_with('.') {
        return Ok(());
    }
    Err(StoreError::BadTag(tag.to_owned()))
}

impl Store {
    /// `latest` and times mean `place`, or with none the whole store.
    pub(crate) fn resolve(&self, name: &Name, place: Option<&Place>) -> Result<Version> {
        let is_here = |version: &Version| place.is_none_or(|place| version.place == *place);
        let here = place.map_or_else(|| "The store".to_owned(), Place::to_string);
        self.read(|catalog| {
            let lost =
                || Err(StoreError::Damaged(format!("the list that says which Version is {}", name.typed)).into());
            let newest_first = catalog.versions().rev().take_while(|id| catalog.lost_at.is_none_or(|lost| id.0 > lost));
            let mut captures = newest_first.map(|id| self.version_in(catalog, id)).filter(|found| {
                found.as_ref().map_or(true, |version| version.origin == Origin::Capture && is_here(version))
            });
            let hints = match name.meaning {
                Meaning::Number(id) if catalog.has(id) => return self.version_in(catalog, id),
                Meaning::Number(id) if catalog.was_pruned(id) => vec![Hint::ListUnpruned],
                Meaning::Number(_) => vec![Hint::ListVersions],
                Meaning::Tag => match catalog.tags.get(&name.typed) {
                    Some(ids) => {
                        let mut tagged =
                            ids.iter().map(|&id| self.version_in(catalog, id)).collect::<Result<Vec<_>>>()?;
                        return Ok(tagged.swap_remove(tagged.iter().position(is_here).unwrap_or(0)));
                    }
                    None => vec![unknown_tag_hint(catalog, &name.typed).into()],
                },
                Meaning::Latest(steps) => {
                    let newest = captures.take(steps.saturating_add(1)).collect::<Result<Vec<_>>>()?;
                    match newest.len() {
                        found if found > steps => return Ok(newest[steps].clone()),
                        0 => vec![Hint::CaptureFirst { place: here }],
                        found => vec![format!("{here} has only {}.", count(found, "capture")).into()],
                    }
                }
                Meaning::At(time) => {
                    match captures.find(|found| found.as_ref().map_or(true, |version| version.time <= time)) {
                        Some(found) => return found,
                        None => vec![format!("{here} has no capture that old.").into(), Hint::ListTimes],
                    }
                }
            };
            if catalog.lost_at.is_some() { lost() } else { Err(StoreError::not_found(&name.typed, hints).into()) }
        })
    }

    pub(crate) fn version(&self, id: VersionId) -> Result<Version> {
        self.resolve(&Name { typed: id.to_string(), meaning: Meaning::Number(id) }, None)
    }

    /// The Version that a snapshot was first stored as, if it came from this store.
    pub(crate) fn identify(&self, snapshot: &Snapshot) -> Result<Option<VersionId>> {
        let hash = short_hash(snapshot);
        let is_it = |version: &Version| {
            version.origin != Origin::Import && version.hash == hash && version.session == snapshot.header.session
        };
        self.read(|catalog| Ok(self.newest_intact(catalog, is_it)?.map(|version| version.id)))
    }

    /// Moves a tag to a Version, or with none deletes it. False if there was nothing to delete.
    pub(crate) fn set_tag(&mut self, tag: &str, version: Option<VersionId>) -> Result<bool> {
        check_tag(tag)?;
        self.write(|store, catalog| match version {
            Some(id) => store.version(id).map(|_| catalog.tags.insert(tag.to_owned(), vec![id]).is_some()),
            None => Ok(catalog.tags.remove(tag).is_some()),
        })
    }
}

fn unknown_tag_hint(catalog: &Catalog, typed: &str) -> String {
    match nearest(typed, catalog.tags.keys().map(String::as_str).chain(["latest"])) {
        Some(tag) => format!("Did you mean `{tag}`?"),
        None => "Name a Version by number, tag, latest, latest~2, @2h, or the path of a snapshot file.".to_owned(),
    }
}
