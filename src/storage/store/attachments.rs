//! Attachments: values too large for the row that refers to them, which is read far more often than they are.
//!
//! An attachment is compressed JSON, or a snapshot as a keyframe. It never changes, so several rows may share one.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::block::DecodedBlock;
use super::catalog::Catalog;
use super::chain::{Chain, ChainLink};
use super::encode::encode_keyframe;
use super::table::StoreTable;
use crate::error::Result;
use crate::model::Snapshot;

const COMPRESSION_LEVEL: i32 = 3;

impl Store {
    /// Stores a value, and gives its attachment's number.
    pub(super) fn attach_json(&self, catalog: &mut Catalog, value: &impl Serialize) -> Result<u64> {
        let json = serde_json::to_vec(value).expect("an attachment always serialises");
        let stored = zstd::encode_all(json.as_slice(), COMPRESSION_LEVEL).expect("compressing into memory cannot fail");
        self.attach(catalog, &stored)
    }

    /// `None` if the attachment is damaged.
    pub(super) fn attached_json<T: DeserializeOwned>(&self, number: u64) -> Result<Option<T>> {
        let Some(stored) = self.file.get(StoreTable::Attachments, number)? else { return Ok(None) };
        let Ok(json) = zstd::decode_all(stored.as_slice()) else { return Ok(None) };
        Ok(serde_json::from_slice(&json).ok())
    }

    /// Stores a snapshot, and gives its attachment's number.
    pub(super) fn attach_snapshot(&self, catalog: &mut Catalog, snapshot: &Snapshot) -> Result<u64> {
        self.attach(catalog, &encode_keyframe(snapshot))
    }

    /// `None` if the attachment is damaged.
    pub(super) fn attached_snapshot(&self, number: u64) -> Result<Option<Snapshot>> {
        let Some(stored) = self.file.get(StoreTable::Attachments, number)? else { return Ok(None) };
        let Some(keyframe) = DecodedBlock::decode(&stored) else { return Ok(None) };
        let chain = Chain { links: vec![ChainLink { number, block: Arc::new(keyframe) }] };
        Ok(chain.replay_all().and_then(|replay| replay.snapshot()))
    }

    /// The attachment of a value: `old` if that holds the same, and none if the value is the default.
    pub(super) fn reattach_json<T>(&self, catalog: &mut Catalog, old: Option<u64>, value: &T) -> Result<Option<u64>>
    where
        T: Serialize + DeserializeOwned + Default + PartialEq,
    {
        match old {
            _ if *value == T::default() => Ok(None),
            Some(number) if self.attached_json(number)?.as_ref() == Some(value) => Ok(old),
            _ => self.attach_json(catalog, value).map(Some),
        }
    }

    /// The attachment of a snapshot, if there is one: `old` if that holds the same.
    pub(super) fn reattach_snapshot(
        &self,
        catalog: &mut Catalog,
        old: Option<u64>,
        snapshot: Option<&Snapshot>,
    ) -> Result<Option<u64>> {
        match (old, snapshot) {
            (_, None) => Ok(None),
            (Some(number), _) if self.attached_snapshot(number)?.as_ref() == snapshot => Ok(old),
            (_, Some(snapshot)) => self.attach_snapshot(catalog, snapshot).map(Some),
        }
    }

    fn attach(&self, catalog: &mut Catalog, stored: &[u8]) -> Result<u64> {
        let number = catalog.new_attachment();
        self.file.put(StoreTable::Attachments, number, stored)?;
        Ok(number)
    }
}
