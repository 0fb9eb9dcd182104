//! Captures saved data again and again, with one thing varied each time, so that a difference names its cause.

use super::compare::{Cause, Comparison};
use super::{Findings, capture, roundtrip};
use crate::error::{AdapterFault, Error, Result};
use crate::model::Snapshot;
use crate::worlds::World;
use crate::worlds::saved::SavedWorld;
use crate::worlds::script::require_adapters;
use crate::worlds::script::wire::WireTable;

const FIRST_SESSION: &str = "check-1";
const DAY: f64 = 86_400.0;
/// Odd amounts, so that no period that an adapter rounds to divides them all.
const CLOCK_JUMPS: [f64; 5] = [1.3, 67.0, 13.0 * 3600.0 + 401.0, 3.0 * DAY + 11.0, 401.0 * DAY + 5.0];
const SHUFFLES: u32 = 3;
/// Enough that a single coin toss is all but sure to fall both ways.
const RESEEDS: u32 = 10;

/// `lua/host/provoke.lua` says what each means.
#[derive(Clone, Copy, Default)]
struct Conditions {
    clock: f64,
    random: f64,
    order: f64,
    addresses: f64,
}

impl Conditions {
    fn encode(self) -> WireTable {
        WireTable::from_iter([
            ("clock", self.clock),
            ("random", self.random),
            ("order", self.order),
            ("addresses", self.addresses),
        ])
    }
}

struct Checker<'a> {
    world: &'a mut SavedWorld,
    findings: &'a mut Findings,
    adapter: &'a str,
    seed: u32,
    /// Those of the last capture.
    conditions: Conditions,
}

pub(crate) fn check_saved(
    world: &mut SavedWorld,
    adapters: &[String],
    seed: u32,
    with_roundtrip: bool,
) -> Result<Findings> {
    let declared = world.scripts.declared()?.clone();
    require_adapters(adapters, declared.keys())?;
    let mut findings = Findings::default();
    for (adapter, _) in
        declared.iter().filter(|(id, adapter)| adapter.live_only && (adapters.is_empty() || adapters.contains(id)))
    {
        findings.notes.push(format!("{adapter} needs the running game, and was not checked"));
    }
    for adapter in world.scripts.installed(adapters)? {
        let mut checker =
            Checker { world, findings: &mut findings, adapter: &adapter, seed, conditions: Conditions::default() };
        let checked = checker.provoke().and_then(|()| if with_roundtrip { checker.roundtrip() } else { Ok(()) });
        checked.or_else(|error| findings.note_failure(&adapter, error))?;
        findings.adapters.push(adapter);
    }
    world.end();
    Ok(findings)
}

impl Checker<'_> {
    /// A number above 1 that depends on the seed and on `index`.
    fn variant(&self, index: u32) -> f64 {
        let hash = blake3::hash(&[self.seed.to_le_bytes(), index.to_le_bytes()].concat());
        f64::from(2 + u32::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is long enough")) % (1 << 30))
    }

    fn baseline(&self) -> Conditions {
        Conditions { clock: 0.5 + f64::from(self.seed % 997), random: self.variant(0), order: 0.0, addresses: 1.0 }
    }

    /// The first capture in a fresh Lua state, in which the fixture and the adapters load under these conditions.
    fn boot(&mut self, session: &str, fixture: Conditions, adapters: Conditions) -> Result<Snapshot> {
        let conditions = WireTable::default().with("fixture", fixture.encode()).with("adapters", adapters.encode());
        self.world.scripts.runtime.setup.conditions = Some(conditions.finish());
        self.world.scripts.header.session = Some(session.to_owned());
        self.world.reset_scratch();
        match self.capture(adapters, false) {
            // An adapter that waits for its source is doing right.
            Err(Error::Adapter(error)) if matches!(error.fault, AdapterFault::NotReady | AdapterFault::Raised) => {
                self.capture(Conditions { clock: adapters.clock + 60.0, ..adapters }, true)
            }
            captured => captured,
        }
    }

    fn capture(&mut self, conditions: Conditions, timers: bool) -> Result<Snapshot> {
        self.conditions = conditions;
        self.world.scripts.provoke(conditions.encode(), timers)?;
        capture(self.world, self.adapter)
    }

    fn compare(&mut self, cause: Cause, before: &Snapshot, after: &Snapshot) {
        Comparison { findings: self.findings, adapter: self.adapter, cause }.run(before, after);
    }

    fn provoke(&mut self) -> Result<()> {
        let base = self.baseline();
        let first = self.boot(FIRST_SESSION, base, base)?;
        let mut now = self.conditions;
        let mut variations = vec![(Cause::Repeat, now); 2];
        // The generator comes first: a loop that draws from it also differs in another order.
        for index in 0..RESEEDS {
            now.random = self.variant(200 + index);
            variations.push((Cause::Random, now));
        }
        for order in std::iter::once(1.0).chain((0..SHUFFLES).map(|index| self.variant(100 + index))) {
            now.order = order;
            variations.push((Cause::Order, now));
        }
        variations.push((Cause::Timers, now));
        for jump in CLOCK_JUMPS {
            now.clock += jump;
            variations.push((Cause::Clock, now));
        }
        let mut previous = first.clone();
        for (cause, conditions) in variations {
            let next = self.capture(conditions, cause == Cause::Timers)?;
            self.compare(cause, &previous, &next);
            previous = next;
        }

        let moved = Conditions { addresses: 2.0, ..base };
        let later =
            Conditions { clock: base.clock + 2.0 * DAY + 4321.0, random: self.variant(300), order: 1.0, ..moved };
        for (cause, session, fixture, adapters) in [
            (Cause::Memory, FIRST_SESSION, moved, moved),
            (Cause::Session, "check-2", base, later),
            (Cause::Restart, "check-3", later, later),
        ] {
            // Objects that come late would be there in a later session, which is not the session's doing.
            if cause == Cause::Memory || !self.findings.has(self.adapter, super::Kind::LateValue, None) {
                let fresh = self.boot(session, fixture, adapters)?;
                self.compare(cause, &first, &fresh);
            }
        }
        Ok(())
    }

    fn roundtrip(&mut self) -> Result<()> {
        if self.findings.has_errors(self.adapter) {
            self.findings.notes.push(format!("the round trip of {} waits until its captures agree", self.adapter));
            return Ok(());
        }
        let base = self.baseline();
        let original = self.boot(FIRST_SESSION, base, base)?;
        for states in roundtrip::trials(&original, &self.world.adapters()?[self.adapter], self.findings) {
            let start = self.boot(FIRST_SESSION, base, base)?;
            roundtrip::run(self.world, self.adapter, start, &states, self.findings)?;
        }
        Ok(())
    }
}
