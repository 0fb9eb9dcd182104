//! Matches the objects of a snapshot with those of the world, by their lives.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::{Roster, State};
use crate::changes::diff::{Aliases, IdRules};
use crate::model::{RecordRef, Snapshot, id, links};

/// A snapshot, and who is who in it.
#[derive(Clone, Copy)]
pub(crate) struct Cast<'a> {
    pub snapshot: &'a Snapshot,
    pub roster: &'a Roster,
}

/// Adds to `aliases` each recorded object that `present` has under another id, or whose id a stranger holds there.
pub(crate) fn pair<'a>(recorded: Cast<'a>, present: Cast<'a>, aliases: Aliases) -> Aliases {
    let rules = IdRules::new(&recorded.snapshot.header, &present.snapshot.header);
    let mentioned = mentioned(recorded.snapshot, rules, &aliases);
    let ids = in_question(recorded, present, rules);
    let mut matcher = Matcher { recorded, present, rules, aliases, unpaired: Vec::new(), free: BTreeMap::new() };
    for id in ids {
        if recorded.snapshot.records.contains(id) || mentioned.contains(id) {
            matcher.unpaired.push(id);
        } else if rules.reuses_ids(id) && recorded.roster.life_of(id) != present.roster.life_of(id) {
            matcher.aliases.take_over(id);
        }
        matcher.free.extend(present.snapshot.records.find(id).map(|object| (id, object)));
    }

    // For an adapter that does not reuse ids, an id is the object. Only an operation's own word outranks it.
    matcher.pair_by_life(|id| rules.reuses_ids(id) || present.roster.is_placed(id));
    matcher.pair_by_id();
    matcher.pair_by_life(|_| true);

    let Matcher { mut aliases, unpaired, .. } = matcher;
    for id in unpaired.into_iter().filter(|id| present.snapshot.records.contains(id)) {
        aliases.estrange(id);
    }
    aliases
}

/// The ids that may not simply stand for themselves. Any other is one life on both sides, which no other id holds.
fn in_question<'a>(recorded: Cast<'a>, present: Cast<'a>, rules: IdRules<'_>) -> BTreeSet<&'a str> {
    let listed = recorded.roster.listed().chain(present.roster.listed());
    let mut ids: BTreeSet<&str> = listed.flat_map(|(id, life)| [id, life]).collect();
    for adapter in recorded.snapshot.header.adapters.keys().filter(|adapter| rules.has_identity(adapter)) {
        for record in recorded.snapshot.records.of_adapter(adapter) {
            if present.snapshot.records.find(record.id).is_some_and(|object| rules.tells_apart(record, object)) {
                ids.insert(record.id);
            }
        }
    }
    ids
}

/// The objects that a part of a snapshot names as parents or in links, and may not hold.
fn mentioned(snapshot: &Snapshot, rules: IdRules<'_>, aliases: &Aliases) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    if snapshot.header.partial || aliases.is_only_bound() {
        for record in snapshot.records.packed() {
            ids.extend(record.parent().map(str::to_owned));
            ids.extend(links::targets(record, rules.links(record.id)));
        }
    }
    if snapshot.header.partial {
        ids.extend(snapshot.records.packed().flat_map(|record| links::targets(record, aliases.links_of(record.id))));
    }
    ids
}

struct Matcher<'a> {
    recorded: Cast<'a>,
    present: Cast<'a>,
    rules: IdRules<'a>,
    aliases: Aliases,
    /// The recorded ids that have no counterpart so far.
    unpaired: Vec<&'a str>,
    /// The present objects that have none.
    free: BTreeMap<&'a str, RecordRef<'a>>,
}

impl<'a> Matcher<'a> {
    fn pair_by_life(&mut self, is_eligible: impl Fn(&str) -> bool) {
        let Self { recorded, present, .. } = *self;
        // A life has several holders only where `identity` tells them apart.
        let mut holders: HashMap<(&str, &str), Vec<&str>> = HashMap::default();
        for &id in self.free.keys().filter(|id| is_eligible(id)) {
            holders.entry((id::adapter(id), present.roster.life_of(id))).or_default().push(id);
        }
        self.pair_each(|matcher, id| {
            let holders = holders.get(&(id::adapter(id), recorded.roster.life_of(id)))?;
            let fitting = holders.iter().copied().filter(|holder| matcher.may_be(id, holder));
            fitting.min_by_key(|&holder| holder != id)
        });
    }

    fn pair_by_id(&mut self) {
        if self.aliases.is_only_bound() {
            return;
        }
        let Self { recorded, present, rules, .. } = *self;
        let state = |side: Cast<'_>, id| side.snapshot.records.find(id).map(State::of);
        self.pair_each(|matcher, id| {
            let is_unclaimed = matcher.may_be(id, id) && !present.roster.is_placed(id);
            (is_unclaimed && (!rules.reuses_ids(id) || state(recorded, id) == state(present, id))).then_some(id)
        });
    }

    /// Whether a present object is still free, and nothing shows it to be another than the recorded one.
    fn may_be(&self, recorded: &str, present: &str) -> bool {
        let record = self.recorded.snapshot.records.find(recorded);
        self.free
            .get(present)
            .is_some_and(|&object| record.is_none_or(|record| !self.rules.tells_apart(record, object)))
    }

    fn pair_each(&mut self, counterpart: impl Fn(&Self, &'a str) -> Option<&'a str>) {
        for id in std::mem::take(&mut self.unpaired) {
            let Some(present) = counterpart(self, id) else {
                self.unpaired.push(id);
                continue;
            };
            self.free.remove(present);
            if present != id || self.aliases.is_only_bound() {
                self.aliases.bind(id, present);
            }
        }
    }
}
