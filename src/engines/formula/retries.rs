//! How retries multiply load, and what that does to the way back from overload.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{is_under, positive};
use crate::{Error, Factor, Probability, Rate, Ratio, base::json::as_number};

/// One layer of a chain of calls that retry.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct RetryLayer {
    /// The mean attempts that each call of this layer makes.
    #[field(copy)]
    attempts_per_call: Factor,
    /// The attempts that this layer sends for each request at the top.
    #[field(copy)]
    amplification: Factor,
    /// The chance that a call of this layer fails in the end.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    failure: Probability,
}

/// How retries multiply down a chain of calls. `attempts` has an entry for each layer, outermost first, the first
/// try included. `failure` is the chance that an attempt at the innermost service fails; 100% is the worst case.
///
/// # Formula
/// A layer whose attempts fail with chance `p` makes `a = (1 − pⁿ) / (1 − p)` per call, or at most `1 + budget`.
/// Its calls fail with chance `1 − a (1 − p)`, which is the `p` of the layer above. The layers' `a` multiply.
///
/// # Assumptions
/// Attempts fail independently, and no layer gives up on a deadline. Under overload failures come together, and
/// the worst case is the one to plan for.
///
/// ```
/// # use tipover::formula::retry_layers;
/// let layers = retry_layers(&[3, 3, 3], "100%".parse()?, None)?;
/// assert_eq!(layers[2].amplification().get(), 27.0);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn retry_layers(attempts: &[u64], failure: Probability, budget: Option<Ratio>) -> Result<Vec<RetryLayer>, Error> {
    positive(attempts.len() as f64, "the number of layers")?;
    let mut fails = failure.get();
    let mut inside_out = Vec::new();
    for &allowed in attempts.iter().rev() {
        let allowed = positive(allowed as f64, "the number of attempts, which includes the first,")?;
        let wanted = if fails < 1.0 { -(allowed * fails.ln()).exp_m1() / (1.0 - fails) } else { allowed };
        let made = wanted.min(1.0 + budget.map_or(f64::INFINITY, Ratio::get));
        fails = if made < wanted { 1.0 - made * (1.0 - fails) } else { fails.powf(allowed) };
        inside_out.push((made, fails));
    }
    let mut total = 1.0;
    let layers = inside_out.into_iter().rev().map(|(made, fails)| {
        total *= made;
        let attempts_per_call = Factor::computed(made);
        let amplification = Factor::computed(total);
        RetryLayer { attempts_per_call, amplification, failure: Probability::computed(fails) }
    });
    Ok(layers.collect())
}

/// How much of a capacity is used.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Utilization {
    /// Load over capacity.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    share: Ratio,
    /// Whether that leaves any room. Exactly 100% does not.
    fits: bool,
}

/// Load over capacity.
///
/// ```
/// # use tipover::formula::utilization;
/// let used = utilization("400/s".parse()?, "400/s".parse()?)?;
/// assert_eq!((used.share().get(), used.fits()), (1.0, false));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn utilization(load: Rate, capacity: Rate) -> Result<Utilization, Error> {
    let used = load.as_per_second() / positive(capacity.as_per_second(), "the capacity")?;
    Ok(Utilization { share: Ratio::computed(used), fits: is_under(used, 1.0) })
}

/// The way out of an overload that amplification sustains.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Hysteresis {
    /// The load below which the service recovers.
    #[field(copy)]
    #[serde(rename = "exit_load_per_s", serialize_with = "as_number")]
    exit_load: Rate,
    /// The share of the present load to shed to get there, if that load was given.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    shed: Option<Probability>,
    /// The capacity at which the present load would recover unaided, if that load was given.
    #[field(copy)]
    #[serde(rename = "capacity_needed_per_s", serialize_with = "as_number")]
    capacity_needed: Option<Rate>,
}

/// The load below which an overloaded service recovers, when overload makes each request cost `amplification`
/// times as much.
///
/// # Formula
/// `μ / a` for capacity `μ` and amplification `a`.
///
/// # Assumptions
/// `a` is the amplification in the bad state; the attempts allowed are a safe value. `μ / a` also estimates the
/// goodput there, but only if the work that is done is useful. Behind a long first-in, first-out queue the goodput
/// is near zero, and behind a short one near `μ`.
///
/// ```
/// # use tipover::formula::hysteresis;
/// let way_out = hysteresis("900/s".parse()?, "3".parse()?, Some("600/s".parse()?))?;
/// assert_eq!((way_out.exit_load(), way_out.shed()), ("300/s".parse()?, Some("50%".parse()?)));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn hysteresis(capacity: Rate, amplification: Factor, rate: Option<Rate>) -> Result<Hysteresis, Error> {
    let exit = positive(capacity.as_per_second(), "the capacity")? / at_least_one(amplification)?;
    let rate = rate.map(Rate::as_per_second);
    Ok(Hysteresis {
        exit_load: Rate::computed(exit),
        shed: rate.map(|rate| Probability::computed(if rate > exit { 1.0 - exit / rate } else { 0.0 })),
        capacity_needed: rate.map(|rate| Rate::computed(rate * amplification.get())),
    })
}

pub(super) fn at_least_one(amplification: Factor) -> Result<f64, Error> {
    match amplification.get() {
        factor if factor >= 1.0 => Ok(factor),
        _ => Err(Error::quantity("the amplification includes the first attempt, so it is at least 1")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_lets_more_calls_fail() -> Result<(), Error> {
        // Half the attempts fail. 1.1 attempts a call give 0.55 successes, so the outer layer sees 45% fail.
        let layers = retry_layers(&[3, 3], "50%".parse()?, Some("10%".parse()?))?;
        assert!((layers[1].failure().get() - 0.45).abs() < 1e-12);
        assert!((layers[0].failure().get() - (1.0 - 1.1 * 0.55)).abs() < 1e-12);
        Ok(())
    }

    #[test]
    fn without_failures_nothing_is_retried() -> Result<(), Error> {
        assert_eq!(retry_layers(&[5, 5], "0%".parse()?, None)?[1].amplification().get(), 1.0);
        Ok(())
    }
}
