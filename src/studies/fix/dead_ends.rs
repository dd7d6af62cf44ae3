//! The popular remedies that would not help.

use rayon::prelude::*;

use super::DeadEnd;
use crate::{
    Model, Rate,
    verdict::{
        advice::remedies::Remedy,
        check::{Checker, Goal, Method, Report, WeakPoint, assessed, solved_at_rest},
    },
};

/// Two simulated searches differ by more than two solutions do.
const SOLVED_NOISE: f64 = 0.03;
const SIMULATED_NOISE: f64 = 0.06;

/// `checked` is the check of the model as it is.
pub(super) fn among(model: &Model, checked: &Report, remedies: &[Remedy]) -> Vec<DeadEnd> {
    // If the solver sees the failure that the simulator does, it can tell what leaves that as it is.
    let at_rest = solved(model).filter(|at_rest| weakest(at_rest).is_some() && weakest(at_rest) == weakest(checked));
    let dead_end = |remedy: &Remedy| {
        let (name, why) = remedy.if_useless?;
        let change = remedy.changes.first()?;
        let changed = model.with_settings(&change.settings).ok()?;
        let by_the_solver = at_rest.as_ref().and_then(|before| Some((before, solved(&changed)?)));
        let (before, after) = by_the_solver.unwrap_or_else(|| (checked, assessed(&changed)));
        // In a system with several weak points, it is no dead end if it clears the one that it was tried on.
        let has_the_same_weakest = checked.weak_points().len() < 2 || weakest(before) == weakest(&after);
        (after.passes() == Some(false) && has_the_same_weakest).then(|| DeadEnd {
            name: name.to_owned(),
            reason: format!("{why}{}", effect(exit_load(checked), before, &after)),
            settings: change.settings.clone(),
        })
    };
    remedies.par_iter().filter_map(dead_end).collect()
}

fn solved(model: &Model) -> Option<Report> {
    Some(Checker::new(model).without_witness().report(solved_at_rest(model, Goal::Everything)?))
}

fn weakest(report: &Report) -> Option<&str> {
    report.weak_points().first().map(WeakPoint::service)
}

fn exit_load(report: &Report) -> f64 {
    report.exit().map_or(f64::INFINITY, |exit| exit.load().as_per_second())
}

/// On an exit load that `was` so much, if it moves as it does between two answers of one engine.
fn effect(was: f64, before: &Report, after: &Report) -> String {
    let noise = if before.method() == Method::Solver { SOLVED_NOISE } else { SIMULATED_NOISE };
    match exit_load(after) / exit_load(before) {
        ratio if !ratio.is_finite() => String::new(),
        ratio if (ratio - 1.0).abs() < noise => format!(" The exit load stays at about {}.", Rate::computed(was)),
        ratio => format!(" The exit load goes from {} to {}.", Rate::computed(was), Rate::computed(ratio * was)),
    }
}
