//! Storing files and backups. One that has a date is listed among the other Versions by that date.
//!
//! No import takes the path of a capture, since it says nothing of the world as it is now.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::counts::counts;
use super::encode::encode;
use super::runs::Runs;
use super::save::{LoadedVersion, place_of, put_version, short_hash};
use super::{Details, Lenders, Origin, Store, Version, check_tag, times};
use crate::changes::diff::Turnover;
use crate::error::Result;
use crate::model::{Place, Secrets, Snapshot, VersionId};

/// What the row of a dated import has beyond its date.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Dated {
    /// When its file was written. It tells the same backup from another with the same objects.
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    file: Timestamp,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub(super) imported: Timestamp,
}

/// Where an import belongs in history.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ImportDate {
    /// When its file was written.
    pub file: Timestamp,
    /// What the user has said instead.
    pub given: Option<Timestamp>,
}

/// A snapshot that is about to be imported.
pub(crate) struct NewImport {
    /// The file or backup that it is from.
    pub source: PathBuf,
    pub snapshot: Snapshot,
    pub details: Details,
    /// With none, it is listed last, and no time names it.
    pub date: Option<ImportDate>,
}

/// What came of importing a snapshot.
pub(crate) struct StoredImport {
    pub version: Version,
    /// False if it had been imported before.
    pub is_new: bool,
}

impl ImportDate {
    /// As exact as a row keeps it.
    pub fn time(self) -> Timestamp {
        to_millisecond(self.given.unwrap_or(self.file))
    }

    /// Whether a Version with the same content is of the same backup, even if that was given another date.
    fn repeats(self, version: &Version) -> bool {
        let Some(dated) = version.dated else { return false };
        version.time == self.time() || (self.given.is_none() && dated.file == to_millisecond(self.file))
    }
}

fn to_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

/// The rows of all Versions, in order. They are read once, however many backups are imported.
struct Rows {
    /// Each Version's time.
    all: Vec<(VersionId, Timestamp)>,
    by_place: Vec<(Place, Vec<Version>)>,
}

impl Rows {
    fn of_place(&mut self, place: &Place) -> &mut Vec<Version> {
        let position = self.by_place.iter().position(|(found, _)| found == place).unwrap_or_else(|| {
            self.by_place.push((place.clone(), Vec::new()));
            self.by_place.len() - 1
        });
        &mut self.by_place[position].1
    }

    /// Takes in what has since been written to these rows.
    fn reread(&mut self, store: &Store, catalog: &Catalog, ids: &[VersionId]) -> Result<()> {
        for &id in ids {
            let stored = store.version_in(catalog, id)?;
            if let Some(row) = self.of_place(&stored.place).iter_mut().rfind(|row| row.id == id) {
                *row = stored;
            }
        }
        Ok(())
    }

    /// Gives a new Version its number, and lists it between its place's `previous` and `next`. Among the Versions of
    /// other places there, it goes by its time.
    fn list(&mut self, catalog: &mut Catalog, time: Timestamp, [previous, next]: [Option<VersionId>; 2]) -> VersionId {
        let start = self.all.iter().position(|(id, _)| Some(*id) == previous).map_or(0, |position| position + 1);
        let passed = self.all[start..].iter().take_while(|(id, other)| Some(*id) != next && *other <= time).count();
        let id = catalog.new_version(self.all.get(start + passed).map(|(id, _)| *id));
        self.all.insert(start + passed, (id, time));
        id
    }
}

impl Store {
    /// Stores all of these, or none.
    pub(crate) fn import_all(&mut self, imports: &[NewImport]) -> Result<Vec<StoredImport>> {
        for tag in imports.iter().filter_map(|new| new.details.tag.as_ref()) {
            check_tag(tag)?;
        }
        self.write(|store, catalog| {
            let mut rows = store.rows(catalog)?;
            let mut stored = Vec::new();
            for maps in imports.chunk_by(|one, other| one.source == other.source) {
                let last_before = VersionId(catalog.next_version().0 - 1);
                let mut ids = Vec::new();
                for new in maps {
                    let import = store.import(catalog, &mut rows, new)?;
                    ids.push(import.version.id);
                    stored.push(import);
                }
                store.join(catalog, &ids, last_before)?;
                rows.reread(store, catalog, &ids)?;
            }
            Ok(stored)
        })
    }

    fn rows(&self, catalog: &Catalog) -> Result<Rows> {
        let mut rows = Rows { all: Vec::new(), by_place: Vec::new() };
        for id in catalog.versions() {
            if let Some(version) = self.intact_version(catalog, id)? {
                rows.all.push((id, version.time));
                rows.of_place(&version.place).push(version);
            }
        }
        Ok(rows)
    }

    fn import(&self, catalog: &mut Catalog, rows: &mut Rows, new: &NewImport) -> Result<StoredImport> {
        let NewImport { snapshot, details, date, .. } = new;
        let stored = match *date {
            Some(date) => self.add_dated(catalog, rows, new, date)?,
            None => {
                let version = self.add_version(catalog, snapshot, details)?.version;
                rows.all.push((version.id, version.time));
                rows.of_place(&version.place).push(version.clone());
                StoredImport { version, is_new: true }
            }
        };
        if let Some(tag) = &details.tag {
            self.move_tag(catalog, tag, &stored.version, details)?;
        }
        Ok(stored)
    }

    fn add_dated(
        &self,
        catalog: &mut Catalog,
        rows: &mut Rows,
        new: &NewImport,
        date: ImportDate,
    ) -> Result<StoredImport> {
        let NewImport { snapshot, details, .. } = new;
        let place = place_of(snapshot, details);
        let hash = short_hash(snapshot);
        let versions = rows.of_place(&place);
        for version in versions.iter().filter(|version| version.hash == hash && date.repeats(version)) {
            // Importing a backup again is the way to make up for a damaged copy of it.
            if self.slotted_snapshot(version)?.is_some() {
                return Ok(StoredImport { version: version.clone(), is_new: false });
            }
        }

        let position = times::until(versions, date.time(), self.now()).len();
        let (earlier, later) = versions.split_at(position);
        let base = self.load_if_any(earlier.last().or(later.first()).cloned())?;
        let encoded = encode(snapshot, base.as_ref().map(|base| &base.slotted), catalog.new_block());
        let of_origin = |origin| earlier.iter().rfind(|version| version.origin == origin);
        let counted_against = Origin::Import.counted_against().into_iter().find_map(of_origin);
        let before = self.load_if_any(counted_against.cloned())?;
        self.recount(snapshot, Origin::Import, counted_against, later)?;
        let previous = self.load_if_any(earlier.iter().rfind(|version| version.is_on_timeline()).cloned())?;
        let next = self.load_if_any(later.iter().find(|version| version.is_on_timeline()).cloned())?;
        let read_before = later.iter().map(Version::rank).min();
        let neighbours = [earlier.last(), later.first()].map(|version| version.map(Version::id));

        let version = Version {
            id: rows.list(catalog, date.time(), neighbours),
            tags: details.tag.iter().cloned().collect(),
            may_borrow: false,
            lenders: Lenders::new(),
            time_in_doubt: None,
            place,
            time: date.time(),
            origin: Origin::Import,
            message: details.message.clone(),
            actor: self.actor.clone(),
            objects: snapshot.records.len(),
            counts: counts(before.as_ref().map(|before| &before.slotted.snapshot), snapshot)?,
            terrain: snapshot.header.terrain(),
            changed_nodes: self.changed_nodes(before.as_ref().map(|before| &before.slotted.snapshot), snapshot)?,
            session: snapshot.header.session.clone(),
            nameless: snapshot.header.world.is_none(),
            sliced: snapshot.header.sliced,
            over_fixture: details.over_fixture,
            skipped: details.skipped.clone(),
            turn: None,
            read_before,
            declines: Default::default(),
            together: Runs::default(),
            dated: Some(Dated { file: to_millisecond(date.file), imported: self.now() }),
            hash,
            block: encoded.slotted.block,
        };
        put_version(&self.file, &version, encoded.block.as_deref())?;
        self.note_place(catalog, &version)?;
        self.cached_base.replace(Some(encoded.slotted));
        catalog.secrets.add(&Secrets::of(&snapshot.header));
        guard_before_losses(catalog, previous, (version.id, snapshot), next);
        rows.of_place(&version.place).insert(position, version.clone());
        Ok(StoredImport { version, is_new: true })
    }
}

/// A wipe may lie on either side of a backup, and a prune is to keep the last Version before it.
fn guard_before_losses(
    catalog: &mut Catalog,
    previous: Option<LoadedVersion>,
    (id, snapshot): (VersionId, &Snapshot),
    next: Option<LoadedVersion>,
) {
    let is_wipe_next = next.is_some_and(|next| is_wipe(snapshot, &next.slotted.snapshot));
    if is_wipe_next {
        catalog.guarded.insert(id);
    }
    let Some(LoadedVersion { version, slotted }) = previous else { return };
    if is_wipe(&slotted.snapshot, snapshot) {
        catalog.guarded.insert(version.id);
    } else if is_wipe_next && version.dated.is_some() && slotted.snapshot.header.adapters == snapshot.header.adapters {
        // That backup was only the last before the wipe until this one came.
        catalog.guarded.remove(&version.id);
    }
}

fn is_wipe(before: &Snapshot, after: &Snapshot) -> bool {
    let mut turnovers = after.header.adapters.keys().filter_map(|adapter| Turnover::between(before, after, adapter));
    !after.header.partial && turnovers.any(Turnover::is_mass_disappearance)
}
