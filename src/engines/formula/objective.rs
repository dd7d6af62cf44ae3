//! Budgets of time: a request's deadline, and a service's objective.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{is_under, positive};
use crate::{Error, Probability, Ratio, Seconds, base::json::as_number};

/// What is left of a deadline.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct TimeLeft {
    /// The time until it passes; zero if it has.
    #[field(copy)]
    #[serde(rename = "remaining_s", serialize_with = "as_number")]
    remaining: Seconds,
    /// Whether the work, if one was given, ends by then.
    #[field(copy)]
    fits: Option<bool>,
}

/// Whether `work` is still worth starting. An answer that comes exactly at the deadline counts.
///
/// ```
/// # use tipover::formula::time_left;
/// assert_eq!(time_left("2s".parse()?, "1.8s".parse()?, Some("300ms".parse()?)).fits(), Some(false));
/// assert_eq!(time_left("2s".parse()?, "1.8s".parse()?, Some("200ms".parse()?)).fits(), Some(true));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn time_left(deadline: Seconds, elapsed: Seconds, work: Option<Seconds>) -> TimeLeft {
    TimeLeft {
        remaining: Seconds::computed(deadline.as_secs() - elapsed.as_secs()),
        fits: work.map(|work| !is_under(deadline.as_secs(), elapsed.as_secs() + work.as_secs())),
    }
}

/// The chance that at least one of `nodes` is up.
///
/// # Formula
/// `1 − (1 − each)ⁿ`.
///
/// # Assumptions
/// Nodes fail independently and one alone carries the load. A cascade breaks both, so this is an upper bound.
///
/// ```
/// # use tipover::formula::availability;
/// assert_eq!(availability(2, "99.9%".parse()?)?.to_string(), "99.9999%");
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn availability(nodes: u64, each: Probability) -> Result<Probability, Error> {
    let nodes = positive(nodes as f64, "the number of nodes")?;
    Ok(Probability::computed(-(nodes * (-each.get()).ln_1p()).exp_m1()))
}

/// The downtime that an objective allows.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct ErrorBudget {
    /// All of it.
    #[field(copy)]
    #[serde(rename = "budget_s", serialize_with = "as_number")]
    budget: Seconds,
    /// The share that the outage takes, if one was given and there is a budget at all.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    spent: Option<Ratio>,
    /// Whether the objective is still met after the outage, if one was given.
    #[field(copy)]
    met: Option<bool>,
}

/// The downtime that `target` allows in a `window`, `(1 − target) × window`, and how much of it an `outage` takes.
///
/// # Assumptions
/// The outage is total and the traffic even. Scale a partial outage by the share of requests that failed.
///
/// ```
/// # use tipover::formula::error_budget;
/// let month = error_budget("99.9%".parse()?, "30d".parse()?, Some("44min".parse()?));
/// assert_eq!((month.budget().to_string().as_str(), month.met()), ("43.2 min", Some(false)));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn error_budget(target: Probability, window: Seconds, outage: Option<Seconds>) -> ErrorBudget {
    let budget = (1.0 - target.get()) * window.as_secs();
    ErrorBudget {
        budget: Seconds::computed(budget),
        spent: outage.filter(|_| budget > 0.0).map(|outage| Ratio::computed(outage.as_secs() / budget)),
        // 1 − target has lost digits, so the rounding to allow for is that of the window.
        met: outage.map(|outage| outage.as_secs() <= budget + 1e-15 * window.as_secs()),
    }
}
