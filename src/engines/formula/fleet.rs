//! Several instances behind a balancer: losing some, one going bad, and all sharing one dependency.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{is_under, positive, retries::at_least_one};
use crate::{Error, Factor, Probability, Ratio, Seconds, base::json::as_number};

/// A fleet after losing some of its nodes.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Headroom {
    /// The survivors' utilisation, or `None` if there are no survivors.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    utilization_after: Option<Ratio>,
    /// The normal utilisation that would just fill the survivors.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    max_utilization: Ratio,
    /// The spare nodes over the survivors, or `None` if there are no survivors.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    extra_cost: Option<Ratio>,
    /// Whether the survivors stay under 100%.
    survives: bool,
    /// The smallest fleet that carries the same load and survives the loss.
    nodes_needed: u64,
}

/// Whether `nodes` at `utilization` survive losing `lose` of them (N+1, N+k), if the loss multiplies each
/// request's cost by `amplification`.
///
/// # Formula
/// `u × a × n / (n − k) < 1`.
///
/// # Assumptions
/// Equal nodes and an even balancer. Latency suffers well before 100%, so a narrow pass is no comfort.
///
/// ```
/// # use tipover::formula::headroom;
/// let after = headroom(3, 1, "70%".parse()?, "1".parse()?)?; // 105%
/// assert_eq!((after.survives(), after.nodes_needed()), (false, 4));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn headroom(nodes: u64, lose: u64, utilization: Ratio, amplification: Factor) -> Result<Headroom, Error> {
    let all = positive(nodes as f64, "the number of nodes")?;
    let factor = at_least_one(amplification)?;
    let left =
        nodes.checked_sub(lose).ok_or_else(|| Error::quantity(format!("{nodes} nodes cannot lose {lose}")))? as f64;
    let needed = utilization.get() * factor * all;
    Ok(Headroom {
        utilization_after: (left > 0.0).then(|| Ratio::computed(needed / left)),
        max_utilization: Ratio::computed(left / all / factor),
        extra_cost: (left > 0.0).then(|| Ratio::computed(lose as f64 / left)),
        survives: is_under(needed, left),
        nodes_needed: ((needed * (1.0 + 2e-12)) as u64).saturating_add(lose).saturating_add(1),
    })
}

/// The share of traffic that a least-connections balancer sends to one node that fails fast.
///
/// # Formula
/// Equal connections mean rates inverse to latency: `latency / (latency + (n − 1) × broken_latency)`.
///
/// # Assumptions
/// Enough load that every node has connections. At light load the share is nearer `1 / n`.
///
/// ```
/// # use tipover::formula::black_hole_share;
/// assert_eq!(black_hole_share(2, "3s".parse()?, "1s".parse()?)?.get(), 0.75);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn black_hole_share(nodes: u64, latency: Seconds, broken_latency: Seconds) -> Result<Probability, Error> {
    let others = others(nodes)?;
    let latency = positive(latency.as_secs(), "the latency")?;
    Ok(Probability::computed(latency / (latency + others * broken_latency.as_secs())))
}

/// The share of the callers' busy slots that one slow node holds under round robin.
///
/// # Formula
/// Equal rates mean slots in proportion to latency: `s / (s + n − 1)` for a slowdown `s`.
///
/// # Assumptions
/// No timeout cuts the slow calls short, and the slow node does not also queue, which would make it worse.
///
/// ```
/// # use tipover::formula::slow_slot_share;
/// assert_eq!(slow_slot_share(10, "9".parse()?)?.get(), 0.5);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn slow_slot_share(nodes: u64, slowdown: Factor) -> Result<Probability, Error> {
    let slowdown = positive(slowdown.get(), "the slowdown")?;
    Ok(Probability::computed(slowdown / (slowdown + others(nodes)?)))
}

fn others(nodes: u64) -> Result<f64, Error> {
    Ok(positive(nodes as f64, "the number of nodes")? - 1.0)
}

/// Per-instance limits added up against what their dependency takes.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct SharedLimit {
    /// What all instances can have in flight together.
    total: u64,
    /// The highest limit for each instance that stays within the dependency's.
    limit_per_instance: u64,
    /// Whether the total is within it.
    fits: bool,
}

/// Whether `instances` that each allow `limit` connections stay within a dependency's `downstream`.
///
/// # Formula
/// `instances × limit ≤ downstream`. These are caps and not means, so an exact fit is a fit.
///
/// # Assumptions
/// `instances` is the most that ever run at once, as during a rolling deploy.
///
/// ```
/// # use tipover::formula::shared_limit;
/// assert_eq!(shared_limit(20, 32, 400)?.limit_per_instance(), 20);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn shared_limit(instances: u64, limit: u64, downstream: u64) -> Result<SharedLimit, Error> {
    positive(instances as f64, "the number of instances")?;
    let total =
        instances.checked_mul(limit).ok_or_else(|| Error::quantity("instances × limit is too large to count"))?;
    Ok(SharedLimit { total, limit_per_instance: downstream / instances, fits: total <= downstream })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_full_does_not_survive() -> Result<(), Error> {
        for (nodes, utilization) in [(2, "50%"), (5, "80%"), (10, "90%"), (20, "95%"), (50, "98%")] {
            let after = headroom(nodes, 1, utilization.parse()?, Factor::new(1.0)?)?;
            assert_eq!((after.survives(), after.nodes_needed()), (false, nodes + 1), "{nodes} at {utilization}");
        }
        Ok(())
    }
}
