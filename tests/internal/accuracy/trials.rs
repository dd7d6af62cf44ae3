//! A model's thresholds as the simulator alone finds them, by bisecting the load.
//!
//! It has `check`'s own worst states and judge, so it measures the solver's error, and says nothing about the search.

use crate::{
    base::bisection::Bracket,
    engines::sim::{Limit, Rules},
    model::Model,
    verdict::lab::{Ending, Testbed, starts_at, starts_of_the_whole},
};

/// The attempts for one trial.
const TRIAL_BUDGET: u64 = 20_000_000;

struct Bench<'a> {
    model: &'a Model,
    rules: &'a Rules,
}

/// The exit and the tip scale: both 0 if no load is healthy, and infinite if none up to 50 times this one is too much.
/// Fails if the model is too large to measure.
pub(super) fn thresholds(model: &Model) -> Result<[f64; 2], Limit> {
    let bench = Bench { model, rules: &Rules::new(model) };
    let tip = edge(1.0, 50.0, |scale| bench.stays_healthy(scale))?;
    let top = tip.min(50.0);
    let exit = if tip > 0.0 { edge(top / 1.02, top, |scale| bench.always_recovers(scale))?.min(tip) } else { 0.0 };
    Ok([exit, tip])
}

/// The scale, to about 1%, above which `holds` no longer does.
fn edge(start: f64, highest: f64, holds: impl Fn(f64) -> Result<bool, Limit>) -> Result<f64, Limit> {
    let holds_at_first = holds(start)?;
    let stride = if holds_at_first { 1.5 } else { 1.0 / 1.5 };
    let (mut near, mut far) = (start, start * stride);
    loop {
        if far >= highest {
            return Ok(f64::INFINITY);
        } else if far < start / 300.0 {
            return Ok(0.0);
        } else if holds(far)? != holds_at_first {
            break;
        }
        (near, far) = (far, far * stride);
    }
    let (mut rounds, mut stopped) = (0..4, Ok(()));
    let is_as_at_first = |scale| holds(scale).inspect_err(|&limit| stopped = Err(limit)) == Ok(holds_at_first);
    let found =
        Bracket { good: near, bad: far }.bisect(|left| rounds.next().map(|_| left.geometric_middle()), is_as_at_first);
    stopped.map(|()| found.geometric_middle())
}

impl Bench<'_> {
    fn testbed(&self, scale: f64) -> Testbed<'_> {
        Testbed::new(self.model, self.rules, scale, TRIAL_BUDGET)
    }

    fn stays_healthy(&self, scale: f64) -> Result<bool, Limit> {
        let is_over_capacity = crate::verdict::check::Fullest::of(self.model, scale).is_over_capacity();
        Ok(!is_over_capacity && is_recovered(self.testbed(scale).day(1).0)?)
    }

    fn always_recovers(&self, scale: f64) -> Result<bool, Limit> {
        let mut testbed = self.testbed(scale);
        let warm = testbed.warmed(2)?;
        let at_services = (0..self.model.graph().order.len()).flat_map(|service| starts_at(self.model, service));
        for trigger in at_services.chain(starts_of_the_whole(self.model)).filter_map(|start| testbed.trigger(&start)) {
            if !is_recovered(testbed.clone().trial(&mut warm.clone(), &trigger.events(testbed.pace.warm_up())).ending)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_recovered(ending: Ending) -> Result<bool, Limit> {
    match ending {
        Ending::Recovered(_) => Ok(true),
        Ending::Down(_) => Ok(false),
        Ending::Undecided(limit) => Err(limit),
    }
}
