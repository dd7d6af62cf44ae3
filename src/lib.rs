//! Finds out whether timeouts, retries, queues and pools can keep a service down after the cause is gone.

#[macro_use]
mod answer;
pub mod check;
mod error;
pub mod fixed_point;
pub mod formula;
mod load;
pub mod model;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod random_model;
pub mod sim;
mod units;

pub use check::check;
pub use error::{Error, ErrorKind, Location};
pub use model::Model;
pub use units::{Count, Factor, Probability, Rate, Ratio, Rounded, Seconds};

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
