//! What the difference between two captures of an unchanged world says about the adapter.

use super::findings::{Explanation, Findings};
use super::kinds::FindingKind;
use super::swaps::{SameId, have_swapped_positions, have_swapped_values, shifted_ids};
use crate::changes::diff::{Aliases, Comparer, FieldChange, Pair, pairs, resource_pairs, value_changes};
use crate::model::packed::{Packed, View, pack};
use crate::model::spelling::some_of;
use crate::model::{Header, KeyPath, Scope, Snapshot};

/// The one thing that differs between the captures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing: the adapter is only asked again.
    Repeat,
    /// The clock has jumped ahead.
    Clock,
    /// `pairs` goes in another order.
    Order,
    /// `math.random` has another seed.
    Random,
    /// The fixture's timers have run.
    Timers,
    /// Tables have other addresses, as `tostring` shows them.
    Addresses,
    /// A new session, in which the adapter loads at another time.
    Session,
    /// A new session, in which the fixture does too. The world itself may differ, so only ids are compared.
    Restart,
    /// The server itself has restarted, and players may have built and deleted things meanwhile.
    RealRestart,
    /// A running game has gone on for a moment.
    RealTime,
}

impl Cause {
    fn is_new_session(self) -> bool {
        matches!(self, Self::Session | Self::Restart | Self::RealRestart)
    }

    /// Whether a source that loads late has had the time to.
    fn lets_time_pass(self) -> bool {
        matches!(self, Self::Timers | Self::Clock | Self::RealTime)
    }

    /// Ends a sentence such as "it changes ...".
    fn occasion(self) -> &'static str {
        match self {
            Self::Repeat => "from one read to the next",
            Self::Clock => "when the clock moves on",
            Self::Order => "when `pairs` goes in another order",
            Self::Random => "when `math.random` has another seed",
            Self::Timers => "once the fixture's timers have run",
            Self::Addresses => "when tables lie elsewhere in memory",
            Self::Session | Self::Restart | Self::RealRestart => "in a new session",
            Self::RealTime => "as time passes",
        }
    }

    /// What to do about a value that changes for this cause.
    fn remedy(self) -> &'static str {
        match self {
            Self::Order => "Sort the list before emitting it, or key it by name.",
            Self::Clock | Self::RealTime => {
                "Emit the stored time, not the present or an age. If `create` needs it, put it in `extra`."
            }
            Self::Addresses => "Emit what the table holds, not `tostring` of it.",
            _ => "Emit what the addon stores, not what is worked out on each read; or move it to `extra`.",
        }
    }
}

/// Compares two captures of one adapter, and notes what is wrong with it.
pub(super) struct CaptureComparison<'a> {
    pub findings: &'a mut Findings,
    pub adapter: &'a str,
    pub cause: Cause,
}

/// The objects of two captures that are not byte for byte the same in both.
#[derive(Default)]
struct DifferingObjects<'a> {
    gone: Vec<&'a str>,
    new: Vec<&'a str>,
    changed: Vec<SameId<'a>>,
    /// These differ in no way that a diff would show.
    within_tolerance: Vec<SameId<'a>>,
}

impl CaptureComparison<'_> {
    pub fn run(&mut self, before: &Snapshot, after: &Snapshot) {
        // Such an adapter promises nothing about another session.
        let is_of_session = |side: &Snapshot| side.header.adapters[self.adapter].scope == Scope::Session;
        if self.cause.is_new_session() && (is_of_session(before) || is_of_session(after)) {
            return;
        }
        let aliases = Aliases::default();
        let comparer = Comparer::new(&before.header, &after.header, &aliases);
        let objects = self.differing_objects(before, after, &comparer, &aliases);

        if self.cause == Cause::RealRestart {
            return self.compare_across_restart(&objects, before, after);
        }
        if self.have_loaded_late(&objects, before) {
            for id in &objects.new {
                self.note_late(id, None);
            }
        } else if !objects.gone.is_empty() || !objects.new.is_empty() {
            let ids = if objects.gone.is_empty() { &objects.new } else { &objects.gone };
            self.note_unstable_ids(ids, "the ids differ");
            return;
        } else if self.have_swapped_ids(&objects.changed, &comparer) {
            let ids: Vec<&str> = objects.changed.iter().map(|pair| pair.before.id).collect();
            self.note_unstable_ids(&ids, "the objects swap ids");
            return;
        }

        // After a restart the world itself may differ. With unstable ids, one id may stand for two objects.
        if self.cause == Cause::Restart || self.has(FindingKind::UnstableId, None) {
            return;
        }
        for &pair in objects.changed.iter().chain(&objects.within_tolerance) {
            self.compare_object(pair, &comparer, &after.header);
        }
        self.compare_resources(before, after);
    }

    /// An id that has only gone may be of an object that was deleted. One that another id stands in for is not.
    fn compare_across_restart(&mut self, objects: &DifferingObjects<'_>, before: &Snapshot, after: &Snapshot) {
        let shifted = shifted_ids(before, after);
        let is_all_new = objects.gone.len() == before.records.len() && objects.gone.len().min(objects.new.len()) > 1;
        if is_all_new {
            self.note_unstable_ids(&objects.gone, "the ids differ");
        } else if !shifted.is_empty() {
            self.note_unstable_ids(&shifted.iter().map(String::as_str).collect::<Vec<_>>(), "objects have other ids");
        } else if have_swapped_positions(&objects.changed) {
            let ids: Vec<&str> = objects.changed.iter().map(|pair| pair.before.id).collect();
            self.note_unstable_ids(&ids, "the objects swap ids");
        } else if !objects.gone.is_empty() {
            let gone = some_of(&objects.gone);
            self.findings.notes.push(format!("taken as deleted, since no other id has come in their place: {gone}"));
        }
    }

    fn has(&self, kind: FindingKind, path: Option<&str>) -> bool {
        self.findings.has(self.adapter, kind, path)
    }

    fn differing_objects<'a>(
        &self,
        before: &'a Snapshot,
        after: &'a Snapshot,
        comparer: &Comparer<'_>,
        aliases: &'a Aliases,
    ) -> DifferingObjects<'a> {
        let stamp_before = &before.header.adapters[self.adapter];
        let stamp_after = &after.header.adapters[self.adapter];
        let mut objects = DifferingObjects::default();
        for pair in pairs(&before.records, &after.records, aliases).filter(|pair| !comparer.is_identical(*pair)) {
            match pair {
                Pair::Before(record) if stamp_after.covers(record.pos()) => objects.gone.push(record.id),
                Pair::After(record) if stamp_before.covers(record.pos()) => objects.new.push(record.id),
                // It is where the other capture did not look.
                Pair::Before(_) | Pair::After(_) => {}
                Pair::Both(before, after) if comparer.differs(before, after) => {
                    objects.changed.push(SameId { before, after });
                }
                Pair::Both(before, after) => objects.within_tolerance.push(SameId { before, after }),
            }
        }
        objects
    }

    /// Whether objects have only appeared, and in a way that a source which was still loading would explain.
    fn have_loaded_late(&self, objects: &DifferingObjects<'_>, before: &Snapshot) -> bool {
        let loads_on_first_read = self.cause == Cause::Repeat && before.records.is_empty();
        objects.gone.is_empty() && !objects.new.is_empty() && (self.cause.lets_time_pass() || loads_on_first_read)
    }

    fn have_swapped_ids(&self, changed: &[SameId<'_>], comparer: &Comparer<'_>) -> bool {
        if have_swapped_positions(changed) {
            return true;
        }
        // Values that are drawn at random, follow the clock or are known to be volatile land on each other's by chance.
        if matches!(self.cause, Cause::Random | Cause::Clock) {
            return false;
        }
        let fields: Vec<FieldChange> =
            changed.iter().flat_map(|pair| comparer.fields(pair.before, pair.after)).collect();
        let all_are_volatile = fields.iter().all(|field| self.has(FindingKind::VolatileValue, Some(&field.path)));
        !all_are_volatile && have_swapped_values(changed, &fields)
    }

    fn compare_object(&mut self, pair: SameId<'_>, comparer: &Comparer<'_>, header: &Header) {
        let id = pair.before.id;
        for field in comparer.fields(pair.before, pair.after) {
            self.note_changed_value(id, &field, header);
        }
        let before = pair.before.fields();
        let after = pair.after.fields();
        self.note_noise(id, &KeyPath::Root("transform.pos"), before.pos, after.pos);
        self.note_noise(id, &KeyPath::Root("transform.ang"), before.ang, after.ang);
        self.note_noise(id, &KeyPath::Root("properties"), before.properties(), after.properties());
    }

    fn compare_resources(&mut self, before: &Snapshot, after: &Snapshot) {
        for (id, old, new) in resource_pairs(&before.header.resources, &after.header.resources) {
            for field in value_changes("value", old, new) {
                self.note_changed_value(id, &field, &after.header);
            }
            self.note_noise(id, &KeyPath::Root("value"), Packed(&pack(old)), Packed(&pack(new)));
        }
    }

    fn note_unstable_ids(&mut self, ids: &[&str], symptom: &str) {
        // Ids that do not last within a session will not last beyond it, which is no second fault.
        if self.has(FindingKind::UnstableId, None) {
            return;
        }
        let (kind, hint) = if self.cause.is_new_session() {
            (FindingKind::DishonestScope, r#"Say scope = "session", or use an id that the addon saves."#)
        } else {
            (FindingKind::UnstableId, "Take the localId from what the addon stores: its key, its row id, or a name.")
        };
        for id in ids {
            self.findings.note(self.adapter, kind, Some(id), None, || {
                Explanation::new(format!("{symptom} {}", self.cause.occasion()), hint)
            });
        }
    }

    fn note_late(&mut self, id: &str, path: Option<&str>) {
        self.findings.note(self.adapter, FindingKind::LateValue, Some(id), path, || {
            let message = format!("it is missing at first, and there {}", self.cause.occasion());
            Explanation::new(message, "Add a `ready` that returns false until the source has loaded.")
        });
    }

    /// Notes a value as late if it has only appeared, and otherwise as volatile.
    fn note_changed_value(&mut self, id: &str, field: &FieldChange, header: &Header) {
        let FieldChange { path, before, after } = field;
        let may_be_loading =
            self.cause == Cause::Repeat || self.cause.lets_time_pass() || self.has(FindingKind::LateValue, Some(path));
        if before.is_none() && may_be_loading && !self.has(FindingKind::VolatileValue, Some(path)) {
            self.note_late(id, Some(path));
            return;
        }
        // A value that goes away again was not late when it appeared, but volatile.
        if after.is_none() {
            self.findings.retract(self.adapter, FindingKind::LateValue, path);
        }
        self.findings.note(self.adapter, FindingKind::VolatileValue, Some(id), Some(path), || {
            let before = header.show(id, path, before.as_ref());
            let after = header.show(id, path, after.as_ref());
            let message = format!("it changes {}: {before:.60} -> {after:.60}", self.cause.occasion());
            Explanation::new(message, self.cause.remedy())
        });
    }

    /// Notes each number that differs at all. Those that are volatile too are left out when the findings are listed.
    fn note_noise(&mut self, id: &str, path: &KeyPath<'_>, before: Packed<'_>, after: Packed<'_>) {
        if before == after {
            return;
        }
        let differs = match (before.view(), after.view()) {
            (View::Table(before), View::Table(after)) => {
                for (key, before, after) in before.join(after) {
                    self.note_noise(id, &path.child(key), before, after);
                }
                return;
            }
            (View::Number(a), View::Number(b)) => a != b,
            (View::Vector(a), View::Vector(b)) | (View::Angle(a), View::Angle(b)) => a != b,
            _ => false,
        };
        if differs {
            self.findings.note(self.adapter, FindingKind::FloatNoise, Some(id), Some(&path.to_string()), || {
                let message = format!("it differs {}, though by no more than 0.01", self.cause.occasion());
                let hint = "Diffs ignore it, but each capture stores it. Round it, or emit the stored number.";
                Explanation::new(message, hint)
            });
        }
    }
}
