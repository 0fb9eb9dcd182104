//! Checks everything in the store against its hash.

use serde::Serialize;

use super::Store;
use super::catalog::{COPIES, Catalog};
use super::save::short_hash;
use super::table::StoreTable;
use crate::error::Result;
use crate::model::VersionId;
use crate::storage::terrain::Checked;

/// What a check of the whole store found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// How many Versions were checked.
    pub checked: usize,
    /// The Versions that cannot be read, or do not match their hash.
    pub damaged: Vec<VersionId>,
    /// Damage outside the Versions, in words.
    pub faults: Vec<String>,
}

impl Verification {
    /// Whether nothing at all is damaged.
    pub fn is_sound(&self) -> bool {
        self.damaged.is_empty() && self.faults.is_empty()
    }
}

impl Store {
    /// `progress` is told how many Versions are done, and of how many.
    pub(crate) fn verify(&self, progress: impl Fn(usize, usize)) -> Result<Verification> {
        // It is the file that is to be checked, not what was read from it earlier.
        self.clear_caches();
        self.read(|catalog| {
            let total = catalog.versions().count();
            let mut damaged = Vec::new();
            let mut checked = Checked::default();
            for (done, id) in catalog.versions().enumerate() {
                progress(done, total);
                if !self.is_sound(catalog, id)? || !self.has_sound_map(catalog, id, &mut checked)? {
                    damaged.push(id);
                }
            }
            Ok(Verification { checked: total, damaged, faults: self.faults(catalog)? })
        })
    }

    /// Whether a Version can be read, and matches its hash.
    pub(super) fn is_sound(&self, catalog: &Catalog, id: VersionId) -> Result<bool> {
        let Some(version) = self.intact_version(catalog, id)? else { return Ok(false) };
        Ok(self.slotted_snapshot(&version)?.is_some_and(|slotted| short_hash(&slotted.snapshot) == version.hash))
    }

    fn faults(&self, catalog: &Catalog) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        if catalog.lost_at.is_some() {
            faults.push(
                "the catalog was lost, and with it the tags, the lives and perhaps the newest Versions".to_owned(),
            );
        } else if !self.file.is_new() && !self.has_both_catalogs() {
            faults.push("one of the catalog's two copies is damaged; the next capture mends it".to_owned());
        }
        for number in catalog.operations() {
            if self.operation(number)?.is_none() {
                faults.push(format!("operation {number} in the log is damaged"));
            }
        }
        for operation in self.undoable(catalog)? {
            if self.undo_record(&operation).is_err() {
                faults.push(format!("what `undo` needs on {} is damaged", operation.place));
            }
        }
        for (place, tracking) in &catalog.trackings {
            if !self.is_tracking_sound(*tracking, place) {
                faults.push(format!("the log of lives or a baseline of {place} is damaged"));
            }
        }
        self.file.check_structure()?;
        if self.file.is_broken() {
            faults.push("the file's structure is damaged".to_owned());
        }
        if !self.terrain.is_well_formed()? {
            faults.push("the structure of the maps' file is damaged".to_owned());
        }
        Ok(faults)
    }

    fn has_both_catalogs(&self) -> bool {
        COPIES.into_iter().all(|copy| matches!(self.file.get(StoreTable::Catalog, copy), Ok(Some(_))))
    }
}
