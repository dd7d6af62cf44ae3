//! A service's own work as components.

use statrs::distribution::{ContinuousCDF, Gamma, LogNormal};

use super::{component::Component, times::Times};
use crate::model::Work;

/// The share of the work that takes more than `from` and at most `to`, exactly.
pub(super) fn between(work: Work, from: f64, to: f64) -> Component {
    let fixed = |time: f64| if from < time && time <= to { Component::at(1.0, time) } else { Component::EMPTY };
    let mean = work.mean();
    // Weighting either family by a power of the time gives another of the same family.
    let moments = match work {
        Work::Exponential(_) if mean > 0.0 => [(0, 1.0), (1, 1.0), (2, 2.0), (3, 6.0)].map(|(power, factorial)| {
            factorial * mean.powi(power) * chance(Gamma::new(f64::from(power + 1), mean.recip()).ok(), from, to)
        }),
        Work::LogNormal { p50, p99 } if p99 > p50 => [0.0, 1.0, 2.0, 3.0].map(|power: f64| {
            let centre = p50.as_secs().ln();
            let sigma = Work::log_deviation(p50, p99);
            let whole = (power * centre + (power * sigma).powi(2) / 2.0).exp();
            whole * chance(LogNormal::new(centre + power * sigma * sigma, sigma).ok(), from, to)
        }),
        _ => return fixed(mean),
    };
    Component::from_moments(0.0, moments)
}

pub(crate) fn share_slower_than(work: Work, time: f64) -> f64 {
    1.0 - between(work, f64::NEG_INFINITY, time * (1.0 + super::times::TIE)).share
}

fn chance(law: Option<impl ContinuousCDF<f64, f64>>, from: f64, to: f64) -> f64 {
    law.map_or(0.0, |law| law.cdf(to.max(0.0)) - law.cdf(from.max(0.0)))
}

/// Whether its tail is heavy enough to hide the body from three cumulants.
pub(super) fn is_heavy_tailed(whole: Component) -> bool {
    whole.variance > 2.0 * whole.mean.powi(2)
}

/// All of the work. A heavy tail gets components of its own.
pub(super) fn all(work: Work, horizon: f64) -> Times {
    let whole = between(work, f64::NEG_INFINITY, f64::INFINITY);
    if !is_heavy_tailed(whole) || horizon.is_infinite() {
        return Times::new(horizon).with([whole]);
    }
    let edges = [f64::NEG_INFINITY, horizon / 4.0, horizon * 2.0, horizon * 16.0, f64::INFINITY];
    Times::new(horizon).with(edges.windows(2).map(|edge| between(work, edge[0], edge[1])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_log_normal_has_the_percentiles_it_was_given() -> Result<(), Error> {
        let work = Work::log_normal("15ms".parse()?, "80ms".parse()?);
        assert!((between(work, -1.0, 0.015).share - 0.5).abs() < 1e-9);
        assert!((between(work, -1.0, 0.080).share - 0.99).abs() < 1e-9);
        Ok(())
    }

    #[test]
    fn exponential_work_has_no_memory() -> Result<(), Error> {
        let late = between(Work::exponential("2s".parse()?), 3.0, f64::INFINITY);
        assert!((late.share - f64::exp(-1.5)).abs() < 1e-12);
        assert!((late.mean - 5.0).abs() < 1e-9 && (late.variance - 4.0).abs() < 1e-9);
        Ok(())
    }
}
