//! Holds a curve against the collapse that the witness plays, so that the two do not tell different stories.

use rayon::prelude::*;

use super::{AtLoad, Report, Verdict};
use crate::{
    Model, Rate, Seconds,
    engines::sim::{Period, Simulation},
    model::Scenario,
};

/// Goodputs that are within this share of the load are the same state.
const ALIKE: f64 = 0.1;
/// For the replays of one curve together, which is a few seconds.
const ATTEMPTS: u64 = 12_000_000;
/// The last of so many parts of a run is the state that it ends in.
const PARTS: f64 = 4.0;

struct Ending {
    goodput: Rate,
    attempts: u64,
}

/// If the witness ends in another state than the curve has, plays it at the loads nearest to the model's. Where it then
/// sinks lower, that is the worst state. Where it stays down less deeply, that is a second one.
pub(super) fn add_to(curve: &mut [AtLoad], model: &Model, report: &Report) {
    let has_a_collapse = matches!(report.verdict(), Verdict::Vulnerable | Verdict::Overloaded);
    let Some(scenario) = report.witness().and_then(|witness| witness.scenario()).filter(|_| has_a_collapse) else {
        return;
    };
    let Some(here) = ending(model, scenario) else { return };
    let gap = |point: &AtLoad, played: Rate| {
        let load = point.scale.get() * report.load().as_per_second();
        point.tipped.map_or(0.0, |tipped| (played.as_per_second() - tipped.as_per_second()) / load)
    };
    if curve.iter().any(|point| point.scale.get() == 1.0 && gap(point, here.goodput).abs() <= ALIKE) {
        return;
    }
    let mut points = Vec::from_iter(curve.iter_mut().filter(|point| point.tipped.is_some()));
    points.sort_by(|a, b| (a.scale.get() - 1.0).abs().total_cmp(&(b.scale.get() - 1.0).abs()));
    points.truncate((model.allowance(ATTEMPTS) / here.attempts.max(1)) as usize);
    points.into_par_iter().for_each(|point| match ending(&model.scaled(point.scale.get()), scenario) {
        Some(Ending { goodput, .. }) if gap(point, goodput) < 0.0 => point.tipped = Some(goodput),
        Some(Ending { goodput, .. }) if gap(point, goodput) > ALIKE => point.less_tipped = Some(goodput),
        _ => {}
    });
}

/// `None` if it comes back, or is too costly to play.
fn ending(model: &Model, scenario: &Scenario) -> Option<Ending> {
    let part = Seconds::computed(scenario.run().as_secs() / PARTS);
    let simulation = Simulation::new(model).play(scenario.clone()).ok()?.interval(part).max_attempts(ATTEMPTS);
    let run = simulation.run().ok().filter(|run| run.recovered() == Some(false))?;
    let last: &Period = run.timeline().get(PARTS as usize - 1)?;
    let succeeded = last.requests().succeeded() - last.requests().degraded();
    Some(Ending {
        goodput: Rate::computed(succeeded as f64 / last.length().as_secs()),
        attempts: run.totals().services().iter().map(|service| service.attempts()).sum(),
    })
}
