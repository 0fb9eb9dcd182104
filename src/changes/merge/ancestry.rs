//! A Version and the base that it is measured from, under one set of ids.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::changes::diff::Aliases;
use crate::changes::identity::{Cast, FreeIds, Identities, Roster};
use crate::model::filter::Filter;
use crate::model::{Header, RecordBuf, Records, Snapshot, id, links};

/// What deploys have brought to a place: each object as the last Version to bring it had it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MergeBase {
    pub snapshot: Snapshot,
    /// Its lives, as the place names them.
    pub roster: Roster,
}

#[derive(Debug, Clone)]
pub(crate) struct Ancestry {
    pub version: Snapshot,
    /// Under the Version's ids. An object that only the base has gets a stand-in if the Version uses its id.
    pub base: Snapshot,
    /// Who is who in both.
    roster: Roster,
    /// The ids that the base itself has.
    in_base: Aliases,
    /// The objects of both.
    all: Records,
    /// Where those are in the world.
    in_world: Aliases,
}

impl Ancestry {
    /// `locate` finds a snapshot's objects in the world.
    pub fn new(
        version: Cast<'_>,
        base: &MergeBase,
        identities: &Identities,
        locate: impl Fn(Cast<'_>) -> Aliases,
    ) -> Self {
        let records = &version.snapshot.records;
        let mut in_base = identities.aliases_between(version, Cast { snapshot: &base.snapshot, roster: &base.roster });
        let aligned = align(&base.snapshot.records, records, &mut in_base);
        let dropped = || aligned.packed().filter(|record| !records.contains(record.id));

        let mut roster = version.roster.clone();
        for record in dropped() {
            roster.copy(record.id, &base.roster, in_base.bound(record.id).unwrap_or(record.id));
        }
        let both = Snapshot {
            header: version.snapshot.header.clone(),
            records: Records::of(records.packed().chain(dropped())),
        };
        let in_world = locate(Cast { snapshot: &both, roster: &roster });
        let base = Snapshot { header: base.snapshot.header.clone(), records: aligned };
        Self { version: version.snapshot.clone(), base, roster, in_base, all: both.records, in_world }
    }

    /// The id that the Version has an object under, or else the base.
    pub(super) fn recorded_id<'a>(&'a self, id: &'a str) -> &'a str {
        if self.version.records.contains(id) { id } else { self.in_base.bound(id).unwrap_or(id) }
    }

    /// The world's objects under these ids, and the way back.
    pub(super) fn align_world(&self, world: &Snapshot) -> (Records, Aliases) {
        let mut aliases = self.in_world.clone();
        (align(&world.records, &self.all, &mut aliases), aliases)
    }

    /// The base after a deploy: as the Version where that is selected, and else as before.
    ///
    /// `pending` are the ids, of the Version or of the `world` before, whose changes are yet to be made.
    pub fn next_base(&self, filter: &Filter, pending: &BTreeSet<&str>, world: &Snapshot) -> MergeBase {
        let Self { version, base, in_world, .. } = self;
        let records = self.all.packed().filter_map(|either| {
            let [new, old] = [version, base].map(|side| side.records.find(either.id));
            let present = in_world.present(either.id);
            let is_renewed = match new {
                Some(_) => !pending.contains(either.id),
                None => version.header.would_hold(either) && !present.is_some_and(|id| pending.contains(id)),
            };
            let object = present.and_then(|id| world.records.find(id));
            if is_renewed && (filter.selects([new, old]) || filter.selects([object, None])) { new } else { old }
        });
        let records = Records::of(records);

        let mut resources = BTreeMap::new();
        for id in base.header.resources.keys().chain(version.header.resources.keys()) {
            let [new, old] = [version, base].map(|side| side.header.resources.get(id));
            let is_known =
                new.is_some() || !version.header.partial && version.header.adapters.contains_key(id::adapter(id));
            let value =
                if is_known && filter.selects_resource(id) && !pending.contains(id.as_str()) { new } else { old };
            resources.extend(value.map(|value| (id.clone(), value.clone())));
        }
        let mut adapters = base.header.adapters.clone();
        adapters.extend(version.header.adapters.clone());

        let mut roster = self.roster.clone();
        roster.retain(|id, _| records.contains(id));
        let header = Header { adapters, resources, ..Header::new(&version.header.map) };
        MergeBase { snapshot: Snapshot { header, records }, roster }
    }
}

/// `records` under the ids that `leading` has for the same objects, to which `aliases` lead from those.
///
/// Any other object keeps its id, unless `leading` uses that. It then gets a stand-in, which is added to `aliases`.
fn align(records: &Records, leading: &Records, aliases: &mut Aliases) -> Records {
    if aliases.is_empty() {
        return records.clone();
    }
    let mut free_ids = FreeIds::new(leading, records);
    for id in records.ids() {
        if leading.contains(id) && !aliases.is_claimed(id) && aliases.present(id) != Some(id) {
            aliases.bind(&free_ids.like(id), id);
        }
    }
    let leading_id: HashMap<&str, &str> = aliases.iter().map(|(leading, own)| (own, leading)).collect();
    let aligned: Vec<RecordBuf> = records
        .packed()
        .map(|record| links::with_new_ids(record, aliases.links_of(record.id), |id| leading_id.get(id).copied()))
        .collect();
    Records::of(aligned.iter().map(RecordBuf::as_ref))
}
