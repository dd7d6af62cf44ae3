//! How long a backlog takes to clear.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{is_under, positive};
use crate::{Error, Rate, Seconds, base::json::as_number};

/// The outlook for a backlog.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Drain {
    /// The time until it is gone, or `None` if it never is.
    #[field(copy)]
    #[serde(rename = "time_s", serialize_with = "as_number")]
    time: Option<Seconds>,
    /// How long a request that joins it now waits.
    #[field(copy)]
    #[serde(rename = "wait_s", serialize_with = "as_number")]
    wait: Seconds,
    /// The arrivals that are turned away meanwhile.
    #[field(copy)]
    #[serde(rename = "shed_per_s", serialize_with = "as_number")]
    shed: Rate,
}

/// How long a backlog takes to clear while new work keeps coming.
///
/// `expired` of the backlog are thrown away at no cost. `admit`, if given, caps the rate that is let in.
///
/// # Formula
/// `(backlog − expired) / (capacity − admitted)`: only the spare capacity works on the backlog.
///
/// # Assumptions
/// Capacity does not fall with the backlog, and `rate` includes any retries. Otherwise it takes longer.
///
/// ```
/// # use tipover::formula::drain;
/// let outlook = drain(1000, 150, "200/s".parse()?, "240/s".parse()?, Some("160/s".parse()?))?;
/// assert_eq!(outlook.time(), Some("21.25s".parse()?)); // 850 / 40
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn drain(backlog: u64, expired: u64, capacity: Rate, rate: Rate, admit: Option<Rate>) -> Result<Drain, Error> {
    let capacity = positive(capacity.as_per_second(), "the capacity")?;
    let live = backlog.checked_sub(expired).ok_or_else(|| {
        Error::quantity(format!("{expired} expired is more than the backlog of {backlog}, which includes them"))
    })? as f64;
    let admitted = rate.as_per_second().min(admit.map_or(f64::INFINITY, Rate::as_per_second));
    Ok(Drain {
        time: is_under(admitted, capacity).then(|| Seconds::computed(live / (capacity - admitted))),
        wait: Seconds::computed(live / capacity),
        shed: Rate::computed(rate.as_per_second() - admitted),
    })
}
