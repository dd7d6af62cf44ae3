//! One service whose work per request is any function of its load.

use std::cell::Cell;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::roots;
use crate::{
    base::{
        error::Error,
        json::as_number,
        units::{Factor, Rate, Ratio, Rounded},
    },
    engines::survey::EquilibriumKind,
};

/// A service that spends `a(rho)` units of work on each request, where `rho` is the amplified load over capacity.
///
/// It is at rest where `rho = rate × a(rho) / capacity`, and healthy there if `rho < 1`. Each `rho` is at rest for
/// exactly one rate, `capacity × rho / a(rho)`, so that one curve holds every equilibrium and both thresholds.
///
/// # Blind spot
/// The function is sampled every 0.0002 up to `rho` = 4, and every 0.1% beyond, then more finely wherever it bends.
/// A spike that lies wholly between two samples is missed. A step is not, and neither is a point of a table.
///
/// # Example
/// ```
/// use tipover::{Rate, fixed_point::{EquilibriumKind, Feedback}};
///
/// // Every request is tried three times once the service is overloaded.
/// let service = Feedback::new("1000/s".parse()?, |rho| if rho < 1.0 { 1.0 } else { 3.0 })?;
/// let solution = service.solve("700/s".parse()?)?;
/// assert_eq!(solution.equilibria()[2].kind(), EquilibriumKind::Metastable);
/// assert_eq!(solution.exit_load().map(|load| load.to_string()).as_deref(), Some("333/s"));
/// # Ok::<(), tipover::Error>(())
/// ```
pub struct Feedback<'a> {
    capacity: f64,
    amplification: Box<dyn Fn(f64) -> f64 + Send + Sync + 'a>,
    corners: Vec<f64>,
}

/// One resting state of a [`Feedback`].
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct FeedbackEquilibrium {
    /// Whether it attracts, and whether it is healthy.
    #[field(copy)]
    kind: EquilibriumKind,
    /// The amplified load.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
    /// The amplified load over capacity.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    rho: Ratio,
    /// The work per request.
    #[field(copy)]
    amplification: Factor,
}

/// Every resting state of a [`Feedback`] at one rate, and the rates at which they appear and vanish.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct FeedbackSolution {
    /// By rising load.
    equilibria: Vec<FeedbackEquilibrium>,
    /// Whether a high enough load grows without end, which is as bad as an unhealthy equilibrium.
    runs_away: bool,
    /// The highest rate at and below which only healthy equilibria exist. `None` if no rate is low enough.
    #[field(copy)]
    #[serde(rename = "exit_load_per_s", serialize_with = "as_number")]
    exit_load: Option<Rate>,
    /// The highest rate at which a healthy equilibrium exists.
    #[field(copy)]
    #[serde(rename = "tip_load_per_s", serialize_with = "as_number")]
    tip_load: Rate,
}

/// A load that is still growing at this many times the capacity counts as growing without end.
const HIGHEST_RHO: f64 = 1e12;

impl<'a> Feedback<'a> {
    /// For any function that is positive from `rho` = 0 up.
    pub fn new(capacity: Rate, amplification: impl Fn(f64) -> f64 + Send + Sync + 'a) -> Result<Self, Error> {
        if capacity.as_per_second() == 0.0 {
            return Err(Error::quantity("the capacity must be above zero"));
        }
        Ok(Self { capacity: capacity.as_per_second(), amplification: Box::new(amplification), corners: Vec::new() })
    }

    /// For a table of `(rho, amplification)`, linear between the points and flat outside them.
    pub fn from_points(capacity: Rate, points: impl IntoIterator<Item = (Ratio, Factor)>) -> Result<Self, Error> {
        let mut points: Vec<(f64, f64)> = points.into_iter().map(|(rho, factor)| (rho.get(), factor.get())).collect();
        // A stable sort, so that two points at one rho make a step in the direction written.
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (Some(&first), Some(&last)) = (points.first(), points.last()) else {
            return Err(Error::quantity("the table needs at least one point, such as 1.0:3"));
        };
        let corners = points.iter().map(|&(rho, _)| rho).collect();
        let interpolate = move |rho: f64| match points.partition_point(|&(at, _)| at <= rho) {
            0 => first.1,
            after if after == points.len() => last.1,
            after => {
                let left = points[after - 1];
                let right = points[after];
                left.1 + (right.1 - left.1) * (rho - left.0) / (right.0 - left.0)
            }
        };
        Ok(Self { corners, ..Self::new(capacity, interpolate)? })
    }

    /// Every equilibrium at this rate of new requests, by rising load.
    pub fn solve(&self, rate: Rate) -> Result<FeedbackSolution, Error> {
        let fault = Cell::new(None);
        // The rate, over capacity, at which `rho` is at rest.
        let resting = |rho: f64| match self.factor(rho) {
            Ok(factor) => rho / factor,
            Err(_) if rho == 0.0 => 0.0,
            Err(_) => {
                fault.set(Some(fault.get().map_or(rho, |first: f64| first.min(rho))));
                0.0
            }
        };
        let mut graph = roots::trace(&resting, &self.knots()).ok_or_else(|| {
            Error::quantity("the amplification changes direction too often to follow; smooth it or give points")
        })?;
        match fault.get() {
            // Far out, a well-behaved formula such as exp(x) / (1 + exp(x)) overflows. Its last good value stands in.
            Some(rho) if rho > 1.0 && (self.amplification)(rho).is_nan() => {
                graph.retain(|&(at, load)| at < rho && load > 0.0);
                let (rho, last) = graph.last().map_or((rho, 1.0), |&(at, load)| (at, at / load));
                let flat = |x: f64| if x < rho { self.factor(x).unwrap_or(last) } else { last };
                return Feedback { capacity: self.capacity, amplification: Box::new(flat), corners: Vec::new() }
                    .solve(rate);
            }
            Some(rho) => return self.factor(rho).and(Err(Error::quantity("the amplification changed between calls"))),
            None => {}
        }

        let level = rate.as_per_second() / self.capacity;
        // Where the curve rises, more load would need more requests to sustain it, and so the load falls back.
        let crossings = if level > 0.0 { roots::crossings(&resting, &graph, level) } else { vec![(0.0, true)] };
        let is_healthy = |rho: f64| rho < 1.0 - 1e-15;
        let stable_exists = crossings.iter().any(|&(rho, attracting)| attracting && is_healthy(rho));
        let equilibria = crossings.iter().map(|&(rho, attracting)| FeedbackEquilibrium {
            kind: EquilibriumKind::of(attracting, is_healthy(rho), stable_exists),
            load: Rate::computed(rho * self.capacity),
            rho: Ratio::computed(rho),
            amplification: Factor::computed(if level > 0.0 { rho / level } else { self.factor(0.0).unwrap_or(1.0) }),
        });
        let tip = graph.iter().filter(|&&(at, _)| at < 1.0).map(|&(_, load)| load).fold(0.0, f64::max);
        let exit = graph.iter().filter(|&&(at, _)| at >= 1.0).map(|&(_, load)| load).fold(tip, f64::min);
        // If the lowest rate is at the very end, the curve is still falling and no load is low enough.
        let never_exits = graph.last().is_some_and(|&(_, load)| load <= exit && exit < 1e-9);
        Ok(FeedbackSolution {
            equilibria: equilibria.collect(),
            runs_away: graph.last().is_some_and(|&(_, load)| load < level),
            exit_load: (!never_exits).then(|| Rate::computed(exit * self.capacity)),
            tip_load: Rate::computed(tip * self.capacity),
        })
    }

    /// The load after each round of `load → rate × a(load / capacity)`, from `start`, until it stops changing or
    /// there have been `most_rounds`.
    pub fn iterate(&self, rate: Rate, start: Rate, most_rounds: usize) -> Result<Vec<Rate>, Error> {
        let mut loads = vec![start];
        let mut load = start.as_per_second();
        for _ in 0..most_rounds {
            let next = rate.as_per_second() * self.factor(load / self.capacity)?;
            if (next - load).abs() <= 1e-9 * load || next > HIGHEST_RHO * self.capacity || next.is_nan() {
                break;
            }
            loads.push(Rate::computed(next));
            load = next;
        }
        Ok(loads)
    }

    fn factor(&self, rho: f64) -> Result<f64, Error> {
        match (self.amplification)(rho) {
            factor if factor > 0.0 => Ok(factor),
            factor => Err(Error::quantity(format!(
                "the amplification is {} at rho = {}; it must be above zero for every rho, so bound it with min or max",
                Rounded::new(factor),
                Rounded::new(rho)
            ))),
        }
    }

    fn knots(&self) -> Vec<f64> {
        let even = (0..20_000).map(|step| f64::from(step) / 5000.0);
        let growing = (0..).map(|step| 4.0 * (f64::from(step) * 1e-3).exp()).take_while(|&rho| rho < HIGHEST_RHO);
        let corners = self.corners.iter().chain(&[1.0]).flat_map(|&rho| [rho.next_down().max(0.0), rho]);
        let mut knots: Vec<f64> = even.chain(growing).chain(corners).collect();
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        knots
    }
}

#[cfg(test)]
mod tests {
    use EquilibriumKind::*;

    use super::*;

    /// Solves for a capacity of 1/s, so that loads are values of rho.
    fn solve(rate: f64, amplification: impl Fn(f64) -> f64 + Send + Sync) -> Result<FeedbackSolution, Error> {
        Feedback::new(Rate::computed(1.0), amplification)?.solve(Rate::computed(rate))
    }

    fn assert_roots(solution: &FeedbackSolution, want: &[(f64, EquilibriumKind)], tolerance: f64) {
        assert_eq!(solution.equilibria().len(), want.len(), "{solution:?}");
        for (got, &(rho, kind)) in solution.equilibria().iter().zip(want) {
            assert!((got.rho().get() - rho).abs() < tolerance && got.kind() == kind, "{got:?}, not {rho} {kind}");
        }
    }

    #[test]
    fn a_step_has_its_tipping_point_on_the_step() -> Result<(), Error> {
        let solution = solve(0.7, |rho| if rho < 0.912_345 { 1.0 } else { 3.0 })?;
        assert_roots(&solution, &[(0.7, Stable), (0.912_345, Tipping), (2.1, Metastable)], 1e-12);
        assert!((solution.tip_load().as_per_second() - 0.912_345).abs() < 1e-12);
        Ok(())
    }

    #[test]
    fn roots_a_millionth_apart_are_both_found() -> Result<(), Error> {
        // rho = 0.5 a(rho) exactly where the product is zero.
        let first = 0.600_03;
        let second = 0.600_031;
        let solution = solve(0.5, |rho| 2.0 * (rho + (rho - first) * (rho - second)))?;
        assert_roots(&solution, &[(first, Stable), (second, Tipping)], 1e-9);
        assert!(solution.runs_away() && solution.exit_load().is_none());
        Ok(())
    }

    #[test]
    fn a_staircase_has_a_state_on_every_stair() -> Result<(), Error> {
        let solution = solve(0.75, |rho| (1.0 + rho.floor()).min(3.0))?;
        let want = [(0.75, Stable), (1.0, Tipping), (1.5, Metastable), (2.0, Tipping), (2.25, Metastable)];
        assert_roots(&solution, &want, 1e-12);
        assert!(solution.exit_load().is_some_and(|exit| (exit.as_per_second() - 0.5).abs() < 1e-12));
        Ok(())
    }

    #[test]
    fn a_logistic_that_overflows_far_out_is_still_solved() -> Result<(), Error> {
        let solution = solve(0.7, |rho| 1.0 + 2.0 * (900.0 * (rho - 1.0)).exp() / (1.0 + (900.0 * (rho - 1.0)).exp()));
        assert!((solution?.equilibria()[2].rho().get() - 2.1).abs() < 1e-9);
        Ok(())
    }

    #[test]
    fn a_negative_amplification_is_refused_with_its_place() {
        let error = solve(0.1, |rho| 1.0 / (1.0 - rho)).expect_err("negative above 1");
        assert!(error.message().contains("at rho = 1;"), "{error}");
    }

    #[test]
    fn the_iteration_climbs_from_above_the_tipping_point() -> Result<(), Error> {
        let table = [(Ratio::new(0.9)?, Factor::new(1.0)?), (Ratio::new(1.0)?, Factor::new(3.0)?)];
        let loads = Feedback::from_points("1000/s".parse()?, table)?.iterate("700/s".parse()?, "920/s".parse()?, 50)?;
        // By shard: a(0.92) = 1.4, a(0.98) = 2.6, and 3 from there on.
        assert_eq!(loads.iter().map(Rate::to_string).collect::<Vec<_>>(), ["920/s", "980/s", "1820/s", "2100/s"]);
        Ok(())
    }
}
