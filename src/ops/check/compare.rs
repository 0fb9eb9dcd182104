//! What the difference between two captures of an unchanged world says about the adapter.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::findings::{Explanation, Findings, Kind};
use crate::changes::diff::{Aliases, Comparer, FieldChange, Pair, pairs, resource_pairs, value_changes};
use crate::model::packed::{Packed, View, pack};
use crate::model::{KeyPath, RecordRef, Scope, Snapshot, Value, id};

/// The one thing that differs between the captures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Repeat,
    Clock,
    Order,
    Random,
    Timers,
    Memory,
    /// A new session, in which the adapter loads at another time.
    Session,
    /// A new session, in which the fixture does too. The world itself may differ, so only ids are compared.
    Restart,
    RealTime,
}

impl Cause {
    fn occasion(self) -> &'static str {
        match self {
            Self::Repeat => "from one read to the next",
            Self::Clock => "when the clock moves on",
            Self::Order => "when `pairs` goes in another order",
            Self::Random => "when `math.random` has another seed",
            Self::Timers => "once the fixture's timers have run",
            Self::Memory => "when tables lie elsewhere in memory",
            Self::Session | Self::Restart => "in a new session",
            Self::RealTime => "as time passes",
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Order => "Sort the list before emitting it, or key it by name.",
            Self::Clock | Self::RealTime => {
                "Emit the stored time, not the present or an age. If `create` needs it, put it in `extra`."
            }
            Self::Memory => "Emit what the table holds, not `tostring` of it.",
            _ => "Emit what the addon stores, not what is worked out on each read; or move it to `extra`.",
        }
    }
}

pub(super) struct Comparison<'a> {
    pub findings: &'a mut Findings,
    pub adapter: &'a str,
    pub cause: Cause,
}

impl Comparison<'_> {
    pub fn run(&mut self, before: &Snapshot, after: &Snapshot) {
        let is_new_session = matches!(self.cause, Cause::Session | Cause::Restart);
        if is_new_session && before.header.adapters[self.adapter].scope == Scope::Session {
            return;
        }
        let aliases = Aliases::default();
        let comparer = Comparer::new(&before.header, &after.header, &aliases);
        let (mut gone, mut new, mut changed, mut unchanged) = (vec![], vec![], vec![], vec![]);
        for pair in pairs(&before.records, &after.records, &aliases).filter(|pair| !comparer.is_identical(*pair)) {
            match pair {
                Pair::Before(record) if after.header.adapters[self.adapter].covers(record.pos()) => {
                    gone.push(record.id)
                }
                Pair::After(record) if before.header.adapters[self.adapter].covers(record.pos()) => new.push(record.id),
                Pair::Both(old, now) if comparer.differs(old, now) => changed.push((old, now)),
                Pair::Both(old, now) => unchanged.push((old, now)),
                _ => {}
            }
        }

        let waited = matches!(self.cause, Cause::Timers | Cause::Clock | Cause::RealTime);
        if gone.is_empty() && !new.is_empty() && (waited || self.cause == Cause::Repeat && before.records.is_empty()) {
            new.iter().for_each(|id| self.late(id, None));
        } else if !gone.is_empty() || !new.is_empty() {
            return self.unstable(if gone.is_empty() { &new } else { &gone }, "the ids differ");
        } else if have_swapped(&changed, &comparer, self.may_have_swapped(&changed, &comparer)) {
            return self.unstable(&changed.iter().map(|(old, _)| old.id).collect::<Vec<_>>(), "the objects swap ids");
        }
        // With ids that cannot be trusted, values that differ under one id prove nothing.
        if self.cause == Cause::Restart || self.findings.has(self.adapter, Kind::UnstableId, None) {
            return;
        }
        for &(old, now) in changed.iter().chain(&unchanged) {
            comparer.fields(old, now).iter().for_each(|field| self.differing(old.id, field));
            let (a, b) = (old.fields(), now.fields());
            for (path, a, b) in [
                ("transform.pos", a.pos, b.pos),
                ("transform.ang", a.ang, b.ang),
                ("properties", a.properties(), b.properties()),
            ] {
                self.noise(old.id, &KeyPath::Root(path), a, b);
            }
        }
        for (id, old, now) in resource_pairs(&before.header.resources, &after.header.resources) {
            value_changes("value", old, now).iter().for_each(|field| self.differing(id, field));
            self.noise(id, &KeyPath::Root("value"), Packed(&pack(old)), Packed(&pack(now)));
        }
    }

    /// Values that are drawn at random, or follow the clock, land on each other's by chance.
    fn may_have_swapped(&self, changed: &[(RecordRef<'_>, RecordRef<'_>)], comparer: &Comparer<'_>) -> bool {
        let mut fields = changed.iter().flat_map(|(old, now)| comparer.fields(*old, *now));
        !matches!(self.cause, Cause::Random | Cause::Clock)
            && fields.any(|field| !self.findings.has(self.adapter, Kind::VolatileValue, Some(&field.path)))
    }

    fn unstable(&mut self, ids: &[&str], what: &str) {
        let is_new_session = matches!(self.cause, Cause::Session | Cause::Restart);
        if self.findings.has(self.adapter, Kind::UnstableId, None) {
            return;
        }
        let (kind, hint) = match is_new_session {
            true => (Kind::DishonestScope, r#"Say scope = "session", or use an id that the addon saves."#),
            false => (Kind::UnstableId, "Take the localId from what the addon stores: its key, its row id, or a name."),
        };
        let explain = || Explanation::new(format!("{what} {}", self.cause.occasion()), hint);
        ids.iter().for_each(|id| self.findings.note(self.adapter, kind, Some(id), None, explain));
    }

    fn late(&mut self, id: &str, path: Option<&str>) {
        let hint = "Add a `ready` that returns false until the source has loaded.";
        let explain = || Explanation::new(format!("it is missing at first, and there {}", self.cause.occasion()), hint);
        self.findings.note(self.adapter, Kind::LateValue, Some(id), path, explain);
    }

    fn differing(&mut self, id: &str, FieldChange { path, before, after }: &FieldChange) {
        let may_be_loading = matches!(self.cause, Cause::Repeat | Cause::Timers | Cause::Clock | Cause::RealTime);
        let may_be_loading = may_be_loading || self.findings.has(self.adapter, Kind::LateValue, Some(path));
        if before.is_none() && may_be_loading && !self.findings.has(self.adapter, Kind::VolatileValue, Some(path)) {
            return self.late(id, Some(path));
        }
        // What comes and goes is not late.
        if after.is_none() {
            self.findings.retract(self.adapter, Kind::LateValue, path);
        }
        let show = |value: &Option<Value>| value.as_ref().map_or("nil".to_owned(), Value::to_string);
        let explain = || {
            Explanation::new(
                format!("it changes {}: {:.60} -> {:.60}", self.cause.occasion(), show(before), show(after)),
                self.cause.remedy(),
            )
        };
        self.findings.note(self.adapter, Kind::VolatileValue, Some(id), Some(path), explain);
    }

    /// Notes each number that differs at all. Those beyond the tolerance are sorted out later.
    fn noise(&mut self, id: &str, path: &KeyPath<'_>, before: Packed<'_>, after: Packed<'_>) {
        let differs = match (before.view(), after.view()) {
            _ if before == after => false,
            (View::Table(a), View::Table(b)) => {
                return a.join(b).for_each(|(key, a, b)| self.noise(id, &path.child(key), a, b));
            }
            (View::Number(a), View::Number(b)) => a != b,
            (View::Vector(a), View::Vector(b)) | (View::Angle(a), View::Angle(b)) => a != b,
            _ => false,
        };
        if differs {
            let message = || format!("it differs {}, though by no more than 0.01", self.cause.occasion());
            let hint = "Diffs ignore it, but each capture stores it. Round it, or emit the stored number.";
            self.findings.note(self.adapter, Kind::FloatNoise, Some(id), Some(&path.to_string()), || {
                Explanation::new(message(), hint)
            });
        }
    }
}

/// Whether the changed ids have mostly taken over each other's objects, as a counter in a `pairs` loop makes them.
fn have_swapped(changed: &[(RecordRef<'_>, RecordRef<'_>)], comparer: &Comparer<'_>, by_values: bool) -> bool {
    // A property that repeats the id travels with the id, and so says nothing about which object it is.
    fn content(record: RecordRef<'_>) -> Vec<u8> {
        let (fields, local) = (record.fields(), id::local(record.id));
        let is_the_id = |value: Packed<'_>| {
            value.text() == Some(local) || value.number().is_some_and(|number| local.parse() == Ok(number))
        };
        let properties =
            fields.properties().entries().filter(|(_, value)| !is_the_id(*value)).flat_map(|(key, value)| [key, value]);
        [fields.kind, fields.pos, fields.ang].into_iter().chain(properties).flat_map(|value| value.0).copied().collect()
    }
    let spot = |record: RecordRef<'_>| record.fields().pos.0.to_vec();
    let swapped_by = |key: &dyn Fn(RecordRef<'_>) -> Vec<u8>| {
        let earlier: HashMap<Vec<u8>, &str> = changed.iter().map(|(old, _)| (key(*old), old.id)).collect();
        let swapped =
            changed.iter().filter(|(old, now)| key(*old) != key(*now) && earlier.contains_key(&key(*now))).count();
        swapped >= 2 && swapped * 2 > changed.len()
    };
    // If all that moves is one small whole number, that is the counter, and the ids are sound.
    let fields = || changed.iter().flat_map(|(old, now)| comparer.fields(*old, *now));
    let is_rank = |field: FieldChange| {
        field
            .after
            .and_then(|value| value.as_number())
            .is_some_and(|rank| rank.fract() == 0.0 && (0.0..=changed.len() as f64 + 1.0).contains(&rank))
    };
    let is_counter = || fields().map(|field| field.path).collect::<BTreeSet<_>>().len() == 1 && fields().all(is_rank);
    let label = |record: RecordRef<'_>| record.fields().label.0.to_vec();
    let is_placed_apart = changed.iter().map(|(old, _)| spot(*old)).collect::<BTreeSet<_>>().len() == changed.len();
    swapped_by(&spot) && is_placed_apart || by_values && (swapped_by(&label) || swapped_by(&content) && !is_counter())
}
