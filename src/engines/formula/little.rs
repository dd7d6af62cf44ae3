//! Little's law, and what it says about a pool of threads or connections.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{is_under, positive};
use crate::{Error, Factor, Rate, Ratio, Seconds, base::json::as_number};

/// How many requests are in the system on average.
///
/// # Formula
/// `L = λ W` for rate `λ` and mean latency `W`.
///
/// # Assumptions
/// None but a steady state. It gives the mean: size a pool with room above it.
///
/// ```
/// # use tipover::formula::in_flight;
/// assert_eq!(in_flight("300/s".parse()?, "30ms".parse()?).get(), 9.0);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn in_flight(rate: Rate, latency: Seconds) -> Factor {
    Factor::computed(rate.as_per_second() * latency.as_secs())
}

/// The mean latency that a rate and a number in flight imply: `W = L / λ`.
///
/// ```
/// # use tipover::formula::latency_of;
/// assert_eq!(latency_of("20".parse()?, "200/s".parse()?)?.as_secs(), 0.1);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn latency_of(in_flight: Factor, rate: Rate) -> Result<Seconds, Error> {
    Ok(Seconds::computed(in_flight.get() / positive(rate.as_per_second(), "the rate")?))
}

/// The rate that a number in flight sustains at a mean latency: `λ = L / W`.
///
/// ```
/// # use tipover::formula::throughput_of;
/// assert_eq!(throughput_of("240".parse()?, "800ms".parse()?)?.as_per_second(), 300.0);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn throughput_of(in_flight: Factor, latency: Seconds) -> Result<Rate, Error> {
    Ok(Rate::computed(in_flight.get() / positive(latency.as_secs(), "the latency")?))
}

/// The timeout at which a dependency that hangs would just fill the caller's pool.
///
/// # Formula
/// `slots / (λ × attempts)`: each request then holds a slot for every attempt's whole timeout.
///
/// # Assumptions
/// No backoff while the slot is held, and no other use of the pool. Either makes the true limit shorter.
///
/// ```
/// # use tipover::formula::max_timeout;
/// assert_eq!(max_timeout(120, "300/s".parse()?, 2)?.as_secs(), 0.2);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn max_timeout(slots: u64, rate: Rate, attempts: u64) -> Result<Seconds, Error> {
    let demand = positive(rate.as_per_second(), "the rate")? * positive(attempts as f64, "the number of attempts")?;
    Ok(Seconds::computed(positive(slots as f64, "the number of slots")? / demand))
}

/// What holding each slot for a given time does to a pool.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct PoolUse {
    /// The slots that the requests need.
    #[field(copy)]
    in_flight: Factor,
    /// Those over the slots that there are.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    utilization: Ratio,
    /// How long an empty pool lasts, or `None` if it never runs out.
    #[field(copy)]
    #[serde(rename = "exhausted_after_s", serialize_with = "as_number")]
    exhausted_after: Option<Seconds>,
}

/// Whether, and how fast, a slow dependency empties a pool.
///
/// # Formula
/// The pool runs out if `λ × hold ≥ slots`. Until the first slow call returns no slot is freed, so that takes
/// `slots / λ`.
///
/// # Assumptions
/// Even arrivals and an empty pool. Bursts, and slots already in use, make it sooner.
///
/// ```
/// # use tipover::formula::pool_use;
/// let slow = pool_use(120, "300/s".parse()?, "800ms".parse()?)?;
/// assert_eq!(slow.exhausted_after(), Some("400ms".parse()?));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn pool_use(slots: u64, rate: Rate, hold: Seconds) -> Result<PoolUse, Error> {
    let lasts = max_timeout(slots, rate, 1)?;
    let in_flight = in_flight(rate, hold);
    let exhausted_after = (!is_under(in_flight.get(), slots as f64)).then_some(lasts);
    Ok(PoolUse { in_flight, utilization: Ratio::computed(in_flight.get() / slots as f64), exhausted_after })
}
