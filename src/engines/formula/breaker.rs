//! How often a circuit breaker opens on ordinary, scattered failures.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::positive;
use crate::{Error, Probability, Rate, Seconds};

/// The mean time until `consecutive` calls in a row fail by chance. `None` if nothing fails, or if the time is too
/// long to write down.
///
/// # Formula
/// `(1 − pⁿ) / ((1 − p) pⁿ)` calls, at `λ` a second.
///
/// # Assumptions
/// Calls fail independently. Failures that come in bursts trip it sooner.
///
/// ```
/// # use tipover::formula::false_trip_interval;
/// // Two heads in a row take six tosses on average.
/// let interval = false_trip_interval("1/s".parse()?, "50%".parse()?, 2)?;
/// assert!(interval.is_some_and(|time| (time.as_secs() - 6.0).abs() < 1e-12));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn false_trip_interval(rate: Rate, failure: Probability, consecutive: u64) -> Result<Option<Seconds>, Error> {
    let rate = positive(rate.as_per_second(), "the rate")?;
    let run = positive(consecutive as f64, "the run of failures")?;
    let calls = if failure.get() < 1.0 { (-run * failure.get().ln()).exp_m1() / (1.0 - failure.get()) } else { run };
    Ok(Seconds::from_secs(calls / rate).ok())
}

/// The chance that at least `threshold` of a `window` of calls fail by chance.
///
/// # Formula
/// The binomial tail from `⌈threshold × window⌉` failures up.
///
/// # Assumptions
/// Calls fail independently. This is for one window; a sliding one is tested again after every call.
///
/// ```
/// # use tipover::formula::window_trip_probability;
/// let chance = window_trip_probability("50%".parse()?, 4, "75%".parse()?)?;
/// assert!((chance.get() - 5.0 / 16.0).abs() < 1e-12);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn window_trip_probability(
    failure: Probability,
    window: u64,
    threshold: Probability,
) -> Result<Probability, Error> {
    const LONGEST_WINDOW: u64 = 100_000;
    let calls = positive(window as f64, "the window")?;
    let law = Binomial::new(failure.get(), window).ok().filter(|_| window <= LONGEST_WINDOW);
    let law = law.ok_or_else(|| Error::quantity("the window is beyond the limit of 100,000 calls"))?;
    // 7% of 100 is a hair over 7 in floating point, and must not round up to 8.
    let trips_at = (threshold.get() * calls * (1.0 - 1e-12)).ceil() as u64;
    Ok(Probability::computed(trips_at.checked_sub(1).map_or(1.0, |tolerated| law.sf(tolerated))))
}
