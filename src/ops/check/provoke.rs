//! Captures saved data again and again, with one thing varied each time, so that a difference names its cause.

use super::compare::{CaptureComparison, Cause};
use super::kinds::FindingKind;
use super::roundtrip::RoundTrip;
use super::{Findings, capture, is_selected};
use crate::error::{AdapterFault, Error, Result};
use crate::model::Snapshot;
use crate::model::registry::Adapter;
use crate::worlds::World;
use crate::worlds::saved::SavedWorld;
use crate::worlds::script::require_adapters;
use crate::worlds::script::wire::WireTable;

const FIRST_SESSION: &str = "check-1";
const LOADING_TIME: f64 = 60.0;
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
    /// Whether its source has been seen to load late. It then gets that time in each new Lua state.
    must_wait: bool,
}

/// What to check on saved data.
pub(crate) struct SavedCheck<'a> {
    /// None means all that can run.
    pub adapters: &'a [String],
    /// The same one gives the same findings.
    pub seed: u32,
    pub with_roundtrip: bool,
    /// The world's, as the project file lists them.
    pub maps: &'a [String],
    /// Versions of this map, with records for `upgrade`.
    pub history: Vec<Snapshot>,
}

pub(crate) fn check_saved(world: &mut SavedWorld, check: &SavedCheck<'_>, findings: &mut Findings) -> Result<()> {
    let declared = world.scripts.declared()?.clone();
    require_adapters(check.adapters, declared.keys())?;
    let has_fixture = world.try_live_only_adapters()?;
    for (adapter, Adapter { live_only, .. }) in declared.iter().filter(|(id, _)| is_selected(check.adapters, id)) {
        if world.scripts.idle.contains(adapter) {
            findings.notes.push(format!("{adapter} has nothing to do in this world, and was not checked"));
            continue;
        }
        let mut checker =
            Checker { world, findings, adapter, seed: check.seed, conditions: Conditions::default(), must_wait: false };
        // The fixture may be for the world's other adapters, unless this one was asked for by name.
        if *live_only && (!has_fixture || check.adapters.is_empty() && !checker.can_capture()) {
            let because = if has_fixture { ", which the fixture does not stand in for" } else { "" };
            findings.notes.push(format!("{adapter} needs the running game{because}, and was not checked"));
            findings.unchecked.push(adapter.clone());
            continue;
        }
        if let Err(error) = checker.check(check) {
            findings.note_failure(adapter, error)?;
        }
        findings.adapters.push(adapter.clone());
    }
    world.end();
    Ok(())
}

impl Checker<'_> {
    fn can_capture(&mut self) -> bool {
        let baseline = self.baseline();
        self.boot(FIRST_SESSION, baseline, baseline).is_ok()
    }

    fn check(&mut self, check: &SavedCheck<'_>) -> Result<()> {
        let baseline = self.baseline();
        let first = self.boot(FIRST_SESSION, baseline, baseline)?;
        self.findings.note_captured(self.adapter, &first);
        self.check_within_session(&first)?;
        self.check_fresh_states(&first)?;
        if check.with_roundtrip {
            self.check_writes(check)?;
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
        self.set_start(session, fixture, adapters, false);
        self.world.reset_scratch();
        if !self.must_wait {
            match self.capture(adapters, false) {
                Err(Error::Adapter(error)) if matches!(error.fault, AdapterFault::NotReady | AdapterFault::Raised) => {}
                captured => return captured,
            }
        }
        // An adapter that waits for its source is doing right, so it gets a minute and the timers to load in.
        self.must_wait = true;
        self.capture(Conditions { clock: adapters.clock + LOADING_TIME, ..adapters }, true)
    }

    /// Says how each Lua state starts from now on. One that `is_settled` has had its timers run.
    fn set_start(&mut self, session: &str, fixture: Conditions, adapters: Conditions, is_settled: bool) {
        let conditions = WireTable::default()
            .with("fixture", fixture.encode())
            .with("adapters", adapters.encode())
            .with("is_settled", is_settled);
        self.world.scripts.runtime.setup.conditions = Some(conditions.finish());
        self.world.scripts.header.session = Some(session.to_owned());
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

    fn check_writes(&mut self, check: &SavedCheck<'_>) -> Result<()> {
        if self.findings.has_errors(self.adapter) {
            self.findings.notes.push(format!("the round trip of {} waits until its captures agree", self.adapter));
            return Ok(());
        }
        let baseline = self.baseline();
        self.set_start(FIRST_SESSION, baseline, Conditions { clock: baseline.clock + LOADING_TIME, ..baseline }, true);
        RoundTrip::run(self.world, self.findings, self.adapter, check.maps, &check.history)
    }
}
