//! Lets adapters put recorded objects in the terms of the world as it is now.
//!
//! `upgrade` follows changes to an adapter. This follows changes to the game under it: a mod that has renamed a node,
//! or an addon that has changed its tables.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::diff::{Aliases, Comparer, Pair, adapter_doubt, pairs};
use crate::error::{AdapterError, AdapterFault, Result};
use crate::model::{RecordBuf, Records, Snapshot};
use crate::worlds::World;

/// A snapshot as the world would now hold it.
pub(super) struct Adapted {
    pub snapshot: Snapshot,
    /// Why the world cannot hold an object, by id. Such records stay in the snapshot as they were.
    pub unfit: BTreeMap<String, String>,
}

/// Adapts the recorded objects that differ from those of `now`, or are absent from it.
pub(super) fn adapt_differing(
    world: &mut dyn World,
    recorded: Snapshot,
    now: &Snapshot,
    aliases: &Aliases,
) -> Result<Adapted> {
    let mut adapters = adapting(world)?;
    adapters.retain(|name| adapter_doubt(&recorded.header, &now.header, name).is_none());
    if adapters.is_empty() {
        return Ok(Adapted { snapshot: recorded, unfit: BTreeMap::new() });
    }

    let comparer = Comparer::new(&recorded.header, &now.header, aliases);
    let differing = pairs(&recorded.records, &now.records, aliases).filter_map(|pair| match pair {
        Pair::Before(record) if adapters.contains(record.adapter()) => {
            // Where the adapter does not look, the object is not known to be absent.
            now.header.adapters[record.adapter()].covers(record.pos()).then_some(record)
        }
        Pair::Both(record, object) if comparer.differs(record, object) => Some(record),
        _ => None,
    });
    let differing = Records::of(differing);
    adapt(world, &adapters, recorded, &differing)
}

/// Adapts the recorded objects that a migration has yet to create.
pub(super) fn adapt_unplaced(world: &mut dyn World, recorded: Snapshot, aliases: &Aliases) -> Result<Adapted> {
    let adapters = adapting(world)?;
    let unplaced = Records::of(recorded.records.packed().filter(|record| aliases.bound(record.id).is_none()));
    adapt(world, &adapters, recorded, &unplaced)
}

/// The world's adapters that have an `adapt`.
fn adapting(world: &mut dyn World) -> Result<BTreeSet<String>> {
    Ok(world.adapters()?.into_iter().filter(|(_, adapter)| adapter.can_adapt).map(|(name, _)| name).collect())
}

/// `chosen` are some of the records of `recorded`.
fn adapt(
    world: &mut dyn World,
    adapters: &BTreeSet<String>,
    mut recorded: Snapshot,
    chosen: &Records,
) -> Result<Adapted> {
    let mut adapted: BTreeMap<String, RecordBuf> = BTreeMap::new();
    let mut unfit = BTreeMap::new();
    for adapter in adapters {
        let own = Records::of(chosen.of_adapter(adapter));
        if own.is_empty() {
            continue;
        }
        for (id, answer) in own.ids().zip(world.adapt_records(adapter, &own)?) {
            match answer {
                Ok(record) if record.id == id => {
                    adapted.insert(id.to_owned(), record.pack());
                }
                Ok(record) => return Err(changed_id(adapter, id, &record.id).into()),
                Err(reason) => {
                    unfit.insert(id.to_owned(), reason);
                }
            }
        }
    }
    if !adapted.is_empty() {
        let records = recorded.records.packed();
        let records = records.map(|record| adapted.get(record.id).map_or(record, RecordBuf::as_ref));
        recorded.records = Records::of(records);
    }
    Ok(Adapted { snapshot: recorded, unfit })
}

fn changed_id(adapter: &str, id: &str, other: &str) -> AdapterError {
    let message = format!("it came back as {other}; an object keeps its localId");
    let error = AdapterError::new(AdapterFault::InvalidRecord, adapter, message);
    AdapterError { callback: Some("adapt".to_owned()), id: Some(id.to_owned()), ..error }
}
