use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run. `MAPLEDGER_THOROUGH` multiplies how many.
pub(crate) fn seeded(cases: u32) -> Config {
    let factor: u32 = std::env::var("MAPLEDGER_THOROUGH").map_or(1, |factor| factor.parse().unwrap());
    Config { cases: cases * factor, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}
