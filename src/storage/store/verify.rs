//! Checks everything in the store against its hash.

use serde::Serialize;

use super::Store;
use super::catalog::{COPIES, Catalog};
use super::save::short_hash;
use super::shelves::Shelf;
use crate::error::Result;
use crate::model::VersionId;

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
        self.recent.borrow_mut().0.clear();
        self.tip.take();
        self.read(|catalog| {
            let mut verification =
                Verification { checked: catalog.versions().count(), damaged: Vec::new(), faults: Vec::new() };
            for (done, id) in catalog.versions().enumerate() {
                progress(done, verification.checked);
                verification.damaged.extend((!self.is_sound(catalog, id)?).then_some(id));
            }
            verification.faults = self.faults(catalog)?;
            Ok(verification)
        })
    }

    pub(super) fn is_sound(&self, catalog: &Catalog, id: VersionId) -> Result<bool> {
        let Some(version) = self.intact_version(catalog, id)? else { return Ok(false) };
        Ok(self.tip_of(&version)?.is_some_and(|tip| short_hash(&tip.snapshot) == version.hash))
    }

    fn faults(&self, catalog: &Catalog) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        if catalog.lost_at.is_some() {
            faults.push(
                "the catalog was lost, and with it the tags, the bindings and perhaps the newest Versions".to_owned(),
            );
        } else if !self.shelves.is_new()
            && COPIES.iter().any(|&copy| !matches!(self.shelves.get(Shelf::Catalog, copy), Ok(Some(_))))
        {
            faults.push("one of the catalog's two copies is damaged; the next capture mends it".to_owned());
        }
        for number in catalog.operations() {
            faults
                .extend(self.operation(number)?.is_none().then(|| format!("operation {number} in the log is damaged")));
        }
        for operation in self.undoable(catalog)?.iter().filter(|operation| self.undo_record(operation).is_err()) {
            faults.push(format!("what `undo` needs on {} is damaged", operation.place));
        }
        for (place, _) in
            catalog.trackings.iter().filter(|(_, tracking)| self.attached_tracking(Some(*tracking)).is_err())
        {
            faults.push(format!("the bindings or the drift baseline of {place} are damaged"));
        }
        self.shelves.check_structure()?;
        faults.extend(self.shelves.is_broken().then(|| "the file's structure is damaged".to_owned()));
        Ok(faults)
    }
}
