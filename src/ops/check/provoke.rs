//! Captures saved data again and again, with one thing varied each time, so that a difference names its cause.

use super::compare::{CaptureComparison, Cause};
use super::findings::FindingKind;
use super::roundtrip::RoundTrip;
use super::trials::Trials;
use super::{Findings, capture, is_selected};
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
/// The order in which `pairs` goes from the last key to the first.
const REVERSED: f64 = 1.0;
const SHUFFLES: u32 = 3;
/// Enough that a single coin toss is all but sure to fall both ways.
const RESEEDS: u32 = 10;

// Each use of `Checker::derived_seed` has its own range of indexes, so that no two get the same number.
const BASELINE_SEED: u32 = 0;
const FIRST_ORDER_SEED: u32 = 100;
const FIRST_RANDOM_SEED: u32 = 200;
const NEW_SESSION_SEED: u32 = 300;

/// What Lua's clock, `math.random`, `pairs` and `tostring` give. `lua/host/provoke.lua` says what each number means.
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

/// One more capture in the same session, under conditions that differ from the last in `cause` alone.
#[derive(Clone, Copy)]
struct Variation {
    cause: Cause,
    conditions: Conditions,
}

/// Checks one adapter.
struct Checker<'a> {
    world: &'a mut SavedWorld,
    findings: &'a mut Findings,
    adapter: &'a str,
    seed: u32,
    /// Those of the last capture.
    conditions: Conditions,
}

/// Checks these adapters, or with none all that can run on saved data. The same `seed` gives the same findings.
pub(crate) fn check_saved(
    world: &mut SavedWorld,
    adapters: &[String],
    seed: u32,
    with_roundtrip: bool,
) -> Result<Findings> {
    let declared = world.scripts.declared()?.clone();
    require_adapters(adapters, declared.keys())?;
    let mut findings = Findings::default();
    for (id, adapter) in &declared {
        if adapter.live_only && is_selected(adapters, id) {
            findings.notes.push(format!("{id} needs the running game, and was not checked"));
        }
    }
    for adapter in world.scripts.installed(adapters)? {
        let mut checker =
            Checker { world, findings: &mut findings, adapter: &adapter, seed, conditions: Conditions::default() };
        if let Err(error) = checker.check(with_roundtrip) {
            findings.note_failure(&adapter, error)?;
        }
        findings.adapters.push(adapter);
    }
    world.end();
    Ok(findings)
}

impl Checker<'_> {
    fn check(&mut self, with_roundtrip: bool) -> Result<()> {
        let baseline = self.baseline();
        let first = self.boot(FIRST_SESSION, baseline, baseline)?;
        self.check_within_session(&first)?;
        self.check_fresh_states(&first)?;
        if with_roundtrip {
            self.check_writes()?;
        }
        Ok(())
    }

    /// A number that depends on the seed and on `index`. It is above 1, since the orders 0 and 1 are not shuffles.
    fn derived_seed(&self, index: u32) -> f64 {
        let hash = blake3::hash(&[self.seed.to_le_bytes(), index.to_le_bytes()].concat());
        let bits = u32::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is long enough"));
        f64::from(2 + bits % (1 << 30))
    }

    fn baseline(&self) -> Conditions {
        Conditions {
            clock: 0.5 + f64::from(self.seed % 997),
            random: self.derived_seed(BASELINE_SEED),
            order: 0.0,
            addresses: 1.0,
        }
    }

    /// The first capture in a fresh Lua state, in which the fixture and the adapters load under these conditions.
    fn boot(&mut self, session: &str, fixture: Conditions, adapters: Conditions) -> Result<Snapshot> {
        let conditions = WireTable::default().with("fixture", fixture.encode()).with("adapters", adapters.encode());
        self.world.scripts.runtime.setup.conditions = Some(conditions.finish());
        self.world.scripts.header.session = Some(session.to_owned());
        self.world.reset_scratch();
        match self.capture(adapters, false) {
            // An adapter that waits for its source is doing right, so it gets a minute and the timers to load in.
            Err(Error::Adapter(error)) if matches!(error.fault, AdapterFault::NotReady | AdapterFault::Raised) => {
                self.capture(Conditions { clock: adapters.clock + 60.0, ..adapters }, true)
            }
            captured => captured,
        }
    }

    fn capture(&mut self, conditions: Conditions, runs_timers: bool) -> Result<Snapshot> {
        self.conditions = conditions;
        self.world.scripts.provoke(conditions.encode(), runs_timers)?;
        capture(self.world, self.adapter)
    }

    fn compare(&mut self, cause: Cause, before: &Snapshot, after: &Snapshot) {
        CaptureComparison { findings: self.findings, adapter: self.adapter, cause }.run(before, after);
    }

    /// Varies one thing after another in the Lua state that gave `first`.
    fn check_within_session(&mut self, first: &Snapshot) -> Result<()> {
        let mut previous = first.clone();
        for Variation { cause, conditions } in self.variations() {
            let next = self.capture(conditions, cause == Cause::Timers)?;
            self.compare(cause, &previous, &next);
            previous = next;
        }
        Ok(())
    }

    fn variations(&self) -> Vec<Variation> {
        let mut conditions = self.conditions;
        let mut variations = vec![Variation { cause: Cause::Repeat, conditions }; 2];
        // The generator comes before the order: a loop that draws from it would also differ in another order.
        for index in 0..RESEEDS {
            conditions.random = self.derived_seed(FIRST_RANDOM_SEED + index);
            variations.push(Variation { cause: Cause::Random, conditions });
        }
        conditions.order = REVERSED;
        variations.push(Variation { cause: Cause::Order, conditions });
        for index in 0..SHUFFLES {
            conditions.order = self.derived_seed(FIRST_ORDER_SEED + index);
            variations.push(Variation { cause: Cause::Order, conditions });
        }
        variations.push(Variation { cause: Cause::Timers, conditions });
        for jump in CLOCK_JUMPS {
            conditions.clock += jump;
            variations.push(Variation { cause: Cause::Clock, conditions });
        }
        variations
    }

    /// Starts Lua afresh under other conditions, which shows what an adapter or its fixture works out as it loads.
    fn check_fresh_states(&mut self, first: &Snapshot) -> Result<()> {
        let baseline = self.baseline();
        let moved = Conditions { addresses: 2.0, ..baseline };
        let fresh = self.boot(FIRST_SESSION, moved, moved)?;
        self.compare(Cause::Addresses, first, &fresh);

        // Objects that come late would be there in a later session, which is not the session's doing.
        if self.findings.has(self.adapter, FindingKind::LateValue, None) {
            return Ok(());
        }
        let later = Conditions {
            clock: baseline.clock + 2.0 * DAY + 4321.0,
            random: self.derived_seed(NEW_SESSION_SEED),
            order: REVERSED,
            ..moved
        };
        let fresh = self.boot("check-2", baseline, later)?;
        self.compare(Cause::Session, first, &fresh);
        let fresh = self.boot("check-3", later, later)?;
        self.compare(Cause::Restart, first, &fresh);
        Ok(())
    }

    fn check_writes(&mut self) -> Result<()> {
        if self.findings.has_errors(self.adapter) {
            self.findings.notes.push(format!("the round trip of {} waits until its captures agree", self.adapter));
            return Ok(());
        }
        let baseline = self.baseline();
        let original = self.boot(FIRST_SESSION, baseline, baseline)?;
        let trials = Trials::of(&original, &self.world.adapters()?[self.adapter]);
        for untried in trials.untried {
            self.findings.notes.push(format!("{}: {untried}", self.adapter));
        }
        for states in trials.runs {
            let start = self.boot(FIRST_SESSION, baseline, baseline)?;
            RoundTrip { world: self.world, findings: self.findings, adapter: self.adapter }.run(start, &states)?;
        }
        Ok(())
    }
}
